"""What an optimizer's step needs in a Program: its rate is an input, and its counters are state."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import beside
from oarlock.core.modes import untraced
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, memory_of, wrap
from oarlock.ir.tracer import snapshot
from oarlock.ops.define.writes import store, write
from paddle.optimizer.state import Keeper, Slots
from paddle.static.program import Derived, declare, declare_state
from paddle.utils import unique_name

if TYPE_CHECKING:
    from paddle.optimizer.optimizer import Group, Optimizer, Pairs


def real(x: Any) -> Any:
    """A number in 64 bits: a float, or in a graph a 0-d tensor."""
    if isinstance(x, Tensor) and state.mode.traces:
        return ops.reshape(ops.cast(x, dtypes.float64), [])
    return float(x)


def _declared(optimizer: Optimizer, param: Tensor, group: Group) -> Slots:
    """New slots as state of the Program, named as in a checkpoint. Counters are tensors."""
    with untraced():
        slots = optimizer._new_slots(param, group)
        named = optimizer._named(slots)
    if (weight := slots.targets[0]) is not param:
        weight.name, weight.persistable = unique_name.generate(f"{param.name}_fp32_master"), True
        weight = declare(
            weight,
            Derived(
                lambda x: store(
                    memory_of(x), beside(memory_of(param).astype(x.dtype.numpy), x._data)
                )
            ),
        )
    rest = [declare_state(unique_name.generate(k.removesuffix("_0")), x) for k, x in named.items()]
    count = len(slots.targets) - 1
    slots.targets, slots.counters = [weight, *rest[:count]], rest[count:]
    return slots


class ProgramKeeper(Keeper):
    number = staticmethod(real)

    def rate(self, optimizer: Optimizer) -> Tensor:
        rate = optimizer._learning_rate
        return real(rate) if isinstance(rate, Tensor) else self.ask(optimizer.get_lr)

    def ask(self, get: Callable[[], float]) -> Tensor:
        value, tracer = wrap(np.zeros(())), state.mode
        tracer.refreshers.append(lambda: setattr(value, "_data", np.array(float(get()))))  # type: ignore[attr-defined]
        return value

    def to_clip(self, pairs: Pairs) -> Pairs:
        return [(param, snapshot(state.mode.lift(grad))) for param, grad in pairs]

    def take(
        self, optimizer: Optimizer, group: Group, param: Tensor, grad: Tensor
    ) -> tuple[Slots, Tensor]:
        if (kept := optimizer._recorded.get(param)) is None:
            kept = optimizer._recorded[param] = _declared(optimizer, param, group)
        return Slots(param, kept.targets, [ops.flatten(x)[0] + 0 for x in kept.counters]), grad

    def put_back(self, optimizer: Optimizer, slots: Slots) -> None:
        for target, counter in zip(optimizer._recorded[slots.param].counters, slots.counters):
            write(target, ops.full_like(target, counter))


IN_PROGRAM = ProgramKeeper()
