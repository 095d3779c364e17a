"""What a row of the table cannot show: master weights, distributions and printing."""

import numpy as np
import pytest
from scipy import stats

import paddle
from paddle import _C_ops

N = 4000


def test_a_master_weight_keeps_steps_that_the_parameter_rounds_away():
    param, master = paddle.ones([2], "float16"), paddle.ones([2])
    for _ in range(8):
        _C_ops.sgd_(param, paddle.to_tensor([2.0**-13]), paddle.ones_like(param), master, True)
    assert param.dtype == paddle.float16
    assert param.tolist() == master.tolist() == [1 - 2**-10] * 2
    with pytest.raises(ValueError, match="needs master_param"):
        _C_ops.sgd_(param, paddle.ones([1]), param, None, True)


def test_adamw_scales_its_rate_and_may_leave_the_powers_to_the_caller():
    p, g, rate, m, v, *powers = (paddle.to_tensor([n]) for n in (1.0, 2.0, 0.5, 0.0, 0.0, 0.5, 0.5))
    options = 0.5, 0.5, 0.0, 0.5, 0.5, True, False, 1000, False, True, False
    _C_ops.adamw_(p, g, rate, m, v, None, *powers, None, None, *options)
    np.testing.assert_allclose(paddle.concat([p, *powers]), [1 - 0.125 - 0.25, 0.5, 0.5], rtol=1e-6)


DRAWS = {
    "truncated": (
        lambda x: _C_ops.truncated_gaussian_random([N], 1.0, 2.0, 0, 0.0, 7.0, x.dtype) * x,
        stats.truncnorm(-0.5, 3, 1, 2),
    ),
    "dirichlet": (
        lambda x: _C_ops.dirichlet(paddle.stack([x * 0.5, x * 2], 1))[:, 0],
        stats.beta(0.5, 2),
    ),
    "geometric": (lambda x: x.clone().geometric_(0.3), stats.geom(0.3)),
    "integers": (lambda x: x.clone().random_(-3, 9), stats.randint(-3, 9)),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_saved_sampler_follows_its_distribution(name, tmp_path):
    draw, distribution = DRAWS[name]
    paddle.jit.save(draw, path := str(tmp_path / "model"), [paddle.static.InputSpec([N])])
    paddle.seed(5)
    drawn = np.sort(paddle.jit.load(path)(paddle.ones([N])).numpy())
    points = np.unique(drawn)
    below = np.searchsorted(drawn, points, "right") / N
    assert np.abs(below - distribution.cdf(points)).max() < 2 / N**0.5  # Kolmogorov's 0.1% bound


def test_a_saved_model_keeps_its_seeds(tmp_path):
    def seeded(x):
        seeds = paddle.arange(8) * 2**59
        ids = paddle.tensor.top_p_sampling(x / 64, x[:, 0], topp_seed=seeds)[1]
        return x * paddle.uniform([64], seed=3), ids

    x = paddle.ones([8, 64])
    paddle.jit.save(seeded, path := str(tmp_path / "model"), [x])
    for got, want in zip(paddle.jit.load(path)(x), seeded(x), strict=True):
        np.testing.assert_allclose(got, want)


def test_neighbours_are_drawn_in_proportion_to_their_weights():
    paddle.seed(0)
    graph = map(paddle.to_tensor, ([0, 1, 2], [0, 3], [1.0, 2.0, 5.0], [0] * N))
    drawn = _C_ops.weighted_sample_neighbors(*graph, None, 1, False)[0]
    assert stats.chisquare(np.bincount(drawn.numpy()), np.array([1, 2, 5]) * N / 8).pvalue > 1e-3


def test_print_shows_the_first_runs_of_a_graph_and_the_gradient(capsys):
    def shown(x, first_n, phase):
        return _C_ops.print(x, first_n, "here", 2, False, False, True, False, False, phase, True)

    x, function = paddle.arange(3.0), paddle.jit.to_static(shown, full_graph=True)
    assert [function(x, 2, "FORWARD").tolist() for _ in range(3)] == [[0, 1, 2]] * 3
    assert capsys.readouterr().out == "  - message: here\n  - shape: [3]\n  - data: [0.0 1.0]\n" * 2
    x.stop_gradient = False
    (shown(x, -1, "BACKWARD") * 5).sum().backward()
    assert capsys.readouterr().out == "  - message: here\n  - shape: [3]\n  - data: [5.0 5.0]\n"
