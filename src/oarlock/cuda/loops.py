"""Generated kernels for elementwise expressions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from oarlock.codegen import scalars
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import F64, I64, Type, Value, divide_up, pointer
from oarlock.core.backend import Kernel
from oarlock.core.cache import BoundedCache
from oarlock.core.dtypes import DType, uint64
from oarlock.cuda.launch import (
    BLOCK,
    LAYOUTS_KEPT,
    compiled,
    layout,
    layout_types,
    offsets,
    steps_of,
    thread_below,
)
from oarlock.ir.expression import Expression


def split(expression: Expression, in_place: bool) -> tuple[list[int], list[int]]:
    """The operands that a kernel takes: the arrays, and the Python numbers."""
    used = sorted({*expression.used_inputs, *range(len(expression.outputs) * in_place)})
    numbers = [at for at in used if expression.numbers[at]]
    return [at for at in used if at not in numbers], numbers


def number_type(dtype: DType) -> Type:
    """In which a Python number travels."""
    return F64 if dtype.is_inexact else I64


@functools.cache
def _compiled(expression: Expression, rank: int, in_place: bool) -> Callable[..., None]:
    count = len(expression.outputs)
    arrays, numbers = split(expression, in_place)
    types = [pointer(type_of(expression.inputs[at])) for at in arrays]
    types += [number_type(expression.inputs[at]) for at in numbers]
    types += [] if in_place else [pointer(type_of(dtype)) for dtype in expression.output_dtypes]

    def body(*arguments: Value) -> None:
        thread = thread_below(arguments[len(types)])
        found = offsets(thread, arguments[len(types) + 1 :], rank)
        elements = [x + offset for x, offset in zip(arguments, found)]
        inputs = dict(zip(numbers, arguments[len(arrays) :]))
        inputs |= {at: x[0] for at, x in zip(arrays, elements)}
        if not in_place:
            elements = [x + thread for x in arguments[len(types) - count : len(types)]]
        for element, value in zip(elements, scalars.evaluate(expression, inputs)):
            element[0] = value

    return compiled("elementwise", [*types, I64, *layout_types(rank, len(arrays))], body, BLOCK)


def _as_bits(number: int) -> Any:
    """Beside uint64, a number may be too large for int64. The kernel's cast brings it back."""
    return np.int64(number) if number < 2**63 else np.uint64(number).view(np.int64)


def _kernel(expression: Expression, in_place: bool) -> Kernel:
    arrays, numbers = split(expression, in_place)
    integer: Any = _as_bits if uint64 in expression.inputs else np.int64
    kinds = [(at, np.float64 if expression.inputs[at].is_inexact else integer) for at in numbers]
    types = [] if in_place else [dtype.numpy for dtype in expression.output_dtypes]
    walks: dict[Any, Any] = BoundedCache(LAYOUTS_KEPT)

    def walk(operands: Any) -> Any:
        shape = np.broadcast_shapes(*[x.shape for x in operands if type(x) is cupy.ndarray])
        for x in operands[: len(expression.outputs) * in_place]:
            if x.shape != shape:
                raise ValueError(f"a result of shape {list(shape)} does not fit {list(x.shape)}.")
        count, rank, words = layout(shape, tuple(steps_of(operands[n], len(shape)) for n in arrays))
        launch = _compiled(expression, rank, in_place)
        return shape, launch, divide_up(count, BLOCK), (np.int64(count), *words)

    def run(*operands: Any) -> Any:
        key = tuple([(x.shape, x.strides) for x in operands if type(x) is cupy.ndarray])
        if (found := walks.get(key)) is None:
            found = walks[key] = walk(operands)
        shape, launch, blocks, words = found
        results = [cupy.ndarray(shape, dtype) for dtype in types]
        given = [operands[at] for at in arrays] + [kind(operands[at]) for at, kind in kinds]
        launch(blocks, (*given, *results, *words))
        return results[0] if len(results) == 1 else tuple(results)

    return run


@functools.cache
def loop_of(expression: Expression) -> Kernel:
    return _kernel(expression, in_place=False)


@functools.cache
def update_of(expression: Expression) -> Kernel:
    return _kernel(expression, in_place=True)
