"""The functions that read and write by index tensors and masks, beside `gather` and `scatter`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import broadcast_shapes, dim_max, shapes_differ
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    Operand,
    Primitive,
    ShapeLike,
    Spec,
    Tensor,
    as_axis,
    as_int,
    as_shape,
    as_tensors,
    check_choice,
    check_index_dtype,
    native,
    public,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.index.gather import as_index_vector, gather_op, slice_indices, take_along_op
from oarlock.ops.index.getitem import (
    add_at_op,
    as_indices,
    fit_rank,
    mask_indices_op,
    picked_rank,
    put_at_op,
    take_at_op,
    take_slices,
)
from oarlock.ops.index.scatter import put_as_torch, scatter_along
from oarlock.ops.index.subscripts import read_subscript
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import ravel, with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.shape.split import unbind
from oarlock.ops.tensor.creation import as_value, from_array


def _axis_first(name: str, args: Any, kwargs: Any) -> Any:
    """PyTorch puts the axis before the index."""
    if len(args) < 2 or not isinstance(args[1], int | np.integer):
        return None
    if len(args) > 2:
        return None, (args[0], args[2], args[1], *args[3:]), kwargs
    return None, args[:1], {**kwargs, "axis": args[1]}


@public(method=True, route=_axis_first)
def index_select(
    x: Tensor, index: Tensor, axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Pick whole slices of `axis` by a vector of indices.

    That axis takes the length of `index`.

    >>> x = paddle.to_tensor([[1, 2], [3, 4]])
    >>> paddle.index_select(x, paddle.to_tensor([1, 1]), 1).tolist()
    [[2, 2], [4, 4]]
    """
    return gather_op(x, as_index_vector(index), axis=axis_of(x, axis))


