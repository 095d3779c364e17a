"""Views with strides or a dtype of their own. See Note [Views] in `ops/define/views.py`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import address_of, on_gpu
from oarlock.core.state import scoped, state
from oarlock.core.tensor import edge_of, is_symbolic, memory_of, wrap
from oarlock.ir.sizes import dim_min, fixed_shape
from oarlock.ops.define import (
    Array,
    DType,
    DTypeAttribute,
    DTypeLike,
    Int64,
    Int64s,
    IntArray,
    Shape,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    ViewOp,
    as_dtype,
    as_int,
    as_ints,
    as_shape,
    method,
    native,
    public,
    saves,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.arguments import IntLike, axis_of
from oarlock.ops.define.views import View, detached, relayout, restride, view_of
from oarlock.ops.define.writes import check_writable, rebind
from oarlock.ops.index.getitem import add_at_op, put_at_op
from oarlock.ops.shape.reshape import ravel, with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.tensor.creation import zeros_of


class Window(ViewOp):
    """Its gradient and `put` come from applying the view to the elements' own positions."""

    may_overlap = True

    def _scattered(self, op: Any, x: Tensor, value: Tensor, attrs: dict[str, Any]) -> Tensor:
        positions = self(with_shape(ops.arange(math.prod(x._shape)), x._shape), **attrs)
        return with_shape(op(ravel(x), value, positions, axes=(0,)), x._shape)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, /, **attrs: Any) -> Tensor:
        return self._scattered(add_at_op, zeros_of(x), grad, attrs)

    def put(self, x: Tensor, value: Tensor, **attrs: Any) -> Tensor:
        return self._scattered(put_at_op, x, value, attrs)


class Unfold(Window):
    def infer(self, x: Spec, *, axis: int, size: Size, step: Size) -> Spec:
        length = x.shape[axis]
        if violated(step <= 0) or violated(size < 0) or violated(size > length):
            raise ValueError(
                f"expected a positive step and a size from 0 to {length}, got step {step} and "
                f"size {size}."
            )
        count = (length - size) // step + 1
        return Spec((*x.shape[:axis], count, *x.shape[axis + 1 :], size), x.dtype)

    def kernel(self, x: Array, *, axis: int, size: int, step: int) -> Array:
        shape = fixed_shape(self.infer(Spec.of(x), axis=axis, size=size, step=step).shape)
        strides = [*x.strides, x.strides[axis]]
        strides[axis] *= step if shape[axis] > 1 else 1
        return restride(x, shape, strides)

    def overlaps(self, x: Spec, *, axis: int, size: Size, step: Size) -> bool:
        return not (surely(step >= size) or surely(x.shape[axis] < size + step))


class AsStrided(Window):
    """`strides` and `offset` count elements in row-major order."""

    def infer(self, x: Spec, *, shape: Shape, strides: Shape, offset: Size) -> Spec:
        if len(shape) != len(strides):
            raise ValueError(f"shape {list(shape)} needs as many strides, got {list(strides)}.")
        if not surely(math.prod(shape) == 0):
            spans = [(size - 1) * stride for size, stride in zip(shape, strides)]
            low = offset + sum([dim_min(span, 0) for span in spans])
            high = 2 * offset + sum(spans) - low
            if surely(low < 0) or surely(high >= x.size):
                raise ValueError(
                    f"this view reaches from element {low} to {high}, but the memory has {x.size}."
                )
        return Spec(shape, x.dtype)

    def kernel(
        self, x: Array, *, shape: tuple[int, ...], strides: tuple[int, ...], offset: int
    ) -> Array:
        flat = (x if x.flags.c_contiguous else relayout(x)).reshape(-1)
        steps = [stride * x.itemsize for stride in strides]
        return restride(flat[offset:], shape, steps)

    def overlaps(self, x: Spec, *, shape: Shape, strides: Shape, offset: Size) -> bool:
        if not all(type(number) is int for number in (*shape, *strides)):
            return True
        reach = 0
        for stride, size in sorted((abs(s), n) for s, n in zip(strides, shape) if n > 1):
            if stride <= reach:  # the axes interleave, so count the elements
                grids: Any = np.indices(fixed_shape(shape), sparse=True)
                shown = sum(grid * step for grid, step in zip(grids, strides))
                return np.unique(shown).size < math.prod(shape)
            reach += (size - 1) * stride
        return False


def strided_positions(shape: Sequence[Size], strides: Sequence[Size], offset: Size) -> Tensor:
    """The position in memory of each element of a view."""
    found = ops.full([], offset, "int64")
    for size, stride in zip(shape, strides, strict=True):
        found = ops.unsqueeze(found, -1) + ops.arange(size) * stride
    return found


def _is_aligned(x: Array) -> bool:
    if not on_gpu(x):
        return x.flags.aligned
    return not any(step % x.itemsize for step in (address_of(x), *x.strides))


