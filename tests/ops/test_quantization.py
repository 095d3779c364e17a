"""What quantisers do in training, which no saved model does, and Paddle's layouts of weights."""

import numpy as np
import pytest
from rows.native_quantization import levels

import paddle
from paddle import _C_ops

X = np.float32([[0.5, -2.5, 1.5], [-9, 0.25, 3]])


def tensors(*numbers):
    return [paddle.to_tensor([n], "float32") for n in numbers]


def test_a_moving_scale_is_a_fading_mean_of_the_largest_sizes():
    x, scale, count, total = paddle.to_tensor(X), 10 / 1.5, 1.5, 10
    out, *state = _C_ops.fake_quantize_moving_average_abs_max(
        x, *tensors(3, 2, 1), 0.5, 3, False, 1
    )
    np.testing.assert_allclose(out, levels(X, scale))
    noted = _C_ops.moving_average_abs_max_scale(x, *tensors(2, 1), 0.5, False)[1:]
    for found in (state, noted):
        np.testing.assert_allclose(paddle.concat(found), [scale, count, total], rtol=1e-6)


def test_the_in_place_form_stores_what_it_has_learnt():
    state = tensors(3, 0, 2, 1)  # the scale, the zero point, the sum and the count
    _C_ops.quantize_linear_(paddle.to_tensor(X), *state, -1, 8, -128, 127, 0, False, True)
    np.testing.assert_allclose(paddle.concat(state), [10.8 / 1.9, 0, 10.8, 1.9], rtol=1e-6)


@pytest.mark.parametrize("last, scale", [(3, 9), (30, 30)])
def test_a_range_only_grows(last, scale):
    given = paddle.to_tensor(X), *tensors(last), paddle.to_tensor([5])
    out, found, window = _C_ops.fake_quantize_range_abs_max(*given, 4, 3, False, 0)
    np.testing.assert_allclose(out, levels(X, scale, to_even=True))
    assert (found.tolist(), window.tolist()) == ([scale], [0, 9, 0, 0])


@pytest.mark.parametrize(
    "rounded",
    [
        lambda x: _C_ops.fake_quantize_dequantize_abs_max(x, 3, 1),
        lambda x: _C_ops.fake_channel_wise_quantize_dequantize_abs_max(x, 3, 0, 1),
        lambda x: _C_ops.fake_quantize_dequantize_moving_average_abs_max(
            x, *tensors(1, 1, 1), 0.9, 3, False, 1
        ),
    ],
)
@pytest.mark.parametrize("traced", [False, True])
def test_the_gradient_passes_the_rounding_and_the_clipping(rounded, traced):
    x = paddle.to_tensor(X, stop_gradient=False)
    out, scale, *_ = (paddle.jit.to_static(rounded, full_graph=True) if traced else rounded)(x)
    out.backward(paddle.to_tensor(2 * X))
    np.testing.assert_array_equal(x.grad, 2 * X)
    assert scale.stop_gradient


@pytest.mark.parametrize("arch, order", [(80, [0, 8, 1, 9, 2, 10, 3, 11]), (70, [0] * 8)])
def test_weights_are_shuffled_and_biased_as_paddle_stores_them(arch, order):
    weight = np.tile(np.r_[:63, 127].astype("float32")[:, None], 8)
    packed, scale = _C_ops.weight_quantize(paddle.to_tensor(weight), "weight_only_int8", arch, -1)
    assert packed[0, :8].tolist() == [row - 128 for row in order]
    restored = _C_ops.weight_only_linear(paddle.eye(64), packed, None, scale, "int8", arch, -1)
    np.testing.assert_array_equal(restored, weight)


def test_the_public_functions_keep_the_plain_layout():
    weight = paddle.to_tensor([[7.0, -7], [-1, 2], [3, 0]])
    packed, scale = paddle.nn.quant.weight_quantize(weight, "weight_only_int4")
    assert packed.tolist() == [[-7 * 16 + 7, 2 * 16 + 15, 3]]
    restored = paddle.nn.quant.weight_dequantize(packed, scale, "weight_only_int4", "float32")
    assert restored.tolist() == weight.tolist()
