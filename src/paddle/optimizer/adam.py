"""Adam and its relatives, which average the gradient and its square."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.compiler.control import cond
from oarlock.core.tensor import Tensor
from oarlock.ops.define.writes import update
from oarlock.ops.linalg.norms import vector_norm
from oarlock.ops.optimizers import updates
from paddle.optimizer.optimizer import Clip, Decay, Group, Optimizer, Parameters, Rate
from paddle.optimizer.recording import real
from paddle.optimizer.state import Slots


class _Moments(Optimizer):
    _slot_names: Sequence[str] = ("moment1", "moment2")
    _counter_names: Sequence[str] = ("beta1_pow_acc", "beta2_pow_acc")

    def _set_betas(self, beta1: Any, beta2: Any, epsilon: Any) -> None:
        self._require(0 <= float(beta1) < 1, "beta1 must be in [0, 1)", beta1)
        self._require(0 <= float(beta2) < 1, "beta2 must be in [0, 1)", beta2)
        self._require(float(epsilon) >= 0, "epsilon cannot be negative", epsilon)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "beta1", "beta2", "epsilon")

    def _first_counters(self, number: Any, group: Group) -> list[Any]:
        return [*map(number, self._settings(group)[: len(self._counter_names)])]


def _corrections(slots: Slots, beta1: float, beta2: float) -> tuple[Any, Any]:
    """The biases of the mean and of the root mean square at this step, which is then counted."""
    first, second = slots.counters
    slots.counters = [first * beta1, second * beta2]
    if isinstance(first, Tensor):
        return 1 - real(first), ops.sqrt(1 - real(second))
    return 1 - float(first), math.sqrt(1 - float(second))


class Adam(_Moments):
    """Step along the mean gradient, divided by its root mean square.

    Gradients are dense and every update is fused, so `lazy_mode` and `use_multi_tensor` are hints.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        beta1: How much of the mean gradient each step keeps.
        beta2: The same for the measure of its size.
        epsilon: Keeps the divisor away from 0.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        multi_precision: Keep float32 copies of 16-bit parameters, and step those.
        amsgrad: Divide by the largest mean square so far.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.Adam(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    2.502
    """

    _moment2_acc_max_str = "moment2_max"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_betas(beta1, beta2, epsilon)
        self._multi_precision, self._amsgrad = multi_precision, amsgrad
        self._lazy_mode, self._use_multi_tensor = lazy_mode, use_multi_tensor
        if amsgrad:
            self._slot_names = (*self._slot_names, "moment2_max")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        self._advance(slots, grad, decay, 1.0, rate, *settings)

    def _advance(
        self,
        slots: Slots,
        grad: Tensor,
        decay: float,
        shrink: float,
        rate: float,
        beta1: float,
        beta2: float,
        epsilon: float,
    ) -> None:
        bias, root = _corrections(slots, beta1, beta2)
        op = updates.amsgrad_op if self._amsgrad else updates.adam_op
        rate = rate * (root / bias)
        update(op, slots.targets, grad, decay, shrink, rate, beta1, beta2, epsilon * root)


class AdamW(Adam):
    """Adam, with `weight_decay` shrinking the parameters directly instead of joining the gradient.

    `apply_decay_param_fun` says by name which parameters shrink, and `lr_ratio` gives each
    parameter a factor of the learning rate.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        beta1: How much of the mean gradient each step keeps.
        beta2: The same for the measure of its size.
        epsilon: Keeps the divisor away from 0.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The share, times the rate, by which each step shrinks the parameters.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        multi_precision: Keep float32 copies of 16-bit parameters, and step those.
        amsgrad: Divide by the largest mean square so far.

    >>> w = paddle.nn.Parameter(paddle.ones([1]))
    >>> optimizer = paddle.optimizer.AdamW(0.25, parameters=[w], weight_decay=1.0)
    >>> w.sum().backward()
    >>> optimizer.step()
    >>> round(w.item(), 4)
    0.5
    """

    _use_lowprecision_moment = False

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float | Tensor = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(weight_decay, int | float | np.floating | Tensor):
            raise TypeError(f"AdamW: weight_decay must be a number, got {weight_decay!r}.")
        if use_lowprecision_moment:
            raise NotImplementedError(
                "AdamW: moments are at least float32. Drop use_lowprecision_moment."
            )
        super().__init__(
            learning_rate,
            beta1,
            beta2,
            epsilon,
            parameters,
            None,
            grad_clip,
            lazy_mode,
            multi_precision,
            False,
            amsgrad,
            name,
        )
        self._weight_decay, self._lr_ratio = weight_decay, lr_ratio
        self._apply_decay_param_fun = apply_decay_param_fun

    def _group_penalty(self, group: Group) -> Any:
        return self.regularization

    def sharded_state_dict(self, model_sharded_state_dict: Mapping[str, Any]) -> dict[str, Any]:
        """The state so far, under the model's keys. Loading a checkpoint into it sets the state."""
        from paddle.distributed.flex_checkpoint.dcp._optimizer_state import sharded_state

        return sharded_state(self, self._slots.values(), dict(model_sharded_state_dict))

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "beta1", "beta2", "epsilon", "weight_decay")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        beta1, beta2, epsilon, shrinkage = settings
        if self._lr_ratio is not None:
            rate = rate * float(self._lr_ratio(slots.param))
        if (decays := self._apply_decay_param_fun) is not None and not decays(slots.param.name):
            shrinkage = 0.0
        self._advance(slots, grad, decay, 1 - rate * shrinkage, rate, beta1, beta2, epsilon)


