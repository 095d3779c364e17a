"""Making, encoding and decoding boxes, which are x1, y1, x2, y2 along their last axis."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.ops.define import (
    Float32s,
    Int32s,
    Tensor,
    check_choice,
    native,
    public,
    surely,
    violated,
)
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import positions


def corners_of(boxes: Tensor) -> list[Tensor]:
    if not boxes.ndim or violated(boxes._shape[-1] != 4):
        raise ValueError(
            f"boxes need 4 numbers along their last axis, got shape {list(boxes._shape)}."
        )
    return ops.split(boxes, 2, -1)


@public()
def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Turn each target into its shift and log scale against each prior, or decode those.

    To decode, the priors broadcast along `axis` of the targets. Boxes in pixels include their end.
    """
    check_choice("code_type", code_type, ("encode_center_size", "decode_center_size"))
    check_choice("axis", axis, (0, 1))
    prior_box, target_box = without_gradient(prior_box), without_gradient(target_box)
    spread = without_gradient(prior_box_var)
    if not isinstance(spread, Tensor):
        spread = ops.to_tensor([1.0] * 4 if spread is None else spread, prior_box.dtype)
    extra, encodes = float(not box_normalized), code_type == "encode_center_size"
    if axis and not encodes:
        prior_box, spread = ops.unsqueeze(prior_box, -2), ops.unsqueeze(spread, -2)
    low, high = corners_of(prior_box)
    size = high - low + extra
    centre = low + size / 2
    if encodes:
        low, high = corners_of(ops.unsqueeze(target_box, 1))
        codes = [((low + high) / 2 - centre) / size, ops.log(ops.abs((high - low + extra) / size))]
        return ops.concat(codes, -1) / spread
    shift, growth = corners_of(target_box * spread)
    centre, half = centre + shift * size, ops.exp(growth) * size / 2
    return ops.concat([centre - half, centre + half - extra], -1)


@public()
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Sequence[float] | float,
    max_sizes: Sequence[float] | float | None = None,
    aspect_ratios: Sequence[float] | float = [1.0],
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = [0.0, 0.0],
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return SSD's boxes for each cell of `input`, as shares of the image, and their variances."""
    if (input.ndim, image.ndim) != (4, 4):
        raise ValueError(
            f"input and image must be [N, C, H, W], got {list(input._shape)} and "
            f"{list(image._shape)}."
        )
    smallest, largest, given = (
        list(x) if isinstance(x, Sequence) else [x] * bool(x)
        for x in (min_sizes, max_sizes or [], aspect_ratios)
    )
    largest = [size for size in largest if size > 0]
    if largest and len(largest) != len(smallest):
        raise ValueError(f"max_sizes {largest} must pair up with min_sizes {smallest}.")
    if not all(ratio > 0 for ratio in given):
        raise ValueError(f"aspect_ratios must all be above 0, got {given}.")
    ratios = [1.0]
    for ratio in given:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio][: 1 + flip]
    sizes = []
    for at, least in enumerate(smallest):
        own = [(least * math.sqrt(ratio), least / math.sqrt(ratio)) for ratio in ratios]
        if largest:
            own.insert(
                1 if min_max_aspect_ratios_order else len(own),
                (math.sqrt(least * largest[at]),) * 2,
            )
        sizes += own
    grid, sides = (*input._shape[2:], 1), []
    for sign, axis in ((-1, 0), (-1, 1), (1, 0), (1, 1)):
        length = image._shape[3 - axis]
        step = steps[axis] if all(steps) else length / grid[1 - axis]
        centre = (ops.cast(positions(grid, 1 - axis), input.dtype) + offset) * step
        side = (
            centre + ops.to_tensor([sign * size[axis] / 2 for size in sizes], input.dtype)
        ) / length
        sides.append(ops.expand(side, (*grid[:2], len(sizes))))
    boxes = ops.stack(sides, -1)
    variances = ops.expand(ops.to_tensor(variance, input.dtype), boxes._shape)
    return ops.clip(boxes, 0, 1) if clip else boxes, variances


