"""Short vectors whose elements are known, at least as Dims, before a model runs.

Files compute shapes with tensor ops: `shape`, then `slice`, `concat` and the like. These rules do
that arithmetic while a model is traced, so that its graph has sizes where the file has tensors.
Each takes some of its op's arguments by name, and returns None to leave them to that op.
"""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Dim, dim_max, dim_min, number_type, surely
from oarlock.ops.define.native import Native
from oarlock.ops.index.gather import gather_native
from oarlock.ops.math.arithmetic import (
    add_native,
    floor_divide_native,
    maximum_native,
    minimum_native,
    multiply_native,
    remainder_native,
    subtract_native,
)
from oarlock.ops.math.clipping import scale_native
from oarlock.ops.math.reductions import prod_native
from oarlock.ops.shape.concat import concat_native, stack_native
from oarlock.ops.shape.queries import numel_native, shape64_native, shape_native
from oarlock.ops.shape.reshape import (
    flatten_native,
    reshape_native,
    squeeze_native,
    unsqueeze_native,
    with_shape,
)
from oarlock.ops.shape.slice import slice_native, strided_slice_native
from oarlock.ops.shape.split import (
    split_native,
    split_with_num_native,
    unbind_native,
    unstack_native,
)
from oarlock.ops.tensor.assignment import assign_native
from oarlock.ops.tensor.casts import cast_native
from oarlock.ops.tensor.creation_natives import (
    arange_native,
    assign_out_native,
    assign_value_in_place_native,
    assign_value_native,
    full_int_array_native,
    full_native,
    full_with_tensor_native,
    legacy_range_native,
)

LONGEST = 32
INTEGERS = (dtypes.int32, dtypes.int64)
FLOATS = (dtypes.float32, dtypes.float64)


@dataclass
class Known:
    items: list[Any]  # numbers and Dims, and 0-d tensors where a vector is known only in part
    dtype: DType
    is_scalar: bool = False

    @property
    def _shape(self) -> tuple[int, ...]:
        return () if self.is_scalar else (len(self.items),)

    def tensor(self) -> Tensor:
        return ops.to_tensor(self.items[0] if self.is_scalar else self.items, self.dtype)


def _whole(*values: Any) -> bool:
    return all(
        type(x) is Known
        and x.dtype in INTEGERS
        and not any(isinstance(item, Tensor) for item in x.items)
        for x in values
    )


def _plain(*lists: Any) -> bool:
    return all(type(items) is list and all(type(n) is int for n in items) for items in lists)


def _overflows(items: list[Any], dtype: DType) -> bool:
    """If so, the op itself must run, to wrap around."""
    limit = 1 << 8 * dtype.itemsize - 1
    return dtype in INTEGERS and any(type(n) is not Dim and not -limit <= n < limit for n in items)


def _literal(shape: Any, dtype: DType, items: list[Any]) -> Known | None:
    if not _plain(shape) or len(shape) > 1 or math.prod(shape) != len(items) > 0:
        return None
    if dtype in INTEGERS and all(type(n) is Dim or abs(n) <= 2**63 for n in items):
        items = [n if type(n) is Dim else min(int(n), 2**63 - 1) for n in items]
        return Known(items, dtype, not shape) if float not in map(number_type, items) else None
    return Known(items, dtype, not shape) if dtype in FLOATS else None


def _full(shape: Any, value: Any, dtype: DType) -> Known | None:
    if isinstance(value, Tensor) or not _plain(shape) or not 0 < math.prod(shape) <= LONGEST:
        return None
    return _literal(shape, dtype, [value] * math.prod(shape))


def _cast(x: Any, dtype: DType) -> Known | None:
    if type(x) is not Known or any(isinstance(item, Tensor) for item in x.items):
        return None
    items = x.items
    if x.dtype is dtypes.float32 and dtype is not dtypes.float32:  # they have not been rounded yet
        with np.errstate(over="ignore"):
            items = [n if type(n) is Dim else float(np.float32(n)) for n in items]
    return None if _overflows(items, dtype) else _literal(list(x._shape), dtype, items)


def _slice(input: Any, axes: Any, starts: Any, ends: Any, decrease_axis: Any) -> Known | None:
    if type(input) is not Known or input.is_scalar or axes != [0] or not _plain(starts, ends):
        return None
    items = input.items[starts[0] : ends[0] or None if decrease_axis else ends[0]]
    return (
        None
        if decrease_axis and len(items) != 1
        else Known(items, input.dtype, bool(decrease_axis))
    )


def _strided_slice(
    x: Any, axes: Any, starts: Any, ends: Any, strides: Any, before_paddle_3: bool
) -> Known | None:
    if type(x) is not Known or x.is_scalar or axes != [0] or not _plain(starts, ends, strides):
        return None
    end = None if before_paddle_3 and ends[0] == -1 and strides[0] < 0 else ends[0]
    return Known(x.items[starts[0] : end : strides[0]], x.dtype)


def _gather(x: Any, index: Any, axis: Any) -> Known | None:
    if type(x) is not Known or not _whole(index) or not _plain(index.items):
        return None
    return Known([x.items[at] for at in index.items], x.dtype, index.is_scalar)


