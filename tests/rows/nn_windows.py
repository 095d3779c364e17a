"""Convolution and pooling, against loops over the windows."""

import itertools
import math

import numpy as np
from table import Op

import paddle
import paddle.nn.functional as F

USUAL = ("float64", "float32", "float16")


def reach(place, window, stride, gap=1):
    return [slice(p * stride, p * stride + gap * (k - 1) + 1, gap) for p, k in zip(place, window)]


def conv(x, w, b, stride, pairs, gap=1, groups=1):
    x, window = np.pad(x, [(0, 0), (0, 0), *pairs]), w.shape[2:]
    size = [(n - gap * (k - 1) - 1) // stride + 1 for n, k in zip(x.shape[2:], window)]
    result = np.zeros([len(x), len(w), *size])
    for n, o, *place in np.ndindex(result.shape):
        first = o // (len(w) // groups) * w.shape[1]
        seen = x[n, first : first + w.shape[1], *reach(place, window, stride, gap)]
        result[n, o, *place] = (seen * w[o]).sum() + b[o]
    return result


def conv_transpose(x, w, b, stride, pairs, extra=0, gap=1, groups=1):
    window, each = w.shape[2:], w.shape[1]
    size = [(n - 1) * stride + gap * (k - 1) + 1 + extra for n, k in zip(x.shape[2:], window)]
    result = np.zeros([len(x), each * groups, *size])
    for n, c, *place in np.ndindex(x.shape):
        first = c // (len(w) // groups) * each
        result[n, first : first + each, *reach(place, window, stride, gap)] += (
            x[n, c, *place] * w[c]
        )
    inside = result[:, :, *[slice(a, n - z) for n, (a, z) in zip(size, pairs)]]
    return inside + b.reshape(-1, *[1] * len(size))


def channels_last(function):
    return lambda x, *rest: np.moveaxis(function(np.moveaxis(x, -1, 1), *rest), 1, -1)


def pooled(x, spans, reduce):
    """`spans` lists each axis's windows as (start, end), which may stick out."""
    result = np.zeros([*x.shape[:2], *map(len, spans)])
    for n, c, *place in np.ndindex(result.shape):
        window = [axis[at] for axis, at in zip(spans, place)]
        result[n, c, *place] = reduce(x[n, c, *[slice(max(a, 0), z) for a, z in window]])
    return result


def with_mask(x, spans):
    best = pooled(x, spans, np.max)
    places = np.zeros(best.shape, int)
    for at, window in zip(np.ndindex(best.shape[2:]), itertools.product(*spans)):
        masked = np.full(x.shape, -np.inf)
        part = (..., *[slice(max(a, 0), z) for a, z in window])
        masked[part] = x[part]
        places[:, :, *at] = masked.reshape(*x.shape[:2], -1).argmax(-1)
    return [best, places]


def sliding(x, k, stride, pad, rounding=math.floor):
    counts = [rounding((n + 2 * pad - k) / stride) + 1 for n in x.shape[2:]]
    return [[(i * stride - pad, i * stride - pad + k) for i in range(count)] for count in counts]


def adaptive(x, counts):
    axes = zip(x.shape[2:], counts)
    return [[(i * n // m, math.ceil((i + 1) * n / m)) for i in range(m)] for n, m in axes]


def unpooled(x, places):
    result = np.zeros([*x.shape[:2], 8])
    np.put_along_axis(result, places.reshape(1, 2, 2), x.reshape(1, 2, 2), 2)
    return result.reshape(1, 2, 2, 4)


def row(name, call, ref, *cases, **options):
    return Op(name, call, ref, list(cases), USUAL, tolerance=2, **options)


def masked(dtype):
    return [dtype, "int32"]


OPS = [
    row(
        "conv1d",
        lambda x, w, b: F.conv1d(x, w, b, 2, [1, 2], 2),
        lambda x, w, b: conv(x, w, b, 2, [(1, 2)], 2),
        ([2, 2, 6], [3, 2, 2], [3]),
        ([0, 2, 6], [3, 2, 2], [3]),
    ),
    row(
        "conv2d",
        lambda x, w, b: F.conv2d(x, w, b, 1, [1, 0], groups=2),
        lambda x, w, b: conv(x, w, b, 1, [(1, 1), (0, 0)], groups=2),
        ([1, 2, 3, 4], [4, 1, 3, 2], [4]),
    ),
    row(
        "conv2d[SAME NHWC]",
        lambda x, w, b: F.conv2d(x, w, b, 2, "SAME", data_format="NHWC"),
        channels_last(lambda x, w, b: conv(x, w, b, 2, [(0, 1), (1, 1)])),
        ([1, 4, 3, 2], [1, 2, 3, 3], [1]),
    ),
    row(
        "conv1d[SAME drops dilation]",
        lambda x, w, b: F.conv1d(x, w, b, 1, "SAME", 2),
        lambda x, w, b: conv(x, w, b, 1, [(1, 1)]),
        ([1, 1, 5], [1, 1, 3], [1]),
    ),
    row(
        "overhanging window",
        lambda x, w, b: [F.conv1d(x, w, b, 2), F.avg_pool1d(x, 3), F.max_pool1d(x, 3)],
        lambda x, w, b: [
            conv(x, w, b, 2, [(0, 1)]),
            x.mean(2, keepdims=True),
            x.max(2, keepdims=True),
        ],
        ([1, 2, 2], [1, 2, 3], [1]),
        unknown_dims=False,
    ),
    row(
        "conv3d",
        lambda x, w, b: F.conv3d(x, w, b, padding=[0, 0, 1, 0, 0, 1]),
        lambda x, w, b: conv(x, w, b, 1, [(0, 0), (1, 0), (0, 1)]),
        ([1, 1, 2, 3, 2], [2, 1, 2, 2, 2], [2]),
    ),
    row(
        "conv1d_transpose",
        lambda x, w, b: F.conv1d_transpose(x, w, b, 2, [1, 0], 1, 2, 2),
        lambda x, w, b: conv_transpose(x, w, b, 2, [(1, 0)], 1, 2, 2),
        ([2, 2, 3], [2, 2, 2], [4]),
    ),
    row(
        "conv2d_transpose",
        lambda x, w, b: F.conv2d_transpose(x, w, b, 2, 1, output_size=[4, 6], data_format="NHWC"),
        channels_last(lambda x, w, b: conv_transpose(x, w, b, 2, [(1, 1)] * 2, 1)),
        ([1, 2, 3, 2], [2, 1, 3, 3], [1]),
    ),
    row(
        "conv3d_transpose",
        lambda x, w, b: F.conv3d_transpose(x, w, b),
        lambda x, w, b: conv_transpose(x, w, b, 1, [(0, 0)] * 3),
        ([1, 1, 2, 1, 2], [1, 2, 2, 2, 1], [2]),
    ),
    row(
        "max_pool1d",
        lambda x: F.max_pool1d(x, 2),
        lambda x: pooled(x, sliding(x, 2, 2, 0), np.max),
        ([2, 2, 5],),
        ([0, 2, 5],),
    ),
    row(
        "max_pool2d",
        lambda x: F.max_pool2d(x, 3, 2, 1, return_mask=True, ceil_mode=True),
        lambda x: with_mask(x, sliding(x, 3, 2, 1, math.ceil)),
        ([1, 2, 4, 3],),
        result=masked,
    ),
    row(
        "max_pool3d",
        lambda x: F.max_pool3d(x, 2, 1, data_format="NDHWC"),
        channels_last(lambda x: pooled(x, sliding(x, 2, 1, 0), np.max)),
        ([1, 2, 3, 2, 2],),
    ),
    row(
        "avg_pool1d",
        lambda x: F.avg_pool1d(x, 3, 2, 1, exclusive=False),
        lambda x: pooled(x, sliding(x, 3, 2, 1), np.sum) / 3,
        ([2, 2, 5],),
    ),
    row(
        "avg_pool2d",
        lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x: pooled(x, sliding(x, 3, 2, 1, math.ceil), np.mean),
        ([1, 2, 4, 3],),
    ),
    row(
        "avg_pool3d",
        lambda x: F.avg_pool3d(x, 2, 2, 1, divisor_override=5),
        lambda x: pooled(x, sliding(x, 2, 2, 1), np.mean) * 8 / 5,
        ([1, 1, 2, 3, 2],),
    ),
    row(
        "lp_pool2d",
        lambda x: F.lp_pool2d(x, 3, 2, 1),
        lambda x: pooled(x**3, sliding(x, 2, 1, 0), np.sum) ** (1 / 3),
        ([1, 2, 3, 3],),
        domain=(0.5, 3),
    ),
    row(
        "adaptive_avg_pool2d",
        lambda x: [F.adaptive_avg_pool2d(x, size) for size in (1, 2, [3, None], [5, 3])],
        lambda x: [pooled(x, adaptive(x, s), np.mean) for s in ([1, 1], [2, 2], [3, 2], [5, 3])],
        ([1, 2, 4, 2],),
    ),
    row(
        "adaptive_avg_pool3d",
        lambda x: F.adaptive_avg_pool3d(x, 2, "NDHWC"),
        channels_last(lambda x: pooled(x, adaptive(x, [2] * 3), np.mean)),
        ([1, 3, 2, 1, 2],),
    ),
    row(
        "adaptive_max_pool1d",
        lambda x: F.adaptive_max_pool1d(x, 2),
        lambda x: pooled(x, adaptive(x, [2]), np.max),
        ([1, 2, 4],),
        ([1, 2, 5],),
    ),
    row(
        "adaptive_max_pool2d",
        lambda x: F.adaptive_max_pool2d(x, [2, 3], return_mask=True),
        lambda x: with_mask(x, adaptive(x, [2, 3])),
        ([1, 2, 3, 5],),
        result=masked,
    ),
    row(
        "fractional_max_pool2d",
        lambda x: F.fractional_max_pool2d(x, [1, 5], random_u=0.3, return_mask=True),
        lambda x: with_mask(x, [[(0, 2)], list(itertools.pairwise([0, 1, 3, 4, 6, 7]))]),
        ([1, 1, 2, 7],),
        result=masked,
    ),
    row(
        "max_unpool2d",
        lambda x, places: F.max_unpool2d(x, paddle.cast(places, "int32"), 2),
        unpooled,
        ([1, 2, 1, 2], np.array([[[[4, 3]], [[1, 6]]]])),
    ),
]
