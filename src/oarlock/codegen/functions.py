"""Transcendental functions on vectors. In float32 they are within a few units in the last place."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from oarlock.codegen.language import (
    F32,
    F64,
    I32,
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
    var,
    when,
)

LN2_HIGH = 0.693359375  # few bits, so that its multiples are exact
LN2_LOW = math.log(2) - LN2_HIGH
ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float's low bits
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


def _float32_only(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    @functools.wraps(function)
    def any_width(x: Value) -> Value:
        return function(x) if x.type.bits == 32 else from_c_library(function.__name__, x)

    return any_width


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Lowest power first."""
    result = fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        result = fma(result, x, coefficient)
    return result


def _reduce(x: Value) -> tuple[Value, Value]:
    """n and ``expm1(r)``, where ``x = n * log(2) + r``."""
    shifted = fma(x, 1 / math.log(2), ROUNDER)
    n = shifted - ROUNDER
    r = fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x))
    return shifted.view(I32) - 0x4B400000, fma(polynomial(r, EXP_SERIES) * r, r, r)


def _power_of_two(n: Value) -> Value:
    return ((n + 127) << 23).view(F32)


@_float32_only
def exp(x: Value) -> Value:
    n, rest = _reduce(minimum(89.0, maximum(-104.0, x)))
    first = _power_of_two(n >> 1)  # in two steps, to reach the largest and the subnormal results
    return fma(rest, first, first) * _power_of_two(n - (n >> 1))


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


@_float32_only
def expm1(x: Value) -> Value:
    n, rest = _reduce(minimum(89.0, maximum(-30.0, x)))
    half = _power_of_two(n - 1)
    return select(n == 0, builtin("copysign", rest, x), fma(rest, half, half - 0.5) * 2.0)


@_float32_only
def log(x: Value) -> Value:
    tiny = x < 2.0**-126
    bits = select(tiny, x * 2.0**23, x).view(I32) - 0x3F3504F3  # the bits of sqrt(1/2)
    n = ((bits >> 23) - (tiny.to(I32) * 23)).to(F32)
    f = ((bits & 0x7FFFFF) + 0x3F3504F3).view(F32) - 1.0
    s = f / (f + 2.0)  # log(1 + f) = 2 atanh(s) = f - s * (f - series)
    series = s * s * polynomial(s * s, [2 / 3, 2 / 5, 2 / 7, 2 / 9])
    result = fma(n, LN2_HIGH, fma(n, LN2_LOW, fma(s, series - f, f)))
    special = select(x == 0.0, -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), result, special)


@_float32_only
def log1p(x: Value) -> Value:
    u = x + 1.0
    lost = (x - (u - 1.0)) / u  # what rounding took from u, as a change of the logarithm
    return select(u == 1.0, x, log(u) + select(lost == lost, lost, 0.0))


@_float32_only
def tanh(x: Value) -> Value:
    n, rest = _reduce(minimum(20.0, abs(x) * 2.0))
    scale = _power_of_two(n)
    grown = fma(rest, scale, scale - 1.0)
    return builtin("copysign", grown / (grown + 2.0), x)


PI_HIGH, PI_LOW = 3.1415926553308964, -1.7411031391008332e-09  # the first has 30 bits


def _wave(name: str, x: Value, shift: float) -> Value:
    """``sin(x + shift * pi)``. Arguments too large to reduce in float64 go to the C library."""
    if x.type.bits != 32:
        return from_c_library(name, x)
    shifted = fma(x, 1 / math.pi, shift) + ROUNDER
    turns = ((shifted - ROUNDER) - shift).to(F64)
    r = fma(turns, -PI_LOW, fma(turns, -PI_HIGH, x.to(F64))).to(F32)
    series = polynomial(r * r, [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])
    result = var(((series * r).view(I32) ^ (shifted.view(I32) << 31)).view(F32))
    # Beyond 1e5, by the bits: on Arm, a signalling NaN beside it would hide such a number.
    is_large = abs(x).view(I32) > 0x47C35000
    with when(fold(is_large.to(I32), lambda a, b: a | b) != 0):
        result.set(select(is_large, from_c_library(name, x), result))
    return result.read()


def sin(x: Value) -> Value:
    return select(x == 0.0, x, _wave("sin", x, 0.0))


def cos(x: Value) -> Value:
    return _wave("cos", x, 0.5)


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


@_float32_only
def erf(x: Value) -> Value:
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