@public()
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Decode a YOLO head into boxes and class scores. Those below `conf_thresh` are all zeros."""
    x, count = without_gradient(x), len(anchors) // 2
    if x.ndim != 4 or violated(x._shape[1] != count * (5 + class_num + iou_aware)):
        raise ValueError(
            f"expected [N, {count * (5 + class_num + iou_aware)}, H, W], got {list(x._shape)}."
        )
    batch, _, height, width = x._shape
    if img_size.ndim != 2 or violated(img_size._shape[0] != batch):
        raise ValueError(f"img_size must be [{batch}, 2], got {list(img_size._shape)}.")
    grid = (batch, count, height, width)
    head = with_shape(x[:, count * iou_aware :], (batch, count, 5 + class_num, height, width))
    confidence = ops.sigmoid(head[:, :, 4])
    if iou_aware:
        confidence = (
            confidence ** (1 - iou_aware_factor) * ops.sigmoid(x[:, :count]) ** iou_aware_factor
        )
    lows, highs = [], []
    for axis in (0, 1):
        cells = grid[3 - axis]
        length = with_shape(ops.cast(img_size[:, 1 - axis], x.dtype), (batch, 1, 1, 1))
        shift = ops.sigmoid(head[:, :, axis]) * scale_x_y - (scale_x_y - 1) / 2
        centre = (shift + positions(grid, 3 - axis)) * length / cells
        prior = with_shape(ops.to_tensor(list(anchors[axis::2]), x.dtype), (count, 1, 1))
        half = ops.exp(head[:, :, 2 + axis]) * prior * length / (2 * downsample_ratio * cells)
        lows.append(ops.maximum(centre - half, 0) if clip_bbox else centre - half)
        highs.append(ops.minimum(centre + half, length - 1) if clip_bbox else centre + half)
    confidence, total = ops.unsqueeze(confidence, -1), count * height * width
    scores = confidence * ops.sigmoid(ops.transpose(head[:, :, 5:], [0, 1, 3, 4, 2]))
    boxes, scores = (
        with_shape(ops.where(confidence < conf_thresh, 0, y), (batch, total, y._shape[-1]))
        for y in (ops.stack([*lows, *highs], -1), scores)
    )
    return boxes, scores


# Paddle's op types.


@native(results="Output", saved=False)  # Paddle's kernel needs levels of detail
def box_clip_native(input: Tensor, im_info: Tensor) -> Tensor:
    """Keep boxes within their images, whose rows are a height, a width and their common scale.

    With several images, the first axis of the boxes is theirs.
    """
    low, high = corners_of(input)
    if im_info.ndim != 2 or violated(im_info._shape[1] != 3):
        raise ValueError(f"im_info must be [N, 3], got {list(im_info._shape)}.")
    images = input._shape[0] if input.ndim > 2 else 1
    if not surely(im_info._shape[0] == 1) and violated(im_info._shape[0] != images):
        raise ValueError(f"boxes of {list(input._shape)} do not fit {im_info._shape[0]} images.")
    with ops.no_grad():
        last = ops.floor(ops.flip(im_info[:, :2], 1) / im_info[:, 2:] + 0.5) - 1
        last = with_shape(ops.cast(last, input.dtype), (last._shape[0], *[1] * (input.ndim - 2), 2))
        return ops.maximum(ops.concat([ops.minimum(x, last) for x in (low, high)], -1), 0)


@native(results="OutputBox")
def box_coder_native(
    prior_box: Tensor,
    prior_box_var: Tensor | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Float32s = (),
) -> Tensor:
    spread = (variance or None) if prior_box_var is None else prior_box_var
    return box_coder(prior_box, spread, target_box, code_type, box_normalized, axis)


@native(results=["Boxes", "Variances"])
def prior_box_native(
    input: Tensor,
    image: Tensor,
    min_sizes: Float32s,
    max_sizes: Float32s = (),
    aspect_ratios: Float32s = (),
    variances: Float32s = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    return prior_box(
        input,
        image,
        min_sizes,
        max_sizes,
        aspect_ratios,
        variances,
        flip,
        clip,
        (step_w, step_h),
        offset,
        min_max_aspect_ratios_order,
    )


@native(results=["Boxes", "Scores"])
def yolo_box_native(
    x: Tensor,
    img_size: Tensor,
    anchors: Int32s = (),
    class_num: int = 1,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    return yolo_box(
        x,
        img_size,
        anchors,
        class_num,
        conf_thresh,
        downsample_ratio,
        clip_bbox,
        None,
        scale_x_y,
        iou_aware,
        iou_aware_factor,
    )
