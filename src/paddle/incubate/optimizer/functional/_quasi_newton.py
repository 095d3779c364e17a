"""BFGS and L-BFGS: Nocedal and Wright, algorithms 6.1 and 7.5."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import Tensor, as_dtype, check_choice
from oarlock.ops.define.checks import require_op
from oarlock.ops.tensor.gradients import detach
from paddle.incubate.optimizer.functional.line_search import (
    Objective,
    strong_wolfe,
    value_and_gradient,
)
from paddle.static.nn import while_loop


def _check(x: Tensor, estimate: Tensor | None, search: str, dtype: str) -> Tensor | None:
    """The first estimate of the inverse Hessian, once all arguments have passed."""
    check_choice("dtype", dtype, ("float32", "float64"))
    if search != "strong_wolfe":
        raise NotImplementedError(f"line_search_fn must be 'strong_wolfe', got {search!r}.")
    if not isinstance(x, Tensor) or not isinstance(estimate, Tensor | None):
        raise TypeError("initial_position and initial_inverse_hessian_estimate must be tensors.")
    if x.ndim != 1 or x.dtype is not as_dtype(dtype):
        raise ValueError(
            f"initial_position must be a vector of {dtype}, got {x.dtype.label} of shape "
            f"{list(x._shape)}. Flatten it, and pass its dtype."
        )
    if estimate is None:
        return None
    estimate = detach(estimate)
    fits = ops.all(ops.isclose(estimate, ops.t(estimate))) & ops.all(ops.eigvalsh(estimate) > 0)
    message = "initial_inverse_hessian_estimate must be symmetric and positive definite."
    return require_op(estimate, fits, message=message)


def _minimize(
    f: Objective,
    x: Tensor,
    memory: list[Tensor],
    apply_inverse: Callable[..., Tensor],
    remember: Callable[..., list[Tensor]],
    limits: tuple[int, float, float],
    search: dict[str, Any],
) -> list[Tensor]:
    """Whether it converged, the calls, the position, its value and gradient, and the memory."""
    max_iters, tolerance_grad, tolerance_change = limits

    def goes_on(count: Tensor, done: Tensor, *rest: Tensor) -> Tensor:
        return (count < max_iters) & ~done

    def iterate(count: Tensor, *state: Tensor) -> list[Tensor]:
        _, _, calls, x, _, grad, *memory = state
        direction = -apply_inverse(grad, *memory)
        step, value, new_grad, more = strong_wolfe(f, x, direction, **search)
        move, change = step * direction, new_grad - grad
        curvature = ops.sum(move * change)
        # A step without positive curvature would make the estimate indefinite.
        learnt = zip(remember(move, change, 1 / curvature, *memory), memory)
        memory = [
            ops.where(ops.isfinite(1 / curvature) & (curvature > 0), *pair) for pair in learnt
        ]
        flat = ops.max(ops.abs(new_grad), 0, True) < tolerance_grad
        converged = flat | (ops.max(ops.abs(direction)) < tolerance_change)
        done = converged | (step == 0)
        return [count + 1, done, converged, calls + more, x + move, value, new_grad, *memory]

    with scoped(grad_enabled=False):
        x, no = ops.clone(detach(x)), ops.zeros([1], "bool")
        start = [ops.zeros([1], "int64"), no, ops.clone(no), ops.ones([1], "int64"), x]
        return list(while_loop(goes_on, iterate, [*start, *value_and_gradient(f, x), *memory]))[2:]


def minimize_bfgs(
    objective_func: Objective,
    initial_position: Tensor,
    max_iters: int = 50,
    tolerance_grad: float = 1e-07,
    tolerance_change: float = 1e-09,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Minimise a function of a vector. Return whether that converged, the number of calls, the
    position, the value and the gradient there, and the estimate of the inverse Hessian.

    >>> from paddle.incubate.optimizer.functional import minimize_bfgs
    >>> minimize_bfgs(lambda x: ((x - 1) ** 2).sum(), paddle.to_tensor([3.0, 4.0]))[2].tolist()
    [1.0, 1.0]
    """
    x = initial_position
    estimate = _check(x, initial_inverse_hessian_estimate, line_search_fn, dtype)

    def remember(move: Tensor, change: Tensor, rho: Tensor, inverse: Tensor) -> list[Tensor]:
        image = ops.matmul(inverse, change)
        mixed, weight = ops.outer(move, image), rho * (1 + rho * ops.sum(change * image))
        return [inverse - rho * (mixed + ops.t(mixed)) + weight * ops.outer(move, move)]

    memory = [ops.eye(x._shape[0], dtype=x.dtype) if estimate is None else estimate]
    limits = max_iters, tolerance_grad, tolerance_change
    search = {"max_iters": max_line_search_iters, "initial_step_length": initial_step_length}
    return tuple(_minimize(objective_func, x, memory, ops.matmul, remember, limits, search))


def minimize_lbfgs(
    objective_func: Objective,
    initial_position: Tensor,
    history_size: int = 100,
    max_iters: int = 50,
    tolerance_grad: float = 1e-08,
    tolerance_change: float = 1e-08,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`minimize_bfgs` that keeps the last `history_size` steps instead of a matrix.

    It returns the same, but for that matrix.
    """
    x = initial_position
    estimate = _check(x, initial_inverse_hessian_estimate, line_search_fn, dtype)
    if history_size < 1:
        raise ValueError(f"minimize_lbfgs: history_size must be positive, got {history_size}.")
    room = max(1, min(history_size, max_iters))

    def apply_inverse(grad: Tensor, moves: Tensor, changes: Tensor, rhos: Tensor) -> Tensor:
        """The two loops over the history, whose newest step is first."""
        count = ops.sum(ops.cast(rhos > 0, "int64"))

        def backward(at: Tensor, q: Tensor, weights: Tensor) -> list[Tensor]:
            weight = rhos[at] * ops.sum(moves[at] * q)
            weights = ops.where(ops.arange(room) == at, weight, weights)
            return [at + 1, q - weight * changes[at], weights]

        def forward(at: Tensor, r: Tensor) -> list[Tensor]:
            weight = weights[at] - rhos[at] * ops.sum(changes[at] * r)
            return [at - 1, r + weight * moves[at]]

        start = [ops.zeros_like(count), grad, ops.zeros_like(rhos)]
        _, q, weights = while_loop(lambda at, *_: at < count, backward, start)
        r = q if estimate is None else ops.matmul(estimate, q)
        return while_loop(lambda at, _: at >= 0, forward, [count - 1, r])[1]

    def remember(move: Tensor, change: Tensor, rho: Tensor, *memory: Tensor) -> list[Tensor]:
        newest = (ops.unsqueeze(item, 0) for item in (move, change, rho))
        return [ops.concat([new, old[:-1]]) for new, old in zip(newest, memory)]

    memory = [ops.zeros([room, *shape], x.dtype) for shape in (x._shape, x._shape, ())]
    limits = max_iters, tolerance_grad, tolerance_change
    search = {"max_iters": max_line_search_iters, "initial_step_length": initial_step_length}
    return tuple(_minimize(objective_func, x, memory, apply_inverse, remember, limits, search)[:5])
