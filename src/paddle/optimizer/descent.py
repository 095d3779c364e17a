"""Gradient descent: plain, with momentum, averaged, and with a rate for each element."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.define.writes import update
from oarlock.ops.optimizers import updates
from paddle.optimizer.optimizer import Clip, Decay, Group, Optimizer, Parameters, Rate
from paddle.optimizer.state import Slots


class SGD(Optimizer):
    """Step against the gradient.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        multi_precision: Keep float32 copies of 16-bit parameters, and step those.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.SGD(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    0.983
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        update(updates.sgd_op, slots.targets, grad, decay, rate)


class Momentum(Optimizer):
    """Step against a fading sum of the gradients, each multiplied by `rescale_grad`.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        momentum: How much of the last step the next one keeps.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        use_nesterov: Look one step ahead along the momentum.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        multi_precision: Keep float32 copies of 16-bit parameters, and step those.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.Momentum(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    -1.741
    """

    _slot_names = ("velocity",)
    _regularization_method, _regularization_coeff = "", 0.0  # a subclass gets penalised gradients

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._require(momentum is not None, "momentum must be a number", momentum)
        self._momentum, self._use_nesterov = momentum, use_nesterov
        self._multi_precision, self._rescale_grad = multi_precision, rescale_grad

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "momentum", "rescale_grad", "use_nesterov")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        mu, scale, ahead = settings
        update(
            updates.momentum_op, slots.targets, grad, decay, rate, mu, scale, nesterov=bool(ahead)
        )


class ASGD(Optimizer):
    """Step against the mean of the last `batch_num` gradients.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        multi_precision: Keep float32 copies of 16-bit parameters, and step those.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.ASGD(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    0.983
    """

    _slot_names = ("d", "y")
    _counter_names = ("m",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._require(batch_num and batch_num > 0, "batch_num must be positive", batch_num)
        self._batch_num, self._multi_precision = batch_num, multi_precision

    def _first_slot(self, name: str, shape: Any, dtype: Any, group: Group) -> Array:
        return np.zeros((self._batch_num, *shape) if name == "y" else shape, dtype)

    def _first_counters(self, number: Any, group: Group) -> list[Any]:
        return [np.int64(0)]

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        (weight, total, history), (steps,) = slots.targets, slots.counters
        if isinstance(steps, Tensor):
            at, count = steps % self._batch_num, ops.clip(steps + 1, max=self._batch_num)
            oldest = ops.clone(history[at])
            update(updates.asgd_op, [weight, total, oldest], grad, decay, rate / count)
            history[at] = oldest
        else:
            targets = [weight, total, history[int(steps) % self._batch_num]]
            update(
                updates.asgd_op, targets, grad, decay, rate / min(int(steps) + 1, self._batch_num)
            )
        slots.counters = [steps + 1]


class Rprop(Optimizer):
    """Step by the gradient's sign, further while it holds and less far when it turns.

    Args:
        learning_rate: Each element's first step.
        learning_rate_range: The smallest and the largest step.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        etas: The factors by which a step shrinks and grows.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        multi_precision: Keep float32 copies of 16-bit parameters, and step those.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.Rprop(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    2.256
    """

    _slot_names = ("prevs", "learning_rates")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        learning_rate_range: Sequence[float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: Sequence[float] = (0.5, 1.2),
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        low, high = self._learning_rate_range = learning_rate_range
        self._require(
            0 < low <= self.get_lr() <= high,
            f"the rate must be in the positive range [{low}, {high}]",
            learning_rate,
        )
        self._require(0 < etas[0] < 1 < etas[1], "etas must be one in (0, 1), one above 1", etas)
        self._etas, self._multi_precision = etas, multi_precision

    def _first_slot(self, name: str, shape: Any, dtype: Any, group: Group) -> Array:
        return np.full(shape, 0 if name == "prevs" else self.get_lr(), dtype)

    def _settings(self, group: Group) -> Sequence[Any]:
        limits = group.get("learning_rate_range", self._learning_rate_range)
        return [*map(float, (*limits, *group.get("etas", self._etas)))]

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        update(updates.rprop_op, slots.targets, grad, decay, *settings)


class Adagrad(Optimizer):
    """Divide each step by the root of the sum of all squared gradients so far.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        epsilon: Keeps the divisor away from 0.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        initial_accumulator_value: Where the sum of squares starts.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.Adagrad(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    2.683
    """

    _slot_names = ("moment",)

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self.initial_accumulator_value = epsilon, initial_accumulator_value

    def _first_slot(self, name: str, shape: Any, dtype: Any, group: Group) -> Array:
        start = group.get("initial_accumulator_value", self.initial_accumulator_value)
        return np.full(shape, start, dtype)

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "epsilon")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        update(updates.adagrad_op, slots.targets, grad, decay, rate, *settings)


class Adadelta(Optimizer):
    """Scale each step by the ratio of recent steps to recent gradients, as root mean squares.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        epsilon: Keeps the divisor away from 0.
        rho: How much of the mean squares each step keeps.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.Adadelta(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    2.998
    """

    _slot_names = ("_avg_squared_grad", "_avg_squared_update")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "rho", "epsilon")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        update(updates.adadelta_op, slots.targets, grad, decay, rate, *settings)


class RMSProp(Optimizer):
    """Divide each step by the recent gradients' root mean square, or if `centered` deviation.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        rho: How much of the mean squares each step keeps.
        epsilon: Keeps the divisor away from 0.
        momentum: How much of the last step the next one keeps.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.RMSProp(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    1.673
    """

    _slot_names = ("momentum", "mean_square", "mean_grad")

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        for option, value in ("rho", rho), ("epsilon", epsilon), ("momentum", momentum):
            self._require(value is not None and value >= 0, f"{option} must be 0 or more", value)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "rho", "momentum", "epsilon", "centered")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        *numbers, centered = settings
        update(
            updates.rmsprop_op, slots.targets, grad, decay, rate, *numbers, center=bool(centered)
        )
