"""What the singular values give for matrices of any rank: pseudo-inverses, fits and low ranks."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import on_gpu
from oarlock.ir.sizes import Size, dim_max, dim_min
from oarlock.ops.define import (
    Array,
    FloatScalar,
    Primitive,
    Spec,
    Tensor,
    check_choice,
    native,
    public,
    violated,
)
from oarlock.ops.linalg.common import (
    adjoint,
    all_floating,
    as_column,
    as_row,
    check_finite,
    matrix_sizes,
    mirrored,
    square_size,
)
from oarlock.ops.linalg.factors import qr
from oarlock.ops.linalg.norms import largest
from oarlock.ops.linalg.spectra import eigvalsh, svd, svdvals
from oarlock.ops.math.clipping import as_number
from oarlock.ops.shape.broadcast import broadcast_op
from oarlock.ops.tensor.casts import floating


class Pinv(Primitive):
    widens = True

    def infer(self, x: Spec, rcond: Spec, *, hermitian: bool) -> Spec:
        batch, m, n = matrix_sizes(x)
        if hermitian:
            square_size(x)
        broadcast_op.infer(rcond, shape=batch)
        return Spec((*batch, n, m), x.dtype)

    def kernel(self, x: Array, rcond: Array, *, hermitian: bool) -> Array:
        check_finite(x)
        return (
            np.linalg.pinv(x, rcond, hermitian)
            if hermitian and not on_gpu(x)
            else np.linalg.pinv(x, rcond)
        )

    def vjp(self, grad: Tensor, out: Tensor, x: Tensor, rcond: Tensor, *, hermitian: bool) -> Any:
        x = mirrored(x) if hermitian else x
        back, flipped = adjoint(out), adjoint(grad)
        left, right = (flipped @ out) @ back, back @ (out @ flipped)
        result = left - x @ (out @ left) + right - (right @ out) @ x - back @ grad @ back
        result = result + _through_dropped_values(flipped, x, rcond)
        return (result + adjoint(result)) * 0.5 if hermitian else result, None


def _through_dropped_values(grad: Tensor, x: Tensor, rcond: Tensor) -> Tensor:
    """What the gradient at constant rank lacks if `rcond` drops values that are not zero."""
    u, s, vh = svd(x)
    top = largest(s, (s.ndim - 1,), keepdim=True)
    kept = s > as_column(rcond) * top
    pairs = as_column(kept) & as_row(~kept & (s > _rounding(x) * top))
    high, low = ops.where(pairs, as_column(s), 1), ops.where(pairs, as_row(s), 0)
    across = low / high / (high * high - low * low)
    direct, turned = across * low / high, adjoint(u) @ grad @ adjoint(vh)
    inner = (direct + adjoint(direct)) * turned + (across + adjoint(across)) * adjoint(turned)
    return u @ inner @ vh


def _rounding(x: Tensor) -> float:
    """The error of a singular value, relative to the largest."""
    return float(np.finfo(dtypes.widened(x.dtype).numpy).eps) * dim_max(*x._shape[-2:])


pinv_op = Pinv()


def _double(value: float | Tensor) -> Tensor:
    if isinstance(value, Tensor):
        return ops.cast(value, dtypes.float64)
    return ops.full([], value, dtypes.float64)


def _rank(values: Tensor, atol: float | Tensor, rtol: float | Tensor) -> Tensor:
    limit = ops.maximum(_double(atol), _double(rtol) * _double(largest(values, (values.ndim - 1,))))
    return ops.sum(_double(values) > as_column(limit), -1)


@public(method=True)
def pinv(
    x: Tensor, rcond: float | Tensor = 1e-15, hermitian: bool = False, name: str | None = None
) -> Tensor:
    """Return the pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    return pinv_op(floating(x), _double(as_number(rcond)), hermitian=bool(hermitian))


