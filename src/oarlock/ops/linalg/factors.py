"""The Cholesky, QR and LU factorizations."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ir.sizes import Size, dim_min, shapes_differ
from oarlock.ops.define import (
    Array,
    Primitive,
    Spec,
    Tensor,
    check_choice,
    check_index_dtype,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.linalg.common import (
    PerMatrix,
    adjoint,
    all_floating,
    as_column,
    as_row,
    block,
    matrix_sizes,
    mirrored,
    or_zeros,
    padded,
    square_size,
    transposed,
)
from oarlock.ops.linalg.solving import left_divide, right_divide
from oarlock.ops.tensor.casts import floating
from oarlock.ops.tensor.creation import positions


class Cholesky(PerMatrix):
    widens = True

    def infer(self, x: Spec) -> Spec:
        square_size(x)
        return x

    def kernel(self, x: Array) -> Array:
        try:
            return np.linalg.cholesky(x)
        except np.linalg.LinAlgError:
            raise ValueError(
                "the matrix is not positive definite. If rounding is the cause, add a little to "
                "its diagonal."
            ) from None

    @saves("out")
    def vjp(self, grad: Tensor, out: Tensor, x: Spec) -> Tensor:
        middle = mirrored(adjoint(out) @ grad) * 0.5
        return right_divide(left_divide(adjoint(out), middle, upper=True), out, upper=False)


class Qr(PerMatrix):
    widens = True

    def infer(self, x: Spec, *, mode: str) -> tuple[Spec, Spec]:
        batch, m, n = matrix_sizes(x)
        k = m if mode == "complete" else dim_min(m, n)
        return Spec((*batch, m, k), x.dtype), Spec((*batch, k, n), x.dtype)

    def kernel(self, x: Array, *, mode: Any) -> Any:
        return tuple(np.linalg.qr(x, mode))

    @saves("out")
    def vjp(self, grad: Any, out: Any, x: Spec, *, mode: str) -> Tensor:
        (q, r), (_, m, n) = out, matrix_sizes(x)
        if mode == "complete" and violated(m > n):
            raise ValueError("the complete Q of a tall matrix has no gradient. Use 'reduced'.")
        k = r._shape[-2]
        to_q, to_r = map(or_zeros, grad, out)
        # The first k columns decide Q. The rest of R is the rest of x, in the basis Q.
        square, to_square = block(r, 0, 0, k, k), block(to_r, 0, 0, k, k)
        rest, to_rest = block(r, 0, k, k, n - k), block(to_r, 0, k, k, n - k)
        to_q = to_q + q @ (rest @ adjoint(to_rest))
        middle = mirrored(square @ adjoint(to_square) - adjoint(to_q) @ q)
        first = right_divide(to_q + q @ middle, adjoint(square), upper=False)
        return ops.concat([first, q @ to_rest], -1)


class Lu(Primitive):
    widens = True

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        batch, m, n = matrix_sizes(x)
        return x, Spec((*batch, dim_min(m, n)), dtypes.int32), Spec(batch, dtypes.int32)

    def kernel(self, x: Array) -> Any:
        from scipy.linalg import get_lapack_funcs

        batch, getrf = x.shape[:-2], get_lapack_funcs("getrf", (x,))
        factors, infos = np.empty(x.shape, x.dtype), np.zeros(batch, np.int32)
        pivots = np.empty((*batch, min(x.shape[-2:])), np.int32)
        for at in np.ndindex(batch) if x.size else ():
            factors[at], pivots[at], infos[at] = getrf(x[at])
        return factors, pivots + 1, infos

    @saves("out")
    def vjp(self, grad: Any, out: Any, x: Spec) -> Tensor:
        (factors, pivots, _), (_, m, n) = out, matrix_sizes(x)
        k = pivots._shape[-1]
        # A square block is factored; the parts of U beside it and of L below it follow from that.
        parts = (0, 0, k, k), (0, k, k, n - k), (k, 0, m - k, k)
        square, beside, below = (adjoint(block(factors, *part)) for part in parts)
        to_square, to_beside, to_below = (block(grad[0], *part) for part in parts)
        to_beside = left_divide(square, to_beside, upper=True, unit=True)
        to_below = right_divide(to_below, square, upper=False)
        to_l, to_u = to_square - to_beside @ beside, to_square - below @ to_below
        middle = ops.tril(to_l + ops.triu(square, 1) @ to_l, -1) + ops.triu(to_u @ ops.tril(square))
        to_square = right_divide(left_divide(square, middle, True, unit=True), square, upper=False)
        whole = padded(ops.concat([to_square, to_beside], -1), x.shape)
        whole = whole + padded(to_below, x.shape, before=(k, 0))
        return _permutation(pivots, m, x.dtype) @ whole


class RowOrder(Primitive):
    """The rows in the order that LAPACK's swaps, counted from 1, leave them."""

    def infer(self, pivots: Spec, *, rows: int) -> Spec:
        check_index_dtype(pivots)
        return Spec((*pivots.shape[:-1], rows), dtypes.int64)

    def kernel(self, pivots: Array, *, rows: int) -> Array:
        if ((pivots < 1) | (pivots > rows)).any():
            raise ValueError(f"pivots must be 1 to {rows}, got {pivots.min()} to {pivots.max()}.")
        order = np.broadcast_to(module_of(pivots).arange(rows), (*pivots.shape[:-1], rows)).copy()
        for row in range(pivots.shape[-1]):
            other = pivots[..., row, None] - 1
            moved = np.take_along_axis(order, other, -1)
            np.put_along_axis(order, other, order[..., row, None].copy(), -1)
            order[..., row, None] = moved
        return order


