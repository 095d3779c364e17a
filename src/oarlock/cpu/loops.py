"""Generated loops for elementwise expressions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.codegen import fusion
from oarlock.codegen.language import (
    ADDRESS,
    F64,
    I64,
    Function,
    Span,
    Value,
    define,
    divide_up,
    either,
    loop,
    minimum,
    pointer,
    prefetch,
    scratch,
    select,
    spans,
    stream,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel, as_reference
from oarlock.cpu import broadcasting, compiler, objects, pieces, runtime, target
from oarlock.cpu.broadcasting import AHEAD, OPERAND_WORDS, ROW_STRIDE, START, STEP, UNIT, WORDS
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.ir.expression import Expression
from oarlock.ops.define import custom

# Compiling takes longer than NumPy needs for thousands of small calls. So only these ops and their
# gradients are always generated, in floats of 32 or 16 bits; the rest from `LARGE` elements up.
HOT = frozenset(
    "add subtract multiply divide neg abs maximum minimum clip scale where cast exp log sqrt rsqrt "
    "tanh sigmoid small_power lerp logaddexp relu gelu silu hardswish hardsigmoid "
    "equal less_than less_equal greater_than greater_equal leaky_relu "
    "standardize project biased_scores dropout kept_loss hardtanh not_equal "
    "lstm_step gru_step rescale norm_scale swiglu".split()
)
LARGE = 32_768


def lanes_for(expression: Expression) -> int:
    """Two registers at a time, so that one's steps run while the other's wait."""
    widest = max([4, *(term.dtype.itemsize for term in expression.terms if term.args)])
    return target.host().lanes(widest) * 2


def _rows(
    expression: Expression, operands: Value, columns: Value, rows: Value, streaming: Value
) -> None:
    lanes = lanes_for(expression)
    types = [*map(fusion.type_of, (*expression.inputs, *expression.output_dtypes))]
    words = [operands + at * OPERAND_WORDS for at in range(len(types))]
    first = len(expression.inputs)
    for row in loop(rows):
        starts = [(w[START] + row * w[ROW_STRIDE]).view(pointer(t)) for w, t in zip(words, types)]
        inputs: dict[int, Any] = {}
        streams = {}
        for at in sorted(expression.used_inputs):
            if expression.numbers[at]:
                inputs[at] = starts[at][0]
                continue
            repeated, step = scratch(types[at], lanes), words[at][STEP]
            repeated[Span(0, lanes)] = starts[at][0]
            streams[at] = select(step == 0, repeated, starts[at]), step
        for start in loop(0, columns, lanes):
            column = minimum(start, columns - lanes)  # the last vector overlaps the one before
            for at, (source, step) in streams.items():
                place = source + (column & -step)
                inputs[at] = place[Span(0, lanes)]
                for line in range(0, lanes * types[at].size, 64):
                    prefetch(place.view(ADDRESS) + AHEAD + line)
            results = list(zip(starts[first:], fusion.evaluate(expression, inputs, lanes)))
            for output, value in results:
                if value.type.bits != 32:
                    output[Span(column, lanes)] = value
                    continue
                address = output + column
                for direct in either((streaming != 0) & ((address.view(I64) & 63) == 0)):
                    if direct:
                        stream(address, value)
                    else:
                        output[Span(column, lanes)] = value


@runtime.once
def compiled(expression: Expression) -> Callable[..., Any]:
    runtime.start()

    def functions() -> list[Function]:
        return [define("rows", [WORDS, I64, I64, I64], None, functools.partial(_rows, expression))]

    inputs, outputs = expression.inputs, expression.output_dtypes
    try:
        address = compiler.load_named([__name__, "rows", expression], functions)["rows"]
    except compiler.GenerationError as error:
        runtime.warn_of_fallback(error)
        return expression.reference
    reference = compiler.keep_forever(expression.reference)  # a racing thread may cache another
    plan = [address, len(inputs), len(outputs)]
    plan += [lanes_for(expression), fusion.cost(expression), id(reference)]
    for dtype, is_number in zip(inputs, expression.numbers):
        number = broadcasting.FLOAT if dtype.is_inexact else broadcasting.INTEGER
        plan += [dtype.itemsize, number if is_number else broadcasting.ARRAY, 0]
    for dtype in outputs:
        plan += [dtype.itemsize, broadcasting.ARRAY, id(dtype.numpy)]
    return objects.as_callable("elementwise", compiler.symbols["elementwise_call"], np.array(plan))


def can_generate(expression: Expression) -> bool:
    operands = len(expression.inputs) + len(expression.outputs)
    return operands <= broadcasting.MAX_OPERANDS and fusion.can_generate(expression)


def select_kernel(name: str, expression: Expression) -> Kernel:
    reference = expression.reference
    if not can_generate(expression):
        return runtime.or_reference(pieces.of_expression(expression), lambda: reference)
    arrays = [at for at, is_number in enumerate(expression.numbers) if not is_number]
    types = {dtypes.widened(expression.inputs[at]) for at in arrays} - {dtypes.bool}
    parts = [part.removesuffix("_grad") for part in name.split("+")]
    is_hot = any(part in HOT or part.startswith(custom.PREFIX) for part in parts)
    if is_hot and types == {dtypes.float32}:
        return compiled(expression)

    def by_size(*operands: Any) -> Any:
        for at in arrays:
            if operands[at].size >= LARGE:
                return compiled(expression)(*operands)
        return reference(*operands)

    return as_reference(by_size, lambda *operands: all(operands[at].size < LARGE for at in arrays))


@kernel
def update_flat(expression: Expression, single: tuple[bool, ...]) -> None:
    """In place, over contiguous operands. Those that are `single` have one element."""
    types = [*map(fusion.type_of, expression.inputs)]
    forms = [
        (F64 if t.kind == "f" else I64) if n else pointer(t)
        for t, n in zip(types, expression.numbers)
    ]
    *operands, size = arguments(*forms, I64)
    fixed = {
        at: x.to(types[at]) if expression.numbers[at] else x[0]
        for at, x in enumerate(operands)
        if single[at]
    }
    lanes = target.host().lanes(4)
    for unit in parallel(divide_up(size, UNIT), UNIT * fusion.cost(expression)):
        for span in spans(minimum(size, (unit + 1) * UNIT), lanes, unit * UNIT):
            inputs = [fixed[at] if single[at] else x[span] for at, x in enumerate(operands)]
            for output, value in zip(operands, fusion.evaluate(expression, inputs, lanes)):
                output[span] = value


def select_update(expression: Expression) -> Kernel:
    if not can_generate(expression):
        return expression.reference_update
    targets = len(expression.outputs)

    def update(*operands: Any) -> None:
        shape, single = operands[0].shape, []
        for at, (x, is_number) in enumerate(zip(operands, expression.numbers)):
            single.append(is_number or (at >= targets and x.size == 1 and x.ndim <= len(shape)))
            if single[-1] or (x.shape == shape and x.flags.c_contiguous):
                continue
            if at < targets or x.shape != shape:
                return expression.reference_update(*operands)
            operands = (*operands[:at], x.copy(), *operands[at + 1 :])
        update_flat(expression, tuple(single))(*operands, operands[0].size)

    return runtime.or_reference(update, lambda: expression.reference_update)
