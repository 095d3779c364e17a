"""Accuracy, and the area under the ROC curve."""

from __future__ import annotations

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import Tensor, native, violated
from oarlock.ops.shape.reshape import with_shape


def label_hits(best: Tensor, label: Tensor) -> Tensor:
    """1 where one of the best classes is the label, and otherwise 0."""
    return ops.cast(best == ops.cast(label, best.dtype), dtypes.float32)


def hit_rate(hits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The share of rows that have a hit, their number, and the number of all rows."""
    right = ops.max(hits, -1)
    correct, total = (ops.sum(x, dtype="int32") for x in (right, ops.ones_like(right)))
    return ops.where(total > 0, ops.mean(right), 0), correct, total


def score_counts(
    scores: Tensor, label: Tensor, num_thresholds: int, ins_tag_weight: Tensor | None
) -> list[Tensor]:
    """For positives and then negatives, a row that counts them by the last column of `scores`.

    A batch whose `ins_tag_weight` starts with 0 is not counted.
    """
    label = ops.flatten(label)
    if scores.ndim != 2 or violated(scores._shape[0] != label._shape[0]):
        raise ValueError(
            f"{label._shape[0]} labels need a row of scores each, got {list(scores._shape)}."
        )
    bins = ops.cast(ops.clip(scores[:, -1], 0, 1) * num_thresholds, dtypes.int64)
    empty, positive = ops.zeros([num_thresholds + 1], "int64"), ops.cast(label != 0, "int64")
    counts = [ops.index_add(empty, bins, 0, own)[None] for own in (positive, 1 - positive)]
    if ins_tag_weight is None:
        return counts
    return [x * ops.cast(ops.flatten(ins_tag_weight)[0] != 0, "int64") for x in counts]


def roc_area(positive: Tensor, negative: Tensor) -> Tensor:
    """From any number of such rows."""
    positive, negative = (ops.sum(ops.cast(x, "float64"), 0) for x in (positive, negative))
    pairs = ops.sum(positive * (ops.cumsum(negative) - negative / 2))
    return pairs / ops.clip(ops.sum(positive) * ops.sum(negative), min=1)


# Paddle's op types.


@native(slots={"x": "Out"}, results=("Accuracy", "Correct", "Total"))
def accuracy_native(x: Tensor, indices: Tensor, label: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`x` and `indices` are the results of `topk`."""
    if indices.ndim != 2 or violated(ops.flatten(label)._shape[0] != indices._shape[0]):
        raise ValueError(
            f"expected a row of classes for each label, got {list(indices._shape)} and "
            f"{list(label._shape)}."
        )
    return hit_rate(label_hits(indices, with_shape(label, (indices._shape[0], 1))))


def _counted(state: Tensor, batch: Tensor, slide_steps: int) -> tuple[Tensor, Tensor]:
    """The counts so far, and the next state.

    The state of a window is a ring of its batches' counts, their sum, and the number of batches.
    """
    size, flat = batch._shape[1], ops.flatten(state)
    if violated(flat._shape[0] != (needed := (slide_steps + 1) * size + bool(slide_steps))):
        raise ValueError(f"stat_pos and stat_neg need {needed} counts, got {list(state._shape)}.")
    if not slide_steps:
        return (total := flat + batch), with_shape(total, state._shape)
    rows, steps = with_shape(flat[:-1], (slide_steps + 1, size)), flat[-1:]
    oldest = (ops.arange(slide_steps) == steps % slide_steps)[:, None]
    total = rows[-1:] + batch - ops.sum(ops.where(oldest, rows[:-1], 0), 0)
    return total, ops.concat(
        [ops.flatten(ops.where(oldest, batch, rows[:-1])), total[0], steps + 1]
    )


@native(slots={"x": "Predict"}, results=("AUC", "StatPosOut", "StatNegOut"))
def auc_native(
    x: Tensor,
    label: Tensor,
    stat_pos: Tensor,
    stat_neg: Tensor,
    ins_tag_weight: Tensor | None,
    curve: str = "ROC",
    num_thresholds: int = 8191,
    slide_steps: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Over the last `slide_steps` batches, or over all if that is 0."""
    if curve != "ROC":
        raise NotImplementedError(f"only the ROC curve is supported, got {curve!r}.")
    if min(num_thresholds, slide_steps) < 0:
        raise ValueError(
            f"num_thresholds and slide_steps cannot be negative, got {num_thresholds} and "
            f"{slide_steps}."
        )
    positive, negative = score_counts(x, label, num_thresholds, ins_tag_weight)
    positive, stat_pos = _counted(stat_pos, positive, slide_steps)
    negative, stat_neg = _counted(stat_neg, negative, slide_steps)
    return roc_area(positive, negative), stat_pos, stat_neg
