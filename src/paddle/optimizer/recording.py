"""An optimizer's step as ops of a Program. Its rate is an input, and its counters are state."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import beside
from oarlock.core.modes import untraced
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, wrap
from oarlock.ir.tracer import snapshot
from oarlock.ops.define.writes import store, write
from paddle.optimizer.lr import LRScheduler
from paddle.static.program import Derived, declare, declare_state
from paddle.utils import unique_name

if TYPE_CHECKING:
    from paddle.optimizer.optimizer import Group, Optimizer, Pairs, Slots


def real(x: Any) -> Any:
    """A number in 64 bits: a float, or in a graph a 0-d tensor."""
    if isinstance(x, Tensor) and state.mode.traces:
        return ops.reshape(ops.cast(x, dtypes.float64), [])
    return float(x)


def _asked_each_run(get: Callable[[], float]) -> Tensor:
    value, tracer = wrap(np.zeros(())), state.mode
    tracer.refreshers.append(lambda: setattr(value, "_data", np.array(float(get()))))  # type: ignore[attr-defined]
    return value


def _declared(optimizer: Optimizer, param: Tensor, group: Group) -> Slots:
    """New slots as state of the Program, named as in a checkpoint. Counters are tensors."""
    with untraced():
        slots = optimizer._new_slots(param, group)
        named = optimizer._named(slots)
    if (weight := slots.targets[0]) is not param:
        weight.name, weight.persistable = unique_name.generate(f"{param.name}_fp32_master"), True
        weight = declare(
            weight,
            Derived(lambda x: store(x._data, beside(param._data.astype(x._data.dtype), x._data))),
        )
    rest = [declare_state(unique_name.generate(k.removesuffix("_0")), x) for k, x in named.items()]
    count = len(slots.targets) - 1
    slots.targets, slots.counters = [weight, *rest[:count]], rest[count:]
    return slots


def record_step(optimizer: Optimizer, group: Group, pairs: Pairs) -> None:
    lift = state.mode.lift
    if (clip := group.get("grad_clip", optimizer._grad_clip)) is not None:
        pairs = list(clip([(param, snapshot(lift(grad))) for param, grad in pairs]))
    rate = optimizer._learning_rate
    rate = real(rate) if isinstance(rate, Tensor) else _asked_each_run(optimizer.get_lr)
    settings, shared = optimizer._settings(group), optimizer._group_penalty(group)
    for param, grad in pairs:
        if param not in optimizer._recorded:
            optimizer._recorded[param] = _declared(optimizer, param, group)
        kept, own = optimizer._recorded[param], vars(param)
        weight = kept.targets[0]
        grad, decay = optimizer._penalized(weight, grad, own.get("regularizer") or shared)
        ratio = (own.get("optimize_attr") or own).get("learning_rate", 1.0)
        own_rate: Any = _asked_each_run(ratio) if isinstance(ratio, LRScheduler) else rate * ratio
        slots = type(kept)(param, kept.targets, [ops.flatten(x)[0] + 0 for x in kept.counters])
        optimizer._apply(slots, grad, decay, own_rate, settings)
        for target, counter in zip(kept.counters, slots.counters):
            write(target, ops.full_like(target, counter))
        if weight is not param:
            write(param, ops.cast(weight, param.dtype))
