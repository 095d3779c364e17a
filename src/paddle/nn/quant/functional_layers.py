"""Functions as layers, so that quantisers can find them in a model."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor
from paddle.nn import Layer


class FloatFunctionalLayer(Layer):
    """Calls the function of `paddle` that its class is named after."""

    _function: str

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        return getattr(ops, self._function)(*args, **kwargs)


def _layer_of(name: str) -> Any:
    members = {"_function": name, "__module__": __name__, "__doc__": f"`paddle.{name}` as a layer."}
    return type(name, (FloatFunctionalLayer,), members)


add, subtract, multiply, divide = map(_layer_of, ("add", "subtract", "multiply", "divide"))
reshape, transpose, flatten = map(_layer_of, ("reshape", "transpose", "flatten"))
concat, matmul = map(_layer_of, ("concat", "matmul"))
