"""Comparisons, logical and bitwise operations, and choosing by a condition."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ops.define import (
    BITS,
    COMPARE,
    LOGICAL,
    SAME,
    Array,
    FloatScalar,
    Operand,
    Primitive,
    Rule,
    Spec,
    Tensor,
    binary,
    elementwise,
    method,
    native,
    operator,
    public,
    scalar,
    unary,
)
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.writes import apply_in_place

ORDER = dataclasses.replace(COMPARE, kinds="bif")
equal_op = scalar("equal", COMPARE, np.equal)
not_equal_op = scalar("not_equal", COMPARE, np.not_equal)
less_than_op = scalar("less_than", ORDER, np.less)
less_equal_op = scalar("less_equal", ORDER, np.less_equal)
greater_than_op = scalar("greater_than", ORDER, np.greater)
greater_equal_op = scalar("greater_equal", ORDER, np.greater_equal)
operator("eq", equal_op, reflected=False)
operator("ne", not_equal_op, reflected=False)
operator("lt", less_than_op, reflected=False)
operator("le", less_equal_op, reflected=False)
operator("gt", greater_than_op, reflected=False)
operator("ge", greater_equal_op, reflected=False)


@public(method=True, inplace=True, also_pure=["eq"])
def equal(x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``x == y`` for each pair."""
    return equal_op(x, y)


