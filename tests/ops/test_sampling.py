"""Each sampler against its distribution in SciPy, and the generator's state."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

import paddle

T, N = paddle.to_tensor, 4000
CONTINUOUS = {
    "uniform": (lambda x: paddle.uniform(x.shape, min=-2, max=3), stats.uniform(-2, 5)),
    "uniform_": (lambda x: x.uniform_(1, 2), stats.uniform(1, 1)),
    "rand_like": (paddle.rand_like, stats.uniform()),
    "randn": (lambda x: paddle.randn(x.shape), stats.norm()),
    "randn-complex": (lambda x: paddle.randn([N], "complex64").imag(), stats.norm(0, 0.5**0.5)),
    "randn_like": (paddle.randn_like, stats.norm()),
    "standard_normal": (lambda x: paddle.standard_normal([N], "float64"), stats.norm()),
    "normal": (lambda x: paddle.normal(x, 2.0), stats.norm(1, 2)),
    "normal_": (lambda x: x.normal_(3, 0.5), stats.norm(3, 0.5)),
    "log_normal": (lambda x: paddle.log_normal(0, 0.5, [N]), stats.lognorm(0.5)),
    "log_normal_": (lambda x: x.log_normal_(), stats.lognorm(2, scale=np.e)),
    "exponential_": (lambda x: x.exponential_(4), stats.expon(scale=0.25)),
    "cauchy_": (lambda x: x.cauchy_(1, 2), stats.cauchy(1, 2)),
    "standard_gamma": (lambda x: paddle.standard_gamma(x * 3), stats.gamma(3)),
}


def weighted(*chances):
    return stats.rv_discrete(values=(range(len(chances)), chances))


def rows(x):
    return x.unsqueeze(1) * T([0.1, 0.6, 0.0, 0.3])


DISCRETE = {
    "bernoulli": (lambda x: paddle.bernoulli(x * 0.3), stats.bernoulli(0.3)),
    "bernoulli_": (lambda x: x.bernoulli_(0.8), stats.bernoulli(0.8)),
    "binomial": (lambda x: paddle.binomial(x * 9, T(0.4)), stats.binom(9, 0.4)),
    "poisson": (lambda x: paddle.poisson(x * 2), stats.poisson(2)),
    "geometric_": (lambda x: x.geometric_(0.3), stats.geom(0.3)),
    "randint": (lambda x: paddle.randint(-2, 3, [N]), stats.randint(-2, 3)),
    "randint_like": (lambda x: paddle.randint_like(x, 4), stats.randint(0, 4)),
    "random_": (lambda x: x.random_(2, 6), stats.randint(2, 6)),
    "multinomial": (lambda x: T([1.0, 0, 3]).multinomial(N, True), weighted(0.25, 0, 0.75)),
    "multinomial-first": (
        lambda x: rows(x).multinomial(3).unbind(1)[0],
        weighted(0.1, 0.6, 0, 0.3),
    ),
    "top_p": (lambda x: rows(x).top_p_sampling(x * 0.8)[1], weighted(0, 0.75, 0, 0.25)),
    "top_p-whole": (
        lambda x: rows(x).top_p_sampling(
            x * 0.8, topp_seed=paddle.randperm(N), mode="non-truncated"
        )[1],
        weighted(0, 2 / 3, 0, 1 / 3),
    ),
}


@pytest.mark.parametrize("name", CONTINUOUS | DISCRETE)
def test_draws_follow_their_distribution_also_in_a_graph(name):
    draw, distribution = (CONTINUOUS | DISCRETE)[name]
    found = []
    for function in (draw, paddle.jit.to_static(lambda x: draw(x), full_graph=True)):
        paddle.seed(5)
        found.append([function(paddle.ones([N])).numpy().ravel() for _ in range(2)])
    np.testing.assert_allclose(*found, rtol=1e-4, atol=1e-6)
    first, second = found[0]
    assert (first != second).any()
    points = np.unique(first)
    below = np.searchsorted(np.sort(first), points, "right") / N
    assert np.abs(below - distribution.cdf(points)).max() < 2 / N**0.5  # Kolmogorov's 0.1% bound


def test_every_permutation_is_equally_likely():
    paddle.seed(0)
    drawn = [tuple(paddle.randperm(3).tolist()) for _ in range(600)]
    counts = [drawn.count(order) for order in itertools.permutations(range(3))]
    assert sum(counts) == 600
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_saved_state_repeats_the_draws():
    paddle.seed(3)
    paddle.rand([1])
    saved = pickle.dumps(paddle.get_rng_state())
    want = paddle.randn([4]).tolist()
    paddle.seed(4)
    paddle.set_rng_state(pickle.loads(saved))
    assert paddle.randn([4]).tolist() == want
    assert paddle.Generator().initial_seed() == 3


def test_an_own_seed_repeats():
    assert paddle.uniform([3], seed=7).tolist() == paddle.uniform([3], seed=7).tolist()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rounding_never_reaches_the_upper_end(dtype):
    paddle.seed(0)
    x = paddle.uniform([50_000], dtype, 1, 2)
    assert (x.dtype, x.min().item()) == (getattr(paddle, dtype), 1)
    assert x.max().item() < 2


def test_normal_passes_gradients_to_its_parameters():
    mean, std = T([1.0, 2.0], stop_gradient=False), T([3.0, 4.0], stop_gradient=False)
    drawn = paddle.normal(mean, std)
    drawn.sum().backward()
    assert mean.grad.tolist() == [1, 1]
    np.testing.assert_allclose(std.grad.numpy(), (drawn.numpy() - [1, 2]) / [3, 4], atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paddle.randint(3, 3), "no integer"),
        (lambda: paddle.randint(0, 2**40, [1], "int32"), "does not fit"),
        (lambda: paddle.randperm(-1), "at least 0"),
        (lambda: paddle.bernoulli(T([0.5, 1.5])), "got 1.5"),
        (lambda: T([1.0, float("nan")]).multinomial(), "finite"),
        (lambda: T([1.0, 0.0]).multinomial(2), "needs 2 weights"),
        (lambda: paddle.randn([1], "int32"), "dtype must be"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
