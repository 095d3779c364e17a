"""Ops on input at the edge of what they take, which the table's rows do not reach."""

import collections
import importlib
import pkgutil

import numpy as np
import pytest
from table import run

import paddle
import paddle.nn.functional as F
from oarlock import ops
from oarlock.core.dispatch import Op
from paddle import _C_ops
from paddle.vision import ops as V

T, ones = paddle.to_tensor, paddle.ones
NAN, INF = float("nan"), float("inf")


def test_no_two_ops_share_a_name():
    """Kernels and model writers find an op by it."""
    named = collections.defaultdict(set)
    for module in pkgutil.walk_packages(ops.__path__, "oarlock.ops."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, Op):
                named[value.name].add(value)
    assert len(named) > 200 and [name for name in named if len(named[name]) > 1] == []


@pytest.mark.parametrize("mode", ["eager", "static", "unknown", "jit", "lazy"])
@pytest.mark.parametrize("batch", [1, 2])
def test_batch_norm_passes_one_value_unchanged(mode, batch):
    mean, variance, bias = paddle.zeros([2]), ones([2]), T([5.0, 6])
    x = np.float32([[1, 2], [3, 8]])[:batch]

    def normalized(x):
        y = F.batch_norm(x, mean, variance, None, bias, training=True)
        return y, paddle.grad(y, x)[0]

    y, slope = run(mode, normalized, [x], [0])
    want = (x, 1, [0, 0], [1, 1]) if batch == 1 else ([[4, 5], [6, 7]], 0, [0.2, 0.5], [1, 1.8])
    for got, expected in zip((y, slope, mean.numpy(), variance.numpy()), want):
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_a_clone_for_testing_normalizes_one_value():
    norm = paddle.nn.BatchNorm1D(1, epsilon=3.0)
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program := paddle.static.Program()):
            y = norm(paddle.static.data("x", [None, 1]))
        (got,) = paddle.static.Executor().run(program.clone(True), {"x": np.float32([[6]])}, [y])
    finally:
        paddle.disable_static()
    np.testing.assert_allclose(got, [[3]], 1e-6)


@pytest.mark.parametrize(
    "call, want",
    [
        (lambda: F.grid_sample(ones([1, 1, 2, 2]), T([[[[NAN, 0], [INF, 0]]]])), [[[[NAN, 0]]]]),
        (
            lambda: F.affine_grid(T([[[1, 0, 0], [0, 1, 0]]]), [1, 1, 1, 2], False)[..., 0],
            [[[-0.5, 0.5]]],
        ),
        (
            lambda: F.interpolate(T([[[[0, 255]]]], "uint8"), [1, 4], mode="bicubic")[..., ::3],
            [[[[0, 255]]]],
        ),
        (lambda: F.interpolate(ones([1, 1, 2, 2]), T([3.7, 1.2])), np.ones([1, 1, 3, 1])),
        (lambda: F.interpolate(ones([1, 1, 2, 2]), [T(3.7), np.float32(1)]), np.ones([1, 1, 3, 1])),
        (lambda: F.interpolate(ones([1, 1, 2, 2]), np.array([3.7, 1])), np.ones([1, 1, 3, 1])),
        (lambda: F.sequence_mask(T([1, 2]), -1), [[1, 0], [1, 1]]),
        (lambda: F.sequence_mask(ones([0], "int64")), np.ones([0, 0])),
        (lambda: F.label_smooth(ones([2, 0])), np.ones([2, 0])),
        (lambda: F.scaled_dot_product_attention(*[ones([1, 2, 1, 0])] * 3), np.ones([1, 2, 1, 0])),
        (lambda: paddle.ldexp(ones([2]), T([INF, -INF])), [INF, 0]),
        (lambda: T([[True, False], [False, False]]).mean(1), [True, False]),
        (lambda: paddle.nanmedian(T([[NAN, NAN], [2, 1]]), 1, mode="min")[1], [-1, 1]),
        (lambda: proposals(batch=0, images=0)[0], np.ones([0, 4])),
    ],
)
def test_values(call, want):
    np.testing.assert_array_equal(got := call().numpy(), want)
    assert got.shape == np.shape(want)


def proposals(batch=1, images=1, anchors=2):
    boxes = ones([3, 3, anchors, 4])
    maps = ones([batch, 2, 3, 3]), ones([batch, 8, 3, 3])
    return V.generate_proposals(*maps, ones([images, 2]), boxes, boxes)


def suppressed(counts):
    """Four boxes of one class that lie apart, the best first."""
    boxes = paddle.arange(16.0).reshape([4, 1, 4])
    scores = T([[0.9], [0.8], [0.7], [0.6]])
    return _C_ops.multiclass_nms3(boxes, scores, T(counts, "int32"), 0.0, 9, 9, 0.5, True, 1.0, -1)


def test_boxes_beyond_the_counts_belong_to_no_image():
    _, index, counts = suppressed([1, 2])
    assert (index.flatten().tolist(), counts.tolist()) == ([0, 1, 2], [1, 2])


def test_soft_labels_of_probabilities_have_no_use_for_ignore_index():
    chances, label = np.float32([[0.2, 0.8]]), np.float32([[0.25, 0.75]])
    _, loss = _C_ops.cross_entropy_with_softmax(T(chances), T(label), True, False, True, 255, -1)
    np.testing.assert_allclose(loss, -(label * np.log(chances)).sum(1, keepdims=True), 1e-6)