@public(method=True, inplace=True, also_pure=["ne"])
def not_equal(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x != y`` for each pair."""
    return not_equal_op(x, y)


@public(method=True, inplace=True, also=["less"], also_pure=["lt"])
def less_than(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x < y`` for each pair."""
    return less_than_op(x, y)


@public(method=True, inplace=True, also_pure=["le"])
def less_equal(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x <= y`` for each pair."""
    return less_equal_op(x, y)


@public(method=True, inplace=True, also_pure=["gt", "greater"])
def greater_than(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x > y`` for each pair.

    The operands broadcast.

    >>> paddle.greater_than(paddle.to_tensor([1.0, 6.0]), paddle.to_tensor([2.0])).tolist()
    [False, True]
    """
    return greater_than_op(x, y)


@public(method=True, inplace=True, also_pure=["ge"])
def greater_equal(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``x >= y`` for each pair."""
    return greater_equal_op(x, y)


bitwise_and_op = scalar("bitwise_and", BITS, np.bitwise_and)
bitwise_or_op = scalar("bitwise_or", BITS, np.bitwise_or)
bitwise_xor_op = scalar("bitwise_xor", BITS, np.bitwise_xor)
bitwise_not_op = scalar("bitwise_not", BITS, np.invert)
operator("and", bitwise_and_op)
operator("or", bitwise_or_op)
operator("xor", bitwise_xor_op)


@method
def __invert__(self: Tensor) -> Tensor:
    return bitwise_not_op(self)


@public(method=True, inplace=True)
def bitwise_and(
    x: Operand, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x & y`` for integers or bool."""
    return bitwise_and_op(x, y)


@public(method=True, inplace=True)
def bitwise_or(
    x: Operand, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x | y`` for integers or bool."""
    return bitwise_or_op(x, y)


@public(method=True, inplace=True)
def bitwise_xor(
    x: Operand, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x ^ y`` for integers or bool."""
    return bitwise_xor_op(x, y)


@public(method=True, inplace=True, also=["bitwise_invert"])
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return ``~x`` for integers or bool."""
    return bitwise_not_op(x)


@elementwise(LOGICAL)
def logical_and_op(x: Tensor, y: Tensor) -> Tensor:
    return x & y


@elementwise(LOGICAL)
def logical_or_op(x: Tensor, y: Tensor) -> Tensor:
    return x | y


@elementwise(LOGICAL)
def logical_xor_op(x: Tensor, y: Tensor) -> Tensor:
    return x ^ y


@elementwise(LOGICAL)
def logical_not_op(x: Tensor) -> Tensor:
    return ~x


@public(method=True, inplace=True)
def logical_and(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return whether both are nonzero.

    The operands broadcast.

    >>> paddle.logical_and(paddle.to_tensor([True, False]), paddle.to_tensor([True])).tolist()
    [True, False]
    """
    return logical_and_op(x, y)


@public(method=True, inplace=True)
def logical_or(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return whether either is nonzero."""
    return logical_or_op(x, y)


@public(method=True, inplace=True)
def logical_xor(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return whether exactly one is nonzero."""
    return logical_xor_op(x, y)


@public(method=True, inplace=True)
def logical_not(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return whether `x` is zero."""
    return logical_not_op(x)


@elementwise(SAME)
def isnan_op(x: Tensor) -> Tensor:
    return x != x


@elementwise(SAME)
def isinf_op(x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return isinf_op(ops.real(x)) | isinf_op(ops.imag(x))
    return ops.abs(x) == math.inf


@public(method=True)
def isnan(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return whether each element is NaN."""
    return isnan_op(x)


@public(method=True)
def isinf(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return whether each element is an infinity of either sign."""
    return isinf_op(x)


@elementwise(SAME)
def isfinite_op(x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return isfinite_op(ops.real(x)) & isfinite_op(ops.imag(x))
    return ops.abs(x) < math.inf


@public(method=True)
def isfinite(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return whether each element is neither NaN nor an infinity."""
    return isfinite_op(x)


@public(method=True)
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether each element is plus infinity."""
    return greater_equal_op(x, math.inf)


@public(method=True)
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether each element is minus infinity."""
    return less_equal_op(x, -math.inf)


@public(method=True)
def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether each element's imaginary part is zero."""
    return equal_op(ops.imag(x), 0)


@elementwise(SAME)
def isclose_op(x: Tensor, y: Tensor, rtol: Tensor, atol: Tensor, *, equal_nan: bool) -> Tensor:
    near = ops.abs(x - y) <= ops.real(atol) + ops.real(rtol) * ops.abs(y)
    close = (x == y) | (near & isfinite_op(x) & isfinite_op(y))
    return close | ((x != x) & (y != y)) if equal_nan else close


@public(method=True)
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return whether ``abs(x - y) <= atol + rtol * abs(y)`` for each pair."""
    if not x.dtype.is_inexact:
        x = ops.cast(x, "float64")
    return isclose_op(x, y, rtol, atol, equal_nan=bool(equal_nan))


@public(method=True)
def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether `isclose` holds for every pair, as a 0-d tensor."""
    return ops.all(isclose(x, y, rtol, atol, equal_nan))


class EqualAll(Primitive):
    """A primitive, because in a graph the shapes may be compared only when it runs."""

    def infer(self, x: Spec, y: Spec) -> Spec:
        return Spec((), dtypes.bool)

    def kernel(self, x: Array, y: Array) -> Any:
        return (x == y).all() if x.shape == y.shape else module_of(x).zeros((), bool)


equal_all_op = EqualAll()


@public(method=True)
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return whether shapes and elements are all equal, as a 0-d tensor."""
    return equal_all_op(x, y)


where_op: Elementwise = scalar(
    "where",
    Rule(conditions=1),
    np.where,
    lambda grad, out, mask, x, y: (None, where_op(mask, grad, 0), where_op(mask, 0, grad)),
)


@public(method=True)
def where(
    condition: Tensor,
    x: Operand | None = None,
    y: Operand | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """Take `x` where `condition` holds and `y` elsewhere.

    Without them, return the positions where it holds: a vector for each axis.

    All three broadcast.

    >>> x = paddle.to_tensor([-1, 2])
    >>> paddle.where(x > 0, x, 0).tolist()
    [0, 2]
    """
    if x is None and y is None:
        return ops.nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("pass both x and y, or neither.")
    if getattr(x, "dtype", None) is dtypes.bool and condition.dtype is not dtypes.bool:
        raise ValueError(
            f"the condition comes first and must be bool, got {condition.dtype.label}. "
            "Write paddle.where(mask, x, y)."
        )
    return where_op(condition, x, y)


@public(method=True)
def where_(
    condition: Tensor, x: Tensor | None = None, y: Operand | None = None, name: str | None = None
) -> Tensor:
    """`where` in place: `x` is the result."""
    if not isinstance(x, Tensor) or y is None:
        raise ValueError("pass a tensor x to write to, and y.")
    return apply_in_place(lambda x, mask, y: where_op(mask, x, y), x, condition, y)


# Paddle's op types.


bitwise_not_native = unary("bitwise_not", bitwise_not, inplace=True, stands_for=bitwise_not_op)
logical_not_native = unary("logical_not", logical_not, inplace=True, stands_for=logical_not_op)
isfinite_native = unary("isfinite", isfinite, legacy="isfinite_v2", stands_for=isfinite_op)
isinf_native = unary("isinf", isinf, legacy="isinf_v2", stands_for=isinf_op)
isnan_native = unary("isnan", isnan, legacy="isnan_v2", stands_for=isnan_op)
equal_native = binary("equal", equal, inplace=True, stands_for=equal_op)
not_equal_native = binary("not_equal", not_equal, inplace=True, stands_for=not_equal_op)
less_than_native = binary("less_than", less_than, inplace=True, stands_for=less_than_op)
less_equal_native = binary("less_equal", less_equal, inplace=True, stands_for=less_equal_op)
greater_than_native = binary("greater_than", greater_than, inplace=True, stands_for=greater_than_op)
greater_equal_native = binary(
    "greater_equal", greater_equal, inplace=True, stands_for=greater_equal_op
)


@native(stands_for=equal_all_op)
def equal_all_native(x: Tensor, y: Tensor) -> Tensor:
    return equal_all(x, y)


@native(inplace=True, stands_for=logical_and_op)
def logical_and_native(x: Tensor, y: Tensor) -> Tensor:
    return logical_and(x, y)


@native(inplace=True, stands_for=logical_or_op)
def logical_or_native(x: Tensor, y: Tensor) -> Tensor:
    return logical_or(x, y)


@native(inplace=True, stands_for=logical_xor_op)
def logical_xor_native(x: Tensor, y: Tensor) -> Tensor:
    return logical_xor(x, y)


@native(inplace=True, stands_for=bitwise_and_op)
def bitwise_and_native(x: Tensor, y: Tensor) -> Tensor:
    return bitwise_and(x, y)


@native(inplace=True, stands_for=bitwise_or_op)
def bitwise_or_native(x: Tensor, y: Tensor) -> Tensor:
    return bitwise_or(x, y)


@native(inplace=True, stands_for=bitwise_xor_op)
def bitwise_xor_native(x: Tensor, y: Tensor) -> Tensor:
    return bitwise_xor(x, y)


@native(inplace={"x": "Out"})
def where_native(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(condition, x, y)


@native(slots={"x": "Input", "y": "Other"}, tensors={"rtol": "Rtol", "atol": "Atol"}, saved=False)
def isclose_native(
    x: Tensor,
    y: Tensor,
    rtol: FloatScalar = 1e-5,
    atol: FloatScalar = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    return isclose(x, y, rtol, atol, equal_nan)


@native(slots={"x": "Input", "y": "Other"}, tensors={"rtol": "Rtol", "atol": "Atol"}, saved=False)
def allclose_native(
    x: Tensor,
    y: Tensor,
    rtol: FloatScalar = 1e-5,
    atol: FloatScalar = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    return allclose(x, y, rtol, atol, equal_nan)
