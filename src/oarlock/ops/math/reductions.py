"""Reductions over any set of axes."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import same_shape
from oarlock.ops.define import (
    FLOAT,
    Array,
    AxesLike,
    DType,
    DTypeAttribute,
    DTypeLike,
    Int64s,
    IntArray,
    Primitive,
    Shape,
    Spec,
    Tensor,
    as_axes,
    composite,
    elementwise,
    native,
    public,
    saves,
    surely,
    unary,
    violated,
)
from oarlock.ops.define.checks import check_ordered
from oarlock.ops.define.native import Native, P
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import with_shape

Axes = tuple[int, ...]


def reduced_shape(shape: Shape, axes: Axes, keepdim: bool) -> Shape:
    if keepdim:
        return tuple([1 if axis in axes else size for axis, size in enumerate(shape)])
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def restore_axes(x: Tensor, shape: Shape, axes: Axes) -> Tensor:
    """A reduction's result with its reduced axes back at size 1, to broadcast against `shape`."""
    if x.ndim in (0, len(shape)):
        return x
    return with_shape(x, reduced_shape(shape, axes, keepdim=True))


def accumulator(x: Array) -> Any:
    return {"f": np.float64, "c": np.complex128}.get(x.dtype.kind)


class Reduction(Primitive):
    never_fails = True
    widens = True

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def infer(self, x: Spec, *, axes: Axes, keepdim: bool) -> Spec:
        return Spec(reduced_shape(x.shape, axes, keepdim), self.result_dtype(x.dtype))


class Sum(Reduction):
    def result_dtype(self, dtype: DType) -> DType:
        return dtype if dtype.is_inexact else dtypes.int64

    def kernel(self, x: Array, *, axes: Axes, keepdim: bool) -> Any:
        return x.sum(axes, accumulator(x) or np.int64, keepdims=keepdim)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, axes: Axes, keepdim: bool) -> Tensor:
        return broadcast(restore_axes(grad, x.shape, axes), x.shape)


class SumTo(Primitive):
    """Undoes a broadcast from `shape`. With unknown sizes, the axes are known only at run time."""

    never_fails = True

    def infer(self, x: Spec, *, shape: Shape) -> Spec:
        return Spec(shape, x.dtype)

    def select(self, specs: Any, attrs: dict[str, Any]) -> Any:
        (x,), shape = specs, attrs["shape"]
        padded = (1,) * (x.ndim - len(shape)) + shape
        axes = tuple(axis for axis in range(x.ndim) if padded[axis] != x.shape[axis])
        kernel = sum_op.select(specs, {"axes": axes, "keepdim": False})
        return lambda array: kernel(array).reshape(shape)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, shape: Shape) -> Tensor:
        return broadcast(grad, x.shape)


def sum_to(x: Tensor, shape: Shape) -> Tensor:
    """The gradient of something of that shape that was broadcast to the shape of `x`."""
    return x if same_shape(x._shape, shape) else sum_to_op(x, shape=shape)


class Prod(Reduction):
    def kernel(self, x: Array, *, axes: Axes, keepdim: bool) -> Any:
        return x.prod(axes, accumulator(x), keepdims=keepdim)

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor, *, axes: Axes, keepdim: bool) -> Tensor:
        return prod_grad_op(restore_axes(grad, x._shape, axes), x, axes=axes)


@elementwise(FLOAT, holomorphic=False)
def other_factors_op(grad: Tensor, x: Tensor, product: Tensor, count: Tensor, zeros: Tensor) -> Any:
    """From the product of the nonzero factors, the number of the zeros, and their sum."""
    zero = x == 0
    others = ops.where(zero, count - 1, count)
    # One other zero counts by its value, which is 0 but has a slope, for the second derivative.
    factor = ops.where(others == 1, zeros - ops.where(zero, x, 0), others == 0)
    return grad * ops.conj(product / ops.where(zero, 1, x) * factor)


@composite()
def prod_grad_op(grad: Tensor, x: Tensor, *, axes: Axes) -> Tensor:
    """`grad` times the product of the other factors, which is not a quotient where one is zero."""
    zero = x == 0
    totals = sum(zero, axes, keepdim=True), sum(ops.where(zero, x, 0), axes, keepdim=True)
    return other_factors_op(grad, x, prod(ops.where(zero, 1, x), axes, keepdim=True), *totals)


