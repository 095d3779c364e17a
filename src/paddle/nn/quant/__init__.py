"""Linear layers on weights of 8 or 4 bits."""

from paddle.nn.quant.quantized_linear import (
    llm_int8_linear,
    weight_dequantize,
    weight_only_linear,
    weight_quantize,
)
