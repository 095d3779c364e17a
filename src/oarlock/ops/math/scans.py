"""Running totals and differences along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import accumulate, open_grid
from oarlock.ir.sizes import dim_max
from oarlock.ops.define import (
    Array,
    DTypeAttribute,
    DTypeLike,
    IntLike,
    IntScalar,
    Operand,
    Primitive,
    Spec,
    Tensor,
    as_axis,
    as_dtype,
    as_int,
    composite,
    native,
    public,
    saves,
    truncated,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.checks import check_ordered
from oarlock.ops.define.primitive import AlongAxis
from oarlock.ops.define.writes import apply_in_place, check_writable, rebind
from oarlock.ops.index.gather import take_along_op
from oarlock.ops.math.exponential import exponent_gap
from oarlock.ops.math.reductions import accumulator
from oarlock.ops.math.searching import index_dtype
from oarlock.ops.shape.reshape import flat, with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.tensor.creation import positions


def _reversed(x: Tensor, axis: int) -> Tensor:
    return along(x, axis, (x._shape[axis] - 1, x._shape[axis], -1))


def _delayed(x: Tensor, axis: int, first: float) -> Tensor:
    """Each element's predecessor along the axis."""
    start = ops.full([1 if at == axis else n for at, n in enumerate(x._shape)], first, x.dtype)
    return along(ops.concat([start, x], axis), axis, (0, x._shape[axis], 1))


class Cumsum(AlongAxis):
    never_fails = True
    widens = True

    def infer(self, x: Spec, *, axis: int) -> Spec:
        return x if x.dtype.is_inexact else Spec(x.shape, dtypes.int64)

    def kernel(self, x: Array, *, axis: int) -> Array:
        return x.cumsum(axis, accumulator(x) or np.int64)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, axis: int) -> Tensor:
        return _reversed(cumsum_op(_reversed(grad, axis), axis=axis), axis)


class LinearRecurrence(AlongAxis):
    """``out[i] = factors[i] * out[i - 1] + terms[i]``, from ``out[0] = terms[0]``.

    The gradients of the other scans have this form, and so has its own. Nothing is divided, so
    zeros need no care at any order.
    """

    def infer(self, factors: Spec, terms: Spec, *, axis: int) -> Spec:
        return terms

    def kernel(self, factors: Array, terms: Array, *, axis: int) -> Array:
        wide = [a.swapaxes(0, axis).astype(accumulator(a)) for a in (factors, terms)]
        return _solve(*wide).swapaxes(0, axis)

    @saves("out", "factors")
    def vjp(self, grad: Tensor, out: Tensor, factors: Tensor, terms: Spec, *, axis: int) -> Any:
        total = _carried_back(grad, factors, axis)
        return lambda: total * ops.conj(_delayed(out, axis, 0)), total


def _solve(factors: Array, terms: Array) -> Array:
    """Merges neighbouring steps, so the work is linear and the depth logarithmic."""
    result = terms.copy()
    if (size := len(terms)) > 1:
        second, firsts = factors[1::2], slice(0, size - 1, 2)
        result[1::2] = _solve(second * factors[firsts], second * terms[firsts] + terms[1::2])
        result[2::2] += factors[2::2] * result[1:-1:2]
    return result


def _carried_back(grad: Tensor, factors: Tensor, axis: int) -> Tensor:
    """``total[i] = grad[i] + conj(factors[i + 1]) * total[i + 1]``."""
    following = _delayed(_reversed(ops.conj(factors), axis), axis, 0)
    return _reversed(linear_recurrence_op(following, _reversed(grad, axis), axis=axis), axis)


class Cumprod(AlongAxis):
    widens = True

    def infer(self, x: Spec, *, axis: int) -> Spec:
        return Spec(x.shape, dtypes.int64) if x.dtype is dtypes.bool else x

    def kernel(self, x: Array, *, axis: int) -> Array:
        return x.cumprod(axis, accumulator(x))

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor, *, axis: int) -> Tensor:
        return cumprod_grad_op(grad, x, axis=axis)


@composite()
def cumprod_grad_op(grad: Tensor, x: Tensor, *, axis: int) -> Tensor:
    return ops.conj(_delayed(cumprod_op(x, axis=axis), axis, 1)) * _carried_back(grad, x, axis)


