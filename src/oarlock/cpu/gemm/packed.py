"""Rows times a float32 weight that is packed already: linear layers and pointwise convolutions.

The rows are read where they lie. A block of the weight stays in the second-level cache while strips
of rows pass over it, and each strip asks for a part of the next block and for the next strip. So
neither operand is waited for, even when the weight comes from memory and the rows are few.
"""

from __future__ import annotations

from typing import Any

from oarlock.codegen.language import (
    F32,
    I64,
    Span,
    Value,
    divide_up,
    either,
    fma,
    loop,
    maximum,
    minimum,
    prefetch,
    scratch,
    select,
    spans,
    var,
    when,
)
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS
from oarlock.cpu.gemm import panels
from oarlock.cpu.gemm.cutting import Side, finer
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.strips import tile_for
from oarlock.cpu.runtime import arguments, kernel, parallel

MAX_DEPTH = 512  # that is summed in registers
BLOCK = 32 << 10  # elements of the weight
MAX_WIDTH = 512  # of a block
HEIGHT = 96  # rows of an item of work, unless they are short
ITEM_WORK = 1 << 19  # multiplications
EPILOGUE_SIZE = 2048  # elements that it gets at once, if the rows are short
UNROLL = 4
LINE = 16  # floats in a cache line


def columns_for(outputs: int) -> int:
    return tile_for(outputs)[1] * target.host().lanes(4)


def prepare(weight: Array, least: float = panels.SMALLEST_NORMAL) -> Array:
    """From [groups, outputs, inputs, height, width]."""
    return panels.packed(weight, columns_for(weight.shape[1]), least)


def _accumulate(
    sums: list[list[Any]],
    rows: list[Value],
    lines: list[Value],
    step: int,
    depth: Value,
    *ahead: Any,
) -> None:
    """`lines` has where each vector of the weight starts. `ahead` is fetched, a line in a turn."""
    lanes, is_thin = target.host().lanes(4), len(rows) <= 2  # then memory alone sets the pace
    bulk: Any = 0 if is_thin else depth & -UNROLL

    def add(at: Value) -> None:
        vectors = [line[Span(at * step, lanes)] for line in lines]
        for row, totals in zip(rows, sums):
            factor = row[at]
            for total, vector in zip(totals, vectors):
                total.set(fma(factor, vector, total))

    for at in () if is_thin else loop(0, bulk, UNROLL):
        for i in range(UNROLL):
            add(at + i)
            if i < len(ahead):
                prefetch(ahead[i] + at * (LINE // UNROLL))
    for at in loop(bulk, depth):
        add(at)


@kernel
def multiply_packed(rows: int, vectors: int, together: int) -> None:
    """`c` is row-major, and each row of `a` is contiguous. A tile has `together` panels."""
    c, a, packed, bias, *rest = arguments(*[FLOATS] * 4, *EPILOGUE)
    epilogue, lanes = epilogue_caller(c, *rest), target.host().lanes(4)
    m, n, k, pitch, columns = c.size(0), c.size(1), a.size(1), a.stride(0), vectors * lanes
    tile = columns * together
    part = divide_up(divide_up(k, divide_up(k, MAX_DEPTH)), UNROLL) * UNROLL
    width = maximum(minimum(BLOCK // part, MAX_WIDTH) // tile, 1) * tile
    width = divide_up(divide_up(n, divide_up(n, width)), tile) * tile  # evenly cut
    height = maximum(HEIGHT, ITEM_WORK // (width * k))
    down = maximum((m + height // 2) // height, 1)
    height = divide_up(divide_up(m, down), rows) * rows
    height, width = finer(Side(m, rows, height, 1), Side(n, tile, width, 4))
    across = divide_up(n, width)
    batch = maximum(EPILOGUE_SIZE // (width * rows), 1) * rows
    shifts = range(columns, tile, columns)
    for item in parallel(divide_up(m, height) * across, (height + 8) * width * (k + 16) // 8):
        top, left = item // across * height, item % across * width
        bottom, right = minimum(top + height, m), minimum(left + width, n)
        first = scratch(F32, MAX_WIDTH + 2 * tile) - left
        for at in loop(left, left + width, lanes):
            first[Span(at, lanes)] = bias[Span.up_to(at, bias.size(0), lanes)]
        for start in loop(0, k, part):
            depth, done = minimum(part, k - start), var(top)
            is_last = start + depth == k
            sideways = select(right < n, width, -left) * k  # to the next item's block
            onward = select(is_last, sideways - start * columns, depth * columns)
            for row in loop(top, bottom, rows):
                lines = [minimum(row + i, m - 1) for i in range(rows)]
                starts = [a + line * pitch + start for line in lines]
                share = (row - top) // rows * depth * (LINE // UNROLL)
                later = select(share < depth * columns, onward + share, 0)
                following = var(a + (row + rows) * pitch + start)
                for column in loop(left, right, tile):
                    own = packed + column * k + start * columns
                    each = [own, *(select(column + at < n, own + at * k, own) for at in shifts)]
                    weights = [panel + i * lanes for panel in each for i in range(vectors)]
                    results = [c + line * n + column for line in lines]
                    for result in results:
                        prefetch(result)
                    sums = [[var(0.0, F32.vector(lanes)) for _ in weights] for _ in lines]
                    _accumulate(
                        sums, starts, weights, columns, depth, own + later, following.read()
                    )
                    following += select(depth == pitch, depth * (LINE // UNROLL), pitch)
                    bases = [select(start == 0, first + column, result) for result in results]
                    _store(sums, results, bases, bottom - row, n - column)
                end = minimum(row + rows, bottom)
                with when(is_last & ((end - done >= batch) | (end == bottom))):
                    epilogue(c + done * n + left, left, end - done, right - left)
                    done.set(end)


def _store(
    sums: list[list[Any]], results: list[Value], bases: list[Value], rows: Value, columns: Value
) -> None:
    """``results = bases + sums``, for the rows and columns that exist."""
    lanes = target.host().lanes(4)
    width = len(sums[0]) * lanes
    for whole in either((rows >= len(sums)) & (columns >= width)):
        spill = scratch(F32, len(sums) * width)
        for row, totals in enumerate(sums):
            for i, total in enumerate(totals):
                if whole:
                    span = Span(i * lanes, lanes)
                    results[row][span] = total + bases[row][span]
                else:
                    spill[Span(row * width + i * lanes, lanes)] = total
        if not whole:
            for line in loop(minimum(rows, len(sums))):
                to, base = (own[0] + line * _pitch(own) for own in (results, bases))
                for span in spans(minimum(columns, width), lanes):
                    to[span] = (spill + line * width)[span] + base[span]


def _pitch(rows: list[Value]) -> Any:
    return (rows[1].view(I64) - rows[0].view(I64)) >> 2 if len(rows) > 1 else 0


def multiply(c: Array, a: Array, packed: Array, bias: Array, epilogue_args: Any) -> None:
    """``c = a @ weight + bias``. One or two rows take several panels, to fill the registers."""
    rows, vectors = tile_for(c.shape[1])
    together = 1 if len(c) > 2 else max(8 // (len(c) * vectors), 1)
    function = multiply_packed(rows if len(c) > 2 else len(c), vectors, together)
    function(c, a, packed, bias, *epilogue_args)
