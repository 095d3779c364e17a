"""Data parallelism in which each rank keeps only a share of the optimizer's state."""

from __future__ import annotations

import os
from typing import Any

from paddle import _paths
from paddle.distributed._optimizer import ParallelOptimizer
from paddle.distributed.communication.group import Group, _alone, _ranks_of
from paddle.distributed.parallel import DataParallel
from paddle.framework.io import save
from paddle.nn import Layer

__all__ = ["group_sharded_parallel", "save_group_sharded_model"]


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
    """Return the model, optimizer and scaler to train with. The only `level` is ``"os"``.

    The arguments from `offload` to `sync_comm`, and `exclude_layer`, are hints.
    """
    if level != "os":
        raise (NotImplementedError if level in ("os_g", "p_g_os") else ValueError)(
            f"group_sharded_parallel: only the optimizer's state is sharded, so level must be "
            f"'os', got {level!r}."
        )
    if dp_group is not None and dp_group.nranks > 1:
        raise NotImplementedError(
            "group_sharded_parallel: dp_group is not supported. Give fleet.init a dp_degree and "
            "a sharding_degree."
        )
    if not isinstance(model, DataParallel):
        model = DataParallel(model, group=group)
    return model, ParallelOptimizer(optimizer, group, _alone()), scaler


def save_group_sharded_model(model: Layer, output: Any, optimizer: Any = None) -> None:
    """Write the whole model.pdmodel and model.pdopt in the folder `output`. All ranks call this."""
    ranks = getattr(optimizer, "_sharding", None) or _ranks_of(getattr(model, "group", None))
    state: dict[str, Any] = {}
    for rank in range(ranks.size if optimizer is not None else 0):
        own = optimizer.state_dict() if rank == ranks.rank else None
        part = ranks.drain().broadcast_object(own, rank)
        if ranks.rank == 0:
            masters = state.get("master_weights", {}) | part.get("master_weights", {})
            state |= part | ({"master_weights": masters} if masters else {})
    if ranks.rank == 0:
        save(model.state_dict(), os.path.join(output, "model.pdmodel"))
        if optimizer is not None:
            save(state, os.path.join(output, "model.pdopt"))
    ranks.drain().barrier()


_paths.complete(__name__)
