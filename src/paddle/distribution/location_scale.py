"""Distributions that shift and stretch one standard shape."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import Tensor
from oarlock.ops.random.sampling import gaussian
from paddle.distribution._common import (
    Parameter,
    check_positive,
    like,
    open_unit,
    parameters,
    wide,
)
from paddle.distribution.distribution import Distribution
from paddle.distribution.gamma import gamma_noise
from paddle.distribution.transform import ExpTransform
from paddle.distribution.transformed_distribution import TransformedDistribution


class Normal(Distribution):
    """The normal distribution of mean `loc` and standard deviation `scale`.

    A complex `loc` gives the circularly symmetric complex normal distribution.

    >>> round(float(paddle.distribution.Normal(0.0, 1.0).entropy()), 4)
    1.4189
    """

    def __init__(self, loc: Parameter, scale: Parameter, name: str | None = None) -> None:
        self.loc, self.scale = parameters(loc, scale)
        self.name, self.dtype = name or "Normal", self.loc.dtype
        super().__init__(self.loc._shape)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return ops.square(self.scale)

    def sample(self, shape: Sequence[int] = [], seed: int = 0) -> Tensor:
        """Draw without a gradient. A `seed` other than 0 gives the same values on every call."""
        with scoped(grad_enabled=False):
            return gaussian(self._extend_shape(shape), self.loc, self.scale, seed, self.dtype)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return gaussian(self._extend_shape(shape), self.loc, self.scale, dtype=self.dtype)

    def entropy(self) -> Tensor:
        if self.dtype.is_complex:
            return 1 + math.log(math.pi) + 2 * ops.log(self.scale)
        return 0.5 * math.log(2 * math.pi * math.e) + ops.log(self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        z = (like(value, self.loc) - self.loc) / self.scale
        if self.dtype.is_complex:
            return -z * ops.conj(z) - 2 * ops.log(self.scale) - math.log(math.pi)
        return -0.5 * ops.square(z) - ops.log(self.scale) - 0.5 * math.log(2 * math.pi)


class LogNormal(TransformedDistribution):
    """The distribution of ``exp(x)`` for `x` from ``Normal(loc, scale)``."""

    def __init__(self, loc: Parameter, scale: Parameter) -> None:
        base = Normal(loc, scale)
        self.loc, self.scale = base.loc, base.scale
        super().__init__(base, [ExpTransform()])

    @property
    def mean(self) -> Tensor:
        return ops.exp(self.loc + self._base.variance / 2)

    @property
    def variance(self) -> Tensor:
        return ops.expm1(self._base.variance) * ops.square(self.mean)

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc


class Uniform(Distribution):
    """The even distribution on [low, high)."""

    def __init__(self, low: Parameter, high: Parameter, name: str | None = None) -> None:
        self.low, self.high = parameters(low, high)
        self.name, self.dtype = name or "Uniform", self.low.dtype
        super().__init__(self.low._shape)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return ops.square(self.high - self.low) / 12

    def sample(self, shape: Sequence[int] = [], seed: int = 0) -> Tensor:
        """Draw without a gradient. A `seed` other than 0 gives the same values on every call."""
        with scoped(grad_enabled=False):
            unit = ops.uniform(self._extend_shape(shape), self.dtype, 0.0, 1.0, seed)
            value = self.low + unit * (self.high - self.low)
            return ops.where(value == self.high, self.low, value)  # by rounding

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return self.low + ops.rand(self._extend_shape(shape), self.dtype) * (self.high - self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        value = like(value, self.low)
        return ops.where((self.low <= value) & (value < self.high), -self.entropy(), -math.inf)

    def entropy(self) -> Tensor:
        return ops.log(self.high - self.low)


class Laplace(Distribution):
    """The distribution with density ``exp(-|x - loc| / scale) / (2 * scale)``."""

    def __init__(self, loc: Parameter, scale: Parameter) -> None:
        self.loc, self.scale = parameters(loc, scale)
        super().__init__(self.loc._shape)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    @property
    def variance(self) -> Tensor:
        return 2 * ops.square(self.scale)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return self.icdf(open_unit(self._extend_shape(shape), self.loc.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        return -ops.abs(like(value, self.loc) - self.loc) / self.scale - ops.log(2 * self.scale)

    def entropy(self) -> Tensor:
        return 1 + ops.log(2 * self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw up to `value`."""
        z = (like(value, self.loc) - self.loc) / self.scale
        tail = ops.exp(ops.where(z < 0, z, -z)) / 2
        return ops.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        chance = like(value, self.loc)
        z = ops.log(2 * ops.where(chance < 0.5, chance, 1 - chance))
        return self.loc + self.scale * ops.where(chance < 0.5, z, -z)


