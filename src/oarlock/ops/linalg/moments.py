"""Covariance and correlation."""

from __future__ import annotations

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Tensor, public
from oarlock.ops.define.checks import require_op
from oarlock.ops.linalg.common import adjoint, as_column, as_row, diagonal_of, transposed
from oarlock.ops.tensor.casts import floating


def _weights(given: Tensor, name: str, x: Tensor) -> Tensor:
    if shapes_differ(given._shape, x._shape[1:]):
        raise ValueError(
            f"{name} needs one weight for each of the {x._shape[1]} observations, "
            f"got shape {list(given._shape)}."
        )
    weights = ops.cast(given, dtypes.real_of(x.dtype))
    return require_op(weights, weights >= 0, message=f"{name} cannot be negative.")


def _covariance(
    x: Tensor, rowvar: bool, ddof: bool, fweights: Tensor | None, aweights: Tensor | None
) -> Tensor:
    """As a matrix, and in at least 32 bits."""
    if x.ndim not in (1, 2):
        raise ValueError(f"expected a vector or a matrix, got shape {list(x._shape)}.")
    x = ops.cast(x, dtypes.widened(dtypes.inexact(x.dtype)))
    x = as_row(x) if x.ndim == 1 else x if rowvar else transposed(x)
    weights = ops.ones(x._shape[1:], dtypes.real_of(x.dtype))
    if fweights is not None:
        weights = _weights(fweights, "fweights", x)
        whole = weights == ops.floor(weights)
        weights = require_op(weights, whole, message="fweights must be whole numbers.")
    lost: Tensor | int = 1
    if aweights is not None:
        aweights = _weights(aweights, "aweights", x)
        weights = weights * aweights
        lost = ops.sum(weights * aweights) / ops.sum(weights)
    total = ops.sum(weights)
    centred = x - ops.sum(x * weights, 1, keepdim=True) / total
    return (centred * weights) @ adjoint(centred) / ops.maximum(total - lost * int(ddof), 0)


def _finished(result: Tensor, x: Tensor) -> Tensor:
    return ops.cast(ops.squeeze(result), floating(x).dtype)


@public(method=True)
def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the covariances of the rows, or of the columns. `fweights` count repeats."""
    return _finished(_covariance(x, rowvar, ddof, fweights, aweights), x)


@public(method=True)
def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Return Pearson's correlations of the rows, or of the columns."""
    covariance = _covariance(x, rowvar, True, None, None)
    spread = ops.sqrt(ops.real(diagonal_of(covariance)))
    result = covariance / as_row(spread) / as_column(spread)
    if not result.dtype.is_complex:  # rounding may have passed the ends
        result = ops.where(ops.abs(result) > 1, ops.sign(result), result)
    return _finished(result, x)
