"""Setting up a collective job, and wrapping its model and optimizer."""

from __future__ import annotations

import math
import os
from typing import Any

from oarlock.collectives import placement
from paddle.distributed._optimizer import share_overflows
from paddle.distributed.communication import group as groups
from paddle.distributed.communication.collectives import barrier
from paddle.distributed.fleet.base import topology
from paddle.distributed.fleet.base.distributed_strategy import DEGREES, DistributedStrategy
from paddle.distributed.fleet.base.util_factory import UtilBase
from paddle.distributed.fleet.layers.mpu.random import model_parallel_random_seed
from paddle.distributed.fleet.meta_optimizers import HybridParallelOptimizer
from paddle.distributed.fleet.meta_parallel import PipelineLayer, PipelineParallel, TensorParallel
from paddle.distributed.parallel import DataParallel, ParallelEnv
from paddle.nn import Layer, SyncBatchNorm

AXIS_OF = {"dp": "data", "pp": "pipe", "sharding": "sharding", "sep": "sep", "mp": "model"}


class NoGroupsError(AttributeError, AssertionError):
    """`fleet.init` has not been called. Libraries catch either class to learn that."""


class PaddleCloudRoleMaker:
    """Says that the job is collective, which is the only kind."""

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        if not is_collective:
            raise NotImplementedError("there are no parameter servers. Pass is_collective=True.")


def _grid(strategy: DistributedStrategy, ranks: int) -> topology.CommunicateTopology:
    given = strategy.hybrid_configs
    degrees = {name: max(int(given[f"{name}_degree"]), 1) for name in DEGREES}
    for name, degree in degrees.items():
        if degree > 1 and name not in ("dp", "mp", "pp", "sharding"):
            raise NotImplementedError(
                f"fleet.init: {name}_degree must be 1, got {degree}. Spread the work with "
                "dp_degree, mp_degree, pp_degree or sharding_degree."
            )
    if given["dp_degree"] < 1:
        degrees["dp"] = max(ranks // math.prod(degrees.values()), 1)
    order = [name for name in dict.fromkeys([*given["order"], *AXIS_OF]) if name in AXIS_OF]
    return topology.CommunicateTopology([AXIS_OF[n] for n in order], [degrees[n] for n in order])


class Fleet:
    """The state behind the functions of `fleet`."""

    _hcg: topology.HybridCommunicateGroup  # absent until `init`, which libraries test for
    _role_maker: PaddleCloudRoleMaker | None = None
    util = UtilBase()

    def init(
        self,
        role_maker: Any = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: Any = "INFO",
    ) -> Fleet:
        """Join the job, and arrange its ranks by the strategy's `hybrid_configs`."""
        if "PADDLE_PSERVERS_IP_PORT_LIST" in os.environ and not (is_collective or role_maker):
            raise NotImplementedError("there are no parameter servers. Pass is_collective=True.")
        self._user_defined_strategy = strategy = strategy or DistributedStrategy()
        grid = _grid(strategy, groups.get_world_size())
        groups.init_parallel_env()
        self._role_maker = role_maker or PaddleCloudRoleMaker(is_collective=True)
        self._hcg = topology._HYBRID_PARALLEL_GROUP = topology.HybridCommunicateGroup(grid)
        groups._Registry.data_group = self._hcg._batch_group
        if self._hcg.get_model_parallel_world_size() > 1:
            seed = strategy.tensor_parallel_configs["tensor_init_seed"]
            model_parallel_random_seed(None if seed == -1 else seed)
        return self

    def get_hybrid_communicate_group(self) -> topology.HybridCommunicateGroup:
        """Return this rank's groups.

        >>> from paddle.distributed import fleet
        >>> _ = fleet.init(is_collective=True)  # doctest: +SKIP
        >>> fleet.get_hybrid_communicate_group().get_stage_id()  # doctest: +SKIP
        """
        if not hasattr(self, "_hcg"):
            raise NoGroupsError("fleet has no groups yet. Call fleet.init() first.")
        return self._hcg

    def distributed_model(self, model: Layer) -> Any:
        """Start all ranks from one state, and average gradients over those whose data differ."""
        hcg, strategy = self.get_hybrid_communicate_group(), self._user_defined_strategy
        wrapped = model
        if hcg.get_pipe_parallel_world_size() > 1 and not isinstance(model, PipelineLayer):
            raise TypeError(
                f"with a pp_degree, the model must be a PipelineLayer, got {type(model)}."
            )
        if hcg.nranks > 1:
            if strategy.sync_batch_norm:
                model = SyncBatchNorm.convert_sync_batchnorm(model)
            if hcg.get_model_parallel_world_size() > 1:
                wrapped = TensorParallel(model, hcg, strategy)
            else:
                sizes = strategy.fuse_grad_size_in_MB, strategy.last_comm_group_size_MB
                wrapped = DataParallel(model, None, *sizes, group=hcg._batch_group)
        if isinstance(model, PipelineLayer):
            model._synchronize_shared_weights()
            return PipelineParallel(model, hcg, strategy, runner=wrapped)
        return wrapped

    def distributed_optimizer(self, optimizer: Any, strategy: Any = None) -> Any:
        """Clip by the norms of whole tensors, and share the state out by `sharding_degree`."""
        hcg = self.get_hybrid_communicate_group()
        if hasattr(optimizer, "_shards"):  # `group_sharded_parallel` has done both
            return optimizer
        return HybridParallelOptimizer(optimizer, hcg, strategy or self._user_defined_strategy)

    def distributed_scaler(self, scaler: Any) -> Any:
        """Return `scaler`, made to skip a step on all ranks if any has an overflow."""
        return share_overflows(scaler, [None])

    def worker_index(self) -> int:
        return groups.get_rank()

    def worker_num(self) -> int:
        return groups.get_world_size()

    def is_first_worker(self) -> bool:
        return groups.get_rank() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def local_rank(self) -> int:
        """This rank's number among those on its machine."""
        return placement.current().local_rank

    def worker_endpoints(self, to_string: bool = False) -> list[str] | str:
        endpoints = ParallelEnv().trainer_endpoints
        return ",".join(endpoints) if to_string else endpoints

    def barrier_worker(self) -> None:
        barrier()
