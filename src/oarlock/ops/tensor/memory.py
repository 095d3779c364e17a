"""Paddle's private ways to lend a tensor's memory to another, and to let go of it.

A released tensor keeps its shape and dtype. Its class changes, as a pending tensor's does, so that
reading its elements raises and no other tensor pays for that check.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import address_of
from oarlock.core.dispatch import not_a_tensor
from oarlock.core.modes import catch_up, untraced
from oarlock.core.places import as_place
from oarlock.core.spec import Spec
from oarlock.core.state import scoped
from oarlock.core.tensor import Size, edge_of, is_symbolic, memory_of, wrap
from oarlock.ops.define import DType, PlaceLike, ShapeLike, Tensor, as_shape, method
from oarlock.ops.define.views import copy_op, detached, export, is_contiguous
from oarlock.ops.define.writes import is_shared, rebind, store_result
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.devices import moved


def is_released(x: Tensor) -> bool:
    return "_released" in vars(x)


def _refuse(x: Tensor) -> Any:
    raise ValueError(
        f"the memory of the tensor {x.name} has been released. Give it elements with set_value."
    )


def _refilled(x: Tensor, data: Any) -> None:
    x.__class__ = type(x).__base__  # type: ignore[assignment]
    del x._released
    x._data = data


def allocate(x: Tensor) -> Tensor:
    """`x`, with zeros if it was released, for code that is about to replace its elements."""
    if is_released(x):
        spec, place = x._released
        x._data = place.device.xp.zeros(spec.shape, spec.dtype.numpy)
    return x


@functools.cache
def _released_class(cls: Any) -> type[Tensor]:
    """Its instances have `_released`: the Spec and the place that they had."""
    members = {
        "_data": property(_refuse, _refilled),
        "_shape": property(lambda x: x._released[0].shape),
        "shape": property(lambda x: Size(x._shape)),
        "ndim": property(lambda x: len(x._shape)),
        "dtype": property(lambda x: x._released[0].dtype),
        "_place": property(lambda x: x._released[1]),
        "__repr__": lambda x: "Tensor(Not initialized)",
        "__str__": lambda x: repr(x),
        "set_value": lambda x, *args, **kwargs: allocate(x).set_value(*args, **kwargs),
        "copy_": lambda x, *args, **kwargs: allocate(x).copy_(*args, **kwargs),
    }
    return type(cls.__name__, (cls,), {**members, "__module__": cls.__module__})


@method
def _clear_data(self: Tensor) -> None:
    """Let go of the elements. Aliases and the tape keep theirs, and a graph frees its own."""
    if is_released(self) or is_symbolic(self):
        return
    catch_up()
    edge_of(self)
    known = Spec.of(self._data), self._place
    self._past_writes = self.inplace_version
    del self._data
    self._storage = self._view = None
    vars(self)["_released"] = known
    self.__class__ = _released_class(type(self))  # type: ignore[arg-type]


@method
def _is_initialized(self: Tensor) -> bool:
    """Whether it has elements: it is not empty, released, or waiting after a `LazyGuard`."""
    if is_released(self) or 0 in [size for size in self._shape if type(size) is int]:
        return False
    return getattr(self, "_init_func", None) is None or self.inplace_version > 0


def _checked(x: Any) -> Tensor:
    if not isinstance(x, Tensor):
        raise not_a_tensor(x)
    return x


@method
def _set_impl(self: Tensor, other: Tensor) -> None:
    """Stand on the memory of `other`, with its shape and dtype. The gradient stays this one's."""
    with scoped(grad_enabled=False):
        alias = detached(_checked(other))
        rebind(allocate(self), alias)


@method
def _share_underline_tensor_to(self: Tensor, other: Tensor) -> None:
    """Make `other` stand on this tensor's memory, with this shape and dtype."""
    _set_impl(_checked(other), self)


def _first_elements(x: Tensor, shape: Any) -> Tensor:
    """An alias of as many of the first elements of `x` as fill `shape`."""
    count = math.prod(shape)
    if count > math.prod(x._shape) or not is_contiguous(x):
        raise ValueError(
            f"a tensor of shape {list(shape)} needs {count} elements without gaps, which this "
            f"one of shape {list(x._shape)} does not have."
        )
    return with_shape(with_shape(detached(x), [math.prod(x._shape)])[:count], shape)


