"""Matrix products with a sparse operand or result. A batch is one block-diagonal matrix."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import Shape, fixed_shape
from oarlock.ops.define import Array, Tensor, public
from oarlock.ops.linalg.common import adjoint, transposed
from oarlock.ops.linalg.factors import qr
from oarlock.ops.linalg.matmul import scaled_sum
from oarlock.ops.linalg.spectra import svd
from oarlock.ops.sparse import arithmetic, shaping
from oarlock.ops.sparse.kernels import sampled_product_op, sparse_product_op, take_rows
from oarlock.ops.sparse.tensor import (
    SparseTensor,
    by_element,
    check_same_shape,
    distinct,
    keys_of,
    sparse_operand,
)
from oarlock.ops.tensor.casts import floating


def _result_shape(x: Tensor, y: Tensor) -> Shape:
    """Checks the operands too. `y` has the batch of `x`, or none."""
    a, b = x._shape, y._shape
    if min(len(a), len(b)) < 2 or a[-1] != b[-2] or b[:-2] not in ((), a[:-2]):
        raise ValueError(
            f"expected shapes [*, m, k] and [*, k, n] or [k, n], got {list(a)} and {list(b)}."
        )
    return (*a[:-1], b[-1])


def _rows(x: SparseTensor) -> Array:
    return keys_of(x._positions[:-1], x._shape)


def _columns(x: SparseTensor, batched: bool) -> Array:
    batch = keys_of(x._positions[:-2], x._shape) if batched else 0
    return batch * x._shape[-1] + x._positions[-1]


def _stacked(x: Tensor, dtype: dtypes.DType) -> Tensor:
    return ops.cast(ops.reshape(x, [math.prod(x._shape[:-1]), x._shape[-1]]), dtype)


def _flipped(x: Tensor) -> Tensor:
    return shaping.transpose(x.to_sparse_coo(), [*range(x.ndim - 2), -1, -2])


def _sparse_times_sparse(x: SparseTensor, y: SparseTensor, shape: Shape) -> Tensor:
    y = y.coalesce()
    rows, wanted = _rows(y), _columns(x, y.ndim > 2)
    starts = np.searchsorted(rows, wanted)
    counts = np.searchsorted(rows, wanted, "right") - starts
    left = np.repeat(np.arange(x.nnz()), counts)
    right = np.arange(len(left)) + (starts + counts - counts.cumsum())[left]
    positions = np.vstack([x._positions[:-1, left], y._positions[-1, right]])
    terms = take_rows(x._values, left) * take_rows(y._values, right)
    return x._with(terms, positions, shape).coalesce()


@public()
def matmul(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Multiply matrices of which at least one is sparse. The result is sparse if both are."""
    shape = _result_shape(x, y)
    if isinstance(y, SparseTensor) and not isinstance(x, SparseTensor):
        rows = x if y.ndim > 2 else _stacked(x, x.dtype)
        return ops.reshape(ops.clone(transposed(matmul(_flipped(y), transposed(rows)))), shape)
    x = by_element(sparse_operand(x))
    if isinstance(y, SparseTensor):
        return _sparse_times_sparse(x, by_element(y), shape)
    dtype = dtypes.promote(x.dtype, y.dtype)
    places = ops.to_tensor(_rows(x)), ops.to_tensor(_columns(x, y.ndim > 2))
    operands = ops.cast(x._values, dtype), _stacked(y, dtype)
    return ops.reshape(sparse_product_op(*places, *operands, count=math.prod(shape[:-1])), shape)


@public()
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """Multiply a sparse matrix by a dense vector."""
    if vec.ndim != 1:
        raise ValueError(f"vec must have one axis, got shape {list(vec._shape)}.")
    return ops.squeeze(matmul(x, ops.unsqueeze(vec, 1)), -1)


@public()
def masked_matmul(x: Tensor, y: Tensor, mask: Tensor, name: str | None = None) -> SparseTensor:
    """Compute the product of dense `x` and `y` only at the positions that `mask` stores."""
    mask = by_element(distinct(mask))
    if (shape := _result_shape(x, y)) != mask._shape:
        raise ValueError(f"the mask must have shape {list(shape)}, got {list(mask._shape)}.")
    dtype = dtypes.promote(x.dtype, y.dtype)
    places = ops.to_tensor(_rows(mask)), ops.to_tensor(_columns(mask, y.ndim > 2))
    operands = _stacked(x, dtype), _stacked(transposed(y), dtype)
    return mask._with(sampled_product_op(*places, *operands))


@public()
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * matmul(x, y)``, which is sparse if all three are."""
    product = matmul(x, y)
    if isinstance(input, SparseTensor):
        check_same_shape(input, product)
        if isinstance(product, SparseTensor):
            return arithmetic.add(input * beta, product * alpha)
    return scaled_sum(input.to_dense(), product.to_dense(), beta, alpha)


@public()
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate U, S and V for the `q` principal directions of a sparse matrix's rows."""
    if sparse_operand(x).ndim != 2:
        raise ValueError(f"expected a matrix, got shape {list(x._shape)}.")
    m, n = fixed_shape(x._shape)
    q = min(6, m, n) if q is None else q
    if not 0 <= q <= min(m, n) or niter < 0:
        raise ValueError(f"q must be 0 to {min(m, n)} and niter at least 0, got {q}, {niter}.")
    x = arithmetic.on_values(floating, x)
    back = _flipped(arithmetic.on_values(ops.conj, x))

    def centred(columns: Tensor) -> Tensor:  # centring `x` itself would fill it
        return columns - ops.mean(columns, 0, keepdim=True) if center else columns

    basis = ops.cast(ops.randn([n, q], dtypes.float32), x.dtype)
    for step in range(niter + 1):
        basis = qr(centred(matmul(x, basis)))[0]
        if step < niter:
            basis = qr(matmul(back, centred(basis)))[0]
    u, s, vh = svd(adjoint(matmul(back, centred(basis))))
    return basis @ u, s, ops.clone(adjoint(vh))


def _operator(x: Tensor, y: Tensor) -> Tensor:
    return mv(x, y) if y.ndim == 1 else matmul(x, y)


for _name, _product in {"matmul": _operator, "rmatmul": lambda y, x: matmul(x, y)}.items():
    setattr(SparseTensor, f"__{_name}__", _product)
