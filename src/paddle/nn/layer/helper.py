"""What layers written for Paddle read from ``self._helper``."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.ops.tensor.attributes import get_default_dtype


def _layer_helper(**kwargs: Any) -> Any:
    from paddle.base.layer_helper import LayerHelper  # it loads every op type

    return LayerHelper("layer", **kwargs)


class LayerObjectHelper:
    """A `LayerHelper` that is given its inputs with each call."""

    get_default_dtype = staticmethod(get_default_dtype)

    def input_dtype(self, inputs_in: Any) -> Any:
        return _layer_helper(input=inputs_in).input_dtype()

    def append_activation(self, input_var: Tensor, act: str | None = None) -> Tensor:
        return _layer_helper(act=act).append_activation(input_var)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"LayerObjectHelper has no attribute {name!r}", name=name)
        return getattr(_layer_helper(), name)
