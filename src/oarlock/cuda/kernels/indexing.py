"""Gather and scatter. A kernel touches no memory for a bad index, and sets a flag that is read."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np

from oarlock.codegen.fusion import largest, smallest, type_of
from oarlock.codegen.language import (
    I32,
    I64,
    U64,
    Type,
    Value,
    atomic,
    finish,
    leave,
    pointer,
    repeat,
    select,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, dtype_of, widened
from oarlock.core.spec import Spec
from oarlock.cuda.device import tuned
from oarlock.cuda.launch import kernel, layout, layout_types, offsets, steps_of
from oarlock.ops.index.gather import gather_op, out_of_range, take_along_op
from oarlock.ops.index.getitem import add_at_op, picked, put_at_op
from oarlock.ops.index.scatter import scatter_along_op, scatter_reduce_op

COMBINE: dict[str, Any] = {"mul": operator.mul, "amax": largest, "amin": smallest}


def _combine(how: str, target: Value, value: Value) -> None:
    if how == "add" and value.type.kind == "f":
        atomic("add", target, value)
    elif how == "add":
        atomic("add", target.view(pointer(U64)), value.view(U64))
    else:
        word = Type("u", value.type.bits)
        seen = var(target[0].view(word))
        for _ in repeat():
            old = seen.read()
            new = COMBINE[how](old.view(value.type), value).view(word)
            seen.set(atomic("cmpxchg", target.view(pointer(word)), old, new))
            with when(seen == old):
                leave()


@functools.cache
def _compiled(how: str, element: Type, index_type: Type, rank: int) -> Callable[..., None]:
    """`table` is what the index points into, and `other` has the index's shape.

    To assign, every thread first claims its target, and then the last claimant stores.
    """

    def body(thread: Value, *arguments: Value) -> None:
        table, claims, index, other, bad, size, step, claim_step, *words = arguments
        in_table, in_claims, in_index, in_other = offsets(thread, words, rank)
        at = index[in_index].to(I64)
        with when((at < -size) | (at >= size)):
            bad[0] = 1
            finish()
        at = select(at < 0, at + size, at)
        target, claim = table + (in_table + at * step), claims + (in_claims + at * claim_step)
        if how == "gather":
            other[in_other] = target[0]
        elif how == "claim":
            atomic("max", claim, thread)
        elif how == "assign":
            with when(claim[0] == thread):
                target[0] = other[in_other]
        else:
            _combine(how, target, other[in_other])

    types = [*map(pointer, (element, I64, index_type, element, I32)), I64, I64, I64]
    return kernel(how, [*types, *layout_types(rank, 4)], body)


def _run(hows: Sequence[str], table: Any, index: Any, other: Any, axis: int) -> None:
    bad, rank = cupy.zeros((), np.int32), index.ndim
    claims = cupy.zeros(table.shape if "claim" in hows else (1,) * rank, np.int64)
    is_complex = table.dtype.kind == "c"
    for ours, theirs in (
        [(table.real, other.real), (table.imag, other.imag)] if is_complex else [(table, other)]
    ):
        indexed = [steps_of(x, rank) for x in (ours, claims)]
        strides = [(*steps[:axis], 0, *steps[axis + 1 :]) for steps in indexed]
        walk = layout(index.shape, (*strides, steps_of(index, rank), steps_of(theirs, rank)))
        sizes = [np.int64(n) for n in (table.shape[axis], indexed[0][axis], indexed[1][axis])]
        for how in hows if walk.size else ():
            moves = how in ("gather", "claim", "assign")
            element = Type("u", 8 * ours.itemsize) if moves else type_of(dtype_of(ours.dtype))
            launch = _compiled(how, element, type_of(dtype_of(index.dtype)), walk.rank)
            launch(walk.size, ours, claims, index, theirs, bad, *sizes, *walk.words)
    if bad.item():
        raise out_of_range(index, table.shape[axis], axis)


def _gathered(x: Any, index: Any, *, axis: int) -> Any:
    result = cupy.empty(index.shape, x.dtype)
    _run(["gather"], x, index, result, axis)
    return result


@tuned(take_along_op)
def take_along(x: Spec, index: Spec, *, axis: int) -> Kernel:
    return functools.partial(_gathered, axis=axis)


@tuned(gather_op)
def gather(x: Spec, index: Spec, *, axis: int) -> Kernel | None:
    if index.ndim != 1 or not x.size:
        return None
    column = tuple([index.size if a == axis else 1 for a in range(x.ndim)])
    shape = (*x.shape[:axis], index.size, *x.shape[axis + 1 :])
    return lambda a, at: _gathered(a, cupy.broadcast_to(at.reshape(column), shape), axis=axis)


def _atomic_dtype(dtype: DType) -> DType:
    """Atomic steps take 32 or 64 bits."""
    return widened(dtype) if dtype.is_inexact or dtype is dtypes.uint64 else dtypes.int64


def _scattered(x: Any, index: Any, source: Any, *, axis: int, reduce: str) -> Any:
    if reduce == "assign":
        _run(["claim", "assign"], result := x.copy(), index, source, axis)
        return result
    wide = _atomic_dtype(dtype_of(x.dtype)).numpy
    result = x.astype(wide, order="C")
    _run([reduce], result, index, source.astype(wide, copy=False), axis)
    return result.astype(x.dtype, copy=False)


@tuned(scatter_along_op, scatter_reduce_op)
def scatter_along(x: Spec, index: Spec, source: Spec, **attrs: Any) -> Kernel | None:
    if x.dtype.is_complex and attrs["reduce"] == "mul":
        return None
    return functools.partial(_scattered, **attrs)


def _put_at(reduce: str, x: Spec, value: Spec, *indices: Spec, axes: tuple[int, ...]) -> Kernel:
    def run(array: Any, values: Any, *picks: Any) -> Any:
        flat = picked(cupy.arange(array.size).reshape(array.shape), picks, axes)
        source = cupy.broadcast_to(values, flat.shape).ravel()
        result = _scattered(array.ravel(), flat.ravel(), source, axis=0, reduce=reduce)
        return result.reshape(array.shape)

    return run


tuned(put_at_op)(functools.partial(_put_at, "assign"))
tuned(add_at_op)(functools.partial(_put_at, "add"))
