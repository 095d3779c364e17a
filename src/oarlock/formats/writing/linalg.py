"""Rules for factorizations, systems of equations and Fourier transforms."""

from __future__ import annotations

import contextlib
from typing import Any

from oarlock import ops
from oarlock.compiler.control import while_loop
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.tensors import is_fixed, unfolded
from oarlock.formats.writing.writer import NoCounterpart, pir, rule
from oarlock.ir.sizes import Size, surely
from oarlock.ops.linalg.common import (
    adjoint,
    as_column,
    as_row,
    mirrored,
    padded,
    per_matrix,
    transposed,
)
from oarlock.ops.linalg.factors import lu_unpack_native, row_order_op
from oarlock.ops.linalg.least_squares import pinv_op
from oarlock.ops.linalg.norms import largest
from oarlock.ops.linalg.powers import matrix_exp_op
from oarlock.ops.linalg.solving import (
    solve_native,
    solve_op,
    triangular_solve_native,
    triangular_solve_op,
)
from oarlock.ops.linalg.spectra import (
    eigh_native,
    eigh_op,
    eigvalsh_native,
    eigvalsh_op,
    svd_native,
    svd_op,
)
from oarlock.ops.math.fft import (
    c2c_op,
    c2r_op,
    fft_c2c_native,
    fft_c2r_native,
    fft_r2c_native,
    r2c_op,
)
from oarlock.ops.math.reductions import Axes
from oarlock.ops.math.signal import frame_native, frame_op, overlap_add_native, overlap_add_op
from oarlock.ops.shape.reshape import with_rank
from oarlock.ops.tensor.creation import positions

TAYLOR_TERMS = 18  # of the exponential: enough for float64, at a norm of up to 1


@rule(solve_op)
def _solve(out: Spec, a: Tensor, b: Tensor) -> Tensor:
    """A right-hand side of lower rank would be taken for vectors."""
    return pir(solve_native, with_rank(a, out.ndim), with_rank(b, out.ndim), results=[out])


@rule(triangular_solve_op)
def _triangular_solve(out: Spec, a: Tensor, b: Tensor, *, upper: bool, unit: bool) -> Tensor:
    return pir(triangular_solve_native, a, b, upper=upper, unitriangular=unit, results=[out])


@rule(row_order_op)
def _row_order(out: Spec, pivots: Tensor, *, rows: Size) -> Tensor:
    factors = ops.zeros([*out.shape, pivots._shape[-1]], dtypes.float32)
    permutation = pir(lu_unpack_native, factors, ops.cast(pivots, dtypes.int32))[0]
    return ops.sum(ops.cast(permutation, dtypes.int64) * as_column(ops.arange(rows)), -2)


@rule(svd_op)
def _svd(out: Any, x: Tensor, *, full: bool) -> Any:
    return pir(svd_native, x, full_matrices=full, results=list(out))


@rule(eigh_op)
def _eigh(out: Any, x: Tensor, *, triangle: str) -> Any:
    return pir(eigh_native, x, UPLO=triangle, results=list(out))


@rule(eigvalsh_op)
def _eigvalsh(out: Spec, x: Tensor, *, triangle: str) -> Tensor:
    return pir(eigvalsh_native, x, uplo=triangle)[0]


@rule(pinv_op)
def _pinv(out: Spec, x: Tensor, rcond: Tensor, *, hermitian: bool) -> Tensor:
    x = ops.cast(x, dtypes.widened(x.dtype))
    u, s, vh = svd_op(mirrored(x) if hermitian else x, full=False)
    kept = s > as_column(ops.cast(rcond, s.dtype)) * largest(s, (s.ndim - 1,), keepdim=True)
    return (adjoint(vh) * as_row(ops.where(kept, 1 / s, 0))) @ adjoint(u)


@rule(matrix_exp_op)
def _matrix_exp(out: Spec, x: Tensor) -> Tensor:
    """The series of a matrix that has been halved until it is small, squared as often."""
    x = ops.cast(x, dtypes.complex128 if x.dtype.is_complex else dtypes.float64)
    norm = per_matrix(largest(ops.sum(ops.abs(x), -1), (x.ndim - 2,)))
    finite = ops.isfinite(norm)
    halvings = ops.where(finite & (norm > 1), ops.ceil(ops.log2(norm)), 0)
    x = x * 0.5**halvings
    total = identity = ops.eye(x._shape[-1], dtype=x.dtype)
    for term in range(TAYLOR_TERMS, 0, -1):
        total = identity + x @ total / term
    total, _ = while_loop(
        lambda total, left: ops.any(left > 0),
        lambda total, left: (ops.where(left > 0, total @ total, total), left - 1),
        [total, halvings],
    )
    return ops.where(finite, total, float("nan"))


def _options(out: Spec, axes: Axes, inverse: bool, norm: str) -> dict[str, Any]:
    return {"axes": axes, "normalization": norm, "forward": not inverse, "results": [out]}


@rule(c2c_op)
def _c2c(out: Spec, x: Tensor, **attrs: Any) -> Tensor:
    if x.dtype.is_complex:
        return pir(fft_c2c_native, x, **_options(out, **attrs))
    return pir(fft_r2c_native, x, onesided=False, **_options(out, **attrs))


@rule(r2c_op)
def _r2c(out: Spec, x: Tensor, **attrs: Any) -> Tensor:
    return pir(fft_r2c_native, x, onesided=True, **_options(out, **attrs))


@rule(c2r_op)
def _c2r(out: Spec, x: Tensor, *, size: Size, **attrs: Any) -> Any:
    axis = attrs["axes"][-1]
    if is_fixed([size]) or surely(size == 2 * (x._shape[axis] - 1)):
        size = size if is_fixed([size]) else 0
        return pir(fft_c2r_native, x, last_dim_size=size, **_options(out, **attrs))
    # The size would be an attribute. Each inner term of the half stands for two of the whole.
    at = positions(x._shape, axis)
    whole = padded(ops.where((at > 0) & (2 * at < size), 2 * x, x), out.shape)
    return ops.real(c2c_op(whole, **attrs))


@rule(frame_op)
def _frame(out: Spec, x: Tensor, *, length: Size, hop: int) -> Tensor:
    if is_fixed([length, hop]):
        with contextlib.suppress(NoCounterpart):
            return transposed(pir(frame_native, x, frame_length=length, hop_length=hop))
    return unfolded(out, x, axis=x.ndim - 1, size=length, step=hop)


@rule(overlap_add_op)
def _overlap_add(out: Spec, x: Tensor, *, hop: int) -> Any:
    if not is_fixed([hop]):
        return NotImplemented
    return pir(overlap_add_native, transposed(x), hop_length=hop, results=[out])
