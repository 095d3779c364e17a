"""Threads that work on a row together, for reductions, softmax and norms.

Some axes of a shape are its rows, and the others lie along each row. A long row is cut into parts,
each for one team. The order of a sum follows the layout alone.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.codegen.cuda_c import WARP, across_lanes, barrier, shared
from oarlock.codegen.language import Value, divide_up, loop, minimum, select, var, when
from oarlock.cuda.launch import BLOCK, LAYOUTS_KEPT, Layout, layout, offsets, steps_of

BUSY = 1 << 18  # threads that fill a large GPU
LONG = 128  # terms for one thread, above which a second launch is worth more threads
LONGEST = 1024  # terms that one thread adds in a row, which bounds the rounding error
Combine = Callable[[Value, Value], Value]


class Team(NamedTuple):
    """Neighbouring threads read neighbouring elements: of one row, or else of several."""

    lanes: int  # threads for one row
    rows: int  # in a block
    along_rows: bool

    @property
    def threads(self) -> int:
        return self.lanes * self.rows

    def combined(self, thread: Value, x: Value, combine: Combine = operator.add) -> Value:
        """For every member, the combination of all members' values. Not for use in a loop."""
        if self.lanes == 1:
            return x.read()
        if self.along_rows:
            x = across_lanes(x, combine)
            if self.lanes == WARP:
                return x
            warps = shared(x.type, self.lanes // WARP)
            with when(thread % WARP == 0):
                warps[thread // WARP] = x
            barrier()
            return functools.reduce(combine, [warps[n] for n in range(self.lanes // WARP)])
        everyone = shared(x.type, self.threads)
        everyone[thread] = x
        barrier()
        total = var(everyone[thread % self.rows])
        for at in loop(thread % self.rows + self.rows, self.threads, self.rows):
            total.set(combine(total.read(), everyone[at]))
        return total.read()


WHOLE_BLOCK = Team(BLOCK, 1, True)


class Rows(NamedTuple):
    outer: Layout
    inner: Layout
    parts: Any
    part_length: Any


class Division(NamedTuple):
    blocks: int
    team: Team
    rows: Rows

    def launch(self, kernel: Callable[..., None], *arguments: Any, **constants: Any) -> None:
        """A `per_block` kernel, which takes the rows first and the team as a constant."""
        kernel(self.blocks, self.team.threads, self.rows, *arguments, team=self.team, **constants)


def _team(rows: int, length: int, is_dense: bool) -> Team:
    if length < WARP // 2 or (not is_dense and length <= LONG and rows >= WARP):
        return Team(1, BLOCK, False)
    if is_dense or rows < WARP:
        return Team(WARP, BLOCK // WARP, True) if length <= WARP * WARP else WHOLE_BLOCK
    return Team(WARP, WARP, False)


@functools.lru_cache(LAYOUTS_KEPT)
def _divided(shapes: Any, strides: Any, axes: tuple[int, ...], whole: bool) -> Division:
    shape = np.broadcast_shapes(*shapes)
    outer, inner = (
        layout(tuple(shape[a] for a in part), tuple(tuple(s[a] for a in part) for s in strides))
        for part in ([a for a in range(len(shape)) if a not in axes], axes)
    )
    is_dense = abs(inner.words[2 * inner.rank - 2]) == 1  # the first operand's last stride
    team = _team(outer.size, inner.size, is_dense)
    blocks, terms = divide_up(outer.size, team.rows), divide_up(inner.size, team.lanes)
    parts = 1
    if blocks and terms > LONG and not whole:
        filling = min(BUSY // (blocks * team.threads), terms // WARP)
        parts = max(filling, divide_up(terms, LONGEST))
    each = max(divide_up(inner.size, parts), 1)
    parts = max(divide_up(inner.size, each), 1)
    return Division(blocks * parts, team, Rows(outer, inner, parts, each))


def divided(xs: Sequence[Any], axes: tuple[int, ...], whole: bool = False) -> Division:
    """For arrays that broadcast, with rows along `axes`. With `whole`, no row is cut."""
    rank = max(x.ndim for x in xs)
    shapes, strides = tuple([x.shape for x in xs]), tuple([steps_of(x, rank) for x in xs])
    return _divided(shapes, strides, axes, whole)


class Member:
    """In a kernel: one thread's share. A thread past the last row has no elements."""

    def __init__(self, block: Value, thread: Value, rows: Rows, team: Team) -> None:
        self._thread, self._rows, self._team = thread, rows, team
        if team.along_rows:
            row, self.lane = thread // team.lanes, thread % team.lanes
        else:
            row, self.lane = thread % team.rows, thread // team.rows
        row, self.part = block // rows.parts * team.rows + row, block % rows.parts
        exists, self.row = row < rows.outer.size, minimum(row, rows.outer.size - 1)
        self.leads = exists & (self.lane == 0)
        self.slot = self.row * rows.parts + self.part  # for a result of its part
        self._first = self.part * rows.part_length
        self._stop = select(exists, self._first + self.length_of(self.part), 0)

    def length_of(self, part: Value) -> Value:
        rows = self._rows
        return minimum(rows.part_length, rows.inner.size - part * rows.part_length)

    def elements(self, xs: Sequence[Value]) -> Iterator[list[Value]]:
        """The addresses of its elements, in the arrays that were `divided`."""
        outer, inner, _, _ = self._rows
        starts = offsets(self.row, outer.words, outer.rank)
        for at in loop(self._first + self.lane, self._stop, self._team.lanes):
            within = offsets(at, inner.words, inner.rank)
            yield [x + (start + offset) for x, start, offset in zip(xs, starts, within)]

    def parts(self) -> Iterator[tuple[Value, Value]]:
        """Its share of the row's parts, and their slots."""
        for part in loop(self.lane, self._rows.parts, self._team.lanes):
            yield part, self.row * self._rows.parts + part

    def combined(self, x: Value, combine: Combine = operator.add) -> Value:
        return self._team.combined(self._thread, x, combine)
