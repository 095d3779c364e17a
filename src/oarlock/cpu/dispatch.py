"""A repeated eager call of an op, in native code.

Finding a kernel in Python takes five times as long as running it on a small tensor. So once the
runtime has started, calling an op comes here first. A call like an earlier one, by its dtypes,
shapes and attributes, runs the kernel that that one used. Every other call, and every one that
fails, goes to the op's own `__call__`, which remains the definition of what a call does.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from oarlock.codegen.language import (
    BOOL,
    I32,
    I64,
    Function,
    Value,
    call,
    define,
    either,
    finish,
    leave,
    loop,
    pointer,
    scratch,
    select,
    symbol,
    var,
    when,
)
from oarlock.core.errors import in_library
from oarlock.core.interrupts import pass_interrupt
from oarlock.core.modes import EAGER
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, wrap
from oarlock.cpu import compiler, objects
from oarlock.cpu.objects import OBJECT, TYPE
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.primitive import Primitive


def _dismiss(error: BaseException, trace: Any = None) -> None:
    """Return if the op's own call would raise this again, with its explanation. Otherwise raise."""
    pass_interrupt(error.with_traceback(trace))
    if not (type(error).__module__ == "builtins" or in_library(type(error).__module__)):
        raise error  # another thread has sent it to this one


MAX_INPUTS, MAX_RANK = 16, 14
NAMES = ("mode", "place", "grad_enabled", "shortcuts", "_data", "_edge", "_view", "root")
OBJECTS: dict[str, Any] = {
    "none": None,
    "true": True,
    "state": state,
    "eager": EAGER,
    "tensor": Tensor,
    "new": object.__new__,
}
OBJECTS |= {"dismiss": _dismiss, "tuple": tuple, **dict(zip(NAMES, NAMES))}
IN_PYTHON, LEARN, READS_SHAPES = range(3)  # items of the context


def _object(name: str) -> Value:
    return symbol(f"object_{name}", I64)


def _release(*references: Any) -> None:
    for reference in references:
        call("Py_DecRef", None, reference)


def _attribute(x: Value, name: str) -> Value:
    """Null only for a tensor that has no `_data` yet: the others have defaults."""
    return call("PyObject_GetAttr", OBJECT, x, _object(name))


def _is(x: Value, name: str, expected: str) -> Value:
    _release(value := _attribute(x, name))
    return value == _object(expected)


def _tuple_of(items: Value, count: Value) -> Value:
    result = call("PyTuple_New", OBJECT, count)
    for at in loop(select(result == 0, 0, count)):
        call("Py_IncRef", None, items[at])
        call("PyTuple_SetItem", I32, result, at, items[at])
    return result


def _apply(function: Value, *values: Any) -> Value:
    args = scratch(OBJECT, len(values))
    for at, value in enumerate(values):
        args[at] = value
    return call("PyObject_Vectorcall", OBJECT, function, args, len(values), 0)


def _wrap(array: Value) -> Value:
    tensor = _apply(_object("new"), _object("tensor"))
    with when(tensor != 0):
        call("PyObject_SetAttr", I32, tensor, _object("_data"), array)
    return tensor


def _dismiss_error() -> Value:
    """Whether the error that is set has been cleared. See Note [Interrupts]."""
    parts = scratch(OBJECT, 3)  # its class, itself, and its traceback or null
    call("PyErr_Fetch", None, parts, parts + 1, parts + 2)
    call("PyErr_NormalizeException", None, parts, parts + 1, parts + 2)
    count = select(parts[2] == 0, 1, 2)
    result = call("PyObject_Vectorcall", OBJECT, _object("dismiss"), parts + 1, count, 0)
    _release(parts[0], parts[1], parts[2], result)
    return result != 0


