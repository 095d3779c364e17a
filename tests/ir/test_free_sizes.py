"""Formulas for unknown sizes stay short in deep models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paddle
from oarlock.ir.sizes import (
    Dim,
    atoms_in,
    broadcast_shapes,
    dim_max,
    dim_min,
    evaluate,
    number_type,
)
from paddle import nn, static


def test_a_broadcast_names_each_size_once():
    a, b, c = [(Dim.fresh(),) for _ in range(3)]
    joined = broadcast_shapes(a, b, c)
    for again in [(joined, a), (b, joined), (broadcast_shapes(c, b), broadcast_shapes(a, c))]:
        assert repr(broadcast_shapes(*again)) == repr(joined)
    for sizes in [(1, 1, 1), (1, 5, 1), (5, 1, 5), (1, 1, 0)]:
        known = {size.symbol: n for (size,), n in zip((a, b, c), sizes)}
        assert evaluate(joined, known) == np.broadcast_shapes(*zip(sizes))


@pytest.mark.parametrize("mode", ["program", "full_graph"])
def test_a_deep_transformer_with_two_free_inputs(mode):
    net = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8), 24)
    net.eval()
    shapes, lengths = {"x": [None, None, 8], "mask": [None, 1, None, None]}, []

    def forward(x, mask):
        y = net(x, mask)
        lengths.append(len(repr(y._shape)))
        return y

    x, mask = paddle.randn([2, 5, 8]), paddle.randn([1, 1, 5, 5])
    if mode == "program":
        paddle.enable_static()
        try:
            with static.program_guard(program := static.Program()):
                y = forward(*(static.data(name, shape) for name, shape in shapes.items()))
            (got,) = static.Executor().run(program, {"x": x.numpy(), "mask": mask.numpy()}, [y])
        finally:
            paddle.disable_static()
    else:
        specs = [*map(static.InputSpec, shapes.values())]
        with paddle.no_grad():
            got = paddle.jit.to_static(forward, specs, full_graph=True)(x, mask).numpy()
    assert max(lengths) < 200
    np.testing.assert_allclose(got, net(x, mask).numpy(), atol=1e-4)


STEPS = {
    "pad": lambda n, m, k: n + (k - n % k) % k,
    "halve": lambda n, m, k: (n - k) // k + 1,
    "crop": lambda n, m, k: dim_min(n, m + k),
    "grow": lambda n, m, k: dim_max(n, m - k),
    "gap": lambda n, m, k: n * k - m,
    "area": lambda n, m, k: n * m % (k + 5),
}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(list(STEPS)), st.integers(1, 4)), max_size=7))
def test_formulas_and_their_bounds_agree_with_numbers(steps):
    def compute(n, m):
        for name, k in steps:
            n, m = STEPS[name](n, m, k), n
        return n - m

    a, b = Dim.fresh(), Dim.fresh()
    formula = compute(a, b)
    low, high = formula.bounds() if isinstance(formula, Dim) else (formula, formula)
    for n, m in np.ndindex(9, 9):
        assert low <= evaluate(formula, {a.symbol: n, b.symbol: m}) == compute(n, m) <= high


def test_cropping_what_was_padded_gives_the_size_back():
    n = Dim.fresh()
    assert repr(dim_min(n, STEPS["pad"](n, None, 7))) == repr(n)


def test_a_size_made_twice_of_the_one_before_grows_in_proportion():
    size = first = Dim.fresh()
    number = 1000
    for _ in range(1500):
        size, number = (dim_max(n // 2 + n // 3, 7 * (n // 8)) for n in (size + 200, number + 200))
    (atom,) = atoms_in(size)
    assert len(repr(size)) < 200 and len(atom.needed(())) < 5 * 1500
    assert evaluate(size, {first.symbol: 1000}) == number


def test_a_range_of_floats_has_a_whole_number_of_elements(tmp_path):
    def grid(x):
        steps = paddle.arange(0.0, x.shape[0] * 1.5, 0.5)
        assert number_type(steps._shape[0]) is int
        return steps

    paddle.jit.save(grid, str(tmp_path / "grid"), [static.InputSpec([None])])
    loaded = paddle.jit.load(str(tmp_path / "grid"))
    assert loaded(paddle.ones([2])).tolist() == np.arange(0, 3, 0.5).tolist()


def with_free_sizes(function, *arrays):
    specs = [static.InputSpec([None] * array.ndim, array.dtype) for array in arrays]
    compiled = paddle.jit.to_static(function, input_spec=specs, full_graph=True)
    return compiled(*map(paddle.to_tensor, arrays)).numpy()


@pytest.mark.parametrize("offset", [-1, 0, 2])
@pytest.mark.parametrize("shape", [(3,), (3, 4)])
def test_the_offset_of_a_diagonal_may_be_unknown(shape, offset):
    x = np.random.default_rng(0).random(shape)
    got = with_free_sizes(lambda x, y: paddle.diag(x, y.shape[0] - 2), x, np.zeros(offset + 2))
    np.testing.assert_array_equal(got, np.diag(x, offset))


def test_the_window_of_a_short_time_transform_may_have_an_unknown_length():
    def transform(x, window):
        return paddle.signal.stft(x, 8, 2, window.shape[0], window, center=False)

    x, window = np.random.default_rng(0).random(20), np.hanning(6)
    frames = np.lib.stride_tricks.sliding_window_view(x, 8)[::2] * np.pad(window, 1)
    np.testing.assert_allclose(with_free_sizes(transform, x, window), np.fft.rfft(frames).T)
    with pytest.raises(ValueError):
        with_free_sizes(transform, x, np.hanning(10))
