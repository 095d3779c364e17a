"""Layers that round a tensor during training, or only note its scale."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import DTypeLike, Tensor
from oarlock.ops.define.writes import write
from oarlock.ops.quantization import fake
from oarlock.ops.quantization.levels import moving_scale
from paddle.nn import Layer
from paddle.nn.initializer import Constant

FIRST_SCALE = 0.001


def _state(layer: Layer, size: int, value: float, dtype: DTypeLike) -> Tensor:
    parameter = layer.create_parameter([size], None, dtype, default_initializer=Constant(value))
    parameter.trainable = False
    return parameter


def _store(targets: list[Tensor], values: Any) -> None:
    with scoped(grad_enabled=False):
        for target, value in zip(targets, values):
            write(target, ops.cast(value, target.dtype))


def _check_alone(reduce_type: str | None) -> None:
    if reduce_type is not None:
        raise NotImplementedError("scales cannot be shared between ranks. Leave out reduce_type.")


def add_moving_scale(
    layer: Any, dtype: DTypeLike, scale: float = FIRST_SCALE, start: float = 1.0
) -> None:
    layer._scale, layer._state, layer._accum = (
        _state(layer, 1, value, dtype) for value in (scale, start, start)
    )


def round_to_moving_scale(layer: Any, x: Tensor, bits: int) -> Tensor:
    """For a layer from `add_moving_scale`, which learns its scale while it trains."""
    state = layer._scale, layer._accum, layer._state
    y, *learnt = fake.fake_quantize_dequantize_moving_average_abs_max_native(
        x, *state, layer._moving_rate, bits, not layer.training
    )
    if layer.training:
        _store([layer._scale, layer._state, layer._accum], learnt)
    return y


class FakeQuantAbsMax(Layer):
    """Rounds to the levels of the input's own largest size, which it keeps for a weight."""

    def __init__(
        self,
        name: str | None = None,
        quant_bits: int = 8,
        dtype: DTypeLike = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        _check_alone(reduce_type)
        self._quant_bits = quant_bits
        self._scale = _state(self, 1, FIRST_SCALE, dtype) if quant_on_weight else None

    def _rounded(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return fake.fake_quantize_dequantize_abs_max_native(x, self._quant_bits)

    def forward(self, input: Tensor) -> Tensor:
        y, scale = self._rounded(input)
        if self._scale is not None and self.training:
            _store([self._scale], [scale])
        return y


class FakeQuantChannelWiseAbsMax(FakeQuantAbsMax):
    """The same for a weight, with a scale for each position along `quant_axis`."""

    def __init__(
        self,
        name: str | None = None,
        channel_num: int | None = None,
        quant_bits: int = 8,
        quant_axis: int = 0,
        dtype: DTypeLike = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        if not quant_on_weight or channel_num is None:
            raise AssertionError("scales by channel need quant_on_weight=True and a channel_num.")
        super().__init__(name, quant_bits, dtype, False, reduce_type)
        self._scale, self._quant_axis = _state(self, channel_num, 0, dtype), quant_axis

    def _rounded(self, x: Tensor) -> tuple[Tensor, Tensor]:
        options = self._quant_bits, 1, self._quant_axis
        return fake.fake_channel_wise_quantize_dequantize_abs_max_native(x, *options)


class FakeQuantMovingAverageAbsMax(Layer):
    """Rounds to the levels of a mean of each batch's largest size, which fades by `moving_rate`."""

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        quant_bits: int = 8,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        _check_alone(reduce_type)
        self._moving_rate, self._quant_bits = moving_rate, quant_bits
        add_moving_scale(self, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return round_to_moving_scale(self, input, self._quant_bits)


class MovingAverageAbsMaxScale(Layer):
    """Learns that mean, and returns its input."""

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        _check_alone(reduce_type)
        self._moving_rate = moving_rate
        add_moving_scale(self, dtype, 0, 0)

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.dtype.is_floating_point:
            learnt = moving_scale(input, self._accum, self._state, self._moving_rate)
            _store([self._scale, self._state, self._accum], learnt)
        return input


class MAOutputScaleLayer(Layer):
    """Calls `layer`, and learns the scale of its result if that is one tensor."""

    def __init__(
        self,
        layer: Layer,
        moving_rate: float = 0.9,
        name: str | None = None,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._layer = layer
        self._ma_output_scale = MovingAverageAbsMaxScale(name, moving_rate, dtype, reduce_type)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        y = self._layer(*inputs, **kwargs)
        return self._ma_output_scale(y) if isinstance(y, Tensor) else y


class FakeQuantMAOutputScaleLayer(Layer):
    """Calls `layer`, and rounds its result if that is one tensor."""

    def __init__(
        self,
        layer: Layer,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        name: str | None = None,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._layer = layer
        self._fake_quant_output = FakeQuantMovingAverageAbsMax(
            name, moving_rate, activation_bits, reduce_type=reduce_type
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        y = self._layer(*inputs, **kwargs)
        return self._fake_quant_output(y) if isinstance(y, Tensor) else y
