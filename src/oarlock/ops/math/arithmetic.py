"""Elementwise arithmetic."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    FLOAT,
    NUMBER,
    REAL,
    SAME,
    ArgumentTypeError,
    Array,
    Operand,
    Rule,
    Tensor,
    as_tensors,
    binary,
    check_choice,
    composite,
    elementwise,
    method,
    native,
    operator,
    public,
    scalar,
    unary,
)
from oarlock.ops.shape.concat import promoted

add_op = scalar("add", SAME, np.add, lambda grad, out, x, y: (grad, grad))
subtract_op = scalar("subtract", NUMBER, np.subtract, lambda grad, out, x, y: (grad, -grad))
multiply_op = scalar("multiply", SAME, np.multiply, lambda grad, out, x, y: (grad * y, grad * x))
divide_op = scalar(
    "divide", FLOAT, np.divide, lambda grad, out, x, y: (grad / y, -grad * (x / y / y))
)
neg_op = scalar("neg", NUMBER, np.negative, lambda grad, out, x: -grad)
operator("add", add_op)
operator("sub", subtract_op)
operator("mul", multiply_op)
operator("truediv", divide_op)


@elementwise(NUMBER)
def add_scaled_op(x: Tensor, y: Tensor, alpha: Tensor) -> Tensor:
    return x + alpha * y


@public(method=True, inplace=True)
def add(
    x: Operand, y: Operand, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """Return ``x + alpha * y``.

    The operands broadcast.

    >>> paddle.add(paddle.to_tensor([1.0, 6.0]), paddle.to_tensor([2.0])).tolist()
    [3.0, 8.0]
    """
    return add_op(x, y) if alpha == 1 else add_scaled_op(x, y, alpha)


@public(method=True, inplace=True, also=["sub"])
def subtract(
    x: Operand, y: Operand, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None
) -> Tensor:
    """Return ``x - alpha * y``."""
    return subtract_op(x, y) if alpha == 1 else add_scaled_op(x, y, -alpha)


@public(method=True, inplace=True, also=["mul"])
def multiply(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x * y``.

    The operands broadcast.

    >>> paddle.multiply(paddle.to_tensor([1.0, 6.0]), paddle.to_tensor([2.0])).tolist()
    [2.0, 12.0]
    """
    return multiply_op(x, y)