def test_the_op_type_of_selu_takes_any_scale():
    x = np.float32([-1, 2])
    want = 0.5 * np.where(x > 0, x, 3 * np.expm1(x))
    np.testing.assert_allclose(_C_ops.selu(T(x), 0.5, 3.0), want, 1e-6)


def attended(offsets):
    return F.sparse_attention(*[ones([1, 1, 2, 2])] * 3, T([[offsets]]), T([[[0, 1]]]))


def permuted(routes, alignment):
    return F.moe_permute(ones([2, 2]), None, T(routes), ones([2, 1]), 2, [1, 1], alignment)


WHOLE = ones([1, 1, 3, 3], "int64")


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: F.adaptive_avg_pool2d(WHOLE, 2), "expected floats"),
        (lambda: F.lp_pool2d(WHOLE, 0.5, 2), "expected floats"),
        (lambda: F.local_response_norm(WHOLE, 1), "expected floats"),
        (lambda: F.rnnt_loss(WHOLE, T([[1, 1]]), T([1]), T([2])), "expected floats"),
        (lambda: F.scaled_dot_product_attention(*[WHOLE * 1.0] * 3, T([[1]])), "attn_mask != 0"),
        (lambda: F.grid_sample(ones([1, 1, 0, 2]), ones([1, 1, 1, 2])), "nothing to sample"),
        (lambda: F.label_smooth(ones([])), "0-d"),
        (lambda: paddle.poisson(T([NAN])), "means from 0 .* got nan"),
        (lambda: paddle.binomial(T([3]), T([2.0])), "chances from 0 to 1, got 3 to 3 and 2.0"),
        (lambda: proposals(anchors=3), r"anchors must be \[3, 3, 2, 4\]"),
        (lambda: proposals(images=2), r"img_size must be \[1, 2\]"),
        (lambda: V.nms(ones([2, 4]), top_k=-1), "top_k"),
        (lambda: V.roi_align(WHOLE * 1.0, T([[0, 0, NAN, 1]]), T([1]), 1), "NaN"),
        (lambda: V.roi_align(WHOLE * 1.0, ones([1, 4]), T([2]), 1), "add up to 1"),
        (lambda: V.roi_align(ones([1, 1, 0, 2]), ones([1, 4]), T([1]), 1), "some pixels"),
        (lambda: V.prior_box(ones([1, 3, 3]), WHOLE, [1.0]), "N, C, H, W"),
        (lambda: V.yolo_box(ones([1, 6, 1, 1]), T([8, 8]), [1, 1], 1, 0, 8), "img_size"),
        (lambda: V.prior_box(WHOLE * 1.0, WHOLE, [1.0], aspect_ratios=[0.0]), "above 0"),
        (lambda: suppressed([3, 2]), r"at most 4 boxes, got \[3, 2\]"),
        (lambda: suppressed([-1, 2]), r"at most 4 boxes, got \[-1, 2\]"),
        (lambda: attended([1, 1, 2]), "must rise from 0"),
        (lambda: attended([0, 2, 1]), "must rise from 0"),
        (lambda: attended([0, 1, 3]), "must rise from 0"),
        (lambda: permuted([[0], [2]], 1), "below num_experts"),
        (lambda: permuted([[0], [1]], 0), "padding_alignment"),
        (lambda: _C_ops.pool2d(ones([1, 1, 4]), [2], pooling_type="max"), "4 or 5 axes"),
        (lambda: _C_ops.viterbi_decode(ones([1, 2, 1]), ones([1, 1]), T([2]), True), "2 tags"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_position_beyond_a_list_is_named():
    with pytest.raises(IndexError, match="position 3 is out of range: there are 1"):
        _C_ops.array_read([ones([2])], 3)


def test_ops_do_not_call_methods_that_a_program_has_replaced(monkeypatch):
    def joined(x):
        items = paddle.tensor.create_array("float32", [x, paddle.concat([x, x], 1)])
        items[0] = -x
        return paddle.concat(items[::-1], 1), items[1], paddle.eye(2)

    for name in ("astype", "cumsum", "max", "sum", "unsqueeze"):
        monkeypatch.setattr(paddle.Tensor, name, None)
    x = np.float32([[1, 2], [3, 4]])
    wanted = np.hstack([x, x, -x]), np.hstack([x, x]), np.eye(2)
    for got, want in zip(run("static", joined, [x], []), wanted, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("channels", [1, 2048])
def test_an_adaptive_mean_keeps_infinity(channels):
    x = np.ones((1, channels, 5, 7), "float32")
    x[..., 1, 1] = -np.inf
    rows, columns = [(0, 2), (1, 4), (3, 5)], [(0, 2), (1, 4), (3, 6), (5, 7)]
    want = [[x[0, 0, a:b, c:d].mean() for c, d in columns] for a, b in rows]
    got = paddle.nn.functional.adaptive_avg_pool2d(paddle.to_tensor(x), [3, 4])
    np.testing.assert_allclose(got[0, -1], want, rtol=1e-6)


def test_a_boolean_is_a_size_in_a_graph_too():
    def ones(flag):
        return paddle.ones([flag])

    for function in (ones, paddle.jit.to_static(ones, full_graph=True)):
        assert function(paddle.to_tensor(True)).shape == [1]
