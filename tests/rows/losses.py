import itertools

import numpy as np
from scipy import special, stats
from table import Op

import paddle.nn.functional as F

WIDE = ("float64", "float32")
PAIR, TRIPLE = [([2, 3], [2, 3])], [([2, 3], [2, 3], [2, 3])]
SIGNS, CLASSES = np.array([1, -1, -1]), np.array([2, 0, 1])
SCORES, ROWS = [([3, 4], CLASSES)], np.arange(3)
expit, log_softmax = special.expit, special.log_softmax


def bce(p, y):
    return -y * np.log(p) - (1 - y) * np.log(1 - p)


def cosine(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def distance(a, b, p=2):
    return np.linalg.norm(a - b + 1e-6, p, -1)


def ctc(x, labels, frames, lengths):
    """By listing every path."""
    x, losses = log_softmax(x, 2), []
    for at, (label, time, length) in enumerate(zip(labels, frames, lengths)):
        paths = itertools.product(range(x.shape[2]), repeat=time)
        fit = [p for p in paths if [k for k, _ in itertools.groupby(p) if k] == [*label[:length]]]
        losses.append(-special.logsumexp([x[range(time), at, p].sum() for p in fit]) if fit else 0)
    return np.array(losses)


def rnnt(x, labels, frames, lengths):
    def rest(b, t, u):
        if t == frames[b]:
            return float(u == lengths[b])
        emit = np.exp(x[b, t, u, labels[b, u]]) * rest(b, t, u + 1) if u < lengths[b] else 0
        return emit + np.exp(x[b, t, u, 0]) * rest(b, t + 1, u)

    return -np.log([rest(b, 0, 0) for b in range(len(x))])


def adaptive(x, y, head, down, up):
    top = log_softmax(x @ head, 1)
    return np.hstack([top[:, :1], top[:, 1:] + log_softmax(x @ down @ up, 1)])[ROWS, y]


def arcface(x, y):
    x = x.copy()
    x[ROWS, y] = np.cos(np.arccos(x[ROWS, y]) + 0.5) - 0.1
    return -log_softmax(2 * x, 1)[ROWS, y].mean()


def hsigmoid(x, y, w):
    root, left, right = (x @ w.T).T  # the leaves of a tree of four are 00, 01, 10 and 11
    return (bce(expit(root), y // 2) + bce(expit(np.where(y < 2, left, right)), y % 2))[:, None]


def npair(a, b, y):
    return -np.diag(log_softmax(a @ b.T, 1)).mean() + 0.0005 * (a * a + b * b).sum(1).mean()


def row(name, call, ref, cases=PAIR, **options):
    return Op(name, call or (lambda *xs: getattr(F, name)(*xs)), ref, cases, WIDE, **options)


UNIT = {"domain": (0.1, 0.9)}
FIXED = {**UNIT, "labels": (1,)}
LABELS = np.array([[1, 1], [2, 1], [2, 2], [1, 2]], "int32")
OPS = [
    row("mse_loss", None, lambda x, y: ((x - y) ** 2).mean()),
    row("l1_loss", lambda x, y: F.l1_loss(x, y, "sum"), lambda x, y: abs(x - y).sum()),
    row(
        "smooth_l1_loss",
        lambda x, y: F.smooth_l1_loss(x, y, "none", 2.0),
        lambda x, y: special.huber(2, x - y),
    ),
    row("binary_cross_entropy", None, lambda x, y, w: (bce(x, y) * w).mean(), TRIPLE, **FIXED),
    row(
        "binary_cross_entropy_with_logits", None, lambda x, y: bce(expit(x), y).mean(), labels=(1,)
    ),
    row("log_loss", lambda x, y: F.log_loss(x, y, 0.0), bce, **FIXED),
    row(
        "sigmoid_focal_loss",
        None,
        lambda x, y: ((0.75 - y / 2) * (y + expit(x) * (1 - 2 * y)) ** 2 * bce(expit(x), y)).sum(),
        **FIXED,
    ),
    row(
        "kl_div",
        lambda x, y: F.kl_div(x, y, "batchmean"),
        lambda x, y: special.rel_entr(y, np.exp(x)).sum() / 2,
        **FIXED,
    ),
    row("poisson_nll_loss", None, lambda x, y: (np.exp(x) - x * y).mean()),
    row(
        "gaussian_nll_loss",
        lambda *xs: F.gaussian_nll_loss(*xs, full=True),
        lambda x, y, v: -stats.norm.logpdf(y, x, v**0.5).mean(),
        TRIPLE,
        **UNIT,
    ),
    row(
        "margin_ranking_loss",
        None,
        lambda a, b, y: np.maximum(y * (b - a), 0).mean(),
        [([3], [3], SIGNS)],
    ),
    row(
        "hinge_embedding_loss",
        None,
        lambda x, y: np.where(y == 1, x, np.maximum(1 - x, 0)).mean(),
        [([3], SIGNS)],
    ),
    row("soft_margin_loss", None, lambda x, y: np.logaddexp(0, -x * y).mean(), [([3], SIGNS)]),
    row("multi_label_soft_margin_loss", None, lambda x, y: bce(expit(x), y).mean()),
    row("cosine_similarity", None, cosine),
    row(
        "pairwise_distance",
        lambda a, b: F.pairwise_distance(a, b, 3),
        lambda a, b: distance(a, b, 3),
    ),
    row(
        "cosine_embedding_loss",
        None,
        lambda a, b, y: np.where(y == 1, 1 - cosine(a, b), cosine(a, b).clip(0)).mean(),
        [([3, 2], [3, 2], SIGNS)],
    ),
    *[
        row(
            name, None, lambda a, p, n: (distance(a, p) - distance(a, n) + 1).clip(0).mean(), TRIPLE
        )
        for name in ("triplet_margin_loss", "triplet_margin_with_distance_loss")
    ],
    row("npair_loss", None, npair, [([3, 2], [3, 2], CLASSES)]),
    row(
        "nll_loss",
        lambda x, y, w: F.nll_loss(x, y, w, 1),
        lambda x, y, w: -np.average(x[ROWS, y], weights=w[y] * (y != 1)),
        [([3, 4], CLASSES, [4])],
        labels=(2,),
        **UNIT,
    ),
    row("softmax_with_cross_entropy", None, lambda x, y: -log_softmax(x, 1)[ROWS, y, None], SCORES),
    row(
        "margin_cross_entropy",
        lambda x, y: F.margin_cross_entropy(x, y, 1, 0.5, 0.1, 2),
        arcface,
        SCORES,
        **UNIT,
    ),
    row(
        "dice_loss",
        None,
        lambda x, y: (1 - 2 * x[ROWS, y] / (x.sum(1) + 1 + 1e-5)).mean(),
        SCORES,
        **UNIT,
    ),
    row(
        "multi_margin_loss",
        None,
        lambda x, y: (1 - x[ROWS, y, None] + x).clip(0).mean() - 1 / 4,
        SCORES,
    ),
    row(
        "multi_label_margin_loss",
        None,
        lambda x, y: (1 - x[0, [3, 0], None] + x[0, 1:3]).clip(0).sum() / 4,
        [([1, 4], np.array([[3, 0, -1, 1]]))],
    ),
    row(
        "hsigmoid_loss",
        lambda x, y, w: F.hsigmoid_loss(x, y, 4, w),
        hsigmoid,
        [([3, 2], CLASSES, [3, 2])],
    ),
    row(
        "adaptive_log_softmax",
        lambda x, y, head, *tail: F.adaptive_log_softmax_with_loss(x, y, head, [tail], [1, 3])[0],
        adaptive,
        [([3, 2], CLASSES, [2, 2], [2, 1], [1, 2])],
    ),
    row(
        "ctc_loss",
        lambda *xs: F.ctc_loss(*xs, reduction="none"),
        ctc,
        [([4, 4, 3], LABELS, np.array([4, 3, 2, 2]), np.array([2, 1, 2, 0]))],
        order=1,
    ),
    row(
        "rnnt_loss",
        lambda *xs: F.rnnt_loss(*xs, 0, 0.0, "none"),
        rnnt,
        [([2, 3, 3, 3], LABELS[:2], np.array([3, 2]), np.array([2, 1]))],
        order=1,
    ),
]
