"""Where a step finds what changes from one step to the next: its rate, slots and counters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oarlock.core.tensor import Tensor, memory_of, wrap
from oarlock.ops.tensor.devices import relocate

if TYPE_CHECKING:
    from paddle.optimizer.optimizer import Group, Optimizer, Pairs


@dataclass
class Slots:
    """What an optimizer remembers about one parameter."""

    param: Tensor
    # What a step overwrites: the parameter or its master weight, then each of `_slot_names`.
    targets: list[Tensor]
    # NumPy scalars, which round as the tensors in a checkpoint do, so a resumed run is exact.
    counters: list[Any]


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
            slots = optimizer._slots[param] = optimizer._new_slots(param, group)
        if type(slots.targets[-1]._data) is not type(param._data):  # the model has moved
            for target in slots.targets:
                relocate(target, param._place)
        if not memory_of(grad).flags.c_contiguous:  # the fused pass runs over flat memory
            grad = wrap(memory_of(grad).copy("C"))
        return slots, grad

    def put_back(self, optimizer: Optimizer, slots: Slots) -> None:
        """Keep the counters that a rule has left in the slots from `take`."""


EAGER = Keeper()
