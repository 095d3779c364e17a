"""Moving axes, broadcasting, and reversing, rolling and repeating elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ir import sizes
from oarlock.ops.define import (
    Array,
    Dim,
    IntLike,
    Primitive,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    as_shape,
    as_tensors,
    check_index_dtype,
    method,
    public,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.views import copy_op
from oarlock.ops.gathering import gather_op
from oarlock.ops.joining import concat_op
from oarlock.ops.shaping import broadcast, swap_axes, transpose_op, with_shape
from oarlock.ops.slicing import along, axis_of, slice_op
from oarlock.ops.subscripts import signed_ints


@public(method=True, route=spread(1))
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Reorder the axes, which may be given one by one."""
    return transpose_op(input, perm=tuple([as_axis(axis, input.ndim) for axis in as_ints(dims)]))


def _swap(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return swap_axes(input, dim0, dim1)


def _two_axes(name: str, args: Any, kwargs: Any) -> Any:
    if "perm" in kwargs or (len(args) > 1 and isinstance(args[1], list | tuple)):
        return None
    names = {"axis0": "dim0", "axis1": "dim1", "x": "input"}
    return _swap, args, {names.get(key, key): value for key, value in kwargs.items()}


@public(method=True, also=["swapdims"], route=_two_axes)
def swapaxes(x: Tensor, perm: Any, name: Any = None) -> Tensor:
    """``swapaxes(x, axis0, axis1)`` swaps two axes. With a list, this is `transpose`."""
    return permute(x, perm)


@public(method=True)
def moveaxis(
    x: Tensor,
    source: int | Sequence[int],
    destination: int | Sequence[int],
    name: str | None = None,
) -> Tensor:
    """Move axes to new places. The others keep their order."""
    old, new = ([as_axis(a, x.ndim) for a in as_ints(given)] for given in (source, destination))
    if not len(set(old)) == len(old) == len(new) == len(set(new)):
        raise ValueError(f"expected as many distinct sources as places, got {old} and {new}.")
    perm = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old)):
        perm.insert(place, axis)
    return transpose_op(x, perm=tuple(perm[: x.ndim]))


@public(method=True)
def ravel(input: Tensor) -> Tensor:
    """Return the elements as a vector, in row-major order."""
    return with_shape(input, [math.prod(input._shape)])


@public(method=True, aliases={"sizes": "shape"})
def unflatten(x: Tensor, axis: int, shape: ShapeLike, name: str | None = None) -> Tensor:
    """Give one axis the sizes `shape`, of which one may be -1."""
    axis, sizes = axis_of(x, axis), list(as_ints(shape, "each size"))
    length, free = x._shape[axis], [at for at, size in enumerate(sizes) if surely(size == -1)]
    if len(free) == 1 and not surely(math.prod(sizes) == 0):
        sizes[free[0]] = length // -math.prod(sizes)
    if violated(math.prod(sizes) != length):
        raise ValueError(f"axis {axis} of shape {list(x._shape)} cannot have the sizes {shape}.")
    return with_shape(x, (*x._shape[:axis], *sizes, *x._shape[axis + 1 :]))


def _each(inputs: Sequence[Any], pad: Any) -> Any:
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple):
        inputs = inputs[0] if any(isinstance(x, Tensor) for x in inputs[0]) else inputs
    tensors = [x if isinstance(x, Tensor) else ops.to_tensor(x) for x in inputs]
    results = [pad(x) for x in tensors]
    return results[0] if len(results) == 1 else results


def with_rank(x: Tensor, rank: int) -> Tensor:
    """`x` with leading axes of size 1 added, until it has `rank`."""
    return x if x.ndim >= rank else with_shape(x, (*[1] * (rank - x.ndim), *x._shape))


def with_depth(x: Tensor) -> Tensor:
    return x if x.ndim >= 3 else with_shape(x, (*[1] * (2 - x.ndim), *x._shape, 1))


@public(method=True)
def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """Return each input with at least one axis: one tensor, or a list of several."""
    return _each(inputs, lambda x: with_rank(x, 1))


@public(method=True)
def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """Return each input with at least two axes. A vector becomes a row."""
    return _each(inputs, lambda x: with_rank(x, 2))


@public(method=True)
def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """Return each input with at least three axes: [n] as [1, n, 1], and [m, n] as [m, n, 1]."""
    return _each(inputs, with_depth)


@public(method=True)
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return a copy of `x` broadcast to the shape of `y`."""
    return copy_op(broadcast(x, y._shape))


@public(method=True)
def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Return copies of the tensors, broadcast to one shape."""
    tensors = as_tensors(input)
    shape = sizes.broadcast_shapes(*[x._shape for x in tensors])
    return [copy_op(broadcast(x, shape)) for x in tensors]


@public(method=True)
def broadcast_shapes(*shapes: Sequence[int]) -> list[Size]:
    """Return the shape that these broadcast to. A size of -1 is an unknown one."""
    unknown = Dim.fresh()
    known = [as_shape([unknown if surely(n == -1) else n for n in as_ints(s)]) for s in shapes]
    return [-1 if size is unknown else size for size in sizes.broadcast_shapes(*known)]


@public(method=True)
def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[Size]:
    """Return the shape that the two broadcast to."""
    return broadcast_shapes(x_shape, y_shape)


