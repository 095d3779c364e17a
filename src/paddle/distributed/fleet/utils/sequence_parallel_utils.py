"""Sequence parallelism in a group of one, whose rank holds the whole sequence. More ranks raise."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.autograd import PyLayer
from paddle.distributed.communication.group import Group
from paddle.distributed.fleet.base.topology import model_group
from paddle.distributed.fleet.layers.mpu import ColumnParallelLinear, RowParallelLinear


def _require_one(group: Group | None = None) -> None:
    if (count := model_group(group).nranks) > 1:
        raise NotImplementedError(
            f"sequence parallelism over {count} ranks is not supported. Turn it off, and use "
            "ColumnParallelLinear and RowParallelLinear."
        )


def scatter(input: Tensor) -> Tensor:
    """This rank's part of the sequence."""
    _require_one()
    return ops.clone(input)


all_gather = reduce_scatter = scatter  # over one rank, joining and summing are copies too


class ScatterOp(PyLayer):
    """`scatter`, whose gradient is gathered."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, axis: int = 0) -> Tensor:
        return scatter(input)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad


class GatherOp(ScatterOp):
    """`all_gather`, whose gradient is scattered."""


class AllGatherOp(ScatterOp):
    """`all_gather`, whose gradient is summed and scattered."""


class ReduceScatterOp(ScatterOp):
    """`reduce_scatter`, whose gradient is gathered."""


def mark_as_sequence_parallel_parameter(parameter: Tensor) -> None:
    """Note that this parameter sees only its rank's part of the sequence."""
    _require_one()
    vars(parameter)["sequence_parallel"] = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    return getattr(parameter, "sequence_parallel", False)


def register_sequence_parallel_allreduce_hooks(
    model: Any, accumulation_steps: int, fuse_sequence_parallel_allreduce: bool
) -> None:
    """Have the marked parameters' gradients summed over the group, as over one rank they are."""
    _require_one()


class ColumnSequenceParallelLinear(ColumnParallelLinear):
    """A `ColumnParallelLinear` whose input is each rank's part of the sequence."""

    def _part(self, *args: Any, **kwargs: Any) -> Any:
        _require_one(self.model_parallel_group)
        return super()._part(*args, **kwargs)


class RowSequenceParallelLinear(RowParallelLinear):
    """A `RowParallelLinear` whose output is each rank's part of the sequence."""

    def _part(self, *args: Any, **kwargs: Any) -> Any:
        _require_one(self.model_parallel_group)
        return super()._part(*args, **kwargs)


_paths.complete(__name__)