class Adamax(_Moments):
    """Adam with a fading maximum of the gradient's size in place of its root mean square.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        beta1: How much of the mean gradient each step keeps.
        beta2: The same for the measure of its size.
        epsilon: Keeps the divisor away from 0.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.Adamax(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    2.517
    """

    _slot_names = ("moment", "inf_norm")
    _counter_names = ("beta1_pow_acc",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_betas(beta1, beta2, epsilon)

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        rate = rate / (1 - real(slots.counters[0]))
        update(updates.adamax_op, slots.targets, grad, decay, rate, *settings)
        slots.counters = [slots.counters[0] * settings[0]]


class _CountedFromOne(_Moments):
    """Checkpoints repeat these counters for every element of the parameter."""

    def _first_counters(self, number: Any, group: Group) -> list[Any]:
        return [number(1)] * len(self._counter_names)

    def _counter_shape(self, param: Tensor) -> Any:
        return param._shape


class RAdam(_CountedFromOne):
    """Rectified Adam: plain momentum until the mean square is reliable, then damped Adam.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        beta1: How much of the mean gradient each step keeps.
        beta2: The same for the measure of its size.
        epsilon: Keeps the divisor away from 0.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.RAdam(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    0.605
    """

    _counter_names = ("beta1_pow", "beta2_pow", "rho")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._require(self.get_lr() >= 0, "learning_rate cannot be negative", learning_rate)
        self._set_betas(beta1, beta2, epsilon)

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        beta1, beta2, epsilon = settings
        first, second, lag = slots.counters
        first, second = first * beta1, second * beta2
        lag = updates.radam_lag(lag, beta2, second)
        slots.counters = [first, second, lag]
        rounded = ops.full_like(lag, beta2) if isinstance(lag, Tensor) else type(lag)(beta2)
        limit = 2 / (1 - rounded) - 1
        limit, length = real(limit), real(limit - 2 * lag)
        rate = rate / (1 - real(first))

        def warm_up() -> None:
            update(updates.radam_warmup_op, slots.targets, grad, decay, rate, beta1, beta2)

        def adapt() -> None:
            damped = rate * updates.radam_damping(length, limit, real(second))
            update(updates.adam_op, slots.targets, grad, decay, 1.0, damped, beta1, beta2, epsilon)

        cond(length <= 5, warm_up, adapt)


class NAdam(_CountedFromOne):
    """Adam with Nesterov's momentum, which grows at a pace set by `momentum_decay`.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        beta1: How much of the mean gradient each step keeps.
        beta2: The same for the measure of its size.
        epsilon: Keeps the divisor away from 0.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.NAdam(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    2.604
    """

    _counter_names = ("momentum_decay_pow", "beta2_pow", "mu_product")

    def __init__(
        self,
        learning_rate: Rate = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._require(self.get_lr() >= 0, "learning_rate cannot be negative", learning_rate)
        self._require(momentum_decay >= 0, "momentum_decay cannot be negative", momentum_decay)
        self._set_betas(beta1, beta2, epsilon)
        self._momentum_decay = momentum_decay

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "beta1", "beta2", "epsilon", "momentum_decay")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        beta1, beta2, epsilon, pace = settings
        power, second, product = slots.counters
        power, second = power * updates.NADAM_BASE, second * beta2
        mu, next_mu = updates.nadam_momenta(real(power), beta1, pace)
        slots.counters = [power, second, product * mu]
        product, root = real(product * mu), (1 - real(second)) ** 0.5
        rates = updates.nadam_rates(rate * root, mu, next_mu, product)
        update(updates.nadam_op, slots.targets, grad, decay, *rates, beta1, beta2, epsilon * root)


class Lamb(_Moments):
    """AdamW whose step for each parameter is scaled to that parameter's norm.

    Parameters without weight decay are scaled only with `always_adapt`.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        lamb_weight_decay: The share of each parameter that joins its step.
        beta1: How much of the mean gradient each step keeps.
        beta2: The same for the measure of its size.
        epsilon: Keeps the divisor away from 0.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.
        exclude_from_weight_decay_fn: Says of a parameter whether it is spared the decay.
        multi_precision: Keep float32 copies of 16-bit parameters, and step those.

    >>> x = paddle.nn.Parameter(paddle.to_tensor([3.0]))
    >>> optimizer = paddle.optimizer.Lamb(0.1, parameters=[x])
    >>> for _ in range(5):
    ...     x.square().sum().backward()
    ...     optimizer.step()
    ...     optimizer.clear_grad()
    >>> round(x.item(), 3)
    1.771
    """

    _is_elementwise = False

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: Clip = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._set_betas(beta1, beta2, epsilon)
        self._lamb_weight_decay, self.always_adapt = lamb_weight_decay, always_adapt
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn
        self._multi_precision = multi_precision

    def _settings(self, group: Group) -> Sequence[Any]:
        return self._options(group, "beta1", "beta2", "epsilon", "lamb_weight_decay")

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        beta1, beta2, epsilon, shrinkage = settings
        if (excluded := self._exclude_from_weight_decay_fn) is not None and excluded(slots.param):
            shrinkage = 0.0
        weight, *moments = slots.targets
        bias, root = _corrections(slots, beta1, beta2)
        update(
            updates.lamb_moments_op, moments, grad + decay * weight if decay else grad, beta1, beta2
        )
        direction = updates.lamb_direction_op(
            *slots.targets, shrinkage, root / bias, epsilon * root
        )
        if shrinkage > 0 or self.always_adapt:
            size, length = (real(vector_norm(x)) for x in (weight, direction))
            rate = rate * updates.trust_ratio(size, length)
        update(updates.sgd_op, [weight], direction, 0.0, rate)
