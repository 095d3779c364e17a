"""Reductions made of other reductions: spreads, medians, quantiles, and those that skip NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import dim_max
from oarlock.ops.define import (
    FLOAT,
    REAL_FLOAT,
    SAME,
    Array,
    AxesLike,
    DTypeAttribute,
    DTypeLike,
    Float64,
    Int32s,
    Int64s,
    PackedInts,
    Shape,
    Tensor,
    as_axes,
    as_axis,
    check_choice,
    composite,
    elementwise,
    native,
    public,
    scalar,
    surely,
    violated,
)
from oarlock.ops.index.gather import take_along_op
from oarlock.ops.math.reductions import (
    Axes,
    Reduction,
    max_op,
    mean_op,
    reduced_shape,
    sum_op,
    sum_to,
)
from oarlock.ops.math.sorting import sort_op
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import transpose_op
from oarlock.ops.tensor.casts import floating


class Peak(Reduction):
    """The largest real part where that is finite, and else 0. It has no gradient."""

    def kernel(self, x: Array, *, axes: Axes, keepdim: bool) -> Array:
        peak = x.real.max(axes, keepdims=keepdim, initial=-np.inf)
        return np.where(np.isfinite(peak), peak, 0)


peak_op = Peak()


@elementwise(FLOAT)
def exp_below_op(x: Tensor, peak: Tensor) -> Tensor:
    return ops.exp(x - peak)


@composite()
def logsumexp_op(x: Tensor, *, axes: Axes, keepdim: bool) -> Tensor:
    peak = peak_op(x, axes=axes, keepdim=True)
    result = ops.log(sum_op(exp_below_op(x, peak), axes=axes, keepdim=True)) + peak
    return result if keepdim else with_shape(result, reduced_shape(x._shape, axes, keepdim))


@public(method=True)
def logsumexp(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return ``log(sum(exp(x), axis))`` without overflow."""
    return logsumexp_op(floating(x), axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


@elementwise(SAME, holomorphic=False)
def without_nan_op(x: Tensor) -> Tensor:
    return ops.where(x != x, False, x)


@public(method=True)
def nansum(
    x: Tensor,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """`sum` of the elements that are not NaN."""
    return ops.sum(without_nan_op(x), axis, dtype, keepdim)


@composite()
def nanmean_op(x: Tensor, *, axes: Axes, keepdim: bool) -> Tensor:
    known = x == x
    total = sum_op(ops.where(known, x, 0), axes=axes, keepdim=keepdim)
    return total / sum_op(known, axes=axes, keepdim=keepdim)


@public(method=True)
def nanmean(
    x: Tensor, axis: AxesLike = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`mean` of the elements that are not NaN."""
    return nanmean_op(floating(x), axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


@public(method=True)
def count_nonzero(
    x: Tensor, axis: AxesLike = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Count the nonzero elements along `axis`, or all."""
    return sum_op(ops.cast(x, dtypes.bool), axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


@public(method=True)
def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """Sum `x` down to the shape of `target`, which must broadcast to it."""
    pairs = zip(reversed(target._shape), reversed(x._shape))
    if target.ndim > x.ndim or any(violated((m - 1) * (m - n) != 0) for m, n in pairs):
        raise ValueError(f"shape {list(target._shape)} does not broadcast to {list(x._shape)}.")
    result = sum_to(x if x.dtype.is_inexact else ops.cast(x, dtypes.int64), target._shape)
    return ops.clone(x) if result is x else result


@elementwise(FLOAT, holomorphic=False)
def squared_gap_op(x: Tensor, centre: Tensor) -> Tensor:
    gap = x - centre
    return ops.real(gap * ops.conj(gap))


@composite()
def var_op(x: Tensor, *, axes: Axes, keepdim: bool, correction: float) -> Tensor:
    squares = squared_gap_op(x, mean_op(x, axes=axes, keepdim=True))
    count: Any = math.prod([x._shape[axis] for axis in axes])  # less a float, it is no Size
    return sum_op(squares, axes=axes, keepdim=keepdim) / dim_max(count - correction, 0)


@elementwise(REAL_FLOAT)
def root_op(x: Tensor, power: Tensor) -> Tensor:
    """``x ** power`` with a slope of 0 at 0, where the chain rule would give ``0 * inf``."""
    return ops.where(x == 0, 0, ops.where(x == 0, 1, x) ** power)


@composite()
def std_op(x: Tensor, *, axes: Axes, keepdim: bool, correction: float) -> Tensor:
    return root_op(var_op(x, axes=axes, keepdim=keepdim, correction=correction), 0.5)


@public(method=True)
def var(
    x: Tensor,
    axis: AxesLike = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return the variance, dividing by ``n - correction``. ``unbiased=False`` divides by n.

    >>> paddle.to_tensor([1.0, 2.0, 3.0]).var().item()
    1.0
    """
    if unbiased is not None:
        if correction != 1:
            raise ValueError("`unbiased` and `correction` set the same thing. Pass only one.")
        correction = int(bool(unbiased))
    axes = as_axes(axis, x.ndim)
    return var_op(floating(x), axes=axes, keepdim=bool(keepdim), correction=correction)


@public(method=True)
def std(
    x: Tensor,
    axis: AxesLike = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return the square root of `var`. Where that is zero, so is the gradient."""
    correction = 0 if unbiased is not None and not unbiased else correction
    axes = as_axes(axis, x.ndim)
    return std_op(floating(x), axes=axes, keepdim=bool(keepdim), correction=correction)


@composite()
def renorm_op(x: Tensor, limit: Tensor, *, p: float, axes: Axes) -> Tensor:
    if p == math.inf:
        norms = max_op(ops.abs(x), axes=axes, keepdim=True)
    else:
        norms = root_op(sum_op(root_op(ops.abs(x), p), axes=axes, keepdim=True), 1 / p)
    over = norms > limit
    return x * ops.where(over, limit / ops.where(over, norms, 1), 1)


@public(method=True, inplace=True, aliases={"maxnorm": "max_norm"})
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Scale down each slice of `axis` whose p-norm is above `max_norm`, to that norm."""
    if not (p > 0 and max_norm >= 0):
        raise ValueError(f"p must be above 0 and max_norm at least 0, got {p} and {max_norm}.")
    axis, x = as_axis(axis, x.ndim), floating(x)
    limit = ops.full([], max_norm, dtypes.widened(dtypes.real_of(x.dtype)))
    return renorm_op(x, limit, p=p, axes=tuple([at for at in range(x.ndim) if at != axis]))


def _rows(x: Tensor, axis: AxesLike, keepdim: bool) -> tuple[Tensor, Shape]:
    """A row for each element of the reduction's result, and that result's shape."""
    axes = as_axes(axis, x.ndim)
    kept = [at for at in range(x.ndim) if at not in axes]
    sizes = [math.prod([x._shape[at] for at in group]) for group in (kept, axes)]
    rows = with_shape(transpose_op(x, perm=(*kept, *axes)), sizes)
    if surely(sizes[1] == 0):  # no element has the same quantiles as one NaN
        rows = sum_op(rows, axes=(1,), keepdim=True) + math.nan
    return rows, reduced_shape(x._shape, axes, keepdim)


@elementwise(REAL_FLOAT)
def between_op(low: Tensor, high: Tensor, weight: Tensor) -> Tensor:
    """`lerp`, which is also right at infinities."""
    plain = ops.isfinite(high - low)
    near = ops.lerp(ops.where(plain, low, 0), ops.where(plain, high, 0), weight)
    return ops.where(plain, near, ops.where(weight == 0, low, low * (1 - weight) + high * weight))


def _quantiles(rows: Tensor, fractions: Any, interpolation: str, skip_nan: bool) -> Tensor:
    """A column for each fraction, which is a number or a float64 vector."""
    size = rows._shape[1]
    known = sum_op(rows == rows, axes=(1,), keepdim=True)
    rank = ops.cast(ops.maximum(known - 1, 0), dtypes.float64) * fractions
    if not skip_nan:
        rank = ops.where(known < size, size - 1, rank)  # NaN sorts last
    ordered = sort_op(rows, axis=1, descending=False)

    def at(rounding: Any) -> Tensor:
        return take_along_op(ordered, ops.cast(rounding(rank), dtypes.int64), axis=1)

    if rounding := {"lower": ops.floor, "higher": ops.ceil, "nearest": ops.round}.get(
        interpolation
    ):
        return at(rounding)
    low, high = at(ops.floor), at(ops.ceil)
    weight = ops.frac(rank) if interpolation == "linear" else 0.5
    return ops.cast(between_op(low, high, weight), dtypes.inexact(rows.dtype))


def _median(x: Tensor, axis: Any, keepdim: bool, mode: str, skip_nan: bool) -> Any:
    check_choice("mode", mode, ("avg", "min"))
    rows, shape = _rows(x, axis, keepdim)
    if mode == "avg":
        return with_shape(_quantiles(rows, 0.5, "midpoint", skip_nan), shape)
    if axis is None or isinstance(axis, list | tuple):
        return with_shape(_quantiles(rows, 0.5, "lower", skip_nan), shape)
    return tuple([with_shape(part, shape) for part in _middle(rows, "lower", skip_nan)])


def _middle(rows: Tensor, which: str, skip_nan: bool) -> tuple[Tensor, Tensor]:
    """The lower or higher middle element of each row, and its first position, as columns."""
    value = _quantiles(rows, 0.5, which, skip_nan)
    position = ops.argmax((rows == value) | (ops.isnan(rows) & ops.isnan(value)), 1, keepdim=True)
    value = take_along_op(rows, position, axis=1)
    if skip_nan:  # as in Paddle, a row of nothing but NaN has no position
        position = ops.where(ops.isnan(value), -1, position)
    return value, position


def _torch_median(name: str, args: Any, kwargs: Any) -> Any:
    if len(args) < 4 and ("input" in kwargs or "dim" in kwargs):
        return None, args, {"mode": "min"} | kwargs
    return None


@public(method=True, route=_torch_median)
def median(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Return the middle element along `axis`, or of all; NaN if there is one.

    Of two middle ones, "avg" gives the mean, as float32 or float64. "min", the default when called
    with `input=` or `dim=`, gives the lower, and with an axis also its first position.

    >>> paddle.to_tensor([4.0, 1.0, 2.0, 9.0]).median().item()
    3.0
    """
    if mode == "avg" and x.dtype.is_narrow:
        x = ops.cast(x, dtypes.float32)
    return _median(x, axis, keepdim, mode, skip_nan=False)


@public(method=True)
def nanmedian(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """`median` of the elements that are not NaN, in the dtype of `x`."""
    if mode == "avg" and not x.dtype.is_inexact:
        return ops.cast(_median(ops.cast(x, dtypes.float64), axis, keepdim, mode, True), x.dtype)
    return _median(x, axis, keepdim, mode, skip_nan=True)


def _check_fractions(q: Array) -> Array:
    if not (valid := (q >= 0) & (q <= 1)).all():
        raise ValueError(f"q must be in [0, 1], got {q[~valid].flat[0]}.")
    return q


fraction_op = scalar("fraction", REAL_FLOAT, _check_fractions, lambda grad, out, q: grad)
Fractions = float | Sequence[float] | Tensor


def _quantile(
    x: Tensor, q: Fractions, axis: AxesLike, keepdim: bool, interpolation: str, skip_nan: bool
) -> Tensor:
    check_choice(
        "interpolation", interpolation, ("linear", "lower", "higher", "nearest", "midpoint")
    )
    q = ops.cast(q, dtypes.float64) if isinstance(q, Tensor) else ops.to_tensor(q, dtypes.float64)
    if q.ndim > 1 or violated(math.prod(q._shape) == 0):
        raise ValueError(f"q must be a number or a list of some, got shape {list(q._shape)}.")
    rows, shape = _rows(floating(x), axis, keepdim)
    found = _quantiles(rows, fraction_op(q), interpolation, skip_nan)
    leading = () if surely(math.prod(q._shape) == 1) else q._shape
    return with_shape(transpose_op(found, perm=(1, 0)), (*leading, *shape))


@public(method=True)
def quantile(
    x: Tensor,
    q: Fractions,
    axis: AxesLike = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the value that a fraction `q` of the elements lie below. Several add a first axis.

    >>> paddle.to_tensor([0.0, 10.0, 20.0]).quantile([0.25, 1.0]).tolist()
    [5.0, 20.0]
    """
    return _quantile(x, q, axis, keepdim, interpolation, skip_nan=False)


@public(method=True)
def nanquantile(
    x: Tensor,
    q: Fractions,
    axis: AxesLike = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return _quantile(x, q, axis, keepdim, interpolation, skip_nan=True)


# Paddle's op types.


@native()
def logsumexp_native(
    x: Tensor, axis: Int32s = [], keepdim: bool = False, reduce_all: bool = False
) -> Tensor:
    return ops.logsumexp(x, None if reduce_all else axis, keepdim)


def _middles(
    x: Tensor, axis: AxesLike, keepdim: bool, mode: str, skip_nan: bool
) -> tuple[Tensor, Tensor]:
    """The median in the dtype of `x`, and its position. For "avg", a last axis holds both."""
    check_choice("mode", mode, ("avg", "min"))
    rows, shape = _rows(x, axis, keepdim)
    value, position = _middle(rows, "lower", skip_nan)
    if mode == "min":
        return with_shape(value, shape), with_shape(position, shape)
    wide = rows if x.dtype.is_inexact else ops.cast(rows, dtypes.float64)
    value = ops.cast(_quantiles(wide, 0.5, "midpoint", skip_nan), x.dtype)
    positions = ops.concat([position, _middle(rows, "higher", skip_nan)[1]], 1)
    return with_shape(value, shape), with_shape(positions, (*shape, 2))


AXIS_TENSORS = {"axis": ("AxisTensor", "AxisTensorList")}


@native(slots={"x": "x"}, tensors=AXIS_TENSORS, results=("out", "medians"))
def median_native(
    x: Tensor, axis: PackedInts = [], keepdim: bool = True, mode: str = "avg"
) -> tuple[Tensor, Tensor]:
    return _middles(x, axis, keepdim, mode, skip_nan=False)


@native(tensors=AXIS_TENSORS, results=("Out", "MedianIndex"))
def nanmedian_native(
    x: Tensor, axis: PackedInts = [], keepdim: bool = True, mode: str = "avg"
) -> tuple[Tensor, Tensor]:
    return _middles(x, axis, keepdim, mode, skip_nan=True)


@native(slots={"x": "x"}, tensors=AXIS_TENSORS, results="out")
def nansum_native(
    x: Tensor, axis: PackedInts = [], dtype: DTypeAttribute = None, keepdim: bool = False
) -> Tensor:
    return nansum(x, axis, dtype, keepdim)


@native(slots={"x": "x"}, results="out")
def var_native(
    x: Tensor,
    axis: Int64s = [],
    keepdim: bool = False,
    unbiased: bool = True,
    correction: Float64 = 1.0,
) -> Tensor:
    """As in Paddle, only `correction` counts: the caller has folded `unbiased` into it."""
    return var(x, axis, keepdim=keepdim, correction=correction)


@native(slots={"x": "x"}, results="out")
def std_native(
    x: Tensor,
    axis: Int64s = [],
    keepdim: bool = False,
    unbiased: bool = True,
    correction: Float64 = 1.0,
) -> Tensor:
    return std(x, axis, keepdim=keepdim, correction=correction)


@native(slots={"x": "x"}, results="out")
def variance_native(x: Tensor, axis: Int64s = [], keepdim: bool = False) -> Tensor:
    return var(x, axis, keepdim=keepdim, correction=0)


@native(slots={"x": "x", "target": "target"}, results="out")
def reduce_as_native(x: Tensor, target: Tensor) -> Tensor:
    return reduce_as(x, target)


@native(inplace=True, amp="wide")
def renorm_native(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    return renorm(x, p, axis, max_norm)
