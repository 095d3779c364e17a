"""Evenly spaced parts of a tensor."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dispatch import Attrs
from oarlock.core.errors import AxisError
from oarlock.ir.sizes import dim_max, dim_min
from oarlock.ops.define import (
    Array,
    Float64s,
    Int32s,
    Int64,
    Int64s,
    IntArray,
    IntLike,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    ViewOp,
    as_axis,
    as_int,
    as_ints,
    native,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.views import copy_op
from oarlock.ops.define.writes import PartialWrite
from oarlock.ops.index.subscripts import (
    Index,
    from_start,
    position_entry,
    range_entry,
    signed_int,
    signed_ints,
)
from oarlock.ops.math.reductions import sum_to
from oarlock.ops.shape.broadcast import broadcast_op
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import as_value, shared_zeros_op


def numpy_index(index: Index) -> tuple[Any, ...]:
    def entry(item: Any) -> Any:
        if type(item) is not tuple:
            return item
        start, size, step = item
        stop = start + size * step
        return (
            builtins.slice(start, stop if stop >= 0 else None, step) if size else builtins.slice(0)
        )

    return (*map(entry, index), ...)


class Slice(ViewOp):
    never_fails = True

    def infer(self, x: Spec, *, index: Index) -> Spec:
        shape, lengths = [], iter(x.shape)
        for item in index:
            if item is None:
                shape.append(1)
                continue
            length = next(lengths)
            start, size, step = item if type(item) is tuple else (item, 1, 1)
            ends = (start, start + (size - 1) * step) if surely(size > 0) else ()
            if surely(size < 0) or any(surely(end < 0) or surely(end >= length) for end in ends):
                raise IndexError(
                    f"{size} elements from position {start} do not fit in an axis of size {length}."
                )
            shape += [size] * (type(item) is tuple)
        return Spec([*shape, *lengths], x.dtype)

    def kernel(self, x: Array, *, index: Index) -> Array:
        return x[numpy_index(index)]

    def reference(self, specs: Sequence[Spec], attrs: dict[str, Any], result: Any) -> Any:
        index = numpy_index(attrs["index"])
        return lambda x: x[index]

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, index: Index) -> Tensor:
        return put_slice_op(shared_zeros_op(shape=x.shape, dtype=x.dtype), grad, index=index)

    def put(self, x: Tensor, value: Tensor, *, index: Index) -> Tensor:
        return put_slice_op(x, value, index=index)

    def merged(self, first: Attrs, second: Attrs) -> Attrs | None:
        for item in (*first["index"], *second["index"]):
            if type(item) is not tuple or {*map(type, item)} != {int} or not item[1]:
                return None  # only ranges of known elements are merged
        outer, inner = first["index"], second["index"]
        both = [
            (start + at * step, size, step * stride if size > 1 else 1)
            for (start, _, step), (at, size, stride) in zip(outer, inner)
        ]
        return {"index": (*both, *outer[len(both) :], *inner[len(both) :])}


class PutSlice(PartialWrite):
    """`x` with a slice replaced by `value`, which broadcasts to it."""

    never_fails = True

    def infer(self, x: Spec, value: Spec, *, index: Index) -> Spec:
        broadcast_op.infer(value, shape=slice_op.infer(x, index=index).shape)
        return x

    def change(self, x: Array, value: Array, *, index: Index) -> None:
        x[numpy_index(index)] = value

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, value: Spec, *, index: Index) -> Any:
        return (
            lambda: put_slice_op(grad, ops.zeros([], grad.dtype), index=index),
            lambda: sum_to(slice_op(grad, index=index), value.shape),
        )


slice_op, put_slice_op = Slice(), PutSlice()


def along(x: Tensor, axis: int, item: Any) -> Tensor:
    """Slice one axis by an entry of `Index`."""
    return slice_op(x, index=(*[(0, size, 1) for size in x._shape[:axis]], item))


def corner(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """The leading part of each axis."""
    if all(surely(m == n) for m, n in zip(x._shape, shape)):
        return x
    return slice_op(x, index=tuple([(0, size, 1) for size in shape]))


def _ranges(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> Index:
    chosen = [axis_of(x, axis) for axis in as_ints(axes, "each axis")]
    steps = [1] * len(chosen) if strides is None else as_ints(strides, "each stride")
    bounds = signed_ints(starts, "each start"), signed_ints(ends, "each end"), steps
    if any(len(listed) != len(chosen) for listed in bounds):
        raise ValueError(
            f"each of the {len(chosen)} axes needs one start, end and stride, got "
            f"{', '.join(str(len(listed)) for listed in bounds)}."
        )
    index: list[tuple[Size, Size, Size]] = [(0, size, 1) for size in x._shape]
    for axis, start, end, step in zip(chosen, *bounds):
        index[axis] = range_entry(start, end, step, x._shape[axis])
    return tuple(index)


@public(method=True)
def slice(input: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike) -> Tensor:
    """Return the view ``start:end`` of each listed axis. Bounds work as in Python.

    >>> paddle.slice(paddle.to_tensor([[1, 2], [3, 4]]), [1], [1], [2]).tolist()
    [[2], [4]]
    """
    return slice_op(input, index=_ranges(input, axes, starts, ends, None))


@public(method=True)
def strided_slice(
    x: Tensor,
    axes: Sequence[int],
    starts: ShapeLike,
    ends: ShapeLike,
    strides: ShapeLike,
    name: str | None = None,
) -> Tensor:
    """Return the view ``start:end:stride`` of each listed axis."""
    return slice_op(x, index=_ranges(x, axes, starts, ends, strides))


@public(method=True)
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Sequence[int],
    starts: ShapeLike,
    ends: ShapeLike,
    strides: ShapeLike,
    name: str | None = None,
) -> Tensor:
    """Return `x` with what `strided_slice` would show replaced by `value`, which broadcasts."""
    source = ops.index.getitem.fit_rank(as_value(value, x), x.ndim)
    return put_slice_op(x, source, index=_ranges(x, axes, starts, ends, strides))


@public(method=True, aliases={"src": "values"})
def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """Return `x` with position `index` of `axis` replaced by `values`."""
    axis = axis_of(x, axis)
    entries = *[(0, n, 1) for n in x._shape[:axis]], position_entry(index, x._shape[axis], axis)
    return put_slice_op(x, as_value(values, x), index=entries)


@public()
def crop(
    x: Tensor,
    shape: ShapeLike | None = None,
    offsets: ShapeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Copy the block of `shape` that starts at `offsets`. A size of -1 reaches to the end."""
    starts = [0] * x.ndim if offsets is None else as_ints(offsets, "each offset")
    sizes = [-1] * x.ndim if shape is None else as_ints(shape, "each size")
    index = [
        (start, length - start if surely(size == -1) else size, 1)
        for start, size, length in zip(starts, sizes, x._shape)
    ]
    if not len(starts) == len(sizes) == x.ndim or any(
        violated(start < 0) or violated(size < 0) or violated(start + size > length)
        for (start, size, _), length in zip(index, x._shape)
    ):
        raise ValueError(
            f"a block of shape {list(sizes)} at {list(starts)} does not fit in {list(x._shape)}."
        )
    return copy_op(slice_op(x, index=tuple(index)))


