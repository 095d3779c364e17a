"""The job's ranks as a grid, with an axis for each kind of parallelism."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddle import _paths
from paddle.distributed.communication.group import (
    Group,
    _alone,
    get_rank,
    get_world_size,
    new_group,
)

AXES = ("data", "pipe", "sharding", "sep", "context", "model")

_HYBRID_PARALLEL_GROUP: HybridCommunicateGroup | None = None  # set by `fleet.init`


class ParallelMode:
    """The kinds of parallelism."""

    DATA_PARALLEL, TENSOR_PARALLEL, PIPELINE_PARALLEL = range(3)
    SHARDING_PARALLEL, SEGMENT_PARALLEL = range(3, 5)


class CommunicateTopology:
    """Ranks numbered through a grid, whose last axis varies fastest.

    >>> grid = paddle.distributed.fleet.CommunicateTopology(["data", "model"], [2, 2])
    >>> grid.get_comm_list("data"), grid.get_rank(data=1, model=0)
    ([[0, 2], [1, 3]], 2)
    """

    def __init__(
        self, hybrid_group_names: Sequence[str] = AXES, dims: Sequence[int] = (1,) * len(AXES)
    ) -> None:
        self._names = list(hybrid_group_names)
        self._grid = np.arange(math.prod(dims)).reshape(dims)
        self.coordinate: Any = collections.namedtuple("Coordinate", self._names)  # type: ignore[misc]

    def get_hybrid_group_names(self) -> list[str]:
        return self._names

    def get_dim(self, axis_name: str) -> int:
        return self._grid.shape[self._names.index(axis_name)]

    get_dim_size = get_dim

    def world_size(self) -> int:
        return self._grid.size

    def get_rank(self, **args: int) -> int:
        return int(self._grid[self.coordinate(**args)])

    def get_coord(self, rank: int) -> Any:
        return self.coordinate(*map(int, np.unravel_index(rank, self._grid.shape)))

    def get_axis_list(self, axis_name: str, index: int) -> list[int]:
        """The ranks at this position on the axis."""
        return np.take(self._grid, index, self._names.index(axis_name)).ravel().tolist()

    def get_fused_ranks(self, fused_axis: Sequence[str]) -> list[list[int]]:
        """The lists of ranks that differ only on these axes."""
        axes = sorted(self._names.index(name) for name in fused_axis if name in self._names)
        size = math.prod(self._grid.shape[axis] for axis in axes)
        return np.moveaxis(self._grid, axes, range(-len(axes), 0)).reshape(-1, size).tolist()

    def get_comm_list(self, axis_name: str) -> list[list[int]]:
        """The lists of ranks that differ only on this axis."""
        return self.get_fused_ranks([axis_name])

    def get_rank_from_stage(self, global_rank: int, **kwargs: int) -> int:
        """The rank whose coordinates are those of `global_rank`, but for the given ones."""
        return self.get_rank(**self.get_coord(global_rank)._asdict() | kwargs)


def _questions(axis: str) -> tuple[Callable[..., Any], ...]:
    """Methods for this rank's group on an axis, its position, the size and the first rank."""
    return (
        lambda self: self._groups[axis],
        lambda self: self._groups[axis].rank,
        lambda self: self._groups[axis].nranks,
        lambda self: self._groups[axis].ranks[0],
    )


class HybridCommunicateGroup:
    """This rank's group along each axis of a grid. Every rank of the job makes one."""

    def __init__(self, topology: CommunicateTopology, hybrid_configs: Any = None) -> None:
        if topology.world_size() != get_world_size():
            raise ValueError(
                f"the degrees need {topology.world_size()} ranks, but the job has "
                f"{get_world_size()}. Change the degrees or --nproc_per_node."
            )
        self._topo, self.global_rank, self.nranks = topology, get_rank(), get_world_size()
        self._groups = {axis: self._group([axis]) for axis in AXES}
        self._batch_group = self._group(["data", "sharding"])  # the ranks whose batches differ

    def _group(self, axes: list[str]) -> Group:
        groups = [new_group(ranks) for ranks in self._topo.get_fused_ranks(axes)]
        return next(group for group in groups if group.is_member())

    (
        get_data_parallel_group,
        get_data_parallel_rank,
        get_data_parallel_world_size,
        get_data_parallel_group_src_rank,
    ) = _questions("data")
    (
        get_model_parallel_group,
        get_model_parallel_rank,
        get_model_parallel_world_size,
        get_model_parallel_group_src_rank,
    ) = _questions("model")
    (
        get_sharding_parallel_group,
        get_sharding_parallel_rank,
        get_sharding_parallel_world_size,
        get_sharding_parallel_group_src_rank,
    ) = _questions("sharding")
    (
        get_sep_parallel_group,
        get_sep_parallel_rank,
        get_sep_parallel_world_size,
        get_sep_parallel_group_src_rank,
    ) = _questions("sep")
    get_pipe_parallel_group, get_stage_id, get_pipe_parallel_world_size = _questions("pipe")[:3]

    def get_rank_from_stage(self, stage_id: int, **kwargs: int) -> int:
        """The rank of that stage that has this one's other coordinates."""
        return self._topo.get_rank_from_stage(self.global_rank, pipe=stage_id, **kwargs)

    def topology(self) -> CommunicateTopology:
        return self._topo

    def get_global_rank(self) -> int:
        return self.global_rank

    def get_parallel_mode(self) -> int:
        if self._groups["pipe"].nranks > 1:
            return ParallelMode.PIPELINE_PARALLEL
        if self._groups["model"].nranks > 1:
            return ParallelMode.TENSOR_PARALLEL
        if self._groups["sharding"].nranks > 1:
            return ParallelMode.SHARDING_PARALLEL
        return ParallelMode.DATA_PARALLEL


def model_group(group: Group | None = None) -> Group:
    """`group`, or else the tensor-parallel group. Without `fleet.init` that is this rank alone."""
    if group is not None:
        return group
    return _HYBRID_PARALLEL_GROUP._groups["model"] if _HYBRID_PARALLEL_GROUP else _alone()


def pipe_group() -> Group:
    """The ranks of this one's pipeline. Without `fleet.init` that is this rank alone."""
    return _HYBRID_PARALLEL_GROUP._groups["pipe"] if _HYBRID_PARALLEL_GROUP else _alone()


_paths.complete(__name__)
