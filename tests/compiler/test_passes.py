"""Each pass does its work, and the graph still gives what float64 eager mode does."""

import numpy as np
import pytest

import paddle
from oarlock.compiler.control import cond, while_loop
from oarlock.compiler.effects import when_run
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

    assert kernels(f, noise(3)) == ["multiply+copysign"] * 2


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

    assert kernels(f, *noise(3, 2, 3, 20, 8))[-1] == "plain_attention"


def test_a_scale_that_gives_the_queries_their_batch_axis():
    def f(q, k, v, constant):
        return [F.softmax((q * constant(1, 1, 1, 1)) @ k.mT) @ v]

    assert kernels(f, noise(3, 20, 8), *noise(2, 1, 3, 20, 8))[-1] == "plain_attention"


def windows(scores, mask):
    return (scores.reshape([-1, 2, *scores.shape[1:]]) + mask).reshape(scores.shape)


BIASED = {
    "a table": lambda s, m, c: s + c(3, 20, 20),
    "a padding mask first": lambda s, m, c: m[:, :1, :1] + s / 4,
    "two biases": lambda s, m, c: s * 0.3 + c(1, 3, 20, 20) + m,
    "a mask for each window": lambda s, m, c: windows(s + c(3, 20, 20), c(1, 2, 1, 20, 20)),
    "a bias for each query": lambda s, m, c: s + c(20, 1),
}


@pytest.mark.parametrize("unknown", [(), (0,)])
@pytest.mark.parametrize("name", BIASED)
def test_biased_attention_is_one_kernel(name, unknown):
    def f(q, k, v, mask, constant):
        weights = F.softmax(BIASED[name]((q * 0.5) @ k.mT, mask, constant))
        return [(weights @ v).transpose([0, 2, 1, 3]).flatten(2)]

    found = kernels(f, *noise(3, 4, 3, 20, 8), noise(4, 3, 20, 20), unknown=unknown)
    assert "plain_attention" in found or unknown  # each input has a batch size of its own

    def self_attention(x, mask, constant):
        return f(x, x + 1, x * x, mask, constant)

    assert "softmax" not in kernels(self_attention, noise(4, 3, 20, 8), noise(4, 3, 20, 20))


def test_a_query_that_sees_no_key_gets_nan_as_written():
    def f(q, constant):
        mask = paddle.log(paddle.tril(paddle.ones([9, 9], q.dtype), -1))
        y = F.softmax(q @ q.mT + mask) @ q
        return [paddle.where(paddle.isnan(y), 7.0, y)]

    assert "plain_attention" in kernels(f, noise(1, 2, 9, 4))


