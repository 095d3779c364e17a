"""The gradient of float32 attention in one kernel. A thread takes a head, by blocks of queries."""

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
    fma,
    fold,
    loop,
    maximum,
    minimum,
    select,
    transposed,
    var,
)
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS
from oarlock.cpu.gemm.strips import Line, Strip, in_panels, multiply, tile_for
from oarlock.cpu.gemm.tiles import Matrix
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace

MAX_KEYS = 2048  # so that a head and a block's weights stay near the second-level cache
QUERIES = 48  # in a block


def suits(keys: int, size: int) -> bool:
    """Heads are read in whole tiles."""
    return keys <= MAX_KEYS and size % (tile_for(size)[1] * target.host().lanes(4)) == 0


def _pack_transposed(panels: Value, x: Matrix, keys: Value, size: Value, columns: int) -> None:
    lanes = target.host().lanes(4)
    for panel in loop(0, keys, columns):
        for within in loop(0, columns, lanes):
            sources = [x.at(minimum(panel + within + i, keys - 1), 0).start for i in range(lanes)]
            for at in loop(0, size, lanes):
                for i, vector in enumerate(transposed([s[Span(at, lanes)] for s in sources])):
                    panels[Span(panel * size + (at + i) * columns + within, lanes)] = vector


def _through_softmax(
    scores: Value, slopes: Value, seen: Value, count: Value, score: Any, scale: Value, biased: bool
) -> None:
    """Turn a row of products into weights, and their gradients into those of the products."""
    lanes = target.host().lanes(4)
    best, total, level = (var(start, F32.vector(lanes)) for start in (-math.inf, 0.0, 0.0))
    for at in loop(0, count, lanes):
        span, own = Span(at, lanes), Span.up_to(at, seen, lanes)
        scores[span] = value = own.fill(score(scores[span], own), -math.inf)
        slopes[span] = own.fill(slopes[span], 0.0)
        best.set(maximum(value, best))
    largest = fold(best.read(), maximum)
    shift = select(largest == -math.inf, 0.0, largest)
    for at in loop(0, count, lanes):
        scores[Span(at, lanes)] = weight = exp_of_nonpositive(scores[Span(at, lanes)] - shift)
        total += weight
        level.set(fma(weight, slopes[Span(at, lanes)], level))
    whole = fold(total.read(), operator.add)
    factor = select(whole == 0.0, 0.0, 1.0 / whole) if biased else 1.0 / whole
    mean = fold(level.read(), operator.add) * factor
    for at in loop(0, count, lanes):
        scores[Span(at, lanes)] = weight = scores[Span(at, lanes)] * factor
        slopes[Span(at, lanes)] = weight * (slopes[Span(at, lanes)] - mean) * scale


@kernel
def attend_backward(biased: bool, rows: int, vectors: int) -> None:
    """All are [batch, heads, length, size], with a contiguous last axis and one size."""
    *arrays, scale, reach = arguments(*[FLOATS] * (7 + biased), F32, I64)
    heads, length, size = (arrays[0].size(axis) for axis in (1, 2, 3))
    keys, lanes = arrays[1].size(2), target.host().lanes(4)
    columns = vectors * lanes
    padded = (keys + columns - 1) // columns * columns
    pitch = padded + lanes  # not a power of two, which would share cache sets

    def product(c: Matrix, a: Matrix, b: Line, m: Value, k: Value, n: Value, adds: bool) -> None:
        for top in loop(0, m, rows):
            last = minimum(rows, m - top) - 1
            starts = [a.at(top + minimum(row, last), 0).start for row in range(rows)]
            strip = Strip(starts, lambda at: at * a.step, c.at(top, 0).start, c.pitch, last)
            multiply(
                strip,
                b,
                k,
                n,
                vectors,
                lambda row, at: strip.result(row)[Span(at, lanes)] if adds else 0.0,
            )

    def in_place(x: Matrix) -> Line:
        return lambda left, at: x.at(at, left).start

    items = parallel(arrays[0].size(0) * heads, length * keys * size)
    room = 2 * (padded * size + QUERIES * pitch)
    for item, memory in ((i, memory) for i in items for memory in workspace(F32, room)):
        to_q, to_k, to_v, grad, q, k, v, *bias = (
            Matrix(x + item // heads * x.stride(0) + item % heads * x.stride(1), x.stride(2), 1)
            for x in arrays
        )
        panels = [memory, memory + padded * size]
        weights, slopes = (memory + 2 * padded * size + i * QUERIES * pitch for i in (0, 1))
        for which in loop(2):  # loops, so that each step is compiled once
            source = _either(which == 0, k, v)
            _pack_transposed(select(which == 0, *panels), source, keys, size, columns)
        for key in loop(keys):
            for at in loop(0, size, lanes):
                to_k.at(key, 0).start[Span(at, lanes)] = to_v.at(key, 0).start[Span(at, lanes)] = (
                    0.0
                )

        for first in loop(0, length, QUERIES):
            count = minimum(QUERIES, length - first)
            visible = minimum(keys, reach + first + count)
            for which in loop(2):
                c = Matrix(select(which == 0, weights, slopes), pitch, 1)
                second = in_panels(select(which == 0, *panels), size, vectors)
                a = _either(which == 0, q, grad).at(first, 0)
                product(c, a, second, count, size, visible, adds=False)
            for row in loop(count):

                def score(value: Value, span: Span) -> Value:
                    return sum((b.at(first + row, 0).start[span] for b in bias), value * scale)

                seen = minimum(keys, reach + first + row + 1)
                lines = weights + row * pitch, slopes + row * pitch
                _through_softmax(*lines, seen, visible, score, scale, biased)
            to_rows = to_q.at(first, 0)
            product(
                to_rows, Matrix(slopes, pitch, 1), in_place(k), count, visible, size, adds=False
            )
            for which in loop(2):
                a = Matrix(select(which == 0, slopes, weights), 1, pitch)
                second = in_place(_either(which == 0, q, grad).at(first, 0))
                product(_either(which == 0, to_k, to_v), a, second, visible, count, size, adds=True)


def _either(condition: Value, a: Matrix, b: Matrix) -> Matrix:
    return Matrix(select(condition, a.start, b.start), select(condition, a.pitch, b.pitch), 1)
