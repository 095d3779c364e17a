"""Eigenvalues and singular values."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dtypes import complex_of, real_of
from oarlock.ir.sizes import dim_min
from oarlock.ops.define import (
    Array,
    Spec,
    Tensor,
    check_choice,
    native,
    public,
    saves,
    surely,
    unary,
)
from oarlock.ops.linalg.common import (
    PerMatrix,
    adjoint,
    as_column,
    as_row,
    block,
    check_finite,
    diagonal_of,
    matrix_sizes,
    or_zeros,
    square_size,
)
from oarlock.ops.linalg.solving import solve_op
from oarlock.ops.tensor.casts import floating


def _over(x: Tensor, y: Tensor) -> Tensor:
    """``x / y`` with 0 / 0 as 0, so a repeated value harms only gradients that depend on it."""
    return x / ops.where((x == 0) & (y == 0), 1, y)


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """``x[i, j] / (values[j] - values[i])``, and zeros on the diagonal."""
    diagonal = ops.eye(x._shape[-1], dtype=dtypes.bool)
    gaps = ops.where(diagonal, 1, as_row(values) - as_column(values))
    return _over(ops.where(diagonal, 0, x), gaps)


def _skew(x: Tensor) -> Tensor:
    return x - adjoint(x)


class Svd(PerMatrix):
    widens = True

    def infer(self, x: Spec, *, full: bool) -> tuple[Spec, ...]:
        batch, m, n = matrix_sizes(x)
        k = dim_min(m, n)
        u, vh = (*batch, m, m if full else k), (*batch, n if full else k, n)
        return Spec(u, x.dtype), Spec((*batch, k), real_of(x.dtype)), Spec(vh, x.dtype)

    def kernel(self, x: Array, *, full: bool) -> Any:
        check_finite(x)
        return tuple(np.linalg.svd(x, full))

    @saves("out")
    def vjp(self, grad: Any, out: Any, x: Spec, *, full: bool) -> Tensor:
        """The vectors that `full` adds are arbitrary, so they pass no gradient."""
        (_, m, n), s = matrix_sizes(x), out[1]
        k, (to_u, to_s, to_vh) = s._shape[-1], map(or_zeros, grad, out)
        u, to_u = (block(t, 0, 0, m, k) for t in (out[0], to_u))
        vh, to_vh = (block(t, 0, 0, k, n) for t in (out[2], to_vh))
        if grad[0] is None and grad[2] is None:
            return (u * as_row(to_s)) @ vh
        in_u, in_v = adjoint(u) @ to_u, to_vh @ adjoint(vh)
        if x.dtype.is_complex:  # a turn of one pair's phase
            to_s = to_s + 1j * _over(ops.imag(diagonal_of(in_u) + diagonal_of(in_v)), 2 * s)
        turns = _skew(in_u) * as_row(s) - as_column(s) * _skew(in_v)
        result = u @ (_over_gaps(turns, s * s) + ops.diag_embed(to_s)) @ vh
        if not surely(m <= n):
            result = result + _over(to_u - u @ in_u, as_row(s)) @ vh
        if not surely(n <= m):
            result = result + u @ _over(to_vh - in_v @ vh, as_column(s))
        return result


class Svdvals(PerMatrix):
    widens = True

    def infer(self, x: Spec) -> Spec:
        return svd_op.infer(x, full=False)[1]

    def kernel(self, x: Array) -> Array:
        check_finite(x)
        return np.linalg.svd(x, compute_uv=False)

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor) -> Tensor:
        u, _, vh = svd_op(x, full=False)
        return (u * as_row(grad)) @ vh


def _check_triangle(x: Array, triangle: str) -> None:
    check_finite(np.tril(x) if triangle == "L" else np.triu(x))


class Eigh(PerMatrix):
    widens = True

    def infer(self, x: Spec, *, triangle: str) -> tuple[Spec, Spec]:
        check_choice("UPLO", triangle, ("L", "U"))
        square_size(x)
        return Spec(x.shape[:-1], real_of(x.dtype)), x

    def kernel(self, x: Array, *, triangle: Any) -> Any:
        _check_triangle(x, triangle)
        return tuple(np.linalg.eigh(x, triangle))

    @saves("out")
    def vjp(self, grad: Any, out: Any, x: Spec, *, triangle: str) -> Tensor:
        values, v = out
        scaled = v * as_row(or_zeros(grad[0], values))
        if grad[1] is not None:
            scaled = scaled + v @ _over_gaps(_skew(adjoint(v) @ grad[1]) * 0.5, values)
        return scaled @ adjoint(v)


class Eigvalsh(PerMatrix):
    widens = True

    def infer(self, x: Spec, *, triangle: str) -> Spec:
        return eigh_op.infer(x, triangle=triangle)[0]

    def kernel(self, x: Array, *, triangle: Any) -> Array:
        _check_triangle(x, triangle)
        return np.linalg.eigvalsh(x, triangle)

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor, *, triangle: str) -> Tensor:
        return eigh_op.vjp((grad, None), eigh_op(x, triangle=triangle), out, triangle=triangle)


class Eig(PerMatrix):
    widens = True

    def infer(self, x: Spec) -> tuple[Spec, Spec]:
        square_size(x)
        return Spec(x.shape[:-1], complex_of(x.dtype)), Spec(x.shape, complex_of(x.dtype))

    def kernel(self, x: Array) -> Any:
        check_finite(x)
        return tuple(np.linalg.eig(x))

    @saves("out")
    def vjp(self, grad: Any, out: Any, x: Spec) -> Tensor:
        values, v = out
        middle = ops.diag_embed(or_zeros(grad[0], values))
        if grad[1] is not None:
            turns = adjoint(v) @ grad[1]
            turns = turns - adjoint(v) @ (v * as_row(ops.real(diagonal_of(turns))))  # unit length
            middle = middle + _over_gaps(turns, ops.conj(values))
        result = solve_op(adjoint(v), middle @ adjoint(v))
        return ops.cast(result if x.dtype.is_complex else ops.real(result), x.dtype)


svd_op, svdvals_op, eigh_op, eigvalsh_op, eig_op = Svd(), Svdvals(), Eigh(), Eigvalsh(), Eig()


@public(aliases={"A": "x"})
def svd(
    x: Tensor,
    full_matrices: bool = False,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return U, the singular values from the largest down, and the adjoint of V."""
    return svd_op(floating(x), full=bool(full_matrices))


