"""Layer-wise adaptive rate scaling (You et al., 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.define.writes import write
from oarlock.ops.optimizers.descent_natives import lars_momentum_native
from paddle.optimizer.optimizer import Clip, Decay, Optimizer, Parameters, Rate
from paddle.optimizer.state import Slots


class LarsMomentumOptimizer(Optimizer):
    """Momentum whose rate is scaled by ``lars_coeff * |w| / (|grad| + lars_weight_decay * |w|)``.

    A parameter whose name contains one of `exclude_from_weight_decay` has no decay and no scaling.
    """

    _slot_names = ("velocity",)
    _is_elementwise = False

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        exclude_from_weight_decay: Sequence[str] | None = None,
        epsilon: float = 0,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._momentum, self._lars_coeff, self._epsilon = momentum, lars_coeff, epsilon
        self._lars_weight_decay, self._rescale_grad = lars_weight_decay, rescale_grad
        self._exclude_from_weight_decay = exclude_from_weight_decay or []
        self._multi_precision = multi_precision

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        weight, velocity = slots.targets
        is_excluded = any(part in slots.param.name for part in self._exclude_from_weight_decay)
        grad = ops.cast(grad, weight.dtype)
        (moved,), (faster,), _ = lars_momentum_native(
            [weight],
            [grad + decay * weight if decay else grad],
            [velocity],
            [ops.full([1], rate, velocity.dtype)],
            None,
            self._momentum,
            self._lars_coeff,
            [0.0 if is_excluded else self._lars_weight_decay],
            self._epsilon,
            False,
            self._rescale_grad,
        )
        write(weight, moved)
        write(velocity, faster)
