"""Lookahead (Zhang et al., 2019)."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor, edge_of
from oarlock.ops.define.writes import write
from paddle.incubate.optimizer._wrapper import Wrapper, choose
from paddle.optimizer.optimizer import Group, Optimizer, Pairs
from paddle.optimizer.state import EAGER, Keeper


class LookAhead(Wrapper):
    """Every `k` steps, slow weights move `alpha` of the way to the parameters and replace them.

    The slow weights start as the parameters are after the first step.
    """

    _slot_names = ("slow",)
    _counter_names = ("lookahead_step",)

    def __init__(
        self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None
    ) -> None:
        super().__init__(inner_optimizer, name)
        if not (0 <= alpha <= 1 and isinstance(k, int) and k > 0):
            raise AssertionError(
                f"LookAhead: alpha must be from 0 to 1 and k a positive int, got {alpha} and {k}."
            )
        self.alpha, self.k = alpha, k

    def _step_group(self, group: Group, pairs: Any, keeper: Keeper = EAGER) -> None:
        stepper = self.inner_optimizer
        while isinstance(stepper, Wrapper):
            stepper = stepper.inner_optimizer
        inner = stepper._slots if keeper is EAGER else stepper._recorded
        for param, grad in pairs:
            slots, _ = keeper.take(self, group, param, grad)
            slow, steps = slots.targets[1], slots.counters[0] + 1
            due, first = steps % self.k == 0, steps == 1
            if isinstance(steps, Tensor) or due or first:
                weight = inner[param].targets[0] if param in inner else param  # or its master
                fast = ops.cast(weight, slow.dtype)
                start = choose(first, fast, slow)
                write(slow, choose(due, self.alpha * fast + (1 - self.alpha) * start, start))
                moved = choose(due, slow, fast)
                for target in dict.fromkeys([weight, param]):
                    write(target, ops.cast(moved, target.dtype))
            slots.counters = [steps]
            keeper.put_back(self, slots)

    def step(self) -> None:
        self.inner_optimizer.step()
        trained = [(p, p) for p in self._all_parameters() if edge_of(p) is not None]
        with scoped(grad_enabled=False, autocast=None):
            self._step_group({}, trained)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        self.inner_optimizer.apply_gradients(params_grads)
        return super().apply_gradients(params_grads)
