"""Pooling regions of feature maps to a fixed size. Boxes are rows of x1, y1, x2, y2."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import (
    Array,
    Primitive,
    Shape,
    Spec,
    Tensor,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.define.checks import check_floats
from oarlock.ops.index.getitem import take_slices
from oarlock.ops.nn.windows import Sizes, per_axis
from oarlock.ops.shape.reshape import with_shape

MAX_SAMPLES = 1 << 20  # along one side of a region


def _check(x: Spec, boxes: Spec, counts: Spec) -> None:
    check_floats(x)
    if x.ndim != 4 or any(violated(size == 0) for size in x.shape[2:]):
        raise ValueError(f"expected maps of [N, C, H, W] with some pixels, got {list(x.shape)}.")
    if boxes.ndim != 2 or violated(boxes.shape[1] != 4) or boxes.dtype.kind in "bc":
        raise ValueError(f"boxes must be real numbers of [R, 4], got {boxes}.")
    if counts.ndim != 1 or not counts.dtype.is_integer or violated(counts.shape[0] != x.shape[0]):
        raise ValueError(
            f"boxes_num must hold an integer for each of {x.shape[0]} images, got {counts}."
        )


def owners_of(boxes: Array, counts: Array) -> Array:
    if (counts < 0).any() or counts.sum() != len(boxes):
        raise ValueError(f"boxes_num must add up to {len(boxes)} boxes, got {counts.tolist()}.")
    if not np.isfinite(boxes).all():
        raise ValueError("a box holds NaN or infinity. Find it with paddle.isfinite.")
    return np.repeat(np.arange(len(counts)), counts)


def _round(x: Any) -> Any:
    return np.trunc(x + np.copysign(0.5, x)).astype(x.dtype)


def samples_of(
    low: Any, high: Any, bins: int, scale: float, ratio: int, aligned: bool
) -> tuple[Any, Any, Any]:
    """For one side of boxes: its start, the step between samples, and how many a bin has."""
    start, size = low * scale - 0.5 * aligned, (high - low) * scale
    size = size if aligned else np.maximum(size, 1.0)
    count = np.full(size.shape, ratio) if ratio > 0 else np.maximum(np.ceil(size / bins), 0)
    if (too_many := ~(count * bins <= MAX_SAMPLES)).any():
        at = np.argmax(too_many)
        raise ValueError(
            f"a box from {low.flat[at]} to {high.flat[at]} needs too many samples. Clip it to the "
            "image."
        )
    return start, size / np.maximum(bins * count, 1).astype(float), count


def _interpolating(low: Any, high: Any, bins: int, length: int, *how: Any) -> Array:
    """[bins, length]: each bin's mean of evenly spaced, linearly interpolated samples."""
    start, step, samples = samples_of(low, high, bins, *how)
    weights, count = np.zeros((bins, length)), int(samples)
    at = start + (np.arange(bins * count) + 0.5) * step
    share = ((at >= -1) & (at <= length)) / max(count, 1)
    at, rows = at.clip(0, length - 1), np.arange(bins).repeat(count)
    np.add.at(weights, (rows, at.astype(int)), share * (1 - at % 1))
    np.add.at(weights, (rows, np.minimum(at.astype(int) + 1, length - 1)), share * (at % 1))
    return weights


def _averaging(low: Any, high: Any, bins: int, length: int, scale: float) -> Array:
    start = _round(low) * scale
    size = max((_round(high) + 1) * scale - start, 0.1)
    edges = np.arange(bins + 1, dtype=low.dtype)[:, None] * (size / bins) + start
    places = np.arange(length)
    inside = (places >= np.floor(edges[:-1])) & (places < np.ceil(edges[1:]))
    return inside / np.maximum(inside.sum(1, keepdims=True), 1)


