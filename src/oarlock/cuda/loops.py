"""Generated kernels for elementwise expressions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from oarlock.codegen import scalars
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import F64, I64, Value, pointer
from oarlock.core.backend import Kernel
from oarlock.cuda.launch import LAYOUTS_KEPT, kernel, layout, layout_types, offsets, steps_of
from oarlock.ir.expression import Expression

_common_shape = functools.lru_cache(LAYOUTS_KEPT)(np.broadcast_shapes)


def _split(expression: Expression, targets: int) -> tuple[list[int], list[int]]:
    """The operands that a kernel takes: the arrays, and the Python numbers."""
    used = sorted({*expression.used_inputs, *range(targets)})
    numbers = [at for at in used if expression.numbers[at]]
    return [at for at in used if at not in numbers], numbers


@functools.cache
def _compiled(expression: Expression, rank: int, in_place: bool) -> Callable[..., None]:
    count = len(expression.outputs)
    arrays, numbers = _split(expression, count * in_place)
    types = [pointer(type_of(expression.inputs[at])) for at in arrays]
    types += [F64 if expression.inputs[at].is_inexact else I64 for at in numbers]
    types += [] if in_place else [pointer(type_of(dtype)) for dtype in expression.output_dtypes]

    def body(thread: Value, *arguments: Value) -> None:
        found = offsets(thread, arguments[len(types) :], rank)
        elements = [x + offset for x, offset in zip(arguments, found)]
        inputs = dict(zip(numbers, arguments[len(arrays) :]))
        inputs |= {at: x[0] for at, x in zip(arrays, elements)}
        if not in_place:
            elements = [x + thread for x in arguments[len(types) - count : len(types)]]
        for element, value in zip(elements, scalars.evaluate(expression, inputs)):
            element[0] = value

    return kernel("elementwise", [*types, *layout_types(rank, len(arrays))], body)


def _launcher(expression: Expression, in_place: bool) -> Callable[..., None]:
    arrays, numbers = _split(expression, len(expression.outputs) * in_place)
    kinds = [(at, np.float64 if expression.inputs[at].is_inexact else np.int64) for at in numbers]

    def launch(shape: tuple[int, ...], operands: Any, results: Any) -> None:
        given = [operands[at] for at in arrays]
        count, rank, words = layout(shape, tuple([steps_of(x, len(shape)) for x in given]))
        given += [kind(operands[at]) for at, kind in kinds]
        if count:
            _compiled(expression, rank, in_place)(count, *given, *results, *words)

    return launch


def _shape_of(operands: Any) -> tuple[int, ...]:
    return _common_shape(*[x.shape for x in operands if type(x) is cupy.ndarray])


@functools.cache
def loop_of(expression: Expression) -> Kernel:
    launch, types = _launcher(expression, False), [d.numpy for d in expression.output_dtypes]

    def run(*operands: Any) -> Any:
        shape = _shape_of(operands)
        results = [cupy.empty(shape, dtype) for dtype in types]
        launch(shape, operands, results)
        return results[0] if len(results) == 1 else tuple(results)

    return run


def update_of(expression: Expression) -> Kernel:
    launch, targets = _launcher(expression, True), len(expression.outputs)

    def run(*operands: Any) -> None:
        shape = _shape_of(operands)
        for x in operands[:targets]:
            if x.shape != shape:
                raise ValueError(f"a result of shape {list(shape)} does not fit {list(x.shape)}.")
        launch(shape, operands, ())

    return run
