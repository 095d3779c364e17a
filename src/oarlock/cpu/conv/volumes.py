"""Convolutions in three dimensions, as a sum of planar ones: one for each tap along the depth."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import loops
from oarlock.cpu.conv.images import floats
from oarlock.cpu.kernels.copying import copy_into, row_major
from oarlock.cpu.selection import is_large
from oarlock.ops.math.arithmetic import add_op
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op, conv_weight_grad_op

ZERO = np.float32(0)


def suits(*xs: ArraySpec) -> bool:
    are_plain = all(x.dtype is dtypes.float32 and x.size for x in xs)
    return xs[0].ndim == 5 and are_plain and is_large(xs[0])


def _taps(size: int, count: Any, window: int, sliding: Any) -> Iterator[tuple[int, slice, slice]]:
    """Each tap that meets the input, with the planes that it reads and those that it adds to."""
    stride, (before, _), gap = (sliding[name][0] for name in ("stride", "padding", "dilation"))
    for tap in range(window):
        shift = tap * gap - before
        first, stop = max(-(shift // stride), 0), min((size - 1 - shift) // stride + 1, count)
        if first < stop:
            read = slice(first * stride + shift, (stop - 1) * stride + shift + 1, stride)
            yield tap, read, slice(first, stop)


def _planar(groups: int, sliding: Any) -> dict[str, Any]:
    return {name: value[1:] for name, value in sliding.items()} | {"groups": groups}


def _channels_last(x: Array) -> Array:
    return row_major(x.transpose(0, 2, 3, 4, 1))


def _images(volume: Array, planes: slice) -> Array:
    return row_major(volume[:, planes]).reshape(-1, *volume.shape[2:]).transpose(0, 3, 1, 2)


def _summed(shape: Any, start: Any, parts: Iterator[tuple[slice, Array]]) -> Array:
    """A channels-last volume: `start` in each voxel, plus images in some planes."""
    out = floats(shape[0], *shape[2:], shape[1])
    copy_into(out, np.broadcast_to(start, out.shape))
    add = loops.select_update(add_op.variant([out, out], {}).expression)
    for planes, images in parts:
        found = row_major(images.transpose(0, 2, 3, 1)).reshape(len(out), -1, *out.shape[2:])
        for total, part in zip(out[:, planes], found):
            add(total, part)
    return out.transpose(0, 4, 1, 2, 3)


def conv(x: ArraySpec, weight: ArraySpec, groups: int, sliding: Any) -> Kernel:
    shape, attrs = (
        conv_op.infer(x, weight, groups=groups, **sliding).shape,
        _planar(groups, sliding),
    )

    def run(array: Array, weights: Array, bias: Any = ZERO) -> Array:
        volume = _channels_last(array)
        parts = (
            (written, conv_op.run([_images(volume, read), weights[:, :, tap]], attrs))
            for tap, read, written in _taps(x.shape[2], shape[2], weight.shape[2], sliding)
        )
        return _summed(shape, bias, parts)

    return run


def conv_transpose(y: ArraySpec, weight: ArraySpec, size: Any, groups: int, sliding: Any) -> Kernel:
    attrs = _planar(groups, sliding) | {"size": size[1:]}

    def run(array: Array, weights: Array) -> Array:
        volume = _channels_last(array)
        parts = (
            (read, conv_transpose_op.run([_images(volume, written), weights[:, :, tap]], attrs))
            for tap, read, written in _taps(size[0], y.shape[2], weight.shape[2], sliding)
        )
        return _summed((y.shape[0], weight.shape[1] * groups, *size), ZERO, parts)

    return run


def weight_gradient(x: ArraySpec, y: ArraySpec, window: Any, groups: int, sliding: Any) -> Kernel:
    attrs = _planar(groups, sliding) | {"window": window[1:]}

    def run(*arrays: Array) -> Array:
        volume, grad = map(_channels_last, arrays)
        out = np.zeros((y.shape[1], x.shape[1] // groups, *window), np.float32)
        for tap, read, written in _taps(x.shape[2], y.shape[2], window[0], sliding):
            images = [_images(volume, read), _images(grad, written)]
            out[:, :, tap] = conv_weight_grad_op.run(images, attrs)
        return out

    return run
