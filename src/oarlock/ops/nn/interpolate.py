"""Resizing images. Every mode is a sparse linear map, applied to one axis after another."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import beside
from oarlock.core.tensor import array_of
from oarlock.ir.sizes import dim_max, same_shape
from oarlock.ops.define import (
    REAL_FLOAT,
    Array,
    Dim,
    Float64s,
    ListedNumbers,
    Native,
    Numbers,
    Primitive,
    Shape,
    Spec,
    Tensor,
    as_ints,
    check_choice,
    composite,
    elementwise,
    native,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.index.gather import gather_op
from oarlock.ops.nn.windows import (
    FORMATS,
    is_channels_last,
    layout_of,
    names_channels_last,
    spatial_rank,
)

RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3, "nearest": 0, "area": 0}
Taps = tuple[Array, Array]  # the positions that each result reads, and their weights: [taps, size]


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((distance - 5) * distance + 8) * distance * a - 4 * a
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def _taps(old: int, new: int, mode: str, align: str, scale: float | None, smooth: bool) -> Taps:
    at = np.arange(new)
    if mode == "area":
        start, stop = at * old // new, -(-(at + 1) * old // new)
        index = start + np.arange((stop - start).max())[:, None]
        # A short window repeats its last tap and shares its weight: 0 times infinity would be NaN.
        is_last = index >= stop - 1
        return np.minimum(index, stop - 1), 1 / np.where(is_last, is_last.sum(0), 1) / (
            stop - start
        )
    step = (old - 1) / max(new - 1, 1) if align == "corners" else 1 / scale if scale else old / new
    if new == 1 and RANKS[mode] == 2 and not smooth:
        step = 0  # Paddle reads such an axis at its start
    if mode == "nearest":  # float32 decides the ties, as in other frameworks
        index = (at.astype(np.float32) * np.float32(step)).astype(np.int64)
        return np.minimum(index, old - 1)[None], np.ones((1, new))
    source = (at + 0.5) * step - 0.5 if align == "centers" or smooth else at * step
    stretch = max(step, 1) if smooth else 1
    reach = math.ceil(stretch * (2 if mode == "bicubic" else 1))
    index = np.floor(source).astype(np.int64) + np.arange(1 - reach, reach + 1)[:, None]
    distance = np.abs(index - source) / stretch
    if mode == "bicubic":
        weight = _cubic(distance, -0.5 if smooth else -0.75)
    else:
        weight = np.maximum(1 - distance, 0)
    if smooth:
        weight = weight * ((index >= 0) & (index < old))
        weight /= weight.sum(0)
    return index.clip(0, old - 1), weight


def _transposed(index: Array, weight: Array, old: int) -> Taps:
    """The taps of the transposed map, so that a gradient gathers too."""
    reader = np.nonzero(weight)[1]
    read, weight = index[weight != 0], weight[weight != 0]
    order = np.argsort(read, kind="stable")
    read = read[order]
    slot = np.arange(len(read)) - np.searchsorted(read, read)
    shape = (slot.max() + 1, old)
    positions, weights = np.zeros(shape, np.int64), np.zeros(shape)
    positions[slot, read], weights[slot, read] = reader[order], weight[order]
    return np.where(weights == 0, positions[0], positions), weights


@functools.lru_cache(256)
def taps_of(old: int, new: int, how: tuple[Any, ...], back: bool) -> Taps:
    return _transposed(*_taps(new, old, *how), new) if back else _taps(old, new, *how)


@elementwise(REAL_FLOAT)
def weighted_sum_op(start: Tensor, *pairs: Tensor) -> Tensor:
    return sum((x * weight for x, weight in zip(pairs[::2], pairs[1::2])), start)


class Resample(Primitive):
    """Gives one axis a new size. With `back`, it is the transpose of the opposite resizing."""

    never_fails = True
    widens = True

    def infer(self, x: Spec, *, axis: int, size: Any, how: Any, back: bool) -> Spec:
        if violated(size < 1) or violated(x.shape[axis] < 1):
            raise ValueError(
                f"cannot resize axis {axis} of {list(x.shape)} to {size}: sizes must be positive."
            )
        return Spec((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)

    def kernel(self, x: Array, *, axis: int, size: int, how: Any, back: bool) -> Array:
        if x.ndim == 4 and not x.flags.c_contiguous and x.strides[1] == x.itemsize:
            image = x.transpose(0, 2, 3, 1)  # it stays channels-last
            if image.flags.c_contiguous:
                moved = (0, 3, 1, 2)[axis]
                image = self.kernel(image, axis=moved, size=size, how=how, back=back)
                return image.transpose(0, 3, 1, 2)
        index, weight = taps_of(x.shape[axis], size, how, back)
        index, weight = beside(index, x), beside(weight, x)
        if how[0] == "nearest" and not back:
            return gather_op.run([x, index[0]], {"axis": axis})
        weight = weight.astype(x.dtype).reshape(len(index), size, *[1] * (x.ndim - axis - 1))
        total: Any = 0.0
        for first in range(0, len(index), 4):
            pairs: list[Array] = []
            for tap in range(first, min(first + 4, len(index))):
                pairs += gather_op.run([x, index[tap]], {"axis": axis}), weight[tap]
            total = weighted_sum_op.run([total, *pairs], {})
        return total

    @saves()
    def vjp(
        self, grad: Tensor, out: Spec, x: Spec, *, axis: int, size: Any, how: Any, back: bool
    ) -> Tensor:
        return resample_op(grad, axis=axis, size=x.shape[axis], how=how, back=not back)


resample_op = Resample()


def resized_axes(shape: Shape, first: int, sizes: Shape, scales: Any) -> list[tuple[int, Any, Any]]:
    """Each axis that changes, with its new size and its scale.

    The last axis is the slowest to read, so its turn comes while the image is smallest.
    """
    steps = [
        (axis, new, scale)
        for axis, new, scale in zip(range(first, first + len(sizes)), sizes, scales)
        if not (surely(new == shape[axis]) and scale in (None, 1))
    ]
    return steps if surely(sizes[0] < shape[first]) else steps[::-1]


@composite(widens=False)
def resize_op(
    x: Tensor, *, first: int, sizes: Shape, scales: Any, mode: str, align: str, smooth: bool
) -> Tensor:
    """Resample the axes from `first` on. A scale of None comes from the sizes."""
    for axis, new, scale in resized_axes(x._shape, first, sizes, scales):
        x = resample_op(x, axis=axis, size=new, how=(mode, align, scale, smooth), back=False)
    return x


@resize_op.gradient
@saves()
def _(grad: Tensor, out: Spec, x: Spec, *, mode: str, align: str, smooth: bool, **to: Any) -> Any:
    for axis, _, scale in reversed(resized_axes(x.shape, **to)):
        how = mode, align, scale, smooth
        grad = resample_op(grad, axis=axis, size=x.shape[axis], how=how, back=True)
    return grad


resize_op.takes_any_sizes = True


def _each_axis(values: Any, rank: int, what: str) -> list[Any]:
    if len(values) not in (1, rank):
        raise ValueError(f"{what} must hold 1 or {rank} numbers, got {len(values)}.")
    return list(values) * (rank // len(values))


def _scales(scale_factor: Any, rank: int) -> list[float]:
    given = scale_factor if isinstance(scale_factor, list | tuple) else [scale_factor]
    parts = [np.ravel(array_of(s) if isinstance(s, Tensor) else s) for s in given]
    scales = _each_axis([float(s) for part in parts for s in part], rank, "scale_factor")
    if not all(0 < scale < math.inf for scale in scales):
        raise ValueError(f"scale_factor must be positive, got {scales}.")
    return scales


def scaled_size(size: Any, scale: float) -> Any:
    if not isinstance(size, Dim):
        return int(size * scale)
    from fractions import Fraction

    ratio = Fraction(scale).limit_denominator(1 << 16)
    return size * ratio.numerator // ratio.denominator


def _sizes(size: Any) -> Sequence[Any]:
    """Programs often compute a size with a true division, so floats are truncated."""

    def whole(n: Any) -> Any:
        if isinstance(n, Tensor):
            return ops.cast(n, dtypes.int64) if n.dtype.is_floating_point else n
        return int(n) if isinstance(n, float | np.floating) else n

    listed = isinstance(size, list | tuple) or (isinstance(size, np.ndarray) and size.ndim)
    return as_ints([*map(whole, size)] if listed else whole(size), "each size")


@public()
def interpolate(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize the 1, 2 or 3 spatial axes to `size`, or by `scale_factor`.

    The old and new grids share their outer edges; with `align_corners` their outer points, and
    with ``align_mode=1`` (linear modes only) their first point.

    >>> paddle.nn.functional.interpolate(paddle.to_tensor([[[0.0, 4]]]), 4, mode="linear").tolist()
    [[[0.0, 1.0, 3.0, 4.0]]]
    """
    mode, rank = mode.lower(), x.ndim - 2
    check_choice("mode", mode, RANKS)
    check_choice("align_mode", align_mode, (0, 1))
    if rank not in FORMATS or RANKS[mode] not in (0, rank):
        wanted = RANKS[mode] + 2 if RANKS[mode] else "3 to 5"
        raise ValueError(f"mode {mode!r} needs {wanted} axes, got shape {list(x._shape)}.")
    if align_corners and mode == "nearest":
        raise ValueError("align_corners does not apply to mode 'nearest'. Leave it out.")
    if antialias and RANKS[mode] != 2:
        raise ValueError(f"antialias needs mode 'bilinear' or 'bicubic', got {mode!r}.")
    if (size is None) == (scale_factor is None):
        raise ValueError("pass exactly one of size and scale_factor.")
    layout = (data_format or FORMATS[rank][0]).upper()
    layout = {"NCW": "NCL", "NWC": "NLC"}.get(layout, layout)
    first = 1 if is_channels_last(x, rank, layout) else 2
    scales: list[Any] = [None] * rank
    if size is None:
        factors = _scales(scale_factor, rank)
        sizes = [scaled_size(n, factor) for n, factor in zip(x._shape[first:], factors)]
        scales = scales if recompute_scale_factor or mode == "area" else factors
    elif recompute_scale_factor:
        raise ValueError("recompute_scale_factor needs scale_factor in place of size.")
    else:
        sizes = _each_axis(_sizes(size), rank, "size")
    if same_shape(sizes, x._shape[first : first + rank]):
        return ops.clone(x)
    align = "start" if align_mode and mode != "bicubic" else "centers"
    align = "corners" if align_corners else align
    result = x if mode == "nearest" or x.dtype.is_inexact else ops.cast(x, dtypes.float32)
    how = {"mode": mode, "align": align, "smooth": bool(antialias)}
    wide = ops.cast(result, dtypes.widened(result.dtype))
    result = resize_op(wide, first=first, sizes=tuple(sizes), scales=tuple(scales), **how)
    if mode == "bicubic" and x.dtype.is_integer:  # it overshoots at edges, which would wrap round
        limits = ops.iinfo(x.dtype)
        result = ops.clip(result, limits.min, limits.max)
    return ops.cast(result, x.dtype)


