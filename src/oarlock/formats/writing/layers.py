"""Rules for the ops of neural network layers and of object detection."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.op_types import PIR_TYPES
from oarlock.formats.writing.tensors import is_fixed
from oarlock.formats.writing.writer import current, pir, rule
from oarlock.ir.sizes import Shape, surely
from oarlock.ops.nn.interpolate import RANKS
from oarlock.ops.nn.normalization import normalize_op
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.nn.windows import FORMATS, Padding
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import swap_axes


def _flat(padding: Padding) -> list[Any]:
    """One amount for each axis if its two are equal, and otherwise both."""
    if all(surely(before == after) for before, after in padding):
        return [before for before, _ in padding]
    return [amount for pair in padding for amount in pair]


def _sliding(name: str, out: Spec, x: Tensor, *weight: Tensor, **attrs: Any) -> Tensor:
    """Write a convolution or a pool. PIR has them for two and three axes, so one gets a second."""
    attrs["paddings"] = _flat(((0, 0),) * (x.ndim == 3) + attrs["paddings"])
    spec = out
    if x.ndim == 3:
        x, *lifted = (ops.unsqueeze(y, 2) for y in (x, *weight))
        weight, spec = tuple(lifted), Spec((*out.shape[:2], 1, out.shape[2]), out.dtype)
        for key in attrs.keys() & {"strides", "dilations", "kernel_size", "output_padding"}:
            attrs[key] = (int(key != "output_padding"), *attrs[key])
    rank = x.ndim - 2
    name = name.format(rank)
    if name == "conv2d" and attrs["groups"] > 1 and surely(attrs["groups"] == x._shape[1]):
        name = "depthwise_conv2d"
    result = pir(name, x, *weight, data_format=FORMATS[rank][0], results=[spec], **attrs)
    return with_shape(result, out.shape)


def _fixed_padding(x: Tensor, padding: Padding, value: float) -> tuple[Tensor, Padding]:
    """Padding that depends on unknown sizes cannot be an attribute."""
    if all(map(is_fixed, padding)):
        return x, padding
    return pad_constant(x, [(0, 0), (0, 0), *padding], value), ((0, 0),) * len(padding)


@rule("conv")
def _conv(out: Spec, x: Tensor, weight: Tensor, *bias: Tensor, **attrs: Any) -> Any:
    if not is_fixed([attrs["groups"]]):
        return NotImplemented
    x, padding = _fixed_padding(x, attrs["padding"], 0)
    geometry = {"strides": attrs["stride"], "dilations": attrs["dilation"], "paddings": padding}
    result = _sliding("conv{}d", out, x, weight, groups=attrs["groups"], **geometry)
    return result + with_shape(bias[0], [1, out.shape[1], *[1] * len(padding)]) if bias else result


@rule("conv_transpose")
def _conv_transpose(out: Spec, x: Tensor, weight: Tensor, *, size: Shape, **attrs: Any) -> Any:
    stride, padding, dilation = attrs["stride"], attrs["padding"], attrs["dilation"]
    axes = zip(size, x._shape[2:], weight._shape[2:], stride, padding, dilation)
    extra = [m - (n - 1) * s - gap * (k - 1) - 1 + sum(pair) for m, n, k, s, pair, gap in axes]
    if not all(map(is_fixed, [extra, *padding])):
        return NotImplemented
    geometry = {"strides": stride, "dilations": dilation, "paddings": padding}
    return _sliding(
        "conv{}d_transpose",
        out,
        x,
        weight,
        groups=attrs["groups"],
        output_padding=extra,
        **geometry,
    )


@rule("max_pool")
def _max_pool(out: Spec, x: Tensor, *, window: Shape, stride: Shape, padding: Padding) -> Tensor:
    x, padding = _fixed_padding(x, padding, -math.inf)
    geometry = {"kernel_size": window, "strides": stride, "paddings": padding}
    return _sliding("pool{}d", out, x, pooling_type="max", **geometry)


@rule("max_pool_indices")
def _max_pool_indices(out: Spec, x: Tensor, *, window: Shape, stride: Shape, padding: Any) -> Any:
    amounts = _flat(padding)
    if x.ndim == 3 or len(amounts) > len(window) or not is_fixed(amounts):
        return NotImplemented
    geometry = {"kernel_size": window, "strides": stride, "paddings": amounts}
    return pir(f"max_pool{len(window)}d_with_index", x, **geometry)[1]


@rule("avg_pool")
def _avg_pool(out: Spec, x: Tensor, *, padding: Padding, counted: Padding, **attrs: Any) -> Any:
    if attrs["divisor"] is not None or not all(map(is_fixed, (*padding, *counted))):
        return NotImplemented
    exclusive = not any(map(any, counted))
    if not exclusive and (counted != padding or len(_flat(padding)) > len(padding)):
        return NotImplemented
    geometry = {"kernel_size": attrs["window"], "strides": attrs["stride"], "paddings": padding}
    return _sliding("pool{}d", out, x, pooling_type="avg", exclusive=exclusive, **geometry)


@rule("im2col")
def _im2col(out: Spec, x: Tensor, *, window: Shape, sliding: Any) -> Tensor:
    (top, bottom), (left, right) = sliding.padding
    geometry = {"strides": sliding.stride, "dilations": sliding.dilation}
    return pir("unfold", x, kernel_sizes=window, paddings=[top, left, bottom, right], **geometry)


@rule("frozen_norm")
def _frozen_norm(out: Spec, x: Tensor, *parameters: Tensor, axis: int, epsilon: float) -> Any:
    if x.ndim > 5 or x.dtype.is_narrow:
        return NotImplemented
    layout = "NCHW" if axis == 1 else "NHWC"
    return pir(
        "batch_norm", x, *parameters, epsilon=epsilon, data_format=layout, use_global_stats=True
    )


@rule("normalize")
def _normalize(out: Any, x: Tensor, weight: Tensor, bias: Tensor, **attrs: Any) -> Any:
    first = len(attrs["shared"])
    trailing = attrs["shared"] + attrs["axes"] == tuple(range(x.ndim))
    if not (trailing and attrs["center"] and first) or x.dtype.is_narrow:
        return NotImplemented
    affine = map(ops.flatten, (weight, bias))
    result = pir("layer_norm", x, *affine, epsilon=attrs["epsilon"], begin_norm_axis=first)
    return result, *normalize_op.decomposed(x, weight, bias, **attrs)[1:]


@rule("softmax")
def _softmax(out: Spec, x: Tensor, *, axis: int) -> Tensor:
    return pir("softmax", ops.cast(x, dtypes.widened(x.dtype)), axis=axis)


@rule("log_softmax")
def _log_softmax(out: Spec, x: Tensor, *, axis: int) -> Tensor:
    return pir("log_softmax", ops.cast(x, dtypes.widened(x.dtype)), axis=axis)


@rule("grid_sample")
def _grid_sample(
    out: Spec, x: Tensor, grid: Tensor, *, mode: str, padding: str, corners: bool
) -> Any:
    return pir("grid_sample", x, grid, mode=mode, padding_mode=padding, align_corners=corners)


def _resize(image: Tensor, mode: str, align: str, axes: dict[int, tuple[Any, Any]]) -> Tensor:
    """`axes` has the new size, and the scale or None, of those that change."""
    kept = {axis: (image._shape[axis], 1) for axis in range(2, image.ndim)}
    sizes, scales = map(list, zip(*(kept | axes).values()))
    results = [Spec((*image._shape[:2], *sizes), image.dtype)]
    if mode == "area":
        window = {"kernel_size": sizes, "strides": [1, 1], "paddings": [0, 0], "adaptive": True}
        return pir("pool2d", image, pooling_type="avg", results=results, **window)
    if not any(scale and scale % 1 for scale in scales):
        scales = []  # sizes say the same, and oneDNN takes those
    given = None if scales else ops.to_tensor(sizes, dtypes.int32)
    attrs = {"align_corners": align == "corners", "align_mode": int(align == "start")}
    return pir(
        f"{mode}_interp", image, given, scale=scales, interp_method=mode, results=results, **attrs
    )


@rule("resample")
def _resample(out: Spec, x: Tensor, *, axis: int, size: Any, how: Any, back: bool) -> Any:
    """Ops resize one axis after another, and files all at once. So this joins those steps."""
    mode, align, scale, smooth = how
    if back or smooth:
        return NotImplemented
    writer, rank = current(), RANKS[mode] or 2
    if x.ndim != rank + 2 or axis < 2:
        moved = swap_axes(x, axis, -1)
        rows = with_shape(moved, (math.prod(moved._shape[:-1]), *[1] * rank, x._shape[axis]))
        result = _resize(rows, mode, align, {rank + 1: (size, scale)})
        return swap_axes(with_shape(result, (*moved._shape[:-1], size)), axis, -1)
    method = mode, align, scale is None
    image, earlier, axes = writer.resizings.get(writer.number(x), (x, method, {}))
    if earlier != method or axis in axes:
        image, axes = x, {}
    result = _resize(image, mode, align, axes := axes | {axis: (size, scale)})
    if writer.number(result) != writer.number(image):
        writer.resizings[writer.number(result)] = image, method, axes
    return result


@rule("linear")
def _linear(out: Spec, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    result, writer = ops.matmul(x, weight) + bias, current()
    writer.products[writer.ids[result._data]] = x, weight, bias
    return result


@rule("recurrence")
def _recurrence(out: Any, given: Tensor, running: Tensor, *rest: Tensor, **attrs: Any) -> Any:
    """One layer in one direction. PIR's op also holds the product that made `given`."""
    product = current().products.get(current().ids[given._data])
    if "mode" not in attrs or product is None or rest[2].ndim:
        return NotImplemented
    (x, weight, bias), (hidden, hidden_bias, _, *states) = product, rest
    weight, size = swap_axes(weight, 0, 1), hidden._shape[1]
    if attrs["mode"] == "GRU":  # undo the rotation of its gates
        weight, bias = (ops.roll(w, -size, 0) for w in (weight, bias))
    ways = 1 + attrs["reverse"]  # the op runs backward only as the second of two directions
    lengths = (
        ops.sum(ops.cast(running, dtypes.int32), [0, 2], dtypes.int32) if running.ndim else None
    )
    flips = attrs["reverse"] and lengths is None
    ways, x = (1, pir("flip", x, axis=[0])) if flips else (ways, x)
    # With oneDNN on, Paddle mishandles a list of what `stack` or `reshape` has made.
    firsts = [pir("tile", ops.unsqueeze(state, 0), repeat_times=[ways, 1, 1]) for state in states]
    y, _, finals = pir(
        "rnn",
        x,
        firsts,
        [weight, hidden] * ways + [bias, hidden_bias] * ways,
        lengths,
        ops.zeros([1], dtypes.uint8),
        is_bidirec=ways == 2,
        input_size=x._shape[2],
        hidden_size=size,
        num_layers=1,
        mode=attrs["mode"],
    )
    y = pir("flip", y, axis=[0]) if flips else y[:, :, -size:]
    return y, *(final[-1] for final in finals), None, None, None


