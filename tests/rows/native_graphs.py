"""The op types of learning on graphs, and of metrics."""

import numpy as np
from table import Op, Values, always

from paddle import _C_ops

WIDE = ("float64", "float32")
SOURCES, TARGETS = np.array([0, 1, 2, 0]), np.array([1, 2, 1, 1])
REDUCTIONS = {"SUM": np.sum, "MEAN": np.mean, "MAX": np.max, "MIN": np.min}
GRAPH = np.array([1, 2, 3, 0, 4, 1]), np.array([0, 2, 3, 5, 6, 6])
EDGE_IDS = np.arange(10, 16)


def received(rows, targets, count, how):
    groups = [rows[targets == node] for node in range(count)]
    return np.array([REDUCTIONS[how](g, 0) if len(g) else 0 * rows[0] for g in groups])


def whole(name, call, want, case, result="int64"):
    """A row that counts or picks."""
    return Op(name, call, lambda *_: want, [case], ("float32",), result=always(result), order=0)


def auc(scores, labels, *counts):
    """The second of a window of two batches. The first had a positive in the lowest bin."""
    return _C_ops.auc(scores, labels, *counts, None, "ROC", 2, 2)


OPS = [
    *[
        Op(
            f"send_u_recv_{how}",
            lambda x, *ends, how=how: _C_ops.send_u_recv(x, *ends, how, [0]),
            lambda x, sources, targets, how=how: received(x[sources], targets, len(x), how),
            [([3, 2], SOURCES, targets)],
            WIDE,
            order=1,
        )
        # A repeated edge ties with itself, and `api/test_geometric.py` has the gradient of ties.
        for how, targets in [("SUM", TARGETS), ("MAX", np.array([1, 2, 1, 2]))]
    ],
    Op(
        "send_ue_recv",
        lambda *given: _C_ops.send_ue_recv(*given, "MUL", "MEAN", [4]),
        lambda x, y, sources, targets: received(x[sources] * y[:, None], targets, 4, "MEAN"),
        [([3, 2, 1], [4, 2], SOURCES, TARGETS)],
        WIDE,
        order=1,
    ),
    Op(
        "send_uv",
        lambda *given: _C_ops.send_uv(*given, "ADD"),
        lambda x, y, sources, targets: x[sources] + y[targets],
        [([3, 2], [3, 1], SOURCES, TARGETS)],
        WIDE,
        order=1,
    ),
    Op(
        "segment_pool",
        lambda x, ids: _C_ops.segment_pool(x, ids, "MIN"),
        lambda x, ids: received(x, ids, 3, "MIN"),
        [([3, 2], np.array([0, 0, 2]))],
        WIDE,
        order=1,
    ),
    whole(
        "reindex_graph",
        lambda *given: _C_ops.reindex_graph(*given, None, None),
        [[2, 3, 0, 4, 2], [0, 0, 1, 0, 1], [5, 1, 9, 8, 4]],
        (np.array([5, 1]), np.array([9, 8, 5, 4, 9]), np.int32([2, 1, 1, 1])),
    ),
    whole(
        "graph_sample_neighbors",
        lambda *given: _C_ops.graph_sample_neighbors(*given, None, 2, True, False),
        [[0, 4, 3], [2, 0, 1], [13, 14, 12]],
        (*GRAPH, np.array([2, 4, 1]), EDGE_IDS),
        ["int64", "int32", "int64"],
    ),
    whole(
        "weighted_sample_neighbors",
        lambda *given: _C_ops.weighted_sample_neighbors(*given, 1, True),
        [[4, 1], [1, 1], [14, 10]],
        (*GRAPH, Values([1, 0, 1, 0, 1, 1]), np.array([2, 0]), EDGE_IDS),
        ["int64", "int32", "int64"],
    ),
    whole(
        "graph_khop_sampler",
        lambda *given: _C_ops.graph_khop_sampler(*given, [9, 9], True),
        [
            [[1], [3], [2], [0], [4]],
            [[0], [0], [1], [1], [2]],
            [2, 0, 1, 4, 3],
            [0, 1],
            [13, 14, 10, 11, 12],
        ],
        (*GRAPH, np.array([2, 0]), EDGE_IDS),
    ),
    whole(
        "accuracy",
        lambda *given: _C_ops.accuracy(*given),
        [2 / 3, 2, 3],
        ([3, 2], np.array([[0, 1], [1, 2], [2, 0]]), np.array([[1], [0], [2]])),
        ["float32", "int32", "int32"],
    ),
    whole(
        "auc",
        auc,
        [0.5, [1, 0, 0, 0, 1, 0, 1, 1, 0, 2], [0, 0, 0, 1, 1, 0, 1, 1, 0, 2]],
        (
            Values([[0.1, 0.9], [0.6, 0.4], [0.3, 0.7]]),
            np.array([[1], [0], [0]]),
            np.array([1, 0, 0, 0, 0, 0, 1, 0, 0, 1]),
            np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, 1]),
        ),
        ["float64", "int64", "int64"],
    ),
]
