"""Finding positions: of extremes, of nonzero elements, and in sorted sequences."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ir.sizes import broadcast_shapes, shapes_differ
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    Dim,
    DType,
    DTypeAttribute,
    DTypeLike,
    Int64,
    IntLike,
    IntScalar,
    Primitive,
    Spec,
    Tensor,
    as_axis,
    as_dtype,
    check_choice,
    native,
    public,
    saves,
    truncated,
    violated,
)
from oarlock.ops.define.checks import check_ordered
from oarlock.ops.math.reductions import reduced_shape
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import flat, with_shape


def index_dtype(dtype: DTypeLike) -> DType:
    dtype = as_dtype(dtype)
    if dtype not in (dtypes.int64, dtypes.int32):
        raise ArgumentTypeError(f"dtype must be int32 or int64, got {dtype.label}.")
    return dtype


def check_not_empty(x: Spec, axis: int) -> None:
    if violated(x.shape[axis] == 0):
        raise ValueError(f"axis {axis} of shape {list(x.shape)} has no element to pick.")


class ArgExtreme(Primitive):
    """The first position of the extreme along an axis, or of the first NaN."""

    widens = True

    def infer(self, x: Spec, *, axis: int, keepdim: bool) -> Spec:
        check_ordered(x)
        check_not_empty(x, axis)
        return Spec(reduced_shape(x.shape, (axis,), keepdim), dtypes.int64)

    def apart(self, x: Spec, *, axis: int, keepdim: bool) -> range:
        return range(axis)

    def kernel(self, x: Array, *, axis: int, keepdim: bool) -> Any:
        return getattr(x, self.name)(axis, keepdims=keepdim)


argmax_op, argmin_op = ArgExtreme("argmax"), ArgExtreme("argmin")


def _arg_extreme(op: ArgExtreme, x: Tensor, axis: Any, keepdim: bool, dtype: DTypeLike) -> Tensor:
    at = None if axis is None else as_axis(axis if type(axis) is int else truncated(axis), x.ndim)
    if at is not None and x.ndim:
        found = op(x, axis=at, keepdim=bool(keepdim))
    else:
        found = op(flat(x), axis=0, keepdim=False)
        found = with_shape(found, [1] * x.ndim) if keepdim else found
    return found if dtype == "int64" else ops.cast(found, index_dtype(dtype))


@public(method=True, aliases={"keepdims": "keepdim"})
def argmax(
    x: Tensor,
    axis: IntLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return where the first largest element is, along `axis` or in the flattened tensor.

    Args:
        keepdim: Keep the reduced axes, with size 1.

    >>> paddle.argmax(paddle.to_tensor([[1, 5], [0, 0]]), axis=1).tolist()
    [1, 0]
    """
    return _arg_extreme(argmax_op, x, axis, keepdim, dtype)


