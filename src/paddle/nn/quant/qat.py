"""What `QAT` and `PTQ` make of linear layers and convolutions."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import Tensor
from paddle.nn import Conv2D, Layer
from paddle.nn import functional as F
from paddle.nn.quant.format import ConvertibleQuantedLayer

GEOMETRY = "_rank _kernel_size _stride _padding _padding_mode _dilation _groups _data_format"


def copy_geometry(layer: Layer, conv: Layer) -> None:
    vars(layer).update({name: getattr(conv, name) for name in GEOMETRY.split()})


def convolve(layer: Any, x: Tensor, weight: Tensor) -> Tensor:
    """For a layer with a bias and a copied geometry."""
    padding = layer._padding
    if layer._padding_mode != "zeros":
        x, padding = Conv2D._padded(layer, x), 0
    geometry = layer._stride, padding, layer._dilation, layer._groups, layer._data_format
    return F.conv2d(x, weight, layer.bias, *geometry)


class _Quanted(ConvertibleQuantedLayer):
    def __init__(self, layer: Layer, q_config: Any) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.weight_quanter = q_config.weight and q_config.weight._instance(layer)
        self.activation_quanter = q_config.activation and q_config.activation._instance(layer)

    def _operands(self, x: Tensor) -> list[Tensor]:
        pairs = (self.activation_quanter, x), (self.weight_quanter, self.weight)
        return [own if quanter is None else quanter(own) for quanter, own in pairs]

    def weights_to_quanters(self) -> list[tuple[str, str]]:
        return [("weight", "weight_quanter")]

    def activation_quanters(self) -> list[str]:
        return ["activation_quanter"]


class QuantedLinear(_Quanted):
    """A `Linear` whose input and weight pass through quanters."""

    def forward(self, input: Tensor) -> Tensor:
        x, weight = self._operands(input)
        return F.linear(x, weight, self.bias)


class QuantedConv2D(_Quanted):
    """A `Conv2D` whose input and weight pass through quanters."""

    def __init__(self, layer: Layer, q_config: Any) -> None:
        super().__init__(layer, q_config)
        copy_geometry(self, layer)

    def forward(self, input: Tensor) -> Tensor:
        return convolve(self, *self._operands(input))
