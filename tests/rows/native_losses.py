"""The op types of losses and of decoding."""

import functools
import itertools

import numpy as np
from rows.losses import LABELS, bce, ctc, rnnt
from scipy.special import expit, huber, log_softmax, softmax, xlogy
from table import Op, always

from paddle import _C_ops

WIDE = ("float64", "float32")
PAIR, COLUMNS = ([2, 3], [2, 3]), ([3, 1], [3, 1])
CLASSES, ROWS, UNIT = np.array([2, 0, 1]), np.arange(3), (0.1, 0.9)


def legacy(op_type, inputs, results, **attrs):
    """A call of a type by its legacy names, from the inputs' slots to those of the results."""

    def call(*xs):
        from oarlock.formats.by_type import run  # real Paddle reads the rows too

        found = run(op_type, dict(zip(inputs.split(), xs, strict=True)), attrs)
        return [found[slot] for slot in results.split()]

    return call


def row(name, call, ref, *cases, dtypes=WIDE, order=1, **options):
    return Op(f"native {name}", call, ref, list(cases), dtypes, order=order, **options)


def whole(name, call, ref, *cases, **options):
    return row(name, call, ref, *cases, dtypes=("int64",), order=0, **options)


def weighted_logistic(x, y, w):
    return np.where(y == -100, 0, (1 - y) * x - w * np.log(expit(x))) / (y != -100).sum()


def arcface(x, y):
    x = x.copy()
    x[ROWS, y] = np.cos(np.arccos(x[ROWS, y]) + 0.5) - 0.1
    return [softmax(2 * x, 1), -log_softmax(2 * x, 1)[ROWS, y, None]]


def tree(x, y, w, b):
    """Five classes are the leaves 5 to 9 of a heap, whose node n has the weights n - 1."""
    scores, choices = np.zeros((3, 3)), np.zeros((3, 3))
    for at, leaf in enumerate(y.ravel() + 5):
        for step in range(int(leaf).bit_length() - 1):
            node = (leaf >> step + 1) - 1
            scores[at, step], choices[at, step] = w[node] @ x[at] + b[node, 0], leaf >> step & 1
    return [bce(expit(scores), choices).sum(1, keepdims=True), np.logaddexp(0, scores)]


def best_paths(x, moves, lengths, ends):
    """By listing every path."""

    def score(emitted, path):
        outer = (moves[-1, path[0]] + moves[-2, path[-1]]) * ends
        return emitted[range(len(path)), path].sum() + moves[path[:-1], path[1:]].sum() + outer

    scores, paths = [], np.zeros((len(x), lengths.max()), "int64")
    for at, length in enumerate(lengths):
        every = [list(path) for path in itertools.product(range(len(moves)), repeat=length)]
        paths[at, :length] = best = max(every, key=functools.partial(score, x[at]))
        scores.append(score(x[at], best))
    return [np.array(scores), paths]


def levenshtein(a, b):
    if not a or not b:
        return len(a) + len(b)
    shorter = levenshtein(a[1:], b), levenshtein(a, b[1:])
    return min(1 + min(shorter), levenshtein(a[1:], b[1:]) + (a[0] != b[0]))


def distances(a, b, m, n, normalized):
    found = np.array([levenshtein([*x[:i]], [*y[:j]]) for x, y, i, j in zip(a, b, m, n)])
    return [[len(a)], (found / (n if normalized else 1))[:, None]]


def aligned(x, lengths):
    found = [[k for k, _ in itertools.groupby(p[:n]) if k] for p, (n,) in zip(x, lengths)]
    return [[[*p, *[9] * (x.shape[1] - len(p))] for p in found], [[len(p)] for p in found]]


def sampled_classes(label):
    places, classes = _C_ops.class_center_sample(label, 6, 6, 0, 0, 1, True, 3)
    few = _C_ops.class_center_sample(label, 6, 2, 0, 0, 1, False, 0)[1]
    return [places, classes[:3], classes.sort(), few]


