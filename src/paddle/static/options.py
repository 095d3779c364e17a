"""Places, and the switches that programs pass along. There is one compiler, so most are hints."""

from __future__ import annotations

import contextlib
import enum
import os
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock.core.places import CPUPlace, CUDAPlace, as_place, gpu_index
from paddle.static.program import Program


class ReduceStrategy(enum.Enum):
    AllReduce = 0
    Reduce = 1


_SWITCHES = """allow_cuda_graph_capture build_cinn_pass cache_runtime_context enable_addto
    enable_auto_fusion enable_backward_optimizer_op_deps enable_inplace fuse_adamw
    fuse_all_optimizer_ops fuse_all_reduce_ops fuse_bn_act_ops fuse_bn_add_act_ops
    fuse_broadcast_ops fuse_dot_product_attention fuse_elewise_add_act_ops fuse_gemm_epilogue
    fuse_relu_depthwise_conv fuse_resunit fused_attention fused_feedforward memory_optimize
    sequential_run sync_batch_norm use_hierarchical_allreduce"""
_HINTS = dict.fromkeys(_SWITCHES.split(), False) | {
    "debug_graphviz_path": "",
    "reduce_strategy": ReduceStrategy.AllReduce,
    "mkldnn_enabled_op_types": frozenset(),
    "onednn_enabled_op_types": frozenset(),
}
_FIXED = {"async_mode": False, "num_trainers": 1, "trainer_id": 0}


class BuildStrategy:
    """Switches for fusion and memory, which are hints: the compiler decides those by itself.

    The ones that would change a result, such as `num_trainers`, cannot be changed.

    >>> strategy = paddle.static.BuildStrategy()
    >>> paddle.jit.to_static(paddle.abs, build_strategy=strategy)(paddle.to_tensor([-1])).tolist()
    [1]
    """

    ReduceStrategy = ReduceStrategy

    def __init__(self) -> None:
        vars(self).update(_HINTS | _FIXED)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            raise AttributeError(f"BuildStrategy has no switch named {name!r}.")
        if name in _FIXED and value != _FIXED[name]:
            raise NotImplementedError(
                f"BuildStrategy: {name}={value!r} is not supported, because a Program runs in one "
                "process. Train eagerly with paddle.DataParallel."
            )
        vars(self)[name] = value


class CompiledProgram:
    """A Program for `Executor.run`, which compiles every Program anyway."""

    def __init__(
        self, program_or_graph: Program, build_strategy: BuildStrategy | None = None
    ) -> None:
        if not isinstance(program_or_graph, Program):
            raise TypeError(
                f"CompiledProgram: expected a Program, got {type(program_or_graph).__name__}."
            )
        self._program, self._build_strategy = program_or_graph, build_strategy


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """That many places, by default the environment's CPU_NUM or one."""
    count = int(os.environ.get("CPU_NUM", 1)) if device_count is None else device_count
    return [CPUPlace() for _ in range(count)]


def cuda_places(device_ids: Sequence[int] | None = None) -> list[CUDAPlace]:
    """Those GPUs, by default the one that this process uses."""
    return [*map(CUDAPlace, [gpu_index(None)] if device_ids is None else device_ids)]


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Label a block's ops. It is a hint: an op is known by the line that made it."""
    yield


@contextlib.contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """Name a device, which must exist, for a block's ops. It is a hint: a Program runs on one."""
    as_place(device or None)
    yield
