"""Where mathematics leaves a choice, the choice is Paddle's."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F

T = paddle.to_tensor


def gradient(function, values):
    x = T(values, stop_gradient=False)
    function(x).sum().backward()
    return x.grad.tolist()


@pytest.mark.parametrize("full_graph", [None, False, True])
@pytest.mark.parametrize(
    "loss",
    [
        F.binary_cross_entropy,
        F.binary_cross_entropy_with_logits,
        F.log_loss,
        F.kl_div,
        lambda x, y: F.cross_entropy(x, y, soft_label=True),
        lambda x, y: F.softmax_with_cross_entropy(x, y, soft_label=True),
        lambda x, w: F.nll_loss(x, T([1]), w[0], reduction="sum"),
    ],
)
def test_a_label_made_from_the_prediction_carries_no_gradient(loss, full_graph):
    def run(x):
        return loss(x, 1 - x)

    run = run if full_graph is None else paddle.jit.to_static(run, full_graph=full_graph)
    want = gradient(lambda x: loss(x, T([[0.75, 0.25]])), [[0.25, 0.75]])
    np.testing.assert_allclose(gradient(run, [[0.25, 0.75]]), want, rtol=1e-5)


def test_gradients_at_corners():
    assert gradient(lambda x: F.leaky_relu(x, 0.25), [-1.0, 0.0]) == [0.25, 1]
    assert gradient(lambda x: F.prelu(x, T([0.25])), [-1.0, 0.0]) == [0.25, 0.25]
    assert gradient(F.hardshrink, [0.5, 0.25]) == [1, 0]
    assert gradient(lambda x: paddle.maximum(x, T([np.nan, 1.0])), [1.0, 1.0]) == [0, 0.5]
    assert gradient(lambda x: paddle.frexp(x)[0], [0.0, 3.0]) == [0, 0.25]


def test_integers_stay_so_under_a_whole_power():
    assert paddle.pow(T([2, 3]), 2.0).dtype == paddle.int64
    assert paddle.pow(T([4]), 0.5).tolist() == [2.0] and paddle.pow(T([4]), -1.0).item() == 0.25


def test_the_second_number_of_flip_is_its_name():
    x = paddle.arange(8).reshape([2, 2, 2])
    with pytest.warns(UserWarning, match=r"pass \[0, 1\]"):
        assert x.flip(0, 1).tolist() == x.numpy()[::-1].tolist()
    assert x.flip(0, 1, 2).tolist() == np.flip(x.numpy()).tolist()


@pytest.mark.parametrize(
    "cut", [lambda x: paddle.tensor_split(x, [1])[0], lambda x: paddle.rot90(x, 4)]
)
def test_views_where_paddle_has_them(cut):
    cut(x := paddle.ones([2, 2])).zero_()
    assert x[0].tolist() == [0, 0]


def test_uint16_from_dlpack_holds_integers():
    depths = np.array([1, 300, 40000], "uint16")
    for source in (depths, depths.__dlpack__()):
        assert paddle.from_dlpack(source).tolist() == [1, 300, 40000]
    with pytest.raises(BufferError, match="uint16"):
        paddle.from_dlpack(depths, copy=False)
    assert paddle.from_numpy(depths).dtype == paddle.bfloat16


def test_the_accuracy_of_no_rows_is_zero():
    assert paddle.metric.accuracy(paddle.zeros([0, 3]), paddle.zeros([0, 1], "int64")).item() == 0


def test_the_exponent_of_infinity_is_zero_on_every_system():
    assert paddle.to_tensor([float("inf"), float("nan"), 8.0]).frexp()[1].tolist() == [0, 0, 4]
