"""Attention over a cache that is kept in blocks, for prompts and decoding steps in one batch."""

from __future__ import annotations

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import Tensor, as_ints, check_choice
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.nn.attention import attend
from oarlock.ops.nn.fused_natives import COMPUTE_DTYPES, rounded
from oarlock.ops.shape.transpose import swap_axes
from paddle.incubate.nn.functional._decoding import rotated


def _row(x: Tensor, at: int) -> Tensor:
    """A batch of one serves every row."""
    return x[at if x._shape[0] > 1 else 0]


def _through_cache(cache: Tensor, table: Tensor, new: Tensor, start: int) -> Tensor:
    """Store [tokens, heads, size] from `start` on. Return all so far, [1, heads, length, size]."""
    blocks, _, size, _ = cache._shape
    end = start + new._shape[0]
    if end > table._shape[0] * size:
        raise ValueError(
            f"block_multihead_attention: {end} positions do not fit {table._shape[0]} blocks of "
            f"{size}. Make block_tables wider."
        )
    places = ops.arange(end)
    pages = checked_ids_op(ops.gather(table, places // size), count=blocks, what="block")
    cache[pages[start:], :, places[start:] % size] = ops.cast(new, cache.dtype)
    return ops.unsqueeze(swap_axes(cache[pages, :, places % size], 0, 1), 0)


def block_multihead_attention(
    qkv: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    seq_lens_encoder: Tensor,
    seq_lens_decoder: Tensor,
    seq_lens_this_time: Tensor,
    padding_offsets: Tensor,
    cum_offsets: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    block_tables: Tensor,
    pre_key_cache: Tensor | None = None,
    pre_value_cache: Tensor | None = None,
    cache_k_quant_scales: Tensor | None = None,
    cache_v_quant_scales: Tensor | None = None,
    cache_k_dequant_scales: Tensor | None = None,
    cache_v_dequant_scales: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    qkv_bias: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    max_enc_len_this_time: Tensor | None = None,
    max_dec_len_this_time: Tensor | None = None,
    rope_emb: Tensor | None = None,
    mask: Tensor | None = None,
    tgt_mask: Tensor | None = None,
    max_seq_len: int = -1,
    block_size: int = 64,
    use_neox_style: bool = False,
    use_dynamic_cachekv_quant: bool = False,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
    out_scale: float = -1,
    compute_dtype: str = "default",
    rope_theta: float = 10000.0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Attend from each row's new tokens. Return the result, `qkv` and the caches, changed in place.

    `qkv` holds the rows' tokens end to end, `seq_lens_this_time` of each. A cache is [blocks, key
    heads, block size, size], and `block_tables` lists each row's blocks. A row with a
    `seq_lens_encoder` is a prompt, which is causal unless it has a `mask`. Another follows
    `seq_lens_decoder` cached tokens. `rope_emb` is [2, batch, positions, 1, size / 2]. The offsets
    and the longest lengths follow from these, and are not read. It runs eagerly, for inference.
    """
    if pre_key_cache is not None or pre_value_cache is not None or key_cache.dtype.is_integer:
        raise NotImplementedError(
            "block_multihead_attention: prefix caches and quantised caches are not supported. "
            "Put the prefix in the prompt, and keep the cache in floats."
        )
    _, key_heads, _, size = key_cache._shape
    lengths = seq_lens_this_time, seq_lens_encoder, seq_lens_decoder
    counts, prompts, cached = (as_ints(ops.ravel(x)) for x in lengths)
    if sum(counts) != qkv._shape[0]:
        raise ValueError(
            f"block_multihead_attention: lengths {list(counts)} do not sum to the "
            f"{qkv._shape[0]} tokens of qkv."
        )
    check_choice("compute_dtype", compute_dtype, ["default", *COMPUTE_DTYPES])
    dtype = (
        COMPUTE_DTYPES.get(compute_dtype, key_cache.dtype) if qkv.dtype.is_integer else qkv.dtype
    )
    with scoped(grad_enabled=False):
        x = qkv if qkv_out_scale is None else ops.cast(qkv, "float32") * qkv_out_scale
        x = ops.cast(x if qkv_bias is None else x + qkv_bias, dtype)
        heads = ops.reshape(x, [x._shape[0], x._shape[1] // size, size])
        parts = [ops.zeros([0, x._shape[1] - 2 * key_heads * size], dtype)]
        for at, tokens in enumerate(ops.split(heads, list(counts))):
            if not counts[at]:
                continue
            start = 0 if prompts[at] else int(cached[at])
            end = start + counts[at]
            q, k, v = ops.split(tokens, [-1, key_heads, key_heads], 1)
            if rope_emb is not None:
                waves = _row(swap_axes(rope_emb, 0, 1), at)[:, start:end]
                if waves._shape[-1] != size:
                    waves = ops.flatten(ops.stack([waves] * 2, -2 if use_neox_style else -1), -2)
                q, k = (rotated(y, waves[0], waves[1], use_neox_style) for y in (q, k))
            k = _through_cache(key_cache, block_tables[at], k, start)
            v = _through_cache(value_cache, block_tables[at], v, start)
            own = mask if prompts[at] else tgt_mask
            own = None if own is None else _row(own, at)[:, : counts[at], :end]
            causal_from = None if prompts[at] and own is not None else start
            y = attend(ops.unsqueeze(swap_axes(q, 0, 1), 0), k, v, own, 0.0, causal_from)
            parts.append(ops.cast(ops.flatten(swap_axes(y[0], 0, 1), 1), dtype))
        result = ops.concat(parts)
        result = result if out_shift is None else result + out_shift
        result = result if out_smooth is None else result * out_smooth
        rounding = out_scale, quant_round_type, quant_max_bound, quant_min_bound
        return rounded(result, dtype, *rounding), qkv, key_cache, value_cache
