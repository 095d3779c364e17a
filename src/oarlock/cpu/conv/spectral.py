"""Convolution by a large window, as a product of Fourier transforms on overlapping tiles.

A tile of 16 x 16 pixels has 130 frequencies that are not conjugates of others. Summed over
channels, each is a complex matrix product, so a 9 x 9 window takes a tenth of the multiplications.
Rounding errors are relative to the largest element of a tile, and smaller than Winograd's.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.fourier import Complex, fft, irfft, rfft
from oarlock.codegen.language import (
    F32,
    Span,
    Value,
    divide_up,
    fma,
    loop,
    minimum,
    pointer,
    prefetch,
    scratch,
    select,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv import direct
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, floats, is_within
from oarlock.cpu.gemm import panels
from oarlock.cpu.gemm.epilogues import EPILOGUE, NO_EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.matmul import NO_BIAS, gemm
from oarlock.cpu.gemm.tiles import Tiling
from oarlock.cpu.memory import permanent
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel

SIDE = 16
HALF = SIDE // 2
LINE = 16  # channels that are transformed together: a cache line
# Across and down. A row's first and last frequencies are real, so half of their columns is enough.
FREQUENCIES = [(u, v) for u in (0, HALF) for v in range(HALF + 1)]
FREQUENCIES += [(u, v) for u in range(1, HALF) for v in range(SIDE)]
PLANES = 2 * len(FREQUENCIES)  # each has its real part, then its imaginary part

MAX_WEIGHTS = 32 << 10  # pairs of channels. Their spectra take 34 MB.
CHUNK_BYTES = 8 << 20  # of tiles' spectra, which wait in the last cache for the next step
# Costs in multiplications: transforming one channel of a tile, and reading a weight from memory.
TRANSFORM_COST, READING_COST = 3000, 24

weight_gradient = direct.weight_gradient


def _grid(shape: Sequence[Any], window: Sequence[Any]) -> tuple[Any, Any]:
    return divide_up(shape[1], SIDE + 1 - window[0]), divide_up(shape[2], SIDE + 1 - window[1])


def pays(shape: Sequence[int], inputs: int, groups: int, geometry: Geometry) -> bool:
    """For a result of that shape. It must halve the time, to repay its larger weights."""
    (batch, height, width, outputs), window = shape, geometry.window
    dense = geometry.stride == geometry.dilation == (1, 1) and groups == 1
    if not (dense and min(window) > 3 and max(window) < SIDE):
        return False
    if min(inputs, outputs) < LINE or inputs * outputs > MAX_WEIGHTS:
        return False
    down, across = _grid(shape, window)
    each = 2 * PLANES * inputs * outputs + TRANSFORM_COST * (inputs + outputs)
    cost = batch * down * across * each + READING_COST * PLANES * inputs * outputs
    return 2 * cost < batch * height * width * window[0] * window[1] * inputs * outputs


@functools.cache
def _transform_of(height: int, width: int) -> Array:
    """[planes, taps]. It conjugates, because the op correlates, and scales for the way back."""
    down, across = np.indices((height, width)).reshape(2, -1)
    angles = np.array([u * across + v * down for u, v in FREQUENCIES]) * (2 * np.pi / SIDE)
    parts = np.stack([np.cos(angles), np.sin(angles)], 1) / SIDE**2
    return parts.reshape(PLANES, -1).astype(np.float32)


def prepare(weight: Array) -> Array:
    """[panels, planes, inputs, columns]."""
    count, taps, inputs, columns = (packed := panels.packed(weight)[0]).shape
    out = permanent((count, PLANES, inputs * columns), dtypes.float32)
    transform = _transform_of(*weight.shape[3:])
    gemm(dtypes.float32)(
        out, transform, packed.reshape(count, taps, -1), NO_BIAS, count, *NO_EPILOGUE
    )
    return out.reshape(count, PLANES, inputs, columns)


class _Square:
    """A tile's rows between the two steps of a transform, for one line of channels.

    A row's spectrum has as many numbers as the row: two real frequencies, then the complex ones.
    """

    def __init__(self) -> None:
        self.memory, self.lanes = scratch(F32, SIDE * SIDE * LINE), target.host().lanes(4)

    def at(self, row: Any, column: Any, lane: Value) -> Span:
        return Span((row * SIDE + column) * LINE + lane, self.lanes)

    def each(self, *bounds: Any) -> Iterator[tuple[Any, Value]]:
        for number in loop(*bounds):
            for lane in loop(0, LINE, self.lanes):
                yield number, lane


def _to_spectrum(out: Value, pixels: Value, channels: Value) -> None:
    """`pixels` has the address of each of a tile's."""
    square = _Square()
    memory, at, lanes = square.memory, square.at, square.lanes
    for start in loop(0, channels, LINE):
        first = minimum(start, channels - LINE)  # the last line overlaps the one before

        def store(frequency: Value, lane: Value, values: Sequence[Complex]) -> None:
            to = out + 2 * frequency * channels + first + lane
            for number, part in enumerate(part for value in values for part in value):
                (to + number * channels)[Span(0, lanes)] = 0.0 if part is None else part

        for row, lane in square.each(SIDE):
            sources = [pixels[row * SIDE + i] + first + lane for i in range(SIDE)]
            for source in sources:
                prefetch(source + 2 * LINE)
            low, *middle, high = rfft([source[Span(0, lanes)] for source in sources])
            for column, part in enumerate([low.real, high.real, *(p for z in middle for p in z)]):
                memory[at(row, column, lane)] = part
        for column, lane in square.each(2):
            store(
                column * (HALF + 1), lane, rfft([memory[at(i, column, lane)] for i in range(SIDE)])
            )
        for u, lane in square.each(1, HALF):
            parts = [[memory[at(i, 2 * u + j, lane)] for j in (0, 1)] for i in range(SIDE)]
            store(2 + u * SIDE, lane, fft([Complex(*pair) for pair in parts]))