@rule("roi_align")
def _roi_align(out: Spec, x: Tensor, boxes: Tensor, counts: Tensor, *, bins: Any, how: Any) -> Any:
    given = ops.cast(boxes, x.dtype), ops.cast(counts, dtypes.int32)
    attrs = {"pooled_height": bins[0], "pooled_width": bins[1], "spatial_scale": how[0]}
    if len(how) == 3:
        return pir("roi_align", x, *given, sampling_ratio=how[1], aligned=how[2], **attrs)
    repeated = ops.repeat_interleave(x, bins[0] * bins[1], 1)  # each bin reads its own channel
    return pir("psroi_pool", repeated, *given, output_channels=x._shape[1], **attrs)


@rule("roi_pool_indices")
def _roi_pool_indices(out: Spec, x: Tensor, boxes: Tensor, counts: Tensor, **attrs: Any) -> Tensor:
    """PIR's op gives each maximum's place in its own map."""
    counts, (height, width) = ops.cast(counts, dtypes.int32), attrs["bins"]
    options = {"pooled_height": height, "pooled_width": width, "spatial_scale": attrs["scale"]}
    _, places = pir("roi_pool", x, ops.cast(boxes, x.dtype), counts, **options)
    maps = ops.repeat_interleave(ops.arange(x._shape[0]), counts)
    maps = with_shape(maps, (out.shape[0], 1)) * x._shape[1] + ops.arange(x._shape[1])
    starts = ops.unsqueeze(maps, [2, 3]) * math.prod(x._shape[2:])
    return ops.where(places < 0, -1, places + starts)


@rule("nms")
def _nms(out: Spec, boxes: Tensor, *, threshold: float) -> Tensor:
    return pir("nms", boxes, threshold=threshold)


def _selection(name: str) -> Any:
    """For an op whose `options` are the table's attributes, in order."""
    names = [attribute.pir for attribute in PIR_TYPES[name].attributes]
    return lambda out, *inputs, options: pir(name, *inputs, **dict(zip(names, options)))


rule("matrix_nms")(_selection("matrix_nms"))
rule("multiclass_nms")(_selection("multiclass_nms3"))
rule("generate_proposals")(_selection("generate_proposals"))
