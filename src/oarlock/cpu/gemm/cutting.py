"""Cutting a product into items of work.

Rows and columns are cut for the threads at hand, because that changes no sum. The depth is cut by
the shapes alone.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.codegen.language import (
    I64,
    Value,
    divide_up,
    loop,
    maximum,
    minimum,
    select,
    value_of,
    var,
    when,
)
from oarlock.cpu import threads

ITEMS = 4  # for each thread, which are ample
MIN_DEPTH = 1024  # of a part, beside which adding the parts up costs little
AMPLE_AREA = 1 << 21  # elements of all the parts, which give 64 threads a large block each


class Side(NamedTuple):
    """The rows or the columns of a result."""

    count: Any
    tile: int  # that are summed in registers
    most: Any  # in one item
    cost: int  # of fetching each for an item, where one element of the result counts 1
    is_strided: bool = False  # then narrow items read short runs of memory, which come no sooner

    def share(self, parts: Any) -> Value:
        return divide_up(divide_up(value_of(self.count, I64), self.tile), parts) * self.tile


def cut(batches: Any, rows: Side, columns: Side) -> tuple[Value, Value]:
    """The height and the width of items, for which the last thread should finish soonest."""
    count, least = threads.wanted(), divide_up(rows.count, rows.most // rows.tile * rows.tile)
    best, height, width = var(2**63 - 1, I64), var(0), var(0)
    widest = columns.share(divide_up(columns.count, columns.most))
    for breadth in loop(columns.tile, widest + 1, columns.tile):
        across = batches * divide_up(columns.count, breadth)
        fewest = divide_up(least * across, count)
        fetched = maximum(breadth, widest // 4) if columns.is_strided else breadth
        for rounds in loop(fewest, fewest + 3):
            tall = rows.share(maximum(rounds * count // across, least))
            turns = divide_up(across * divide_up(rows.count, tall), count)
            # A thread may be late, by about an eighth of an item.
            time = (8 * turns + 1) * (tall * breadth + rows.cost * tall + columns.cost * fetched)
            height.set(select(time < best, tall, height))
            width.set(select(time < best, breadth, width))
            best.set(minimum(time, best))
    return height.read(), width.read()


def finer(rows: Side, columns: Side) -> tuple[Value, Value]:
    """The largest items, unless the threads would have too few of them."""
    height, width = var(rows.most), var(columns.most)
    items = divide_up(rows.count, rows.most) * divide_up(columns.count, columns.most)
    with when(items < ITEMS * threads.wanted()):
        for side, size in zip((height, width), cut(1, rows, columns)):
            side.set(size)
    return height.read(), width.read()


def depth_of_parts(area: int, depth: int) -> int:
    """For a result of that many elements. If this is less than `depth`, the parts are added up."""
    return divide_up(depth, max(min(depth // MIN_DEPTH, AMPLE_AREA // area), 1))
