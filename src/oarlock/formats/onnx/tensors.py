"""The ONNX forms of the ops that make, reshape, index and reduce tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.onnx.writer import FORMS, current, element_type, form, node, rule
from oarlock.formats.writing.tensors import LAST, is_fixed, put_slice
from oarlock.ir.sizes import Dim, Shape, same_shape, surely
from oarlock.ops.index.gather import gather_native, take_along_axis_native
from oarlock.ops.index.scatter import put_along_axis_native
from oarlock.ops.index.select import gather_nd_native, index_put_native
from oarlock.ops.linalg.determinants import det_native
from oarlock.ops.linalg.matmul import matmul_native
from oarlock.ops.math.logic import equal_all_native
from oarlock.ops.math.reductions import (
    all_native,
    any_native,
    max_native,
    mean_native,
    min_native,
    prod_native,
    sum_native,
)
from oarlock.ops.math.scans import cumprod_native, cumsum_native
from oarlock.ops.math.searching import (
    argmax_native,
    argmin_native,
    masked_select_native,
    nonzero_native,
    searchsorted_native,
)
from oarlock.ops.math.sorting import argsort_native, topk_native
from oarlock.ops.math.unique import unique_native
from oarlock.ops.random.sampling import gaussian_native, uniform_native
from oarlock.ops.shape.broadcast import broadcast, expand_native
from oarlock.ops.shape.concat import concat_native, stack_native
from oarlock.ops.shape.diagonals import diagonal_native
from oarlock.ops.shape.flip import flip_native
from oarlock.ops.shape.repeat import repeated_positions_op, tile_native
from oarlock.ops.shape.reshape import reshape_native, with_shape
from oarlock.ops.shape.slice import (
    Index,
    along,
    put_slice_op,
    set_value_with_tensor_native,
    slice_native,
    slice_op,
    strided_slice_native,
)
from oarlock.ops.shape.split import split_native
from oarlock.ops.shape.transpose import swap_axes, transpose_native
from oarlock.ops.tensor.creation_natives import (
    arange_native,
    full_native,
    full_with_tensor_native,
    linspace_native,
)

FARTHEST = 2**63 - 1


@form(full_native)
def _full(out: Spec, *, value: Any, **attrs: Any) -> Tensor:
    return broadcast(current().literal(np.array(value).astype(out.dtype.numpy)), out.shape)


@form(expand_native, full_with_tensor_native)
def _expand(out: Spec, x: Tensor, *, shape: Shape, **attrs: Any) -> Tensor:
    writer, own = current(), (1,) * (len(shape) - x.ndim) + x._shape
    array = writer.constants.get(writer.number(x))
    if is_fixed(shape) and 0 in shape:  # ONNX Runtime's optimizer drops an Expand from 1 to 0
        result = writer.literal(np.zeros(shape, out.dtype.numpy))
    elif array is not None and is_fixed(shape) and math.prod(shape) <= 8:
        result = writer.literal(np.broadcast_to(array, shape).copy())
    else:
        result = node(
            "Expand", out, x, shape=[1 if surely(m == n) else m for m, n in zip(shape, own)]
        )
    if not x.ndim:
        writer.fills[writer.number(result)] = x
    return result


@form(tile_native)
def _tile(out: Spec, x: Tensor, *, repeat_times: list[int]) -> Tensor:
    return x if same_shape(x._shape, out.shape) else node("Tile", out, x, repeats=repeat_times)


@form(arange_native)
def _arange(out: Spec, *bounds: Tensor, dtype: Any) -> Tensor:
    if is_fixed(out.shape) and out.shape[0] <= 4096:
        return current().literal(np.arange(out.shape[0], dtype=np.int64))
    return node("Range", out, *bounds)


@form(linspace_native)
def _linspace(out: Spec, start: Tensor, stop: Tensor, count: Tensor, *, dtype: Any) -> Tensor:
    start, stop, count = (ops.cast(x, dtypes.float64) for x in (start, stop, count))
    at = ops.cast(ops.arange(out.shape[0]), dtypes.float64)
    return ops.where(
        (at == count - 1) & (at > 0),
        stop,
        at * ((stop - start) / ops.maximum(count - 1, 1)) + start,
    )


def _random(kind: str, out: Spec, **attrs: Any) -> Tensor:
    dtype = dtypes.widened(out.dtype)
    return node(
        kind, Spec(out.shape, dtype), ops.zeros(out.shape, dtype), dtype=element_type(dtype)
    )


def _ones_added(shape: Shape, longer: Shape) -> list[int] | None:
    """The axes of size 1 that make `longer` of `shape`, if nothing else differs."""
    added: list[int] = []
    for axis, size in enumerate(longer):
        at = axis - len(added)
        if at == len(shape) or not surely(size == shape[at]):
            if not surely(size == 1):
                return None
            added.append(axis)
    return added if len(shape) + len(added) == len(longer) else None


@form(reshape_native)
def _reshape(out: Spec, x: Tensor, *, shape: list[Any]) -> Tensor:
    if axes := _ones_added(x._shape, out.shape):
        return node("Unsqueeze", out, x, axes=axes)
    if axes := _ones_added(out.shape, x._shape):
        return node("Squeeze", out, x, axes=axes)
    if any(surely(size == 0) for size in out.shape):
        return ops.zeros(out.shape, out.dtype)
    for axis, (new, old) in enumerate(zip(shape, x._shape)):
        shape[axis] = 0 if isinstance(new, Dim) and surely(new == old) else new
    if is_fixed(shape) or current().opset < 14:
        return node("Reshape", out, x, shape=shape)
    return node("Reshape", out, x, shape=out.shape, allowzero=1)


@form(concat_native)
def _concat(out: Spec, parts: list[Tensor], *, axis: int) -> Tensor:
    return node("Concat", out, *parts, axis=axis)


@form(stack_native)
def _stack(out: Spec, parts: list[Tensor], *, axis: int) -> Tensor:
    return node("Concat", out, *[ops.unsqueeze(x, axis) for x in parts], axis=axis)


@form(split_native)
def _split(out: list[Spec], x: Tensor, *, sections: list[int], axis: int) -> list[Tensor]:
    return node("Split", out, x, split=sections, axis=axis)


@form(slice_native, strided_slice_native)
def _slice(out: Spec, x: Tensor, *, axes: Any, starts: Any, ends: Any, **attrs: Any) -> Tensor:
    steps = {"steps": attrs["strides"]} if "strides" in attrs else {}
    ends = [FARTHEST if end is LAST else end for end in ends]
    return node("Slice", out, x, starts=starts, ends=ends, axes=axes, **steps)


@form(flip_native)
def _flip(out: Spec, x: Tensor, *, axis: list[int]) -> Tensor:
    back = [-1] * len(axis)
    return node("Slice", out, x, starts=back, ends=[-FARTHEST] * len(axis), axes=axis, steps=back)


def _placed(x: Tensor, value: Tensor, ranges: Sequence[Any]) -> Tensor:
    if not ranges:
        return value
    (axis, start, step), *others = ranges
    size = value._shape[axis]
    part = _placed(along(x, axis, (start, size, step)), value, others)
    if surely(step == 1):
        pieces = (0, start, 1), (start + size, x._shape[axis] - start - size, 1)
        before, after = ([] if surely(p[1] == 0) else [along(x, axis, p)] for p in pieces)
        return ops.concat([*before, part, *after], axis)
    index = with_shape(ops.arange(size) * step + start, (size, *[1] * (x.ndim - axis - 1)))
    return node("ScatterElements", x._data, x, broadcast(index, part._shape), part, axis=axis)


@rule(put_slice_op)
def _put_slice(out: Spec, x: Tensor, value: Tensor, *, index: Index) -> Tensor:
    """The form below takes the slice's sizes from the value."""
    shape = slice_op.infer(Spec(x._shape, x.dtype), index=index).shape
    return put_slice(out, x, broadcast(value, shape), index=index)