@public(method=True, inplace=True, also=["div"])
def divide(
    x: Operand,
    y: Operand,
    name: str | None = None,
    *,
    rounding_mode: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return ``x / y``; integers give float32. `rounding_mode` may be "floor" or "trunc".

    The operands broadcast.

    >>> paddle.divide(paddle.to_tensor([1.0, 6.0]), paddle.to_tensor([2.0])).tolist()
    [0.5, 3.0]
    """
    check_choice("rounding_mode", rounding_mode, (None, "floor", "trunc"))
    return {None: divide_op, "floor": floor_divide_op, "trunc": trunc_divide_op}[rounding_mode](
        x, y
    )


@public(method=True, inplace=True, also_pure=["negative"])
def neg(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``-x``."""
    return neg_op(x)


@method
def __neg__(self: Tensor) -> Tensor:
    return neg_op(self)


@method
def __pos__(self: Tensor) -> Tensor:
    return self


def _dividing(function: np.ufunc) -> object:
    def kernel(x: Array, y: Array) -> Array:
        if y.dtype.kind != "f" and x.size and not y.all():
            raise ZeroDivisionError("an integer is divided by zero. Use floats to get inf or nan.")
        return function(x, y)

    return kernel


floor_divide_op = scalar("floor_divide", Rule("if"), _dividing(np.floor_divide))
remainder_op = scalar(
    "remainder",
    Rule("if"),
    _dividing(np.remainder),
    lambda grad, out, x, y: (grad, -grad * floor_divide_op(x, y)),
)
operator("floordiv", floor_divide_op)
operator("mod", remainder_op)


@elementwise(Rule("if"))
def trunc_divide_op(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_inexact:
        return trunc_op(x / y)
    return x // y + ((x % y != 0) & ((x < 0) != (y < 0)))


@public(method=True, inplace=True)
def floor_divide(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x // y``, rounded toward minus infinity."""
    return floor_divide_op(x, y)


@public(method=True, inplace=True, also=["mod", "floor_mod"])
def remainder(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x % y``, which has the sign of `y`."""
    return remainder_op(x, y)


def _rounding(function: np.ufunc) -> object:
    return lambda x: function(x) if x.dtype.kind == "f" else x


floor_op = scalar("floor", REAL, _rounding(np.floor))
ceil_op = scalar("ceil", REAL, _rounding(np.ceil))
trunc_op = scalar("trunc", REAL, _rounding(np.trunc))


@public(method=True, inplace=True)
def floor(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Round toward minus infinity.

    The result has the shape of `x`.

    >>> print(paddle.floor(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-2.  0.  3.]
    """
    return floor_op(x)


@public(method=True, inplace=True)
def ceil(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Round toward plus infinity."""
    return ceil_op(x)


@public(method=True, inplace=True)
def trunc(input: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Round toward zero."""
    return trunc_op(input)


@elementwise(SAME, holomorphic=False)
def sign_op(x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return ops.where(x == 0, 0, x / ops.where(x == 0, 1, abs_op(x)))
    ones = ops.where(x > 0, 1, ops.where(x < 0, -1, 0))
    return ops.where(x != x, x, ops.cast(ones, x.dtype))


abs_op = scalar(
    "abs",
    Rule(result=dtypes.real_of),
    np.abs,
    lambda grad, out, x: grad * sign_op(x),
    holomorphic=False,
)


@public(method=True, also=["sgn"])
def sign(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return -1, 0 or 1; for a complex number, ``x / abs(x)``.

    The result has the shape of `x`.

    >>> print(paddle.sign(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-1.  1.  1.]
    """
    return sign_op(x)


@public(method=True, inplace=True)
def abs(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the magnitude, which is real also for complex numbers.

    The result has the shape of `x`.

    >>> print(paddle.abs(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [2.  0.5 3. ]
    """
    return abs_op(x)


@method
def __abs__(self: Tensor) -> Tensor:
    return abs_op(self)


def _share(grad: Tensor, wins: Tensor, ties: Tensor) -> Tensor:
    return ops.where(wins, grad, ops.where(ties, grad / 2, 0))


maximum_op = scalar(
    "maximum",
    REAL,
    np.maximum,
    lambda grad, out, x, y: (_share(grad, x > y, x == y), _share(grad, y > x, x == y)),
)
minimum_op = scalar(
    "minimum",
    REAL,
    np.minimum,
    lambda grad, out, x, y: (_share(grad, x < y, x == y), _share(grad, y < x, x == y)),
)


@public(method=True)
def maximum(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the larger of each pair, or NaN if either is. A tie shares the gradient.

    The operands broadcast.

    >>> paddle.maximum(paddle.to_tensor([1.0, 6.0]), paddle.to_tensor([2.0])).tolist()
    [2.0, 6.0]
    """
    return maximum_op(x, y)


@public(method=True)
def minimum(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the smaller of each pair, or NaN if either is. A tie shares the gradient.

    The operands broadcast.

    >>> paddle.minimum(paddle.to_tensor([1.0, 6.0]), paddle.to_tensor([2.0])).tolist()
    [1.0, 2.0]
    """
    return minimum_op(x, y)


@elementwise(FLOAT)
def lerp_op(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    gap = y - x
    # Start from the nearer end, so that weights 0 and 1 return x and y exactly.
    near = abs_op(weight) < 0.5
    return ops.where(near, x, y) + ops.where(near, weight, weight - 1) * gap


@lerp_op.gradient
def _(grad: Tensor, out: Tensor, x: Tensor, y: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return grad * (1 - weight), grad * weight, grad * (y - x)


@public(method=True, inplace=True, aliases={"end": "y"})
def lerp(
    x: Tensor, y: Tensor, weight: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x + weight * (y - x)``. All three broadcast.

    >>> paddle.lerp(paddle.to_tensor([1.0, 2.0]), paddle.to_tensor([3.0, 10.0]), 0.25).tolist()
    [1.5, 4.0]
    """
    return lerp_op(x, y, weight)


@public(method=True)
def true_divide(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return ``input / other``."""
    return divide_op(input, other)


@public()
def positive(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x` itself."""
    if x.dtype is dtypes.bool:
        raise ArgumentTypeError("expected numbers, got bool. Convert it with astype.")
    return x


@elementwise(REAL)
def fmax_op(x: Tensor, y: Tensor) -> Tensor:
    return ops.where((x >= y) | (y != y), x, y)


@elementwise(REAL)
def fmin_op(x: Tensor, y: Tensor) -> Tensor:
    return ops.where((x <= y) | (y != y), x, y)


@elementwise(REAL)
def heaviside_op(x: Tensor, y: Tensor) -> Tensor:
    return ops.where(x == 0, y, x > 0)


gcd_op, lcm_op = scalar("gcd", Rule("i"), np.gcd), scalar("lcm", Rule("i"), np.lcm)


@public(method=True)
def fmax(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the larger of each pair, ignoring a NaN. In a tie `x` gets the gradient."""
    return fmax_op(x, y)


@public(method=True)
def fmin(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the smaller of each pair, ignoring a NaN. In a tie `x` gets the gradient."""
    return fmin_op(x, y)


@public(method=True)
def heaviside(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return 1 where `x` is positive, `y` where it is zero, and 0 elsewhere."""
    return heaviside_op(x, y)


@public(method=True, inplace=True)
def gcd(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the greatest common divisor, which is never negative."""
    return gcd_op(x, y)


@public(method=True, inplace=True)
def lcm(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the least common multiple, which is never negative."""
    return lcm_op(x, y)


@composite()
def add_n_op(*terms: Tensor) -> Tensor:
    return functools.reduce(add_op, terms)


@public(method=True)
def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """Add up a list of tensors of one shape. A 0-d tensor goes with any shape of one element.

    >>> paddle.add_n([paddle.ones([2])] * 3).tolist()
    [3.0, 3.0]
    """
    terms = as_tensors([inputs] if isinstance(inputs, Tensor) else inputs)
    single = (1,) * max((term.ndim for term in terms), default=0)
    first, *rest = [ops.reshape(x, single) if single and not x.ndim else x for x in terms]
    for term in rest:
        if shapes_differ(term._shape, first._shape):
            shapes = [list(x._shape) for x in terms]
            raise ValueError(f"shapes must be equal, got {shapes}. Use add to broadcast.")
    return add_n_op(*promoted(first, *rest)) if rest else ops.clone(first)


# Paddle's op types.


def _divide_as_stored(x: Tensor, y: Tensor) -> Tensor:
    return divide(x, y, rounding_mode=None if x.dtype.is_inexact else "trunc")


abs_native = unary("abs", abs, inplace=True, stands_for=abs_op)
ceil_native = unary("ceil", ceil, inplace=True)
floor_native = unary("floor", floor, inplace=True)
sign_native = unary("sign", sign, stands_for=sign_op)
add_native = binary("add", add, legacy="elementwise_add", inplace=True, stands_for=add_op)
subtract_native = binary(
    "subtract", subtract, legacy="elementwise_sub", inplace=True, stands_for=subtract_op
)
multiply_native = binary(
    "multiply", multiply, legacy="elementwise_mul", inplace=True, stands_for=multiply_op
)
divide_native = binary(
    "divide", _divide_as_stored, legacy="elementwise_div", inplace=True, stands_for=divide_op
)
maximum_native = binary("maximum", maximum, legacy="elementwise_max", stands_for=maximum_op)
minimum_native = binary("minimum", minimum, legacy="elementwise_min", stands_for=minimum_op)
remainder_native = binary(
    "remainder", remainder, legacy="elementwise_mod", inplace=True, stands_for=remainder_op
)
floor_divide_native = binary(
    "floor_divide",
    floor_divide,
    legacy="elementwise_floordiv",
    inplace=True,
    stands_for=floor_divide_op,
)
fmax_native = binary("fmax", fmax, legacy="elementwise_fmax", stands_for=fmax_op)
fmin_native = binary("fmin", fmin, legacy="elementwise_fmin", stands_for=fmin_op)
heaviside_native = binary("heaviside", heaviside, legacy="elementwise_heaviside")


@native(slots={"input": "X"}, inplace=True)
def trunc_native(input: Tensor) -> Tensor:
    return trunc(input)


@native(inplace=True)
def lerp_native(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return lerp(x, y, weight)


@native(legacy="sum", slots={"inputs": "X"}, inplace={})
def add_n_native(inputs: list[Tensor]) -> Tensor:
    return add_n(inputs)


@native(slots={"x": "x", "y": "y"}, results="out", inplace=True)
def trunc_divide_native(x: Tensor, y: Tensor) -> Tensor:
    return trunc_divide_op(x, y)


@native(pir=False)
def minus_native(x: Tensor, y: Tensor) -> Tensor:
    return subtract_op(x, y)
