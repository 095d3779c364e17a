"""Schedules for the learning rate. A program calls `step` after each epoch or batch."""

from __future__ import annotations

import bisect
import itertools
import math
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.core.state import state
from oarlock.core.tensor import Tensor

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]


class ScheduleError(ValueError, AssertionError):
    """An option out of range. Paddle raises either class, depending on the schedule."""


class LRScheduler:
    """The base of schedules. A subclass defines `get_lr`, from `base_lr` and `last_epoch`.

    >>> schedule = paddle.optimizer.lr.StepDecay(1.0, step_size=1, gamma=0.5)
    >>> schedule.step()
    >>> schedule()
    0.5
    """

    base_lr: float
    last_lr: float
    last_epoch: int
    verbose: bool

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._start(learning_rate, last_epoch, verbose)
        self.step()

    def _start(self, rate: float, last_epoch: int, verbose: bool) -> None:
        if not isinstance(rate, numbers.Real):
            raise TypeError(f"{type(self).__name__}: the rate must be a float, got {rate!r}.")
        self._require(rate >= 0, "the rate cannot be negative", rate)
        self.base_lr = self.last_lr = float(rate)
        self.last_epoch, self.verbose = last_epoch, verbose

    def _require(self, holds: bool, what: str, value: Any) -> None:
        if not holds:
            raise ScheduleError(f"{type(self).__name__}: {what}, got {value!r}.")

    def _require_counts(self, **counts: Any) -> None:
        for name, count in counts.items():
            if not isinstance(count, numbers.Integral):
                raise TypeError(f"{type(self).__name__}: {name} must be an int, got {count!r}.")
            self._require(int(count) > 0, f"{name} must be positive", count)

    def _require_function(self, function: Any) -> None:
        if not callable(function):
            raise TypeError(f"{type(self).__name__}: lr_lambda must be callable, got {function!r}.")

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        """Compute the rate for `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr.")

    def step(self, epoch: int | None = None) -> None:
        """Go to the next epoch, or to the given one."""
        if state.mode.steps and self.last_epoch >= 0:  # see Note [Traced steps]
            return state.mode.steps.afterwards("LRScheduler.step", lambda: self.step(epoch))
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._set((closed_form or self.get_lr)())

    def _set(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        """Set `keys` to the attributes that a checkpoint holds."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """Where the schedule stands."""
        self.state_keys()
        kept = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {key: float(x) if isinstance(x, Tensor) else x for key, x in kept.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from where `state_dict` was taken."""
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise RuntimeError(f"{type(self).__name__}: the state lacks {', '.join(missing)}.")
        if unused := [key for key in state_dict if key not in self.keys]:
            warnings.warn(f"{type(self).__name__} does not use {unused}.", stacklevel=2)
        vars(self).update({key: state_dict[key] for key in self.keys})

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The older name of `set_state_dict`."""
        self.set_state_dict(state_dict)


def _cosine(start: float, end: float, part: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * part)) / 2


def _linear(start: float, end: float, part: float) -> float:
    return start + (end - start) * part


class NoamDecay(LRScheduler):
    """Rise linearly for `warmup_steps`, then fall as the inverse square root of the epoch."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(d_model > 0, "d_model must be positive", d_model)
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch = self.last_epoch
        shape = min(epoch**-0.5, epoch * self.warmup_steps**-1.5) if epoch else 0.0
        return self.base_lr * self.d_model**-0.5 * shape


