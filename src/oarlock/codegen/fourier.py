"""Unrolled Fourier transforms of a few vectors, whose number is a power of two. None is scaled."""

from __future__ import annotations

import cmath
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

    def turned(self, turns: float) -> Complex:
        """Times ``exp(2 pi i turns)``."""
        real, imag = self
        if (4 * turns).is_integer():
            for _ in range(int(4 * turns) % 4):
                real, imag = _negative(imag), real
            return Complex(real, imag)
        factor = cmath.exp(2j * math.pi * turns)
        return Complex(
            fma(real, factor.real, imag * -factor.imag), fma(real, factor.imag, imag * factor.real)
        )


def fft(xs: Sequence[Complex], inverse: bool = False) -> list[Complex]:
    if (size := len(xs)) == 1:
        return list(xs)
    even, odd = fft(xs[::2], inverse), fft(xs[1::2], inverse)
    odd = [x.turned((k if inverse else -k) / size) for k, x in enumerate(odd)]
    return [*map(Complex.plus, even, odd), *map(Complex.minus, even, odd)]


def rfft(xs: Sequence[Value]) -> list[Complex]:
    """The frequencies from 0 to half the length. The others are their conjugates."""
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
