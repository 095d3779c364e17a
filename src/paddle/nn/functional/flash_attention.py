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
from oarlock.ops.define import Tensor, as_int, as_ints, surely, violated
from oarlock.ops.nn.attention import (
    attend,
    attention_weights,
    repeat_heads,
    scaled_dot_product_attention,
)
from oarlock.ops.nn.dropout import dropout as drop
from oarlock.ops.nn.flash_attention import (
    Attended,
    attend_in_window,
    attend_unpadded,
    flash_attend,
    unpacked,
)
from oarlock.ops.shape.slice import along
from oarlock.ops.shape.transpose import swap_axes
from oarlock.ops.tensor.creation import positions

__all__ = [
    "flash_attention",
    "flash_attention_v3_varlen",
    "flash_attn_qkvpacked",
    "flash_attn_unpadded",
    "flash_attn_varlen_func",
    "flash_attn_varlen_qkvpacked",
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
    """Return ``softmax(scale * query @ key.T) @ value``, and with `return_softmax` the weights.

    All are [batch, length, heads, size]. The second result is None unless it is asked for.

    Args:
        dropout: The chance of dropout on the attention weights.
        causal: Let each query see only the keys up to its own position.
        training: False turns dropout off.

    >>> from paddle.nn.functional.flash_attention import flash_attention
    >>> q = k = v = paddle.rand([2, 5, 4, 8])
    >>> flash_attention(q, k, v, causal=True)[0].shape
    paddle.Size([2, 5, 4, 8])
    """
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


def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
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
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> Attended:
    """`flash_attn_unpadded` of [total, groups + 2, key heads, size]: queries, key, value.

    If `varlen_padded`, each sequence takes up the longest length.
    """
    _refuse(return_softmax=return_softmax, fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    offsets, rate = (cu_seqlens_q, cu_seqlens_k), dropout if training else 0.0
    padded_to = [as_int(n) if varlen_padded else None for n in (max_seqlen_q, max_seqlen_k)]
    return attend_unpadded(unpacked(qkv), *offsets, None, rate, causal, scale, padded_to), None


def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> tuple[Tensor, Tensor]:
    """`flash_attn_unpadded` within a window. Also returns the softmax's log-sums, [heads, total].

    Only the first `seqused` of each sequence count. A positive `softcap` bounds the scores with
    tanh. The last three arguments are hints.
    """
    _refuse(qv=qv, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    offsets, used = (cu_seqlens_q, cu_seqlens_k), (seqused_q, seqused_k)
    window = window_size[0], 0 if causal else window_size[1]
    return attend_in_window((query, key, value), offsets, used, window, softmax_scale, softcap)


flash_attn_varlen_func = flash_attention_v3_varlen


def calc_reduced_attention_scores(query: Tensor, key: Tensor, softmax_lse: Tensor) -> Tensor:
    """Return the weight that each key gets from all queries, [batch, heads, 1, keys].

    `softmax_lse` holds the softmax's log-sums, [batch, heads, queries or more].
    """
    with ops.no_grad():
        q, k = (swap_axes(ops.cast(x, "float32"), 1, 2) for x in (query, key))
        scores = ops.matmul(q, repeat_heads(k, q._shape[1]), transpose_y=True) * q._shape[3] ** -0.5
        log_sums = ops.unsqueeze(along(softmax_lse, 2, (0, q._shape[2], 1)), 3)
        return ops.sum(ops.exp(scores - log_sums), 2, keepdim=True)


def get_triangle_upper_mask(x: Tensor) -> Tensor:
    """Return a causal mask to add to scores such as `x`: -10,000 above the diagonal."""
    return ops.triu(ops.full(x._shape, -1e4, x.dtype), 1)


def _math_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    dropout_rate: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    training: bool = True,
    scale: float | None = None,
) -> Attended:
    rate = dropout_rate if training else 0.0
    return flash_attend((query, key, value), mask, rate, causal, scale, return_softmax)


def _select_sdp(head_dim: int) -> str:
    """Paddle's name for attention that is no GPU kernel of its own, and repeats bit for bit."""
    return "math"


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
