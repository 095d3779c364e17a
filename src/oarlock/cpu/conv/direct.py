"""Convolution as a matrix product whose rows of pixels are gathered as they are needed."""

from __future__ import annotations

from typing import Any

from oarlock.codegen.language import (
    F32,
    I32,
    I64,
    Span,
    Value,
    either,
    lane_numbers,
    loop,
    minimum,
    repeat,
    select,
    var,
)
from oarlock.core.tensor import Array
from oarlock.cpu.conv import weight_gradients
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, is_within
from oarlock.cpu.gemm import panels
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.tiles import Matrix, Operands, Tiling
from oarlock.cpu.runtime import arguments, kernel

MAX_HEIGHT = 384  # pixels in one item of work


prepare, weight_gradient = panels.packed, weight_gradients.weight_gradient


def columns_for(outputs: int) -> int:
    return Tiling(F32).columns


@kernel
def convolve_directly() -> None:
    out, x, packed, bias, *numbers, address, rest = arguments(*[FLOATS] * 4, *GEOMETRY, *EPILOGUE)
    epilogue = epilogue_caller(out, address, rest)
    geometry, tiling = Geometry.from_numbers(numbers), Tiling(F32)
    groups, inputs, lanes = packed.size(0), packed.size(3), tiling.lanes
    outputs, k, line = out.size(3) // groups, packed.size(2) * inputs, x.size(2) * x.size(3)
    # A run is what lies in one piece in `x`: a tap's channels, or a whole row of the window.
    joined = (groups == 1) & (geometry.dilation[1] == 1)
    runs_across = select(joined, 1, geometry.window[1])
    run = select(joined, geometry.window[1] * inputs, inputs)

    def operands(group: Value, block: Value) -> Operands:
        def fill(strip: Value, first: Value, rows: Value, start: Value, depth: Value) -> None:
            begin = start % run, start // run % runs_across, start // run // runs_across
            for row in loop(tiling.rows):
                pixel = first + minimum(row, rows - 1)
                column, rest = pixel % out.size(2), pixel // out.size(2)
                y, image = rest % out.size(1), x + rest // out.size(1) * x.size(1) * line
                done, (offset, across, down) = var(0), map(var, begin)
                for _ in repeat(lambda: done < depth):
                    count, source_row = (
                        minimum(run - offset, depth - done),
                        geometry.source(0, y, down),
                    )
                    at = geometry.source(1, column, across) * x.size(3) + group * inputs + offset
                    source, to = image + source_row * line + at, tiling.strip_row(strip, row) + done
                    exists = is_within(source_row, x.size(1))
                    for inside in either(
                        exists & (at >= 0) & (at + ((count + lanes - 1) & -lanes) <= line)
                    ):
                        for i in loop(0, count, lanes):  # the last vector spills into the next run
                            span = Span(i, lanes)
                            if not inside:
                                low = minimum(-at - i, lanes)
                                high = select(exists, minimum(line - at - i, lanes), 0)
                                low, high = (select(n < 0, 0, n).to(I32) for n in (low, high))
                                numbers = lane_numbers(lanes)
                                span = Span(i, lanes, (numbers >= low) & (numbers < high))
                            to[Span(i, lanes)] = source[span]
                    done += count
                    offset.set(0)
                    down += (across + 1 == runs_across).to(I64)
                    across.set(select(across + 1 == runs_across, 0, across + 1))

        def panels_at(start: Value, left: Value, depth: Value, width: Value) -> tuple[Value, Any]:
            return packed + group * packed.stride(0) + left * k + start * tiling.columns, k

        c = Matrix(out + group * outputs, out.size(3), 1)
        return Operands(
            fill,
            panels_at,
            c,
            bias + group * outputs,
            minimum(bias.size(0), outputs),
            lambda start, left, *sizes: epilogue(start, group * outputs + left, *sizes),
        )

    tiling.sweep(
        groups, out.size(0) * out.size(1) * out.size(2), outputs, k, MAX_HEIGHT, False, operands
    )


def convolve(
    out: Array, x: Array, packed: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    convolve_directly()(out, x, packed, bias, *geometry.numbers, *epilogue_args)
