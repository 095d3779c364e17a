"""Scaled dot-product attention. Its tuned kernels run these bodies on blocks of queries."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.growing import is_growing
from oarlock.core.modes import EAGER
from oarlock.core.state import state
from oarlock.ir.sizes import broadcast_shapes, shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    ArgumentTypeError,
    Spec,
    Tensor,
    composite,
    elementwise,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.define.eval_mode import in_eval_mode
from oarlock.ops.define.views import replay
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.reductions import sum_to
from oarlock.ops.nn.softmax import softmax_grad_op, softmax_op
from oarlock.ops.random.generator import generator, uniform_op
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import swap_axes, transpose_op
from oarlock.ops.tensor.creation import positions

Drop = Callable[[Tensor], Tensor]


@elementwise(REAL_FLOAT)
def biased_scores_op(scores: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return scores * scale + bias


def attention_weights(
    q: Tensor, k: Tensor, *bias: Tensor, scale: Any, causal_from: int | None
) -> Tensor:
    """For [batch, heads, length, size]. Query i sees the keys up to ``causal_from + i``."""
    scores = matmul_op(q, k, transpose_y=True)
    total: Any = bias[0] if bias else 0.0
    if causal_from is not None:
        rows, columns = (positions(scores._shape[-2:], axis) for axis in (0, 1))
        total = ops.where(columns > rows + causal_from, -math.inf, total)
    if not bias or surely(scores._shape[3] == 0):
        return softmax_op(biased_scores_op(scores, scale, total), axis=3)
    # A query that may see no key at all gets zeros, and no NaN reaches a gradient.
    is_blind = ops.max(total, -1, keepdim=True) == -math.inf
    weights = softmax_op(biased_scores_op(scores, scale, ops.where(is_blind, 0, total)), axis=3)
    return ops.where(is_blind, 0, weights)


@composite()
def attention_op(q: Tensor, k: Tensor, v: Tensor, *bias: Tensor, **attrs: Any) -> Tensor:
    """Neighbouring heads of `q` may share one of `k` and `v`."""
    k, v = (repeat_heads(x, q._shape[1]) for x in (k, v))
    return matmul_op(attention_weights(q, k, *bias, **attrs), v)


@composite()
def plain_attention_op(q: Tensor, k: Tensor, v: Tensor, *biases: Tensor, scale: float) -> Tensor:
    """As models write it out, which the compiler finds. A query that sees no key gets NaN."""
    scores = sum(biases, matmul_op(q, k, transpose_y=True) * scale)
    return matmul_op(softmax_op(scores, axis=3), v)


def _dropped(x: Tensor, key: Tensor, *, p: float) -> Tensor:
    kept = uniform_op(key, shape=x._shape, dtype=dtypes.float32) >= p
    return ops.where(kept, x / ((1 - p) or 1), 0)


@composite(inline=True)
def dropped_attention_op(
    q: Tensor, k: Tensor, v: Tensor, key: Tensor, *bias: Tensor, p: float, **attrs: Any
) -> Tensor:
    """With dropout on the weights, by that random key."""
    return matmul_op(_dropped(attention_weights(q, k, *bias, **attrs), key, p=p), v)


def _weights_and_slopes(
    drop: Drop, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *bias: Tensor, **attrs: Any
) -> tuple[Tensor, Tensor]:
    """The weights, and the gradient of the scores."""
    weights = attention_weights(q, k, *bias, **attrs)
    return weights, softmax_grad_op(drop(matmul_op(grad, v, transpose_y=True)), weights, axis=3)


def _gradients(drop: Drop, grad: Tensor, q: Tensor, k: Tensor, *rest: Tensor, **attrs: Any) -> Any:
    weights, to_scores = _weights_and_slopes(drop, grad, q, k, *rest, **attrs)
    return (
        matmul_op(to_scores, k) * attrs["scale"],
        matmul_op(to_scores, q, transpose_x=True) * attrs["scale"],
        matmul_op(drop(weights), grad, transpose_x=True),
    )


@composite()
def attention_grad_op(grad: Tensor, *operands: Tensor, **attrs: Any) -> Any:
    return _gradients(lambda x: x, grad, *operands, **attrs)


@composite(inline=True)
def dropped_attention_grad_op(grad: Tensor, *operands: Tensor, p: float, **attrs: Any) -> Any:
    q, k, v, key, *bias = operands
    return _gradients(lambda x: _dropped(x, key, p=p), grad, q, k, v, *bias, **attrs)


def _to_bias(drop: Drop, *operands: Tensor, **attrs: Any) -> Callable[[], Tensor]:
    return lambda: sum_to(_weights_and_slopes(drop, *operands, **attrs)[1], operands[-1]._shape)


@attention_op.gradient
@saves("q", "k", "v", "bias")
def _(grad: Tensor, out: Spec, q: Tensor, k: Tensor, v: Tensor, *bias: Tensor, **attrs: Any) -> Any:
    groups, heads = k._shape[1], q._shape[1]
    operands = grad, q, repeat_heads(k, heads), repeat_heads(v, heads), *bias

    def to_groups(x: Tensor) -> Tensor:
        if surely(groups == heads):
            return x
        return ops.sum(with_shape(x, (x._shape[0], groups, heads // groups, *x._shape[2:])), 2)

    to_q, to_k, to_v = attention_grad_op(*operands, **attrs)
    return to_q, to_groups(to_k), to_groups(to_v), _to_bias(lambda x: x, *operands, **attrs)


@dropped_attention_op.gradient
@saves("operands")
def _(grad: Tensor, out: Spec, *operands: Tensor, p: float, **attrs: Any) -> Any:
    q, k, v, key, *bias = operands
    to_bias = _to_bias(lambda x: _dropped(x, key, p=p), grad, q, k, v, *bias, **attrs)
    return *dropped_attention_grad_op(grad, *operands, p=p, **attrs), None, to_bias


def repeat_heads(x: Tensor, heads: Any) -> Tensor:
    batch, own, length, size = x._shape
    if surely(own == heads):
        return x
    spread = broadcast(
        with_shape(x, (batch, own, 1, length, size)), (batch, own, heads // own, length, size)
    )
    return with_shape(spread, (batch, heads, length, size))


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
    causal_from: int | None = None,
    scale: float | None = None,
) -> Tensor:
    """On [batch, heads, length, size]. Without dropout, memory is linear in the length."""
    if not 0 <= dropout_p <= 1:
        raise ValueError(f"the dropout probability must be from 0 to 1, got {dropout_p}.")
    q, k, v = promoted(q, k, v)
    batch, heads, length, size = q._shape
    if (
        shapes_differ(k._shape[:3], v._shape[:3])
        or shapes_differ((batch, size), k._shape[::3])
        or violated(k._shape[1] == 0)
        or violated(heads % k._shape[1] != 0)
    ):
        shapes = ", ".join(str(list(x._shape)) for x in (q, k, v))
        raise ValueError(
            f"query, key and value do not fit: as [batch, heads, length, size] they are {shapes}."
        )
    bias = []
    if mask is not None:
        full = (batch, heads, length, k._shape[2])
        if shapes_differ(broadcast_shapes(mask._shape, full), full):
            raise ValueError(
                f"a mask of shape {list(mask._shape)} does not broadcast to {list(full)}."
            )
        mask = ops.where(mask, 0.0, -math.inf) if mask.dtype is dtypes.bool else mask
        bias = [with_shape(ops.cast(mask, q.dtype), (*[1] * (4 - mask.ndim), *mask._shape))]
    if scale is None:
        scale = 1.0 if surely(size == 0) else size**-0.5
    attrs: Any = {
        "scale": scale.item() if isinstance(scale, np.ndarray) else scale,
        "causal_from": causal_from,
    }
    if not dropout_p:
        return attention_op(q, k, v, *bias, **attrs)
    k, v = repeat_heads(k, heads), repeat_heads(v, heads)
    result = dropped_attention_op(q, k, v, generator.next_key(), *bias, p=dropout_p, **attrs)
    return in_eval_mode(result, functools.partial(attention_op, **attrs), q, k, v, *bias)


def _heads_first(x: Tensor) -> Tensor:
    if x.ndim == 4 and state.mode is EAGER and not x._pending and is_growing(x._data):
        return replay(x, [(transpose_op, {"perm": (0, 2, 1, 3)})])  # a real view would copy it
    return swap_axes(x if x.ndim == 4 else ops.unsqueeze(x, 0), 1, 2)


@public()
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return ``softmax(scale * query @ key.T + mask) @ value`` for [batch, length, heads, size].

    The batch axis may be left out, and groups of query heads may share a key head. A bool mask
    says what may be seen. `backend` is a hint: there is one.

    Args:
        dropout_p: The chance of dropout on the weights.
        is_causal: Let each query see only the keys up to its own position.
        training: False turns dropout off.
        scale: By default, 1 over the root of the size.

    >>> q = k = v = paddle.rand([2, 5, 4, 8])
    >>> paddle.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True).shape
    paddle.Size([2, 5, 4, 8])
    """
    xs = [query, key, value]
    if {x.ndim for x in xs} not in ({3}, {4}):
        raise ValueError(
            f"expected three tensors of 3 or of 4 axes, got {[list(x._shape) for x in xs]}."
        )
    if not enable_gqa and violated(query._shape[-2] != key._shape[-2]):
        raise ValueError(
            f"{query._shape[-2]} query heads meet {key._shape[-2]} key heads. Pass enable_gqa=True."
        )
    if isinstance(attn_mask, np.ndarray):
        attn_mask = ops.to_tensor(attn_mask)
    if attn_mask is not None and attn_mask.dtype.is_integer:
        raise ArgumentTypeError(
            f"attn_mask must be bool, or floats to add, got {attn_mask.dtype.label}. "
            "For ones and zeros, pass attn_mask != 0."
        )
    q, k, v = map(_heads_first, xs)
    result = attend(
        q, k, v, attn_mask, dropout_p if training else 0.0, 0 if is_causal else None, scale
    )
    result = ops.clone(swap_axes(result, 1, 2))
    return result if query.ndim == 4 else ops.squeeze(result, 0)