@form(set_value_with_tensor_native)
def _set_value(out: Spec, x: Tensor, value: Tensor, **ranges: Any) -> Tensor:
    axes, starts, steps = ranges["axes"], ranges["starts"], ranges["steps"]
    fill = current().fills.get(current().number(x))
    if fill is None or x.dtype is not dtypes.float32 or not all(surely(n == 1) for n in steps):
        return _placed(x, value, list(zip(axes, starts, steps)))
    before = [dict(zip(axes, starts)).get(axis, 0) for axis in range(x.ndim)]
    after = [m - n - start for m, n, start in zip(x._shape, value._shape, before)]
    return node("Pad", out, value, pads=before + after, constant_value=fill)


@form(diagonal_native)
def _diagonal(out: Spec, x: Tensor, *, offset: int, axis1: int, axis2: int) -> Tensor:
    width, x = x._shape[axis2], ops.flatten(ops.moveaxis(x, [axis1, axis2], [-2, -1]), -2)
    first = offset if offset > 0 else -offset * width
    return ops.index_select(x, ops.arange(out.shape[-1]) * (width + 1) + first, -1)


@form(put_along_axis_native)
def _scatter(out: Spec, x: Tensor, index: Tensor, source: Tensor, *, axis: int, reduce: str) -> Any:
    how = (
        {}
        if reduce == "assign"
        else {"reduction": {"amax": "max", "amin": "min"}.get(reduce, reduce)}
    )
    since = 18 if reduce in ("amax", "amin") else 11
    return node("ScatterElements", out, x, index, source, axis=axis, since=since, **how)


