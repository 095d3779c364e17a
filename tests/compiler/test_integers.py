"""Quantised layers run on integers, and give what the model's own ops define."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paddle
from oarlock.compiler.passes import integers, lower
from oarlock.compiler.plan import Plan
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.cpu import runtime
from oarlock.ir.tracer import Tracer
from paddle import _C_ops
from paddle.nn import functional as F

T = paddle.to_tensor


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def linear_op(name, x, scale, axis):
    options = None, None, axis, 8, -128, 127, 0, True, False
    return getattr(_C_ops, name)(x, scale, paddle.zeros_like(scale), *options)[0]


def new_format(layer, x, weight, axis, C):
    peaks = abs(weight).max(tuple(at for at in range(weight.ndim) if at != axis), keepdims=True)
    levels, scale = C(np.rint(weight / peaks * 127).astype("int8")), C(np.float32([2.5]))
    x = linear_op("dequantize_linear", linear_op("quantize_linear", x, scale, -1), scale, -1)
    return layer(x, linear_op("dequantize_linear", levels, C(peaks.ravel()), axis))


def seven_bits(layer, x, weight, axis, C):
    """These levels are multiplied as bytes."""
    scale = C(np.float32([2.5]))
    x = linear_op("dequantize_linear", linear_op("quantize_linear", x, scale, -1), scale, -1)
    levels = C(np.rint(weight * 60).clip(-64, 64).astype("int8"))
    return layer(x, linear_op("dequantize_linear", levels, scale, -1))


def trained_format(layer, x, weight, axis, C):
    state = C(np.float32([2.5])), None, None, 0.9, 8, True, 1
    x = _C_ops.fake_quantize_dequantize_moving_average_abs_max(x, *state)[0]
    return layer(x, _C_ops.fake_channel_wise_quantize_dequantize_abs_max(C(weight), 8, 1, axis)[0])


def frozen_format(layer, x, weight, axis, C):
    scale = C(np.float32([2.5]))
    levels = _C_ops.fake_quantize_moving_average_abs_max(x, scale, None, None, 0.9, 8, True, 1)[0]
    y = layer(levels, C(np.rint(weight * 20)))
    scales = [C(abs(noise(weight.shape[axis]))), scale]
    return _C_ops.fake_channel_wise_dequantize_max_abs(
        y, scales, [8, 8], 0, y.ndim - 1 if axis else 1
    )


FORMATS = [new_format, seven_bits, trained_format, frozen_format]


def compiled(model, x):
    """The result of the plan for ``model(x, constant)``, and its ops."""
    with within(tracer := Tracer(), grad_enabled=False):
        y = model(tracer.input(Spec.of(x)), tracer.constant)
        tracer.graph.outputs = [tracer.lift(y)._data]
    plan = Plan(lower(tracer.graph), is_lowered=True)
    return plan([x])[0], " ".join(node.op.name for node in plan.graph.nodes)


def agrees(model, x, on_integers=True):
    got, names = compiled(model, x)
    want = model(T(x), T).numpy()
    np.testing.assert_allclose(got, want, 0, 1e-5 * abs(want).max())
    assert ("int8" in names) == (on_integers and runtime.is_available())
    return names


@pytest.mark.parametrize("form", FORMATS)
def test_convolutions(form):
    @settings(derandomize=True, deadline=None, max_examples=12, database=None)
    @given(
        st.sampled_from([8, 19, 70]),
        st.sampled_from([3, 24, 50]),
        st.sampled_from(
            [((1, 1), 1, 0, 1), ((1, 1), 2, 1, 1), ((3, 3), 2, 1, 1), ((1, 4), 1, 3, 2)]
        ),
    )
    def check(inputs, outputs, geometry):
        weight, (stride, padding, gap) = noise(outputs, inputs, *geometry[0]), geometry[1:]

        def layer(x, w):
            return F.conv2d(x, w, None, stride, padding, gap)

        agrees(lambda x, C: F.relu(form(layer, x, weight, 0, C)), noise(2, inputs, 9, 13))

    check()


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 9, 1), (50, 1000, 450), (700, 33, 20)])
def test_products(rows, inputs, outputs, form):
    weight, bias = noise(inputs, outputs), noise(outputs)
    agrees(lambda x, C: form(paddle.matmul, x, weight, 1, C) + C(bias), noise(1, rows, inputs))


def test_scales_before_and_after_need_no_loop():
    def model(x, C):
        y = new_format(F.conv2d, x * C(np.float32([0.5])) + 0.25, noise(5, 16, 1, 1), 0, C)
        return y * C(noise(5, 1, 1)) - 3

    names = agrees(model, np.round(noise(1, 16, 6, 7) * 64) / 64)
    assert names.replace("constant", "").split() == ["int8_conv"] or not runtime.is_available()


@pytest.mark.parametrize("depth", [integers.MAX_DEPTH, integers.MAX_DEPTH + 1])
def test_the_largest_sums_neither_saturate_nor_overflow(depth):
    def model(x, C):
        levels = linear_op("quantize_linear", x, C(np.float32([1])), -1)
        y = paddle.matmul(levels, C(np.full((depth, 2), -128, "float32")))
        return linear_op("dequantize_linear", y, C(np.float32([127])), -1)

    got, names = compiled(model, np.full((1, depth), -9, "float32"))
    np.testing.assert_allclose(got, [[128**2 * depth] * 2], 1e-6)
    assert ("int8" in names) == (depth == integers.MAX_DEPTH and runtime.is_available())


@pytest.mark.parametrize("pair", [(64, 64), (65, 64), (-128, 0), (-128, -1), (127, 127)])
def test_bytes_are_multiplied_only_where_they_cannot_saturate(pair):
    def model(x, C):
        levels = linear_op("quantize_linear", x, C(np.float32([1])), -1)
        y = paddle.matmul(levels, C(np.tile(np.float32(pair), 8)[:, None]))
        return linear_op("dequantize_linear", y, C(np.float32([127])), -1)

    assert compiled(model, np.ones((1, 16), "float32"))[0].item() == 8 * 127 * sum(pair)


def test_near_misses_stay_in_floats():
    x, weight = noise(4, 16), noise(16, 16)
    agrees(lambda x, C: new_format(paddle.matmul, x, weight, 0, C), x, False)  # scales by input
    agrees(lambda x, C: new_format(lambda a, b: a @ (b * 1.5), x, weight, 1, C), x, False)
    agrees(lambda x, C: new_format(lambda a, b: (a + 1) @ b, x, weight, 1, C), x, False)
    depthwise = lambda a, b: F.conv2d(a, b, groups=16)  # noqa: E731
    agrees(
        lambda x, C: new_format(depthwise, x, noise(16, 1, 3, 3), 0, C), noise(1, 16, 5, 5), False
    )


@pytest.mark.parametrize("scale", [[0], [np.nan], [np.inf], [-1], [1, 2]])
def test_bad_scales_are_named(scale):
    def model(x, C):
        return linear_op("quantize_linear", x, C(np.float32(scale)), -1)

    for run in (lambda x: model(T(x), T), lambda x: compiled(model, x)):
        with pytest.raises(ValueError, match="scale"):
            run(noise(2, 8))


@pytest.mark.parametrize("form", FORMATS)
def test_nan_reaches_the_results_that_read_it(form):
    x = noise(1, 19, 5, 7)
    x[0, 18, 2, 3], x[0, 0, 4, 6] = np.nan, np.inf
    got, _ = compiled(lambda x, C: form(F.conv2d, x, noise(20, 19, 2, 1), 0, C), x)
    assert np.argwhere(np.isnan(got[0]).any(0)).tolist() == [[1, 3], [2, 3]]
    assert np.isnan(got[0, :, 1:3, 3]).all()
