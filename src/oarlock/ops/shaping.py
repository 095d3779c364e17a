"""Reshaping, transposing and broadcasting. All but `expand` share memory with their input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import on_gpu
from oarlock.core.state import state
from oarlock.ir.sizes import same_shape
from oarlock.ops.define import (
    Array,
    AxesLike,
    IntLike,
    Shape,
    ShapeLike,
    Spec,
    Tensor,
    ViewOp,
    as_axes,
    as_axis,
    as_ints,
    public,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.views import copy_op, relayout, view_of


class Reshape(ViewOp):
    never_fails = True
    may_copy = True

    def infer(self, x: Spec, *, shape: Shape) -> Spec:
        if violated(math.prod(shape) != x.size) or any(violated(size < 0) for size in shape):
            raise ValueError(
                f"cannot give the {x.size} elements of shape {list(x.shape)} the shape "
                f"{list(shape)}. One size may be -1, to be worked out."
            )
        return Spec(shape, x.dtype)

    def kernel(self, x: Array, *, shape: Shape, copy: bool | None = None) -> Array:
        if x.flags.c_contiguous:
            return x.reshape(shape)
        try:
            return x.reshape(shape, copy=False)
        except ValueError:
            if copy is False:
                raise
            return relayout(x).reshape(shape)

    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, shape: Shape) -> Tensor:
        return reshape_op(grad, shape=x.shape)

    def put(self, x: Tensor, value: Tensor, *, shape: Shape) -> Tensor:
        return reshape_op(value, shape=x._shape)


class Transpose(ViewOp):
    never_fails = True

    def infer(self, x: Spec, *, perm: tuple[int, ...]) -> Spec:
        if sorted(perm) != list(range(x.ndim)):
            raise ValueError(
                f"perm must list each of the {x.ndim} axes of shape {list(x.shape)} once, "
                f"got {list(perm)}."
            )
        return Spec([x.shape[axis] for axis in perm], x.dtype)

    def kernel(self, x: Array, *, perm: tuple[int, ...]) -> Array:
        return x.transpose(perm)

    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, perm: tuple[int, ...]) -> Tensor:
        return transpose_op(grad, perm=inverse_permutation(perm))

    def put(self, x: Tensor, value: Tensor, *, perm: tuple[int, ...]) -> Tensor:
        return transpose_op(value, perm=inverse_permutation(perm))


def inverse_permutation(perm: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


class Broadcast(ViewOp):
    """Repeats elements without copying them. Public ops copy such a view before returning it."""

    never_fails = True
    may_overlap = True

    def infer(self, x: Spec, *, shape: Shape) -> Spec:
        pairs = zip(reversed(x.shape), reversed(shape))
        if x.ndim > len(shape) or any(surely(m != 1) and surely(m != n) for m, n in pairs):
            raise ValueError(
                f"shape {list(x.shape)} does not broadcast to {list(shape)}. "
                "Counted from the last axis, only sizes of 1 can grow."
            )
        return Spec(shape, x.dtype)

    def kernel(self, x: Array, *, shape: Shape) -> Array:
        if on_gpu(x) or not (x.flags.c_contiguous and x.size):
            return np.broadcast_to(x, shape)
        strides = [0] * (len(shape) - x.ndim)  # a fifth of the time of np.broadcast_to
        strides += [0 if size == 1 else stride for size, stride in zip(x.shape, x.strides)]
        return np.ndarray(shape, x.dtype, x, 0, strides)

    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, shape: Shape) -> Tensor:
        return ops.reductions.sum_to(grad, x.shape)


reshape_op, transpose_op, broadcast_op = Reshape(), Transpose(), Broadcast()


def broadcast(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """`x` at that shape without a copy, for another op to read."""
    return x if same_shape(x._shape, shape) else broadcast_op(x, shape=tuple(shape))


@public(method=True, inplace="rebind", route=spread(1))
def reshape(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """Give the same elements another shape. A size of -1 is worked out; 0 keeps the old one.

    >>> paddle.ones([2, 3, 4]).reshape([0, -1]).shape
    paddle.Size([2, 12])
    """
    old, sizes = x._shape, list(as_ints(shape, "each size"))
    free = None
    for axis, size in enumerate(sizes):
        if type(size) is not int or size > 0:
            continue
        if size == -1 and free is None:
            free = axis
        elif size == 0 and axis < len(old) and not surely(math.prod(old) == 0):
            sizes[axis] = old[axis]
    if free is not None:
        known, total = -math.prod(sizes), math.prod(old)
        if surely(known == 0) and free < len(old):
            sizes[free] = old[free]
        elif not surely(known <= 0) and not surely(total % known != 0):
            sizes[free] = total // known
    return reshape_op(x, shape=tuple(sizes))


def with_shape(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """`reshape` for engine code, where every size means itself."""
    return reshape_op(x, shape=tuple(shape))


def flat(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else with_shape(x, [math.prod(x._shape)])


def swap_axes(x: Tensor, first: int, second: int) -> Tensor:
    perm = list(range(x.ndim))
    if perm:
        first, second = as_axis(first, x.ndim), as_axis(second, x.ndim)
        perm[first], perm[second] = second, first
    return transpose_op(x, perm=tuple(perm))


def _two_axes(name: str, args: Any, kwargs: Any) -> Any:
    if "dim0" in kwargs or "dim1" in kwargs or (len(args) == 3 and isinstance(args[1], int)):
        return lambda input, dim0, dim1: swap_axes(input, dim0, dim1), args, kwargs
    return None


@public(method=True, inplace="rebind", route=_two_axes)
def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Reorder the axes, so that axis i of the result is axis ``perm[i]``.

    ``transpose(x, dim0, dim1)`` swaps two.
    """
    ndim = x.ndim
    return transpose_op(x, perm=tuple([as_axis(axis, ndim) for axis in as_ints(perm, "each axis")]))


