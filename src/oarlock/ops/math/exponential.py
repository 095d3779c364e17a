"""Powers, exponentials and logarithms."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.ops.define import (
    FLOAT,
    NUMBER,
    REAL_FLOAT,
    Array,
    Operand,
    Tensor,
    binary,
    elementwise,
    native,
    operator,
    public,
    scalar,
    unary,
)
from oarlock.ops.define.arguments import number_like

exp_op = scalar("exp", FLOAT, np.exp, lambda grad, out, x: grad * out)
expm1_op = scalar("expm1", FLOAT, np.expm1, lambda grad, out, x: grad * exp_op(x))
log_op = scalar("log", FLOAT, np.log, lambda grad, out, x: grad / x)
log1p_op = scalar("log1p", FLOAT, np.log1p, lambda grad, out, x: grad / (1 + x))
log2_op = scalar("log2", FLOAT, np.log2, lambda grad, out, x: grad / (x * math.log(2)))
log10_op = scalar("log10", FLOAT, np.log10, lambda grad, out, x: grad / (x * math.log(10)))
sqrt_op = scalar("sqrt", FLOAT, np.sqrt, lambda grad, out, x: grad / (2 * out))


@public(method=True, inplace=True)
def exp(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return e to the power `x`.

    The result has the shape of `x`.

    >>> print(paddle.exp(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [ 0.14  1.65 20.09]
    """
    return exp_op(x)


@public(method=True, inplace=True)
def expm1(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``exp(x) - 1``, accurately also near 0."""
    return expm1_op(x)


@public(method=True, inplace=True)
def log(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the natural logarithm.

    The result has the shape of `x`.

    >>> print(paddle.log(paddle.to_tensor([1.0, 4.0])).numpy().round(2))
    [0.   1.39]
    """
    return log_op(x)


@public(method=True, inplace=True)
def log1p(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``log(1 + x)``, accurately also near 0."""
    return log1p_op(x)


@public(method=True, inplace=True)
def log2(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm to base 2."""
    return log2_op(x)


@public(method=True, inplace=True)
def log10(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm to base 10."""
    return log10_op(x)


@public(method=True, inplace=True)
def sqrt(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the square root."""
    return sqrt_op(x)


@elementwise(FLOAT)
def rsqrt_op(x: Tensor) -> Tensor:
    return 1 / sqrt_op(x)


rsqrt_op.gradient(lambda grad, out, x: grad * -0.5 * out * out * out)


@public(method=True, inplace=True)
def rsqrt(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``1 / sqrt(x)``.

    The result has the shape of `x`.

    >>> print(paddle.rsqrt(paddle.to_tensor([1.0, 4.0])).numpy().round(2))
    [1.  0.5]
    """
    return rsqrt_op(x)


@elementwise(FLOAT)
def sigmoid_op(x: Tensor) -> Tensor:
    return 1 / (1 + exp_op(-x))


sigmoid_op.gradient(lambda grad, out, x: grad * out * (1 - out))


@public(method=True, inplace=True)
def sigmoid(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``1 / (1 + exp(-x))``.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.sigmoid(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.12 0.62 0.95]
    """
    return sigmoid_op(x)


def _power(x: Array, y: Array) -> Array:
    if x.dtype.kind != "i":
        return np.power(x, y)
    # A negative power of an integer is truncated toward zero.
    return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.abs(y))).astype(x.dtype)


def _power_gradient(grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    # The guards keep 0 * inf out of the gradient, at every order.
    by_base = y * pow_op(x, ops.where((y == 0) & (x == 0), 1, y) - 1)
    return grad * by_base, grad * pow_op(x, y) * log_op(ops.where(x == 0, 1, x))


pow_op = scalar("pow", NUMBER, _power, _power_gradient)


@elementwise(NUMBER)
def small_power_op(x: Tensor, *, power: int) -> Tensor:
    return math.prod([x] * (power - 1), start=x)


@elementwise(FLOAT)
def reciprocal_op(x: Tensor) -> Tensor:
    return 1 / x


def _pow(x: Operand, y: Operand) -> Tensor:
    if isinstance(x, Tensor) and isinstance(y, int | float) and x.dtype.is_inexact:
        if y in (1, 2, 3, 4):
            return small_power_op(x, power=int(y))
        if faster := {0.5: sqrt_op, -0.5: rsqrt_op, -1.0: reciprocal_op}.get(y):
            return faster(x)
    return pow_op(x, y)


operator("pow", _pow)


@public(method=True, inplace=True, aliases={"exponent": "y"})
def pow(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``x ** y``. Unlike with ``**``, integers stay so under a power such as 2.0."""
    if isinstance(y, float) and isinstance(x, Tensor) and x.dtype.is_integer:
        y = int(y) if y >= 0 and y.is_integer() else y
    return _pow(x, y)


@public(method=True, inplace=True)
def square(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``x * x``."""
    return small_power_op(x, power=2)


@public(method=True, inplace=True)
def reciprocal(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``1 / x``.

    The result has the shape of `x`.

    >>> print(paddle.reciprocal(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.5   2.    0.33]
    """
    return reciprocal_op(x)


def exponent_gap(x: Tensor, y: Tensor) -> Tensor:
    """``x - y``, but 0 for two equal infinities."""
    return ops.where((x == y) & ops.isinf(x), 0, x - y)


@elementwise(REAL_FLOAT)
def logaddexp_op(x: Tensor, y: Tensor) -> Tensor:
    return ops.maximum(x, y) + log1p_op(exp_op(-ops.abs(exponent_gap(x, y))))


@logaddexp_op.gradient
def _(grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    gap = exponent_gap(x, y)
    small = exp_op(ops.where(gap < 0, gap, -gap))  # not abs, whose slope at a tie is 0
    larger = grad / (1 + small)
    smaller = larger * small
    return ops.where(gap < 0, smaller, larger), ops.where(gap < 0, larger, smaller)


@public(method=True)
def logaddexp(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``log(exp(x) + exp(y))`` without overflow. Integers give float32.

    >>> paddle.logaddexp(paddle.to_tensor([1000.0, 0.0]), paddle.to_tensor(-float("inf"))).tolist()
    [1000.0, 0.0]
    """
    return logaddexp_op(x, y)


# Paddle's op types.


exp_native = unary("exp", exp, inplace=True, amp="wide", stands_for=exp_op)
expm1_native = unary("expm1", expm1, inplace=True, amp="wide", stands_for=expm1_op)
log_native = unary("log", log, inplace=True, amp="wide", stands_for=log_op)
log10_native = unary("log10", log10, inplace=True, amp="wide", stands_for=log10_op)
log1p_native = unary("log1p", log1p, inplace=True, stands_for=log1p_op)
log2_native = unary("log2", log2, inplace=True, amp="wide", stands_for=log2_op)
reciprocal_native = unary(
    "reciprocal", reciprocal, inplace=True, amp="wide", stands_for=reciprocal_op
)
rsqrt_native = unary("rsqrt", rsqrt, inplace=True, amp="wide", stands_for=rsqrt_op)
sigmoid_native = unary("sigmoid", sigmoid, inplace=True, stands_for=sigmoid_op)
sqrt_native = unary("sqrt", sqrt, inplace=True, stands_for=sqrt_op)
square_native = unary("square", square, inplace=True, amp="wide")
elementwise_pow_native = binary("elementwise_pow", pow, stands_for=pow_op)


@native(slots={"y": "factor"}, tensors={"y": "FactorTensor"}, inplace=True, amp="wide")
def pow_native(x: Tensor, y: float = 1.0) -> Tensor:
    return ops.pow(x, number_like(y, x))
