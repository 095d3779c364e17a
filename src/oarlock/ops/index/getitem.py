"""`x[key]` and `x[key] = value`. See Note [Subscripts] in `subscripts.py`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.errors import NotScalarError, label
from oarlock.core.places import CPU
from oarlock.core.state import scoped, state
from oarlock.core.tensor import edge_of
from oarlock.ir.sizes import broadcast_shapes, same_shape
from oarlock.ops.define import (
    Array,
    Dim,
    Primitive,
    Shape,
    Spec,
    Tensor,
    check_index_dtype,
    elementwise,
    method,
    saves,
    surely,
)
from oarlock.ops.define.promotion import Rule
from oarlock.ops.define.views import view_of
from oarlock.ops.define.writes import PartialWrite, check_writable, write, write_part
from oarlock.ops.index.gather import check_range, gather_op
from oarlock.ops.index.subscripts import SubscriptError, basic_index, read_subscript
from oarlock.ops.math.reductions import Axes, sum_to
from oarlock.ops.math.searching import masked_select_op
from oarlock.ops.shape.broadcast import broadcast_op
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import put_slice_op, slice_op
from oarlock.ops.tensor.creation import as_value, shared_zeros_op

__all__: list[str] = []  # it adds only methods

Picks = Sequence[tuple[int, Tensor]]


def picked_sizes(shape: Shape, indices: Sequence[Shape], axes: Axes) -> tuple[Shape, Shape, Shape]:
    """The sizes that picking gives: those before the indices' common shape, it, and those after."""
    try:
        common = broadcast_shapes(*indices)
    except ValueError as error:
        raise SubscriptError(f"the index tensors' {error}") from None
    rest = tuple([size for axis, size in enumerate(shape) if axis not in axes])
    at = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    return rest[:at], common, rest[at:]


def _key(indices: Sequence[Array], axes: Axes) -> tuple[Any, ...]:
    key: list[Any] = [slice(None)] * (axes[-1] + 1)
    for axis, index in zip(axes, indices):
        key[axis] = index
    return tuple(key)


def _check_ranges(x: Array, indices: Sequence[Array], axes: Axes) -> None:
    for axis, index in zip(axes, indices):
        check_range(index, x.shape[axis], axis)


def _picked(x: Array, indices: Sequence[Array], axes: Axes) -> Array:
    _check_ranges(x, indices, axes)
    return x[_key(indices, axes)]


@elementwise(Rule("i"))
def row_number_op(outer: Tensor, index: Tensor, size: Tensor) -> Tensor:
    """For a back end: the row-major position, with one more axis of that size."""
    return outer * size + ops.where(index < 0, index + size, index)


class TakeAt(Primitive):
    """Picks by an index tensor for each of `axes`, which ascend. The indices broadcast."""

    def infer(self, x: Spec, *indices: Spec, axes: Axes) -> Spec:
        for index in indices:
            check_index_dtype(index)
        before, common, after = picked_sizes(x.shape, [index.shape for index in indices], axes)
        return Spec((*before, *common, *after), x.dtype)

    def kernel(self, x: Array, *indices: Array, axes: Axes) -> Array:
        try:
            if x.size:  # otherwise nothing may check
                return x[_key(indices, axes)]
        except IndexError:
            pass
        return _picked(x, indices, axes)

    @saves("indices")
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *indices: Tensor, axes: Axes) -> Any:
        zeros = shared_zeros_op(shape=x.shape, dtype=x.dtype)
        return add_at_op(zeros, grad, *indices, axes=axes), *[None] * len(indices)


