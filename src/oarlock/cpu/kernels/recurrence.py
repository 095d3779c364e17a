"""A whole recurrent layer in one kernel. A thread takes a few sequences through all their steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.codegen import fusion
from oarlock.codegen.language import (
    BOOL,
    F32,
    I64,
    Span,
    Value,
    divide_up,
    loop,
    minimum,
    pointer,
    select,
    spans,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, floats
from oarlock.cpu.gemm import packed
from oarlock.cpu.gemm.strips import Strip, in_panels, multiply, tile_for
from oarlock.cpu.kernels.copying import copy_into, row_major
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel
from oarlock.cpu.selection import tuned
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.nn.rnn import CELLS, recurrence_grad_op, recurrence_op

SMALL_WEIGHT = 1 << 18  # elements, for which no product of one step is worth sharing out
MAX_WEIGHT = 1 << 20  # that each strip of sequences reads again at each step
ALWAYS = np.ones((1, 1, 1), bool)


def _evaluate(op: Elementwise, operands: list[Value]) -> list[Value]:
    expression = op.variant([ArraySpec((1,), dtypes.float32)] * len(operands), {}).expression
    return [y.to(F32) for y in fusion.evaluate(expression, operands, operands[0].type.lanes)]


def _steps(gates: ArrayArgument, rows: int, reverse: Value) -> Iterator[tuple[Value, Value, Value]]:
    """On all threads: a step, and the first and the last of a strip of sequences."""
    time, batch = gates.size(0), gates.size(1)
    for item in parallel(divide_up(batch, rows), time * rows * gates.size(2) * gates.size(2) // 32):
        for step in loop(time):
            t = select(reverse != 0, time - 1 - step, step)
            yield t, item * rows, minimum(item * rows + rows, batch) - 1


def _row(x: ArrayArgument, t: Value, sequence: Any) -> Value:
    return x + (t * x.size(1) + sequence) * x.size(2)


def _is_live(running: ArrayArgument, t: Value, sequence: Value) -> Value:
    return _row(running, t % running.size(0), sequence % running.size(1))[0]


@kernel
def run_forward(mode: str, rows: int, vectors: int) -> None:
    """As `Recurrence.kernel`. The states start as the initial ones, and one may be given twice."""
    *arrays, running, reverse = arguments(*[FLOATS] * 9, pointer(BOOL), I64)
    outputs, gates, firsts, lasts, first, last, given, weights, bias = arrays
    cell, size, lanes = CELLS[mode], first.size(1), target.host().lanes(4)
    alone, covered = cell.gates - cell.covered, cell.covered * size
    for t, top, bottom in _steps(gates, rows, reverse):
        starts = [first + minimum(top + row, bottom) * size for row in range(rows)]
        recalled = _row(gates, t, top) + alone * size
        multiply(
            Strip(starts, lambda at: at, recalled, gates.size(2), bottom - top),
            in_panels(weights, size, vectors),
            size,
            covered,
            vectors,
            lambda row, at: bias[Span.up_to(at, covered, lanes)],
        )
        for sequence in loop(top, bottom + 1):
            states = [x + sequence * size for x in (first, last)]
            own, live = _row(gates, t, sequence), _is_live(running, t, sequence)
            for span in spans(size, lanes):
                sums = []
                for gate in range(cell.gates):
                    parts = [_row(given, t, sequence)] * (gate < cell.covered) + [own] * (
                        gate >= alone
                    )
                    total, *rest = [(part + gate * size)[span] for part in parts]
                    sums.append(sum(rest, total))
                    (own + gate * size)[span] = sums[-1]
                old = [state[span] for state in states]
                _row(firsts, t, sequence)[span], _row(lasts, t, sequence)[span] = old
                new = _evaluate(cell.step, [*sums, old[1]])
                _row(outputs, t, sequence)[span] = select(live, new[0], 0.0)
                for state, value, before in zip(states, new, old):
                    state[span] = select(live, value, before)


@kernel
def run_backward(mode: str, rows: int, vectors: int) -> None:
    """As `RecurrenceGrad.kernel`, with the states' gradients carried in the same way."""
    *arrays, running, reverse = arguments(*[FLOATS] * 8, pointer(BOOL), I64)
    to_gates, to_outputs, first, last, gates, lasts, grad, weights = arrays
    cell, size, lanes = CELLS[mode], first.size(1), target.host().lanes(4)
    alone, covered = cell.gates - cell.covered, cell.covered * size
    for t, top, bottom in _steps(gates, rows, reverse):
        for sequence in loop(top, bottom + 1):
            carried = [x + sequence * size for x in (first, last)][: cell.states]
            live = _is_live(running, t, sequence)
            for span in spans(size, lanes):
                old = [state[span] for state in carried]
                to_output = select(live, old[0] + _row(grad, t, sequence)[span], 0.0)
                _row(to_outputs, t, sequence)[span] = to_output
                sums = [(_row(gates, t, sequence) + at * size)[span] for at in range(cell.gates)]
                operands = [to_output, *old[1:], *sums, _row(lasts, t, sequence)[span]]
                *parts, to_last = _evaluate(cell.back, operands)
                for at, part in enumerate(parts):
                    (_row(to_gates, t, sequence) + at * size)[span] = select(live, part, 0.0)
                for state, value, before in zip(carried, [0.0, to_last][-cell.states :], old):
                    state[span] = select(live, value, before)
        starts = [
            _row(to_gates, t, minimum(top + row, bottom)) + alone * size for row in range(rows)
        ]
        strip = Strip(starts, lambda at: at, first + top * size, size, bottom - top)
        multiply(
            strip,
            in_panels(weights, covered, vectors),
            covered,
            size,
            vectors,
            lambda row, at: strip.result(row)[Span.up_to(at, size, lanes)],
        )


