"""Averaging parameters over the latest steps."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, array_of, memory_of
from oarlock.ops.define.writes import write
from oarlock.ops.optimizers.training_natives import average_accumulates_native
from paddle.incubate._weights import overwrite
from paddle.optimizer.optimizer import Group, Optimizer, Parameters
from paddle.optimizer.recording import IN_PROGRAM
from paddle.optimizer.state import EAGER, Keeper
from paddle.static.program import default_main_program, is_building


class ModelAverage(Optimizer):
    """Keeps each parameter's mean over a window of steps, which `apply` puts in its place.

    Call `step` after the optimizer's. In a Program, make this after `minimize`: each run counts.
    A window ends when it holds `average_window_rate` of all steps, within the two bounds. The mean
    covers the last whole window and the current one.
    """

    _slot_names = (
        *("sum_1", "sum_2", "sum_3"),
        *("num_accumulates", "old_num_accumulates", "num_updates"),
    )

    def __init__(
        self,
        average_window_rate: float,
        parameters: Parameters = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        super().__init__(0.0, parameters, name=name)
        self._has_own_state = False  # all of it is in slots
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self._replaced: dict[Tensor, Array] = {}
        if is_building():
            params = self._all_parameters() or default_main_program().all_parameters()
            with scoped(grad_enabled=False):
                self._step_group({}, [(p, p) for p in params], IN_PROGRAM)

    def _first_slot(self, name: str, shape: Any, dtype: Any, group: Group) -> Array:
        return np.zeros(shape, dtype) if name.startswith("sum") else np.zeros(1, np.int64)

    def _step_group(self, group: Group, pairs: Any, keeper: Keeper = EAGER) -> None:
        bounds: Any = self.average_window, self.max_average_window, self.min_average_window
        for param, _ in pairs:
            kept: Any = keeper.take(self, group, param, param)[0].targets[1:]
            values = average_accumulates_native(ops.cast(param, kept[0].dtype), *kept, *bounds)
            for target, value in zip(kept, values):
                write(target, value)

    def step(self) -> None:
        """Add the trainable parameters, as they are now, to the averages."""
        self._refuse_graph("step")
        with scoped(grad_enabled=False, autocast=None):
            self._step_group({}, [(p, p) for p in self._all_parameters() if not p.stop_gradient])

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
    ) -> Any:
        """`step`. A Program takes it by itself."""
        if not is_building():
            self.step()

    @contextlib.contextmanager
    def apply(self, executor: Any = None, need_restore: bool = True) -> Iterator[None]:
        """In this block the parameters are their averages. Otherwise, until `restore`."""
        for param, slots in (self._slots | self._recorded).items():
            *sums, count, old_count, _ = (array_of(x) for x in slots.targets[1:])
            if steps := int(count[0] + old_count[0]):
                self._replaced[param] = memory_of(param).copy()
                overwrite(param, np.sum(sums, 0) / steps)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any = None) -> None:
        """Give the parameters the values that they had before `apply`."""
        while self._replaced:
            overwrite(*self._replaced.popitem())
