"""A product of a few rows that are read where they lie, for operands that are already in cache."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.codegen.language import F32, Span, Value, either, fma, loop, minimum, var
from oarlock.cpu import target


@functools.cache
def tile_for(outputs: int) -> tuple[int, int]:
    """The rows and the vectors of outputs that are summed in registers, wasting the fewest."""
    host = target.host()
    tiles = [(8, 3), (6, 4), (8, 2)] if host.registers >= 32 else [(6, 2), (4, 3)]
    if outputs <= host.lanes(4):
        return 8, 1
    return min(tiles, key=lambda tile: -outputs % (tile[1] * host.lanes(4)))


class Strip(NamedTuple):
    """The rows of the first operand and of the result. Those after the `last` repeat it."""

    starts: list[Value]
    offset: Callable[[Value], Value]  # of an element in a row of the operand
    results: Value
    pitch: Any
    last: Any

    def result(self, row: int) -> Value:
        return self.results + minimum(row, self.last) * self.pitch


Line = Callable[[Value, Value], Value]  # the second operand at (first column of a tile, depth)


def in_panels(weights: Value, depth: Value, vectors: int) -> Line:
    return lambda left, at: weights + left * depth + at * (vectors * target.host().lanes(4))


def multiply(
    strip: Strip,
    line: Line,
    depth: Value,
    outputs: Value,
    vectors: int,
    initial: Callable[[int, Value], Any] = lambda row, column: 0.0,
) -> None:
    """Store ``initial + strip @ second``. The second operand is read in whole tiles."""
    lanes = target.host().lanes(4)
    for left in loop(0, outputs, vectors * lanes):
        lefts, rows = [left + i * lanes for i in range(vectors)], range(len(strip.starts))
        sums = [[var(initial(row, at), F32.vector(lanes)) for at in lefts] for row in rows]
        for at in loop(depth):
            second, offset = line(left, at), strip.offset(at)
            weights = [second[Span(i * lanes, lanes)] for i in range(vectors)]
            for start, totals in zip(strip.starts, sums):
                factor = start[offset]
                for total, weight in zip(totals, weights):
                    total.set(fma(factor, weight, total))
        for whole in either(left + vectors * lanes <= outputs):
            places = [Span(at, lanes) if whole else Span.up_to(at, outputs, lanes) for at in lefts]
            for row, totals in enumerate(sums):
                for place, total in zip(places, totals):
                    strip.result(row)[place] = total