@method
def _share_buffer_to(self: Tensor, other: Tensor) -> None:
    """Make `other` show this tensor's first elements. It keeps its shape, unless it is empty."""
    shape = _checked(other)._shape
    _set_impl(other, _first_elements(self, shape) if math.prod(shape) else self)


@method
def _is_shared_buffer_with(self: Tensor, other: Tensor) -> bool:
    """Whether the two lie in one block of memory."""
    return self is _checked(other) or (is_shared(self) and self._storage is other._storage)


@method
def _is_shared_underline_tensor_with(self: Tensor, other: Tensor) -> bool:
    """Whether the two show the same elements of one block of memory."""
    if not _is_shared_buffer_with(self, other):
        return False
    a, b = memory_of(self), memory_of(other)
    return (address_of(a), a.shape, a.strides) == (address_of(b), b.shape, b.strides)


@method
def _holder_size(self: Tensor) -> int:
    """Return the bytes of the block of memory that this tensor lies in."""
    if is_released(self):
        return 0
    whole = self._storage.whole if self._storage else None
    return (memory_of(self) if whole is None else whole).nbytes


@method
def _slice(self: Tensor, begin_idx: int, end_idx: int) -> Tensor:
    """Return these rows, on the same memory and without a gradient."""
    if not self.ndim or not 0 <= begin_idx <= end_idx <= self._shape[0]:
        raise IndexError(
            f"_slice: rows {begin_idx} to {end_idx} are not in shape {list(self._shape)}."
        )
    return detached(self)[begin_idx:end_idx]


@method
def _copy_to(self: Tensor, place: PlaceLike, blocking: bool = True) -> Tensor:
    """Return a copy on that place, without a gradient. `blocking` is a hint."""
    with scoped(grad_enabled=False):
        result = moved(self, as_place(place))
        return copy_op(self) if result is self else result


class DenseTensor:
    """The handle by which older programs read and set a tensor's elements."""

    def __init__(self, x: Tensor) -> None:
        self._tensor = x

    def set(self, array: Any, place: PlaceLike, zero_copy: bool = False) -> None:
        """Replace the elements, and the shape and dtype if those differ. It always copies."""
        with untraced(grad_enabled=False, place=as_place(place)):
            store_result(allocate(self._tensor), ops.to_tensor(np.asarray(array)), ())

    def shape(self) -> list[Any]:
        return list(self._tensor._shape)

    _get_dims = shape

    def _set_dims(self, shape: ShapeLike) -> None:
        """Show the same memory in another shape, as checkpoints do to flatten a parameter."""
        x, shape = self._tensor, as_shape(shape)
        if is_released(x):
            vars(x)["_released"] = Spec(shape, x.dtype), x._place
        elif _is_initialized(x) or math.prod(shape) == math.prod(x._shape):
            _set_impl(x, _first_elements(x, shape))
        else:
            _set_impl(x, wrap(x._place.device.xp.zeros(shape, x.dtype.numpy)))

    def _share_data_with(self, other: DenseTensor) -> DenseTensor:
        _set_impl(self._tensor, other._tensor)
        return self

    _share_data_nocheck_with = _share_data_with

    def _copy(self, place: PlaceLike) -> DenseTensor:
        return DenseTensor(_copy_to(self._tensor, place))

    def _copy_from(self, tensor: Any, place: PlaceLike, batch_size: int = -1) -> None:
        self.set(np.asarray(tensor) if batch_size < 0 else np.asarray(tensor)[:batch_size], place)

    def _slice(self, begin: int, end: int) -> DenseTensor:
        return DenseTensor(_slice(self._tensor, begin, end))

    def _clear(self) -> None:
        _clear_data(self._tensor)

    def _is_initialized(self) -> bool:
        return _is_initialized(self._tensor)

    def _dtype(self) -> DType:
        return self._tensor.dtype

    def _place(self) -> Any:
        return self._tensor._place

    def _numel(self) -> Any:
        return math.prod(self._tensor._shape)

    def _ptr(self) -> int:
        export(self._tensor)
        return address_of(self._tensor._data)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        with untraced():
            return np.array(self._tensor, dtype, copy=copy)


@method
def get_tensor(self: Tensor) -> DenseTensor:
    """Return a handle with `set` and `shape`, which NumPy can read."""
    return DenseTensor(self)


@method
def value(self: Tensor) -> Tensor:
    """Return this tensor, as in ``x.value().get_tensor()``."""
    return self
