"""Linear algebra, einsum and transforms on input that is singular, not finite, or just wrong."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table import run

import paddle
from paddle import linalg

SINGULAR = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]])


def gradient(function, array):
    x = paddle.to_tensor(array, stop_gradient=False)
    return paddle.grad(function(x), x)[0].numpy()


@pytest.mark.parametrize("mode", ["eager", "static"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "name", ["svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh", "pinv", "matrix_rank", "cond"]
)
def test_iterations_refuse_what_is_not_finite(name, bad, mode):
    with pytest.raises(ValueError, match=f"{name}: .*NaN or infinity"):
        run(mode, getattr(linalg, name), [np.array([[1, 0], [bad, 1]])])


@pytest.mark.parametrize("name", ["inv", "det", "slogdet", "qr", "lu", "matrix_exp"])
def test_direct_methods_pass_nan_on(name):
    assert np.isnan(run("eager", getattr(linalg, name), [np.full([2, 2], np.nan)])[0]).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (linalg.inv, "singular"),
        (lambda x: linalg.solve(x, x), "singular"),
        (lambda x: linalg.matrix_power(x, -1), "singular"),
        (linalg.cholesky, "not positive definite"),
        (lambda x: linalg.det(x[:2]), "square"),
        (lambda x: linalg.qr(x[0]), "expected a matrix"),
        (lambda x: linalg.solve(x, x[:2]), "3 rows"),
        (lambda x: linalg.lu_unpack(x, paddle.to_tensor([1, 2, 9])), "pivots must be 1 to 3"),
        (lambda x: linalg.lu_solve(x, x, paddle.to_tensor([1, 2])), "pivots of shape"),
        (lambda x: linalg.cov(x, fweights=x[0] / 2), "whole"),
        (lambda x: linalg.cov(x, aweights=-x[0]), "negative"),
        (lambda x: linalg.multi_dot([x, x[:1], x]), "as many columns"),
        (lambda x: paddle.norm(x, 3, [0, 1]), "must be one of"),
        (lambda x: paddle.cross(x[:2, :2], x[:2, :2]), "size 3"),
        (lambda x: paddle.einsum("ij,jk", x, x[:2]), "sizes 3 and 2"),
        (lambda x: paddle.einsum("ij->k", x), "on no operand"),
        (lambda x: paddle.einsum("ijk", x), "does not fit"),
        (lambda x: paddle.einsum("i.j", x), "must be letters"),
        (lambda x: paddle.tensordot(x, x, [0, 0]), "twice"),
        (lambda x: paddle.fft.fft(x, 0), "at least 1 point"),
        (lambda x: paddle.fft.fftn(x, axes=[0, -2]), "twice"),
        (lambda x: paddle.fft.rfft(x * 1j), "real input"),
        (lambda x: paddle.signal.frame(x, 4, 1), "does not fit"),
        (lambda x: paddle.signal.istft(x, 4, 5), "under no window"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(paddle.to_tensor(SINGULAR))


@pytest.mark.parametrize("matrix", [SINGULAR, SINGULAR * (1 + 2j), np.zeros([3, 3])])
def test_a_singular_determinant_has_a_gradient(matrix):
    cofactors = np.cross(np.roll(matrix, -1, 0), np.roll(matrix, -2, 0))
    np.testing.assert_allclose(gradient(linalg.det, matrix), cofactors.conj(), atol=1e-12)


@pytest.mark.parametrize("p", [0.5, 1, 2, 3])
def test_gradients_at_zero_distance_are_zero(p):
    assert not gradient(lambda x: paddle.norm(x, p), np.zeros(3)).any()
    assert not gradient(lambda x: paddle.cdist(x, x, p), np.ones([30, 2])).any()


def test_repeated_values_leave_their_own_gradient_finite():
    for function in (lambda x: linalg.svd(x)[1], lambda x: linalg.eigh(x)[0]):
        np.testing.assert_allclose(gradient(function, np.eye(3)), np.eye(3))


def test_the_pseudo_inverse_has_higher_gradients_at_repeated_values():
    def curvature(invert):
        return gradient(lambda x: paddle.grad(invert(x), x, create_graph=True)[0], np.eye(3))

    np.testing.assert_allclose(curvature(linalg.pinv), curvature(linalg.inv))


def test_distances_far_from_the_origin():
    x = np.random.default_rng(0).random([30, 2], np.float32) + 1000
    (got,) = run("eager", lambda x: paddle.cdist(x, x), [x])
    np.testing.assert_allclose(got, np.linalg.norm(x[:, None] - x, axis=-1), atol=1e-3)


def test_low_rank_estimates_are_exact_at_the_true_rank():
    rng = np.random.default_rng(0)
    x = rng.random([2, 8, 2]) @ rng.random([2, 2, 9])
    for function, want in (linalg.svd_lowrank, x), (linalg.pca_lowrank, x - x.mean(1)[:, None]):
        u, s, v = (t.numpy() for t in function(paddle.to_tensor(x), 3))
        np.testing.assert_allclose((u * s[:, None]) @ v.mT, want, atol=1e-10)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text("abcd", max_size=3), min_size=1, max_size=4), st.randoms())
def test_einsum_agrees_with_numpy(terms, random):
    sizes = {label: random.randint(0, 3) for label in "abcd"}
    used = sorted(set("".join(terms)))
    equation = ",".join(terms) + "->" + "".join(random.sample(used, random.randint(0, len(used))))
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-3, 4, [sizes[label] for label in term]) for term in terms]
    (got,) = run("eager", lambda *xs: paddle.einsum(equation, *xs), arrays)
    np.testing.assert_array_equal(got, np.einsum(equation, *arrays), strict=True)
