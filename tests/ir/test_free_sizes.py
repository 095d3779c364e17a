"""Formulas for unknown sizes stay short in deep models."""

import numpy as np
import pytest

import paddle
from oarlock.ir.sizes import Dim, broadcast_shapes, evaluate
from paddle import nn, static


def test_a_broadcast_names_each_size_once():
    a, b, c = [(Dim.fresh(),) for _ in range(3)]
    joined = broadcast_shapes(a, b, c)
    for again in [(joined, a), (b, joined), (broadcast_shapes(c, b), broadcast_shapes(a, c))]:
        assert repr(broadcast_shapes(*again)) == repr(joined)
    for sizes in [(1, 1, 1), (1, 5, 1), (5, 1, 5), (1, 1, 0)]:
        given = {size.symbol: n for (size,), n in zip((a, b, c), sizes)}
        assert evaluate(joined, given) == np.broadcast_shapes(*zip(sizes))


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