def _regions(
    boxes: Array, counts: Array, size: Shape, bins: Shape, how: tuple[Any, ...]
) -> Iterator[tuple[int, Any, Array, Array]]:
    """Each region's number, the part of the maps that it reads, and its weights down and across."""
    weigh: Any = _interpolating if len(how) > 1 else _averaging
    for number, (image, box) in enumerate(zip(owners_of(boxes, counts), boxes)):
        weights = [weigh(box[1 - a], box[3 - a], bins[a], size[a], *how) for a in (0, 1)]
        used = [np.flatnonzero(w.any(0)) for w in weights]
        if all(map(len, used)):
            spans = [slice(u[0], u[-1] + 1) for u in used]
            down, across = (w[:, span] for w, span in zip(weights, spans))
            yield number, (image, slice(None), *spans), down, across


class RoiAlign(Primitive):
    """`how` is (scale, sampling ratio, aligned) to interpolate, or (scale,) for whole pixels."""

    runs_on_host = True
    widens = True

    def infer(self, x: Spec, boxes: Spec, counts: Spec, *, bins: Shape, how: Any) -> Spec:
        _check(x, boxes, counts)
        return Spec((boxes.shape[0], x.shape[1], *bins), x.dtype)

    def kernel(self, x: Array, boxes: Array, counts: Array, *, bins: Shape, how: Any) -> Array:
        result = np.zeros((len(boxes), x.shape[1], *bins), x.dtype)
        for number, part, down, across in _regions(boxes, counts, x.shape[2:], bins, how):
            result[number] = down @ x[part] @ across.T
        return result

    @saves("boxes", "counts")
    def vjp(
        self,
        grad: Tensor,
        out: Spec,
        x: Spec,
        boxes: Tensor,
        counts: Tensor,
        *,
        bins: Shape,
        how: Any,
    ) -> Any:
        return roi_align_grad_op(grad, boxes, counts, shape=x.shape, how=how), None, None


class RoiAlignGrad(Primitive):
    """The adjoint of `RoiAlign`."""

    runs_on_host = True
    widens = True

    def infer(self, y: Spec, boxes: Spec, counts: Spec, *, shape: Shape, how: Any) -> Spec:
        return Spec(shape, y.dtype)

    def kernel(self, y: Array, boxes: Array, counts: Array, *, shape: Shape, how: Any) -> Array:
        result = np.zeros(shape, y.dtype)
        for number, part, down, across in _regions(boxes, counts, shape[2:], y.shape[2:], how):
            result[part] += down.T @ y[number] @ across
        return result

    @saves("boxes", "counts")
    def vjp(
        self,
        grad: Tensor,
        out: Spec,
        y: Spec,
        boxes: Tensor,
        counts: Tensor,
        *,
        shape: Shape,
        how: Any,
    ) -> Any:
        return roi_align_op(grad, boxes, counts, bins=y.shape[2:], how=how), None, None


class RoiPoolIndices(Primitive):
    """Where in the flattened maps each bin's maximum lies, or -1 for an empty bin."""

    runs_on_host = True
    widens = True

    def infer(self, x: Spec, boxes: Spec, counts: Spec, *, bins: Shape, scale: float) -> Spec:
        _check(x, boxes, counts)
        return Spec((boxes.shape[0], x.shape[1], *bins), dtypes.int64)

    def kernel(self, x: Array, boxes: Array, counts: Array, *, bins: Shape, scale: float) -> Array:
        found, channels = np.full((len(boxes), x.shape[1], *bins), -1), np.arange(x.shape[1])

        def edges(low: Any, high: Any, axis: int) -> list[Any]:
            cuts = np.arange(bins[axis] + 1, dtype=low.dtype) * (
                max(high - low + 1, 1) / bins[axis]
            )
            ends = np.stack([np.floor(cuts[:-1]), np.ceil(cuts[1:])], 1) + low
            return ends.clip(0, x.shape[2 + axis]).astype(int).tolist()

        for number, (image, box) in enumerate(zip(owners_of(boxes, counts), _round(boxes * scale))):
            for i, (top, bottom) in enumerate(edges(box[1], box[3], 0)):
                for j, (left, right) in enumerate(edges(box[0], box[2], 1)):
                    if (part := x[image, :, top:bottom, left:right]).size:
                        row, column = divmod(part.reshape(len(part), -1).argmax(1), right - left)
                        place = image, channels, top + row, left + column
                        found[number, :, i, j] = np.ravel_multi_index(place, x.shape)
        return found


