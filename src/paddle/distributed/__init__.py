"""Training on several processes and machines, on MPI. See `docs/distributed.md`."""

from paddle import _paths
from paddle.distributed import (
    auto_parallel,
    communication,
    fleet,
    launch,
    parallel,
    parallel_helper,
    sharding,
    utils,
)
from paddle.distributed._spawning import spawn
from paddle.distributed.auto_parallel import (
    ProcessMesh,
    get_mesh,
    in_auto_parallel_align_mode,
    set_mesh,
)
from paddle.distributed.auto_parallel.placement_type import (
    Partial,
    Placement,
    ReduceType,
    Replicate,
    Shard,
)
from paddle.distributed.communication import stream
from paddle.distributed.communication._calls import ReduceOp
from paddle.distributed.communication.batch_isend_irecv import (
    P2POp,
    batch_isend_irecv,
    irecv,
    isend,
    recv,
    recv_object_list,
    send,
    send_object_list,
)
from paddle.distributed.communication.collectives import (
    all_gather,
    all_gather_object,
    all_reduce,
    alltoall,
    alltoall_single,
    barrier,
    broadcast,
    broadcast_object_list,
    gather,
    reduce,
    reduce_scatter,
    scatter,
    scatter_object_list,
    wait,
)
from paddle.distributed.communication.group import (
    destroy_process_group,
    get_backend,
    get_group,
    get_rank,
    get_world_size,
    init_parallel_env,
    is_available,
    is_initialized,
    new_group,
)
from paddle.distributed.fleet.base.topology import ParallelMode
from paddle.distributed.flex_checkpoint.dcp.load_state_dict import (
    load_merged_state_dict,
    load_state_dict,
)
from paddle.distributed.flex_checkpoint.dcp.save_state_dict import save_state_dict
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import (
    ShardedStateDict,
    ShardedWeight,
    build_sharded_state_dict,
    shard_weight,
)
from paddle.distributed.parallel import ParallelEnv

# isort: split
from paddle.distributed import collective

_paths.complete(__name__)
