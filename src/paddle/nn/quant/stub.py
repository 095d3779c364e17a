"""A place in `forward` where a tensor is to be quantised, such as before a function."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import Tensor
from paddle.nn import Layer


class Stub(Layer):
    """Returns its input, until `PTQ` or `QAT` gives it `observer` or the configured quanter."""

    def __init__(self, observer: Any = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Tensor) -> Tensor:
        return input


class QuanterStub(Layer):
    """What a `Stub` becomes."""

    def __init__(self, layer: Stub, q_config: Any) -> None:
        super().__init__()
        factory = layer._observer or q_config.activation
        self._observer = factory and factory._instance(layer)

    def forward(self, input: Tensor) -> Tensor:
        return input if self._observer is None else self._observer(input)
