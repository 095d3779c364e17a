"""Collective training with data, tensor, pipeline and sharded parallelism."""

from paddle import _paths
from paddle.distributed.fleet import base, layers, meta_optimizers, meta_parallel, recompute, utils
from paddle.distributed.fleet._fleet import Fleet, PaddleCloudRoleMaker
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup
from paddle.distributed.fleet.base.util_factory import UtilBase

fleet = Fleet()
util = fleet.util
init = fleet.init
get_hybrid_communicate_group = fleet.get_hybrid_communicate_group
distributed_model = fleet.distributed_model
distributed_optimizer = fleet.distributed_optimizer
distributed_scaler = fleet.distributed_scaler
worker_index = rank = fleet.worker_index
worker_num = nranks = world_size = fleet.worker_num
local_rank = rank_in_node = fleet.local_rank
is_first_worker, is_worker, is_server = fleet.is_first_worker, fleet.is_worker, fleet.is_server
worker_endpoints, barrier_worker = fleet.worker_endpoints, fleet.barrier_worker


_paths.complete(__name__)
