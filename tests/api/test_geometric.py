"""The public forms of the graph ops, which `rows/native_graphs.py` has as op types."""

import numpy as np
import pytest

import paddle
from paddle import geometric, incubate
from paddle.static import InputSpec

T, close = paddle.to_tensor, np.testing.assert_allclose
SOURCES, TARGETS = np.array([0, 1, 2, 0]), np.array([1, 2, 1, 1])
ROW, COLPTR = np.array([1, 2, 3, 0, 4, 1]), np.array([0, 2, 3, 5, 6, 6])


def lists(results):
    return [x.tolist() for x in results]


@pytest.mark.parametrize("how", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize(
    ("name", "combine"),
    [("add", np.add), ("sub", np.subtract), ("mul", np.multiply), ("div", np.divide)],
)
def test_messages(name, combine, how):
    x, y = np.array([1.0, -2, 4]), np.array([2.0, 3, -5, 7])
    sent, ends = combine(x[SOURCES], y), (T(SOURCES), T(TARGETS))
    want = [[0], [getattr(np, how)(sent[TARGETS == 1])], [sent[1]], [0]]
    close(geometric.send_ue_recv(T(x), T(y), *ends, name, how, T([4])), want)
    close(geometric.send_uv(T(x), T(y), *ends, name), combine(x[SOURCES], y[TARGETS])[:, None])
    pooled = getattr(incubate, f"segment_{how}")(T(y), T([0, 0, 0, 2]))
    close(pooled, [getattr(np, how)(y[:3]), 0, 7])


def test_each_of_equal_winners_gets_the_whole_gradient_as_in_paddle():
    for pool, want in [
        (lambda x: geometric.segment_max(x, T([0, 0, 0])), [1, 1, 0]),
        (lambda x: geometric.segment_min(x, T([0, 0, 2])), [1, 1, 1]),
        (lambda x: incubate.graph_send_recv(x, T(SOURCES), T(TARGETS), "max"), [2, 1, 0]),
    ]:
        pool(x := T([1.0, 1, 0], stop_gradient=False)).sum().backward()
        assert x.grad.tolist() == want


def test_sampling_and_renumbering():
    graph, nodes, ids = (T(ROW), T(COLPTR)), T([2, 4, 1]), paddle.arange(10, 16)
    want = [[0, 4, 3], [2, 0, 1], [13, 14, 12]]
    assert lists(geometric.sample_neighbors(*graph, nodes, -1, ids, True)) == want
    assert lists(incubate.graph_sample_neighbors(*graph, nodes, sample_size=2)) == want[:2]
    weights = T([1, 1, 1, 1e-30, 1, 1])
    assert lists(geometric.weighted_sample_neighbors(*graph, weights, nodes, 1)) == [
        [4, 3],
        [1, 0, 1],
    ]
    found = geometric.reindex_heter_graph(
        T([5, 1]), [T([9, 8, 5]), T([4, 9])], [T([2, 1]), T([1, 1])]
    )
    assert lists(found) == [[2, 3, 0, 4, 2], [0, 0, 1, 0, 1], [5, 1, 9, 8, 4]]
    found = incubate.graph_khop_sampler(*graph, T([1]), [2, 2], ids, True)
    assert lists(found) == [[[1], [0]], [[0], [1]], [1, 3], [0], [12, 15]]
    with pytest.raises(ValueError, match=r"send_u_recv.*reduce_op"):
        geometric.send_u_recv(weights, nodes, nodes, "SUM")


class Network(paddle.nn.Layer):
    def forward(self, x, sources, targets, groups):
        x = geometric.send_u_recv(x, sources, targets, "max", out_size=paddle.shape(x)[0])
        return geometric.segment_mean(x, groups)


def test_a_graph_network_is_saved_for_any_sizes(tmp_path):
    specs = [InputSpec([None, 1]), *(InputSpec([None], "int64") for _ in range(3))]
    paddle.jit.save(Network(), str(tmp_path / "m"), specs)
    for network in (paddle.jit.to_static(Network()), paddle.jit.load(str(tmp_path / "m"))):
        found = network(T([[1.0], [2], [4]]), T(SOURCES), T(TARGETS), T([0, 1, 1]))
        assert found.tolist() == [[0], [3]]