class Logcumsumexp(AlongAxis):
    widens = True

    def infer(self, x: Spec, *, axis: int) -> Spec:
        check_ordered(x)
        return Spec(x.shape, dtypes.inexact(x.dtype))

    def kernel(self, x: Array, *, axis: int) -> Array:
        return accumulate(np.logaddexp, x.astype(np.float64, copy=False), axis)

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor, *, axis: int) -> Tensor:
        return logcumsumexp_grad_op(grad, x, axis=axis)


@composite()
def logcumsumexp_grad_op(grad: Tensor, x: Tensor, *, axis: int) -> Tensor:
    out = logcumsumexp_op(x, axis=axis)
    first = positions(x._shape, axis) == 0
    kept = ops.exp(ops.where(first, 0, exponent_gap(_delayed(out, axis, 0), out)))
    return ops.exp(exponent_gap(x, out)) * _carried_back(grad, kept, axis)


class RunningExtreme(AlongAxis):
    """The last position of the extreme so far. NaN counts as the most extreme."""

    widens = True

    def __init__(self, name: str, function: np.ufunc) -> None:
        super().__init__(name)
        self.function = function

    def infer(self, x: Spec, *, axis: int) -> Spec:
        check_ordered(x)
        return Spec(x.shape, dtypes.int64)

    def kernel(self, x: Array, *, axis: int) -> Array:
        leads = (x == accumulate(self.function, x, axis)) | (x != x)
        return accumulate(np.maximum, leads * open_grid(x.shape, x)[axis], axis)


cumsum_op, cumprod_op, logcumsumexp_op = Cumsum(), Cumprod(), Logcumsumexp()
linear_recurrence_op = LinearRecurrence()
running_argmax_op = RunningExtreme("running_argmax", np.maximum)
running_argmin_op = RunningExtreme("running_argmin", np.minimum)


def _scan(
    op: Callable[..., Tensor], x: Tensor, axis: Any, dtype: DTypeLike | None = None
) -> Tensor:
    if dtype is not None:
        return ops.cast(_scan(op, ops.cast(x, dtype), axis), dtype)
    if axis is None:
        return op(flat(x), axis=0)
    axis = as_axis(axis if type(axis) is int else truncated(axis), x.ndim)
    return op(x, axis=axis) if x.ndim else with_shape(op(flat(x), axis=0), [])


