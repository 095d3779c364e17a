"""Giving the same elements another shape. Each result is a view where the strides allow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dispatch import Attrs
from oarlock.ir.sizes import Size
from oarlock.ops.define import (
    Array,
    AxesLike,
    Dim,
    IntArray,
    IntLike,
    Shape,
    ShapeLike,
    Spec,
    Tensor,
    ViewOp,
    as_axes,
    as_axis,
    as_ints,
    native,
    public,
    saves,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.lazy_copies import lazy_copy
from oarlock.ops.define.views import relayout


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

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, shape: Shape) -> Tensor:
        return reshape_op(grad, shape=x.shape)

    def put(self, x: Tensor, value: Tensor, *, shape: Shape) -> Tensor:
        return reshape_op(value, shape=x._shape)

    def merged(self, first: Attrs, second: Attrs) -> Attrs:
        return second


reshape_op = Reshape()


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
        if surely(known == 0):  # as in Paddle, the sizes that are not 0 decide
            total, known = (math.prod(n for n in s if not surely(n == 0)) for s in (old, sizes))
            if not surely(total % -known != 0):
                sizes[free] = total // -known
            elif free < len(old):
                sizes[free] = old[free]
        elif not surely(known <= 0) and not surely(total % known != 0):
            sizes[free] = total // known
    return reshape_op(x, shape=tuple(sizes))


def with_shape(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """`reshape` for engine code, where every size means itself."""
    return reshape_op(x, shape=tuple(shape))


def flat(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else with_shape(x, [math.prod(x._shape)])


@public(method=True, inplace="rebind")
def squeeze(x: Tensor, axis: AxesLike = None, name: str | None = None) -> Tensor:
    """Drop the given axes, or all, where their size is 1.

    In a Program an axis of unknown size goes if it is named, and must then be 1.

    >>> paddle.squeeze(paddle.rand([1, 3, 1]), 0).shape
    paddle.Size([3, 1])
    """
    axes = () if axis is None else as_ints(axis)
    if Dim in map(type, x._shape):  # so that a saved model decides when it runs
        return squeeze_native(x, axes)
    return _squeezed(x, axes)


def _squeezed(x: Tensor, axes: Sequence[Size]) -> Tensor:
    """A graph has fixed ranks. So an axis of unknown size goes if it is named, and must be 1."""
    chosen = as_axes(list({as_axis(axis, x.ndim) for axis in axes}), x.ndim)
    kept = [
        size
        for axis, size in enumerate(x._shape)
        if axis not in chosen or (violated(size != 1) if axes else not surely(size == 1))
    ]
    return with_shape(x, kept)


@public(method=True, inplace="rebind")
def unsqueeze(x: Tensor, axis: IntLike | Sequence[IntLike], name: str | None = None) -> Tensor:
    """Insert axes of size 1, one after another.

    The result is a view.

    >>> paddle.unsqueeze(paddle.rand([2, 3]), [0, -1]).shape
    paddle.Size([1, 2, 3, 1])
    """
    shape = list(x._shape)
    for position in as_ints(axis, "each axis"):
        shape.insert(as_axis(position, len(shape) + 1), 1)
    return with_shape(x, shape)


@public(method=True, inplace="rebind", aliases={"start_dim": "start_axis", "end_dim": "stop_axis"})
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """Merge the axes from `start_axis` to `stop_axis`, both included.

    >>> paddle.flatten(paddle.rand([2, 3, 4]), 1).shape
    paddle.Size([2, 12])
    """
    shape = x._shape
    start, stop = as_axis(start_axis, len(shape)), as_axis(stop_axis, len(shape)) + 1
    if start >= stop:
        raise ValueError(f"start_axis {start_axis} comes after stop_axis {stop_axis}.")
    return with_shape(_viewable(x), (*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


@public(method=True)
def ravel(input: Tensor) -> Tensor:
    """Return the elements as a vector, in row-major order."""
    return with_shape(_viewable(input), [math.prod(input._shape)])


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


def _viewable(x: Tensor) -> Tensor:
    """Paddle's `flatten`, `ravel` and `atleast_1d` copy a 0-d tensor, and view any other."""
    return x if x.ndim else lazy_copy(x)


def _each(inputs: Sequence[Any], pad: Any) -> Any:
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple):
        inputs = inputs[0] if any(isinstance(x, Tensor) for x in inputs[0]) else inputs
    tensors = [x if isinstance(x, Tensor) else ops.to_tensor(x) for x in inputs]
    results = [pad(_viewable(x)) for x in tensors]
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


# Paddle's op types.


@native(
    legacy=("reshape2", "reshape"), tensors={"shape": ["Shape", "ShapeTensor"]}, inplace="rebind"
)
def reshape_native(x: Tensor, shape: IntArray = []) -> Tensor:
    return reshape(x, shape)


@native(legacy=("squeeze2", "squeeze"), slots={"axis": "axes"}, inplace="rebind")
def squeeze_native(x: Tensor, axis: IntArray = []) -> Tensor:
    return _squeezed(x, as_ints(axis))


@native(
    legacy=("unsqueeze2", "unsqueeze"),
    slots={"axis": "axes"},
    tensors={"axis": ["AxesTensor", "AxesTensorList"]},
    inplace="rebind",
)
def unsqueeze_native(x: Tensor, axis: IntArray = []) -> Tensor:
    return unsqueeze(x, axis)


@native(legacy="flatten_contiguous_range", inplace="rebind")
def flatten_native(x: Tensor, start_axis: int = 1, stop_axis: int = 1) -> Tensor:
    return flatten(x, start_axis, stop_axis)


@native(pir=False, legacy=("flatten2", "flatten"))
def flatten_to_matrix_native(x: Tensor, axis: int = 1) -> Tensor:
    return with_shape(x, (math.prod(x._shape[:axis]), math.prod(x._shape[axis:])))
