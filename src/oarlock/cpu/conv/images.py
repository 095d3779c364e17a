"""What the kernels for images share. They work on [batch, height, width, channels]."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock.codegen.language import F32, I64, U64, Value, loop, pointer, when
from oarlock.core import dtypes
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.copying import copy_into, row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import ArrayArgument

FLOATS = pointer(F32)


class Geometry(NamedTuple):
    """Pairs for height and width. Padding is only that before an axis, and may be negative."""

    window: Any
    stride: Any
    padding: Any
    dilation: Any

    @staticmethod
    def of(window: Any, stride: Any, padding: Any, dilation: Any = (1, 1)) -> Geometry:
        """From an op's attributes. One axis counts as the width of an image of one row."""
        before = [pair[0] for pair in padding]
        return Geometry(
            (1, *window)[-2:], (1, *stride)[-2:], (0, *before)[-2:], (1, *dilation)[-2:]
        )

    @staticmethod
    def from_numbers(numbers: Any) -> Geometry:
        return Geometry(*zip(numbers[::2], numbers[1::2]))

    @property
    def numbers(self) -> tuple[Any, ...]:
        window, stride, padding, dilation = self
        return *window, *stride, *padding, *dilation

    def source(self, axis: int, position: Any, tap: Any) -> Any:
        return position * self.stride[axis] - self.padding[axis] + tap * self.dilation[axis]

    def taps(
        self, x: ArrayArgument, sample: Value, row: Value, column: Value
    ) -> Iterator[tuple[Value, Value]]:
        """Each tap of one window that falls inside `x`: its number, and its pixel's offset."""
        for down in loop(self.window[0]):
            y = self.source(0, row, down)
            with when(is_within(y, x.size(1))):
                for across in loop(self.window[1]):
                    at = self.source(1, column, across)
                    with when(is_within(at, x.size(2))):
                        yield (
                            down * self.window[1] + across,
                            ((sample * x.size(1) + y) * x.size(2) + at) * x.size(3),
                        )


GEOMETRY = (I64,) * 8


def is_within(position: Value, size: Value) -> Value:
    return position.view(U64) < size.view(U64)


def suits(*xs: ArraySpec) -> bool:
    return xs[0].ndim in (3, 4) and all(x.dtype is dtypes.float32 and x.size for x in xs)


def is_modest(stride: Any, padding: Any, dilation: Any) -> bool:
    """Whether no offset that a kernel computes can overflow."""
    return max(*stride, *dilation, *itertools.chain(*padding)) < 1 << 31


def as_planar(x: Array) -> Array:
    return x if x.ndim == 4 else x[:, :, None]


def pixels_view(x: Array) -> Array:
    """[batch, channels, ...] as an image with any strides."""
    return as_planar(x).transpose(0, 2, 3, 1)


def pixels(x: Array) -> Array:
    """[batch, channels, ...] as a row-major image, which copies only if it is not laid out so."""
    image = (x if x.ndim == 4 else as_planar(x)).transpose(0, 2, 3, 1)
    return image if image.flags.c_contiguous else row_major(image)


def padded(image: Array, positions: Any, geometry: Geometry) -> Array:
    """A row-major copy that starts with the first window, and has zeros for the padding."""
    sizes = [
        geometry.padding[axis] + geometry.source(axis, count - 1, geometry.window[axis] - 1) + 1
        for axis, count in enumerate(positions)
    ]
    shape = *image.shape[:-3], *sizes, image.shape[-1]
    out = allocator(shape, dtypes.dtype_of(image.dtype))()
    (top, bottom), (left, right) = (
        [min(max(edge, 0), size) for edge in (before, before + n)]
        for before, n, size in zip(geometry.padding, image.shape[-3:-1], sizes)
    )
    out[..., :top, :, :] = out[..., bottom:, :, :] = out[..., :left, :] = out[..., right:, :] = 0
    down, across = (max(-before, 0) for before in geometry.padding)
    inside = image[..., down : down + bottom - top, across : across + right - left, :]
    copy_into(out[..., top:bottom, left:right, :], inside)
    return out


def logical(image: Array, ndim: int) -> Array:
    """The reverse of `pixels`, without a copy. See Note [Hidden layouts]."""
    x = image.transpose(0, 3, 1, 2)
    return x if ndim == 4 else x[:, :, 0]


def image_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[0], *(1, *shape[2:])[-2:], shape[1]


@functools.lru_cache(64)
def zeros(count: int) -> Array:
    """For a kernel to read."""
    return np.zeros(count, np.float32)


def floats(*shape: int) -> Array:
    return allocator(shape, dtypes.float32)()
