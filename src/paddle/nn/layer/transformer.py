"""Multi-head attention and the Transformer. Sequences are [batch, length, features]."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.ops.define import Tensor
from oarlock.ops.nn.attention import attend, attention_weights
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import swap_axes
from paddle.nn import functional as F
from paddle.nn.layer.common import Dropout, Linear
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.norm import LayerNorm


def _convert_attention_mask(attn_mask: Tensor | None, dtype: Any) -> Any:
    """A mask to add to the scores. One of bools or integers is 0 where it hides a key."""
    if attn_mask is None:
        return None
    if attn_mask.dtype.is_inexact:
        return ops.cast(attn_mask, dtype)
    hidden = max(-1e9, float(ops.finfo(dtype).min) / 2)
    return (1 - ops.cast(attn_mask, dtype)) * hidden


def _convert_param_attr_to_list(param_attr: Any, n: int) -> list[Any]:
    """An attribute for each of `n` parts, from one or from a list."""
    if not isinstance(param_attr, list | tuple):
        return [param_attr] * n
    if len(param_attr) != n:
        raise ValueError(f"expected one attribute or a list of {n}, got {len(param_attr)}.")
    return list(param_attr)


def _check_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size <= 0:
            raise ValueError(f"{name} must be positive, got {size}.")


class Cache(NamedTuple):
    """Keys and values so far, as [batch, heads, length, size]. Each call adds to them."""

    k: Tensor
    v: Tensor


class StaticCache(NamedTuple):
    """Keys and values that stand in for those of each call."""

    k: Tensor
    v: Tensor


class MultiHeadAttention(Layer):
    """Attention with several heads, between learned projections.

    Call it with a query of [batch, length, embed_dim], and a key and value if they differ from
    that. `attn_mask` broadcasts to [batch, heads, queries, keys]: a bool one says what may be seen,
    and floats are added. It returns the output; then the weights, with `need_weights`; then the
    cache, if it was given one.

    Args:
        embed_dim: The size of the queries and of the result.
        num_heads: How many heads share that size.
        dropout: The chance of dropout on the attention weights.
        kdim: The size of the keys, if it differs.
        vdim: That of the values.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> paddle.nn.MultiHeadAttention(16, 4)(paddle.rand([2, 5, 16])).shape
    paddle.Size([2, 5, 16])
    """

    Cache, StaticCache = Cache, StaticCache

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        _check_positive(embed_dim=embed_dim, num_heads=num_heads)
        if embed_dim % num_heads:
            raise ValueError(f"num_heads ({num_heads}) must divide embed_dim ({embed_dim}).")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _heads(self, x: Tensor) -> Tensor:
        if x.ndim != 3:
            raise ValueError(f"expected [batch, length, features], got {x.ndim} axes.")
        return swap_axes(with_shape(x, (*x._shape[:2], self.num_heads, self.head_dim)), 1, 2)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the projected keys and values, as [batch, heads, length, size]."""
        return self._heads(self.k_proj(key)), self._heads(self.v_proj(value))

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """Return a `StaticCache` of the projections, or a `Cache` of these two, or an empty one."""
        if type is StaticCache:
            return StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return Cache(key, value)
        shape = (key._shape[0], self.num_heads, 0, self.head_dim)
        return Cache(*[ops.zeros(shape, key.dtype, device=key._place) for _ in range(2)])

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> Any:
        q = self._heads(self.q_proj(query))
        k, v = cache if isinstance(cache, StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, Cache):
            k, v = cache = Cache(ops.concat([cache.k, k], 2), ops.concat([cache.v, v], 2))
        return (q, k, v) if cache is None else (q, k, v, cache)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        key, value = (query if x is None else x for x in (key, value))
        q, k, v, *extras = self._prepare_qkv(query, key, value, cache)
        mask = _convert_attention_mask(attn_mask, q.dtype)
        if self.need_weights:
            bias = [] if mask is None else [mask]
            weights = attention_weights(q, k, *bias, scale=self.head_dim**-0.5, causal_from=None)
            extras.insert(0, F.dropout(weights, self.dropout, training=self.training))
            heads = ops.matmul(extras[0], v)
        else:
            heads = attend(q, k, v, mask, self.dropout if self.training else 0.0)
        out = self.out_proj(ops.flatten(swap_axes(heads, 1, 2), 2))
        return (out, *extras) if extras else out