@form(index_put_native)
def _index_put(out: Spec, x: Tensor, indices: Any, value: Tensor, *, accumulate: bool) -> Tensor:
    how: dict[str, Any] = {"reduction": "add"} if accumulate else {}
    return node("ScatterND", out, x, ops.stack(indices, -1), value, **how)


@form(nonzero_native)
def _nonzero(out: Spec, x: Tensor) -> Any:
    if not x.ndim:
        return NotImplemented
    return swap_axes(
        node("NonZero", Spec(out.shape[::-1], out.dtype), ops.cast(x, dtypes.bool)), 0, 1
    )


@form(masked_select_native)
def _masked_select(out: Spec, x: Tensor, mask: Tensor) -> Tensor:
    return node("Compress", out, *map(ops.flatten, ops.broadcast_tensors([x, mask])), axis=0)


@rule(repeated_positions_op)
def _repeated_positions(out: Spec, counts: Tensor) -> Tensor:
    """Marks where each run ends, and counts the marks so far."""
    counts, (total,) = ops.cast(counts, dtypes.int64), out.shape
    if isinstance(total, Dim):
        current().sizes[repr(total)] = ops.sum(counts)
    marks, ends = ops.zeros([total + 1], dtypes.int64), ops.cumsum(counts, 0)
    marks = node("ScatterElements", marks._data, marks, ends, ops.ones_like(ends), reduction="add")
    return along(ops.cumsum(marks, 0), 0, (0, total, 1))


@form(unique_native)
def _unique(out: list[Spec], x: Tensor, *, axis: list[int], **attrs: Any) -> Any:
    return node("Unique", out, x, **({"axis": axis[0]} if axis else {}))


@form(searchsorted_native)
def _search_sorted(
    out: Spec, sequence: Tensor, values: Tensor, *, right: bool, **attrs: Any
) -> Any:
    """Bisection, with a step for each bit of the length."""
    size, found = sequence._shape[-1], ops.zeros(out.shape, dtypes.int64)
    if isinstance(size, Dim):  # so that an empty one has an element to read
        spare = ops.zeros((*sequence._shape[:-1], 1), sequence.dtype)
        sequence = ops.concat([sequence, spare], -1)
    for bit in reversed(range(32 if isinstance(size, Dim) else size.bit_length())):
        tried = ops.minimum(found + (1 << bit), current().size(size))
        kind = "Gather" if sequence.ndim == 1 else "GatherElements"
        spec = Spec(out.shape, sequence.dtype)
        met = node(kind, spec, sequence, tried - 1, axis=sequence.ndim - 1)
        found = ops.where(met > values if right else met >= values, found, tried)
    return found


