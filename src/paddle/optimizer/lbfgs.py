"""Limited-memory BFGS, with a line search for the strong Wolfe conditions."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, array_of, edge_of, wrap
from oarlock.ops.define.writes import write
from paddle.optimizer.optimizer import Clip, Decay, Optimizer, Parameters, Rate

SUFFICIENT_DECREASE, CURVATURE, MAX_TRIALS = 1e-4, 0.9, 25


class Trial(NamedTuple):
    """A point on the line that is searched."""

    step: float
    loss: float
    slope: float
    grad: Array


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where, between the bounds, the cubic through two trials is least."""
    a, b = (a, b) if a.step <= b.step else (b, a)
    try:
        bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
        root = math.sqrt(bend * bend - a.slope * b.slope)
        step = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):  # it has no minimum
        step = math.nan
    return (low + high) / 2 if math.isnan(step) else min(max(step, low), high)


def _search(attempt: Callable[[float], Trial], start: Trial, step: float, finest: float) -> Trial:
    """Bracket an acceptable step and close in: Nocedal and Wright, algorithms 3.5 and 3.6."""

    def too_high(trial: Trial) -> bool:
        return not trial.loss <= start.loss + SUFFICIENT_DECREASE * trial.step * start.slope

    def flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -CURVATURE * start.slope

    best, other, used = start, attempt(step), 0
    while not (too_high(other) or (used > 1 and other.loss >= best.loss)):
        if flat(other) or used == MAX_TRIALS:
            return other
        if other.slope >= 0:
            break
        nearest = other.step + 0.01 * (other.step - best.step)
        best, other = other, attempt(_cubic_minimum(best, other, nearest, 10 * other.step))
        used += 1

    stalled = False
    for _ in range(used, MAX_TRIALS):
        if other.loss < best.loss:
            best, other = other, best
        low, high = sorted((best.step, other.step))
        if high - low < finest:
            break
        step, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
        near_end = min(high - step, step - low) < margin
        if near_end and (stalled or not low < step < high):
            step, near_end = min(max(step, low + margin), high - margin), False
        stalled, trial = near_end, attempt(step)
        if too_high(trial) or trial.loss >= best.loss:
            other = trial
        elif flat(trial):
            return trial
        else:
            best, other = trial, best if trial.slope * (other.step - best.step) >= 0 else other
    return other if other.loss < best.loss else best


def _converted(value: Any, kind: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, list):
        return [_converted(item, kind, convert) for item in value]
    return convert(value) if isinstance(value, kind) else value


class LBFGS(Optimizer):
    """A quasi-Newton method. One `step` takes up to `max_iter` iterations over all parameters.

    It takes a function that computes the loss and its gradients anew.

    Args:
        learning_rate: The factor of each direction, at which a line search starts.
        history_size: How many past steps it remembers.
        line_search_fn: None, or "strong_wolfe".
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: Unused, as in Paddle. Add a penalty to the loss.
        grad_clip: Unused too.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.LBFGS(parameters=[x])
    >>> def loss():
    ...     optimizer.clear_grad()
    ...     (value := (x - 1).square().sum()).backward()
    ...     return value
    >>> _ = optimizer.step(loss)
    >>> round(x.item(), 3)
    1.0
    """

    _is_elementwise = False

    def __init__(
        self,
        learning_rate: Rate = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        if line_search_fn not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"LBFGS: line_search_fn must be None or 'strong_wolfe', got {line_search_fn!r}."
            )
        if weight_decay or grad_clip is not None:
            warnings.warn(
                "LBFGS: as in Paddle, weight_decay and grad_clip have no effect. Add a penalty to "
                "the closure's loss.",
                stacklevel=2,
            )
        self.max_iter, self.history_size = max_iter, history_size
        self.max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad, self.tolerance_change = tolerance_grad, tolerance_change
        self.line_search_fn = line_search_fn
        self.state: dict[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        """The counts and the history of steps, under ``state``."""
        arrays = np.ndarray | np.floating
        return {"state": {k: _converted(v, arrays, ops.to_tensor) for k, v in self.state.items()}}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a copy of the state."""
        self.state = {
            key: _converted(value, Tensor, lambda x: copy.copy(array_of(x))[()])
            for key, value in state_dict["state"].items()
        }

    load_state_dict = set_state_dict

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
    ) -> NoReturn:
        raise NotImplementedError("LBFGS evaluates the loss many times. Call step(closure).")

    def _direction(self, grad: Array) -> Array:
        """Add the last step to the history, and apply the inverse Hessian that it implies."""
        state = self.state
        if state["n_iter"] == 1:
            state.update(old_yk=[], old_sk=[], ro=[], H_diag=grad.dtype.type(1))
            return -grad
        change, move = grad - state["prev_flat_grad"], state["d"] * float(state["alpha"])
        if (curvature := change @ move) > 1e-10:
            for key, item in ("old_yk", change), ("old_sk", move), ("ro", 1 / curvature):
                state[key] = [*state[key], item][-self.history_size :]
            state["H_diag"] = curvature / (change @ change)
        history = list(zip(state["old_yk"], state["old_sk"], state["ro"]))
        direction, weights = -grad, []
        for change, move, rho in reversed(history):
            weights.append(move @ direction * rho)
            direction -= weights[-1] * change
        direction *= state["H_diag"]
        for change, move, rho in history:
            direction += (weights.pop() - change @ direction * rho) * move
        return direction

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """`closure` clears the gradients, runs backward and returns the loss. Returns the first."""
        self._refuse_graph("step")
        params = [p for p in self._all_parameters() if edge_of(p) is not None]
        state = self.state
        state.setdefault("n_iter", 0)
        last_evaluation = state.setdefault("func_evals", 0) + self.max_eval

        def flat(tensors: list[Tensor]) -> Array:
            return np.concatenate(
                [np.asarray(array_of(x), widened(x.dtype).numpy) for x in tensors], None
            )

        def evaluate() -> tuple[Tensor, Array]:
            with scoped(grad_enabled=True):
                loss = closure()
            state["func_evals"] += 1
            return loss, flat([ops.zeros_like(p) if p.grad is None else p.grad for p in params])

        def move(step: float) -> None:
            parts = np.split(origin + step * direction, np.cumsum([p._data.size for p in params]))
            with scoped(grad_enabled=False):
                for p, part in zip(params, parts):
                    write(p, wrap(part.reshape(p._shape).astype(p.dtype.numpy)), fresh=True)

        def attempt(step: float) -> Trial:
            move(step)
            loss, grad = evaluate()
            return Trial(step, float(loss), float(grad @ direction), grad)

        first, grad = evaluate()
        loss = float(first)
        for iteration in range(1, self.max_iter + 1):
            if np.abs(grad).max() <= self.tolerance_grad:
                break
            state["n_iter"] += 1
            origin, direction, step = flat(params), self._direction(grad), self.get_lr()
            if state["n_iter"] == 1:
                step *= min(1.0, 1 / float(np.abs(grad).sum()))
            state.update(d=direction, alpha=step, prev_flat_grad=grad, prev_loss=loss)
            start = Trial(0.0, loss, float(grad @ direction), grad)
            if start.slope > -self.tolerance_change:
                break
            reach = float(np.abs(direction).max())
            if self.line_search_fn is not None:
                step, loss, _, grad = _search(attempt, start, step, self.tolerance_change / reach)
                state["alpha"] = step
                move(step)
            elif iteration < self.max_iter:
                _, loss, _, grad = attempt(step)
            else:
                move(step)
            settled = min(reach * step, abs(loss - start.loss)) <= self.tolerance_change
            if settled or state["func_evals"] >= last_evaluation:
                break
        return first
