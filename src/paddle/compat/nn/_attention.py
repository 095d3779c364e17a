"""Attention of several heads, with PyTorch's parameters and masks."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import DTypeLike, PlaceLike, Tensor
from oarlock.ops.nn.attention import attend
from oarlock.ops.nn.dropout import dropout as drop
from oarlock.ops.nn.softmax import softmax
from oarlock.ops.shape.transpose import swap_axes
from paddle import nn
from paddle.compat.nn._layers import Linear
from paddle.compat.nn.functional import linear, pad


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    """A bool mask says what may not be seen."""
    if mask.dtype is not dtypes.bool:
        return ops.cast(mask, like.dtype)
    return ops.where(mask, ops.full([], -math.inf, like.dtype), 0)


class MultiheadAttention(nn.Layer):
    """Attends from queries to keys, on [length, batch, size] unless `batch_first`."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        if num_heads < 1 or embed_dim < 1 or embed_dim % num_heads:
            raise ValueError(
                f"MultiheadAttention: cannot split {embed_dim} features into {num_heads} heads."
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self._is_packed = self.kdim == self.vdim == embed_dim

        def make(shape: list[int], first: Any, wanted: bool = True) -> Any:
            is_bias = len(shape) != 2  # which names it, and so its keys in an optimizer's state
            return self.create_parameter(shape, bool(wanted), dtype, is_bias, first, device)

        packed, zeros = self._is_packed, nn.initializer.Constant(0)
        self.in_proj_weight = make(
            [3 * embed_dim, embed_dim], nn.initializer.XavierUniform(), packed
        )
        self.in_proj_bias = make([3 * embed_dim], zeros, packed and bias)
        for name, size in zip("qkv", (embed_dim, self.kdim, self.vdim)):
            weight = make([embed_dim, size], nn.initializer.XavierUniform(), not packed)
            setattr(self, f"{name}_proj_weight", weight)
        for name in "qkv":
            setattr(self, f"{name}_proj_bias", make([embed_dim], zeros, bias and not packed))
        self.bias_k = make([1, 1, embed_dim], nn.initializer.XavierNormal(), add_bias_kv)
        self.bias_v = make([1, 1, embed_dim], nn.initializer.XavierNormal(), add_bias_kv)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)

    def _heads(self, inputs: list[Tensor]) -> list[Tensor]:
        """The projections as [batch, heads, length, size], with the added keys and values."""
        if self._is_packed:
            weights = ops.split(self.in_proj_weight, 3)
            biases: Any = (
                [None] * 3 if self.in_proj_bias is None else ops.split(self.in_proj_bias, 3)
            )
        else:
            weights = [getattr(self, f"{name}_proj_weight") for name in "qkv"]
            biases = [getattr(self, f"{name}_proj_bias") for name in "qkv"]
        q, *others = map(linear, inputs, weights, biases)
        if self.bias_k is not None:
            added = [ops.expand(b, [q._shape[0], 1, -1]) for b in (self.bias_k, self.bias_v)]
            others = [ops.concat(pair, 1) for pair in zip(others, added)]
        if self.add_zero_attn:
            others = [pad(x, [0, 0, 0, 1]) for x in others]
        return [swap_axes(ops.unflatten(x, 2, [self.num_heads, -1]), 1, 2) for x in (q, *others)]

    def _mask(self, q: Tensor, attn_mask: Any, key_padding_mask: Any) -> Tensor | None:
        masks = []
        if attn_mask is not None:
            per_head = attn_mask.ndim == 3
            masks.append(
                ops.unflatten(attn_mask, 0, [-1, self.num_heads]) if per_head else attn_mask
            )
        if key_padding_mask is not None:
            masks.append(ops.reshape(key_padding_mask, [q._shape[0], 1, 1, -1]))
        if not masks:
            return None
        first, *rest = (_additive(mask, q) for mask in masks)
        return pad(sum(rest, first), [0, (self.bias_k is not None) + self.add_zero_attn])

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the result, and the weights if they are needed. The batch may be left out."""
        batched = query.ndim == 3
        inputs = [x if batched else ops.unsqueeze(x, 0) for x in (query, key, value)]
        swaps = batched and not self.batch_first
        inputs = [swap_axes(x, 0, 1) for x in inputs] if swaps else inputs
        if is_causal and attn_mask is None:
            attn_mask = ops.triu(ops.ones([x._shape[1] for x in inputs[:2]], dtypes.bool), 1)
        q, k, v = self._heads(inputs)
        mask, rate = self._mask(q, attn_mask, key_padding_mask), self.dropout * self.training
        weights = None
        if need_weights:
            scores = ops.matmul(q, k, transpose_y=True) * self.head_dim**-0.5
            weights = drop(softmax(scores if mask is None else scores + mask), rate)
            heads = ops.matmul(weights, v)
            weights = ops.mean(weights, 1) if average_attn_weights else weights
        else:
            heads = attend(q, k, v, mask, rate)
        result = self.out_proj(ops.flatten(swap_axes(heads, 1, 2), 2))
        if not batched:
            return result[0], weights if weights is None else weights[0]
        return swap_axes(result, 0, 1) if swaps else result, weights
