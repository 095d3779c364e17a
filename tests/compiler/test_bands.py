"""Chains that run on bands of rows give what they give whole, and hold less memory."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paddle
from oarlock.compiler import bands, chains
from oarlock.cpu import runtime
from paddle.static import InputSpec

F = paddle.nn.functional
pytestmark = pytest.mark.skipif(not runtime.is_available(), reason="nothing is generated")


def noise(*shape):
    values = np.random.default_rng(shape).standard_normal(shape) / np.prod(shape[1:]) ** 0.5
    return values.astype("float32")


def constant(x, *shape):
    return paddle.to_tensor(noise(*shape), x.dtype)


def conv(x, outputs, window=1, **options):
    inputs = x.shape[1] // options.get("groups", 1)
    return F.conv2d(x, constant(x, outputs, inputs, window, 3 if window > 1 else 1), **options)


def widened(x):
    return F.relu(conv(x, 12))


STEPS = {
    "residual": lambda x: x + conv(widened(x), 4),
    "depthwise": lambda x: conv(conv(widened(x), 12, 5, padding=(2, 1), groups=12), 4),
    "strided": lambda x: conv(widened(x), 4, 3, padding=1, stride=2),
    "lopsided": lambda x: conv(widened(x), 4, 2, padding=[0, 1, 1, 1]),
    "dilated": lambda x: conv(widened(x), 4, 3, padding=2, dilation=2),
    "same": lambda x: conv(widened(x), 4, 4, padding="SAME", stride=2),
    "over-padded": lambda x: conv(widened(x), 4, 1, padding=2),
    "skipping": lambda x: conv(widened(x), 4, 1, stride=3),
    "pooled": lambda x: conv(F.max_pool2d(widened(x), 3, 2, 1, ceil_mode=True), 4),
    "joined": lambda x: conv(paddle.concat([y := widened(x), conv(y, 3, 3, padding=1), x], 1), 4),
    "resized": lambda x: conv(F.interpolate(widened(x), scale_factor=2), 4, 3, padding=1),
    "spread": lambda x: conv(F.relu(F.conv2d_transpose(x, constant(x, 4, 9, 2, 2), stride=2)), 4),
    "excited": lambda x: conv(widened(x * F.sigmoid(x.mean([2, 3], keepdim=True))), 4),
    "by rows": lambda x: conv(widened(x) * x[:, :1, :, :1] + x[0, 0] + x[:1, :1, :1], 4),
    "by a size": lambda x: conv(widened(x) / x._shape[2] + 1.5, 4),
}


def compiled(function, free):
    spec = InputSpec([None, 4, None, None])
    return paddle.jit.to_static(function, [spec] if free else None, full_graph=True)


@pytest.fixture
def tiny_bands(monkeypatch):
    """Cut every chain, and count the bands that run."""
    runs, run = [], bands.Bands._run
    monkeypatch.setattr(bands.Bands, "_run", lambda *args: runs.append(1) or run(*args))
    for name, value in {"BAND_BYTES": 1, "MIN_BANDS": 0, "ROWS_PER_OVERLAP": 0}.items():
        monkeypatch.setattr(bands, name, value)
    monkeypatch.setattr(chains, "MAX_OVERLAP", 99)
    return runs


def agrees(names, shape, free):
    def model(x):
        for name in names:
            x = STEPS[name](x)
        return x

    x = noise(*shape) * np.prod(shape[1:]) ** 0.5
    want, function = model(paddle.to_tensor(x, "float64")).numpy(), compiled(model, free)
    for _ in range(2):
        got = function(paddle.to_tensor(x, "float32"))
        np.testing.assert_allclose(got, want, 0, 1e-5 * abs(want).max())


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("name", STEPS)
def test_each_kind_of_step(name, free, tiny_bands):
    agrees([name], (2, 4, 29, 7), free)
    assert tiny_bands or name in ("over-padded", "by rows")


def test_random_chains(tiny_bands, monkeypatch):
    @settings(derandomize=True, deadline=None, max_examples=25, database=None)
    @given(st.lists(st.sampled_from([*STEPS]), min_size=2, max_size=4), st.integers(1, 30))
    def check(names, height):
        monkeypatch.setattr(bands, "ROW_MULTIPLE", 1 + height % 3)
        agrees(names, (1 + height % 2, 4, height, 6), height % 4 == 0)

    check()
    assert tiny_bands


def test_sizes_that_do_not_fit_raise_and_those_that_broadcast_do(tiny_bands):
    def model(x, y):
        return conv(widened(x) + widened(y), 4)

    function = paddle.jit.to_static(model, [InputSpec([None, 4, None, None])] * 2, full_graph=True)
    x, row = (paddle.to_tensor(noise(2, 4, height, 5)) for height in (20, 1))
    for pair in ((x, row), (row, x), (x[:1], x)):
        np.testing.assert_allclose(function(*pair), model(*pair), 1e-5, 1e-7)
    with pytest.raises(ValueError, match="21"):
        function(x, paddle.to_tensor(noise(2, 4, 21, 5)))


def test_a_wide_image_never_exists_whole():
    function = compiled(lambda x: conv(F.gelu(conv(x, 128)), 4, 3, padding=1), free=True)
    function(paddle.ones([1, 4, 8, 8]))
    x = paddle.ones([1, 4, 800, 256])
    tracemalloc.start()
    try:
        function(x)
        assert tracemalloc.get_traced_memory()[1] < 128 * 800 * 256 * 4 / 4
    finally:
        tracemalloc.stop()


def test_an_image_of_no_channels_has_a_plan():
    x = paddle.zeros([1, 0, 3, 3])
    assert paddle.jit.to_static(lambda x: paddle.nn.functional.relu(x * 2))(x).shape == x.shape
