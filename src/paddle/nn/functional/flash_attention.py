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
from oarlock.ops.nn.flash_attention import Attended, attend_unpadded, flash_attend, unpacked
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


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise NotImplementedError(f"{name} is not supported. Leave it out.")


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
    return flash_attend((query, key, value), None, rate, causal, softmax_scale, return_softmax)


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
    return flash_attention(*unpacked(qkv), dropout, causal, return_softmax, training=training)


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
    xs, rate = (query, key, value), dropout if training else 0.0
    return attend_unpadded(xs, cu_seqlens_q, cu_seqlens_k, None, rate, causal, scale), None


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
    return flash_attend((query, key, value), seen, rate, causal, softmax_scale, False)[0]


@contextlib.contextmanager
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> Iterator[None]:
    """A hint about which attention kernel to use. It has no effect, because there is one."""
    yield
