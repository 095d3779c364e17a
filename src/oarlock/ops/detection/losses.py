"""The training loss of YOLOv3. Its boxes are a centre and a size, as shares of the image."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    Int32s,
    Tensor,
    as_ints,
    elementwise,
    native,
    public,
    violated,
)
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.nn.losses import bce_with_logits_op
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import positions
from oarlock.ops.tensor.gradients import detach


@elementwise(REAL_FLOAT)
def centred_iou_op(
    x: Tensor, y: Tensor, w: Tensor, h: Tensor, x2: Tensor, y2: Tensor, w2: Tensor, h2: Tensor
) -> Tensor:
    def shared(a: Tensor, size: Tensor, b: Tensor, other: Tensor) -> Tensor:
        low = ops.maximum(a - size / 2, b - other / 2)
        return ops.maximum(ops.minimum(a + size / 2, b + other / 2) - low, 0)

    both = shared(x, w, x2, w2) * shared(y, h, y2, h2)
    return both / (w * h + w2 * h2 - both)


def _check(x: Tensor, boxes: Tensor, channels: int, **per_box: Tensor) -> None:
    if x.ndim != 4 or violated(x._shape[1] != channels):
        raise ValueError(f"x must be [N, {channels}, H, W], got {list(x._shape)}.")
    if boxes.ndim != 3 or shapes_differ(boxes._shape[::2], (x._shape[0], 4)):
        raise ValueError(f"gt_box must be [{x._shape[0]}, B, 4], got {list(boxes._shape)}.")
    for name, given in per_box.items():
        if shapes_differ(given._shape, boxes._shape[:2]):
            raise ValueError(f"{name} must be {list(boxes._shape[:2])}, got {list(given._shape)}.")


def _overlaps(
    head: Tensor, priors: Tensor, boxes: Tensor, real: Tensor, threshold: float, scale_x_y: float
) -> Tensor:
    """Whether the box that each anchor predicts in each cell overlaps a real one by `threshold`."""
    grid, centres, sizes = (*head._shape[:2], *head._shape[3:]), [], []
    for axis in (0, 1):
        shift = ops.sigmoid(head[:, :, axis]) * scale_x_y - (scale_x_y - 1) / 2
        centres.append((shift + positions(grid, 3 - axis)) / grid[3 - axis])
        sizes.append(ops.exp(head[:, :, 2 + axis]) * priors[:, axis, None, None])
    truths = ops.unbind(boxes[:, :, None, None, None], -1)
    iou = centred_iou_op(*(part[:, None] for part in (*centres, *sizes)), *truths)
    return ops.any((iou > threshold) & real[:, :, None, None, None], 1)


@public()
def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Return each image's loss for the head `x`, which has the `anchors` that `anchor_mask` picks.

    A box trains the anchor that fits it best, in the cell of its centre, with the weight
    `gt_score`. Boxes of no size are padding. Every other prediction is trained to be background,
    unless it overlaps a box by more than `ignore_thresh`. Only `x` gets a gradient.
    """
    mask = list(as_ints(anchor_mask, "each of anchor_mask"))
    if len(anchors) % 2 or not mask or not all(0 <= at < len(anchors) // 2 for at in mask):
        raise ValueError(
            f"anchor_mask must pick from the pairs of width and height in anchors, got {mask} and "
            f"{list(anchors)}."
        )
    if min(class_num, downsample_ratio, *anchors) <= 0:
        raise ValueError(
            f"class_num, downsample_ratio and anchors must be positive, got {class_num}, "
            f"{downsample_ratio} and {list(anchors)}."
        )
    score = ops.ones_like(gt_label) if gt_score is None else gt_score
    _check(x, gt_box, len(mask) * (5 + class_num), gt_label=gt_label, gt_score=score)
    (batch, _, height, width), wide = x._shape, dtypes.promote(x.dtype, dtypes.float32)
    head = with_shape(ops.cast(x, wide), (batch, len(mask), 5 + class_num, height, width))
    boxes, score = (ops.cast(detach(y), wide) for y in (gt_box, score))
    boxes = with_shape(boxes, (batch, boxes._shape[1], 4))
    real = ops.all(boxes[..., 2:] >= 1e-6, -1)
    boxes = ops.where(real[..., None], boxes, 0.5)
    labels = checked_ids_op(ops.where(real, gt_label, 0), count=class_num, what="gt_label")
    pixels = ops.to_tensor(list(anchors), wide) / downsample_ratio
    priors = ops.stack([pixels[::2] / width, pixels[1::2] / height], -1)

    # Which prediction answers for each box.
    fits = centred_iou_op(0, 0, *ops.unbind(priors, -1), 0, 0, *ops.split(boxes[..., 2:], 2, -1))
    best = ops.argmax(fits, -1)
    slots = ops.to_tensor([mask.index(at) if at in mask else -1 for at in range(len(anchors) // 2)])
    slot = slots[best]
    own, cells, shifts = real & (slot >= 0), [], []
    for axis, count in enumerate((width, height)):
        place = boxes[..., axis] * count
        cell = ops.cast(ops.floor(place), dtypes.int64) - ops.cast(place == count, dtypes.int64)
        what = "cell of a centre in gt_box, which holds shares of the image,"
        cells.append(checked_ids_op(cell, count=count, what=what))
        shifts.append(place - cells[-1])
    chosen = head[positions(own._shape, 0), ops.maximum(slot, 0), :, cells[1], cells[0]]

    centre = ops.sum(bce_with_logits_op(chosen[..., :2], ops.stack(shifts, -1), 1.0), -1)
    size = ops.sum(ops.abs(chosen[..., 2:4] - ops.log(boxes[..., 2:] / priors[best])), -1)
    smooth = min(1 / class_num, 1 / 40) if use_label_smooth else 0.0
    hot = ops.cast(labels[..., None] == ops.arange(class_num), wide)
    kind = ops.sum(bce_with_logits_op(chosen[..., 5:], hot * (1 - 2 * smooth) + smooth, 1.0), -1)
    per_box = ((centre + size) * (2 - boxes[..., 2] * boxes[..., 3]) + kind) * score

    # Objectness has a box's score, 0 for background or -1 to be ignored. Other boxes go to a spare.
    total, frozen = len(mask) * height * width, detach(head)
    ignored = _overlaps(frozen, priors[mask], boxes, real, ignore_thresh, scale_x_y)
    start = -ops.cast(with_shape(ignored, (batch, total)), wide)
    start = ops.concat([start, ops.zeros([batch, 1], wide)], 1)
    index = ops.where(own, (slot * height + cells[1]) * width + cells[0], total)
    target = scatter_along(start, index, score, 1, "assign")[:, :-1]
    logits, found = with_shape(head[:, :, 4], (batch, total)), target > 1e-5
    objectness = bce_with_logits_op(logits, ops.cast(found, wide), 1.0)
    objectness = ops.where(target > -0.5, objectness * ops.where(found, target, 1), 0)
    return ops.cast(ops.sum(ops.where(own, per_box, 0), 1) + ops.sum(objectness, 1), x.dtype)


# Paddle's op types.


@native(
    legacy="yolov3_loss",
    slots={"gt_box": "GTBox", "gt_label": "GTLabel", "gt_score": "GTScore"},
    results="Loss",
    spare=2,
)
def yolo_loss_native(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    gt_score: Tensor | None,
    anchors: Int32s,
    anchor_mask: Int32s,
    class_num: int = 1,
    ignore_thresh: float = 0.7,
    downsample_ratio: int = 32,
    use_label_smooth: bool = True,
    scale_x_y: float = 1.0,
) -> Tensor:
    head = anchors, anchor_mask, class_num, ignore_thresh, downsample_ratio
    return yolo_loss(x, gt_box, gt_label, *head, gt_score, use_label_smooth, scale_x_y=scale_x_y)
