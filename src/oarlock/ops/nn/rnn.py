"""Recurrent cells, one step or a whole sequence at a time.

A cell is an elementwise op from its gates and its last state to its new states. The gates lie side
by side: the input's product covers the first ones and the hidden state's the last ones, and where
both do they add. A sequence is one op, whose weights get their gradients from one product each.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.autograd.tape import pullback
from oarlock.core.arrays import module_of
from oarlock.core.derived import mark_weight
from oarlock.core.state import state
from oarlock.core.tensor import wrap
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    Array,
    Primitive,
    Spec,
    Tensor,
    check_choice,
    composite,
    elementwise,
    native,
    saves,
)
from oarlock.ops.define.checks import check_floats
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.linalg.matmul import as_matrix, matmul_op
from oarlock.ops.nn.activation import relu
from oarlock.ops.nn.dropout import dropout_with_mask
from oarlock.ops.nn.linear import linear_op
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.repeat import tile_native
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.shape.split import sections
from oarlock.ops.shape.transpose import swap_axes
from oarlock.ops.tensor.creation import positions


@elementwise(REAL_FLOAT)
def lstm_step_op(admit: Tensor, keep: Tensor, new: Tensor, show: Tensor, cell: Tensor) -> Any:
    cell = ops.sigmoid(keep) * cell + ops.sigmoid(admit) * ops.tanh(new)
    return ops.sigmoid(show) * ops.tanh(cell), cell


@elementwise(REAL_FLOAT)
def gru_step_op(given: Tensor, reset: Tensor, keep: Tensor, recalled: Tensor, h: Tensor) -> Tensor:
    new = ops.tanh(given + ops.sigmoid(reset) * recalled)
    return (h - new) * ops.sigmoid(keep) + new


@elementwise(REAL_FLOAT)
def tanh_step_op(gate: Tensor, h: Tensor) -> Tensor:
    return ops.tanh(gate)


@elementwise(REAL_FLOAT)
def relu_step_op(gate: Tensor, h: Tensor) -> Tensor:
    return ops.where(gate <= 0, 0, gate)


class Cell(NamedTuple):
    step: Elementwise
    back: Elementwise  # from the new states' gradients and the step's operands, to theirs
    gates: int
    covered: int  # how many gates each product covers
    states: int


def _cell(step: Elementwise, gates: int, covered: int, states: int) -> Cell:
    def back(*args: Tensor) -> Any:
        found = pullback(step.body, args[states:], [True] * (gates + 1), args[:states])
        return tuple(0.0 if part is None else part for part in found)

    return Cell(step, Elementwise(f"{step.name}_grad", REAL_FLOAT, back), gates, covered, states)


CELLS = {
    "LSTM": _cell(lstm_step_op, 4, 4, 2),
    "GRU": _cell(gru_step_op, 4, 3, 1),
    "RNN_TANH": _cell(tanh_step_op, 1, 1, 1),
    "RNN_RELU": _cell(relu_step_op, 1, 1, 1),
}


class Weights(NamedTuple):
    input: Tensor  # [gates * size, features]
    hidden: Tensor  # [gates * size, width of the output]
    input_bias: Tensor
    hidden_bias: Tensor
    projection: Tensor | None = None  # [size, width of the output]


def _listed(result: Any) -> list[Any]:
    return list(result) if type(result) is tuple else [result]


def _from_input(mode: str, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if mode == "GRU":  # the gate that only the input feeds is stored last
        weight, bias = (ops.roll(w, w._shape[0] // 3, 0) for w in (weight, bias))
    return linear_op(*promoted(x, swap_axes(weight, 0, 1), bias))


def advance(
    cell: Cell, given: Tensor, states: Sequence[Tensor], weight: Tensor, bias: Tensor, out: Any
) -> list[Tensor]:
    recalled = linear_op(*promoted(states[0], swap_axes(weight, 0, 1), bias))
    size, axis = weight._shape[0] // cell.covered, given.ndim - 1
    if cell.gates == cell.covered:
        gates = sections(given + recalled, axis, [size] * cell.gates)
    else:
        a, b = (sections(x, axis, [size] * 3) for x in (given, recalled))
        gates = [a[0], a[1] + b[0], a[2] + b[1], b[2]]
    h, *rest = _listed(cell.step(*gates, states[-1]))
    return [h if out is None else ops.matmul(h, out), *rest]


def rnn_step(mode: str, x: Tensor, states: Sequence[Tensor], weights: Weights) -> list[Tensor]:
    """The new states, of which the first is the output."""
    given = _from_input(mode, x, weights.input, weights.input_bias)
    return advance(CELLS[mode], given, states, weights.hidden, *weights[3:])


def _unrolled(*inputs: Tensor, mode: str, reverse: bool) -> tuple[Tensor, ...]:
    given, running, weight, bias, projection, *states = inputs
    outputs, order = [], -1 if reverse else 1
    for t, part in list(enumerate(ops.unbind(given)))[::order]:
        new = advance(
            CELLS[mode], part, states, weight, bias, projection if projection.ndim else None
        )
        live = along(running, 0, t) if running.ndim else running
        outputs.append(ops.where(live, new[0], 0))
        states = [ops.where(live, a, b) for a, b in zip(new, states)]
    return ops.stack(outputs[::order]), *states


def _parts(gates: Array, count: int) -> list[Array]:
    size = gates.shape[-1] // count
    return [gates[..., at * size : (at + 1) * size] for at in range(count)]


class Recurrence(Primitive):
    """Time comes first. A 0-d `running` or `projection` stands for none.

    The results are the outputs, the final states, and for the gradient each step's gates, and the
    first and the last state that it began with.
    """

    never_fails = True
    widens = True

    def infer(
        self, given: Spec, running: Spec, *rest: Spec, mode: str, reverse: bool
    ) -> tuple[Spec, ...]:
        check_floats(given)
        states = rest[3:]
        widths = states[0].shape[1], states[-1].shape[1]
        first, last, gates = (
            Spec((*given.shape[:2], n), given.dtype)
            for n in (*widths, widths[1] * CELLS[mode].gates)
        )
        return first, *states, gates, first, last

    def kernel(self, *inputs: Array, mode: str, reverse: bool) -> tuple[Array, ...]:
        given, running, weight, bias, projection, *states = inputs
        cell, (time, batch, covered) = CELLS[mode], given.shape
        size = states[-1].shape[1]
        outputs, firsts, lasts, gates = (
            module_of(given).empty((time, batch, n), given.dtype)
            for n in (weight.shape[1], weight.shape[1], size, size * cell.gates)
        )
        weight, alone = weight.T.copy(), size * cell.gates - covered
        mark_weight(_held := wrap(weight))  # packed once, for as long as this runs
        for t in reversed(range(time)) if reverse else range(time):
            firsts[t], lasts[t] = states[0], states[-1]
            recalled = linear_op.run([states[0], weight, bias], {})
            np.add(given[t, :, alone:], recalled[:, : covered - alone], gates[t, :, alone:covered])
            if alone:
                gates[t, :, :alone], gates[t, :, covered:] = given[t, :, :size], recalled[:, -size:]
            new = _listed(cell.step.run([*_parts(gates[t], cell.gates), states[-1]], {}))
            if projection.ndim:
                new[0] = matmul_op.run([new[0], projection], {})
            if running.ndim:
                outputs[t] = np.where(running[t], new[0], 0)
                states = [np.where(running[t], a, b) for a, b in zip(new, states)]
            else:
                outputs[t], states = new[0], new
        return outputs, *states, gates, firsts, lasts

    def vjp(self, grad: Any, out: Any, *inputs: Tensor, mode: str, reverse: bool) -> Any:
        grads = [ops.zeros_like(y) if g is None else g for g, y in zip(grad[:-3], out)]
        given, running, *rest = inputs
        operands = *out[-3:], running, given, *rest, *grads
        if state.grad_enabled:  # the gradient is to have a gradient
            to_given, *to_rest = through_time_op(*operands, mode=mode, reverse=reverse)
        else:
            to_given, *to_rest = _through_time(*operands, mode=mode, reverse=reverse)
        return to_given, None, *to_rest


def _through_time(*operands: Tensor, mode: str, reverse: bool) -> list[Any]:
    """A sequence's gradients, some as functions. It takes the results that are kept for this, then
    `running`, the other inputs, and the gradients of the other results."""
    cell = CELLS[mode]
    gates, firsts, lasts, running, given, weight, _, projection = operands[:8]
    to_gates, to_outputs, *to_states = recurrence_grad_op(
        gates,
        lasts,
        running,
        weight,
        projection,
        *operands[8 + cell.states :],
        mode=mode,
        reverse=reverse,
    )
    covered, total = given._shape[2], gates._shape[2]
    to_recalled = along(as_matrix(to_gates), 1, (total - covered, covered, 1))

    def to_projection() -> Tensor:
        if not projection.ndim:
            return ops.zeros_like(projection)
        h, _ = cell.step(*sections(gates, 2, [lasts._shape[2]] * cell.gates), lasts)
        return matmul_op(as_matrix(h), as_matrix(to_outputs), transpose_x=True)

    return [
        to_gates if cell.gates == cell.covered else along(to_gates, 2, (0, covered, 1)),
        lambda: matmul_op(to_recalled, as_matrix(firsts), transpose_x=True),
        lambda: ops.sum(to_recalled, 0),
        to_projection,
        *to_states,
    ]


@composite()
def through_time_op(*operands: Tensor, **attrs: Any) -> tuple[Tensor, ...]:
    return tuple(x if isinstance(x, Tensor) else x() for x in _through_time(*operands, **attrs))


@through_time_op.gradient
@saves("operands")
def _(grads: Any, out: Any, *operands: Tensor, mode: str, reverse: bool) -> Any:
    """Only this second derivative unrolls the sequence."""
    (running, *rest), count = operands[3:], 4 + CELLS[mode].states
    if type(rest[0]._shape[0]) is not int:
        raise NotImplementedError("a recurrent layer's second derivative needs a known length.")
    if not rest[0]._shape[0]:  # without a step, the states' gradients only pass through
        return *[None] * (5 + count), *grads[4:]

    def unrolled(given: Tensor, *others: Tensor) -> Any:
        return _unrolled(given, running, *others, mode=mode, reverse=reverse)

    def first_order(*tensors: Tensor) -> Any:
        return tuple(pullback(unrolled, tensors[:count], [True] * count, tensors[count:]))

    return *[None] * 4, *pullback(first_order, rest, [x._edge is not None for x in rest], grads)


class RecurrenceGrad(Primitive):
    """The gradients of every step's gates and output, and of the initial states."""

    widens = True

    def infer(self, gates: Spec, *rest: Spec, mode: str, reverse: bool) -> tuple[Spec, ...]:
        return gates, *rest[4:]

    def kernel(self, *inputs: Array, mode: str, reverse: bool) -> tuple[Array, ...]:
        xp = module_of(inputs[0])
        gates, lasts, running, weight, projection, grad, *carried = inputs
        cell, time = CELLS[mode], len(gates)
        to_gates, to_outputs = xp.empty(gates.shape, gates.dtype), xp.empty(grad.shape, grad.dtype)
        mark_weight(_held := wrap(weight := weight[...]))
        for t in range(time) if reverse else reversed(range(time)):
            new = [carried[0] + grad[t], *carried[1:]]
            if running.ndim:
                new = [np.where(running[t], part, 0) for part in new]
            to_outputs[t] = new[0]
            if projection.ndim:
                new[0] = matmul_op.run([new[0], projection.T], {})
            *parts, to_last = cell.back.run([*new, *_parts(gates[t], cell.gates), lasts[t]], {})
            np.concatenate(parts, 1, to_gates[t])
            if running.ndim:  # padding may hold NaN
                to_gates[t, ~running[t, :, 0]] = 0
            to_first = matmul_op.run([to_gates[t, :, -len(weight) :], weight], {})
            new = [to_first, to_last] if cell.states == 2 else [to_first + to_last]
            if running.ndim:
                new = [np.where(running[t], a, b) for a, b in zip(new, carried)]
            carried = new
        return to_gates, to_outputs, *carried