def _dispatch(context: Value, args: Value, count: Value, keywords: Value) -> Value:
    def item(of: Value, position: int) -> Value:
        return call("PyTuple_GetItem", OBJECT, of, position)

    def in_python() -> Value:
        return call("PyObject_Vectorcall", OBJECT, item(context, IN_PYTHON), args, count, keywords)

    inputs, attrs = count - 1, var(0)
    with when(keywords != 0):
        attrs.set(call("PyTuple_Size", I64, keywords))
    eager = _is(_object("state"), "mode", "eager")
    with when((inputs < 0) | (inputs + attrs > MAX_INPUTS) | ~eager):
        finish(in_python())

    # The key has each operand's type, or dtype and perhaps shape, as bytes; then the attributes.
    # `tests/cpu/test_cache_keys.py` has a test for each field.
    arrays, words = scratch(OBJECT, MAX_INPUTS), scratch(I64, MAX_INPUTS * (MAX_RANK + 2))
    held, size, tracked, plain = var(0), var(0), var(False, BOOL), var(True, BOOL)
    reads_shapes = item(context, READS_SHAPES) == _object("true")
    for at in loop(inputs):
        x = args[1 + at]
        for is_tensor in either(call("PyType_IsSubtype", I32, x[TYPE], _object("tensor")) != 0):
            if not is_tensor:
                call("Py_IncRef", None, x)
                arrays[at], words[size] = x, x[TYPE]
                held.set(at + 1)
                size += 1
                continue
            arrays[at] = data = _attribute(x, "_data")
            held.set(at + 1)
            plain.set(data != 0)
            with when(plain):
                plain.set(objects.is_array(data))
            with when(plain):
                plain.set(objects.ndim(data) <= MAX_RANK)
            with when(~plain):
                leave()
            rank = select(reads_shapes, objects.ndim(data), 0)
            words[size], words[size + 1] = (
                data[objects.DTYPE],
                rank + (objects.ndim(data) > 0).to(I64),
            )
            for axis in loop(rank):
                words[size + 2 + axis] = objects.shape(data)[axis]
            size += 2 + rank
            tracked.set(tracked | ~_is(x, "_edge", "none"))
            view = _attribute(x, "_view")
            with when(view != _object("none")):  # a write may have given its root a gradient
                root = _attribute(view, "root")
                tracked.set(tracked | ~_is(root, "_edge", "none"))
                _release(root)
            _release(view)
    with when(inputs == 0):  # such an op runs on the current place, and places are never freed
        place = _attribute(_object("state"), "place")
        words[0] = place.view(I64)
        size.set(1)
        _release(place)

    key, shortcut, result = var(0, OBJECT), var(0, OBJECT), var(0, OBJECT)
    with when(plain):
        key.set(call("PyBytes_FromStringAndSize", OBJECT, words, 8 * size))
    with when((key != 0) & (attrs > 0)):
        parts = scratch(OBJECT, MAX_INPUTS + 2)
        parts[0], parts[1] = key, keywords
        for at in loop(attrs):
            parts[2 + at] = args[count + at]
        key.set(_tuple_of(parts, 2 + attrs))
        _release(parts[0])
    with when(key != 0):
        table = _attribute(args[0], "shortcuts")
        with when(table != 0):  # it is null if the first argument is no op
            shortcut.set(call("PyDict_GetItemWithError", OBJECT, table, key))
        call("Py_IncRef", None, shortcut)
        _release(table)
    with when((shortcut != 0) & (shortcut != _object("none"))):
        array = call("PyObject_Vectorcall", OBJECT, item(shortcut, 0), arrays, inputs, 0)
        with when(array != 0):
            for several in either(array[TYPE] == _object("tuple").view(I64)):
                result.set(_apply(item(shortcut, 2), array) if several else _wrap(array))
        _release(array)
        with when((result != 0) & tracked), when(_is(_object("state"), "grad_enabled", "true")):
            operands, recorded = _tuple_of(args + 1, inputs), var(0, OBJECT)
            with when(operands != 0):
                recorded.set(_apply(item(shortcut, 1), operands, result))
            with when(recorded == 0):
                _release(result)
                result.set(0)
            _release(operands, recorded)
    for at in loop(held):
        _release(arrays[at])

    interrupted = var(False, BOOL)
    with when((result == 0) & objects.raised()):
        interrupted.set(~_dismiss_error())
        with when(~interrupted):
            _release(key)
            key.set(0)
    with when((result == 0) & ~interrupted):
        for is_new in either((key != 0) & (shortcut == 0)):
            if is_new:
                everything = scratch(OBJECT, MAX_INPUTS + 2)
                everything[0] = key
                for at in loop(count + attrs):
                    everything[1 + at] = args[at]
                result.set(
                    call(
                        "PyObject_Vectorcall",
                        OBJECT,
                        item(context, LEARN),
                        everything,
                        count + 1,
                        keywords,
                    )
                )
            else:
                result.set(in_python())
    _release(key, shortcut)
    return result


def register_symbols() -> None:
    compiler.symbols.update({f"object_{name}": id(value) for name, value in OBJECTS.items()})


def functions() -> list[Function]:
    return [define("dispatch", [OBJECT, pointer(OBJECT), I64, OBJECT], OBJECT, _dispatch)]


def _wrap_all(arrays: tuple[Any, ...]) -> tuple[Tensor, ...]:
    return tuple(map(wrap, arrays))


def _learn(in_python: Any, key: Any, op: Any, /, *inputs: Any, **attrs: Any) -> Any:
    result = in_python(op, *inputs, **attrs)
    found = op.shortcut(inputs, attrs)
    # The key holds the addresses of these, so they must outlive it.
    types = [x._data.dtype if isinstance(x, Tensor) else type(x) for x in inputs]
    op.shortcuts[key] = found and (*found, _wrap_all, types)
    return result


def install() -> None:
    as_method = objects.python_function("PyInstanceMethod_New", ctypes.py_object, ctypes.py_object)
    for kind in (Primitive, Elementwise):
        context = kind.__call__, functools.partial(_learn, kind.__call__), kind is Primitive
        native = objects.as_callable(
            "dispatch", compiler.symbols["dispatch"], context, keywords=True
        )
        kind.__call__ = as_method(native)  # type: ignore[method-assign]
