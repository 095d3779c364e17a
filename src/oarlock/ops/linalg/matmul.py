"""Products of matrices and vectors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.ir.sizes import broadcast_shapes, shapes_differ
from oarlock.ops.define import (
    Array,
    Primitive,
    Spec,
    Tensor,
    as_axis,
    composite,
    native,
    operator,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.math.reductions import sum_to
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import flatten_to_matrix_native, with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.shape.transpose import swap_axes


class Matmul(Primitive):
    """For operands of rank 2 or more and one dtype. Leading axes broadcast."""

    never_fails = True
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

    @saves("x", "y")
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
    a, b = (x, y) if x._pending or y._pending else (x._data, y._data)
    if a.dtype is not b.dtype:
        x, y = promoted(x, y)
    if a.ndim > 1 and b.ndim > 1:
        if transpose_x or transpose_y:
            return matmul_op(x, y, transpose_x=bool(transpose_x), transpose_y=bool(transpose_y))
        return matmul_op(x, y)
    if not (a.ndim and b.ndim):
        raise ValueError("a 0-d tensor is not a matrix. Use multiply for a number.")
    rows = x if a.ndim > 1 else with_shape(x, (1, *x._shape))
    columns = y if b.ndim > 1 else with_shape(y, (*y._shape, 1))
    result = matmul(rows, columns, transpose_x and a.ndim > 1, transpose_y and b.ndim > 1)
    *batch, height, width = result._shape
    return with_shape(result, [*batch, *[height] * (a.ndim > 1), *[width] * (b.ndim > 1)])


def _tensor(x: Any) -> Tensor:
    return x if isinstance(x, Tensor) else ops.to_tensor(x)


operator("matmul", lambda x, y: matmul(_tensor(x), _tensor(y)))


def _check_ranks(ranks: tuple[int, int], x: Tensor, y: Tensor) -> None:
    if (x.ndim, y.ndim) != ranks:
        raise ValueError(
            f"expected {ranks[0]} and {ranks[1]} dimensions, got shapes {list(x._shape)} and "
            f"{list(y._shape)}. Use matmul for other ranks."
        )


@public(method=True)
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """`matmul` without its options."""
    return matmul(input, mat2)


@public(method=True, aliases={"mat2": "y"})
def bmm(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Multiply two equally long stacks of matrices.

    [B, M, K] and [B, K, N] give [B, M, N].

    >>> paddle.bmm(paddle.rand([5, 2, 3]), paddle.rand([5, 3, 4])).shape
    paddle.Size([5, 2, 4])
    """
    _check_ranks((3, 3), x, y)
    if violated(x._shape[0] != y._shape[0]):
        raise ValueError(f"the stacks hold {x._shape[0]} and {y._shape[0]} matrices. Use matmul.")
    return matmul(x, y)


@public(method=True)
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """Multiply a matrix by a vector."""
    _check_ranks((2, 1), x, vec)
    return matmul(x, vec)


