"""What optimizers share that steer another one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Tensor
from paddle.optimizer.optimizer import Group, Optimizer


def choose(condition: Any, a: Any, b: Any) -> Any:
    """A counter is a number eagerly, and a tensor in a Program."""
    return ops.where(condition, a, b) if isinstance(condition, Tensor) else a if condition else b


class Wrapper(Optimizer):
    """Has the inner optimizer's parameters and rate, and counts steps. Its state includes that
    optimizer's.
    """

    def __init__(self, inner_optimizer: Optimizer, name: str | None = None) -> None:
        if not isinstance(inner_optimizer, Optimizer):
            raise AssertionError(
                f"{type(self).__name__}: expected an optimizer to wrap, got {inner_optimizer!r}."
            )
        self.inner_optimizer = inner_optimizer
        super().__init__(inner_optimizer._learning_rate, [], name=name)
        self._has_own_state = False  # all of it is in slots
        self._parameter_list = inner_optimizer._parameter_list
        self._param_groups = inner_optimizer._param_groups

    @property
    def _learning_rate(self) -> Any:
        return self.inner_optimizer._learning_rate

    @_learning_rate.setter
    def _learning_rate(self, rate: Any) -> None:
        self.inner_optimizer._learning_rate = rate

    def _first_counters(self, number: Any, group: Group) -> list[Any]:
        return [np.int64(0)]

    def state_dict(self) -> dict[str, Any]:
        return self.inner_optimizer.state_dict() | super().state_dict()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        own, rest = dict[str, Any](), dict(state_dict)
        for param in self._all_parameters():
            (slot, counter) = (
                f"{param.name}_{name}_0" for name in (*self._slot_names, *self._counter_names)
            )
            if slot in rest:  # Paddle keeps no count
                own |= {slot: rest.pop(slot), counter: rest.pop(counter, np.zeros(1, np.int64))}
        if rest or not own:  # Paddle saves the inner optimizer apart
            self.inner_optimizer.set_state_dict(rest)
        super().set_state_dict(own)

    load_state_dict = set_state_dict
