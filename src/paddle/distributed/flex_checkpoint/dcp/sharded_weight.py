"""Tensors that know their place in a larger one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import fixed_shape
from paddle.distributed.communication.group import Group


class ShardedWeight:
    """A rank's piece of the tensor `key`: the block of `local_shape` at `global_offset`."""

    _loaded: Callable[[], Any] | None = None  # called once a checkpoint has filled it
    _other_keys: Sequence[str] = ()  # where else a checkpoint may have it

    def __init__(
        self,
        key: str,
        local_tensor: Tensor,
        local_shape: Sequence[int],
        global_shape: Sequence[int],
        global_offset: Sequence[int],
        is_flattened: bool = False,
        flattened_range: slice | None = None,
    ) -> None:
        if is_flattened:
            raise NotImplementedError(f"ShardedWeight: {key} is flattened. Pass whole blocks.")
        self.key, self.local_tensor = key, local_tensor
        self.local_shape, self.global_shape = tuple(local_shape), tuple(global_shape)
        self.global_offset = tuple(global_offset)
        self.is_flattened, self.flattened_range = False, None
        sizes = self.global_offset, self.local_shape, self.global_shape
        if (
            self.local_shape != local_tensor._shape
            or len(set(map(len, sizes))) > 1
            or not all(0 <= start <= whole - size for start, size, whole in zip(*sizes))
        ):
            raise ValueError(f"a tensor of shape {list(local_tensor._shape)} cannot be {self}.")

    def __repr__(self) -> str:
        return (
            f"ShardedWeight({self.key!r}, local_shape={self.local_shape}, "
            f"global_shape={self.global_shape}, global_offset={self.global_offset})"
        )


ShardedStateDict = dict[str, ShardedWeight]


def _cut(key: str, x: Tensor, axis: int, rank: int, count: int) -> ShardedWeight:
    whole, offset = list(fixed_shape(x._shape)), [0] * x.ndim
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"{key} has shape {whole}, so it cannot be split along axis {axis}.")
    offset[axis], whole[axis] = whole[axis] * rank, whole[axis] * count
    return ShardedWeight(key, x, fixed_shape(x._shape), whole, offset)


def as_sharded(key: str, x: Tensor | ShardedWeight) -> ShardedWeight:
    """A tensor is whole, unless a tensor-parallel layer or sharding has made it."""
    if isinstance(x, ShardedWeight):
        return x
    if hasattr(x, "_block"):
        return ShardedWeight(key, x, fixed_shape(x._shape), *x._block)
    if hasattr(x, "_cut"):
        return _cut(key, x, *x._cut)
    if getattr(x, "is_distributed", False) and hasattr(x, "split_axis"):
        return shard_weight(key, x, x.split_axis, None)
    return make_replicated_sharded_weight(key, x)


def shard_weight(key: str, weight: Tensor, axis: int, group: Group | None) -> ShardedWeight:
    """Describe `weight` as this rank's among the group's equal pieces along `axis`."""
    from paddle.distributed.fleet.base.topology import model_group

    group = model_group(group)
    return _cut(key, weight, axis, group.rank, group.nranks)


def build_sharded_state_dict(
    state_dict: Mapping[str, Tensor], shard_rules: Mapping[str, int] | None = None, prefix: str = ""
) -> ShardedStateDict:
    """Describe each tensor. `shard_rules` gives the axes that tensor parallelism splits."""
    rules = shard_rules or {}
    return {
        prefix + key: shard_weight(prefix + key, x, rules[key], None)
        if key in rules
        else as_sharded(prefix + key, x)
        for key, x in state_dict.items()
    }


def make_replicated_sharded_weight(key: str, tensor: Tensor) -> ShardedWeight:
    """Describe a tensor that every rank has whole."""
    shape = fixed_shape(tensor._shape)
    return ShardedWeight(key, tensor, shape, shape, (0,) * tensor.ndim)


def make_tp_sharded_weight_for_checkpoint(
    key: str, tensor: Tensor, tensor_parallel_axis: int = 0
) -> ShardedWeight:
    """Describe a tensor that the tensor-parallel group splits along an axis."""
    return shard_weight(key, tensor, tensor_parallel_axis, None)


def create_sharded_weight_with_new_local(
    new_key: str, new_local_tensor: Tensor, reference_tensor: ShardedWeight
) -> ShardedWeight:
    """Describe a tensor that is split as `reference_tensor` is."""
    like = reference_tensor
    return ShardedWeight(
        new_key, new_local_tensor, like.local_shape, like.global_shape, like.global_offset
    )