def scaled_sum(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    """``beta * input + alpha * product``, in integers if all four are whole."""
    input = broadcast(input, product._shape)
    if not isinstance(beta, Tensor) and beta == 0:  # then not even NaN counts
        input = ops.where(ops.zeros([], "bool"), input, 0)
    if not product.dtype.is_inexact and beta == int(beta) and alpha == int(alpha):
        beta, alpha = int(beta), int(alpha)
    return beta * input + alpha * product


def _accumulated(input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    input, x, y = promoted(input, x, y)
    dtype, wide = x.dtype, widened(x.dtype)  # so that 16-bit floats are rounded once
    product = matmul(ops.cast(x, wide), ops.cast(y, wide))
    return ops.cast(scaled_sum(ops.cast(input, wide), product, beta, alpha), dtype)


@public(method=True, inplace=True, aliases={"mat1": "x", "mat2": "y"})
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * (x @ y)`` for two matrices."""
    _check_ranks((2, 2), x, y)
    return _accumulated(input, x, y, beta, alpha)


@public(method=True, inplace=True, aliases={"batch1": "x", "batch2": "y"})
def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * (x @ y)`` for two stacks of matrices."""
    _check_ranks((3, 3), x, y)
    return _accumulated(input, x, y, beta, alpha)


@composite()
def dot_op(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return ops.cast(ops.sum(x * y, axis), x.dtype)


@public(method=True, aliases={"tensor": "y"})
def dot(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the sum of products of two vectors, or of each pair of rows. Nothing is conjugated."""
    if x.ndim not in (1, 2) or shapes_differ(x._shape, y._shape):
        raise ValueError(
            f"expected vectors or matrices of one shape, got {list(x._shape)} and "
            f"{list(y._shape)}. Use matmul or vecdot for others."
        )
    return matmul(x, y) if x.ndim == 1 else dot_op(*promoted(x, y), axis=-1)


@public()
def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the sum of ``conj(x) * y`` along `axis`."""
    return dot_op(*promoted(ops.conj(x), y), axis=as_axis(axis, max(x.ndim, y.ndim)))


@public(method=True)
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Sum products over the last axis of each. An operand of one element just scales the other."""
    if any(surely(math.prod(t._shape) == 1) for t in (x, y)):
        return ops.multiply(x, y)
    product = matmul(as_matrix(x), as_matrix(y), transpose_y=True)
    return with_shape(product, (*x._shape[:-1], *y._shape[:-1]))


@public(method=True, also=["ger"], aliases={"vec2": "y"})
def outer(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the product of each element of `x` with each of `y`, as a matrix.

    >>> paddle.outer(paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])).tolist()
    [[3, 4], [6, 8]]
    """
    return with_shape(x, (math.prod(x._shape), 1)) * with_shape(y, (1, math.prod(y._shape)))


@public(method=True)
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the Kronecker product: a copy of `y` scaled by each element of `x`."""
    x, y = promoted(x, y)
    rank = max(x.ndim, y.ndim)
    blocks, sizes = ((1,) * (rank - t.ndim) + t._shape for t in (x, y))
    x = with_shape(x, [size for count in blocks for size in (count, 1)])
    y = with_shape(y, [size for count in sizes for size in (1, count)])
    return with_shape(x * y, [m * n for m, n in zip(blocks, sizes)])


@composite()
def cross_op(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    a, b = ([along(t, axis, at) for at in range(3)] for t in (x, y))
    return ops.stack([a[at - 2] * b[at - 1] - a[at - 1] * b[at - 2] for at in range(3)], axis)


@public(method=True)
def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: str | None = None) -> Tensor:
    """Return cross products along `axis`. By default that is the first axis of size 3."""
    shape = broadcast_shapes(x._shape, y._shape)
    if axis is None or (axis == 9 and len(shape) <= 9):
        axis = next((at for at, size in enumerate(shape) if surely(size == 3)), -1)
    axis = as_axis(axis, len(shape))
    back = axis - len(shape)
    if any(t.ndim < max(-back, 1) or violated(t._shape[back] != 3) for t in (x, y)):
        raise ValueError(
            f"both need an axis of size 3, got shapes {list(x._shape)} and {list(y._shape)}."
        )
    return cross_op(*[broadcast(t, shape) for t in promoted(x, y)], axis=axis)


@public(method=True)
def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Add up a diagonal of the matrices on two axes."""
    total = ops.sum(ops.diagonal(x, offset, axis1, axis2), -1)
    return ops.cast(total, x.dtype) if x.dtype.itemsize >= 4 else total


@public(method=True)
def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """Return a view with the last two axes swapped."""
    if x.ndim < 2:
        raise ValueError(f"expected a matrix or a stack of them, got shape {list(x._shape)}.")
    return swap_axes(x, -1, -2)


# Paddle's op types.


@native(amp="narrow")
def bmm_native(x: Tensor, y: Tensor) -> Tensor:
    return bmm(x, y)


@native()
def dot_native(x: Tensor, y: Tensor) -> Tensor:
    return dot(x, y)


@native()
def kron_native(x: Tensor, y: Tensor) -> Tensor:
    return kron(x, y)


@native(slots={"x": "Input"})
def trace_native(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return trace(x, offset, axis1, axis2)


@native(
    legacy="matmul_v2",
    slots={"transpose_x": "trans_x", "transpose_y": "trans_y"},
    amp="narrow",
    functions=("matmul", "mm", "bmm", "linear"),
    stands_for=matmul_op,
)
def matmul_native(
    x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False
) -> Tensor:
    return matmul(x, y, transpose_x, transpose_y)


@native()
def mv_native(x: Tensor, vec: Tensor) -> Tensor:
    return mv(x, vec)


@native(slots={"beta": "Beta", "alpha": "Alpha"}, inplace=True)
def addmm_native(
    input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0
) -> Tensor:
    return addmm(input, x, y, beta, alpha)


@native(slots={"beta": "Beta", "alpha": "Alpha"}, inplace=True)
def baddbmm_native(
    input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0
) -> Tensor:
    return baddbmm(input, x, y, beta, alpha)


@native(slots={"axis": "dim"})
def cross_native(x: Tensor, y: Tensor, axis: int = 9) -> Tensor:
    return cross(x, y, axis)


@native(
    legacy="matmul",
    slots={"transpose_x": "transpose_X", "transpose_y": "transpose_Y"},
    fixed={"head_number": 1},
    saved=False,
    functions=matmul_native.functions,
)
def legacy_matmul_native(
    x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, alpha: float = 1.0
) -> Tensor:
    product = matmul(x, y, transpose_x, transpose_y)
    return product if alpha == 1 else ops.scale(product, alpha)


@native(legacy="mul", saved=False, functions=matmul_native.functions)
def matmul_with_flatten_native(
    x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1
) -> Tensor:
    """The product of both tensors flattened to matrices."""
    product = matmul(
        flatten_to_matrix_native(x, x_num_col_dims), flatten_to_matrix_native(y, y_num_col_dims)
    )
    return with_shape(product, (*x._shape[:x_num_col_dims], *y._shape[y_num_col_dims:]))
