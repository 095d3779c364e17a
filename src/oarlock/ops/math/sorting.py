"""Sorting, and picking by rank. Equal elements keep their order, and NaN is the largest."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import accumulate, module_of, on_gpu
from oarlock.ops.define import (
    Array,
    Int64,
    IntLike,
    IntScalar,
    Primitive,
    Size,
    Spec,
    Tensor,
    as_axis,
    as_int,
    native,
    public,
    saves,
    truncated,
    violated,
)
from oarlock.ops.define.checks import check_ordered
from oarlock.ops.define.primitive import AlongAxis
from oarlock.ops.index.gather import take_along_op
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.math.reductions import reduced_shape
from oarlock.ops.math.searching import check_not_empty
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import flat, with_shape
from oarlock.ops.shape.slice import along

FEW = 400  # elements, up to which one slow NumPy call beats several fast ones
POSITION = 2**32 - 1  # the low half of a packed key


def _integer_keys(x: Array) -> Array:
    """Integers in the order of the elements, in a new array."""
    if x.dtype.kind != "f":
        return x.astype(np.int32 if np.can_cast(x.dtype, np.int32) else x.dtype, order="C")
    bits = np.add(x, 0, order="C").view(f"i{x.itemsize}")  # adding 0 makes -0.0 equal 0.0
    most = np.iinfo(bits.dtype).max
    flips = bits >> (8 * x.itemsize - 1)
    flips &= most
    bits ^= flips
    if np.isnan(x.max()):
        bits[np.isnan(x)] = most
    return bits


def _packed(x: Array, descending: bool) -> Array:
    """A 32-bit key above each position in the last axis: NumPy's SIMD sort is then stable."""
    keys, positions = _integer_keys(x), np.arange(x.shape[-1])
    if descending:
        np.invert(keys, out=keys)
    if keys.itemsize > 4:
        if int(keys.max()) - int(least := keys.min()) < 2**31:
            keys -= least
        else:  # ranks fit where the keys do not
            positions = keys.argsort()
            ordered = np.take_along_axis(keys, positions, -1)
            keys[..., 0] = 0
            np.cumsum(ordered[..., 1:] != ordered[..., :-1], -1, out=keys[..., 1:])
    packed = keys.astype(np.int64, copy=False)
    packed <<= 32
    packed |= positions
    return packed


def stable_order(x: Array, descending: bool = False) -> Array:
    """The positions that sort the last axis."""
    if x.size <= FEW or x.shape[-1] >= 2**31 or x.dtype.kind == "c" or on_gpu(x):
        if descending:
            return x.shape[-1] - 1 - x[..., ::-1].argsort(kind="stable")[..., ::-1]
        return x.argsort(kind="stable")
    packed = _packed(x, descending)
    packed.sort()
    packed &= POSITION
    return packed


def _top_positions(rows: Array, k: int, largest: bool) -> Array:
    size = rows.shape[1]
    if rows.size <= FEW or not 0 < k <= size // 4 or size >= 2**31 or on_gpu(rows):
        return stable_order(rows, largest)[:, :k]
    if k == 1 and largest:
        return rows.argmax(1, keepdims=True)
    rank = size - k if largest else k - 1
    bar = np.partition(rows, rank)[:, rank, None]
    beaten = rows < bar if largest else rows > bar
    if beaten.size - np.count_nonzero(beaten) == len(rows) * k:  # no tie at the bar
        found = np.flatnonzero(~beaten).reshape(-1, k)
        order = stable_order(rows.ravel().take(found), largest)
        return np.take_along_axis(found, order, 1) % size
    packed = _packed(rows, largest)
    packed.partition(k - 1)
    return np.sort(packed[:, :k]) & POSITION


def _sent_back(grad: Tensor, x: Spec, positions: Tensor, axis: int) -> Tensor:
    zeros = broadcast(ops.zeros([], x.dtype), x.shape)
    return scatter_along(zeros, positions, grad, axis, "assign")


class Sort(AlongAxis):
    widens = True

    def infer(self, x: Spec, *, axis: int, descending: bool) -> Spec:
        check_ordered(x)
        return x

    def kernel(self, x: Array, *, axis: int, descending: bool) -> Array:
        result = x.copy()
        result.sort(axis)
        return np.flip(result, axis) if descending else result

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor, *, axis: int, descending: bool) -> Tensor:
        return _sent_back(grad, out, argsort_op(x, axis=axis, descending=descending), axis)


class Argsort(AlongAxis):
    widens = True

    def infer(self, x: Spec, *, axis: int, descending: bool) -> Spec:
        check_ordered(x)
        return Spec(x.shape, dtypes.int64)

    def kernel(self, x: Array, *, axis: int, descending: bool) -> Array:
        if axis == x.ndim - 1:
            return stable_order(x, descending)
        return stable_order(x.swapaxes(axis, -1), descending).swapaxes(axis, -1)


