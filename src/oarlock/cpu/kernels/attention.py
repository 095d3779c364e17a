"""Attention by blocks of queries, so that its memory grows with the length and not its square.

Each block is the op's own body, whose steps all have tuned kernels. A causal block leaves out the
keys that none of its queries can see.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core.backend import Kernel
from oarlock.core.op import kernel_context
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.copying import copy_into
from oarlock.cpu.kernels.selection import tuned
from oarlock.cpu.memory import allocator
from oarlock.ops.nn.attention import attention_grad_op, attention_op

SCORES = 1 << 20  # elements in a block
MIN_QUERIES = 96  # fewer would not repay packing the keys


def _blocks(
    q: Spec, k: Spec, bias: Sequence[Array], attrs: dict[str, Any]
) -> Iterator[tuple[Any, Any, list[Array], dict[str, Any]]]:
    """For each block: the index of its queries and of its keys, its bias and its attributes."""
    (batch, heads, length, _), keys, causal = q.shape, k.shape[2], attrs["causal_from"]
    rows = min(length, max(MIN_QUERIES, SCORES // (heads * keys)))
    samples = max(1, SCORES // (heads * rows * keys))
    for first in range(0, batch, samples):
        for top in range(0, length, rows):
            seen = keys if causal is None else max(1, causal + top + rows)
            index = slice(first, first + samples), slice(None), slice(top, top + rows), slice(seen)
            parts = [
                x[*[i if n > 1 else slice(None) for i, n in zip(index, x.shape)]] for x in bias
            ]
            own = attrs | {"causal_from": None if causal is None else causal + top}
            yield index[:3], (*index[:2], index[3]), parts, own


def _fits_one_block(q: Spec, k: Spec) -> bool:
    return q.shape[0] * q.shape[1] * q.shape[2] * k.shape[2] <= SCORES


@tuned("attention")
def attention(q: Spec, k: Spec, v: Spec, *bias: Spec, **attrs: Any) -> Kernel | None:
    if _fits_one_block(q, k):
        return None
    new = allocator((*q.shape[:3], v.shape[3]), q.dtype)

    def run(queries: Array, keys: Array, values: Array, *biases: Array) -> Array:
        out = new()
        for rows, seen, parts, own in _blocks(q, k, biases, attrs):
            body = attention_op.reference((), own, None)
            copy_into(out[rows], body(queries[rows], keys[seen], values[seen], *parts))
        return out

    return run


@tuned("attention_grad")
def attention_grad(
    grad: Spec, q: Spec, k: Spec, v: Spec, *bias: Spec, **attrs: Any
) -> Kernel | None:
    if _fits_one_block(q, k):
        return None

    def run(grads: Array, queries: Array, keys: Array, values: Array, *biases: Array) -> Any:
        to_q = np.empty(q.shape, queries.dtype)
        to_k, to_v = (np.zeros(x.shape, np.promote_types(keys.dtype, np.float32)) for x in (k, v))
        for rows, seen, parts, own in _blocks(q, k, biases, attrs):
            body = attention_grad_op.reference((), own, None)
            to_q[rows], *found = body(grads[rows], queries[rows], keys[seen], values[seen], *parts)
            to_k[seen] += found[0]
            to_v[seen] += found[1]
        return to_q, *(x.astype(keys.dtype, copy=False) for x in (to_k, to_v))

    return lambda *arrays: kernel_context.copy().run(run, *arrays)
