"""Rounding during training, to a scale that follows the largest sizes."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import DTypeLike, Tensor
from paddle.nn import Layer
from paddle.nn.quant.fake import add_moving_scale, round_to_moving_scale
from paddle.quantization.base_quanter import BaseQuanter
from paddle.quantization.factory import QuanterFactory


class FakeQuanterWithAbsMaxObserver(QuanterFactory):
    """Makes quanters whose scale is a mean of each batch's largest size, fading by `moving_rate`.

    They round their input, and pass its gradient as if they had not.
    """

    def __init__(
        self,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        dtype: DTypeLike = "float32",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, moving_rate=moving_rate, bit_length=bit_length, dtype=dtype)

    def _get_class(self) -> Any:
        return FakeQuanterWithAbsMaxObserverLayer


class FakeQuanterWithAbsMaxObserverLayer(BaseQuanter):
    def __init__(
        self,
        layer: Layer,
        name: str | None = None,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        self._moving_rate, self._bit_length = moving_rate, bit_length
        add_moving_scale(self, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return round_to_moving_scale(self, input, self._bit_length)

    def scales(self) -> Tensor:
        return self._scale

    def zero_points(self) -> None:
        return None

    def quant_axis(self) -> int:
        return -1

    def bit_length(self) -> int:
        return self._bit_length
