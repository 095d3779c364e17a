"""The options of a collective job."""

from __future__ import annotations

import copy
from typing import Any

DEGREES = ("dp", "mp", "pp", "sharding", "sep", "cp", "ep", "moe_sharding")


class Tuning(dict[str, Any]):
    """Hints on how to overlap and fuse communication. Its keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no option {name!r}, only {[*self]}.")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def _tuning(switched_off: str, **others: Any) -> Tuning:
    return Tuning(dict.fromkeys(switched_off.split(), False), **others)


TUNING = {
    "dp_configs": Tuning(),
    "mp_configs": _tuning(
        "mp_async_allreduce mp_fused_linear_param_grad_add mp_skip_c_identity recompute_allgather "
        "sp_async_reduce_scatter sync_grad sync_moment",
        need_broadcast_data=True,
        sync_mode="broadcast",
        sync_param=True,
    ),
    "pp_configs": _tuning(
        "best_unbalanced_scheduler clear_every_step_cache delay_scale_loss dp_comm_overlap "
        "enable_dynamic_shape enable_offload_queue enable_timer forward_backward_overlap_scheduler "
        "overlap_p2p_comm profiling release_gradients sharding_comm_overlap sync_moment sync_param "
        "use_dualpipev",
        sync_mode="broadcast",
        use_batch_p2p_comm=True,
    ),
    "sharding_configs": _tuning(
        "comm_overlap enable_fuse_optimizer_states free_grads_in_comm release_gradients "
        "split_param tensor_fusion",
        accumulate_steps=1,
        comm_buffer_size_MB=256,
        fuse_optimizer=True,
        offload_opt_buffer_size=-1,
        use_reduce_avg=True,
    ),
}
DEFAULTS: dict[str, Any] = {
    "hybrid_configs": {
        **{f"{name}_degree": 1 for name in DEGREES},
        "dp_degree": -1,  # whatever the others leave
        "order": ["dp", "pp", "sharding", "sep", "mp"],
        "enable_optimizer_timer": False,  # this and the rest are hints
        "split_norm_comm": False,
        **TUNING,
    },
    "tensor_parallel_configs": {"tensor_parallel_degree": 1, "tensor_init_seed": -1},
    "pipeline_configs": {"accumulate_steps": 1, "micro_batch_size": 1},
    "fuse_grad_size_in_MB": 32,
    "last_comm_group_size_MB": 1,
    "sync_batch_norm": False,
    # Hints, which cannot change a result on a CPU.
    "amp": False,
    "amp_configs": {},
    "find_unused_parameters": False,
    "fuse_all_reduce_ops": True,
    "nccl_comm_num": 1,
    "recompute": False,
    "recompute_configs": {},
    "tensor_parallel": False,
    "without_graph_optimization": True,
}
OPEN = ("amp_configs", "recompute_configs", "pipeline_configs")  # their other keys are hints
UNSUPPORTED = (
    "a_sync adaptive_localsgd asp auto auto_search dgc elastic fp16_allreduce gradient_merge "
    "heter_ccl_mode lamb lars localsgd pipeline qat semi_auto sharding"
).split()


class DistributedStrategy:
    """How `fleet.init` arranges the ranks. Assigning to a ``*_configs`` dict updates it.

    >>> strategy = paddle.distributed.fleet.DistributedStrategy()
    >>> strategy.hybrid_configs = {"mp_degree": 2}
    >>> strategy.hybrid_configs["mp_degree"], strategy.hybrid_configs["pp_degree"]
    (2, 1)
    """

    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(UNSUPPORTED, False))
        vars(self).update(copy.deepcopy(DEFAULTS))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"DistributedStrategy has no option {name!r}, only {[*DEFAULTS]}.")

    def __setattr__(self, name: str, value: Any) -> None:
        current = getattr(self, name)
        if name in UNSUPPORTED and value:
            raise NotImplementedError(
                f"DistributedStrategy.{name} is not supported. The options are {[*DEFAULTS]}."
            )
        if isinstance(current, dict):
            if name not in OPEN and (unknown := sorted(value.keys() - current.keys())):
                raise ValueError(f"{name} has no key {unknown[0]!r}, only {[*current]}.")
            value = current | dict(value)
            for key in TUNING if name == "hybrid_configs" else ():
                value[key] = Tuning({**current[key], **value[key]})
        vars(self)[name] = value

    def __repr__(self) -> str:
        return f"DistributedStrategy({ {name: vars(self)[name] for name in DEFAULTS} })"
