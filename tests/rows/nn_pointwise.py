"""Activations, softmax, lookups, cross entropy and padding."""

import numpy as np
from scipy import special
from table import FLOATS, Op, Values, always

import paddle
import paddle.nn.functional as F

USUAL = ("float64", "float32", "bfloat16")
EXTREMES = (Values([-1e4, -90, -3, -1, 0, 1, 3, 6, 90, 1e4]),)
IDS, LABELS = np.array([[2, 0], [2, 3]]), np.array([[2, 0], [1, 1]])
WEIGHT = np.array([0.5, 1.0, 2.0])


def activation(name, ref, *args):
    call = lambda x: getattr(F, name)(x, *args)  # noqa: E731
    cases = [([2, 4],), ([],), ([0, 3],), EXTREMES]
    return Op(f"{name}{list(args) or ''}", call, ref, cases, USUAL, domain=(-7, 7))


def elu(x, alpha=1.0, rate=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x * rate))


def entropy(x, label, weight=None, ignore=-100, reduction="mean", smoothing=0.0):
    """Classes on axis 1. An integer label holds class numbers."""
    kept = np.ones(np.delete(x.shape, 1), bool)
    if label.dtype.kind == "i":
        kept = label != ignore
        label = np.moveaxis(np.eye(x.shape[1])[np.where(kept, label, 0)], -1, 1)
    label = label * (1 - smoothing) + smoothing / x.shape[1]
    shares = kept if weight is None else kept * (np.moveaxis(label, 1, -1) @ weight)
    losses = -(label * special.log_softmax(x, 1)).sum(1) * shares
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / shares.sum()}[reduction]


def entropy_row(label, weight=None, ignore=-100, reduction="mean", smoothing=0.0):
    soft = isinstance(label, list)

    def call(x, y):
        w = None if weight is None else paddle.to_tensor(weight)
        return F.cross_entropy(x, y, w, ignore, reduction, soft, 1, label_smoothing=smoothing)

    return Op(
        f"cross_entropy[{soft}-{weight is not None}-{ignore}-{reduction}-{smoothing}]",
        call,
        lambda x, y: entropy(x, y, weight, ignore, reduction, smoothing),
        [([2, 3, 2], label)],
        USUAL,
        result=None if weight is None else always("float64"),  # the weights' dtype, as in Paddle
        labels=(1,),
        domain=(0.1, 3),
    )


def pad_row(mode, numpy_mode):
    return Op(
        f"pad[{mode}]",
        lambda x: [F.pad(x, [2, 1, 0, 1], mode), F.pad(x, [1, 0, 0, 1], mode, data_format="NHWC")],
        lambda x: [
            np.pad(x, [(0, 0), (0, 0), (0, 1), (2, 1)], numpy_mode),
            np.pad(x, [(0, 0), (0, 1), (1, 0), (0, 0)], numpy_mode),
        ],
        [([1, 2, 2, 3],), ([0, 2, 2, 3],)],
        ("float64", "float16", "int32"),
    )


