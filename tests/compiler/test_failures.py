"""A compiled model after a batch that did not fit in memory."""

import numpy as np
import pytest

import paddle
from paddle import nn


class Counting(nn.Layer):
    def __init__(self):
        super().__init__()
        self.norm, self.step, self.seen = nn.BatchNorm1D(3), paddle.ones([1]), paddle.zeros([1])

    def forward(self, x, size):
        self.seen = self.seen + self.step
        y = self.norm(x)
        column = y.sum().expand([size, size, 1])
        return column + column.transpose([2, 1, 0])


X = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")
HUGE = 2**19  # its cube is more than any machine can address


@pytest.mark.parametrize("full_graph", [False, True])
def test_training_goes_on(full_graph):
    norm, x = nn.BatchNorm1D(3), paddle.to_tensor(X)

    def forward(x, size):
        column = norm(x).sum().expand([size, size, 1])
        return column + column.transpose([2, 1, 0])

    run = paddle.jit.to_static(forward, full_graph=full_graph)
    with pytest.raises(MemoryError):
        run(x, HUGE)
    assert not norm._mean.numpy().any()
    run(x, 2).sum().backward()
    np.testing.assert_allclose(norm._mean.numpy(), 0.1 * X.mean(0), atol=1e-6)


def test_what_the_failed_call_has_stored_is_computed_if_it_can_be():
    net = paddle.jit.to_static(Counting())
    with pytest.raises(MemoryError):
        net(paddle.to_tensor(X), HUGE)
    net(paddle.to_tensor(X), 1)
    assert net.seen.tolist() == [2]


def test_it_is_not_computed_from_what_has_changed_since():
    net = paddle.jit.to_static(Counting())
    with pytest.raises(MemoryError):
        net(paddle.to_tensor(X), HUGE)
    net.step[0] = 5
    with pytest.raises(RuntimeError, match="failed"):
        net.seen.tolist()
