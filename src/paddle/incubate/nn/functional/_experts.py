"""Mixtures of experts: sending tokens to experts, bringing them back, and balancing the load."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import DTypeLike, Tensor, violated
from oarlock.ops.nn.experts import rows_or_zeros, sources_of
from oarlock.ops.tensor.gradients import detach

Dispatched = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


def int_bincount(
    x: Tensor, low: int, high: int, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Count each integer from `low` to below `high`. Others are left out."""
    if not x.dtype.is_integer or high <= low:
        raise ValueError(
            f"int_bincount: expected integers and low < high, got {x.dtype.label}, {low}, {high}."
        )
    ids, count = ops.cast(ops.ravel(x), dtypes.int64) - low, high - low
    ids = ops.where((ids >= 0) & (ids < count), ids, count)
    counts = ops.index_add(ops.zeros([count + 1], ids.dtype), ids, 0, ops.ones_like(ids))
    return ops.cast(counts[:count], x.dtype if dtype is None else dtype)


def moe_gate_dispatch(
    x: Tensor,
    gate_logits: Tensor,
    corr_bias: Tensor | None,
    k: int,
    capacity: int,
    use_pad: bool,
    name: str | None = None,
) -> Dispatched:
    """Send each of [tokens, features] to the `k` experts with the highest score plus `corr_bias`.

    Return the rows by expert, the scores [tokens, k], each copy's row [k, tokens], the cumulative
    number of tokens that chose each expert, and the experts [tokens, k]. With `use_pad` an expert
    has `capacity` rows. First choices come first, and a copy without room gets score and row 0.
    """
    if x.ndim != 2 or gate_logits.ndim != 2 or violated(x._shape[0] != gate_logits._shape[0]):
        raise ValueError(
            "moe_gate_dispatch: expected [tokens, features] and [tokens, experts], got "
            f"{list(x._shape)} and {list(gate_logits._shape)}."
        )
    tokens, experts = gate_logits._shape
    chosen = ops.topk(gate_logits if corr_bias is None else gate_logits + corr_bias, k)[1]
    scores = ops.take_along_axis(gate_logits, chosen, 1)
    queue = ops.ravel(ops.t(chosen))
    hits = ops.cast(ops.unsqueeze(queue, 1) == ops.arange(experts), dtypes.int64)
    counts = ops.sum(hits, 0)
    ends, ranks = ops.cumsum(counts, 0), ops.sum(ops.cumsum(hits, 0) * hits, 1) - 1
    if use_pad:
        rows, total = ops.where(ranks < capacity, queue * capacity + ranks, -1), experts * capacity
    else:
        rows, total = ops.gather(ends - counts, queue) + ranks, tokens * k
    rows = ops.reshape(rows, [k, tokens])
    sources = sources_of(rows, ops.expand(ops.arange(tokens), [k, tokens]), total)
    return (
        rows_or_zeros(x, sources),
        ops.where(ops.t(rows) >= 0, scores, 0),
        ops.cast(ops.maximum(rows, 0), dtypes.int32),
        ends,
        ops.cast(chosen, dtypes.int32),
    )


def moe_gate_dispatch_permute(
    x: Tensor,
    gate_logits: Tensor,
    corr_bias: Tensor | None,
    k: int,
    capacity: int,
    world_size: int,
    name: str | None = None,
) -> Dispatched:
    """`moe_gate_dispatch`, with its rows as [a rank's experts, ranks, capacity, features]."""
    y, scores, rows, ends, chosen = moe_gate_dispatch(x, gate_logits, corr_bias, k, capacity, True)
    by_rank = ops.reshape(y, [world_size, -1, capacity, x._shape[1]])
    return ops.clone(ops.transpose(by_rank, [1, 0, 2, 3])), scores, rows, ends, chosen