class TopK(AlongAxis):
    widens = True

    def infer(self, x: Spec, *, k: Size, axis: int, largest: bool) -> tuple[Spec, Spec]:
        check_ordered(x)
        if violated(k < 0) or violated(k > x.shape[axis]):
            raise ValueError(f"cannot pick k={k} elements from axis {axis} of {list(x.shape)}.")
        shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
        return Spec(shape, x.dtype), Spec(shape, dtypes.int64)

    def kernel(self, x: Array, *, k: int, axis: int, largest: bool) -> tuple[Array, ...]:
        if x.ndim == 1 and x.size <= FEW:
            positions = stable_order(x, largest)[:k].copy()
            return x[positions], positions
        x = x.swapaxes(axis, -1)
        rows = module_of(x).ascontiguousarray(x).reshape(math.prod(x.shape[:-1]), x.shape[-1])
        positions = _top_positions(rows, k, largest)
        values = rows[module_of(x).arange(len(rows))[:, None], positions]
        return tuple([a.reshape(*x.shape[:-1], k).swapaxes(axis, -1) for a in (values, positions)])

    @saves("out")
    def vjp(self, grad: Any, out: Any, x: Spec, *, k: Size, axis: int, largest: bool) -> Any:
        return None if grad[0] is None else _sent_back(grad[0], x, out[1], axis)


class ModePosition(AlongAxis):
    widens = True

    def infer(self, x: Spec, *, axis: int) -> Spec:
        check_ordered(x)
        check_not_empty(x, axis)
        return Spec(reduced_shape(x.shape, (axis,), keepdim=True), dtypes.int64)

    def kernel(self, x: Array, *, axis: int) -> Array:
        xp = module_of(x)
        rows = x.swapaxes(axis, -1)
        order = stable_order(rows)
        ordered, ranks = np.take_along_axis(rows, order, -1), xp.arange(rows.shape[-1])
        starts = xp.zeros(rows.shape, np.int64)
        starts[..., 1:] = (ordered[..., 1:] != ordered[..., :-1]) * ranks[1:]
        run_lengths = ranks - accumulate(np.maximum, starts, -1)
        best = run_lengths.argmax(-1, keepdims=True)
        return np.take_along_axis(order, best, -1).swapaxes(axis, -1)


sort_op, argsort_op, top_k_op, mode_position_op = Sort(), Argsort(), TopK(), ModePosition()


def _ordered(op: Primitive, x: Tensor, axis: int, descending: bool) -> Tensor:
    axis = as_axis(axis, x.ndim)
    if x.ndim:
        return op(x, axis=axis, descending=bool(descending))
    return with_shape(op(flat(x), axis=0, descending=False), [])


@public(method=True)
def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Sort along `axis`. NaN counts as the largest."""
    return _ordered(sort_op, x, axis, descending)


@public(method=True)
def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Sort along the first axis."""
    return _ordered(sort_op, input, 0, False)


@public(method=True)
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the positions that sort `axis`. Equal elements keep their order, `stable` or not.

    >>> paddle.to_tensor([5, 9, 5]).argsort(descending=True).tolist()
    [1, 0, 2]
    """
    return _ordered(argsort_op, x, axis, descending)


class TopKResult(NamedTuple):
    values: Tensor
    indices: Tensor


@public(method=True)
def topk(
    x: Tensor,
    k: IntLike,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> TopKResult:
    """Return the `k` largest or smallest along `axis` (default -1), in order, and their positions.

    >>> [part.tolist() for part in paddle.to_tensor([4, 9, 1, 7]).topk(2)]
    [[9, 7], [1, 3]]
    """
    axis, k = as_axis(-1 if axis is None else axis, x.ndim), as_int(truncated(k), "k")
    found = top_k_op(x if x.ndim else flat(x), k=k, axis=axis, largest=bool(largest))
    return TopKResult(*(found if x.ndim else [with_shape(part, []) for part in found]))


def _picked(x: Tensor, position: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    shape = reduced_shape(x._shape, (axis,), keepdim)
    value = take_along_op(x if x.ndim else flat(x), position, axis=axis)
    return with_shape(value, shape), with_shape(position, shape)


@public(method=True)
def kthvalue(
    x: Tensor, k: IntLike, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the element of rank `k` along `axis`, where 1 is the smallest, and its position."""
    axis, k = as_axis(-1 if axis is None else axis, x.ndim), as_int(k, "k")
    if violated(k < 1):
        raise ValueError(f"k counts from 1, got {k}.")
    _, positions = top_k_op(x if x.ndim else flat(x), k=k, axis=axis, largest=False)
    return _picked(x, ops.clone(along(positions, axis, (k - 1, 1, 1))), axis, keepdim)


@public(method=True)
def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the commonest element along `axis`, the smallest in a tie, and its last position."""
    axis = as_axis(axis, x.ndim)
    return _picked(x, mode_position_op(x if x.ndim else flat(x), axis=axis), axis, keepdim)


# Paddle's op types.


@native(results=("Out", "Indices"))
def argsort_native(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]:
    return sort(x, axis, descending, stable), argsort(x, axis, descending, stable)


@native(
    legacy=("top_k_v2", "top_k"),
    tensors={"k": "K"},
    results=("Out", "Indices"),
    stands_for=top_k_op,
)
def topk_native(
    x: Tensor, k: IntScalar = 1, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    return topk(x, k, axis, largest, sorted)


@native(results=("Out", "Indices"))
def kthvalue_native(
    x: Tensor, k: Int64 = 1, axis: int = -1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    return kthvalue(x, k, axis, keepdim)


@native(results=("Out", "Indices"))
def mode_native(x: Tensor, axis: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return mode(x, axis, keepdim)
