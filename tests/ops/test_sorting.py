"""The fast sorting kernels, which only large inputs reach, and the edges of the statistics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paddle

T = paddle.to_tensor


def sample(kind, dtype, shape, seed):
    rng = np.random.default_rng(seed)
    if kind == "ties":
        return rng.integers(0, 20, shape).astype(dtype)
    if np.dtype(dtype).kind == "f":
        values = rng.normal(size=shape).astype(dtype)
        odd = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype)
        odd = [limits.min, limits.max]
    if kind == "edges":
        values.flat[rng.integers(0, values.size, 40)] = rng.choice(np.array(odd, dtype), 40)
    return values


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    kind=st.sampled_from(["distinct", "ties", "edges"]),
    dtype=st.sampled_from(["float32", "float64", "float16", "int64", "int32", "int8", "uint8"]),
    shape=st.sampled_from([(600,), (5, 130), (130, 5), (3, 60, 4)]),
    axis=st.integers(-1, 1),
    descending=st.booleans(),
    k=st.integers(1, 12),
    seed=st.integers(0, 99),
)
def test_large_sorts_are_stable(kind, dtype, shape, axis, descending, k, seed):
    values, axis = sample(kind, dtype, shape, seed), axis % len(shape)
    ranks = np.unique(values, return_inverse=True)[1].reshape(shape)
    order = np.argsort(-ranks if descending else ranks, axis, kind="stable")
    ordered, x, k = np.take_along_axis(values, order, axis), T(values), min(k, shape[axis])
    np.testing.assert_array_equal(x.argsort(axis, descending).numpy(), order)
    np.testing.assert_array_equal(x.sort(axis, descending).numpy(), ordered)
    top = x.topk(k, axis, descending)
    np.testing.assert_array_equal(top.indices.numpy(), order.take(range(k), axis))
    np.testing.assert_array_equal(top.values.numpy(), ordered.take(range(k), axis))
    np.testing.assert_array_equal(x.numpy(), values)


AXIS_OPS = ["all", "argmax", "logsumexp", "nansum", "nanmean", "count_nonzero", "var", "std"]
AXIS_OPS += ["median", "nanmedian", "cumsum", "cumprod", "cummax", "logcumsumexp", "sort"]
AXIS_OPS += ["argsort", "mode"]


@pytest.mark.parametrize("name", AXIS_OPS)
def test_axes_are_checked_and_a_scalar_has_one(name):
    op = getattr(paddle, name)
    for axis in (2, -3):
        with pytest.raises(ValueError, match=f"{name}: axis {axis} is out of range"):
            op(paddle.ones([2, 2]), axis)
    result = op(T(2.0), 0)
    assert (result[0] if isinstance(result, tuple) else result).shape == []


def test_half_precision_totals_do_not_stall():
    x = T(np.tile([1, 3], 10_000).astype("float16"))
    got = [
        x.cumsum().max(),
        x.nansum(),
        x.nanmean(),
        x.var(),
        x.logsumexp(),
        x.logcumsumexp().max(),
    ]
    total = np.log(10_000 * (np.e + np.e**3))
    np.testing.assert_allclose([*map(float, got)], [4e4, 4e4, 2, 1, total, total], rtol=1e-3)


def test_quantiles_of_infinities_and_of_nothing():
    x = T([-np.inf, 1, np.inf, np.inf])
    assert x.quantile([0, 0.1, 0.9, 1]).tolist() == [-np.inf, -np.inf, np.inf, np.inf]
    assert T([3e38, 3e38]).median().item() == np.float32(3e38)
    assert np.isnan(paddle.zeros([0, 2]).median(0).numpy()).tolist() == [True, True]


def test_gradients_stay_finite_at_singular_points():
    for function, at, want in [
        (paddle.std, [1.0, 1.0], [0, 0]),
        (lambda x: x.hypot(x), [0.0], [0]),
        (paddle.sinc, [0.0], [0]),
        (paddle.i1, [0.0], [0.5]),
        (lambda x: x.clip(0, 1), [0.0, 1.0], [1, 1]),
        (paddle.logsumexp, [1e8, 1e8, -np.inf], [0.5, 0.5, 0]),
        (lambda x: x.renorm(2, 0, 1), [[0.0, 0.0]], [[1, 1]]),
    ]:
        x = T(at, stop_gradient=False)
        function(x).sum().backward()
        assert x.grad.tolist() == want


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_limits_follow_the_dtype(dtype):
    one, info = paddle.ones([], dtype), np.finfo(dtype)
    assert one.nextafter(one + 1).item() == 1 + float(info.eps)
    assert (one / 0).nan_to_num().item() == info.max


def test_complex_views_share_memory():
    def double(parts):
        parts = parts.clone()
        parts.as_complex().scale_(2.0).as_real().add_(T([0.0, 1.0]))
        return parts

    for function in (double, paddle.jit.to_static(double, full_graph=True)):
        assert function(T([[1.0, 2.0]])).tolist() == [[2, 5]]


def test_where_and_increment_write_in_place():
    x, count = T([1.0, 2.0]), T([1])
    assert paddle.where_(T([True, False]), x, 9.0) is x
    paddle.increment(count, 2)
    assert (x.tolist(), count.tolist()) == ([1, 9], [3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.topk(4), "cannot pick k=4"),
        (lambda x: x.kthvalue(0), "k counts from 1"),
        (lambda x: paddle.zeros([0]).argmax(), "no element to pick"),
        (lambda x: x.clip(2, 1), "min cannot be above max"),
        (lambda x: x.quantile(T(-0.5)), "q must be in"),
        (lambda x: (x / 0).histogram(), "not finite"),
        (lambda x: T([-1]).bincount(), "cannot be negative"),
        (lambda x: x.astype("complex64").sort(), "no order"),
        (lambda x: paddle.add_n([x, x.sum()]), "shapes must be equal"),
        (lambda x: x.reduce_as(T([1.0, 2.0])), "does not broadcast"),
        (lambda x: x.where(x > 1, -x), "condition comes first"),
        (lambda x: paddle.searchsorted(x, x, sorter=T([0, 1, 7])), "out of range"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, IndexError), match=message):
        call(T([1.0, 2.0, 3.0]))


def test_in_place_forms_keep_integer_dtypes():
    x = T([[1, 5], [3, 4]], "int32")
    assert x.clip_(1.5, 4.5).tolist() == [[1, 4], [3, 4]]
    x[0].cumsum_(0)
    assert x.bitwise_left_shift_(1).tolist() == [[2, 10], [6, 8]]
    assert x.cumsum_() is x
    assert (x.dtype, x.tolist()) == (paddle.int32, [2, 12, 18, 26])
