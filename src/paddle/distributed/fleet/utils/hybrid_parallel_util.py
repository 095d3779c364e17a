"""The steps of `fleet.distributed_model`, for scripts that take them by hand."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock.collectives.reducer import average_gradients
from oarlock.core.tensor import Tensor
from paddle.distributed.communication.group import Group, _ranks_of
from paddle.distributed.parallel import sync_params_buffers
from paddle.nn import Layer


def fused_allreduce_gradients(parameter_list: Iterable[Tensor], hcg: Any) -> None:
    """Average the gradients over the ranks whose batches differ: without `hcg`, over all."""
    average_gradients(list(parameter_list), _ranks_of(hcg and hcg._batch_group))


def broadcast_dp_parameters(model: Layer, hcg: Any, fuse_params: bool = True) -> None:
    """Give the data-parallel group the state of its first rank."""
    group = hcg.get_data_parallel_group()
    sync_params_buffers(model, group, group.ranks[0])


def broadcast_mp_parameters(model: Layer, hcg: Any, fuse_params: bool = True) -> None:
    """Give the tensor-parallel group the unsplit state of its first rank."""
    group = hcg.get_model_parallel_group()
    sync_params_buffers(model, group, group.ranks[0], is_model_parallel=True)


def broadcast_sharding_parameters(model: Layer, hcg: Any, fuse_params: bool = True) -> None:
    """Give the sharding group the state of its first rank."""
    group = hcg.get_sharding_parallel_group()
    sync_params_buffers(model, group, group.ranks[0])


def broadcast_sep_parameters(model: Layer, hcg: Any, fuse_params: bool = True) -> None:
    """Give the segment-parallel group the state of its first rank."""
    group = hcg.get_sep_parallel_group()
    sync_params_buffers(model, group, group.ranks[0])


def fused_allreduce_gradients_with_group(
    parameter_list: Iterable[Tensor],
    group: Group | None,
    bucket_size: int = 2**27,
    scale: float | None = None,
) -> None:
    """Sum the gradients over a group, and divide by `scale`, which defaults to its size."""
    ranks = _ranks_of(group)
    average_gradients(list(parameter_list), ranks, ranks.size / (scale or ranks.size))


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    """The parameters of all an optimizer's groups."""
    return optimizer._all_parameters()


def unwrap_optimizer(optimizer: Any, optimizer_instances: Any = ()) -> Any:
    """Take off the outer wrappers that are of these classes."""
    while isinstance(optimizer, optimizer_instances):
        optimizer = optimizer._inner_opt
    return optimizer