def conv(x, constant, *window, **options):
    outputs, groups = x.shape[1], options.get("groups", 1)
    weight = constant(outputs, x.shape[1] // groups, *window)
    return F.conv2d(x, weight, constant(outputs) * window[0], **options)


def normed(x, c):
    return F.batch_norm(x, c(6), c(6) ** 2 + 0.5, c(6) + 1, c(6))


ONE_CONVOLUTION = {
    "a block of RepVGG": lambda x, c: normed(x, c) + conv(x, c, 1, 1) + conv(x, c, 3, 3, padding=1),
    "depthwise with itself": lambda x, c: (x + conv(x, c, 5, 5, padding=2, groups=6)) * c(1) + 2,
    "groups with itself": lambda x, c: conv(x, c, 3, 3, padding=1, groups=2) + x * c(6, 1, 1),
    "strided": lambda x, c: conv(x, c, 3, 3, padding=1, stride=2) + conv(x, c, 1, 1, stride=2),
    "dilated": lambda x, c: conv(x, c, 1, 1) + conv(x, c, 3, 3, padding=2, dilation=2),
    "a cross, then a square": lambda x, c: (
        conv(x, c, 1, 3, padding=(0, 1))
        + conv(x, c, 3, 1, padding=(1, 0))
        + conv(x, c, 3, 3, padding=1)
    ),
    "padded first": lambda x, c: conv(F.pad(x, [0, 1, 2, 0]), c, 2, 2, padding=1),
    "cropped after": lambda x, c: conv(x, c, 3, 3, padding=2, stride=2)[:, :, 1:, 1:-1] * 3,
    "scaled first": lambda x, c: conv(x * c(6, 1, 1), c, 3, 3, padding=1, groups=3),
    "shifted first": lambda x, c: conv((x - 0.5) / c(6, 1, 1), c, 3, 2, groups=2),
}


@pytest.mark.parametrize("name", ONE_CONVOLUTION)
def test_what_folds_into_one_convolution(name):
    def f(x, constant):
        return [ONE_CONVOLUTION[name](x, constant)]

    assert kernels(f, noise(2, 6, 9, 8)) == ["conv"]
    assert kernels(f, noise(2, 6, 9, 8), unknown=(0, 2, 3)) == ["conv"] or "cropped" in name


LEFT_APART = {
    "a cross": lambda x, c: conv(x, c, 1, 3, padding=(0, 1)) + conv(x, c, 3, 1, padding=(1, 0)),
    "other groups": lambda x, c: conv(x, c, 1, 1) + conv(x, c, 1, 1, groups=2),
    "other dilations": lambda x, c: (
        conv(x, c, 3, 3, padding=1) + conv(x, c, 3, 3, padding=2, dilation=2)
    ),
    "other images": lambda x, c: conv(x, c, 1, 1) + conv(x * x, c, 1, 1),
    "a curved branch": lambda x, c: conv(x, c, 1, 1) + F.relu(x),
    "a result that broadcasts": lambda x, c: conv(x, c, 9, 8) + x,
    "padded with ones": lambda x, c: conv(F.pad(x, [1, 1, 1, 1], value=1.0), c, 3, 3),
    "padded channels": lambda x, c: conv(F.pad(x, [0, 0, 1, 1, 0, 0, 0, 0]), c, 3, 3),
    "zeros that win": lambda x, c: F.max_pool2d(F.pad(x, [0, 1, 0, 1]), 2, 1),
    "a crop of the image": lambda x, c: conv(x, c, 3, 3)[:, :, 1:],
    "every other row": lambda x, c: conv(x, c, 3, 3, padding=3)[:, :, ::2],
}


@pytest.mark.parametrize("name", LEFT_APART)
def test_what_is_more_than_one_convolution(name):
    found = kernels(lambda x, c: [LEFT_APART[name](x, c)], noise(2, 6, 9, 8))
    assert found not in (["conv"], ["max_pool"])


def test_a_crop_that_leaves_nothing_does_not_fold():
    def f(x, constant):
        return [paddle.concat([x, F.conv2d(x, constant(4, 4, 3, 1), padding=[2, 0])[:, :, 1:1]], 2)]

    assert "conv" in kernels(f, noise(1, 4, 1, 5))


def test_zeros_around_a_relu_fold_into_pooling():
    def f(x, constant):
        return [F.max_pool2d(F.pad(F.relu(x), [0, 1, 0, 1]), 2, 1)]

    assert kernels(f, noise(2, 6, 9, 8), unknown=(2, 3)) == ["relu", "max_pool"]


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


# Near misses: what only resembles a pass's pattern must be left alone, and stay right.

NOT_ATTENTION = {
    "softmax over the queries": lambda q, k, v, c: [F.softmax(q @ k.mT, 2) @ v],
    "softmax over the heads": lambda q, k, v, c: [F.softmax(q @ k.mT, 1) @ v],
    "weights transposed": lambda q, k, v, c: [paddle.matmul(F.softmax(q @ k.mT), v, True)],
    "values transposed": lambda q, k, v, c: [paddle.matmul(F.softmax(q @ k.mT), v, False, True)],
    "queries transposed": lambda q, k, v, c: [F.softmax(paddle.matmul(q, k, True)) @ v],
    "weights on the right": lambda q, k, v, c: [v @ F.softmax(q @ k.mT)],
    "weights read again": lambda q, k, v, c: [(w := F.softmax(q @ k.mT)) @ v, w],
    "scores read again": lambda q, k, v, c: [F.softmax(s := q @ k.mT) @ v, s],
    "scaled scores read again": lambda q, k, v, c: [F.softmax(s := q @ k.mT / 4) @ v, s],
    "scores shifted": lambda q, k, v, c: [F.softmax(paddle.scale(q @ k.mT, 0.5, 3.0)) @ v],
    "scores squashed": lambda q, k, v, c: [F.softmax(paddle.tanh(q @ k.mT)) @ v],
    "a scale for each key": lambda q, k, v, c: [F.softmax(q @ k.mT * c(8)) @ v],
    "a scale that is an input": lambda q, k, v, c: [F.softmax(q @ k.mT * v[0, 0, 0, 0]) @ v],
    "a size added": lambda q, k, v, c: [F.softmax(q @ k.mT + q._shape[0]) @ v],
    "a number first": lambda q, k, v, c: [F.softmax(1 - q @ k.mT) @ v],
    "sorted scores": lambda q, k, v, c: [F.softmax(paddle.sort(q @ k.mT)) @ v],
    "no product": lambda q, k, v, c: [F.softmax(q) @ v],
    "keys that heads share": lambda q, k, v, c: [F.softmax(q @ k[:, :1].mT) @ v],
    "values that a batch shares": lambda q, k, v, c: [F.softmax(q @ k.mT) @ v[0]],
    "heads regrouped": lambda q, k, v, c: [F.softmax((q @ k.mT)[:1].reshape([3, 1, 8, 8])) @ v[:1]],
    "rows regrouped": lambda q, k, v, c: [
        F.softmax(((q @ k.mT).reshape([2, 3, 4, 16]) + c(16)).reshape(q.shape)) @ v
    ],
    "five axes": lambda q, k, v, c: [F.softmax(q[None] @ k[None].mT, 3) @ v[None]],
    "float64": lambda q, k, v, c: [(F.softmax(q.double() @ k.double().mT) @ v.double()).float()],
}


@pytest.mark.parametrize("name", NOT_ATTENTION)
def test_what_is_not_attention(name):
    def f(q, k, v, constant):
        return NOT_ATTENTION[name](q, k, v.reshape(q.shape), constant)

    arrays = noise(3, 2, 3, 8, 8)
    assert "plain_attention" not in kernels(f, *arrays)
    if name == "a size added":
        assert "plain_attention" not in kernels(
            lambda x, c: NOT_ATTENTION[name](x, x, x, c), arrays[0], unknown=(0,)
        )


NOT_FOLDED = {
    "read again": lambda conv, x, w, c: [(y := conv(c(5, 3, 3, 3))) * 2, y],
    "weights that are inputs": lambda conv, x, w, c: [conv(w) * 2],
    "a scale that is an input": lambda conv, x, w, c: [conv(c(5, 3, 3, 3)) * w[0, 0, 0, 0]],
    "two convolutions": lambda conv, x, w, c: [conv(c(5, 3, 3, 3)) * conv(c(5, 3, 3, 3) + 1)],
    "whole numbers": lambda conv, x, w, c: [conv(c(5, 3, 3, 3).round()) * 0.3],
    "a shift of the padding": lambda conv, x, w, c: [F.conv2d(x + 1, c(5, 3, 3, 3), padding=1)],
    "a large shift": lambda conv, x, w, c: [F.conv2d(x - 127, c(5, 3, 3, 3))],
    "a larger result": lambda conv, x, w, c: [conv(c(5, 3, 3, 3)) + c(2, 1, 1, 1, 1)],
    "a scale for each image": lambda conv, x, w, c: [conv(c(5, 3, 3, 3)) * c(2, 1, 1, 1)],
    "a wider result": lambda conv, x, w, c: [(conv(c(5, 3, 3, 3)).double() * 2).float() + 1],
    "a curve": lambda conv, x, w, c: [paddle.tanh(conv(c(5, 3, 3, 3)))],
    "no elementwise op": lambda conv, x, w, c: [paddle.cumsum(conv(c(5, 3, 3, 3)), 2)],
    "one channel spread": lambda conv, x, w, c: [conv(c(1, 3, 3, 3)) * c(4, 1, 1)],
}


@pytest.mark.parametrize("name", NOT_FOLDED)
def test_what_does_not_fold_into_a_convolution(name):
    def f(x, w, constant):
        return NOT_FOLDED[name](lambda weight: F.conv2d(x, weight), x, w, constant)

    assert set(kernels(f, noise(2, 3, 7, 7), noise(5, 3, 3, 3))) != {"conv"}


def test_a_scale_that_would_overflow_the_weights_does_not_fold():
    def f(x, constant):
        return [F.conv2d(x.abs() * 1e-20 * x, constant(5, 3, 3, 3) * 1e20) * 1e20]

    assert kernels(f, noise(1, 3, 5, 5))[-1] == "conv+multiply"


NO_EPILOGUE = {
    "a result that grows": lambda y, c: [y + c(3, 1, 1)],
    "a result used twice in the loop": lambda y, c: [y * y],
    "a result of another dtype": lambda y, c: [paddle.sort(y.double()).float()],
    "no loop": lambda y, c: [paddle.sort(y)],
}


@pytest.mark.parametrize("name", NO_EPILOGUE)
def test_what_is_no_epilogue(name):
    def f(a, constant):
        return NO_EPILOGUE[name](a @ constant(4, 6), constant)

    assert kernels(f, noise(5, 4))[0] == "matmul"


def test_a_product_that_may_broadcast_is_not_given_by_its_epilogue():
    def f(a, other, constant):
        return [(y := a @ constant(4, 4)) + other, y]

    assert kernels(f, noise(1, 4), noise(6, 4), unknown=(0,)) == ["matmul", "add"]


def test_loops_of_other_shapes_stay_apart():
    def f(x, y, constant):
        return [(small := paddle.tanh(y)) + x, small]

    assert kernels(f, noise(5, 9), noise(9)) == ["tanh", "add"]
    assert kernels(f, noise(5, 9), noise(1, 9), unknown=(0,)) == ["tanh", "add"]


NO_FUSED_SUM = {
    "read again": lambda x: [(y := x * x).sum(), y],
    "small": lambda x: [(x[:1, :9] * 2).sum()],
    "another reduction": lambda x: [(x * x).max()],
    "no loop": lambda x: [paddle.sort(x).sum(0)],
    "an input": lambda x: [x.sum(0)],
    "integers": lambda x: [(x.astype("int32") * 2).sum().float()],
    "a size as an operand": lambda x: [(x * x._shape[0]).sum(0)],
}


@pytest.mark.parametrize("name", NO_FUSED_SUM)
def test_what_a_sum_does_not_take_in(name):
    unknown = (0,) * (name == "a size as an operand")
    assert "fused_sum" not in kernels(
        lambda x, c: NO_FUSED_SUM[name](x), noise(400, 400), unknown=unknown
    )


def test_views_that_do_something_stay():
    def f(x, constant):
        turned = x.transpose([1, 2, 0]).transpose([1, 2, 0])
        return [turned, x.reshape([9, 3]).T.reshape([3, 3, 3]), x.T.clone().as_strided([4], [1])]

    assert kernels(f, noise(3, 3, 3)).count("transpose") == 3


def test_nodes_that_differ_in_one_thing_are_not_shared():
    def f(x, y, constant):
        sums = [paddle.cumsum(x, 0), paddle.cumsum(x, 1), paddle.cumsum(y, 0), paddle.cumprod(x, 0)]
        return [*sums, *[paddle.masked_select(x, x > 0) for _ in range(2)]]

    names = kernels(f, *noise(2, 3, 3))
    assert (names.count("cumsum"), names.count("masked_select")) == (3, 2)


def test_what_is_not_folded_to_a_constant():
    def f(x, constant):
        large = constant(300, 1) + constant(300)
        return [large, paddle.full(x._shape, 2.0), x + constant(3)]

    assert sorted(kernels(f, noise(2, 3), unknown=(0,))) == ["add", "add", "full"]


def test_a_loop_on_constants_is_not_run_while_compiling():
    def f(x, constant):
        def never(first):
            return while_loop(lambda y: y.sum() == y.sum(), lambda y: [y + 0], [first])[0]

        return [x + cond(x.sum() > 1e9, lambda: never(constant(3) * 1), lambda: x)]

    assert "cond" in kernels(f, noise(3))


def test_effects_are_neither_dropped_nor_shared_nor_folded():
    seen = []

    def f(x, constant):
        for shown in [constant(1)] * 2:
            when_run(seen.append, shown)
        return [x + 1]

    assert kernels(f, noise(3)).count("observe") == 2 and len(seen) == 6


def test_an_image_with_one_reader_is_not_laid_out():
    assert kernels(lambda x, c: [F.conv2d(x, c(4, 8, 1, 1)), x.sum(1)], noise(1, 8, 6, 6)) == [
        "conv",
        "sum",
    ]