def _tile(steps: ArraySpec, weight: ArraySpec, projection: ArraySpec, outputs: int) -> Any:
    """The rows and vectors of a strip, if this kernel suits."""
    (rows, vectors), batch = tile_for(outputs), steps.shape[1]
    limit = MAX_WEIGHT if batch > rows else SMALL_WEIGHT
    if (
        steps.dtype is not dtypes.float32
        or projection.ndim
        or not steps.size
        or weight.size > limit
    ):
        return None
    return (rows if batch > 2 else batch), vectors


def _panels(weight: Array) -> Array:
    return packed.prepare(weight[None, :, :, None, None], least=0.0)


def _copies(states: Any) -> list[Array]:
    return [copy_into(floats(*x.shape), x) for x in states]


@tuned(recurrence_op)
def recurrence(*xs: ArraySpec, mode: str, reverse: bool) -> Kernel | None:
    given, _, weight, _, projection = xs[:5]
    if not (tile := _tile(given, weight, projection, weight.shape[0])):
        return None
    shape, size = given.shape[:2], weight.shape[1]

    def run(steps: Array, running: Array, hidden: Array, bias: Array, _: Array, *old: Array) -> Any:
        outputs, firsts, lasts = (floats(*shape, size) for _ in range(3))
        gates, states = floats(*shape, size * CELLS[mode].gates), _copies(old)
        operands = row_major(steps), _panels(hidden), row_major(bias)
        live = row_major(running) if running.ndim else ALWAYS
        results = outputs, gates, firsts, lasts, states[0], states[-1]
        run_forward(mode, *tile)(*results, *operands, live, int(reverse))
        return outputs, *states, gates, firsts, lasts

    return run


@tuned(recurrence_grad_op)
def recurrence_grad(*xs: ArraySpec, mode: str, reverse: bool) -> Kernel | None:
    gates, _, _, weight, projection, grad = xs[:6]
    if not (tile := _tile(gates, weight, projection, weight.shape[1])):
        return None

    def run(*arrays: Array) -> Any:
        sums, lasts, running, hidden, _, shares, *old = arrays
        results, states = (floats(*gates.shape), floats(*grad.shape)), _copies(old)
        operands = *map(row_major, (sums, lasts, shares)), _panels(hidden.T)
        live = row_major(running) if running.ndim else ALWAYS
        run_backward(mode, *tile)(
            *results, states[0], states[-1], *operands, live, int(not reverse)
        )
        return *results, *states

    return run
