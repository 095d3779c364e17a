"""Sequence parallelism: between tensor-parallel layers, each rank has a part of axis 0."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.collectives.differentiable import (
    all_gather_op,
    all_reduce_op,
    own_part_op,
    reduce_scatter_op,
)
from oarlock.core.tensor import Tensor, edge_of
from paddle import _paths
from paddle.autograd import PyLayer
from paddle.distributed.communication.group import Group, _ranks_of
from paddle.distributed.fleet.base.topology import model_group
from paddle.distributed.fleet.layers.mpu import ColumnParallelLinear, RowParallelLinear, mp_ops
from paddle.nn import functional as F


def _along(op: Any, x: Tensor, axis: int = 0, group: Group | None = None, **attrs: Any) -> Tensor:
    ranks = _ranks_of(model_group(group))
    return ops.clone(x) if ranks.size == 1 else op(x, ranks=ranks, axis=axis % x.ndim, **attrs)


def scatter(input: Tensor) -> Tensor:
    """This rank's part of the sequence."""
    return _along(own_part_op, input)


def all_gather(input: Tensor) -> Tensor:
    """The ranks' parts, joined."""
    return _along(all_gather_op, input)


def reduce_scatter(input: Tensor) -> Tensor:
    """This rank's part of the sum of all ranks' sequences."""
    return _along(reduce_scatter_op, input)


def _pair(name: str, summary: str, forward: Any, backward: Any) -> Any:
    def there(ctx: Any, input: Tensor, axis: int = 0) -> Tensor:
        ctx.axis = axis
        return _along(forward, input, axis)

    def back(ctx: Any, grad: Tensor) -> Tensor:
        return _along(backward, grad, ctx.axis)

    members = {"forward": staticmethod(there), "backward": staticmethod(back)}
    return type(PyLayer)(name, (PyLayer,), members | {"__doc__": summary, "__module__": __name__})  # type: ignore[misc]


ScatterOp = _pair("ScatterOp", "`scatter`, whose gradient is gathered.", own_part_op, all_gather_op)
GatherOp = _pair("GatherOp", "`all_gather`, whose gradient is cut.", all_gather_op, own_part_op)
AllGatherOp = _pair(
    "AllGatherOp", "`all_gather`, whose gradient is summed.", all_gather_op, reduce_scatter_op
)
ReduceScatterOp = _pair(
    "ReduceScatterOp",
    "`reduce_scatter`, whose gradient is joined.",
    reduce_scatter_op,
    all_gather_op,
)


def mark_as_sequence_parallel_parameter(parameter: Tensor) -> None:
    """Note that this parameter sees only its rank's part of the sequence.

    `register_sequence_parallel_allreduce_hooks` then sums its gradient over the ranks.

    >>> from paddle.distributed.fleet.utils import sequence_parallel_utils as sequence
    >>> sequence.mark_as_sequence_parallel_parameter(gain := paddle.nn.LayerNorm(4).weight)
    >>> sequence.is_sequence_parallel_parameter(gain)
    True
    """
    vars(parameter)["sequence_parallel"] = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    return getattr(parameter, "sequence_parallel", False)


def register_sequence_parallel_allreduce_hooks(
    model: Any, accumulation_steps: int, fuse_sequence_parallel_allreduce: bool
) -> None:
    """Have each backward pass sum the marked parameters' gradients. The options are hints."""
    ranks = _ranks_of(model_group())
    for param in filter(is_sequence_parallel_parameter, model.parameters()):
        if ranks.size > 1 and edge_of(param) is not None and not hasattr(param, "_is_summed"):
            param.register_hook(lambda grad: all_reduce_op(grad, ranks=ranks))
            param._is_summed = True


class ColumnSequenceParallelLinear(ColumnParallelLinear):
    """A `ColumnParallelLinear` whose input is each rank's part of the sequence.

    [length / ranks, ..., in_features] gives the whole length.

    Args:
        in_features: The size of the input's last axis.
        out_features: The size of the result's last axis.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        has_bias: Whether it adds a bias.
        gather_output: Give every rank all the outputs.
        mp_group: The ranks that share the weight. By default they are `fleet`'s.

    >>> from paddle.distributed.fleet.utils import sequence_parallel_utils as sequence
    >>> sequence.ColumnSequenceParallelLinear(4, 8)(paddle.rand([6, 2, 4])).shape
    paddle.Size([6, 2, 8])
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_mp:
            return super().forward(x)
        group = self.model_parallel_group
        own = F.linear(_along(all_gather_op, x, 0, group, summed=True), self.weight, self.bias)
        return mp_ops._c_concat(own, group) if self.gather_output else own


class RowSequenceParallelLinear(RowParallelLinear):
    """A `RowParallelLinear` whose output is each rank's part of the sequence.

    The whole length gives [length / ranks, ..., out_features].

    >>> from paddle.distributed.fleet.utils import sequence_parallel_utils as sequence
    >>> sequence.RowSequenceParallelLinear(8, 4)(paddle.rand([6, 2, 8])).shape
    paddle.Size([6, 2, 4])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.is_mp and self.bias is not None:
            mark_as_sequence_parallel_parameter(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_mp:
            return super().forward(x)
        group = self.model_parallel_group
        own = x if self.input_is_parallel else mp_ops._c_split(x, group)
        total = _along(reduce_scatter_op, F.linear(own, self.weight), 0, group)
        return total if self.bias is None else total + self.bias


_paths.complete(__name__)
