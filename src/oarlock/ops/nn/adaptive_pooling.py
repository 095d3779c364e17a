"""Pooling to a given output size, with windows that differ in length."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import dim_max, fixed_shape
from oarlock.ops.define import Shape, Size, Tensor, as_int, composite, public, surely, violated
from oarlock.ops.define.checks import check_floats
from oarlock.ops.index.gather import take_along_op
from oarlock.ops.index.getitem import take_slices
from oarlock.ops.nn.interpolate import resize_op
from oarlock.ops.nn.pooling import avg_pool_op, max_pool_op, planes
from oarlock.ops.nn.windows import Sizes, in_format, is_channels_last, per_axis
from oarlock.ops.random.generator import rand
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import with_shape

OutputSize = int | Sequence[int | None] | Tensor
SMALL_WINDOW = 4  # up to which one pass is quicker than a pass for each axis


class Windows(NamedTuple):
    """The windows along one axis. None is longer than `reach`."""

    starts: Tensor  # of shape [windows, 1]
    ends: Tensor
    reach: Size

    def places(self) -> Tensor:
        return self.starts + ops.arange(self.reach)

    def gather(self, x: Tensor, axis: int) -> Tensor:
        """`axis` becomes [windows, reach]. A short window repeats its last element."""
        return take_slices(x, ops.minimum(self.places(), self.ends - 1), axis)


def _even_windows(n: Size, count: Size) -> Windows:
    at = ops.unsqueeze(ops.arange(count), 1)
    return Windows(at * n // count, ((at + 1) * n + (count - 1)) // count, (n - 1) // count + 2)


def _output_size(given: Any, size: Shape) -> Shape:
    if isinstance(given, list | tuple) and len(given) == len(size):
        given = [n if own is None else as_int(own, "output_size") for own, n in zip(given, size)]
    if any(violated(n == 0) for n in size):
        raise ValueError(f"there is nothing to pool in a spatial size of {list(size)}.")
    return per_axis(given, len(size), "output_size")


def _regular(size: Shape, counts: Shape) -> dict[str, Any] | None:
    """The attributes of the sliding window that does the same, if there is one."""
    if not all(type(n) is type(count) is int and n % count == 0 for n, count in zip(size, counts)):
        return None
    window = tuple(n // count for n, count in zip(size, counts))
    return {"window": window, "stride": window, "padding": ((0, 0),) * len(size)}


@composite(widens=False, inline=True)
def adaptive_avg_pool_op(x: Tensor, *, counts: Shape, last: bool) -> Tensor:
    axes = range(2 - last, x.ndim - last)
    size = x._shape[axes.start : axes.stop]
    if all(surely(count == 1) for count in counts):
        return ops.mean(x, list(axes), keepdim=True)
    if (attrs := _regular(size, counts)) and max(attrs["window"]) <= SMALL_WINDOW:
        attrs |= {"counted": attrs["padding"], "divisor": None}
        return in_format(lambda x: avg_pool_op(x, **attrs), x, last)
    wide = ops.cast(x, dtypes.widened(x.dtype))
    how = {"scales": (None,) * len(size), "mode": "area", "align": "centers", "smooth": False}
    return ops.cast(resize_op(wide, first=axes.start, sizes=tuple(counts), **how), x.dtype)


def _adaptive_average(rank: int, x: Tensor, output_size: OutputSize, data_format: str) -> Tensor:
    last = is_channels_last(x, rank, data_format)
    check_floats(x)
    counts = _output_size(output_size, x._shape[2 - last : x.ndim - last])
    return adaptive_avg_pool_op(x, counts=tuple(counts), last=last)


def window_areas(size: Shape, output_size: OutputSize) -> Tensor:
    """How many elements each window of adaptive pooling holds."""
    areas = ops.ones([], dtypes.int64)
    for windows in map(_even_windows, size, _output_size(output_size, size)):
        areas = ops.unsqueeze(areas, -1) * ops.ravel(windows.ends - windows.starts)
    return areas


@composite()
def window_winners_op(x: Tensor, *edges: Tensor, reaches: Shape) -> Tensor:
    """The place of each window's first maximum in its plane, found one axis at a time."""
    best = x
    places = broadcast(with_shape(ops.arange(math.prod(x._shape[2:])), x._shape[2:]), x._shape)
    for axis, along in reversed([*enumerate(map(Windows, edges[::2], edges[1::2], reaches), 2)]):
        best, places = along.gather(best, axis), along.gather(places, axis)
        winner = ops.argmax(best, axis + 1, keepdim=True)
        best, places = (
            ops.squeeze(take_along_op(y, winner, axis=axis + 1), axis + 1) for y in (best, places)
        )
    return places


def _largest(x: Tensor, windows: Sequence[Windows], return_mask: bool) -> Any:
    with ops.no_grad():
        edges = [edge for along in windows for edge in along[:2]]
        places = window_winners_op(x, *edges, reaches=tuple(along.reach for along in windows))
    result = with_shape(take_along_op(planes(x), planes(places), axis=2), places._shape)
    return (result, ops.cast(places, dtypes.int32)) if return_mask else result


