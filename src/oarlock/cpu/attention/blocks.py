"""Attention by blocks of queries, so that its memory grows with the length and not its square.

Unless the fused kernel suits, each block is the op's own body, whose steps all have tuned kernels.
A causal block leaves out the keys that none of its queries can see.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dispatch import kernel_context
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.attention import backward, few_queries, forward
from oarlock.cpu.binding import bind
from oarlock.cpu.gemm.strips import tile_for
from oarlock.cpu.kernels.copying import contiguous_rows, copy_into, row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.selection import is_single_or_half, tuned
from oarlock.ops.nn.attention import attention_grad_op, attention_op, plain_attention_op

SCORES = 1 << 20  # elements in a block
MIN_QUERIES = 96  # fewer would not repay packing the keys


def _blocks(
    q: ArraySpec, k: ArraySpec, bias: Sequence[Array], attrs: dict[str, Any]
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


def _fits_one_block(q: ArraySpec, k: ArraySpec) -> bool:
    return q.shape[0] * q.shape[1] * q.shape[2] * k.shape[2] <= SCORES


def _fused(
    q: ArraySpec,
    k: ArraySpec,
    v: ArraySpec,
    bias: Sequence[ArraySpec],
    scale: float,
    causal_from: int | None,
) -> Kernel | None:
    specs, reach = (q, k, v, *bias), k.shape[2] if causal_from is None else causal_from
    plain = all(x.dtype is dtypes.float32 and x.size for x in specs) and reach >= 0
    fits = max(q.shape[3], v.shape[3]) <= forward.MAX_SIZE
    if not (plain and fits and all(x.shape[3] == k.shape[2] for x in bias)):
        return None
    result, full = ArraySpec((*q.shape[:3], v.shape[3]), q.dtype), (*q.shape[:3], k.shape[2])
    run = bind(forward.attend(len(bias), bool(bias)), [result], [float(scale), reach])
    return lambda *arrays: run(
        *arrays[:3], *[np.broadcast_to(row_major(x), full) for x in arrays[3:]]
    )


def _decoding(
    specs: Sequence[ArraySpec], scale: float, causal_from: int | None, blind_gets_zeros: bool
) -> Kernel | None:
    (q, k, v, *bias), (batch, heads, length, _) = specs, specs[0].shape
    keys, dtype = k.shape[2], q.dtype
    reach = keys if causal_from is None else causal_from
    plain = is_single_or_half(dtype) and all(x.dtype is dtype for x in specs)
    if not (plain and all(x.size for x in specs) and reach >= 0):
        return None
    if length > few_queries.MAX_QUERIES or any(x.shape[3] != keys for x in bias):
        return None
    rows = min(heads // k.shape[1] * length, few_queries.TOGETHER)
    function = few_queries.attend(dtype, len(bias), blind_gets_zeros, rows)
    new = allocator((batch, heads, length, v.shape[3]), dtype)

    def run(*arrays: Array) -> Array:
        operands = [*map(contiguous_rows, arrays)]
        added = [np.broadcast_to(x, (batch, heads, length, keys)) for x in operands[3:]]
        function(out := new(), *operands[:3], *added, float(scale), reach)
        return out

    return run


@tuned(attention_op)
def attention(
    q: ArraySpec, k: ArraySpec, v: ArraySpec, *bias: ArraySpec, **attrs: Any
) -> Kernel | None:
    if decoding := _decoding((q, k, v, *bias), **attrs, blind_gets_zeros=bool(bias)):
        return decoding
    if fused := _fused(q, k, v, bias, **attrs):
        return fused
    if q.dtype.is_half or _fits_one_block(q, k):
        return None
    new = allocator((*q.shape[:3], v.shape[3]), q.dtype)

    def run(queries: Array, keys: Array, values: Array, *biases: Array) -> Array:
        out = new()
        for rows, seen, parts, own in _blocks(q, k, biases, attrs):
            body = attention_op.reference((), own, None)
            copy_into(out[rows], body(queries[rows], keys[seen], values[seen], *parts))
        return out

    return run


@tuned(plain_attention_op)
def plain_attention(
    q: ArraySpec, k: ArraySpec, v: ArraySpec, *biases: ArraySpec, scale: float
) -> Kernel | None:
    """The result lies with its heads side by side, as the next layer reads it."""
    (batch, heads, length, size), keys, width = q.shape, k.shape[2], v.shape[3]
    full = batch, heads, length, keys
    if not (q.shape[:2] == k.shape[:2] == v.shape[:2] and (size, keys) == (k.shape[3], v.shape[2])):
        return None
    if any(x.shape[3] != keys or np.broadcast_shapes(x.shape, full) != full for x in biases):
        return None
    if decoding := _decoding((q, k, v, *biases), scale, None, blind_gets_zeros=False):
        return decoding
    if not all(x.dtype is dtypes.float32 and x.size for x in (q, k, v, *biases)):
        return None
    if max(size, width) > forward.MAX_SIZE:
        return None
    function = forward.attend(len(biases), False)
    new = allocator((batch, length, heads, width), q.dtype)

    def run(*arrays: Array) -> Array:
        added = [np.broadcast_to(row_major(x), full) for x in arrays[3:]]
        function(out := new().swapaxes(1, 2), *arrays[:3], *added, float(scale), keys)
        return out

    return run


def _fused_gradient(
    q: ArraySpec,
    k: ArraySpec,
    v: ArraySpec,
    bias: Sequence[ArraySpec],
    scale: float,
    causal_from: int | None,
) -> Kernel | None:
    keys, size = k.shape[2:]
    reach, full = keys if causal_from is None else causal_from, (*q.shape[:3], keys)
    plain = all(x.dtype is dtypes.float32 and x.size for x in (q, k, v, *bias)) and reach >= 0
    fits = v.shape[3] == size and all(x.shape[3] == keys for x in bias)
    if not (plain and fits and backward.suits(keys, size)):
        return None
    function = backward.attend_backward(bool(bias), *tile_for(size))
    news = [allocator(x.shape, x.dtype) for x in (q, k, v)]

    def run(*arrays: Array) -> tuple[Array, ...]:
        results = tuple(new() for new in news)
        heads = [x if x.strides[3] == x.itemsize else row_major(x) for x in arrays[:4]]
        biases = [np.broadcast_to(row_major(x), full) for x in arrays[4:]]
        function(*results, *heads, *biases, float(scale), reach)
        return results

    return run


@tuned(attention_grad_op)
def attention_grad(
    grad: ArraySpec, q: ArraySpec, k: ArraySpec, v: ArraySpec, *bias: ArraySpec, **attrs: Any
) -> Kernel | None:
    if fused := _fused_gradient(q, k, v, bias, **attrs):
        return fused
    if q.dtype.is_half or _fits_one_block(q, k):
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