class Extreme(Reduction):
    def __init__(self, name: str, function: np.ufunc) -> None:
        super().__init__(name)
        self.function = function

    def infer(self, x: Spec, *, axes: Axes, keepdim: bool) -> Spec:
        check_ordered(x)
        if builtins.any(violated(x.shape[axis] == 0) for axis in axes):
            raise ValueError(f"axes {list(axes)} of shape {list(x.shape)} have no element to pick.")
        return super().infer(x, axes=axes, keepdim=keepdim)

    def kernel(self, x: Array, *, axes: Axes, keepdim: bool) -> Any:
        return self.function.reduce(x, axes, keepdims=keepdim)

    def vjp(self, grad: Tensor, out: Tensor, x: Tensor, *, axes: Axes, keepdim: bool) -> Tensor:
        chosen = (x == restore_axes(out, x._shape, axes)) | ops.isnan(x)
        ties = ops.cast(sum_op(chosen, axes=axes, keepdim=True), dtypes.widened(x.dtype))
        return ops.where(chosen, ops.cast(restore_axes(grad, x._shape, axes) / ties, x.dtype), 0)


sum_op, sum_to_op, prod_op = Sum(), SumTo(), Prod()
max_op, min_op = Extreme("max", np.maximum), Extreme("min", np.minimum)


@composite()
def mean_op(x: Tensor, *, axes: Axes, keepdim: bool) -> Tensor:
    total = sum_op(x, axes=axes, keepdim=keepdim)
    count = math.prod([x._shape[axis] for axis in axes])
    if x.dtype.is_inexact:
        return total / count
    if surely(count == 0):
        raise ValueError(
            f"the mean of no integers is not an integer; the shape is {list(x._shape)}."
        )
    whole = total if x.dtype is dtypes.bool else ops.divide(total, count, rounding_mode="trunc")
    return ops.cast(whole, x.dtype)


mean_op.takes_any_sizes = True


@mean_op.gradient
@saves()
def _(grad: Tensor, out: Spec, x: Spec, *, axes: Axes, keepdim: bool) -> Tensor:
    count = math.prod([x.shape[axis] for axis in axes])
    return broadcast(restore_axes(grad / count, x.shape, axes), x.shape)


