"""The op types of a model's lists of tensors. Each is a Python list that is never changed."""

from __future__ import annotations

import itertools
from typing import Any

from oarlock import ops
from oarlock.ops.define import (
    DTypeAttribute,
    IntArray,
    IntScalar,
    Numbers,
    Tensor,
    TensorArray,
    as_int,
    as_ints,
    native,
)
from oarlock.ops.shape.split import MAX_LIST


def _position(index: Any, count: int) -> int:
    given = int(as_int(index[0] if type(index) is list else index, "the position"))
    if not -count <= given < count:
        raise IndexError(f"position {given} is out of range: there are {count} to choose from.")
    if (position := given % count) >= MAX_LIST:
        raise ValueError(f"a list may hold {MAX_LIST} tensors.")
    return position


@native(pir=False)
def select_input_native(x: list[Tensor], mask: Numbers) -> Tensor:
    return x[_position(mask, len(x))]


@native(pir=False)
def select_output_native(x: Tensor, mask: Numbers) -> list[Tensor]:
    """For the two branches of a condition. Only the one that `mask` picks reads its result."""
    return [x, x]


@native(legacy=None, saved=False)
def create_array_native(dtype: DTypeAttribute = None) -> TensorArray:
    return []


@native("array_write_", legacy="write_to_array", tensors={"i": "I"}, inplace=True)
def array_write_native(array: TensorArray, x: Tensor, i: IntScalar) -> TensorArray:
    at = _position(i, len(array or ()) + 1)
    return [*(array or ())[:at], x, *(array or ())[at + 1 :]]


@native(
    legacy="read_from_array", slots={"array": "X"}, tensors={"i": "I"}, hints="X_W", saved=False
)
def array_read_native(array: TensorArray, i: IntScalar) -> Tensor:
    return array[_position(i, len(array))]


@native(legacy=None, saved=False)
def slice_array_dense_native(input: TensorArray, starts: IntArray) -> Tensor:
    return array_read_native(input, as_ints(starts)[0])


@native(legacy=None, saved=False)
def slice_array_native(input: TensorArray, starts: IntArray, ends: IntArray) -> TensorArray:
    return input[as_ints(starts)[0] : as_ints(ends)[0]]


@native(legacy="lod_array_length", saved=False)
def array_length_native(x: TensorArray) -> Tensor:
    return ops.to_tensor(len(x))


@native(legacy="tensor_array_to_tensor", results=("Out", "OutIndex"), saved=False)
def array_to_tensor_native(
    x: TensorArray, axis: int = 0, use_stack: bool = False
) -> tuple[Tensor, Tensor]:
    sizes = [1 if use_stack else item._shape[axis] for item in x]
    return (ops.stack if use_stack else ops.concat)(x, axis), ops.to_tensor(sizes, "int32")


@native(legacy=None, saved=False)
def tensor_to_array_native(
    x: TensorArray, out_grad: Tensor, axis: int = 0, use_stack: bool = False
) -> TensorArray:
    """Cut a tensor into pieces like those of `x`."""
    if use_stack:
        return ops.unstack(out_grad, axis, len(x))
    return ops.split(out_grad, [item._shape[axis] for item in x], axis)


@native(legacy=None, saved=False)
def create_array_like_native(input: TensorArray, val: float = 0.0) -> TensorArray:
    return [ops.full_like(item, val) for item in input]


@native(legacy=None, inplace=True, saved=False)
def assign_array_native(x: TensorArray) -> TensorArray:
    return list(x)


@native(legacy=None, results=("ArrayOut", "Out"), inplace={"array": "ArrayOut"}, saved=False)
def array_pop_native(array: TensorArray, index: int = -1) -> tuple[TensorArray, Tensor]:
    """The rest, which takes the list's place in a model, and the item."""
    at = _position(index, len(array))
    return [*array[:at], *array[at + 1 :]], array[at]


@native(legacy=None, saved=False)
def add_n_array_native(inputs: list[TensorArray]) -> TensorArray:
    """The sum at each position, of the lists that reach it."""
    columns = itertools.zip_longest(*inputs)
    return [ops.add_n([x for x in column if x is not None]) for column in columns]
