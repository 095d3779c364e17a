"""Repeating a whole tensor, or each of its elements."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ops.define import (
    Array,
    Dim,
    Int64,
    IntArray,
    IntLike,
    Primitive,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    as_axis,
    as_int,
    as_ints,
    check_index_dtype,
    method,
    native,
    public,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.views import copy_op
from oarlock.ops.index.gather import gather_op
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import ravel, with_rank, with_shape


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


# Paddle's op types.


@native(tensors={"repeat_times": ("RepeatTimes", "repeat_times_tensor")})
def tile_native(x: Tensor, repeat_times: IntArray = []) -> Tensor:
    return tile(x, repeat_times)


@native(slots={"repeats": "Repeats", "axis": "dim"}, tensors={"repeats": "RepeatsTensor"})
def repeat_interleave_native(
    x: Tensor, repeats: int = 0, axis: int = 0, output_size: Int64 = -1
) -> Tensor:
    return repeat_interleave(x, repeats, axis, output_size=output_size)


@native(legacy=None)
def repeat_interleave_with_tensor_index_native(
    x: Tensor, repeats: Tensor, axis: int, output_size: Int64 = -1
) -> Tensor:
    return repeat_interleave(x, repeats, axis, output_size=output_size)


@native(
    pir=False, legacy="expand", tensors={"expand_times": ("ExpandTimes", "expand_times_tensor")}
)
def expand_v1_native(x: Tensor, expand_times: IntArray) -> Tensor:
    return tile_native(x, expand_times)
