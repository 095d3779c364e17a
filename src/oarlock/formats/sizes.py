"""Short vectors whose elements are known, at least as Dims, before a model runs.

Files compute shapes with tensor ops: `shape`, then `slice`, `concat` and the like. These rules do
that arithmetic while a model is traced, so that its graph has sizes where the file has tensors.
Each takes the arguments of the op of its name, and returns None to leave them to that op.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Dim, dim_max, dim_min, number_type, surely
from oarlock.ops.shape.reshape import with_shape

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
    return _literal(list(x._shape), dtype, x.items)


def _slice(x: Any, axes: Any, starts: Any, ends: Any, dropped: Any) -> Known | None:
    if type(x) is not Known or x.is_scalar or axes != [0] or not _plain(starts, ends):
        return None
    items = x.items[starts[0] : ends[0] or None if dropped else ends[0]]
    return None if dropped and len(items) != 1 else Known(items, x.dtype, bool(dropped))


def _strided_slice(x: Any, axes: Any, starts: Any, ends: Any, steps: Any) -> Known | None:
    if type(x) is not Known or x.is_scalar or axes != [0] or not _plain(starts, ends, steps):
        return None
    return Known(x.items[starts[0] : ends[0] : steps[0]], x.dtype)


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


def _unsqueeze(x: Any, axes: Any) -> Known | None:
    return _reshape(x, [1]) if not x._shape and _plain(axes) and len(axes) == 1 else None


def _squeeze(x: Any, axes: Any) -> Known | None:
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
        if any(len(repr(item)) > 200 or (type(item) is int and item >> 63 > 0) for item in items):
            return None
        return Known(items, x.dtype, x.is_scalar and y.is_scalar)

    return rule


def _scale(x: Any, factor: Any, bias: float, bias_after_scale: bool) -> Known | None:
    if not _whole(x) or not all(type(n) in (int, float) and n % 1 == 0 for n in (factor, bias)):
        return None
    factor, bias = int(factor), int(bias * (1 if bias_after_scale else factor))
    return _binary(lambda n, _: n * factor + bias)(x, x)


def _prod(x: Any, axes: Any, keepdim: bool) -> Known | None:
    return Known([math.prod(x.items)], x.dtype, not keepdim) if _whole(x) else None


def _arange(start: Any, end: Any, step: Any, dtype: DType | None) -> Tensor:
    bounds = [x.items[0] if type(x) is Known else x for x in (start, end, step)]
    bounds = [int(n) if type(n) is float and n.is_integer() else n for n in bounds]
    return ops.arange(bounds[0], bounds[1], bounds[2], dtype or start.dtype)


def _full_with_tensor(value: Any, shape: Any, dtype: DType) -> Known | None:
    return _full(shape, value[0], dtype) if type(value) is list else None


RULES: dict[str, Callable[..., Any]] = {
    "shape": lambda x: Known(list(x._shape), dtypes.int32),
    "shape64": lambda x: Known(list(x._shape), dtypes.int64),
    "numel": lambda x: Known([math.prod(x._shape)], dtypes.int64, True),
    "full": _full,
    "full_with_tensor": _full_with_tensor,
    "full_int_array": lambda values, dtype: Known(values, dtype),
    "assign_value": _literal,
    "assign_value_": lambda target, shape, dtype, values: _literal(shape, dtype, values),
    "assign": lambda x: x,
    "assign_out_": lambda x: x,
    "cast": _cast,
    "slice": _slice,
    "strided_slice": _strided_slice,
    "gather": _gather,
    "concat": lambda parts: _joined(parts, 1),
    "stack": lambda parts: _joined(parts, 0),
    "reshape": _reshape,
    "flatten": lambda x: _reshape(x, [-1]),
    "unsqueeze": _unsqueeze,
    "squeeze": _squeeze,
    "unbind": _unbind,
    "unstack": _unbind,
    "split": _split,
    "split_with_num": _split,
    "add": _binary(operator.add),
    "subtract": _binary(operator.sub),
    "multiply": _binary(operator.mul),
    "floor_divide": _binary(operator.floordiv),
    "remainder": _binary(operator.mod),
    "maximum": _binary(dim_max),
    "minimum": _binary(dim_min),
    "scale": _scale,
    "prod": _prod,
    "arange": _arange,
}
