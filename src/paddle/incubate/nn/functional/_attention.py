"""Attention under the signatures of cuDNN's, CUTLASS's and AlphaFold's kernels."""

from __future__ import annotations

from oarlock import ops
from oarlock.ops.define import Tensor, check_choice
from oarlock.ops.nn.attention import scaled_dot_product_attention
from oarlock.ops.nn.flash_attention import (
    narrowed,
    variable_length_memory_efficient_attention_native,
)
from oarlock.ops.nn.softmax import softmax
from oarlock.ops.tensor.creation import positions


def as_mask(mask: Tensor | None) -> Tensor | None:
    """Floats are added to the scores. Bools and integers say what may be seen."""
    return mask != 0 if mask is not None and mask.dtype.is_integer else mask


def fused_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scaling_factor: float | None = None,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`scaled_dot_product_attention` of [batch, length, heads, size]."""
    return scaled_dot_product_attention(
        query, key, value, as_mask(attn_mask), dropout_p, is_causal, training, scale=scaling_factor
    )


def cudnn_flash_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None = None,
    cu_seqlen_q: Tensor | None = None,
    cu_seqlen_k: Tensor | None = None,
    scaling_factor: float = 1.0,
    dropout_prob: float = 0.0,
    training: bool = True,
    mask_type: str | None = None,
    bias_type: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention of [batch, length, heads, size]. A ``"padding"`` mask takes cumulative lengths."""
    check_choice("mask_type", mask_type, (None, "none", "padding", "causal", "padding_causal"))
    check_choice("bias_type", bias_type, (None, "none", "pre_scale_bias", "post_scale_bias"))
    if bias is not None and bias_type == "pre_scale_bias":
        bias = bias * scaling_factor
    mask, asking = None if bias_type == "none" else bias, None
    if "padding" in (mask_type or ""):
        if cu_seqlen_q is None or cu_seqlen_k is None:
            raise ValueError("cudnn_flash_attention: padding needs cu_seqlen_q and cu_seqlen_k.")
        queries, keys = (
            ops.reshape(ops.diff(n), [-1, 1, 1, 1]) for n in (cu_seqlen_q, cu_seqlen_k)
        )
        asking = positions(q._shape, 1) < queries
        mask = narrowed(mask, ops.arange(k._shape[1]) < keys)
    causal = "causal" in (mask_type or "")
    result = fused_dot_product_attention(
        q, k, v, mask, dropout_prob, causal, scaling_factor, training
    )
    return result if asking is None else ops.where(asking, result, 0)


def variable_length_memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
    pre_cache_length: int = 0,
) -> Tensor:
    """Attention of padded [batch, heads, length, size]. Queries past a row's length give zeros."""
    factor = query._shape[-1] ** -0.5 if scale is None else scale
    return variable_length_memory_efficient_attention_native(
        query, key, value, seq_lens, kv_seq_lens, mask, factor, causal, pre_cache_length
    )


def fused_gate_attention(
    query: Tensor,
    key: Tensor | None = None,
    query_weight: Tensor | None = None,
    key_weight: Tensor | None = None,
    value_weight: Tensor | None = None,
    qkv_weight: Tensor | None = None,
    gate_linear_weight: Tensor | None = None,
    gate_linear_bias: Tensor | None = None,
    out_linear_weight: Tensor | None = None,
    out_linear_bias: Tensor | None = None,
    nonbatched_bias: Tensor | None = None,
    attn_mask: Tensor | None = None,
    has_gating: bool = True,
    merge_qkv: bool = True,
    use_flash_attn: bool = False,
) -> Tensor:
    """AlphaFold's gated attention along axis 2 of [batch, sequences, residues, features].

    `qkv_weight` is [3, heads, size, features], and the other input weights are
    [features, heads, size]. `use_flash_attn` is a hint.
    """

    def projected(x: Tensor, weight: Tensor | None, label: str, axes: str = "fhc") -> Tensor:
        if weight is None:
            raise ValueError(f"fused_gate_attention: these options need {label}.")
        return ops.einsum(f"bsrf,{axes}->{axes[:-3]}bshrc", x, weight)

    if merge_qkv:
        q, k, v = ops.unbind(projected(query, qkv_weight, "qkv_weight", "thcf"))
    else:
        memory = query if key is None else key
        q = projected(query, query_weight, "query_weight")
        k = projected(memory, key_weight, "key_weight")
        v = projected(memory, value_weight, "value_weight")
    scores = ops.matmul(q * q._shape[-1] ** -0.5, k, transpose_y=True)
    for bias in attn_mask, nonbatched_bias:
        scores = scores if bias is None else scores + bias
    mixed = ops.matmul(softmax(scores), v)
    if has_gating:
        gate = projected(query, gate_linear_weight, "gate_linear_weight")
        gate = gate if gate_linear_bias is None else gate + ops.unsqueeze(gate_linear_bias, 1)
        mixed = mixed * ops.sigmoid(gate)
    if out_linear_weight is None:
        raise ValueError("fused_gate_attention: out_linear_weight is missing.")
    result = ops.einsum("bshrc,hco->bsro", mixed, out_linear_weight)
    return result if out_linear_bias is None else result + out_linear_bias
