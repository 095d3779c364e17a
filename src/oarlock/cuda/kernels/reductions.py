"""Reductions of fused expressions.

A thread reduces every n-th element of its row, so that neighbours read neighbours, and further
launches reduce those results. No threads meet, and the order of a sum follows the layout alone.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np

from oarlock.codegen import scalars
from oarlock.codegen.fusion import has_type, largest, smallest, type_of
from oarlock.codegen.language import I64, Value, divide_up, loop, pointer, var
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, widened
from oarlock.core.spec import Spec
from oarlock.cuda.device import tuned
from oarlock.cuda.launch import kernel, layout, layout_types, offsets, steps_of
from oarlock.ir.expression import Expression, Term
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.math import reductions
from oarlock.ops.math.reductions import all_op, any_op, max_op, min_op, sum_op, sum_to_op
from oarlock.ops.math.statistics import peak_op

Axes = tuple[int, ...]
COMBINE: dict[str, Any] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": largest,
    "min": smallest,
}
WARP = 32
BUSY = 1 << 18  # threads that fill a large GPU
LONGEST = 1024  # terms that one thread adds in a row, which bounds the rounding error


def _start(how: str, dtype: DType) -> Any:
    if how in ("sum", "prod"):
        return int(how == "prod")
    if dtype.is_integer:
        return getattr(np.iinfo(dtype.numpy), "min" if how == "max" else "max")
    ends = (False, True) if dtype is dtypes.bool else (-math.inf, math.inf)
    return ends[how == "min"]


@functools.cache
def _identity(dtype: DType) -> Expression:
    return Expression((dtype,), (False,), (Term("input", (), dtype, 0),), (0,))


@functools.cache
def _compiled(
    expression: Expression, how: str, total: DType, result: DType, outer: int, inner: int
) -> Callable[..., None]:
    inputs, outputs = len(expression.inputs), len(expression.outputs)
    types = [*map(pointer, map(type_of, (*expression.inputs, *[result] * outputs)))]
    kept = layout_types(outer, inputs)

    def body(thread: Value, *arguments: Value) -> None:
        rows, length, lanes, row_step, lane_step, *words = arguments[len(types) :]
        starts = offsets(thread // row_step % rows, words[: len(kept)], outer)
        totals = [var(_start(how, total), type_of(total)) for _ in range(outputs)]
        for at in loop(thread // lane_step % lanes, length, lanes):
            within = offsets(at, words[len(kept) :], inner)
            values = {n: arguments[n][starts[n] + within[n]] for n in expression.used_inputs}
            for so_far, value in zip(totals, scalars.evaluate(expression, values)):
                so_far.set(COMBINE[how](so_far.read(), value.to(so_far.type)))
        for output, so_far in zip(arguments[inputs:], totals):
            output[thread] = so_far

    return kernel("reduce", [*types, *[I64] * 5, *kept, *layout_types(inner, inputs)], body)


def reduce(
    expression: Expression, xs: Sequence[Any], axes: Axes, how: str, total: DType, result: DType
) -> list[Any]:
    """Each output, accumulated as `total`, as a vector of the positions that are kept."""
    shape = np.broadcast_shapes(*[x.shape for x in xs])
    strides = [steps_of(x, len(shape)) for x in xs]
    outer, inner = (
        layout(
            tuple([shape[a] for a in part]), tuple([tuple([s[a] for a in part]) for s in strides])
        )
        for part in ([a for a in range(len(shape)) if a not in axes], axes)
    )
    rows, length = outer.size, inner.size
    along_rows = abs(inner.words[2 * inner.rank - 2]) == 1  # the first operand's last stride
    wanted = max(WARP * along_rows, divide_up(BUSY, max(rows, 1)), divide_up(length, LONGEST))
    lanes = max(min(wanted, divide_up(length, WARP)), 1)
    stored = result if lanes == 1 else total
    parts = [cupy.empty(rows * lanes, stored.numpy) for _ in expression.outputs]
    if not rows:
        return [part.astype(result.numpy) for part in parts]
    sizes = map(np.int64, (rows, length, lanes, *((lanes, 1) if along_rows else (1, rows))))
    launch = _compiled(expression, how, total, stored, outer.rank, inner.rank)
    launch(rows * lanes, *xs, *parts, *sizes, *outer.words, *inner.words)
    if lanes == 1:
        return parts
    tables = [p.reshape(rows, lanes) if along_rows else p.reshape(lanes, rows).T for p in parts]
    return [reduce(_identity(total), [table], (1,), how, total, result)[0] for table in tables]


def _plain(x: Spec, axes: Axes, how: str, total: DType, result: Spec) -> Kernel:
    expression, shape = _identity(x.dtype), result.shape
    return lambda a: reduce(expression, [a], axes, how, total, result.dtype)[0].reshape(shape)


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
