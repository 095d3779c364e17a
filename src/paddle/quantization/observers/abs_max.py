"""One scale: the largest size that a tensor has had."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor
from oarlock.ops.tensor.gradients import detach
from paddle.nn import Layer
from paddle.quantization.base_observer import BaseObserver
from paddle.quantization.factory import ObserverFactory


class AbsmaxObserver(ObserverFactory):
    """Makes observers whose scale is the largest absolute value so far."""

    def __init__(self, quant_bits: int = 8) -> None:
        super().__init__(quant_bits=quant_bits)

    def _get_class(self) -> Any:
        return AbsmaxObserverLayer


class AbsmaxObserverLayer(BaseObserver):
    INIT_ABS_MAX = 1e-7

    def __init__(self, layer: Layer, quant_bits: int = 8) -> None:
        super().__init__()
        self._quant_bits = quant_bits
        self._largest: list[Any] = []  # in a list, so that it is no buffer

    def _sizes(self, x: Tensor) -> Tensor:
        return ops.max(ops.abs(x))

    def forward(self, input: Tensor) -> Tensor:
        sizes = ops.cast(self._sizes(detach(input)), "float32")
        self._largest = [ops.maximum(sizes, (self._largest or [self.INIT_ABS_MAX])[0])]
        return input

    def cal_thresholds(self) -> None:
        if not self._largest:
            raise ValueError("an observer has seen no tensor. Run samples through the model first.")

    def scales(self) -> Tensor | None:
        return self._largest[0] if self._largest else None

    def zero_points(self) -> Tensor | None:
        return ops.zeros_like(self._largest[0]) if self._largest else None

    def quant_axis(self) -> int:
        return -1

    def bit_length(self) -> int:
        return self._quant_bits
