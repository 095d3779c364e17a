"""The geometry that convolution and pooling share: a window that slides over padded axes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.arrays import module_of
from oarlock.core.state import state
from oarlock.ir.sizes import Size, dim_max
from oarlock.ops.define import Array, Shape, Tensor, as_ints, check_choice, surely, violated
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.define.views import copy_op
from oarlock.ops.shape.transpose import transpose_op

Sizes = Size | Sequence[Size]
PaddingLike = str | Size | Sequence[Any]
Padding = tuple[tuple[Size, Size], ...]  # before and after each spatial axis
FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


class Sliding(NamedTuple):
    """Made from an op's attributes. Arrays are [batch, channels, *spatial]."""

    stride: Shape
    padding: Padding
    dilation: Shape

    def positions(self, size: Shape, window: Shape) -> Shape:
        """The spatial shape of the result."""
        found = []
        for n, k, stride, (before, after), gap in zip(size, window, *self):
            room = n + before + after - gap * (k - 1) - 1
            if violated(room < 0) or violated(k < 1):
                raise ValueError(
                    f"a window of {list(window)} with dilation {list(self.dilation)} does not fit "
                    f"in {list(size)} with padding {[list(pair) for pair in self.padding]}."
                )
            found.append(room // stride + 1)
        return tuple(found)

    def padded(self, x: Array, value: Any = 0) -> Array:
        shape = [n + sum(pair) for n, pair in zip(x.shape[2:], self.padding)]
        result = module_of(x).full((*x.shape[:2], *shape), value, x.dtype)
        self.inside(result)[...] = x
        return result

    def inside(self, padded: Array) -> Array:
        return padded[:, :, *[slice(a, n - b) for n, (a, b) in zip(padded.shape[2:], self.padding)]]

    def taps(self, padded: Array, window: Shape, positions: Shape) -> Iterator[tuple[Any, Array]]:
        """Each offset in the window, and a view of the elements that it meets."""
        for tap in np.ndindex(window):
            axes = zip(tap, self.dilation, self.stride, positions)
            yield tap, padded[:, :, *[slice(t * gap, t * gap + n * s, s) for t, gap, s, n in axes]]


def per_axis(value: Any, rank: int, what: str, least: int = 1) -> Shape:
    values = as_ints(value, what)
    if len(values) not in (1, rank) or any(violated(v < least) for v in values):
        raise ValueError(f"{what} must be 1 or {rank} integers from {least} up, got {value}.")
    return values * (rank // len(values))


def read_padding(
    padding: PaddingLike, size: Shape, window: Shape, stride: Shape, channels_last: bool
) -> Padding:
    """From "SAME", "VALID", a number, one or two for each axis, or a pair for every axis."""
    rank = len(size)
    if isinstance(padding, str):
        check_choice("padding", padding.upper(), ("SAME", "VALID"))
        if padding.upper() == "VALID":
            return ((0, 0),) * rank
        totals = [dim_max((n - 1) // s * s + k - n, 0) for n, k, s in zip(size, window, stride)]
        return tuple((total // 2, total - total // 2) for total in totals)
    if isinstance(padding, list | tuple) and padding and isinstance(padding[0], list | tuple):
        pairs = [tuple(pair) for pair in padding]
        if len(pairs) != rank + 2 or {pairs.pop(0), pairs.pop(-channels_last)} != {(0, 0)}:
            raise ValueError(
                f"padding by pairs needs {rank + 2} of them, with [0, 0] for the batch and the "
                f"channels, got {padding}."
            )
        padding = [amount for pair in pairs for amount in pair]
    if isinstance(padding, list | tuple) and len(padding) == 2 * rank:
        amounts = per_axis(padding, 2 * rank, "padding", 0)
        return tuple(zip(amounts[::2], amounts[1::2]))
    return tuple((amount, amount) for amount in per_axis(padding, rank, "padding", 0))


def with_one_window(pairs: Padding, size: Shape, window: Shape, stride: Shape) -> Padding:
    """Paddle rounds toward zero, so a window that overhangs by less than a stride still counts."""
    found = []
    for (before, after), n, k, s in zip(pairs, size, window, stride):
        short = k - n - before - after
        found.append((before, after + short if surely(short > 0) and surely(short < s) else after))
    return tuple(found)


def is_channels_last(x: Tensor, rank: int, data_format: str) -> bool:
    """Checks the rank of `x` too."""
    check_choice("data_format", data_format, FORMATS[rank])
    if x.ndim != rank + 2:
        raise ValueError(f"{data_format} needs {rank + 2} axes, got shape {list(x._shape)}.")
    return data_format == FORMATS[rank][1]


def to_channels_first(x: Tensor) -> Tensor:
    return transpose_op(x, perm=(0, x.ndim - 1, *range(1, x.ndim - 1)))


def to_channels_last(result: Tensor) -> Tensor:
    """Transpose a result that nothing else holds. Unlike a view, this keeps its hidden layout."""
    if result._pending:
        return copy_op(transpose_op(result, perm=(0, *range(2, result.ndim), 1)))
    moved = Primitive.__call__(transpose_op, result, perm=(0, *range(2, result.ndim), 1))
    if not state.mode.traces:
        moved._storage = result._storage
    return moved


def in_format(function: Callable[[Tensor], Tensor], x: Tensor, channels_last: bool) -> Tensor:
    return to_channels_last(function(to_channels_first(x))) if channels_last else function(x)


def names_channels_last(layout: str) -> bool:
    """Files name a layout of any rank for a tensor of any other, or say "AnyLayout"."""
    return layout.endswith("C") and layout != "NC"


def spatial_rank(x: Tensor) -> int:
    if x.ndim - 2 not in FORMATS:
        raise ValueError(f"expected 3 to 5 axes, got shape {list(x._shape)}.")
    return x.ndim - 2


def layout_of(x: Tensor, layout: str) -> str:
    """The `data_format` that a native op's stands for."""
    return FORMATS[spatial_rank(x)][names_channels_last(layout)] if x.ndim > 2 else "NC"


def padding_of(amounts: Sequence[int], algorithm: str) -> PaddingLike:
    """The `padding` that a native op's two attributes stand for."""
    return "SAME" if algorithm == "SAME" else 0 if algorithm == "VALID" else amounts