def moe_gate_dispatch_partial_nosoftmaxtopk(
    x: Tensor,
    combine_weights: Tensor,
    expert_id: Tensor,
    k: int,
    capacity: int,
    num_experts: int,
    use_pad: bool,
    expert_start_index: int,
    expert_end_index: int,
    reverse_token_drop: bool,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Send [tokens, features] to those of their `k` chosen experts that lie in a range.

    Return the rows by expert, the weights [tokens, k], each copy's row [k, tokens], each row's
    token, how many chose each expert, and how many it has here. First choices get room first, or
    last with `reverse_token_drop`. A copy that is not sent gets weight and row 0. With `use_pad`
    an expert has `capacity` rows, and otherwise just its tokens, in their order.
    """
    if x.ndim != 2 or not combine_weights._shape == expert_id._shape == (x._shape[0], k):
        raise ValueError(
            "moe_gate_dispatch_partial_nosoftmaxtopk: expected [tokens, features], and weights and "
            f"experts of [tokens, {k}], got {list(x._shape)}, {list(combine_weights._shape)} and "
            f"{list(expert_id._shape)}."
        )
    tokens, experts = x._shape[0], ops.arange(num_experts)
    queue = ops.cast(ops.ravel(ops.t(expert_id)), dtypes.int64)
    hits = ops.cast(ops.unsqueeze(queue, 1) == experts, dtypes.int64)
    counts, ranks = ops.sum(hits, 0), ops.cumsum(hits, 0) - 1
    if reverse_token_drop:
        ranks = ranks - ops.maximum(counts - capacity, 0)
    is_local = (experts >= expert_start_index) & (experts < expert_end_index)
    sent = ops.where(is_local & (ranks >= 0) & (ranks < capacity), hits, 0)
    own = ops.sum(sent, 0)
    if use_pad:
        starts = (experts - expert_start_index) * capacity
        total = (expert_end_index - expert_start_index) * capacity
    else:
        starts, total = ops.cumsum(own, 0) - own, int(ops.sum(own))
        by_token = ops.transpose(ops.reshape(sent, [k, tokens, num_experts]), [1, 0, 2])
        ranks = ops.cumsum(ops.reshape(by_token, [tokens * k, num_experts]), 0) - 1
        ranks = ops.transpose(ops.reshape(ranks, [tokens, k, num_experts]), [1, 0, 2])
        ranks = ops.reshape(ranks, [k * tokens, num_experts])
    rows = ops.reshape(ops.sum((starts + ranks + 1) * sent, 1) - 1, [k, tokens])
    sources = sources_of(rows, ops.expand(ops.arange(tokens), [k, tokens]), total)
    return (
        rows_or_zeros(x, sources),
        ops.where(ops.t(rows) >= 0, combine_weights, 0),
        ops.cast(ops.maximum(rows, 0), dtypes.int32),
        ops.cast(ops.maximum(sources, 0), dtypes.int32),
        counts,
        own,
    )


def moe_combine(
    x: Tensor, combine_weights: Tensor, scatter_index: Tensor, name: str | None = None
) -> Tensor:
    """Return each token's weighted sum of rows of `x`. Weights and rows are [tokens, k]."""
    rows = ops.reshape(ops.gather(x, ops.ravel(scatter_index)), [*combine_weights._shape, -1])
    wide = dtypes.widened(x.dtype)
    weights = ops.unsqueeze(ops.cast(combine_weights, wide), 2)
    return ops.cast(ops.sum(ops.cast(rows, wide) * weights, 1), x.dtype)


def moe_combine_no_weight(
    x: Tensor,
    combine_weight: Tensor,
    scatter_index: Tensor,
    epsilon: float = 1e-15,
    name: str | None = None,
) -> Tensor:
    """Return each token's plain sum of the rows whose weight is above `epsilon` in size."""
    return moe_combine(x, ops.cast(ops.abs(combine_weight) > epsilon, x.dtype), scatter_index)


def cal_aux_loss(
    gate_prob: Tensor,
    dispatch_mask: Tensor,
    tokens_mask: Tensor | None,
    dispatch_tokens_mask: Tensor | None,
    num_experts: int,
    use_group: bool,
    moe_k: int,
    clip_min: float,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the loss that balances experts, the number of tokens, and each expert's share.

    It is ``num_experts * sum(mean probability * share)``. `gate_prob` is [tokens, experts],
    `dispatch_mask` counts each expert's tokens, and the other masks say which tokens count.
    """

    def total(mask: Tensor) -> Tensor:
        return ops.clip(ops.sum(ops.cast(mask, gate_prob.dtype)), min=clip_min)

    if (counted := tokens_mask if dispatch_tokens_mask is None else dispatch_tokens_mask) is None:
        tokens = ops.full([], gate_prob._shape[0] * gate_prob._shape[1], gate_prob.dtype)
        tokens = ops.clip(tokens / num_experts, min=clip_min)
    else:
        tokens = total(counted)
    loads = ops.sum(dispatch_mask, 0) if dispatch_mask.ndim == 2 else dispatch_mask
    shares = detach(ops.cast(loads, gate_prob.dtype) / tokens)
    loss = ops.sum(ops.sum(gate_prob, 0) / tokens * shares) * num_experts
    loss = loss / moe_k if use_group else loss
    if (
        tokens_mask is not None
        and dispatch_tokens_mask is not None
        and gate_prob._shape[0] != dispatch_tokens_mask._shape[0]
    ):  # these are one rank's tokens: the value is scaled to all of them, and the gradient is not
        loss = loss + (tokens / total(tokens_mask) - 1) * detach(loss)
    return loss, tokens, shares


def expand_modality_expert_id(
    expert_id: Tensor,
    num_expert_per_modality: int,
    group_size: int,
    modality_offset: int,
    is_group_expert: bool,
    name: str | None = None,
) -> Tensor:
    """Turn [tokens, k] ids among one modality's experts into ids among those of two modalities.

    Each rank holds `num_expert_per_modality` of one and then as many of the other. With
    `is_group_expert`, choice i counts from the start of group i.
    """
    ids = expert_id
    if is_group_expert:
        ids = ids + ops.arange(ids._shape[-1], dtype=ids.dtype) * group_size
    if num_expert_per_modality <= 0:
        return ops.clone(ids)
    return ids + (ids // num_expert_per_modality + modality_offset) * num_expert_per_modality


def build_src_rank_and_local_expert_id(
    expert_num_global_tensor: Tensor,
    expert_num_global: Sequence[int],
    num_local_experts: int,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """For tokens that lie by expert in these numbers, return each one's rank and expert there."""
    counts = ops.ravel(expert_num_global_tensor)
    experts = ops.repeat_interleave(ops.arange(counts._shape[0], dtype="int32"), counts)
    return experts // num_local_experts, experts % num_local_experts