@public(method=True)
def narrow(input: Tensor, dim: int, start: IntLike, length: int) -> Tensor:
    """Return the view of `length` positions of `dim` from `start`, which may be negative."""
    axis = axis_of(input, dim)
    size, count = input._shape[axis], as_int(length, "the length")
    first = from_start(signed_int(start, "the start"), size)
    if violated(first < 0) or violated(count < 0) or violated(first + count > size):
        raise AxisError(f"{count} positions from {start} do not fit in an axis of size {size}.")
    return along(input, axis, (first, count, 1))


# Paddle's op types.


def _without(x: Tensor, axes: Sequence[int]) -> Tensor:
    if not axes:
        return x
    dropped = {as_axis(axis, x.ndim) for axis in axes}
    return with_shape(x, [n for axis, n in enumerate(x._shape) if axis not in dropped])


def _end(end: Any, size: Any, is_dropped: bool) -> Any:
    """For "to the last", exporters write a huge end, and for ``x[-1]`` the range -1:0."""
    if type(end) is int:
        return size if end >= 2**31 - 1 or (is_dropped and end == 0) else end
    if not is_dropped:
        return end
    if isinstance(end, Tensor):
        return ops.where(end == 0, size, end)
    return end + size * dim_max(1 - abs(end), 0)


def _open_ended(x: Tensor, axes: Sequence[int], ends: Any, dropped: Sequence[int] = ()) -> Any:
    if isinstance(ends, Tensor):
        ends = ops.unbind(ops.flatten(ends))
    return [
        _end(end, x._shape[as_axis(axis, x.ndim)], axis in dropped)
        for axis, end in zip(axes, ends, strict=True)
    ]


def _past_the_first(x: Tensor, axes: Sequence[int], ends: Any, steps: Any) -> list[Any]:
    """Before Paddle 3, an end of -1 with a negative step meant "through the first element"."""
    found = []
    given = zip(axes, signed_ints(ends, "each end"), signed_ints(steps, "each step"), strict=True)
    for axis, end, step in given:
        applies = dim_max(1 - abs(end + 1), 0) * dim_min(dim_max(-step, 0), 1)
        found.append(end - applies * x._shape[as_axis(axis, x.ndim)])
    return found


