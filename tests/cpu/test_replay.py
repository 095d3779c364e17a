"""A replayed kernel gives the same bits, and what cannot be recorded is left alone."""

import gc
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from oarlock.compiler import plan
from oarlock.core import dtypes
from oarlock.cpu import runtime
from oarlock.cpu.kernels.copying import copy_into
from oarlock.cpu.memory import allocator
from oarlock.cpu.replay import replayed
from paddle import inference, nn
from paddle.static import InputSpec

pytestmark = pytest.mark.skipif(not runtime.is_available(), reason="nothing is generated")
SHAPE = (150, 300)  # large enough for a generated copy
X, Y = np.random.default_rng(0).standard_normal((2, *SHAPE), "float32")
new = allocator(SHAPE, dtypes.float32)


def is_native(kernel):
    return isinstance(kernel, types.BuiltinFunctionType)


def flipped(x):
    out = copy_into(new(), x[::-1])
    out[:2, 1:] = x[-2:, :-1]
    return out.transpose(1, 0)[3:]


def test_views_copies_and_assignments_are_repeated_on_new_elements():
    kernel = replayed(flipped, [X], [True])
    assert is_native(kernel)
    results = [kernel(x) for x in (X, Y, np.asfortranarray(Y), Y[::-1])]
    for got, x in zip(results, (X, Y, Y, Y[::-1])):
        np.testing.assert_array_equal(got, flipped(x), strict=True)


def test_a_view_keeps_its_operand_alive_and_read_only():
    kernel = replayed(lambda x: x[1:].swapaxes(0, 1), [X], [True])
    (x := X.copy()).flags.writeable = False
    view, operand = kernel(x), weakref.ref(x)
    del x
    assert is_native(kernel) and not view.flags.writeable and view.base is operand()
    del view
    assert operand() is None


def test_recording_keeps_no_operand():
    gc.disable()
    try:
        operand = weakref.ref(x := X.copy())
        kernel = replayed(flipped, [x], [True])
        del x
        assert is_native(kernel) and operand() is None
    finally:
        gc.enable()


def through_scratch(x):
    return copy_into(new(), copy_into(np.empty(SHAPE, "float32"), x))


def added_in_place(x):
    out = copy_into(new(), x)
    out += x
    return out


@pytest.mark.parametrize(
    "kernel",
    [
        through_scratch,
        added_in_place,
        lambda x: x if x[0, 0] > 0 else x[1:],
        lambda x: x if x[:1, :1] else x[1:],
        lambda x: x[[2, 0]],
        lambda x: x.transpose(1, 0).reshape(-1),
        lambda x: np.concatenate([x, x]),
        lambda x: X,
    ],
)
def test_a_kernel_that_touches_elements_in_python_is_not_replayed(kernel):
    assert replayed(kernel, [X], [True]) is kernel


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2D(3, 24, 3, stride=2, padding=1)
        self.layers = nn.LayerList(
            nn.Conv2D(24, 24, size, padding=size // 2, groups=groups)
            for size, groups in [(3, 24), (3, 1), (1, 1), (7, 1), (3, 2)]
        )
        self.mix, self.block = nn.Conv2D(120, 64, 1), nn.TransformerEncoderLayer(64, 4, 96, 0)

    def forward(self, x):
        x = nn.functional.hardswish(self.stem(x))
        x = self.mix(paddle.concat([paddle.tanh(layer(x) * 0.5 + x) for layer in self.layers], 1))
        return self.block(nn.functional.max_pool2d(x, 4).flatten(2).transpose([0, 2, 1]))


def test_a_served_model_gives_the_same_bits_before_and_after_in_any_thread(tmp_path):
    (net := Net()).eval()
    paddle.jit.save(net, tmp_path / "net", [InputSpec([None, 3, None, None])])
    predictor = inference.create_predictor(inference.Config(tmp_path))
    images = [paddle.zeros([2, 3, 60, 52]), *(paddle.randn([2, 3, 60, 52]) for _ in range(3))]
    images.append(paddle.randn([2, 60, 52, 3]).transpose([0, 3, 1, 2]))

    def run(x):
        return predictor.run([x])[0].numpy()

    before = [*map(run, images)]
    np.testing.assert_allclose(before[1], net(images[1]), atol=1e-4)
    for _ in range(plan.REPLAYED_FROM):
        run(images[0])  # it records on zeros
    with ThreadPoolExecutor(3) as pool:
        for got, want in zip(pool.map(run, images * 3), before * 3):
            assert got.tobytes() == want.tobytes()
