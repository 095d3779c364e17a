"""A scale for each group of inputs to each output of a linear layer."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor
from paddle.nn import Layer
from paddle.quantization.factory import ObserverFactory
from paddle.quantization.observers.abs_max import AbsmaxObserverLayer


class GroupWiseWeightObserver(ObserverFactory):
    """Makes observers of a weight of [inputs, outputs], with scales of [groups, outputs]."""

    def __init__(self, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(quant_bits=quant_bits, group_size=group_size)

    def _get_class(self) -> Any:
        return GroupWiseWeightObserverLayer


class GroupWiseWeightObserverLayer(AbsmaxObserverLayer):
    def __init__(self, layer: Layer, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(layer, quant_bits)
        self.group_size = group_size

    def _sizes(self, x: Tensor) -> Tensor:
        if x.ndim != 2 or self.group_size < 1 or x._shape[0] % self.group_size:
            raise AssertionError(
                f"GroupWiseWeightObserver: a weight of shape {list(x._shape)} is no matrix whose "
                f"rows make groups of {self.group_size}."
            )
        return ops.max(ops.reshape(ops.abs(x), [-1, self.group_size, x._shape[1]]), 1)

    def min_value(self) -> float:
        return 0.0

    def max_value(self) -> Tensor | None:
        return self.scales()
