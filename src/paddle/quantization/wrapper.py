"""Putting a quanter beside a layer that has no quantised form."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import Tensor
from paddle.nn import Layer
from paddle.quantization.base_quanter import BaseQuanter


class ObserveWrapper(Layer):
    """Passes the first input of `observed` through `observer`, or else its result."""

    def __init__(self, observer: BaseQuanter, observed: Layer, observe_input: bool = True) -> None:
        super().__init__()
        self._observer, self._observed, self._observe_input = observer, observed, observe_input

    def forward(self, first: Any, *inputs: Any, **kwargs: Any) -> Any:
        if self._observe_input:
            return self._observed(self._watched(first), *inputs, **kwargs)
        return self._watched(self._observed(first, *inputs, **kwargs))

    def _watched(self, x: Any) -> Any:
        """Ids, such as an embedding's, must not be rounded."""
        return self._observer(x) if isinstance(x, Tensor) and x.dtype.is_floating_point else x
