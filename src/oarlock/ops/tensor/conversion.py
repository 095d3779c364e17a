"""Reading a tensor's elements from Python and NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.errors import ArgumentTypeError, NotScalarError
from oarlock.core.tensor import Array, Tensor, array_of
from oarlock.ops.define import method, public


def to_numpy(x: Tensor) -> Array:
    """A row-major copy. As in Paddle, bfloat16 comes as its bits, in uint16."""
    array = array_of(x).copy()
    return array.view(np.uint16) if x.dtype is dtypes.bfloat16 else array


def to_number(x: Tensor, use: str) -> Any:
    array = array_of(x)
    if array.size != 1:
        raise NotScalarError(
            f"{use} needs a tensor of one element, got shape {list(array.shape)}. "
            "Pick one, or reduce them with sum, any or all."
        )
    return array.item()


@method
def numpy(self: Tensor, force: bool = False) -> Array:
    """Return a copy as a NumPy array. bfloat16 comes as its bits, in uint16.

    `force` is a hint: any tensor can be read.
    """
    return to_numpy(self)


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    if copy is False:
        raise ValueError("a Tensor gives NumPy only copies. Share it with numpy.from_dlpack.")
    return to_numpy(self) if dtype is None else array_of(self).astype(dtype, order="C")


@public(method=True)
def tolist(x: Tensor) -> Any:
    """Return the elements as nested lists of Python numbers."""
    return array_of(x).tolist()


@method
def item(self: Tensor, *args: int) -> Any:
    """Return the only element, or the one at a flat position or at coordinates, as a number."""
    return array_of(self).item(*args) if args else to_number(self, "item")


@method
def __bool__(self: Tensor) -> bool:
    return bool(to_number(self, "a condition"))


@method
def __int__(self: Tensor) -> int:
    return int(to_number(self, "int"))


@method
def __float__(self: Tensor) -> float:
    return float(to_number(self, "float"))


@method
def __complex__(self: Tensor) -> complex:
    return complex(to_number(self, "complex"))


@method
def __index__(self: Tensor) -> int:
    """As in Paddle, a float is cut to a whole number."""
    if self.dtype.is_complex:
        raise ArgumentTypeError(f"an index must be an integer, got a {self.dtype.label} tensor.")
    return int(to_number(self, "an index"))


@method
def __len__(self: Tensor) -> int:
    if not self.ndim:
        raise NotScalarError("a 0-d tensor has no len(). Read it with item().")
    return self._shape[0]  # type: ignore[return-value]  # len() makes an unknown size raise
