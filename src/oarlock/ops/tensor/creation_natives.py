"""The op types that make tensors."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.ops.define import (
    DTypeAttribute,
    Float64,
    Float64s,
    FloatScalar,
    Int32s,
    Int64s,
    IntArray,
    Numbers,
    PackedInts,
    PlaceAttribute,
    Tensor,
    as_axis,
    native,
    unary,
)
from oarlock.ops.tensor.constructors import empty_like, linspace
from oarlock.ops.tensor.creation import zeros_like


@native(legacy="fill_any_like")
def full_like_native(
    x: Tensor, value: FloatScalar = 0.0, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.full_like(x, value, dtype)


@native(legacy=None)
def empty_like_native(
    x: Tensor, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return empty_like(x, dtype)


@native(tensors={"shape": ["ShapeTensor", "ShapeTensorList"]})
def empty_native(
    shape: IntArray = [], dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.empty(shape, dtype)


@native(
    legacy="fill_constant",
    tensors={"shape": ["ShapeTensor", "ShapeTensorList"], "value": "ValueTensor"},
    inplace={"output": "Out"},
)
def full_native(
    shape: PackedInts = [],
    value: Float64 = 0.0,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return ops.full(shape, value, dtype, device=place)


@native(legacy=None, saved=False)
def full_with_tensor_native(
    value: Numbers, shape: IntArray, dtype: DTypeAttribute = None
) -> Tensor:
    return ops.full(shape, value[0] if isinstance(value, list) else value, dtype)


@native(results="out")
def full_int_array_native(
    value: Int64s, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.to_tensor(value, dtype)


@native(legacy="fill_constant_batch_size_like", saved=False)
def full_batch_size_like_native(
    input: Tensor,
    shape: Int32s,
    dtype: DTypeAttribute = None,
    value: Float64 = 0.0,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    place: PlaceAttribute = None,
) -> Tensor:
    sizes = list(shape)
    sizes[as_axis(output_dim_idx, len(sizes))] = input._shape[as_axis(input_dim_idx, input.ndim)]
    return ops.full(sizes, value, dtype)


@native(tensors={"values": "ValuesTensor"}, saved=False)
def assign_value_native(
    shape: Int32s, dtype: DTypeAttribute = None, values: Float64s = [], place: PlaceAttribute = None
) -> Tensor:
    if isinstance(values, Tensor):
        return ops.reshape(ops.cast(values, dtype), shape)
    return ops.to_tensor(np.array(values).reshape(shape), dtype)


@native("assign_value_", legacy=None, inplace=True)
def assign_value_in_place_native(
    output: Numbers,
    shape: Int32s,
    dtype: DTypeAttribute = None,
    values: Float64s = [],
    place: PlaceAttribute = None,
) -> Tensor:
    return assign_value_native(shape, dtype, values)


@native("assign_out_", legacy=None, inplace={"output": "Out"})
def assign_out_native(x: Tensor, output: Numbers) -> Tensor:
    return x


@native(legacy="range", slots={"start": "Start", "end": "End", "step": "Step"}, saved=False)
def arange_native(
    start: FloatScalar,
    end: FloatScalar,
    step: FloatScalar,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return ops.arange(start, end, step, dtype or start.dtype)


@native(slots={"number": "Num"}, saved=False)
def linspace_native(
    start: Numbers,
    stop: Numbers,
    number: Numbers,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    first, last, count = (x[0] if isinstance(x, list) else x for x in (start, stop, number))
    return linspace(first, last, count, dtype)


fill_zeros_like_native = unary("fill_zeros_like", zeros_like, pir=False)
