"""What the ops on matrices share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.ir.sizes import dim_min, same_shape
from oarlock.ops.define import Array, Primitive, Size, Spec, Tensor, violated
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import corner, put_slice_op, slice_op
from oarlock.ops.shape.transpose import swap_axes
from oarlock.ops.tensor.casts import floating

MAX_UNTHREADED = 64  # the side of a matrix for which LAPACK uses no threads of its own


class PerMatrix(Primitive):
    """It works on each matrix of a stack."""

    def apart(self, x: Spec, *others: Spec, **attrs: Any) -> Sequence[int]:
        is_one_stack = all(other.shape[:-2] == x.shape[:-2] for other in others)
        return range(x.ndim - 2) if is_one_stack and max(x.shape[-2:]) <= MAX_UNTHREADED else ()


def all_floating(*xs: Tensor) -> list[Tensor]:
    return [floating(x) for x in promoted(*xs)]


def matrix_sizes(x: Spec | Tensor) -> tuple[tuple[Size, ...], Size, Size]:
    """The batch shape, the height and the width."""
    shape = x._shape if isinstance(x, Tensor) else x.shape
    if len(shape) < 2:
        raise ValueError(f"expected a matrix or a stack of them, got shape {list(shape)}.")
    return shape[:-2], shape[-2], shape[-1]


def square_size(x: Spec | Tensor) -> Size:
    batch, m, n = matrix_sizes(x)
    if violated(m != n):
        raise ValueError(f"expected square matrices, got shape {[*batch, m, n]}.")
    return n


def check_finite(x: Array) -> None:
    if not np.isfinite(x).all():  # LAPACK's iterations may never end on these
        raise ValueError("the matrix holds NaN or infinity. Find them with paddle.isfinite.")


def transposed(x: Tensor) -> Tensor:
    return swap_axes(x, -1, -2)


def adjoint(x: Tensor) -> Tensor:
    return transposed(ops.conj(x))


def mirrored(x: Tensor) -> Tensor:
    """The Hermitian matrix that has the lower triangle of `x`."""
    strict = ops.tril(x, -1)
    return strict + adjoint(strict) + ops.real(ops.triu(ops.tril(x)))


def as_row(x: Tensor) -> Tensor:
    return with_shape(x, (*x._shape[:-1], 1, x._shape[-1]))


def as_column(x: Tensor) -> Tensor:
    return with_shape(x, (*x._shape, 1))


def per_matrix(x: Tensor) -> Tensor:
    """One number for each matrix, shaped to broadcast against them."""
    return with_shape(x, (*x._shape, 1, 1))


def diagonal_of(x: Tensor) -> Tensor:
    return ops.diagonal(x, 0, -2, -1)


def block(x: Tensor, top: Size, left: Size, height: Size, width: Size) -> Tensor:
    batch = [(0, size, 1) for size in x._shape[:-2]]
    return slice_op(x, index=(*batch, (top, height, 1), (left, width, 1)))


def padded(x: Tensor, shape: Sequence[Size], before: Sequence[Size] = ()) -> Tensor:
    """`x` in zeros of that shape, with `before` of them ahead of it on the last axes."""
    if same_shape(x._shape, shape):
        return x
    starts = (*[0] * (x.ndim - len(before)), *before)
    index = tuple((start, size, 1) for start, size in zip(starts, x._shape))
    return put_slice_op(ops.zeros(shape, x.dtype), x, index=index)


def resized(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """`x` with each axis cut, or filled with zeros, at its end."""
    return padded(corner(x, [*map(dim_min, x._shape, shape)]), shape)


def or_zeros(grad: Tensor | None, like: Tensor) -> Tensor:
    return ops.zeros_like(like) if grad is None else grad
