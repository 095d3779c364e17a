"""Attention for decoding: keys and values are read where they lie, at any head size and width.

Queries whose heads share a key head go together, so each key is read once for four of them.
"""

from __future__ import annotations

import math
import operator

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    F32,
    I64,
    Span,
    Value,
    divide_up,
    either,
    fma,
    fold,
    loop,
    minimum,
    pointer,
    prefetch,
    scratch,
    select,
    spans,
    var,
)
from oarlock.core.dtypes import DType
from oarlock.cpu import target
from oarlock.cpu.attention.forward import weigh
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel, workspace

MAX_QUERIES = 8  # of one head
TOGETHER = 4
KEYS = 128  # whose values stay in the first-level cache while their features take turns
AHEAD = 8  # keys


def _line(x: ArrayArgument, sample: Value, head: Value, position: Value) -> Value:
    return x + sample * x.stride(0) + head * x.stride(1) + position * x.stride(2)


@kernel
def attend(dtype: DType, count_of_biases: int, blind_gets_zeros: bool, rows: int) -> None:
    """As `forward.attend`, for that many queries at once. Every last axis is contiguous."""
    arrays = [pointer(type_of(dtype))] * (4 + count_of_biases)
    out, q, k, v, *biases, scale, reach = arguments(*arrays, F32, I64)
    groups, length, keys, size, width = k.size(1), q.size(2), k.size(2), q.size(3), v.size(3)
    lanes, sharing = target.host().lanes(4), q.size(1) // groups
    blocks, vector = divide_up(sharing * length, rows), F32.vector(lanes)
    pitch = (keys + size + width + 4 * lanes) & -lanes
    items = parallel(q.size(0) * groups * blocks, keys * (size + width + 16) * rows // 2)
    for item, room in ((i, room) for i in items for room in workspace(F32, rows * pitch)):
        sample, group = item // blocks // groups, item // blocks % groups
        numbers = [minimum(item % blocks * rows + i, sharing * length - 1) for i in range(rows)]
        places = [(sample, group * sharing + n // length, n % length) for n in numbers]
        scores = [room + i * pitch for i in range(rows)]
        queries = [line + keys + lanes for line in scores]
        results = [line + size for line in queries]
        for place, query, result in zip(places, queries, results):
            for span in spans(size, lanes):
                query[span] = _line(q, *place)[span]
            for at in loop(0, width + lanes, lanes):
                result[Span(at, lanes)] = 0.0

        for at in loop(keys):
            sums, key = [var(0.0, vector) for _ in queries], _line(k, sample, group, at)
            for span in spans(size, lanes):
                prefetch(key + AHEAD * k.stride(2) + span.start)
                features = key[span].to(F32)
                for total, query in zip(sums, queries):
                    total.set(fma(query[span], features, total))
            for line, total in zip(scores, sums):
                line[at] = fold(total.read(), operator.add)

        top, totals = scratch(F32, 1), scratch(F32, rows)
        for row in loop(rows):
            number = minimum(item % blocks * rows + row, sharing * length - 1)
            own = sample, group * sharing + number // length, number % length

            def score(product: Value, span: Span) -> Value:
                return sum((_line(b, *own)[span].to(F32) for b in biases), product * scale)

            top[0], totals[row], seen = -math.inf, 0.0, minimum(keys, reach + own[2] + 1)
            weigh(room + row * pitch, seen, keys, score, top, totals + row, lanes)

        for start in loop(0, keys, KEYS):
            for left in loop(0, width, 2 * lanes):
                wholes = [Span(left + i * lanes, lanes) for i in range(2)]
                pairs = [[var(result[span]) for span in wholes] for result in results]
                for is_whole in either(left + 2 * lanes <= width):
                    cut = (
                        wholes if is_whole else [Span.up_to(s.start, width, lanes) for s in wholes]
                    )
                    for at in loop(start, minimum(start + KEYS, keys)):
                        values = [_line(v, sample, group, at)[span].to(F32) for span in cut]
                        for line, pair in zip(scores, pairs):
                            for total, value in zip(pair, values):
                                total.set(fma(line[at], value, total))
                for result, pair in zip(results, pairs):
                    for span, total in zip(wholes, pair):
                        result[span] = total.read()

        for row, (place, result) in enumerate(zip(places, results)):
            factor = 1.0 / totals[row]
            if blind_gets_zeros:
                factor = select(totals[row] == 0.0, 0.0, factor)
            for span in spans(width, lanes):
                _line(out, *place)[span] = result[span] * factor
