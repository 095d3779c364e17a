"""The regions that two-stage detectors propose, and the levels of a pyramid that pool them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import int32, int64
from oarlock.ops.define import Array, Dim, Primitive, Spec, Tensor, native, public, violated
from oarlock.ops.define.checks import require_op
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.detection.nms import best_first, check_boxes, positions_where, suppress
from oarlock.ops.detection.roi import box_counts
from oarlock.ops.shape.reshape import with_shape

MOST_GROWTH = math.log(1000 / 16)  # of an anchor's side


class GenerateProposals(Primitive):
    runs_on_host = True

    def infer(self, scores: Spec, deltas: Spec, *rest: Spec, options: Any) -> tuple[Spec, ...]:
        if scores.ndim != 4 or violated(deltas.size != 4 * scores.size):
            raise ValueError(
                f"scores of [N, A, H, W] need deltas of [N, 4A, H, W], "
                f"got {list(scores.shape)} and {list(deltas.shape)}."
            )
        sizes, anchors, variances = rest
        if sizes.ndim != 2 or violated(sizes.shape[0] != scores.shape[0]):
            raise ValueError(f"img_size must be [{scores.shape[0]}, 2], got {list(sizes.shape)}.")
        wanted = [*scores.shape[2:], scores.shape[1], 4]
        for what, given in (("anchors", anchors), ("variances", variances)):
            if violated(given.size != math.prod(wanted)):
                raise ValueError(f"{what} must be {wanted}, got {list(given.shape)}.")
        count = Dim.fresh()
        boxes, kept = Spec((count, 4), scores.dtype), Spec((count, 1), scores.dtype)
        return boxes, kept, Spec(scores.shape[:1], int32)

    def kernel(self, *inputs: Array, options: Any, suppress: Any = suppress) -> tuple[Array, ...]:
        before, after, threshold, min_size, eta, pixel_offset = options
        priors, spreads = (x.reshape(-1, 4) for x in inputs[3:])
        extra, found = float(pixel_offset), []
        for own, deltas, size in zip(*inputs[:3]):
            own, deltas = own.transpose(1, 2, 0).ravel(), deltas.transpose(1, 2, 0).reshape(-1, 4)
            order = best_first(own, before or -1)
            prior, code = priors[order], deltas[order] * spreads[order]
            sides = prior[:, 2:] - prior[:, :2] + extra
            centre = prior[:, :2] + sides * (0.5 + code[:, :2])
            half = np.exp(np.minimum(code[:, 2:], MOST_GROWTH)) * sides / 2
            corners = np.c_[centre - half, centre + half - extra]
            boxes = np.maximum(np.minimum(corners, np.tile(size[1::-1] - extra, 2)), 0)
            rows: Any = np.c_[boxes, own[order]][
                (boxes[:, 2:] - boxes[:, :2] + extra >= max(min_size, 1)).all(1)
            ]
            if threshold > 0:
                kept = suppress(rows[:, :4], np.arange(len(rows)), threshold, extra, eta)
                rows = rows[kept[: after if after > 0 else None]]
            found.append(rows if len(rows) else np.zeros((1, 5)))  # as in Paddle, never none
        rows = np.concatenate([np.zeros((0, 5)), *found])
        return rows[:, :4], rows[:, 4:], np.array([*map(len, found)])


generate_proposals_op = GenerateProposals()


@public()
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Sort boxes into levels by size. Also return where each went, and each level's counts.

    `fpn_rois` is [K, 4]. A box whose side is `refer_scale` goes to `refer_level`, and one of twice
    that to the next.

    >>> boxes = paddle.to_tensor([[0.0, 0.0, 60.0, 60.0], [0.0, 0.0, 250.0, 250.0]])
    >>> levels, *_ = paddle.vision.ops.distribute_fpn_proposals(boxes, 2, 5, 4, 224)
    >>> [len(level) for level in levels]
    [1, 0, 1, 0]
    """
    fpn_rois = without_gradient(fpn_rois)
    check_boxes(Spec.of(fpn_rois._data))
    if not 0 <= max_level - min_level < 64:
        raise ValueError(f"the levels must be 1 to 64, got {min_level} to {max_level}.")
    with ops.no_grad():
        sides = fpn_rois[:, 2:] - fpn_rois[:, :2]
        areas = ops.where(ops.any(sides < 0, 1), 0, ops.prod(sides + float(pixel_offset), 1))
        levels = ops.floor(ops.log2(ops.sqrt(areas) / refer_scale + 1e-6) + refer_level)
        levels = ops.clip(levels, min_level, max_level)
    members = [positions_where(levels == level) for level in range(min_level, max_level + 1)]
    counts = None
    if rois_num is not None:
        fits = ops.sum(rois_num) == fpn_rois._shape[0]
        given = require_op(rois_num, fits, message="rois_num does not add up to the boxes.")
        ends = ops.unsqueeze(ops.cumsum(ops.cast(given, int64), 0), 1)
        starts = ends - ops.unsqueeze(ops.cast(given, int64), 1)
        counts = [ops.sum((starts <= own) & (own < ends), 1, int32) for own in members]
    restore = ops.cast(ops.unsqueeze(ops.argsort(ops.concat(members)), 1), int32)
    return [ops.gather(fpn_rois, own) for own in members], restore, counts


