"""Inverses and systems of linear equations."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import on_gpu
from oarlock.ir.sizes import broadcast_shapes, same_shape
from oarlock.ops.define import (
    Array,
    Primitive,
    Spec,
    Tensor,
    native,
    public,
    saves,
    unary,
    violated,
)
from oarlock.ops.linalg.common import (
    PerMatrix,
    adjoint,
    all_floating,
    as_column,
    matrix_sizes,
    square_size,
    transposed,
)
from oarlock.ops.math.reductions import sum_to
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.casts import floating

SINGULAR = "the matrix is singular, so it is not invertible. Use linalg.pinv or linalg.lstsq."


class Inverse(PerMatrix):
    widens = True

    def infer(self, x: Spec) -> Spec:
        square_size(x)
        return x

    def kernel(self, x: Array) -> Array:
        try:
            return np.linalg.inv(x)
        except np.linalg.LinAlgError:
            raise ValueError(SINGULAR) from None

    @saves("out")
    def vjp(self, grad: Tensor, out: Tensor, x: Spec) -> Tensor:
        return -(adjoint(out) @ grad @ adjoint(out))


def _same_batch(*operands: Array) -> list[Array]:
    """CuPy's `solve` does not broadcast."""
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
    return [np.broadcast_to(x, (*batch, *x.shape[-2:])).copy() for x in operands]


class Solve(PerMatrix):
    widens = True

    def infer(self, a: Spec, b: Spec, **attrs: bool) -> Spec:
        batch, height, width = matrix_sizes(b)
        if violated(square_size(a) != height):
            raise ValueError(
                f"a system of shape {list(a.shape)} needs a right-hand side of {a.shape[-1]} rows, "
                f"got shape {list(b.shape)}."
            )
        return Spec((*broadcast_shapes(a.shape[:-2], batch), height, width), a.dtype)

    def kernel(self, a: Array, b: Array) -> Array:
        try:
            return np.linalg.solve(*_same_batch(a, b) if on_gpu(a) else (a, b))
        except np.linalg.LinAlgError:
            raise ValueError(SINGULAR) from None

    @saves("out", "a")
    def vjp(self, grad: Tensor, out: Tensor, a: Tensor, b: Spec) -> Any:
        to_b = solve_op(adjoint(a), grad)
        return lambda: -sum_to(to_b @ adjoint(out), a._shape), lambda: sum_to(to_b, b.shape)


class TriangularSolve(Primitive):
    widens = True
    infer = Solve.infer

    def kernel(self, a: Array, b: Array, *, upper: bool, unit: bool) -> Array:
        from scipy.linalg import get_blas_funcs

        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        result = np.empty((*batch, *b.shape[-2:]), b.dtype)
        if not result.size:
            return result
        trsm = get_blas_funcs("trsm", (a, b))
        if a.ndim == 2:  # one call, with every column of the batch
            columns = np.moveaxis(b, -2, 0)
            solved = trsm(1, a, columns.reshape(len(a), -1), lower=not upper, diag=unit)
            result[...] = np.moveaxis(solved.reshape(columns.shape), 0, -2)
            return result
        a, b = (np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b))
        for at in np.ndindex(batch):
            result[at] = trsm(1, a[at], b[at], lower=not upper, diag=unit)
        return result

    @saves("out", "a")
    def vjp(self, grad: Tensor, out: Tensor, a: Tensor, b: Spec, *, upper: bool, unit: bool) -> Any:
        to_b = left_divide(adjoint(a), grad, not upper, unit)

        def to_a() -> Tensor:
            whole = -sum_to(to_b @ adjoint(out), a._shape)
            return ops.triu(whole, int(unit)) if upper else ops.tril(whole, -int(unit))

        return to_a, lambda: sum_to(to_b, b.shape)


inverse_op, solve_op, triangular_solve_op = Inverse(), Solve(), TriangularSolve()


def left_divide(a: Tensor, b: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """``inv(a) @ b`` for a triangular `a`."""
    return triangular_solve_op(a, b, upper=bool(upper), unit=bool(unit))


def right_divide(b: Tensor, a: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """``b @ inv(a)`` for a triangular `a`."""
    return transposed(left_divide(transposed(a), transposed(b), not upper, unit))


@public(method=True)
def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse of each square matrix. A singular one raises ValueError."""
    return inverse_op(floating(x))


@public(method=True, aliases={"A": "x", "B": "y"})
def solve(
    x: Tensor, y: Tensor, left: bool = True, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Solve ``x @ result = y``, or ``result @ x = y`` unless `left`.

    `y` holds vectors if it is 1-d or, with `left`, has the shape of `x` without its last axis.

    >>> paddle.linalg.solve(paddle.to_tensor([[2, 0], [1, 1]]), paddle.to_tensor([4, 5])).tolist()
    [2.0, 3.0]
    """
    x, y = all_floating(x, y)
    square_size(x)
    x = x if left else transposed(x)
    if y.ndim == 1 or (left and same_shape(y._shape, x._shape[:-1])):
        result = solve_op(x, as_column(y))
        return with_shape(result, result._shape[:-1])
    return solve_op(x, y) if left else ops.clone(transposed(solve_op(x, transposed(y))))


@public()
def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """Solve ``x @ result = y``, reading one triangle of `x`. A zero pivot gives inf or NaN."""
    x, y = all_floating(x, y)
    return left_divide(transposed(x) if transpose else x, y, upper != transpose, unitriangular)


@public(method=True)
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Solve ``a @ result = x``, where `y` is the Cholesky factor of `a`."""
    x, y = all_floating(x, y)
    lower = adjoint(y) if upper else y
    return left_divide(adjoint(lower), left_divide(lower, x, upper=False), upper=True)


@public(method=True)
def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `x`."""
    square_size(x)
    half = inverse(x)  # as in Paddle, all of `x` is read
    return half @ adjoint(half) if upper else adjoint(half) @ half


# Paddle's op types.


inverse_native = unary(
    "inverse", inverse, slots={"x": "Input"}, results="Output", stands_for=inverse_op
)


@native()
def solve_native(x: Tensor, y: Tensor) -> Tensor:
    return solve(x, y)


@native()
def cholesky_solve_native(x: Tensor, y: Tensor, upper: bool = False) -> Tensor:
    return cholesky_solve(x, y, upper)


@native()
def triangular_solve_native(
    x: Tensor, y: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensor:
    return triangular_solve(x, y, upper, transpose, unitriangular)
