"""Distributions against SciPy, divergences against integrals, transforms against differences."""

import math

import numpy as np
import pytest
from scipy import special, stats

import paddle
from paddle import distribution as D


def t(value, grad=False):
    return paddle.to_tensor(np.asarray(value, np.float64), stop_gradient=not grad)


def close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(found.numpy(), expected, rtol=tolerance, atol=tolerance)


def tilted(p):
    """The continuous Bernoulli distribution below one half is a truncated exponential one."""
    rate = -special.logit(p)
    return stats.truncexpon(rate, scale=1 / rate)


# Ours, SciPy's, and two sets of parameters.
SCALARS = {
    "normal": (D.Normal, stats.norm, (0.5, 2), (-1, 1.5)),
    "lognormal": (
        D.LogNormal,
        lambda m, s: stats.lognorm(s, scale=math.exp(m)),
        (0.2, 0.4),
        (0, 1),
    ),
    "uniform": (D.Uniform, lambda a, b: stats.uniform(a, b - a), (1, 3), (0, 4)),
    "laplace": (D.Laplace, stats.laplace, (0.5, 2), (-1, 1.5)),
    "cauchy": (D.Cauchy, stats.cauchy, (0.5, 2), (-1, 1.5)),
    "gumbel": (D.Gumbel, stats.gumbel_r, (0.5, 2), None),
    "student": (D.StudentT, stats.t, (9, 0.5, 2), None),
    "gamma": (D.Gamma, lambda a, r: stats.gamma(a, scale=1 / r), (2.5, 2), (1.5, 0.5)),
    "chi2": (D.Chi2, stats.chi2, (3,), (5,)),
    "exponential": (D.Exponential, lambda r: stats.expon(scale=1 / r), (2,), (0.5,)),
    "beta": (D.Beta, stats.beta, (0.7, 2), (2, 3)),
    "tilted": (D.ContinuousBernoulli, tilted, (0.2,), (0.4,)),
    "nearly flat": (D.ContinuousBernoulli, tilted, (0.4995,), (0.3,)),
    "bernoulli": (D.Bernoulli, stats.bernoulli, (0.3,), (0.6,)),
    "geometric": (D.Geometric, lambda p: stats.geom(p, loc=-1), (0.3,), (0.5,)),
    "binomial": (D.Binomial, stats.binom, (10, 0.3), (12, 0.6)),
    "poisson": (D.Poisson, stats.poisson, (3,), (5,)),
    "busy poisson": (D.Poisson, stats.poisson, (120,), (110,)),
}


def log_density(reference):
    return getattr(reference, "logpdf", None) or reference.logpmf


@pytest.mark.parametrize("name", SCALARS)
def test_scalar_distributions_match_scipy(name):
    make, refer, given, _ = SCALARS[name]
    ours, reference = make(*[t([v, v]) for v in given]), refer(*given)
    chances = np.array([[0.1], [0.5], [0.9]]).repeat(2, 1)
    points = reference.ppf(chances)
    close(ours.log_prob(t(points)), log_density(reference)(points))
    close(ours.prob(t(points)), np.exp(log_density(reference)(points)))
    close(ours.entropy(), reference.entropy())
    if hasattr(ours, "cdf"):
        close(ours.cdf(t(points)), reference.cdf(points))
    if hasattr(ours, "icdf"):
        close(ours.icdf(t(chances)), points)
    paddle.seed(1)
    drawn = ours.sample([20000]).numpy()
    paddle.seed(1)
    assert drawn.shape == (20000, 2) and (drawn == ours.sample([20000]).numpy()).all()
    np.testing.assert_allclose((drawn[:, None] <= points).mean(0), reference.cdf(points), atol=0.02)
    if name != "cauchy":
        close(ours.mean, reference.mean())
        close(ours.variance, reference.var(), 1e-5)
        assert abs(drawn.mean() - reference.mean()) < 0.03 * reference.std()
        assert drawn.var() == pytest.approx(reference.var(), rel=0.07)


@pytest.mark.parametrize("name", [name for name, row in SCALARS.items() if row[3]])
def test_divergences_match_integrals(name):
    make, refer, *given = SCALARS[name]
    p, q = (refer(*each) for each in given)
    ends = {"lb": -100, "ub": 100} if name == "laplace" else {}  # SciPy's logpdf underflows
    expected = p.expect(lambda x: log_density(p)(x) - log_density(q)(x), **ends)
    p, q = (make(*map(t, each)) for each in given)
    close(D.kl_divergence(p, q), expected, 1e-5)
    close(p.kl_divergence(p), 0)


