"""The op types of linear maps, normalisation, convolution, pooling and recurrence."""

import itertools

import numpy as np
from rows.native_losses import legacy, row
from rows.sequences import step
from scipy import ndimage, signal
from scipy.special import expit

import paddle
from paddle import _C_ops

IMAGE = ([1, 2, 4, 4],)


def standardized(x, axes, epsilon=0.125):
    """With its mean and variance, flat."""
    y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)
    return [y, x.mean(axes).ravel(), x.var(axes).ravel()]


def by_batch(x, w, b):
    mean, variance = paddle.zeros([3], x.dtype), paddle.ones([3], x.dtype)
    found = _C_ops.batch_norm(x, mean, variance, w, b, True, 0.75, 0.125, "NHWC", False, True)
    return [found[at] for at in range(5)]


def batch_statistics(x, w, b):
    y, mean, variance = standardized(x, (0, 1, 2))
    return [y * w + b, mean / 4, 0.75 + variance / 4, mean, (variance + 0.125) ** -0.5]


def instances(x):
    y, mean, variance = standardized(x, (2, 3))
    return [y, mean, (variance + 0.125) ** -0.5]


def groups(x):
    y, mean, variance = standardized(x.reshape(2, 2, -1), 2)
    return [y.reshape(x.shape), mean.reshape(2, 2), variance.reshape(2, 2)]


def spectral(w, u, v):
    matrix = w.swapaxes(0, 1).reshape(3, -1)
    for _ in range(2):
        v = u @ matrix / np.linalg.norm(u @ matrix)
        u = matrix @ v / np.linalg.norm(matrix @ v)
    return w / (u @ matrix @ v)


def responses(x):
    base = 2 + 0.5 * ndimage.convolve1d(x * x, np.ones(3), 1, mode="constant")
    return [x * base**-0.75, base]


def depthwise(x, w, b):
    return np.stack([signal.correlate(a, k[0], "valid") + c for a, k, c in zip(x[0], w, b)])[None]


def transposed(x, w, b):
    planes = [sum(map(signal.convolve, x[0], w[:, at])) + c for at, c in enumerate(b)]
    return np.stack(planes)[None]


def cost_volume(a, b):
    """Patches of 3, at every second place, and displaced by -2, 0 and 2."""
    a, b = (np.pad(x, [(0, 0), (0, 0), (3, 3), (3, 3)]) for x in (a, b))
    found = np.zeros((1, 9, 2, 2))
    for at, (down, right) in enumerate(itertools.product((-2, 0, 2), repeat=2)):
        for i, j in itertools.product((2, 4), repeat=2):
            moved = b[..., i + down : i + down + 3, j + right : j + right + 3]
            found[0, at, i // 2 - 1, j // 2 - 1] = (a[..., i : i + 3, j : j + 3] * moved).mean()
    return found


def over_windows(reduce, x, *spans):
    found = [reduce(x[(..., *window)]) for window in itertools.product(*spans)]
    return np.stack(found, -1).reshape(*x.shape[:2], *map(len, spans))


def norms(x, *spans):
    return over_windows(lambda part: np.sqrt((part * part).sum((2, 3))), x, *spans)


def maxima(x, *spans):
    """And their places, for distinct elements."""
    best = over_windows(lambda part: part.reshape(*x.shape[:2], -1).max(2), x, *spans)
    planes = x.reshape(*x.shape[:2], *[1] * len(spans), -1)
    return [best, (planes == best[..., None]).argmax(-1)]


def unpooled(x, places, size):
    found = np.zeros((*x.shape[:2], np.prod(size)))
    np.put_along_axis(found, places.reshape(1, 1, -1), x.reshape(1, 1, -1), 2)
    return found.reshape(1, 1, *size)


def gru_unit(x, h, w, b, origin):
    gates = expit((x + b)[:, :4] + h @ w.ravel()[:8].reshape(2, 4))
    update, reset = np.split(gates, 2, 1)
    new = np.tanh((x + b)[:, 4:] + reset * h @ w.ravel()[8:].reshape(2, 2))
    return update * h + (1 - update) * new if origin else update * new + (1 - update) * h


def lone_cell(kind, mode, reverse):
    def call(x, *weights):
        cell = getattr(paddle.nn, kind)(1, 2)
        for name, weight in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), weights):
            del cell._parameters[name]
            object.__setattr__(cell, name, weight)
        return paddle.nn.RNN(cell, reverse)(x)[0]

    def ref(x, u, w, p, q):
        y, h, c = np.zeros((3, 2)), np.zeros(2), np.zeros(2)
        for t in range(3)[:: -1 if reverse else 1]:
            y[t], c = h, c = step(mode, u @ x[0, t] + p, w @ h + q, h, c, None)
        return y[None]

    n = 8 if mode == "LSTM" else 6
    case = [1, 3, 1], [n, 1], [n, 2], [n], [n]
    return row(f"rnn[{kind}]", call, ref, case, dtypes=("float32",), unknown_dims=False)


