"""Exponentials, logarithms and powers on vectors, within a few units in the last place."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.codegen.language import (
    F32,
    F64,
    I32,
    Type,
    Value,
    builtin,
    call,
    fma,
    fold,
    maximum,
    minimum,
    pack,
    select,
    shuffle,
    value_of,
    var,
    when,
)

FRACTION = {32: 23, 64: 52}  # bits, by the width of a float
BIAS = {32: 127, 64: 1023}
LN2_HIGH = 0.693359375  # few bits, so that its multiples are exact
LN2_LOW = -2.1219444005469058e-4
ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits
# Minimax fits of (exp(r) - 1 - r) / r**2, for errors of 3e-9 and of 1e-7 relative to exp(r).
EXP_SERIES = (0.499999935, 0.166665207, 0.0416683874, 0.00836871007, 0.00138146132)
SHORT_EXP_SERIES = (0.499992318, 0.166671145, 0.0418901151, 0.00831252545)


def from_c_library(name: str, *operands: Value) -> Value:
    """The C function of that name, lane by lane."""
    type = operands[0].type
    name += "f" * (type.bits == 32)
    if type.lanes == 1:
        return call(name, type, *operands)
    lanes = [[shuffle(x, x, [lane]) for x in operands] for lane in range(type.lanes)]
    return pack([call(name, type.vector(1), *args) for args in lanes])


def mended(result: Value, is_hard: Value, name: str, *operands: Value) -> Value:
    """`result`, with that of the C function in the few lanes that are hard."""
    found = var(result)
    with when(fold(is_hard.to(I32), lambda a, b: a | b) != 0):
        found.set(select(is_hard, from_c_library(name, *operands), found))
    return found.read()


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Lowest power first."""
    result = fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        result = fma(result, x, coefficient)
    return result


def bits_of(x: Value) -> Value:
    return x.view(Type("i", x.type.bits))


def as_float(bits: Value) -> Value:
    return bits.view(Type("f", bits.type.bits))


def by_width(x: Value, single: Any, double: Any) -> Any:
    return single if x.type.bits == 32 else double


def nearest_whole(x: Value, factor: float) -> tuple[Value, Value]:
    """The whole number that is nearest to ``x * factor``, as a float and as an integer."""
    rounder = value_of(1.5 * 2 ** FRACTION[x.type.bits], x.type)
    shifted = fma(x, factor, rounder)
    return shifted - rounder, bits_of(shifted) - bits_of(rounder)


def _reduce(x: Value, terms: int = 12) -> tuple[Value, Value]:
    """n and ``expm1(r)``, where ``x = n * log(2) + r``. In float64 it takes that many terms."""
    whole, n = nearest_whole(x, 1 / math.log(2))
    r = fma(whole, -LN2_LOW, fma(whole, -LN2_HIGH, x))
    series = by_width(x, EXP_SERIES, [1 / math.factorial(k + 2) for k in range(terms)])
    return n, fma(polynomial(r, series) * r, r, r)


def _power_of_two(n: Value) -> Value:
    return as_float((n + BIAS[n.type.bits]) << FRACTION[n.type.bits])


def exp(x: Value, halvings: int = 0) -> Value:
    n, rest = _reduce(minimum(by_width(x, 90.0, 711.0), maximum(by_width(x, -104.0, -746.0), x)))
    first = _power_of_two(n >> 1)  # in two steps, to reach the largest and the subnormal results
    return fma(rest, first, first) * _power_of_two(n - (n >> 1) - halvings)


def _short_exp(x: Value) -> tuple[Value, Value]:
    """Two factors of ``exp(x)``. The second is a power of two from 0 to infinity."""
    shifted = fma(x, 1 / math.log(2), ROUNDER + 127)
    n = shifted - (ROUNDER + 127)
    r = fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x))
    return polynomial(r, (1.0, 1.0, *SHORT_EXP_SERIES)), (shifted.view(I32) << 23).view(F32)


def exp_of_nonpositive(x: Value) -> Value:
    """`exp` for softmax: quicker, and 0 below the smallest normal number."""
    if x.type.bits != 32:
        return exp(x)
    series, scale = _short_exp(maximum(-88.0, x))  # the scale is 0 at that limit
    return series * scale


def one_plus_exp(x: Value) -> Value:
    """For float32 sigmoids. Beside the 1, a tiny power need not be exact, nor be subnormal."""
    series, scale = _short_exp(minimum(89.0, maximum(-30.0, x)))  # infinite from 88.4 on
    return fma(series, scale, 1.0)


def expm1(x: Value) -> Value:
    n, rest = _reduce(minimum(by_width(x, 89.0, 710.0), maximum(-40.0, x)))
    half = _power_of_two(n - 1)
    return select(n == 0, builtin("copysign", rest, x), fma(rest, half, half - 0.5) * 2.0)


def split_exponent(x: Value, least: float) -> tuple[Value, Value]:
    """n and m from `least` up to twice that, where ``x = m * 2**n`` is positive and finite."""
    fraction, start = FRACTION[x.type.bits], bits_of(value_of(least, x.type))
    tiny = x < 2.0 ** (1 - BIAS[x.type.bits])
    bits = bits_of(select(tiny, x * 2.0**fraction, x)) - start
    n = (bits >> fraction).to(I32).to(x.type) - select(tiny, value_of(fraction, x.type), 0.0)
    return n, as_float((bits & (1 << fraction) - 1) + start)


