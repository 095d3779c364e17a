"""The parts of a matrix product: packing operands, and the register tile that multiplies them.

A block of B, `DEPTH` by `WIDTH`, is packed into panels that stay in the second-level cache. A strip
of A is packed into the first-level cache and swept across those panels. The sum for one element of
C always runs in the same order, so results do not depend on how the work is shared out. Packing
also widens, so the tile is the same for operands of any type.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.codegen.language import (
    BOOL,
    Span,
    Type,
    Value,
    Variable,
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
    transposed,
    value_of,
    var,
    when,
)
from oarlock.cpu import target
from oarlock.cpu.gemm.columns import Columns
from oarlock.cpu.gemm.cutting import Side, cut
from oarlock.cpu.runtime import ArrayArgument, parallel, workspace

DEPTH = 256
UNROLL = 4
FETCHING = 6  # packing an element takes as long as this many of its multiplications
BAND = 24  # rows of a transposed A that are packed at once, so that its cache lines are used whole
NARROW = 128  # columns, up to which a strip of A is not worth packing
ASKED = 8  # cache lines of the next block of B, for each tile


class Matrix:
    """A pointer, and the strides of its rows and columns."""

    def __init__(self, start: Value, pitch: Any, step: Any) -> None:
        self.start, self.pitch, self.step = start, pitch, step

    def at(self, row: Any, column: Any) -> Matrix:
        return Matrix(self.start + row * self.pitch + column * self.step, self.pitch, self.step)


def matrix_of(x: ArrayArgument, c: ArrayArgument, batch: Value) -> Matrix:
    """The matrix of `x` for one position in the leading axes of `c`."""
    start, rest = var(x + 0), var(batch)
    for back in loop(3, x.ndim() + 1):
        size = c.size(c.ndim() - back)
        start += select(x.size(x.ndim() - back) == 1, 0, rest % size * x.stride(x.ndim() - back))
        rest.set(rest // size)
    return Matrix(start.read(), x.stride(-2), x.stride(-1))


class Operands(NamedTuple):
    """How `Tiling.sweep` reaches one product of a batch."""

    fill: Callable[..., None]  # (strip, row, rows, start, depth) packs a strip of A
    panels: Callable[..., tuple[Value, Any]]  # (start, left, depth, width) gives B's, and a depth
    c: Matrix
    bias: Value
    bias_size: Value  # 0 for none
    epilogue: Callable[..., None]  # (start, left, rows, width) runs on each finished strip
    a: Matrix | None = None  # to be prefetched
    b: Matrix | None = None
    depth: Value | None = None  # if it is less than that of the other products


class Tiling:
    def __init__(self, type: Type) -> None:
        host = target.host()
        self.type, self.lanes = type, host.lanes(type.size)
        self.rows = 12 if host.registers >= 32 else 6  # the sums take three quarters of them
        self.columns = 2 * self.lanes
        self.width = 1024 // type.size  # so a block of B has 256 KB

    def new_strip(self, rows: int = 0) -> Value:
        return scratch(
            self.type, divide_up(rows or self.rows, self.lanes) * self.lanes * (DEPTH + self.lanes)
        )

    def strip_row(self, strip: Value, row: Any) -> Value:
        """The pitch is not a power of two, which would share cache sets."""
        return strip + row * (DEPTH + self.lanes)

    def pack_strip(self, strip: Value, a: Matrix, rows: Value, depth: Value) -> None:
        height = divide_up(rows, self.rows) * self.rows
        self._pack(lambda r, c: self.strip_row(strip, r) + c, a, rows, depth, height, depth)

    def in_block(self, block: Value, row: Any, column: Any) -> Value:
        within = column & (self.columns - 1)
        return block + (column - within) * DEPTH + row * self.columns + within

    def pack_block(self, block: Value, b: Matrix, depth: Value, width: Value) -> None:
        place = functools.partial(self.in_block, block)
        self._pack(place, b, depth, width, depth, (width + self.columns - 1) & -self.columns)

    def pack_columns(
        self, block: Value, b: Columns, top: Value, left: Value, depth: Value, width: Value
    ) -> None:
        place, padded = functools.partial(self.in_block, block), width + self.columns - 1
        self._turn(place, b, top, left, depth, depth, padded & -self.columns)

    def _turn(
        self,
        place: Callable[[Any, Any], Value],
        x: Columns,
        top: Any,
        left: Any,
        rows: Value,
        height: Any,
        width: Value,
    ) -> None:
        """`_pack`, by squares that are transposed in registers."""
        lanes = self.lanes
        for column in loop(0, width, lanes):
            for row in loop(0, height, lanes):
                read = x.reader(self.type, left + column, lanes, top + row)
                for full in either(row + lanes <= rows):
                    at = top + row
                    span = Span(at, lanes) if full else Span.up_to(at, top + rows, lanes)
                    for i, vector in enumerate(transposed(read(span))):
                        place(row + i, column)[Span(0, lanes)] = vector

    def _pack(
        self,
        place: Callable[[Any, Any], Value],
        x: Matrix,
        rows: Value,
        columns: Value,
        height: Any,
        width: Value,
    ) -> None:
        """Copy `x` and fill it up to `height` by `width` with numbers that no result uses."""
        lanes = self.lanes
        with when(x.step == 1):
            whole = columns & -lanes
            for row in loop(height):
                source = x.start + minimum(row, rows - 1) * x.pitch
                for column in loop(0, whole, lanes):
                    place(row, column)[Span(0, lanes)] = source[Span(column, lanes)]
                for column in loop(whole, width, lanes):
                    place(row, column)[Span(0, lanes)] = source[Span.up_to(column, columns, lanes)]
        with when((x.step != 1) & (x.pitch == 1)):
            self._turn(place, Columns(x.start, x.step, columns), 0, 0, rows, height, width)
        with when((x.step != 1) & (x.pitch != 1)):
            for row in loop(height):
                for column in loop(width):
                    place(row, column)[0] = x.at(
                        minimum(row, rows - 1), minimum(column, columns - 1)
                    ).start[0]

    def new_sums(self) -> list[list[Variable]]:
        return [
            [var(0.0, self.type.vector(self.lanes)) for _ in range(2)] for _ in range(self.rows)
        ]

    def multiply(
        self, sums: list[list[Variable]], rows: list[Value], panel: Value, depth: Value
    ) -> None:
        """Add the products of `depth` elements from each row with a panel of B."""

        def step(at: Value) -> None:
            vectors = [
                panel[Span(at * self.columns + i * self.lanes, self.lanes)] for i in range(2)
            ]
            for row, pair in zip(rows, sums):
                factor = row[at]
                for total, vector in zip(pair, vectors):
                    total.set(fma(factor, vector, total))

        bulk = depth & -UNROLL
        for at in loop(0, bulk, UNROLL):
            for i in range(UNROLL):
                step(at + i)
        for at in loop(bulk, depth):
            step(at)

    def store(
        self, sums: list[list[Variable]], c: Matrix, base: Matrix, rows: Value, columns: Value
    ) -> None:
        """``c = base + sums``, for those rows and columns of the tile that exist."""
        lanes = self.lanes
        for full in either((rows >= self.rows) & (columns >= self.columns)):
            spill = Matrix(scratch(self.type, self.rows * self.columns), self.columns, 1)
            for row, pair in enumerate(sums):
                for i, total in enumerate(pair):
                    span = Span(i * lanes, lanes)
                    if full:
                        c.at(row, 0).start[span] = total + base.at(row, 0).start[span]
                    else:
                        spill.at(row, 0).start[span] = total
            if not full:
                for line in loop(minimum(rows, self.rows)):
                    to, old, new = (m.at(line, 0).start for m in (c, base, spill))
                    for span in spans(minimum(columns, self.columns), lanes):
                        to[span] = old[span] + new[span]

    def sweep(
        self,
        batches: Value,
        m: Value,
        n: Value,
        k: Value,
        max_height: int,
        packs: bool,
        operands_of: Callable[[Value, Value], Operands],
    ) -> None:
        """A batch of products of [m, k] and [k, n], on all threads.

        `operands_of` gets a position in the batch and, if it `packs` B, room for a block of that.
        """
        rows = Side(m, self.rows, max_height, FETCHING)
        columns = Side(n, self.columns, self.width, FETCHING * packs + 1, is_strided=packs)
        height, breadth = cut(batches, rows, columns)
        down, across = divide_up(m, height), divide_up(n, breadth)
        for item in parallel(batches * down * across, height * breadth * (k + 16) // 8):
            top, left = item // across % down * height, item % across * breadth
            width, bottom = minimum(breadth, n - left), minimum(top + height, m)
            room = ((width + self.columns - 1) & -self.columns) * DEPTH if packs else 0
            for block in workspace(self.type, room):
                operands = operands_of(item // across // down, block)
                depth = k if operands.depth is None else operands.depth
                self._block(operands, top, bottom, left, width, depth)

    def _asker(self, b: Matrix | None, top: Value, left: Value) -> Callable[[], None]:
        """Each call asks for a few more cache lines of the block at that corner."""
        if b is None:
            return lambda: None
        corner, size, done = b.at(top, left).start, b.start.type.element.size, var(0)
        apart, run = maximum(b.pitch, b.step), DEPTH * size // (64 * ASKED) or 1

        def ask() -> None:
            with when(done < DEPTH * run):
                line = corner + done // run * apart + done % run * (64 * ASKED // size)
                for i in range(ASKED):
                    prefetch(line + i * 64 // size)
                done.set(done + 1)

        return ask

    def _block(
        self, operands: Operands, top: Value, bottom: Value, left: Value, width: Value, k: Value
    ) -> None:
        strip, bias = self.new_strip(BAND), scratch(self.type, self.width)
        a = operands.a
        band = self.rows if a is None else select(a.step == 1, self.rows, BAND)
        in_place = value_of(False, BOOL)
        if a is not None and a.start.type == strip.type:
            in_place = (a.step == 1) & (width <= NARROW)
        for at in loop(0, width, self.lanes):
            bias[Span(at, self.lanes)] = operands.bias[
                Span.up_to(left + at, operands.bias_size, self.lanes)
            ]
        part = divide_up(divide_up(k, divide_up(k, DEPTH)), self.lanes) * self.lanes  # evenly cut
        for start in loop(0, k, part):
            depth = minimum(part, k - start)
            panels, panel_depth = operands.panels(start, left, depth, width)
            ask = self._asker(
                operands.b,
                select(start + depth < k, start + depth, 0),
                left + select(start + depth < k, 0, width),
            )
            for row in loop(top, bottom, self.rows):
                within = (row - top) % band
                with when((within == 0) & ~in_place):
                    operands.fill(strip, row, minimum(band, bottom - row), start, depth)
                lines = [self.strip_row(strip, within + line) for line in range(self.rows)]
                if a is not None and a.start.type == strip.type:
                    own = [
                        a.at(minimum(row + i, bottom - 1), start).start for i in range(self.rows)
                    ]
                    lines = [select(in_place, *pair) for pair in zip(own, lines)]
                for column in loop(0, width, self.columns):
                    c = Matrix(operands.c.at(row, left + column).start, operands.c.pitch, 1)
                    for line in range(self.rows):
                        prefetch(c.at(line, 0).start)
                    if a is not None:  # the next strip, or a part of the next band
                        ahead = column * (DEPTH // self.width)
                        part = (ahead + within * DEPTH // self.rows) * self.rows // BAND
                        first = select(
                            a.step == 1,
                            a.at(row + self.rows, start + ahead).start,
                            a.at(row - within + 2 * BAND - 1, start + part).start,
                        )
                        for line in range(self.rows):
                            prefetch(first + line * select(a.step == 1, a.pitch, a.step))
                    ask()
                    sums = self.new_sums()
                    self.multiply(sums, lines, panels + column * panel_depth, depth)
                    first = start == 0
                    base = Matrix(
                        select(first, bias + column, c.start), select(first, 0, c.pitch), 1
                    )
                    self.store(sums, c, base, bottom - row, width - column)
                with when(start + depth == k):
                    rows = minimum(self.rows, bottom - row)
                    operands.epilogue(operands.c.at(row, left).start, left, rows, width)
