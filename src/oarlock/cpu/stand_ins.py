"""Recording what a kernel's Python does, by running it on arrays whose elements cannot be touched.

A stand-in can be sliced, reshaped and given to a generated function, which then records its call
and computes nothing. Any other use raises. So a recording that ends holds all that the kernel does.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.core.arrays import owner_of
from oarlock.core.tensor import Array

MAX_BYTES = 8 << 20  # that a recording may allocate. Beside more, Python's time does not count.
PLAIN_INDICES = (int, slice, type(None), type(...))


class Unrecordable(Exception):
    """The kernel needs elements, or too much memory."""


class Recording:
    def __init__(self) -> None:
        self.calls: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self.allocated = 0

    def new(self, array: Array) -> Any:
        self.allocated += array.nbytes
        if self.allocated > MAX_BYTES:
            raise Unrecordable
        return StandIn(array)


class _Own(threading.local):
    recording: Recording | None = None


own = _Own()


def _viewing(name: str) -> Callable[..., StandIn]:
    return lambda self, *args, **kwargs: self._view(getattr(self._array, name)(*args, **kwargs))


class StandIn:
    """It has the layout of a real array."""

    __array_ufunc__ = __iter__ = None

    def __init__(self, array: Array, whole: StandIn | None = None) -> None:
        self._array, self._whole = array, whole
        self.shape, self.strides, self.dtype = array.shape, array.strides, array.dtype
        self.ndim, self.size, self.itemsize = array.ndim, array.size, array.itemsize
        self.flags = array.flags

    @property
    def whole(self) -> StandIn:
        """The operand or new array that it shows. A stored `self` would delay their freeing."""
        return self if self._whole is None else self._whole

    @property
    def offset(self) -> int:
        return self._array.ctypes.data - self.whole._array.ctypes.data

    def _view(self, array: Any) -> StandIn:
        if type(array) is not np.ndarray or owner_of(array) != owner_of(self._array):
            raise Unrecordable
        return StandIn(array, self.whole)

    reshape, transpose, swapaxes = map(_viewing, ("reshape", "transpose", "swapaxes"))
    mT = property(lambda self: self.swapaxes(-1, -2))

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> StandIn:
        if not all(type(i) in PLAIN_INDICES for i in (index if type(index) is tuple else [index])):
            raise Unrecordable
        return self._view(self._array[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        record(operator.setitem, self[index], ..., value)

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise Unrecordable

    __array__ = __array_function__ = __bool__ = __eq__ = __ne__ = _refuse
    __hash__ = object.__hash__


def record(function: Callable[..., Any], *args: Any) -> int:
    """What a generated function does with arguments that are no arrays."""
    if own.recording is None or not any(type(x) is StandIn for x in args):
        raise TypeError(f"the kernel {function.__name__} takes NumPy arrays.")
    own.recording.calls.append((function, args))
    return 0