@public()
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Move the best anchors, then clip and thin them. Return boxes, scores and counts."""
    options = (pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset)
    boxes, kept, counts = generate_proposals_op(
        scores, bbox_deltas, img_size, anchors, variances, options=options
    )
    return boxes, kept, counts if return_rois_num else None


# Paddle's op types.


@native(
    legacy="generate_proposals_v2",
    slots={"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"},
    results=["RpnRois", "RpnRoiProbs", "RpnRoisNum"],
)
def generate_proposals_native(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_shape: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
) -> tuple[Tensor, Tensor, Tensor | None]:
    return generate_proposals(
        scores,
        bbox_deltas,
        im_shape,
        anchors,
        variances,
        pre_nms_top_n,
        post_nms_top_n,
        nms_thresh,
        min_size,
        eta,
        pixel_offset,
        return_rois_num=True,
    )


@native(results=["MultiFpnRois", "MultiLevelRoIsNum", "RestoreIndex"])
def distribute_fpn_proposals_native(
    fpn_rois: Tensor,
    rois_num: Tensor | None,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
) -> tuple[list[Tensor], list[Tensor] | None, Tensor]:
    levels, restore, counts = distribute_fpn_proposals(
        fpn_rois,
        min_level,
        max_level,
        refer_level,
        refer_scale,
        pixel_offset,
        box_counts(fpn_rois, rois_num),
    )
    return levels, counts, restore


@native(
    "generate_proposals_v1",
    pir=False,
    legacy="generate_proposals",
    slots={"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"},
    results=("RpnRois", "RpnRoiProbs", "RpnRoisNum"),
)
def generate_proposals_v1_native(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_info: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`min_size` is of the image before it was scaled by the last column of `im_info`.

    The later type knows no such scale, so boxes that are too small get NaN, which it drops.
    """
    if scores.ndim != 4 or im_info.ndim != 2 or violated(im_info._shape[1] != 3):
        raise ValueError(
            f"expected scores of [N, A, H, W] and im_info of [N, 3], got {list(scores._shape)} "
            f"and {list(im_info._shape)}."
        )
    batch, kinds, *grid = scores._shape
    deltas = ops.reshape(bbox_deltas, (batch, kinds, 4, *grid))
    prior, spread = (
        ops.transpose(ops.reshape(x, (1, *grid, kinds, 4)), [0, 3, 4, 1, 2])
        for x in (anchors, variances)
    )
    (low, high), (shift, growth) = ops.split(prior, 2, 2), ops.split(deltas * spread, 2, 2)
    sides, info = high - low + 1, with_shape(im_info, (batch, 1, 3, 1, 1))
    centre, half = (
        low + sides * (0.5 + shift),
        ops.exp(ops.minimum(growth, MOST_GROWTH)) * sides / 2,
    )
    last = ops.flip(info[:, :, :2], 2) - 1
    low, high = (ops.maximum(ops.minimum(x, last), 0) for x in (centre - half, centre + half - 1))
    small = ops.any((high - low) / info[:, :, 2:] + 1 < min_size, 2, keepdim=True)
    deltas = with_shape(ops.where(small, math.nan, deltas), bbox_deltas._shape)
    limits = pre_nms_top_n, post_nms_top_n, nms_thresh
    return generate_proposals_native(
        scores, deltas, im_info[:, :2], anchors, variances, *limits, min_size=1.0, eta=eta
    )


@native(
    slots={"multi_level_rois_num": "MultiLevelRoIsNum", "post_nms_topn": "post_nms_topN"},
    results=("FpnRois", "RoisNum"),
)
def collect_fpn_proposals_native(
    multi_level_rois: list[Tensor],
    multi_level_scores: list[Tensor],
    multi_level_rois_num: list[Tensor] | None,
    post_nms_topn: int,
) -> tuple[Tensor, Tensor | None]:
    """The best boxes of all levels, by image and then best first, and each image's count."""
    if post_nms_topn < 0:
        raise ValueError(f"post_nms_topn cannot be negative, got {post_nms_topn}.")
    with ops.no_grad():
        boxes = ops.concat(multi_level_rois)
        scores = ops.concat([*map(ops.flatten, multi_level_scores)])
        check_boxes(Spec.of(boxes._data))
        if violated(scores._shape[0] != boxes._shape[0]):
            raise ValueError(f"{boxes._shape[0]} boxes got {scores._shape[0]} scores.")
        best = ops.argsort(-scores, stable=True)[:post_nms_topn]
        if not multi_level_rois_num:
            return ops.gather(boxes, best), None
        images, owners = ops.arange(multi_level_rois_num[0]._shape[0]), []
        for own, counts in zip(multi_level_rois, multi_level_rois_num, strict=True):
            fits = ops.sum(counts) == own._shape[0]
            counts = require_op(
                counts, fits, message="a level's counts do not add up to its boxes."
            )
            owners.append(ops.repeat_interleave(images, counts))
        chosen = ops.gather(ops.concat(owners), best)
        by_image = ops.gather(best, ops.argsort(chosen, stable=True))
        return ops.gather(boxes, by_image), ops.sum(images[:, None] == chosen, 1, int32)
