"""The ops that a file holds as formulas, on the inputs where a formula goes wrong most easily."""

import numpy as np
import pytest
import scipy.linalg

import paddle
from paddle.static import InputSpec


@pytest.fixture
def saved(tmp_path):
    def run(function, *arrays):
        specs = [InputSpec([None] * x.ndim, x.dtype.name) for x in arrays]
        paddle.jit.save(lambda xs: function(*xs), str(tmp_path / "model"), [specs])
        results = paddle.jit.load(str(tmp_path / "model"))(*map(paddle.to_tensor, arrays))
        return [y.numpy() for y in results] if isinstance(results, list) else results.numpy()

    return run


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_frexp_is_exact_beside_powers_of_two(saved, dtype):
    limits = np.finfo(dtype)
    powers = np.array([limits.smallest_subnormal * 4, limits.tiny, 0.5, 1, 2.0**100], dtype)
    others = np.array([0, np.inf, limits.max], dtype)
    x = np.concatenate([powers, -np.nextafter(powers, 0), np.nextafter(powers, 9e37), others])
    np.testing.assert_array_equal(saved(paddle.frexp, x), np.frexp(x))


def test_signbit_of_zeros_and_nans(saved):
    x = np.float32([0, -0.0, np.nan, -np.nan, -np.inf])
    np.testing.assert_array_equal(saved(paddle.signbit, x), np.signbit(x))


def test_gcd_and_lcm_of_zeros_negatives_and_slow_pairs(saved):
    x, y = np.array([[0, 0, -12, 12, 1134903170, 2**61], [0, -5, 18, -18, 1836311903, 2**40]])
    np.testing.assert_array_equal(saved(paddle.gcd, x, y), np.gcd(x, y))
    np.testing.assert_array_equal(saved(paddle.lcm, x, y), np.lcm(x, y))


def test_matrix_exp_scales_each_matrix_by_itself(saved):
    x = np.random.default_rng(0).normal(size=[4, 3, 3]) * np.reshape([0, 1e-3, 30, 1], [4, 1, 1])
    want = scipy.linalg.expm(x)
    x[3, 0, 0], want[3] = np.inf, np.nan
    np.testing.assert_allclose(saved(paddle.linalg.matrix_exp, x), want, 1e-9, 1e-15)


@pytest.mark.parametrize("size", [5, 6])
@pytest.mark.parametrize("name", ["irfft", "hfft"])
def test_a_real_transform_to_a_size_that_is_unknown(saved, name, size):
    x, y = np.random.default_rng(0).normal(size=[2, 2, size])
    transform = getattr(paddle.fft, name)
    got = saved(lambda x, y: transform(paddle.complex(x, y), x.shape[1]), x, y)
    np.testing.assert_allclose(got, getattr(np.fft, name)(x + 1j * y, size), atol=1e-12)


def test_points_on_and_beyond_the_edges_of_a_grid(saved):
    x, edges = np.array([[0.0], [1], [3], [3.5], [-1]]), np.array([0.0, 1, 3])
    got = saved(lambda x, e: paddle.histogramdd(x.reshape([-1, 1]), [e])[0], x, edges)
    np.testing.assert_array_equal(got, np.histogramdd(x, [edges])[0])