def _joined(parts: Any, rank: int) -> Known | None:
    """A tensor of one integer may be among them, since a -1 beside it must stay a number."""
    items = []
    if not any(type(x) is Known for x in parts):
        return None
    for x in parts:
        if len(x._shape) > rank:
            return None
        if type(x) is Known:
            items += x.items
        elif x.dtype in INTEGERS and surely(math.prod(x._shape) == 1):
            items.append(with_shape(x, ()))
        else:
            return None
    return Known(items, parts[0].dtype) if len(items) <= LONGEST else None


def _reshape(x: Any, shape: Any) -> Known | None:
    if type(x) is not Known or not _plain(shape):
        return None
    fits = shape in ([-1], [len(x.items)]) or (not shape and len(x.items) == 1)
    return Known(x.items, x.dtype, not shape) if fits else None


def _unsqueeze(x: Any, axis: Any) -> Known | None:
    return _reshape(x, [1]) if not x._shape and _plain(axis) and len(axis) == 1 else None


def _squeeze(x: Any, axis: Any) -> Known | None:
    return _reshape(x, [])


def _unbind(x: Any) -> list[Known] | None:
    return [Known([item], x.dtype, True) for item in x.items] if type(x) is Known else None


def _split(x: Any, sections: Any) -> list[Known] | None:
    if type(x) is not Known or type(sections) is not int or sections != len(x.items):
        return None
    return [Known([item], x.dtype) for item in x.items]


def _binary(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Known | None]:
    def rule(x: Any, y: Any) -> Known | None:
        if not _whole(x, y):
            return None
        left, right = (
            a.items * len(b.items) if len(a.items) == 1 else a.items for a, b in ((x, y), (y, x))
        )
        if len(left) != len(right):
            return None
        items = [*map(function, left, right)]
        if _overflows(items, x.dtype) or any(len(repr(item)) > 200 for item in items):
            return None
        return Known(items, x.dtype, x.is_scalar and y.is_scalar)

    return rule


def _scale(x: Any, scale: Any, bias: float, bias_after_scale: bool) -> Known | None:
    if not _whole(x) or not all(type(n) in (int, float) and n % 1 == 0 for n in (scale, bias)):
        return None
    scale, bias = int(scale), int(bias * (1 if bias_after_scale else scale))
    return _binary(lambda n, _: n * scale + bias)(x, x)


def _prod(x: Any, axis: Any, keepdim: bool) -> Known | None:
    if not _whole(x) or _overflows(items := [math.prod(x.items)], x.dtype):
        return None
    return Known(items, x.dtype, not keepdim)


def _arange(start: Any, end: Any, step: Any, dtype: DType | None) -> Tensor:
    bounds = [x.items[0] if type(x) is Known else x for x in (start, end, step)]
    bounds = [int(n) if type(n) is float and n.is_integer() else n for n in bounds]
    return ops.arange(bounds[0], bounds[1], bounds[2], dtype)


def _legacy_range(start: Any, end: Any, step: Any) -> Tensor | None:
    return (
        _arange(start, end, step, start.dtype) if Known in map(type, (start, end, step)) else None
    )


def _full_with_tensor(value: Any, shape: Any, dtype: DType) -> Known | None:
    return _full(shape, value[0], dtype) if type(value) is list else None


RULES: dict[Native[..., Any], Callable[..., Any]] = {
    shape_native: lambda input: Known(list(input._shape), dtypes.int32),
    shape64_native: lambda input: Known(list(input._shape), dtypes.int64),
    numel_native: lambda x: Known([math.prod(x._shape)], dtypes.int64, True),
    full_native: _full,
    full_with_tensor_native: _full_with_tensor,
    full_int_array_native: lambda value, dtype: Known(value, dtype),
    assign_value_native: lambda shape, dtype, values: _literal(shape, dtype, values),
    assign_value_in_place_native: lambda shape, dtype, values: _literal(shape, dtype, values),
    assign_native: lambda x: x,
    assign_out_native: lambda x: x,
    cast_native: _cast,
    slice_native: _slice,
    strided_slice_native: _strided_slice,
    gather_native: _gather,
    concat_native: lambda x: _joined(x, 1),
    stack_native: lambda x: _joined(x, 0),
    reshape_native: _reshape,
    flatten_native: lambda x: _reshape(x, [-1]),
    unsqueeze_native: _unsqueeze,
    squeeze_native: _squeeze,
    unbind_native: lambda input: _unbind(input),
    unstack_native: _unbind,
    split_native: lambda x, sections, num: _split(x, num or sections),
    split_with_num_native: lambda x, num: _split(x, num),
    add_native: _binary(operator.add),
    subtract_native: _binary(operator.sub),
    multiply_native: _binary(operator.mul),
    floor_divide_native: _binary(operator.floordiv),
    remainder_native: _binary(operator.mod),
    maximum_native: _binary(dim_max),
    minimum_native: _binary(dim_min),
    scale_native: _scale,
    prod_native: _prod,
    arange_native: _arange,
    legacy_range_native: _legacy_range,
}


@functools.cache
def _parameters(rule: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(rule).parameters)


def fold(op: Native[..., Any], arguments: Mapping[str, Any]) -> Any:
    """The op's result, if a rule knows it."""
    rule = RULES.get(op)
    return rule and rule(*[arguments[name] for name in _parameters(rule)])
