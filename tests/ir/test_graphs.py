"""Programs, traced functions and unknown sizes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paddle
from oarlock.ir.sizes import Dim, evaluate
from paddle import static

T = paddle.to_tensor


@pytest.fixture
def program():
    paddle.enable_static()
    with static.program_guard(main := static.Program()):
        yield main
    paddle.disable_static()


def run(fetch, **feed):
    return static.Executor().run(feed=feed, fetch_list=fetch)


def trace(function, *specs):
    return paddle.jit.to_static(function, list(specs) or None, full_graph=True)


STEPS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a // (b * b + 1),
    "halve": lambda a, b: (a * 4 + b) // 2,
    "remainder": lambda a, b: a % 3 + b,
}


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(sorted(STEPS)), *[st.integers(0, 9)] * 2), max_size=5),
    st.integers(0, 9),
    st.integers(0, 9),
)
def test_arithmetic_on_unknown_sizes_is_that_of_ints(steps, m, n):
    first, second = Dim.fresh(), Dim.fresh()
    symbolic, known = [first, second, 2], [m, n, 2]
    for name, i, j in steps:
        for values in (symbolic, known):
            values.append(STEPS[name](values[i % len(values)], values[j % len(values)]))
    assert evaluate(tuple(symbolic), {first.symbol: m, second.symbol: n}) == tuple(known)
    for relation in (symbolic[-1] < symbolic[-2], symbolic[-2] > symbolic[-1]):
        assert relation is (known[-1] < known[-2]) or not isinstance(relation, bool)


def test_a_program_reads_well(program):
    x = static.data("x", [None, 4])
    y = paddle.lerp(x, paddle.exp(x), 0.25).reshape([-1, 2]).sum(axis=1)
    assert y.shape == [-1]
    assert str(program).splitlines() == [
        "graph(%x: float32[n0, 4]):",
        "    %1: float32[n0, 4] = exp(%x)",
        "    %2: float32[n0, 4] = lerp(%x, %1, 0.25)",
        "    %3: float32[2*n0, 2] = reshape(%2, shape=[2*n0, 2])",
        "    %4: float32[2*n0] = sum(%3, axes=[1], keepdim=False)",
    ]


def test_one_program_runs_on_any_size_with_second_derivatives(program):
    x, y = static.data("x", [None, None], "float64"), static.data("y", [None], "float64")
    x.stop_gradient = y.stop_gradient = False
    (slope,) = static.gradients((x**3 * y).mean(), x)
    (mixed,) = static.gradients(slope, y)
    for rows, columns, own in [(2, 3, 3), (5, 1, 1), (4, 3, 1)]:
        a, b = np.random.default_rng(0).random([rows, columns]), np.arange(1.0, own + 1)
        got = run([slope, [mixed]], x=a, y=b, unused=a)
        np.testing.assert_allclose(got[0], 3 * a**2 * b / a.size)
        np.testing.assert_allclose(got[1], (3 * a**2).reshape(-1, own).sum(0) / a.size)


def test_sizes_that_depend_on_data(program):
    x = static.data("x", [None])
    kept = paddle.masked_select(x, x > 0)
    result = paddle.concat([kept / kept.mean(), paddle.ones_like(kept)])
    assert run(result, x=np.float32([1, -1, 3]))[0].tolist() == [0.5, 1.5, 1, 1]


@pytest.mark.parametrize(
    "feed, words",
    [
        ({"y": np.ones([2, 4], "f")}, "'x' is not fed.*'y'"),
        ({"x": np.ones([2, 4], "int64")}, r"'x' must be float32\[-1, 4\].*int64\[2, 4\]"),
        ({"x": np.ones([2, 5], "f")}, r"float32\[2, 5\]"),
        ({"x": np.ones([4], "f")}, r"float32\[4\]"),
    ],
)
def test_a_wrong_feed_is_named(program, feed, words):
    with pytest.raises(ValueError, match=words):
        run(static.data("x", [None, 4]) + 1, **feed)


BAD_CALLS = [
    (lambda x, i: paddle.take_along_axis(x, i[0], 0), ValueError, r"take_along_axis: .*rank"),
    (lambda x, i: paddle.take_along_axis(x, i, 2), ValueError, "take_along_axis: axis 2"),
    (lambda x, i: paddle.take_along_axis(x, x, 1), TypeError, "take_along_axis: .*float32"),
    (lambda x, i: paddle.take_along_axis(x, i + 9, 1), IndexError, "take_along_axis: index 9"),
    (lambda x, i: paddle.gather(x, i[:, 0] - 3), IndexError, "gather: index -3 .* size 2"),
    (lambda x, i: paddle.scatter(x, i[:, 0] + 2, x), IndexError, "scatter: index 2"),
    (lambda x, i: paddle.lerp(x, x.T, 0.5), ValueError, r"lerp: shapes \[2, 3\] and \[3, 2\]"),
    (lambda x, i: paddle.cartesian_prod([x]), ValueError, "cartesian_prod: expected vectors"),
    (lambda x, i: paddle.matmul(x, x), ValueError, r"matmul: .*\[2, 3\] and \[2, 3\]"),
    (lambda x, i: paddle.split(x, 2, 1), ValueError, "split: "),
    (lambda x, i: paddle.sum([1, 2]), TypeError, "sum: expected a Tensor, got list"),
]


@pytest.mark.parametrize("call, error, words", BAD_CALLS)
@pytest.mark.parametrize("mode", ["eager", "known", "unknown"])
def test_bad_input_raises_the_same_in_every_mode(call, error, words, mode):
    specs = [static.InputSpec([None, None], dtype) for dtype in ("float32", "int64")]
    function = {"eager": call, "known": trace(call), "unknown": trace(call, *specs)}[mode]
    with pytest.raises(error, match=words):
        function(paddle.ones([2, 3]), paddle.zeros([2, 1], "int64"))


def test_python_cannot_branch_on_what_is_unknown():
    x, plain = paddle.ones([3]), paddle.jit.not_to_static
    with pytest.raises(TypeError, match="not known until its graph runs"):
        trace(plain(lambda x: x if x.sum() > 0 else -x))(x)
    with pytest.raises(TypeError, match=r"n\d+ == 1` is not known"):
        trace(plain(lambda x: x if x.shape[0] == 1 else -x), static.InputSpec([None]))(x)


def test_a_tensor_of_a_program_stays_in_it(program):
    x = static.data("x", [2])
    with static.program_guard(static.Program()), pytest.raises(TypeError, match="another Program"):
        x + 1
    paddle.disable_static()
    for use in (lambda: x + 1, lambda: paddle.sum(x), lambda: x @ x):
        with pytest.raises(TypeError, match="static Program"):
            use()


def test_a_function_is_traced_once_and_follows_outside_tensors():
    weight, count, traced = T([1.0, 2.0], stop_gradient=False), T(0), []

    def scaled(x):
        traced.append(x.shape)
        count.add_(T(1))
        return {"y": (x * weight).sum(), "rows": 1}

    function = trace(scaled, static.InputSpec([None, 2]))
    assert function(paddle.ones([3, 2]))["y"].item() == 9
    weight.set_value(np.float32([2, 3]))
    result = function(paddle.ones([5, 2]))
    result["y"].backward()
    assert (result["y"].item(), result["rows"], weight.grad.tolist()) == (25, 1, [5, 5])
    assert (count.item(), len(traced)) == (2, 1)


def test_results_share_memory_with_nothing():
    x, function = T([1.0, 2.0]), trace(lambda x: (x, x.reshape([2, 1]), T([7.0])))
    for result in function(x):
        result.zero_()
    assert x.tolist() == [1, 2] and function(x)[2].tolist() == [7]


def test_random_numbers_advance_as_they_do_eagerly():
    def draw():
        return paddle.rand([5]) + paddle.randn([5])

    def twice(function):
        paddle.seed(3)
        return [function().tolist() for _ in range(2)]

    first, second = twice(trace(draw))
    assert first != second and [first, second] == twice(draw)