@public()
def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """Return the singular values, from the largest down."""
    return svdvals_op(floating(x))


@public()
def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return a Hermitian matrix's eigenvalues, ascending, and its eigenvectors as columns."""
    return eigh_op(floating(x), triangle=UPLO)


@public(method=True)
def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """Return a Hermitian matrix's eigenvalues, ascending. Only the triangle `UPLO` is read."""
    return eigvalsh_op(floating(x), triangle=UPLO)


@public(method=True)
def eig(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues, and unit eigenvectors as columns. Both are always complex."""
    return eig_op(floating(x))


@public(method=True)
def eigvals(x: Tensor, name: str | None = None) -> Tensor:
    """Return the eigenvalues, as complex numbers in no particular order."""
    return eig_op(floating(x))[0]  # LAPACK may order them otherwise if it skips the vectors


# Paddle's op types.


eigvals_native = unary("eigvals", eigvals)
svdvals_native = unary("svdvals", svdvals, slots={"x": "x"}, results="s", stands_for=svdvals_op)


@native(results=("U", "S", "VH"))
def svd_native(x: Tensor, full_matrices: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    return svd(x, full_matrices)


@native(results=("Eigenvalues", "Eigenvectors"), stands_for=eig_op)
def eig_native(x: Tensor) -> tuple[Tensor, Tensor]:
    return eig(x)


@native(results=("Eigenvalues", "Eigenvectors"))
def eigh_native(x: Tensor, UPLO: str = "L") -> tuple[Tensor, Tensor]:
    """Paddle's own `pinv` passes the word "UPLO", which its kernel reads as "U"."""
    return eigh(x, "U" if UPLO == "UPLO" else UPLO)


@native(slots={"uplo": "UPLO"}, results=("Eigenvalues", "Eigenvectors"))
def eigvalsh_native(
    x: Tensor, uplo: str = "L", is_test: bool = False
) -> tuple[Tensor, Tensor | None]:
    """The vectors are for Paddle's gradient, so `is_test` leaves them out."""
    return (eigvalsh(x, uplo), None) if is_test else eigh(x, uplo)
