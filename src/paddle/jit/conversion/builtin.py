"""Python's built-in functions for values that are not known until the graph runs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.compiler.control import truth
from oarlock.compiler.effects import when_run
from oarlock.core import dtypes
from oarlock.core.state import state
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Condition, Dim, dim_max, dim_min, number_type
from oarlock.ops.define.views import detached
from oarlock.ops.tensor.array import TensorArray
from paddle.jit.conversion.lists import JOINS, Counted


def is_unknown(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not state.mode.knows(value)
    return isinstance(value, Dim | Condition)


def counted(items: Any) -> Counted | None:
    if isinstance(items, TensorArray) and isinstance(length := items.length, Dim):
        return Counted(length, items.__getitem__)
    if isinstance(items, Tensor) and items.ndim and isinstance(items._shape[0], Dim):
        return Counted(items._shape[0], lambda at: items[at])
    return items if isinstance(items, Counted) else None


def _scalar(value: Any, dtype: dtypes.DType = dtypes.int64) -> Any:
    return ops.cast(ops.reshape(value, []), dtype) if isinstance(value, Tensor) else value


def _range(*bounds: Any) -> Any:
    if not any(map(is_unknown, bounds)):
        return range(*bounds)
    if any(isinstance(bound, Tensor) and bound.dtype.is_inexact for bound in bounds):
        raise TypeError("range needs integers, got a floating-point tensor. Convert it with int.")
    start, stop, step = map(_scalar, (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3])
    return Counted(-((start - stop) // step), lambda at: at * step + start)


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if (rows := counted(iterable)) is None:
        return enumerate(iterable, start)
    return Counted(rows.length, lambda at: (at + start, rows.item(at)))


def _reversed(sequence: Any) -> Any:
    if (rows := counted(sequence)) is None:
        return reversed(sequence)
    return Counted(rows.length, lambda at: rows.item(rows.length - 1 - at))


def _zip(*iterables: Any, **options: Any) -> Any:
    if options or not any(map(counted, iterables)):
        return zip(*iterables, **options)
    parts = [counted(x) or Counted(len(x), ops.to_tensor(x).__getitem__) for x in iterables]
    length = _min([part.length for part in parts])
    return Counted(length, lambda at: tuple(part.item(at) for part in parts))


def _len(sized: Any) -> Any:
    return len(sized) if (rows := counted(sized)) is None else _max(rows.length, 0)


def _extreme(builtin: Any, of_sizes: Any, of_tensors: Any, *args: Any, **options: Any) -> Any:
    values = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    if options or len(values) < 2 or not any(map(is_unknown, values)):
        return builtin(*args, **options)
    if any(isinstance(value, Tensor) for value in values):
        return functools.reduce(
            of_tensors, [x if isinstance(x, Tensor) else ops.to_tensor(x) for x in values]
        )
    return functools.reduce(of_sizes, values)


_min = functools.partial(_extreme, min, dim_min, ops.minimum)
_max = functools.partial(_extreme, max, dim_max, ops.maximum)


def _number(kind: type, *args: Any, **options: Any) -> Any:
    if len(args) != 1 or not is_unknown(value := args[0]):
        return kind(*args, **options)
    if kind is bool:
        return truth(value)
    if isinstance(value, Dim) and (kind is float or number_type(value) is int):
        return value / 1 if kind is float else value
    if isinstance(value, Dim):
        return _scalar(ops.to_tensor(value, dtypes.float64))
    value = value if isinstance(value, Tensor) else ops.to_tensor(truth(value))
    wide = value.dtype is dtypes.float64
    number = _scalar(
        value, dtypes.int64 if kind is int else value.dtype if wide else dtypes.float32
    )
    return detached(number)


def item(x: Any, *position: int) -> Any:
    if position or not is_unknown(x):
        return x.item(*position)
    return detached(ops.reshape(x, []))


def _print(*values: Any, **options: Any) -> None:
    """Tensors are printed each time that the graph runs."""
    tensors = [value for value in values if isinstance(value, Tensor)]

    def show(*known: Tensor) -> None:
        given = iter(known)
        print(*[next(given) if isinstance(x, Tensor) else x for x in values], **options)

    when_run(show, *tensors) if tensors else show()


REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(range): _range,
    id(enumerate): _enumerate,
    id(reversed): _reversed,
    id(zip): _zip,
    id(len): _len,
    id(min): _min,
    id(max): _max,
    id(print): _print,
    **JOINS,
    **{id(kind): functools.partial(_number, kind) for kind in (bool, int, float)},
}
