"""Reading what stands between square brackets.

Note [Subscripts]
Integers, slices, None and Ellipsis are applied first, as one view. Index tensors and masks then
apply to the axes of that view. Their common shape takes the place of those axes if they are
adjacent, and comes first if not. So, unlike in NumPy, an integer never counts as an index tensor.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.state import state
from oarlock.ir.sizes import dim_max, dim_min, shapes_differ
from oarlock.ops.define import (
    ArgumentTypeError,
    Dim,
    Shape,
    Size,
    Tensor,
    as_int,
    as_ints,
    check_index_dtype,
    surely,
    violated,
)
from oarlock.ops.shape.reshape import with_shape


class SubscriptError(IndexError, ValueError, TypeError):
    """A subscript that means nothing. Paddle, NumPy and Python each have their class for that."""


class Subscript(NamedTuple):
    view: Index | None  # for `slice_op`; None if it would change nothing
    picks: list[tuple[int, Tensor]]  # index tensors and masks, by their first axis in the view


def signed_int(value: Any, what: str) -> Size:
    """`as_int` for a number that may be negative, which one unknown size cannot be."""
    if isinstance(value, Tensor) and not state.mode.knows(value):
        return as_int(ops.maximum(value, 0), what) - as_int(ops.maximum(-value, 0), what)
    return as_int(value, what)


def signed_ints(values: Any, what: str) -> list[Size]:
    if isinstance(values, Tensor) and values.ndim:
        values = as_ints(values, what) if state.mode.knows(values) else ops.unbind(values)
    if isinstance(values, list | tuple):
        return [signed_int(value, what) for value in values]
    if isinstance(values, Tensor) and not values.ndim:
        return [signed_int(values, what)]
    return list(as_ints(values, what))


def from_start(position: Size, length: Size) -> Size:
    """A negative position counts from the end."""
    if surely(position >= 0):
        return position
    return position + length * dim_min(dim_max(-position, 0), 1)


def position_entry(position: Any, length: Size, axis: int) -> Size:
    position = signed_int(position, "an index")
    if surely(position >= length) or surely(position < -length):
        raise IndexError(f"index {position} is out of range for axis {axis} of size {length}.")
    return from_start(position, length)


def range_entry(start: Any, stop: Any, step: Any, length: Size) -> tuple[Size, Size, Size]:
    """The entry of `Index` for a Python slice."""
    step = 1 if step is None else as_int(step, "the step of a slice")
    if violated(step == 0):
        raise ValueError("the step of a slice cannot be 0.")
    first, last = (
        None if bound is None else from_start(signed_int(bound, "the bound of a slice"), length)
        for bound in (start, stop)
    )
    if surely(step < 0):
        first = length - 1 if first is None else dim_min(first, length - 1)
        gap, stride = first - (-1 if last is None else dim_max(last, -1)), -step
    else:
        first = 0 if first is None else dim_max(first, 0)
        gap, stride = (length if last is None else dim_min(last, length)) - first, step
    return first, dim_max((gap + stride - 1) // stride, 0), step


def _item(item: Any) -> Any:
    """Lists, arrays and bools become tensors. A 0-d integer tensor stays, as a position."""
    if item is None or item is ... or type(item) in (int, slice, Dim):
        return item
    if isinstance(item, list | tuple | range | np.ndarray | bool | np.bool_):
        if isinstance(item, np.ndarray) and item.dtype.kind in "iu":
            if item.dtype == np.uint64 and item.max(initial=0) >= 2**63:
                raise IndexError(f"index {item.max()} is out of range for any axis.")
            return ops.to_tensor(item.astype(np.int64, copy=False)) if item.ndim else int(item)
        listed = not isinstance(item, np.ndarray)
        item = ops.to_tensor(item)
        if listed and any(surely(size == 0) for size in item._shape):
            item = ops.cast(item, dtypes.int64)
    if isinstance(item, Tensor):
        if item.dtype is not dtypes.bool:
            check_index_dtype(item)
        return item
    try:
        return as_int(item)
    except ArgumentTypeError:
        raise SubscriptError(
            f"an index must be an integer, a slice, None, ..., a list or a tensor, got {item!r}."
        ) from None


def _is_index_tensor(item: Any) -> bool:
    return type(item) is Tensor and item.dtype is dtypes.int64 and item._data.ndim > 0


def _axes_used(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype is dtypes.bool:
        return item.ndim
    return 0 if item is None or item is ... else 1


def read_subscript(key: Any, shape: Shape) -> Subscript:
    given = key if isinstance(key, tuple) else (key,)
    if 0 < len(given) <= len(shape) and all(map(_is_index_tensor, given)):
        return Subscript(None, [*enumerate(given)])
    items = [*map(_item, given)]
    spare = len(shape) - sum(map(_axes_used, items))
    if spare < 0:
        raise SubscriptError(f"{len(shape) - spare} indices are too many for shape {list(shape)}.")
    index: list[Any] = []
    picks = []
    axis = kept = 0  # in the tensor and in the view
    plain = True
    for item in items:
        whole = 0
        if item is ...:
            if spare < 0:
                raise SubscriptError("a subscript can hold only one `...`.")
            whole, spare = spare, -1
        elif item is None or (isinstance(item, Tensor) and not _axes_used(item)):
            if item is not None:  # True or False: a mask on a new axis
                picks.append((kept, with_shape(item, [1])))
            index.append(None)
            kept, plain = kept + 1, False
        elif type(item) is slice:
            if item.start is item.stop is item.step is None:
                whole = 1
            else:
                index.append(range_entry(item.start, item.stop, item.step, shape[axis]))
                axis, kept, plain = axis + 1, kept + 1, False
        elif isinstance(item, Tensor) and item.ndim:
            picks.append((kept, item))
            whole = _axes_used(item)
            if item.dtype is dtypes.bool and shapes_differ(item._shape, shape[axis : axis + whole]):
                raise IndexError(
                    f"a mask of shape {list(item._shape)} does not match shape {list(shape)} "
                    f"from axis {axis} on."
                )
        else:
            index.append(position_entry(item, shape[axis], axis))
            axis, plain = axis + 1, False
        index += [(0, size, 1) for size in shape[axis : axis + whole]]
        axis, kept = axis + whole, kept + whole
    return Subscript(None if plain and picks else tuple(index), picks)


def basic_index(items: tuple[Any, ...], shape: tuple[int, ...]) -> Index | None:
    """The quick way, for a valid subscript of Python's own types on known sizes. Otherwise None."""
    index: list[Any] = []
    axis, expanded = 0, False
    try:
        for item in items:
            kind = type(item)
            if kind is slice:
                start, stop, step = item.indices(shape[axis])
                index.append((start, len(range(start, stop, step)), step))
                axis += 1
            elif kind is int and -shape[axis] <= item < shape[axis]:
                index.append(item if item >= 0 else item + shape[axis])
                axis += 1
            elif item is None:
                index.append(None)
            elif item is ... and not expanded:
                later = items[len(index) + 1 :]
                end = len(shape) - sum([other is not None for other in later])
                index += [(0, size, 1) for size in shape[axis : max(end, axis)]]
                axis, expanded = max(end, axis), True
            else:
                return None
    except (IndexError, TypeError, ValueError):
        return None
    return tuple(index)


# One entry for each leading axis: a position from 0, which drops the axis, or (start, size, step).
# An entry of None adds an axis of size 1.
Index = tuple[Any, ...]
