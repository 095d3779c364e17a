"""Laying tokens out by the experts that they were routed to, and summing them back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import Size, Tensor, as_ints, public, violated
from oarlock.ops.define.checks import require_op


def sources_of(rows: Tensor, items: Tensor, total: Size) -> Tensor:
    """For each of `total` rows, the item that was sent there, or -1. Row -1 is nowhere."""
    found = ops.index_add(
        ops.zeros([total + 1], items.dtype), ops.ravel(rows) + 1, 0, ops.ravel(items) + 1
    )
    return found[1:] - 1


def rows_or_zeros(x: Tensor, rows: Tensor) -> Tensor:
    """``x[rows]``, where row -1 is zeros."""
    padded = ops.concat([ops.zeros([1, *x._shape[1:]], x.dtype), x])
    return ops.reshape(ops.gather(padded, ops.ravel(rows) + 1), [*rows._shape, *x._shape[1:]])


@public()
def moe_permute(
    hidden_states: Tensor,
    scale: Tensor | None,
    expert_routemap_topk: Tensor,
    expert_prob_topk: Tensor,
    num_experts: int,
    tokens_per_expert: Sequence[int],
    padding_alignment: int,
    do_gather: bool = True,
    using_ue8m0_scale: bool = False,
    return_expert_indices: bool = False,
    override_buffer_size: int = -1,
    name: str | None = None,
) -> tuple[Any, ...]:
    """Copy each of [tokens, features] to its experts, [tokens, k] ids of which -1 is none.

    Each expert's rows are in the tokens' order, and padded with zeros to a multiple of
    `padding_alignment`. Return the rows, each token's row for each expert or -1, each row's
    probability, each row's `scale`, and if asked for, each row's expert.
    """
    routes, counts = expert_routemap_topk, as_ints(tokens_per_expert, "each count")
    if routes.ndim != 2 or violated(routes._shape[0] != hidden_states._shape[0]):
        shapes = f"{list(hidden_states._shape)} and {list(routes._shape)}"
        raise ValueError(f"expected [tokens, features] and [tokens, k], got {shapes}.")
    if padding_alignment < 1:
        raise ValueError(f"padding_alignment must be at least 1, got {padding_alignment}.")
    message = f"each expert's id must be below num_experts, {num_experts}. Pass -1 for none."
    routes = require_op(routes, routes < num_experts, message=message)
    hits = ops.unsqueeze(routes, 2) == ops.arange(num_experts)
    routed = ops.any(hits, 1)
    ranks = ops.cumsum(ops.cast(routed, dtypes.int64), 0) - 1
    if override_buffer_size < 0:
        if len(counts) != num_experts:
            raise ValueError(f"{num_experts} experts need as many counts, got {list(counts)}.")
        padded = [-(-count // padding_alignment) * padding_alignment for count in counts]
        total, rooms = sum(padded), ops.to_tensor(padded, dtypes.int64)
    else:
        total, loads = override_buffer_size, ops.sum(ops.cast(routed, dtypes.int64), 0)
        rooms = (loads + padding_alignment - 1) // padding_alignment * padding_alignment
    rows = ops.where(routed, ops.cumsum(rooms, 0) - rooms + ranks, -1)
    message = "moe_permute: more tokens are routed than tokens_per_expert or the buffer allows."
    rows = require_op(rows, (ranks < rooms) & (rows < total), message=message)
    pairs = sources_of(rows, ops.arange(rows._shape[0] * num_experts), total)
    tokens, probs = pairs // num_experts, ops.unsqueeze(expert_prob_topk, 2)
    gathered = tokens if do_gather else tokens[:0]
    results = (
        rows_or_zeros(hidden_states, gathered),
        ops.cast(rows, dtypes.int32),
        rows_or_zeros(ops.ravel(ops.sum(ops.where(hits, probs, 0), 1)), pairs),
        ops.zeros([0], dtypes.float32) if scale is None else rows_or_zeros(scale, gathered),
    )
    if not return_expert_indices:
        return results
    return *results, ops.cast(ops.where(pairs < 0, -1, pairs % num_experts), dtypes.int32)


@public()
def moe_unpermute(
    hidden_states_unzipped: Tensor,
    zipped_expertwise_rowmap: Tensor,
    expert_routemap_topk: Tensor,
    token_prob_unzipped: Tensor,
    total_zipped_tokens: int,
    num_experts: int,
    using_mix_precision: bool = True,
    using_weighted_combine: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `moe_permute`: return the sum of each token's rows, and its [tokens, k] probabilities.

    With `using_weighted_combine`, those weigh the rows. Sums are in float32 at least.
    """
    x, routes = hidden_states_unzipped, ops.cast(expert_routemap_topk, dtypes.int64)
    if violated(routes._shape[0] != total_zipped_tokens):
        raise ValueError(f"expected routes of {total_zipped_tokens} tokens: {list(routes._shape)}.")
    rows = ops.take_along_axis(zipped_expertwise_rowmap, ops.maximum(routes, 0), 1)
    rows = ops.where(routes < 0, -1, rows)
    probs = rows_or_zeros(ops.ravel(token_prob_unzipped), rows)
    parts = ops.cast(rows_or_zeros(x, rows), dtypes.widened(x.dtype))
    parts = parts * ops.unsqueeze(probs, 2) if using_weighted_combine else parts
    return ops.cast(ops.sum(parts, 1), x.dtype), probs
