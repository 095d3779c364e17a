"""Tuned kernels against NumPy and SciPy in float64, at sizes that reach every tile and tail."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_checks import T, agrees_with_float64, close, laid_out, noise, quick
from scipy import special
from table import as_array, numpy_dtype, widen

import paddle
from oarlock.cpu import runtime
from oarlock.cpu.conv import choice, spectral
from oarlock.cpu.conv.images import Geometry, image_shape
from oarlock.cpu.kernels import suppression
from oarlock.ops.detection import nms
from oarlock.ops.nn.attention import scaled_dot_product_attention
from oarlock.ops.nn.convolution import conv2d, conv2d_transpose
from oarlock.ops.nn.linear import linear
from oarlock.ops.nn.normalization import batch_norm, group_norm, layer_norm
from oarlock.ops.nn.pooling import max_pool2d
from oarlock.ops.nn.softmax import log_softmax, softmax


def test_sigmoid_and_gelu_over_all_of_float32():
    x = np.arange(0, 2**32, 4099, dtype=np.uint32).view(np.float32)
    x = np.append(x[np.isfinite(x)], np.linspace(-9, 9, 9999, dtype="float32"))
    wide, gelu = x.astype(float), paddle.nn.functional.gelu(T(x)).numpy()
    np.testing.assert_allclose(paddle.sigmoid(T(x)), special.expit(wide), 4e-7, 1e-38)
    assert (abs(gelu - wide * special.ndtr(wide)) <= 3e-7 * abs(wide) + 1e-44).all()
    assert not gelu[x < -6].any() and (gelu[x > 6] == x[x > 6]).all()
    assert paddle.sigmoid(T([-np.inf, np.inf, np.nan])).tolist()[:2] == [0, 1]


@pytest.mark.parametrize(
    ("shape", "outputs", "window", "padding"),
    [
        ((2, 19, 37, 41), 23, (7, 7), 3),
        ((1, 48, 90, 83), 33, (9, 9), [0, 9, 4, 2]),
        ((3, 64, 26, 27), 64, (5, 11), 0),
        ((1, 130, 70, 64), 50, (6, 4), 2),
    ],
)
def test_large_windows_by_fourier_transforms(shape, outputs, window, padding, monkeypatch):
    monkeypatch.setattr(spectral, "CHUNK_BYTES", 1)
    monkeypatch.setattr(spectral, "TRANSFORM_COST", 8)  # so that it pays for each of these
    x, weight, bias = noise(*shape), noise(outputs, shape[1], *window), noise(outputs)
    got = conv2d(T(x), T(weight), T(bias), padding=padding)
    close(got, conv2d(*(T(a, "float64") for a in (x, weight, bias)), padding=padding).numpy(), 2e-6)
    geometry = Geometry(window, (1, 1), (0, 0), (1, 1))
    assert spectral.pays(image_shape(tuple(got.shape)), shape[1], 1, geometry)


@pytest.mark.parametrize("channels", [1, 3, 19])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(23, 37), (5, 4), (9, 30)])
def test_resizing(size, mode, channels):
    x = noise(2, channels, 9, 14)
    want = paddle.nn.functional.interpolate(T(x, "float64"), size, mode=mode).numpy()
    for order in ((0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0)):
        close(paddle.nn.functional.interpolate(laid_out(x, order), size, mode=mode), want)


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_sampling_at_a_grid(mode, padding, corners):
    x, grid = noise(2, 3, 9, 14), noise(2, 17, 19, 2)
    grid[0, 0, :4, 0], x[1, 0, 0, 0] = [np.nan, 1e30, -np.inf, 1], np.inf
    options = mode, padding, corners
    with np.errstate(all="ignore"):
        want = paddle.nn.functional.grid_sample(
            T(x, "float64"), T(grid, "float64"), *options
        ).numpy()
    for image, places in (
        (T(x), T(grid)),
        (laid_out(x, (0, 2, 3, 1)), laid_out(grid, (3, 0, 2, 1))),
    ):
        got = paddle.nn.functional.grid_sample(image, places, *options).numpy()
        if padding == "reflection":  # where a huge number lands depends on its precision
            got[0, :, 0, 1] = want[0, :, 0, 1]
        close(got, want)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_conversions_are_exact(dtype):
    halves = np.arange(2**16, dtype=np.uint16).view(numpy_dtype(dtype))
    floats = np.arange(0, 2**32, 2048, dtype=np.uint32).view(np.float32)  # with every tie
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(T(halves).astype("float32").numpy(), halves.astype("f"))
        got = as_array(T(floats).astype(dtype)).astype("f")
        np.testing.assert_array_equal(got, floats.astype(halves.dtype).astype("f"))


@quick
@given(st.lists(st.sampled_from([1, 2, 3, 7, 17, 40]), min_size=1, max_size=4), st.data())
def test_elementwise_loops_take_any_layout(shape, data):
    def operand():
        own = [n if data.draw(st.booleans()) else 1 for n in shape][data.draw(st.integers(0, 1)) :]
        array = np.asarray(noise(*own))
        return array, laid_out(array, data.draw(st.permutations(range(len(own)))))

    (a, x), (b, y), (c, z) = operand(), operand(), operand()
    close(paddle.lerp(x, y, z), a + widen(c) * (widen(b) - a))
    close(paddle.where(x > y, z, 0.5), np.where(a > b, c, 0.5))


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16", "int64", "int8", "uint8"])
def test_large_operands_of_other_dtypes(dtype):
    a, b = noise(301, 203, dtype=dtype), noise(203, dtype=dtype)
    x, y, tolerance = laid_out(a, (1, 0)), T(b), 1e-2 if "16" in dtype else 1e-12
    close(x * y, widen(a) * widen(b), tolerance)
    close(paddle.maximum(x, y), np.maximum(widen(a), widen(b)), 0)
    close((x < y) | (x == 3), (a < b) | (a == 3), 0)
    close(x.astype("float32"), a.astype("float32"), 0)
    close(x.clone(), widen(a), 0)
    close(T(a).flip([0, 1]), widen(a)[::-1, ::-1], 0)
    close(x.sum(0), widen(a).sum(0), tolerance)
    close(x.min(1), widen(a).min(1), 0)


@quick
@given(st.sampled_from([(5000, 3), (3, 5000), (130, 7, 1100), (2, 33, 5, 9)]), st.data())
def test_reductions_and_copies_take_any_layout(shape, data):
    array, axes = noise(*shape), data.draw(st.sets(st.sampled_from(range(len(shape))), min_size=1))
    x = laid_out(array, data.draw(st.permutations(range(len(shape)))))
    for name in ("sum", "mean", "max", "min"):
        close(getattr(x, name)(list(axes)), getattr(widen(array), name)(tuple(axes)), 1e-4)
    axis = min(axes)
    close(x.cumsum(axis), widen(array).cumsum(axis))
    close(paddle.concat([x, x * 2], axis), np.concatenate([array, array * 2], axis), 0)
    close(paddle.stack([x, x * 2], axis + 1), np.stack([array, array * 2], axis + 1), 0)
    close(softmax(x, axis), special.softmax(widen(array), axis))
    close(log_softmax(x, axis), special.log_softmax(widen(array), axis))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("function", [softmax, log_softmax])
def test_softmax_gradients(function, axis):
    agrees_with_float64(lambda x: function(x, axis), [noise(37, 45)])


def test_a_long_float32_sum_stays_accurate():
    close(paddle.full([20_000_000], 0.1).sum(), 2_000_000.03, 2e-6)


@quick
@given(
    *[st.sampled_from([1, 2, 3, 5, 13, 64, 150, 530])] * 3,
    st.booleans(),
    st.booleans(),
    st.sampled_from(["float32", "float64"]),
)
def test_products(m, n, k, flip_a, flip_b, dtype):
    a, b, c = noise(2, m, k, dtype=dtype), noise(k, n, dtype=dtype), noise(n, dtype=dtype)
    x, y = (
        laid_out(a, (0, 2, 1) if flip_a else (0, 1, 2)),
        laid_out(b, (1, 0) if flip_b else (0, 1)),
    )
    want = widen(a) @ widen(b)
    close(linear(x, y, T(c)), want + c)
    close(paddle.matmul(x, y.unsqueeze([0, 1])), want[None])
    close(paddle.matmul(x[0, ::-1, ::-1], y[::-1, ::-1]), want[0, ::-1, ::-1])


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_gather_and_scatter(axis, dtype):
    array = noise(30, 5, 300, dtype=dtype)
    size, x = array.shape[axis], laid_out(array, (2, 0, 1))
    index = np.random.default_rng(0).integers(-size, size, array.shape)
    close(paddle.take_along_axis(x, T(index), axis), np.take_along_axis(array, index, axis), 0)
    close(paddle.gather(x, T(index[0, 0]), axis), array.take(index[0, 0], axis), 0)
    want, places = widen(array).copy(), list(np.indices(array.shape))
    places[axis] = index
    np.add.at(want, tuple(places), array)
    close(paddle.scatter_add(x, axis, T(index), x), want)
    for bad in (size, -size - 1, 2**62, -(2**63)):
        index[-1, -1, -1] = bad
        with pytest.raises(IndexError, match=f"take_along_axis: index {bad} is out of range"):
            paddle.take_along_axis(x, T(index), axis)
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            paddle.put_along_axis(x, T(index), x, axis)
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            paddle.gather(x, T(index[-1, -1]), axis)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_bad_index_is_worded_by_the_function_that_was_called(dtype):
    x, index = paddle.zeros([2, 3], dtype), paddle.to_tensor([[0, 1, 7]] * 2)
    plain = "index 7 is out of range for axis 1 of size 3"
    for call in (
        lambda: paddle.scatter_add(x, 1, index, x),
        lambda: paddle.scatter(x, 1, index, x),
        lambda: paddle.scatter_reduce(x, 1, index, x, "mean"),
        lambda: paddle.put_along_axis(x, index, x, 1, broadcast=False),
    ):
        with pytest.raises(RuntimeError, match=f"^one of element .* out of bounds: {plain}"):
            call()
    with pytest.raises(IndexError, match=f"^put_along_axis: {plain}"):
        paddle.put_along_axis(x, index, x, 1)
    with pytest.raises(RuntimeError, match=plain):
        paddle.jit.to_static(lambda x, i: paddle.scatter_add(x, 1, i, x), full_graph=True)(x, index)


pairs = lambda low, high: st.tuples(st.integers(low, high), st.integers(low, high))  # noqa: E731
CHANNELS = [(3, 20, 1), (40, 7, 1), (6, 9, 3), (37, 37, 37), (4, 8, 4), (300, 130, 1)]


@quick
@given(st.sampled_from(CHANNELS), pairs(1, 4), pairs(1, 3), pairs(0, 3), pairs(1, 2), st.booleans())
def test_convolutions(channels, window, stride, padding, dilation, transposed):
    inputs, outputs, groups = channels
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    first, second = (inputs, outputs) if transposed else (outputs, inputs)
    arrays = noise(2, inputs, 9, 8), noise(first, second // groups, *window), noise(outputs)
    agrees_with_float64(
        lambda *xs: (conv2d_transpose if transposed else conv2d)(*xs, **options), arrays
    )


@quick
@given(
    st.sampled_from([*CHANNELS[:5], (5, 5, 5)]), pairs(1, 5), pairs(1, 2), pairs(0, 3), pairs(1, 2)
)
def test_convolutions_of_wide_images(channels, window, stride, padding, dilation):
    inputs, outputs, groups = channels
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    arrays = noise(1, inputs, 9, 203), noise(outputs, inputs // groups, *window), noise(outputs)
    agrees_with_float64(lambda *xs: conv2d(*xs, **options), arrays)


@pytest.mark.parametrize("outputs", [64, 35, 530])
@pytest.mark.parametrize("shape, padding", [((3, 32, 18, 15), 1), ((2, 43, 70, 21), [0, 3, 2, 0])])
def test_winograd_sizes(shape, padding, outputs):
    arrays = noise(*shape), noise(outputs, shape[1], 3, 3), noise(outputs)
    agrees_with_float64(lambda *xs: conv2d(*xs, padding=padding), arrays, 5e-5)


@pytest.mark.parametrize("name", ["conv2d", "conv2d_transpose"])
def test_whole_weights_count_exactly(name):
    mask = (noise(1, 32, 32, 32) > 0).astype("float32")
    mask[..., 9:22, 9:22] = 0
    convolve = getattr(paddle.nn.functional, name)
    counts = convolve(T(mask), paddle.ones([32, 32, 3, 3]), padding=1).numpy()
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(mask.sum((0, 1)), 1), (3, 3))
    assert (counts == windows.sum((2, 3))).all()


def test_packed_weights_follow_every_kind_of_change():
    x, weight = T(noise(1, 4, 6, 6)), T(noise(5, 4, 3, 3))
    changes = [
        lambda: weight.scale_(2.0),
        lambda: weight[1].add_(T(1.0)),
        lambda: weight.detach().zero_(),
        lambda: weight.set_value(noise(5, 4, 3, 3)),
        lambda: np.from_dlpack(weight).fill(3),
    ]
    for change in changes:
        conv2d(x, weight)
        change()
        close(conv2d(x, weight), conv2d(x.astype("float64"), weight.astype("float64")).numpy())


@quick
@given(st.sampled_from([3, 16, 45]), pairs(2, 4), pairs(1, 3), pairs(0, 1), st.booleans())
def test_max_pooling(channels, window, stride, padding, ceil_mode):
    ties = noise(2, channels, 9, 8).round()
    agrees_with_float64(
        lambda x: max_pool2d(x, window, stride, padding, ceil_mode=ceil_mode), [ties]
    )


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_normalisation(order):
    def moved(x):
        return x.transpose(order).clone().transpose(np.argsort(order).tolist())

    def by_batch(x, weight, bias):
        running = paddle.zeros([18], x.dtype), paddle.ones([18], x.dtype)
        return batch_norm(moved(x), *running, weight, bias, training=True)

    arrays = noise(5, 18, 9, 18) + 3, noise(18), noise(18) * 2
    agrees_with_float64(by_batch, arrays)
    agrees_with_float64(lambda x, *affine: layer_norm(moved(x), 18, *affine), arrays)
    agrees_with_float64(lambda x, *affine: group_norm(moved(x), 3, 1e-5, *affine), arrays)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_in_blocks(causal):
    arrays = [noise(2, 700, 3, 8) * factor for factor in (1, 0.5, -1)]
    mask = noise(2, 1, 1, 700)

    def plain(q, k, v):
        hidden = np.triu(np.full([700, 700], -np.inf), 1) if causal else 0
        scores = paddle.matmul(q.transpose(1, 2), k.transpose(1, 2), transpose_y=True) / 8**0.5
        weights = softmax(scores + T(mask + hidden, q.dtype))
        return (weights @ v.transpose(1, 2)).transpose(1, 2)

    def either(q, k, v):
        if q.dtype == paddle.float64:
            return plain(q, k, v)
        return scaled_dot_product_attention(q, k, v, T(mask), is_causal=causal)

    agrees_with_float64(either, arrays)


def test_results_that_go_past_the_cache():
    a, b = noise(2_900, 1_003), noise(1_003)
    close(T(a) * T(a) + T(b), widen(a) ** 2 + b)
    close(paddle.maximum(T(a)[:, 1:], T(a)[:, :-1]), np.maximum(a[:, 1:], a[:, :-1]), 0)


@quick
@given(
    *[st.sampled_from([4, 7, 130, 200])] * 2,
    st.sampled_from([3, 16, 72]),
    st.booleans(),
    st.booleans(),
)
def test_fused_attention(length, keys, size, causal, masked):
    q, k, v = noise(2, length, 2, size), noise(2, keys, 2, size) * 2, noise(2, keys, 2, size + 1)
    mask = noise(2, 1, length, keys) > (-1 if masked else -9)
    mask[0, 0, 1] = not masked
    allowed = mask & (np.tri(length, keys, dtype=bool) | (not causal))
    scores = np.einsum("bqhd,bkhd->bhqk", widen(q), k) / size**0.5
    weights = special.softmax(np.where(allowed, scores, -1e9), -1) * allowed
    got = scaled_dot_product_attention(T(q), T(k), T(v), T(mask) if masked else None, 0.0, causal)
    close(got, np.einsum("bhqk,bkhd->bqhd", weights, v))


@settings(quick, max_examples=40)
@given(*[st.sampled_from([1, 7, 101])] * 2, st.sampled_from([16, 48, 64]), *[st.booleans()] * 2)
def test_fused_attention_gradient(length, keys, size, causal, masked):
    arrays = noise(2, length, 2, size), noise(2, keys, 2, size), noise(2, keys, 2, size)[::-1]
    mask = noise(2, 1, length, keys) > -1
    mask[0, 0, 0] = False

    def function(q, k, v):
        y = scaled_dot_product_attention(q, k, v, T(mask) if masked else None, 0.0, causal)
        return y + 0.1 * (q + k[:, :1])  # so that no gradient is all rounding

    agrees_with_float64(function, arrays)


def test_a_recurrent_weight_that_is_packed_once():
    lstm = paddle.nn.LSTM(8, 100)

    def outputs(x):
        return lstm.to(dtype=x.dtype)(x)[0]

    agrees_with_float64(outputs, [noise(7, 3, 8)])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8"])
@pytest.mark.parametrize("widths", [(16, 16), (3, 40, 1, 9), (600, 5000)])
def test_images_are_joined_by_channels(dtype, widths):
    side = 3 if widths[0] > 100 else 47
    images = [noise(2, width, side, side + 1, dtype=dtype) + at for at, width in enumerate(widths)]
    joined = paddle.concat([laid_out(x, (0, 2, 3, 1)) for x in images], 1)
    np.testing.assert_array_equal(joined, np.concatenate(images, 1))


@pytest.mark.parametrize(("channels", "times"), [(2, 2), (5, 3), (24, 2), (3, 7), (3, 8)])
def test_depthwise_convolution_with_a_multiplier(channels, times):
    def convolve(x, weight, bias):
        return paddle.nn.functional.conv2d(x, weight, bias, (1, 2), 1, groups=channels)

    outputs = channels * times
    agrees_with_float64(
        convolve, [noise(2, channels, 9, 21), noise(outputs, 1, 2, 3), noise(outputs)]
    )


def crowded_boxes(count):
    """Some are empty or inside out, and some repeat."""
    corners = np.round(noise(count, 2) * 6)
    boxes = np.hstack([corners, corners + np.round(8 + noise(2, count).T * 5)])
    return np.vstack([boxes, boxes[:3]])


@pytest.mark.skipif(not runtime.is_available(), reason="nothing is generated")
@pytest.mark.parametrize("count", [0, 1, 14, 700])
@pytest.mark.parametrize(("extra", "eta"), [(0.0, 1), (1.0, 0.9)])
def test_suppression_keeps_the_boxes_that_its_reference_does(count, extra, eta):
    boxes = crowded_boxes(count)
    order = np.random.default_rng(0).permutation(len(boxes))
    for threshold in (-1, 0, 0.25, 0.75):
        given = boxes, order, threshold, extra, eta
        np.testing.assert_array_equal(suppression.suppress(*given), nms.suppress(*given))
    for sigma in (None, 2.0) if count else ():
        given = boxes, order, extra, sigma
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(suppression.decays(*given), nms.decays(*given), 1e-6)


def test_a_large_served_weight_is_transformed_at_each_call(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "MAX_TRANSFORMED", 0)
    layer, x = paddle.nn.Conv2D(130, 141, 3, padding=1), noise(1, 130, 28, 30)
    paddle.jit.save(layer, tmp_path / "net", [paddle.static.InputSpec(x.shape)])
    predictor = paddle.inference.create_predictor(paddle.inference.Config(tmp_path, "net"))
    want = layer.astype("float64")(T(x, "float64")).numpy()
    for _ in range(10):
        close(predictor.run([T(x)])[0], want, 1e-4)