cholesky_op, qr_op, lu_op, row_order_op = Cholesky(), Qr(), Lu(), RowOrder()


def _permutation(pivots: Tensor, rows: Size, dtype: dtypes.DType) -> Tensor:
    return ops.cast(as_row(row_order_op(pivots, rows=rows)) == positions((rows, 1), 0), dtype)


def _check_pivots(factors: Tensor, pivots: Tensor) -> None:
    batch, m, n = matrix_sizes(factors)
    if shapes_differ(pivots._shape, shape := (*batch, dim_min(m, n))):
        raise ValueError(f"expected pivots of shape {list(shape)}, got {list(pivots._shape)}.")


def _unit_lower(x: Tensor, width: Size) -> Tensor:
    height = x._shape[-2]
    return ops.tril(block(x, 0, 0, height, width), -1) + ops.eye(height, width, x.dtype)


@public(method=True)
def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Return a triangular L with ``L @ L.conj().T == x``, or its adjoint, from one triangle."""
    square_size(x := floating(x))
    return ops.clone(adjoint(cholesky_op(adjoint(x)))) if upper else cholesky_op(x)


@public(method=True)
def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Any:
    """Return Q, with orthonormal columns, and an upper triangular R; for mode "r", only R."""
    check_choice("mode", mode, ("reduced", "complete", "r"))
    factors = qr_op(floating(x), mode="reduced" if mode == "r" else mode)
    return factors[1] if mode == "r" else factors


@public(method=True)
def lu(
    x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None
) -> tuple[Tensor, ...]:
    """Return L and U in one matrix, the row swaps counted from 1, and perhaps the zero pivot's."""
    if not pivot:
        raise ValueError("LU without pivoting is not supported. Leave pivot=True.")
    return lu_op(floating(x))[: 3 if get_infos else 2]


@public(method=True)
def lu_unpack(
    x: Tensor,
    y: Tensor,
    unpack_ludata: bool = True,
    unpack_pivots: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return P, L and U from the results of `lu`. Those that are not asked for are empty."""
    _, m, n = matrix_sizes(x)
    p, lower, upper = (ops.zeros([0], x.dtype) for _ in range(3))
    if unpack_pivots:
        _check_pivots(x, y)
        p = _permutation(y, m, x.dtype)
    if unpack_ludata:
        k = dim_min(m, n)
        lower, upper = _unit_lower(x, k), ops.triu(block(x, 0, 0, k, n))
    return p, lower, upper


@public()
def lu_solve(
    b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None
) -> Tensor:
    """Solve ``a @ result = b`` from ``lu(a)``. "T" transposes `a`; "C" also conjugates."""
    check_choice("trans", trans, ("N", "T", "C"))
    b, lu = all_floating(b, lu)
    _check_pivots(lu, pivots)
    p = _permutation(pivots, square_size(lu), lu.dtype)
    if trans == "N":
        return left_divide(lu, left_divide(lu, transposed(p) @ b, False, unit=True), upper=True)
    lu = transposed(lu) if trans == "T" else adjoint(lu)
    return p @ left_divide(lu, left_divide(lu, b, upper=False), True, unit=True)


@public(method=True)
def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor:
    """Return the Q whose reflections LAPACK stores below the diagonal of `x`, scaled by `tau`."""
    x, tau = all_floating(x, tau)
    batch, m, n = matrix_sizes(x)
    if not tau.ndim or shapes_differ(tau._shape[:-1], batch):
        raise ValueError(f"tau needs a vector for each of {list(batch)}, got {list(tau._shape)}.")
    k = tau._shape[-1]
    if violated(m < n) or violated(n < k):
        raise ValueError(f"expected rows >= columns >= reflections, got {m}, {n} and {k}.")
    # All the reflections at once: I - V T V^H, with a triangular T.
    v, scale = _unit_lower(x, k), as_column(tau)
    right = scale * adjoint(block(v, 0, 0, n, k))
    return ops.eye(m, n, x.dtype) - v @ left_divide(scale * (adjoint(v) @ v), right, True, True)


@public(method=True)
def ormqr(
    x: Tensor,
    tau: Tensor,
    y: Tensor,
    left: bool = True,
    transpose: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply `y` by ``householder_product(x, tau)``, or by its adjoint, on either side."""
    q = householder_product(x, tau)
    q = adjoint(q) if transpose else q
    return q @ y if left else y @ q


# Paddle's op types.


@native(stands_for=cholesky_op)
def cholesky_native(x: Tensor, upper: bool = False) -> Tensor:
    return cholesky(x, upper)


@native(results=("Q", "R"), stands_for=qr_op)
def qr_native(x: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    result = qr(x, mode)
    return (ops.zeros([0], x.dtype), result) if isinstance(result, Tensor) else result


@native(
    slots={"pivot": "pivots"}, results=("Out", "Pivots", "Infos"), inplace=True, stands_for=lu_op
)
def lu_native(x: Tensor, pivot: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    factors, pivots, infos = lu(x, pivot, get_infos=True)
    return factors, pivots, infos


@native(slots={"y": "Pivots"}, results=("Pmat", "L", "U"))
def lu_unpack_native(
    x: Tensor, y: Tensor, unpack_ludata: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    return lu_unpack(x, y, unpack_ludata, unpack_pivots)


@native(slots={"b": "b", "lu": "lu", "pivots": "pivots"}, results="out")
def lu_solve_native(b: Tensor, lu: Tensor, pivots: Tensor, trans: str) -> Tensor:
    return lu_solve(b, lu, pivots, trans)
