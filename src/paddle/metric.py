"""Measures of a model's predictions, accumulated over batches."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.metrics.classification import hit_rate, label_hits
from paddle import _paths

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]


class Metric(abc.ABC):
    """`compute` prepares a batch's outputs and labels for `update`; `accumulate` sums up."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Count a batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The measure over all batches since `reset`."""

    @abc.abstractmethod
    def name(self) -> Any:
        """The name of the measure, or of each."""

    def compute(self, *args: Any) -> Any:
        return args


def _as_numbers(x: Any) -> np.ndarray:
    """As `np.asarray`, which would give a bfloat16 tensor's bits."""
    return np.asarray(x, np.float32 if isinstance(x, Tensor) and x.dtype.is_narrow else None)


def _hits(scores: Tensor, label: Tensor, k: int) -> Tensor:
    """Whether each of the k best classes is the label."""
    if label.ndim < scores.ndim:
        label = ops.unsqueeze(label, -1)
    elif label._shape[-1] != 1:  # one-hot
        label = ops.argmax(label, axis=-1, keepdim=True)
    best = ops.topk(scores, min(k, scores._shape[-1]))[1]
    return label_hits(best, label)


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of rows whose label is among their `k` best scores."""
    if input.ndim < 2:
        raise ValueError(f"accuracy: expected scores of [rows, classes], got {list(input._shape)}.")
    share, *counts = hit_rate(_hits(input, label, k))
    for target, count in zip((correct, total), counts):
        if target is not None:
            ops.assign(count, target)
    return share


class Accuracy(Metric):
    """The share of samples whose label is among the k best scores, for each k of `topk`."""

    def __init__(
        self, topk: Sequence[int] = (1,), name: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        self.topk, self.maxk, name = topk, max(topk), name or "acc"
        self._name = [f"{name}_top{k}" for k in topk] if self.maxk != 1 else [name]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        return _hits(pred, label, self.maxk)

    def update(self, correct: Any, *args: Any) -> Any:
        """Count what `compute` returned, and give this batch's accuracy."""
        hits = _as_numbers(correct)
        samples, shares = int(np.prod(hits.shape[:-1])), []
        for at, k in enumerate(self.topk):
            right = hits[..., :k].sum(dtype=np.float64)
            self.total[at] += right
            self.count[at] += samples
            shares.append(right / max(samples, 1))
        return shares[0] if len(shares) == 1 else shares

    def reset(self) -> None:
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def accumulate(self) -> Any:
        shares = [total / max(count, 1) for total, count in zip(self.total, self.count)]
        return shares[0] if len(shares) == 1 else shares

    def name(self) -> list[str]:
        return self._name


class _Binary(Metric):
    def __init__(self, name: str) -> None:
        self._name = name
        self.reset()

    def name(self) -> str:
        return self._name

    def _paired(self, preds: Any, labels: Any) -> tuple[Any, Any]:
        scores, labels = _as_numbers(preds).ravel(), _as_numbers(labels).ravel()
        if len(scores) != len(labels):
            raise ValueError(f"{self._name}: got {len(scores)} scores for {len(labels)} labels.")
        return scores, labels


class Precision(_Binary):
    """Of the samples scored 0.5 or more, the share whose label is 1."""

    def __init__(self, name: str = "precision", *args: Any, **kwargs: Any) -> None:
        super().__init__(name)

    def reset(self) -> None:
        self.tp = self.fp = 0

    def update(self, preds: Any, labels: Any) -> None:
        scores, labels = self._paired(preds, labels)
        chosen = labels[np.floor(scores + 0.5) == 1]
        self.tp += int((chosen == 1).sum())
        self.fp += int((chosen != 1).sum())

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)


class Recall(_Binary):
    """Of the samples whose label is 1, the share scored above 0.5."""

    def __init__(self, name: str = "recall", *args: Any, **kwargs: Any) -> None:
        super().__init__(name)

    def reset(self) -> None:
        self.tp = self.fn = 0

    def update(self, preds: Any, labels: Any) -> None:
        scores, labels = self._paired(preds, labels)
        found = np.rint(scores[labels == 1]) == 1
        self.tp += int(found.sum())
        self.fn += int((~found).sum())

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)


class Auc(_Binary):
    """The area under the ROC curve, from the two classes' probabilities, sorted into bins."""

    def __init__(
        self,
        curve: str = "ROC",
        num_thresholds: int = 4095,
        name: str = "auc",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if curve != "ROC":
            raise NotImplementedError(f"Auc: only the ROC curve is supported, got {curve!r}.")
        self._num_thresholds = num_thresholds
        super().__init__(name)

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1))

    def update(self, preds: Any, labels: Any) -> None:
        scores, labels = self._paired(_as_numbers(preds)[:, 1], labels)
        if (wrong := scores[~((scores >= 0) & (scores <= 1))]).size:
            raise AssertionError(f"Auc: expected probabilities, got {wrong[0]}. Apply softmax.")
        scores = scores.astype(np.promote_types(scores.dtype, np.float32))  # float16 skips bins
        bins = (scores * self._num_thresholds).astype(np.int64)
        np.add.at(self._stat_pos, bins[labels != 0], 1)
        np.add.at(self._stat_neg, bins[labels == 0], 1)

    @staticmethod
    def trapezoid_area(x1: float, x2: float, y1: float, y2: float) -> float:
        return abs(x1 - x2) * (y1 + y2) / 2

    def accumulate(self) -> float:
        positive, negative = self._stat_pos[::-1], self._stat_neg[::-1]
        area = negative @ (positive.cumsum() - positive / 2)
        return area / max(positive.sum() * negative.sum(), 1)


_paths.complete(__name__)