@public(method=True, aliases={"keepdims": "keepdim"})
def argmin(
    x: Tensor,
    axis: IntLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return where the first smallest element is, along `axis` or in the flattened tensor."""
    return _arg_extreme(argmin_op, x, axis, keepdim, dtype)


class Nonzero(Primitive):
    widens = True

    def infer(self, x: Spec) -> Spec:
        return Spec((Dim.fresh(), x.ndim), dtypes.int64)

    def kernel(self, x: Array) -> Array:
        if not x.ndim:
            return module_of(x).empty((int(x != 0), 0), np.int64)
        return np.stack(x.astype(bool, copy=False).nonzero(), 1)


class MaskedSelect(Primitive):
    def infer(self, x: Spec, mask: Spec) -> Spec:
        if mask.dtype is not dtypes.bool:
            raise ArgumentTypeError(f"mask must be bool, got {mask.dtype.label}. Pass mask != 0.")
        return Spec((Dim.fresh(),), x.dtype)

    def kernel(self, x: Array, mask: Array) -> Array:
        return x.ravel().take(mask.ravel().nonzero()[0])  # x[mask] is slower on a ragged mask

    @saves("mask")
    def vjp(self, grad: Tensor, out: Spec, x: Spec, mask: Tensor) -> Any:
        return masked_spread_op(grad, mask), None


class MaskedSpread(Primitive):
    """Undoes `MaskedSelect`, with zeros for the elements that it left out."""

    def infer(self, values: Spec, mask: Spec) -> Spec:
        return Spec(mask.shape, values.dtype)

    def kernel(self, values: Array, mask: Array) -> Array:
        result = module_of(mask).zeros(mask.shape, values.dtype)
        result.put(mask.ravel().nonzero()[0], values)
        return result

    @saves("mask")
    def vjp(self, grad: Tensor, out: Spec, values: Spec, mask: Tensor) -> Any:
        return with_shape(masked_select_op(grad, mask), values.shape), None


nonzero_op, masked_select_op, masked_spread_op = Nonzero(), MaskedSelect(), MaskedSpread()


@public(method=True)
def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """Return the positions of the nonzero elements: a row for each, or a vector for each axis.

    >>> paddle.nonzero(paddle.to_tensor([[0, 7], [8, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    if not as_tuple:
        return nonzero_op(x)
    return tuple(map(ops.clone, ops.unbind(nonzero_op(x if x.ndim else flat(x)), 1)))


@public(method=True)
def argwhere(input: Tensor) -> Tensor:
    """Return the position of each nonzero element as a row."""
    return nonzero_op(input)


@public(method=True)
def masked_select(
    x: Tensor, mask: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return a vector of the elements where `mask` holds. The two broadcast.

    >>> x = paddle.to_tensor([3, -1, 4])
    >>> paddle.masked_select(x, x > 0).tolist()
    [3, 4]
    """
    shape = broadcast_shapes(x._shape, mask._shape)
    return masked_select_op(broadcast(x, shape), broadcast(mask, shape))


class SearchSorted(Primitive):
    widens = True

    def infer(self, sequence: Spec, values: Spec, *, side: str) -> Spec:
        check_ordered(sequence)
        batched = sequence.ndim != 1
        if batched and (not sequence.ndim or shapes_differ(sequence.shape[:-1], values.shape[:-1])):
            raise ValueError(
                "the sorted sequence must be a vector, or differ from the values only in its last "
                f"axis, got shapes {list(sequence.shape)} and {list(values.shape)}."
            )
        return Spec(values.shape, dtypes.int64)

    def apart(self, sequence: Spec, values: Spec, *, side: str) -> range:
        return range(sequence.ndim - 1)

    def kernel(self, sequence: Array, values: Array, *, side: Any) -> Any:
        if sequence.ndim == 1:
            return sequence.searchsorted(values, side)
        found = module_of(values).empty(values.shape, np.int64)
        for row in np.ndindex(sequence.shape[:-1]):
            found[row] = sequence[row].searchsorted(values[row], side)
        return found


class IsIn(Primitive):
    widens = True

    def infer(self, x: Spec, known: Spec, *, invert: bool) -> Spec:
        return Spec(x.shape, dtypes.bool)

    def kernel(self, x: Array, known: Array, *, invert: bool) -> Any:
        return np.isin(x, known, invert=invert)


search_sorted_op, is_in_op = SearchSorted(), IsIn()


@public(aliases={"input": "values"})
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    out: Tensor | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each value would go in the last axis: before its equals, or after if `right`.

    `sorter` gives the positions that put an unsorted sequence in order.

    >>> paddle.searchsorted(paddle.to_tensor([1, 3, 5]), paddle.to_tensor([3, 4])).tolist()
    [1, 2]
    """
    check_choice("side", side, (None, "left", "right"))
    if side == "left" and right:
        raise ValueError('side="left" contradicts right=True. Pass only one.')
    if sorter is not None:
        sorted_sequence = ops.take_along_axis(sorted_sequence, sorter, -1)
    found = search_sorted_op(sorted_sequence, values, side=side or ("right" if right else "left"))
    return ops.cast(found, dtypes.int32) if out_int32 else found


@public(method=True, aliases={"boundaries": "sorted_sequence"})
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the bucket of each element, given a vector of the boundaries between buckets."""
    if sorted_sequence.ndim != 1:
        raise ValueError(f"the boundaries must be a vector, got {list(sorted_sequence._shape)}.")
    return searchsorted(sorted_sequence, x, out_int32, right)


@public(method=True, aliases={"elements": "x", "test_elements": "test_x"})
def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether each element occurs in `test_x`. `assume_unique` is only a hint."""
    return is_in_op(x, test_x, invert=bool(invert))


# Paddle's op types.


@native(legacy="arg_max")
def argmax_native(
    x: Tensor,
    axis: IntScalar = None,
    keepdims: bool = False,
    flatten: bool = False,
    dtype: DTypeAttribute = None,
) -> Tensor:
    return ops.argmax(x, None if flatten else axis, keepdims, dtype or dtypes.int64)


@native(legacy="arg_min")
def argmin_native(
    x: Tensor,
    axis: IntScalar = None,
    keepdims: bool = False,
    flatten: bool = False,
    dtype: DTypeAttribute = None,
) -> Tensor:
    return ops.argmin(x, None if flatten else axis, keepdims, dtype or dtypes.int64)


@native()
def searchsorted_native(
    sorted_sequence: Tensor, values: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    return searchsorted(sorted_sequence, values, out_int32, right)


@native(legacy="where_index", stands_for=nonzero_op)
def nonzero_native(condition: Tensor) -> Tensor:
    return nonzero(condition)


@native(results="Y", stands_for=masked_select_op)
def masked_select_native(x: Tensor, mask: Tensor) -> Tensor:
    return masked_select(x, mask)


def _with_index(
    op: ArgExtreme, x: Tensor, axis: int | None, keepdim: bool
) -> tuple[Tensor, Tensor]:
    found = _arg_extreme(op, x, axis, keepdim, "int64")
    x, at = (flat(x), 0) if axis is None or not x.ndim else (x, as_axis(axis, x.ndim))
    column = with_shape(found, reduced_shape(x._shape, (at,), keepdim=True))
    return with_shape(ops.take_along_axis(x, column, at), found._shape), found


@native(slots={"x": "x"}, tensors={"dim": "DimTensor"}, results=("values", "indices"), saved=False)
def max_with_index_native(
    x: Tensor, dim: Int64, keepdim: bool = False, flatten: bool = False
) -> tuple[Tensor, Tensor]:
    return _with_index(argmax_op, x, None if flatten else dim, keepdim)


@native(slots={"x": "x"}, tensors={"dim": "DimTensor"}, results=("values", "indices"), saved=False)
def min_with_index_native(
    x: Tensor, dim: Int64, keepdim: bool = False, flatten: bool = False
) -> tuple[Tensor, Tensor]:
    return _with_index(argmin_op, x, None if flatten else dim, keepdim)
