"""Rules for the ops of neural network layers."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.tensors import is_fixed
from oarlock.formats.writing.writer import pir, rule
from oarlock.ir.sizes import Shape, surely
from oarlock.ops.define.native import Native
from oarlock.ops.nn.convolution import (
    conv2d_native,
    conv2d_transpose_native,
    conv3d_native,
    conv3d_transpose_native,
    conv_op,
    conv_transpose_op,
    depthwise_conv2d_native,
)
from oarlock.ops.nn.grid_sample import grid_sample_native, grid_sample_op
from oarlock.ops.nn.interpolate import INTERPOLATIONS, RANKS, resample_op, resize_op
from oarlock.ops.nn.normalization import (
    batch_norm_native,
    frozen_norm_op,
    layer_norm_native,
    normalize_op,
)
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.nn.patches import im2col_op, unfold_native
from oarlock.ops.nn.pooling import avg_pool_op, max_pool_indices_op, max_pool_op
from oarlock.ops.nn.pooling_natives import (
    max_pool2d_with_index_native,
    max_pool3d_with_index_native,
    pool2d_native,
    pool3d_native,
)
from oarlock.ops.nn.rnn import Weights, recurrence_op, rnn_stack
from oarlock.ops.nn.softmax import log_softmax_native, log_softmax_op, softmax_native, softmax_op
from oarlock.ops.nn.windows import FORMATS, Padding
from oarlock.ops.shape.repeat import tile_native
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import swap_axes

ByRank = dict[int, Native[..., Any]]  # by the number of spatial axes
CONVOLUTIONS: ByRank = {2: conv2d_native, 3: conv3d_native}
TRANSPOSED: ByRank = {2: conv2d_transpose_native, 3: conv3d_transpose_native}
POOLS: ByRank = {2: pool2d_native, 3: pool3d_native}
INDEXED_POOLS = {2: max_pool2d_with_index_native, 3: max_pool3d_with_index_native}


def _flat(padding: Padding) -> list[Any]:
    """One amount for each axis if its two are equal, and otherwise both."""
    if all(surely(before == after) for before, after in padding):
        return [before for before, _ in padding]
    return [amount for pair in padding for amount in pair]


def _sliding(by_rank: ByRank, out: Spec, x: Tensor, *weight: Tensor, **attrs: Any) -> Tensor:
    """Write a convolution or a pool. PIR has them for two and three axes, so one gets a second."""
    attrs["paddings"] = _flat(((0, 0),) * (x.ndim == 3) + attrs["paddings"])
    spec = out
    if x.ndim == 3:
        x, *lifted = (ops.unsqueeze(y, 2) for y in (x, *weight))
        weight, spec = tuple(lifted), Spec((*out.shape[:2], 1, out.shape[2]), out.dtype)
        for key in attrs.keys() & {"strides", "dilations", "kernel_size", "output_padding"}:
            attrs[key] = (int(key != "output_padding"), *attrs[key])
    rank = x.ndim - 2
    op = by_rank[rank]
    if op is conv2d_native and attrs["groups"] > 1 and surely(attrs["groups"] == x._shape[1]):
        op = depthwise_conv2d_native
    result = pir(op, x, *weight, data_format=FORMATS[rank][0], results=[spec], **attrs)
    return with_shape(result, out.shape)


def _fixed_padding(x: Tensor, padding: Padding, value: float) -> tuple[Tensor, Padding]:
    """Padding that depends on unknown sizes cannot be an attribute."""
    if all(map(is_fixed, padding)):
        return x, padding
    return pad_constant(x, [(0, 0), (0, 0), *padding], value), ((0, 0),) * len(padding)


@rule(conv_op)
def _conv(out: Spec, x: Tensor, weight: Tensor, *bias: Tensor, **attrs: Any) -> Any:
    if not is_fixed([attrs["groups"]]):
        return NotImplemented
    x, padding = _fixed_padding(x, attrs["padding"], 0)
    geometry = {"strides": attrs["stride"], "dilations": attrs["dilation"], "paddings": padding}
    result = _sliding(CONVOLUTIONS, out, x, weight, groups=attrs["groups"], **geometry)
    return result + with_shape(bias[0], [1, out.shape[1], *[1] * len(padding)]) if bias else result


@rule(conv_transpose_op)
def _conv_transpose(out: Spec, x: Tensor, weight: Tensor, *, size: Shape, **attrs: Any) -> Any:
    stride, padding, dilation = attrs["stride"], attrs["padding"], attrs["dilation"]
    axes = zip(size, x._shape[2:], weight._shape[2:], stride, padding, dilation)
    extra = [m - (n - 1) * s - gap * (k - 1) - 1 + sum(pair) for m, n, k, s, pair, gap in axes]
    if not all(map(is_fixed, [extra, *padding])):
        return NotImplemented
    geometry = {"strides": stride, "dilations": dilation, "paddings": padding}
    return _sliding(
        TRANSPOSED,
        out,
        x,
        weight,
        groups=attrs["groups"],
        output_padding=extra,
        **geometry,
    )


@rule(max_pool_op)
def _max_pool(out: Spec, x: Tensor, *, window: Shape, stride: Shape, padding: Padding) -> Tensor:
    x, padding = _fixed_padding(x, padding, -math.inf)
    geometry = {"kernel_size": window, "strides": stride, "paddings": padding}
    return _sliding(POOLS, out, x, pooling_type="max", **geometry)


@rule(max_pool_indices_op)
def _max_pool_indices(out: Spec, x: Tensor, *, window: Shape, stride: Shape, padding: Any) -> Any:
    amounts = _flat(padding)
    if x.ndim == 3 or len(amounts) > len(window) or not is_fixed(amounts):
        return NotImplemented
    geometry = {"kernel_size": window, "strides": stride, "paddings": amounts}
    return pir(INDEXED_POOLS[len(window)], x, **geometry)[1]


@rule(avg_pool_op)
def _avg_pool(out: Spec, x: Tensor, *, padding: Padding, counted: Padding, **attrs: Any) -> Any:
    if attrs["divisor"] is not None or not all(map(is_fixed, (*padding, *counted))):
        return NotImplemented
    exclusive = not any(map(any, counted))
    if not exclusive and (counted != padding or len(_flat(padding)) > len(padding)):
        return NotImplemented
    geometry = {"kernel_size": attrs["window"], "strides": attrs["stride"], "paddings": padding}
    return _sliding(POOLS, out, x, pooling_type="avg", exclusive=exclusive, **geometry)


@rule(im2col_op)
def _im2col(out: Spec, x: Tensor, *, window: Shape, sliding: Any) -> Tensor:
    (top, bottom), (left, right) = sliding.padding
    geometry = {"strides": sliding.stride, "dilations": sliding.dilation}
    return pir(
        unfold_native, x, kernel_sizes=window, paddings=[top, left, bottom, right], **geometry
    )


@rule(frozen_norm_op)
def _frozen_norm(out: Spec, x: Tensor, *parameters: Tensor, axis: int, epsilon: float) -> Any:
    if x.ndim > 5 or x.dtype.is_narrow:
        return NotImplemented
    layout = "NCHW" if axis == 1 else "NHWC"
    return pir(
        batch_norm_native,
        x,
        *parameters,
        epsilon=epsilon,
        data_format=layout,
        use_global_stats=True,
    )[0]


@rule(normalize_op)
def _normalize(out: Any, x: Tensor, weight: Tensor, bias: Tensor, **attrs: Any) -> Any:
    first = len(attrs["shared"])
    trailing = attrs["shared"] + attrs["axes"] == tuple(range(x.ndim))
    if not (trailing and attrs["center"] and first) or x.dtype.is_narrow:
        return NotImplemented
    affine = map(ops.flatten, (weight, bias))
    result = pir(layer_norm_native, x, *affine, epsilon=attrs["epsilon"], begin_norm_axis=first)
    return result, *normalize_op.decomposed(x, weight, bias, **attrs)[1:]


@rule(softmax_op)
def _softmax(out: Spec, x: Tensor, *, axis: int) -> Tensor:
    return pir(softmax_native, ops.cast(x, dtypes.widened(x.dtype)), axis=axis)


@rule(log_softmax_op)
def _log_softmax(out: Spec, x: Tensor, *, axis: int) -> Tensor:
    return pir(log_softmax_native, ops.cast(x, dtypes.widened(x.dtype)), axis=axis)


@rule(grid_sample_op)
def _grid_sample(
    out: Spec, x: Tensor, grid: Tensor, *, mode: str, padding: str, corners: bool
) -> Any:
    return pir(grid_sample_native, x, grid, mode=mode, padding_mode=padding, align_corners=corners)


@rule(resize_op)
def _resize(
    out: Spec,
    x: Tensor,
    *,
    first: int,
    sizes: Shape,
    scales: Any,
    mode: str,
    align: str,
    smooth: bool,
) -> Any:
    if smooth or (not RANKS[mode] and len(sizes) != 2):
        return NotImplemented
    image = x if first == 2 else ops.moveaxis(x, -1, 1)
    results = [Spec((*image._shape[:2], *sizes), x.dtype)]
    if mode == "area":
        window = {"kernel_size": sizes, "strides": [1, 1], "paddings": [0, 0], "adaptive": True}
        result = pir(pool2d_native, image, pooling_type="avg", results=results, **window)
    else:
        if not any(scale and scale % 1 for scale in scales):
            scales = []  # sizes say the same, and oneDNN takes those
        given = None if scales else ops.to_tensor(list(sizes), dtypes.int32)
        attrs = {"align_corners": align == "corners", "align_mode": int(align == "start")}
        op = INTERPOLATIONS[mode]
        result = pir(
            op, image, given, scale=list(scales), interp_method=mode, results=results, **attrs
        )
    return result if first == 2 else ops.moveaxis(result, 1, -1)


@rule(resample_op)
def _resample(out: Spec, x: Tensor, *, axis: int, size: Any, how: Any, back: bool) -> Any:
    """One axis alone, as the last of an image whose other sizes are 1."""
    mode, align, scale, smooth = how
    if back or smooth:
        return NotImplemented
    moved, ones = swap_axes(x, axis, -1), [1] * ((RANKS[mode] or 2) - 1)
    rows = with_shape(moved, (math.prod(moved._shape[:-1]), 1, *ones, x._shape[axis]))
    target = {"sizes": (*ones, size), "scales": (*ones, scale)}
    result = resize_op(rows, first=2, mode=mode, align=align, smooth=False, **target)
    return swap_axes(with_shape(result, (*moved._shape[:-1], size)), axis, -1)


@rule(recurrence_op)
def _recurrence(out: Any, given: Tensor, running: Tensor, *rest: Tensor, **attrs: Any) -> Any:
    """A lone cell. PIR's op also multiplies the input by a matrix, which here is the identity."""
    hidden, hidden_bias, projection, *states = rest
    if "mode" not in attrs or projection.ndim or (attrs["reverse"] and running.ndim):
        return NotImplemented
    if not is_fixed(hidden._shape):
        return NotImplemented
    rows, size = hidden._shape
    weight = ops.eye(rows, dtype=given.dtype)
    if attrs["mode"] == "GRU":  # undo the rotation of its gates
        weight = ops.roll(weight, -size, 0)
    cell = Weights(weight, hidden, ops.zeros([rows], given.dtype), hidden_bias)
    lengths = ops.sum(ops.cast(running, dtypes.int32), [0, 2]) if running.ndim else None
    # With oneDNN on, Paddle mishandles a list of what `stack` or `reshape` has made.
    firsts = [pir(tile_native, ops.unsqueeze(x, 0), repeat_times=[1, 1, 1]) for x in states]
    x = ops.flip(given, 0) if attrs["reverse"] else given
    y, finals = rnn_stack(attrs["mode"], x, firsts, [cell], lengths, False, 0.0)
    y = ops.flip(y, 0) if attrs["reverse"] else y
    return y, *(final[0] for final in finals), None, None, None
