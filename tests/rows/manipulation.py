import itertools

import numpy as np
import scipy.linalg
from table import FLOATS, INEXACT, NUMBERS, UNARY, Op, always

import paddle

MATRICES = [([3, 4],), ([4, 2],), ([0, 3],)]
CUBES = [([2, 3, 4],), ([2, 0, 4],)]
CUBE = CUBES[:1]
ROWS, COLUMNS = np.array([2, 0, -1, 0]), np.array([[1], [-3]])
MASK = np.array([[True, False, True, True], [False] * 4, [True, True, False, False]])
POINTS = np.array([[1, 2], [0, -1], [1, 2]])


def assigned(x, key, value):
    x = x.copy() if isinstance(x, np.ndarray) else x.clone()
    x[key] = value
    return x


def added(x, key, value):
    x = x.copy()
    np.add.at(x, key, value)
    return x


def same(name, call, cases=CUBES, **options):
    """A row whose one text serves tensors and arrays."""
    return Op(name, call, call, cases, **options)


def alike(name, *args, cases=CUBES, numpy=None, **options):
    call, ref = getattr(paddle, name), getattr(np, numpy or name)
    return Op(f"{name}{args}", lambda x: call(x, *args), lambda x: ref(x, *args), cases, **options)


def joined(name, cases, numpy=None):
    call, ref = getattr(paddle, name), getattr(np, numpy or name)
    return Op(name, lambda *xs: call(xs), lambda *xs: ref(xs), cases)


def made(name, call, ref, dtype="float32"):
    return Op(name, call, ref, [()], (dtype,), order=0)


def with_diagonal(x, y, offset, first, second):
    x = x.copy()
    front = np.moveaxis(x, (first, second), (-2, -1))
    steps = np.arange(front.diagonal(offset, -2, -1).shape[-1])
    front[..., steps + max(-offset, 0), steps + max(offset, 0)] = y
    return x


def windows(x, axis, size, step):
    found = np.lib.stride_tricks.sliding_window_view(x, size, axis)
    return found.take(range(0, found.shape[axis], step), axis)


INDEXING = [
    same("getitem-basic", lambda x: x[-1, 1:, None, ::-2]),
    same("getitem-ellipsis", lambda x: x[..., :-1, 1]),
    same("getitem-clamped", lambda x: x[-9:9, 5:-9:-1, 3:1]),
    same("getitem-vector", lambda x, i: x[:, i], [([2, 3], ROWS), ([0, 3], ROWS)]),
    same("getitem-matrix", lambda x, i: x[i], [([3, 2], COLUMNS)]),
    same("getitem-adjacent", lambda x, i, j: x[:, i, j], [([2, 3, 3], ROWS, COLUMNS)]),
    same("getitem-apart", lambda x, i, j: x[i, 1:, j], [([3, 3, 3], ROWS, COLUMNS)]),
    same("getitem-mask", lambda x, m: x[:, m], [([2, 3, 4], MASK)]),
    same("getitem-mask-and-list", lambda x, m: x[[1], m], [([2, 3, 4], MASK)]),
    same("getitem-tensor-bounds", lambda x, i: x[i, i:], [([3, 4], np.array(-2))]),
    same("setitem-basic", lambda x, v: assigned(x, np.s_[1:, ::-2], v), [([3, 4], [2])]),
    same("setitem-number", lambda x: assigned(x, np.s_[..., -1], 1)),
    same("setitem-repeats", lambda x, i, v: assigned(x, i, v), [([3, 2], ROWS, [4, 1])]),
    same(
        "setitem-apart",
        lambda x, i, j, v: assigned(x, np.s_[i, 1:, j], v),
        [([3, 3, 3], ROWS, COLUMNS, [2, 4, 2])],
    ),
    same(
        "setitem-mask",
        lambda x, m, v: assigned(x, m, v),
        [([3, 4], MASK, [5]), ([3, 4], MASK, []), ([3, 4, 2], MASK, [2])],
    ),
]

