"""The two products that sparse ops are built on. Each is the other's gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.places import CPU, on
from oarlock.ops.define import Array, Primitive, Spec, Tensor, saves
from oarlock.ops.index.gather import gather_op, slice_indices
from oarlock.ops.index.scatter import put_along_axis_op

BLOCK = 1 << 16  # elements gathered at a time, so that they stay in the cache


class SparseProduct(Primitive):
    """The matrix of `count` rows that holds `values` at `rows` and `columns`, times `dense`."""

    widens = True

    def infer(self, rows: Spec, columns: Spec, values: Spec, dense: Spec, *, count: int) -> Spec:
        return Spec((count, dense.shape[1]), dense.dtype)

    def kernel(
        self, rows: Array, columns: Array, values: Array, dense: Array, *, count: int
    ) -> Array:
        from scipy.sparse import csr_array

        return csr_array((values, (rows, columns)), (count, len(dense))) @ dense

    @saves("rows", "columns", "values", "dense")
    def vjp(
        self,
        grad: Tensor,
        out: Spec,
        rows: Tensor,
        columns: Tensor,
        values: Tensor,
        dense: Tensor,
        *,
        count: int,
    ) -> Any:
        return (
            None,
            None,
            lambda: sampled_product_op(rows, columns, grad, ops.conj(dense)),
            lambda: sparse_product_op(columns, rows, ops.conj(values), grad, count=dense._shape[0]),
        )


class SampledProduct(Primitive):
    """The elements of ``x @ y.T`` at `rows` and `columns`."""

    widens = True

    def infer(self, rows: Spec, columns: Spec, x: Spec, y: Spec) -> Spec:
        return Spec(rows.shape, x.dtype)

    def kernel(self, rows: Array, columns: Array, x: Array, y: Array) -> Array:
        x, y = np.ascontiguousarray(x), np.ascontiguousarray(y)
        result, step = np.empty(len(rows), x.dtype), BLOCK // (x.shape[1] or 1) + 1
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            result[part] = np.einsum("ij,ij->i", x.take(rows[part], 0), y.take(columns[part], 0))
        return result

    @saves("rows", "columns", "x", "y")
    def vjp(
        self, grad: Tensor, out: Spec, rows: Tensor, columns: Tensor, x: Tensor, y: Tensor
    ) -> Any:
        return (
            None,
            None,
            lambda: sparse_product_op(rows, columns, grad, ops.conj(y), count=x._shape[0]),
            lambda: sparse_product_op(columns, rows, grad, ops.conj(x), count=y._shape[0]),
        )


sparse_product_op, sampled_product_op = SparseProduct(), SampledProduct()


def take_rows(values: Tensor, index: Array) -> Tensor:
    return gather_op(values, ops.to_tensor(index, place=values._place), axis=0)


def add_rows(values: Tensor, index: Array, count: int) -> Tensor:
    """`count` rows, each the sum of the rows of `values` that `index` sends to it."""
    size, *rest = values._shape
    flat = ops.reshape(values, [size, math.prod(rest)])
    with on(CPU):
        parts = ops.to_tensor(index), ops.arange(size), ops.ones([size], values.dtype)
    sums = sparse_product_op(*parts, flat, count=count)
    return ops.reshape(sums, [count, *rest])


def largest_rows(values: Tensor, index: Array, count: int) -> Tensor:
    """As `add_rows`, with the maximum. Every row must be sent something."""
    start = ops.zeros([count, *values._shape[1:]], values.dtype)
    spread = slice_indices(ops.to_tensor(index), values._shape, 0)
    return put_along_axis_op(start, spread, values, axis=0, reduce="amax", include_self=False)
