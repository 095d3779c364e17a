"""Where a step finds what changes from one step to the next: its rate, slots and counters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from oarlock import ops
from oarlock.core.arrays import beside
from oarlock.core.tensor import Tensor, array_of, memory_of, wrap
from oarlock.ops.define.writes import write
from oarlock.ops.tensor.devices import relocate

if TYPE_CHECKING:
    from paddle.optimizer.optimizer import Group, Optimizer, Pairs

SINGLE = (1,)  # the shape in which most optimizers store a counter


@dataclass
class Slots:
    """What an optimizer remembers about one parameter."""

    param: Tensor
    # What a step overwrites: the parameter or its master weight, then each of `_slot_names`.
    targets: list[Tensor]
    # NumPy scalars, which round as the tensors in a checkpoint do, so a resumed run is exact.
    counters: list[Any]
    # By name, the state that a library has asked for or added. A counter then lives in its tensor.
    shown: dict[str, Tensor] = field(default_factory=dict)


class Keeper:
    """Eagerly the optimizer holds them. For a Program's keeper, see `recording.py`."""

    number: Callable[[Any], Any] = float  # makes a rate the kind of number that rules take

    def rate(self, optimizer: Optimizer) -> Any:
        return optimizer.get_lr()

    def ask(self, get: Callable[[], float]) -> Any:
        """What `get` returns at each step."""
        return get()

    def to_clip(self, pairs: Pairs) -> Pairs:
        """The pairs, with gradients that clipping may change in place."""
        return pairs

    def take(
        self, optimizer: Optimizer, group: Group, param: Tensor, grad: Tensor
    ) -> tuple[Slots, Tensor]:
        """The parameter's slots, which its first step makes, and its gradient, ready for a rule."""
        if (slots := optimizer._slots.get(param)) is None:
            slots = optimizer._keep(optimizer._new_slots(param, group))
        if slots.shown:
            for at, name in enumerate(optimizer._counter_names):
                if name in slots.shown:
                    slots.counters[at] = next(array_of(slots.shown[name]).flat, slots.counters[at])
        if type(slots.targets[-1]._data) is not type(param._data):  # the model has moved
            for target in slots.targets:
                relocate(target, param._place)
        if not memory_of(grad).flags.c_contiguous:  # the fused pass runs over flat memory
            grad = wrap(memory_of(grad).copy("C"))
        return slots, grad

    def put_back(self, optimizer: Optimizer, slots: Slots) -> None:
        """Keep the counters that a rule has left in the slots from `take`."""
        if slots.shown:
            for name, counter in zip(optimizer._counter_names, slots.counters):
                if name in slots.shown:
                    write(slots.shown[name], ops.full_like(slots.shown[name], counter.item()))


EAGER = Keeper()


def fill(key: str, target: Tensor, value: Any) -> list[str]:
    """Copy the value into the target, or say what is wrong with it."""
    if value is None:
        return [f"{key} is missing"]
    array = array_of(value if isinstance(value, Tensor) else ops.to_tensor(value))
    if array.shape != target._shape and not array.size == target._data.size == 1:
        return [f"{key} has shape {list(array.shape)} instead of {list(target._shape)}"]
    memory_of(target)[...] = beside(array.reshape(target._shape), target._data)
    return []