def _log_parts(x: Value, terms: int = 10) -> tuple[Value, Value]:
    """n and ``log(m)``, where ``x = m * 2**n``."""
    n, m = split_exponent(x, math.sqrt(0.5))
    f = m - 1.0
    s = f / (f + 2.0)  # log(1 + f) = 2 atanh(s) = f - s * (f - series)
    series = s * s * polynomial(s * s, [2 / (2 * k + 3) for k in range(by_width(x, 4, terms))])
    return n, fma(s, series - f, f)


def _logarithm(x: Value, result: Value) -> Value:
    special = select(x == 0.0, -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), result, special)


def log(x: Value) -> Value:
    n, rest = _log_parts(x)
    return _logarithm(x, fma(n, LN2_HIGH, fma(n, LN2_LOW, rest)))


def log2(x: Value) -> Value:
    n, rest = _log_parts(x)
    return _logarithm(x, fma(rest, 1 / math.log(2), n))


def _wide_log(x: Value) -> Value:
    """Of a float32, in float64 and to eleven digits."""
    n, rest = _log_parts(wide := x.to(F64), terms=6)
    return _logarithm(wide, fma(n, math.log(2), rest))


def log10(x: Value) -> Value:
    """It is whole for powers of ten, which takes more digits than the result has."""
    if x.type.bits != 32:
        return from_c_library("log10", x)
    return (_wide_log(x) * (1 / math.log(10))).to(F32)


def log1p(x: Value) -> Value:
    u = x + 1.0
    lost = (x - (u - 1.0)) / u  # what rounding took from u, as a change of the logarithm
    return select(u == 1.0, x, log(u) + select(lost == lost, lost, 0.0))


def pow(x: Value, y: Value) -> Value:
    """A result that float32 can hold is exact."""
    if x.type.bits != 32:
        return from_c_library("pow", x, y)
    n, rest = _reduce(minimum(90.0, maximum(-105.0, y.to(F64) * _wide_log(abs(x)))), terms=7)
    size = fma(rest, scale := _power_of_two(n), scale).to(F32)
    is_whole = builtin("trunc", y) == y
    is_odd = is_whole & (builtin("trunc", y * 0.5) != y * 0.5)
    result = select(is_odd, builtin("copysign", size, x), size)
    result = select((x < 0.0) & (x > -math.inf) & ~is_whole, math.nan, result)
    return select((y == 0.0) | (x == 1.0) | ((x == -1.0) & (abs(y) == math.inf)), 1.0, result)


def tanh(x: Value) -> Value:
    n, rest = _reduce(minimum(40.0, abs(x) * 2.0))
    scale = _power_of_two(n)
    grown = fma(rest, scale, scale - 1.0)
    return builtin("copysign", grown / (grown + 2.0), x)


def cosh(x: Value) -> Value:
    half = exp(abs(x), halvings=1)
    return half + 0.25 / half


def sinh(x: Value) -> Value:
    half, terms = exp(abs(x), halvings=1), range(by_width(x, 5, 9))
    near = fma(x * x * x, polynomial(x * x, [1 / math.factorial(2 * k + 3) for k in terms]), x)
    return builtin("copysign", select(abs(x) < 1.0, near, half - 0.25 / half), x)


def _log_of_sum(x: Value, excess: Value) -> Value:
    """``log1p(excess)``, which is ``log(2 * x)`` where a square of `x` could overflow."""
    is_large = x > 2.0**60
    found = log1p(select(is_large, x, excess))
    return select(is_large, found + math.log(2), found)


def asinh(x: Value) -> Value:
    excess = abs(x) + x * x / (1.0 + builtin("sqrt", fma(x, x, 1.0)))
    return builtin("copysign", _log_of_sum(abs(x), excess), x)


def acosh(x: Value) -> Value:
    excess = (x - 1.0) + builtin("sqrt", (x - 1.0) * (x + 1.0))
    return select(x < 1.0, math.nan, _log_of_sum(x, excess))


def atanh(x: Value) -> Value:
    size = select(abs(x) > 1.0, math.nan, 0.5 * log1p(2.0 * abs(x) / (1.0 - abs(x))))
    return builtin("copysign", size, x)


# Least-squares fits at Chebyshev points: erf(x) / x in x**2 up to 1, then log(erfc(x)) in x - 1.
ERF_NEAR = (
    1.12837917,
    -0.376126269,
    0.112835973,
    -0.0268543242,
    0.00518930358,
    -0.00080187822,
    7.88225508e-05,
)
ERF_FAR = (
    -1.84960552,
    -2.63896621,
    -0.843126747,
    -0.0414619635,
    0.00981661504,
    -0.00176506039,
    0.000167899361,
)


def erf(x: Value) -> Value:
    if x.type.bits != 32:
        return from_c_library("erf", x)
    size = minimum(4.0, abs(x))
    far = 1.0 - exp_of_nonpositive(polynomial(size - 1.0, ERF_FAR))
    near = size * polynomial(size * size, ERF_NEAR)
    return builtin("copysign", select(size < 1.0, near, far), x)


# A minimax fit of erf(x) / x in x**2, up to where float32 rounds it to 1.
ERF_LIMIT = 3.92
ERF_ABOVE = (1.12837915, 0.190407432, 0.0527488553, 0.00376565981, 2.84883939e-4, 2.05008296e-6)
ERF_BELOW = (1.0, 0.502076933, 0.114109515, 0.0149693018, 0.00116254639, 3.80917341e-5)


def one_plus_erf(x: Value) -> Value:
    """For float32 GELU, within 4e-7. It takes half of `erf`'s steps, and is exactly 0 far left."""
    x = minimum(ERF_LIMIT, maximum(-ERF_LIMIT, x))
    ratio = polynomial(x * x, ERF_ABOVE) / polynomial(x * x, ERF_BELOW)
    return minimum(2.0, maximum(0.0, fma(ratio, x, 1.0)))
