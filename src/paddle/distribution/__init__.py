"""Probability distributions, transforms of them, and divergences between them."""

import sys as _sys

from paddle.distribution.discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    ContinuousBernoulli,
    Geometric,
    Multinomial,
    Poisson,
)
from paddle.distribution.distribution import Distribution, ExponentialFamily, Independent
from paddle.distribution.gamma import Beta, Chi2, Dirichlet, Exponential, Gamma
from paddle.distribution.kl import kl_divergence, register_kl
from paddle.distribution.location_scale import (
    Cauchy,
    Gumbel,
    Laplace,
    LogNormal,
    Normal,
    StudentT,
    Uniform,
)
from paddle.distribution.multivariate import LKJCholesky, MultivariateNormal
from paddle.distribution.transform import (
    AbsTransform,
    AffineTransform,
    ChainTransform,
    ExpTransform,
    IndependentTransform,
    PowerTransform,
    ReshapeTransform,
    SigmoidTransform,
    SoftmaxTransform,
    StackTransform,
    StickBreakingTransform,
    TanhTransform,
    Transform,
)
from paddle.distribution.transformed_distribution import TransformedDistribution

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChainTransform",
    "Chi2",
    "ContinuousBernoulli",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "ExponentialFamily",
    "Gamma",
    "Geometric",
    "Gumbel",
    "Independent",
    "IndependentTransform",
    "LKJCholesky",
    "Laplace",
    "LogNormal",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "Poisson",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "kl_divergence",
    "register_kl",
]

# Paddle has a module for each distribution. Those paths lead to the module of its family.
for _family, _names in {
    "discrete": "bernoulli binomial categorical continuous_bernoulli geometric multinomial poisson",
    "distribution": "exponential_family independent",
    "gamma": "beta chi2 dirichlet exponential",
    "location_scale": "cauchy gumbel laplace lognormal normal student_t uniform",
    "multivariate": "lkj_cholesky multivariate_normal",
}.items():
    for _name in _names.split():
        globals()[_name] = _sys.modules[f"{__name__}.{_name}"] = globals()[_family]
