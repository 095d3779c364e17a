"""An optimizer's state under its model's keys, which do not depend on the names of parameters."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from oarlock.core.tensor import Tensor, array_of
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import (
    ShardedStateDict,
    ShardedWeight,
    make_replicated_sharded_weight,
)
from paddle.optimizer import Optimizer
from paddle.optimizer.state import SINGLE, Slots


def sharded_state(
    optimizer: Optimizer, all_slots: Iterable[Slots], model: ShardedStateDict
) -> ShardedStateDict:
    """Describe each tensor of state. A tied weight's has the least of its keys, as in Paddle."""
    weights: dict[Tensor, list[ShardedWeight]] = {}
    for key in sorted(model):
        weights.setdefault(model[key].local_tensor, []).append(model[key])
    by_name = {x.name: tied for x, tied in weights.items()}  # a library may hand over copies
    counters, found = optimizer._counter_names, {}
    for slots in all_slots:
        param = slots.param
        if (tied := weights.get(param) or by_name.get(param.name)) is None:
            raise KeyError(f"sharded_state_dict: the model's state lacks {param.name}.")
        weight, tensors = tied[0], optimizer._by_slot(slots)
        if slots.targets[0] is not param:
            tensors["w"] = slots.targets[0]
        for name, x in tensors.items():
            key = f"{weight.key}.{name}_0"
            leading = x._shape[: max(x.ndim - len(weight.local_shape), 0)]
            is_single = name in counters and optimizer._counter_shape(param) is SINGLE
            if x._shape == (*leading, *weight.local_shape) and not is_single:
                whole = (*leading, *weight.global_shape)
                offset = (*[0] * len(leading), *weight.global_offset)
                found[key] = ShardedWeight(key, x, x._shape, whole, offset)  # type: ignore[arg-type]
            else:
                found[key] = make_replicated_sharded_weight(key, x)
            found[key]._other_keys = [f"{other.key}.{name}_0" for other in tied[1:]]
            if name in counters:
                at = counters.index(name)
                found[key]._loaded = functools.partial(_set_counter, slots.counters, at, x)
    return found


def _set_counter(counters: list[Any], at: int, x: Tensor) -> None:
    counters[at] = array_of(x).flat[0]
