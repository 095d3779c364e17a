"""Distributions over counts and categories, and the continuous relative of Bernoulli's."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.state import scoped
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define import Tensor
from oarlock.ops.nn.softmax import log_softmax, softmax
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.gradients import detach
from paddle.distribution._common import (
    Parameter,
    inside_unit,
    like,
    open_unit,
    parameters,
    wide,
    xlog1py,
    xlogy,
)
from paddle.distribution.distribution import Distribution, ExponentialFamily


def expectation(log_mass: Tensor, values: Tensor, axis: int, keepdim: bool = False) -> Tensor:
    """The mean of `values` along `axis`. Those of no mass count for nothing, even if infinite."""
    kept = ops.where(log_mass == -math.inf, 0.0, values)
    return ops.sum(ops.exp(log_mass) * kept, axis, keepdim=keepdim)


def _counts(stop: Tensor | int, rank: int) -> Tensor:
    """0, 1, ... below `stop` in float64, along a new axis ahead of `rank` others."""
    return ops.reshape(ops.arange(0, stop, dtype=dtypes.float64), [-1] + [1] * rank)


def _coin_entropy(p: Tensor) -> Tensor:
    return -xlogy(p, p) - xlog1py(1 - p, -p)


class Bernoulli(ExponentialFamily):
    """1 with chance `probs`, and otherwise 0. Chances are kept just clear of 0 and 1."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Parameter, name: str | None = None) -> None:
        self.probs = inside_unit(*parameters(probs))
        self.logits = ops.logit(self.probs)
        self.name, self.dtype = name or "Bernoulli", self.probs.dtype
        super().__init__(self.probs._shape)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        return ops.cast(ops.rand(self._extend_shape(shape), self.dtype) < self.probs, self.dtype)

    def rsample(self, shape: Sequence[int] = [], temperature: float = 1.0) -> Tensor:
        """Draw logits whose sigmoid nears a draw of 0 or 1 as `temperature` nears 0."""
        noise = ops.logit(open_unit(self._extend_shape(shape), self.dtype))
        return (self.logits + noise) / temperature

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw up to `value`."""
        x = like(value, self.probs)
        return ops.where(x < 0, 0.0, ops.where(x < 1, 1 - self.probs, 1.0))

    def log_prob(self, value: Tensor) -> Tensor:
        x = like(value, self.probs)
        return x * ops.log(self.probs) + (1 - x) * ops.log1p(-self.probs)

    def entropy(self) -> Tensor:
        return _coin_entropy(self.probs)


class ContinuousBernoulli(Distribution):
    """The distribution on [0, 1] with density in proportion to ``probs**x * (1-probs)**(1-x)``.

    For `probs` within `lims`, series stand in for formulas that are 0 / 0 at one half.
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Parameter, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        self.probs = inside_unit(ops.atleast_1d(*parameters(probs)))
        self.lims, self.dtype = ops.to_tensor(lims, self.probs.dtype), self.probs.dtype
        self._near = (self.probs >= lims[0]) & (self.probs <= lims[1])
        self._logits = ops.logit(wide(self.probs))
        self._far = ops.where(self._near, 1.0, self._logits)
        super().__init__(self.probs._shape)

    def _either(self, series: Tensor, formula: Tensor) -> Tensor:
        return like(ops.where(self._near, series, formula), self.probs)

    def _log_normalizer(self) -> Tensor:
        t, far = self._logits, self._far
        return self._either(t / 2 + t**2 / 24 - t**4 / 2880, ops.log(ops.expm1(far) / far))

    @property
    def mean(self) -> Tensor:
        t, far = self._logits, self._far
        return self._either(0.5 + t / 12 - t**3 / 720, -1 / ops.expm1(-far) - 1 / far)

    @property
    def variance(self) -> Tensor:
        t, far = self._logits, self._far
        return self._either(1 / 12 - t**2 / 240, 1 / far**2 - 0.25 / ops.sinh(far / 2) ** 2)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return self.icdf(ops.rand(self._extend_shape(shape), self.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        return like(value, self.probs) * like(self._logits, self.probs) - self._log_normalizer()

    def entropy(self) -> Tensor:
        return -self.log_prob(self.mean)  # the log density is linear

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw up to `value`."""
        t, far, x = self._logits, self._far, ops.clip(like(value, self._logits), 0.0, 1.0)
        return self._either(x - t * x * (1 - x) / 2, ops.expm1(far * x) / ops.expm1(far))

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        t, far, u = self._logits, self._far, like(value, self._logits)
        return self._either(u + t * u * (1 - u) / 2, ops.log1p(u * ops.expm1(far)) / far)


class Geometric(Distribution):
    """The number of failures before the first success, whose chance is `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Parameter) -> None:
        (self.probs,) = parameters(probs)
        super().__init__(self.probs._shape)

    @property
    def mean(self) -> Tensor:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @property
    def stddev(self) -> Tensor:
        return ops.sqrt(self.variance)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        """Draw counts. They are whole numbers, so their gradient is 0."""
        unit = open_unit(self._extend_shape(shape), self.probs.dtype)
        return ops.floor(ops.log(unit) / ops.log1p(-self.probs))

    def log_prob(self, value: Tensor) -> Tensor:
        return xlog1py(like(value, self.probs), -self.probs) + ops.log(self.probs)

    def pmf(self, k: Tensor) -> Tensor:
        """The chance of exactly `k` failures."""
        return self.prob(k)

    def log_pmf(self, k: Tensor) -> Tensor:
        """The logarithm of `pmf`."""
        return self.log_prob(k)

    def cdf(self, k: Tensor) -> Tensor:
        """The chance of at most `k` failures."""
        return -ops.expm1(xlog1py(like(k, self.probs) + 1, -self.probs))

    def entropy(self) -> Tensor:
        return _coin_entropy(self.probs) / self.probs


def _binomial_log_mass(n: Tensor, p: Tensor, k: Tensor) -> Tensor:
    possible = (k >= 0) & (k <= n)
    k = ops.where(possible, k, 0.0)
    ways = ops.lgamma(n + 1) - ops.lgamma(k + 1) - ops.lgamma(n - k + 1)
    return ops.where(possible, ways + xlogy(k, p) + xlog1py(n - k, -p), -math.inf)


class Binomial(Distribution):
    """The number of successes in `total_count` trials of chance `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: Parameter, probs: Parameter) -> None:
        self.total_count, self.probs = parameters(total_count, probs)
        self.dtype = self.probs.dtype
        super().__init__(self.probs._shape)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        counts = ops.expand(self.total_count, self._extend_shape(shape))
        return ops.cast(ops.binomial(counts, detach(self.probs)), self.dtype)

    def _log_mass(self, k: Tensor) -> Tensor:
        return _binomial_log_mass(wide(self.total_count), wide(self.probs), k)

    def _support(self, rank: int) -> Tensor:
        return _counts(wide(detach(ops.max(self.total_count))) + 1, rank)

    def log_prob(self, value: Tensor) -> Tensor:
        return like(self._log_mass(wide(like(value, self.probs))), self.probs)

    def entropy(self) -> Tensor:
        logs = self._log_mass(self._support(self.probs.ndim))
        return like(-expectation(logs, logs, 0), self.probs)


def _poisson_log_mass(rate: Tensor, k: Tensor) -> Tensor:
    return xlogy(k, rate) - rate - ops.lgamma(k + 1)


class Poisson(Distribution):
    """The number of independent events in a span that holds `rate` of them on average."""

    def __init__(self, rate: Parameter) -> None:
        (self.rate,) = parameters([rate] if isinstance(rate, int | float) else rate)
        self.dtype = self.rate.dtype
        super().__init__(self.rate._shape)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        return ops.poisson(ops.expand(detach(self.rate), self._extend_shape(shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        return like(_poisson_log_mass(wide(self.rate), wide(like(value, self.rate))), self.rate)

    def entropy(self) -> Tensor:
        # Below a rate of 100, 200 counts hold all the mass. Above, the series is within 2e-9.
        rate = wide(self.rate)
        logs = _poisson_log_mass(rate, _counts(200, rate.ndim))
        r = ops.where(rate < 100, 100.0, rate)
        series = ops.log(2 * math.pi * math.e * r) / 2 - (1 / 12 + (1 / 24 + 19 / 360 / r) / r) / r
        return like(ops.where(rate < 100, -expectation(logs, logs, 0), series), self.rate)


class Categorical(Distribution):
    """A choice among the positions of the last axis of `logits`.

    As in Paddle, `logits` is read in two ways: `sample`, `entropy` and `kl_divergence` take its
    softmax for the chances, while `probs` and `log_prob` divide it by its sum.
    """

    def __init__(self, logits: Parameter, name: str | None = None) -> None:
        (self.logits,) = parameters(logits)
        if not self.logits.ndim:
            raise ValueError("Categorical: logits needs at least one axis, got a scalar.")
        self.name, self.dtype = name or "Categorical", self.logits.dtype
        super().__init__(self.logits._shape[:-1])

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        full, batch = self._extend_shape(shape), self.batch_shape
        count = math.prod(full[: len(full) - len(batch)])
        if count == 0:
            return ops.zeros(full, dtypes.int64)
        rows = with_shape(softmax(detach(self.logits)), (math.prod(batch), self.logits._shape[-1]))
        return with_shape(ops.transpose(ops.multinomial(rows, count, True), [1, 0]), full)

    def entropy(self) -> Tensor:
        logs = log_softmax(self.logits)
        return -expectation(logs, logs, -1)

    def probs(self, value: Tensor) -> Tensor:
        """The shares of the positions in `value`, whose last axis lists positions for each row."""
        shares = self.logits / ops.sum(self.logits, -1, keepdim=True)
        if shares.ndim == 1:
            return with_shape(ops.gather(shares, ops.flatten(value)), value._shape)
        if value.ndim not in (1, shares.ndim):
            raise ValueError(
                f"Categorical: for logits of shape {list(shares._shape)}, value needs 1 or "
                f"{shares.ndim} axes, got shape {list(value._shape)}."
            )
        batch = broadcast_shapes(self.batch_shape, value._shape[:-1])
        shares, value = (ops.expand(x, (*batch, x._shape[-1])) for x in (shares, value))
        return ops.take_along_axis(shares, value, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        return ops.log(self.probs(value))


class Multinomial(Distribution):
    """How often each category comes in `total_count` draws, with chances that go as `probs`."""

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: int, probs: Parameter) -> None:
        (weights,) = parameters(probs)
        if not isinstance(total_count, int) or total_count < 1 or not weights.ndim:
            raise ValueError(
                "Multinomial: expected an int total_count of at least 1 and probs with at least "
                f"one axis, got {total_count!r} and shape {list(weights._shape)}."
            )
        self.total_count, self.probs = total_count, weights / ops.sum(weights, -1, keepdim=True)
        super().__init__(weights._shape[:-1], weights._shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        full = self._extend_shape(shape)
        with scoped(grad_enabled=False):
            rows = with_shape(ops.expand(self.probs, full), (math.prod(full[:-1]), full[-1]))
            drawn = ops.multinomial(rows, self.total_count, True)
            ones = ops.ones(drawn._shape, rows.dtype)
            return with_shape(ops.scatter_add(ops.zeros_like(rows), 1, drawn, ones), full)

    def log_prob(self, value: Tensor) -> Tensor:
        k = wide(like(value, self.probs))
        each = ops.sum(xlogy(k, wide(self.probs)) - ops.lgamma(k + 1), -1)
        return like(ops.lgamma(ops.sum(k, -1) + 1) + each, self.probs)

    def entropy(self) -> Tensor:
        n, p = self.total_count, wide(self.probs)
        k = _counts(n + 1, p.ndim)
        each = expectation(_binomial_log_mass(like(n, p), p, k), ops.lgamma(k + 1), 0)
        return like(ops.sum(each - n * xlogy(p, p), -1) - math.lgamma(n + 1), self.probs)
