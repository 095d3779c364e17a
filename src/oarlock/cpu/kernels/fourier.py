"""Fourier transforms of many rows at once, each in a lane of the vectors.

Stockham's algorithm goes back and forth between two buffers, and needs no reordering. A real row
counts as a complex one of half its length, and one more step parts the two spectra in that.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.codegen.fourier import Complex, fft
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    F64,
    I64,
    Span,
    Value,
    divide_up,
    loop,
    minimum,
    pointer,
    value_of,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.kernels.copying import cross, row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel, workspace
from oarlock.cpu.selection import is_large, tuned
from oarlock.ops.math.fft import c2c_op, c2r_op, r2c_op

RADICES = (4, 2, 3, 5)
MAX_POINTS = 4096  # complex ones, so that both buffers stay in the second-level cache
MIN_ROWS = 8


class Buffer(NamedTuple):
    """Complex vectors. With its parts swapped, the forward transform is the inverse one."""

    start: Value
    lanes: int
    is_swapped: bool = False

    def _places(self, at: Value | int) -> list[Span]:
        places = [Span((2 * at + part) * self.lanes, self.lanes) for part in (0, 1)]
        return places[::-1] if self.is_swapped else places

    def get(self, at: Value | int) -> Complex:
        return Complex(*[self.start[place] for place in self._places(at)])

    def put(self, at: Value | int, number: Complex) -> None:
        for place, part in zip(self._places(at), number):
            self.start[place] = part


def _root(roots: Value, at: Value) -> Complex:
    return Complex(roots[2 * at], roots[2 * at + 1])


def _butterflies(y: Buffer, x: Buffer, radix: int, count: Value, step: Value, roots: Value) -> None:
    """One pass over `step` interleaved transforms, each of ``radix * count`` points."""
    for point in loop(count):
        factors = [_root(roots, 2 * k * point * step) for k in range(1, radix)]
        for own in loop(step):
            first, *rest = fft([x.get(own + step * (point + k * count)) for k in range(radix)])
            for k, result in enumerate([first, *map(Complex.times, rest, factors)]):
                y.put(own + step * (radix * point + k), result)


def _passes(x: Buffer, spare: Value, points: Value, radices: ArrayArgument, roots: Value) -> Buffer:
    source, to, step = var(x.start), var(spare), var(1)
    for number in loop(radices.size(0)):
        pair = x._replace(start=to.read()), x._replace(start=source.read())
        for radix in RADICES:
            with when(radices[number] == radix):
                _butterflies(*pair, radix, points // step // radix, step.read(), roots)
        source.set(pair[0].start)
        to.set(pair[1].start)
        step.set(step * radices[number])
    return Buffer(source.read(), x.lanes)


def _mix_pairs(x: Buffer, points: Value, roots: Value, scale: Value, inverse: bool) -> None:
    """In place: from the spectrum of a real row's pairs to that of the row, or back."""
    first = x.get(0)
    if inverse:
        low, high = first.real, x.get(points).real
        x.put(0, Complex(low + high, low - high).scaled(scale))
    else:
        x.put(0, Complex((first.real + first.imag) * scale, 0.0))
        x.put(points, Complex((first.real - first.imag) * scale, 0.0))
    factor = scale if inverse else scale * 0.5
    for k in loop(1, points // 2 + 1):
        own, other, root = x.get(k), x.get(points - k).conjugate(), _root(roots, k)
        turn = root.conjugate().turned(0.25) if inverse else root.turned(-0.25)
        even, odd = own.plus(other), own.minus(other).times(turn)
        x.put(k, even.plus(odd).scaled(factor))
        x.put(points - k, even.conjugate().minus(odd.conjugate()).scaled(factor))


@kernel
def transform_rows(dtype: DType, is_real: bool, inverse: bool) -> None:
    """Complex numbers are pairs of reals here. `roots` has those of 1, for twice the points."""
    element = type_of(dtype)
    out, x, roots, radices, scale = arguments(*[pointer(element)] * 3, pointer(I64), F64)
    lanes, rows, points = target.host().lanes(element.size), x.size(0), roots.size(0) // 4
    room = 2 * (points + 1) * lanes
    items = parallel(divide_up(rows, lanes), room * (radices.size(0) + 4))
    for item, memory in ((i, own) for i in items for own in workspace(element, 2 * room)):
        first, block = item * lanes, Buffer(memory, lanes)
        count, width, pitch = minimum(lanes, rows - first), x.size(1), value_of(lanes, I64)
        with when(count < lanes):  # or stray subnormal numbers would be slow
            for at in loop(0, room, lanes):
                memory[Span(at, lanes)] = 0.0
        cross(memory, pitch, x + first * width, width, count, width)
        if is_real and inverse:
            _mix_pairs(block, points, roots, scale.to(element), inverse)
        block = _passes(block._replace(is_swapped=inverse), memory + room, points, radices, roots)
        if is_real and not inverse:
            _mix_pairs(block, points, roots, scale.to(element), inverse)
        if not is_real:
            with when(scale != 1.0):
                for at in loop(points):
                    block.put(at, block.get(at).scaled(scale.to(element)))
        cross(out + first * out.size(1), out.size(1), block.start, pitch, out.size(1), count)


def _factors(points: int) -> list[int] | None:
    found = []
    for radix in RADICES:
        while points % radix == 0:
            found.append(radix)
            points //= radix
    return found if points == 1 else None


def _along_rows(
    x: ArraySpec, result: ArraySpec, *, axes: Sequence[int], inverse: bool, norm: str
) -> Kernel | None:
    is_real, length = x.dtype is not result.dtype, max(x.shape[-1], result.shape[-1])
    points, dtype = length // 2 if is_real else length, dtypes.real_of(x.dtype)
    if not (tuple(axes) == (x.ndim - 1,) and is_large(ArraySpec(x.shape, dtype))):
        return None
    rows = x.size // x.shape[-1]
    suits = rows >= MIN_ROWS and 1 < points <= MAX_POINTS and not (is_real and length % 2)
    if not (suits and dtype in (dtypes.float32, dtypes.float64) and (radices := _factors(points))):
        return None
    turns = np.exp(-1j * np.pi * np.arange(2 * points) / points)
    turns.real[abs(turns.real) < 1e-15] = turns.imag[abs(turns.imag) < 1e-15] = 0
    tables = turns.view(np.float64).astype(dtype.numpy), np.array(radices, np.int64)
    divides = norm == ("backward" if inverse else "forward")
    scale = 1 / (math.sqrt(length) if norm == "ortho" else length if divides else 1)
    function, new = transform_rows(dtype, is_real, inverse), allocator(result.shape, result.dtype)

    def run(array: Array) -> Array:
        out = new()
        matrices = [each.reshape(rows, -1).view(dtype.numpy) for each in (out, row_major(array))]
        function(*matrices, *tables, scale)
        return out

    return run


@tuned(c2c_op)
def complex_to_complex(x: ArraySpec, **attrs: Any) -> Kernel | None:
    return _along_rows(x, x, **attrs) if x.dtype.is_complex else None


@tuned(r2c_op)
def real_to_complex(x: ArraySpec, **attrs: Any) -> Kernel | None:
    half = ArraySpec((*x.shape[:-1], x.shape[-1] // 2 + 1), dtypes.complex_of(x.dtype))
    return None if attrs["inverse"] else _along_rows(x, half, **attrs)


@tuned(c2r_op)
def complex_to_real(x: ArraySpec, *, size: int, **attrs: Any) -> Kernel | None:
    whole = ArraySpec((*x.shape[:-1], size), dtypes.real_of(x.dtype))
    return _along_rows(x, whole, **attrs) if attrs["inverse"] else None
