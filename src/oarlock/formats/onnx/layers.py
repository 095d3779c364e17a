"""The ONNX forms of the ops of neural network layers and of object detection."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.onnx.writer import CALLS, FORMS, current, form, node
from oarlock.formats.writing.tensors import is_fixed
from oarlock.ir.sizes import same_shape, surely
from oarlock.ops.detection.nms import nms_native
from oarlock.ops.detection.roi import roi_align_native
from oarlock.ops.nn.convolution_natives import (
    conv2d_native,
    conv2d_transpose_native,
    conv3d_native,
    conv3d_transpose_native,
    depthwise_conv2d_native,
)
from oarlock.ops.nn.grid_sample import grid_sample_native
from oarlock.ops.nn.interpolate import INTERPOLATIONS
from oarlock.ops.nn.normalization_natives import batch_norm_native, layer_norm_native
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.nn.patches import unfold_native
from oarlock.ops.nn.pooling_natives import (
    max_pool2d_with_index_native,
    max_pool3d_with_index_native,
    pool2d_native,
    pool3d_native,
)
from oarlock.ops.nn.rnn import rnn_native
from oarlock.ops.nn.softmax import log_softmax_native, softmax_native
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.shape.transpose import swap_axes

GATES = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}  # ONNX's order of Paddle's gates


def _pads(x: Tensor, paddings: list[int]) -> list[int]:
    """All the amounts before, then all those after."""
    return paddings * 2 if len(paddings) == x.ndim - 2 else paddings[::2] + paddings[1::2]


def _conv(kind: str, out: Spec, x: Tensor, weight: Tensor, **attrs: Any) -> Tensor:
    same = {key: attrs[key] for key in attrs.keys() & {"strides", "dilations", "output_padding"}}
    if is_fixed(weight._shape[2:]):
        same["kernel_shape"] = weight._shape[2:]
    pads = _pads(x, attrs["paddings"])
    return node(kind, out, x, weight, pads=pads, group=attrs["groups"], **same)


def _area(x: Tensor, axis: int, new: Any) -> Tensor:
    """The means of `new` windows that cover an axis."""
    writer, at = current(), ops.arange(new)
    old, count = writer.size(x._shape[axis]), writer.size(new)
    source = ops.unsqueeze(ops.arange(x._shape[axis]), 1)
    inside = ops.cast(
        ((source + 1) * count > at * old) & (source * count < (at + 1) * old), x.dtype
    )
    return swap_axes(ops.matmul(swap_axes(x, axis, -1), inside / ops.sum(inside, 0)), axis, -1)


@form(pool2d_native, pool3d_native)
def _pool(out: Spec, x: Tensor, *, kernel_size: Any, pooling_type: str, **attrs: Any) -> Any:
    if attrs.get("adaptive"):
        for axis, new in enumerate(kernel_size, 2):
            x = x if surely(new == x._shape[axis]) else _area(x, axis, new)
        return x
    kind, pads = "MaxPool" if pooling_type == "max" else "AveragePool", _pads(x, attrs["paddings"])
    if same_shape(kernel_size, x._shape[2:]) and not any(pads):
        return node(f"Global{kind}", out, x)
    if not is_fixed(kernel_size) or any(map(int.__ge__, pads, [*kernel_size] * 2)):
        return NotImplemented
    counted = {"count_include_pad": int(not attrs["exclusive"])} if "exclusive" in attrs else {}
    return node(
        kind, out, x, kernel_shape=kernel_size, strides=attrs["strides"], pads=pads, **counted
    )


@form(max_pool2d_with_index_native, max_pool3d_with_index_native)
def _max_pool_indices(out: Any, x: Tensor, *, kernel_size: Any, strides: Any, paddings: Any) -> Any:
    """ONNX counts positions from the start of the batch."""
    geometry = {"kernel_shape": kernel_size, "strides": strides, "pads": _pads(x, paddings)}
    specs = [out[0], Spec(out[0].shape, dtypes.int64)]
    y, places = node("MaxPool", specs, x, storage_order=0, **geometry)
    return y, places % current().size(math.prod(x._shape[2:]))


@form(unfold_native)
def _unfold(out: Spec, x: Tensor, *, kernel_sizes: Any, paddings: Any, **attrs: Any) -> Tensor:
    x = pad_constant(x, [(0, 0), (0, 0), *zip(paddings[:2], paddings[2:])])
    for axis, size, step, gap in zip((2, 4), kernel_sizes, attrs["strides"], attrs["dilations"]):
        count = (x._shape[axis] - gap * (size - 1) - 1) // step + 1
        x = ops.stack([along(x, axis, (at * gap, count, step)) for at in range(size)], axis)
    return with_shape(swap_axes(x, 3, 4), out.shape)


@form(batch_norm_native)
def _batch_norm(out: Any, x: Tensor, *given: Tensor, epsilon: float, **attrs: Any) -> Any:
    if attrs["data_format"] != "NCHW":
        return NotImplemented
    mean, variance, scale, bias = given
    return [node("BatchNormalization", x._data, x, scale, bias, mean, variance, epsilon=epsilon)]


@form(layer_norm_native)
def _layer_norm(out: Any, x: Tensor, *affine: Tensor, epsilon: float, begin_norm_axis: int) -> Any:
    shape = x._shape[begin_norm_axis:]
    if current().opset < 17 or not all(same_shape(w._shape, [math.prod(shape)]) for w in affine):
        return NotImplemented
    given = [with_shape(w, shape) for w in affine]
    return [node("LayerNormalization", x._data, x, *given, axis=begin_norm_axis, epsilon=epsilon)]


def _softmax(kind: str, out: Spec, x: Tensor, *, axis: int) -> Any:
    """Before opset 13 it takes in all the later axes too."""
    if not x.ndim:
        return NotImplemented
    if current().opset >= 13:
        return node(kind, out, x, axis=axis)
    moved = swap_axes(x, axis, -1)
    return swap_axes(node(kind, moved._data, moved, axis=x.ndim - 1), axis, -1)


@form(grid_sample_native)
def _grid_sample(out: Spec, x: Tensor, grid: Tensor, *, mode: str, **attrs: Any) -> Any:
    if current().opset < 16 or x.ndim != 4 or mode == "nearest":  # whose ties go elsewhere
        return NotImplemented
    corners = int(attrs["align_corners"])
    return node(
        "GridSample", out, x, grid, padding_mode=attrs["padding_mode"], align_corners=corners
    )


def _resize(out: Spec, x: Tensor, scales: list[float] | None, **how: Any) -> Tensor:
    writer = current()
    nothing = writer.literal(np.zeros(0, np.float32)) if writer.opset < 13 else None
    if scales:
        target: Any = {"scales": writer.literal(np.array([1, 1, *scales], np.float32))}
    else:
        target = {"sizes": out.shape} | ({"scales": nothing} if nothing is not None else {})
    return node("Resize", out, x, nothing, since=11, **target, **how)


def _whole_factor(old: Any, new: Any) -> int | None:
    factor = new // old
    return factor if type(factor) is int and factor and surely(old * factor == new) else None


@form(INTERPOLATIONS["nearest"])
def _nearest(out: Spec, x: Tensor, sizes: Any, *, scale: list[float], **attrs: Any) -> Any:
    factors: Any = [*map(_whole_factor, x._shape[2:], out.shape[2:])]
    if attrs["align_corners"]:
        return NotImplemented
    if all(factors) and not scale:
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return _resize(out, x, factors, mode="nearest", **how)
    for axis, (old, new) in enumerate(zip(x._shape[2:], out.shape[2:]), 2):
        if scale[axis - 2] != 1 if scale else not surely(old == new):
            # A runtime's own rounding would pick other neighbours at some sizes.
            m, n = (ops.cast(current().size(size), dtypes.float32) for size in (old, new))
            at = ops.cast(ops.arange(new), dtypes.float32) * (
                1 / scale[axis - 2] if scale else m / n
            )
            x = ops.index_select(x, ops.cast(ops.minimum(at, m - 1), dtypes.int64), axis)
    return x


@form(*[op for mode, op in INTERPOLATIONS.items() if mode != "nearest"])
def _interpolate(out: Spec, x: Tensor, sizes: Any, *, scale: list[float], **attrs: Any) -> Tensor:
    centers = "pytorch_half_pixel" if x.ndim == 4 else "half_pixel"
    corners, cubic = attrs["align_corners"], attrs["interp_method"] == "bicubic"
    where = "align_corners" if corners else "asymmetric" if attrs["align_mode"] else centers
    how = {"mode": "cubic" if cubic else "linear", "coordinate_transformation_mode": where}
    return _resize(out, x, None if corners else scale, **how)


def _rnn_layer(x: Tensor, firsts: Any, weights: Any, lengths: Any, **attrs: Any) -> Any:
    mode, size, ways = attrs["mode"], attrs["hidden_size"], 1 + attrs["is_bidirec"]
    order = GATES.get(mode, (0,))
    weights = [ops.concat([along(w, 0, (at * size, size, 1)) for at in order]) for w in weights]
    matrices, biases = (
        weights[: 2 * ways],
        with_shape(ops.concat(weights[2 * ways :]), (ways, 2 * len(order) * size)),
    )
    options: dict[str, Any] = {"direction": "bidirectional" if ways == 2 else "forward"}
    if mode == "GRU":
        options["linear_before_reset"] = 1
    elif mode != "LSTM":
        options["activations"] = [mode.removeprefix("RNN_").title()] * ways
    steps, batch = x._shape[:2]
    specs = [Spec((steps, ways, batch, size), x.dtype), *[state._data for state in firsts]]
    given = x, ops.stack(matrices[::2]), ops.stack(matrices[1::2]), biases, lengths, *firsts
    y, *finals = node(mode.partition("_")[0], specs, *given, hidden_size=size, **options)
    if lengths is not None:  # runtimes give zeros for an empty sequence
        empty = with_shape(lengths, (batch, 1)) == 0
        finals = [ops.where(empty, first, final) for first, final in zip(firsts, finals)]
    return with_shape(swap_axes(y, 1, 2), (steps, batch, ways * size)), finals


def _rnn(x: Tensor, pre_state: Any, weight_list: Any, sequence_length: Any, **attrs: Any) -> Any:
    ways, count, finals = 1 + attrs["is_bidirec"], len(weight_list) // 2, []
    for first in range(0, count // 2, ways):
        firsts = [along(state, 0, (first, ways, 1)) for state in pre_state]
        weights = [w for at in (0, count) for w in weight_list[at + 2 * first :][: 2 * ways]]
        x, final = _rnn_layer(x, firsts, weights, sequence_length, **attrs)
        finals.append(final)
    return x, ops.zeros([1], dtypes.uint8), [ops.concat(list(parts)) for parts in zip(*finals)]


CALLS[rnn_native] = _rnn


@form(roi_align_native)
def _roi_align(out: Spec, x: Tensor, boxes: Tensor, counts: Tensor, **attrs: Any) -> Tensor:
    return node(
        "RoiAlign",
        out,
        x,
        boxes,
        ops.repeat_interleave(ops.arange(x._shape[0]), counts),
        coordinate_transformation_mode="half_pixel" if attrs["aligned"] else "output_half_pixel",
        output_height=attrs["pooled_height"],
        output_width=attrs["pooled_width"],
        sampling_ratio=max(attrs["sampling_ratio"], 0),
        spatial_scale=float(attrs["spatial_scale"]),
    )


@form(nms_native)
def _nms(out: Spec, boxes: Tensor, *, threshold: float) -> Tensor:
    count = boxes._shape[0]
    ranks = with_shape(ops.cast(count - ops.arange(count), dtypes.float32), (1, 1, count))
    kept = node(
        "NonMaxSuppression",
        Spec((*out.shape, 3), dtypes.int64),
        ops.unsqueeze(ops.cast(boxes, dtypes.float32), 0),
        ranks,
        max_output_boxes_per_class=[count],
        iou_threshold=ops.full([1], threshold, dtypes.float32),
    )
    return kept[:, 2]


FORMS.update(
    {
        **dict.fromkeys(
            [conv2d_native, conv3d_native, depthwise_conv2d_native],
            functools.partial(_conv, "Conv"),
        ),
        conv2d_transpose_native: functools.partial(_conv, "ConvTranspose"),
        conv3d_transpose_native: functools.partial(_conv, "ConvTranspose"),
        softmax_native: functools.partial(_softmax, "Softmax"),
        log_softmax_native: functools.partial(_softmax, "LogSoftmax"),
    }
)
