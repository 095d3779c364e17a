"""Repeating a tensor along axes of size 1, and the shapes that this allows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import on_gpu
from oarlock.ir import sizes
from oarlock.ir.sizes import same_shape
from oarlock.ops.define import (
    Array,
    Dim,
    Int64s,
    IntArray,
    Shape,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    ViewOp,
    as_ints,
    as_shape,
    as_tensors,
    native,
    public,
    saves,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.checks import require_op
from oarlock.ops.define.views import copy_op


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

    def kernel(self, x: Array, *, shape: tuple[int, ...]) -> Array:
        if on_gpu(x) or not (x.flags.c_contiguous and x.size):
            return np.broadcast_to(x, shape)
        strides = [0] * (len(shape) - x.ndim)  # a fifth of the time of np.broadcast_to
        strides += [0 if size == 1 else stride for size, stride in zip(x.shape, x.strides)]
        return np.ndarray(shape, x.dtype, x, 0, strides)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, shape: Shape) -> Tensor:
        return ops.math.reductions.sum_to(grad, x.shape)


broadcast_op = Broadcast()


def broadcast(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """`x` at that shape without a copy, for another op to read."""
    return x if same_shape(x._shape, shape) else broadcast_op(x, shape=tuple(shape))


@public(method=True, also=["broadcast_to"], route=spread(1))
def expand(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """Return a copy of `x` broadcast to `shape`, where -1 keeps a size.

    >>> paddle.expand(paddle.to_tensor([1, 2]), [2, -1]).tolist()
    [[1, 2], [1, 2]]
    """
    sizes = list(as_ints(shape, "each size"))
    for axis, old in zip(reversed(range(len(sizes))), reversed(x._shape)):
        if surely(sizes[axis] == -1):
            sizes[axis] = old
    if any(violated(size < 0) for size in sizes):
        raise ValueError(f"a new axis needs a size, got {sizes} for shape {list(x._shape)}.")
    return copy_op(broadcast(x, sizes))


@public(method=True)
def expand_as(
    x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return a copy of `x` broadcast to the shape of `y`.

    >>> paddle.expand_as(paddle.to_tensor([1, 2]), paddle.rand([2, 2])).tolist()
    [[1, 2], [1, 2]]
    """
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


# Paddle's op types.


@native(slots={"input": "X"})
def broadcast_tensors_native(input: list[Tensor]) -> list[Tensor]:
    return broadcast_tensors(input)


@native(legacy="expand_v2", tensors={"shape": ("Shape", "expand_shapes_tensor")})
def expand_native(x: Tensor, shape: IntArray = []) -> Tensor:
    return expand(x, shape)


@native(legacy="expand_as_v2")
def expand_as_native(x: Tensor, y: Tensor | None, target_shape: Int64s = []) -> Tensor:
    return expand(x, target_shape if y is None else y._shape)


@native(legacy=None)
def shape_broadcast_native(x: Tensor, y: Tensor) -> Tensor:
    """The shape that two shapes broadcast to, all as vectors."""
    rank = sizes.dim_max(x._shape[0], y._shape[0])
    x, y = (ops.concat([ops.ones([rank - t._shape[0]], t.dtype), t]) for t in (x, y))
    fits = (x == y) | (x == 1) | (y == 1)
    return require_op(ops.where(x == 1, y, x), fits, message="the two shapes do not broadcast.")
