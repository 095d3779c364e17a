"""Products and convolutions whose operands are rounded, for `ImperativeQuantAware`."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor, check_choice
from paddle.nn import Layer
from paddle.nn import functional as F
from paddle.nn.quant.fake import (
    FakeQuantAbsMax,
    FakeQuantChannelWiseAbsMax,
    FakeQuantMovingAverageAbsMax,
)
from paddle.nn.quant.fake import FakeQuantMAOutputScaleLayer as FakeQuantMAOutputScaleLayer
from paddle.nn.quant.fake import MAOutputScaleLayer as MAOutputScaleLayer
from paddle.nn.quant.fake import MovingAverageAbsMaxScale as MovingAverageAbsMaxScale
from paddle.nn.quant.qat import convolve, copy_geometry

TYPES = "moving_average_abs_max", "abs_max", "channel_wise_abs_max"
QuantStub = MovingAverageAbsMaxScale


def _quanter(kind: str, bits: int, rate: float, weight: Any = None, axis: int = 0) -> Layer:
    check_choice("the type of quantisation", kind, TYPES[: 2 if weight is None else 3])
    if kind == "abs_max":
        return FakeQuantAbsMax(None, bits, quant_on_weight=weight is not None)
    if kind == "channel_wise_abs_max":
        return FakeQuantChannelWiseAbsMax(None, weight.shape[axis], bits, axis, "float32", True)
    return FakeQuantMovingAverageAbsMax(None, rate, bits)


class _Quantized(Layer):
    """The last four options are classes, whose layers run before a quanter or in place of it."""

    _axis = 1  # of the weight's outputs

    def __init__(
        self,
        layer: Any = None,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Any = None,
        act_pre_layer: Any = None,
        weight_quant_layer: Any = None,
        act_quant_layer: Any = None,
    ) -> None:
        super().__init__()

        def for_input() -> Layer:
            options = activation_quantize_type, activation_bits, moving_rate
            return act_quant_layer() if act_quant_layer else _quanter(*options)

        if isinstance(self, QuantizedMatmul):
            self._fake_quant_x, self._fake_quant_y = for_input(), for_input()
            self._act_preprocess_x = act_pre_layer and act_pre_layer()
            self._act_preprocess_y = act_pre_layer and act_pre_layer()
            return
        self.weight, self.bias = layer.weight, layer.bias
        if not isinstance(self, QuantizedLinear):
            copy_geometry(self, layer)
            self._output_padding = layer.output_padding
        options = weight_quantize_type, weight_bits, moving_rate, self.weight, self._axis
        self._fake_quant_weight = weight_quant_layer() if weight_quant_layer else _quanter(*options)
        self._fake_quant_input = for_input()
        self._act_preprocess = act_pre_layer and act_pre_layer()
        self._weight_preprocess = weight_pre_layer and weight_pre_layer()

    def _operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return (
            _through(x, self._act_preprocess, self._fake_quant_input),
            _through(self.weight, self._weight_preprocess, self._fake_quant_weight),
        )


def _through(x: Tensor, before: Layer | None, quanter: Layer) -> Tensor:
    return quanter(x if before is None else before(x))


class QuantizedLinear(_Quantized):
    """A `Linear` that rounds its input and its weight."""

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(*self._operands(input), self.bias)


class QuantizedConv2D(_Quantized):
    """A `Conv2D` that rounds its input and its weight."""

    _axis = 0

    def forward(self, input: Tensor) -> Tensor:
        return convolve(self, *self._operands(input))


class QuantizedConv2DTranspose(_Quantized):
    """A `Conv2DTranspose` that rounds its input and its weight."""

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        return F.conv2d_transpose(
            *self._operands(input),
            self.bias,
            self._stride,
            self._padding,
            self._output_padding if output_size is None else 0,
            dilation=self._dilation,
            groups=self._groups,
            output_size=output_size,
            data_format=self._data_format,
        )


class QuantizedMatmul(_Quantized):
    """A `matmul` that rounds both operands."""

    def forward(
        self,
        x: Tensor,
        y: Tensor,
        transpose_x: bool = False,
        transpose_y: bool = False,
        name: str | None = None,
    ) -> Tensor:
        x = _through(x, self._act_preprocess_x, self._fake_quant_x)
        y = _through(y, self._act_preprocess_y, self._fake_quant_y)
        return ops.matmul(x, y, transpose_x, transpose_y)
