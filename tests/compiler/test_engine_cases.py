"""Cases in which a stale cache, a shared array or an unchecked size would go unnoticed."""

import copy
import dataclasses

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from oarlock.ops.define import REAL_FLOAT, elementwise
from oarlock.ops.nn.softmax import softmax_grad_op


def static(function):
    return paddle.jit.to_static(function, full_graph=True)


def leaf(values):
    return paddle.to_tensor(values, stop_gradient=False)


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y.reshape_([1, 3]),
        lambda y: paddle.ones([3, 5000], out=y),
        lambda y: setattr(y, "data", paddle.ones([3, 5000])),
    ],
)
def test_no_gradient_flows_through_an_unrecorded_change_of_shape(change):
    y = F.softmax(leaf([[1.0], [2.0], [3.0]]))
    with paddle.no_grad():
        change(y)
    with pytest.raises(RuntimeError, match="without recording"):
        y.backward()


def test_a_gradient_flows_through_an_unrecorded_change_of_dtype():
    x = leaf([0.0, 0.0])
    y = F.softmax(x)
    y.data = y.astype("float64")
    y[0].backward()
    assert x.grad.dtype == paddle.float32
    assert x.grad.tolist() == [0.25, -0.25]


def test_the_softmax_gradient_kernel_takes_only_like_operands():
    grad, y = np.arange(6, dtype="float32").reshape(2, 3), np.array([[0.5, 0.25, 0.25]])
    found = softmax_grad_op(paddle.to_tensor(grad), paddle.to_tensor(y), axis=1)
    np.testing.assert_allclose(found.numpy(), y * (grad - (grad * y).sum(1, keepdims=True)))


def test_a_convolution_whose_offsets_overflow_is_refused():
    x, weight = paddle.ones([1, 2, 1, 1]), paddle.ones([2, 2, 1, 1])
    with pytest.raises((ValueError, MemoryError)):
        F.conv2d(x, weight, stride=[1, 2**62 - 1], padding=[0, 0, 0, 2**62])


def test_a_pooling_window_too_large_to_visit_is_refused():
    window = [1, 2**60]
    with pytest.raises((ValueError, MemoryError)):
        F.max_pool2d(paddle.ones([1, 2, 2, 2]), window, window, padding=[0, 2**59])


def test_expressions_that_differ_in_the_sign_of_a_zero_have_their_own_kernels():
    x = paddle.ones([40_000])
    for zero in (0.0, -0.0):
        op = elementwise(REAL_FLOAT)(lambda x, zero=zero: x * zero)
        assert np.signbit(op(x)[0].item()) == np.signbit(zero)


def test_a_traced_gradient_notices_a_write_to_an_input_that_it_saved_a_view_of():
    x, weight = leaf([[1.0, 2.0]]), paddle.to_tensor([[3.0], [4.0]])
    y = static(lambda x, weight: x * weight.T)(x, weight[:])
    weight.scale_(10.0)
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


@pytest.mark.parametrize("order", [(True, False, True), (False, True, False)])
def test_an_argument_that_a_traced_function_also_finds_outside_is_one_tensor(order):
    total = paddle.zeros([1])

    @static
    def bump(x):
        x.add_(paddle.ones([1]))
        return total * 1

    seen = [bump(total if same else paddle.zeros([1])).item() for same in order]
    assert seen == np.cumsum(order).tolist()


def test_a_traced_write_to_a_trainable_leaf_is_refused_after_one_to_a_result():
    double, x = static(lambda x: x.scale_(2.0)), leaf([1.0])
    double(x * 1)
    with pytest.raises(ValueError, match="leaf"):
        double(x)
    assert x.item() == 1


def test_a_traced_function_reads_the_current_gradient():
    weight = leaf([0.0])
    read = static(lambda: weight.grad * 1)
    for slope in (1.0, 10.0, 100.0):
        (weight * slope).backward()
        assert read().item() == slope
        weight.clear_grad()


def test_a_traced_function_follows_the_mode_of_a_layer_in_its_closure():
    dropout, x = paddle.nn.Dropout(0.5), paddle.ones([64])
    function = static(lambda x: dropout(x))
    assert set(function(x).tolist()) == {0, 2}
    dropout.eval()
    assert set(function(x).tolist()) == {1}


def test_a_traced_layer_follows_a_replaced_parameter():
    layer, x = static(paddle.nn.Linear(1, 1)), paddle.ones([1, 1])
    layer(x)
    layer.weight = layer.create_parameter([1, 1], paddle.nn.initializer.Constant(7.0))
    assert layer(x).item() == 7


def test_a_copy_of_a_traced_layer_uses_its_own_parameters():
    layer, x = static(paddle.nn.Linear(1, 1)), paddle.ones([1, 1])
    before = layer(x).item()
    other = copy.deepcopy(layer)
    other.weight.set_value(paddle.full([1, 1], 7.0))
    assert (other(x).item(), layer(x).item()) == (7, before)


def test_a_traced_function_tells_apart_tensors_in_records_that_print_alike():
    Batch = dataclasses.make_dataclass("Batch", ["x"])
    total = static(lambda batch: batch.x.sum())
    for value in (1.0, 2.0):
        x = paddle.zeros([5000])
        x[2500] = value
        assert total(Batch(x)).item() == value


def test_a_traced_function_follows_the_default_dtype():
    ones = static(lambda: paddle.ones([1]))
    ones()
    paddle.set_default_dtype("float64")
    try:
        assert ones().dtype == paddle.float64
    finally:
        paddle.set_default_dtype("float32")