@public()
def upsample(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`interpolate` with fewer options. It shrinks too.

    The input is [N, C] and one to three spatial axes.

    Args:
        size: The result's spatial size.
        scale_factor: Or the factor by which each spatial axis grows.
        mode: "nearest", "linear", "bilinear", "bicubic", "trilinear" or "area".
        align_corners: Line the grids up by their outer points, and not their outer edges.

    >>> paddle.nn.functional.upsample(paddle.rand([2, 3, 8, 8]), [4, 16]).shape
    paddle.Size([2, 3, 4, 16])
    """
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


# Paddle's op types.


def _interpolation(
    name: str, method: str, pir: bool = True, antialias: bool = False, **facts: Any
) -> Native[..., Tensor]:
    """The first version of the op, which only legacy files have, takes its step from the sizes."""

    def body(
        x: Tensor,
        out_size: Numbers,
        size_tensor: ListedNumbers,
        scale_tensor: Numbers,
        data_format: str = "NCHW",
        out_d: int = -1,
        out_h: int = -1,
        out_w: int = -1,
        scale: Float64s = [],
        interp_method: str = method,
        align_corners: bool = not pir,
        align_mode: int = 1,
    ) -> Tensor:
        rank, layout = spatial_rank(x), layout_of(x, data_format)
        size = out_size if size_tensor is None or surely(len(size_tensor) == 0) else size_tensor
        if scale_tensor is not None:
            scale = _scales(scale_tensor, rank)
        factors = list(scale[-rank:]) if size is None and scale and scale[0] > 0 else None
        if size is None and factors is None:
            size = [out_d, out_h, out_w][-rank:]
        rounds = align_corners and interp_method == "nearest"
        corners, recompute = align_corners and not rounds, bool(factors) and not pir
        result = interpolate(
            x, size, factors, interp_method, corners, align_mode, layout, recompute, antialias
        )
        return (
            _nearest_by_corners(x, result._shape, names_channels_last(layout)) if rounds else result
        )

    functions = "interpolate", "upsample"
    return native(name, pir=pir, saved=False, amp="always_wide", functions=functions, **facts)(body)


def _nearest_by_corners(x: Tensor, shape: Shape, last: bool) -> Tensor:
    for axis in range(2 - last, x.ndim - last):
        old, gaps = x._shape[axis], dim_max(shape[axis] - 1, 1)
        x = ops.gather(x, (ops.arange(shape[axis]) * (2 * (old - 1)) + gaps) // (2 * gaps), axis)
    return x


SLOTS = {"scale_tensor": "Scale", "data_format": "data_layout"}
INTERPOLATIONS = {
    mode: _interpolation(f"{mode}_interp", mode, legacy=f"{mode}_interp_v2", slots=SLOTS)
    for mode in RANKS
    if mode != "area"
}
for _mode in INTERPOLATIONS:
    _interpolation(f"{_mode}_interp", _mode, pir=False, slots=SLOTS)
interp_antialias_native = _interpolation(
    "interp_antialias",
    "bilinear",
    antialias=True,
    slots={name: name for name in ("x", "out_size", "size_tensor", "scale_tensor")},
    results="output",
)
