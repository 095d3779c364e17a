"""Rules for the ops of neural network layers."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.compiler.control import while_loop
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.tensors import is_fixed
from oarlock.formats.writing.writer import current, pir, rule
from oarlock.ir.sizes import Shape, surely
from oarlock.ops.define.native import Native
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op
from oarlock.ops.nn.convolution_natives import (
    conv2d_native,
    conv2d_transpose_native,
    conv3d_native,
    conv3d_transpose_native,
    depthwise_conv2d_native,
)
from oarlock.ops.nn.ctc import ctc_op, rnnt_op, warpctc_native, warprnnt_native
from oarlock.ops.nn.grid_sample import IN_PIXELS, grid_sample_native, grid_sample_op
from oarlock.ops.nn.interpolate import (
    INTERPOLATIONS,
    RANKS,
    interp_antialias_native,
    resample_op,
    resize_op,
)
from oarlock.ops.nn.normalization import frozen_norm_op, normalize_op
from oarlock.ops.nn.normalization_natives import batch_norm_native, layer_norm_native
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.nn.patches import col2im_op, fold_native, im2col_op, unfold_native
from oarlock.ops.nn.pooling import avg_pool_op, max_pool_indices_op, max_pool_op
from oarlock.ops.nn.pooling_natives import (
    max_pool2d_with_index_native,
    max_pool3d_with_index_native,
    pool2d_native,
    pool3d_native,
)
from oarlock.ops.nn.rnn import CELLS, advance, recurrence_op
from oarlock.ops.nn.softmax import log_softmax_native, log_softmax_op, softmax_native, softmax_op
from oarlock.ops.nn.windows import FORMATS, Padding
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along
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


def _cropped_transpose(x: Tensor, weight: Tensor, size: Shape, attrs: Any) -> Any:
    """Where the padding depends on unknown sizes, cut the result from the one without any."""
    axes = zip(x._shape[2:], weight._shape[2:], attrs["stride"], attrs["dilation"])
    whole = tuple((n - 1) * s + gap * (k - 1) + 1 for n, k, s, gap in axes)
    y = conv_transpose_op(x, weight, size=whole, **attrs | {"padding": ((0, 0),) * len(size)})
    y = pad_constant(y, [(0, 0), (0, 0), *[(0, step) for step in attrs["stride"]]])
    for axis, (n, (before, _)) in enumerate(zip(size, attrs["padding"]), 2):
        y = along(y, axis, (before, n, 1))
    return y


@rule(conv_transpose_op)
def _conv_transpose(out: Spec, x: Tensor, weight: Tensor, *, size: Shape, **attrs: Any) -> Any:
    stride, padding, dilation = attrs["stride"], attrs["padding"], attrs["dilation"]
    axes = zip(size, x._shape[2:], weight._shape[2:], stride, padding, dilation)
    extra = [m - (n - 1) * s - gap * (k - 1) - 1 + sum(pair) for m, n, k, s, pair, gap in axes]
    if not all(map(is_fixed, [extra, *padding])):
        return _cropped_transpose(x, weight, size, attrs)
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
    if x.ndim == 3:
        lifted = {"window": (1, *window), "stride": (1, *stride), "padding": ((0, 0), *padding)}
        return with_shape(max_pool_indices_op(ops.unsqueeze(x, 2), **lifted), out.shape)
    op, amounts = INDEXED_POOLS[len(window)], _flat(padding)
    if len(amounts) == len(window) and is_fixed(amounts):
        return pir(op, x, kernel_size=window, strides=stride, paddings=amounts)[1]
    padded = pad_constant(x, [(0, 0), (0, 0), *padding], -math.inf)
    places = pir(op, padded, kernel_size=window, strides=stride, paddings=[0] * len(window))[1]
    places, found = ops.cast(places, dtypes.int64), ops.zeros([], dtypes.int64)
    for axis, (before, _) in enumerate(padding, 2):  # count the places without the padding
        at = places // math.prod(padded._shape[axis + 1 :]) % padded._shape[axis]
        found = found * x._shape[axis] + ops.clip(at - before, 0)
    return found


def _window_means(x: Tensor, window: Shape, stride: Shape, padding: Padding) -> Tensor:
    """With all the padding counted."""
    none = ((0, 0),) * len(padding)
    padded = pad_constant(x, [(0, 0), (0, 0), *padding])
    return avg_pool_op(
        padded, window=window, stride=stride, padding=none, counted=none, divisor=None
    )


@rule(avg_pool_op)
def _avg_pool(out: Spec, x: Tensor, *, padding: Padding, counted: Padding, **attrs: Any) -> Any:
    window, stride = attrs["window"], attrs["stride"]
    if attrs["divisor"] is not None:
        return _window_means(x, window, stride, padding) * (math.prod(window) / attrs["divisor"])
    if all(map(is_fixed, (*padding, *counted))):
        exclusive = not any(map(any, counted))
        if exclusive or (counted == padding and len(_flat(padding)) == len(padding)):
            geometry = {"kernel_size": window, "strides": stride, "paddings": padding}
            return _sliding(POOLS, out, x, pooling_type="avg", exclusive=exclusive, **geometry)
    region = ops.ones([1, 1, *[n + sum(pair) for n, pair in zip(x._shape[2:], counted)]], x.dtype)
    rest = tuple((a - c, b - d) for (a, b), (c, d) in zip(padding, counted))
    return _window_means(x, window, stride, padding) / _window_means(region, window, stride, rest)


def _patch_geometry(window: Shape, sliding: Any) -> dict[str, Any]:
    (top, bottom), (left, right) = sliding.padding
    steps = {"strides": sliding.stride, "dilations": sliding.dilation}
    return {"kernel_sizes": window, "paddings": [top, left, bottom, right], **steps}


@rule(im2col_op)
def _im2col(out: Spec, x: Tensor, *, window: Shape, sliding: Any) -> Tensor:
    return pir(unfold_native, x, **_patch_geometry(window, sliding))


@rule(col2im_op)
def _col2im(out: Spec, x: Tensor, *, size: Shape, window: Shape, sliding: Any) -> Any:
    """Paddle's op has the size as an attribute. Otherwise, add each element in at its place."""
    if is_fixed(size):
        return pir(fold_native, x, output_sizes=size, **_patch_geometry(window, sliding))
    area, planes = math.prod(size), out.shape[:2]
    numbers = with_shape(ops.arange(1, area + 1, dtype=dtypes.float64), (1, 1, *size))
    places = ops.cast(im2col_op(numbers, window=window, sliding=sliding), dtypes.int64)  # 0 pads
    flat = (*planes, math.prod(places._shape))
    places = ops.expand(ops.ravel(places), flat)
    sums = scatter_along(
        ops.zeros((*planes, area + 1), x.dtype), places, with_shape(x, flat), 2, "add"
    )
    return with_shape(along(sums, 2, (1, area, 1)), out.shape)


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
    if not 0 <= attrs["epsilon"] < 1e-3:  # Paddle refuses any other
        return NotImplemented
    affine = map(ops.flatten, (weight, bias))
    found = pir(layer_norm_native, x, *affine, epsilon=attrs["epsilon"], begin_norm_axis=first)
    return found[0], *normalize_op.decomposed(x, weight, bias, **attrs)[1:]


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
    if padding == IN_PIXELS:
        return NotImplemented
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
    if not RANKS[mode] and len(sizes) != 2:
        return NotImplemented
    image = x if first == 2 else ops.moveaxis(x, -1, 1)
    results = [Spec((*image._shape[:2], *sizes), x.dtype)]
    if mode == "area":
        window = {"kernel_size": sizes, "strides": [1, 1], "paddings": [0, 0], "adaptive": True}
        result = pir(pool2d_native, image, pooling_type="avg", results=results, **window)
    else:
        given = None
        if not any(scale and scale % 1 for scale in scales):  # oneDNN takes only sizes
            if all(scales) and not is_fixed(sizes):  # the image's own are shorter than a formula
                parts = [current().axis_size(image, at) * int(n) for at, n in enumerate(scales, 2)]
                given = ops.cast(ops.stack(parts), dtypes.int32)
            else:
                given = ops.to_tensor(list(sizes), dtypes.int32)
            scales = []
        attrs = {"align_corners": align == "corners", "align_mode": int(align == "start")}
        op = interp_antialias_native if smooth else INTERPOLATIONS[mode]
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
    """A cell that Paddle's op cannot hold, such as one with a projection, is a loop over steps."""
    weight, bias, projection, *firsts = rest
    cell, time = CELLS[attrs["mode"]], current().size(given._shape[0])

    def step(done: Tensor, outputs: Tensor, *states: Tensor) -> list[Tensor]:
        at = with_shape(time - 1 - done if attrs["reverse"] else done, [1])
        part = ops.squeeze(ops.gather(given, at), 0)
        new = advance(cell, part, states, weight, bias, projection if projection.ndim else None)
        y = new[0]
        if running.ndim:
            live = ops.squeeze(ops.gather(running, at), 0)
            y, new = ops.where(live, y, 0), [ops.where(live, a, b) for a, b in zip(new, states)]
        outputs = ops.scatter(outputs, at, ops.unsqueeze(y, 0))
        return [done + 1, outputs, *[with_shape(a, b._shape) for a, b in zip(new, states)]]

    start = ops.zeros([], dtypes.int64), ops.zeros(out[0].shape, out[0].dtype), *firsts
    _, *results = while_loop(lambda done, *_: done < time, step, start)
    return *results, None, None, None


@rule(ctc_op)
def _ctc(out: Any, x: Tensor, labels: Tensor, *lengths: Tensor, blank: int, per_frame: bool) -> Any:
    """Paddle's op takes logits, and log-probabilities are logits too."""
    given = ops.cast(x, dtypes.widened(x.dtype)), ops.cast(labels, dtypes.int32)
    counts = [ops.cast(each, dtypes.int64) for each in lengths]
    loss = pir(warpctc_native, *given, *counts, blank=blank, norm_by_times=per_frame)
    return with_shape(loss, out[0].shape), None


@rule(rnnt_op)
def _rnnt(out: Any, x: Tensor, *indices: Tensor, blank: int, haste: float) -> Any:
    given = ops.cast(x, dtypes.widened(x.dtype)), *[ops.cast(n, dtypes.int32) for n in indices]
    return pir(warprnnt_native, *given, blank=blank, fastemit_lambda=haste), None
