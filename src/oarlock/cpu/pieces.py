"""Running a reference kernel on all threads, a piece of its operands at a time.

NumPy and SciPy release the GIL while they compute. The pieces follow the shapes alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.language import I32, I64, atomic, call, either, scratch, when
from oarlock.core.backend import Kernel, as_reference
from oarlock.core.dispatch import Attrs, Op
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel, restore_error
from oarlock.cpu.threads import CHUNK_WORK
from oarlock.ir.expression import Expression
from oarlock.ops.define.primitive import Primitive

PIECE = 1 << 16  # elements
MAX_PIECES = 128
# Copying a piece of the result to its place would cost as much as these steps do.
QUICK = frozenset("input constant cast add subtract multiply neg conj real imag complex".split())


@kernel
def call_each() -> None:
    """Call a Python function, given by its address, with each number. It stops at an exception."""
    function, count = arguments(I64, I64)
    error, failed = scratch(I64, 3), scratch(I64, 1)
    failed[0] = 0
    for item in parallel(count, 16 * CHUNK_WORK):
        with when(atomic("load", failed) == 0):
            held = call("PyGILState_Ensure", I32)
            number = call("PyLong_FromLongLong", I64, item)  # so small that it cannot fail
            result = call("PyObject_CallOneArg", I64, function, number)
            with when(result == 0):
                for is_first in either(atomic("xchg", failed, 1) == 0):
                    if is_first:
                        call("PyErr_Fetch", None, error, error + 1, error + 2)
                    else:
                        call("PyErr_Clear", None)
            for reference in (number, result):
                call("Py_DecRef", None, reference)
            call("PyGILState_Release", None, held)
    with when(failed[0] != 0):
        restore_error(error)


def _cut(shape: Sequence[int], axes: Sequence[int], size: int) -> tuple[int, int]:
    """An axis and a number of pieces. The earliest axis that is long enough reads best."""
    wanted = min(size // PIECE, MAX_PIECES)
    axis = max(axes, key=lambda axis: min(shape[axis], wanted))
    return axis, min(shape[axis], wanted)


def _in_pieces(
    reference: Kernel,
    operands: Sequence[Any],
    results: Sequence[tuple[Any, DType]],
    axis: int,
    count: int,
) -> list[Any]:
    """Operands that are numbers, or have size 1 on that axis, go whole to each piece."""
    outs, length = [allocator(*result)() for result in results], results[0][0][axis]

    def compute(start: int, stop: int) -> None:
        part = (*[slice(None)] * axis, slice(start, stop))
        found = reference(*[x[part] if np.ndim(x) and x.shape[axis] > 1 else x for x in operands])
        for out, piece in zip(outs, found if type(found) is tuple else [found]):
            out[part] = piece

    def task(number: int) -> None:
        compute(number * length // count, (number + 1) * length // count)

    if not hasattr(reference, "has_run"):  # it may import, and this thread may hold that lock
        task(0)
        vars(reference)["has_run"] = True
    call_each()(id(task), count)
    return outs


def _or_whole(reference: Kernel, operands: Sequence[Any], run: Callable[[], list[Any]]) -> Any:
    """An error names the values of all the operands, whichever piece met it first."""
    try:
        first, *rest = run()
    except (ValueError, ArithmeticError):
        reference(*operands)
        raise
    return (first, *rest) if rest else first


def of_primitive(op: Op, specs: Sequence[Any], attrs: Attrs) -> Kernel | None:
    if not (isinstance(op, Primitive) and specs and specs[0].size >= 2 * PIECE):
        return None
    if not (axes := op.apart(*specs, **attrs)):
        return None
    axis, count = _cut(specs[0].shape, axes, specs[0].size)
    inferred = op.infer(*specs, **attrs)
    listed: Sequence[Spec] = inferred if type(inferred) is tuple else [inferred]
    results, reference = [(y.shape, y.dtype) for y in listed], op.reference(specs, attrs, inferred)
    if count < 2:
        return None

    def run(*arrays: Any) -> Any:
        return _or_whole(
            reference, arrays, lambda: _in_pieces(reference, arrays, results, axis, count)
        )

    return as_reference(run)


def of_expression(expression: Expression) -> Kernel:
    reference = expression.reference
    if {term.name for term in expression.terms} <= QUICK:
        return reference

    def run(*operands: Any) -> Any:
        if all(getattr(x, "size", 1) < 2 * PIECE for x in operands):
            return reference(*operands)
        shape = np.broadcast_shapes(*map(np.shape, operands))
        if not math.prod(shape):
            return reference(*operands)
        given = [x[(None,) * (len(shape) - x.ndim)] if np.ndim(x) else x for x in operands]
        results = [(shape, dtype) for dtype in expression.output_dtypes]
        cut = _cut(shape, range(len(shape)), math.prod(shape))
        return _or_whole(reference, operands, lambda: _in_pieces(reference, given, results, *cut))

    return as_reference(run)
