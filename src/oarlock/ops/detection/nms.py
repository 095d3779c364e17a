"""Choosing among boxes. How many are kept is not known until a graph runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import int32, int64
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    Array,
    Dim,
    Primitive,
    Spec,
    Tensor,
    native,
    public,
    truncated,
    violated,
)
from oarlock.ops.detection.roi import box_counts

PAIRS = 1 << 18  # of boxes, whose overlaps are held at once


def check_boxes(x: Spec, rank: int = 2) -> None:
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


def best_first(scores: Array, limit: int = -1) -> Array:
    return np.argsort(-scores, kind="stable")[: limit if limit >= 0 else None]


def suppress(
    boxes: Array, order: Array, threshold: float, extra: float = 0, eta: float = 1
) -> Array:
    kept: list[int] = []
    worst = np.zeros(len(order))  # each candidate's largest overlap with a kept box
    while len(order):
        if worst[0] <= threshold or not kept:
            kept.append(order[0])
            worst = np.maximum(worst, _overlap(boxes[order[0]], boxes[order], extra))
            threshold *= eta if eta < 1 and threshold > 0.5 else 1
        alive = np.flatnonzero(worst[1:] <= threshold) + 1
        order, worst = order[alive], worst[alive]
    return np.array(kept, np.int64)


def decays(boxes: Array, order: Array, extra: float, sigma: float | None) -> Array:
    """Matrix NMS's factor for each score. With a `sigma`, they are Gaussian."""
    ranked = boxes[order]
    most, factors = np.zeros((2, len(order)), boxes.dtype)
    for start in range(0, len(order), step := max(PAIRS // len(order), 1)):
        rows = slice(start, end := min(start + step, len(order)))
        is_better = np.tri(end - start, end, start - 1, dtype=bool)
        overlap = np.where(is_better, _overlap(ranked[rows, None], ranked[:end], extra), 0)
        most[rows] = overlap.max(1)
        if sigma is None:
            decay = (1 - overlap) / (1 - most[:end])
        else:
            decay = np.exp((most[:end] ** 2 - overlap**2) * sigma)
        factors[rows] = np.fmin.reduce(decay, 1, initial=1, where=is_better)
    return factors


class Nms(Primitive):
    """The positions of the boxes that overlap no earlier kept one by too much."""

    runs_on_host = True

    def infer(self, boxes: Spec, *, threshold: float) -> Spec:
        check_boxes(boxes)
        return Spec((Dim.fresh(),), int64)

    def kernel(self, boxes: Array, *, threshold: float, suppress: Any = suppress) -> Array:
        return suppress(boxes, np.arange(len(boxes)), threshold)


def _detections(boxes: Spec, images: Any) -> tuple[Spec, ...]:
    """Rows of (class, score, box), where each box came from, and the count for each image."""
    count = Dim.fresh()
    return Spec((count, 6), boxes.dtype), Spec((count, 1), int32), Spec((images,), int32)


def _check_scores(boxes: Spec, scores: Spec) -> None:
    check_boxes(boxes, 3)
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

    def kernel(
        self, everything: Array, values: Array, *, options: Any, decays: Any = decays
    ) -> tuple[Array, ...]:
        least, before, after, post_threshold, gaussian, sigma, background, normalized = options
        images = []
        for image, (boxes, classes) in enumerate(zip(everything, values)):
            found = [np.zeros((0, 7))]
            for label, own in enumerate(classes):
                order = best_first(own, before)
                if label == background or not len(order := order[own[order] > least]):
                    continue
                factors = decays(boxes, order, float(not normalized), sigma if gaussian else None)
                lowered = own[order] * factors
                rows = np.c_[
                    np.full(len(order), label), lowered, boxes[order], order + image * len(boxes)
                ]
                found.append(rows[lowered > post_threshold])
            rows = np.concatenate(found)
            images.append(rows[best_first(rows[:, 1], after)])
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

    def kernel(
        self, boxes: Array, scores: Array, *counts: Array, options: Any, suppress: Any = suppress
    ) -> Any:
        least, before, after, threshold, normalized, eta, background = options
        places = np.arange(math.prod(boxes.shape[:2])).reshape(boxes.shape[:2])
        if counts:  # each of the three is then [classes, boxes of one image, ...]
            if (counts[0] < 0).any() or counts[0].sum() > len(boxes):
                raise ValueError(
                    f"rois_num must share out at most {len(boxes)} boxes, got {counts[0].tolist()}."
                )
            ends = np.cumsum(counts[0])  # as in Paddle, boxes after the last are left out
            parts = [np.split(x.swapaxes(0, 1), ends, 1)[:-1] for x in (boxes, scores, places)]
        else:
            shared = [np.broadcast_to(boxes[:, None], (*scores.shape, 4)), scores]
            parts = [*map(list, shared), list(np.broadcast_to(places[:, None], scores.shape))]
        images = []
        for image in zip(*parts):
            found = [np.zeros((0, 7))]
            for label, (corners, own, place) in enumerate(zip(*image)):
                order = np.flatnonzero(own > least)
                if label != background and len(order):
                    order = order[best_first(own[order], before)]
                    kept = suppress(corners, order, threshold, float(not normalized), eta)
                    kept = np.sort(kept) if counts else kept
                    labels = np.full(len(kept), label)
                    found.append(np.c_[labels, own[kept], corners[kept], place[kept]])
            rows = np.concatenate(found)
            images.append(rows[np.sort(best_first(rows[:, 1], after))])
        return _joined(images)


nms_op, matrix_nms_op, multiclass_nms_op = Nms(), MatrixNms(), MulticlassNms()


def positions_where(mask: Tensor) -> Tensor:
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
    check_boxes(Spec.of(boxes._data))
    if top_k is not None and violated(top_k < 0):
        raise ValueError(f"top_k cannot be negative, got {top_k}. Pass None to keep all.")
    count, threshold = boxes._shape[0], float(iou_threshold)
    if category_idxs is not None and category_idxs.ndim == 2:
        category_idxs = ops.squeeze(category_idxs, 1)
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
        groups = [
            positions_where(labels == category) for category in dict.fromkeys(map(int, categories))
        ]
        found = [ops.gather(g, nms_op(ops.gather(ranked, g), threshold=threshold)) for g in groups]
        kept = ops.sort(ops.concat(found)) if found else order[:0]
    return ops.gather(order, kept[: truncated(top_k)])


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


# Paddle's op types.


@native(
    slots={"x": "Boxes", "threshold": "iou_threshold"}, results="KeepBoxesIdxs", stands_for=nms_op
)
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
) -> tuple[Tensor, Tensor, Tensor]:
    limits = score_threshold, nms_top_k, keep_top_k, post_threshold
    options = *limits, use_gaussian, gaussian_sigma, background_label, normalized
    return matrix_nms_op(bboxes, scores, options=options)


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
