"""Sums of an elementwise expression whose operands broadcast, without storing its results."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.codegen import fusion
from oarlock.codegen.language import (
    I64,
    Span,
    Value,
    divide_up,
    fold,
    loop,
    minimum,
    pointer,
    scratch,
    spans,
    var,
)
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import widened
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.kernels.reductions import COLUMN_SEGMENT, COLUMNS, ROW_SEGMENT
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import is_worth_generating, tuned
from oarlock.ir.expression import Expression
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.math.reductions import sum_op


@kernel
def sum_terms(expression: Expression, streams: tuple[bool, ...], along_rows: bool) -> None:
    """From operands that broadcast to [outer, length, inner] to [sums, outer, segments, inner].

    `streams` says which of them vary along the axis that vectors run on.
    """
    type, count = fusion.type_of(widened(expression.output_dtypes[0])), len(expression.outputs)
    pointers = [pointer(fusion.type_of(dtype)) for dtype in expression.inputs]
    out, *xs, outer, length, inner = arguments(pointer(type), *pointers, I64, I64, I64)
    pitches = [[x.stride(axis) * (x.size(axis) > 1).to(I64) for axis in (0, 1)] for x in xs]
    lanes, segment = (
        2 * target.host().lanes(type.size),
        ROW_SEGMENT if along_rows else COLUMN_SEGMENT,
    )
    segments, blocks = divide_up(length, segment), divide_up(inner, COLUMNS)
    plane = outer * segments * inner

    def terms(row: Value, line: Any, span: Span) -> list[Value]:
        starts = [x + row * pitch + line * step for x, (pitch, step) in zip(xs, pitches)]
        inputs = [x[span] if varies else x[0] for x, varies in zip(starts, streams)]
        return [term.to(type) for term in fusion.evaluate(expression, inputs, lanes)]

    work = minimum(length, segment) * minimum(inner, COLUMNS) * fusion.cost(expression) // 2
    for item in parallel(outer * segments * blocks, work):
        part, left = item // blocks, item % blocks * COLUMNS
        row, top = part // segments, part % segments * segment
        bottom, right = minimum(top + segment, length), minimum(left + COLUMNS, inner)
        if along_rows:
            totals = [var(0.0, type.vector(lanes)) for _ in range(count)]
            for span in spans(bottom, lanes, top):
                for total, term in zip(totals, terms(row, 0, span)):
                    total += span.fill(term, 0.0)
            for at, total in enumerate(totals):
                out[at * plane + part] = fold(total.read(), operator.add)
            continue
        running = [scratch(type, COLUMNS) - left for _ in range(count)]
        for column in loop(left, right, lanes):
            for sums in running:
                sums[Span(column, lanes)] = 0.0
        for line in loop(top, bottom):
            for span in spans(right, lanes, left):
                for sums, term in zip(running, terms(row, line, span)):
                    sums[Span(span.start, lanes)] += term
        for span in spans(right, lanes, left):
            for at, sums in enumerate(running):
                (out + at * plane + part * inner)[span] = sums[span]


def _plan(expression: Expression, shapes: Sequence[Any], axes: Sequence[int]) -> Any:
    """A function of operands of one rank. It sums the longest run of axes first."""
    shape = np.broadcast_shapes(*shapes)
    long = [axis for axis, size in enumerate(shape) if size > 1]
    runs = [list(run) for reduced, run in itertools.groupby(long, axes.__contains__) if reduced]
    run = max(runs, key=lambda run: math.prod(shape[axis] for axis in run), default=[len(shape)])
    groups = slice(run[0]), slice(run[0], run[-1] + 1), slice(run[-1] + 1, None)
    outer, length, inner = sizes = [math.prod(shape[group]) for group in groups]
    varies = [[math.prod(own[group]) > 1 for group in groups] for own in shapes]
    merged = [[size if v else 1 for size, v in zip(sizes, own)] for own in varies]
    filled = [
        sum((shape[g] if v else own[g] for g, v in zip(groups, vs)), ())
        for own, vs in zip(shapes, varies)
    ]
    function = sum_terms(
        expression, tuple(own[1 if inner == 1 else 2] for own in varies), inner == 1
    )

    segments = divide_up(length, ROW_SEGMENT if inner == 1 else COLUMN_SEGMENT)
    count, dtype = len(expression.outputs), widened(expression.output_dtypes[0])
    partial = [1 if axis in run else size for axis, size in enumerate(shape)]
    spec = ArraySpec((count, *partial[: run[0]], segments, *partial[run[0] :]), dtype)
    rest = tuple(sorted({run[0] + 1, *(axis + 1 + (axis >= run[0]) for axis in axes)}))
    new, finish = (
        allocator(spec.shape, dtype),
        sum_op.select([spec], {"axes": rest, "keepdim": False}),
    )
    final = (count, *[1 if axis in axes else size for axis, size in enumerate(shape)])

    def run_sums(arrays: Sequence[Array]) -> Array:
        operands = [
            row_major(x if x.shape == full else np.broadcast_to(x, full)).reshape(flat)
            for x, full, flat in zip(arrays, filled, merged)
        ]
        function(out := new(), *operands, outer, length, inner)
        return (out if out.size == math.prod(final) else finish(out)).reshape(final)

    return run_sums


@tuned(fused_sum_op)
def fused_sum(*xs: ArraySpec, of: Elementwise, axes: tuple[int, ...]) -> Kernel | None:
    expression, shape = of.variant(xs, {}).expression, np.broadcast_shapes(*(x.shape for x in xs))
    dtype, *others = set(expression.output_dtypes)
    if others or not (
        fusion.can_generate(expression) and is_worth_generating(dtype, math.prod(shape))
    ):
        return None
    shapes = [(1,) * (len(shape) - x.ndim) + x.shape for x in xs]
    leader = shapes.index(shape) if shape in shapes else None
    usual = tuple(range(len(shape)))

    @functools.cache
    def in_order(order: tuple[int, ...]) -> Any:
        moved = [tuple(own[axis] for axis in order) for own in shapes]
        plan = _plan(expression, moved, [order.index(axis) for axis in axes])
        return plan, np.argsort(order).tolist()

    def run(*arrays: Array) -> tuple[Array, ...]:
        operands, order = [*map(np.ndarray.reshape, arrays, shapes)], usual
        if leader is not None and not (first := operands[leader]).flags.c_contiguous:
            order = tuple(sorted(usual, key=lambda axis: -first.strides[axis] or -math.inf))
            operands = [x.transpose(order) for x in operands]
        plan, back = in_order(order)
        sums = plan(operands)
        return tuple(sums[at, ...].transpose(back).copy() for at in range(len(sums)))

    return run
