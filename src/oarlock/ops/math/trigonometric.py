"""Trigonometric and hyperbolic functions. Angles are in radians."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import (
    FLOAT,
    REAL_FLOAT,
    Operand,
    Tensor,
    elementwise,
    native,
    public,
    scalar,
    unary,
)
from oarlock.ops.define.arguments import as_operand
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.math.exponential import sqrt_op

sin_op = scalar("sin", FLOAT, np.sin, lambda grad, out, x: grad * cos_op(x))
cos_op: Elementwise = scalar("cos", FLOAT, np.cos, lambda grad, out, x: -grad * sin_op(x))
tan_op = scalar("tan", FLOAT, np.tan, lambda grad, out, x: grad * (1 + out * out))
asin_op = scalar("asin", FLOAT, np.arcsin, lambda grad, out, x: grad / sqrt_op((1 - x) * (1 + x)))
acos_op = scalar("acos", FLOAT, np.arccos, lambda grad, out, x: -grad / sqrt_op((1 - x) * (1 + x)))
atan_op = scalar("atan", FLOAT, np.arctan, lambda grad, out, x: grad / (1 + x * x))
sinh_op = scalar("sinh", FLOAT, np.sinh, lambda grad, out, x: grad * cosh_op(x))
cosh_op: Elementwise = scalar("cosh", FLOAT, np.cosh, lambda grad, out, x: grad * sinh_op(x))
asinh_op = scalar("asinh", FLOAT, np.arcsinh, lambda grad, out, x: grad / sqrt_op(x * x + 1))
acosh_op = scalar(
    "acosh", FLOAT, np.arccosh, lambda grad, out, x: grad / (sqrt_op(x - 1) * sqrt_op(x + 1))
)
atanh_op = scalar("atanh", FLOAT, np.arctanh, lambda grad, out, x: grad / ((1 - x) * (1 + x)))


@public(method=True, inplace=True)
def sin(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the sine."""
    return sin_op(x)


@public(method=True, inplace=True)
def cos(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the cosine."""
    return cos_op(x)


@public(method=True, inplace=True)
def tan(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the tangent."""
    return tan_op(x)


@public(method=True, inplace=True)
def asin(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse sine."""
    return asin_op(x)


@public(method=True, inplace=True)
def acos(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse cosine."""
    return acos_op(x)


@public(method=True, inplace=True)
def atan(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse tangent.

    The result has the shape of `x`.

    >>> print(paddle.atan(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-1.11  0.46  1.25]
    """
    return atan_op(x)


@public(method=True, inplace=True)
def sinh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic sine."""
    return sinh_op(x)


@public(method=True, inplace=True)
def cosh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic cosine."""
    return cosh_op(x)


@public(method=True, inplace=True)
def asinh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return asinh_op(x)


@public(method=True, inplace=True)
def acosh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    return acosh_op(x)


@public(method=True, inplace=True)
def atanh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    return atanh_op(x)


def _nonzero_length(x: Tensor, y: Tensor) -> Tensor:
    """`hypot`, but 1 at the origin, so that the gradients there are 0."""
    return hypot_op(ops.where((x == 0) & (y == 0), 1, x), y)


def _hypot_gradient(grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    length = _nonzero_length(x, y)
    return grad * (x / length), grad * (y / length)


def _atan2_gradient(grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    length = _nonzero_length(x, y)
    return grad * (y / length / length), -grad * (x / length / length)


hypot_op = scalar("hypot", REAL_FLOAT, np.hypot, _hypot_gradient)
atan2_op = scalar("atan2", REAL_FLOAT, np.arctan2, _atan2_gradient)


@public(method=True, inplace=True)
def hypot(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``sqrt(x * x + y * y)`` without overflow."""
    return hypot_op(x, y)


@public(method=True)
def atan2(x: Tensor, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse tangent of ``x / y`` in the right quadrant. Integers give float64."""
    y = as_operand(y)
    if not x.dtype.is_inexact and not (isinstance(y, Tensor) and y.dtype.is_inexact):
        x = ops.cast(x, dtypes.float64)
    return atan2_op(x, y)


@elementwise(REAL_FLOAT)
def sinc_op(x: Tensor) -> Tensor:
    # Near 0 the derivatives of the quotient cancel, so its Taylor series stands in.
    near, turn = ops.abs(x) < 0.05, math.pi * x
    far, small = ops.where(near, 1, turn), ops.where(near, turn, 0) ** 2
    series = 1 - small / 6 * (1 - small / 20 * (1 - small / 42 * (1 - small / 72)))
    return ops.where(near, series, sin_op(far) / far)


@public(method=True, inplace=True)
def sinc(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``sin(pi * x) / (pi * x)``, which is 1 at 0."""
    return sinc_op(x)


@elementwise(FLOAT)
def stanh_op(x: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
    return outer * ops.tanh(inner * x)


@public(method=True)
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """Return ``scale_b * tanh(scale_a * x)``."""
    return stanh_op(x, scale_a, scale_b)


@public(method=True)
def rad2deg(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Convert radians to degrees."""
    return ops.multiply(x, 180 / math.pi)


@public(method=True)
def deg2rad(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Convert degrees to radians."""
    return ops.multiply(x, math.pi / 180)


tanh_op = scalar("tanh", FLOAT, np.tanh, lambda grad, out, x: grad * (1 - out * out))


@public(method=True, inplace=True)
def tanh(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic tangent.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.tanh(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.96  0.46  1.  ]
    """
    return tanh_op(x)


# Paddle's op types.


acos_native = unary("acos", acos, inplace=True, amp="wide", stands_for=acos_op)
acosh_native = unary("acosh", acosh, inplace=True, stands_for=acosh_op)
asin_native = unary("asin", asin, inplace=True, amp="wide", stands_for=asin_op)
asinh_native = unary("asinh", asinh, inplace=True, stands_for=asinh_op)
atan_native = unary("atan", atan, inplace=True, stands_for=atan_op)
atanh_native = unary("atanh", atanh, inplace=True, amp="wide", stands_for=atanh_op)
cos_native = unary("cos", cos, inplace=True, stands_for=cos_op)
cosh_native = unary("cosh", cosh, inplace=True, amp="wide", stands_for=cosh_op)
sin_native = unary("sin", sin, inplace=True, stands_for=sin_op)
sinh_native = unary("sinh", sinh, inplace=True, amp="wide", stands_for=sinh_op)
tan_native = unary("tan", tan, inplace=True, amp="wide", stands_for=tan_op)
tanh_native = unary("tanh", tanh, inplace=True, stands_for=tanh_op)


@native(slots={"x": "X1", "y": "X2"})
def atan2_native(x: Tensor, y: Tensor) -> Tensor:
    return atan2(x, y)


@native()
def stanh_native(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159) -> Tensor:
    return stanh(x, scale_a, scale_b)
