"""The op types of attention, and those that Paddle fuses for transformers."""

import numpy as np
from rows.native_losses import legacy, row
from scipy.special import erf, expit, logsumexp, softmax

from paddle import _C_ops

QKV = ([2, 2, 4, 2], [2, 3, 2, 2], [2, 3, 2, 2])  # four query heads share two
QUERIES, KEYS = np.array([0, 1, 3], "int32"), np.array([0, 2, 5], "int32")
PLAIN = (-1.0, 0, 0.0, 0.0)  # not quantised


def hiding(seen):
    return np.where(seen, 0, -np.inf)


def scores(q, k, bias=0.0, scale=None):
    k = np.repeat(k, q.shape[-2] // k.shape[-2], -2)
    return np.einsum("...ihd,...jhd->...hij", q, k) * (scale or q.shape[-1] ** -0.5) + bias


def attention(q, k, v, bias=0.0, scale=None):
    v = np.repeat(v, q.shape[-2] // v.shape[-2], -2)
    return np.einsum("...hij,...jhd->...ihd", softmax(scores(q, k, bias, scale), -1), v)


def flash(q, k, v, mask):
    given = scores(q, k, bias := mask + hiding(np.tri(2, 3, 1)))
    return [attention(q, k, v, bias), softmax(given, -1), logsumexp(given, -1)]


def packed(qkv):
    """Query head h of group g is number ``h * groups + g``."""
    q = qkv[..., :-2, :, :].swapaxes(-3, -2)
    return q.reshape(*q.shape[:-3], -1, q.shape[-1]), qkv[..., -2, :, :], qkv[..., -1, :, :]


def padded_sequences(qkv, offsets):
    seen = np.kron(np.eye(2), np.ones((2, 2))) * [1, 0, 1, 1]
    return attention(*packed(qkv), hiding(seen), 0.5) * np.array([1, 0, 1, 1])[:, None, None]


def variable_length(q, k, v, queries, keys, mask):
    seen = np.arange(3) < keys[:, None, None, None] + 1
    xs = (x.swapaxes(1, 2) for x in (q, k, v))
    result = attention(*xs, mask[..., :2, :3] + hiding(seen), 0.5).swapaxes(1, 2)
    return result * (np.arange(2)[:, None] < queries[:, None, None, None])


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def tanh_gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def rms(x):
    return np.sqrt((x * x).mean(-1, keepdims=True) + 0.125)


def fused_layer_norm(x, b, r, w, c):
    total = x + 0.5 * r + b
    gaps = total - total.mean(-1, keepdims=True)
    return [gaps / rms(gaps) * w + c, total, total.mean(-1).ravel(), 1 / rms(gaps).ravel()]


def rotated(x):
    angles = np.arange(x.shape[1])[:, None, None] / 100.0 ** np.array([0, 0.5])
    turned = (x[..., ::2] + 1j * x[..., 1::2]) * np.exp(1j * angles)
    return np.stack([turned.real, turned.imag], -1).reshape(x.shape)


def with_waves(x):
    angles = np.arange(x.shape[1])[:, None] / np.array([1, 100, 10000])
    return 0.5 * x + 2 * np.hstack([np.sin(angles), np.cos(angles)])


OPS = [
    row(
        "flash_attn",
        lambda q, k, v, m: _C_ops.flash_attn(q, k, v, None, m, 0.5, True, False, True, "")[0],
        lambda *xs: flash(*xs)[0],
        (*QKV, [2, 1, 2, 3]),
    ),
    row(
        "flash_attn[further results]",
        lambda q, k, v, m: _C_ops.flash_attn(q, k, v, None, m, 0.0, True, True, False, "")[:3],
        flash,
        (*QKV, [2, 1, 2, 3]),
        order=0,
    ),
    row(
        "flash_attn_qkvpacked",
        lambda x: _C_ops.flash_attn_qkvpacked(x, None, None, 0.0, True, False, False, "")[0],
        lambda x: attention(*packed(x), hiding(np.tri(2))),
        ([1, 2, 4, 2, 2],),
    ),
    row(
        "flash_attn_unpadded",
        lambda *xs: _C_ops.flash_attn_unpadded(*xs, None, None, 2, 3, 0.5, 0.0, True)[0],
        lambda q, k, v, *_: attention(
            q, k, v, hiding([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 1, 1, 1]]), 0.5
        ),
        ([3, 1, 2], [5, 1, 2], [5, 1, 2], QUERIES, KEYS),
        unknown_dims=False,
    ),
    row(
        "flash_attn_varlen_qkvpacked",
        lambda x, at: _C_ops.flash_attn_varlen_qkvpacked(x, at, at, None, None, 2, 2, 0.5)[0],
        padded_sequences,
        ([4, 3, 1, 2], QUERIES),
        unknown_dims=False,
    ),
    row(
        "memory_efficient_attention",
        lambda *xs: _C_ops.memory_efficient_attention(
            *xs, None, None, None, None, -1, -1, True, 0.0, -1.0, False
        )[0],
        lambda q, k, v, bias: attention(q, k, v, bias + hiding(np.tri(2, 3))),
        ([1, 2, 2, 2], [1, 3, 2, 2], [1, 3, 2, 2], [1, 2, 2, 3]),
    ),
    row(
        "memory_efficient_attention[offsets]",
        lambda q, k, v, *rest: _C_ops.memory_efficient_attention(
            q, k, v, None, *rest, 2, 3, True, 0.0, 0.5, True
        )[0],
        lambda q, k, v, *_: attention(
            q, k, v, hiding([[1, 0, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 1, 1, 0]]), 0.5
        ),
        ([1, 3, 1, 2], *[[1, 5, 1, 2]] * 2, QUERIES, KEYS, np.array([0, 1]), np.array([2, 2])),
        unknown_dims=False,
    ),
    row(
        "variable_length_memory_efficient_attention",
        lambda *xs: _C_ops.variable_length_memory_efficient_attention(*xs, 0.5, False, 1),
        variable_length,
        ([2, 2, 2, 2], *[[2, 1, 3, 2]] * 2, np.array([2, 1]), np.array([2, 1]), [2, 1, 3, 4]),
    ),
    row(
        "fused_softmax_mask",
        lambda x, mask: _C_ops.fused_softmax_mask(x, mask),
        lambda x, mask: softmax(x + mask, -1),
        ([1, 2, 2, 3], [1, 1, 2, 3]),
        labels=(1,),
    ),
    row(
        "fused_softmax_mask_upper_triangle",
        lambda x: _C_ops.fused_softmax_mask_upper_triangle(x),
        lambda x: softmax(x + hiding(np.tri(3)), -1),
        ([1, 2, 3, 3],),
    ),
    row(
        "fused_rotary_position_embedding",
        lambda q, k: _C_ops.fused_rotary_position_embedding(q, k, *[None] * 4, True, False, 100.0)[
            :2
        ],
        lambda q, k: [rotated(q), rotated(k)],
        ([1, 3, 2, 4], [1, 3, 1, 4]),
    ),
    row(
        "add_position_encoding",
        lambda x: _C_ops.add_position_encoding(x, 0.5, 2.0),
        with_waves,
        ([1, 3, 6],),
    ),
    row(
        "fused_rms_norm_quant",
        lambda *xs: _C_ops.fused_rms_norm_quant(*xs, 0.125, 1, *PLAIN),
        lambda x, b, r, w, c: [(x + b + r) / rms(x + b + r) * w + c, x + b + r],
        ([2, 3], [3], [2, 3], [3], [3]),
    ),
    row(
        "rms_norm[before 3.3]",
        legacy(
            "rms_norm",
            "x norm_weight",
            "out",
            epsilon=0.125,
            begin_norm_axis=1,
            quant_scale=0.5,
            quant_round_type=0,
            quant_max_bound=127.0,
            quant_min_bound=-127.0,
        ),
        lambda x, w: np.rint(x / rms(x) * w * 63.5).clip(-127, 127),
        ([2, 3], [3]),
        order=0,
        result=lambda dtype: "int8",
    ),
    row(
        "fused_bias_residual_layernorm",
        lambda *xs: _C_ops.fused_bias_residual_layernorm(*xs, 0.125, 0.5, 2, *PLAIN),
        fused_layer_norm,
        ([2, 1, 3], [3], [2, 1, 3], [3], [3]),
    ),
    row(
        "fused_bias_act",
        lambda x, b: [_C_ops.fused_bias_act(x, b, *[None] * 3, act) for act in ("geglu", "swiglu")],
        lambda x, b: [f((x + b)[:, :2]) * (x + b)[:, 2:] for f in (gelu, lambda y: y * expit(y))],
        ([2, 4], [4]),
    ),
    row(
        "fused_bias_act[quantised]",
        lambda *xs: _C_ops.fused_bias_act(*xs, "gelu", "fp32", 0.125, 1, 127.0, -127.0),
        lambda x, b, s, t, u: np.rint((gelu(x * s + b) + t) * u * 127 / 8).clip(-127, 127),
        (np.array([[3, -1, 2], [0, 1, -4]], "int32"), [3], [3], [3], [3]),
        dtypes=("float32",),
        order=0,
        result=lambda dtype: "int8",
    ),
    row(
        "fused_gemm_epilogue",
        lambda *xs: _C_ops.fused_gemm_epilogue(*xs, True, True, "gelu")[0],
        lambda x, y, b: tanh_gelu(x.T @ y.T + b),
        ([3, 2], [4, 3], [4]),
        domain=(-1, 1),
    ),
    row(
        "fused_dropout_add",
        lambda x, y: [
            _C_ops.fused_dropout_add(x, y, None, *how, 0, False)[0]
            for how in [(0.25, True, "downgrade_in_infer"), (0.25, True, "upscale_in_train")]
        ],
        lambda x, y: [0.75 * x + y, x + y],
        ([2, 3], [2, 3]),
    ),
]