recurrence_op, recurrence_grad_op = Recurrence(), RecurrenceGrad()


def running_steps(lengths: Tensor, time: Any, batch: Any) -> Tensor:
    """Whether each step is within its sequence's length, as [time, batch, 1]."""
    if shapes_differ(lengths._shape, (batch,)):
        raise ValueError(
            f"a batch of {batch} needs as many sequence lengths, got shape {list(lengths._shape)}."
        )
    return positions((time, batch, 1), 0) < with_shape(lengths, (batch, 1))


def rnn_sequence(
    mode: str,
    x: Tensor,
    states: Sequence[Tensor],
    weights: Weights,
    lengths: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """The outputs for [time, batch, features], zero past each length, and the final states."""
    cell, features = CELLS[mode], weights.input._shape[1]
    if x.ndim != 3 or shapes_differ(x._shape[2:], (features,)):
        raise ValueError(f"expected 3 axes with {features} features last, got {list(x._shape)}.")
    time, batch, _ = x._shape
    rows, width = weights.hidden._shape
    wanted = [[batch, width], [batch, rows // cell.covered]][: cell.states]
    shapes = [list(part._shape) for part in states]
    if len(shapes) != len(wanted) or any(map(shapes_differ, shapes, wanted)):
        raise ValueError(f"each cell needs initial states of shapes {wanted}, got {shapes}.")
    running = ops.ones([], "bool") if lengths is None else running_steps(lengths, time, batch)
    given = _from_input(mode, x, weights.input, weights.input_bias)
    projection = ops.zeros([], given.dtype) if weights.projection is None else weights.projection
    states = [with_shape(part, shape) for part, shape in zip(states, wanted)]
    given, *rest = promoted(given, weights.hidden, weights.hidden_bias, projection, *states)
    outputs, *final = recurrence_op(given, running, *rest, mode=mode, reverse=reverse)[:-3]
    return outputs, final


# Paddle's op types.


def _rnn_layers(
    mode: str,
    x: Tensor,
    states: Sequence[Tensor],
    cells: Sequence[Weights],
    lengths: Tensor | None,
    both_ways: bool,
    dropout_rate: float,
    seed: int = 0,
) -> tuple[Tensor, list[Tensor]]:
    """A stack of layers on [time, batch, features]. Each state has a row for each cell."""
    ways, finals = 1 + both_ways, []
    for first in range(0, len(cells), ways):
        if first and dropout_rate:
            own_seed = seed + first if seed else None
            x, _ = dropout_with_mask(x, dropout_rate, False, "upscale_in_train", own_seed)
        outputs = []
        for at in range(first, first + ways):
            own = [along(state, 0, at) for state in states]
            y, final = rnn_sequence(mode, x, own, cells[at], lengths, at > first)
            outputs.append(y)
            finals.append(final)
        x = ops.concat(outputs, 2) if both_ways else outputs[0]
    return x, [ops.stack(list(parts)) for parts in zip(*finals)]


@native(slots={"x": "Input"}, results=("Out", "DropoutState", "State"), spare=1, inplace={})
def rnn_native(
    x: Tensor,
    pre_state: list[Tensor],
    weight_list: list[Tensor],
    sequence_length: Tensor | None,
    dropout_state_in: Tensor | None,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    input_size: int = 10,
    hidden_size: int = 100,
    num_layers: int = 1,
    mode: str = "RNN_TANH",
    seed: int = 0,
    is_test: bool = False,
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """All the cells' matrices come before all their biases."""
    check_choice("mode", mode, CELLS)
    count = num_layers * (1 + is_bidirec)
    if len(weight_list) != 4 * count:
        raise ValueError(f"{num_layers} layers need {4 * count} weights, got {len(weight_list)}.")
    matrices, biases = weight_list[: 2 * count], weight_list[2 * count :]
    cells = [*map(Weights, matrices[::2], matrices[1::2], biases[::2], biases[1::2])]
    rate = 0.0 if is_test else dropout_prob
    y, finals = _rnn_layers(mode, x, pre_state, cells, sequence_length, is_bidirec, rate, seed)
    return y, ops.zeros([1], "uint8"), finals


def rnn_stack(
    mode: str,
    x: Tensor,
    states: list[Tensor],
    cells: Sequence[Weights],
    lengths: Tensor | None,
    both_ways: bool,
    dropout_rate: float,
) -> tuple[Tensor, list[Tensor]]:
    """`_rnn_layers`, as Paddle's op if that can hold it."""
    if cells[0].projection is not None:
        return _rnn_layers(mode, x, states, cells, lengths, both_ways, dropout_rate)
    weights = [w for cell in cells for w in (cell.input, cell.hidden)]
    weights += [b for cell in cells for b in (cell.input_bias, cell.hidden_bias)]
    layers = len(cells) // (1 + both_ways)
    sizes = int(cells[0].input._shape[1]), int(cells[0].hidden._shape[1]), layers
    lengths = lengths if lengths is None else ops.cast(lengths, "int32")
    # With oneDNN on, Paddle mishandles a list of what `stack` or `reshape` has made.
    states = [tile_native(state, [1, 1, 1]) for state in states]
    unused = ops.zeros([1], "uint8")
    y, _, finals = rnn_native(
        x, states, weights, lengths, unused, dropout_rate, both_ways, *sizes, mode
    )
    return y, finals


def rnn_layer(
    mode: str, x: Tensor, states: Sequence[Tensor], weights: Weights, reverse: bool
) -> tuple[Tensor, list[Tensor]]:
    """`rnn_sequence` without lengths, as Paddle's op if that can hold it."""
    if weights.projection is not None or any(state.ndim != 2 for state in states):
        return rnn_sequence(mode, x, states, weights, None, reverse)
    firsts = [ops.unsqueeze(state, 0) for state in states]
    y, finals = rnn_stack(mode, ops.flip(x, 0) if reverse else x, firsts, [weights], None, False, 0)
    return ops.flip(y, 0) if reverse else y, [ops.squeeze(final, 0) for final in finals]


def _activated(x: Tensor, code: int) -> Tensor:
    check_choice("each activation", code, (0, 1, 2, 3))
    return (ops.clone, ops.sigmoid, ops.tanh, relu)[code](x)


@native(results=("Gate", "ResetHiddenPrev", "Hidden"), skipped=2)
def gru_unit_native(
    input: Tensor,
    hidden_prev: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: int = 2,
    gate_activation: int = 1,
    origin_mode: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step of the older GRU, whose gates are update, reset and candidate.

    The memory of `weight` holds a matrix for the first two, and then one for the candidate.
    """
    size = hidden_prev._shape[-1]
    if shapes_differ(weight._shape, (size, 3 * size)) or shapes_differ(
        input._shape[1:], (3 * size,)
    ):
        raise ValueError(
            f"a state of {size} needs an input of [batch, {3 * size}] and a weight of "
            f"[{size}, {3 * size}], got {list(input._shape)} and {list(weight._shape)}."
        )
    to_gates, to_new = sections(ops.ravel(weight), 0, [2 * size * size, size * size])
    gates, new = sections(input if bias is None else input + bias, 1, [2 * size, size])
    gates = _activated(
        gates + hidden_prev @ with_shape(to_gates, (size, 2 * size)), gate_activation
    )
    update, reset = sections(gates, 1, [size, size])
    recalled = reset * hidden_prev
    new = _activated(new + recalled @ with_shape(to_new, (size, size)), activation)
    start, end = (new, hidden_prev) if origin_mode else (hidden_prev, new)
    return ops.concat([gates, new], 1), recalled, start + update * (end - start)