class PutAt(PartialWrite):
    """The reverse of `TakeAt`, with a value that broadcasts. At a repeated index the last wins."""

    def infer(self, x: Spec, value: Spec, *indices: Spec, axes: Axes) -> Spec:
        broadcast_op.infer(value, shape=take_at_op.infer(x, *indices, axes=axes).shape)
        return x

    def check(self, x: Array, value: Array, *indices: Array, axes: Axes) -> None:
        super().check(x, value, *indices, axes=axes)
        _check_ranges(x, indices, axes)

    def kernel(self, x: Array, value: Array, *indices: Array, axes: Axes) -> Array:  # type: ignore[override]
        _check_ranges(x, indices, axes)
        return super().kernel(x, value, *indices, axes=axes)

    def change(self, x: Array, value: Array, *indices: Array, axes: Axes) -> None:
        # NumPy assigns in order only if its operands are row-major.
        x[_key([np.asarray(i, order="C") for i in indices], axes)] = np.asarray(value, order="C")

    @saves("indices")
    def vjp(
        self, grad: Tensor, out: Spec, x: Spec, value: Spec, *indices: Tensor, axes: Axes
    ) -> Any:
        def to_value() -> Tensor:
            _, common, after = picked_sizes(x.shape, [index._shape for index in indices], axes)
            order = with_shape(ops.arange(math.prod(common)), common)
            slots, own = ops.zeros([x.shape[a] for a in axes], "int64"), tuple(range(len(axes)))
            last = take_at_op(put_at_op(slots, order, *indices, axes=own), *indices, axes=own)
            survives = with_shape(last == order, (*common, *[1] * len(after)))
            part = ops.where(survives, take_at_op(grad, *indices, axes=axes), 0)
            return sum_to(part, value.shape)

        return (
            lambda: put_at_op(grad, ops.zeros([], grad.dtype), *indices, axes=axes),
            to_value,
            *[None] * len(indices),
        )


class AddAt(PutAt):
    widens = True

    def change(self, x: Array, value: Array, *indices: Array, axes: Axes) -> None:
        if len(axes) == x.ndim and x.size:  # `add.at` is quick only on vectors
            flat = np.ravel_multi_index(indices, x.shape, mode="wrap")
        else:
            flat = np.arange(x.size).reshape(x.shape)[_key(indices, axes)]
        values = np.broadcast_to(value, np.shape(flat))
        np.add.at(x.reshape(-1, copy=False), np.ravel(flat), values.ravel())

    @saves("indices")
    def vjp(
        self, grad: Tensor, out: Spec, x: Spec, value: Spec, *indices: Tensor, axes: Axes
    ) -> Any:
        return (
            grad,
            lambda: sum_to(take_at_op(grad, *indices, axes=axes), value.shape),
            *[None] * len(indices),
        )


class MaskIndices(Primitive):
    """Where a mask holds: a vector for each axis, or with `flat` one of row-major positions."""

    def infer(self, mask: Spec, *, flat: bool) -> tuple[Spec, ...]:
        return (Spec([Dim.fresh()], dtypes.int64),) * (1 if flat else mask.ndim)

    def kernel(self, mask: Array, *, flat: bool) -> tuple[Array, ...]:
        found = np.flatnonzero(mask)
        return (found,) if flat or mask.ndim == 1 else np.unravel_index(found, mask.shape)


take_at_op, put_at_op, add_at_op, mask_indices_op = TakeAt(), PutAt(), AddAt(), MaskIndices()


def as_indices(picks: Picks) -> tuple[list[Tensor], Axes]:
    """The index tensors and their axes, with each mask replaced by the places where it holds."""
    indices: list[Tensor] = []
    axes: list[int] = []
    for axis, pick in picks:
        found = mask_indices_op(pick, flat=False) if pick.dtype is dtypes.bool else [pick]
        indices += found
        axes += range(axis, axis + len(found))
    return indices, tuple(axes)


