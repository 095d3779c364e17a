"""Circular functions and their inverses on vectors, within a few units in the last place."""

from __future__ import annotations

import math

from oarlock.codegen.functions import (
    ROUNDER,
    as_float,
    bits_of,
    by_width,
    mended,
    nearest_whole,
    polynomial,
)
from oarlock.codegen.language import F32, F64, Value, builtin, fma, select, value_of

PI_HIGH, PI_LOW = 3.1415926553308964, -1.7411031391008332e-09  # the first has 30 bits
HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)  # two of 33 bits
MAX_ANGLE = 1e5  # larger ones go to the C library, which knows more digits of pi


def _or_library(name: str, x: Value, result: Value) -> Value:
    # By the bits: on Arm, a signalling NaN beside it would hide a large number.
    return mended(result, bits_of(abs(x)) > bits_of(value_of(MAX_ANGLE, x.type)), name, x)


def _wave(x: Value, shift: float) -> Value:
    """``sin(x + shift * pi)`` in float32, by one series."""
    shifted = fma(x, 1 / math.pi, shift) + ROUNDER
    turns = ((shifted - ROUNDER) - shift).to(F64)
    r = fma(turns, -PI_LOW, fma(turns, -PI_HIGH, x.to(F64))).to(F32)
    series = polynomial(r * r, [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])
    return as_float(bits_of(series * r) ^ (bits_of(shifted) << 31))


def _sine_and_cosine(x: Value) -> tuple[Value, Value]:
    quarters, count = nearest_whole(x, 2 / math.pi)
    r = x.to(F64)
    for part in HALF_PI:
        r = fma(quarters.to(F64), -part, r)
    r, terms = r.to(x.type), range(1, by_width(x, 6, 9))
    odd, even = ([(-1) ** n / math.factorial(2 * n + k) for n in terms] for k in (1, 0))
    sine, cosine = fma(r * r * r, polynomial(r * r, odd), r), polynomial(r * r, [1.0, *even])
    swaps = (count & 1) != 0
    sine, cosine = select(swaps, cosine, sine), select(swaps, sine, cosine)
    return select((count & 2) != 0, -sine, sine), select((count + 1 & 2) != 0, -cosine, cosine)


def sin(x: Value) -> Value:
    found = _wave(x, 0.0) if x.type.bits == 32 else _sine_and_cosine(x)[0]
    return select(x == 0.0, x, _or_library("sin", x, found))


def cos(x: Value) -> Value:
    if x.type.bits == 64:
        return _or_library("cos", x, _sine_and_cosine(x)[1])
    # Without fused multiplication, the series would just miss 1 there.
    return _or_library("cos", x, select(abs(x) < 2.0**-12, 1.0, _wave(x, 0.5)))


def tan(x: Value) -> Value:
    sine, cosine = _sine_and_cosine(x)
    return select(x == 0.0, x, _or_library("tan", x, sine / cosine))


def atan2(y: Value, x: Value) -> Value:
    is_steep = abs(y) > abs(x)
    ratio = select(is_steep, abs(x), abs(y)) / select(is_steep, abs(y), abs(x))
    ratio = select(abs(x) == abs(y), (y != 0.0).to(x.type), ratio)  # zeros and infinities too
    is_far = ratio > 0.5
    t = select(is_far, (ratio - 1.0) / (ratio + 1.0), ratio)
    series = [(-1) ** n / (2 * n + 1) for n in range(1, by_width(x, 11, 25))]
    angle = fma(t * t * t, polynomial(t * t, series), t)
    angle = select(is_far, angle + math.pi / 4, angle)
    angle = select(is_steep, math.pi / 2 - angle, angle)
    return builtin("copysign", select(bits_of(x) < 0, math.pi - angle, angle), y)


def atan(x: Value) -> Value:
    return atan2(x, value_of(1.0, x.type))


def _other_leg(x: Value) -> Value:
    return builtin("sqrt", (1.0 - x) * (1.0 + x))


def asin(x: Value) -> Value:
    return atan2(x, _other_leg(x))


def acos(x: Value) -> Value:
    return atan2(_other_leg(x), x)


def hypot(x: Value, y: Value) -> Value:
    """Both are scaled by a power of two where a square would leave the range."""
    size, edge = abs(x) + abs(y), 2.0 ** by_width(x, 40, 400)
    shrink = value_of(2.0 ** by_width(x, -90, -600), x.type)
    scale = select(size > edge, shrink, select(size < 1 / edge, 1.0 / shrink, 1.0))
    a, b = x * scale, y * scale
    length = builtin("sqrt", fma(a, a, b * b)) / scale
    return select((abs(x) == math.inf) | (abs(y) == math.inf), math.inf, length)
