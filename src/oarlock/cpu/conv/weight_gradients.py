"""The gradient of a convolution's weight, as a product that gathers windows as it packs them."""

from __future__ import annotations

from typing import Any

from oarlock.codegen.language import (
    F32,
    I32,
    I64,
    Span,
    Value,
    divide_up,
    either,
    lane_numbers,
    loop,
    maximum,
    minimum,
    scratch,
    select,
    value_of,
    var,
)
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, floats, is_within
from oarlock.cpu.gemm.cutting import depth_of_parts
from oarlock.cpu.gemm.matmul import MAX_HEIGHT, sum_of_parts
from oarlock.cpu.gemm.tiles import DEPTH, Matrix, Operands, Tiling
from oarlock.cpu.runtime import arguments, kernel


@kernel
def correlate() -> None:
    """`out` is [parts, groups, outputs, window's rows, runs in a row, run], in whole vectors.

    A run is what lies in one piece in `x`. Each part sums over its `share` of the pixels of `y`.
    """
    out, x, y, share, *numbers = arguments(FLOATS, FLOATS, FLOATS, I64, *GEOMETRY)
    geometry, tiling = Geometry.from_numbers(numbers), Tiling(F32)
    groups, outputs, runs, run, lanes = *map(out.size, (1, 2, 4, 5)), tiling.lanes
    columns, line = out.size(3) * runs * run, x.size(2) * x.size(3)
    pixels = y.size(0) * y.size(1) * y.size(2)

    def operands(batch: Value, block: Value) -> Operands:
        first, group = batch // groups * share, batch % groups
        grads = Matrix(y + first * y.size(3) + group * outputs, 1, y.size(3))

        def fill(strip: Value, row: Value, rows: Value, start: Value, depth: Value) -> None:
            tiling.pack_strip(strip, grads.at(row, start), rows, depth)

        def panels(start: Value, left: Value, depth: Value, width: Value) -> tuple[Value, Any]:
            vectors = divide_up(width, tiling.columns) * (tiling.columns // lanes)
            downs, offsets = (scratch(I64, tiling.width // lanes) for _ in range(2))
            for number in loop(vectors):
                at = minimum(left + number * lanes, columns - lanes)
                downs[number] = at // run // runs * geometry.dilation[0]
                tap = at // run % runs * geometry.dilation[1] * x.size(3)
                offsets[number] = tap + group * (x.size(3) // groups) + at % run
            column, rest = var((first + start) % y.size(2)), (first + start) // y.size(2)
            row, image = var(rest % y.size(1)), var(x + rest // y.size(1) * x.size(1) * line)
            for pixel in loop(depth):
                top, corner = geometry.source(0, row, 0), geometry.source(1, column, 0) * x.size(3)
                for number in loop(vectors):
                    down, at = top + downs[number], corner + offsets[number]
                    to, exists = (
                        tiling.in_block(block, pixel, number * lanes),
                        is_within(down, x.size(1)),
                    )
                    for inside in either(exists & (at >= 0) & (at + lanes <= line)):
                        span = Span(at, lanes) if inside else _masked(at, line, exists)
                        to[Span(0, lanes)] = (image + down * line)[span]
                row_ends = column + 1 == y.size(2)
                image_ends = row_ends & (row + 1 == y.size(1))
                column.set(select(row_ends, 0, column + 1))
                row.set(select(image_ends, 0, row + row_ends.to(I64)))
                image += select(image_ends, x.size(1) * line, 0)
            return block, DEPTH

        c = Matrix(out + batch * outputs * columns, columns, 1)
        depth = minimum(share, pixels - first)
        return Operands(
            fill, panels, c, x, value_of(0, I64), lambda *block: None, grads, depth=depth
        )

    tiling.sweep(out.size(0) * groups, outputs, columns, share, MAX_HEIGHT, True, operands)


def _masked(at: Value, line: Value, exists: Value) -> Span:
    lanes = target.host().lanes(4)
    low, high = (minimum(maximum(n, 0), lanes).to(I32) for n in (-at, select(exists, line - at, 0)))
    return Span(at, lanes, (lane_numbers(lanes) >= low) & (lane_numbers(lanes) < high))


def weight_gradient(x: Array, y: Array, groups: int, geometry: Geometry) -> Array:
    """As [outputs, inputs, height, width], with any strides."""
    inputs, lanes, (down, across) = x.shape[3] // groups, target.host().lanes(4), geometry.window
    runs = 1 if groups == 1 and geometry.dilation[1] == 1 else across
    run, pixels = across // runs * inputs, y.size // y.shape[3]
    shape = groups, y.shape[3] // groups, down, runs, divide_up(run, lanes) * lanes
    share = depth_of_parts(y.shape[3] * down * runs * shape[-1], pixels)
    correlate()(parts := floats(divide_up(pixels, share), *shape), x, y, share, *geometry.numbers)
    return sum_of_parts(parts)[..., :run].reshape(-1, down, across, inputs).transpose(0, 3, 1, 2)
