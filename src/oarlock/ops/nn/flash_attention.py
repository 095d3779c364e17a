"""Attention as the GPU's kernels lay it out, on [batch, length, heads, size], and their op types.

Their further results serve only their own gradients: the logarithms of the softmax's sums are not
padded and inference has none, and there is no seed to return.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import dim_max
from oarlock.ops.define import (
    Float64,
    FloatScalar,
    Size,
    Tensor,
    as_int,
    as_ints,
    native,
    surely,
    violated,
)
from oarlock.ops.nn.attention import attend, repeat_heads
from oarlock.ops.nn.dropout import dropout_with_mask
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.nn.softmax import softmax
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along, corner
from oarlock.ops.shape.transpose import swap_axes
from oarlock.ops.tensor.creation import positions

Attended = tuple[Tensor, Tensor | None]
Span = tuple[Size, Size, int]  # a start, a size and a step of 1


def _heads_first(xs: Sequence[Tensor]) -> list[Tensor]:
    if any(x.ndim != 4 for x in xs):
        shapes = [list(x._shape) for x in xs]
        raise ValueError(f"expected tensors of [batch, length, heads, size], got {shapes}.")
    return [swap_axes(x, 1, 2) for x in xs]


def narrowed(mask: Tensor | None, seen: Tensor) -> Tensor:
    """A mask of bools, or of floats to add, that also hides what is not `seen`."""
    if mask is None:
        return seen
    return mask & seen if mask.dtype is dtypes.bool else ops.where(seen, mask, -math.inf)


def _past(q: Tensor, k: Tensor, causal_from: Any) -> Tensor:
    grid = q._shape[2], k._shape[2]
    return positions(grid, 1) <= positions(grid, 0) + causal_from


def _scores(xs: Sequence[Tensor], mask: Tensor | None, causal_from: Any, scale: Any) -> Tensor:
    """[batch, heads, queries, keys], in float32 at least."""
    q, k = (ops.cast(x, dtypes.widened(x.dtype)) for x in _heads_first(xs[:2]))
    scale = q._shape[3] ** -0.5 if scale is None else scale
    scores = ops.matmul(q, repeat_heads(k, q._shape[1]), transpose_y=True) * scale
    mask = mask if causal_from is None else narrowed(mask, _past(q, k, causal_from))
    if mask is None:
        return scores
    return narrowed(scores, mask) if mask.dtype is dtypes.bool else scores + mask


def _attend(
    xs: Sequence[Tensor], mask: Tensor | None, rate: float, causal_from: Any, scale: float | None
) -> Tensor:
    q, k, v = _heads_first(xs)
    if causal_from is not None and not (type(causal_from) is int and causal_from >= 0):
        mask, causal_from = narrowed(mask, _past(q, k, causal_from)), None  # it may hide every key
    return ops.clone(swap_axes(attend(q, k, v, mask, rate, causal_from, scale), 1, 2))


def _from_the_end(xs: Sequence[Tensor], causal: bool) -> Any:
    """The `causal_from` that aligns the last query with the last key."""
    return xs[1]._shape[-3] - xs[0]._shape[-3] if causal and xs[0].ndim == xs[1].ndim == 4 else None


def flash_attend(
    xs: Sequence[Tensor],
    mask: Tensor | None,
    rate: float,
    causal: bool,
    scale: float | None,
    show: bool,
) -> Attended:
    """The result, and if asked to `show` them, the weights."""
    if not show:
        return _attend(xs, mask, rate, _from_the_end(xs, causal), scale), None
    q, _, v = _heads_first(xs)
    scores = _scores(xs, mask, _from_the_end(xs, causal), scale)
    blind = ops.all(scores == -math.inf, -1, keepdim=True)
    weights = ops.cast(ops.where(blind, 0, softmax(ops.where(blind, 0, scores))), q.dtype)
    weights, _ = dropout_with_mask(weights, rate, not rate, "upscale_in_train", None)
    return ops.clone(swap_axes(ops.matmul(weights, repeat_heads(v, q._shape[1])), 1, 2)), weights


def unpacked(qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From [..., groups + 2, key heads, size], where the last two are the key and the value."""
    if qkv.ndim < 4 or surely(qkv._shape[-3] < 3):
        raise ValueError(f"expected [..., groups + 2, heads, size], got {list(qkv._shape)}.")
    axis, groups = qkv.ndim - 3, qkv._shape[-3] - 2
    query = ops.flatten(swap_axes(along(qkv, axis, (0, groups, 1)), -3, -2), -3, -2)
    return query, along(qkv, axis, groups), along(qkv, axis, groups + 1)


