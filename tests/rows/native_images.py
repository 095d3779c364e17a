"""The op types that resize, pad and rearrange images, look up ids, and activate."""

import numpy as np
from rows.images import pixel_shuffled, resized
from rows.native_layers import HALVES, WITH_PLACES, maxima
from rows.native_losses import legacy, row, whole
from scipy import signal
from scipy.special import expit
from table import always

from paddle import _C_ops

IDS = np.array([[2], [0], [1]])
SELU = 1.25, 1.5


def by_corners(at, old, new):
    return at * (old - 1) / (new - 1)


def cubic(x, size):
    """Keys' kernel with a = -0.75, between grids that share their corners."""
    for axis, new in enumerate(size, 2):
        old, matrix = x.shape[axis], np.zeros((new, x.shape[axis]))
        for at, tap in np.ndindex(new, old + 4):
            d = abs(tap - 2 - by_corners(at, old, new))
            near, far = np.polyval([1.25, -2.25, 0, 1], d), np.polyval([-0.75, 3.75, -6, 3], d)
            matrix[at, np.clip(tap - 2, 0, old - 1)] += near if d < 1 else far * (d < 2)
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def interpolations(method, size):
    """Both versions of the op, with `align_corners`."""
    source = by_corners if method != "nearest" else lambda *a: np.floor(by_corners(*a) + 0.5)
    sizes = dict(zip(("out_w", "out_h", "out_d"), size[::-1]))
    attributes = "NCHW", *[-1, -1, *size][-3:], [], method, True, 1
    calls = {
        "": lambda x: getattr(_C_ops, f"{method}_interp")(x, None, None, None, *attributes),
        "[first version]": legacy(f"{method}_interp", "X", "Out", **sizes),
    }
    return [
        row(
            f"{method}_interp{version}",
            call,
            lambda x: cubic(x, size) if method == "bicubic" else resized(x, size, source),
            ([1, 1, *[3, 2, 2][: len(size)]],),
            dtypes=("float32",),
            order=0,
        )
        for version, call in calls.items()
    ]


def simple(name, ref, *attributes, shape=(2, 3)):
    return row(name, lambda x: getattr(_C_ops, name)(x, *attributes), ref, ([*shape],), order=0)


def shuffled(x):
    return x[:, [0, 3, 1, 4, 2, 5]]


def shifted_in_time(x):
    y = x.copy()
    y[:, 0], y[:, 1] = np.stack([0 * x[0, 0], x[0, 0]]), np.stack([x[1, 1], 0 * x[1, 1]])
    return y


def affine_points(theta):
    rows, columns = np.meshgrid([-1, 1], [-1, 0, 1], indexing="ij")
    return np.einsum("hwk,nck->nhwc", np.stack([columns, rows, 0 * rows + 1], -1), theta)