@form(equal_all_native)
def _equal_all(out: Spec, x: Tensor, y: Tensor) -> Any:
    return ops.all(x == y) if same_shape(x._shape, y._shape) else NotImplemented


@form(matmul_native)
def _matmul(
    out: Spec, x: Tensor, y: Tensor, *, transpose_x: bool = False, transpose_y: bool = False
) -> Tensor:
    turned = (x, transpose_x), (y, transpose_y)
    return node(
        "MatMul", out, *[swap_axes(z, -1, -2) if t and z.ndim > 1 else z for z, t in turned]
    )


def _reduce(kind: str, out: Spec, x: Tensor, *, axis: Any, keepdim: bool, **attrs: Any) -> Tensor:
    x = x if x.dtype.is_inexact or x.dtype.itemsize >= 4 else ops.cast(x, dtypes.int32)
    return node(kind, Spec(out.shape, x.dtype), x, axes=list(axis), keepdims=int(keepdim))


def _extreme(kind: str, out: Spec, x: Tensor, *, axis: int, keepdims: bool, dtype: Any) -> Tensor:
    return node(kind, out, x, axis=axis, keepdims=int(keepdims))


def _scan(kind: str, out: Spec, x: Tensor, **axis: int) -> Tensor:
    return node(kind, out, x, current().size(*axis.values()))


@form(topk_native)
def _top_k(out: list[Spec], x: Tensor, *, axis: int, largest: bool, **attrs: Any) -> list[Tensor]:
    """Equal elements keep their order."""
    x = ops.cast(x, dtypes.int32) if x.dtype is dtypes.bool else x
    specs = [Spec(out[0].shape, x.dtype), out[1]]
    if surely(out[0].shape[axis] == 0):  # which ONNX refuses as K
        return [ops.zeros(spec.shape, spec.dtype) for spec in specs]
    return node("TopK", specs, x, K=[out[0].shape[axis]], axis=axis, largest=int(largest))


FORMS.update(
    {
        sum_native: functools.partial(_reduce, "ReduceSum"),
        mean_native: functools.partial(_reduce, "ReduceMean"),
        max_native: functools.partial(_reduce, "ReduceMax"),
        min_native: functools.partial(_reduce, "ReduceMin"),
        prod_native: functools.partial(_reduce, "ReduceProd"),
        any_native: lambda out, x, **attrs: _reduce("ReduceSum", out, x, **attrs) > 0,
        all_native: lambda out, x, **attrs: _reduce("ReduceSum", out, ~x, **attrs) == 0,
        argmax_native: functools.partial(_extreme, "ArgMax"),
        argmin_native: functools.partial(_extreme, "ArgMin"),
        cumsum_native: functools.partial(_scan, "CumSum"),
        cumprod_native: functools.partial(_scan, "CumProd"),
        uniform_native: functools.partial(_random, "RandomUniformLike"),
        gaussian_native: functools.partial(_random, "RandomNormalLike"),
        argsort_native: lambda out, x, axis, descending, stable: _top_k(
            out, x, axis=axis, largest=descending
        ),
        transpose_native: lambda out, x, perm: node("Transpose", out, x, perm=perm),
        gather_native: lambda out, x, index, axis: node("Gather", out, x, index, axis=axis),
        take_along_axis_native: lambda out, x, index, axis: node(
            "GatherElements", out, x, index, axis=axis
        ),
        gather_nd_native: lambda out, x, index: node("GatherND", out, x, index),
        det_native: lambda out, x: node("Det", out, x),
    }
)