roi_align_op, roi_align_grad_op, roi_pool_indices_op = RoiAlign(), RoiAlignGrad(), RoiPoolIndices()


@public()
def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Sizes,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Average interpolated samples in each bin of each box. `boxes_num` counts them by image.

    `x` is [N, C, H, W], and each of K boxes is (x1, y1, x2, y2). The result is
    [K, C, *output_size].

    Args:
        output_size: The bins along each side.
        spatial_scale: The factor from the boxes' coordinates to the feature map's.
        sampling_ratio: Samples along each side of a bin. With -1, about one for each pixel.
        aligned: Shift the boxes by half a pixel, so that they name pixels' edges.

    >>> boxes, counts = paddle.to_tensor([[0.0, 0.0, 4.0, 4.0]]), paddle.to_tensor([1], "int32")
    >>> paddle.vision.ops.roi_align(paddle.rand([1, 3, 8, 8]), boxes, counts, 2).shape
    paddle.Size([1, 3, 2, 2])
    """
    how = float(spatial_scale), int(sampling_ratio), bool(aligned)
    return roi_align_op(x, boxes, boxes_num, bins=per_axis(output_size, 2, "output_size"), how=how)


def _maxima(
    x: Tensor, boxes: Tensor, counts: Tensor, output_size: Sizes, scale: float
) -> tuple[Tensor, Tensor]:
    """Each bin's maximum, and its place in the flattened maps."""
    bins = per_axis(output_size, 2, "output_size")
    places = roi_pool_indices_op(x, boxes, counts, bins=bins, scale=float(scale))
    return ops.where(places < 0, 0, take_slices(ops.flatten(x), places, 0)), places


@public()
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Sizes,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Take the maximum in each bin of each box, or 0 for a bin outside the map."""
    return _maxima(x, boxes, boxes_num, output_size, spatial_scale)[0]


@public()
def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Sizes,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Average each bin of each box over channels of its own: output c, bin b reads c * bins + b."""
    bins = per_axis(output_size, 2, "output_size")
    means = roi_align_op(x, boxes, boxes_num, bins=bins, how=(float(spatial_scale),))
    area = math.prod(bins)
    count, channels = means._shape[:2]
    if violated(channels % area != 0):
        raise ValueError(f"{channels} channels cannot be shared out among {area} bins.")
    own = ops.diagonal(with_shape(means, (count, channels // area, area, area)), 0, 2, 3)
    return with_shape(ops.clone(own), (count, channels // area, *bins))


# Paddle's op types.


def box_counts(boxes: Tensor, counts: Tensor | None) -> Tensor:
    """Without counts, there is one image."""
    return ops.to_tensor([boxes._shape[0]], "int32") if counts is None else counts


@native(slots={"boxes": "ROIs", "boxes_num": "RoisNum"})
def roi_align_native(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    return roi_align(
        x,
        boxes,
        box_counts(boxes, boxes_num),
        (pooled_height, pooled_width),
        spatial_scale,
        sampling_ratio,
        aligned,
    )


@native(slots={"boxes": "ROIs", "boxes_num": "RoisNum"}, results=("Out", "Argmax"), returned=1)
def roi_pool_native(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """The maxima, and the place of each in its own map."""
    bins = pooled_height, pooled_width
    maxima, places = _maxima(x, boxes, box_counts(boxes, boxes_num), bins, spatial_scale)
    return maxima, ops.where(places < 0, -1, places % (x._shape[2] * x._shape[3]))


@native(slots={"boxes": "ROIs", "boxes_num": "RoisNum"})
def psroi_pool_native(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    if x.ndim == 4 and violated(x._shape[1] != output_channels * pooled_height * pooled_width):
        raise ValueError(
            f"{x._shape[1]} channels are not {output_channels} for each of {pooled_height} by "
            f"{pooled_width} bins."
        )
    return psroi_pool(
        x, boxes, box_counts(boxes, boxes_num), (pooled_height, pooled_width), spatial_scale
    )
