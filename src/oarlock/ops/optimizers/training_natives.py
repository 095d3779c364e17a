"""The op types around an optimizer's step: scaling the loss, and averaging parameters."""

from __future__ import annotations

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import FloatScalar, Int64, Tensor, native
from oarlock.ops.math.clipping import as_number
from oarlock.ops.optimizers.common import same_slots
from oarlock.ops.optimizers.updates import times_op

AVERAGED = "sum_1", "sum_2", "sum_3", "num_accumulates", "old_num_accumulates", "num_updates"
LONGEST_SUM = 16384  # steps, after which a sum moves on to the next, to keep its precision


@native("check_finite_and_unscale_", results=("Out", "FoundInfinite"), inplace=True)
def check_finite_and_unscale_native(x: list[Tensor], scale: Tensor) -> tuple[list[Tensor], Tensor]:
    found, factor = ops.zeros([1], dtypes.bool), 1 / as_number(scale)
    for item in x:
        found = found | ~ops.all(ops.isfinite(item))
    return [ops.cast(times_op(item, factor), item.dtype) for item in x], found


@native(
    "update_loss_scaling_",
    tensors={"stop_update": "StopUpdate"},
    results=("Out", "LossScaling", "OutGoodSteps", "OutBadSteps"),
    inplace={
        "x": "Out",
        "prev_loss_scaling": "LossScaling",
        "in_good_steps": "OutGoodSteps",
        "in_bad_steps": "OutBadSteps",
    },
)
def update_loss_scaling_native(
    x: list[Tensor],
    found_infinite: Tensor,
    prev_loss_scaling: Tensor,
    in_good_steps: Tensor,
    in_bad_steps: Tensor,
    incr_every_n_steps: int,
    decr_every_n_nan_or_inf: int,
    incr_ratio: float,
    decr_ratio: float,
    stop_update: FloatScalar = False,
) -> tuple[list[Tensor], Tensor, Tensor, Tensor]:
    """Zero the gradients after an overflow. Change the scale after a run of good or bad steps."""
    found, scale = as_number(found_infinite), prev_loss_scaling
    good, bad = ops.where(found, 0, in_good_steps + 1), ops.where(found, in_bad_steps + 1, 0)
    grows = as_number(~found & (good == incr_every_n_steps))
    shrinks = as_number(found & (bad == decr_every_n_nan_or_inf))
    grown = ops.where(grows & ops.isfinite(scale * incr_ratio), scale * incr_ratio, scale)
    stops = ops.cast(as_number(ops.to_tensor(stop_update)), dtypes.bool)
    return (
        [ops.where(found, 0, item) for item in x],
        ops.where(stops, scale, ops.where(shrinks, ops.maximum(scale * decr_ratio, 1), grown)),
        ops.where(stops, in_good_steps, ops.where(grows, 0, good)),
        ops.where(stops, in_bad_steps, ops.where(shrinks, 0, bad)),
    )


@native(
    "average_accumulates_",
    slots=same_slots("param", *[f"in_{name}" for name in AVERAGED]),
    results=[f"out_{name}" for name in AVERAGED],
    inplace={f"in_{name}": f"out_{name}" for name in AVERAGED},
)
def average_accumulates_native(
    param: Tensor,
    in_sum_1: Tensor,
    in_sum_2: Tensor,
    in_sum_3: Tensor,
    in_num_accumulates: Tensor,
    in_old_num_accumulates: Tensor,
    in_num_updates: Tensor,
    average_window: float = 0.0,
    max_average_window: Int64 = 2**63 - 1,
    min_average_window: Int64 = 10000,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The first two sums cover the current window, and the third the last one that has ended."""
    if min_average_window > max_average_window:
        raise ValueError(
            f"min_average_window exceeds max_average_window: {min_average_window} and "
            f"{max_average_window}."
        )
    count, steps, latest = in_num_accumulates + 1, in_num_updates + 1, in_sum_1 + param
    window = ops.minimum(ops.cast(steps * float(average_window), steps.dtype), max_average_window)
    ends = as_number((count >= min_average_window) & (count >= window))
    spills, total = as_number(steps % LONGEST_SUM == 0), latest + in_sum_2
    return (
        ops.where(ends | spills, 0, latest),
        ops.where(ends, 0, ops.where(spills, total, in_sum_2)),
        ops.where(ends, total, in_sum_3),
        ops.where(ends, 0, count),
        ops.where(ends, count, in_old_num_accumulates),
        steps,
    )
