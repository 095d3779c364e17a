import runpy
import unittest
from pathlib import Path

import numpy as np
import pytest
from table import run

import oarlock
import paddle

X = np.linspace(-2, 2, 12).reshape(3, 4)


@oarlock.elementwise
def relu(x, slope=0.5, *, squared=False):  # it has the name of one of Paddle's, and differs
    y = paddle.where(x > 0, x, slope * x)
    return y * y if squared else y


@oarlock.elementwise
def straight_through(x):
    return paddle.floor(x)


@straight_through.gradient
def _(grad, out, x):
    return grad * (x - out)


@pytest.mark.parametrize("mode", ["eager", "static", "unknown", "jit", "lazy"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_and_gradients(mode, dtype):
    def both(x):
        y = relu(x, squared=True) + straight_through(x) + relu(x, slope=x[0] * 0)
        return y, *paddle.grad(y, x)

    y, grad = run(mode, both, [X.astype(dtype)], [0])
    slope = np.where(X > 0, 1, 0.5)
    np.testing.assert_allclose(y, (slope * X) ** 2 + np.floor(X) + X * (X > 0), 1e-5)
    np.testing.assert_allclose(grad, 2 * slope**2 * X + X % 1 + (X > 0), 1e-5, 1e-6)


def test_mistakes_are_named():
    x = paddle.ones([3])
    with pytest.raises(TypeError, match="not elementwise"):
        oarlock.elementwise(lambda x: x - paddle.cumsum(x))(x)
    with pytest.raises(TypeError, match="every tensor that it uses"):
        oarlock.elementwise(lambda y: x + y)(x)
    with pytest.raises(ValueError, match=r"^relu: shapes \[3\] and \[2\]"):
        relu(x, x[:2])
    with pytest.raises(RuntimeError, match="before the op is first called"):
        relu.gradient(lambda grad, out, x, slope: grad)


def test_the_example():
    case = runpy.run_path(str(Path(__file__).parents[2] / "examples/custom_op.py"))["TestSnake"]
    result = unittest.defaultTestLoader.loadTestsFromTestCase(case).run(unittest.TestResult())
    assert (result.testsRun, result.errors, result.failures) == (2, [], [])
