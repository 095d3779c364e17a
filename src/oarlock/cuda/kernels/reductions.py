"""Reductions of fused expressions. A row that was cut into parts takes a second launch."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from oarlock.codegen import scalars
from oarlock.codegen.fusion import has_type, largest, smallest, type_of
from oarlock.codegen.language import Value, pointer, var, when
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, widened
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import per_block
from oarlock.cuda.batches import Table, chunk, table_of
from oarlock.cuda.device import tuned
from oarlock.cuda.launch import BLOCK
from oarlock.cuda.teams import WHOLE_BLOCK, Member, Rows, Team, divided
from oarlock.ir.expression import Expression, Term
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.math import reductions
from oarlock.ops.math.reductions import (
    Axes,
    all_op,
    any_op,
    max_op,
    mean_op,
    min_op,
    sum_op,
    sum_to_op,
)
from oarlock.ops.math.statistics import peak_op
from oarlock.ops.optimizers.updates import sum_of_squares_op

COMBINE: dict[str, Any] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": largest,
    "min": smallest,
}


def _start(how: str, dtype: DType) -> Any:
    if how in ("sum", "prod"):
        return int(how == "prod")
    if dtype.is_integer:
        return getattr(np.iinfo(dtype.numpy), "min" if how == "max" else "max")
    ends = (False, True) if dtype is dtypes.bool else (-math.inf, math.inf)
    return ends[how == "min"]


@functools.cache
def _identity(dtype: DType, count: int = 1) -> Expression:
    terms = tuple(Term("input", (), dtype, at) for at in range(count))
    return Expression((dtype,) * count, (False,) * count, terms, tuple(range(count)))


@per_block
def reduce_rows(
    block: Value,
    thread: Value,
    rows: Rows,
    xs: Sequence[Value],
    results: Sequence[Value],
    divisor: Value | None,
    *,
    team: Team,
    of: Expression,
    how: str,
    total: DType,
) -> None:
    member = Member(block, thread, rows, team)
    totals = [var(_start(how, total), type_of(total)) for _ in results]
    for elements in member.elements(xs):
        values = scalars.evaluate(of, {at: elements[at][0] for at in of.used_inputs})
        for so_far, value in zip(totals, values):
            so_far.set(COMBINE[how](so_far.read(), value.to(so_far.type)))
    for result, so_far in zip(results, totals):
        value = member.combined(so_far, COMBINE[how])
        with when(member.leads):
            result[member.slot] = value if divisor is None else value / divisor.to(value.type)


def reduce(
    of: Expression,
    xs: Sequence[Any],
    axes: Axes,
    how: str,
    total: DType,
    result: DType,
    divisor: int | None = None,
    whole: bool = False,
) -> list[Any]:
    """Each output, accumulated as `total`, as a vector of the positions that are kept."""
    division = divided(xs, axes, whole)
    rows, parts = division.rows.outer.size, division.rows.parts
    found = [cupy.empty(rows * parts, (total if parts > 1 else result).numpy) for _ in of.outputs]
    last_divisor = divisor if parts == 1 else None
    division.launch(reduce_rows, xs, found, last_divisor, of=of, how=how, total=total)
    if parts == 1:
        return found
    tables = [x.reshape(rows, parts) for x in found]
    return reduce(_identity(total, len(tables)), tables, (1,), how, total, result, divisor, True)


def _plain(x: Spec, axes: Axes, how: str, total: DType, result: Spec, *more: Any) -> Kernel:
    of, shape = _identity(x.dtype), result.shape
    return lambda a: reduce(of, [a], axes, how, total, result.dtype, *more)[0].reshape(shape)


@tuned(mean_op)
def mean(x: Spec, *, axes: Axes, keepdim: bool, whole: bool = False) -> Kernel | None:
    if x.dtype.kind != "f":
        return None
    result = Spec(reductions.reduced_shape(x.shape, axes, keepdim), x.dtype)
    count = math.prod(x.shape[axis] for axis in axes)
    return _plain(x, axes, "sum", widened(x.dtype), result, count, whole)


def _total_of(dtype: DType) -> DType:
    return widened(dtype) if dtype.is_inexact else dtypes.int64


@tuned(sum_op)
def total(x: Spec, *, axes: Axes, keepdim: bool) -> Kernel | None:
    result = reductions.sum_op.infer(x, axes=axes, keepdim=keepdim)
    return _plain(x, axes, "sum", _total_of(x.dtype), result) if has_type(x.dtype) else None


@tuned(sum_to_op)
def sum_to(x: Spec, *, shape: tuple[int, ...]) -> Kernel:
    padded = (1,) * (x.ndim - len(shape)) + shape
    attrs = {"axes": tuple(a for a in range(x.ndim) if padded[a] != x.shape[a]), "keepdim": False}
    return lambda array: reductions.sum_op.run([array], attrs).reshape(shape)


def _extreme(how: str, total: DType | None, x: Spec, *, axes: Axes, keepdim: bool) -> Kernel:
    result = Spec(reductions.reduced_shape(x.shape, axes, keepdim), total or x.dtype)
    if x.dtype.is_complex:  # only `all` and `any` take them
        truths = _plain(Spec(x.shape, dtypes.bool), axes, how, dtypes.bool, result)
        return lambda array: truths(array != 0)
    return _plain(x, axes, how, total or widened(x.dtype), result)


tuned(max_op)(functools.partial(_extreme, "max", None))
tuned(min_op)(functools.partial(_extreme, "min", None))
tuned(any_op)(functools.partial(_extreme, "max", dtypes.bool))
tuned(all_op)(functools.partial(_extreme, "min", dtypes.bool))


@tuned(peak_op)
def peak(x: Spec, *, axes: Axes, keepdim: bool) -> Kernel:
    highest = _extreme(
        "max", None, Spec(x.shape, dtypes.real_of(x.dtype)), axes=axes, keepdim=keepdim
    )

    def run(array: Any) -> Any:
        found = highest(array.real)
        return cupy.where(cupy.isfinite(found), found, cupy.zeros((), found.dtype))

    return run


@tuned(fused_sum_op)
def fused_sum(*xs: Spec, of: Elementwise, axes: Axes) -> Kernel | None:
    expression = of.variant(xs, {}).expression
    total, *others = {widened(dtype) for dtype in expression.output_dtypes}
    if others or not scalars.can_generate(expression):
        return None
    shape = reductions.reduced_shape(np.broadcast_shapes(*[x.shape for x in xs]), axes, True)
    return lambda *arrays: tuple(
        [part.reshape(shape) for part in reduce(expression, arrays, axes, "sum", total, total)]
    )


@per_block
def square_chunks(block: Value, thread: Value, table: Table, sums: Value, *, dtype: DType) -> None:
    row, total = table.row_of(block), var(0.0, sums.type.element)
    x = row[2].view(pointer(type_of(dtype)))
    for position in chunk(row, block, thread):
        value = x[position].to(total.type)
        total += value * value
    total = WHOLE_BLOCK.combined(thread, total)
    with when(thread == 0):
        sums[block] = total


@tuned(sum_of_squares_op)
def sum_of_squares(*xs: Spec) -> Kernel | None:
    total, *others = {widened(x.dtype) for x in xs}
    if others or total.kind != "f":
        return None

    def run(*arrays: Any) -> Any:
        dense, sums = [*map(cupy.ascontiguousarray, arrays)], []
        for dtype in dict.fromkeys(x.dtype for x in xs):
            rows = [(x.size, x.data.ptr) for x in dense if x.dtype == dtype.numpy]
            blocks, table = table_of("Q", rows)
            sums.append(cupy.empty(blocks, total.numpy))
            square_chunks(blocks, BLOCK, table, sums[-1], dtype=dtype)
        joined = cupy.concatenate(sums) if len(sums) > 1 else sums[0]
        return reduce(_identity(total), [joined], (0,), "sum", total, total)[0].reshape(())

    return run
