"""Losses as layers."""

from __future__ import annotations

from oarlock.ops.define import Tensor
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer


class CrossEntropyLoss(Layer):
    """`cross_entropy` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight, self.ignore_index, self.reduction = weight, ignore_index, reduction
        self.soft_label, self.axis = soft_label, axis
        self.use_softmax, self.label_smoothing = use_softmax, label_smoothing

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        weighting = self.weight, self.ignore_index, self.reduction
        options = self.soft_label, self.axis, self.use_softmax, self.label_smoothing
        return F.cross_entropy(input, label, *weighting, *options)
