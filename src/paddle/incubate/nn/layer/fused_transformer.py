"""A transformer's blocks, each with its norm and residual, and with Paddle's fused weights."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.incubate.nn import functional as F
from paddle.incubate.nn.functional.fused_transformer import refuse_ring
from paddle.nn import Layer
from paddle.nn.initializer import Constant


def head_size(layer: Layer, features: int, heads: int) -> int:
    if features <= 0 or heads <= 0 or features % heads:
        raise AssertionError(
            f"{type(layer).__name__}: embed_dim must be a positive multiple of num_heads, got "
            f"{features} and {heads}."
        )
    return features // heads


class _Block(Layer):
    def __init__(self, name: str | None) -> None:
        super().__init__()
        self._dtype, self.name = self._helper.get_default_dtype(), name

    def _affine(self, shape: list[int], bias_shape: list[int], attr: Any, bias_attr: Any) -> Any:
        weight = self.create_parameter(shape, attr, self._dtype)
        return weight, self.create_parameter(bias_shape, bias_attr, self._dtype, is_bias=True)

    def _norm(self, size: int, attr: Any, bias_attr: Any, wanted: bool = True) -> Any:
        if not wanted:
            return None, None
        scale = self.create_parameter([size], attr, default_initializer=Constant(1.0))
        return scale, self.create_parameter([size], bias_attr, is_bias=True)


class FusedBiasDropoutResidualLayerNorm(_Block):
    """Computes ``layer_norm(residual + dropout(x + bias))``."""

    def __init__(
        self,
        embed_dim: int,
        dropout_rate: float = 0.5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        epsilon: float = 1e-05,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.embed_dim, self.dropout_rate, self._epsilon = embed_dim, dropout_rate, epsilon
        self.linear_bias = self.create_parameter([embed_dim], bias_attr, self._dtype, is_bias=True)
        self.ln_scale, self.ln_bias = self._norm(embed_dim, weight_attr, bias_attr)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        weights = self.linear_bias, self.ln_scale, self.ln_bias
        return F.fused_bias_dropout_residual_layer_norm(
            x, residual, *weights, self.dropout_rate, self._epsilon, self.training
        )

    def extra_repr(self) -> str:
        return f"embed_dim={self.embed_dim}, dropout_rate={self.dropout_rate}"


class FusedMultiHeadAttention(_Block):
    """Self-attention with its residual and layer norm: see `fused_multi_head_attention`."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout_rate: float = 0.5,
        attn_dropout_rate: float = 0.5,
        kdim: int | None = None,
        vdim: int | None = None,
        normalize_before: bool = False,
        need_weights: bool = False,
        qkv_weight_attr: Any = None,
        qkv_bias_attr: Any = None,
        linear_weight_attr: Any = None,
        linear_bias_attr: Any = None,
        pre_ln_scale_attr: Any = None,
        pre_ln_bias_attr: Any = None,
        ln_scale_attr: Any = None,
        ln_bias_attr: Any = None,
        epsilon: float = 1e-05,
        nranks: int = 1,
        ring_id: int = -1,
        transpose_qkv_wb: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        refuse_ring("FusedMultiHeadAttention", ring_id, nranks)
        if need_weights:
            raise AssertionError("need_weights is not supported. Use nn.MultiHeadAttention.")
        self.embed_dim, self.num_heads, self.kdim, self.vdim = embed_dim, num_heads, kdim, vdim
        self.head_dim = head_size(self, embed_dim, num_heads)
        self.dropout_rate, self.attn_dropout_rate = dropout_rate, attn_dropout_rate
        self.normalize_before, self.need_weights = normalize_before, need_weights
        self.transpose_qkv_wb, self._epsilon = transpose_qkv_wb, epsilon
        packed = [3 * embed_dim] if transpose_qkv_wb else [3, num_heads, self.head_dim]
        shape = [embed_dim, *packed] if transpose_qkv_wb else [*packed, embed_dim]
        self.qkv_weight, self.qkv_bias = self._affine(shape, packed, qkv_weight_attr, qkv_bias_attr)
        self.linear_weight, self.linear_bias = self._affine(
            [embed_dim, embed_dim], [embed_dim], linear_weight_attr, linear_bias_attr
        )
        self.pre_ln_scale, self.pre_ln_bias = self._norm(
            embed_dim, pre_ln_scale_attr, pre_ln_bias_attr, normalize_before
        )
        self.ln_scale, self.ln_bias = self._norm(
            embed_dim, ln_scale_attr, ln_bias_attr, not normalize_before
        )

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Tensor | None = None,
    ) -> Any:
        """Attend within `query`. As in Paddle, `key` and `value` are not read."""
        return F.fused_multi_head_attention(
            query,
            self.qkv_weight,
            self.linear_weight,
            self.normalize_before,
            self.pre_ln_scale,
            self.pre_ln_bias,
            self.ln_scale,
            self.ln_bias,
            self._epsilon,
            self.qkv_bias,
            self.linear_bias,
            cache,
            attn_mask,
            self.dropout_rate,
            self.attn_dropout_rate,
            self._epsilon,
            self.training,
            num_heads=self.num_heads,
            transpose_qkv_wb=self.transpose_qkv_wb,
        )

    def extra_repr(self) -> str:
        return (
            f"embed_dim={self.embed_dim}, num_heads={self.num_heads}, "
            f"dropout_rate={self.dropout_rate}, normalize_before={self.normalize_before}"
        )