@public(method=True, inplace=True, route=_axis_first, aliases={"source": "value"})
def index_add(
    x: Tensor,
    index: Tensor,
    axis: int,
    value: Tensor,
    alpha: float = 1,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Add `alpha` times slice i of `value` to slice ``index[i]`` of `axis`, for every i."""
    axis, index = axis_of(x, axis), as_index_vector(index)
    shape = (*x._shape[:axis], *index._shape, *x._shape[axis + 1 :])
    if shapes_differ(value._shape, shape):
        raise ValueError(f"value must have shape {list(shape)}, got {list(value._shape)}.")
    source = as_value(value if alpha == 1 else value * alpha, x)
    return scatter_along(x, slice_indices(index, shape, axis), source, axis, "add")


def _one_value(value: Operand, x: Tensor) -> Tensor:
    value = as_value(value, x)
    return with_shape(value, []) if value.ndim else value


@public(method=True, inplace=True, route=_axis_first)
def index_fill(
    x: Tensor, index: Tensor, axis: int, value: Operand, name: str | None = None
) -> Tensor:
    """Set the slices of `axis` that a vector of indices names to one value."""
    return put_at_op(x, _one_value(value, x), as_index_vector(index), axes=(axis_of(x, axis),))


@public(method=True, inplace=True, aliases={"values": "value"})
def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return `x` after ``x[indices] = value``, or with `accumulate` after adding each value."""
    picks = [t if t.ndim else ravel(t) for t in as_tensors(indices)]
    found, axes = as_indices(read_subscript(tuple(picks), x._shape).picks)
    source = fit_rank(as_value(value, x), picked_rank(x, found))
    return (add_at_op if accumulate else put_at_op)(x, source, *found, axes=axes)


@public(method=True)
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """Pick from each row of a matrix by the same row of `index`.

    [N, C] and [N, K] give [N, K].

    >>> x = paddle.to_tensor([[1, 2], [3, 4]])
    >>> paddle.index_sample(x, paddle.to_tensor([[1], [0]])).tolist()
    [[2], [3]]
    """
    if x.ndim != 2 or index.ndim != 2 or violated(x._shape[0] != index._shape[0]):
        raise ValueError(
            f"expected two matrices with as many rows, got shapes {list(x._shape)} and "
            f"{list(index._shape)}."
        )
    return take_along_op(x, index, axis=1)


@public(method=True)
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Pick elements by row-major position. One out of range can "raise", "wrap" or "clip"."""
    check_choice("mode", mode, ("raise", "wrap", "clip"))
    check_index_dtype(index)
    flat = ravel(x)
    if mode != "raise":
        index, count = ops.cast(index, dtypes.int64), dim_max(flat._shape[0], 1)
        index = index % count if mode == "wrap" else ops.maximum(ops.minimum(index, count - 1), 0)
    return take_slices(flat, index, 0)


def _coordinates(x: Tensor, index: Tensor) -> list[Tensor]:
    check_index_dtype(index)
    if not index.ndim or index._shape[-1] > x.ndim:
        raise ValueError(
            f"the last axis of index must hold at most {x.ndim} coordinates, got shape "
            f"{list(index._shape)}."
        )
    return unbind(index, -1)


def _whole_picks(x: Tensor, index: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Without coordinates, each index picks all of `x`: the only slice of a new axis."""
    return with_shape(x, (1, *x._shape)), [ops.zeros(index._shape[:-1], dtypes.int64)]


@public(method=True)
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """Pick by coordinates on the leading axes of `x`, which the last axis of `index` holds.

    >>> paddle.gather_nd(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([[1, 0]])).tolist()
    [3]
    """
    if not (indices := _coordinates(x, index)):
        x, indices = _whole_picks(x, index)
    if len(indices) == 1:
        return take_slices(x, indices[0], 0)
    return take_at_op(x, *indices, axes=tuple(range(len(indices))))


@public(method=True)
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """Add `updates` at the places that `gather_nd` would read."""
    indices = _coordinates(x, index)
    shape = (*index._shape[:-1], *x._shape[len(indices) :])
    if shapes_differ(updates._shape, shape):
        raise ValueError(f"updates must have shape {list(shape)}, got {list(updates._shape)}.")
    target, picks = (x, indices) if indices else _whole_picks(x, index)
    result = add_at_op(target, as_value(updates, x), *picks, axes=tuple(range(len(picks))))
    return result if indices else with_shape(result, x._shape)


@public(method=True)
def scatter_nd(index: Tensor, updates: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """`scatter_nd_add` into zeros of `shape`."""
    return scatter_nd_add(broadcast(ops.zeros([], updates.dtype), as_shape(shape)), index, updates)


@public(method=True)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Combine each element of `src` in at its `index` along `dim`. Nothing broadcasts.

    `reduce` is "sum", "prod", "mean", "amax" or "amin".
    """
    check_choice("reduce", reduce, ("sum", "prod", "mean", "amax", "amin"))
    how = {"sum": "add", "prod": "mul"}.get(reduce, reduce)
    return put_as_torch(input, index, src, as_axis(dim, input.ndim), how, include_self)


@public(method=True, inplace=True)
def masked_fill(x: Tensor, mask: Tensor, value: Operand, name: str | None = None) -> Tensor:
    """Take `value` where `mask` holds, and `x` elsewhere. All three broadcast."""
    return ops.where(ops.cast(mask, dtypes.bool), as_value(value, x), x)


@public(method=True, inplace=True, aliases={"source": "value"})
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """Put the first elements of `value`, in row-major order, where the broadcast `mask` holds."""
    if mask.dtype is not dtypes.bool:
        raise ArgumentTypeError(f"the mask must be bool, got {mask.dtype.label}.")
    x = broadcast(x, broadcast_shapes(x._shape, mask._shape))
    (places,) = mask_indices_op(broadcast(mask, x._shape), flat=True)
    source, count = ravel(as_value(value, x)), places._shape[0]
    if violated(count > source._shape[0]):
        raise ValueError(f"the mask holds {count} times, but there are {source._shape[0]} values.")
    used = along(source, 0, (0, count, 1))
    return with_shape(put_at_op(ravel(x), used, places, axes=(0,)), x._shape)


@public(method=True)
def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Return a tensor whose row i is row i of ``inputs[index[i]]``."""
    choices, index = ops.stack(inputs), as_index_vector(index)
    if choices.ndim < 2:
        raise ValueError("the inputs need at least one axis, to pick rows from.")
    return take_at_op(choices, index, ops.arange(index._shape[0]), axes=(0, 1))


@public(method=True)
def combinations(
    x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None
) -> Tensor:
    """Return a row for each choice of `r` elements of a vector, ordered as by `itertools`."""
    if x.ndim != 1:
        raise ArgumentTypeError(f"expected a vector, got shape {list(x._shape)}.")
    size, r = int(x._shape[0]), int(as_int(r, "r"))
    if r < 0:
        raise ValueError(f"r cannot be negative, got {r}.")
    if not r:
        return ops.zeros([0], x.dtype)
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    count = math.comb(size + (r - 1) * bool(with_replacement), r)
    if count * r >= 2**60:
        raise ValueError(f"the choices of {r} from {size} elements do not fit in memory.")
    rows = np.fromiter(itertools.chain.from_iterable(choose(range(size), r)), np.int64, count * r)
    return take_slices(x, from_array(rows.reshape(count, r)), 0)


class ShardIndex(Primitive):
    def infer(self, x: Spec, **attrs: int) -> Spec:
        check_index_dtype(x)
        return x

    def kernel(self, x: Array, *, total: int, size: int, shard: int, ignore: int) -> Array:
        if x.size and (x.min() < 0 or x.max() >= total):
            raise ValueError(f"indices must be from 0 to {total - 1}, got {x.min()} to {x.max()}.")
        owner, within = np.divmod(x.astype(np.int64), size)
        return np.where(owner == shard, within, ignore)


shard_index_op = ShardIndex()


@public(method=True)
def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Count indices from the start of one of `nshards` equal ranges; others get `ignore_value`."""
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_id must be from 0 to {nshards - 1}, got {shard_id}.")
    size = -(-index_num // nshards)
    return shard_index_op(input, total=index_num, size=size, shard=shard_id, ignore=ignore_value)


# Paddle's op types.


@native(slots={"x": "x", "mask": "mask", "value": "value"}, results="out", inplace=True)
def masked_fill_native(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return masked_fill(x, mask, value)


@native()
def gather_nd_native(x: Tensor, index: Tensor) -> Tensor:
    return gather_nd(x, index)


@native()
def index_sample_native(x: Tensor, index: Tensor) -> Tensor:
    return index_sample(x, index)


@native(slots={"axis": "dim"})
def index_select_native(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    return index_select(x, index, axis)


@native(slots={"x": "x", "indices": "indices", "value": "value"}, results="out", inplace=True)
def index_put_native(
    x: Tensor, indices: list[Tensor], value: Tensor, accumulate: bool = False
) -> Tensor:
    return index_put(x, indices, value, accumulate)


@native(inplace=True)
def index_add_native(x: Tensor, index: Tensor, add_value: Tensor, axis: int = 0) -> Tensor:
    return index_add(x, index, axis, add_value)


@native()
def scatter_nd_add_native(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    return scatter_nd_add(x, index, updates)


@native(slots={"inputs": "X", "index": "Ids"})
def multiplex_native(inputs: list[Tensor], index: Tensor) -> Tensor:
    return multiplex(inputs, index)


@native(slots={"input": "X"})
def shard_index_native(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    return shard_index(input, index_num, nshards, shard_id, ignore_value)
