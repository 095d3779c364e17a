"""Attention by tiles, with a running softmax, so that no score reaches the device's memory.

Forward is one launch. Backward is two, which recompute the weights: one by tiles of queries, which
also leaves each query's statistics, and one by tiles of keys. So no sum needs atomic steps.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cupy

from oarlock.codegen.functions import from_c_library
from oarlock.codegen.fusion import largest
from oarlock.codegen.language import (
    F32,
    Value,
    divide_up,
    loop,
    maximum,
    minimum,
    select,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import Strided, per_block
from oarlock.cuda.device import tuned
from oarlock.cuda.kernels.random import key_argument, reading_host_keys, unit
from oarlock.cuda.kernels.tiles import SIDE, Matrix, Tile, Tiles, tile_size
from oarlock.cuda.launch import coordinates
from oarlock.ops.nn.attention import (
    attention_grad_op,
    attention_op,
    dropped_attention_grad_op,
    dropped_attention_op,
    plain_attention_op,
)

WIDEST = 2  # tiles of a result that a block holds in registers. A wider head takes more blocks.
exp = functools.partial(from_c_library, "exp")


class Problem(NamedTuple):
    q: Strided
    k: Strided
    v: Strided
    biases: Sequence[Strided]
    scale: Any
    causal_from: Any
    dropout: Any  # None, or the key, the probability and the factor of what is kept
    slices: Any  # of a head's width


class Head:
    """In a kernel: one block's head, its tile of the rows of `walked`, and its slice of columns."""

    def __init__(
        self, block: Value, thread: Value, of: Problem, walked: Strided, width: int
    ) -> None:
        self.of, self.tiles = of, Tiles(thread, of.q.wide)
        size, heads = self.tiles.size, of.q.shape[1]
        sizes = heads, divide_up(walked.shape[2], size), of.slices
        self.batch, self.head, tile, self.slice = coordinates(block, sizes)
        self.first, self.column = tile * size, self.slice * width * size
        self.scale = of.scale.to(self.tiles.type)

    def matrix(self, x: Strided, first: Value) -> Matrix:
        return Matrix(x, (self.batch, self.head * x.shape[1] // self.of.q.shape[1]), first)

    def row_number(self, query: Value) -> Value:
        return (self.batch * self.of.q.shape[1] + self.head) * self.of.q.shape[2] + query

    def score(self, product: Value, query: Value, key: Value) -> Value:
        of, score = self.of, var(-math.inf, self.tiles.type)
        with when(
            (query < of.q.shape[2]) & (key < of.k.shape[2]) & (key <= query + of.causal_from)
        ):
            biases = [bias.read(self.batch, self.head, query, key) for bias in of.biases]
            score.set(sum(biases, product * self.scale))
        return score.read()

    def dropped(self, x: Value, query: Value, key: Value) -> Value:
        if self.of.dropout is None:
            return x
        seed, chance, factor = self.of.dropout
        drawn = unit(seed, self.row_number(query) * self.of.k.shape[2] + key, dtypes.float32)
        return select(drawn >= chance.to(F32), x * factor.to(x.type), 0.0)

    def key_tiles(self) -> Iterator[tuple[Value, Tile]]:
        """The first key and the scores of each tile that its queries see."""
        of, tiles = self.of, self.tiles
        stop = minimum(of.k.shape[2], self.first + tiles.size + of.causal_from)
        for first in loop(0, stop, tiles.size):
            products = tiles.dot_rows(self.matrix(of.q, self.first), self.matrix(of.k, first))
            yield first, self.by_query(self.score, products, first)

    def by_query(self, function: Any, tile: Tile, first_key: Value) -> Tile:
        rows, columns = self.tiles.rows, self.tiles.columns
        return self.tiles.each(
            lambda i, j: function(tile[i][j], self.first + rows[i], first_key + columns[j])
        )


class RunningSoftmax:
    """For this thread's rows: the largest score so far, and the sum of the weights beside it."""

    def __init__(self, tiles: Tiles) -> None:
        self._tiles = tiles
        self._peaks = [var(-math.inf, tiles.type) for _ in tiles.rows]
        self._totals = [var(0.0, tiles.type) for _ in tiles.rows]

    def shifts(self) -> list[Value]:
        return [select(peak == -math.inf, 0.0, peak) for peak in self._peaks]

    def add(self, scores: Tile) -> tuple[Tile, list[Value]]:
        """The new weights, and for each row the factor by which earlier ones shrink."""
        tiles, before = self._tiles, [peak.read() for peak in self._peaks]
        for peak, row in zip(self._peaks, scores):
            peak.set(largest(peak.read(), tiles.along_row(row, largest)))
        shifts = self.shifts()
        weights = tiles.each(lambda i, j: exp(scores[i][j] - shifts[i]))
        factors = [exp(old - shift) for old, shift in zip(before, shifts)]
        for total, factor, row in zip(self._totals, factors, weights):
            total.set(total * factor + tiles.along_row(row, operator.add))
        return weights, factors

    def reciprocals(self, zeros: bool) -> list[Value]:
        """With `zeros`, a query that sees no key gets those, and otherwise NaN."""
        return [select(x == 0, 0.0, 1.0 / x) if zeros else 1.0 / x for x in self._totals]


@per_block
def attend(
    block: Value, thread: Value, of: Problem, to: Strided, *, width: int, zeros: bool
) -> None:
    head = Head(block, thread, of, of.q, width)
    tiles, softmax = head.tiles, RunningSoftmax(head.tiles)
    totals = [tiles.zeros() for _ in range(width)]
    for first, scores in head.key_tiles():
        weights, factors = softmax.add(scores)
        for total in totals:
            for row, factor in zip(total, factors):
                for value in row:
                    value.set(value * factor)
        weights = head.by_query(head.dropped, weights, first)
        tiles.add_product(totals, weights, head.matrix(of.v, first), head.column)
    tiles.store(totals, softmax.reciprocals(zeros), head.matrix(to, head.first), head.column)


@per_block
def attend_to_queries(
    block: Value,
    thread: Value,
    of: Problem,
    grad: Strided,
    to: Strided,
    statistics: Value,
    *,
    width: int,
    zeros: bool,
) -> None:
    head = Head(block, thread, of, of.q, width)
    tiles, softmax = head.tiles, RunningSoftmax(head.tiles)

    def to_weights(first: Value) -> Tile:
        products = tiles.dot_rows(head.matrix(grad, head.first), head.matrix(of.v, first))
        return head.by_query(head.dropped, products, first)

    levels = [var(0.0, tiles.type) for _ in tiles.rows]
    for first, scores in head.key_tiles():
        (weights, factors), slopes = softmax.add(scores), to_weights(first)
        for level, factor, *pair in zip(levels, factors, weights, slopes):
            level.set(level * factor + tiles.along_row([*map(operator.mul, *pair)], operator.add))
    shifts, scales = softmax.shifts(), softmax.reciprocals(zeros)
    levels = [*map(operator.mul, levels, scales)]
    for row, *values in zip(tiles.rows, shifts, scales, levels):
        leads = (head.slice == 0) & (thread % SIDE == 0)
        with when(leads & (head.first + row < of.q.shape[2])):
            for at, value in enumerate(values):
                statistics[head.row_number(head.first + row) * 3 + at] = value

    totals = [tiles.zeros() for _ in range(width)]
    for first, scores in head.key_tiles():
        to_scores = [
            [exp(score - shift) * scale * (slope - level) for score, slope in zip(*pair)]
            for shift, scale, level, *pair in zip(shifts, scales, levels, scores, to_weights(first))
        ]
        tiles.add_product(totals, to_scores, head.matrix(of.k, first), head.column)
    tiles.store(totals, [head.scale] * len(levels), head.matrix(to, head.first), head.column)


@per_block
def attend_to_keys(
    block: Value,
    thread: Value,
    of: Problem,
    grad: Strided,
    to_k: Strided,
    to_v: Strided,
    statistics: Value,
    *,
    width: int,
) -> None:
    """Here a tile's rows are keys, and its columns are queries."""
    head = Head(block, thread, of, of.k, width)
    tiles, length = head.tiles, of.q.shape[2]
    of_k, of_v = ([tiles.zeros() for _ in range(width)] for _ in range(2))
    for first in loop(maximum(head.first - of.causal_from, 0), length, tiles.size):
        queries, grads = head.matrix(of.q, first), head.matrix(grad, first)
        products = tiles.dot_rows(head.matrix(of.k, head.first), queries)
        slopes = tiles.dot_rows(head.matrix(of.v, head.first), grads)
        weights, to_scores = tiles.each(lambda i, j: None), tiles.each(lambda i, j: None)
        for j, column in enumerate(tiles.columns):
            own = statistics + head.row_number(minimum(first + column, length - 1)) * 3
            shift, scale, level = own[0], own[1], own[2]
            for i, row in enumerate(tiles.rows):
                at = first + column, head.first + row
                weight = exp(head.score(products[i][j], *at) - shift) * scale
                weights[i][j] = head.dropped(weight, *at)
                to_scores[i][j] = weights[i][j] * slopes[i][j] - weight * level
        tiles.add_product(of_v, weights, grads, head.column)
        tiles.add_product(of_k, to_scores, queries, head.column)
    for totals, factor, to in (of_k, head.scale, to_k), (of_v, 1.0, to_v):
        tiles.store(totals, [factor] * len(tiles.rows), head.matrix(to, head.first), head.column)


def _like(x: Any, size: Any) -> Any:
    """Laid out as `x` is, so that undoing the split into heads copies nothing."""
    batch, heads, length, _ = x.shape
    if abs(x.strides[1]) < abs(x.strides[2]):
        return cupy.empty((batch, length, heads, size), x.dtype).swapaxes(1, 2)
    return cupy.empty((batch, heads, length, size), x.dtype)


def _select(
    backward: bool,
    zeros: bool,
    *specs: Spec,
    scale: float,
    causal_from: int | None = None,
    p: float | None = None,
) -> Kernel | None:
    """The operands: the gradient if `backward`, q, k and v, the key if there is a `p`, biases."""
    q, k, v, *rest = specs[backward:]
    biases = rest[p is not None :]
    if q.dtype.kind != "f" or any(x.dtype is not q.dtype or not x.size for x in (k, v, *biases)):
        return None
    if not q.size or {q.ndim, k.ndim, v.ndim} != {4} or k.shape[:3] != v.shape[:3]:
        return None
    full = (*q.shape[:3], k.shape[2])
    fits = all(m in (1, n) for x in biases for m, n in zip(x.shape[::-1], full[::-1]))
    if not fits or k.shape[0] != q.shape[0] or q.shape[1] % k.shape[1]:
        return None
    size, widest = tile_size(q.dtype.numpy.itemsize), max(v.shape[3], q.shape[3] * backward)
    width = min(divide_up(widest, size), WIDEST)
    slices, seen = divide_up(widest, width * size), full[3] if causal_from is None else causal_from
    constants = {"width": width, "zeros": zeros and bool(biases)}

    def blocks(x: Spec) -> tuple[int, int]:
        return math.prod(q.shape[:2]) * divide_up(x.shape[2], size) * slices, SIDE * SIDE

    def problem(*arrays: Any) -> Problem:
        given, dropout = [*arrays], None
        if p is not None:
            dropout = key_argument(given.pop(3)), float(p), 1 / ((1 - p) or 1.0)
        xs = [Strided.of(x, 4) for x in given]
        return Problem(xs[0], xs[1], xs[2], xs[3:], float(scale), seen, dropout, slices)

    def forward(*arrays: Any) -> Any:
        result = _like(arrays[0], v.shape[3])
        attend(*blocks(q), problem(*arrays), Strided.of(result), **constants)
        return result

    def gradients(grad: Any, *arrays: Any) -> Any:
        results = tuple([_like(x, x.shape[3]) for x in arrays[:3]])
        of, (grad, to_q, to_k, to_v) = problem(*arrays), map(Strided.of, (grad, *results))
        statistics = cupy.empty((*full[:3], 3), dtypes.widened(q.dtype).numpy)
        attend_to_queries(*blocks(q), of, grad, to_q, statistics, **constants)
        attend_to_keys(*blocks(k), of, grad, to_k, to_v, statistics, width=width)
        return results

    return reading_host_keys(gradients if backward else forward)


tuned(attention_op, dropped_attention_op)(functools.partial(_select, False, True))
tuned(plain_attention_op)(functools.partial(_select, False, False))
tuned(attention_grad_op, dropped_attention_grad_op)(functools.partial(_select, True, True))
