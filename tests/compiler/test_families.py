"""Under `to_static`, a size that changes becomes a free size."""

import numpy as np
import pytest

import paddle
from oarlock.compiler import recorder
from paddle import nn
from paddle.nn import functional as F


@pytest.fixture
def compiled(monkeypatch):
    """A list that gains an item for each function that is compiled."""
    made, compile_calls = [], recorder.compile_calls
    monkeypatch.setattr(
        recorder, "compile_calls", lambda *args: made.append(1) or compile_calls(*args)
    )
    return made


def noise(*shape):
    values = np.random.default_rng(shape).standard_normal(shape)
    return paddle.to_tensor(values, "float32", stop_gradient=False)


def agrees(function, shapes):
    static = paddle.jit.to_static(function)
    for own in shapes:
        inputs = [noise(*shape) for shape in own]
        got, want = static(*inputs), function(*inputs)
        np.testing.assert_allclose(got, want, 1e-4, 1e-5)
        for a, b in zip(*[paddle.grad(y.sin().sum(), inputs) for y in (got, want)]):
            np.testing.assert_allclose(a, b, 1e-3, 1e-4)


def test_a_reader_keeps_one_plan_for_all_widths(compiled):
    conv, linear = nn.Conv2D(3, 8, 3, 2, 1), nn.Linear(8, 5)

    def read(x):
        y = F.max_pool2d(F.relu(conv(x)), 2)
        y = F.interpolate(y, scale_factor=2)
        batch, channels, height, width = y.shape
        rows = y.reshape([batch, channels, height * width]).transpose([0, 2, 1])
        return F.softmax(linear(rows[:, 1 : width - 1] / width)) * 2

    agrees(read, [[(2, 3, 8, width)] for width in (20, 33, 48, 17, 100, 20, 64, 41, 77, 90, 23)])
    assert len(compiled) <= 4


def test_decoding_keeps_one_plan(compiled):
    def step(q, keys):
        keys = paddle.concat([keys, q], 1)
        return F.softmax(paddle.matmul(q, keys, transpose_y=True) * 0.3) @ keys

    agrees(step, [[(2, 1, 8), (2, length, 8)] for length in range(1, 30)])
    assert len(compiled) == 2


def test_sizes_that_were_equal_or_fixed_may_part(compiled):
    def function(a, b):
        return (a.sum(1, keepdim=True) * b).reshape([b.shape[1], -1]) + 1

    sizes = [(3, 3, 2), (4, 4, 2), (5, 5, 2), (5, 6, 2), (1, 7, 2), (6, 1, 4), (0, 3, 1), (9, 9, 9)]
    agrees(function, [[(rows, m), (rows, n)] for m, n, rows in sizes])
    assert len(compiled) == 4


def test_a_size_of_one_broadcasts_after_it_is_free():
    agrees(lambda a, b: a * b + 1, [[(m, 3), (n, 3)] for m, n in [(2, 2), (4, 4), (1, 5), (6, 1)]])


@pytest.mark.parametrize("rows", [50, 2000])
@pytest.mark.parametrize(
    "function", [lambda x, w: (x * w).sum(1), lambda x, w: ((x - w) ** 2).mean(0) * w]
)
def test_the_bits_do_not_depend_on_earlier_sizes(function, rows):
    used, inputs = paddle.jit.to_static(function), [noise(rows, 90), noise(90)]
    used(noise(5, 7), noise(7))
    results = used(*inputs), paddle.jit.to_static(function)(*inputs)
    for got, want in zip(*[[y, *paddle.grad(y.sum(), inputs)] for y in results]):
        np.testing.assert_array_equal(got, want)
