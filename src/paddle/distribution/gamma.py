"""The gamma distribution, and those made from it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import Shape, Tensor
from oarlock.ops.tensor.gradients import detach
from paddle.distribution._common import (
    Parameter,
    check_positive,
    epsilon,
    like,
    log_beta,
    open_unit,
    parameters,
    wide,
    xlog1py,
    xlogy,
)
from paddle.distribution.distribution import ExponentialFamily


def gamma_noise(concentration: Tensor, shape: Shape) -> Tensor:
    """Draws of rate 1 in float64, whose gradient is that of the quantile at a fixed chance."""
    tracked = ops.expand(wide(concentration), shape)
    a = detach(tracked)
    x = ops.clip(ops.standard_gamma(a), 1e-300)
    if tracked.stop_gradient:
        return x
    with scoped(grad_enabled=False):
        # The cdf has no closed derivative in `a`. Its difference is taken in the smaller tail.
        step = 1e-5 * ops.minimum(a, ops.sqrt(a))
        below = ops.gammainc(a - step, x) - ops.gammainc(a + step, x)
        above = ops.gammaincc(a + step, x) - ops.gammaincc(a - step, x)
        density = ops.exp((a - 1) * ops.log(x) - x - ops.lgamma(a))
        slope = ops.where(x < a, below, above) / (2 * step * density)
    return x + (tracked - a) * slope


def _above_zero(x: Tensor, parameter: Tensor) -> Tensor:
    """`x` in the dtype of `parameter`, without rounding to 0, where the density may be infinite."""
    least = {"float64": 1e-300, "float16": 1e-7}.get(parameter.dtype.label, 1.2e-38)
    return like(ops.clip(x, least), parameter)


class Gamma(ExponentialFamily):
    """The gamma distribution of shape `concentration` and inverse scale `rate`."""

    def __init__(self, concentration: Parameter, rate: Parameter) -> None:
        self.concentration, self.rate = parameters(concentration, rate)
        self.dtype = self.rate.dtype
        super().__init__(self.rate._shape)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.concentration / ops.square(self.rate)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        noise = gamma_noise(self.concentration, self._extend_shape(shape))
        return _above_zero(noise / wide(self.rate), self.rate)

    def log_prob(self, value: Tensor) -> Tensor:
        a, x = self.concentration, like(value, self.rate)
        return a * ops.log(self.rate) + xlogy(a - 1, x) - self.rate * x - ops.lgamma(a)

    def entropy(self) -> Tensor:
        a = self.concentration
        return a - ops.log(self.rate) + ops.lgamma(a) + (1 - a) * ops.digamma(a)


class Chi2(Gamma):
    """The distribution of a sum of `df` squared standard normal values."""

    def __init__(self, df: Parameter) -> None:
        check_positive("Chi2", df=df)
        (self.df,) = parameters(df)
        super().__init__(self.df / 2, 0.5)


class Exponential(ExponentialFamily):
    """The distribution of the wait for an event that comes `rate` times per unit of time."""

    def __init__(self, rate: Parameter) -> None:
        (self.rate,) = parameters(rate)
        self.dtype = self.rate.dtype
        super().__init__(self.rate._shape)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        return 1 / ops.square(self.rate)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return self.icdf(open_unit(self._extend_shape(shape), self.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        x = like(value, self.rate)
        return ops.where(x < 0, -math.inf, ops.log(self.rate) - self.rate * x)

    def entropy(self) -> Tensor:
        return 1 - ops.log(self.rate)

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw up to `value`."""
        return -ops.expm1(-self.rate * ops.clip(like(value, self.rate), 0.0))

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        return -ops.log1p(-like(value, self.rate)) / self.rate


class Dirichlet(ExponentialFamily):
    """A distribution over vectors of chances, with the last axis of `concentration` as event."""

    def __init__(self, concentration: Parameter) -> None:
        (self.concentration,) = parameters(concentration)
        if not (shape := self.concentration._shape):
            raise ValueError("Dirichlet: concentration needs at least one axis, got a scalar.")
        super().__init__(shape[:-1], shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / ops.sum(self.concentration, -1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        mean = self.mean
        return mean * (1 - mean) / (ops.sum(self.concentration, -1, keepdim=True) + 1)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        # gamma(a) is gamma(a + 1) * u ** (1 / a), whose logarithm cannot underflow for a small a.
        a, full = wide(self.concentration), self._extend_shape(shape)
        logs = ops.log(gamma_noise(a + 1, full)) + ops.log(open_unit(full, a.dtype)) / a
        shares = ops.exp(logs - ops.logsumexp(logs, -1, keepdim=True))
        return _above_zero(shares, self.concentration)

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        (a,) = natural
        return ops.sum(ops.lgamma(a), -1) - ops.lgamma(ops.sum(a, -1))

    def _mean_log(self) -> Tensor:
        a = self.concentration
        return ops.digamma(a) - ops.digamma(ops.sum(a, -1, keepdim=True))

    def log_prob(self, value: Tensor) -> Tensor:
        a = self.concentration
        return ops.sum(xlogy(a - 1, like(value, a)), -1) - self._log_normalizer(a)

    def entropy(self) -> Tensor:
        a = self.concentration
        return self._log_normalizer(a) - ops.sum((a - 1) * self._mean_log(), -1)


class Beta(ExponentialFamily):
    """The distribution on (0, 1) whose density goes as ``x**(alpha-1) * (1-x)**(beta-1)``."""

    def __init__(self, alpha: Parameter, beta: Parameter) -> None:
        self.alpha, self.beta = parameters(alpha, beta)
        super().__init__(self.alpha._shape)

    @property
    def _dirichlet(self) -> Dirichlet:
        return Dirichlet(ops.stack([self.alpha, self.beta], -1))

    @property
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Tensor:
        total = self.alpha + self.beta
        return self.alpha * self.beta / (ops.square(total) * (total + 1))

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return ops.clip(
            self._dirichlet.rsample(shape)[..., 0], max=1 - epsilon(self.alpha.dtype) / 2
        )

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, x = self.alpha, self.beta, like(value, self.alpha)
        return xlogy(a - 1, x) + xlog1py(b - 1, -x) - log_beta(a, b)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
