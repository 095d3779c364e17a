"""Kullback-Leibler divergences, by the classes of the two distributions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

from oarlock import ops
from oarlock.ops.define import Tensor
from oarlock.ops.nn.softmax import log_softmax
from paddle.distribution._common import like, sum_last, xlog1py, xlogy
from paddle.distribution.discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    ContinuousBernoulli,
    Geometric,
    Poisson,
    expectation,
)
from paddle.distribution.distribution import Distribution, ExponentialFamily, Independent
from paddle.distribution.gamma import Beta, Dirichlet, Exponential, Gamma
from paddle.distribution.location_scale import Cauchy, Laplace, LogNormal, Normal, Uniform
from paddle.distribution.multivariate import MultivariateNormal

__all__ = ["kl_divergence", "register_kl"]

Rule = Callable[[Any, Any], Tensor]
R = TypeVar("R", bound=Rule)
_RULES: dict[tuple[type, type], Rule] = {}


def register_kl(cls_p: type[Distribution], cls_q: type[Distribution]) -> Callable[[R], R]:
    """Decorate the function that gives ``KL(p || q)`` for these classes and their subclasses."""
    if not all(isinstance(c, type) and issubclass(c, Distribution) for c in (cls_p, cls_q)):
        raise TypeError(f"register_kl: expected Distribution classes, got {cls_p} and {cls_q}.")

    def register(rule: R) -> R:
        _RULES[cls_p, cls_q] = rule
        return rule

    return register


def rule_for(cls_p: type, cls_q: type) -> Rule:
    """The rule of the nearest base class of `cls_p`, and among those, of `cls_q`."""
    for p in cls_p.__mro__:
        for q in cls_q.__mro__:
            if (p, q) in _RULES:
                return _RULES[p, q]
    raise _no_rule(cls_p, cls_q)


def _no_rule(cls_p: type, cls_q: type) -> NotImplementedError:
    return NotImplementedError(
        f"kl_divergence: no rule for {cls_p.__name__} and {cls_q.__name__}. "
        "Add one with register_kl."
    )


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """``KL(p || q)``: the mean under `p` of ``p.log_prob(x) - q.log_prob(x)``."""
    return rule_for(type(p), type(q))(p, q)


def _coins(p: Tensor, q: Tensor) -> Tensor:
    return xlogy(p, p) - xlogy(p, q) + xlog1py(1 - p, -p) - xlog1py(1 - p, -q)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    return _coins(p.probs, q.probs)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _coins(p.probs, q.probs) / p.probs


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    counts = p._support(max(p.probs.ndim, q.probs.ndim))
    logs = p._log_mass(counts)
    return like(expectation(logs, logs - q._log_mass(counts), 0), p.probs)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return xlogy(p.rate, p.rate) - xlogy(p.rate, q.rate) + q.rate - p.rate


@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    logs = log_softmax(p.logits)
    return expectation(logs, logs - log_softmax(q.logits), -1, keepdim=True)


@register_kl(Exponential, Exponential)
@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _linear_log_density(p: Distribution, q: Distribution) -> Tensor:
    return -p.entropy() - q.log_prob(p.mean)


@register_kl(Normal, Normal)
@register_kl(LogNormal, LogNormal)
def _normal(p: Normal | LogNormal, q: Normal | LogNormal) -> Tensor:
    ratio, gap = ops.square(p.scale / q.scale), (p.loc - q.loc) / q.scale
    if gap.dtype.is_complex:
        return gap * ops.conj(gap) + (ratio - 1 - ops.log(ratio))
    return (ops.square(gap) + ratio - 1 - ops.log(ratio)) / 2


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return ops.where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    gap = ops.abs(p.loc - q.loc)
    return (p.scale * ops.exp(-gap / p.scale) + gap) / q.scale + ops.log(q.scale / p.scale) - 1


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    gap = ops.square(p.scale - q.scale) + ops.square(p.loc - q.loc)
    return ops.log1p(gap / (4 * p.scale * q.scale))


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    shapes = (a - b) * ops.digamma(a) + ops.lgamma(b) - ops.lgamma(a)
    return shapes - b * ops.log(ratio) + a * (ratio - 1)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    return q._log_normalizer(b) - p._log_normalizer(a) + ops.sum((a - b) * p._mean_log(), -1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    spread = q._whitened_square(p._factor) + q._whitened_square((p.loc - q.loc)[..., None])
    return q._half_log_det() - p._half_log_det() + (spread - p.event_shape[0]) / 2


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    rank, other = p._reinterpreted_batch_rank, q._reinterpreted_batch_rank
    if rank != other:
        raise ValueError(f"kl_divergence: the reinterpreted ranks differ: {rank} and {other}.")
    each = kl_divergence(p._base, q._base)
    return sum_last(each, rank + isinstance(p._base, Categorical))  # which keeps an axis of size 1


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise _no_rule(type(p), type(q))
    return q._log_normalizer(*q._natural_parameters) - p._tangent_at(q._natural_parameters)
