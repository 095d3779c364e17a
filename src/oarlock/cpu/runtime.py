"""Starting the native runtime, and declaring kernels that Python calls."""

from __future__ import annotations

import functools
import itertools
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.codegen.language import (
    BOOL,
    F64,
    I64,
    Type,
    Value,
    call,
    define,
    either,
    finish,
    hoisted,
    loop,
    nested,
    pointer,
    scratch,
    select,
    symbol,
    value_of,
    var,
    when,
)
from oarlock.core.backend import Kernel
from oarlock.cpu import (
    ahead,
    binding,
    broadcasting,
    compiler,
    dispatch,
    memory,
    objects,
    read_ahead,
    replay,
    target,
    threads,
)
from oarlock.cpu.compiler import GenerationError
from oarlock.cpu.objects import OBJECT
from oarlock.cpu.stand_ins import record

STACK_BYTES = 32 << 10  # the most for a workspace: a program's threads may have small stacks
NO_MEMORY, RAISED = 2, 3
REST = Type("rest", 64)  # as a last argument: a pointer to all further arrays

_fallbacks = itertools.count()


@functools.cache
def is_available() -> bool:
    """Whether kernels can be generated here. If not, every op runs its reference kernel."""
    if target.wanted_level() == "numpy":
        return False
    if obstacle := _obstacle():
        warn_of_fallback(obstacle)
    return not obstacle


def _obstacle() -> str:
    if not objects.layout_is_known():
        return "they need a 64-bit CPython with the GIL"
    try:
        import llvmlite  # noqa: F401

        target.host()  # this loads LLVM, unless the cache knows the processor
    except (ImportError, OSError) as error:
        return f"llvmlite cannot be imported: {error}"
    try:
        start()
    except GenerationError as error:
        return str(error)
    return ""


def warn_of_fallback(reason: object) -> None:
    """Once in a process, however many kernels fail."""
    if next(_fallbacks) == 0:
        warnings.warn(
            f"Oarlock cannot generate kernels here ({reason}), so it runs NumPy's, which are "
            "slower. Set OARLOCK_CPU=numpy to choose those without this warning.",
            stacklevel=2,
        )


def or_reference(kernel: Kernel, reference: Callable[[], Kernel]) -> Kernel:
    """A kernel that generates code when it is called, and gives way for good if that fails."""

    def run(*operands: Any) -> Any:
        nonlocal kernel
        try:
            return kernel(*operands)
        except GenerationError as error:
            warn_of_fallback(error)
        kernel = vars(run)["__wrapped__"] = reference()
        return kernel(*operands)

    vars(run)["__wrapped__"] = kernel
    return run


def once(make: Callable[..., Any]) -> Callable[..., Any]:
    """`functools.cache`, where one thread compiles and the others wait for its result."""
    made = functools.cache(make)

    @functools.cache
    def get(*args: Any) -> Any:
        with compiler.lock:
            return made(*args)

    return get


@once
def start() -> None:
    objects.register_symbols()
    dispatch.register_symbols()
    compiler.symbols.update(
        thread_state=threads.state.ctypes.data,
        pool_state=memory.state.ctypes.data,
        read_ahead_state=read_ahead.state.ctypes.data,
    )

    def named(part: Any) -> Any:
        return [part.functions.__module__], part.functions

    def load(*parts: Any) -> None:
        for part in parts:
            compiler.symbols.update(compiler.load_named(*named(part)))

    later = broadcasting, memory, binding, replay, dispatch
    with ahead.expecting(lambda: [functools.partial(compiler.rehearse, *named(p)) for p in later]):
        load(threads)
    load(memory)
    memory.install(compiler.symbols)
    load(broadcasting, binding, replay, dispatch)
    dispatch.install()


class ArrayArgument(Value):
    """A pointer to an array's elements that also knows its sizes and strides."""

    array: Value

    def seen_as(self, model: ArrayArgument) -> ArrayArgument:
        """These elements with the sizes and strides of another array, which saves a reshape."""
        self.array = model.array
        return self

    def ndim(self) -> Value:
        with hoisted():
            return objects.ndim(self.array)

    def size(self, axis: Any) -> Value:
        return self._field(objects.shape, axis, 1)

    def stride(self, axis: Any) -> Value:
        """In elements."""
        return self._field(objects.byte_strides, axis, self.type.element.size)

    def _field(self, field: Callable[[Value], Value], axis: Any, unit: int) -> Value:
        if not isinstance(axis, int):
            return field(self.array)[axis] // unit
        # LLVM cannot know that the kernel's stores leave it alone, nor that two loads agree.
        if (key := (self.array.number, field, axis, unit)) not in _entry.fields:
            with hoisted():
                at = self.ndim() + axis if axis < 0 else axis
                _entry.fields[key] = field(self.array)[at] // unit
        return _entry.fields[key]


