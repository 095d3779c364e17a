"""Fused layers and functions."""

from paddle.incubate.nn import attn_bias, functional, layer, loss, memory_efficient_attention
from paddle.incubate.nn.layer.fused_dropout_add import FusedDropoutAdd
from paddle.incubate.nn.layer.fused_dropout_nd import FusedDropout
from paddle.incubate.nn.layer.fused_linear import FusedLinear
from paddle.incubate.nn.layer.fused_multi_transformer import FusedMultiTransformer
from paddle.incubate.nn.layer.fused_transformer import (
    FusedBiasDropoutResidualLayerNorm,
    FusedFeedForward,
    FusedMultiHeadAttention,
    FusedTransformerEncoderLayer,
)

__all__ = [
    "FusedBiasDropoutResidualLayerNorm",
    "FusedDropoutAdd",
    "FusedFeedForward",
    "FusedLinear",
    "FusedMultiHeadAttention",
    "FusedMultiTransformer",
    "FusedTransformerEncoderLayer",
]