COVARIANCE = np.array([[2.0, 0.6], [0.6, 1.0]])
NORMAL = stats.multivariate_normal([1, -1], COVARIANCE)
VECTORS = {
    "dirichlet": (lambda: D.Dirichlet(t([0.5, 2, 3])), stats.dirichlet([0.5, 2, 3])),
    "multinomial": (lambda: D.Multinomial(6, t([2, 3, 5])), stats.multinomial(6, [0.2, 0.3, 0.5])),
    "covariance": (lambda: D.MultivariateNormal(t([1, -1]), t(COVARIANCE)), NORMAL),
    "precision": (
        lambda: D.MultivariateNormal(t([1, -1]), None, t(np.linalg.inv(COVARIANCE))),
        NORMAL,
    ),
    "factor": (
        lambda: D.MultivariateNormal(t([1, -1]), scale_tril=t(np.linalg.cholesky(COVARIANCE))),
        NORMAL,
    ),
    "independent": (
        lambda: D.Independent(D.Normal(t([1, -1]), t([1, 2])), 1),
        stats.multivariate_normal([1, -1], [1, 4]),
    ),
}


@pytest.mark.parametrize("name", VECTORS)
def test_vector_distributions_match_scipy(name):
    paddle.seed(2)
    ours, reference = VECTORS[name][0](), VECTORS[name][1]
    drawn = ours.sample([40000]).numpy()
    close(ours.log_prob(t(drawn[:3])), [log_density(reference)(x) for x in drawn[:3]])
    close(ours.entropy(), reference.entropy())
    close(ours.mean, drawn.mean(0), 0.02)
    close(ours.variance, drawn.var(0), 0.02)


def test_vector_divergences_match_sample_means():
    paddle.seed(3)
    for name, q in {
        "dirichlet": D.Dirichlet(t([1, 1.5, 2])),
        "covariance": D.MultivariateNormal(t([0, 0]), t([[3, -1], [-1, 2]])),
        "independent": D.Independent(D.Normal(t([0, 0]), t([2, 3])), 1),
    }.items():
        p = VECTORS[name][0]()
        x = p.sample([50000])
        close(D.kl_divergence(p, q), (p.log_prob(x) - q.log_prob(x)).mean().item(), 0.015)


def test_categorical_reads_logits_in_paddles_two_ways():
    paddle.seed(4)
    logits = np.array([[1.0, 2, 5], [3, 4, 1]])
    p, chances = D.Categorical(t(logits)), special.softmax(logits, -1)
    close(p.entropy(), stats.entropy(chances, axis=-1))
    expected = stats.entropy(chances, chances[::-1], axis=-1)[:, None]
    close(p.kl_divergence(D.Categorical(t(logits[::-1].copy()))), expected)
    close(p.sample([20000]).astype("float64").mean(0), chances @ [0, 1, 2], 0.02)
    close(p.probs(paddle.to_tensor([0, 1])), logits[:, :2] / 8)
    close(p.probs(paddle.to_tensor([[0], [1]])), [[1 / 8], [4 / 8]])
    close(D.Categorical(t([0, 0, -np.inf])).entropy(), math.log(2))


@pytest.mark.parametrize("method", ["onion", "cvine"])
def test_lkj_correlations_follow_a_beta(method):
    paddle.seed(5)
    factors = D.LKJCholesky(4, t([0.7, 3]), method).sample([10000]).numpy()
    matrices = factors @ factors.swapaxes(-1, -2)
    np.testing.assert_allclose(matrices.diagonal(0, -2, -1), 1)
    for batch, a in enumerate([1.7, 4]):
        for i, j in zip(*np.tril_indices(4, -1)):
            found = stats.kstest(matrices[:, batch, i, j], stats.beta(a, a, -1, 2).cdf)
            assert found.statistic < 0.025


def test_lkj_density():
    close(
        D.LKJCholesky(2, 2.5).log_prob(t([[1, 0], [0.6, 0.8]])),
        stats.beta.logpdf(0.6, 2.5, 2.5, -1, 2),
        1e-5,
    )
    close(D.LKJCholesky(3).log_prob(paddle.eye(3)), -math.log(math.pi**2 / 2), 1e-5)