class _Block(Layer):
    """What the encoder's and the decoder's layers share. `_config` makes another like it."""

    def __init__(self, attentions: tuple[str, ...], arguments: dict[str, Any]) -> None:
        super().__init__()
        self._config = {k: v for k, v in arguments.items() if k not in ("self", "__class__")}
        config, parts = self._config, len(attentions) + 1
        width, heads, inner = config["d_model"], config["nhead"], config["dim_feedforward"]
        _check_positive(d_model=width, nhead=heads, dim_feedforward=inner)
        rate = config["dropout"]
        attention_rate, inner_rate = (
            rate if config[key] is None else config[key] for key in ("attn_dropout", "act_dropout")
        )
        weights = _convert_param_attr_to_list(config["weight_attr"], parts)
        biases = _convert_param_attr_to_list(config["bias_attr"], parts)
        for name, weight, bias in zip(attentions, weights, biases):
            attrs = {"weight_attr": weight, "bias_attr": bias}
            setattr(self, name, MultiHeadAttention(width, heads, attention_rate, **attrs))
        self.linear1 = Linear(width, inner, weights[-1], biases[-1])
        self.dropout = Dropout(inner_rate)
        self.linear2 = Linear(inner, width, weights[-1], biases[-1])
        for at in range(1, parts + 1):
            setattr(self, f"norm{at}", LayerNorm(width, config["layer_norm_eps"]))
        for at in range(1, parts + 1):
            setattr(self, f"dropout{at}", Dropout(rate))
        self.normalize_before = config["normalize_before"]
        self.activation = getattr(F, config["activation"])

    def _residual(self, x: Tensor, norm: Any, drop: Any, branch: Callable[..., Any]) -> Any:
        """The sum, and the branch's cache if it has one."""
        found = branch(norm(x) if self.normalize_before else x)
        y, cache = (found[0], found[-1]) if isinstance(found, tuple) else (found, None)
        x = x + drop(y)
        return x if self.normalize_before else norm(x), cache

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Block):
    """Self-attention and a feed-forward network, each with a residual sum and a layer norm.

    It takes [batch, length, d_model] and optionally a mask, and keeps that shape.

    Args:
        d_model: The size of each token.
        nhead: How many heads share that size.
        dim_feedforward: The width of the feed-forward network.
        dropout: The chance of dropout before each residual sum.
        activation: The name of the feed-forward network's activation, such as "gelu".
        attn_dropout: That on the attention weights. By default it is `dropout`.
        act_dropout: That after the activation. By default it is `dropout`.
        normalize_before: Put each layer norm before its block, and not after the sum.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> layer = paddle.nn.TransformerEncoderLayer(16, 4, 32)
    >>> layer(paddle.rand([2, 5, 16])).shape
    paddle.Size([2, 5, 16])
    """

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        super().__init__(("self_attn",), locals())

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        x, new = self._residual(
            src, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, src_mask, cache)
        )
        x, _ = self._residual(x, self.norm2, self.dropout2, self._feed_forward)
        return x if cache is None else (x, new)

    def gen_cache(self, src: Tensor) -> Any:
        """Return an empty cache for the self-attention."""
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    """As `TransformerEncoderLayer`, with attention to the encoder's output in the middle.

    It takes the target, [batch, length, d_model], and the encoder's output. The result has the
    target's shape.

    Args:
        d_model: The size of each token.
        nhead: How many heads share that size.
        dim_feedforward: The width of the feed-forward network.
        dropout: The chance of dropout before each residual sum.
        activation: The name of the feed-forward network's activation, such as "gelu".
        attn_dropout: That on the attention weights. By default it is `dropout`.
        act_dropout: That after the activation. By default it is `dropout`.
        normalize_before: Put each layer norm before its block, and not after the sum.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> layer = paddle.nn.TransformerDecoderLayer(16, 4, 32)
    >>> layer(paddle.rand([2, 3, 16]), paddle.rand([2, 5, 16])).shape
    paddle.Size([2, 3, 16])
    """

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        super().__init__(("self_attn", "cross_attn"), locals())

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        own, static = (None, None) if cache is None else cache

        def consult(x: Tensor) -> Any:
            return self.cross_attn(x, memory, memory, memory_mask, static)

        x, new = self._residual(
            tgt, self.norm1, self.dropout1, lambda x: self.self_attn(x, x, x, tgt_mask, own)
        )
        x, _ = self._residual(x, self.norm2, self.dropout2, consult)
        x, _ = self._residual(x, self.norm3, self.dropout3, self._feed_forward)
        return x if cache is None else (x, (new, static))

    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """Return an empty cache for the self-attention, and a static one of `memory`."""
        static = self.cross_attn.gen_cache(memory, memory, StaticCache)
        return self.self_attn.gen_cache(memory), static


