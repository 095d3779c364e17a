"""Each pass does its work, and the graph still gives what float64 eager mode does."""

import numpy as np
import pytest

import paddle
from oarlock.compiler.plan import Plan
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.cpu import runtime
from oarlock.ir.tracer import Tracer
from paddle.static.specs import InputSpec, symbolic

F = paddle.nn.functional
pytestmark = pytest.mark.skipif(not runtime.is_available(), reason="nothing is generated")


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def kernels(function, *arrays, unknown=()):
    """The names of a plan's kernels. `function` also gets a way to make constants."""
    tracer = Tracer()
    shapes = [[None if at in unknown else n for at, n in enumerate(a.shape)] for a in arrays]
    with within(tracer, grad_enabled=False):
        inputs = [tracer.input(symbolic(InputSpec(shape))) for shape in shapes]
        results = function(*inputs, lambda *shape: paddle.to_tensor(noise(*shape)))
        tracer.graph.outputs = [y._data for y in results]
    plan = Plan(tracer.graph)
    wide = [paddle.to_tensor(a, "float64") for a in arrays]
    want = function(*wide, lambda *shape: paddle.to_tensor(noise(*shape), "float64"))
    for _ in range(2):  # to choose kernels, and to reuse them
        found = plan([arrays[tracer.graph.inputs.index(value)] for value in plan.inputs])
        for got, expected in zip(found, want, strict=True):
            assert Spec.of(got).dtype is paddle.float32
            np.testing.assert_allclose(got, expected, 0, 1e-4 * expected.abs().max().item())
    return [node.op.name for node in plan.graph.nodes if node.op.name not in ("constant", "forbid")]


def test_constants_repeats_dead_code_and_idle_views_go():
    def f(x, constant):
        paddle.cumsum(x)
        same = x.reshape([-1]).reshape([3, 4]).T.T.clone()
        return [paddle.sort(x) @ (constant(4, 4) @ constant(4, 2)), paddle.sort(same)]

    assert kernels(f, noise(3, 4)) == ["sort", "matmul"]


def test_equal_looking_numbers_are_not_shared():
    def f(x, constant):
        return [paddle.copysign(x, x * 0.0), paddle.copysign(x, x * -0.0)]

    assert kernels(f, noise(3)).count("multiply") == 2


def test_batch_norm_and_scales_fold_into_a_convolution():
    def f(x, constant):
        y = F.conv2d(x, constant(6, 3, 3, 3)) + constant(1, 6, 1, 1)
        y = F.batch_norm(y, constant(6), constant(6) ** 2 + 0.5, constant(6), constant(6))
        return [2 - y * constant(1) / 3]

    assert kernels(f, noise(2, 3, 7, 7), unknown=(0, 2, 3)) == ["conv"]


@pytest.mark.parametrize(
    "step", [lambda y, c: y * y, lambda y, c: 1 / (y + 99), lambda y, c: y * c(5)]
)
def test_what_is_not_a_scale_of_channels_does_not_fold(step):
    def f(x, constant):
        return [step(F.conv2d(x, constant(5, 3, 3, 3)), constant)]

    assert kernels(f, noise(2, 3, 7, 7)) != ["conv"]


def test_a_loop_ends_where_something_else_reads_it():
    def f(x, y, constant):
        a = paddle.tanh(x * y + 1)
        b = a - paddle.sort(a)
        return [b * a + x, b]

    assert kernels(f, noise(5, 9), noise(9)) == [
        "multiply+add+tanh",
        "sort",
        "subtract+multiply+add",
    ]


def test_a_long_chain_is_cut_into_loops():
    def f(x, constant):
        for step in range(100):
            x = x + paddle.sin(x) * (0.01 * (step % 3))
        return [x]

    assert 2 <= len(kernels(f, noise(40))) <= 10


def test_a_sum_takes_in_its_loop():
    def f(x, y, constant):
        return [((x - y) * (x - y) * 0.5).mean([0, 2]), (x * y).sum()]

    assert kernels(f, noise(70, 30, 67), noise(30, 1)).count("fused_sum") == 2


@pytest.mark.parametrize("flipped", [False, True])
def test_written_out_attention_is_one_kernel(flipped):
    def f(q, k, v, constant):
        scores = paddle.matmul(q, k, transpose_y=True) if flipped else q @ k.mT
        return [F.softmax(scores / 4, -1) @ v]

    assert kernels(f, *noise(3, 2, 3, 20, 8))[-1] == "attention"


def test_an_image_with_two_readers_is_laid_out_once():
    def f(x, constant):
        return [F.conv2d(x, constant(4, 8, 1, 1)), F.max_pool2d(x, 2)]

    assert kernels(f, noise(1, 8, 6, 6)) == ["channels_last", "conv", "max_pool"]


CONVOLUTIONS = {
    "shallow": (F.conv2d, (20, 3, 3, 3), 3, {"stride": 2, "padding": 1}),
    "pointwise": (F.conv2d, (24, 40, 1, 1), 40, {}),
    "grouped": (F.conv2d, (9, 2, 3, 2), 6, {"groups": 3, "dilation": 2}),
    "deep": (F.conv2d, (300, 130, 3, 3), 130, {"stride": 3}),
    "deep groups": (F.conv2d, (40, 130, 3, 3), 260, {"stride": 3, "groups": 2}),
    "depthwise": (F.conv2d, (37, 1, 5, 5), 37, {"groups": 37, "padding": 2}),
    "small winograd": (F.conv2d, (27, 43, 3, 3), 43, {"padding": 1}),
    "large winograd": (F.conv2d, (150, 120, 3, 3), 120, {}),
    "tiled transpose": (F.conv2d_transpose, (5, 3, 2, 3), 5, {"stride": (2, 3)}),
    "one channel": (F.conv2d_transpose, (5, 1, 2, 2), 5, {"stride": 2}),
    "transpose": (F.conv2d_transpose, (5, 7, 3, 3), 5, {"stride": 2}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_epilogues_of_convolutions(name):
    convolve, weight, channels, options = CONVOLUTIONS[name]

    def f(x, w, constant):
        y = convolve(x, w, **options)
        scale, skip = constant(y.shape[1], 1, 1), constant(*y.shape)
        return [F.hardswish(y * scale + skip * constant(1)) * 0.5, y]

    (kernel,) = kernels(f, noise(2, channels, 23, 42), noise(*weight))
    assert kernel.startswith("conv") and "hardswish" in kernel


@pytest.mark.parametrize(
    "shapes", [(2, 30, 7), (50, 300, 270), (3, 2, 9, 5), (4, 17, 20, 33)], ids=str
)
@pytest.mark.parametrize("side", ["column", "row", "whole"])
def test_epilogues_of_products(shapes, side):
    *batch, m, k, n = shapes

    def f(a, b, constant):
        other = constant(*{"column": [n], "row": [m, 1], "whole": [*batch, m, n]}[side])
        return [F.gelu(a @ b - other)]

    assert kernels(f, noise(*batch, m, k), noise(*batch[1:], k, n)) == ["matmul+subtract+gelu"]


def test_unknown_sizes_that_turn_out_to_broadcast():
    def f(x, y, constant):
        return [F.relu(paddle.tanh(x @ constant(4, 4)) + y)]

    assert len(kernels(f, noise(1, 4), noise(6, 4), unknown=(0,))) == 1
