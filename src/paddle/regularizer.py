"""Penalties on the size of parameters, which optimizers add to their gradients."""

from __future__ import annotations

from oarlock import ops
from oarlock.core.tensor import Tensor

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    """Calling a regularizer gives the gradient of its penalty."""

    def __call__(self, param: Tensor, grad: Tensor, block: None = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")


class L1Decay(WeightDecayRegularizer):
    """The penalty ``coeff * sum(abs(param))``."""

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = coeff

    def __call__(self, param: Tensor, grad: Tensor, block: None = None) -> Tensor:
        return ops.sign(param) * self._coeff

    def __str__(self) -> str:
        return f"L1Decay, coeff={float(self._coeff):f}"


class L2Decay(WeightDecayRegularizer):
    """The penalty ``coeff / 2 * sum(param ** 2)``.

    Pass it as an optimizer's `weight_decay`, or in a `ParamAttr`.

    >>> x = paddle.nn.Parameter(paddle.ones([1]))
    >>> (x * 0).backward()
    >>> paddle.optimizer.SGD(1.0, [x], paddle.regularizer.L2Decay(0.25)).step()
    >>> x.tolist()
    [0.75]
    """

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = coeff

    def __call__(self, param: Tensor, grad: Tensor, block: None = None) -> Tensor:
        return param * self._coeff

    def __str__(self) -> str:
        return f"L2Decay, coeff={float(self._coeff):f}"
