"""Metrics as ops of a Program."""

from __future__ import annotations

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.ops.define.writes import write
from oarlock.ops.metrics.classification import roc_area, score_counts
from paddle import metric
from paddle.static.state import create_global_var
from paddle.utils import unique_name


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
) -> Tensor:
    """The share of rows whose label is among their `k` best scores."""
    return metric.accuracy(input, label, k, correct, total)


def auc(
    input: Tensor,
    label: Tensor,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The area under the ROC curve over all runs, and over the last `slide_steps` (0 for all).

    The last column of `input` is the chance of the label 1. The third result lists the counts of
    positives and of negatives for the window, and then for all runs; zero them to start again.
    A batch whose `ins_tag_weight` starts with 0 is not counted.
    """
    if curve != "ROC" or topk != 1:
        raise NotImplementedError(f"auc: needs curve='ROC' and topk=1, got {curve!r} and {topk}.")
    size = num_thresholds + 1
    counts = [
        create_global_var([rows, size], 0, "int64", True, name=unique_name.generate("auc_count"))
        for rows in (max(slide_steps, 1), max(slide_steps, 1), 1, 1)
    ]
    with scoped(grad_enabled=False):
        for at, batch in enumerate(score_counts(input, label, num_thresholds, ins_tag_weight)):
            window, whole = counts[at], counts[at + 2]
            write(window, ops.concat([window[1:], batch]) if slide_steps else window + batch)
            write(whole, whole + batch)
        return roc_area(*counts[2:]), roc_area(*counts[:2]), counts
