"""Float32 attention in one kernel, whose scores never leave the first-level cache.

Keys come in blocks. Each query keeps the largest score and the sum of weights so far, and rescales
its result when the largest changes (Milakov and Gimelshein, 2018).
"""

from __future__ import annotations

import math
import operator
from typing import Any

from oarlock.codegen.functions import exp_of_nonpositive
from oarlock.codegen.language import (
    F32,
    I64,
    Span,
    Value,
    divide_up,
    fold,
    loop,
    maximum,
    minimum,
    scratch,
    select,
    spans,
    var,
    when,
)
from oarlock.cpu.conv.images import FLOATS
from oarlock.cpu.gemm.cutting import Side, cut
from oarlock.cpu.gemm.tiles import DEPTH, Matrix, Tiling
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace

MAX_SIZE = 128  # of a head
KEYS, QUERIES = 128, 192  # in a block


def weigh(
    line: Value, count: Value, padded: Value, score: Any, top: Value, total: Value, lanes: int
) -> Value:
    """Turn a row of products into weights, and return the factor for what came before."""
    best = var(top[0], F32.vector(lanes))
    for at in loop(0, padded, lanes):
        seen = Span.up_to(at, count, lanes)
        line[Span(at, lanes)] = value = seen.fill(score(line[Span(at, lanes)], seen), -math.inf)
        best.set(maximum(value, best))
    largest = fold(best.read(), maximum)
    shift, weights = select(largest == -math.inf, 0.0, largest), var(0.0, F32.vector(lanes))
    for at in loop(0, padded, lanes):
        line[Span(at, lanes)] = weight = exp_of_nonpositive(line[Span(at, lanes)] - shift)
        weights += weight
    factor = exp_of_nonpositive(top[0] - shift)
    top[0], total[0] = largest, total[0] * factor + fold(weights.read(), operator.add)
    return factor


@kernel
def attend(count_of_biases: int, blind_gets_zeros: bool) -> None:
    """All are [batch, heads, length, size]. Query i sees the keys up to ``reach + i``.

    Neighbouring heads may share their keys and values.
    """
    out, q, k, v, *bias, scale, reach = arguments(*[FLOATS] * (4 + count_of_biases), F32, I64)
    tiling, heads, length, keys = Tiling(F32), q.size(1), q.size(2), k.size(2)
    size, width, lanes = q.size(3), v.size(3), tiling.lanes
    share, _ = cut(q.size(0) * heads, Side(length, tiling.rows, QUERIES, 0), Side(1, 1, 1, 12))
    blocks = divide_up(length, share)
    work = minimum(length, share) * keys * (size + width + 32) // 8
    items = parallel(q.size(0) * heads * blocks, work)
    for item, room in ((i, room) for i in items for room in workspace(F32, 2 * DEPTH * MAX_SIZE)):
        sample, head, first = (
            item // blocks // heads,
            item // blocks % heads,
            item % blocks * share,
        )
        results, queries, all_keys, values, *biases = (
            Matrix(x + sample * x.stride(0) + own * x.stride(1), x.stride(2), x.stride(3))
            for x in (out, q, k, v, *bias)
            for own in [head * x.size(1) // heads]
        )
        results, last = Matrix(results.start, results.pitch, 1), minimum(first + share, length)
        key_block, value_block = room, room + DEPTH * MAX_SIZE
        strip, scores = tiling.new_strip(), tiling.new_strip()
        tops, totals = (scratch(F32, QUERIES) - first for _ in range(2))
        for row in loop(first, last):
            tops[row], totals[row] = -math.inf, 0.0
            for span in spans(width, lanes):
                results.at(row, 0).start[span] = 0.0

        for start in loop(0, minimum(keys, reach + last), KEYS):
            count = minimum(KEYS, keys - start)
            flipped = Matrix(all_keys.at(start, 0).start, all_keys.step, all_keys.pitch)
            tiling.pack_block(key_block, flipped, size, count)
            tiling.pack_block(value_block, values.at(start, 0), count, width)
            for row in loop(first, last, tiling.rows):
                rows = minimum(tiling.rows, last - row)
                visible = minimum(count, reach + row + rows - start)
                with when(visible > 0):
                    tiling.pack_strip(strip, queries.at(row, 0), rows, size)
                    lines = [tiling.strip_row(scores, line) for line in range(tiling.rows)]
                    for column in loop(0, visible, tiling.columns):
                        sums = tiling.new_sums()
                        own = [tiling.strip_row(strip, line) for line in range(tiling.rows)]
                        tiling.multiply(sums, own, key_block + column * DEPTH, size)
                        for line, pair in zip(lines, sums):
                            for i, vector in enumerate(pair):
                                line[Span(column + i * lanes, lanes)] = vector
                    for at in loop(row, row + rows):

                        def score(product: Value, span: Span) -> Value:
                            return sum(
                                (b.at(at, start).start[span] for b in biases), product * scale
                            )

                        seen = minimum(count, reach + at + 1 - start)
                        line = tiling.strip_row(scores, at - row)
                        factor = weigh(line, seen, visible, score, tops + at, totals + at, lanes)
                        for span in spans(select(start > 0, width, 0), lanes):
                            results.at(at, 0).start[span] *= factor
                    for column in loop(0, width, tiling.columns):
                        sums, place = tiling.new_sums(), results.at(row, column)
                        tiling.multiply(sums, lines, value_block + column * DEPTH, visible)
                        tiling.store(sums, place, place, rows, width - column)

        for row in loop(first, last):
            factor = 1.0 / totals[row]
            if blind_gets_zeros:  # a query that may see nothing
                factor = select(totals[row] == 0.0, 0.0, factor)
            for span in spans(width, lanes):
                results.at(row, 0).start[span] *= factor
