"""Arithmetic, shapes, indexing and lists of tensors. See `op_table.py` for the parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Dim, dim_max, surely
from oarlock.ops.define import as_axis, as_int, as_ints
from oarlock.ops.shape.reshape import with_shape

MAX_LIST = 1 << 20  # tensors in one list
Ints = Sequence[Any]  # numbers, Dims and tensors of one element


def _like(number: Any, x: Tensor) -> Any:
    """Attributes are floats even where the tensor holds integers."""
    if isinstance(number, Tensor):
        return with_shape(ops.cast(number, x.dtype), ())
    if x.dtype.is_inexact or isinstance(number, Dim):
        return number
    limits = np.iinfo(np.int8 if x.dtype is dtypes.bool else x.dtype.numpy)
    return int(min(max(number, limits.min), limits.max))


def divide(x: Tensor, y: Tensor) -> Tensor:
    return ops.divide(x, y, rounding_mode=None if x.dtype.is_inexact else "trunc")


def scale(x: Tensor, factor: Any, bias: float, bias_after_scale: bool) -> Tensor:
    if type(factor) in (int, float) and (factor, bias) == (1, 0):
        return x
    return ops.scale(x, factor, bias, bias_after_scale)


def increment(x: Tensor, step: float) -> Tensor:
    return x + _like(step, x)


def clip(x: Tensor, low: Any, high: Any) -> Tensor:
    return ops.clip(x, *[None if bound is None else _like(bound, x) for bound in (low, high)])


def power(x: Tensor, exponent: Any) -> Tensor:
    return ops.pow(x, _like(exponent, x))


def frobenius_norm(x: Tensor, axes: Ints | None, keepdim: bool) -> Tensor:
    return ops.sqrt(ops.sum(x * x, axes, keepdim=bool(keepdim)))


def median(x: Tensor, axes: Ints, keepdim: bool, mode: str) -> Any:
    (axis,) = axes or [None]
    result = ops.median(x, axis, keepdim, mode)
    return (result, None) if isinstance(result, Tensor) else result


def qr(x: Tensor, mode: str) -> Any:
    from oarlock.ops.linalg import factors

    result = factors.qr(x, mode)
    return (ops.zeros([0], result.dtype), result) if mode == "r" else result


def argsort(x: Tensor, axis: int, descending: bool, stable: bool) -> tuple[Tensor, Tensor]:
    return ops.sort(x, axis, descending, stable), ops.argsort(x, axis, descending, stable)


def unique(x: Tensor, axis: Ints, dtype: DType) -> Any:
    return ops.unique(x, True, True, True, axis[0] if axis else None, dtype)


def squeeze(x: Tensor, axes: Ints) -> Tensor:
    return ops.squeeze(x, None if isinstance(axes, list) and not axes else axes)


def as_matrix(x: Tensor, axis: int) -> Tensor:
    return with_shape(x, (math.prod(x._shape[:axis]), math.prod(x._shape[axis:])))


def expand_as(x: Tensor, y: Tensor | None, shape: Ints) -> Tensor:
    return ops.expand(x, shape if y is None else y._shape)


def roll(x: Tensor, shifts: Ints, axes: Ints) -> Tensor:
    return ops.roll(x, shifts, axes or None)


def concat(parts: list[Tensor], axis: Any) -> Tensor:
    """Before Paddle 2.5 a number had shape [1], so old models join numbers."""
    parts = [parts] if isinstance(parts, Tensor) else parts
    return ops.concat([x if x.ndim else with_shape(x, [1]) for x in parts], axis or 0)


def split(x: Tensor, sections: Any, axis: Any) -> list[Tensor]:
    if type(sections) is int and sections > MAX_LIST:
        raise ValueError(f"a list may hold {MAX_LIST} tensors, got {sections}.")
    return ops.split(x, ops.unbind(sections) if isinstance(sections, Tensor) else sections, axis)


def _without(x: Tensor, axes: Ints | None) -> Tensor:
    if not axes:
        return x
    dropped = {as_axis(axis, x.ndim) for axis in axes}
    return with_shape(x, [n for axis, n in enumerate(x._shape) if axis not in dropped])


def _end(end: Any, size: Any, is_dropped: bool) -> Any:
    """For "to the last", exporters write a huge end, and for ``x[-1]`` the range -1:0."""
    if type(end) is int:
        return size if end >= 2**31 - 1 or (is_dropped and end == 0) else end
    if not is_dropped:
        return end
    if isinstance(end, Tensor):
        return ops.where(end == 0, size, end)
    return end + size * dim_max(1 - abs(end), 0)


def _open_ended(x: Tensor, axes: Ints, ends: Any, dropped: Ints = ()) -> Any:
    if isinstance(ends, Tensor):
        ends = ops.unbind(ops.flatten(ends))
    return [
        _end(end, x._shape[as_axis(axis, x.ndim)], axis in dropped)
        for axis, end in zip(axes, ends, strict=True)
    ]


def sliced(x: Tensor, axes: Ints, starts: Any, ends: Any, dropped: Ints) -> Tensor:
    return _without(ops.slice(x, axes, starts, _open_ended(x, axes, ends, dropped)), dropped)


def strided_slice(
    x: Tensor, axes: Ints, starts: Any, ends: Any, steps: Any, *, decrease_axis: Ints = ()
) -> Tensor:
    part = ops.strided_slice(x, axes, starts, _open_ended(x, axes, ends), steps)
    return _without(part, decrease_axis)


def set_value_with_tensor(
    x: Tensor,
    value: Tensor,
    starts: Any,
    ends: Any,
    steps: Any,
    axes: Ints,
    dropped: Ints,
    added: Ints,
) -> Tensor:
    ends = _open_ended(x, axes, ends, dropped)
    part = ops.strided_slice(x, axes, starts, ends, steps)
    seen = _without(part, dropped)
    seen = ops.unsqueeze(seen, added) if added else seen
    while value.ndim > seen.ndim and surely(value._shape[0] == 1):
        value = with_shape(value, value._shape[1:])
    if dropped or added:
        value = with_shape(ops.expand(value, seen._shape), part._shape)
    return ops.slice_scatter(x, ops.cast(value, x.dtype), axes, starts, ends, steps)


def set_value(
    x: Tensor,
    starts: Any,
    ends: Any,
    steps: Any,
    axes: Ints,
    dropped: Ints,
    added: Ints,
    shape: Ints,
    values: Ints,
) -> Tensor:
    value = assign_value(shape, x.dtype, values)
    return set_value_with_tensor(x, value, starts, ends, steps, axes, dropped, added)


def shape(x: Tensor) -> Tensor:
    return ops.to_tensor(list(x._shape), dtypes.int32)


def full_with_tensor(value: Any, shape: Ints, dtype: DType) -> Tensor:
    return ops.full(shape, value[0] if isinstance(value, list) else value, dtype)


def full_int_array(values: Ints, dtype: DType) -> Tensor:
    return ops.to_tensor(values, dtype)


def full_batch_size_like(
    x: Tensor, shape: Ints, dtype: DType, value: float, source: int, target: int
) -> Tensor:
    sizes = list(shape)
    sizes[as_axis(target, len(sizes))] = x._shape[as_axis(source, x.ndim)]
    return ops.full(sizes, value, dtype)


def assign_value(shape: Ints, dtype: DType, values: Ints) -> Tensor:
    return ops.to_tensor(np.array(values).reshape(shape), dtype)


def assign_value_(target: Any, shape: Ints, dtype: DType, values: Ints) -> Tensor:
    return assign_value(shape, dtype, values)


def assign_out_(x: Tensor, target: Any) -> Tensor:
    return x


def eye(rows: Any, columns: Any, dtype: DType) -> Tensor:
    return ops.eye(rows, rows if type(columns) is int and columns < 0 else columns, dtype)


def gaussian(shape: Ints, mean: float, std: float, dtype: DType) -> Tensor:
    return ops.randn(shape, dtype) * std + mean


def index_add(x: Tensor, index: Tensor, value: Tensor, axis: int) -> Tensor:
    return ops.index_add(x, index, axis, value)


def take_along_axis(x: Tensor, index: Tensor, axis: int) -> Tensor:
    return ops.take_along_axis(x, index, axis, broadcast=False)


def put_along_axis(
    x: Tensor, index: Tensor, value: Tensor, axis: int, reduce: str, include_self: bool
) -> Tensor:
    return ops.put_along_axis(x, index, value, axis, reduce, include_self, broadcast=False)


def scaled_matmul(x: Tensor, y: Tensor, flip_x: bool, flip_y: bool, alpha: float) -> Tensor:
    return scale(ops.matmul(x, y, flip_x, flip_y), alpha, 0, True)


def flat_matmul(x: Tensor, y: Tensor, x_rows: int, y_rows: int) -> Tensor:
    product = ops.matmul(as_matrix(x, x_rows), as_matrix(y, y_rows))
    return with_shape(product, (*x._shape[:x_rows], *y._shape[y_rows:]))


def einsum(operands: list[Tensor], equation: str) -> Tensor:
    return ops.einsum(equation, *operands)


def create_array() -> list[Tensor]:
    return []


def _position(index: Any, count: int) -> int:
    position = range(count)[as_int(index, "the position in a list")]
    if position >= MAX_LIST:
        raise ValueError(f"a list may hold {MAX_LIST} tensors.")
    return position


def array_write_(array: list[Tensor] | None, x: Tensor, index: Any) -> list[Tensor]:
    array = array or []
    at = _position(index, len(array) + 1)
    return [*array[:at], x, *array[at + 1 :]]


def array_read(array: list[Tensor], index: Any) -> Tensor:
    return array[_position(index, len(array))]


def array_item(array: list[Tensor], starts: Any, ends: Any) -> Any:
    """One tensor, or with `ends` a part of the list."""
    (start,) = as_ints(starts)
    return array_read(array, start) if ends is None else array[start : as_ints(ends)[0]]


def array_length(array: list[Tensor]) -> Tensor:
    return ops.to_tensor(len(array))


def array_to_tensor(array: list[Tensor], axis: int, use_stack: bool) -> tuple[Tensor, Tensor]:
    sizes = [1 if use_stack else x._shape[axis] for x in array]
    return (ops.stack if use_stack else ops.concat)(array, axis), ops.to_tensor(sizes, "int32")


def select_input(choices: list[Any], mask: Any) -> Any:
    return array_read(choices, mask[0] if isinstance(mask, list) else mask)