def _from_spectrum(
    pixels: Value, rows: Value, spectrum: Value, channels: Value, pitch: Value, bias: ArrayArgument
) -> None:
    square = _Square()
    memory, at, lanes = square.memory, square.at, square.lanes
    for start in loop(0, channels, LINE):
        first = minimum(start, channels - LINE)

        def load(frequency: Value, lane: Value, count: int) -> list[Complex]:
            source = spectrum + 2 * frequency * pitch + first + lane
            parts = [(source + number * pitch)[Span(0, lanes)] for number in range(2 * count)]
            return [*map(Complex, parts[::2], parts[1::2])]

        for column, lane in square.each(2):
            for row, value in enumerate(irfft(load(column * (HALF + 1), lane, HALF + 1))):
                memory[at(row, column, lane)] = value
        for u, lane in square.each(1, HALF):
            for row, z in enumerate(fft(load(2 + u * SIDE, lane, SIDE), inverse=True)):
                memory[at(row, 2 * u, lane)], memory[at(row, 2 * u + 1, lane)] = z
        for row, lane in square.each(rows):
            low, high, *parts = [memory[at(row, column, lane)] for column in range(SIDE)]
            low += bias[Span.up_to(first + lane, bias.size(0), lanes)]  # it reaches every pixel
            values = irfft([Complex(low), *map(Complex, parts[::2], parts[1::2]), Complex(high)])
            for column, value in enumerate(values[: SIDE - 3]):
                pixels[row * SIDE + column][Span(first + lane, lanes)] = value


