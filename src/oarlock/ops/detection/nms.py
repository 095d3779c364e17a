"""Choosing among boxes. How many are kept is not known until a graph runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import int32, int64
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Array, Dim, Primitive, Spec, Tensor, native, public, violated
from oarlock.ops.define.checks import require_op
from oarlock.ops.detection.roi import box_counts


def _check_boxes(x: Spec, rank: int = 2) -> None:
    if x.ndim != rank or violated(x.shape[-1] != 4):
        raise ValueError(f"boxes need {rank} axes with 4 numbers last, got shape {list(x.shape)}.")


def _areas(boxes: Array, extra: float) -> Array:
    sides = boxes[..., 2:] - boxes[..., :2]
    return np.where((sides < 0).any(-1), 0, (sides + extra).prod(-1))


def _overlap(a: Array, b: Array, extra: float) -> Array:
    """Intersection over union, where the boxes broadcast."""
    common = np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]], -1)
    shared = _areas(common, extra)
    return shared / np.where(shared > 0, _areas(a, extra) + _areas(b, extra) - shared, 1)


def _best_first(scores: Array, limit: int = -1) -> Array:
    return np.argsort(-scores, kind="stable")[: limit if limit >= 0 else None]


def _suppress(
    boxes: Array, order: Array, threshold: float, extra: float = 0, eta: float = 1
) -> Array:
    kept, worst = [], np.zeros(len(order))  # each candidate's largest overlap with a kept box
    while len(order):
        if worst[0] <= threshold:
            kept.append(order[0])
            worst = np.maximum(worst, _overlap(boxes[order[0]], boxes[order], extra))
            threshold *= eta if eta < 1 and threshold > 0.5 else 1
        alive = np.flatnonzero(worst[1:] <= threshold) + 1
        order, worst = order[alive], worst[alive]
    return np.array(kept, np.int64)


class Nms(Primitive):
    """The positions of the boxes that overlap no earlier kept one by too much."""

    runs_on_host = True

    def infer(self, boxes: Spec, *, threshold: float) -> Spec:
        _check_boxes(boxes)
        return Spec((Dim.fresh(),), int64)

    def kernel(self, boxes: Array, *, threshold: float) -> Array:
        return _suppress(boxes, np.arange(len(boxes)), threshold)


def _detections(boxes: Spec, images: Any) -> tuple[Spec, ...]:
    """Rows of (class, score, box), where each box came from, and the count for each image."""
    count = Dim.fresh()
    return Spec((count, 6), boxes.dtype), Spec((count, 1), int32), Spec((images,), int32)


def _check_scores(boxes: Spec, scores: Spec) -> None:
    _check_boxes(boxes, 3)
    if scores.ndim != 3 or shapes_differ(scores.shape[::2], boxes.shape[:2]):
        raise ValueError(
            f"boxes of {list(boxes.shape)} need scores of [N, classes, M], "
            f"got {list(scores.shape)}."
        )


def _joined(images: list[Array]) -> tuple[Array, ...]:
    rows = np.concatenate([np.zeros((0, 7)), *images])
    return rows[:, :6], rows[:, 6:], np.array([*map(len, images)])


class MatrixNms(Primitive):
    runs_on_host = True

    def infer(self, boxes: Spec, scores: Spec, *, options: Any) -> tuple[Spec, ...]:
        _check_scores(boxes, scores)
        return _detections(boxes, boxes.shape[0])

    def kernel(self, everything: Array, values: Array, *, options: Any) -> tuple[Array, ...]:
        least, before, after, post_threshold, gaussian, sigma, background, normalized = options
        images = []
        for image, (boxes, classes) in enumerate(zip(everything, values)):
            found = [np.zeros((0, 7))]
            for label, own in enumerate(classes):
                order = _best_first(own, before)
                if label == background or not len(order := order[own[order] > least]):
                    continue
                pairs = _overlap(boxes[order, None], boxes[order], float(not normalized))
                overlap = np.tril(pairs, -1)
                most = overlap.max(1)
                decay = (
                    np.exp((most**2 - overlap**2) * sigma)
                    if gaussian
                    else (1 - overlap) / (1 - most)
                )
                lowered = own[order] * np.fmin.reduce(
                    decay, 1, initial=1, where=np.tri(len(order), k=-1, dtype=bool)
                )
                rows = np.c_[
                    np.full(len(order), label), lowered, boxes[order], order + image * len(boxes)
                ]
                found.append(rows[lowered > post_threshold])
            rows = np.concatenate(found)
            images.append(rows[_best_first(rows[:, 1], after)])
        return _joined(images)


class MulticlassNms(Primitive):
    """`Nms` for each class, as exported detectors end. Rows come by class, then best first.

    With `counts` of boxes by image, the boxes are [M, classes, 4] and the scores [M, classes].
    """

    runs_on_host = True

    def infer(self, boxes: Spec, scores: Spec, *counts: Spec, options: Any) -> tuple[Spec, ...]:
        if not counts:
            _check_scores(boxes, scores)
        elif shapes_differ(boxes.shape, (*scores.shape, 4)):
            raise ValueError(f"scores of {list(scores.shape)} do not fit {list(boxes.shape)}.")
        return _detections(boxes, (counts or [boxes])[0].shape[0])

    def kernel(self, boxes: Array, scores: Array, *counts: Array, options: Any) -> Any:
        least, before, after, threshold, normalized, eta, background = options
        places = np.arange(math.prod(boxes.shape[:2])).reshape(boxes.shape[:2])
        if counts:  # each of the three is then [classes, boxes of one image, ...]
            cuts = np.cumsum(counts[0])[:-1]
            parts = [np.split(x.swapaxes(0, 1), cuts, 1) for x in (boxes, scores, places)]
        else:
            shared = [np.broadcast_to(boxes[:, None], (*scores.shape, 4)), scores]
            parts = [*map(list, shared), list(np.broadcast_to(places[:, None], scores.shape))]
        images = []
        for image in zip(*parts):
            found = [np.zeros((0, 7))]
            for label, (corners, own, place) in enumerate(zip(*image)):
                order = np.flatnonzero(own > least)
                if label != background and len(order):
                    order = order[_best_first(own[order], before)]
                    kept = _suppress(corners, order, threshold, float(not normalized), eta)
                    kept = np.sort(kept) if counts else kept
                    labels = np.full(len(kept), label)
                    found.append(np.c_[labels, own[kept], corners[kept], place[kept]])
            rows = np.concatenate(found)
            images.append(rows[np.sort(_best_first(rows[:, 1], after))])
        return _joined(images)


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

    def kernel(self, *inputs: Array, options: Any) -> tuple[Array, ...]:
        before, after, threshold, min_size, eta, pixel_offset = options
        priors, spreads = (x.reshape(-1, 4) for x in inputs[3:])
        extra, found = float(pixel_offset), []
        for own, deltas, size in zip(*inputs[:3]):
            own, deltas = own.transpose(1, 2, 0).ravel(), deltas.transpose(1, 2, 0).reshape(-1, 4)
            order = _best_first(own, before or -1)
            prior, code = priors[order], deltas[order] * spreads[order]
            sides = prior[:, 2:] - prior[:, :2] + extra
            centre = prior[:, :2] + sides * (0.5 + code[:, :2])
            half = np.exp(np.minimum(code[:, 2:], math.log(1000 / 16))) * sides / 2
            corners = np.c_[centre - half, centre + half - extra]
            boxes = np.maximum(np.minimum(corners, np.tile(size[1::-1] - extra, 2)), 0)
            rows: Any = np.c_[boxes, own[order]][
                (boxes[:, 2:] - boxes[:, :2] + extra >= max(min_size, 1)).all(1)
            ]
            if threshold > 0:
                kept = _suppress(rows[:, :4], np.arange(len(rows)), threshold, extra, eta)
                rows = rows[kept[: after if after > 0 else None]]
            found.append(rows if len(rows) else np.zeros((1, 5)))  # as in Paddle, never none
        rows = np.concatenate([np.zeros((0, 5)), *found])
        return rows[:, :4], rows[:, 4:], np.array([*map(len, found)])


nms_op, matrix_nms_op, multiclass_nms_op = Nms(), MatrixNms(), MulticlassNms()
generate_proposals_op = GenerateProposals()


def _where(mask: Tensor) -> Tensor:
    return ops.flatten(ops.nonzero(mask))


@public()
def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """Return the boxes, best first, that overlap no better one of their category by too much."""
    _check_boxes(Spec.of(boxes._data))
    if top_k is not None and violated(top_k < 0):
        raise ValueError(f"top_k cannot be negative, got {top_k}. Pass None to keep all.")
    count, threshold = boxes._shape[0], float(iou_threshold)
    for given in (scores, category_idxs):
        if given is not None and shapes_differ(given._shape, (count,)):
            raise ValueError(
                f"{count} boxes need a score and category each, got {list(given._shape)}."
            )
    order = ops.arange(count) if scores is None else ops.argsort(-scores, stable=True)
    ranked = ops.gather(boxes, order)
    if category_idxs is None:
        kept = nms_op(ranked, threshold=threshold)
    elif categories is None:
        raise ValueError("category_idxs needs the list of categories too.")
    else:
        labels = ops.gather(category_idxs, order)
        groups = [_where(labels == category) for category in dict.fromkeys(map(int, categories))]
        found = [ops.gather(g, nms_op(ops.gather(ranked, g), threshold=threshold)) for g in groups]
        kept = ops.sort(ops.concat(found)) if found else order[:0]
    return ops.gather(order, kept[:top_k])


@public()
def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower scores by overlap. Return rows of (class, score, box), their counts and indices."""
    options = (score_threshold, nms_top_k, keep_top_k, post_threshold, use_gaussian, gaussian_sigma)
    rows, index, counts = matrix_nms_op(
        bboxes, scores, options=(*options, background_label, normalized)
    )
    return rows, counts if return_rois_num else None, index if return_index else None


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
    """Sort boxes into levels by size. Also return where each went, and each level's counts."""
    _check_boxes(Spec.of(fpn_rois._data))
    if not 0 <= max_level - min_level < 64:
        raise ValueError(f"the levels must be 1 to 64, got {min_level} to {max_level}.")
    with ops.no_grad():
        sides = fpn_rois[:, 2:] - fpn_rois[:, :2]
        areas = ops.where(ops.any(sides < 0, 1), 0, ops.prod(sides + float(pixel_offset), 1))
        levels = ops.floor(ops.log2(ops.sqrt(areas) / refer_scale + 1e-6) + refer_level)
        levels = ops.clip(levels, min_level, max_level)
    members = [_where(levels == level) for level in range(min_level, max_level + 1)]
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


@native(slots={"x": "Boxes", "threshold": "iou_threshold"}, results="KeepBoxesIdxs", saves=nms_op)
def nms_native(x: Tensor, threshold: float = 1.0) -> Tensor:
    return nms(x, threshold)


@native(slots={"bboxes": "BBoxes"}, results=["Out", "Index", "RoisNum"])
def matrix_nms_native(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    rows, counts, index = matrix_nms(
        bboxes,
        scores,
        score_threshold,
        post_threshold,
        nms_top_k,
        keep_top_k,
        use_gaussian,
        gaussian_sigma,
        background_label,
        normalized,
        True,
    )
    return rows, index, counts


@native(
    legacy=("multiclass_nms3", "multiclass_nms2", "multiclass_nms"),
    slots={"bboxes": "BBoxes"},
    results=["Out", "Index", "NmsRoisNum"],
)
def multiclass_nms3_native(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> tuple[Tensor, Tensor, Tensor | None]:
    given = [box_counts(bboxes, rois_num)] if scores.ndim == 2 else []
    options = (
        score_threshold,
        nms_top_k,
        keep_top_k,
        nms_threshold,
        normalized,
        nms_eta,
        background_label,
    )
    return multiclass_nms_op(bboxes, scores, *given, options=options)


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
