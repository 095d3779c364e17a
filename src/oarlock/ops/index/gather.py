"""Reading elements at positions that come from data."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import open_grid
from oarlock.core.errors import verbatim
from oarlock.ir.sizes import broadcast_shapes, same_shape
from oarlock.ops.define import (
    Array,
    IntLike,
    IntScalar,
    Primitive,
    Shape,
    Spec,
    Tensor,
    as_axis,
    check_index_dtype,
    native,
    public,
    saves,
    truncated,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.checks import OutOfRangeError
from oarlock.ops.shape.broadcast import broadcast as broadcasted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import shared_zeros_op


def out_of_range(index: Array, size: int, axis: int) -> Exception:
    """The error for indices of which at least one is beyond either end of an axis."""
    bad = index[(index < -size) | (index >= size)].flat[0]
    return OutOfRangeError(f"index {bad} is out of range for axis {axis} of size {size}.")


def check_range(index: Array, size: int, axis: int) -> None:
    if index.size > 64:
        low, high = index.min(), index.max()
    elif values := index.ravel().tolist():  # Python is quicker on a few
        low, high = min(values), max(values)
    else:
        return
    if low < -size or high >= size:
        raise out_of_range(index, size, axis)


def check_fits(x: Spec, index: Spec, axis: int) -> None:
    """Indices along an axis need the rank of `x`, and cannot be larger on its other axes."""
    check_index_dtype(index)
    check_same_rank(x.shape, index.shape)
    for other, (have, wanted) in enumerate(zip(x.shape, index.shape)):
        if other != axis and violated(wanted > have):
            message = (
                f"Size does not match at dimension {other}: the indices have shape "
                f"{list(index.shape)}, which may exceed {list(x.shape)} only on axis {axis}."
            )
            raise verbatim(RuntimeError(message))


def check_same_rank(shape: Shape, index: Shape) -> None:
    if len(shape) != len(index):
        raise ValueError(
            f"the tensor and its indices must have one rank, got shapes {list(shape)} and "
            f"{list(index)}. Add the missing axes with unsqueeze."
        )


def coordinates(index: Array, axis: int) -> tuple[Array, ...]:
    """The NumPy index that reads `index` along `axis` and each element's own place elsewhere."""
    grids = open_grid(index.shape, index)
    return (*grids[:axis], index, *grids[axis + 1 :])


class TakeAlong(Primitive):
    def infer(self, x: Spec, index: Spec, *, axis: int) -> Spec:
        check_fits(x, index, axis)
        return Spec(index.shape, x.dtype)

    def kernel(self, x: Array, index: Array, *, axis: int) -> Array:
        check_range(index, x.shape[axis], axis)
        return x[coordinates(index, axis)]

    @saves("index")
    def vjp(self, grad: Tensor, out: Spec, x: Spec, index: Tensor, *, axis: int) -> Any:
        zeros = shared_zeros_op(shape=x.shape, dtype=x.dtype)
        return ops.index.scatter.scatter_along(zeros, index, grad, axis, "add"), None


class Gather(Primitive):
    """Whole slices of `axis`, by a vector of indices."""

    def infer(self, x: Spec, index: Spec, *, axis: int) -> Spec:
        check_index_dtype(index)
        return Spec((*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]), x.dtype)

    def kernel(self, x: Array, index: Array, *, axis: int) -> Array:
        check_range(index, x.shape[axis], axis)
        return x.take(index, axis)

    @saves("index")
    def vjp(self, grad: Tensor, out: Spec, x: Spec, index: Tensor, *, axis: int) -> Any:
        zeros = shared_zeros_op(shape=x.shape, dtype=x.dtype)
        spread = slice_indices(index, grad._shape, axis)
        return ops.index.scatter.scatter_along(zeros, spread, grad, axis, "add"), None


take_along_op, gather_op = TakeAlong(), Gather()


def slice_indices(index: Tensor, shape: Shape, axis: int) -> Tensor:
    """A vector of indices repeated over the other axes, so that it picks whole slices."""
    column = [size if at == axis else 1 for at, size in enumerate(shape)]
    return broadcasted(with_shape(index, column), shape)


def as_index_vector(index: Tensor) -> Tensor:
    """Indices of shape [], [n] or [n, 1] as a vector."""
    if index.ndim > 2 or (index.ndim == 2 and violated(index._shape[1] != 1)):
        raise ValueError(f"index must have shape [], [n] or [n, 1], got {list(index._shape)}.")
    return index if index.ndim == 1 else with_shape(index, index._shape[:1] or [1])


def _take(x: Tensor, index: Tensor, axis: int) -> Tensor:
    if x.ndim == index.ndim == 0:
        return with_shape(take_along_op(with_shape(x, [1]), with_shape(index, [1]), axis=0), [])
    return take_along_op(x, index, axis=axis)


@public(method=True, also=["take_along_dim"], aliases={"input": "arr"})
def take_along_axis(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True, *, out: Tensor | None = None
) -> Tensor:
    """Pick elements along `axis` by `indices` of the same rank; negative ones count from the end.

    The other axes broadcast both ways. With ``broadcast=False`` the result has the indices' shape.

    >>> x = paddle.to_tensor([[1, 2, 3], [4, 5, 6]])
    >>> paddle.take_along_axis(x, paddle.to_tensor([[2], [0]]), 1).tolist()
    [[3], [4]]
    """
    shape, wanted = arr._shape, indices._shape
    check_same_rank(shape, wanted)
    axis = as_axis(axis, len(shape))
    rests = [(*s[:axis], 1, *s[axis + 1 :]) for s in (shape, wanted)]
    if broadcast and not same_shape(*rests):
        rest = broadcast_shapes(*rests)
        arr, indices = (
            broadcasted(x, (*rest[:axis], x._shape[axis], *rest[axis + 1 :]))
            for x in (arr, indices)
        )
    return _take(arr, indices, axis)


def _gather_along(input: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    if sparse_grad:
        raise NotImplementedError("sparse gradients are not supported. Leave sparse_grad out.")
    return _take(input, index, as_axis(dim, input.ndim))


def _route(name: str, args: Any, kwargs: Any) -> Any:
    if "dim" in kwargs or (len(args) > 1 and isinstance(args[1], int | np.integer)):
        return _gather_along, args, kwargs
    return None


@public(method=True, route=_route)
def gather(
    x: Tensor,
    index: Tensor,
    axis: IntLike | None = None,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Pick whole slices of `axis` (0 by default). A 0-d index drops that axis.

    ``gather(input, dim, index)`` is PyTorch's form: `take_along_axis` without broadcasting.

    >>> paddle.gather(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([1, 1])).tolist()
    [[3, 4], [3, 4]]
    """
    if type(axis) is not int:
        axis = 0 if axis is None else truncated(axis)
    axis = axis_of(x, axis)
    result = gather_op(x, as_index_vector(index), axis=axis)
    return result if index.ndim else with_shape(result, (*x._shape[:axis], *x._shape[axis + 1 :]))


# Paddle's op types.


@native(tensors={"axis": "Axis"}, stands_for=gather_op)
def gather_native(x: Tensor, index: Tensor, axis: IntScalar = 0) -> Tensor:
    return gather(x, index, axis)


@native(
    slots={"arr": "Input", "indices": "Index", "axis": "Axis"},
    results="Result",
    stands_for=take_along_op,
)
def take_along_axis_native(arr: Tensor, indices: Tensor, axis: int) -> Tensor:
    return take_along_axis(arr, indices, axis, broadcast=False)