class PiecewiseDecay(LRScheduler):
    """``values[i]`` until epoch ``boundaries[i]``, and the last value from then on."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(len(boundaries) > 0, "boundaries cannot be empty", boundaries)
        self._require(len(values) > len(boundaries), "values must outnumber boundaries", values)
        self.boundaries, self.values = boundaries, values
        super().__init__(0.1, last_epoch, verbose)

    def get_lr(self) -> float:
        ahead = (v for v, end in zip(self.values, self.boundaries) if self.last_epoch < end)
        return next(ahead, self.values[-1])


class NaturalExpDecay(LRScheduler):
    """``learning_rate * exp(-gamma * epoch)``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require(gamma > 0, "gamma must be positive", gamma)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(LRScheduler):
    """``learning_rate / (1 + gamma * epoch)``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(LRScheduler):
    """``learning_rate * gamma ** epoch``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require(0 < gamma < 1, "gamma must be in (0, 1)", gamma)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class PolynomialDecay(LRScheduler):
    """Fall to `end_lr` over `decay_steps`, or with `cycle` over the next multiple of them."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_counts(decay_steps=decay_steps)
        self._require(power > 0, "power must be positive", power)
        self.decay_steps, self.end_lr, self.power, self.cycle = decay_steps, end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - self.last_epoch / (self.decay_steps * cycles), 0.0)
        return (self.base_lr - self.end_lr) * left**self.power + self.end_lr


class LinearWarmup(LRScheduler):
    """Rise from `start_lr` to `end_lr`, then follow `learning_rate`, a number or a schedule."""

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, numbers.Real | LRScheduler):
            raise TypeError(f"LinearWarmup: expected a rate or a schedule, got {learning_rate!r}.")
        self._require_counts(warmup_steps=warmup_steps)
        self._require(end_lr > start_lr, f"end_lr must be above start_lr, {start_lr}", end_lr)
        self.learning_rate, self.warmup_steps, self.start_lr, self.end_lr = (
            learning_rate,
            warmup_steps,
            start_lr,
            end_lr,
        )
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return _linear(self.start_lr, self.end_lr, self.last_epoch / self.warmup_steps)
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state["LinearWarmup_LR"] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        own = dict(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(own.pop("LinearWarmup_LR"))
        super().set_state_dict(own)


class MultiStepDecay(LRScheduler):
    """Multiply the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        rising = all(a < b for a, b in itertools.pairwise(milestones))
        self._require(rising, "milestones must rise", milestones)
        self._require(gamma < 1, "gamma must be below 1", gamma)
        self.milestones, self.gamma = milestones, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect(self.milestones, self.last_epoch)


