"""Attention in which each query sees the keys that a sparse matrix lists for it."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Tensor, public
from oarlock.ops.define.checks import checked_ids_op, require_op
from oarlock.ops.tensor.gradients import detach


@public()
def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return attention of [batch, heads, length, size] over the pairs that a CSR pattern lists.

    The offsets are [batch, heads, length + 1] and the columns [batch, heads, pairs]. Zeros in the
    masks, [batch, length] and [length, length], hide more pairs. Work is linear in the pairs.
    """
    offsets, columns = sparse_csr_offset, sparse_csr_columns
    if (
        query.ndim != 4
        or any(shapes_differ(x._shape[:-1], query._shape[:3]) for x in (key, value))
        or shapes_differ(offsets._shape, (*query._shape[:2], query._shape[2] + 1))
        or shapes_differ(columns._shape[:-1], query._shape[:2])
    ):
        shapes = [list(x._shape) for x in (query, key, value, offsets, columns)]
        raise ValueError(
            "expected three tensors of [batch, heads, length, size], offsets of [batch, heads, "
            f"length + 1] and columns of [batch, heads, pairs], got {shapes}."
        )
    batch, heads, length, size = query._shape
    rises = ops.all(offsets[..., :-1] <= offsets[..., 1:], -1)
    fits = rises & (offsets[..., 0] == 0) & (offsets[..., -1] <= columns._shape[2])
    message = "each head's offsets must rise from 0 to at most its number of columns."
    offsets = require_op(offsets, fits, message=message)
    pairs = ops.expand(ops.arange(columns._shape[2]), columns._shape)
    rows = ops.searchsorted(ops.cast(offsets, dtypes.int64), pairs, right=True) - 1
    seen = rows < length  # a head may have fewer pairs than there is room for
    rows = ops.where(seen, rows, 0)
    columns = checked_ids_op(ops.where(seen, columns, 0), count=length, what="column")
    if key_padding_mask is not None:
        offered = ops.take_along_axis(key_padding_mask != 0, ops.flatten(columns, 1), 1)
        seen = seen & ops.reshape(offered, columns._shape)
    if attn_mask is not None:
        seen = seen & ops.take(attn_mask != 0, rows * length + columns)

    # From here on, rows are counted through the whole batch.
    starts = ops.reshape(ops.arange(batch * heads) * length, [batch, heads, 1])
    rows, columns, seen = (ops.ravel(x) for x in (rows + starts, columns + starts, seen))
    wide = dtypes.widened(query.dtype)
    q, k, v = (ops.cast(ops.flatten(x, 0, 2), wide) for x in (query, key, value))
    scores = ops.sum(ops.gather(q, rows) * ops.gather(k, columns), 1) * size**-0.5
    zeros = ops.zeros(q._shape[:1], wide)
    hidden = detach(ops.where(seen, scores, -math.inf))
    peaks = ops.put_along_axis(zeros - math.inf, rows, hidden, 0, "amax")
    weights = ops.exp(ops.where(seen, scores - ops.gather(peaks, rows), -math.inf))
    totals = ops.index_add(zeros, rows, 0, weights)
    weights = weights / ops.gather(ops.where(totals == 0, 1, totals), rows)
    mixed = ops.unsqueeze(weights, 1) * ops.gather(v, columns)
    result = ops.index_add(ops.zeros_like(v), rows, 0, mixed)
    return ops.cast(ops.reshape(result, value._shape), query.dtype)