class _Entry(threading.local):
    """The Python call that is being recorded."""

    context: Value
    args: Value
    count: Value
    python: Value  # the thread's state, once the GIL is released
    status: Value
    fields: dict[Any, Value]  # the sizes and strides that are loaded already


_entry = _Entry()


def kernel(body: Callable[..., None]) -> Callable[..., Callable[..., int]]:
    """Declare a kernel. Calling it with its compile-time parameters gives the compiled function.

    That function takes what the body asks `arguments` for, and returns 1 after `fail`, otherwise 0.
    It trusts the dtypes and sizes of its arrays, which an op's shape rule has checked.
    """

    @once
    def compiled(*parameters: Any) -> Callable[..., int]:
        def entry(context: Value, args: Value, count: Value) -> Value:
            python, status = scratch(I64, 1), scratch(I64, 1)
            python[0] = status[0] = 0
            vars(_entry).update(
                context=context, args=args, count=count, python=python, status=status, fields={}
            )
            body(*parameters)
            with when(python[0] != 0):
                call("PyEval_RestoreThread", None, python[0])
            with when(status[0] == NO_MEMORY):
                finish(call("PyErr_NoMemory", OBJECT))
            with when(status[0] == RAISED):
                finish(value_of(0, OBJECT))
            return call("PyLong_FromLongLong", OBJECT, status[0])

        start()
        name, types = body.__name__, [OBJECT, pointer(OBJECT), I64]
        addresses = compiler.load_named(
            [body.__module__, name, parameters], lambda: [define(name, types, OBJECT, entry)]
        )
        function = objects.as_callable(name, addresses[name], lambda *args: record(function, *args))
        return function

    return compiled


def arguments(*types: Type) -> list[Any]:
    """The kernel's arguments: an array for each pointer type, and Python numbers for the rest."""

    args, count, last = _entry.args, _entry.count, len(types) - 1
    with when(count < last if types[-1] is REST else count != len(types)):
        call("PyErr_BadArgument", None)
        finish(value_of(0, OBJECT))
    are_arrays = var(True, BOOL)
    for position in [at for at, type in enumerate(types) if type.kind == "p"]:
        are_arrays.set(are_arrays & objects.is_array(args[position]))
    for at in loop(last, count) if types[-1] is REST else ():
        are_arrays.set(are_arrays & objects.is_array(args[at]))
    with when(~are_arrays):  # see `stand_ins.record`
        finish(call("PyObject_Vectorcall", OBJECT, _entry.context, args, count, 0))
    values = []
    for position, type in enumerate(types):
        if type is REST:
            values.append(_entry.args + position)
            break
        x = _entry.args[position]
        if type.kind == "p":
            value = objects.data(x, type.element)
            value.__class__, value.array = ArrayArgument, x  # type: ignore[attr-defined]
        elif type.kind == "f":
            value = call("PyFloat_AsDouble", F64, x).to(type)
        else:
            value = call("PyLong_AsLongLong", I64, x).to(type)
        values.append(value)
    with when(objects.raised()):
        finish(value_of(0, OBJECT))
    return values


def parallel(items: Any, work: Any) -> Iterator[Value]:
    """A `loop` whose items run on all threads, in any order. `work` is roughly each one's cost.

    Moving one element counts 1. The body must not touch Python objects, `size` and `stride` apart.
    """
    item = Value(I64)
    sizes = value_of(items, I64), value_of(work, I64)
    with nested("parallel", item, symbol("run_parallel"), *sizes, _entry.python):
        yield item


def fail() -> None:
    """Make the kernel return 1, for the op to raise an error. The kernel still runs on."""
    _entry.status[0] = 1


def restore_error(error: Value) -> None:
    """At a kernel's end: raise what `PyErr_Fetch` has left in those three words."""
    with when(_entry.python[0] != 0):
        call("PyEval_RestoreThread", None, _entry.python[0])
    call("PyErr_Restore", None, error[0], error[1], error[2])
    _entry.python[0], _entry.status[0] = 0, RAISED


def workspace(element: Type, count: Any) -> Iterator[Value]:
    """A block with uninitialised, aligned memory of its own. Without that, the kernel raises."""
    size, heap = value_of(count * element.size, I64), var(0)
    small = size <= STACK_BYTES
    with when(~small):
        heap.set(call("malloc", I64, size + 64))
    for available in either(small | (heap != 0)):
        if not available:
            _entry.status[0] = NO_MEMORY
            continue
        aligned = ((heap + 63) & -64).view(pointer(element))
        yield select(small, scratch(element, STACK_BYTES // element.size), aligned)
        with when(~small):
            call("free", None, heap)
