"""Non-maximum suppression of float32 boxes. Each box meets the earlier ones a vector at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.fusion import largest, smallest
from oarlock.codegen.language import (
    F32,
    F64,
    I64,
    Span,
    Value,
    fold,
    loop,
    minimum,
    pointer,
    select,
    spans,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel
from oarlock.cpu.selection import tuned
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.detection.nms import matrix_nms_op, multiclass_nms_op, nms_op
from oarlock.ops.detection.proposals import generate_proposals_op

FLOATS = pointer(F32)


def _area(box: Sequence[Value], extra: Value) -> Value:
    width, height = box[2] - box[0], box[3] - box[1]
    return select((width < 0.0) | (height < 0.0), 0.0, (width + extra) * (height + extra))


def _corners(boxes: ArrayArgument, at: Any) -> list[Value]:
    return [(boxes + side * boxes.size(1))[at] for side in range(4)]


def _overlaps(
    boxes: ArrayArgument, box: Sequence[Value], count: Value, extra: Value
) -> Iterator[tuple[Span, Value]]:
    """Those of a box with the first `count` of [4, boxes]."""
    area = _area(box, extra)
    for span in spans(count, target.host().lanes(4)):
        others = _corners(boxes, span)
        inner = (largest, largest, smallest, smallest)
        shared = _area([pick(a, b) for pick, a, b in zip(inner, others, box)], extra)
        ratio = shared / select(shared > 0.0, _area(others, extra) + area - shared, 1.0)
        yield span, span.fill(ratio, 0.0)


@kernel
def mark_kept() -> None:
    """It moves each box that is kept to the front of `boxes`."""
    marks, boxes, limit, extra, eta = arguments(pointer(I64), FLOATS, F64, F32, F64)
    count, threshold = var(0), var(limit)
    for at in loop(boxes.size(1)):
        box, worst = _corners(boxes, at), var(0.0, F32.vector(target.host().lanes(4)))
        for _, overlap in _overlaps(boxes, box, count.read(), extra):
            worst.set(largest(overlap, worst.read()))
        is_kept = (fold(worst.read(), largest).to(F64) <= threshold) | (count == 0)
        marks[at] = select(is_kept, 1, 0)
        with when(is_kept):
            for side, corner in enumerate(box):
                boxes[side * boxes.size(1) + count] = corner
            count += 1
            threshold.set(threshold * select((eta < 1.0) & (threshold > 0.5), eta, 1.0))


def _by_side(boxes: Array, order: Array) -> Array:
    return boxes[order].T.astype(np.float32, order="C")


def suppress(
    boxes: Array, order: Array, threshold: float, extra: float = 0, eta: float = 1
) -> Array:
    marks = np.empty(len(order), np.int64)
    mark_kept()(marks, _by_side(boxes, order), float(threshold), float(extra), float(eta))
    return order[marks != 0]


@kernel
def least_decays(gaussian: bool) -> None:
    """Their logarithms, for a Gaussian. `most` gets each box's worst overlap with a better one."""
    out, most, boxes, extra, sigma = arguments(FLOATS, FLOATS, FLOATS, F32, F32)
    vector, neutral = F32.vector(target.host().lanes(4)), 0.0 if gaussian else 1.0
    for at in loop(boxes.size(1)):
        worst, least = var(0.0, vector), var(neutral, vector)
        for span, overlap in _overlaps(boxes, _corners(boxes, at), at, extra):
            worst.set(largest(overlap, worst.read()))
            theirs = most[span]
            if gaussian:
                decay = (theirs * theirs - overlap * overlap) * sigma
            else:
                decay = (1.0 - overlap) / (1.0 - theirs)
            least.set(minimum(span.fill(decay, math.inf), least))  # which passes over a NaN
        most[at], out[at] = fold(worst.read(), largest), fold(least.read(), minimum)


def decays(boxes: Array, order: Array, extra: float, sigma: float | None) -> Array:
    (out, most), gaussian = np.empty((2, len(order)), np.float32), sigma is not None
    least_decays(gaussian)(out, most, _by_side(boxes, order), extra, float(sigma or 0))
    return np.exp(out) if gaussian else out


def _attach(op: Primitive, **parts: Any) -> None:
    """The op's own kernel does the rest."""

    @tuned(op)
    def with_parts(*specs: ArraySpec, **attrs: Any) -> Kernel | None:
        kinds = {specs[0].dtype, *(x.dtype for x in specs if x.dtype.is_inexact)}
        if kinds != {dtypes.float32}:
            return None
        return op.reference(specs, attrs | parts, op.infer(*specs, **attrs))


for _op in (nms_op, multiclass_nms_op, generate_proposals_op):
    _attach(_op, suppress=suppress)
_attach(matrix_nms_op, decays=decays)
