import numpy as np
from table import INEXACT, NUMBERS, Op

import paddle

SOME = (*INEXACT, "int64", "int32")


def einsum(equation, *cases, **options):
    return Op(
        f"einsum-{equation}",
        lambda *xs: paddle.einsum(equation, *xs),
        lambda *xs: np.einsum(equation, *xs),
        list(cases),
        SOME,
        **options,
    )


def tensordot(axes, same, *cases):
    return Op(
        f"tensordot-{axes}",
        lambda x, y: paddle.tensordot(x, y, axes),
        lambda x, y: np.tensordot(x, y, same),
        list(cases),
        SOME,
    )


OPS = [
    Op("mm", paddle.mm, np.matmul, [([2, 3], [3, 2])], SOME),
    Op("bmm", paddle.bmm, np.matmul, [([2, 2, 3], [2, 3, 1]), ([0, 2, 3], [0, 3, 1])], SOME),
    Op("mv", paddle.mv, np.matmul, [([2, 3], [3])], SOME),
    Op(
        "addmm",
        lambda c, x, y: paddle.addmm(c, x, y, 2.0, -3.0),
        lambda c, x, y: 2 * c - 3 * x @ y,
        [([2], [2, 3], [3, 2]), ([2, 1], [2, 0], [0, 2])],
        SOME,
    ),
    Op(
        "baddbmm",
        lambda c, x, y: paddle.baddbmm(c / 0, x, y, 0, 0.5),
        lambda c, x, y: x @ y / 2,
        [(np.ones([2, 1], "int32"), [2, 2, 3], [2, 3, 2])],
        ("float64", "float32"),
    ),
    Op(
        "dot",
        paddle.dot,
        lambda x, y: (x * y).sum(-1),
        [([3], [3]), ([2, 3], [2, 3]), ([0], [0])],
        SOME,
    ),
    Op("vecdot", paddle.vecdot, np.vecdot, [([2, 3], [3])], SOME),
    Op("inner", paddle.inner, np.inner, [([2, 3], [2, 1, 3]), ([3], [3]), ([], [2])], SOME),
    Op("outer", paddle.outer, np.outer, [([2, 2], [3]), ([], [0])], NUMBERS),
    Op("kron", paddle.kron, np.kron, [([2, 2], [2, 3]), ([2], [2, 1, 2]), ([], [2])], NUMBERS),
    Op(
        "cross",
        lambda x, y: paddle.cross(x, y, 0),
        lambda x, y: np.cross(x, y, axis=0),
        [([3, 2], [3, 1]), ([3], [3])],
        SOME,
    ),
    Op(
        "cross-default",
        paddle.cross,
        lambda x, y: np.cross(x, y, axis=1),
        [([2, 3, 3], [2, 3, 3])],
        SOME,
        order=0,
        unknown_dims=False,
    ),
    Op(
        "trace",
        lambda x: paddle.trace(x, 1, 2, 0),
        lambda x: np.trace(x, 1, 2, 0),
        [([3, 2, 3],), ([0, 2, 2],)],
        SOME,
    ),
    tensordot(2, 2, ([2, 3, 2], [3, 2, 2])),
    tensordot(0, 0, ([2], [3])),
    tensordot([1], ([1], [1]), ([2, 3], [2, 3])),
    tensordot([[2, 1], [0]], ([2, 1], [0, 1]), ([2, 3, 2], [2, 3])),
    einsum("bij,bjk->kbi", ([2, 2, 3], [2, 3, 2]), ([1, 2, 3], [2, 3, 2]), ([2, 2, 0], [2, 0, 2])),
    einsum("...ij, ...j", ([2, 1, 2, 2], [3, 2])),
    einsum("iji->j", ([2, 3, 2],)),
    einsum("ba", ([2, 3],)),
    Op("einsum-capitals", lambda x: paddle.einsum("Ba", x), np.transpose, [([2, 3],)], SOME),
    einsum("ij,k,->ik", ([2, 3], [2], [])),
    einsum("ij,jk,kl,li,i->i", ([2, 3], [3, 2], [2, 2], [2, 2], [2]), tolerance=4, order=1),
    einsum("ij,jk", ([2, 1], [3, 2]), unknown_dims=False),
    Op("einsum-diagonal", lambda x: paddle.einsum("i->ii", x), np.diag, [([3],)], SOME),
]
