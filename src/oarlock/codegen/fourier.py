"""Unrolled Fourier transforms of a few vectors. None is scaled."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.codegen.language import Value, fma


def _sum(a: Value | None, b: Value | None) -> Any:
    return b if a is None else a if b is None else a + b


def _negative(a: Value | None) -> Any:
    return None if a is None else -a


class Complex(NamedTuple):
    """A part that is surely 0 is None, and costs nothing."""

    real: Any
    imag: Any = None

    def plus(self, other: Complex) -> Complex:
        return Complex(_sum(self.real, other.real), _sum(self.imag, other.imag))

    def minus(self, other: Complex) -> Complex:
        return self.plus(Complex(_negative(other.real), _negative(other.imag)))

    def conjugate(self) -> Complex:
        return Complex(self.real, _negative(self.imag))

    def scaled(self, factor: Value | float) -> Complex:
        return Complex(self.real * factor, self.imag * factor)

    def times(self, other: Complex) -> Complex:
        real, imag = self
        return Complex(
            fma(real, other.real, imag * -other.imag), fma(real, other.imag, imag * other.real)
        )

    def turned(self, turns: float) -> Complex:
        """Times ``exp(2 pi i turns)``."""
        real, imag = self
        if (4 * turns).is_integer():
            for _ in range(int(4 * turns) % 4):
                real, imag = _negative(imag), real
            return Complex(real, imag)
        factor = cmath.exp(2j * math.pi * turns)
        return self.times(Complex(factor.real, factor.imag))


def _of_odd_size(xs: Sequence[Complex], inverse: bool) -> list[Complex]:
    """Opposite frequencies share their terms."""
    size, pairs = len(xs), [(xs[j], xs[-j]) for j in range(1, len(xs) // 2 + 1)]
    sums, gaps = [a.plus(b) for a, b in pairs], [a.minus(b) for a, b in pairs]
    results = [functools.reduce(Complex.plus, sums, xs[0])] * size
    for k in range(1, len(pairs) + 1):
        angles = [2 * math.pi * j * k / size for j in range(1, len(pairs) + 1)]
        cosines = map(Complex.scaled, sums, map(math.cos, angles))
        sines = map(Complex.scaled, gaps, map(math.sin, angles))
        even = functools.reduce(Complex.plus, cosines, xs[0])
        odd = functools.reduce(Complex.plus, sines).turned(0.25 if inverse else -0.25)
        results[k], results[-k] = even.plus(odd), even.minus(odd)
    return results


def fft(xs: Sequence[Complex], inverse: bool = False) -> list[Complex]:
    if (size := len(xs)) % 2:
        return _of_odd_size(xs, inverse)
    even, odd = fft(xs[::2], inverse), fft(xs[1::2], inverse)
    odd = [x.turned((k if inverse else -k) / size) for k, x in enumerate(odd)]
    return [*map(Complex.plus, even, odd), *map(Complex.minus, even, odd)]


def rfft(xs: Sequence[Value]) -> list[Complex]:
    """The frequencies from 0 to half the length, a power of two. The others are conjugates."""
    if (size := len(xs)) == 2:
        return [Complex(xs[0] + xs[1]), Complex(xs[0] - xs[1])]
    even, odd = rfft(xs[::2]), [x.turned(-k / size) for k, x in enumerate(rfft(xs[1::2]))]
    upper = [a.minus(b).conjugate() for a, b in zip(even[:-1], odd)]
    return [*map(Complex.plus, even, odd), *reversed(upper)]


def irfft(spectrum: Sequence[Complex]) -> list[Value]:
    """The reverse of `rfft`. It ignores the imaginary parts of the first and last frequencies."""
    if (size := 2 * len(spectrum) - 2) == 2:
        return [spectrum[0].real + spectrum[1].real, spectrum[0].real - spectrum[1].real]
    pairs = [(spectrum[k], spectrum[-1 - k].conjugate()) for k in range(size // 4 + 1)]
    even = irfft([a.plus(b) for a, b in pairs])
    odd = irfft([a.minus(b).turned(k / size) for k, (a, b) in enumerate(pairs)])
    return [x for pair in zip(even, odd) for x in pair]
