"""Write an op in Python, get a fused kernel and its gradient, and check both with op_test."""

import unittest

import numpy as np

import oarlock
import paddle
from op_test import OpTest


@oarlock.elementwise
def snake(x, alpha):
    """The periodic activation of Ziyin, Hartwig and Ueda (2020)."""
    return x + paddle.sin(alpha * x) ** 2 / alpha


class TestSnake(OpTest):
    def setUp(self):
        x, alpha = np.random.default_rng(0).uniform(0.5, 1.2, [2, 10, 12])
        self.op_type, self.python_api = "snake", snake
        self.inputs = {"X": x, "Alpha": alpha}
        self.outputs = {"Out": x + np.sin(alpha * x) ** 2 / alpha}

    def test_values(self):
        self.check_output(check_pir=True)

    def test_gradients(self):  # against finite differences
        self.check_grad(["X", "Alpha"], "Out", check_pir=True)


if __name__ == "__main__":
    unittest.main()