OPS = [
    activation("relu", lambda x: np.maximum(x, 0)),
    activation("relu6", lambda x: np.clip(x, 0, 6)),
    activation("hardtanh", lambda x: np.clip(x, -2, 0.5), -2.0, 0.5),
    activation("leaky_relu", lambda x: np.maximum(x, x / 4), 0.25),
    activation("rrelu", lambda x: np.maximum(x, x / 4), 0.0, 0.5, False),
    activation("elu", lambda x: elu(x, 0.5), 0.5),
    activation("celu", lambda x: elu(x, 2, 0.5), 2.0),
    activation("selu", lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    activation("gelu", lambda x: x * special.ndtr(x)),
    activation(
        "gelu", lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))), True
    ),
    activation("silu", lambda x: x * special.expit(x)),
    activation("swish", lambda x: x * special.expit(x)),
    activation("hardsigmoid", lambda x: np.clip(0.2 * x + 0.5, 0, 1), 0.2),
    activation("hardswish", lambda x: x * np.clip(x + 3, 0, 6) / 6),
    activation("log_sigmoid", special.log_expit),
    activation("softplus", lambda x: np.where(x > 4, x, np.logaddexp(0, 2 * x) / 2), 2, 8),
    activation("mish", lambda x: x * np.tanh(np.logaddexp(0, x))),
    activation("softsign", lambda x: x / (1 + abs(x))),
    activation("hardshrink", lambda x: x * ~(abs(x) < 1), 1.0),
    activation("softshrink", lambda x: x - np.clip(x, -1, 1), 1.0),
    activation("tanhshrink", lambda x: x - np.tanh(x)),
    activation("thresholded_relu", lambda x: np.where(x > 1, x, -2), 1.0, -2.0),
    Op(
        "prelu",
        F.prelu,
        lambda x, w: np.where(x > 0, x, x * w[:, None]),
        [([2, 3, 2], [3]), ([2, 3, 2], [1])],
        USUAL,
    ),
    Op("glu", F.glu, lambda x: x[:, :2] * special.expit(x[:, 2:]), [([2, 4],)], USUAL),
    Op(
        "swiglu",
        lambda x, y: F.swiglu(x, y),
        lambda x, y: x * special.expit(x) * y,
        [([2, 3], [2, 3])],
        USUAL,
    ),
    Op(
        "maxout",
        lambda x: F.maxout(x, 2),
        lambda x: x.reshape(1, 2, 2, 2, 1).max(2),
        [([1, 4, 2, 1],)],
        USUAL,
    ),
    Op(
        "softmax",
        lambda x: [F.softmax(x), F.softmax(x, 0), F.log_softmax(x, 0), paddle.softmax(x)],
        lambda x: [
            special.softmax(x, -1),
            special.softmax(x, 0),
            special.log_softmax(x, 0),
            special.softmax(x, 0),
        ],
        [([2, 2, 3],), ([5],), (Values([-1e4, 0, 1e4]),)],
        FLOATS,
    ),
    Op(
        "embedding",
        lambda w, ids: [F.embedding(ids, w), F.embedding(ids, w, padding_idx=-2)],
        lambda w, ids: [w[ids], w[ids] * (ids != 2)[..., None]],
        [([4, 3], IDS), ([4, 3], np.array(1, "int32")), ([4, 3], IDS[:0])],
        USUAL,
    ),
    Op(
        "one_hot",
        lambda x: [F.one_hot(x, 5), F.one_hot(x)],
        lambda x: [np.eye(5)[x], np.eye(x.max() + 1)[x]],
        [([2, 3],), ([],)],
        ("int64", "int32"),
        domain=(0, 4),
        result=always("float32"),
        order=0,
    ),
    Op(
        "sequence_mask",
        lambda x: [F.sequence_mask(x, 2), F.sequence_mask(x)],
        lambda x: [np.arange(n) < x[..., None] for n in (2, x.max())],
        [([2, 3],)],
        ("int64", "int32"),
        domain=(0, 4),
        result=always("int64"),
        order=0,
    ),
    Op(
        "label_smooth",
        lambda x, prior: [F.label_smooth(x), F.label_smooth(x, prior, 0.25)],
        lambda x, prior: [0.9 * x + 0.1 / 3, 0.75 * x + 0.25 * prior],
        [([2, 3], [3])],
        USUAL,
        labels=(1,),
    ),
    entropy_row(LABELS),
    entropy_row(LABELS, ignore=1),
    entropy_row(LABELS, WEIGHT, ignore=1),
    entropy_row(np.where(LABELS == 1, -100, LABELS), WEIGHT, reduction="none"),
    entropy_row(LABELS, WEIGHT, ignore=0, smoothing=0.2),
    entropy_row([2, 3, 2], reduction="sum"),
    entropy_row([2, 3, 2], WEIGHT, smoothing=0.2),
    Op(
        "cross_entropy[probabilities]",
        lambda x, y: F.cross_entropy(x, y, reduction="none", use_softmax=False),
        lambda x, y: -np.log(np.take_along_axis(x, y, 1)),
        [([2, 3], LABELS[:, :1])],
        USUAL,
        domain=(0.1, 1),
    ),
    Op(
        "softmax_with_cross_entropy",
        lambda x, y: F.softmax_with_cross_entropy(x, y, return_softmax=True),
        lambda x, y: [entropy(x, y[:, 0], reduction="none")[:, None], special.softmax(x, 1)],
        [([2, 3], LABELS[:, :1])],
        USUAL,
    ),
    pad_row("constant", "constant"),
    pad_row("reflect", "reflect"),
    pad_row("replicate", "edge"),
    pad_row("circular", "wrap"),
    Op(
        "pad[every axis]",
        lambda x: [
            F.pad(x, [1, 0, -1, 2], value=2),
            F.pad(x, [1, 0, 0, 0], pad_from_left_axis=False),
        ],
        lambda x: [
            np.pad(x[:, 1:], [(1, 0), (0, 2)], constant_values=2),
            np.pad(x, [(0, 0), (1, 0)]),
        ],
        [([2, 3],)],
        ("float64", "int64"),
    ),
]
