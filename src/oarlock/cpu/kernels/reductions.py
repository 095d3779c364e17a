"""Sums, means, products and extremes.

A long axis is reduced in segments of a fixed length, and then their results are. That keeps
rounding errors small and gives threads work, while the order of operations follows the shape alone.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

from oarlock.codegen.fusion import largest, smallest, type_of
from oarlock.codegen.language import (
    F64,
    I64,
    Span,
    Type,
    Value,
    divide_up,
    fold,
    loop,
    minimum,
    pointer,
    scratch,
    spans,
    value_of,
    var,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.binding import bind
from oarlock.cpu.kernels.copying import on_row_major, row_major
from oarlock.cpu.kernels.lines import lines
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import is_large, is_worth_generating, tuned
from oarlock.ops.math.reductions import max_op, mean_op, min_op, prod_op, reduced_shape, sum_op
from oarlock.ops.math.statistics import var_op

COMBINE: dict[str, Callable[[Value, Value], Value]] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": largest,
    "min": smallest,
}
ROW_SEGMENT, COLUMN_SEGMENT = 4096, 128
COLUMNS = 1024  # running results that are kept in the first-level cache


def _neutral(kind: str, type: Type) -> Any:
    if kind in ("sum", "prod"):
        return int(kind == "prod")
    if type.kind == "f":
        return -math.inf if kind == "max" else math.inf
    low = -(1 << type.bits - 1) if type.kind == "i" else 0
    return low if kind == "max" else low + (1 << type.bits) - 1


def _wide(kind: str, dtype: DType) -> DType:
    if kind == "prod" and dtype.is_inexact:  # a part of a product may leave float32's range
        return dtypes.float64
    return dtypes.int64 if kind == "sum" and not dtype.is_inexact else dtypes.widened(dtype)


@kernel
def reduce_axis(kind: str, dtype: DType, result: DType, along_rows: bool) -> None:
    """From [outer, length, inner] to [outer, segments, inner]. Floats are divided by `count`."""
    out, x, outer, length, inner, count = arguments(
        pointer(type_of(result)), pointer(type_of(dtype)), I64, I64, I64, F64
    )
    wide, combine = type_of(_wide(kind, dtype)), COMBINE[kind]
    lanes, neutral = target.host().lanes(max(wide.size, 4)), _neutral(kind, wide)
    segment = ROW_SEGMENT if along_rows else COLUMN_SEGMENT
    segments = divide_up(length, segment)

    def finished(total: Value) -> Value:
        return total / count.to(wide) if wide.kind == "f" and kind == "sum" else total

    if along_rows:
        for item in parallel(outer * segments, minimum(length, segment) + 16):
            start = item % segments * segment
            row, size = x + item // segments * length + start, minimum(segment, length - start)
            totals = [var(neutral, wide.vector(lanes)) for _ in range(4)]  # to hide the latency
            bulk = size & -(4 * lanes)
            for at in loop(0, bulk, 4 * lanes):
                for i, total in enumerate(totals):
                    total.set(combine(total, row[Span(at + i * lanes, lanes)].to(wide)))
            total = var(combine(combine(*totals[:2]), combine(*totals[2:])))
            for span in spans(size, lanes, bulk):
                total.set(combine(total, span.fill(row[span].to(wide), neutral)))
            out[item] = finished(fold(total.read(), combine))
        return

    blocks = divide_up(inner, COLUMNS)
    for item in parallel(
        outer * segments * blocks, minimum(length, segment) * minimum(inner, COLUMNS)
    ):
        left, part = item % blocks * COLUMNS, item // blocks
        top, width = part % segments * segment, minimum(COLUMNS, inner - left)
        running = scratch(wide, COLUMNS)
        for at in loop(0, width, lanes):
            running[Span(at, lanes)] = value_of(neutral, wide)
        for line in loop(top, minimum(top + segment, length)):
            row = x + (part // segments * length + line) * inner + left
            for span in spans(width, lanes):
                whole = Span(span.start, lanes)
                running[whole] = combine(running[whole], row[span].to(wide))
        for span in spans(width, lanes):
            (out + part * inner + left)[span] = finished(running[Span(span.start, lanes)])


def _passes(kind: str, dtype: DType, shape: Any, axes: Any, count: int, final: Any) -> list[Any]:
    """Kernel calls that reduce a row-major array: the longest run of reduced axes goes first."""
    long = [(axis in axes, size) for axis, size in enumerate(shape) if size > 1]
    runs = [
        (key, math.prod(size for _, size in run))
        for key, run in itertools.groupby(long, lambda a: a[0])
    ]
    if not any(reduced for reduced, _ in runs):
        runs.append((True, 1))
    result, passes = dtype if dtype.is_inexact else _wide(kind, dtype), []
    while pending := [at for at, (reduced, _) in enumerate(runs) if reduced]:
        at = max(pending, key=lambda at: runs[at][1])
        outer, length, inner = (
            math.prod(n for _, n in r) for r in (runs[:at], [runs[at]], runs[at + 1 :])
        )
        segments = divide_up(length, ROW_SEGMENT if inner == 1 else COLUMN_SEGMENT)
        runs[at] = (segments > 1, segments)
        last = segments == 1 and len(pending) == 1
        made = result if last else _wide(kind, dtype)
        spec = ArraySpec(final if last else [outer * segments * inner], made)
        sizes = outer, length, inner, float(count if last else 1)
        passes.append((reduce_axis(kind, dtype, made, inner == 1), [spec], sizes))
        dtype = made
    return passes


def _reduction(name: str, x: ArraySpec, *, axes: tuple[int, ...], keepdim: bool) -> Kernel | None:
    kind = "sum" if name == "mean" else name
    suits = x.dtype.is_inexact or name == "sum" or (name != "mean" and x.dtype.is_integer)
    if name == "prod":
        suits = suits and is_large(x) and not x.dtype.is_narrow
    if not (suits and is_worth_generating(x.dtype, x.size)):
        return None
    count = math.prod(x.shape[axis] for axis in axes) if name == "mean" else 1
    shape = reduced_shape(x.shape, axes, keepdim)
    passes = _passes(kind, x.dtype, x.shape, axes, count, shape)

    @functools.cache
    def in_order(order: tuple[int, ...]) -> list[Kernel]:
        moved = tuple(at for at, axis in enumerate(order) if axis in axes)
        sizes = tuple(x.shape[axis] for axis in order)
        steps = _passes(kind, x.dtype, sizes, moved, count, reduced_shape(sizes, moved, True))
        return [bind(*step) for step in steps]

    def in_memory_order(array: Array) -> Array:
        order = tuple(sorted(range(array.ndim), key=array.strides.__getitem__, reverse=True))
        array = row_major(array.transpose(order))
        for step in in_order(order):
            array = step(array)
        return row_major(array.transpose(sorted(range(x.ndim), key=order.__getitem__))).reshape(
            shape
        )

    function, results, sizes = passes[0]
    return bind(function, results, sizes, in_memory_order) if len(passes) == 1 else in_memory_order


tuned(sum_op)(functools.partial(_reduction, "sum"))
tuned(mean_op)(functools.partial(_reduction, "mean"))
tuned(prod_op)(functools.partial(_reduction, "prod"))
tuned(max_op)(functools.partial(_reduction, "max"))
tuned(min_op)(functools.partial(_reduction, "min"))


def around(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    """The shape as [before the axis, the axis, after it]."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


