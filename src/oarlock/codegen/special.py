"""Special functions on vectors. Some are series, fitted to SciPy's as a kernel is written."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.codegen.functions import by_width, exp, from_c_library, log, mended, polynomial
from oarlock.codegen.language import F32, F64, Value, builtin, fma, select
from oarlock.codegen.trigonometry import tan

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # even ones
MAX_ORDER = 8  # of a polygamma function that is generated
BESSEL_EDGE, ERFINV_EDGE = 8.0, 2.5  # where one series gives way to the next


def _scipy(name: str, x: Any) -> Any:
    from scipy import special

    return getattr(special, name)(x)


def _fitted(function: Callable[[Any], Any], x: Value, low: float, high: float) -> Value:
    """A smooth function on that interval, by its Chebyshev series and Clenshaw's recurrence."""
    middle, radius = (high + low) / 2, (high - low) / 2
    series = np.polynomial.chebyshev.chebinterpolate(lambda t: function(middle + radius * t), 40)
    count = np.flatnonzero(abs(series) > abs(series[0]) * by_width(x, 2e-8, 4e-15))[-1] + 1
    twice = fma(x, 2 / radius, -2 * middle / radius)
    newer: Any = float(series[count - 1])
    older: Any = 0.0
    for coefficient in series[count - 2 : 0 : -1].tolist():
        newer, older = fma(twice, newer, coefficient - older), newer
    return fma(twice * 0.5, newer, float(series[0]) - older)


def _scaled_bessel(order: int, x: Value) -> Value:
    """``exp(-abs(x))`` times the modified Bessel function."""
    name, size = f"i{order}e", abs(x)
    # Dividing by how it falls keeps the error small beside each value, and not just the largest.
    near = _fitted(lambda x: _scipy(name, x) / x**order * (1 + x) ** order, size, 0, BESSEL_EDGE)
    far = _fitted(lambda t: _scipy(name, 1 / t) / np.sqrt(t), 1.0 / size, 0, 1 / BESSEL_EDGE)
    near = near * (size / (1.0 + size)) if order else select(size == 0.0, 1.0, near)
    found = select(size <= BESSEL_EDGE, near, far / builtin("sqrt", size))
    return builtin("copysign", found, x) if order else found


def _bessel(order: int, x: Value) -> Value:
    root = exp(abs(x) * 0.5)  # its square may overflow where the result does not
    return _scaled_bessel(order, x) * root * root


i0e, i1e = (functools.partial(_scaled_bessel, order) for order in (0, 1))
i0, i1 = (functools.partial(_bessel, order) for order in (0, 1))


def _erfinv_ratio(w: Any) -> Any:
    """``erfinv(x) / x``, where ``w = -log(1 - x**2)``."""
    x = np.sqrt(-np.expm1(-w))
    return np.where(w < 1, _scipy("erfinv", x), _scipy("erfcinv", np.exp(-w) / (1 + x))) / x


def erfinv(x: Value) -> Value:
    w = -log((1.0 - x) * (1.0 + x))
    near = _fitted(_erfinv_ratio, w, 0, ERFINV_EDGE**2)
    root, last = builtin("sqrt", w), by_width(x, 4.1, 6.1)  # that of the last number below 1
    far = _fitted(lambda root: _erfinv_ratio(root**2), root, ERFINV_EDGE, last)
    return select(abs(x) == 1.0, math.inf, select(w < ERFINV_EDGE**2, near, far)) * x


def _steps_and_terms(x: Value) -> tuple[int, tuple[float, ...]]:
    """How far up a recurrence must go for that many terms of an asymptotic series to suffice."""
    return by_width(x, (6, BERNOULLI[:5]), (14, BERNOULLI))


def lgamma(x: Value) -> Value:
    if x.type.bits != 32:  # only a wider type keeps its digits near the zeros
        return from_c_library("lgamma", x)
    wide = x.to(F64)
    product, far = math.prod((wide + step for step in range(1, 7)), start=wide), wide + 7.0
    series = [b / ((2 * k + 1) * (2 * k + 2)) for k, b in enumerate(BERNOULLI)]
    rest = polynomial(1.0 / (far * far), series) / far + math.log(2 * math.pi) / 2
    found = (fma(far - 0.5, log(far), rest - far) - log(product)).to(F32)
    return mended(select((x == 1.0) | (x == 2.0), 0.0, found), ~(x > 0.0) | (x > 1e30), "lgamma", x)


def _power(x: Value, n: int) -> Value:
    return math.prod([x] * (n - 1), start=x)


def _cotangent_slope(x: Value, n: int) -> Value:
    """Derivative number n of ``pi * cot(pi * x)``, which is a polynomial in that cotangent."""
    offset = x - builtin("rint", x)
    cotangent = select(abs(offset) == 0.5, 0.0, 1.0 / tan(math.pi * offset))
    slope = np.polynomial.Polynomial([0, math.pi])
    for _ in range(n):
        slope = slope.deriv() * np.polynomial.Polynomial([-math.pi, 0, -math.pi])
    return polynomial(cotangent, [*map(float, slope.coef.real)])


def polygamma(x: Value, *, n: int) -> Value:
    """In float64. Below zero it is reflected, and the poles are as SciPy has them."""
    (steps, bernoulli), wide = _steps_and_terms(x), x.to(F64)
    start, sign, steps = select(wide < 0.0, 1.0 - wide, wide), (-1) ** (n + 1), steps + n
    first, *rest = [_power(1.0 / (start + step), n + 1) for step in range(steps)]
    t = 1.0 / (start + steps)
    series = [b * math.perm(2 * k + n + 1, n) / (2 * k + 2) for k, b in enumerate(bernoulli)]
    tail = fma(t * t, polynomial(t * t, series), t * (math.factorial(n) / 2))
    tail = _power(t, n) * (tail + math.factorial(n - 1)) if n else tail + log(t)
    found = sign * fma(sum(rest, first), float(math.factorial(n)), tail)
    found = select(wide < 0.0, -sign * found - _cotangent_slope(wide, n), found)
    is_pole = (wide < 0.0) & (builtin("rint", wide) == wide)
    return select(is_pole, sign * math.inf if n else math.nan, found).to(x.type)
