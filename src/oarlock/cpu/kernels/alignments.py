"""The CTC loss and its slopes. A thread takes a sample, with vectors across its states."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.codegen.functions import exp, log
from oarlock.codegen.fusion import largest, type_of
from oarlock.codegen.language import F64, I64, Span, Value, loop, pointer, select, spans
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace
from oarlock.cpu.selection import is_large, tuned
from oarlock.ops.nn.ctc import ctc_op, ctc_states

LANES = 8
MARGIN = 2  # states that a path can skip over, at each end of a row
WORDS = pointer(I64)


def _log_of_sum(*terms: Value) -> Value:
    top = terms[0]
    for term in terms[1:]:
        top = largest(top, term)
    shift = select(top == -math.inf, 0.0, top)
    first, *rest = [exp(term - shift) for term in terms]
    return log(sum(rest, first)) + shift


@kernel
def align(dtype: DType) -> None:
    """As `Ctc.kernel`, with the scores as [time, batch, classes]."""
    floats = pointer(type_of(dtype))
    totals, slopes, x, states, frames, lengths, shares = arguments(
        pointer(F64), floats, floats, WORDS, WORDS, WORDS, pointer(F64)
    )
    time, classes, pitch = x.size(0), x.size(2), states.size(1) + 2 * MARGIN + LANES
    items = parallel(x.size(1), time * (classes + 60 * states.size(1)))
    for sample, room in ((i, r) for i in items for r in workspace(F64, (time + 5) * pitch)):
        for span in spans((time + 5) * pitch, LANES):
            room[span] = -math.inf
        own, count, last = states + sample * states.size(1), 2 * lengths[sample] + 1, frames[sample]
        skip, emit, after, later, paths = (room + MARGIN + row * pitch for row in range(5))
        for state in loop(2, count):
            skip[state] = select(own[state] != own[state - 2], 0.0, room[0])

        def read(t: Value) -> None:
            for state in loop(count):
                emit[state] = x[(t * x.size(1) + sample) * classes + own[state]]

        def vector(row: Value, at: Value) -> Value:
            return row[Span(at, LANES)]

        paths[0] = 0.0
        for t in loop(last):
            read(t)
            old = paths + t * pitch
            for at in loop(0, count, LANES):
                ways = vector(old, at), vector(old, at - 1), vector(old, at - 2) + vector(skip, at)
                (old + pitch)[Span(at, LANES)] = _log_of_sum(*ways) + vector(emit, at)
        end = paths + last * pitch + count
        totals[sample] = total = _log_of_sum(end[-1], end[-2])
        for t in loop(time):
            for span in spans(classes, LANES):
                (slopes + (t * x.size(1) + sample) * classes)[span] = 0.0
        after[count - 1] = after[count - 2] = 0.0
        for step in loop(select(total == -math.inf, 0, last)):
            read(t := last - 1 - step)
            row, to = paths + (t + 1) * pitch, slopes + (t * x.size(1) + sample) * classes
            for at in loop(0, count, LANES):
                row[Span(at, LANES)] = exp(vector(row, at) + vector(after, at) - total)
                later[Span(at, LANES)] = vector(after, at) + vector(emit, at)
            for state in loop(count):
                to[own[state]] -= (row[state] * shares[sample]).to(floats.element)
            for at in loop(0, count, LANES):
                far = vector(later, at + 2) + vector(skip, at + 2)
                after[Span(at, LANES)] = _log_of_sum(vector(later, at), vector(later, at + 1), far)


@tuned(ctc_op)
def ctc(x: ArraySpec, *rest: ArraySpec, blank: int, per_frame: bool) -> Kernel | None:
    def run(scores: Array, labels: Array, *counts: Array) -> Any:
        frames, lengths = (np.ascontiguousarray(count, np.int64) for count in counts)
        states, fits = ctc_states(x.shape, labels, frames, lengths, blank)
        shares = 1 / np.maximum(frames, 1) if per_frame else np.ones(len(frames))
        totals, slopes = np.empty(len(frames)), allocator(x.shape, x.dtype)()
        align(x.dtype)(totals, slopes, row_major(scores), states, frames, lengths, shares)
        return np.where(fits, -totals, 0).astype(scores.dtype), slopes

    return run if x.dtype in (dtypes.float32, dtypes.float64) and is_large(x) else None
