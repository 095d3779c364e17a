"""Encoding each token's position, by rotating its features or adding waves to them."""

from __future__ import annotations

import functools
from typing import Any

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.ir.sizes import dim_max
from oarlock.ops.define import Tensor, composite, native, violated
from oarlock.ops.nn.embedding import embedding


@composite(widens=False)
def rotate_op(x: Tensor, sines: Tensor, cosines: Tensor, *, neighbours: bool) -> Tensor:
    y, sines, cosines = (ops.cast(each, widened(x.dtype)) for each in (x, sines, cosines))
    if neighbours:
        partner = ops.flatten(ops.stack([-y[..., 1::2], y[..., ::2]], -1), -2)
    else:
        half = x._shape[3] // 2
        partner = ops.concat([-y[..., half:], y[..., :half]], -1)
    return ops.cast(y * cosines + partner * sines, x.dtype)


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

    It returns all three, with None for one that was not given.

    Args:
        time_major: Whether time is the first axis, and the batch the second.

    >>> from paddle.incubate.nn.functional import fused_rotary_position_embedding as rotate
    >>> q, k, v = rotate(paddle.rand([1, 5, 2, 8]), paddle.rand([1, 5, 2, 8]))
    >>> k.shape, v
    (paddle.Size([1, 5, 2, 8]), None)
    """
    if q.ndim != 4 or violated(q._shape[3] % 2 != 0) or (sin is None) != (cos is None):
        raise ValueError(
            "fused_rotary_position_embedding: expected 4 axes with an even last one, and both or "
            f"neither of sin and cos, got shape {list(q._shape)}."
        )
    length, size, wide = q._shape[0 if time_major else 1], q._shape[3], widened(q.dtype)
    rows = ops.unsqueeze(ops.arange(length), 0) if position_ids is None else position_ids
    if sin is None or cos is None:
        rates = rotary_emb_base ** (ops.arange(0, size, 2, dtype=wide) / ops.full([], -size, wide))
        rates = ops.flatten(ops.stack([rates, rates], 1 if use_neox_rotary_style else 0))
        angles = ops.unsqueeze(ops.cast(rows, wide), -1) * rates
        tables = [ops.sin(angles), ops.cos(angles)]
    elif sin.ndim == 4 and position_ids is None:
        tables = [table[:, :length, 0] for table in (sin, cos)]
    else:
        tables = [embedding(rows, ops.reshape(table, [-1, size])) for table in (sin, cos)]
    tables = [ops.transpose(table, [1, 0, 2]) if time_major else table for table in tables]
    sines, cosines = (ops.unsqueeze(table, 2) for table in tables)
    rotated = functools.partial(rotate_op, neighbours=bool(use_neox_rotary_style))
    return tuple(None if x is None else rotated(x, sines, cosines) for x in (q, k, v))


# Paddle's op types.


@native(
    slots={name: name for name in ("q", "k", "v", "sin", "cos", "position_ids")},
    results=("out_q", "out_k", "out_v"),
    saved=False,
)
def fused_rotary_position_embedding_native(
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    sin: Tensor | None,
    cos: Tensor | None,
    position_ids: Tensor | None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    options = use_neox_rotary_style, time_major, rotary_emb_base
    return fused_rotary_position_embedding(q, k, v, sin, cos, position_ids, *options)


@native()
def add_position_encoding_native(x: Tensor, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    """`alpha` times [batch, length, features], plus `beta` times the sines and then the cosines."""
    if x.ndim != 3 or violated(x._shape[2] % 2 != 0):
        raise ValueError(f"expected 3 axes with an even last one, got shape {list(x._shape)}.")
    half = x._shape[2] // 2
    gaps = ops.full([], dim_max(half - 1, 1), "float64")
    powers = 1 - ops.flip(ops.arange(half, dtype="float64"), 0) / gaps
    angles = ops.unsqueeze(ops.arange(x._shape[1], dtype="float64"), 1) / 10000.0**powers
    waves = ops.concat([ops.sin(angles), ops.cos(angles)], 1)
    return x * alpha + ops.cast(waves * beta, x.dtype)
