"""The op types that make tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.ir.sizes import Size
from oarlock.ops.define import (
    DTypeAttribute,
    Float32s,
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
from oarlock.ops.tensor.constructors import empty_like, linspace, logspace
from oarlock.ops.tensor.constructors import range as closed_range
from oarlock.ops.tensor.creation import zeros_like
from oarlock.ops.tensor.devices import placed


def _number(x: Numbers) -> Any:
    return x[0] if isinstance(x, list) else x


@native(legacy="fill_any_like")
def full_like_native(
    x: Tensor, value: FloatScalar = 0.0, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.full_like(x, value, dtype, device=place)


@native(legacy=None)
def empty_like_native(
    x: Tensor, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return empty_like(x, dtype, device=place)


@native(tensors={"shape": ("ShapeTensor", "ShapeTensorList")})
def empty_native(
    shape: IntArray = [], dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.empty(shape, dtype, device=place)


@native(
    legacy="fill_constant",
    tensors={"shape": ("ShapeTensor", "ShapeTensorList"), "value": "ValueTensor"},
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
    return ops.full(shape, _number(value), dtype)


@native(results="out")
def full_int_array_native(
    value: Int64s, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.to_tensor(value, dtype, place)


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
    sizes: list[Size] = list(shape)
    sizes[as_axis(output_dim_idx, len(sizes))] = input._shape[as_axis(input_dim_idx, input.ndim)]
    return ops.full(sizes, value, dtype, device=place)


@native(tensors={"values": "ValuesTensor"}, saved=False)
def assign_value_native(
    shape: Int32s, dtype: DTypeAttribute = None, values: Float64s = [], place: PlaceAttribute = None
) -> Tensor:
    if isinstance(values, Tensor):
        return ops.reshape(ops.cast(values, dtype), shape)
    return ops.to_tensor(np.array(values).reshape(shape), dtype, place)


@native("assign_value_", legacy=None, inplace=True)
def assign_value_in_place_native(
    output: Numbers,
    shape: Int32s,
    dtype: DTypeAttribute = None,
    values: Float64s = [],
    place: PlaceAttribute = None,
) -> Tensor:
    return assign_value_native(shape, dtype, values, place)


@native("assign_out_", legacy=None, inplace={"output": "Out"})
def assign_out_native(x: Tensor, output: Numbers) -> Tensor:
    return x


@native(legacy=None, saved=False)
def arange_native(
    start: FloatScalar,
    end: FloatScalar,
    step: FloatScalar,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return ops.arange(start, end, step, dtype, device=place)


@native(slots={"number": "Num"}, saved=False)
def linspace_native(
    start: Numbers,
    stop: Numbers,
    number: Numbers,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return linspace(_number(start), _number(stop), _number(number), dtype, device=place)


fill_zeros_like_native = unary("fill_zeros_like", zeros_like, pir=False)


@native(saved=False)
def logspace_native(
    start: Numbers,
    stop: Numbers,
    num: Numbers,
    base: Numbers,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return placed(
        logspace(_number(start), _number(stop), _number(num), _number(base), dtype), place
    )


@native(legacy=None, saved=False)
def range_v2_native(
    start: FloatScalar,
    end: FloatScalar,
    step: FloatScalar,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    """`arange` with the end included."""
    return closed_range(start, end, step, dtype, device=place)


@native(pir=False, legacy="range")
def legacy_range_native(start: Tensor, end: Tensor, step: Tensor) -> Tensor:
    """Its result has the dtype of its inputs."""
    return ops.arange(start, end, step, start.dtype)


@native(pir=False, legacy="range_v2")
def legacy_range_v2_native(start: Tensor, end: Tensor, step: Tensor) -> Tensor:
    return closed_range(start, end, step, start.dtype)


@native("full_", legacy=None, inplace=True)
def full_in_place_native(
    output: Numbers,
    shape: PackedInts,
    value: Float64,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return full_native(shape, value, dtype, place)


@native(pir=False, legacy="fill")
def legacy_fill_native(value: Float32s, shape: Int32s, dtype: DTypeAttribute = None) -> Tensor:
    return assign_value_native(shape, dtype or "float32", value)


@native(legacy=None, saved=False)
def zeros_native(
    shape: PackedInts, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.zeros(shape, dtype, device=place)


@native(legacy=None, saved=False)
def zeros_like_native(
    x: Tensor, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.zeros_like(x, dtype, device=place)


@native(legacy=None, saved=False)
def ones_native(
    shape: PackedInts, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.ones(shape, dtype, device=place)


@native(legacy=None, saved=False)
def ones_like_native(
    x: Tensor, dtype: DTypeAttribute = None, place: PlaceAttribute = None
) -> Tensor:
    return ops.ones_like(x, dtype, device=place)