@native(
    tensors={
        "starts": ("StartsTensor", "StartsTensorList"),
        "ends": ("EndsTensor", "EndsTensorList"),
    }
)
def slice_native(
    input: Tensor,
    axes: Int64s,
    starts: IntArray = [],
    ends: IntArray = [],
    infer_flags: Int64s = [],
    decrease_axis: Int64s = [],
) -> Tensor:
    return _without(
        slice(input, axes, starts, _open_ended(input, axes, ends, decrease_axis)), decrease_axis
    )


@native(
    slots={"x": "Input"},
    tensors={
        "starts": ("StartsTensor", "StartsTensorList"),
        "ends": ("EndsTensor", "EndsTensorList"),
        "strides": ("StridesTensor", "StridesTensorList"),
    },
    hints="infer_flags",
)
def strided_slice_native(
    x: Tensor,
    axes: Int32s,
    starts: IntArray = [],
    ends: IntArray = [],
    strides: IntArray = [],
    *,
    decrease_axis: Int32s = [],
    before_paddle_3: bool = False,
) -> Tensor:
    ends = _past_the_first(x, axes, ends, strides) if before_paddle_3 else ends
    ends = _open_ended(x, axes, ends, decrease_axis)
    return _without(strided_slice(x, axes, starts, ends, strides), decrease_axis)


@native(
    legacy="crop_tensor",
    tensors={"shape": ("Shape", "ShapeTensor"), "offsets": ("Offsets", "OffsetsTensor")},
)
def crop_native(x: Tensor, shape: IntArray = [], offsets: IntArray = []) -> Tensor:
    sizes, starts = (None if type(n) is list and not n else n for n in (shape, offsets))
    return crop(x, sizes, starts)


@native(pir=False, legacy="crop", tensors={"offsets": "Offsets"})
def legacy_crop_native(
    x: Tensor, y: Tensor | None, offsets: IntArray = [], shape: Int32s = []
) -> Tensor:
    return crop_native(x, shape if y is None else list(y._shape), offsets)


@native(slots={"x": "x"}, results="out", saved=False)
def index_select_strided_native(x: Tensor, index: Int64, axis: int = 0) -> Tensor:
    axis = axis_of(x, axis)
    return along(x, axis, position_entry(index, x._shape[axis], axis))


@native(slots={"input": "input"}, results="out", saved=False)
def view_slice_native(input: Tensor, begin_idx: Int64, end_idx: Int64) -> Tensor:
    return narrow(input, 0, begin_idx, end_idx - begin_idx)


@native(
    slots={"x": "Input"},
    tensors={"starts": "StartsTensorList", "ends": "EndsTensorList", "steps": "StepsTensorList"},
    inplace=True,
    hints="dtype",
    saved=False,
)
def set_value_native(
    x: Tensor,
    starts: IntArray = [],
    ends: IntArray = [],
    steps: IntArray = [],
    axes: Int64s = [],
    decrease_axes: Int64s = [],
    none_axes: Int64s = [],
    shape: Int64s = [],
    values: Float64s = [],
    *,
    value_tensor: Tensor | None = None,
    before_paddle_3: bool = False,
) -> Tensor:
    ends = _past_the_first(x, axes, ends, steps) if before_paddle_3 else ends
    value = (
        ops.to_tensor(np.array(values).reshape(shape), x.dtype)
        if value_tensor is None
        else value_tensor
    )
    return set_value_with_tensor_native(
        x, value, starts, ends, steps, axes, decrease_axes, none_axes
    )


@native(
    legacy=None,
    tensors={"starts": "StartsTensorList", "ends": "EndsTensorList", "steps": "StepsTensorList"},
    inplace=True,
)
def set_value_with_tensor_native(
    x: Tensor,
    values: Tensor,
    starts: IntArray,
    ends: IntArray,
    steps: IntArray,
    axes: Int64s,
    decrease_axes: Int64s = [],
    none_axes: Int64s = [],
) -> Tensor:
    ends = _open_ended(x, axes, ends, decrease_axes)
    part = strided_slice(x, axes, starts, ends, steps)
    # `none_axes` are positions in the index, where an axis that is dropped still counts.
    dropped = {as_axis(axis, x.ndim) for axis in decrease_axes}
    sizes = [None if axis in dropped else size for axis, size in enumerate(part._shape)]
    for axis in none_axes:
        sizes.insert(axis, 1)
    seen = with_shape(part, [size for size in sizes if size is not None])
    while values.ndim > seen.ndim and surely(values._shape[0] == 1):
        values = with_shape(values, values._shape[1:])
    if decrease_axes or none_axes:
        values = with_shape(ops.expand(values, seen._shape), part._shape)
    return slice_scatter(x, ops.cast(values, x.dtype), axes, starts, ends, steps)
