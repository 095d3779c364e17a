import numpy as np
from table import ALL, INEXACT, NUMBERS, REALS, Op

import paddle

INDEX = np.array([[0, 2, 0, -1], [1, 1, -3, 1]])
ROWS = np.array([2, 0, -1], "int32")
NONE = np.zeros([2, 0], "int64")
REDUCE = {"assign": lambda v: v[-1], "add": sum, "mul": np.prod, "amax": max, "amin": min}
REDUCE["mean"] = lambda v: np.mean(v) if v[0].dtype.kind in "fc" else sum(map(int, v)) // len(v)


def put(x, index, values, reduce, include_self=True):
    """Along axis 1, one element at a time."""
    groups = {}
    for row, column in np.ndindex(index.shape):
        place = (row, index[row, column] % x.shape[1])
        groups.setdefault(place, [x[place]] * include_self).append(values[row, column])
    result = x.copy()
    for place, group in groups.items():
        result[place] = np.asarray(REDUCE[reduce](group)).astype(x.dtype)
    return result


def scatter(x, index, updates, overwrite):
    index = np.broadcast_to(index, (x.shape[1], len(index)))
    return put(x.T, index, updates.T, "assign" if overwrite else "add", include_self=False).T


def take(x, index):
    return np.take_along_axis(x[: len(index)], index, 1)


OPS = [
    Op(
        "take_along_axis",
        lambda x, index: paddle.take_along_axis(x, index, -1),
        lambda x, index: np.take_along_axis(x, index, -1),
        [([2, 3], INDEX), ([1, 3], INDEX), ([4, 3], INDEX[:1]), ([2, 3], NONE)],
    ),
    Op("take_along_dim-exact", lambda x, i: x.take_along_dim(i, 1, False), take, [([4, 3], INDEX)]),
    Op("gather-dim", lambda x, i: paddle.gather(x, 1, i), take, [([4, 3], INDEX)]),
    Op(
        "gather",
        lambda x, index: paddle.gather(x, index, 1),
        lambda x, index: np.take(x, index, 1),
        [([2, 3, 2], ROWS), ([2, 3], np.array(1)), ([0, 3], ROWS), ([2, 3], ROWS[:0])],
    ),
    *(
        Op(
            f"put_along_axis-{reduce}-{own}",
            lambda x, i, v, reduce=reduce, own=own: paddle.put_along_axis(x, i, v, 1, reduce, own),
            lambda x, i, v, reduce=reduce, own=own: put(
                x, i + np.zeros([2, 1], int), np.broadcast_to(v, (2, i.shape[1])), reduce, own
            ),
            [([2, 3], INDEX, [2, 4]), ([2, 3], INDEX[:1], [4]), ([2, 3], NONE, [])],
            {"assign": ALL, "amax": REALS, "amin": REALS}.get(reduce, NUMBERS),
        )
        for reduce in REDUCE
        for own in (True, False)
    ),
    Op(
        "scatter-dim",
        lambda x, i, v: paddle.scatter(x, 1, i, v),
        lambda x, i, v: put(x, i, v, "assign"),
        [([3, 3], INDEX, [3, 5])],
    ),
    Op(
        "scatter_add",
        lambda x, i, v: paddle.scatter_add(x, 1, i, v),
        lambda x, i, v: put(x, i, v, "add"),
        [([2, 3], INDEX, [2, 4]), ([3, 3], INDEX, [3, 5])],
        NUMBERS,
    ),
    *(
        Op(
            f"scatter-{overwrite}",
            lambda x, i, v, overwrite=overwrite: paddle.scatter(x, i, v, overwrite),
            lambda x, i, v, overwrite=overwrite: scatter(x, i, v, overwrite),
            [([3, 2], ROWS, [3, 2]), ([3, 2], ROWS, [4, 2]), ([3, 2], ROWS[:0], [0, 2])],
            ALL if overwrite else INEXACT,
        )
        for overwrite in (True, False)
    ),
]
