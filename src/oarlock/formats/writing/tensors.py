"""Rules for the ops that make, reshape, index and reduce tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.writer import RULES, Weight, current, exact_float, pir, rule
from oarlock.ir.graph import Literal
from oarlock.ir.sizes import Dim, Shape, broadcast_shapes, same_shape, surely
from oarlock.ops.index.getitem import take_at_op
from oarlock.ops.index.subscripts import Index
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along, slice_op
from oarlock.ops.shape.transpose import inverse_permutation

LAST = 2**31 - 1  # the end of a slice that reaches to the end of its axis
MOST_AXES = 6  # that Paddle can slice


def is_fixed(sizes: Sequence[Any]) -> bool:
    return not any(isinstance(size, Dim) for size in sizes)


@rule("constant")
def _constant(out: Spec, *, value: Literal) -> Tensor:
    array = value.array
    if not array.size or (array.size == 1 and exact_float(array.item())):
        return _full(out, shape=out.shape, dtype=out.dtype, value=array.item() if array.size else 0)
    return current().weight(Weight(f"constant_{next(current().numbers)}", array, False))


@rule("full", "shared_zeros")
def _full(out: Spec, *, shape: Shape, dtype: DType, value: Any = 0) -> Tensor:
    if isinstance(value, Dim):
        return broadcast(ops.cast(current().size(value), dtype), shape)
    if not exact_float(value):
        stored = Weight(f"constant_{next(current().numbers)}", np.array(value, dtype.numpy), False)
        return broadcast(current().weight(stored), shape)
    if is_fixed(shape):
        return pir("full", shape=shape, value=value, dtype=dtype)
    return pir("full_with_tensor", ops.full([], value, dtype), shape=shape, dtype=dtype)


@rule("range")
def _range(out: Spec, *, size: Any, start: Any, step: Any, dtype: DType) -> Tensor:
    bounds = map(current().size, (0, size, 1))
    counted = pir("arange", *bounds, dtype=dtypes.int64, results=[Spec(out.shape, dtypes.int64)])
    if surely(start == 0) and surely(step == 1):
        return counted
    return ops.cast(counted, dtypes.float64 if dtype.is_inexact else dtypes.int64) * step + start


@rule("linspace")
def _linspace(out: Spec, start: Tensor, stop: Tensor, *, size: Any) -> Tensor:
    count = ops.cast(current().size(size), dtypes.int32)
    return pir("linspace", start, stop, count, dtype=out.dtype, results=[out])


@rule("eye")
def _eye(out: Spec, *, shape: Shape, dtype: DType) -> Tensor:
    return ops.unsqueeze(ops.arange(shape[0]), 1) == ops.arange(shape[1])


@rule("triangle")
def _triangle(out: Spec, *, shape: Shape, dtype: DType, offset: int, lower: bool) -> Tensor:
    gaps = ops.arange(shape[1]) - ops.unsqueeze(ops.arange(shape[0]), 1)
    return gaps <= offset if lower else gaps >= offset


@rule("uniform")
def _uniform(out: Spec, *key: Tensor, shape: Shape, dtype: DType) -> Tensor:
    return pir("uniform", shape=shape, dtype=dtype, min=0.0, max=1.0, results=[out])


@rule("sample")
def _sample(out: Spec, *parameters: Tensor, method: str, shape: Shape, dtype: DType) -> Any:
    if method != "standard_normal":
        return NotImplemented
    return pir("gaussian", shape=shape, mean=0.0, std=1.0, dtype=dtype, results=[out])


@rule("read_size")
def _read_size(out: Spec, x: Tensor) -> Tensor:
    current().sizes[repr(out.shape[0])] = ops.cast(with_shape(x, ()), dtypes.int64)
    return ops.zeros(out.shape, out.dtype)


@rule("copy", "require")
def _same(out: Spec, x: Tensor, *rest: Tensor, **attrs: Any) -> Tensor:
    return x


@rule("checked_ids")
def _checked_ids(out: Spec, ids: Tensor, *, ignored: int | None = None, **attrs: Any) -> Tensor:
    return ids if ignored is None else ops.where(ids == ignored, 0, ids)


@rule("reshape")
def _reshape(out: Spec, x: Tensor, *, shape: Shape) -> Tensor:
    """A 0 cannot stand for "keep this size": for an empty tensor it means 0."""
    if same_shape(x._shape, shape):
        return x
    unknown = [axis for axis, size in enumerate(shape) if isinstance(size, Dim)]
    sizes = list(shape)
    if len(unknown) == 1 and not any(surely(size == 0) for size in shape):
        sizes[unknown[0]] = -1
    return pir("reshape", x, shape=sizes, results=[out])


@rule("transpose")
def _transpose(out: Spec, x: Tensor, *, perm: tuple[int, ...]) -> Tensor:
    writer = current()
    x, earlier = writer.transposes.get(writer.ids[x._data], (x, range(x.ndim)))
    perm = tuple(earlier[axis] for axis in perm)
    if perm == tuple(range(x.ndim)):
        return x
    result = pir("transpose", x, perm=perm)
    writer.transposes[writer.ids[result._data]] = x, perm
    return result


@rule("broadcast")
def _broadcast(out: Spec, x: Tensor, *, shape: Shape) -> Tensor:
    return pir("expand", x, shape=shape, results=[out])


@rule("concat", "stack")
def _join(out: Spec, *parts: Tensor, axis: int) -> Tensor:
    name = "concat" if out.ndim == parts[0].ndim else "stack"
    return pir(name, [ops.cast(x, out.dtype) for x in parts], axis=axis, results=[out])


@rule("split")
def _split(out: Any, x: Tensor, *, axis: int, sizes: Shape) -> list[Tensor]:
    if is_fixed(sizes):
        return pir("split", x, sections=list(sizes), axis=axis)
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


@rule("slice")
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
        x = pir("strided_slice", x, strides=steps, results=results, **ranges)
    elif steps:
        flags = [1 if is_fixed(pair) else -1 for pair in zip(ranges["starts"], ranges["ends"])]
        x = pir("slice", x, infer_flags=flags, results=results, **ranges)
    return with_shape(pir("flip", x, axis=backward) if backward else x, out.shape)


@rule("put_slice")
def _put_slice(out: Spec, x: Tensor, value: Tensor, *, index: Index) -> Tensor:
    ranges, backward, shape = _ranges(x, index)
    value = with_shape(broadcast(value, slice_op.infer(x._data, index=index).shape), shape)
    value = ops.cast(pir("flip", value, axis=backward) if backward else value, x.dtype)
    if not ranges["axes"]:
        return value
    return pir("set_value_with_tensor", x, value, results=[out], **ranges)


@rule("diagonal")
def _diagonal(out: Spec, x: Tensor, *, offset: int, axes: tuple[int, int]) -> Tensor:
    return pir("diagonal", x, offset=offset, axis1=axes[0], axis2=axes[1])


@rule("gather")
def _gather(out: Spec, x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    return pir("gather", x, index, axis=axis)


def _windows(count: Any, size: Any, step: Any) -> Tensor:
    """The positions in each of `count` windows, one window after another."""
    return ops.flatten(ops.unsqueeze(ops.arange(count) * step, 1) + ops.arange(size))


@rule("unfold")
def _unfold(out: Spec, x: Tensor, *, axis: int, size: Any, step: Any) -> Tensor:
    found = ops.index_select(x, _windows(out.shape[axis], size, step), axis)
    shape = (*out.shape[: axis + 1], size, *x._shape[axis + 1 :])
    return ops.moveaxis(with_shape(found, shape), axis + 1, -1)


@rule("frame")
def _frame(out: Spec, x: Tensor, *, length: Any, hop: int) -> Tensor:
    return _unfold(out, x, axis=x.ndim - 1, size=length, step=hop)


@rule("is_in")
def _is_in(out: Spec, x: Tensor, known: Tensor, *, invert: bool) -> Tensor:
    found = ops.any(ops.unsqueeze(x, -1) == ops.flatten(known), -1)
    return ~found if invert else found


@rule("take_along")
def _take_along(out: Spec, x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    return pir("take_along_axis", x, index, axis=axis, results=[out])


@rule("scatter_along", "scatter_reduce")
def _scatter(out: Spec, x: Tensor, index: Tensor, source: Tensor, **attrs: Any) -> Tensor:
    return pir("put_along_axis", x, index, source, axis=attrs["axis"], reduce=attrs["reduce"])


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


@rule("take_at")
def _take_at(out: Spec, x: Tensor, *given: Tensor, axes: tuple[int, ...]) -> Tensor:
    order, indices, picked = _picked_first(x, given, axes)
    found = pir("gather_nd", ops.transpose(x, order), ops.stack(indices, -1))
    return ops.transpose(found, inverse_permutation(picked))


def _put_at(adds: bool, out: Spec, x: Tensor, value: Tensor, *given: Tensor, axes: Any) -> Tensor:
    order, indices, picked = _picked_first(x, given, axes)
    shape = take_at_op.infer(x._data, *[i._data for i in given], axes=axes).shape
    value = ops.transpose(broadcast(ops.cast(value, x.dtype), shape), picked)
    result = pir("index_put", ops.transpose(x, order), indices, value, accumulate=adds)
    return ops.transpose(result, inverse_permutation(order))


@rule("nonzero")
def _nonzero(out: Spec, x: Tensor) -> Tensor:
    return pir("nonzero", x, results=[out])


@rule("mask_indices")
def _mask_indices(out: Any, mask: Tensor, *, flat: bool) -> list[Tensor]:
    return ops.unbind(ops.nonzero(ops.flatten(mask) if flat else mask), 1)


@rule("masked_select")
def _masked_select(out: Spec, x: Tensor, mask: Tensor) -> Tensor:
    return pir("masked_select", x, mask, results=[out])


@rule("repeated_positions")
def _repeated_positions(out: Spec, counts: Tensor) -> Tensor:
    positions = ops.arange(counts._shape[0])
    return pir("repeat_interleave_with_tensor_index", positions, counts, axis=0, results=[out])


def _unique(x: Tensor, axis: list[int]) -> Any:
    wanted = dict.fromkeys(["return_index", "return_inverse", "return_counts"], True)
    return pir("unique", x, axis=axis, dtype=dtypes.int64, **wanted)


@rule("groups")
def _groups(out: Any, x: Tensor, *, axis: int, consecutive: bool) -> Any:
    return NotImplemented if consecutive else _unique(x, [axis])[1:]


@rule("matmul")
def _matmul(out: Spec, x: Tensor, y: Tensor, **attrs: bool) -> Tensor:
    return pir("matmul", x, y, **{"transpose_x": False, "transpose_y": False} | attrs)


def _reduce(name: str, out: Spec, x: Tensor, *, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    x = ops.cast(x, dtypes.widened(out.dtype))
    return pir(name, x, axis=axes, keepdim=keepdim, dtype=x.dtype) if axes else x


@rule("peak")
def _peak(out: Spec, x: Tensor, **attrs: Any) -> Tensor:
    peak = _reduce("max", out, x, **attrs)
    return ops.where(ops.isfinite(peak), peak, 0)


@rule("fused_sum")
def _fused_sum(out: Any, *operands: Tensor, of: Any, axes: tuple[int, ...]) -> list[Tensor]:
    terms = of(*operands)
    terms = terms if type(terms) is tuple else [terms]
    return [_reduce("sum", x._data, x, axes=axes, keepdim=True) for x in terms]


def _extreme(name: str, out: Spec, x: Tensor, *, axis: int, keepdim: bool) -> Tensor:
    x = ops.cast(x, dtypes.int32) if x.dtype is dtypes.bool else x
    return pir(name, x, axis=axis, keepdims=keepdim, dtype=dtypes.int64)


def _scan(name: str, out: Spec, x: Tensor, *, axis: int) -> Tensor:
    return pir(name, ops.cast(x, out.dtype), axis=axis, dim=axis)


def _sort(part: int, out: Spec, x: Tensor, *, axis: int, descending: bool) -> Tensor:
    return pir("argsort", x, axis=axis, descending=descending, stable=True)[part]


@rule("top_k")
def _top_k(out: Any, x: Tensor, **attrs: Any) -> Any:
    return pir("topk", x, results=list(out), **attrs)


@rule("search_sorted")
def _search_sorted(out: Spec, sequence: Tensor, values: Tensor, *, side: str) -> Tensor:
    return pir("searchsorted", sequence, values, out_int32=False, right=side == "right")


@rule("equal_all")
def _equal_all(out: Spec, x: Tensor, y: Tensor) -> Tensor:
    return pir("equal_all", x, y)


RULES.update(
    {name: functools.partial(_reduce, name) for name in "sum mean max min prod all any".split()},
    **{name: functools.partial(_extreme, name) for name in ("argmax", "argmin")},
    **{name: functools.partial(_scan, name) for name in ("cumsum", "cumprod", "logcumsumexp")},
    sort=functools.partial(_sort, 0),
    argsort=functools.partial(_sort, 1),
    put_at=functools.partial(_put_at, False),
    add_at=functools.partial(_put_at, True),
    running_argmax=lambda out, x, axis: pir("cummax", x, axis=axis, dtype=dtypes.int64)[1],
    running_argmin=lambda out, x, axis: pir("cummin", x, axis=axis, dtype=dtypes.int64)[1],
    distinct=lambda out, x: _unique(x, [])[0],
    inverse=lambda out, x: pir("inverse", x),
    determinant=lambda out, x: pir("det", x),
    cholesky=lambda out, x: pir("cholesky", x, upper=False),
    as_real=lambda out, x: pir("as_real", x),
    as_complex=lambda out, x: pir("as_complex", x),
)
