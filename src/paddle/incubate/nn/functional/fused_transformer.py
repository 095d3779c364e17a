"""A transformer's blocks as single functions, with the weights laid out as Paddle fuses them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor, check_choice, violated
from oarlock.ops.define.writes import write
from oarlock.ops.nn.attention import attend
from oarlock.ops.nn.dropout import dropout
from oarlock.ops.nn.flash_attention import narrowed
from oarlock.ops.nn.fused_natives import ACTIVATIONS
from oarlock.ops.nn.linear import linear
from oarlock.ops.shape.transpose import swap_axes
from paddle.incubate.nn.functional._attention import as_mask
from paddle.incubate.nn.functional._decoding import attend_to_cache, rotated
from paddle.incubate.nn.functional._norms import fused_bias_dropout_residual_layer_norm, normalized
from paddle.incubate.nn.functional._products import fused_linear

__all__ = [
    "fused_bias_dropout_residual_layer_norm",
    "fused_feedforward",
    "fused_multi_head_attention",
    "fused_multi_transformer",
]

PerLayer = Sequence[Tensor | None] | None


def refuse_ring(name: str, ring_id: int, nranks: int = 1) -> None:
    if ring_id != -1 or nranks != 1:
        raise NotImplementedError(
            f"{name}: ring_id and nranks are not supported. To split weights between ranks, use "
            "fleet's ColumnParallelLinear and RowParallelLinear."
        )


def _project(
    x: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool, size: Any, key_heads: Any
) -> list[Tensor]:
    """The queries, keys and values, each [batch, heads, length, size]."""
    if x.ndim != 3:
        raise ValueError(f"expected [batch, length, features], got shape {list(x._shape)}.")
    matrix = ops.flatten(weight, 0, -2) if transposed else ops.flatten(weight, 1)
    packed = fused_linear(x, matrix, None if bias is None else ops.ravel(bias), transposed)
    count = packed._shape[2] // size
    key_heads = key_heads if key_heads > 0 else count // 3
    heads = swap_axes(ops.reshape(packed, [*x._shape[:2], count, size]), 1, 2)
    return list(ops.split(heads, [count - 2 * key_heads, key_heads, key_heads], 1))


def _attend(
    xs: Sequence[Tensor], mask: Tensor | None, rate: float, training: bool, mode: str
) -> Tensor:
    result = attend(xs[0], xs[1], xs[2], mask, rate if training else 0.0)
    return result * (1 - rate) if mode == "downscale_in_infer" else result


def _join_heads(x: Tensor) -> Tensor:
    return ops.flatten(swap_axes(x, 1, 2), 2)


def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None = None,
    linear2_bias: Tensor | None = None,
    ln1_scale: Tensor | None = None,
    ln1_bias: Tensor | None = None,
    ln2_scale: Tensor | None = None,
    ln2_bias: Tensor | None = None,
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    activation: str = "relu",
    ln1_epsilon: float = 1e-05,
    ln2_epsilon: float = 1e-05,
    pre_layer_norm: bool = False,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return ``x + dropout2(linear2(dropout1(activation(linear1(x)))))``.

    With `pre_layer_norm` the first norm comes before `linear1`. Otherwise the second comes last.
    """
    refuse_ring("fused_feedforward", ring_id)
    check_choice("activation", activation, ACTIVATIONS)
    y = normalized(x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    y = ACTIVATIONS[activation](linear(y, linear1_weight, linear1_bias))
    y = linear(
        dropout(y, dropout1_rate, training=training, mode=mode), linear2_weight, linear2_bias
    )
    y = dropout(y, dropout2_rate, training=training, mode=mode)
    y = x + y if add_residual else y
    return y if pre_layer_norm else normalized(y, ln2_scale, ln2_bias, ln2_epsilon)


def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool = False,
    pre_ln_scale: Tensor | None = None,
    pre_ln_bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    pre_ln_epsilon: float = 1e-05,
    qkv_bias: Tensor | None = None,
    linear_bias: Tensor | None = None,
    cache_kv: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.5,
    attn_dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    name: str | None = None,
) -> Any:
    """Return ``x + dropout(linear(self_attention(x)))``, with a layer norm first or last.

    `qkv_weight` is [3, heads, size, features], or with `transpose_qkv_wb` [features, 3 * features].
    Given a `cache_kv` of [2, batch, heads, length, size], this also returns a longer one.
    """
    refuse_ring("fused_multi_head_attention", ring_id)
    shape = qkv_weight._shape
    if transpose_qkv_wb:
        fits = len(shape) == 2 and num_heads > 0 and not violated(shape[1] % (3 * num_heads) != 0)
    else:
        fits = len(shape) == 4 and not violated(shape[0] != 3)
    if not fits:
        raise ValueError(
            "fused_multi_head_attention: qkv_weight must be [3, heads, size, features], or with "
            f"transpose_qkv_wb [features, 3 * num_heads * size]. Got {list(shape)} and "
            f"num_heads={num_heads}."
        )
    size = shape[1] // (3 * num_heads) if transpose_qkv_wb else shape[2]
    y = normalized(x, pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    q, k, v = _project(y, qkv_weight, qkv_bias, not transpose_qkv_wb, size, -1)
    if cache_kv is not None:
        cache_kv = ops.concat([cache_kv, ops.stack([k, v])], 3)
        k, v = ops.unbind(cache_kv)
    y = _join_heads(_attend((q, k, v), as_mask(attn_mask), attn_dropout_rate, training, mode))
    y = dropout(linear(y, linear_weight, linear_bias), dropout_rate, training=training, mode=mode)
    y = x + y if add_residual else y
    y = y if pre_layer_norm else normalized(y, ln_scale, ln_bias, ln_epsilon)
    return y if cache_kv is None else (y, cache_kv)


def _fill_cache(cache: Tensor, k: Tensor, v: Tensor) -> None:
    if violated(k._shape[2] > cache._shape[3]):
        raise ValueError(
            f"fused_multi_transformer: {k._shape[2]} positions do not fit a cache of "
            f"{cache._shape[3]}. Make it longer."
        )
    start = ops.cast(ops.stack([k, v]), cache.dtype)
    write(cache, ops.concat([start, cache[:, :, :, k._shape[2] :]], 3))


def fused_multi_transformer(
    x: Tensor,
    ln_scales: PerLayer,
    ln_biases: PerLayer,
    qkv_weights: Sequence[Tensor],
    qkv_biases: PerLayer,
    linear_weights: Sequence[Tensor],
    linear_biases: PerLayer,
    ffn_ln_scales: PerLayer,
    ffn_ln_biases: PerLayer,
    ffn1_weights: Sequence[Tensor],
    ffn1_biases: PerLayer,
    ffn2_weights: Sequence[Tensor],
    ffn2_biases: PerLayer,
    pre_layer_norm: bool = True,
    epsilon: float = 1e-05,
    residual_alpha: float = 1.0,
    cache_kvs: Sequence[Tensor] | None = None,
    beam_offset: Tensor | None = None,
    pre_caches: Sequence[Tensor] | None = None,
    seq_lens: Tensor | None = None,
    rotary_embs: Tensor | None = None,
    time_step: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.0,
    rotary_emb_dims: int = 0,
    activation: str = "gelu",
    training: bool = False,
    mode: str = "upscale_in_train",
    trans_qkvw: bool = True,
    ring_id: int = -1,
    norm_type: str = "layernorm",
    use_neox_rotary_style: bool = False,
    gqa_group_size: int = -1,
    name: str | None = None,
) -> Any:
    """Run a stack of transformer layers. With `cache_kvs`, return those too, changed in place.

    Each cache is [2, batch, key heads, room, size]. Without `time_step`, `x` is a prompt, which
    follows `pre_caches` and fills the caches; `seq_lens` counts each row's tokens. With it, `x` is
    one token at that position, or at each row's `seq_lens`. `rotary_embs` holds the cosines and
    sines of the positions of `x`, as [2, batch, 1, length, size].
    """
    refuse_ring("fused_multi_transformer", ring_id)
    check_choice("activation", activation, ACTIVATIONS)
    check_choice("norm_type", norm_type, ("layernorm", "rmsnorm"))
    if beam_offset is not None:
        raise NotImplementedError(
            "fused_multi_transformer: beam_offset is not supported. Reorder the caches instead."
        )
    if time_step is not None and (not cache_kvs or violated(x._shape[1] != 1)):
        raise ValueError(
            "fused_multi_transformer: time_step needs cache_kvs and one token in each row, got "
            f"shape {list(x._shape)}."
        )

    def own(tensors: PerLayer, at: int) -> Tensor | None:
        return tensors[at] if tensors else None

    def drop(y: Tensor) -> Tensor:
        return dropout(y, dropout_rate, training=training, mode=mode)

    def attention(y: Tensor, at: int) -> Tensor:
        weight, mask = qkv_weights[at], as_mask(attn_mask)
        size = weight._shape[-2 if trans_qkvw else -1]
        q, k, v = _project(y, weight, own(qkv_biases, at), trans_qkvw, size, gqa_group_size)
        if rotary_embs is not None and rotary_emb_dims:
            cos, sin = ops.unbind(rotary_embs)
            q, k = (rotated(z, cos, sin, use_neox_rotary_style, rotary_emb_dims) for z in (q, k))
        if cache_kvs and time_step is not None:
            step = time_step if seq_lens is None else seq_lens
            y = attend_to_cache(q, k, v, cache_kvs[at], step, mask)
        else:
            if pre_caches:
                k, v = ops.unbind(ops.concat([pre_caches[at], ops.stack([k, v])], 3))
            if cache_kvs:
                _fill_cache(cache_kvs[at], k, v)
            if seq_lens is not None:
                ends = ops.reshape(seq_lens, [-1, 1, 1, 1]) + (k._shape[2] - q._shape[2])
                mask = narrowed(mask, ops.arange(k._shape[2]) < ends)
            y = _attend((q, k, v), mask, dropout_rate, training, mode)
        return linear(_join_heads(y), linear_weights[at], own(linear_biases, at))

    def feedforward(y: Tensor, at: int) -> Tensor:
        y = ACTIVATIONS[activation](linear(y, ffn1_weights[at], own(ffn1_biases, at)))
        return linear(drop(y), ffn2_weights[at], own(ffn2_biases, at))

    blocks = (attention, ln_scales, ln_biases), (feedforward, ffn_ln_scales, ffn_ln_biases)
    for at in range(len(qkv_weights)):
        for block, scales, biases in blocks:
            norm = own(scales, at), own(biases, at), epsilon, norm_type == "layernorm"
            change = drop(block(normalized(x, *norm) if pre_layer_norm else x, at))
            x = change + (x if residual_alpha == 1 else x * residual_alpha)
            x = x if pre_layer_norm else normalized(x, *norm)
    return x if cache_kvs is None else (x, cache_kvs)
