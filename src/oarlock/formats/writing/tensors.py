"""Rules for the ops that make, reshape, index and reduce tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, graph_value
from oarlock.formats.writing.writer import RULES, Weight, current, exact_float, pir, rule
from oarlock.ir.graph import Literal, constant_op
from oarlock.ir.sizes import Dim, Shape, Size, broadcast_shapes, same_shape, surely
from oarlock.ops.define.arguments import read_size_op
from oarlock.ops.define.checks import checked_ids_op, require_op
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.define.native import Native
from oarlock.ops.define.views import copy_op
from oarlock.ops.index.gather import gather_op
from oarlock.ops.index.getitem import add_at_op, mask_indices_op, put_at_op, take_at_op, take_slices
from oarlock.ops.index.scatter import put_along_axis_native, scatter_along_op, scatter_reduce_op
from oarlock.ops.index.select import gather_nd_native, index_put_native, shard_index_op
from oarlock.ops.index.subscripts import Index
from oarlock.ops.math.reductions import (
    all_native,
    all_op,
    any_native,
    any_op,
    max_native,
    max_op,
    mean_native,
    mean_op,
    min_native,
    min_op,
    prod_native,
    prod_op,
    sum_native,
    sum_op,
    sum_to_op,
)
from oarlock.ops.math.scans import (
    cummax_native,
    cummin_native,
    cumprod_native,
    cumprod_op,
    cumsum_native,
    cumsum_op,
    logcumsumexp_native,
    logcumsumexp_op,
    running_argmax_op,
    running_argmin_op,
)
from oarlock.ops.math.searching import (
    argmax_native,
    argmax_op,
    argmin_native,
    argmin_op,
    is_in_op,
    search_sorted_op,
    searchsorted_native,
)
from oarlock.ops.math.sorting import argsort_native, argsort_op, sort_op
from oarlock.ops.math.statistics import peak_op, reduce_as_native
from oarlock.ops.shape.broadcast import broadcast, broadcast_op, expand_native
from oarlock.ops.shape.concat import concat_native, concat_op, stack_native, stack_op
from oarlock.ops.shape.diagonals import diagonal_native, diagonal_op, triangle_op
from oarlock.ops.shape.flip import flip_native
from oarlock.ops.shape.repeat import (
    repeat_interleave_with_tensor_index_native,
    repeated_positions_op,
)
from oarlock.ops.shape.reshape import reshape_native, reshape_op, with_shape
from oarlock.ops.shape.slice import (
    along,
    put_slice_op,
    set_value_with_tensor_native,
    slice_native,
    slice_op,
    strided_slice_native,
)
from oarlock.ops.shape.split import split_native, split_op
from oarlock.ops.shape.strided import as_strided_op, strided_positions, unfold_op
from oarlock.ops.shape.transpose import inverse_permutation, transpose_native, transpose_op
from oarlock.ops.tensor.constructors import linspace_op
from oarlock.ops.tensor.creation import full_op, range_op, shared_zeros_op
from oarlock.ops.tensor.creation_natives import (
    arange_native,
    full_native,
    full_with_tensor_native,
    linspace_native,
)

LAST = 2**31 - 1  # the end of a slice that reaches to the end of its axis
MOST_AXES = 6  # that Paddle can slice


def is_fixed(sizes: Sequence[Size]) -> TypeGuard[tuple[int, ...]]:
    return not any(isinstance(size, Dim) for size in sizes)


@rule(constant_op)
def _constant(out: Spec, *, value: Literal) -> Tensor:
    array = value.array
    if not array.size or (array.size == 1 and exact_float(array.item())):
        return _full(out, shape=out.shape, dtype=out.dtype, value=array.item() if array.size else 0)
    return current().weight(Weight(f"constant_{next(current().numbers)}", array, False))


@rule(full_op, shared_zeros_op)
def _full(out: Spec, *, shape: Shape, dtype: DType, value: Any = 0) -> Tensor:
    if isinstance(value, Dim):
        return broadcast(ops.cast(current().size(value), dtype), shape)
    if not exact_float(value):
        stored = Weight(f"constant_{next(current().numbers)}", np.array(value, dtype.numpy), False)
        return broadcast(current().weight(stored), shape)
    if is_fixed(shape):
        return pir(full_native, shape=shape, value=value, dtype=dtype)
    return pir(full_with_tensor_native, ops.full([], value, dtype), shape=shape, dtype=dtype)


@rule(range_op)
def _range(out: Spec, *, size: Any, start: Any, step: Any, dtype: DType) -> Tensor:
    bounds = map(current().size, (0, size, 1))
    counted = pir(
        arange_native, *bounds, dtype=dtypes.int64, results=[Spec(out.shape, dtypes.int64)]
    )
    if surely(start == 0) and surely(step == 1):
        return counted
    return ops.cast(counted, dtypes.float64 if dtype.is_inexact else dtypes.int64) * step + start


@rule(linspace_op)
def _linspace(out: Spec, start: Tensor, stop: Tensor, *, size: Any) -> Tensor:
    count = ops.cast(current().size(size), dtypes.int32)
    return pir(linspace_native, start, stop, count, dtype=out.dtype, results=[out])


@rule(triangle_op)
def _triangle(out: Spec, *, shape: Shape, dtype: DType, offset: int, lower: bool) -> Tensor:
    gaps = ops.arange(shape[1]) - ops.unsqueeze(ops.arange(shape[0]), 1)
    return gaps <= offset if lower else gaps >= offset


@rule(read_size_op)
def _read_size(out: Spec, x: Tensor) -> Tensor:
    current().sizes[repr(out.shape[0])] = ops.cast(with_shape(x, ()), dtypes.int64)
    return ops.zeros(out.shape, out.dtype)


@rule(copy_op, require_op)
def _same(out: Spec, x: Tensor, *rest: Tensor, **attrs: Any) -> Tensor:
    return x


@rule(checked_ids_op)
def _checked_ids(out: Spec, ids: Tensor, *, ignored: int | None = None, **attrs: Any) -> Tensor:
    return ids if ignored is None else ops.where(ids == ignored, 0, ids)


@rule(reshape_op)
def _reshape(out: Spec, x: Tensor, *, shape: Shape) -> Tensor:
    """A 0 cannot stand for "keep this size": for an empty tensor it means 0."""
    if same_shape(x._shape, shape):
        return x
    unknown = [axis for axis, size in enumerate(shape) if isinstance(size, Dim)]
    sizes = list(shape)
    if len(unknown) == 1 and not any(surely(size == 0) for size in shape):
        sizes[unknown[0]] = -1
    return pir(reshape_native, x, shape=sizes, results=[out])


@rule(transpose_op)
def _transpose(out: Spec, x: Tensor, *, perm: tuple[int, ...]) -> Tensor:
    return x if perm == tuple(range(x.ndim)) else pir(transpose_native, x, perm=perm)


@rule(broadcast_op)
def _broadcast(out: Spec, x: Tensor, *, shape: Shape) -> Tensor:
    return pir(expand_native, x, shape=shape, results=[out])


@rule(concat_op, stack_op)
def _join(out: Spec, *parts: Tensor, axis: int) -> Tensor:
    op = concat_native if out.ndim == parts[0].ndim else stack_native
    return pir(op, [ops.cast(x, out.dtype) for x in parts], axis=axis, results=[out])


@rule(split_op)
def _split(out: Any, x: Tensor, *, axis: int, sizes: Shape) -> list[Tensor]:
    if is_fixed(sizes):
        return pir(split_native, x, sections=list(sizes), axis=axis)
    return [along(x, axis, (sum(sizes[:at]), n, 1)) for at, n in enumerate(sizes)]


def _ranges(x: Tensor, index: Index) -> tuple[dict[str, list[Any]], list[int], list[Any]]:
    """A slice with forward steps that keeps every axis, the axes to reverse, and its shape."""
    ranges: dict[str, list[Any]] = {"axes": [], "starts": [], "ends": [], "steps": []}
    backward, shape = [], list(x._shape)
    for axis, item in enumerate(item for item in index if item is not None):
        start, size, step = item if type(item) is tuple else (item, 1, 1)
        shape[axis] = size
        if surely(step < 0):
            start, step = start + (size - 1) * step, -step
            backward.append(axis)
        end = start + size * step
        end = LAST if surely(end >= x._shape[axis]) else end
        if not (surely(start == 0) and end is LAST and surely(step == 1)):
            for listed, value in zip(ranges.values(), (axis, start, end, step)):
                listed.append(value)
    return ranges, backward, shape


@rule(slice_op)
def _slice(out: Spec, x: Tensor, *, index: Index) -> Tensor:
    ranges, backward, shape = _ranges(x, index)
    if x.ndim > MOST_AXES:
        for axis, item in enumerate(item for item in index if item is not None):
            before, after = x._shape[:axis], x._shape[axis + 1 :]
            rows = with_shape(x, (math.prod(before), x._shape[axis], math.prod(after)))
            x = with_shape(along(rows, 1, item), (*before, shape[axis], *after))
        return with_shape(x, out.shape)
    steps, results = ranges.pop("steps"), [Spec(shape, x.dtype)]
    if not all(surely(step == 1) for step in steps):
        x = pir(strided_slice_native, x, strides=steps, results=results, **ranges)
    elif steps:
        flags = [1 if is_fixed(pair) else -1 for pair in zip(ranges["starts"], ranges["ends"])]
        x = pir(slice_native, x, infer_flags=flags, results=results, **ranges)
    return with_shape(pir(flip_native, x, axis=backward) if backward else x, out.shape)


def _on_every_axis(shape: Shape, rank: int, index: Index) -> list[Any]:
    """A shape that broadcasts to a slice, with the axes of the tensor that is sliced."""
    sizes = list(shape)
    whole = [()] * (rank - sum(item is not None for item in index))
    found = []
    for item in reversed([*index, *whole]):
        size = sizes.pop() if sizes and (item is None or type(item) is tuple) else 1
        if item is not None:
            found.append(size)
    return found[::-1]


@rule(put_slice_op)
def put_slice(out: Spec, x: Tensor, value: Tensor, *, index: Index) -> Tensor:
    """Paddle's kernel refuses an empty value, so it is left to broadcast one to an empty slice."""
    ranges, backward, shape = _ranges(x, index)
    if any(surely(size == 0) for size in shape):
        return x
    value = with_shape(value, _on_every_axis(value._shape, x.ndim, index))
    value = ops.cast(pir(flip_native, value, axis=backward) if backward else value, x.dtype)
    if not ranges["axes"]:
        return broadcast(value, x._shape)
    return pir(set_value_with_tensor_native, x, value, results=[out], **ranges)


