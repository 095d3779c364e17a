"""Functions that Paddle fuses on a GPU, written with ordinary ops."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.core.tensor import Tensor
from oarlock.ops.nn.activation import swiglu
from oarlock.ops.nn.dropout import dropout
from oarlock.ops.nn.embedding import embedding
from oarlock.ops.nn.linear import linear
from oarlock.ops.nn.normalization import rms_norm

__all__ = [
    "fused_dropout_add",
    "fused_linear",
    "fused_matmul_bias",
    "fused_rms_norm_ext",
    "fused_rotary_position_embedding",
    "swiglu",
]


def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the RMS norm of the last axis in the dtype of `scale`, and each row's factor."""
    result, factor = rms_norm(x, scale._shape, scale, epsilon)
    return ops.cast(result, scale.dtype), factor


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``matmul(x, y) + bias``."""
    if y.ndim == 2 and not (transpose_x or transpose_y):
        return linear(x, y, bias)
    product = ops.matmul(x, y, transpose_x, transpose_y)
    return product if bias is None else product + bias


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``x @ weight + bias``."""
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)


def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Return ``dropout(x) + y``."""
    return dropout(x, p, training=training, mode=mode) + y


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Any, ...]:
    """Rotate pairs of features in each of `q`, `k` and `v`, all [batch, length, heads, size].

    The pairs are neighbours in the neox style, and otherwise lie half a head apart. `sin` and `cos`
    have a row of `size` for each position, and by default come from `rotary_emb_base`.
    """
    if q.ndim != 4 or q._shape[3] % 2 or (sin is None) != (cos is None):
        raise ValueError(
            "fused_rotary_position_embedding: expected 4 axes with an even last one, and both or "
            f"neither of sin and cos, got shape {list(q._shape)}."
        )
    length, size, wide = q._shape[0 if time_major else 1], q._shape[3], widened(q.dtype)
    rows = ops.unsqueeze(ops.arange(length), 0) if position_ids is None else position_ids
    if sin is None or cos is None:
        rates = rotary_emb_base ** (ops.arange(0, size, 2, dtype=wide) / -size)
        rates = ops.flatten(ops.stack([rates, rates], 1 if use_neox_rotary_style else 0))
        angles = ops.unsqueeze(ops.cast(rows, wide), -1) * rates
        tables = [ops.sin(angles), ops.cos(angles)]
    elif sin.ndim == 4 and position_ids is None:
        tables = [table[:, :length, 0] for table in (sin, cos)]
    else:
        tables = [embedding(rows, ops.reshape(table, [-1, size])) for table in (sin, cos)]
    tables = [ops.transpose(table, [1, 0, 2]) if time_major else table for table in tables]
    sines, cosines = (ops.unsqueeze(ops.cast(table, wide), 2) for table in tables)

    def rotated(x: Tensor) -> Tensor:
        y = ops.cast(x, wide)
        if use_neox_rotary_style:
            partner = ops.flatten(ops.stack([-y[..., 1::2], y[..., ::2]], -1), -2)
        else:
            partner = ops.concat([-y[..., size // 2 :], y[..., : size // 2]], -1)
        return ops.cast(y * cosines + partner * sines, x.dtype)

    return tuple(None if x is None else rotated(x) for x in (q, k, v))