OPS = [
    *interpolations("linear", [4]),
    *interpolations("bilinear", [4, 3]),
    *interpolations("bicubic", [4, 3]),
    *interpolations("nearest", [4, 4]),
    *interpolations("trilinear", [2, 3, 3]),
    simple("celu", lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2)), 2.0),
    simple("elu", lambda x: np.where(x > 0, x, 2 * np.expm1(x)), 2.0),
    simple("selu", lambda x: SELU[0] * np.where(x > 0, x, SELU[1] * np.expm1(x)), *SELU),
    simple("hardshrink", lambda x: x * (abs(x) > 1.5), 1.5),
    simple("softshrink", lambda x: x - x.clip(-1.5, 1.5), 1.5),
    simple("thresholded_relu", lambda x: np.where(x > 1, x, -2), 1.0, -2.0),
    simple("swish", lambda x: x * expit(x)),
    simple("swiglu", lambda x: x[:, :2] * expit(x[:, :2]) * x[:, 2:], None, shape=(2, 4)),
    simple("maxout", lambda x: np.maximum(x[:, ::2], x[:, 1::2]), 2, 1, shape=(1, 4, 1, 2)),
    row(
        "prelu",
        lambda x, w: _C_ops.prelu(x, w, "NHWC", "channel"),
        lambda x, w: np.where(x > 0, x, x * w),
        ([1, 2, 2, 3], [3]),
    ),
    row(
        "bilinear",
        lambda *xs: _C_ops.bilinear(*xs),
        lambda x, y, w, b: np.einsum("bm,kmn,bn->bk", x, w, y) + b,
        ([2, 2], [2, 3], [2, 2, 3], [1, 2]),
    ),
    simple("pixel_shuffle", pixel_shuffled, 2, "NCHW", shape=(1, 8, 1, 2)),
    simple(
        "pixel_unshuffle",
        lambda x: np.concatenate([x[..., i::2, j::2] for i, j in np.ndindex(2, 2)], 1),
        2,
        "NCHW",
        shape=(1, 1, 2, 4),
    ),
    simple("channel_shuffle", shuffled, 2, "NCHW", shape=(1, 6, 1, 2)),
    simple("shuffle_channel", shuffled, 2, shape=(1, 6, 1, 2)),
    simple("temporal_shift", shifted_in_time, 2, 0.25, "NCHW", shape=(2, 4, 1, 2)),
    simple("affine_grid", affine_points, [2, 1, 2, 3], True, shape=(2, 2, 3)),
    simple("pad", lambda x: np.pad(x, [(1, 0), (0, 2)], constant_values=2), [1, 0, 0, 2], 2.0),
    simple(
        "pad3d",
        lambda x: np.pad(x, [(0, 0), (0, 0), (0, 1), (1, 0), (2, 1)], "reflect"),
        *([2, 1, 1, 0, 0, 1], "reflect", 0.0, "NCDHW"),
        shape=(1, 1, 2, 2, 3),
    ),
    row(
        "pad2d",
        legacy("pad2d", "X", "Out", paddings=[0, 1, 2, 0], mode="edge"),
        lambda x: np.pad(x, [(0, 0), (0, 0), (0, 1), (2, 0)], "edge"),
        ([1, 1, 2, 2],),
    ),
    row(
        "depthwise_conv2d_transpose",
        lambda x, w: _C_ops.depthwise_conv2d_transpose(
            x, w, [1, 1], [0, 0], [], [], "EXPLICIT", 2, [1, 1], "NCHW"
        ),
        lambda x, w: np.stack([*map(signal.convolve, x[0], w[:, 0])])[None],
        ([1, 2, 2, 2], [2, 1, 2, 2]),
    ),
    row(
        "max_pool3d_with_index",
        lambda x: _C_ops.max_pool3d_with_index(x, [2] * 3, [2] * 3, [0] * 3, False, False, False),
        lambda x: maxima(x, HALVES[:1], HALVES[:1], HALVES),
        ([1, 2, 2, 2, 4],),
        **WITH_PLACES,
    ),
    row(
        "embedding",
        lambda ids, w: _C_ops.embedding(ids, w, 1, False),
        lambda ids, w: w[ids] * (ids != 1)[..., None],
        (IDS, [3, 2]),
    ),
    row(
        "lookup_table",
        legacy("lookup_table", "Ids W", "Out"),
        lambda ids, w: w[ids[:, 0]],
        (IDS, [3, 2]),
    ),
    whole(
        "one_hot",
        lambda ids: _C_ops.one_hot(ids, 4),
        lambda ids: np.eye(4)[ids],
        (IDS,),
        result=always("float32"),
    ),
    whole(
        "one_hot[allow_out_of_range]",
        legacy("one_hot_v2", "X", "Out", depth=2, allow_out_of_range=True),
        lambda ids: np.eye(3, 2)[ids],
        (IDS,),
        result=always("float32"),
    ),
    whole(
        "sequence_mask",
        lambda lengths: _C_ops.sequence_mask(lengths, 3, lengths.dtype),
        lambda lengths: np.arange(3) < lengths[..., None],
        (IDS,),
    ),
]
