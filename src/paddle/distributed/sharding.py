"""Data parallelism in which each rank keeps only a share of what training needs."""

from __future__ import annotations

import os
from typing import Any

from paddle import _paths
from paddle.distributed._group_sharded import GroupSharded, GroupShardedOptimizer, check_shardable
from paddle.distributed._optimizer import ParallelOptimizer, share_overflows
from paddle.distributed.communication.group import Group, _ranks_of
from paddle.distributed.fleet.base.topology import model_group, pipe_group
from paddle.distributed.parallel import DataParallel
from paddle.framework.io import save
from paddle.nn import Layer

__all__ = ["group_sharded_parallel", "save_group_sharded_model"]
LEVELS = ("os", "os_g", "p_g_os")


def group_sharded_parallel(
    model: Layer,
    optimizer: Any,
    level: str,
    scaler: Any = None,
    group: Group | None = None,
    offload: bool = False,
    sync_buffers: bool = False,
    buffer_max_size: int = 2**23,
    segment_size: int = 2**20,
    sync_comm: bool = False,
    dp_group: Group | None = None,
    exclude_layer: Any = None,
) -> tuple[Any, Any, Any]:
    """Return the model, optimizer and scaler to train with.

    The `level` ``"os"`` shares out the optimizer's state, ``"os_g"`` the gradients too, and
    ``"p_g_os"`` also the weights. `dp_group` holds the ranks that have the same share. The
    arguments from `offload` to `sync_comm`, and `exclude_layer`, are hints.
    """
    if level not in LEVELS:
        raise ValueError(f"group_sharded_parallel: level must be in {LEVELS}, got {level!r}.")
    if level != "os":
        check_shardable(optimizer)
        model = GroupSharded(model, group, dp_group, keeps_weights=level == "os_g")
        return (
            model,
            GroupShardedOptimizer(optimizer, model),
            share_overflows(scaler, [group, model_group(), pipe_group()]),
        )
    if dp_group is not None and dp_group.nranks > 1:
        raise NotImplementedError(
            "group_sharded_parallel: level 'os' takes no dp_group. Give fleet.init a dp_degree "
            "and a sharding_degree."
        )
    if not isinstance(model, DataParallel):
        model = DataParallel(model, group=group)
    optimizer = ParallelOptimizer(optimizer, group, model_group(), pipe_group())
    return model, optimizer, share_overflows(scaler, [model_group(), pipe_group()])


def GroupShardedScaler(scaler: Any) -> Any:
    """Return `scaler`, made to skip a step on all ranks if any has an overflow."""
    return share_overflows(scaler, [None])


def save_group_sharded_model(model: Layer, output: Any, optimizer: Any = None) -> None:
    """Write the whole model.pdmodel and model.pdopt in the folder `output`. All ranks call this."""
    ranks, files = _ranks_of(getattr(model, "group", None)), {"model.pdmodel": model.state_dict()}
    if optimizer is not None:
        files["model.pdopt"] = getattr(optimizer, "_whole_state_dict", optimizer.state_dict)()
    for name, state in files.items() if ranks.rank == 0 else ():
        save(state, os.path.join(output, name))
    ranks.drain().barrier()


_paths.complete(__name__)
