"""Quantised layers: linear ones on weights of 8 or 4 bits, and those of `paddle.quantization`."""

import importlib
from typing import TYPE_CHECKING, Any

from paddle.nn.quant.quantized_linear import (
    llm_int8_linear,
    weight_dequantize,
    weight_only_linear,
    weight_quantize,
)

if TYPE_CHECKING:
    from paddle.nn.quant.stub import Stub as Stub
    from paddle.nn.quant.weight_only import quantize_weights as quantize_weights

_FUNCTIONAL = (
    "FloatFunctionalLayer add concat divide flatten matmul multiply reshape subtract transpose"
)
_DEFERRED = {"Stub": "stub", "QuantStub": "quant_layers", "quantize_weights": "weight_only"}
_DEFERRED |= dict.fromkeys(_FUNCTIONAL.split(), "functional_layers")


def __getattr__(name: str) -> Any:
    """Few programs quantise, so these layers load when they are first used."""
    if name in _DEFERRED:
        return getattr(importlib.import_module(f"{__name__}.{_DEFERRED[name]}"), name)
    if name in ("format", "qat", *_DEFERRED.values()):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
