"""A kernel with its results' shape and its constants, as one native callable.

On small tensors, a Python function that allocates and calls would take longer than the kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    BOOL,
    I32,
    I64,
    Function,
    Value,
    call,
    define,
    finish,
    loop,
    pointer,
    scratch,
    value_of,
    var,
    when,
)
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.cpu import compiler, memory, objects
from oarlock.cpu.objects import OBJECT

MAX_ARGUMENTS = 32
# Words of a plan. A dtype for each result, the constants and the shape follow them.
FUNCTION, OTHERWISE, STRIDED, BYTES, RESULTS, CONSTANTS, RANK, LISTS = range(8)


def _call(context: Value, args: Value, count: Value) -> Value:
    plan = objects.data(call("PyTuple_GetItem", OBJECT, context, 0), I64)
    results, constants = plan[RESULTS], plan[CONSTANTS]
    everything, suits = scratch(OBJECT, MAX_ARGUMENTS), var(True, BOOL)
    for at in loop(count):
        everything[results + at] = args[at]
        with when((plan[STRIDED] == 0) & objects.is_array(args[at])):
            suits.set(suits & objects.is_row_major(args[at]))

    def discard(made: Value) -> None:
        for at in loop(made):
            call("Py_DecRef", None, everything[at])

    with when(suits):
        for at in loop(constants):
            everything[results + count + at] = plan[LISTS + results + at].view(OBJECT)
        for at in loop(results):
            shape = plan + LISTS + results + constants
            everything[at] = memory.new_array(plan[LISTS + at], plan[RANK], shape, 0, plan[BYTES])
            with when(everything[at] == 0):
                discard(at)
                finish(value_of(0, OBJECT))
        total = results + count + constants
        status = call("PyObject_Vectorcall", OBJECT, plan[FUNCTION], everything, total, 0)
        with when(status == 0):
            discard(results)
            finish(status)
        failed = call("PyLong_AsLongLong", I64, status) != 0
        call("Py_DecRef", None, status)
        with when(~failed & (results == 1)):
            finish(everything[0])
        with when(~failed):
            pair = call("PyTuple_New", OBJECT, results)
            with when(pair == 0):
                discard(results)
                finish(pair)
            for at in loop(results):
                call("PyTuple_SetItem", I32, pair, at, everything[at])
            finish(pair)
        discard(results)
    return call("PyObject_Vectorcall", OBJECT, plan[OTHERWISE], args, count, 0)


def functions() -> list[Function]:
    return [define("bound_call", [OBJECT, pointer(OBJECT), I64], OBJECT, _call)]


def bind(
    function: Callable[..., int],
    results: Sequence[ArraySpec],
    constants: Sequence[Any] = (),
    otherwise: Kernel | None = None,
) -> Kernel:
    """A function of arrays whose new results ``function(*results, *arrays, *constants)`` fills.

    The results have one shape. If `otherwise` is given, it takes over the call when an array is not
    row-major or the kernel fails.
    """
    shape = results[0].shape
    plan = [
        id(function),
        id(otherwise),
        otherwise is None,
        results[0].size * results[0].dtype.itemsize,
    ]
    plan += [len(results), len(constants), len(shape), *[id(spec.dtype.numpy) for spec in results]]
    context = (
        np.array([*plan, *map(id, constants), *shape], np.int64),
        function,
        otherwise,
        *constants,
    )
    return objects.as_callable("kernel", compiler.symbols["bound_call"], context)