class FusedFeedForward(_Block):
    """Two linear layers with their residual and layer norm: see `fused_feedforward`."""

    def __init__(
        self,
        d_model: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        epsilon: float = 1e-05,
        activation: str = "relu",
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        linear1_weight_attr: Any = None,
        linear1_bias_attr: Any = None,
        linear2_weight_attr: Any = None,
        linear2_bias_attr: Any = None,
        ln1_scale_attr: Any = None,
        ln1_bias_attr: Any = None,
        ln2_scale_attr: Any = None,
        ln2_bias_attr: Any = None,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        refuse_ring("FusedFeedForward", ring_id, nranks)
        self._d_model, self._dim_feedforward = d_model, dim_feedforward
        self._dropout_rate, self._epsilon, self._act_method = dropout_rate, epsilon, activation
        self._act_dropout_rate = dropout_rate if act_dropout_rate is None else act_dropout_rate
        self._normalize_before = normalize_before
        self._linear1_weight, self._linear1_bias = self._affine(
            [d_model, dim_feedforward], [dim_feedforward], linear1_weight_attr, linear1_bias_attr
        )
        self._linear2_weight, self._linear2_bias = self._affine(
            [dim_feedforward, d_model], [d_model], linear2_weight_attr, linear2_bias_attr
        )
        self._ln1_scale, self._ln1_bias = self._norm(
            d_model, ln1_scale_attr, ln1_bias_attr, normalize_before
        )
        self._ln2_scale, self._ln2_bias = self._norm(
            d_model, ln2_scale_attr, ln2_bias_attr, not normalize_before
        )

    def forward(self, src: Tensor, cache: Any = None) -> Tensor:
        return F.fused_feedforward(
            src,
            self._linear1_weight,
            self._linear2_weight,
            self._linear1_bias,
            self._linear2_bias,
            self._ln1_scale,
            self._ln1_bias,
            self._ln2_scale,
            self._ln2_bias,
            self._act_dropout_rate,
            self._dropout_rate,
            self._act_method,
            self._epsilon,
            self._epsilon,
            self._normalize_before,
            self.training,
        )

    def extra_repr(self) -> str:
        return (
            f"d_model={self._d_model}, dim_feedforward={self._dim_feedforward}, "
            f"activation={self._act_method}, normalize_before={self._normalize_before}"
        )


class FusedTransformerEncoderLayer(Layer):
    """`nn.TransformerEncoderLayer` with fused weights. An attribute may be a pair, one a block."""

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        activation: str = "relu",
        attn_dropout_rate: float | None = None,
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        self.normalize_before = normalize_before
        weights, biases = (
            attr if isinstance(attr, list | tuple) else (attr, attr)
            for attr in (weight_attr, bias_attr)
        )
        self.fused_attn = FusedMultiHeadAttention(
            d_model,
            nhead,
            dropout_rate,
            dropout_rate if attn_dropout_rate is None else attn_dropout_rate,
            normalize_before=normalize_before,
            qkv_weight_attr=weights[0],
            qkv_bias_attr=biases[0],
            linear_weight_attr=weights[0],
            linear_bias_attr=biases[0],
            pre_ln_scale_attr=weights[0],
            pre_ln_bias_attr=biases[0],
            ln_scale_attr=weights[0],
            ln_bias_attr=biases[0],
        )
        self.ffn = FusedFeedForward(
            d_model,
            dim_feedforward,
            dropout_rate,
            activation=activation,
            act_dropout_rate=act_dropout_rate,
            normalize_before=normalize_before,
            linear1_weight_attr=weights[1],
            linear1_bias_attr=biases[1],
            linear2_weight_attr=weights[1],
            linear2_bias_attr=biases[1],
        )

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, cache: Tensor | None = None
    ) -> Any:
        if cache is None:
            return self.ffn(self.fused_attn(src, attn_mask=src_mask))
        attended, longer = self.fused_attn(src, attn_mask=src_mask, cache=cache)
        return self.ffn(attended), longer


_paths.complete(__name__)
