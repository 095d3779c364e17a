"""Batch normalisation by the statistics of all ranks' batches."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.collectives.communicator import Communicator
from oarlock.collectives.differentiable import all_reduce_op, fan_out_op
from oarlock.core.dtypes import widened
from oarlock.core.tensor import Tensor
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.define.writes import update
from oarlock.ops.math.reductions import reduced_shape
from oarlock.ops.math.statistics import squared_gap_op
from oarlock.ops.nn.normalization import channel_axis, moving_average_op, normalize_by
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.gradients import detach


def sync_batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    epsilon: float,
    data_format: str,
    ranks: Communicator,
) -> Tensor:
    """`batch_norm` in training. The ranks' batches may differ in size."""

    def total(own: Tensor) -> Tensor:
        return fan_out_op(all_reduce_op(own, ranks=ranks), ranks=ranks)

    channels = channel_axis(x, data_format)
    axes = tuple(axis for axis in range(x.ndim) if axis != channels)
    wide = ops.cast(x, widened(x.dtype))
    count = ops.full([1], math.prod([x._shape[axis] for axis in axes]), wide.dtype)
    sums = total(ops.concat([ops.sum(wide, axes), count]))
    count = ops.clip(detach(sums[-1:]), min=1)
    mean = sums[:-1] / count
    centre = with_shape(mean, reduced_shape(x._shape, axes, keepdim=True))
    (squares,) = fused_sum_op(wide, centre, of=squared_gap_op, axes=axes)
    variance = total(with_shape(squares, mean._shape)) / count
    result = normalize_by(x, mean, variance, weight, bias, epsilon, data_format)
    with ops.no_grad():
        for running, new in ((running_mean, mean), (running_var, variance)):
            update(moving_average_op, [running], new, momentum)
    return result
