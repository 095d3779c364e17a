"""Softmax and its logarithm."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import (
    DTypeLike,
    Spec,
    Tensor,
    as_axis,
    composite,
    native,
    public,
    saves,
    surely,
)
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.tensor.casts import floating
from oarlock.ops.tensor.creation import positions


def _shifted(x: Tensor, axis: int) -> Tensor:
    empty = x.ndim and surely(x._shape[axis] == 0)
    return x if empty else x - ops.max(x, axis, keepdim=True)


@composite()
def softmax_op(x: Tensor, *, axis: int) -> Tensor:
    grown = ops.exp(_shifted(x, axis))
    return grown / ops.sum(grown, axis, keepdim=True)


@composite()
def softmax_grad_op(grad: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return y * (grad - ops.sum(grad * y, axis, keepdim=True))


@softmax_op.gradient
@saves("out")
def _(grad: Tensor, out: Tensor, x: Spec, *, axis: int) -> Tensor:
    return softmax_grad_op(grad, out, axis=axis)


@composite()
def log_softmax_op(x: Tensor, *, axis: int) -> Tensor:
    shifted = _shifted(x, axis)
    return shifted - ops.log(ops.sum(ops.exp(shifted), axis, keepdim=True))


@composite()
def log_softmax_grad_op(grad: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return grad - ops.exp(y) * ops.sum(grad, axis, keepdim=True)


@log_softmax_op.gradient
@saves("out")
def _(grad: Tensor, out: Tensor, x: Spec, *, axis: int) -> Tensor:
    return log_softmax_grad_op(grad, out, axis=axis)


def _as_float(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return floating(x if dtype is None else ops.cast(x, dtype))


@public(inplace=True)
def softmax(
    x: Tensor,
    axis: int = -1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return ``exp(x)``, scaled to add up to 1 along `axis`. `x` is first cast to `dtype`.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.softmax(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.01 0.08 0.92]
    """
    return softmax_op(_as_float(x, dtype), axis=as_axis(axis, x.ndim))


@public()
def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return ``log(softmax(x))`` without its underflow.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.log_softmax(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-5.09 -2.59 -0.09]
    """
    return log_softmax_op(_as_float(x, dtype), axis=as_axis(axis, x.ndim))


# Paddle's op types.


@native(inplace=True, hints="data_format", amp="wide")
def softmax_native(x: Tensor, axis: int = -1) -> Tensor:
    return softmax(x, axis)


@native(amp="wide")
def log_softmax_native(x: Tensor, axis: int = -1) -> Tensor:
    return log_softmax(x, axis)


@native()
def fused_softmax_mask_native(x: Tensor, mask: Tensor) -> Tensor:
    return ops.cast(softmax(ops.cast(x, dtypes.widened(x.dtype)) + without_gradient(mask)), x.dtype)


@native(saved=False)
def fused_softmax_mask_upper_triangle_native(X: Tensor) -> Tensor:
    """Row i of each matrix sees the columns up to i."""
    if X.ndim < 2:
        raise ValueError(f"expected at least 2 axes, got shape {list(X._shape)}.")
    rows, columns = (positions(X._shape[-2:], axis) for axis in (0, 1))
    return softmax(ops.where(columns > rows, -math.inf, X))
