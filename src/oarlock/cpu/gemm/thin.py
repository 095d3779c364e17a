"""Products of a few rows, which memory bounds: B is read once, where it lies, in its own type."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    I64,
    Span,
    Type,
    Value,
    divide_up,
    either,
    fma,
    fold,
    loop,
    maximum,
    minimum,
    pointer,
    prefetch,
    scratch,
    select,
    spans,
    var,
    when,
)
from oarlock.core.dtypes import DType, widened
from oarlock.cpu import read_ahead, target, threads
from oarlock.cpu.gemm.tiles import Matrix, matrix_of
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel, workspace

MAX_ROWS = 8
MAX_SUMS = 8192  # that wait in the first-level cache while rows of B pass
TOGETHER = 4  # rows of B that are read side by side
SLICE, MAX_SLICES = 1 << 17, 8  # elements of B in a slice of its depth
STREAMS, SHARE = 4, 128  # columns of B that are read side by side, and those in an item of work
LINE, AHEAD = 64, 512  # bytes


def rows_at_once(rows: int) -> int:
    """For `by_columns`, whose registers hold three rows."""
    return divide_up(rows, divide_up(rows, 3))


def streams(item: Value, count: Value) -> Iterator[list[Value]]:
    """The numbers of an item's lines, a few at a time. Each of those runs on through memory."""
    first = item * SHARE
    gap = divide_up(minimum(SHARE, count - first), STREAMS)
    for at in loop(first, first + gap):
        yield [minimum(at + i * gap, count - 1) for i in range(STREAMS)]


def bias_at(bias: ArrayArgument, column: Value, type: Type) -> Value:
    shift = var(0.0, type)
    with when(bias.size(0) > 0):
        shift.set(bias[column].to(type))
    return shift.read()


def _by_lines(stop: Value, lanes: int, ahead: list[Value], add: Callable[[Span], None]) -> None:
    """Call `add` on vectors, and ask for each cache line at the same place in those `ahead`."""
    line = max(LINE // ahead[0].type.element.size, lanes)
    bulk = stop & -line
    for at in loop(0, bulk, line):
        for address in ahead:
            prefetch(address + at)
        for span in [Span(at + offset, lanes) for offset in range(0, line, lanes)]:
            add(span)
    for span in spans(stop, lanes, bulk):
        add(span)


def _arguments(dtype: DType) -> list[Any]:
    _, _, b, _, _ = found = arguments(*[pointer(type_of(dtype))] * 4, I64)
    read_ahead.note(b, select(b.ndim() == 2, b.size(-2) * b.size(-1) * dtype.itemsize, 0))
    return found


@kernel
def by_columns(dtype: DType, rows: int) -> None:
    """``c = a @ b + bias``. The rows of A and the columns of B are contiguous."""
    c, a, b, bias, batches = _arguments(dtype)
    type, m, n, k = type_of(widened(dtype)), c.size(-2), c.size(-1), a.size(-1)
    lanes, across = target.host().lanes(type.size), divide_up(n, SHARE)
    items = parallel(batches * across, k * minimum(n, SHARE))
    for item, wide in ((i, room) for i in items for room in workspace(type, m * k)):
        z, x, y = (matrix_of(array, c, item // across) for array in (c, a, b))
        for row in loop(m):
            for span in spans(k, lanes):
                (wide + row * k)[span] = x.at(row, 0).start[span]
        for columns in streams(item % across, n):
            lines = [y.at(0, column).start for column in columns]
            for top in loop(0, m, rows):
                numbers = [minimum(top + i, m - 1) for i in range(rows)]
                sums = [[var(0.0, type.vector(lanes)) for _ in lines] for _ in numbers]

                def add(span: Span) -> None:
                    vectors = [line[span].to(type) for line in lines]
                    for number, totals in zip(numbers, sums):
                        factor = (wide + number * k)[span]
                        for total, vector in zip(totals, vectors):
                            total.set(fma(factor, vector, total))

                _by_lines(k, lanes, [line + AHEAD // dtype.itemsize for line in lines], add)
                for i, column in enumerate(columns):
                    shift = bias_at(bias, column, type)
                    for number, totals in zip(numbers, sums):
                        z.at(number, column).start[0] = fold(totals[i].read(), operator.add) + shift


@kernel
def by_rows(dtype: DType, rows: int) -> None:
    """The same for exactly that many rows of A, where the rows of B are contiguous.

    A large B is cut across its depth, so that each thread reads long runs of memory.
    """
    c, a, b, bias, batches = _arguments(dtype)
    type, n, k = type_of(widened(dtype)), c.size(-1), a.size(-1)
    lanes, most = target.host().lanes(type.size), MAX_SUMS * 4 // type.size // rows & -64
    slices = select(batches > 1, 1, minimum(maximum(k * minimum(n, most) // SLICE, 1), MAX_SLICES))
    depth, parts = divide_up(k, slices * TOGETHER) * TOGETHER, divide_up(n, most)
    parts = maximum(parts, divide_up(threads.wanted(), batches * slices))
    width = divide_up(n, parts * 64) * 64
    across, slices = divide_up(n, width), divide_up(k, depth)
    for partial in workspace(type, select(slices > 1, slices * rows * n, 0)):
        for item in parallel(batches * slices * across, depth * minimum(n, width)):
            z, x, y = (matrix_of(array, c, item // across // slices) for array in (c, a, b))
            left, number = item % across * width, item // across % slices
            count, top = minimum(width, n - left), number * depth
            running = [scratch(type, most + lanes) for _ in range(rows)]
            biased = select(number == 0, bias.size(0), 0)
            for at in loop(0, count, lanes):
                for totals in running:
                    totals[Span(at, lanes)] = bias[Span.up_to(left + at, biased, lanes)]
            _add_rows(running, x.at(0, top), y.at(top, left), minimum(depth, k - top), count)
            for is_cut in either(slices > 1):
                to = Matrix(partial + number * rows * n, n, 1) if is_cut else z
                for span in spans(count, lanes):
                    for row, totals in enumerate(running):
                        to.at(row, left).start[span] = totals[span]
        with when(slices > 1):
            for span in spans(rows * n, lanes):
                total = var(partial[span])
                for number in loop(1, slices):
                    total += (partial + number * rows * n)[span]
                c[span] = total.read()


def _add_rows(running: list[Value], a: Matrix, b: Matrix, depth: Value, count: Value) -> None:
    type = running[0].type.element
    lanes, factors = target.host().lanes(type.size), scratch(type, len(running) * TOGETHER)
    gap = depth // TOGETHER
    for first, last, size in ((0, gap, TOGETHER), (gap * TOGETHER, depth, 1)):
        for start in loop(first, last):
            numbers = [start + i * gap for i in range(size)]
            for row in range(len(running)):
                for i, number in enumerate(numbers):
                    factors[row * size + i] = a.at(row, number).start[0]
            lines = [b.at(number, 0).start for number in numbers]

            def add(span: Span) -> None:
                vectors, own = [line[span].to(type) for line in lines], Span(span.start, lanes)
                for row, totals in enumerate(running):
                    total = totals[own]
                    for i, vector in enumerate(vectors):
                        total = fma(factors[row * size + i], vector, total)
                    totals[own] = total

            _by_lines(
                count, lanes, [line + AHEAD // b.start.type.element.size for line in lines], add
            )
