"""A linear layer whose weight may be stored transposed."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from paddle.incubate.nn.functional import fused_linear
from paddle.nn import Layer


class FusedLinear(Layer):
    """`nn.Linear`. With `transpose_weight`, the weight is [out_features, in_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=self._helper.get_default_dtype())
        self.transpose_weight, self.name = transpose_weight, name
        shape = [out_features, in_features] if transpose_weight else [in_features, out_features]
        self.weight = self.create_parameter(shape, weight_attr, self._dtype)
        self.bias = self.create_parameter([out_features], bias_attr, self._dtype, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return fused_linear(input, self.weight, self.bias, self.transpose_weight)