CUTTING = [
    Op("slice", lambda x: x.slice([2, 0], [1, -1], [99, 2]), lambda x: x[-1:2, :, 1:], CUBES),
    Op(
        "strided_slice",
        lambda x: x.strided_slice([2], [-1], [0], [-2]),
        lambda x: x[..., :0:-2],
        CUBES,
    ),
    Op("crop", lambda x: paddle.crop(x, [1, -1, 2], [1, 0, 1]), lambda x: x[1:, :, 1:3], CUBES),
    Op("narrow", lambda x: x.narrow(-1, -3, 2), lambda x: x[..., 1:3], CUBES),
    Op("chunk", lambda x: x.chunk(2, -1), lambda x: np.split(x, 2, -1), CUBES),
    Op(
        "split_with_sizes",
        lambda x: x.split_with_sizes([1, 3], 2),
        lambda x: np.dsplit(x, [1]),
        CUBES,
    ),
    Op("unstack", lambda x: x.unstack(0, 2), list, CUBES),
    alike("tensor_split", 3, 2, numpy="array_split"),
    alike("tensor_split", [3, 1, -1], 2, numpy="array_split"),
    alike("hsplit", [1]),
    alike("vsplit", 2),
    alike("dsplit", 2),
    Op(
        "slice_scatter",
        lambda x, v: x.slice_scatter(v, [1], [0], [4], [2]),
        lambda x, v: assigned(x, np.s_[:, ::2], v),
        [([3, 4], [3, 2])],
    ),
    Op(
        "select_scatter",
        lambda x, v: x.select_scatter(v, 1, -1),
        lambda x, v: assigned(x, np.s_[:, -1], v),
        [([3, 4], [3])],
    ),
]

REARRANGING = [
    same("T", lambda x: x.T, CUBES + UNARY),
    same("mT", lambda x: x.mT),
    Op("t", paddle.t, np.transpose, UNARY),
    Op("permute", lambda x: x.permute(2, 0, 1), lambda x: x.transpose(2, 0, 1), CUBES),
    alike("swapaxes", 0, -1),
    alike("moveaxis", [0, -1], [1, 0]),
    alike("ravel", cases=UNARY),
    Op(
        "unflatten",
        lambda x: x.unflatten(2, [-1, 2]),
        lambda x: x.reshape(*x.shape[:2], 2, 2),
        CUBES,
    ),
    *(alike(f"atleast_{rank}d", cases=[*UNARY, ([2],)]) for rank in (1, 2, 3)),
    Op(
        "expand_as",
        paddle.expand_as,
        lambda x, y: np.broadcast_to(x, y.shape),
        [([3, 1], [2, 3, 2])],
    ),
    Op(
        "broadcast_tensors",
        lambda *xs: paddle.broadcast_tensors(xs),
        np.broadcast_arrays,
        [([3, 1], [2])],
    ),
    alike("flip", [0, -1]),
    *(alike("rot90", k, (2, 1)) for k in (-1, 0, 1, 2)),
    alike("roll", 5, cases=CUBES + UNARY),
    alike("roll", [-1, 7, 1], [1, 2, 1]),
    alike("tile", [2, 1, 3], cases=UNARY),
    alike("tile", [2]),
    Op("repeat", lambda x: x.repeat(2, 0, 2), lambda x: np.tile(x, (2, 0, 2)), UNARY),
    alike("repeat_interleave", 2, numpy="repeat", cases=UNARY),
    alike("repeat_interleave", 2, 1, numpy="repeat"),
    Op(
        "repeat_interleave-counts",
        lambda x, n: x.repeat_interleave(n, 1),
        lambda x, n: x.repeat(n, 1),
        [([2, 3], np.array([2, 0, 1]))],
    ),
    joined("hstack", [([], [2]), ([2, 1], [2, 3])]),
    joined("vstack", [([2], [3, 2]), ([], [])]),
    joined("dstack", [([2], [1, 2]), ([2, 1, 2], [2, 1])]),
    joined("column_stack", [([2], [2, 3]), ([], [])]),
    Op("unfold", lambda x: x.unfold(2, 3, 1), lambda x: windows(x, 2, 3, 1), CUBES),
    Op("unfold-apart", lambda x: x.unfold(0, 2, 3), lambda x: windows(x, 0, 2, 3), [([6, 2],)]),
    Op(
        "as_strided",
        lambda x: x.clone().as_strided([2, 2], [1, 1], 2 * x.itemsize),
        lambda x: x.ravel()[[[2, 3], [3, 4]]],
        [([2, 3],)],
    ),
    Op("view", lambda x: x.contiguous().view(-1, 2), lambda x: x.reshape(-1, 2), CUBE),
    Op("assign", paddle.assign, np.copy, UNARY),
]

