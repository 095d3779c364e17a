"""Running totals along an axis. One kernel carries each scan's state, in 64 bits."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.codegen.functions import exp, log1p
from oarlock.codegen.fusion import largest, type_of
from oarlock.codegen.language import (
    F64,
    I64,
    Span,
    Value,
    fma,
    loop,
    minimum,
    pointer,
    scratch,
    select,
    value_of,
    var,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.along import WIDTH, Walk, along_axis, blocks
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.loops import LARGE
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel
from oarlock.cpu.selection import is_large, tuned
from oarlock.ops.math import scans

STEPS = 32  # for which a state stays in registers


def _log_of_sum(at: Value, total: Value, x: Value) -> list[Value]:
    gap = select(x == total, 0.0, -abs(x - total))  # two equal infinities have none
    return [largest(x, total) + log1p(exp(gap))]


def _leader(sign: float, at: Value, place: Value, best: Value, x: Value) -> list[Value]:
    leads = (x * sign >= best) | (x != x)
    return [select(leads, at.to(F64), place), select(leads, x * sign, best)]


class Scan(NamedTuple):
    step: Callable[..., list[Value]]  # from a position, the state and the elements to the new state
    start: tuple[float, ...]  # the state, whose first part is the result
    cost: int = 3


SCANS = {
    scans.cumsum_op.name: Scan(lambda at, total, x: [total + x], (0,)),
    scans.cumprod_op.name: Scan(lambda at, total, x: [total * x], (1,)),
    scans.logcumsumexp_op.name: Scan(_log_of_sum, (-math.inf,), 40),
    scans.running_argmax_op.name: Scan(functools.partial(_leader, 1.0), (0, -math.inf)),
    scans.running_argmin_op.name: Scan(functools.partial(_leader, -1.0), (0, -math.inf)),
    scans.linear_recurrence_op.name: Scan(
        lambda at, total, factor, term: [select(at == 0, term, fma(factor, total, term))], (0,)
    ),
}


@kernel
def scan_lines(name: str, result: DType, given: tuple[DType, ...], walk: Walk) -> None:
    out, *xs = arguments(*[pointer(type_of(dtype)) for dtype in (result, *given)])
    scan, length, wide = SCANS[name], out.size(1), F64 if given[0].is_inexact else I64
    for (to, *sources), vectors in blocks(walk, [out], xs, scan.cost * length):
        kept = [scratch(wide, WIDTH) for _ in scan.start]
        for top in loop(0, length, STEPS):
            for span in vectors():
                own, type = Span(span.start, span.lanes), wide.vector(span.lanes)
                state = [
                    var(select(top == 0, value_of(start, type), part[own]))
                    for start, part in zip(scan.start, kept)
                ]
                for at in loop(top, minimum(top + STEPS, length)):
                    elements = [x.step(at)[span].to(wide) for x in sources]
                    new = scan.step(at, *[part.read() for part in state], *elements)
                    for part, value in zip(state, new):
                        part.set(value)
                    to.step(at)[span] = new[0]
                for part, value in zip(kept, state):
                    part[own] = value


def _small_cumsum(x: ArraySpec, axis: int) -> Kernel:
    """Programs call this one often, so all that `along_axis` works out is worked out once."""
    sizes = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    run = scan_lines(scans.cumsum_op.name, x.dtype, (x.dtype,), Walk.of(*sizes))
    allocate, shape = allocator(sizes, x.dtype), x.shape

    def cumsum(array: Array) -> Array:
        run(out := allocate(), row_major(array).reshape(sizes))
        return out.reshape(shape)

    return cumsum


def _select(op: Any, *xs: ArraySpec, axis: int) -> Kernel | None:
    given, result = tuple(x.dtype for x in xs), op.infer(*xs, axis=axis).dtype
    whole = given[0].kind in "biu" and op in (scans.cumsum_op, scans.cumprod_op)
    if op is scans.cumsum_op and result is dtypes.float32 and 0 < xs[0].size < LARGE:
        return _small_cumsum(xs[0], axis)
    if not (whole or set(given) <= {dtypes.float32, dtypes.float64}) or not is_large(xs[0]):
        return None
    if any(x.shape != xs[0].shape for x in xs):
        return None

    def run(walk: Walk, *arrays: Any) -> None:
        scan_lines(op.name, result, given, walk)(*arrays)

    return lambda *arrays: along_axis(run, arrays, axis, xs[0].shape[axis], [result])[0]


for _name in SCANS:
    _op = getattr(scans, f"{_name}_op")
    tuned(_op)(functools.partial(_select, _op))
