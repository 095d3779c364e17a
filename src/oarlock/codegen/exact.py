"""Functions on vectors whose results are exact: remainders, shifts and the parts of a float."""

from __future__ import annotations

import math

from oarlock.codegen.functions import bits_of, from_c_library, mended, split_exponent
from oarlock.codegen.language import F32, F64, Type, Value, builtin, select


def _truncated_remainder(x: Value, y: Value) -> Value:
    if x.type.bits != 32:
        return from_c_library("fmod", x, y)
    a, b = x.to(F64), y.to(F64)
    times = builtin("trunc", a / b)
    is_easy = (abs(times) < 2.0**24) & (abs(b) < math.inf)  # then float64 holds the product
    return mended(a - times * b, ~is_easy, "fmod", a, b).to(F32)


def _division(x: Value, y: Value) -> tuple[Value, Value]:
    """As Python's `divmod` for floats, without its error."""
    rest = _truncated_remainder(x, y)
    is_over = (rest != 0.0) & ((rest < 0.0) ^ (y < 0.0))
    times = (x - rest) / y - is_over.to(x.type)
    whole = builtin("floor", times)
    whole = select(times - whole > 0.5, whole + 1.0, whole)
    whole = select(y == 0.0, x / y, select(times == 0.0, builtin("copysign", times, x / y), whole))
    rest = select(is_over, rest + y, rest)
    return whole, select(rest == 0.0, builtin("copysign", rest, y), rest)


def floor_divide(x: Value, y: Value) -> Value:
    return _division(x, y)[0]


def remainder(x: Value, y: Value) -> Value:
    return _division(x, y)[1]


def _unsigned(x: Value) -> Value:
    return x.view(Type("u", x.type.bits))


def left_shift(x: Value, count: Value) -> Value:
    """A count that is negative or too large shifts everything out."""
    return select(_unsigned(count) < x.type.bits, x << (count & x.type.bits - 1), 0)


def logical_right_shift(x: Value, count: Value) -> Value:
    shifted = _unsigned(x) >> (_unsigned(count) & x.type.bits - 1)
    return select(_unsigned(count) < x.type.bits, shifted.view(x.type), 0)


def right_shift(x: Value, count: Value) -> Value:
    if x.type.kind == "u":
        return logical_right_shift(x, count)
    return x >> select(_unsigned(count) < x.type.bits, count, x.type.bits - 1)


def signbit(x: Value) -> Value:
    return (bits_of(x) if x.type.kind == "f" else x) < 0


def _is_ordinary(x: Value) -> Value:
    return (abs(x) > 0.0) & (abs(x) < math.inf)


def exponent(x: Value) -> Value:
    return select(_is_ordinary(x), split_exponent(abs(x), 0.5)[0], 0.0)


def mantissa(x: Value) -> Value:
    return select(_is_ordinary(x), builtin("copysign", split_exponent(abs(x), 0.5)[1], x), x)