DIAGONALS = [
    *(alike("diagonal", *args) for args in [(), (1, 2, 0), (-1, 1, 2), (9,)]),
    *(alike("diag", offset, cases=[*MATRICES, ([3],), ([0],)]) for offset in (0, 1, -2)),
    alike("diagflat", 1, cases=UNARY),
    *(alike(name, k, cases=MATRICES + CUBE) for name in ("tril", "triu") for k in (0, -1, 2)),
    Op(
        "diag_embed",
        lambda x: x.diag_embed(-1, 2, 0),
        lambda x: with_diagonal(np.zeros([3, 3, 3], x.dtype), x, -1, 2, 0),
        [([3, 2],)],
    ),
    *(
        Op(
            f"{name}{args}",
            lambda x, y, name=name, args=args: getattr(x.clone(), name)(y, *args),
            lambda x, y, args=args: with_diagonal(x, y, *args),
            [([3, 3, 3], [3, 2])],
        )
        for name in ("diagonal_scatter", "fill_diagonal_tensor_")
        for args in [(1, 0, 1), (-1, 2, 1), (1, 0, 2)]
    ),
    Op(
        "fill_diagonal_",
        lambda x: x.clone().fill_diagonal_(1, wrap=True),
        lambda x: np.fill_diagonal(y := x.copy(), 1, wrap=True) or y,
        [([7, 2],), ([2, 3],), ([2, 2, 2],)],
    ),
    Op(
        "block_diag",
        lambda *xs: paddle.block_diag(xs),
        scipy.linalg.block_diag,
        [([], [2], [2, 1])],
    ),
]

