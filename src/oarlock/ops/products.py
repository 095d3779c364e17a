"""Matrix products."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dims import broadcast_shapes
from oarlock.ops.define import Array, Primitive, Spec, Tensor, operator, public, violated
from oarlock.ops.joining import promoted
from oarlock.ops.reductions import sum_to
from oarlock.ops.shaping import with_shape


class Matmul(Primitive):
    """For operands of rank 2 or more and one dtype. Leading axes broadcast."""

    widens = True

    def infer(
        self, x: Spec, y: Spec, *, transpose_x: bool = False, transpose_y: bool = False
    ) -> Spec:
        rows, inner = reversed(x.shape[-2:]) if transpose_x else x.shape[-2:]
        depth, columns = reversed(y.shape[-2:]) if transpose_y else y.shape[-2:]
        if violated(inner != depth):
            raise ValueError(
                f"cannot multiply shapes {list(x.shape)} and {list(y.shape)}: rows of {inner} "
                f"elements meet columns of {depth}. Perhaps one needs transposing."
            )
        return Spec((*broadcast_shapes(x.shape[:-2], y.shape[:-2]), rows, columns), x.dtype)

    def kernel(
        self, x: Array, y: Array, *, transpose_x: bool = False, transpose_y: bool = False
    ) -> Array:
        return np.matmul(x.mT if transpose_x else x, y.mT if transpose_y else y)

    def vjp(
        self,
        grad: Tensor,
        out: Spec,
        x: Tensor,
        y: Tensor,
        *,
        transpose_x: bool = False,
        transpose_y: bool = False,
    ) -> Any:
        def product(a: Tensor, b: Tensor, flip_a: bool, flip_b: bool, like: Tensor) -> Tensor:
            if like.ndim == 2 < a.ndim == b.ndim and flip_a and not flip_b:
                a, b = as_matrix(a), as_matrix(b)  # one product in place of a sum of many
            return sum_to(matmul_op(a, b, transpose_x=flip_a, transpose_y=flip_b), like._shape)

        def to_x() -> Tensor:
            if transpose_x:
                return product(ops.conj(y), grad, transpose_y, True, x)
            return product(grad, ops.conj(y), False, not transpose_y, x)

        def to_y() -> Tensor:
            if transpose_y:
                return product(grad, ops.conj(x), True, transpose_x, y)
            return product(ops.conj(x), grad, not transpose_x, False, y)

        return to_x, to_y


matmul_op = Matmul()


def as_matrix(x: Tensor) -> Tensor:
    """`x` with all axes but the last merged."""
    return x if x.ndim == 2 else with_shape(x, (math.prod(x._shape[:-1]), x._shape[-1]))


@public(method=True)
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Multiply matrices, or stacks of them that broadcast. A vector acts as a row or a column.

    >>> paddle.matmul(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([1, 1])).tolist()
    [3, 7]
    """
    a, b = x._data, y._data
    if a.dtype != b.dtype:
        x, y = promoted(x, y)
    if a.ndim > 1 and b.ndim > 1:
        if transpose_x or transpose_y:
            return matmul_op(x, y, transpose_x=bool(transpose_x), transpose_y=bool(transpose_y))
        return matmul_op(x, y)
    if not (a.ndim and b.ndim):
        raise ValueError("a 0-d tensor is not a matrix. Use multiply for a number.")
    rows = x if a.ndim > 1 else with_shape(x, (1, *a.shape))
    columns = y if b.ndim > 1 else with_shape(y, (*b.shape, 1))
    result = matmul(rows, columns, transpose_x and a.ndim > 1, transpose_y and b.ndim > 1)
    *batch, height, width = result._shape
    return with_shape(result, [*batch, *[height] * (a.ndim > 1), *[width] * (b.ndim > 1)])


operator(
    "matmul",
    lambda x, y: matmul(*[t if isinstance(t, Tensor) else ops.to_tensor(t) for t in (x, y)]),
)