@rule(diagonal_op)
def _diagonal(out: Spec, x: Tensor, *, offset: int, axes: tuple[int, int]) -> Tensor:
    return pir(diagonal_native, x, offset=offset, axis1=axes[0], axis2=axes[1])


def _windows(count: Any, size: Any, step: Any) -> Tensor:
    """The positions in each of `count` windows, one window after another."""
    return ops.flatten(ops.unsqueeze(ops.arange(count) * step, 1) + ops.arange(size))


@rule(unfold_op)
def unfolded(out: Spec, x: Tensor, *, axis: int, size: Any, step: Any) -> Tensor:
    found = ops.index_select(x, _windows(out.shape[axis], size, step), axis)
    shape = (*out.shape[: axis + 1], size, *x._shape[axis + 1 :])
    return ops.moveaxis(with_shape(found, shape), axis + 1, -1)


@rule(as_strided_op)
def _as_strided(out: Spec, x: Tensor, *, shape: Shape, strides: Shape, offset: Any) -> Tensor:
    return take_slices(ops.flatten(x), strided_positions(shape, strides, offset), 0)


@rule(shard_index_op)
def _shard_index(out: Spec, x: Tensor, *, total: int, size: int, shard: int, ignore: int) -> Tensor:
    return ops.where(x // size == shard, x % size, ignore)


@rule(is_in_op)
def _is_in(out: Spec, x: Tensor, known: Tensor, *, invert: bool) -> Tensor:
    found = ops.any(ops.unsqueeze(x, -1) == ops.flatten(known), -1)
    return ~found if invert else found


@rule(scatter_along_op, scatter_reduce_op)
def _scatter(out: Spec, x: Tensor, index: Tensor, source: Tensor, **attrs: Any) -> Tensor:
    return pir(put_along_axis_native, x, index, source, axis=attrs["axis"], reduce=attrs["reduce"])


def _picked_first(
    x: Tensor, indices: Sequence[Tensor], axes: tuple[int, ...]
) -> tuple[list[int], list[Tensor], list[int]]:
    """The order that puts `axes` first, the full indices, and the same order for what they pick."""
    shape = broadcast_shapes(*(index._shape for index in indices))
    order = [*axes, *(axis for axis in range(x.ndim) if axis not in axes)]
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0  # where NumPy puts the picks
    picks = range(first, first + len(shape))
    rest = [axis for axis in range(x.ndim - len(axes) + len(shape)) if axis not in picks]
    return order, [broadcast(ops.cast(i, dtypes.int64), shape) for i in indices], [*picks, *rest]


@rule(gather_op)
def _gather(out: Spec, x: Tensor, index: Tensor, *, axis: int) -> Any:
    """Paddle's kernel fails on an empty tensor."""
    return ops.zeros(out.shape, out.dtype) if surely(out.size == 0) else NotImplemented


@rule(take_at_op)
def _take_at(out: Spec, x: Tensor, *given: Tensor, axes: tuple[int, ...]) -> Tensor:
    order, indices, picked = _picked_first(x, given, axes)
    found = pir(gather_nd_native, ops.transpose(x, order), ops.stack(indices, -1))
    return ops.transpose(found, inverse_permutation(picked))


def _put_at(adds: bool, out: Spec, x: Tensor, value: Tensor, *given: Tensor, axes: Any) -> Tensor:
    order, indices, picked = _picked_first(x, given, axes)
    shape = take_at_op.infer(graph_value(x), *map(graph_value, given), axes=axes).shape
    value = ops.transpose(broadcast(ops.cast(value, x.dtype), shape), picked)
    if not indices[0].ndim:  # Paddle needs an axis
        indices, value = [*map(ops.flatten, indices)], ops.unsqueeze(value, 0)
    result = pir(index_put_native, ops.transpose(x, order), indices, value, accumulate=adds)
    return ops.transpose(result, inverse_permutation(order))


@rule(mask_indices_op)
def _mask_indices(out: Any, mask: Tensor, *, flat: bool) -> list[Tensor]:
    return ops.unbind(ops.nonzero(ops.flatten(mask) if flat else mask), 1)


@rule(repeated_positions_op)
def _repeated_positions(out: Spec, counts: Tensor) -> Tensor:
    positions = ops.arange(counts._shape[0])
    return pir(repeat_interleave_with_tensor_index_native, positions, counts, axis=0, results=[out])


def _reduce(
    op: Native[..., Any], out: Spec, x: Tensor, *, axes: tuple[int, ...], keepdim: bool
) -> Tensor:
    x = ops.cast(x, dtypes.widened(out.dtype))
    typed = {"dtype": x.dtype} if op is sum_native else {}
    return pir(op, x, axis=axes, keepdim=keepdim, **typed) if axes else x


@rule(peak_op)
def _peak(out: Spec, x: Tensor, **attrs: Any) -> Tensor:
    if any(surely(size == 0) for size in x._shape):
        return ops.zeros(out.shape, out.dtype)
    peak = _reduce(max_native, out, x, **attrs)
    return ops.where(ops.isfinite(peak), peak, 0)


@rule(sum_to_op)
def _sum_to(out: Spec, x: Tensor, *, shape: Shape) -> Tensor:
    sizes = (*[1] * (x.ndim - len(shape)), *shape)
    axes = tuple(axis for axis, size in enumerate(sizes) if not surely(size == x._shape[axis]))
    if all(surely(sizes[axis] == 1) for axis in axes):
        return with_shape(_reduce(sum_native, out, x, axes=axes, keepdim=True), shape)
    return pir(reduce_as_native, x, ops.zeros(shape, x.dtype), results=[out])


@rule(fused_sum_op)
def _fused_sum(out: Any, *operands: Tensor, of: Any, axes: tuple[int, ...]) -> list[Tensor]:
    terms = of(*operands)
    terms = terms if type(terms) is tuple else [terms]
    return [_reduce(sum_native, x._data, x, axes=axes, keepdim=True) for x in terms]


def _extreme(op: Native[..., Any], out: Spec, x: Tensor, *, axis: int, keepdim: bool) -> Tensor:
    x = ops.cast(x, dtypes.int32) if x.dtype is dtypes.bool else x
    return pir(op, x, axis=axis, keepdims=keepdim, dtype=dtypes.int64)


def _scan(op: Native[..., Any], out: Spec, x: Tensor, *, axis: int) -> Tensor:
    return pir(op, ops.cast(x, out.dtype), **{op.parameters[1].name: axis})


def _sort(part: int, out: Spec, x: Tensor, *, axis: int, descending: bool) -> Tensor:
    return pir(argsort_native, x, axis=axis, descending=descending, stable=True)[part]


@rule(search_sorted_op)
def _search_sorted(out: Spec, sequence: Tensor, values: Tensor, *, side: str) -> Tensor:
    return pir(searchsorted_native, sequence, values, out_int32=False, right=side == "right")


RULES.update(
    {
        sum_op: functools.partial(_reduce, sum_native),
        mean_op: functools.partial(_reduce, mean_native),
        max_op: functools.partial(_reduce, max_native),
        min_op: functools.partial(_reduce, min_native),
        prod_op: functools.partial(_reduce, prod_native),
        all_op: functools.partial(_reduce, all_native),
        any_op: functools.partial(_reduce, any_native),
        argmax_op: functools.partial(_extreme, argmax_native),
        argmin_op: functools.partial(_extreme, argmin_native),
        cumsum_op: functools.partial(_scan, cumsum_native),
        cumprod_op: functools.partial(_scan, cumprod_native),
        logcumsumexp_op: functools.partial(_scan, logcumsumexp_native),
        sort_op: functools.partial(_sort, 0),
        argsort_op: functools.partial(_sort, 1),
        put_at_op: functools.partial(_put_at, False),
        add_at_op: functools.partial(_put_at, True),
        running_argmax_op: lambda out, x, axis: pir(
            cummax_native, x, axis=axis, dtype=dtypes.int64
        )[1],
        running_argmin_op: lambda out, x, axis: pir(
            cummin_native, x, axis=axis, dtype=dtypes.int64
        )[1],
    }
)
