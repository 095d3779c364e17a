"""The op types of object detection. See `op_table.py` for the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.detection import boxes, deformable, nms, roi
from oarlock.ops.index.getitem import take_slices

Numbers = Sequence[Any]


def _counts(rois: Tensor, counts: Tensor | None) -> Tensor:
    """Without counts, there is one image."""
    return ops.to_tensor([rois._shape[0]], "int32") if counts is None else counts


def roi_align(x: Tensor, rois: Tensor, counts: Any, height: int, width: int, *rest: Any) -> Tensor:
    return roi.roi_align(x, rois, _counts(rois, counts), (height, width), *rest)


def roi_pool(x: Tensor, rois: Tensor, counts: Any, height: int, width: int, scale: float) -> Any:
    given = x, rois, _counts(rois, counts)
    places = roi.roi_pool_indices_op(*given, bins=(height, width), scale=float(scale))
    maxima = ops.where(places < 0, 0, take_slices(ops.flatten(x), places, 0))
    return maxima, ops.where(places < 0, -1, places % (x._shape[2] * x._shape[3]))


def psroi_pool(
    x: Tensor, rois: Tensor, counts: Any, height: int, width: int, scale: float
) -> Tensor:
    return roi.psroi_pool(x, rois, _counts(rois, counts), (height, width), scale)


def deformable_conv(x: Tensor, offset: Tensor, weight: Tensor, mask: Any, *geometry: Any) -> Tensor:
    return deformable.deform_conv2d(x, offset, weight, None, *geometry, mask=mask)  # type: ignore[misc]


def box_coder(
    priors: Tensor, spread: Any, targets: Tensor, code: str, normal: bool, axis: int, fixed: Numbers
) -> Tensor:
    spread = (fixed or None) if spread is None else spread
    return boxes.box_coder(priors, spread, targets, code, normal, axis)


def prior_box(x: Tensor, image: Tensor, *attributes: Any) -> Any:
    *first, step_w, step_h, offset, order = attributes
    given: list[Any] = [*first, (step_w, step_h), offset, order]
    return boxes.prior_box(x, image, *given)


def yolo_box(x: Tensor, sizes: Tensor, *attributes: Any) -> Any:
    given: list[Any] = [*attributes[:5], None, *attributes[5:]]  # the name comes in between
    return boxes.yolo_box(x, sizes, *given)


def matrix_nms(
    bboxes: Tensor, scores: Tensor, least: float, before: int, after: int, post: float, *rest: Any
) -> Any:
    given: list[Any] = [least, post, before, after, *rest, True]
    rows, counts, index = nms.matrix_nms(bboxes, scores, *given)
    return rows, index, counts


def multiclass_nms3(bboxes: Tensor, scores: Tensor, counts: Any, *attributes: Any) -> Any:
    given = [_counts(bboxes, counts)] if scores.ndim == 2 else []
    return nms.multiclass_nms_op(bboxes, scores, *given, options=attributes)


def generate_proposals(*arguments: Any) -> Any:
    return nms.generate_proposals(*arguments, return_rois_num=True)  # type: ignore[misc]


def distribute_fpn_proposals(rois: Tensor, counts: Any, *attributes: Any) -> Any:
    given: list[Any] = [*attributes, _counts(rois, counts)]
    levels, restore, level_counts = nms.distribute_fpn_proposals(rois, *given)
    return levels, level_counts, restore
