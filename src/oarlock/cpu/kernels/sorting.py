"""The few largest or smallest of each row, in one pass."""

from __future__ import annotations

from oarlock.codegen.language import (
    F32,
    I32,
    I64,
    Span,
    Value,
    fold,
    leave,
    loop,
    minimum,
    pointer,
    repeat,
    scratch,
    select,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.cpu import target
from oarlock.cpu.kernels.copying import on_row_major
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import tuned
from oarlock.ops.math.reductions import reduced_shape
from oarlock.ops.math.searching import argmax_op, argmin_op
from oarlock.ops.math.sorting import top_k_op

FEW, MAX_KEPT = 32, 256  # insertion is quadratic in the number kept, so more need long rows


def _rank(x: Value, largest: bool, nan_wins: bool) -> Value:
    """Integers in the order of preference."""
    bits = (x + 0.0).view(I32)  # the two zeros tie
    ordered = select(bits < 0, bits ^ 0x7FFFFFFF, bits)
    return select(x != x, 2**31 - 1 if nan_wins else -(2**31), ordered if largest else ~ordered)


@kernel
def best_of_rows(largest: bool, with_values: bool) -> None:
    """Of equal elements the first comes first. NaN is the largest, or without values the best."""
    *values, places, x, rows, length, k = arguments(
        *[pointer(F32)] * with_values, pointer(I64), pointer(F32), I64, I64, I64
    )
    lanes, nan_wins = 4 * target.host().lanes(4), largest or not with_values
    for row in parallel(rows, length + 32 * k):
        line, own, ranks = x + row * length, places + row * k, scratch(I32, MAX_KEPT)
        for start in loop(0, length, lanes):
            matters = var((start < k) | (start + lanes > length))
            with when(~matters):
                beats = _rank(line[Span(start, lanes)], largest, nan_wins) > ranks[k - 1]
                matters.set(fold(beats.to(I32), lambda a, b: a | b) != 0)
            for at in loop(start, select(matters, minimum(start + lanes, length), 0)):
                rank, slot = _rank(line[at], largest, nan_wins), var(minimum(at, k))
                for _ in repeat(lambda: slot > 0):
                    with when(ranks[slot - 1] >= rank):
                        leave()
                    with when(slot < k):
                        ranks[slot], own[slot] = ranks[slot - 1], own[slot - 1]
                    slot -= 1
                with when(slot < k):
                    ranks[slot], own[slot] = rank, at
        for out in values:
            for at in loop(k):
                out[row * k + at] = line[own[at]]


def _suits(x: ArraySpec, axis: int, k: int) -> bool:
    most = min(max(FEW, x.shape[axis] // MAX_KEPT), MAX_KEPT)
    return x.dtype is dtypes.float32 and axis == x.ndim - 1 and x.size > 0 and 0 < k <= most


@tuned(top_k_op)
def top_k(x: ArraySpec, *, k: int, axis: int, largest: bool) -> Kernel | None:
    if not _suits(x, axis, k):
        return None
    results = [ArraySpec((*x.shape[:-1], k), dtype) for dtype in (x.dtype, dtypes.int64)]
    return on_row_major(best_of_rows(largest, True), results, x.size // x.shape[-1], x.shape[-1], k)


def _arg_extreme(x: ArraySpec, largest: bool, axis: int, keepdim: bool) -> Kernel | None:
    if not _suits(x, axis, 1) or x.shape[-1] > 64:  # on longer rows NumPy's is quicker
        return None
    result = ArraySpec(reduced_shape(x.shape, (axis,), keepdim), dtypes.int64)
    return on_row_major(best_of_rows(largest, False), [result], result.size, x.shape[-1], 1)


tuned(argmax_op)(lambda x, *, axis, keepdim: _arg_extreme(x, True, axis, keepdim))
tuned(argmin_op)(lambda x, *, axis, keepdim: _arg_extreme(x, False, axis, keepdim))
