"""Rules for the ops of object detection."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.writer import RULES, pir, rule
from oarlock.ops.define.native import Native
from oarlock.ops.detection.nms import (
    matrix_nms_native,
    matrix_nms_op,
    multiclass_nms3_native,
    multiclass_nms_op,
)
from oarlock.ops.detection.proposals import generate_proposals_native, generate_proposals_op
from oarlock.ops.detection.roi import (
    psroi_pool_native,
    roi_align_native,
    roi_align_op,
    roi_pool_indices_op,
    roi_pool_native,
)
from oarlock.ops.shape.reshape import with_shape


@rule(roi_align_op)
def _roi_align(out: Spec, x: Tensor, boxes: Tensor, counts: Tensor, *, bins: Any, how: Any) -> Any:
    given = ops.cast(boxes, x.dtype), ops.cast(counts, dtypes.int32)
    attrs = {"pooled_height": bins[0], "pooled_width": bins[1], "spatial_scale": how[0]}
    if len(how) == 3:
        return pir(roi_align_native, x, *given, sampling_ratio=how[1], aligned=how[2], **attrs)
    repeated = ops.repeat_interleave(x, bins[0] * bins[1], 1)  # each bin reads its own channel
    return pir(psroi_pool_native, repeated, *given, output_channels=x._shape[1], **attrs)


@rule(roi_pool_indices_op)
def _roi_pool_indices(out: Spec, x: Tensor, boxes: Tensor, counts: Tensor, **attrs: Any) -> Tensor:
    """PIR's op gives each maximum's place in its own map."""
    counts, (height, width) = ops.cast(counts, dtypes.int32), attrs["bins"]
    options = {"pooled_height": height, "pooled_width": width, "spatial_scale": attrs["scale"]}
    _, places = pir(roi_pool_native, x, ops.cast(boxes, x.dtype), counts, **options)
    maps = ops.repeat_interleave(ops.arange(x._shape[0]), counts)
    maps = with_shape(maps, (out.shape[0], 1)) * x._shape[1] + ops.arange(x._shape[1])
    starts = ops.unsqueeze(maps, [2, 3]) * math.prod(x._shape[2:])
    return ops.where(places < 0, -1, places + starts)


def _selection(op: Native[..., Any], out: Any, *inputs: Tensor, options: Sequence[Any]) -> Any:
    """For an op whose `options` are the declaration's attributes, in order."""
    return pir(op, *inputs, **dict(zip([p.name for p in op.pir_attributes], options)))


RULES.update(
    {
        matrix_nms_op: functools.partial(_selection, matrix_nms_native),
        multiclass_nms_op: functools.partial(_selection, multiclass_nms3_native),
        generate_proposals_op: functools.partial(_selection, generate_proposals_native),
    }
)
