"""The options of a collective job."""

from __future__ import annotations

from typing import Any

DEGREES = ("dp", "mp", "pp", "sharding", "sep", "cp", "ep", "moe_sharding")
DEFAULTS: dict[str, Any] = {
    "hybrid_configs": {
        **{f"{name}_degree": 1 for name in DEGREES},
        "dp_degree": -1,  # whatever the others leave
        "order": ["dp", "pp", "sharding", "sep", "mp"],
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
TUNING = ("dp_configs", "mp_configs", "pp_configs", "sharding_configs")  # hints in hybrid_configs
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
        vars(self).update({k: dict(v) if isinstance(v, dict) else v for k, v in DEFAULTS.items()})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"DistributedStrategy has no option {name!r}, only {[*DEFAULTS]}.")

    def __setattr__(self, name: str, value: Any) -> None:
        current = getattr(self, name)
        if name in UNSUPPORTED and value:
            raise NotImplementedError(
                f"DistributedStrategy.{name} is not supported. The options are {[*DEFAULTS]}."
            )
        if isinstance(current, dict):
            if name not in OPEN and (unknown := sorted(value.keys() - {*current, *TUNING})):
                raise ValueError(f"{name} has no key {unknown[0]!r}, only {[*current]}.")
            value = current | dict(value)
        vars(self)[name] = value

    def __repr__(self) -> str:
        return f"DistributedStrategy({ {name: vars(self)[name] for name in DEFAULTS} })"