def _reversed(x: Tensor, axes: Sequence[int]) -> Tensor:
    index = [(n - 1, n, -1) if axis in axes else (0, n, 1) for axis, n in enumerate(x._shape)]
    return slice_op(x, index=tuple(index))


@public(method=True, also=["reverse"], route=spread(1))
def flip(x: Tensor, axis: int | Sequence[int], name: str | None = None) -> Tensor:
    """Return a copy with the given axes reversed."""
    given = as_ints(axis, "each axis")
    return copy_op(_reversed(x, as_axes(given, x.ndim) if given else ()))


@public(method=True, aliases={"dims": "axes"})
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = [0, 1], name: str | None = None) -> Tensor:
    """Turn `x` by `k` quarter turns, from the first of the two axes towards the second."""
    plane = [axis_of(x, axis) for axis in as_ints(axes, "each axis")]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise ValueError(f"expected two different axes of shape {list(x._shape)}, got {axes}.")
    turns = as_int(k, "k") % 4
    flipped = _reversed(x, [[], plane[1:], plane, plane[:1]][turns])
    return copy_op(swap_axes(flipped, *plane) if turns % 2 else flipped)


@public(method=True)
def roll(
    x: Tensor, shifts: ShapeLike, axis: int | Sequence[int] | None = None, name: str | None = None
) -> Tensor:
    """Shift elements along each axis, or in row-major order. Those that leave come in again.

    >>> paddle.roll(paddle.arange(4), 1).tolist()
    [3, 0, 1, 2]
    """
    amounts, axes = signed_ints(shifts, "each shift"), () if axis is None else as_ints(axis)
    if len(amounts) != (len(axes) or 1):
        raise ValueError(f"each axis needs one shift, got shifts {amounts} for axes {axis}.")
    rolled = x if axes and x.ndim else ravel(x)
    for amount, at in zip(amounts, [as_axis(a, x.ndim) for a in axes] or [0]):
        length = rolled._shape[at]
        moved = amount % sizes.dim_max(length, 1)
        parts = (length - moved, moved, 1), (0, length - moved, 1)
        rolled = concat_op(*[along(rolled, at, part) for part in parts], axis=at)
    return rolled if axes and x.ndim else with_shape(rolled, x._shape)


def _repeated(x: Tensor, counts: Sequence[Size], each: bool) -> Tensor:
    """Repeat along every axis: each element on the spot, or the whole axis."""
    if any(violated(count < 0) for count in counts):
        raise ValueError(f"the numbers of repeats cannot be negative, got {list(counts)}.")
    spaced: list[Size] = []
    grown: list[Size] = []
    for size, count in zip(x._shape, counts):
        order = 1 if each else -1
        spaced += [size] if surely(count == 1) else [size, 1][::order]
        grown += [size] if surely(count == 1) else [size, count][::order]
    result = copy_op(broadcast(with_shape(x, spaced), grown))
    return with_shape(result, [size * count for size, count in zip(x._shape, counts)])


@public(method=True, aliases={"dims": "repeat_times"}, route=spread(1))
def tile(x: Tensor, repeat_times: ShapeLike, name: str | None = None) -> Tensor:
    """Repeat the whole of `x` along each axis. The counts line up with its last axes."""
    counts = as_ints(repeat_times, "each number of repeats")
    return _repeated(with_rank(x, len(counts)), (*[1] * (x.ndim - len(counts)), *counts), False)


@method
def repeat(input: Tensor, repeats: ShapeLike, *more: IntLike) -> Tensor:
    """`tile`, with the counts as a list or one by one."""
    return tile(input, [repeats, *more] if more else repeats)  # type: ignore[list-item]


class RepeatedPositions(Primitive):
    """Each position of `counts`, as many times as it says."""

    def infer(self, counts: Spec) -> Spec:
        check_index_dtype(counts)
        return Spec([Dim.fresh()], dtypes.int64)

    def kernel(self, counts: Array) -> Array:
        if counts.size and (counts.min() < 0 or counts.sum(dtype=float) >= 2**62):
            raise ValueError(
                f"the numbers of repeats must be from 0 and fit in memory, got {counts.min()} "
                f"to {counts.max()}."
            )
        return np.repeat(module_of(counts).arange(counts.size), counts)


repeated_positions_op = RepeatedPositions()


@public(method=True)
def repeat_interleave(
    x: Tensor,
    repeats: IntLike,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each position of `axis`, or each element, by one count or by a count of its own.

    >>> paddle.repeat_interleave(paddle.arange(3), paddle.to_tensor([2, 0, 1])).tolist()
    [0, 0, 2]
    """
    if axis is None or not x.ndim:
        x, axis = ravel(x), as_axis(axis or 0, 1)
    axis = as_axis(axis, x.ndim)
    if isinstance(repeats, Tensor) and not surely(math.prod(repeats._shape) == 1):
        counts = broadcast(repeats, [x._shape[axis]])
        result = gather_op(x, repeated_positions_op(counts), axis=axis)
    else:
        count = as_int(repeats, "repeats")
        result = _repeated(x, [count if at == axis else 1 for at in range(x.ndim)], True)
    if output_size not in (None, -1) and violated(result._shape[axis] != output_size):
        raise ValueError(
            f"output_size is {output_size}, but the repeats give {result._shape[axis]}."
        )
    return result
