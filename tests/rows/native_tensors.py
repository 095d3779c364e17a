"""Paddle's op types that make, view and index tensors, called as `_C_ops` and programs do."""

import numpy as np
from rows.native_maths import CUBE, PAIR, WHOLE, legacy, row, same
from table import Values, always

import paddle
from paddle import _C_ops as C

INT32, FLOAT32 = paddle.int32, paddle.float32
ROWS, COLUMNS = np.array([2, 0]), np.array([-1, 1])
FIXED = {"unknown_dims": False}


def here():
    return paddle.CPUPlace() if paddle.get_device() == "cpu" else paddle.CUDAPlace(0)


def made(name, call, value, dtype="int32"):
    """A row for an op without inputs. A file needs one, so the result is added to a zero."""
    return row(
        name,
        lambda x: call() + x.astype(dtype),
        lambda x: np.array(value),
        [(Values(0),)],
        result=always(dtype),
        order=0,
    )


def number(value, dtype="float32"):
    return paddle.full([1], value, dtype)


def replaced(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def width(x):
    return 8 if x.dtype == paddle.float64 else 4


def by_columns(x):
    """The layout of ``x[1:, columns]`` in a matrix of 3 by 4."""
    return [2, 2], [4, 0], [4, -1, 2], [width(x)], 4 * width(x)


MAKING = [
    made("zeros", lambda: C.zeros([2], INT32, here()), [0, 0]),
    made("ones", lambda: C.ones([2], INT32, here()), [1, 1]),
    made("empty", lambda: C.empty([2], INT32, here()) * 0, [0, 0]),
    made("full_", lambda: C.full_(paddle.zeros([2], INT32), [2], 7.0, INT32, here()), [7, 7]),
    made("eye", lambda: C.eye(2, 3, INT32, here()), np.eye(2, 3)),
    made(
        "assign_value",
        lambda: legacy("assign_value", {}, {"Out": "int32"}, shape=[2], dtype=2, values=[4, 5])[0],
        [4, 5],
    ),
    made(
        "assign_value_",
        lambda: C.assign_value_(paddle.zeros([2], INT32), [2], INT32, [4, 5], here()),
        [4, 5],
    ),
    made(
        "legacy_fill",
        lambda: legacy("fill", {}, {"Out": "int32"}, shape=[2], dtype=2, value=[4.0, 5.0])[0],
        [4, 5],
    ),
    made(
        "tril_indices", lambda: C.tril_indices(3, 2, -1, INT32, here()), np.tril_indices(3, -1, 2)
    ),
    made("triu_indices", lambda: C.triu_indices(2, 3, 1, INT32, here()), np.triu_indices(2, 1, 3)),
    made("arange", lambda: paddle.arange(1, 6, 2, "int32"), [1, 3, 5]),
    made("arange-floats", lambda: paddle.arange(1, 4, 1, "float64"), [1, 2, 3], "float64"),
    made(
        "range_v2",
        lambda: C.range_v2(number(0), number(2), number(0.5), FLOAT32, here()),
        [0, 0.5, 1, 1.5, 2],
        "float32",
    ),
    made(
        "logspace",
        lambda: C.logspace(number(0), number(2), number(3, "int32"), number(3), FLOAT32, here()),
        [1, 3, 9],
        "float32",
    ),
    row(
        "arange-computed",
        lambda x: paddle.arange(x[0], x[1], x[2], x.dtype),
        lambda x: np.arange(*x),
        [(Values([0.5, 2, 0.5]),), (Values([3, 1.2, -0.5]),), (Values([1, 0, 1]),)],
        order=0,
    ),
    row(
        "full_with_tensor",
        lambda x: C.full_with_tensor(x, [2, 1], x.dtype),
        lambda x: np.full([2, 1], x),
        [([1],)],
        order=0,
    ),
    *[
        row(
            f"legacy_{kind}",
            lambda *xs, kind=kind: legacy(kind, dict(zip(["Start", "End", "Step"], xs))),
            lambda *xs, end=end: np.arange(1, end, 2),
            [(Values([1]), Values([5]), Values([2]))],
            ("float32", "int32"),
            order=0,
        )
        for kind, end in (("range", 5), ("range_v2", 6))
    ],
    row(
        "zeros_like",
        lambda x: C.zeros_like(x, INT32, here()),
        np.zeros_like,
        result=always("int32"),
        order=0,
    ),
    row(
        "ones_like",
        lambda x: C.ones_like(x, INT32, here()),
        np.ones_like,
        result=always("int32"),
        order=0,
    ),
    row(
        "full_like",
        lambda x: C.full_like(x, 7, INT32, here()),
        lambda x: np.full_like(x, 7),
        result=always("int32"),
        order=0,
    ),
    row(
        "empty_like",
        lambda x: C.empty_like(x, INT32, here()) * 0,
        np.zeros_like,
        result=always("int32"),
        order=0,
    ),
    row("fill_zeros_like", lambda x: legacy("fill_zeros_like", {"X": x}), np.zeros_like, order=0),
    row(
        "full_batch_size_like",
        lambda x: C.full_batch_size_like(x, [2, -1], x.dtype, 7.0, 0, 1, here()),
        lambda x: np.full([2, 3], 7),
        order=0,
    ),
    same("fill", lambda x: np.full_like(x, 2.5), 2.5),
]

COPIES = [
    *[same(name, np.copy, 0) for name in ("memcpy", "memcpy_d2h", "memcpy_h2d")],
    row("copy_to", lambda x: C.copy_to(x, here(), True), np.copy),
    same("share_data", np.copy, order=0),
    row("assign_out_", lambda x: C.assign_out_(x, paddle.zeros_like(x)), np.copy, order=0),
    row(
        "share_buffer",
        lambda x: legacy("share_buffer", {"X": x}, {"Out": x.dtype, "XOut": x.dtype})[1],
        np.copy,
        order=0,
    ),
    row(
        "transfer_dtype",
        lambda x: legacy("transfer_dtype", {"X": x}, {"Out": "int32"}, in_dtype=5, out_dtype=2),
        np.trunc,
        result=always("int32"),
        order=0,
    ),
]

SHAPES = [
    same("numel", np.size, result=always("int64"), order=0),
    same("is_empty", lambda x: False, result=always("bool"), order=0),
    same("shape", lambda x: np.array(x.shape), result=always("int32"), order=0),
    row(
        "shape_broadcast",
        lambda x, y: C.shape_broadcast(x, y),
        lambda x, y: np.array(np.broadcast_shapes(x, y)),
        [(Values([4, 1, 0]), Values([3, 1]))],
        WHOLE,
        order=0,
    ),
    same("squeeze", lambda x: x[:, 0], [1], cases=[([2, 1, 1],)], **FIXED),
    same("unsqueeze", lambda x: x[:, None], [1]),
    same("flatten", lambda x: x.reshape(2, 12), 1, 2, cases=CUBE),
    same("legacy_reshape", lambda x: x.reshape(2, -1), [0, -1], cases=CUBE),
    row("view_shape", lambda x: C.view_shape(x.clone(), [-1, 2]), lambda x: x.reshape(-1, 2)),
    row(
        "view_dtype",
        lambda x: C.view_dtype(x.clone(), INT32),
        lambda x: x.astype("float32").view("int32"),
        dtypes=("float32",),
        result=always("int32"),
        order=0,
    ),
    same("view_slice", lambda x: x[1:3], 1, 3),
    same("index_select_strided", lambda x: x[:, 2], 2, 1),
    same("tensor_unfold", lambda x: np.stack([x[:, :2], x[:, 2:]], 1), 1, 2, 2),
    row(
        "as_strided",
        lambda x: C.as_strided(x.clone(), [2, 2], [1, 2], width(x)),
        lambda x: x.ravel()[[[1, 3], [2, 4]]],
    ),
    row(
        "set",
        lambda x, y: C.set(x, y.clone(), [2], [3], width(x)),
        lambda x, y: y[:, 1],
        PAIR,
        order=0,
    ),
    same("reverse", lambda x: x[:, ::-1], [1]),
    same("roll", lambda x: np.roll(x, 2), [2], []),
    same("tile", lambda x: np.tile(x, [2, 1]), [2, 1]),
    row(
        "legacy_expand",
        lambda x: legacy("expand", {"X": x}, expand_times=[1, 2]),
        lambda x: np.tile(x, [1, 2]),
    ),
    same("expand_as", lambda x, y: x + 0 * y, [2, 3], cases=[([3], [2, 3])]),
    row(
        "broadcast_tensors",
        lambda *xs: C.broadcast_tensors(list(xs)),
        np.broadcast_arrays,
        [([2, 1], [1, 3])],
    ),
    row(
        "meshgrid",
        lambda *xs: C.meshgrid(list(xs)),
        lambda *xs: np.meshgrid(*xs, indexing="ij"),
        [([2], [3])],
    ),
    same("repeat_interleave", lambda x: x.repeat(2, 1), 2, 1, -1),
    same("unstack", list, 0, 3, **FIXED),
    same("unbind", lambda x: list(x.T), 1, **FIXED),
    same("split_with_num", lambda x: np.split(x, 2, 1), 2, 1),
    same("crop", lambda x: x[1:, 2:3], [2, 1], [1, 2]),
    row(
        "legacy_crop",
        lambda x, y: legacy("crop", {"X": x, "Y": y}, offsets=[1, 0]),
        lambda x, y: x[1:, :3],
        [([3, 4], [2, 3])],
    ),
    row("reversed_slice", lambda x: x[1:, 2::-1], lambda x: x[1:, 2::-1]),
]

DIAGONALS = [
    same("tril", lambda x: np.tril(x, 1), 1),
    same("triu", lambda x: np.triu(x, -1), -1),
    row(
        "tril_triu",
        lambda x: legacy("tril_triu", {"X": x}, diagonal=1, lower=False),
        lambda x: np.triu(x, 1),
    ),
    same("diag", lambda x: np.diag(x - 7, 1) + 7, 1, 7.0, cases=[([2],)]),
    same("diag_embed", lambda x: np.diag(x, -1), -1, -2, -1, cases=[([2],)]),
    same("fill_diagonal", lambda x: replaced(x, ([0, 3], 1), 9), 9.0, 1, True, cases=[([5, 2],)]),
    same(
        "fill_diagonal_tensor",
        lambda x, y: replaced(x, ([0, 1], [2, 3]), y),
        2,
        0,
        1,
        cases=[([3, 4], [2])],
    ),
]

INDEXING = [
    same("index_select", lambda x, i: x[:, i], 1, cases=[([3, 4], ROWS)]),
    same("index_sample", lambda x, i: np.take_along_axis(x, i, 1), cases=[([2, 3], ROWS[:, None])]),
    same("index_add", lambda x, i, y: replaced(x, i, x[i] + y), 0, cases=[([3, 2], ROWS, [2, 2])]),
    same("scatter", replaced, True, cases=[([3, 2], ROWS, [2, 2])]),
    same(
        "scatter_nd_add",
        lambda x, i, y: replaced(x, i[:, 0], x[i[:, 0]] + y),
        cases=[([3, 2], ROWS[:, None], [2, 2])],
        **FIXED,
    ),
    same(
        "masked_fill",
        lambda x, mask, value: np.where(mask, value, x),
        cases=[([2, 3], np.eye(2, 3, dtype=bool), [])],
    ),
    row(
        "multiplex",
        lambda x, y, i: C.multiplex([x, y], i),
        lambda x, y, i: np.where(i, y, x),
        [([2, 3], [2, 3], np.int32([[1], [0]]))],
    ),
    same(
        "shard_index",
        lambda x: np.where(x // 5 == 1, x % 5, -2),
        9,
        2,
        1,
        -2,
        cases=[([6, 1],)],
        dtypes=WHOLE,
        domain=(0, 8),
        order=0,
    ),
    row(
        "set_value",
        lambda x: C.set_value(x, [1], [4], [2], [1], [], [], [2], [7.0, 8.0]),
        lambda x: replaced(x, np.s_[:, 1::2], [7, 8]),
    ),
    row(
        "set_value with a new axis",
        lambda x: C.set_value(x, [0, 1], [1, 4], [1, 2], [0, 1], [0], [1], [1, 2], [7.0, 8.0]),
        lambda x: replaced(x, np.s_[0, None, 1::2], [[7, 8]]),
    ),
    row(
        "index_elementwise_get",
        lambda x, i: C.index_elementwise_get(x, [i], *by_columns(x), True, False),
        lambda x, i: x[1:, i],
        [([3, 4], COLUMNS)],
    ),
    row(
        "index_elementwise_put",
        lambda x, i: C.index_elementwise_put(x, [i], 7.0, *by_columns(x)),
        lambda x, i: replaced(x, np.s_[1:, i], 7),
        [([3, 4], COLUMNS)],
    ),
    row(
        "index_elementwise_put_with_tensor",
        lambda x, i, y: C.index_elementwise_put_with_tensor(x, [i], y, *by_columns(x)),
        lambda x, i, y: replaced(x, np.s_[1:, i], y),
        [([3, 4], COLUMNS, [2, 2])],
    ),
]

OPS = MAKING + COPIES + SHAPES + DIAGONALS + INDEXING
