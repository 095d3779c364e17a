"""A kernel's recorded allocations, views and calls, repeated by machine code.

Between two kernels the caches are cold, and there the Python around a convolution takes as long as
a small one does itself. See `stand_ins.py` for the recording.
"""

from __future__ import annotations

import types
from collections.abc import Sequence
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
    either,
    finish,
    loop,
    pointer,
    repeat,
    scratch,
    select,
    symbol,
    value_of,
    var,
    when,
)
from oarlock.core.backend import Kernel
from oarlock.core.interrupts import ignoring, updating
from oarlock.cpu import compiler, memory, objects, stand_ins
from oarlock.cpu.objects import OBJECT
from oarlock.cpu.stand_ins import Recording, StandIn, Unrecordable

# A program is the address of the Python kernel, and then instructions. Each starts with its kind
# and its length. The operands are in the first registers, and NEW and VIEW each fill the next.
EXPECT, NEW, VIEW, CALL, RETURN, RETURN_TUPLE = range(6)
KIND, LENGTH, SOURCE, BYTES, DTYPE, RANK, SHAPE = range(7)  # the strides follow the shape
ARGUMENTS = 3  # of CALL: each is a register, or else an object's address
REGISTERS = 64
WRITEABLE = 0x400  # among NumPy's flags


def _fits(x: Value, step: Value) -> Value:
    fits = var(objects.is_array(x), BOOL)
    with when(fits):
        fits.set((objects.ndim(x) == step[RANK]) & (x[objects.DTYPE] == step[DTYPE]))
    for axis in loop(select(fits, step[RANK], 0)):
        size, stride = step[SHAPE + axis], step[SHAPE + step[RANK] + axis]
        fits.set(
            fits & (objects.shape(x)[axis] == size) & (objects.byte_strides(x)[axis] == stride)
        )
    return fits.read()


def _view(whole: Value, step: Value) -> Value:
    call("Py_IncRef", None, step[DTYPE])
    layout = step[RANK].to(I32), step + SHAPE, step + SHAPE + step[RANK]
    place = whole[objects.DATA] + step[BYTES], (whole[objects.FLAGS] & WRITEABLE).to(I32)
    kind = symbol("numpy_array_type"), step[DTYPE]
    view = call("numpy_new_array", OBJECT, *kind, *layout, *place, 0)
    with when(view != 0):
        call("Py_IncRef", None, whole)
        call("numpy_set_base", I32, view, whole)
    return view


def _replay(context: Value, args: Value, count: Value) -> Value:
    program = objects.data(call("PyTuple_GetItem", OBJECT, context, 0), I64)
    registers, given = scratch(OBJECT, REGISTERS), scratch(OBJECT, REGISTERS)
    for at in loop(count):
        registers[at] = args[at]
    next_step, filled, result = var(program + 1), var(count), var(value_of(0, OBJECT))
    going, gives_way = var(True, BOOL), var(False, BOOL)
    for _ in repeat(going.read):
        step = next_step.read()
        next_step += step[LENGTH]
        with when(step[KIND] == EXPECT):
            gives_way.set(~_fits(registers[step[SOURCE]], step))
        with when((step[KIND] == NEW) | (step[KIND] == VIEW)):
            for is_new in either(step[KIND] == NEW):
                if is_new:
                    made = memory.new_array(step[DTYPE], step[RANK], step + SHAPE, 0, step[BYTES])
                else:
                    made = _view(registers[step[SOURCE]], step)
                registers[filled] = made
                going.set(made != 0)
            filled += 1
        with when(step[KIND] == CALL):
            for at in loop(step[LENGTH] - ARGUMENTS):
                word = step[ARGUMENTS + at]
                own = registers[select(word < REGISTERS, word, 0)]
                given[at] = select(word < REGISTERS, own, word.view(OBJECT))
            size = step[LENGTH] - ARGUMENTS
            status = call("PyObject_Vectorcall", OBJECT, step[SOURCE], given, size, 0)
            going.set(status != 0)
            with when(going):
                gives_way.set(call("PyObject_IsTrue", I32, status) != 0)
                call("Py_DecRef", None, status)
        with when(step[KIND] == RETURN):
            result.set(registers[step[SOURCE]])
            call("Py_IncRef", None, result.read())
        with when(step[KIND] == RETURN_TUPLE):
            result.set(call("PyTuple_New", OBJECT, step[LENGTH] - SOURCE))
            for at in loop(select(result == 0, 0, step[LENGTH] - SOURCE)):
                call("Py_IncRef", None, item := registers[step[SOURCE + at]])
                call("PyTuple_SetItem", I32, result.read(), at, item)
        going.set(going & ~gives_way & (step[KIND] < RETURN))
    for at in loop(count, filled):
        call("Py_DecRef", None, registers[at])
    with when(gives_way):
        finish(call("PyObject_Vectorcall", OBJECT, program[0], args, count, 0))
    return result.read()