TOKENS = np.array([[1, 2, 3, 4], [4, 5, 6, 0], [7, 7, 1, 2]])
LENGTHS = np.array([[[4, 3, 0], [5, 2, 3]], [[2, 4, 4], [5, 1, 3]]])
OPS = [
    row("bce_loss", _C_ops.bce_loss, bce, PAIR, domain=UNIT, labels=(1,)),
    row(
        "sigmoid_cross_entropy_with_logits",
        lambda x, y, w: _C_ops.sigmoid_cross_entropy_with_logits(
            x, y.astype(x.dtype), w, True, -100
        ),
        weighted_logistic,
        ([2, 3], np.array([[1, 0, -100], [0.5, 1, 0]], "float32"), [2, 3]),
        labels=(2,),
    ),
    row(
        "hinge_loss",
        lambda x, y: _C_ops.hinge_loss(x, y.astype(x.dtype)),
        lambda x, y: np.maximum(1 - np.where(y, x, -x), 0),
        ([3, 1], np.array([[1], [0], [1]])),
    ),
    row(
        "huber_loss", lambda x, y: _C_ops.huber_loss(x, y, 2.0), lambda x, y: huber(2, x - y), PAIR
    ),
    row(
        "identity_loss",
        lambda x: [_C_ops.identity_loss(x, code) for code in range(3)],
        lambda x: [x.sum(), x.mean(), x],
        ([2, 3],),
    ),
    row(
        "kldiv_loss",
        lambda x, y: [_C_ops.kldiv_loss(x, y, *how) for how in [("mean", False), ("none", True)]],
        lambda x, y: [(xlogy(y, y) - x * y).mean(), np.exp(y) * (y - x)],
        PAIR,
        labels=(1,),
        domain=UNIT,
    ),
    row(
        "label_smooth",
        lambda y, prior: [_C_ops.label_smooth(y, p, 0.25) for p in (None, prior)],
        lambda y, prior: [0.75 * y + 0.25 / 3, 0.75 * y + 0.25 * prior],
        ([2, 3], [1, 3]),
        labels=(1,),
    ),
    row(
        "log_loss",
        lambda x, y: _C_ops.log_loss(x, y, 0.125),
        lambda x, y: -y * np.log(x + 0.125) - (1 - y) * np.log(1.125 - x),
        COLUMNS,
        labels=(1,),
        domain=UNIT,
    ),
    row(
        "nll_loss",
        lambda x, y, w: _C_ops.nll_loss(x, y, w, 1, "mean"),
        lambda x, y, w: [-np.average(x[ROWS, y], weights=w[y] * (y != 1)), w[y[y != 1]].sum()],
        ([3, 4], CLASSES, [4]),
        labels=(2,),
        domain=UNIT,
    ),
    row(
        "cross_entropy_with_softmax",
        lambda x, y: _C_ops.cross_entropy_with_softmax(x, y, False, True, True, 1, -1),
        lambda x, y: [softmax(x, 1), -np.take_along_axis(log_softmax(x, 1), y, 1) * (y != 1)],
        ([3, 4], CLASSES[:, None]),
    ),
    row(
        "margin_cross_entropy",
        lambda x, y: _C_ops.margin_cross_entropy(x, y, True, 0, 0, 1, 1.0, 0.5, 0.1, 2.0),
        arcface,
        ([3, 4], CLASSES),
        domain=UNIT,
    ),
    whole(
        "class_center_sample",
        sampled_classes,
        lambda y: [np.unique(y, return_inverse=True)[1], np.unique(y), range(6), np.unique(y)],
        (np.array([5, 2, 5, 3]),),
    ),
    row(
        "hsigmoid_loss",
        lambda x, y, w, b: _C_ops.hsigmoid_loss(x, y, w, b, None, None, 5, False)[:2],
        tree,
        ([3, 2], np.array([[0], [4], [2]]), [4, 2], [4, 1]),
        domain=(-1, 1),
    ),
    row(
        "warpctc",
        lambda *xs: _C_ops.warpctc(*xs, 0, False),
        lambda *xs: ctc(*xs)[:, None],
        ([4, 2, 3], LABELS[:2], np.array([4, 3]), np.array([2, 1])),
    ),
    row(
        "warprnnt",
        lambda *xs: _C_ops.warprnnt(*xs, 0, 0.0),
        rnnt,
        ([2, 3, 3, 3], LABELS[:2], np.array([3, 2], "int32"), np.array([2, 1], "int32")),
    ),
    row(
        "cross_entropy",
        legacy("cross_entropy", "X Label", "Y", soft_label=True),
        lambda p, y: -(y * np.log(p)).sum(1, keepdims=True),
        PAIR,
        labels=(1,),
        domain=UNIT,
    ),
    row(
        "cross_entropy2",
        legacy("cross_entropy2", "X Label", "Y MatchX", ignore_index=1),
        lambda p, y: [
            f(np.take_along_axis(p, y, 1)) * (y != 1) for f in (lambda q: -np.log(q), abs)
        ],
        ([3, 4], CLASSES[:, None]),
        domain=UNIT,
    ),
    row(
        "rank_loss",
        legacy("rank_loss", "Label Left Right", "Out"),
        lambda y, a, b: bce(expit(a - b), y),
        (*COLUMNS, [3, 1]),
        labels=(0,),
    ),
    *[
        row(
            f"viterbi_decode[{ends}]",
            lambda *xs, ends=ends: _C_ops.viterbi_decode(*xs, ends),
            functools.partial(best_paths, ends=ends),
            ([4, 5, 4], [4, 4], np.array([4, 1, 2, 3])),
            order=0,
            result=lambda dtype: [dtype, "int64"],
        )
        for ends in (False, True)
    ],
    *[
        whole(
            f"edit_distance[{normalized}]",
            lambda *xs, normalized=normalized: _C_ops.edit_distance(*xs, normalized),
            functools.partial(distances, normalized=normalized),
            (TOKENS, np.array([[9, 9, 1, 3, 4], [4, 6, 8, 1, 1], [7, 1, 2, 0, 0]]), *lengths),
            result=always(["int64", "float32"]),
        )
        for normalized, lengths in zip((False, True), LENGTHS)
    ],
    whole(
        "ctc_align",
        lambda x, lengths: _C_ops.ctc_align(x, lengths, 0, True, 9),
        aligned,
        (np.array([[0, 1, 1, 0, 1, 2], [3, 3, 0, 0, 2, 2]]), np.array([[6], [4]])),
    ),
]