@public(method=True, inplace="rebind")
def t(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a matrix. A vector or a number stays as it is."""
    if input.ndim > 2:
        raise ValueError(f"expected at most 2 axes, got shape {list(input._shape)}. Use transpose.")
    return swap_axes(input, 0, -1)


def _reverse_axes(x: Tensor) -> Tensor:
    attrs = {"perm": tuple(range(x.ndim - 1, -1, -1))}
    if state.tracer is None and not x._pending and type(x._data) is np.ndarray:
        return transpose_op.viewed(x, view_of(x), x._data.T, attrs)
    return transpose_op(x, **attrs)


def _swap_last_axes(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"mT: expected at least 2 axes, got shape {list(x._shape)}.")
    return swap_axes(x, -2, -1)


Tensor.T = property(_reverse_axes, doc="A view with all axes in reverse order.")
Tensor.mT = property(_swap_last_axes, doc="A view with the last two axes swapped.")


@public(method=True, inplace="rebind")
def squeeze(x: Tensor, axis: AxesLike = None, name: str | None = None) -> Tensor:
    """Drop the given axes, or all, where their size is 1. An unknown size is dropped if named."""
    named = axis is not None
    chosen = as_axes(list({as_axis(a, x.ndim) for a in as_ints(axis)}) if named else None, x.ndim)
    dropped = [
        at
        for at in chosen
        if surely(x._shape[at] == 1) or (named and not surely(x._shape[at] != 1))
    ]
    return with_shape(x, [size for at, size in enumerate(x._shape) if at not in dropped])


@public(method=True, inplace="rebind")
def unsqueeze(x: Tensor, axis: IntLike | Sequence[IntLike], name: str | None = None) -> Tensor:
    """Insert axes of size 1, one after another."""
    shape = list(x._shape)
    for position in as_ints(axis, "each axis"):
        shape.insert(as_axis(position, len(shape) + 1), 1)
    return with_shape(x, shape)


@public(method=True, inplace="rebind", aliases={"start_dim": "start_axis", "end_dim": "stop_axis"})
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """Merge the axes from `start_axis` to `stop_axis`, both included."""
    shape = x._shape
    start, stop = as_axis(start_axis, len(shape)), as_axis(stop_axis, len(shape)) + 1
    if start >= stop:
        raise ValueError(f"start_axis {start_axis} comes after stop_axis {stop_axis}.")
    return with_shape(x, (*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


@public(method=True, also=["broadcast_to"], route=spread(1))
def expand(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """Return a copy of `x` broadcast to `shape`, where -1 keeps a size."""
    sizes = list(as_ints(shape, "each size"))
    for axis, old in zip(reversed(range(len(sizes))), reversed(x._shape)):
        if surely(sizes[axis] == -1):
            sizes[axis] = old
    if any(violated(size < 0) for size in sizes):
        raise ValueError(f"a new axis needs a size, got {sizes} for shape {list(x._shape)}.")
    return copy_op(broadcast(x, sizes))
