"""One launch for many arrays, as an optimizer's step needs.

A table on the device has a row for each set of operands: its first block, its size, and then the
addresses and numbers. A block looks its row up, and works on one chunk of those arrays.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from oarlock.codegen import scalars
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    F64,
    I64,
    Value,
    divide_up,
    loop,
    minimum,
    pointer,
    repeat,
    select,
    var,
)
from oarlock.cuda import loops
from oarlock.cuda.arguments import per_block
from oarlock.cuda.launch import BLOCK
from oarlock.ir.expression import Expression

CHUNK = 16 * BLOCK
FORMATS = {F64: "d", I64: "q"}


class Table(NamedTuple):
    words: Any
    rows: Any
    width: Any

    def row_of(self, block: Value) -> Value:
        low, high = var(0), var(self.rows)
        for _ in repeat(lambda: high - low > 1):
            middle = (low + high) // 2
            is_reached = self.words[middle * self.width] <= block
            low.set(select(is_reached, middle, low))
            high.set(select(is_reached, high, middle))
        return self.words + low * self.width


def chunk(row: Value, block: Value, thread: Value) -> Iterator[Value]:
    """In a kernel: this thread's positions in the arrays of that row."""
    first = (block - row[0]) * CHUNK
    return loop(first + thread, minimum(first + CHUNK, row[1]), BLOCK)


def table_of(formats: str, rows: Sequence[Sequence[Any]]) -> tuple[int, Table]:
    """The number of blocks and the table, from rows that each start with their size."""
    pack, packed, blocks = struct.Struct(f"qq{formats}").pack, [], 0
    for row in rows:
        packed.append(pack(blocks, *row))
        blocks += divide_up(row[0], CHUNK)
    words = cupy.asarray(np.frombuffer(b"".join(packed), np.int64))
    return blocks, Table(words, len(rows), len(formats) + 2)


@per_block
def batch(
    block: Value, thread: Value, table: Table, *, of: Expression, in_place: bool, single: Any
) -> None:
    """`single` says of each array whether it has one element for all positions."""
    arrays, numbers = loops.split(of, in_place)
    dtypes = [*(of.inputs[at] for at in arrays), *(() if in_place else of.output_dtypes)]
    row = table.row_of(block)
    xs = [row[2 + n].view(pointer(type_of(dtype))) for n, dtype in enumerate(dtypes)]
    inputs = {
        at: row[n].view(loops.number_type(of.inputs[at]))
        for n, at in enumerate(numbers, 2 + len(xs))
    }
    for position in chunk(row, block, thread):
        inputs |= {at: x[0 if is_one else position] for at, x, is_one in zip(arrays, xs, single)}
        for x, value in zip(xs if in_place else xs[len(arrays) :], scalars.evaluate(of, inputs)):
            x[position] = value


def run(expression: Expression, calls: Sequence[Sequence[Any]], in_place: bool) -> list[Any]:
    """Each call's results in turn. One with strided or broadcast operands has its own launch."""
    arrays, numbers = loops.split(expression, in_place)
    types = [] if in_place else [dtype.numpy for dtype in expression.output_dtypes]
    groups, found = defaultdict(list), []
    for operands in calls:
        xs = [operands[at] for at in arrays]
        shape = xs[0].shape if in_place else np.broadcast_shapes(*[x.shape for x in xs])
        if all(x.flags.c_contiguous and x.shape in (shape, ()) for x in xs):
            found += (results := [cupy.empty(shape, dtype) for dtype in types])
            addresses = [x.data.ptr for x in (*xs, *results)]
            size = (results or xs)[0].size
            row = size, *addresses, *[operands[at] for at in numbers]
            groups[tuple([x.shape != shape for x in xs])].append(row)
        else:
            own = (loops.update_of if in_place else loops.loop_of)(expression)(*operands)
            found += own if type(own) is tuple else [own]
    formats = "Q" * (len(arrays) + len(types))
    formats += "".join(FORMATS[loops.number_type(expression.inputs[at])] for at in numbers)
    for single, rows in groups.items():
        blocks, table = table_of(formats, rows)
        batch(blocks, BLOCK, table, of=expression, in_place=in_place, single=single)
    return found
