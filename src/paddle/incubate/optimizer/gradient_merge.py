"""One step for several batches."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor
from oarlock.ir.tracer import snapshot
from oarlock.ops.define.writes import write
from paddle.incubate.optimizer._wrapper import Wrapper, choose
from paddle.optimizer.optimizer import Group, Optimizer
from paddle.optimizer.state import EAGER, Keeper


class GradientMergeOptimizer(Wrapper):
    """Sums the gradients of `k_steps` steps, and gives the inner optimizer their mean or sum."""

    _slot_names = ("merged",)
    _counter_names = ("merge_step",)

    def __init__(self, inner_optimizer: Optimizer, k_steps: int = 1, avg: bool = True) -> None:
        super().__init__(inner_optimizer)
        if isinstance(inner_optimizer, Wrapper):
            raise NotImplementedError(
                f"GradientMergeOptimizer: it cannot wrap a {type(inner_optimizer).__name__}. Give "
                "it the plain optimizer, and put the other wrapper around this one."
            )
        if not (isinstance(k_steps, int) and k_steps > 0):
            raise AssertionError(
                f"GradientMergeOptimizer: k_steps must be a positive int, got {k_steps!r}."
            )
        self.k_steps, self.avg = k_steps, avg

    def step(self) -> None:
        self._refuse_graph("step")
        with scoped(grad_enabled=False, autocast=None):
            for group in self._groups():
                # One without a gradient in this batch must still step with the others.
                grads = dict(self._with_gradients(group["params"]))
                trained = [p for p in group["params"] if not p.stop_gradient]
                self._step_group(group, [(p, grads.get(p)) for p in trained])

    def _step_group(self, group: Group, pairs: Any, keeper: Keeper = EAGER) -> None:
        if not pairs:
            return
        inner, merged = self.inner_optimizer, []
        taken = [keeper.take(self, group, param, param)[0] for param, _ in pairs]
        counts = [slots.counters[0] for slots in taken]  # one that was frozen is behind
        steps = (max(counts) if keeper is EAGER else counts[0]) + 1
        due = steps % self.k_steps == 0
        for (param, grad), slots in zip(pairs, taken):
            total = slots.targets[1]
            summed = total + (0 if grad is None else ops.cast(grad, total.dtype))
            merged.append(
                (param, ops.cast(summed / (self.k_steps if self.avg else 1), param.dtype))
            )
            write(total, choose(due, ops.zeros_like(total), summed))
            slots.counters = [steps]
            keeper.put_back(self, slots)
        if not isinstance(due, Tensor):
            if due:
                inner._step_group(group, merged)
            return
        # A Program takes the step in each run, and keeps what it changed only when it is due.
        changed: list[Tensor] = []
        for param, grad in merged:
            keeper.take(inner, group, param, grad)
            changed += [param, *inner._recorded[param].targets, *inner._recorded[param].counters]
        before = {x: snapshot(state.mode.lift(x)) for x in changed}
        inner._step_group(group, merged, keeper)
        for x, old in before.items():
            write(x, ops.where(due, x, old))
