"""The base classes of distributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import Shape, Tensor, as_shape
from paddle.distribution._common import sum_last


class Distribution:
    """A batch of independent distributions, each over values of shape `event_shape`."""

    def __init__(self, batch_shape: Sequence[Any] = (), event_shape: Sequence[Any] = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @property
    def batch_shape(self) -> Shape:
        return self._batch_shape

    @property
    def event_shape(self) -> Shape:
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        """Draw values of shape ``shape + batch_shape + event_shape``, without a gradient."""
        with scoped(grad_enabled=False):
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        """Draw values through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise self._lacks("entropy")

    def kl_divergence(self, other: Distribution) -> Tensor:
        """The Kullback-Leibler divergence ``KL(self || other)``."""
        from paddle.distribution.kl import rule_for

        return rule_for(type(self), type(other))(self, other)

    def prob(self, value: Tensor) -> Tensor:
        """The density or mass at `value`."""
        return ops.exp(self.log_prob(value))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or mass at `value`."""
        raise self._lacks("log_prob")

    def probs(self, value: Tensor) -> Tensor:
        """An older name for `prob`. Some distributions keep a parameter under it instead."""
        return self.prob(value)

    def _extend_shape(self, sample_shape: Sequence[int]) -> Shape:
        if not isinstance(sample_shape, Sequence | Tensor):
            raise TypeError(f"the sample shape must be a list or tuple, got {sample_shape!r}.")
        return (*as_shape(sample_shape), *self._batch_shape, *self._event_shape)

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {what}.")


class ExponentialFamily(Distribution):
    """A distribution with density ``exp(<t(x), theta> - F(theta) + k(x))``.

    A subclass that defines `_natural_parameters` (theta), `_log_normalizer` (F) and
    `_mean_carrier_measure` (the mean of k) gets its entropy and KL divergence from them.
    """

    @property
    def _natural_parameters(self) -> Sequence[Tensor]:
        raise self._lacks("_natural_parameters")

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise self._lacks("_mean_carrier_measure")

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        raise self._lacks("_log_normalizer")

    def _tangent_at(self, point: Sequence[Tensor | float]) -> Tensor:
        """The value at `point` of the plane that touches F at these natural parameters."""
        natural = self._natural_parameters
        tracked = ops.is_grad_enabled() and not all(x.stop_gradient for x in natural)
        with scoped(grad_enabled=True):
            inputs = [ops.clone(x) for x in natural]
            for x in inputs:
                x.stop_gradient = False
            height = self._log_normalizer(*inputs)
            slopes = ops.grad(ops.sum(height), inputs, create_graph=tracked)
        with scoped(grad_enabled=tracked):
            for to, at, slope in zip(point, natural, slopes):
                height = height + sum_last((to - at) * slope, at.ndim - len(self.batch_shape))
        return height

    def entropy(self) -> Tensor:
        return self._tangent_at([0.0] * len(self._natural_parameters)) - self._mean_carrier_measure


class Independent(Distribution):
    """`base` with its last `reinterpreted_batch_rank` batch axes counted as part of the event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(f"Independent: base must be a Distribution, got {type(base).__name__}.")
        if not 0 < reinterpreted_batch_rank <= len(base.batch_shape):
            raise ValueError(
                f"Independent: reinterpreted_batch_rank must be from 1 to the rank of the batch "
                f"shape {list(base.batch_shape)}, got {reinterpreted_batch_rank}."
            )
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank
        batch, cut = base.batch_shape, -reinterpreted_batch_rank
        super().__init__(batch[:cut], batch[cut:] + base.event_shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Tensor:
        return sum_last(self._base.entropy(), self._reinterpreted_batch_rank)
