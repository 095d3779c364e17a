"""A language model's step: rotating by position, and attending to a cache of keys and values."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import dim_min
from oarlock.ops.define import Tensor, check_choice, violated
from oarlock.ops.define.checks import require_op
from oarlock.ops.define.writes import write
from oarlock.ops.nn.attention import attend
from oarlock.ops.nn.flash_attention import narrowed
from oarlock.ops.nn.fused_natives import COMPUTE_DTYPES, rounded
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.tensor.creation import positions


def rotated(x: Tensor, cos: Tensor, sin: Tensor, by_halves: bool, parts: int = 1) -> Tensor:
    """Rotate neighbours, or features half a part apart, in each of the last axis's `parts`."""
    wide = ops.cast(x, dtypes.widened(x.dtype))
    size = x._shape[-1]
    pairs = (parts, 2, size // (2 * parts)) if by_halves else (size // 2, 2, 1)
    first, second = ops.unbind(ops.reshape(wide, [*x._shape[:-1], *pairs]), -2)
    partner = ops.reshape(ops.stack([-second, first], -2), x._shape)
    return ops.cast(wide * cos + partner * sin, x.dtype)


def fused_partial_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotate the last features of [batch, length, heads, size], as many as `cos` and `sin` have.

    As in DeepSeek's models, the pairs are neighbours in `x` and half a table apart in the result.
    """
    kept = x._shape[-1] - cos._shape[-1]
    if x.ndim != 4 or cos.ndim != 4 or violated(kept < 0) or violated(cos._shape[-1] % 2 != 0):
        raise ValueError(
            "fused_partial_rope: expected [batch, length, heads, size] and tables of [1, length, "
            f"1, an even part of size], got {list(x._shape)} and {list(cos._shape)}."
        )
    apart = ops.concat([x[..., kept::2], x[..., kept + 1 :: 2]], -1)
    return ops.concat([x[..., :kept], rotated(apart, cos, sin, True)], -1)


def attend_to_cache(
    q: Tensor, k: Tensor, v: Tensor, cache: Tensor, step: Tensor, mask: Tensor | None
) -> Tensor:
    """Write one key and value, [batch, heads, 1, size], at each row's `step` of the cache, and
    attend up to there.
    """
    room = cache._shape[3]
    message = f"the cache is full: it has room for {room} positions. Make it longer."
    step = ops.reshape(require_op(step, step < room, message=message), [-1, 1, 1, 1])
    places = positions(cache._shape[1:], 2)
    write(cache, ops.where(places == step, ops.cast(ops.stack([k, v]), cache.dtype), cache))
    keys, values = ops.unbind(ops.where(places <= step, cache, 0))  # the rest may hold NaN
    if mask is not None:
        width = dim_min(mask._shape[-1], room)
        mask = pad_constant(mask[..., :width], [*[(0, 0)] * (mask.ndim - 1), (0, room - width)])
    return attend(q, keys, values, narrowed(mask, ops.arange(room) <= step))


def masked_multihead_attention(
    x: Tensor,
    cache_kv: Tensor | None = None,
    bias: Tensor | None = None,
    src_mask: Tensor | None = None,
    cum_offsets: Tensor | None = None,
    sequence_lengths: Tensor | None = None,
    rotary_tensor: Tensor | None = None,
    beam_cache_offset: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    seq_len: int = 1,
    rotary_emb_dims: int = 0,
    use_neox_rotary_style: bool = False,
    compute_dtype: str = "default",
    out_scale: float = -1,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
) -> tuple[Tensor, Tensor]:
    """Attend from one new token in each row. Return the result and the cache, changed in place.

    `x` holds the token's queries, keys and values, and `cache_kv` is [2, batch, key heads, room,
    size]. The token's position is in `sequence_lengths`, or else is the last one of `src_mask`.
    `rotary_tensor` holds the cosines and then the sines of that position, for each row.
    """
    if cum_offsets is not None or beam_cache_offset is not None:
        raise NotImplementedError(
            "masked_multihead_attention: cum_offsets and beam_cache_offset are not supported. "
            "Pad the batch, and reorder the cache for beams."
        )
    if cache_kv is None or cache_kv.ndim != 5:
        raise ValueError(
            "masked_multihead_attention: cache_kv must be [2, batch, key heads, room, size]."
        )
    _, batch, key_heads, _, size = cache_kv._shape
    check_choice("compute_dtype", compute_dtype, ["default", *COMPUTE_DTYPES])
    dtype = COMPUTE_DTYPES.get(compute_dtype, cache_kv.dtype) if x.dtype.is_integer else x.dtype
    if qkv_out_scale is not None:
        x = ops.cast(ops.cast(x, dtypes.float32) * ops.ravel(qkv_out_scale), dtype)
    heads = ops.reshape(x if bias is None else x + ops.ravel(bias), [batch, -1, 1, size])
    q, k, v = ops.split(heads, [-1, key_heads, key_heads], 1)
    if rotary_tensor is not None and rotary_emb_dims:
        cos, sin = ops.unbind(ops.reshape(rotary_tensor, [2, batch, 1, 1, size]))
        q, k = (rotated(y, cos, sin, use_neox_rotary_style, rotary_emb_dims) for y in (q, k))
    if sequence_lengths is not None:
        step = sequence_lengths
    elif src_mask is not None:
        step = ops.full([1], src_mask._shape[-1] - 1, "int64")
    else:
        raise ValueError(
            "masked_multihead_attention: pass sequence_lengths or src_mask, to tell the position."
        )
    result = ops.flatten(attend_to_cache(q, k, v, cache_kv, step, src_mask), 1)
    result = result if out_shift is None else result + out_shift
    result = result if out_smooth is None else result * out_smooth
    rounding = out_scale, quant_round_type, quant_max_bound, quant_min_bound
    return rounded(result, dtype, *rounding), cache_kv


def blha_get_max_len(
    seq_lens_encoder: Tensor, seq_lens_decoder: Tensor, batch_size: Any
) -> tuple[Tensor, Tensor]:
    """Return the longest of each kind of length, among as many rows as `batch_size` has."""
    encoder, decoder = (
        ops.max(ops.ravel(lengths)[: batch_size._shape[0]], 0, True)
        for lengths in (seq_lens_encoder, seq_lens_decoder)
    )
    return encoder, decoder
