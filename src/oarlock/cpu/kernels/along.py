"""Kernels that walk along one axis of [outer, length, inner], with vectors across the others.

Where the axis is the last, a few rows are transposed into the cache and back. So a kernel is
written once, for a block whose steps along the axis are contiguous vectors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.codegen.language import U8, Span, Value, divide_up, loop, maximum, minimum, spans
from oarlock.core.dtypes import DType
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.copying import cross, row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import ArrayArgument, parallel, workspace

LANES = 16
WIDTH = 256  # of a block
TURNED_SIZE = 2048  # elements of a transposed block, if its rows are short
MAX_TURNED_LENGTH = 1 << 15
MIN_WIDTH = 6  # from which vectors pay


class Walk(NamedTuple):
    """How a kernel goes through its arrays."""

    is_turned: bool
    lanes: int

    @staticmethod
    def of(outer: int, length: int, inner: int) -> Walk:
        is_turned = inner == 1 and outer >= MIN_WIDTH and length <= MAX_TURNED_LENGTH
        return Walk(is_turned, LANES if is_turned or inner >= MIN_WIDTH else 1)


class Block(NamedTuple):
    start: Value
    pitch: Value

    def step(self, at: Any) -> Value:
        return self.start + at * self.pitch


def blocks(
    walk: Walk, results: Sequence[ArrayArgument], operands: Sequence[ArrayArgument], work: Any
) -> Iterator[tuple[list[Block], Callable[[], Iterator[Span]]]]:
    """On all threads: a block of each array, and the vectors across one. `work` is for a line."""
    arrays, outer, inner = [*results, *operands], results[0].size(0), results[0].size(2)
    if not walk.is_turned:
        across = divide_up(inner, WIDTH)
        for item in parallel(outer * across, work * minimum(inner, WIDTH)):
            left = item % across * WIDTH
            width = minimum(WIDTH, inner - left)
            found = [Block(x + item // across * x.size(1) * inner + left, inner) for x in arrays]
            yield found, lambda: _vectors(width, walk.lanes)
        return
    rows = minimum(maximum(TURNED_SIZE // operands[0].size(1) & -LANES, LANES), WIDTH)
    ends: list[Any] = [0]
    for x in arrays:
        ends.append(ends[-1] + x.size(1) * rows * x.type.element.size)
    items = parallel(divide_up(outer, rows), (work + 2 * operands[0].size(1)) * rows)
    for item, room in ((i, memory) for i in items for memory in workspace(U8, ends[-1])):
        count = minimum(rows, outer - item * rows)
        found = [Block((room + start).view(x.type), rows) for x, start in zip(arrays, ends)]
        pairs = [(x + item * rows * x.size(1), x.size(1), own) for x, own in zip(arrays, found)]
        for lines, length, own in pairs[len(results) :]:
            cross(own.start, rows, lines, length, count, length)
        yield found, lambda: _vectors(count, walk.lanes)
        for lines, length, own in pairs[: len(results)]:
            cross(lines, length, own.start, rows, length, count)


def _vectors(width: Value, lanes: int) -> Iterator[Span]:
    return spans(width, lanes) if lanes > 1 else (Span(at, 1) for at in loop(width))


def along_axis(
    run: Callable[..., Any],
    arrays: Sequence[Array],
    axis: int,
    length: int,
    dtypes: Sequence[DType],
) -> list[Array]:
    """The results that ``run(walk, *results, *arrays)`` fills, in the first array's memory order.

    The arrays have one shape, and the results that `length` on the axis.
    """
    first = arrays[0]
    order = list(range(first.ndim))
    if not first.flags.c_contiguous and min(first.strides) > 0:
        order.sort(key=lambda at: -first.strides[at])
    shape, at = [first.shape[axis] for axis in order], order.index(axis)
    outer, inner = math.prod(shape[:at]), math.prod(shape[at + 1 :])
    given = [row_major(x.transpose(order)).reshape(outer, shape[at], inner) for x in arrays]
    results = [allocator((outer, length, inner), dtype)() for dtype in dtypes]
    run(Walk.of(outer, max(length, shape[at]), inner), *results, *given)
    shape[at], back = length, np.argsort(order).tolist()
    return [y.reshape(shape).transpose(back) for y in results]