class StepDecay(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_counts(step_size=step_size)
        self._require(gamma < 1, "gamma must be below 1", gamma)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class LambdaDecay(LRScheduler):
    """``learning_rate * lr_lambda(epoch)``."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_function(lr_lambda)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(LRScheduler):
    """Multiply the rate by ``lr_lambda(epoch)`` in each epoch."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_function(lr_lambda)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        factors = [self.lr_lambda(epoch + 1) for epoch in range(self.last_epoch)]
        return self.base_lr * math.prod(factors)


class CosineAnnealingDecay(LRScheduler):
    """Follow a cosine that reaches `eta_min` after `T_max` epochs."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_counts(T_max=T_max)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Fall along a cosine over `T_0` epochs, then restart, each time `T_mult` times as slowly."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        for name, count in ("T_0", T_0), ("T_mult", T_mult):
            self._require(
                isinstance(count, int) and count > 0, f"{name} must be a positive int", count
            )
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        self._require(self.last_epoch >= 0, "the epoch cannot be negative", self.last_epoch)
        self.T_i = self.T_0
        self.T_cur = self.last_epoch % self.T_0 if self.T_mult == 1 else self.last_epoch
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        return _cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)

    def step(self, epoch: Any = None) -> None:
        """Go to the next epoch, or to the given one, which may be fractional."""
        super().step(epoch)
        self.last_epoch = math.floor(self.last_epoch)


class LinearLR(LRScheduler):
    """Multiply the rate by a factor that goes linearly from `start_factor` to `end_factor`."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(0 < start_factor <= 1, "start_factor must be in (0, 1]", start_factor)
        self._require(0 <= end_factor <= 1, "end_factor must be in [0, 1]", end_factor)
        self._require(total_steps > 0, "total_steps must be positive", total_steps)
        self.total_steps, self.start_factor, self.end_factor = total_steps, start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        part = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * _linear(self.start_factor, self.end_factor, part)


class OneCycleLR(LRScheduler):
    """Rise to `max_learning_rate` over `phase_pct` of the steps, then fall to the end rate."""

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_counts(total_steps=total_steps)
        self._require(end_learning_rate >= 0, "the end rate cannot be negative", end_learning_rate)
        fits = 0 <= phase_pct < 0.5 if three_phase else 0 <= phase_pct <= 1
        self._require(fits, "phase_pct must be in [0, 1], and below 0.5 in three phases", phase_pct)
        self._require(
            anneal_strategy in ("cos", "linear"),
            "anneal_strategy must be cos or linear",
            anneal_strategy,
        )
        self.anneal_func = _cosine if anneal_strategy == "cos" else _linear
        first, peak = max_learning_rate / divide_factor, phase_pct * total_steps - 1
        self._corners = [
            (0.0, first),
            (peak, max_learning_rate),
            *[(2 * peak, first)] * bool(three_phase),
            (total_steps - 1, end_learning_rate),
        ]
        self.total_steps = total_steps
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        step = self.last_epoch
        self._require(step <= self.total_steps, f"there are {self.total_steps} steps", step)
        phases = list(itertools.pairwise(self._corners))
        (begin, start), (stop, end) = next((p for p in phases if step <= p[1][0]), phases[-1])
        return self.anneal_func(start, end, (step - begin) / (stop - begin) if stop != begin else 1)


class CyclicLR(LRScheduler):
    """Go up and down between two rates, with a height that `mode` or `scale_fn` scales."""

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        down = step_size_up if step_size_down is None else step_size_down
        self._require_counts(step_size_up=step_size_up, step_size_down=down)
        self._require(max_learning_rate >= 0, "the rate cannot be negative", max_learning_rate)
        modes = ("triangular", "triangular2", "exp_range")
        self._require(mode in modes or scale_fn is not None, f"mode must be one of {modes}", mode)
        self._require(
            scale_mode in ("cycle", "iterations"),
            "scale_mode must be cycle or iterations",
            scale_mode,
        )
        self.cycle_size, self.step_up_pct = (
            step_size_up + down,
            step_size_up / (step_size_up + down),
        )
        self.max_lr, self.gamma = max_learning_rate, exp_gamma
        self.mode, self.scale_fn, self.scale_mode = mode, scale_fn, scale_mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        done, into = divmod(self.last_epoch, self.cycle_size)
        part, up = into / self.cycle_size, self.step_up_pct
        height = part / up if part <= up else (1 - part) / (1 - up)
        if self.scale_fn is not None:
            height *= self.scale_fn(done + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode != "triangular":
            height *= 0.5**done if self.mode == "triangular2" else self.gamma**self.last_epoch
        return _linear(self.base_lr, self.max_lr, height)


class ReduceOnPlateau(LRScheduler):
    """Multiply the rate by `factor` when a metric has not improved for over `patience` epochs."""

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        self._require(self.mode in ("min", "max"), "mode must be min or max", mode)
        self._require(
            self.threshold_mode in ("rel", "abs"),
            "threshold_mode must be rel or abs",
            threshold_mode,
        )
        self._require(factor < 1, "factor must be below 1", factor)
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon = cooldown, min_lr, epsilon
        self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None
        self._start(learning_rate, 0, verbose)

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def _improves(self, value: float, best: float) -> bool:
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return value < best - margin if self.mode == "min" else value > best + margin

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Count an epoch that ended with this value of the metric."""
        if not isinstance(metrics, numbers.Real | np.ndarray | Tensor):
            raise TypeError(f"ReduceOnPlateau: the metric must be a number, got {metrics!r}.")
        values: Any = np.asarray(metrics, float)
        self._require(values.size == 1, "the metric must be one number", metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self.best is None or self._improves(values.item(), self.best):
            self.best, self.num_bad_epochs = values.item(), 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self._set(lower)
