"""Initializers as PyTorch spells them: functions that fill a tensor and return it."""

from __future__ import annotations

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Size
from paddle.nn import initializer
from paddle.nn.initializer import calculate_gain as calculate_gain
from paddle.nn.initializer.base import fans


def _calculate_fan_in_and_fan_out(var: Tensor) -> tuple[Size, Size]:
    return fans(var._shape)


def _filled(tensor: Tensor, fill: initializer.Initializer) -> Tensor:
    fill(tensor)
    return tensor


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    return _filled(tensor, initializer.Constant(val))


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return _filled(tensor, initializer.Constant(0))


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return _filled(tensor, initializer.Constant(1))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill as `Dirac` does."""
    return _filled(tensor, initializer.Dirac(groups))


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fill as `Normal` does."""
    return _filled(tensor, initializer.Normal(mean, std))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Fill as `Uniform` does."""
    return _filled(tensor, initializer.Uniform(a, b))


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Tensor:
    """Fill as `TruncatedNormal` does."""
    return _filled(tensor, initializer.TruncatedNormal(mean, std, a, b))


def orthogonal_(tensor: Tensor, gain: float = 1) -> Tensor:
    """Fill as `Orthogonal` does."""
    return _filled(tensor, initializer.Orthogonal(gain))


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Fill as `KaimingNormal` does."""
    return _filled(tensor, initializer.KaimingNormal(None, a, nonlinearity, mode))


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Fill as `KaimingUniform` does."""
    return _filled(tensor, initializer.KaimingUniform(None, a, nonlinearity, mode))


def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> Tensor:
    """Fill as `XavierNormal` does."""
    return _filled(tensor, initializer.XavierNormal(fan_in, fan_out, gain))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> Tensor:
    """Fill as `XavierUniform` does."""
    return _filled(tensor, initializer.XavierUniform(fan_in, fan_out, gain))


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_: expected a matrix, got shape {list(tensor._shape)}.")
    return _filled(tensor, initializer.Assign(np.eye(int(tensor._shape[0]), int(tensor._shape[1]))))
