"""Activations and attention over the stored elements of a sparse tensor."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.core.tensor import array_of
from oarlock.ops.define import Tensor, as_axis, public
from oarlock.ops.linalg.common import transposed
from oarlock.ops.nn import activation
from oarlock.ops.nn.softmax import softmax as dense_softmax
from oarlock.ops.sparse.arithmetic import on_values
from oarlock.ops.sparse.kernels import add_rows, largest_rows, take_rows
from oarlock.ops.sparse.products import masked_matmul, matmul
from oarlock.ops.sparse.tensor import by_element, distinct, keys_of
from oarlock.ops.tensor.gradients import detach


@public()
def relu(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `relu` to the stored elements."""
    return on_values(activation.relu, x)


@public()
def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `relu6` to the stored elements."""
    return on_values(activation.relu6, x)


@public()
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Apply `leaky_relu` to the stored elements."""
    return on_values(activation.leaky_relu, x, negative_slope)


@public()
def softmax(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Apply `softmax` to the stored elements along `axis`, as if the others were -inf."""
    x = distinct(x)
    axis, rank = as_axis(axis, x.ndim), len(x._positions)
    if axis >= rank:
        return x._with(dense_softmax(x._values, axis - rank + 1))
    others = keys_of(x._positions * (np.arange(rank) != axis)[:, None], x._shape)
    lines, line = np.unique(others, return_inverse=True)
    largest = largest_rows(detach(x._values), line, len(lines))
    weights = ops.exp(x._values - take_rows(largest, line))
    return x._with(weights / take_rows(add_rows(weights, line, len(lines)), line))


@public()
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attend only to the pairs that `sparse_mask`, of [batch * heads, queries, keys], stores.

    The operands are [batch, heads, length, size]. A zero in `key_padding_mask`, of [batch, keys],
    or in `attn_mask`, of [queries, keys], leaves a pair out. A query with no keys gives zeros.
    """
    shapes = [list(x._shape) for x in (query, key, value)]
    if any(len(shape) != 4 or shape[:2] != shapes[0][:2] for shape in shapes):
        raise ValueError(f"expected three of [batch, heads, length, size], got {shapes}.")
    (batch, heads, queries, size), keys = query._shape, key._shape[2]
    pairs = by_element(distinct(sparse_mask))
    for what, mask, wanted in (
        ("sparse_mask", pairs, (batch * heads, queries, keys)),
        ("key_padding_mask", key_padding_mask, (batch, keys)),
        ("attn_mask", attn_mask, (queries, keys)),
    ):
        if mask is not None and mask._shape != wanted:
            raise ValueError(f"{what} must have shape {list(wanted)}, got {list(mask._shape)}.")
    matrix, row, column = pairs._positions
    kept = np.ones(pairs.nnz(), bool)
    if key_padding_mask is not None:
        kept &= array_of(key_padding_mask)[matrix // heads, column] != 0
    if attn_mask is not None:
        kept &= array_of(attn_mask)[row, column] != 0
    pairs = pairs._with(take_rows(pairs._values, np.flatnonzero(kept)), pairs._positions[:, kept])
    query, key, value = (ops.flatten(x, 0, 1) for x in (query, key, value))
    weights = softmax(masked_matmul(query / math.sqrt(size), transposed(key), pairs))
    return ops.reshape(matmul(weights, value), [batch, heads, queries, value._shape[-1]])
