"""The optimizer of a job whose ranks form a grid."""

from __future__ import annotations

from typing import Any

from paddle import _paths
from paddle.distributed._optimizer import ParallelOptimizer
from paddle.distributed.fleet.base.topology import HybridCommunicateGroup
from paddle.nn import ClipGradByGlobalNorm


class HybridParallelOptimizer(ParallelOptimizer):
    """What `fleet.distributed_optimizer` returns."""

    # Trainers that hold back the averaging of gradients read these, and then do it themselves.
    # `_dp_enable` covers the sharding group too, because every rank here keeps whole gradients.
    _sharding_enable = _sep_enable = False

    def __init__(self, optimizer: Any, hcg: HybridCommunicateGroup, strategy: Any) -> None:
        sharding, model = hcg.get_sharding_parallel_group(), hcg.get_model_parallel_group()
        super().__init__(optimizer, sharding, model, hcg.get_pipe_parallel_group())
        vars(self).update(_hcg=hcg, _strategy=strategy, _dp_enable=hcg._batch_group.nranks > 1)
        if hcg.nranks > 1 and isinstance(clip := self._inner_opt._grad_clip, ClipGradByGlobalNorm):
            vars(clip)["_global_norm"] = self._global_norm

    def _step(self, parameters_list: Any) -> None:
        self.step()


_paths.complete(__name__)
