"""`incubate.autograd` and the quasi-Newton functions, beside derivatives in closed form."""

import contextlib

import numpy as np
import pytest

import paddle
from paddle.incubate import autograd
from paddle.incubate.optimizer.functional import minimize_bfgs, minimize_lbfgs

X, Y = np.array([1.0, 2.0]), np.array([3.0, 4.0])


@pytest.fixture(params=["eager", "no_grad", "traced", "program"])
def run(request):
    """Gives the results of a function of tensors, for arrays."""

    def in_program(function, *arrays):
        paddle.enable_static()
        try:
            with paddle.static.program_guard(paddle.static.Program()):
                feed = {f"x{i}": x for i, x in enumerate(arrays)}
                results = function(
                    *(paddle.static.data(n, x.shape, x.dtype) for n, x in feed.items())
                )
                return paddle.static.Executor().run(feed=feed, fetch_list=list(results))
        finally:
            paddle.disable_static()

    def directly(function, *arrays):
        if request.param == "traced":
            function = paddle.jit.to_static(function, full_graph=True)
        with paddle.no_grad() if request.param == "no_grad" else contextlib.nullcontext():
            return [y.numpy() for y in function(*map(paddle.to_tensor, arrays))]

    return in_program if request.param == "program" else directly


def test_products_on_both_sides(run):
    def products(x, y):
        _, pulled = autograd.vjp(lambda a, b, c: a * b, [x, x, y], y)
        _, pushed = autograd.jvp(lambda a, b: (a * a, (a * b).sum(), y), [x, y], [y, x])
        return [*pulled, *pushed]

    expected = [X * Y, X * Y, 0 * X, 2 * X * Y, X @ X + Y @ Y, 0 * Y]
    for got, wanted in zip(run(products, X, Y), expected, strict=True):
        np.testing.assert_allclose(got, wanted)


def test_jvp_nests(run):
    def slope(f):
        return lambda x: autograd.jvp(f, x)[1]

    (third,) = run(lambda x: [slope(slope(slope(paddle.sin)))(x)], X)
    np.testing.assert_allclose(third, -np.cos(X))


def test_jvp_passes_gradients_to_weights():
    weight = paddle.to_tensor(Y, stop_gradient=False)
    autograd.jvp(lambda x: paddle.sin(weight * x), paddle.to_tensor(X))[1].sum().backward()
    np.testing.assert_allclose(weight.grad, np.cos(X * Y) - X * Y * np.sin(X * Y))


def test_matrices_join_their_inputs_and_results(run):
    def matrices(x, y):
        jacobian = autograd.Jacobian(lambda a, b: (a * b, a.sum()), [x, y])
        batched = autograd.Hessian(lambda a: (a**3).sum(1, True), paddle.stack([x, y]), True)
        assert (jacobian.shape, batched.shape) == ((3, 4), (2, 2, 2))
        return jacobian[:], jacobian[1, 3], batched[:], autograd.Hessian(paddle.dot, [x, y])[0]

    whole, one, batched, row = run(matrices, X, Y)
    assert whole.tolist() == [[3, 0, 1, 0], [0, 4, 0, 2], [1, 1, 0, 0]] and one == 2
    np.testing.assert_allclose(batched, [np.diag(6 * X), np.diag(6 * Y)])
    assert row.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("run", ["eager", "program"], indirect=True)
def test_derivatives_of_computed_tensors(run):
    def both(x, v):
        x.stop_gradient = False
        y = paddle.cumsum(x * x)
        return autograd.forward_grad(y, x, v), autograd.grad(y, x, v)

    forward, backward = run(both, X, Y)
    assert (forward.tolist(), backward.tolist()) == ([6, 22], [14, 16])


def test_bad_vectors_and_results_are_named():
    x = paddle.ones([2])
    with pytest.raises(RuntimeError, match=r"shapes \[\[2\]\], got \[\[1\]\]"):
        autograd.jvp(paddle.sin, x, paddle.ones([1]))
    with pytest.raises(RuntimeError, match="one number"):
        autograd.Hessian(paddle.sin, x)


@pytest.mark.parametrize("run", ["eager", "program"], indirect=True)
@pytest.mark.parametrize("minimize", [minimize_bfgs, minimize_lbfgs])
def test_rosenbrock_has_its_minimum_at_ones(run, minimize):
    def valley(x):
        return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2

    results = run(lambda x: minimize(valley, x, dtype="float64"), np.array([-1.2, 1]))
    assert results[0].tolist() == [True] and results[1] < 200
    np.testing.assert_allclose(results[2], [1, 1], atol=1e-6)


def test_bfgs_learns_the_inverse_hessian_as_paddle_does():
    start = paddle.to_tensor([3.0, 4.0])
    *_, inverse = minimize_bfgs(lambda x: ((x - 1) ** 2).sum(), start)
    np.testing.assert_allclose(inverse, [[0.8462, -0.2308], [-0.2308, 0.6538]], atol=1e-4)
    with pytest.raises(ValueError, match="positive definite"):
        minimize_bfgs(paddle.sum, start, initial_inverse_hessian_estimate=-paddle.eye(2))
