"""Reading the arguments of public functions: numbers, axes, shapes and lists of tensors."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import not_a_tensor
from oarlock.core.errors import (
    ArgumentTypeError,
    AxisError,
    NegativeSizeError,
)
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, array_of
from oarlock.ir.sizes import Dim, Shape, Size, violated
from oarlock.ops.define.primitive import Primitive

Operand = Tensor | complex | Dim  # to a type checker, `complex` is any Python number
IntLike = Size | Tensor
ShapeLike = Sequence[IntLike] | IntLike
AxesLike = Sequence[IntLike] | IntLike | None


def as_operand(x: Any) -> Any:
    """A tensor, a Python number or a Dim; arrays and lists become tensors."""
    if isinstance(x, Tensor | Dim) or type(x) in dtypes.OF_PYTHON:
        return x
    if isinstance(x, np.number | np.bool_):
        return x.item()
    if isinstance(x, np.ndarray | np.generic | list | tuple):
        return ops.to_tensor(x)
    if isinstance(x, int | float):  # a subclass, such as an enum
        return int(x) if isinstance(x, int) else float(x)
    raise not_a_tensor(x)


def as_int(value: Any, what: str = "the value") -> Size:
    """An integer, from a one-element tensor too. In a graph, that may give a Dim.

    As in Paddle, a tensor of floats is cut to a whole number, except in a Program.
    """
    if type(value) is int or isinstance(value, Dim):
        return value
    if isinstance(value, np.ndarray) and value.size == 1:
        value = truncated(value.item())
    if isinstance(value, Tensor):
        dtype = value.dtype
        is_refused = dtype.is_inexact and (dtype.is_complex or state.mode.hides_dims)
        if is_refused or any(violated(size != 1) for size in value._shape):
            raise ArgumentTypeError(
                f"{what} must be one integer, got a tensor of {Spec.of(value._data)}."
            )
        if not state.mode.knows(value):
            value = value if dtype.is_integer else ops.cast(value, dtypes.int64)
            return read_size_op(value)._shape[0]
        return int(array_of(value).item())
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{what} must be an integer, got {value!r}.") from None


def truncated(value: Any) -> Any:
    """For the integer arguments where Paddle takes a float too, such as ``topk(x, 0.3 * n)``."""
    return int(value) if isinstance(value, float | np.floating) else value


def as_ints(values: Any, what: str = "each value") -> tuple[Size, ...]:
    """A tuple of integers from one, from a sequence, or from the elements of an array or tensor."""
    if isinstance(values, list | tuple | range):
        return tuple([value if type(value) is int else as_int(value, what) for value in values])
    if isinstance(values, np.ndarray):
        return as_ints([*map(truncated, values.reshape(-1).tolist())], what)
    if isinstance(values, Tensor) and values.ndim:
        if state.mode.knows(values) and not (values.dtype.is_inexact and state.mode.hides_dims):
            return as_ints(array_of(values), what)
        return as_ints(ops.unbind(values if values.ndim == 1 else ops.flatten(values)), what)
    return (as_int(values, what),)


def as_shape(shape: Any) -> Shape:
    sizes = as_ints(shape, "each size")
    for size in sizes:
        if violated(size < 0):
            raise ValueError(f"sizes cannot be negative, got the shape {list(sizes)}.")
    return sizes


def as_axis(axis: Any, ndim: int) -> int:
    """An axis counted from 0. A 0-d tensor accepts 0 and -1, and both give 0."""
    if type(axis) is not int:
        axis = operator.index(as_int(axis, "the axis"))
    if 0 <= axis < ndim:
        return axis
    rank = ndim or 1
    if not -rank <= axis < rank:
        raise AxisError(
            f"axis {axis} is out of range for {ndim} dimensions. Use {-rank} to {rank - 1}."
        )
    return axis % rank


def as_axes(axes: AxesLike, ndim: int) -> tuple[int, ...]:
    """Distinct axes in ascending order. None or an empty list means all; a 0-d tensor has none."""
    if type(axes) is int and ndim:
        return (as_axis(axes, ndim),)
    if axes is None or not (given := as_ints(axes, "each axis")):
        return tuple(range(ndim))
    found = sorted([as_axis(axis, ndim) for axis in given])
    if len(set(found)) < len(found):
        raise ValueError(f"the axes {list(given)} name one axis twice. List each once.")
    return tuple(found) if ndim else ()


def as_tensors(values: Any) -> list[Tensor]:
    """A list of at least one tensor. A tensor stands for the list of its rows."""
    if type(values) is not list:
        if not isinstance(values, Tensor | list | tuple):
            raise ArgumentTypeError(f"expected a list of tensors, got {type(values).__name__}.")
        values = ops.unbind(values) if isinstance(values, Tensor) else values
    if not values:
        raise ValueError("expected at least one tensor, got an empty list.")
    for value in values:
        if not isinstance(value, Tensor):
            raise not_a_tensor(value)
    return list(values)


def check_choice(what: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise ValueError(f"{what} must be one of {list(choices)}, got {value!r}.")


def check_index_dtype(index: Tensor | Spec) -> None:
    if index.dtype not in (dtypes.int64, dtypes.int32):
        raise ArgumentTypeError(
            f"indices must be int32 or int64, got {index.dtype.label}. Convert them with astype."
        )


class ReadSize(Primitive):
    """Turns a one-element tensor into an unknown size: the first of an empty result."""

    def infer(self, x: Spec) -> Spec:
        return Spec((Dim.fresh(), 0), x.dtype)

    def kernel(self, x: Array) -> Array:
        if x.item() < 0:
            raise NegativeSizeError(
                f"a size computed in a graph cannot be negative, got {x.item()}."
            )
        return x.reshape(1)[:0].reshape(x.item(), 0)


read_size_op = ReadSize()


def axis_of(x: Tensor, axis: IntLike) -> int:
    """`as_axis` for ops that need a real axis."""
    if not x.ndim:
        raise ValueError("a 0-d tensor has no axis to work along. Add one with unsqueeze.")
    return as_axis(axis, x.ndim)


def number_like(number: Any, x: Tensor) -> Any:
    """An attribute as an operand of `x`. Files store a float even for a tensor of integers."""
    if isinstance(number, Tensor):
        return ops.reshape(ops.cast(number, x.dtype), [])
    if x.dtype.is_inexact or isinstance(number, Dim):
        return number
    limits = np.iinfo(np.int8 if x.dtype is dtypes.bool else x.dtype.numpy)
    return int(min(max(number, limits.min), limits.max))