@public(method=True)
def cumsum(
    x: Tensor,
    axis: IntLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the running sum along `axis`, or of the flattened tensor. Integers give int64.

    >>> paddle.to_tensor([[1, 2], [3, 4]]).cumsum().tolist()
    [1, 3, 6, 10]
    """
    return _scan(cumsum_op, x, axis, dtype)


@public(method=True)
def cumprod(
    x: Tensor,
    dim: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the running product along `dim`, or of the flattened tensor."""
    return _scan(cumprod_op, x, dim, dtype)


def _scan_in_place(op: Primitive, x: Tensor, axis: Any, dtype: DTypeLike | None) -> Tensor:
    dtype = x.dtype if dtype is None else as_dtype(dtype)
    if dtype is x.dtype and (axis is not None or x.ndim == 1):
        return apply_in_place(lambda x: _scan(op, x, axis, dtype), x)
    check_writable(x)
    rebind(x, _scan(op, ops.clone(x), axis, dtype))
    return x


@public(method=True)
def cumsum_(
    x: Tensor, axis: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`cumsum` in place. `x` keeps its dtype by default, and is flattened without `axis`."""
    return _scan_in_place(cumsum_op, x, axis, dtype)


@public(method=True)
def cumprod_(
    x: Tensor, dim: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`cumprod` in place. `x` is flattened if no `dim` is given."""
    return _scan_in_place(cumprod_op, x, dim, dtype)


@public(method=True)
def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return ``log(cumsum(exp(x), axis))`` without overflow."""
    return _scan(logcumsumexp_op, x, axis, dtype)


def _running(op: RunningExtreme, x: Tensor, axis: Any, dtype: DTypeLike) -> tuple[Tensor, Tensor]:
    found = _scan(op, x, axis)
    values = _scan(
        lambda x, axis: take_along_op(x, with_shape(found, x._shape), axis=axis), x, axis
    )
    return values, ops.cast(found, index_dtype(dtype))


@public(method=True)
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the largest element so far along `axis`, and the last position that held it."""
    return _running(running_argmax_op, x, axis, dtype)


@public(method=True)
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the smallest element so far along `axis`, and the last position that held it."""
    return _running(running_argmin_op, x, axis, dtype)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the last along the axis, and all but the first."""
    count = dim_max(x._shape[axis] - 1, 0)
    return along(x, axis, (0, count, 1)), along(x, axis, (1, count, 1))


@public(method=True)
def diff(
    x: Tensor,
    n: IntLike = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Subtract each element from the next, `n` times over, after joining on the given ends."""
    axis, n = axis_of(x, axis), as_int(truncated(n), "n")
    if n < 1:
        raise ValueError(f"n must be at least 1, got {n}.")
    if prepend is not None or append is not None:
        x = ops.concat([part for part in (prepend, x, append) if part is not None], axis)
    length = x._shape[axis]
    for _ in range(min(n, length + 1) if type(length) is int else n):
        before, after = _neighbours(x, axis)
        x = after != before if x.dtype is dtypes.bool else after - before
    return x


def _trapezoids(y: Tensor, x: Tensor | None, dx: Operand | None, axis: int) -> Tensor:
    """The area of each strip, in at least 32 bits."""
    if x is not None and dx is not None:
        raise ValueError("pass the points x or their spacing dx, not both.")
    if isinstance(dx, Tensor) and dx.ndim:
        raise ValueError(f"dx must be one number, got shape {list(dx._shape)}. Pass points as x.")
    dtype = dtypes.widened(dtypes.inexact(y.dtype))
    if x is not None:
        if x.ndim == 1:
            x = with_shape(x, [x._shape[0] if at == axis else 1 for at in range(y.ndim)])
        if x.ndim != y.ndim or violated(x._shape[axis] != y._shape[axis]):
            raise ValueError(
                f"x of shape {list(x._shape)} does not give a point for each element along axis "
                f"{axis} of y, of shape {list(y._shape)}."
            )
        dx = diff(ops.cast(x, dtypes.promote(x.dtype, dtype)), axis=axis)
    before, after = _neighbours(ops.cast(y, dtype), axis)
    return ops.cast((before + after) * (0.5 if dx is None else dx / 2), dtype)


@public(method=True)
def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: Operand | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Integrate `y` by the trapezoid rule, over the points `x` or in steps of `dx` (default 1)."""
    axis = axis_of(y, axis)
    return ops.cast(ops.sum(_trapezoids(y, x, dx, axis), axis), dtypes.inexact(y.dtype))


@public(method=True)
def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: Operand | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Return `trapezoid` up to each point after the first."""
    axis = axis_of(y, axis)
    return ops.cast(cumsum_op(_trapezoids(y, x, dx, axis), axis=axis), dtypes.inexact(y.dtype))


# Paddle's op types.


def _directed(
    scan: Any, x: Tensor, axis: Any, exclusive: bool, reverse: bool, start: float
) -> Tensor:
    """A scan that may run backward, and may leave each element out of its own total."""
    if axis is None:
        x, axis = ops.flatten(x), 0
    if not x.ndim:
        return ops.full_like(x, start) if exclusive else scan(x, axis)
    axis = as_axis(axis, x.ndim)
    result = scan(ops.flip(x, axis) if reverse else x, axis)
    if exclusive:
        result = _delayed(result, axis, start)
    return ops.flip(result, axis) if reverse else result


@native(inplace=True, amp="wide")
def cumsum_native(
    x: Tensor,
    axis: IntScalar = -1,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    total = _directed(ops.cumsum, x, None if flatten else axis, exclusive, reverse, 0)
    return total if x.dtype is dtypes.bool else ops.cast(total, x.dtype)


@native()
def logcumsumexp_native(
    x: Tensor, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    nothing = ops.finfo(dtypes.inexact(x.dtype)).min  # Paddle's logarithm of an empty sum
    return _directed(ops.logcumsumexp, x, None if flatten else axis, exclusive, reverse, nothing)


@native(slots={"x": "x"}, results=("out", "indices"))
def cummax_native(x: Tensor, axis: int = -1, dtype: DTypeAttribute = None) -> tuple[Tensor, Tensor]:
    return ops.cummax(x, axis, dtype or dtypes.int64)


@native(slots={"x": "x"}, results=("out", "indices"))
def cummin_native(x: Tensor, axis: int = -1, dtype: DTypeAttribute = None) -> tuple[Tensor, Tensor]:
    return ops.cummin(x, axis, dtype or dtypes.int64)


@native(inplace=True, amp="wide")
def cumprod_native(x: Tensor, dim: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _directed(ops.cumprod, x, dim, exclusive, reverse, 1)
