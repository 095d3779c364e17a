"""The older interface for quantisation-aware training, which PaddleSlim's `QAT` calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.ops.define import check_choice
from paddle import jit, nn
from paddle.nn import Layer
from paddle.nn.quant import fake, functional_layers, quant_layers

QUANTIZED = {
    "Conv2D": quant_layers.QuantizedConv2D,
    "Conv2DTranspose": quant_layers.QuantizedConv2DTranspose,
    "Linear": quant_layers.QuantizedLinear,
}
ARITHMETIC = tuple(
    getattr(functional_layers, name) for name in ("add", "subtract", "multiply", "divide")
)


def _replace(parent: Layer, change: Callable[[Any], Any], made: dict[Layer, Layer]) -> None:
    for name, layer in list(parent._sub_layers.items()):
        if layer is None or isinstance(layer, nn.RNNCellBase):  # a cell is more than its `forward`
            continue
        if layer not in made:
            made[layer] = layer if (new := change(layer)) is None else new
            if new is None:
                _replace(layer, change, made)
        parent._sub_layers[name] = made[layer]


class ImperativeQuantAware:
    """Rounds the inputs and weights of some types of layer, and notes the scale of each result.

    A layer with ``skip_quant = True`` stays in floats.
    """

    def __init__(
        self,
        quantizable_layer_type: Sequence[Any] = tuple(QUANTIZED),
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "moving_average_abs_max",
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        fuse_conv_bn: bool = False,
        weight_preprocess_layer: Any = None,
        act_preprocess_layer: Any = None,
        weight_quantize_layer: Any = None,
        act_quantize_layer: Any = None,
        onnx_format: bool = False,
    ) -> None:
        names = [getattr(kind, "__name__", kind) for kind in quantizable_layer_type]
        if fuse_conv_bn or onnx_format or not QUANTIZED.keys() >= set(names):
            raise NotImplementedError(
                f"ImperativeQuantAware: only {list(QUANTIZED)} are supported, without "
                "fuse_conv_bn or onnx_format. paddle.quantization.QAT writes that format."
            )
        check_choice("weight_quantize_type", weight_quantize_type, quant_layers.TYPES)
        check_choice("activation_quantize_type", activation_quantize_type, quant_layers.TYPES[:1])
        self._kinds = {getattr(nn, name): QUANTIZED[name] for name in names}
        self._rounding = weight_bits, activation_bits, moving_rate
        self._options = (
            *(weight_quantize_type, activation_quantize_type),
            *(weight_preprocess_layer, act_preprocess_layer),
            *(weight_quantize_layer, act_quantize_layer),
        )

    def _changed(self, layer: Layer) -> Layer | None:
        kind = next((new for old, new in self._kinds.items() if isinstance(layer, old)), None)
        if kind and not getattr(layer, "skip_quant", False):
            layer = kind(layer, *self._rounding, *self._options)
        elif isinstance(layer, ARITHMETIC):
            return fake.FakeQuantMAOutputScaleLayer(layer, *self._rounding)
        elif layer._sub_layers or type(layer).forward is Layer.forward:
            return None
        return fake.MAOutputScaleLayer(layer, self._rounding[2])

    def quantize(self, model: Layer) -> Layer:
        """Change the model in place, and return it."""
        if not isinstance(model, Layer):
            raise AssertionError(f"quantize: expected a Layer, got {type(model).__name__}.")
        _replace(model, self._changed, {})
        return model

    def save_quantized_model(
        self, layer: Layer, path: str, input_spec: Any = None, **config: Any
    ) -> None:
        """Export it with the `fake_quantize` ops, which a predictor runs on integers."""
        jit.save(layer, path, input_spec, **config)