def _multiply(
    out: ArrayArgument, x: ArrayArgument, weights: ArrayArgument, frequency: Value, count: Value
) -> None:
    """One frequency of `count` tiles. A register tile holds both parts of half as many rows."""
    tiling, inputs, outputs = Tiling(F32), x.size(2), out.size(2)
    lanes, tiles = tiling.lanes, tiling.rows // 2
    for panel in loop(weights.size(0)):
        own = weights + panel * weights.stride(0) + 2 * frequency * weights.stride(1)
        ahead = var(select(panel + 1 < weights.size(0), own + weights.stride(0), weights + 0))
        with when(panel + 1 == weights.size(0)):
            ahead += 2 * (frequency + 1) * weights.stride(1)
        for first in loop(0, count, tiles):
            numbers = [minimum(first + i, count - 1) for i in range(tiles)]
            starts = [x + n * x.stride(0) + 2 * frequency * inputs for n in numbers]
            sums = tiling.new_sums()
            for part in (0, 1):  # of the weights
                for at in loop(inputs):
                    line = own + (part * inputs + at) * tiling.columns
                    vectors = [line[Span(i * lanes, lanes)] for i in range(2)]
                    prefetch(ahead.read())
                    ahead += 4
                    for row, pair in enumerate(sums):
                        factor = starts[row // 2][(row + part) % 2 * inputs + at]
                        for total, vector in zip(pair, vectors):
                            total.set(fma(-vector if part > row % 2 else vector, factor, total))
            for row, pair in enumerate(sums):
                to = out + numbers[row // 2] * out.stride(0) + (2 * frequency + row % 2) * outputs
                for i, total in enumerate(pair):
                    to[Span(panel * tiling.columns + i * lanes, lanes)] = total


@kernel
def convolve_spectra() -> None:
    """`before` and `after` are [tiles of a chunk, planes, channels]. `spare` starts with zeros."""
    out, x, weights, bias, before, after, spare, *numbers, address, rest = arguments(
        *[FLOATS] * 7, *GEOMETRY, *EPILOGUE
    )
    geometry, epilogue = Geometry.from_numbers(numbers), epilogue_caller(out, address, rest)
    down, across = _grid([out.size(axis) for axis in range(3)], geometry.window)
    height, width = (SIDE + 1 - size for size in geometry.window)
    inputs, outputs, tiles = x.size(3), out.size(3), out.size(0) * down * across

    def corner(tile: Value) -> tuple[Value, Value, Value]:
        return tile // across // down, tile // across % down * height, tile % across * width

    def locate(image: ArrayArgument, place: Any, columns: Any, outside: Value) -> Value:
        (sample, top, left), pixels = place, scratch(pointer(F32), SIDE * SIDE)
        for i in loop(SIDE):
            for j in loop(SIDE):
                exists = is_within(top + i, image.size(1)) & is_within(left + j, image.size(2))
                pixel = (sample * image.size(1) + top + i) * image.size(2) + left + j
                own = image + pixel * image.size(3)
                pixels[i * SIDE + j] = select(exists & (j < columns), own, outside)
        return pixels

    for first in loop(0, tiles, before.size(0)):
        count = minimum(before.size(0), tiles - first)
        for tile in parallel(count, TRANSFORM_COST * inputs // 8):
            sample, top, left = corner(first + tile)
            place = sample, top - geometry.padding[0], left - geometry.padding[1]
            _to_spectrum(before + tile * before.stride(0), locate(x, place, SIDE, spare), inputs)
        for frequency in parallel(len(FREQUENCIES), count * inputs * outputs // 2):
            _multiply(after, before, weights, frequency, count)
        for tile in parallel(count, TRANSFORM_COST * outputs // 8):
            _, top, left = place = corner(first + tile)
            pixels = locate(out, place, width, spare + inputs)
            rows = minimum(height, out.size(1) - top)
            spectrum = after + tile * after.stride(0)
            _from_spectrum(pixels, rows, spectrum, outputs, after.size(2), bias)
            for row in loop(rows):
                epilogue(pixels[row * SIDE], 0, minimum(width, out.size(2) - left), outputs)


def _spectra(tiles: int, channels: int) -> Array:
    """With a gap between tiles, so that they do not share cache sets."""
    return floats(tiles, PLANES * channels + LINE)[:, :-LINE].reshape(tiles, PLANES, channels)


def convolve(
    out: Array, x: Array, weights: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    down, across = _grid(out.shape, geometry.window)
    tiles, inputs, padded = len(out) * down * across, x.shape[3], len(weights) * weights.shape[3]
    most = max(CHUNK_BYTES // (4 * PLANES * (inputs + padded)), 24)
    chunk = divide_up(divide_up(tiles, divide_up(tiles, most)), 6) * 6
    spectra, spare = (_spectra(chunk, n) for n in (inputs, padded)), np.zeros(inputs + padded, "f")
    convolve_spectra()(out, x, weights, bias, *spectra, spare, *geometry.numbers, *epilogue_args)
