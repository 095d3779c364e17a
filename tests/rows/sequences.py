import numpy as np
from scipy.special import expit, softmax
from table import Op

import paddle
import paddle.nn.functional as F

WIDE = ("float64", "float32")


def step(mode, a, b, h, c, projection):
    if mode == "LSTM":
        i, f, g, o = np.split(a + b, 4)
        c = expit(f) * c + expit(i) * np.tanh(g)
        h = expit(o) * np.tanh(c)
        return h if projection is None else h @ projection, c
    if mode == "GRU":
        r, z, _ = np.split(expit(a + b), 3)
        return z * h + (1 - z) * np.tanh(np.split(a, 3)[2] + r * np.split(b, 3)[2]), c
    return np.tanh(a + b) if mode == "RNN_TANH" else np.maximum(a + b, 0), c


def recurrence(mode, gates, reverse, lengths=None, width=2):
    count, extra = 1 + (mode == "LSTM"), [] if lengths is None else [np.array(lengths)]

    def call(x, *rest):
        from oarlock.ops.nn.rnn import Weights, rnn_sequence  # real Paddle reads the rows too

        states, weights = rest[:count], Weights(*rest[count : len(rest) - len(extra)])
        y, final = rnn_sequence(mode, x, states, weights, rest[-1] if extra else None, reverse)
        return [y, *final]

    def ref(x, *rest):
        h, c, y = rest[0].copy(), rest[count - 1].copy(), np.zeros((3, 2, width))
        u, w, p, q, projection, *_ = *rest[count : len(rest) - len(extra)], None
        for n, length in enumerate(lengths or [3, 3]):
            for t in range(length)[:: -1 if reverse else 1]:
                h[n], c[n] = step(mode, u @ x[t, n] + p, w @ h[n] + q, h[n], c[n], projection)
                y[t, n] = h[n]
        return [y, h, c][: count + 1]

    weights = [
        [2 * gates, 1],
        [2 * gates, width],
        [2 * gates],
        [2 * gates],
        *[[2, 1]] * (width < 2),
    ]
    case = ([3, 2, 1], *[[2, width], [2, 2]][:count], *weights, *extra)
    return Op(f"{mode}-{reverse}-{lengths}-{width}", call, ref, [case], WIDE, (-1, 1))


def attention(q, k, v, seen):
    scores = np.where(seen, np.einsum("bqhd,bkhd->bhqk", q, k) / 2**0.5, -np.inf)
    return np.einsum("bhqk,bkhd->bqhd", softmax(scores, -1), v)


def attending(name, call, seen):
    case = ([1, len(seen), 1, 2], *[[1, len(seen[0]), 1, 2]] * 2)
    return Op(name, call, lambda *xs: attention(*xs, np.array(seen)), [case], WIDE, order=1)


def unpadded(q, k, v):
    return F.flash_attention.flash_attn_unpadded(
        q[0], k[0], v[0], [0, 1, 3], [0, 2, 3], 2, 2, None
    )[0][None]


def flashmask(*xs):
    return F.flashmask_attention(
        *xs, paddle.to_tensor([2, 3, 3]).reshape([1, 1, 3, 1]), causal=True
    )


OPS = [
    recurrence("LSTM", 4, False),
    recurrence("LSTM", 4, True, [3, 1], width=1),
    recurrence("GRU", 3, True, [2, 3]),
    recurrence("RNN_TANH", 1, False, [3, 0]),
    recurrence("RNN_RELU", 1, True),
    attending(
        "flash_attention",
        lambda *xs: F.flash_attention.flash_attention(*xs, causal=True)[0],
        [[1, 1, 0], [1, 1, 1]],
    ),
    attending("flash_attn_unpadded", unpadded, [[1, 1, 0], [0, 0, 1], [0, 0, 1]]),
    attending("flashmask_attention", flashmask, [[1, 0, 0], [1, 1, 0], [0, 1, 1]]),
    attending(
        "flashmask-window",
        lambda *xs: F.flashmask_attention(*xs, window_size=(0, 1)),
        [[1, 1, 0], [0, 1, 1], [0, 0, 1]],
    ),
    Op(
        "flash_attn_qkvpacked",
        lambda x: F.flash_attn_qkvpacked(x)[0],
        lambda x: attention(*np.moveaxis(x, 2, 0), True),
        [([1, 2, 3, 2, 2],)],
        WIDE,
        order=1,
        unknown_dims=False,
    ),
    Op(
        "gather_tree",
        F.gather_tree,
        lambda ids, parents: np.array([[[2, 2]], [[4, 3]], [[5, 6]]]),
        [(np.arange(1, 7).reshape(3, 1, 2), np.array([[[0, 0]], [[1, 1]], [[1, 0]]]))],
        ("int64",),
        order=0,
    ),
]
