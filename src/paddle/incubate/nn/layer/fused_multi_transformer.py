"""A stack of transformer layers that decodes with a cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from paddle.incubate.nn.functional.fused_transformer import fused_multi_transformer, refuse_ring
from paddle.incubate.nn.layer.fused_transformer import head_size
from paddle.nn import Layer
from paddle.nn.initializer import Constant

# The lists of parameters, in the order in which a layer makes them and the function takes them.
LISTS = (
    "ln_scales ln_biases qkv_weights qkv_biases linear_weights linear_biases "
    "ffn_ln_scales ffn_ln_biases ffn1_weights ffn1_biases ffn2_weights ffn2_biases"
).split()


class FusedMultiTransformer(Layer):
    """The parameters of `fused_multi_transformer`. Each one's key in a checkpoint is its name.

    An attribute is one for all layers, or a list of one for each. A bias exists only if it has one.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dim_feedforward: int,
        dropout_rate: float = 0.0,
        activation: str = "gelu",
        normalize_before: bool = True,
        ln_scale_attrs: Any = None,
        ln_bias_attrs: Any = None,
        qkv_weight_attrs: Any = None,
        qkv_bias_attrs: Any = None,
        linear_weight_attrs: Any = None,
        linear_bias_attrs: Any = None,
        ffn_ln_scale_attrs: Any = None,
        ffn_ln_bias_attrs: Any = None,
        ffn1_weight_attrs: Any = None,
        ffn1_bias_attrs: Any = None,
        ffn2_weight_attrs: Any = None,
        ffn2_bias_attrs: Any = None,
        epsilon: float = 1e-05,
        residual_alpha: float = 1.0,
        num_layers: int = -1,
        nranks: int = 1,
        trans_qkvw: bool = True,
        ring_id: int = -1,
        norm_type: str = "layernorm",
        use_neox_rotary_style: bool = False,
        gqa_group_size: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        refuse_ring("FusedMultiTransformer", ring_id, nranks)
        self._dtype, self.name = self._helper.get_default_dtype(), name
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.head_dim = size = head_size(self, embed_dim, num_heads)
        self.dropout_rate, self.activation = dropout_rate, activation
        self.normalize_before, self._norm_type = normalize_before, norm_type
        self._epsilon, self._residual_alpha, self._trans_qkvw = epsilon, residual_alpha, trans_qkvw
        self._use_neox_rotary_style, self._gqa_group_size = use_neox_rotary_style, gqa_group_size
        if isinstance(qkv_weight_attrs, list | tuple):
            num_layers = len(qkv_weight_attrs)
        if num_layers <= 0:
            raise AssertionError(
                "FusedMultiTransformer: pass num_layers, or a list as qkv_weight_attrs."
            )
        heads = [num_heads + 2 * gqa_group_size] if gqa_group_size > 0 else [3, num_heads]
        packed = [*heads, size]
        hidden = dim_feedforward * (2 if activation.endswith("glu") else 1)
        layout = [
            ([embed_dim], ln_scale_attrs),
            ([embed_dim], ln_bias_attrs),
            ([*packed, embed_dim] if trans_qkvw else [embed_dim, *packed], qkv_weight_attrs),
            (packed, qkv_bias_attrs),
            ([embed_dim, embed_dim], linear_weight_attrs),
            ([embed_dim], linear_bias_attrs),
            ([embed_dim], ffn_ln_scale_attrs),
            ([embed_dim], ffn_ln_bias_attrs),
            ([embed_dim, hidden], ffn1_weight_attrs),
            ([hidden], ffn1_bias_attrs),
            ([dim_feedforward, embed_dim], ffn2_weight_attrs),
            ([embed_dim], ffn2_bias_attrs),
        ]
        for kind, (_, attrs) in zip(LISTS, layout):
            if isinstance(attrs, list | tuple) and len(attrs) != num_layers:
                raise AssertionError(f"{num_layers} layers got {len(attrs)} attributes for {kind}.")
            setattr(self, kind, [])
        for at in range(num_layers):
            for kind, (shape, attrs) in zip(LISTS, layout):
                attr = attrs[at] if isinstance(attrs, list | tuple) else attrs
                getattr(self, kind).append(self._parameter(kind, shape, attr))

    def _parameter(self, kind: str, shape: list[int], attr: Any) -> Tensor | None:
        is_bias, is_narrow = kind.endswith("biases"), self._dtype in ("float16", "bfloat16")
        if is_bias and not attr:
            return None
        dtype = "float32" if "ln_" in kind and is_narrow else self._dtype
        start = Constant(1.0) if kind.endswith("scales") else None
        param = self.create_parameter(shape, attr, dtype, is_bias, start)
        self._parameters[param.name] = param  # `add_parameter` refuses a dot
        return param

    def forward(
        self,
        src: Tensor,
        attn_mask: Tensor | None = None,
        caches: Sequence[Tensor] | None = None,
        pre_caches: Sequence[Tensor] | None = None,
        rotary_embs: Tensor | None = None,
        rotary_emb_dims: int = 0,
        beam_offset: Tensor | None = None,
        seq_lens: Tensor | None = None,
        time_step: Tensor | None = None,
    ) -> Any:
        return fused_multi_transformer(
            src,
            **{kind: getattr(self, kind) for kind in LISTS},
            pre_layer_norm=self.normalize_before,
            epsilon=self._epsilon,
            residual_alpha=self._residual_alpha,
            cache_kvs=caches,
            beam_offset=beam_offset,
            pre_caches=pre_caches,
            seq_lens=seq_lens,
            rotary_embs=rotary_embs,
            time_step=time_step,
            attn_mask=attn_mask,
            dropout_rate=self.dropout_rate,
            rotary_emb_dims=rotary_emb_dims,
            activation=self.activation,
            training=self.training,
            trans_qkvw=self._trans_qkvw,
            norm_type=self._norm_type,
            use_neox_rotary_style=self._use_neox_rotary_style,
            gqa_group_size=self._gqa_group_size,
        )
