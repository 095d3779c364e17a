"""Attention with xFormers' signature."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.ops.nn.flash_attention import memory_efficient_attention_native
from paddle.incubate.nn.attn_bias import (
    AttentionBias,
    BlockDiagonalCausalMask,
    BlockDiagonalCausalWithOffsetPaddedKeysMask,
    BlockDiagonalMask,
    LowerTriangularMask,
    LowerTriangularMaskWithTensorBias,
)

__all__ = ["memory_efficient_attention"]

CAUSAL_MASKS = (
    LowerTriangularMask,
    BlockDiagonalCausalMask,
    BlockDiagonalCausalWithOffsetPaddedKeysMask,
)


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | AttentionBias | None = None,
    p: float = 0.0,
    scale: float | None = None,
    training: bool = True,
) -> Tensor:
    """Return ``softmax(scale * query @ key.T + attn_bias) @ value`` for [batch, length, heads,
    size]. The bias is a tensor or one of the masks of `attn_bias`, and `p` is dropout's rate.
    """
    mask = attn_bias
    bias = query_starts = key_starts = diagonal = key_lengths = None
    if isinstance(mask, Tensor):
        bias = mask
    elif isinstance(mask, LowerTriangularMaskWithTensorBias):
        bias = mask._bias
    elif isinstance(mask, BlockDiagonalMask | BlockDiagonalCausalWithOffsetPaddedKeysMask):
        query_starts, key_starts = mask.q_seqinfo.seqstart, mask.k_seqinfo.seqstart
        if isinstance(mask, BlockDiagonalCausalWithOffsetPaddedKeysMask):
            diagonal, key_lengths = mask.causal_diagonal, mask.k_seqinfo.seqlen
    elif not isinstance(mask, LowerTriangularMask | None):
        raise TypeError(
            "memory_efficient_attention: attn_bias must be a tensor or a mask of "
            f"paddle.incubate.nn.attn_bias, got {type(mask).__name__}."
        )
    causal = isinstance(mask, CAUSAL_MASKS)
    tensors = query, key, value, bias, query_starts, key_starts, diagonal, key_lengths
    rate, factor = p if training else 0.0, -1.0 if scale is None else scale
    # Only the op's own gradient reads the sums that a test call leaves out.
    return memory_efficient_attention_native(*tensors, -1, -1, causal, rate, factor, not rate)[0]
