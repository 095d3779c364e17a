"""Recurrent layers: for each step one product, and one launch for everything else."""

from __future__ import annotations

from typing import Any

import cupy

from oarlock.codegen import scalars
from oarlock.codegen.language import Value, select
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import Strided, per_thread
from oarlock.cuda.device import tuned
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.nn.rnn import CELLS, recurrence_grad_op, recurrence_op


def _evaluated(op: Elementwise, dtype: DType, *operands: Value) -> list[Value]:
    expression = op.variant([Spec((1,), dtype)] * len(operands), {}).expression
    return scalars.evaluate(expression, dict(enumerate(operands)))


@per_thread
def step(
    thread: Value, t: Value, inputs: Any, states: Any, kept: Any, *, mode: str, dtype: DType
) -> None:
    """The states change in place."""
    (given, running, recalled, bias), (outputs, gates, firsts, lasts) = inputs, kept
    cell, size, values = CELLS[mode], outputs.shape[2], []
    row, column, alone = thread // size, thread % size, cell.gates - cell.covered
    for gate in range(cell.gates):
        at, terms = (gate - alone) * size + column, []
        terms += [given.read(t, row, gate * size + column)] if gate < cell.covered else []
        terms += [recalled.read(row, at) + bias.read(at)] if gate >= alone else []
        values.append(sum(terms[1:], terms[0]))
        gates.address(t, row, gate * size + column)[0] = values[-1]
    old, is_live = [state[thread] for state in states], running.address(t, row, 0)[0]
    new = _evaluated(cell.step, dtype, *values, old[-1])
    for to, value in (firsts, old[0]), (lasts, old[-1]), (outputs, select(is_live, new[0], 0.0)):
        to.address(t, row, column)[0] = value
    for state, *pair in zip(states, new, old):
        state[thread] = select(is_live, *pair)


@per_thread
def step_back(
    thread: Value, t: Value, inputs: Any, carried: Any, results: Any, *, mode: str, dtype: DType
) -> None:
    """The first state's gradient is `carried[0]` plus the later step's product, `recalled`."""
    (gates, lasts, running, grad, recalled), (to_gates, to_outputs) = inputs, results
    cell, size = CELLS[mode], grad.shape[2]
    row, column = thread // size, thread % size
    is_live, old = running.address(t, row, 0)[0], [x[thread] for x in carried]
    old[0] += recalled.read(row, column)
    new = [select(is_live, x, 0.0) for x in (old[0] + grad.read(t, row, column), *old[1:])]
    to_outputs.address(t, row, column)[0] = new[0]
    values = [gates.read(t, row, gate * size + column) for gate in range(cell.gates)]
    *parts, to_last = _evaluated(cell.back, dtype, *new, *values, lasts.read(t, row, column))
    for gate, part in enumerate(parts):
        to_gates.address(t, row, gate * size + column)[0] = select(is_live, part.to(grad.wide), 0.0)
    for x, *pair in zip(carried, [0.0, to_last.to(grad.wide)][-cell.states :], old):
        x[thread] = select(is_live, *pair)


def _is_plain(projection: Spec, *xs: Spec) -> bool:
    is_wide = not xs[0].dtype.is_narrow and all(x.dtype is xs[0].dtype for x in xs)
    return is_wide and not projection.ndim and xs[0].size > 0


def _running(running: Any) -> Strided:
    return Strided.of(running if running.ndim else cupy.ones((), bool), 3)


@tuned(recurrence_op)
def forward(given: Spec, running: Spec, *rest: Spec, mode: str, reverse: bool) -> Kernel | None:
    dtype, widths = given.dtype, (1, CELLS[mode].gates, 1, 1)

    def run(given: Any, running: Any, weight: Any, bias: Any, _: Any, *initial: Any) -> Any:
        states, size = [x.copy() for x in initial], weight.shape[1]
        outputs, *kept = (cupy.empty((*given.shape[:2], n * size), given.dtype) for n in widths)
        results, live = [*map(Strided.of, (outputs, *kept))], _running(running)
        for t in range(len(given))[:: -1 if reverse else 1]:
            recalled = Strided.of(cupy.matmul(states[0], weight.T))
            inputs = Strided.of(given), live, recalled, Strided.of(bias)
            step(states[0].size, t, inputs, states, results, mode=mode, dtype=dtype)
        return outputs, *states, *kept

    return run if _is_plain(rest[2], given, *rest[:2], *rest[3:]) else None


@tuned(recurrence_grad_op)
def backward(gates: Spec, lasts: Spec, _: Spec, *rest: Spec, mode: str, reverse: bool) -> Any:
    dtype = gates.dtype

    def run(gates: Any, lasts: Any, running: Any, weight: Any, _: Any, grad: Any, *to: Any) -> Any:
        carried, recalled = [x.copy() for x in to], cupy.zeros_like(to[0])
        to_gates, to_outputs = (cupy.empty(x.shape, x.dtype) for x in (gates, grad))
        kept = Strided.of(gates), Strided.of(lasts), _running(running), Strided.of(grad)
        results = Strided.of(to_gates), Strided.of(to_outputs)
        for t in range(len(gates))[:: 1 if reverse else -1]:
            inputs = *kept, Strided.of(recalled)
            step_back(recalled.size, t, inputs, carried, results, mode=mode, dtype=dtype)
            recalled = cupy.matmul(to_gates[t, :, -len(weight) :], weight)
        return to_gates, to_outputs, carried[0] + recalled, *carried[1:]

    return run if _is_plain(rest[1], gates, lasts, rest[0], *rest[2:]) else None