class Cauchy(Distribution):
    """The Cauchy distribution with median `loc` and half width `scale`. It has no moments."""

    def __init__(self, loc: Parameter, scale: Parameter, name: str | None = None) -> None:
        self.loc, self.scale = parameters(loc, scale)
        self.name, self.dtype = name or "Cauchy", self.loc.dtype
        super().__init__(self.loc._shape)

    @property
    def mean(self) -> Tensor:
        raise ValueError("a Cauchy distribution has no mean. Its median is `loc`.")

    @property
    def variance(self) -> Tensor:
        raise ValueError("a Cauchy distribution has no variance. Its half width is `scale`.")

    @property
    def stddev(self) -> Tensor:
        raise ValueError("a Cauchy distribution has no stddev. Its half width is `scale`.")

    def sample(self, shape: Sequence[int] = [], name: str | None = None) -> Tensor:
        return super().sample(shape)

    def rsample(self, shape: Sequence[int] = [], name: str | None = None) -> Tensor:
        unit = open_unit(self._extend_shape(shape), self.dtype)
        return self.loc + self.scale * ops.tan(math.pi * (unit - 0.5))

    def log_prob(self, value: Tensor) -> Tensor:
        z = (like(value, self.loc) - self.loc) / self.scale
        return -ops.log1p(ops.square(z)) - ops.log(math.pi * self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw up to `value`."""
        return ops.atan((like(value, self.loc) - self.loc) / self.scale) / math.pi + 0.5

    def entropy(self) -> Tensor:
        return ops.log(4 * math.pi * self.scale)


class Gumbel(TransformedDistribution):
    """The distribution of maxima, with ``cdf(x) = exp(-exp(-(x - loc) / scale))``."""

    def __init__(self, loc: Parameter, scale: Parameter) -> None:
        self.loc, self.scale = parameters(loc, scale)
        self.base_dist = Uniform(ops.zeros_like(self.loc), ops.ones_like(self.loc))
        Distribution.__init__(self, self.loc._shape)

    @property
    def mean(self) -> Tensor:
        return self.loc + np.euler_gamma * self.scale

    @property
    def variance(self) -> Tensor:
        return ops.square(self.stddev)

    @property
    def stddev(self) -> Tensor:
        return math.pi / math.sqrt(6) * self.scale

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        return Distribution.sample(self, shape)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        unit = open_unit(self._extend_shape(shape), self.loc.dtype)
        return self.loc - self.scale * ops.log(-ops.log(unit))

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self.loc - like(value, self.loc)) / self.scale
        return z - ops.exp(z) - ops.log(self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw up to `value`."""
        return ops.exp(-ops.exp((self.loc - like(value, self.loc)) / self.scale))

    def entropy(self) -> Tensor:
        return ops.log(self.scale) + (1 + np.euler_gamma)


class StudentT(Distribution):
    """Student's t distribution with `df` degrees of freedom, shifted and stretched."""

    def __init__(
        self, df: Parameter, loc: Parameter, scale: Parameter, name: str | None = None
    ) -> None:
        check_positive("StudentT", df=df, scale=scale)
        self.df, self.loc, self.scale = parameters(df, loc, scale)
        self.name = name or "StudentT"
        super().__init__(self.loc._shape)

    @property
    def mean(self) -> Tensor:
        return ops.where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = ops.square(self.scale) * self.df / ops.where(self.df > 2, self.df - 2, 1.0)
        return ops.where(self.df > 1, ops.where(self.df > 2, finite, math.inf), math.nan)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        full, half = self._extend_shape(shape), self.df / 2
        spread = like(ops.rsqrt(gamma_noise(half, full) / wide(half)), self.loc)
        return self.loc + self.scale * spread * ops.randn(full, self.loc.dtype)

    def _log_normalizer(self) -> Tensor:
        df = wide(self.df)
        standard = ops.log(math.pi * df) / 2 + ops.lgamma(df / 2) - ops.lgamma((df + 1) / 2)
        return like(standard, self.df) + ops.log(self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        z = (like(value, self.loc) - self.loc) / self.scale
        return -(self.df + 1) / 2 * ops.log1p(ops.square(z) / self.df) - self._log_normalizer()

    def entropy(self) -> Tensor:
        half = wide(self.df) / 2
        spread = (half + 0.5) * (ops.digamma(half + 0.5) - ops.digamma(half))
        return like(spread, self.df) + self._log_normalizer()
