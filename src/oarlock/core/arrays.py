"""What lets one reference kernel serve NumPy and CuPy.

NumPy hands a call with a CuPy operand over to CuPy. So a kernel needs these only to make an array
from nothing, and where the two libraries differ.
"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core import places
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array


def on_gpu(array: Any) -> bool:
    return type(array) is not np.ndarray and places.accelerator_of(array) is not None


def module_of(array: Any) -> Any:
    """`numpy` or `cupy`."""
    return places.place_of(array).device.xp if on_gpu(array) else np


def current_module() -> Any:
    """The module for the kernel of an op that has no operands."""
    return state.place.device.xp


def scipy_of(array: Array, name: str) -> Any:
    """That subpackage of SciPy, or CuPy's version of it."""
    return importlib.import_module(f"{'cupyx.' * on_gpu(array)}scipy.{name}")


def beside(array: Array, other: Array | Spec) -> Array:
    """`array` on the place of `other`."""
    return array if type(array) is type(other) else places.move(array, places.place_of(other))


def is_writable(array: Any) -> bool:
    """CuPy has no read-only arrays."""
    return type(array) is not np.ndarray or array.flags.writeable


def may_share(a: Any, b: Any) -> bool:
    return type(a) is type(b) and np.may_share_memory(a, b)


def overlap(a: Any, b: Any) -> bool:
    """As `may_share`, but exact."""
    return may_share(a, b) and bool(np.shares_memory(a, b))


def address_of(array: Any) -> int:
    return array.data.ptr if on_gpu(array) else array.ctypes.data


def owner_of(array: Any) -> int:
    """A number that arrays have in common if they are views of one allocation."""
    if type(array) is not np.ndarray:
        return array.data.mem.ptr
    while isinstance(array.base, np.ndarray):
        array = array.base
    return id(array)


def open_grid(shape: Sequence[int], like: Array) -> tuple[Array, ...]:
    """``np.indices(shape, sparse=True)``, which CuPy lacks."""
    arange, rank = module_of(like).arange, len(shape)
    return tuple(
        [arange(n).reshape((1,) * a + (n,) + (1,) * (rank - a - 1)) for a, n in enumerate(shape)]
    )


def accumulate(function: Any, x: Array, axis: int) -> Array:
    """``function.accumulate``, which CuPy has only for sums and products."""
    if not on_gpu(x):
        return function.accumulate(x, axis)
    result, step = x.swapaxes(0, axis).copy(), 1
    while step < len(result):
        result[step:] = function(result[:-step], result[step:])
        step *= 2
    return result.swapaxes(0, axis)


def is_dense(array: Array) -> bool:
    """Whether its elements fill a block of memory, in any order of axes."""
    if array.flags.forc:
        return True
    order = sorted(range(array.ndim), key=array.strides.__getitem__, reverse=True)
    return array.transpose(order).flags.c_contiguous