def _spatial(x: Tensor, rank: int) -> Shape:
    if x.ndim != rank + 2:
        raise ValueError(f"expected {rank + 2} axes, got shape {list(x._shape)}.")
    return x._shape[2:]


@composite(widens=False, inline=True)
def adaptive_max_pool_op(x: Tensor, *, counts: Shape, return_mask: bool) -> Any:
    if not return_mask and (attrs := _regular(x._shape[2:], counts)):
        return max_pool_op(x, **attrs)
    return _largest(x, [*map(_even_windows, x._shape[2:], counts)], return_mask)


def _adaptive_maximum(rank: int, x: Tensor, output_size: OutputSize, return_mask: bool) -> Any:
    counts = tuple(_output_size(output_size, _spatial(x, rank)))
    return adaptive_max_pool_op(x, counts=counts, return_mask=bool(return_mask))


def _fractional_windows(n: Size, count: Size, length: int, u: Tensor) -> Windows:
    """The pseudo-random windows of Graham (2014), which `u` from 0 to 1 chooses among."""
    if violated(count + max(length - 1, 0) > n):
        raise ValueError(f"{count} windows of length {length or 1} do not fit in a size of {n}.")
    step = ops.full([], n - length, dtypes.float32) / dim_max(count - (length > 0), 1)
    if not length:  # keep the first and last windows from growing too long
        base = n // count
        u = u * ops.minimum((base + 2) / step - 1, (n + 1 - base) / step - (count - 1))

    def edge(at: Tensor) -> Tensor:
        return ops.cast((at + u) * step, dtypes.int64) - ops.cast(u * step, dtypes.int64)

    at = ops.unsqueeze(ops.arange(count), 1)
    ends = edge(at) + length if length else edge(at + 1)
    return Windows(edge(at), ops.minimum(ends, ops.full_like(ends, n)), length or n // count + 2)


@composite(widens=False, inline=True)
def fractional_max_pool_op(
    x: Tensor, *drawn: Tensor, counts: Shape, lengths: Sequence[int], u: Any, return_mask: bool
) -> Any:
    """`u` is given, or else `drawn`."""
    chosen = drawn[0] if drawn else ops.full([], u, "float32")
    axes = zip(x._shape[2:], counts, lengths)
    return _largest(x, [_fractional_windows(*axis, chosen) for axis in axes], return_mask)


def _fractional_maximum(
    rank: int,
    x: Tensor,
    output_size: OutputSize,
    kernel_size: Sizes | None,
    random_u: float | None,
    return_mask: bool,
) -> Any:
    size = _spatial(x, rank)
    if random_u is not None and not 0 < random_u < 1:
        raise ValueError(f"random_u must be between 0 and 1, got {random_u}.")
    drawn, u = ([rand([], "float32")], None) if random_u is None else ([], float(random_u))
    lengths = (0,) * rank if kernel_size is None else per_axis(kernel_size, rank, "kernel_size")
    attrs = {"counts": tuple(_output_size(output_size, size)), "lengths": fixed_shape(lengths)}
    return fractional_max_pool_op(x, *drawn, **attrs, u=u, return_mask=bool(return_mask))


@public()
def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize, name: str | None = None) -> Tensor:
    """`adaptive_avg_pool2d` along one axis.

    [N, C, L] gives [N, C, *output_size].

    Args:
        output_size: The result's spatial size: one number, or one for each axis.

    >>> paddle.nn.functional.adaptive_avg_pool1d(paddle.rand([2, 3, 8]), 1).shape
    paddle.Size([2, 3, 1])
    """
    return _adaptive_average(1, x, output_size, "NCL")


@public()
def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Average over evenly spread windows that give `output_size`. None keeps a size.

    [N, C, H, W] gives [N, C, *output_size].

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.functional.adaptive_avg_pool2d(paddle.rand([2, 3, 8, 8]), 1).shape
    paddle.Size([2, 3, 1, 1])
    """
    return _adaptive_average(2, x, output_size, data_format)


@public()
def adaptive_avg_pool3d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """`adaptive_avg_pool2d` along three axes."""
    return _adaptive_average(3, x, output_size, data_format)


MASK = {"return_indices": "return_mask"}


@public(aliases=MASK)
def adaptive_max_pool1d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """`adaptive_max_pool2d` along one axis."""
    return _adaptive_maximum(1, x, output_size, return_mask)


@public(aliases=MASK)
def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """`max_pool2d` over evenly spread windows that give `output_size`. None keeps a size."""
    return _adaptive_maximum(2, x, output_size, return_mask)


@public(aliases=MASK)
def adaptive_max_pool3d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """`adaptive_max_pool2d` along three axes."""
    return _adaptive_maximum(3, x, output_size, return_mask)


@public(aliases=MASK)
def fractional_max_pool2d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: Sizes | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """`max_pool2d` over randomly placed windows, which are disjoint without a `kernel_size`."""
    return _fractional_maximum(2, x, output_size, kernel_size, random_u, return_mask)


@public(aliases=MASK)
def fractional_max_pool3d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: Sizes | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """`fractional_max_pool2d` along three axes."""
    return _fractional_maximum(3, x, output_size, kernel_size, random_u, return_mask)