def take_slices(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """`gather_op` by an index of any shape."""
    if index.ndim == 1:
        return gather_op(x, index, axis=axis)
    rows = gather_op(x, with_shape(index, [math.prod(index._shape)]), axis=axis)
    return with_shape(rows, (*x._shape[:axis], *index._shape, *x._shape[axis + 1 :]))


def _pick(x: Tensor, picks: Picks) -> Tensor:
    if len(picks) > 1:
        indices, axes = as_indices(picks)
        return take_at_op(x, *indices, axes=axes)
    ((axis, pick),) = picks
    if pick.dtype is dtypes.bool:
        if pick.ndim > 1:
            shape, end = x._shape, axis + pick.ndim
            x = with_shape(x, (*shape[:axis], math.prod(shape[axis:end]), *shape[end:]))
        (pick,) = mask_indices_op(pick, flat=True)
    return take_slices(x, pick, axis)


@method
def __getitem__(self: Tensor, key: Any) -> Tensor:
    """Integers, slices, None and ``...`` give a view; lists, masks and index tensors a copy."""
    eager = not state.mode.traces and not self._pending and type(self._data) is np.ndarray
    if eager and type(key) is not Tensor:
        items = key if type(key) is tuple else (key,)
        if (index := basic_index(items, self._data.shape)) is not None:  # type: ignore[arg-type]
            view = view_of(self)
            data: Array = self._data  # type: ignore[assignment]
            array = data[items]
            if type(array) is not np.ndarray:
                array = data[(*items, ...)]
            return slice_op.viewed(self, view, array, {"index": index})
    if (CPU if eager else self._place) is not state.place:
        with scoped(place=self._place):
            return __getitem__(self, key)
    try:
        if type(key) is Tensor and (shape := key._data.shape) and self.ndim:
            if (dtype := key.dtype) is dtypes.int64 and len(shape) == 1:
                return gather_op(self, key, axis=0)
            if dtype is dtypes.bool and same_shape(shape, self._shape):
                return masked_select_op(self, key)
        index, picks = read_subscript(key, self._shape)
        x = self if index is None else slice_op(self, index=index)
        return _pick(x, picks) if picks else x
    except Exception as error:
        label(error, "getitem")
        raise


def fit_rank(value: Tensor, rank: int) -> Tensor:
    """A value may have more axes than its target, if the extra leading ones have size 1."""
    extra = value.ndim - rank
    if extra > 0 and not any(surely(size != 1) for size in value._shape[:extra]):
        return with_shape(value, value._shape[extra:])
    return value


def picked_rank(x: Tensor, indices: Sequence[Tensor]) -> int:
    return x.ndim - len(indices) + max(index.ndim for index in indices)


@method
def __setitem__(self: Tensor, key: Any, value: Any) -> None:
    """Write a number, an array or a tensor, which broadcasts and takes this tensor's dtype."""
    if self._place is not state.place:
        with scoped(place=self._place):
            return __setitem__(self, key, value)
    try:
        check_writable(self)
        value = as_value(value, self)
        index, picks = None, []  # type: Any, Picks
        if not state.mode.traces and type(self._data) is np.ndarray:
            index = basic_index(key if type(key) is tuple else (key,), self._data.shape)
        if index is None:
            index, picks = read_subscript(key, self._shape)
        if not picks:
            if value.ndim:
                new = sum([item is None for item in index])
                dropped = sum([item is not None and type(item) is not tuple for item in index])
                value = fit_rank(value, self.ndim + new - dropped)
            write_part(put_slice_op, self, value, index=index)
            return
        x = self if index is None else slice_op(self, index=index)
        first = picks[0][1]
        if (
            len(picks) == 1
            and first.dtype is dtypes.bool
            and first.ndim == x.ndim > 0 == value.ndim
        ):
            write(x, ops.where(ops.clone(first), value, x), fresh=True)
            return
        indices, axes = as_indices(picks)
        write_part(put_at_op, x, fit_rank(value, picked_rank(x, indices)), *indices, axes=axes)
    except Exception as error:
        label(error, "setitem")
        raise


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if not self.ndim:
        raise NotScalarError("a 0-d tensor cannot be iterated over. Read it with item().")
    if state.grad_enabled and edge_of(self) is not None:
        return iter(ops.unbind(self))
    return (__getitem__(self, position) for position in range(self._shape[0]))