def _spans(offsets: Any, total: Size, padded_to: Size | None = None) -> list[Span]:
    """Sequences lie end to end, or each starts at a multiple of `padded_to`."""
    ends = as_ints(offsets, "each offset")
    spans = [
        (start if padded_to is None else at * padded_to, stop - start, 1)
        for at, (start, stop) in enumerate(itertools.pairwise(ends))
    ]
    limits = [*[start for start, _, _ in spans[1:]], total]
    if (
        not spans
        or violated(ends[0] != 0)
        or any(violated(n < 0) or violated(at + n > end) for (at, n, _), end in zip(spans, limits))
    ):
        raise ValueError(
            f"cumulative lengths must rise from 0 and fit in {total}, got {list(ends)}."
        )
    return spans


def _each_sequence(
    xs: Sequence[Tensor], asking: Sequence[Span], offered: Sequence[Span], mask: Tensor | None
) -> list[tuple[list[Tensor], Tensor | None]]:
    """From [total, heads, size], each one as a batch of its own, with its part of the mask."""
    if len(asking) != len(offered):
        raise ValueError(f"{len(asking)} sequences of queries meet {len(offered)} of keys.")
    if mask is not None and mask.ndim != 4:
        raise ValueError(
            f"the mask must be [batch, heads, queries, keys], got {list(mask._shape)}."
        )
    found = []
    for at, (own, other) in enumerate(zip(asking, offered)):
        batch = [ops.unsqueeze(along(x, 0, span), 0) for x, span in zip(xs, (own, other, other))]
        part = mask
        if part is not None:
            part = part if surely(part._shape[0] == 1) else along(part, 0, (at, 1, 1))
            part = _corner_of(part, own[1], other[1])
        found.append((batch, part))
    return found


def _corner_of(mask: Tensor, queries: Size, keys: Size) -> Tensor:
    """A mask may have been made for longer sequences."""
    rows = 1 if surely(mask._shape[-2] == 1) else queries
    return corner(mask, (*mask._shape[:-2], rows, keys))


def _joined(parts: Sequence[Tensor], spans: Sequence[Span], total: Size) -> Tensor:
    """Batches of one, back in their places among zeros."""
    limits = [*[start for start, _, _ in spans[1:]], total]
    padded = [
        pad_constant(ops.squeeze(part, 0), [(0, end - start - size), (0, 0), (0, 0)])
        for part, (start, size, _), end in zip(parts, spans, limits)
    ]
    return with_shape(ops.concat(padded), (total, *padded[0]._shape[1:]))


def attend_unpadded(
    xs: Sequence[Tensor],
    query_offsets: Tensor,
    key_offsets: Tensor,
    mask: Tensor | None,
    rate: float,
    causal: bool,
    scale: float | None,
    padded_to: Sequence[Size | None] = (None, None),
) -> Tensor:
    """`flash_attend` of each sequence in [total, heads, size]."""
    asking = _spans(query_offsets, xs[0]._shape[0], padded_to[0])
    offered = _spans(key_offsets, xs[1]._shape[0], padded_to[1])
    parts = [
        _attend(batch, part, rate, _from_the_end(batch, causal), scale)
        for batch, part in _each_sequence(xs, asking, offered, mask)
    ]
    return _joined(parts, asking, xs[0]._shape[0])


