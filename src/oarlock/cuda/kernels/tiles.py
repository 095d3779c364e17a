"""Products of square tiles by one block, through shared memory.

The block's threads form a square. Each holds every `SIDE`-th row and column of a tile in registers.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from oarlock.codegen.cuda_c import across_lanes, barrier, shared
from oarlock.codegen.language import Type, Value, fma, loop, var, when
from oarlock.cuda.arguments import Strided
from oarlock.cuda.teams import Combine

SIDE = 16  # threads, and the depth that is staged at a time
Tile = list[list[Any]]  # one thread's part


def tile_size(itemsize: int) -> int:
    """Three staged tiles must fit in 48 KB."""
    return 32 if itemsize == 8 else 64


class Matrix(NamedTuple):
    """The last two axes of an array, from some row on."""

    array: Strided
    leading: tuple[Value, ...]
    first: Any

    def inside(self, row: Any, column: Any) -> Iterator[Value]:
        """The element's address, if there is such an element."""
        rows, columns = self.array.shape[-2:]
        with when((self.first + row < rows) & (column < columns)):
            yield self.array.address(*self.leading, self.first + row, column)

    def read(self, row: Any, column: Any) -> Value:
        value = var(0.0, self.array.wide)
        for address in self.inside(row, column):
            value.set(address[0].to(value.type))
        return value


class Tiles:
    def __init__(self, thread: Value, type: Type) -> None:
        self.type, self.size = type, tile_size(type.size)
        self._pitch = self.size + 1  # odd, so that a column lies in different banks
        self._down, self._across = thread // SIDE, thread % SIDE
        self.rows = [self._down + n for n in range(0, self.size, SIDE)]
        self.columns = [self._across + n for n in range(0, self.size, SIDE)]
        self._left, self._right = (shared(type, SIDE * self._pitch) for _ in range(2))
        self._square = shared(type, self.size * self._pitch)

    def each(self, function: Callable[[int, int], Any]) -> Tile:
        own = range(len(self.rows))
        return [[function(i, j) for j in own] for i in own]

    def zeros(self) -> Tile:
        return self.each(lambda i, j: var(0.0, self.type))

    def along_row(self, values: list[Value], combine: Combine) -> Value:
        """From this thread's values of a row, the combination of the whole row."""
        total = values[0]
        for value in values[1:]:
            total = combine(total, value)
        return across_lanes(total, combine, SIDE)

    def _accumulate(self, totals: Tile, left: Value) -> None:
        barrier()
        for depth in loop(SIDE):
            a = [left[depth * self._pitch + row] for row in self.rows]
            b = [self._right[depth * self._pitch + column] for column in self.columns]
            self.each(lambda i, j: totals[i][j].set(fma(a[i], b[j], totals[i][j])))  # noqa: B023
        barrier()

    def dot_rows(self, a: Matrix, b: Matrix) -> Tile:
        """A tile of ``a @ b.T``."""
        totals = self.zeros()
        for start in loop(0, a.array.shape[-1], SIDE):
            for (buffer, x), row in itertools.product(
                [(self._left, a), (self._right, b)], self.rows
            ):
                buffer[self._across * self._pitch + row] = x.read(row, start + self._across)
            self._accumulate(totals, self._left)
        return totals

    def add_product(self, totals: list[Tile], tile: Tile, b: Matrix, first_column: Value) -> None:
        """Add ``tile @ b`` to tiles that lie side by side, from that column of `b` on."""
        for (i, row), (j, column) in itertools.product(*map(enumerate, (self.rows, self.columns))):
            self._square[column * self._pitch + row] = tile[i][j]
        for at, total in enumerate(totals):
            for start in loop(0, self.size, SIDE):
                for column in self.columns:
                    value = b.read(start + self._down, first_column + at * self.size + column)
                    self._right[self._down * self._pitch + column] = value
                self._accumulate(total, self._square + start * self._pitch)

    def store(
        self, totals: list[Tile], factors: list[Any], to: Matrix, first_column: Value
    ) -> None:
        """Such tiles, with each row times its factor."""
        for at, total in enumerate(totals):
            for row, values, factor in zip(self.rows, total, factors):
                for column, value in zip(self.columns, values):
                    for address in to.inside(row, first_column + at * self.size + column):
                        address[0] = value * factor
