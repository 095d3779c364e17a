"""Kernels at sizes that take several tiles, teams and parts, beside the CPU in float64."""

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.nn import functional as F

TOLERANCE = {"float64": 1e-9, "float32": 2e-4, "bfloat16": 5e-2, "float16": 1e-2}


def check(function, *shapes, dtype="float32"):
    """Its result, and the gradient of each operand."""
    rng = np.random.default_rng(0)
    arrays = [paddle.to_tensor(rng.normal(size=s), dtype, "cpu").double().numpy() for s in shapes]

    def on(place, dtype):
        with paddle.device(place):
            paddle.seed(0)
            xs = [paddle.to_tensor(a, dtype, stop_gradient=False) for a in arrays]
            y = function(*xs)
            weights = np.cos(np.arange(y.numel().item())).reshape(y.shape)
            found = [y, *paddle.grad(y, xs, paddle.to_tensor(weights, dtype))]
            assert {(x.place.label[:3], x.dtype) for x in found} == {(place, xs[0].dtype)}
            return [x.double().numpy() for x in found]

    for got, want in zip(on("gpu", dtype), on("cpu", "float64"), strict=True):
        np.testing.assert_allclose(got, want, atol=TOLERANCE[dtype] * max(1, abs(want).max()))


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"dropout_p": 0.3}], ids=str)
def test_attention_over_several_tiles(options, dtype):
    def attend(*xs):
        return F.scaled_dot_product_attention(*xs, **options)

    check(attend, (1, 70, 2, 20), (1, 131, 1, 20), (1, 131, 1, 9), dtype=dtype)


@pytest.mark.parametrize("dropout", [0, 0.5])
def test_attention_with_wide_heads_and_a_bias(dropout):
    def attend(q, k, v, bias):
        hidden = paddle.arange(5).unsqueeze(1) == 2  # this query sees no key
        mask = paddle.where(hidden, -np.inf, bias)
        return F.scaled_dot_product_attention(q, k, v, mask, dropout)

    check(attend, (2, 5, 1, 140), (2, 66, 1, 140), (2, 66, 1, 135), (5, 66))


@pytest.mark.parametrize("softmax", [F.softmax, F.log_softmax])
@pytest.mark.parametrize(
    ("shape", "axis"), [((300, 5), 1), ((11, 70), 1), ((2, 1500), 1), ((200, 37), 0)], ids=str
)
def test_softmax_with_each_kind_of_team(softmax, shape, axis):
    check(lambda x: softmax(x * 30, axis), shape)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((3, 5, 7, 7), "NCHW"), ((3, 2, 120, 101), "NCHW"), ((2, 50, 45, 33), "NHWC")],
    ids=str,
)
def test_batch_norm(shape, layout):
    def normalize(x, weight, bias):
        moments = paddle.zeros_like(bias), paddle.ones_like(bias)
        return F.batch_norm(x + 50, *moments, weight, bias, True, data_format=layout)

    channels = (shape[layout.index("C")],)
    check(normalize, shape, channels, channels)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [(150, 40), (2, 40_000)], ids=str)
def test_other_norms(shape, dtype):
    size = shape[1:]
    check(lambda x, w, b: F.layer_norm(x, size, w, b), shape, size, size, dtype=dtype)
    check(lambda x, w: F.rms_norm(x, size, w)[0], shape, size, dtype=dtype)
    check(lambda x, w: F.group_norm(x.reshape([2, 4, -1]), 2, weight=w), shape, (4,), dtype=dtype)


@pytest.mark.parametrize(
    ("channels", "outputs", "window", "options"),
    [
        (6, 12, 3, {"groups": 6, "padding": 1, "stride": 2}),
        (6, 4, 2, {"groups": 2, "dilation": 2}),
        (10, 4, 3, {"groups": 2, "padding": [2, 0, 0, 1], "stride": [1, 3]}),
        (3, 200, 1, {}),
        (3, 5, 1, {"stride": 2}),
    ],
    ids=str,
)
def test_convolutions(channels, outputs, window, options, monkeypatch):
    monkeypatch.setattr("oarlock.cuda.kernels.convolution.COLUMNS", 5000)
    weight = (outputs, channels // options.get("groups", 1), window, window)
    check(lambda *xs: F.conv2d(*xs, **options), (3, channels, 13, 12), weight, (outputs,))


@pytest.mark.parametrize("targets", [7, 100_000])
def test_the_last_of_many_writes_wins(targets):
    rng = np.random.default_rng(0)
    rows = rng.choice(rng.integers(-targets, targets, 50), 300)
    want, values = np.zeros((2, targets, 3), "float32"), rng.normal(size=(2, 300, 3))
    x = paddle.to_tensor(want)
    x[:, paddle.to_tensor(rows)] = paddle.to_tensor(values, "float32")
    for at, row in enumerate(rows):
        want[:, row] = values[:, at]
    np.testing.assert_array_equal(x.numpy(), want)


def test_one_step_for_parameters_of_many_chunks_and_kinds():
    def trained(place):
        with paddle.device(place):
            paddle.seed(0)
            kinds = [([9000], "float32"), ([3, 5], "bfloat16"), ([0], "float32"), ([], "float32")]
            params = [nn.Parameter(paddle.rand(shape).astype(dtype)) for shape, dtype in kinds * 2]
            clip = nn.ClipGradByGlobalNorm(1.0)
            opt = paddle.optimizer.AdamW(
                0.1, parameters=params, grad_clip=clip, multi_precision=True
            )
            for _ in range(3):
                sum(x.square().sum().astype("float32") for x in params).backward()
                opt.step(), opt.clear_grad()
            return [x.astype("float32").numpy() for x in params]

    for got, want in zip(trained("gpu"), trained("cpu"), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4)


def test_a_graph_updates_all_running_statistics():
    def statistics(place):
        with paddle.device(place):
            paddle.seed(0)
            model = nn.Sequential(*[nn.BatchNorm1D(3, momentum=n / 4) for n in range(4)])
            compiled = paddle.jit.to_static(model, full_graph=True)
            for _ in range(2):
                compiled(paddle.rand([5, 3]))
            return [x.numpy() for x in model.state_dict().values()]

    np.testing.assert_allclose(statistics("gpu"), statistics("cpu"), atol=1e-5)