def attend_in_window(
    xs: Sequence[Tensor],
    offsets: Sequence[Tensor],
    used: Sequence[Tensor | None],
    window: Sequence[int],
    scale: float | None,
    cap: float,
) -> tuple[Tensor, Tensor]:
    """`attend_unpadded` of the `used` start of each sequence, and [heads, total] log-sums.

    The `window` says how far a query sees back and ahead, where -1 is no limit. A positive `cap`
    bounds the scores softly, with tanh.
    """
    spans = [_spans(ends, x._shape[0]) for ends, x in zip(offsets, xs)]
    asking, offered = (_shortened(own, counts) for own, counts in zip(spans, used))
    results, sums = [], []
    for batch, _ in _each_sequence(xs, asking, offered, None):
        grid, seen = (batch[0]._shape[1], batch[1]._shape[1]), None
        ahead = positions(grid, 1) - positions(grid, 0) - (grid[1] - grid[0])
        for distance, limit in zip((-ahead, ahead), window):
            seen = seen if limit < 0 else narrowed(seen, distance <= limit)
        scores = _scores(batch, None, None, scale)
        capped = ops.tanh(scores / cap) * cap if cap > 0 else scores
        bias = capped - scores if cap > 0 else None
        results.append(
            _attend(batch, bias if seen is None else narrowed(bias, seen), 0, None, scale)
        )
        with ops.no_grad():
            total = ops.logsumexp(capped if seen is None else narrowed(capped, seen), -1, True)
        sums.append(swap_axes(total, 1, 2))
    result, log_sums = (_joined(parts, asking, xs[0]._shape[0]) for parts in (results, sums))
    return result, ops.clone(ops.t(ops.squeeze(log_sums, 2)))


def _shortened(spans: list[Span], counts: Tensor | None) -> list[Span]:
    if counts is None:
        return spans
    pairs = zip(spans, as_ints(counts), strict=True)
    return [(start, -dim_max(-size, -count), 1) for (start, size, _), count in pairs]


# Paddle's op types.