@pytest.mark.parametrize("a", [0.3, 2.0, 50.0])
def test_gamma_draws_move_like_quantiles(a):
    paddle.seed(6)
    shape = t([a] * 20, grad=True)
    drawn = D.Gamma(shape, 1.0).rsample()
    drawn.sum().backward()
    low, high = (stats.gamma.ppf(stats.gamma.cdf(drawn.numpy(), a), a + h) for h in (-1e-5, 1e-5))
    close(shape.grad, (high - low) / 2e-5, 1e-5)


class Waiting(D.ExponentialFamily):
    _mean_carrier_measure = 0

    def __init__(self, rate):
        super().__init__(rate.shape)
        self.rate = rate

    @property
    def _natural_parameters(self):
        return (-self.rate,)

    def _log_normalizer(self, x):
        return -paddle.log(-x)


def test_exponential_families_derive_entropy_and_divergence():
    rate = t([2, 4], grad=True)
    entropy = Waiting(rate).entropy()
    close(entropy, 1 - np.log([2, 4]))
    close(paddle.grad(entropy.sum(), rate)[0], [-0.5, -0.25])
    close(D.kl_divergence(Waiting(t([2])), Waiting(t([6]))), 2 - math.log(3))


def test_the_nearest_registered_rule_wins():
    class Special(D.Normal):
        pass

    close(D.kl_divergence(Special(0.0, 1.0), D.Normal(1.0, 1.0)), 0.5)
    D.register_kl(Special, D.Normal)(lambda p, q: q.loc + 6)
    close(D.kl_divergence(Special(0.0, 1.0), D.Normal(1.0, 1.0)), 7)
    with pytest.raises(NotImplementedError, match="Normal and Laplace"):
        D.kl_divergence(D.Normal(0.0, 1.0), D.Laplace(0.0, 1.0))


def affine():
    return D.AffineTransform(t(1), t(-2))


TRANSFORMS = {
    "affine": affine,
    "exp": D.ExpTransform,
    "power": lambda: D.PowerTransform(t(2.5)),
    "sigmoid": D.SigmoidTransform,
    "tanh": D.TanhTransform,
    "stick": D.StickBreakingTransform,
    "reshape": lambda: D.ReshapeTransform([4], [2, 2]),
    "independent": lambda: D.IndependentTransform(affine(), 1),
    "chain": lambda: D.ChainTransform([affine(), D.StickBreakingTransform()]),
    "stack": lambda: D.StackTransform([affine(), D.ExpTransform()] * 2, -1),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_match_finite_differences(name):
    transform, x = TRANSFORMS[name](), np.array([0.3, 0.9, 1.4, 0.6])
    y = transform(t(x))
    close(transform.inverse(y), x)
    assert list(transform.forward_shape([4])) == y.shape
    assert list(transform.inverse_shape(y.shape)) == [4]
    rows = [
        (transform(t(x + h)) - transform(t(x - h))).numpy().ravel()[:4] for h in np.eye(4) * 1e-6
    ]
    expected = np.linalg.slogdet(np.array(rows) / 2e-6)[1]
    repeats = 4 if name == "affine" else 1
    close(transform.forward_log_det_jacobian(t(x)).sum() * repeats, expected)
    close(transform.inverse_log_det_jacobian(y).sum() * repeats, -expected)
    moved = transform(D.Normal(t([0] * 4), 1.0))
    close(moved.log_prob(y).sum(), stats.norm.logpdf(x).sum() - expected)
    assert moved.sample([3]).shape == [3, *y.shape]


def test_maps_that_are_not_one_to_one():
    close(D.SoftmaxTransform()(t([1, 2])), special.softmax([1, 2]))
    assert [x.item() for x in D.AbsTransform().inverse(t(2))] == [-2, 2]
    with pytest.raises(NotImplementedError, match="one-to-one"):
        D.AbsTransform().forward_log_det_jacobian(t(2))


def test_constraints_and_module_paths():
    from paddle.distribution.constraint import Range, simplex
    from paddle.distribution.normal import Normal

    assert Normal is D.Normal is D.normal.Normal
    assert Range(0, 1)(t([0, 1, 2])).tolist() == [True, True, False]
    assert simplex.check(t([[0.5, 0.5], [0.5, 0.6], [2, -1]])).tolist() == [True, False, False]


def test_distributions_can_be_traced():
    def loss(x):
        p = D.Normal(x, 2.0)
        return p.log_prob(p.rsample([3])).mean() + D.Beta(x, 2.0).entropy().sum()

    paddle.seed(7)
    expected = loss(t([1, 2])).item()
    paddle.seed(7)
    close(paddle.jit.to_static(loss, full_graph=True)(t([1, 2])), expected)