class _Stack(Layer):
    def __init__(self, first: Any, num_layers: int, norm: Any) -> None:
        super().__init__()
        self.layers = LayerList(
            [type(first)(**first._config) if at else first for at in range(num_layers)]
        )
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, cache: Any, *shared: Any, **masks: Any) -> Any:
        caches = []
        for at, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *shared, **masks)
            else:
                x, new = layer(x, *shared, **masks, cache=cache[at])
                caches.append(new)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Stack):
    """`encoder_layer`, then more like it with new weights, then perhaps a norm.

    It takes [batch, length, d_model] and optionally a mask, and keeps that shape.

    Args:
        num_layers: How many layers are stacked.
        norm: A layer to apply last.

    >>> layer = paddle.nn.TransformerEncoderLayer(16, 4, 32)
    >>> paddle.nn.TransformerEncoder(layer, 2)(paddle.rand([2, 5, 16])).shape
    paddle.Size([2, 5, 16])
    """

    def __init__(self, encoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        return self._run(src, cache, src_mask=_convert_attention_mask(src_mask, src.dtype))

    def gen_cache(self, src: Tensor) -> list[Any]:
        """Return each layer's cache."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer`, then more like it with new weights, then perhaps a norm.

    It takes the target, [batch, length, d_model], and the encoder's output. The result has the
    target's shape.

    Args:
        num_layers: How many layers are stacked.
        norm: A layer to apply last.

    >>> decoder = paddle.nn.TransformerDecoder(paddle.nn.TransformerDecoderLayer(16, 4, 32), 2)
    >>> decoder(paddle.rand([2, 3, 16]), paddle.rand([2, 5, 16])).shape
    paddle.Size([2, 3, 16])
    """

    def __init__(self, decoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        own, other = (_convert_attention_mask(m, tgt.dtype) for m in (tgt_mask, memory_mask))
        return self._run(tgt, cache, memory, tgt_mask=own, memory_mask=other)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Return each layer's pair of caches, or with `do_zip` a pair of all layers' caches."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches)) if do_zip else caches


def _encoder_and_decoder(attr: Any) -> tuple[Any, Any]:
    """A list has attributes for self-attention, cross-attention and the feed-forward network."""
    if not isinstance(attr, list | tuple):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        raise ValueError(f"expected one attribute or a list of 1 to 3, got {len(attr)}.")
    return [attr[0], attr[-1]], [attr[0], attr[len(attr) == 3], attr[-1]]


class Transformer(Layer):
    """An encoder and a decoder, without embeddings or an output layer.

    It takes a source and a target, each [batch, length, d_model]. The result has the target's
    shape.

    Args:
        d_model: The size of each token.
        nhead: How many heads share that size.
        dim_feedforward: The width of the feed-forward network.
        dropout: The chance of dropout before each residual sum.
        activation: The name of the feed-forward network's activation, such as "gelu".
        attn_dropout: That on the attention weights. By default it is `dropout`.
        act_dropout: That after the activation. By default it is `dropout`.
        normalize_before: Put each layer norm before its block, and not after the sum.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> model = paddle.nn.Transformer(16, 4, 1, 1, dim_feedforward=32)
    >>> model(paddle.rand([2, 5, 16]), paddle.rand([2, 3, 16])).shape
    paddle.Size([2, 3, 16])
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
    ) -> None:
        super().__init__()
        sizes = d_model, nhead, dim_feedforward
        shared = (*sizes, dropout, activation, attn_dropout, act_dropout, normalize_before)
        weights, biases = _encoder_and_decoder(weight_attr), _encoder_and_decoder(bias_attr)
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*shared, weights[0], biases[0])
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*shared, weights[1], biases[1])
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead = d_model, nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        masks = [_convert_attention_mask(m, src.dtype) for m in (src_mask, tgt_mask, memory_mask)]
        memory = self.encoder(src, src_mask=masks[0])
        return self.decoder(tgt, memory, tgt_mask=masks[1], memory_mask=masks[2])

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """Return a mask that hides later positions: minus infinity above the diagonal."""
        return ops.triu(ops.full([length, length], -math.inf), 1)