def _own_names(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _dropout_rate(rate: float, is_test: bool, seed: Tensor | None, rng_name: str) -> float:
    if rate and not is_test and (seed is not None or rng_name):
        raise NotImplementedError("fixed_seed_offset and rng_name are not supported. Use seed.")
    return 0.0 if is_test else rate


def _log_sums(xs: Sequence[Tensor], mask: Tensor | None, causal_from: Any, scale: Any) -> Tensor:
    with ops.no_grad():
        return ops.logsumexp(_scores(xs, mask, causal_from, scale), -1)


FLASH_RESULTS = ("out", "softmax", "softmax_lse", "seed_offset")
FLASH_SLOTS = _own_names(
    "q", "k", "v", "qkv", "cu_seqlens_q", "cu_seqlens_k", "fixed_seed_offset", "attn_mask"
)


@native(
    slots=FLASH_SLOTS,
    results=FLASH_RESULTS,
    saved=False,
    amp="narrow",
    functions=("scaled_dot_product_attention", "flash_attention"),
)
def flash_attn_native(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    fixed_seed_offset: Tensor | None,
    attn_mask: Tensor | None,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    xs, rate = (q, k, v), _dropout_rate(dropout, is_test, fixed_seed_offset, rng_name)
    result, weights = flash_attend(xs, attn_mask, rate, causal, None, return_softmax)
    sums = None if is_test else _log_sums(xs, attn_mask, _from_the_end(xs, causal), None)
    return result, weights, sums, None


@native(slots=FLASH_SLOTS, results=FLASH_RESULTS, saved=False)
def flash_attn_qkvpacked_native(
    qkv: Tensor,
    fixed_seed_offset: Tensor | None,
    attn_mask: Tensor | None,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    options = dropout, causal, return_softmax, is_test, rng_name
    q, k, v = unpacked(qkv)
    return flash_attn_native(q, k, v, fixed_seed_offset, attn_mask, *options)


def _refuse_softmax(return_softmax: bool) -> None:
    if return_softmax:
        raise NotImplementedError("return_softmax needs sequences of one length. Use flash_attn.")


@native(slots=FLASH_SLOTS, results=FLASH_RESULTS[:2], spare=2, saved=False)
def flash_attn_unpadded_native(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    fixed_seed_offset: Tensor | None,
    attn_mask: Tensor | None,
    max_seqlen_q: FloatScalar,
    max_seqlen_k: FloatScalar,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> tuple[Tensor, Tensor | None]:
    _refuse_softmax(return_softmax)
    rate = _dropout_rate(dropout, is_test, fixed_seed_offset, rng_name)
    offsets = cu_seqlens_q, cu_seqlens_k
    return attend_unpadded((q, k, v), *offsets, attn_mask, rate, causal, scale), None


def _whole(n: Any) -> Size:
    """Files store the longest length as a float."""
    if isinstance(n, Tensor):
        return as_int(ops.cast(n, dtypes.int64))
    return int(n) if isinstance(n, float) else n


@native(slots=FLASH_SLOTS, results=FLASH_RESULTS[:2], spare=2, saved=False)
def flash_attn_varlen_qkvpacked_native(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    fixed_seed_offset: Tensor | None,
    attn_mask: Tensor | None,
    max_seqlen_q: FloatScalar,
    max_seqlen_k: FloatScalar,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
    varlen_padded: bool = True,
) -> tuple[Tensor, Tensor | None]:
    """If `varlen_padded`, each sequence takes up the longest length."""
    _refuse_softmax(return_softmax)
    rate = _dropout_rate(dropout, is_test, fixed_seed_offset, rng_name)
    offsets = cu_seqlens_q, cu_seqlens_k
    padded_to = [_whole(n) if varlen_padded else None for n in (max_seqlen_q, max_seqlen_k)]
    return attend_unpadded(unpacked(qkv), *offsets, attn_mask, rate, causal, scale, padded_to), None


@native(
    slots=FLASH_SLOTS | _own_names("query", "key", "value", "bias", "causal_diagonal", "seqlen_k"),
    tensors={"max_seqlen_q": "MaxSeqlenQTensor", "max_seqlen_k": "MaxSeqlenKTensor"},
    results=("output", "logsumexp", "seed_and_offset"),
    saved=False,
)
def memory_efficient_attention_native(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    causal_diagonal: Tensor | None,
    seqlen_k: Tensor | None,
    max_seqlen_q: FloatScalar,
    max_seqlen_k: FloatScalar,
    causal: bool,
    dropout_p: Float64,
    scale: float,
    is_test: bool,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Query i sees the keys up to ``causal_diagonal + i``. A negative scale is the usual one.

    With offsets, a batch of one holds all the sequences, and `seqlen_k` of each one's keys count.
    """
    xs, rate = (query, key, value), 0.0 if is_test else dropout_p
    factor = None if scale < 0 else scale
    if cu_seqlens_q is None or cu_seqlens_k is None:
        if any(x is not None for x in (cu_seqlens_q, cu_seqlens_k, causal_diagonal, seqlen_k)):
            raise ValueError("sequences of several lengths need cu_seqlens_q and cu_seqlens_k.")
        first = 0 if causal else None
        sums = None if is_test else _log_sums(xs, bias, first, factor)
        return _attend(xs, bias, rate, first, factor), sums, None
    if query.ndim != 4 or violated(query._shape[0] != 1):
        raise ValueError(f"offsets need a query of [1, total, heads, size]: {list(query._shape)}.")
    asking, offered = _spans(cu_seqlens_q, query._shape[1]), _spans(cu_seqlens_k, key._shape[1])
    offered = _shortened(offered, seqlen_k)
    firsts = [0] * len(asking) if causal_diagonal is None else as_ints(causal_diagonal)
    sequences = _each_sequence([along(x, 0, 0) for x in xs], asking, offered, bias)
    parts = [
        _attend(batch, part, rate, first if causal else None, factor)
        for (batch, part), first in zip(sequences, firsts, strict=True)
    ]
    return ops.unsqueeze(_joined(parts, asking, query._shape[1]), 0), None, None


@native(
    slots=_own_names("query", "key", "value", "seq_lens", "kv_seq_lens", "mask"),
    results="out",
    saved=False,
)
def variable_length_memory_efficient_attention_native(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None,
    scale: float,
    causal: bool,
    pre_cache_length: int,
) -> Tensor:
    """On padded [batch, heads, length, size]. `pre_cache_length` more keys count in each row."""
    if any(x.ndim != 4 for x in (query, key, value)):
        raise ValueError(f"expected [batch, heads, length, size], got {list(query._shape)}.")

    def within(x: Tensor, lengths: Tensor) -> Tensor:
        return positions(x._shape, 2) < ops.reshape(lengths, [x._shape[0], 1, 1, 1])

    asking, offered = within(query, seq_lens), within(key, kv_seq_lens + pre_cache_length)
    key, value = (ops.where(offered, x, 0) for x in (key, value))  # padding may hold NaN
    mask = None if mask is None else _corner_of(mask, query._shape[2], key._shape[2])
    mask = narrowed(mask, swap_axes(offered, 2, 3))
    return ops.where(asking, attend(query, key, value, mask, 0.0, 0 if causal else None, scale), 0)