@kernel
def variances(dtype: DType, along_rows: bool) -> None:
    out, x, outer, length, inner, divisor = arguments(
        *[pointer(type_of(dtype))] * 2, I64, I64, I64, F64
    )
    for line in lines(dtype, along_rows, outer, length, inner):
        mean = line.reduce(operator.add, 0.0, lambda at: x[at].to(line.type)) / length.to(line.type)

        def square(at: Span) -> Value:
            return (gap := x[at].to(line.type) - mean) * gap

        line.store(out, line.reduce(operator.add, 0.0, square) / divisor.to(line.type))


@tuned(var_op)
def variance(
    x: ArraySpec, *, axes: tuple[int, ...], keepdim: bool, correction: float
) -> Kernel | None:
    if not (axes and axes[-1] - axes[0] < len(axes) and is_worth_generating(x.dtype, x.size)):
        return None
    outer, inner = math.prod(x.shape[: axes[0]]), math.prod(x.shape[axes[-1] + 1 :])
    length = x.size // outer // inner
    if length > (ROW_SEGMENT if inner == 1 else COLUMN_SEGMENT):  # the composite sums in segments
        return None
    result, divisor = (
        ArraySpec(reduced_shape(x.shape, axes, keepdim), x.dtype),
        max(length - correction, 0),
    )
    return on_row_major(
        variances(x.dtype, inner == 1), [result], outer, length, inner, float(divisor)
    )
