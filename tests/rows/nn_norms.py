"""Linear maps, normalisation and attention."""

import numpy as np
from scipy import special
from table import Op

import paddle
import paddle.nn.functional as F

USUAL = ("float64", "float32", "bfloat16")
SEEN = np.array([[True, False, True], [False, True, True]])


def standard(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def attention(q, k, v, bias=0.0, scale=None):
    k, v = (np.repeat(x, q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = np.einsum("bihd,bjhd->bhij", q, k) * (scale or q.shape[3] ** -0.5)
    return np.einsum("bhij,bjhd->bihd", special.softmax(scores + bias, -1), v)


def local_response(x):
    sums = [(x[:, max(c - 2, 0) : c + 2] ** 2).sum(1) for c in range(x.shape[1])]
    return x / (2 + 0.5 * np.stack(sums, 1) / 4) ** 0.75


def batch_norm_in_training(x, w, b):
    mean, variance = paddle.zeros([3], x.dtype), paddle.ones([3], x.dtype)
    return F.batch_norm(x, mean, variance, w, b, training=True)


def row(name, call, ref, *cases, **options):
    return Op(name, call, ref, list(cases), USUAL, tolerance=2, **options)


OPS = [
    row(
        "linear",
        F.linear,
        lambda x, w, b: x @ w + b,
        ([2, 2, 3], [3, 2], [2]),
        ([3], [3, 2], [2]),
        ([0, 3], [3, 2], [2]),
    ),
    row(
        "bilinear",
        F.bilinear,
        lambda x, y, w, b: np.einsum("bm,kmn,bn->bk", x, w, y) + b,
        ([2, 2], [2, 3], [2, 2, 3], [1, 2]),
    ),
    row(
        "batch_norm[training]",
        batch_norm_in_training,
        lambda x, w, b: standard(x, (0, 2)) * w[:, None] + b[:, None],
        ([2, 3, 2], [3], [3]),
    ),
    row(
        "batch_norm[inference]",
        lambda x, w, b, mean, var: F.batch_norm(x, mean, var, w, b, data_format="NLC"),
        lambda x, w, b, mean, var: (x - mean) / np.sqrt(var + 1e-5) * w + b,
        ([2, 2, 2], [2], [2], np.array([0.5, -1], "float32"), np.array([2, 0.25], "float32")),
    ),
    row(
        "layer_norm",
        lambda x, w, b: F.layer_norm(x, [2, 2], w, b),
        lambda x, w, b: standard(x, (1, 2)) * w.reshape(2, 2) + b.reshape(2, 2),
        ([2, 2, 2], [4], [4]),
    ),
    row(
        "rms_norm",
        lambda x, w: F.rms_norm(x, [3], w)[0],
        lambda x, w: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w,
        ([2, 3], [3]),
    ),
    row(
        "group_norm",
        lambda x, w, b: F.group_norm(x, 2, 1e-5, w, b, "NLC"),
        lambda x, w, b: standard(x.reshape(2, 2, 2, 2), (1, 3)).reshape(x.shape) * w + b,
        ([2, 2, 4], [4], [4]),
    ),
    row(
        "instance_norm",
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
        lambda x, w, b: standard(x, 2) * w[:, None] + b[:, None],
        ([2, 2, 4], [2], [2]),
    ),
    row(
        "normalize",
        lambda x: [F.normalize(x), F.normalize(x, 1, 0)],
        lambda x: [x / np.linalg.norm(x, axis=1, keepdims=True), x / abs(x).sum(0)],
        ([2, 3],),
    ),
    row(
        "local_response_norm",
        lambda x: F.local_response_norm(x, 4, 0.5, k=2.0),
        local_response,
        ([1, 5, 2],),
    ),
    row(
        "attention[causal, shared heads]",
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3),
        lambda q, k, v: attention(q, k, v, np.triu(np.full([3, 3], -np.inf), 1), 0.3),
        ([1, 3, 2, 2], [1, 3, 1, 2], [1, 3, 1, 2]),
    ),
    row(
        "attention[added mask]",
        F.scaled_dot_product_attention,
        attention,
        ([2, 2, 1, 2], [2, 3, 1, 2], [2, 3, 1, 2], [2, 3]),
    ),
    row(
        "attention[no batch]",
        F.scaled_dot_product_attention,
        lambda q, k, v, m: attention(q[None], k[None], v[None], np.where(m, 0, -np.inf))[0],
        ([2, 2, 2], [3, 2, 2], [3, 2, 2], SEEN),
    ),
]
