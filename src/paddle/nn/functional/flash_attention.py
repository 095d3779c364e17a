"""Attention under FlashAttention's signatures, on [batch, length, heads, size].

A causal mask is aligned at the last query and key. Most functions return a pair: the output, and
the attention weights or None.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor, as_ints, surely, violated
from oarlock.ops.nn.attention import attend, attention_weights, scaled_dot_product_attention
from oarlock.ops.nn.dropout import dropout as drop
from oarlock.ops.shape.slice import along
from oarlock.ops.shape.transpose import swap_axes
from oarlock.ops.tensor.creation import positions

__all__ = [
    "flash_attention",
    "flash_attn_qkvpacked",
    "flash_attn_unpadded",
    "flashmask_attention",
    "scaled_dot_product_attention",
    "sdp_kernel",
]

Attended = tuple[Tensor, Tensor | None]


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise NotImplementedError(f"{name} is not supported. Leave it out.")


def _attend(
    xs: Any, seen: Tensor | None, rate: float, causal: bool, scale: float | None, show: bool
) -> Attended:
    if any(x.ndim != 4 for x in xs):
        shapes = [list(x._shape) for x in xs]
        raise ValueError(f"expected tensors of [batch, length, heads, size], got {shapes}.")
    q, k, v = (swap_axes(x, 1, 2) for x in xs)
    grid = q._shape[2], k._shape[2]
    causal_from = grid[1] - grid[0] if causal else None
    if causal and not (type(causal_from) is int and causal_from >= 0):  # a query may see no key
        past = positions(grid, 1) <= positions(grid, 0) + causal_from
        seen, causal_from = past if seen is None else seen & past, None
    if not show:
        return ops.clone(swap_axes(attend(q, k, v, seen, rate, causal_from, scale), 1, 2)), None
    if not surely(q._shape[1] == k._shape[1]):
        k, v = (ops.repeat_interleave(x, q._shape[1] // k._shape[1], 1) for x in (k, v))
    bias = [] if seen is None else [ops.cast(ops.where(seen, 0.0, -math.inf), q.dtype)]
    scale = q._shape[3] ** -0.5 if scale is None else scale
    weights = drop(attention_weights(q, k, *bias, scale=scale, causal_from=causal_from), rate)
    return ops.clone(swap_axes(ops.matmul(weights, v), 1, 2)), weights


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> Attended:
    """Return ``softmax(scale * query @ key.T) @ value``, and with `return_softmax` the weights."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    rate = dropout if training else 0.0
    return _attend((query, key, value), None, rate, causal, softmax_scale, return_softmax)


def _unpacked(qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From [..., groups + 2, key heads, size], where the last two are the key and the value."""
    if qkv.ndim < 4 or surely(qkv._shape[-3] < 3):
        raise ValueError(f"expected [..., groups + 2, heads, size], got {list(qkv._shape)}.")
    axis, groups = qkv.ndim - 3, qkv._shape[-3] - 2
    query = ops.flatten(swap_axes(along(qkv, axis, (0, groups, 1)), -3, -2), -3, -2)
    return query, along(qkv, axis, groups), along(qkv, axis, groups + 1)


def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> Attended:
    """`flash_attention` of [batch, length, groups + 2, key heads, size]: queries, key, value."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    return flash_attention(*_unpacked(qkv), dropout, causal, return_softmax, training=training)


def _spans(offsets: Tensor, total: int) -> list[tuple[int, int, int]]:
    ends = list(as_ints(offsets, "each offset"))
    if len(ends) < 2 or ends[0] != 0 or ends != sorted(ends) or violated(ends[-1] > total):
        raise ValueError(f"cumulative lengths must rise from 0 to at most {total}, got {ends}.")
    return [(start, stop - start, 1) for start, stop in itertools.pairwise(ends)]


def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float | None,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> Attended:
    """`flash_attention` of sequences laid end to end in [total, heads, size], at these offsets."""
    _refuse(return_softmax=return_softmax, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    asking, offered = _spans(cu_seqlens_q, query._shape[0]), _spans(cu_seqlens_k, key._shape[0])
    if len(asking) != len(offered):
        raise ValueError(f"{len(asking)} sequences of queries meet {len(offered)} of keys.")
    parts = []
    for own, other in zip(asking, offered):
        xs = along(query, 0, own), along(key, 0, other), along(value, 0, other)
        batch = [ops.unsqueeze(x, 0) for x in xs]
        parts.append(_attend(batch, None, dropout if training else 0.0, causal, scale, False)[0])
    rest = query._shape[0] - sum(size for _, size, _ in asking)
    parts.append(ops.zeros((1, rest, *parts[0]._shape[2:]), parts[0].dtype))
    return ops.squeeze(ops.concat(parts, 1), 0), None


def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: int | tuple[int, int] | None = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Tensor | None = None,
) -> Tensor:
    """Return attention where each key is hidden from ranges of queries, or outside a window.

    The bounds are [batch, heads, keys, n]. If causal they are a start, or a start and an end.
    Otherwise they are a start and another range's end, or both starts and ends.
    """
    _refuse(return_softmax_lse=return_softmax_lse, return_seed_offset=return_seed_offset)
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name, block_mask=block_mask)
    grid, seen = (query._shape[1], key._shape[1]), None
    rows, bounds = positions(grid, 0), startend_row_indices
    if window_size is not None:
        if bounds is not None:
            raise ValueError("pass window_size or startend_row_indices, but not both.")
        before, after = (window_size,) * 2 if isinstance(window_size, int) else window_size
        ahead = positions(grid, 1) - rows
        seen = (ahead >= -before) & (ahead <= after)
    elif bounds is not None:
        counts = (1, 2) if causal else (2, 4)
        if bounds.ndim != 4 or bounds._shape[3] not in counts:
            raise ValueError(
                f"startend_row_indices must be [batch, heads, keys, {counts[0]} or {counts[1]}], "
                f"got {list(bounds._shape)}."
            )
        if not (surely(bounds._shape[1] == 1) or surely(bounds._shape[1] == query._shape[2])):
            bounds = ops.repeat_interleave(bounds, query._shape[2] // bounds._shape[1], 1)
        edges: list[Any] = ops.unbind(ops.unsqueeze(bounds, 2), 4)
        if len(edges) == counts[0]:
            edges[1:1] = [grid[0], 0][: len(edges)]
        for start, end in zip(edges[::2], edges[1::2]):
            outside = (rows < start) | (rows >= end)
            seen = outside if seen is None else seen & outside
    rate = dropout if training else 0.0
    return _attend((query, key, value), seen, rate, causal, softmax_scale, False)[0]


@contextlib.contextmanager
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> Iterator[None]:
    """A hint about which attention kernel to use. It has no effect, because there is one."""
    yield