FRACTIONS, HALVES = [slice(0, 2), slice(2, 5)], [slice(0, 2), slice(2, 4)]
WITH_PLACES = {"result": lambda dtype: [dtype, "int32"]}
OPS = [
    row(
        "linear_v2",
        lambda x, w, b: [_C_ops.linear_v2(x, w, b, turned) for turned in (False, True)],
        lambda x, w, b: [x @ w + b, x @ w.T + b],
        ([2, 1, 3], [3, 3], [3]),
    ),
    row(
        "fc",
        lambda x, w, b: _C_ops.fc(x, w, b, 1, "relu", False),
        lambda x, w, b: np.maximum(x.reshape(2, 4) @ w + b, 0),
        ([2, 2, 2], [4, 3], [3]),
    ),
    row(
        "fc[padded]",
        lambda x, w: _C_ops.fc(x, w, None, 2, "", True),
        lambda x, w: x @ w[:2, :1],
        ([2, 1, 2], [6, 5]),
    ),
    row(
        "rms_norm",
        lambda x, w: _C_ops.rms_norm(x, w, [3], 0.125),
        lambda x, w: [x * (s := ((x * x).mean(1) + 0.125) ** -0.5)[:, None] * w, s],
        ([2, 3], [3]),
    ),
    row(
        "layer_norm",
        legacy("layer_norm", "X", "Y Mean Variance"),
        lambda x: standardized(x, (1, 2), 1e-5),
        ([2, 2, 2],),
    ),
    row(
        "group_norm",
        legacy("group_norm", "X", "Y Mean Variance", epsilon=0.125, groups=2),
        groups,
        ([2, 4, 1, 2],),
    ),
    row(
        "instance_norm",
        legacy("instance_norm", "X", "Y SavedMean SavedVariance", epsilon=0.125),
        instances,
        ([2, 2, 1, 3],),
    ),
    row(
        "batch_norm[trainable_statistics]",
        by_batch,
        batch_statistics,
        ([2, 2, 1, 3], [3], [3]),
        order=0,
    ),
    row(
        "sync_batch_norm",
        lambda x, *rest: _C_ops.sync_batch_norm_(x, *rest, True, 0.9, 0.125, "NCHW", False, False)[
            0
        ],
        lambda x, m, v, w, b: (x - m) / np.sqrt(v + 0.125) * w + b,
        ([2, 3], *[[3]] * 4),
        domain=(0.5, 2),
        order=0,
    ),
    row(
        "affine_channel",
        lambda x, w, b: _C_ops.affine_channel(x, w, b, "NCHW"),
        lambda x, w, b: x * w[:, None, None] + b[:, None, None],
        ([1, 2, 1, 2], [2], [2]),
    ),
    row(
        "spectral_norm",
        lambda *xs: _C_ops.spectral_norm(*xs, 1, 2, 1e-12),
        spectral,
        ([2, 3, 2], [3], [4]),
        order=0,
    ),
    row(
        "norm",
        lambda x: _C_ops.norm(x, 1, 0.125, False)[0],
        lambda x: x / np.sqrt((x * x).sum(1, keepdims=True) + 0.125),
        ([2, 3],),
    ),
    row("lrn", legacy("lrn", "X", "Out MidOut", n=3, alpha=0.5), responses, ([1, 4, 1, 2],)),
    row(
        "dropout",
        lambda x: _C_ops.dropout(x, None, 0.25, True, "downgrade_in_infer", 0, False),
        lambda x: 0.75 * x,
        ([2, 3],),
    ),
    row(
        "dropout_nd",
        legacy("dropout_nd", "X", "Out", dropout_prob=0.25, is_test=True, axis=[0]),
        lambda x: 0.75 * x,
        ([2, 3],),
    ),
    row(
        "rrelu",
        lambda x: [_C_ops.rrelu(x, 0.25, 0.75, True), _C_ops.rrelu(x, 0.25, 0.25, False)],
        lambda x: [np.maximum(x, x / 2), np.maximum(x, x / 4)],
        ([2, 3],),
    ),
    row(
        "soft_relu",
        legacy("soft_relu", "X", "Out", threshold=2.0),
        lambda x: np.logaddexp(0, x.clip(-2, 2)),
        ([2, 3],),
    ),
    row(
        "mish",
        lambda x: _C_ops.mish(x, 1.0),
        lambda x: x * np.tanh(np.where(x > 1, x, np.logaddexp(0, x))),
        ([2, 3],),
        domain=(-1, 3),
    ),
    row(
        "gumbel_softmax",
        lambda x: _C_ops.gumbel_softmax(x * 1e4, 0.5, True, 0),
        lambda x: (x == x.max(0)) * 1.0,
        ([3, 2],),
        order=0,
    ),
    *[
        row(
            f"depthwise_conv{rank}d_bias",
            lambda *xs, rank=rank: getattr(_C_ops, f"depthwise_conv{rank}d_bias")(
                *xs, [1] * rank, [0] * rank, "EXPLICIT", 2, [1] * rank, "NCHW"
            ),
            depthwise,
            ([1, 2, *[3, 2, 2][:rank]], [2, 1, *[2, 2, 1][:rank]], [2]),
            saves_unknown=False,
        )
        for rank in (2, 3)
    ],
    row(
        "conv2d_transpose_bias",
        lambda *xs: _C_ops.conv2d_transpose_bias(*xs),
        transposed,
        ([1, 2, 2, 2], [2, 3, 2, 1], [3]),
    ),
    row(
        "conv2d_transpose[Bias]",
        legacy("conv2d_transpose", "Input Filter Bias", "Output"),
        transposed,
        ([1, 2, 2, 2], [2, 3, 2, 1], [3]),
    ),
    row(
        "row_conv",
        legacy("row_conv", "X Filter", "Out"),
        lambda x, w: x * w[0] + np.pad(x[:, 1:], [(0, 0), (0, 1), (0, 0)]) * w[1],
        ([2, 3, 2], [2, 2]),
        unknown_dims=False,
    ),
    row(
        "correlation",
        lambda a, b: _C_ops.correlation(a, b, 3, 3, 2, 2, 2, 1),
        cost_volume,
        ([1, 2, 3, 3], [1, 2, 3, 3]),
    ),
    *[
        row(
            f"lp_pool2d[{name}]",
            lambda x, size=size, flags=flags: _C_ops.lp_pool2d(
                x, [size] * 2, [2, 2], [0, 0], False, True, "NCHW", "lp", *flags, "EXPLICIT", 2.0
            ),
            lambda x, spans=spans: norms(x, spans, spans),
            IMAGE,
        )
        for name, size, flags, spans in [
            ("sliding", 2, (False, False), HALVES),
            ("global", 2, (True, False), [slice(4)]),
            ("adaptive", 3, (False, True), [slice(at, at + 2) for at in range(3)]),
        ]
    ],
    row(
        "fractional_max_pool2d",
        lambda x: _C_ops.fractional_max_pool2d(x, [2, 2], [0, 0], 0.3, True),
        lambda x: maxima(x, FRACTIONS, FRACTIONS),
        ([1, 1, 5, 5],),
        **WITH_PLACES,
    ),
    row(
        "fractional_max_pool3d",
        lambda x: _C_ops.fractional_max_pool3d(x, [2, 2, 2], [2, 2, 2], 0.3, True),
        lambda x: maxima(x, HALVES, HALVES, HALVES),
        ([1, 1, 4, 4, 4],),
        order=0,
        **WITH_PLACES,
    ),
    row(
        "unpool",
        lambda x, at: _C_ops.unpool(x, at, [2, 2], [2, 2], [0, 0], [2, 5], "NCHW"),
        lambda x, at: unpooled(x, at, [2, 5]),
        ([1, 1, 1, 2], np.array([[[[1, 7]]]], "int32")),
    ),
    row(
        "unpool3d",
        lambda x, at: _C_ops.unpool3d(x, at, [2] * 3, [2] * 3, [0] * 3, [2, 2, 4], "NCDHW"),
        lambda x, at: unpooled(x, at, [2, 2, 4]),
        ([1, 1, 1, 1, 2], np.array([[[[[1, 14]]]]], "int32")),
    ),
    row(
        "gru_unit",
        lambda *xs: [_C_ops.gru_unit(*xs, 2, 1, origin) for origin in (False, True)],
        lambda *xs: [gru_unit(*xs, origin) for origin in (False, True)],
        ([2, 6], [2, 2], [2, 6], [1, 6]),
        domain=(-1, 1),
    ),
    lone_cell("LSTMCell", "LSTM", False),
    lone_cell("GRUCell", "GRU", True),
]
