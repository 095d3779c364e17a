"""Calls that Paddle 3.3 takes although its docs do not show them. Each was put to Paddle itself."""

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle import to_tensor as t
from paddle.nn import functional as F

X = np.arange(6, dtype="float32").reshape(2, 3)
IMAGE = np.arange(18, dtype="float32").reshape(1, 2, 3, 3)
EYE = np.eye(2, dtype="float32").reshape(2, 2, 1, 1)  # a convolution that changes nothing
BIAS = np.float32([1, 2])
SHIFTED = IMAGE + BIAS[:, None, None]
WINDOWS = np.float32([[[1, 2], [7, 5]]])

FORMS = {
    # PyTorch's orders and keywords.
    "sum keepdim": (lambda x: x.sum(0, True, "float64"), np.float64([[3, 5, 7]])),
    "sum keepdim, dtype=": (lambda x: x.sum(0, False, dtype="int32"), np.int32([3, 5, 7])),
    "lp_pool ceil_mode": (lambda x: F.lp_pool1d(x[None], 1, 2, 2, True), WINDOWS),
    "LPPool ceil_mode": (lambda x: nn.LPPool1D(1, 2, 2, True)(input=x[None]), WINDOWS),
    "lambd": (lambda x: nn.Hardshrink(lambd=3.5)(input=x), X * (X > 3.5)),
    "target": (lambda x: nn.HuberLoss("sum")(x, target=x * 0), np.float32(12.5)),
    "x1, x2": (lambda x: nn.PairwiseDistance(1, eps=0)(x1=x, x2=x * 0), X.sum(1)),
    "memory_format": (lambda x: x.T.contiguous(memory_format=None).clone(memory_format=None), X.T),
    "other": (lambda x: paddle.zeros([2, 3]).copy_(other=x, non_blocking=True), X),
    "NumPy axes": (lambda x: x.transpose(np.int64(0), np.int64(1)), X.T),
    # Numbers.
    "float k": (lambda x: x.topk(2.5)[0], X[:, :0:-1]),
    "float axis": (lambda x: paddle.concat([x, x], 1.0).argmax(1.0), np.int64([2, 2])),
    "float count": (lambda x: paddle.linspace(0, 1, 7 / 2), np.float32([0, 0.5, 1])),
    "float bound": (lambda x: paddle.arange(2.5, dtype="int64"), np.int64([0, 1])),
    "float tensor": (lambda x: x.sum(t(1.0)).tile([t(2.0)]), np.float32([3, 12, 3, 12])),
    "array of one": (lambda x: x.cumsum(np.array([1])), X.cumsum(1)),
    "shape in a column": (lambda x: x.reshape(t([[3], [2]])), X.reshape(3, 2)),
    "text": (lambda x: x.clip("1e0", "4"), X.clip(1, 4)),
    "NumPy padding": (lambda x: nn.Pad1D(np.int64(1))(x[None])[0], np.pad(X, [(0, 0), (1, 1)])),
    "None": (lambda x: paddle.stack([x], None), X[None]),
    "capital dtype": (lambda x: x.cast("INT32"), X.astype("int32")),
    # Tensors.
    "short perm": (lambda x: x[None].transpose([1, 0]), X[:, None]),
    "short dims": (lambda x: x[None].permute([1, 0]), X[:, None]),
    "arrays": (lambda x: paddle.vstack([X, x]), np.vstack([X, X])),
    "bias of one": (lambda x: F.conv2d(t(IMAGE), t(EYE), x[0, 1:2]), IMAGE + 1),
    "bias in a row": (lambda x: F.conv2d(t(IMAGE), t(EYE), x[:1, 1:]), SHIFTED),
    "bias of 3 axes": (lambda x: F.conv2d(t(IMAGE), t(EYE), x[0, 1:, None, None]), SHIFTED),
    "bias of 4 axes": (lambda x: F.conv2d(t(IMAGE), t(EYE), x[:1, 1:, None, None]), SHIFTED),
    "transposed bias": (lambda x: F.conv2d_transpose(t(IMAGE), t(EYE), x[0, 1]), IMAGE + 1),
    "prior of one": (lambda x: F.label_smooth(x, t([2.0]), 0.5), X / 2 + 1),
    "masked_scatter": (
        lambda x: x[1, :2].masked_scatter(t([[True, False], [False, True]]), x[0]),
        np.float32([[0, 4], [3, 1]]),
    ),
    "bool labels": (lambda x: F.cross_entropy(x, t([True, False])), np.float32(1.907606)),
    "wide weights": (
        lambda x: F.cross_entropy(x, t([1, 0]), t(np.arange(1.0, 4)), reduction="sum"),
        np.float64(5.222818),
    ),
}


