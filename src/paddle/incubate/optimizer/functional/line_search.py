"""A line search written with tensors alone, so that a graph can hold it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.tensor.gradients import detach
from paddle.incubate.autograd import vjp
from paddle.static.nn import while_loop

Objective = Callable[[Tensor], Tensor]


def value_and_gradient(f: Objective, x: Tensor) -> tuple[Tensor, Tensor]:
    value, grad = vjp(f, detach(x))
    return detach(value), detach(grad)


def _between(low: Tensor, high: Tensor) -> Tensor:
    """Where the cubic through two (step, value, slope) is least, kept away from both."""
    (a, f_a, slope_a), (b, f_b, slope_b) = ops.unbind(low), ops.unbind(high)
    bend = slope_a + slope_b - 3 * (f_a - f_b) / (a - b)
    root = ops.sqrt(bend * bend - slope_a * slope_b)
    back = (slope_b + root - bend) / (slope_b - slope_a + 2 * root)
    return b - (b - a) * ops.clip(ops.where(ops.isfinite(back), back, 0.5), 0.1, 0.9)


def strong_wolfe(
    f: Objective,
    xk: Tensor,
    pk: Tensor,
    max_iters: int = 20,
    tolerance_change: float = 1e-08,
    initial_step_length: float = 1.0,
    c1: float = 1e-4,
    c2: float = 0.9,
    alpha_max: float = 10,
    dtype: str = "float32",
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Find a step from `xk` along `pk` that meets the strong Wolfe conditions.

    Return it, the value and the gradient there, and the number of calls of `f`. If the search
    fails, the step is the best one that lowered the value enough, or 0.
    """
    value, grad = value_and_gradient(f, xk)
    zero, reach = ops.zeros([], xk.dtype), ops.max(ops.abs(pk))
    start, slope = ops.reshape(value, []), ops.sum(grad * pk)

    def goes_on(calls: Tensor, done: Tensor, *rest: Tensor) -> Tensor:
        return (calls <= max_iters) & ~done

    def attempt(
        calls: Tensor, _: Tensor, step: Tensor, low: Tensor, high: Tensor, *best: Any
    ) -> Any:
        """`low` descends and `high` does not, so an acceptable step lies between them."""
        y, g = value_and_gradient(f, xk + step * pk)
        trial = ops.stack([step, ops.reshape(y, []), ops.sum(g * pk)])
        lower = (trial[1] <= start + c1 * step * slope) & (trial[1] <= ops.reshape(best[1], []))
        found, descends = lower & (ops.abs(trial[2]) <= -c2 * slope), lower & (trial[2] < 0)
        low, high = ops.where(descends, trial, low), ops.where(descends, high, trial)
        following = ops.where(
            ops.isinf(high[0]), ops.clip(2 * step, max=alpha_max), _between(low, high)
        )
        stuck = (following == step) | ((high[0] - low[0]) * reach < tolerance_change)
        kept = [ops.where(lower, new, old) for new, old in zip((step, y, g), best)]
        return [calls + 1, found | stuck, following, low, high, *kept]

    first = [ops.ones([1], "int64"), ~(slope < 0), zero + initial_step_length]
    bracket = [ops.stack([zero, start, slope]), ops.full([3], math.inf, xk.dtype)]
    calls, *_, step, value, grad = while_loop(
        goes_on, attempt, [*first, *bracket, zero, value, grad]
    )
    return ops.reshape(step, [1]), value, grad, calls
