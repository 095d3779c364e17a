import itertools

import numpy as np
from table import INEXACT, NUMBERS, REALS, UNARY, Op, Values

import paddle

CUBES = [([2, 3, 4],), ([2, 0, 3],)]
VECTORS = [([2], [3]), ([2], [1], [3]), ([3],), ([2], [0])]


def cartesian_prod(*vectors):
    rows = np.array(list(itertools.product(*vectors))).reshape(-1, len(vectors))
    return rows if len(vectors) > 1 else rows[:, 0]


def reductions(name, ref, cases=CUBES, **options):
    call = getattr(paddle, name)
    return [
        Op(
            f"{name}-{axis}-{keep}",
            lambda x, axis=axis, keep=keep: call(x, axis, keepdim=keep),
            lambda x, axis=axis, keep=keep: ref(x, axis, keepdims=keep),
            cases + [([],)] * (axis is None),
            **options,
        )
        for axis, keep in [(None, False), (1, False), (-1, True), ((0, 2), False)]
    ]


def products(flip_x, flip_y):
    shapes = [([2, 3], [3, 4]), ([2, 2, 3], [3, 2]), ([2, 1, 2, 3], [2, 3, 1]), ([2, 0], [0, 3])]

    def flipped(shape, flip):
        return [*shape[:-2], *reversed(shape[-2:])] if flip else shape

    return Op(
        f"matmul-{flip_x}-{flip_y}",
        lambda x, y: paddle.matmul(x, y, flip_x, flip_y),
        lambda x, y: (x.mT if flip_x else x) @ (y.mT if flip_y else y),
        [(flipped(x, flip_x), flipped(y, flip_y)) for x, y in shapes],
        NUMBERS,
    )


OPS = [
    Op("reshape", lambda x: x.reshape([2, -1]), lambda x: x.reshape(2, x.size // 2), CUBES),
    Op("transpose", lambda x: x.transpose([1, 2, 0]), lambda x: x.transpose(1, 2, 0), CUBES),
    Op("transpose-two", lambda x: x.transpose(0, -1), lambda x: x.swapaxes(0, -1), CUBES),
    Op("flatten", paddle.flatten, np.ravel, CUBES + UNARY),
    Op("squeeze", lambda x: x.squeeze(1), lambda x: x.squeeze(1), [([2, 1, 1],)]),
    Op("unsqueeze", lambda x: x.unsqueeze([0, -1]), lambda x: x[None, ..., None], UNARY),
    Op(
        "expand",
        lambda x: x.expand([2, -1, 3]),
        lambda x: x + np.zeros([2, 1, 3], x.dtype),
        [([4, 1],)],
    ),
    Op(
        "concat",
        lambda *xs: paddle.concat(xs, 1),
        lambda *xs: np.hstack(xs),
        [([2, 3], [2, 0], [2, 1])],
    ),
    Op(
        "stack",
        lambda *xs: paddle.stack(xs, -1),
        lambda *xs: np.stack(xs, -1),
        [([2, 3], [2, 3]), ([], [])],
    ),
    Op("split", lambda x: x.split([1, -1], 2), lambda x: np.split(x, [1], 2), CUBES),
    Op("unbind", paddle.unbind, list, CUBES, unknown_dims=False),
    Op("meshgrid", paddle.meshgrid, lambda *xs: np.meshgrid(*xs, indexing="ij"), VECTORS),
    Op("meshgrid-xy", lambda *xs: paddle.meshgrid(xs, indexing="xy"), np.meshgrid, VECTORS),
    Op("cartesian_prod", lambda *xs: paddle.cartesian_prod(xs), cartesian_prod, VECTORS),
    Op("zeros_like", paddle.zeros_like, np.zeros_like, UNARY, order=0),
    Op("ones_like", paddle.ones_like, np.ones_like, UNARY, order=0),
    Op("full_like", lambda x: paddle.full_like(x, 3), lambda x: np.full_like(x, 3), UNARY, order=0),
    Op(
        "arange",
        lambda: paddle.arange(7, -2, -3),
        lambda: np.arange(7, -2, -3),
        [()],
        ("int64",),
        order=0,
    ),
    *reductions("sum", np.sum, result=lambda dtype: dtype if dtype in INEXACT else "int64"),
    *reductions("mean", np.mean, CUBES[:1], dtypes=NUMBERS),
    *reductions("prod", np.prod, dtypes=NUMBERS, domain=(-1.5, 1.5)),
    Op(
        "prod-zero",
        lambda x, m: (x * m).prod(),
        lambda x, m: (x * m).prod(),
        [([3], Values([1, 0, 2]))],
        INEXACT,
    ),
    *reductions("max", np.max, CUBES[:1], dtypes=(*REALS, "bool")),
    *reductions("min", np.min, CUBES[:1], dtypes=(*REALS, "bool")),
    *(products(flip_x, flip_y) for flip_x in (False, True) for flip_y in (False, True)),
    Op(
        "matmul-vectors",
        paddle.matmul,
        np.matmul,
        [([3], [3]), ([2, 3], [3]), ([3], [2, 3, 2])],
        NUMBERS,
    ),
]
