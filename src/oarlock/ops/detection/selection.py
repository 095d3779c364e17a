"""Choosing among boxes. These read their inputs' values, so they run eagerly only."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Array, Tensor, array_of
from oarlock.ops.define import public


def _boxes(x: Tensor, rank: int = 2) -> Array:
    if x.ndim != rank or x._shape[-1] != 4:
        raise ValueError(f"boxes need {rank} axes with 4 numbers last, got shape {list(x._shape)}.")
    return array_of(x)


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
    corners = _boxes(boxes)
    for given in (scores, category_idxs):
        if given is not None and given._shape != (len(corners),):
            raise ValueError(
                f"{len(corners)} boxes need a score and category each, got {list(given._shape)}."
            )
    order = np.arange(len(corners)) if scores is None else _best_first(array_of(scores))
    groups = [order]
    if category_idxs is not None:
        if categories is None:
            raise ValueError("category_idxs needs the list of categories too.")
        groups = [order[array_of(category_idxs)[order] == int(category)] for category in categories]
    kept = [at for group in groups for at in _suppress(corners, group, iou_threshold)]
    return ops.to_tensor(order[np.isin(order, kept)][:top_k], "int64")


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
    everything, values = _boxes(bboxes, 3), array_of(scores)
    if values.ndim != 3 or values.shape[::2] != everything.shape[:2]:
        raise ValueError(
            f"boxes of {list(everything.shape)} need scores of [N, classes, M], "
            f"got {list(values.shape)}."
        )
    images = [np.zeros((0, 7))]
    for image, (boxes, classes) in enumerate(zip(everything, values)):
        found = [np.zeros((0, 7))]
        for label, own in enumerate(classes):
            order = _best_first(own, nms_top_k)
            if label == background_label or not len(order := order[own[order] > score_threshold]):
                continue
            overlap = np.tril(_overlap(boxes[order, None], boxes[order], float(not normalized)), -1)
            most = overlap.max(1)
            with np.errstate(all="ignore"):
                decay = (
                    np.exp((most**2 - overlap**2) * gaussian_sigma)
                    if use_gaussian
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
        images.append(rows[_best_first(rows[:, 1], keep_top_k)])
    rows, counts = np.concatenate(images), [*map(len, images[1:])]
    return (
        ops.to_tensor(rows[:, :6], bboxes.dtype),
        ops.to_tensor(counts, "int32") if return_rois_num else None,
        ops.to_tensor(rows[:, 6:], "int32") if return_index else None,
    )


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
    sides = np.sqrt(_areas(_boxes(fpn_rois), float(pixel_offset)))
    levels = np.floor(np.log2(sides / refer_scale + 1e-6) + refer_level).clip(min_level, max_level)
    members = [np.flatnonzero(levels == level) for level in range(min_level, max_level + 1)]
    counts = None
    if rois_num is not None:
        given = array_of(rois_num)
        if given.sum() != len(levels):
            raise ValueError(f"rois_num {given.tolist()} does not add up to {len(levels)} boxes.")
        owners = np.repeat(np.arange(len(given)), given)
        counts = [
            ops.to_tensor(np.bincount(owners[own], minlength=len(given)), "int32")
            for own in members
        ]
    restore = ops.to_tensor(np.argsort(np.concatenate(members))[:, None], "int32")
    return [ops.gather(fpn_rois, ops.to_tensor(own)) for own in members], restore, counts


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
    priors, spreads = (array_of(x).reshape(-1, 4) for x in (anchors, variances))
    if scores.ndim != 4 or math.prod(bbox_deltas._shape) != 4 * math.prod(scores._shape):
        raise ValueError(
            f"scores of [N, A, H, W] need deltas of [N, 4A, H, W], "
            f"got {list(scores._shape)} and {list(bbox_deltas._shape)}."
        )
    extra, found = float(pixel_offset), []
    for own, deltas, size in zip(*map(array_of, (scores, bbox_deltas, img_size)), strict=True):
        own, deltas = own.transpose(1, 2, 0).ravel(), deltas.transpose(1, 2, 0).reshape(-1, 4)
        order = _best_first(own, pre_nms_top_n or -1)
        prior, code = priors[order], deltas[order] * spreads[order]
        sides = prior[:, 2:] - prior[:, :2] + extra
        centre = prior[:, :2] + sides * (0.5 + code[:, :2])
        half = np.exp(np.minimum(code[:, 2:], math.log(1000 / 16))) * sides / 2
        boxes = np.maximum(
            np.minimum(
                np.c_[centre - half, centre + half - extra], np.tile(size[1::-1] - extra, 2)
            ),
            0,
        )
        rows: Any = np.c_[boxes, own[order]][
            (boxes[:, 2:] - boxes[:, :2] + extra >= max(min_size, 1)).all(1)
        ]
        if nms_thresh > 0:
            kept = _suppress(rows[:, :4], np.arange(len(rows)), nms_thresh, extra, eta)
            rows = rows[kept[: post_nms_top_n if post_nms_top_n > 0 else None]]
        found.append(rows if len(rows) else np.zeros((1, 5)))  # as in Paddle, never none
    rows = np.concatenate(found)
    counts = ops.to_tensor([*map(len, found)], "int32") if return_rois_num else None
    return (
        ops.to_tensor(rows[:, :4], scores.dtype),
        ops.to_tensor(rows[:, 4:], scores.dtype),
        counts,
    )
