"""Python objects and NumPy arrays as generated code sees them, and native code as a callable."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.codegen.language import ADDRESS, I32, I64, Type, Value, call, pointer, symbol
from oarlock.cpu.compiler import keep_forever, symbols

# Fields of NumPy's array struct, in words from its start.
TYPE, DATA, NDIM, SHAPE, STRIDES, DTYPE, FLAGS = 1, 2, 3, 4, 5, 7, 8
OBJECT = pointer(I64)
# Positions in NumPy's table of C functions, which its ABI fixes.
NUMPY_API = {
    "numpy_new_array": 94,
    "numpy_set_base": 282,
    "numpy_set_allocator": 304,
    "numpy_get_allocator": 305,
}
METH_FASTCALL, METH_KEYWORDS = 0x80, 0x02


def python_function(name: str, returns: Any, *types: Any) -> Any:
    """A function of Python's C interface, without changing the shared `ctypes.pythonapi` one."""
    return ctypes.PYFUNCTYPE(returns, *types)((name, ctypes.pythonapi))


capsule_pointer = python_function(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)


def layout_is_known() -> bool:
    """Whether arrays are laid out as the fields above say. Free-threaded Python's are not."""
    if ctypes.sizeof(ctypes.c_void_p) != 8 or object.__basicsize__ != 16:
        return False
    array = np.empty((3, 5), np.int16)
    words = (ctypes.c_int64 * (FLAGS + 1)).from_address(id(array))
    if (
        words[TYPE : DATA + 1] != [id(np.ndarray), array.ctypes.data]
        or words[NDIM] & 0xFFFFFFFF != 2
    ):
        return False
    pairs = [list((ctypes.c_int64 * 2).from_address(words[field])) for field in (SHAPE, STRIDES)]
    rest = words[DTYPE], words[FLAGS] & 0xFFFFFFFF
    return pairs == [[3, 5], [10, 2]] and rest == (id(array.dtype), array.flags.num)


def register_symbols() -> None:
    api = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    table = ctypes.cast(capsule_pointer(api, None), ctypes.POINTER(ctypes.c_void_p))
    symbols.update({name: table[position] for name, position in NUMPY_API.items()})
    symbols.update(numpy_array_type=id(np.ndarray))


class _MethodDef(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    ]


@functools.cache
def _definition(name: str, address: int, flags: int) -> int:
    return ctypes.addressof(keep_forever(_MethodDef(name.encode(), address, flags, None)))


_new_function = python_function(
    "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)


def as_callable(
    name: str, address: int, context: Any = None, keywords: bool = False
) -> Callable[..., Any]:
    """A builtin function that calls ``address(context, args, count[, keywords])``."""
    return _new_function(
        _definition(name, address, METH_FASTCALL | keywords * METH_KEYWORDS), context, None
    )


def is_array(x: Value) -> Value:
    return x[TYPE] == symbol("numpy_array_type").view(I64)


def is_row_major(array: Value) -> Value:
    return (array[FLAGS] & 1) != 0


def data(array: Value, element: Type) -> Value:
    return array[DATA].view(pointer(element))


def ndim(array: Value) -> Value:
    return (array + NDIM).view(pointer(I32))[0].to(I64)


def shape(array: Value) -> Value:
    return array[SHAPE].view(pointer(I64))


def byte_strides(array: Value) -> Value:
    return array[STRIDES].view(pointer(I64))


def raised() -> Value:
    return call("PyErr_Occurred", ADDRESS) != 0
