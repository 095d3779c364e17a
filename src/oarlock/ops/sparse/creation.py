"""Making sparse tensors, from their parts and from dense ones. Every index is checked here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.places import CPU, as_place
from oarlock.core.tensor import array_of
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    DType,
    DTypeLike,
    PlaceLike,
    ShapeLike,
    Tensor,
    as_dtype,
    as_int,
    as_shape,
    method,
    public,
)
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.define.checks import OutOfRangeError
from oarlock.ops.sparse.tensor import SparseTensor, check_on_host, distinct, positions_of, values_at
from oarlock.ops.tensor.gradients import detach


def _read_index(data: Any, name: str, ndim: int) -> tuple[Array, DType]:
    array = array_of(data) if isinstance(data, Tensor) else np.asarray(data)
    if array.size and array.dtype.kind not in "iu":
        raise ArgumentTypeError(f"{name} must be integers, got {array.dtype}.")
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} axes, got shape {list(array.shape)}.")
    return array.astype(np.int64), dtypes.int32 if array.dtype == np.int32 else dtypes.int64


def _read_values(data: Any, dtype: DTypeLike | None, stop_gradient: bool) -> Tensor:
    if not isinstance(data, Tensor):
        return ops.to_tensor(data, dtype, CPU, stop_gradient)
    if not stop_gradient:
        data.stop_gradient = False  # as in Paddle, the caller's tensor gets the gradient
    values = data if dtype is None else ops.cast(data, dtype)
    return detach(values) if stop_gradient else values


def _check(positions: Array, values: Tensor, shape: Sequence[int]) -> None:
    sparse_dim, count = positions.shape
    if not 0 < sparse_dim <= len(shape) or values._shape != (count, *shape[sparse_dim:]):
        raise ValueError(
            f"{count} positions along {sparse_dim} axes and values of shape {list(values._shape)} "
            f"do not make a tensor of shape {list(shape)}. Give one value for each position."
        )
    for axis, (along, size) in enumerate(zip(positions, shape)):
        if (bad := along[(along < 0) | (along >= size)]).size:
            raise OutOfRangeError(f"index {bad[0]} is out of range for axis {axis} of size {size}.")


@public()
def sparse_coo_tensor(
    indices: Any,
    values: Any,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Store `values` at the columns of `indices`. The default shape is the least that holds them.

    >>> paddle.sparse.sparse_coo_tensor([[0, 1], [2, 0]], [5, 7]).to_dense().tolist()
    [[0, 0, 5], [7, 0, 0]]
    """
    check_on_host(as_place(place or CPU))
    positions, index_dtype = _read_index(indices, "indices", 2)
    values = _read_values(values, dtype, stop_gradient)
    if shape is None:
        shape = [*(positions.max(1, initial=-1) + 1).tolist(), *values._shape[1:]]
    _check(positions, values, sizes := fixed_shape(as_shape(shape)))
    return SparseTensor(positions, values, sizes, False, index_dtype)


@public()
def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Store `values` by rows: row i has the `cols` from ``crows[i]`` up to ``crows[i + 1]``.

    A batch of matrices lists one after another, and the `crows` of each start at 0.
    """
    check_on_host(as_place(place or CPU))
    starts, index_dtype = _read_index(crows, "crows", 1)
    columns, _ = _read_index(cols, "cols", 1)
    values = _read_values(values, dtype, stop_gradient)
    if shape is None:
        count = 1 + int((np.diff(starts) < 0).sum())
        shape = [*[count] * (count > 1), len(starts) // count - 1, int(columns.max(initial=-1)) + 1]
    if len(sizes := fixed_shape(as_shape(shape))) not in (2, 3):
        raise ValueError(f"CSR holds 2 or 3 axes, got shape {list(sizes)}. Use COO.")
    batches, rows = math.prod(sizes[:-2]), sizes[-2]
    if len(starts) != batches * (rows + 1):
        raise ValueError(
            f"the shape {list(sizes)} needs {batches * (rows + 1)} crows, got {len(starts)}."
        )
    starts = starts.reshape(batches, rows + 1)
    counts = np.diff(starts).ravel()
    inside = ((starts >= 0) & (starts <= len(columns))).all()
    if not inside or starts[:, 0].any() or (counts < 0).any() or counts.sum() != len(columns):
        raise ValueError(
            f"the crows of each matrix must rise from 0 to its number of cols, {len(columns)} in "
            f"all, got {starts}."
        )
    owners = np.repeat(np.arange(len(counts)), counts)
    positions = np.vstack([positions_of(owners, sizes[:-1]), columns])
    _check(positions, values, sizes)
    return SparseTensor(positions, values, sizes, True, index_dtype)


def restore_sparse(
    positions: Array, values: Array, shape: Any, csr: bool, index_dtype: str, stop_gradient: bool
) -> Tensor:
    """Pickles and checkpoints name this function, so its path and arguments must stay."""
    x: Any = sparse_coo_tensor(positions, values, shape)
    x._index_dtype = as_dtype(index_dtype)
    if csr:
        in_rows = (np.diff(x._keys // (x._shape[-1] or 1)) >= 0).all()
        x = x._laid_out(csr=True) if in_rows else x.to_sparse_csr()
    x.stop_gradient = stop_gradient
    return x


@public()
def mask_as(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return the elements of `x` at the positions that the sparse `mask` stores."""
    pattern = distinct(mask)
    return pattern._with(values_at(x, pattern))


@method
def to_sparse_coo(self: Tensor, sparse_dim: IntLike | None = None) -> Tensor:
    """Store the slices of the first `sparse_dim` axes, or the elements, that are not all zero."""
    sparse_dim = self.ndim if sparse_dim is None else as_int(sparse_dim, "sparse_dim")
    if not 0 < sparse_dim <= self.ndim:
        raise ValueError(
            f"to_sparse_coo: sparse_dim must be from 1 to {self.ndim}, got {sparse_dim}."
        )
    stored = (array_of(self) != 0).any(tuple(range(sparse_dim, self.ndim)))
    pattern = SparseTensor(np.array(np.nonzero(stored), np.int64), self, self._shape)
    return pattern._with(values_at(self, pattern))


@method
def to_sparse_csr(self: Tensor) -> Tensor:
    """Store the elements of a matrix, or of a batch of them, that are not zero."""
    return to_sparse_coo(self).to_sparse_csr()


@method
def to_dense(self: Tensor) -> Tensor:
    """Return this tensor, which is dense already."""
    return self


@method
def sparse_dim(self: Tensor) -> int:
    """Return the number of axes that have indices, which is 0."""
    return 0


@method
def dense_dim(self: Tensor) -> int:
    """Return the number of axes that are stored whole, which is all."""
    return self.ndim


def _only_sparse(name: str) -> None:
    def refuse(self: Tensor, /) -> NoReturn:
        raise ArgumentTypeError(f"{name}: this tensor is dense. Convert it with to_sparse_coo.")

    refuse.__name__, refuse.__doc__ = name, getattr(SparseTensor, name).__doc__
    method(refuse)


for _name in ("values", "indices", "crows", "cols", "nnz", "coalesce", "is_coalesced"):
    _only_sparse(_name)