def functions() -> list[Function]:
    return [define("replay", [OBJECT, pointer(OBJECT), I64], OBJECT, _replay)]


class _Program:
    """One recording of a kernel, as instructions."""

    def __init__(self, kernel: Kernel, operands: Sequence[Any], varying: Sequence[bool]) -> None:
        given = [StandIn(x) if varies else x for x, varies in zip(operands, varying)]
        with updating(vars(stand_ins.own), {"recording": (recording := Recording())}):
            result = kernel(*given)
        self.words, self.kept = [id(kernel)], list[Any]([kernel])
        self._registers = {x: at for at, x in enumerate(given) if type(x) is StandIn}
        self._filled = len(given)
        for x, at in self._registers.items():
            self._add_array(EXPECT, at, 0, x)
        for function, args in recording.calls:
            words = [self._register(x) if type(x) is StandIn else self._keep(x) for x in args]
            self._add(CALL, self._keep(function), *words)
        kind, results = (RETURN_TUPLE, result) if type(result) is tuple else (RETURN, [result])
        if not all(type(x) is StandIn for x in results):
            raise Unrecordable
        self._add(kind, *map(self._register, results))
        if max([self._filled, *(len(args) for _, args in recording.calls)]) > REGISTERS:
            raise Unrecordable

    def _add(self, kind: int, *words: int) -> None:
        self.words += [kind, len(words) + 2, *words]

    def _add_array(self, kind: int, source: int, size: int, x: StandIn) -> None:
        self._add(kind, source, size, self._keep(x.dtype), x.ndim, *x.shape, *x.strides)

    def _keep(self, constant: Any) -> int:
        self.kept.append(constant)
        return id(constant)

    def _register(self, x: StandIn) -> int:
        if x not in self._registers:
            if x.whole is x:
                self._add_array(NEW, 0, x.size * x.itemsize, x)
            else:
                self._add_array(VIEW, self._register(x.whole), x.offset, x)
            self._registers[x], self._filled = self._filled, self._filled + 1
        return self._registers[x]


def _is_constant(x: Any, again: Any) -> bool:
    """An array that each call makes anew may be scratch space, unless it is read-only."""
    if type(x) is not np.ndarray:
        return True
    return not x.flags.writeable or x.ctypes.data == again.ctypes.data


def replayed(kernel: Kernel, operands: Sequence[Any], varying: Sequence[bool]) -> Kernel:
    """The same kernel, for calls in which only the `varying` operands change.

    It still serves where its Python cannot be recorded, or an operand comes in another layout.
    """
    if isinstance(kernel, types.BuiltinFunctionType) or not any(varying):
        return kernel
    with ignoring(Exception):
        first, second = (_Program(kernel, operands, varying) for _ in range(2))
        if all(_is_constant(*pair) for pair in zip(first.kept, second.kept, strict=True)):
            context = np.array(first.words, np.int64), first.kept
            return objects.as_callable("kernel", compiler.symbols["replay"], context)
    return kernel
