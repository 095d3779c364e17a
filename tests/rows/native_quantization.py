"""Quantised models' op types. `ops/test_quantization.py` has what they do in training."""

import numpy as np
from table import Op, Values

import paddle
from paddle import _C_ops

WIDE = ("float64", "float32")
X = Values([[0.5, -2.5, 1.5], [-6, 0.25, 3]])
SCALE, BY_COLUMN = Values([3]), Values([1, 2, 3])


def away(x):
    return np.sign(x) * np.floor(np.abs(x) + 0.5)


def levels(x, scale, to_even=False):
    """In 3 bits."""
    return np.round(x * 3 / scale).clip(-4, 3) if to_even else away(x * 3 / scale).clip(-3, 3)


def peak(x):
    return np.abs(x).max().reshape(1)


def peaks(x):
    return np.abs(x).max(0)


def row(name, call, ref, *case, dtypes=("float32",), **options):
    return Op(name, call, ref, [case], dtypes, order=0, **options)


def linear(name, axis):
    def call(x, scale):
        state = [paddle.ones([1], x.dtype) for _ in range(2)]
        op = getattr(_C_ops, name)
        return op(x, scale, scale * 0, *state, axis, 3, -4, 3, 0, True, False)[0]

    return call


WEIGHT = np.random.default_rng(0).integers(-7, 8, [64, 8]).astype("float32")
WEIGHT[0] = 7  # so that 4 bits hold it exactly


def packed(weight):
    return _C_ops.weight_quantize(weight, "weight_only_int4", 80, -1)


OPS = [
    row(
        "fake_quantize_abs_max",
        lambda x: _C_ops.fake_quantize_abs_max(x, 3, 1),
        lambda x: (levels(x, peak(x)), peak(x)),
        X,
    ),
    row(
        "fake_quantize_dequantize_abs_max",
        lambda x: _C_ops.fake_quantize_dequantize_abs_max(x, 3, 0),
        lambda x: (levels(x, peak(x), True) * peak(x) / 3, peak(x)),
        X,
    ),
    row(
        "fake_channel_wise_quantize_abs_max",
        lambda x: _C_ops.fake_channel_wise_quantize_abs_max(x, 3, 1, 1, False),
        lambda x: (levels(x, peaks(x)), peaks(x)),
        X,
    ),
    row(
        "fake_channel_wise_quantize_dequantize_abs_max",
        lambda x: _C_ops.fake_channel_wise_quantize_dequantize_abs_max(x, 3, 1, 1),
        lambda x: (levels(x, peaks(x)) * peaks(x) / 3, peaks(x)),
        X,
    ),
    row(
        "fake_quantize_range_abs_max",
        lambda x, s: _C_ops.fake_quantize_range_abs_max(x, s, None, 4, 3, True, 0)[0],
        lambda x, s: levels(x, s, True),
        X,
        SCALE,
    ),
    row(
        "fake_quantize_moving_average_abs_max",
        lambda x, s: _C_ops.fake_quantize_moving_average_abs_max(x, s, s, s, 0.9, 3, True, 1)[0],
        levels,
        X,
        SCALE,
    ),
    row(
        "fake_quantize_dequantize_moving_average_abs_max",
        lambda x, s: _C_ops.fake_quantize_dequantize_moving_average_abs_max(
            x, s, None, None, 0.9, 3, True, 1
        )[0],
        lambda x, s: levels(x, s) * s / 3,
        X,
        Values([1.5]),
    ),
    row(
        "moving_average_abs_max_scale",
        lambda x, *state: _C_ops.moving_average_abs_max_scale(x, *state, 0.5, True)[0],
        lambda x, *state: x,
        X,
        SCALE,
        Values([2]),
    ),
    row(
        "fake_dequantize_max_abs",
        lambda x, s: _C_ops.fake_dequantize_max_abs(x, s, 7.0),
        lambda x, s: x * s / 7,
        X,
        SCALE,
        dtypes=WIDE,
    ),
    row(
        "fake_channel_wise_dequantize_max_abs",
        lambda x, *scales: _C_ops.fake_channel_wise_dequantize_max_abs(x, scales, [3, 4], 0, 1),
        lambda x, first, second: x * first * second / 21,
        X,
        BY_COLUMN,
        SCALE,
        dtypes=WIDE,
    ),
    row(
        "dequantize_abs_max",
        lambda x, s: _C_ops.dequantize_abs_max(x, s, 127.0),
        lambda x, s: x * s / 127,
        np.int8([-128, 0, 5]),
        SCALE,
    ),
    row(
        "dequantize_log",
        lambda *given: _C_ops.dequantize_log(*given),
        lambda x, sizes: sizes[[0, 127, 5]] * [-1, -1, 1],
        np.int8([-128, -1, 5]),
        [128],
    ),
    row(
        "quantize_linear",
        linear("quantize_linear", -1),
        lambda x, s: levels(x, s, True),
        X,
        SCALE,
    ),
    row(
        "dequantize_linear",
        linear("dequantize_linear", 1),
        lambda x, s: x * s / 3,
        X,
        BY_COLUMN,
    ),
    row(
        "weight_dequantize",
        lambda w: _C_ops.weight_dequantize(*packed(w), "weight_only_int4", -1),
        lambda w: w,
        Values(WEIGHT),
        unknown_dims=False,
    ),
    row(
        "weight_only_linear",
        lambda x, w, b: _C_ops.weight_only_linear(x, packed(w)[0], b, packed(w)[1], "int4", 80, -1),
        lambda x, w, b: x @ w + b,
        [2, 64],
        Values(WEIGHT),
        [8],
        unknown_dims=False,
    ),
]