@public()
def matrix_rank(
    x: Tensor,
    tol: float | Tensor | None = None,
    hermitian: bool = False,
    atol: float | Tensor | None = None,
    rtol: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Count the singular values above `tol`, or above `atol` and `rtol` times the largest."""
    if tol is not None:
        if atol is not None or rtol is not None:
            raise ValueError("tol cannot be combined with atol or rtol. Pass it as atol.")
        atol, rtol = tol, 0.0
    values = ops.abs(eigvalsh(x)) if hermitian else svdvals(x)
    atol = _double(0.0 if atol is None else atol)
    if rtol is None:
        rtol = ops.where(atol > 0, 0, _double(_rounding(floating(x))))
    return _rank(values, atol, rtol)


@public(method=True)
def lstsq(
    x: Tensor,
    y: Tensor,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the least-squares solution of smallest norm, residuals, rank and singular values.

    `driver` says which of the last three are filled, as with LAPACK's: "gelsy", the default, gives
    the rank, "gels" the residuals of a tall system, and "gelsd" and "gelss" all.
    """
    check_choice("driver", driver, (None, "gels", "gelsy", "gelsd", "gelss"))
    x, y = all_floating(x, y)
    (_, m, n), (_, height, _) = matrix_sizes(x), matrix_sizes(y)
    if violated(m != height):
        raise ValueError(f"x and y need as many rows, got {list(x._shape)} and {list(y._shape)}.")
    real = dtypes.real_of(x.dtype)
    if rcond is None:
        rcond = (1e-15 if real is dtypes.float64 else 1e-7) * dim_max(m, n)
    solution = pinv(x, rcond) @ y
    residuals, rank, values = (ops.zeros([0], dtype) for dtype in (real, dtypes.int64, real))
    if driver not in (None, "gelsy") and m > n:
        misses = x @ solution - y
        residuals = ops.sum(ops.real(misses * ops.conj(misses)), -2)
    if driver != "gels":
        found = svdvals(x)
        rank = ops.cast(_rank(found, 0.0, rcond), dtypes.int32)
        values = found if driver in ("gelsd", "gelss") else values
    return solution, residuals, rank, values


@public(method=True)
def svd_lowrank(
    x: Tensor,
    q: Size | None = None,
    niter: int = 2,
    M: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate U, S and V of ``x - M`` for the `q` largest singular values, from a random start."""
    x = floating(x if M is None else x - M)
    _, m, n = matrix_sizes(x)
    q = dim_min(6, dim_min(m, n)) if q is None else q
    if violated(q < 0) or violated(q > dim_min(m, n)) or niter < 0:
        raise ValueError(f"q must be 0 to {dim_min(m, n)} and niter at least 0, got {q}, {niter}.")
    basis = qr(x @ ops.cast(ops.randn([n, q], dtypes.float32), x.dtype))[0]
    for _ in range(niter):
        basis = qr(x @ qr(adjoint(x) @ basis)[0])[0]
    u, s, vh = svd(adjoint(basis) @ x)
    return basis @ u, s, ops.clone(adjoint(vh))


@public(method=True)
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of the rows less their mean. The columns of V are the principal directions."""
    matrix_sizes(x := floating(x))
    return svd_lowrank(x, q, niter, ops.mean(x, -2, keepdim=True) if center else None)


# Paddle's op types.


@native(results=("Solution", "Residuals", "Rank", "SingularValues"))
def lstsq_native(
    x: Tensor, y: Tensor, rcond: FloatScalar = 0.0, driver: str = "gels"
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return lstsq(x, y, as_number(rcond), driver)


@native()
def matrix_rank_native(
    x: Tensor,
    tol: float = 0.0,
    use_default_tol: bool = True,
    hermitian: bool = False,
    *,
    tol_tensor: Tensor | None = None,
) -> Tensor:
    if tol_tensor is not None:
        return matrix_rank(x, tol_tensor, hermitian)
    return matrix_rank(x, None if use_default_tol else tol, hermitian)


@native(legacy=None)
def matrix_rank_tol_native(
    x: Tensor, atol_tensor: Tensor, use_default_tol: bool = True, hermitian: bool = False
) -> Tensor:
    """As in Paddle, the tensor counts whatever `use_default_tol` says."""
    return matrix_rank(x, atol_tensor, hermitian)


@native(slots={"x": "x", "atol": "atol", "rtol": "rtol"}, results="out")
def matrix_rank_atol_rtol_native(
    x: Tensor, atol: Tensor, rtol: Tensor | None, hermitian: bool = False
) -> Tensor:
    return matrix_rank(x, hermitian=hermitian, atol=atol, rtol=rtol)
