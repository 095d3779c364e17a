"""The wrapper of a model whose layers are split over ranks."""

from __future__ import annotations

from typing import Any

from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from paddle.distributed.parallel import DataParallel, sync_params_buffers
from paddle.nn import Layer


class TensorParallel(DataParallel):
    """Starts the ranks from one state, and averages gradients over those whose batches differ."""

    def __init__(self, layers: Layer, hcg: HybridCommunicateGroup, strategy: Any = None) -> None:
        if (group := hcg.get_model_parallel_group()).nranks > 1:
            sync_params_buffers(layers, group, group.ranks[0], is_model_parallel=True)
        sizes = (
            (strategy.fuse_grad_size_in_MB, strategy.last_comm_group_size_MB) if strategy else ()
        )
        super().__init__(layers, None, *sizes, group=hcg._batch_group)  # type: ignore[misc]
        self._hcg, self._strategy = hcg, strategy