SELECTING = [
    Op("index_select", lambda x, i: x.index_select(i, 1), lambda x, i: x[:, i], [([2, 3], ROWS)]),
    Op(
        "index_add",
        lambda x, i, v: x.index_add(1, i, v, alpha=2),
        lambda x, i, v: added(x, np.s_[:, i], 2 * v),
        [([2, 3], ROWS, [2, 4])],
        NUMBERS,
    ),
    Op(
        "index_fill",
        lambda x, i, v: x.index_fill(i, 1, v),
        lambda x, i, v: assigned(x, np.s_[:, i], v),
        [([2, 3], ROWS, [])],
    ),
    *(
        Op(
            f"index_put-{accumulate}",
            lambda x, i, j, v, accumulate=accumulate: x.index_put((i, j), v, accumulate),
            lambda x, i, j, v, put=put: put(x, (i, j), v),
            [([3, 3], ROWS, COLUMNS, [4]), ([3, 3, 2], ROWS, ROWS, [4, 2])],
        )
        for accumulate, put in [(False, assigned), (True, added)]
    ),
    Op(
        "index_sample",
        paddle.index_sample,
        lambda x, i: np.take_along_axis(x, i, 1),
        [([2, 3], COLUMNS)],
    ),
    *(
        Op(
            f"take-{mode}",
            lambda x, i, mode=mode: x.take(i, mode),
            lambda x, i, mode=mode: x.take(i, mode=mode),
            [([2, 3], COLUMNS * (1 if mode == "raise" else 7))],
        )
        for mode in ("raise", "wrap", "clip")
    ),
    Op(
        "gather_nd",
        paddle.gather_nd,
        lambda x, i: x[tuple(np.moveaxis(i, -1, 0))],
        [([2, 3], POINTS), ([2, 3, 2], POINTS), ([3, 2], COLUMNS), ([2, 3], POINTS[0])],
        unknown_dims=False,
    ),
    Op(
        "scatter_nd_add",
        paddle.scatter_nd_add,
        lambda x, i, v: added(x, tuple(i.T), v),
        [([2, 3], POINTS, [3]), ([2, 3, 2], POINTS, [3, 2]), ([2, 3], POINTS[0], [])],
        unknown_dims=False,
    ),
    Op(
        "scatter_nd",
        lambda i, v: paddle.scatter_nd(i, v, [2, 3]),
        lambda i, v: added(np.zeros([2, 3], v.dtype), tuple(i.T), v),
        [(POINTS, [3])],
        unknown_dims=False,
    ),
    Op(
        "scatter_reduce",
        lambda x, i, v: x.scatter_reduce(0, i, v, "sum", include_self=False),
        lambda x, i, v: added(assigned(x, i, 0), i, v),
        [([4], ROWS, [4])],
        NUMBERS,
    ),
    Op(
        "masked_fill",
        paddle.masked_fill,
        lambda x, m, v: np.where(m, v, x),
        [([2, 3, 4], MASK, [])],
    ),
    Op(
        "masked_scatter",
        paddle.masked_scatter,
        lambda x, m, v: assigned(x, np.broadcast_to(m, x.shape), v.ravel()[:10]),
        [([2, 3, 4], MASK, [3, 4])],
    ),
    Op(
        "multiplex",
        lambda i, *xs: paddle.multiplex(xs, i),
        lambda i, *xs: np.where(i, xs[1], xs[0]),
        [(np.array([[1], [0], [1]]), [3, 2], [3, 2])],
    ),
    Op(
        "combinations",
        lambda x: x.combinations(2, True),
        lambda x: np.array([*itertools.combinations_with_replacement(x, 2)]),
        [([3],)],
        unknown_dims=False,
    ),
    Op(
        "shard_index",
        lambda x: paddle.shard_index(x, 20, 3, 1),
        lambda x: np.where(x // 7 == 1, x % 7, -1),
        [([9, 1],)],
        ("int64", "int32"),
        (0, 19),
        order=0,
    ),
]

MAKING = [
    made("eye", lambda: paddle.eye(2, 3), lambda: np.eye(2, 3)),
    made("linspace", lambda: paddle.linspace(-1, 2.5, 6), lambda: np.linspace(-1, 2.5, 6)),
    made("linspace-one", lambda: paddle.linspace(3, 4, 1), lambda: np.array([3])),
    made(
        "linspace-whole",
        lambda: paddle.linspace(0, 10, 4, "int32"),
        lambda: np.array([0, 3, 6, 10]),
        "int32",
    ),
    made("logspace", lambda: paddle.logspace(-1, 2, 5, 3), lambda: np.logspace(-1, 2, 5, base=3)),
    made("range", lambda: paddle.range(1, 2, 0.25), lambda: np.linspace(1, 2, 5)),
    *(
        made(
            f"{name}{args}",
            lambda name=name, args=args: getattr(paddle, name)(*args),
            lambda name=name, args=args: np.array(getattr(np, name)(args[0], args[2], args[1])),
            "int64",
        )
        for name in ("tril_indices", "triu_indices")
        for args in [(3, 4, 0), (4, 2, -1), (2, 3, 5)]
    ),
    alike("vander", 3, cases=[([4],)], dtypes=(*INEXACT, "int64")),
    alike("vander", None, True, cases=[([3],)], dtypes=FLOATS),
    Op("empty_like", paddle.empty_like, np.zeros_like, UNARY, order=0),
    Op("new_full", lambda x: x.new_full([2], 1), lambda x: np.ones(2), UNARY, order=0),
    Op("shape", paddle.shape, lambda x: np.array(x.shape), UNARY, result=always("int64"), order=0),
    Op("numel", paddle.numel, np.size, UNARY, result=always("int64"), order=0),
    Op("is_empty", paddle.is_empty, lambda x: not x.size, UNARY, result=always("bool"), order=0),
]

OPS = INDEXING + CUTTING + REARRANGING + DIAGONALS + SELECTING + MAKING
