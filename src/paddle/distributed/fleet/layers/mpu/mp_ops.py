"""The steps of tensor-parallel layers, with gradients. `group` defaults to all ranks."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.collectives.differentiable import all_gather_op, all_reduce_op, fan_out_op, own_part_op
from oarlock.core.dtypes import widened
from oarlock.core.tensor import Tensor
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.nn.cross_entropy import softmax_with_cross_entropy
from oarlock.ops.nn.embedding import embedding
from oarlock.ops.tensor.gradients import detach
from paddle.distributed.communication._calls import ReduceOp
from paddle.distributed.communication.group import Group, _ranks_of


def _c_identity(
    tensor: Tensor, group: Group | None = None, skip_c_identity_dynamic: bool = False
) -> Tensor:
    """Return `tensor`, whose gradient is then summed over the ranks.

    Args:
        group: The ranks that take part. By default all do.

    >>> paddle.distributed.collective._c_identity(paddle.rand([2, 3])).shape  # on one rank
    paddle.Size([2, 3])
    """
    return tensor if (ranks := _ranks_of(group)).size == 1 else fan_out_op(tensor, ranks=ranks)


def _mp_allreduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    use_calc_stream: bool = True,
    use_model_parallel: bool = True,
    skip_c_identity_dynamic: bool = False,
) -> Tensor:
    """Return the sum over the ranks. Its gradient passes unchanged."""
    if op != ReduceOp.SUM:
        raise NotImplementedError("_mp_allreduce: only a sum has a gradient. Use all_reduce.")
    return tensor if (ranks := _ranks_of(group)).size == 1 else all_reduce_op(tensor, ranks=ranks)


def _c_concat(tensor: Tensor, group: Group | None = None) -> Tensor:
    """Join the ranks' tensors along the last axis.

    Args:
        group: The ranks that take part. By default all do.

    >>> paddle.distributed.collective._c_concat(paddle.rand([2, 3])).shape  # on one rank
    paddle.Size([2, 3])
    """
    ranks = _ranks_of(group)
    return tensor if ranks.size == 1 else all_gather_op(tensor, ranks=ranks, axis=tensor.ndim - 1)


def _c_split(tensor: Tensor, group: Group | None = None) -> Tensor:
    """Return this rank's part of the last axis."""
    ranks = _ranks_of(group)
    return tensor if ranks.size == 1 else own_part_op(tensor, ranks=ranks, axis=tensor.ndim - 1)


def _own_ids(ids: Tensor, start: int, count: Any) -> tuple[Tensor, Tensor]:
    """Which ids are among `count` from `start`, and their positions there or else 0."""
    own = (ids >= start) & (ids < start + count)
    return own, ops.where(own, ids - start, 0)


def _c_lookup_table(
    table: Tensor, index: Tensor, start_index: int = 0, vocab_size: int = -1, name: Any = None
) -> Tensor:
    """Embed the ids whose rows `table` has, from `start_index` on, and give zeros for others."""
    if vocab_size >= 0:
        index = checked_ids_op(index, count=vocab_size, what="id")
    own, rows = _own_ids(index, start_index, table._shape[0])
    return ops.where(ops.unsqueeze(own, -1), embedding(rows, table), 0.0)


def _c_softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    group: Group | None = None,
    return_softmax: bool = False,
    ignore_index: int = -100,
) -> Any:
    """Each sample's cross entropy, where the ranks hold equal runs of the classes in order."""
    label = ops.unsqueeze(label, -1) if label.ndim == logits.ndim - 1 else label
    if (ranks := _ranks_of(group)).size == 1:
        return softmax_with_cross_entropy(logits, label, False, ignore_index, True, return_softmax)
    if label.ndim != logits.ndim or label._shape[-1] != 1:
        raise ValueError(
            f"logits of shape {list(logits._shape)} need one label for each sample, got shape "
            f"{list(label._shape)}."
        )
    count, x = logits._shape[-1], ops.cast(logits, widened(logits.dtype))
    ids = checked_ids_op(label, count=count * ranks.size, what="label", ignored=ignore_index)
    own, columns = _own_ids(ids, ranks.rank * count, count)
    x = x - all_reduce_op(ops.max(detach(x), -1, keepdim=True), ranks=ranks, how="max")
    powers, picked = ops.exp(x), ops.where(own, ops.take_along_axis(x, columns, -1, False), 0.0)
    both = all_reduce_op(ops.concat([ops.sum(powers, -1, keepdim=True), picked], -1), ranks=ranks)
    total, picked = both[..., :1], both[..., 1:]
    loss = ops.cast(ops.where(label == ignore_index, 0.0, ops.log(total) - picked), logits.dtype)
    if return_softmax:
        return loss, ops.cast(powers / fan_out_op(total, ranks=ranks), logits.dtype)
    return loss