@pytest.mark.parametrize("mode", ["eager", "recorded", "traced"])
@pytest.mark.parametrize("form", FORMS)
def test_form(form, mode):
    call, want = FORMS[form]
    if mode != "eager":
        whole = paddle.jit.not_to_static(call)
        call = paddle.jit.to_static(lambda x: whole(x), full_graph=mode == "traced")
    np.testing.assert_allclose(call(t(X)).numpy(), want, 1e-6, strict=True)


def test_a_bias_that_broadcasts_gets_its_gradient():
    bias = t([1.0], stop_gradient=False)
    F.conv2d(t(IMAGE), t(EYE), bias).sum().backward()
    assert bias.grad.tolist() == [IMAGE.size]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x: x[None].transpose([0, 2]), "each of the 3 axes"),
        (lambda x: x.reshape([3.0, 2.0]), "must be an integer"),
        (lambda x: F.conv2d(t(IMAGE), t(EYE), x[0]), "bias must have shape"),
        (lambda x: x[:1, :2].masked_scatter_(x[:, :2] > 9, x), "does not fit in place"),
        (lambda x: paddle.metric.accuracy(x[0], t([[0]])), "rows, classes"),
        (lambda x: nn.PixelShuffle(2, "CHWN"), "data_format"),
    ],
)
def test_what_would_mislead_is_still_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(t(X))


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "argmax", "argmin", "diagonal"])
def test_out(name):
    out = paddle.zeros([0])
    assert getattr(paddle, name)(t(X), out=out) is out
    np.testing.assert_array_equal(out.numpy(), getattr(np, name)(X), strict=True)


def test_a_float_tensor_as_a_python_index():
    assert list(range(t(2.0))) == [0, 1]


def test_an_empty_tensor_takes_the_dtype_that_is_copied_in():
    assert paddle.Tensor().copy_(t([1, 2]), True).dtype == paddle.int64
    assert paddle.increment(paddle.zeros([0])).shape == [0]


def test_layers_take_torch_arguments():
    net = nn.ModuleList(modules=[nn.Linear(1, 1)])
    net.append(module=nn.Embedding(3, 2, padding_idx=-1))
    assert net.parameters(recurse=False) == [] and net[1].padding_idx == -1
    assert net[1].weight[2].tolist() == [0, 0]
    state = net[0].state_dict({}, "head.")
    assert list(state) == ["head.weight", "head.bias"] and state["head.bias"].stop_gradient
    assert net[0].state_dict({}, "", True)["bias"] is net[0].state_dict()["bias"] is net[0].bias


def test_a_subclass_of_the_base_of_convolutions():
    conv = nn.layer.conv._ConvNd(2, 4, 3, False, 2, stride=2)
    assert (conv.weight.shape, conv._stride) == ([4, 2, 3, 3], [2, 2])


def test_the_gradient_of_a_number_may_have_shape_one():
    w = t([1.0, 2.0], stop_gradient=False)
    assert paddle.grad(w.sum(), w, t([2.0]))[0].tolist() == [2, 2]


def test_a_number_is_added_to_a_list_of_shape_one():
    number = t(1.0, stop_gradient=False)
    total = paddle.add_n([number, t([2.0]), number])
    total.backward()
    assert total.tolist() == [4] and number.grad.item() == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda whole, real: nn.Conv2D(whole(2), whole(4), whole(3), groups=whole(2)),
        lambda whole, real: nn.Conv2DTranspose(whole(2), whole(4), whole(3), whole(2)),
        lambda whole, real: nn.BatchNorm2D(whole(2), real(0.5), real(0.25)),
        lambda whole, real: nn.Dropout(real(0.25)),
        lambda whole, real: nn.Dropout2D(real(0.25)),
        lambda whole, real: nn.AlphaDropout(real(0.25)),
    ],
)
def test_layers_take_numpys_numbers(make):
    def results(whole, real):
        paddle.seed(0)
        layer = make(whole, real)
        return [layer(t(IMAGE)), *layer.state_dict().values()]

    for got, want in zip(results(np.int64, np.float32), results(int, float), strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-6, strict=True)