def _in(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return x if dtype is None else ops.cast(x, dtype)


def _keepdim_first(name: str, args: Any, kwargs: Any) -> Any:
    """PyTorch's order is ``sum(input, dim, keepdim, dtype)``."""
    if len(args) > 2 and isinstance(args[2], bool):
        return None, args[:2], dict(zip(("keepdim", "dtype", "name"), args[2:]), **kwargs)
    return None


_keepdim_first.plain_until = 2  # type: ignore[attr-defined]


@public(method=True, route=_keepdim_first)
def sum(
    x: Tensor,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Add up along `axis`, or everything. Integers and bool give int64 unless `dtype` is given.

    >>> paddle.to_tensor([[1, 2], [3, 4]]).sum(axis=0).tolist()
    [4, 6]
    """
    return _in(sum_op(_in(x, dtype), axes=as_axes(axis, x.ndim), keepdim=bool(keepdim)), dtype)


@public(method=True)
def mean(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Average along `axis`, or everything. That of integers is truncated; of bool, `any`.

    Args:
        axis: One axis, several, or None for all.
        keepdim: Keep the reduced axes, with size 1.

    >>> paddle.mean(paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]]), axis=0).tolist()
    [2.0, 3.0]
    """
    return mean_op(_in(x, dtype), axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


@public(method=True)
def prod(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Multiply along `axis`, or everything."""
    return prod_op(_in(x, dtype), axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


@public(method=True, also=["amax"])
def max(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the largest element along `axis`, or of all. NaN wins; ties share the gradient.

    Args:
        axis: One axis, several, or None for all.
        keepdim: Keep the reduced axes, with size 1.

    >>> paddle.max(paddle.to_tensor([[1, 5], [0, 0]]), axis=1).tolist()
    [5, 0]
    """
    return max_op(x, axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


@public(method=True, also=["amin"])
def min(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the smallest element along `axis`, or of all. NaN wins; ties share the gradient.

    Args:
        axis: One axis, several, or None for all.
        keepdim: Keep the reduced axes, with size 1.

    >>> paddle.min(paddle.to_tensor([[1, 5], [0, 0]]), axis=1).tolist()
    [1, 0]
    """
    return min_op(x, axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


class Truth(Reduction):
    widens = False

    def __init__(self, name: str, function: np.ufunc) -> None:
        super().__init__(name)
        self.function = function

    def result_dtype(self, dtype: DType) -> DType:
        return dtypes.bool

    def kernel(self, x: Array, *, axes: Axes, keepdim: bool) -> Any:
        return self.function.reduce(x.astype(bool, copy=False), axes, keepdims=keepdim)


all_op, any_op = Truth("all", np.logical_and), Truth("any", np.logical_or)


@public(method=True)
def all(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return whether every element along `axis`, or of the whole tensor, is nonzero."""
    return all_op(x, axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


@public(method=True)
def any(
    x: Tensor,
    axis: AxesLike = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return whether some element along `axis`, or of the whole tensor, is nonzero.

    Args:
        axis: One axis, several, or None for all.
        keepdim: Keep the reduced axes, with size 1.

    >>> paddle.any(paddle.to_tensor([[1, 5], [0, 0]]), axis=1).tolist()
    [True, False]
    """
    return any_op(x, axes=as_axes(axis, x.ndim), keepdim=bool(keepdim))


# Paddle's op types.


mean_all_native = unary("mean_all", mean, legacy="mean")


def _reduction(legacy: str, **facts: Any) -> Callable[[Callable[P, Tensor]], Native[P, Tensor]]:
    """Declare a reduction. Legacy files spell them all alike."""
    return native(
        legacy=legacy,
        slots={"axis": "dim", "keepdim": "keep_dim", "dtype": "out_dtype"},
        tensors={"axis": ("AxisTensor", "AxisTensorList")},
        hints=("in_dtype", "out_dtype"),
        **facts,
    )


@_reduction("reduce_sum", amp="wide")
def sum_native(
    x: Tensor,
    axis: IntArray = [0],
    dtype: DTypeAttribute = None,
    keepdim: bool = False,
    *,
    reduce_all: bool = False,
) -> Tensor:
    return sum(x, None if reduce_all else axis, dtype, keepdim)


@_reduction("reduce_prod", amp="wide")
def prod_native(
    x: Tensor, axis: IntArray = [0], keepdim: bool = False, reduce_all: bool = False
) -> Tensor:
    return prod(x, None if reduce_all else axis, keepdim)


@_reduction("reduce_mean", amp="wide")
def mean_native(
    x: Tensor, axis: IntArray = [0], keepdim: bool = False, *, reduce_all: bool = False
) -> Tensor:
    return mean(x, None if reduce_all else axis, keepdim)


@_reduction("reduce_max")
def max_native(
    x: Tensor, axis: IntArray = [0], keepdim: bool = False, *, reduce_all: bool = False
) -> Tensor:
    return max(x, None if reduce_all else axis, keepdim)


@_reduction("reduce_min")
def min_native(
    x: Tensor, axis: IntArray = [0], keepdim: bool = False, *, reduce_all: bool = False
) -> Tensor:
    return min(x, None if reduce_all else axis, keepdim)


@_reduction("reduce_amax")
def amax_native(
    x: Tensor, axis: Int64s = [0], keepdim: bool = False, *, reduce_all: bool = False
) -> Tensor:
    return max(x, None if reduce_all else axis, keepdim)


@_reduction("reduce_amin")
def amin_native(
    x: Tensor, axis: Int64s = [0], keepdim: bool = False, *, reduce_all: bool = False
) -> Tensor:
    return min(x, None if reduce_all else axis, keepdim)


@_reduction("reduce_all")
def all_native(
    x: Tensor, axis: Int64s = [0], keepdim: bool = False, *, reduce_all: bool = False
) -> Tensor:
    return all(x, None if reduce_all else axis, keepdim)


@_reduction("reduce_any")
def any_native(
    x: Tensor, axis: Int64s = [0], keepdim: bool = False, *, reduce_all: bool = False
) -> Tensor:
    return any(x, None if reduce_all else axis, keepdim)