class Reinterpret(ViewOp):
    """The same bits in another dtype. The last axis makes up for a change of width."""

    may_copy = True

    def infer(self, x: Spec, *, dtype: DType) -> Spec:
        old, new = x.dtype.itemsize, dtype.itemsize
        if old == new:
            return Spec(x.shape, dtype)
        if not x.ndim or violated(x.shape[-1] * old % new != 0):
            raise ValueError(f"the last axis of {x} does not divide into {dtype.label} elements.")
        return Spec((*x.shape[:-1], x.shape[-1] * old // new), dtype)

    def kernel(self, x: Array, *, dtype: DType, copy: bool | None = None) -> Array:
        try:
            if _is_aligned(result := x.view(dtype.numpy)) or copy is False:
                return result
        except ValueError:
            if copy is False:
                raise
        return relayout(x).view(dtype.numpy)

    def put(self, x: Tensor, value: Tensor, *, dtype: DType) -> Tensor:
        return reinterpret_op(value, dtype=x.dtype)


unfold_op, as_strided_op, reinterpret_op = Unfold(), AsStrided(), Reinterpret()


@public(method=True, aliases={"dimension": "axis"})
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """Return a view of the windows of `size` along `axis`, `step` apart, on a new last axis.

    >>> paddle.arange(5).unfold(0, 3, 2).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    return unfold_op(x, axis=axis_of(x, axis), size=as_int(size, "size"), step=as_int(step, "step"))


def _whole_memory(x: Tensor) -> Tensor:
    """A handle to all the memory that `x` is a view of."""
    x = state.mode.lift(x)
    view, storage = view_of(x), x._storage
    assert storage is not None
    root = view.root
    if is_symbolic(x) or edge_of(x) or storage.whole is None or storage.whole is root._data:
        whole = wrap(root._data)
        whole._view, whole._edge = View(root, (), view.tracks), root._edge if view.tracks else None
    else:
        whole = wrap(storage.whole)
    whole._storage = storage
    if not (is_symbolic(whole) or memory_of(whole).flags.c_contiguous):
        raise ValueError("this tensor's memory has gaps. Call contiguous() first.")
    return whole


@public(method=True, aliases={"storage_offset": "offset"})
def as_strided(
    x: Tensor, shape: ShapeLike, stride: Sequence[IntLike], offset: int = 0, name: str | None = None
) -> Tensor:
    """Return any view of the memory behind `x`.

    Strides count elements. As in Paddle, `offset` counts bytes from the start of that memory.
    """
    start, rest = divmod(int(as_int(offset, "offset")), x.dtype.itemsize)
    if rest:
        raise ValueError(f"offset counts bytes: {offset} is no multiple of {x.dtype.itemsize}.")
    sizes, strides = as_shape(shape), as_ints(stride, "each stride")
    whole = _whole_memory(x)
    if whole.dtype is not x.dtype:
        whole = reinterpret_op(ravel(whole), dtype=x.dtype)
    return as_strided_op(whole, shape=sizes, strides=strides, offset=start)


@public(method=True, aliases=dict.fromkeys(("size", "dtype"), "shape_or_dtype"), route=spread(1))
def view(x: Tensor, shape_or_dtype: ShapeLike | DTypeLike, name: str | None = None) -> Tensor:
    """Return the same memory with another shape, or its bits as another dtype. It never copies."""
    x = state.mode.lift(x)
    if isinstance(shape_or_dtype, DType | str | type | np.dtype):
        dtype = as_dtype(shape_or_dtype)
        result = with_shape(x, x._shape) if dtype is x.dtype else reinterpret_op(x, dtype=dtype)
    else:
        result = ops.reshape(x, shape_or_dtype)
    if result._view is None and not is_symbolic(x):
        raise ValueError(
            f"these strides allow no view as {shape_or_dtype}. Call contiguous() first."
        )
    return result


@public(method=True)
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """Return the same memory with the shape of `other`."""
    return view(x, other._shape)


@method
def set_(
    x: Tensor,
    source: Tensor | None = None,
    shape: ShapeLike | None = None,
    stride: Sequence[int] | None = None,
    offset: int = 0,
    name: str | None = None,
) -> Tensor:
    """Make this tensor a view of the memory of `source`, as `as_strided` would, or empty."""
    check_writable(x)
    if source is None:
        value = ops.zeros([0], x.dtype)
    elif shape is None and stride is None and not offset:
        value = detached(source)
    else:
        sizes = source._shape if shape is None else as_shape(shape)
        dense = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        with scoped(grad_enabled=False):
            value = as_strided(source, sizes, dense if stride is None else stride, offset)
    rebind(x, value)
    return x


@method
def resize_(
    x: Tensor, shape: ShapeLike, fill_zero: bool = False, name: str | None = None
) -> Tensor:
    """Change the shape, keeping the first elements in row-major order. New ones are zeros."""
    check_writable(x)
    sizes, flat = as_shape(shape), ravel(x)
    count, have = math.prod(sizes), flat._shape[0]
    if count <= have:
        flat = along(flat, 0, (0, count, 1))
    else:
        flat = ops.concat([flat, ops.zeros([count - have], x.dtype)])
    rebind(x, with_shape(flat, sizes))
    return x


# Paddle's op types.


@native(slots={"input": "input"}, results="out", saved=False)
def as_strided_native(
    input: Tensor, dims: Int64s = [], stride: Int64s = [], offset: Int64 = 0
) -> Tensor:
    return as_strided(input, dims, stride, offset)


@native(slots={"input": "input"}, results="out", saved=False)
def tensor_unfold_native(input: Tensor, axis: Int64, size: Int64, step: Int64) -> Tensor:
    return unfold(input, axis, size, step)


@native(slots={"input": "input"}, results="out", stands_for=reinterpret_op)
def view_dtype_native(input: Tensor, dtype: DTypeAttribute) -> Tensor:
    return view(input, dtype)


@native(slots={"input": "input"}, results="out", saved=False)
def view_shape_native(input: Tensor, dims: Int64s = []) -> Tensor:
    return view(input, dims)


@native(legacy=None, inplace="rebind", saved=False)
def legacy_reshape_native(x: Tensor, shape: IntArray) -> Tensor:
    return ops.reshape(x, shape)


@native(slots={"x": "x", "source": "source"}, results="out", inplace="rebind", saved=False)
def set_native(
    x: Tensor, source: Tensor, dims: Int64s = [], stride: Int64s = [], offset: Int64 = 0
) -> Tensor:
    with scoped(grad_enabled=False):
        return as_strided(source, dims, stride, offset)
