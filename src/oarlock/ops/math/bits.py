"""Ops on how numbers are stored: shifts, signs, exponents and neighbouring floats."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define import (
    REAL,
    REAL_FLOAT,
    Array,
    Operand,
    Primitive,
    Rule,
    Spec,
    Tensor,
    elementwise,
    native,
    operator,
    public,
    scalar,
)
from oarlock.ops.define.checks import check_floats
from oarlock.ops.define.writes import apply_in_place
from oarlock.ops.shape.concat import promoted


def _shift_in_zeros(x: Array, y: Array) -> Array:
    unsigned = f"u{x.itemsize}"
    return (x.astype(unsigned) >> y.astype(unsigned)).astype(x.dtype)


left_shift_op = scalar("left_shift", Rule("i"), np.left_shift)
right_shift_op = scalar("right_shift", Rule("i"), np.right_shift)
logical_right_shift_op = scalar("logical_right_shift", Rule("i"), _shift_in_zeros)
operator("lshift", left_shift_op)
operator("rshift", right_shift_op)


@public(method=True)
def bitwise_left_shift(
    x: Operand,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``x << y``, which is the same for an arithmetic and a logical shift."""
    return left_shift_op(x, y)


@public(method=True)
def bitwise_right_shift(
    x: Operand,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``x >> y``. An arithmetic shift keeps the sign; a logical one shifts in zeros."""
    return right_shift_op(x, y) if is_arithmetic else logical_right_shift_op(x, y)


@public(method=True)
def bitwise_left_shift_(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`bitwise_left_shift` in place. Unlike other in-place ops, it has `out` in Paddle."""
    return apply_in_place(bitwise_left_shift, x, y, is_arithmetic)


@public(method=True)
def bitwise_right_shift_(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`bitwise_right_shift` in place. Unlike other in-place ops, it has `out` in Paddle."""
    return apply_in_place(bitwise_right_shift, x, y, is_arithmetic)


signbit_op = scalar(
    "signbit",
    Rule("bif", result=lambda _: dtypes.bool),
    lambda x: np.signbit(x) if x.dtype.kind == "f" else x < 0,
)


@public(method=True)
def signbit(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether the sign is negative, as it is for -0.0."""
    return signbit_op(x)


@elementwise(REAL)
def copysign_op(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype is dtypes.bool:
        return x
    return ops.where(signbit_op(x) == signbit_op(y), x, -x)


@copysign_op.gradient
def _(grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, None]:
    return grad * ops.sign(x) * ops.sign(out), None


@public(method=True, inplace=True)
def copysign(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the magnitude of `x` with the sign of `y`."""
    if isinstance(y, float) and isinstance(x, Tensor) and not x.dtype.is_inexact:
        y = int(math.copysign(1, y))  # only its sign counts, so integers stay integers
    return copysign_op(x, y)


@elementwise(REAL_FLOAT)
def ldexp_op(x: Tensor, y: Tensor) -> Tensor:
    # In two steps, because 2 ** y may overflow where the product does not.
    half = ops.where(ops.isinf(y), 0, ops.trunc(y / 2))
    return x * 2.0**half * 2.0 ** (y - half)


@public(method=True, inplace=True)
def ldexp(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``x * 2 ** y``."""
    return ldexp_op(x, y)


# C leaves the exponent of infinity and NaN open, and Windows gives -1.
exponent_op = scalar(
    "exponent", REAL_FLOAT, lambda x: (np.frexp(x)[1] * np.isfinite(x)).astype(x.dtype)
)
mantissa_op = scalar(
    "mantissa",
    REAL_FLOAT,
    lambda x: np.frexp(x)[0],
    lambda grad, out, x: ops.where(x == 0, 0, ldexp_op(grad, -exponent_op(x))),
)


@public(method=True)
def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the mantissa, of magnitude in [0.5, 1), and the exponent that `ldexp` joins again."""
    return mantissa_op(x), exponent_op(x)


class Nextafter(Primitive):
    """Not elementwise, because those ops compute 16-bit floats in float32, whose steps differ."""

    def infer(self, x: Spec, y: Spec) -> Spec:
        check_floats(x)
        return Spec(broadcast_shapes(x.shape, y.shape), x.dtype)

    def kernel(self, x: Array, y: Array) -> Any:
        return np.nextafter(x, y)


nextafter_op = Nextafter()


@public(method=True)
def nextafter(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the float next to `x` in the direction of `y`."""
    return nextafter_op(*promoted(x, y))


# Paddle's op types.


@native(slots={"x": "x", "y": "y"}, results="out", inplace=True, stands_for=copysign_op)
def copysign_native(x: Tensor, y: Tensor) -> Tensor:
    return copysign(x, y)


@native(slots={"x": "x", "y": "y"}, results="out", inplace=True, stands_for=left_shift_op)
def bitwise_left_shift_native(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    return bitwise_left_shift(x, y, is_arithmetic)


@native(slots={"x": "x", "y": "y"}, results="out", inplace=True, stands_for=right_shift_op)
def bitwise_right_shift_native(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    return bitwise_right_shift(x, y, is_arithmetic)


@native(slots={"x": "x", "y": "y"}, results="out", stands_for=nextafter_op)
def nextafter_native(x: Tensor, y: Tensor) -> Tensor:
    return nextafter(x, y)
