"""Factories, which keep a quanter's options until there is a layer to make it for."""

from __future__ import annotations

import abc
import sys
from collections.abc import Callable
from typing import Any

from paddle.nn import Layer
from paddle.quantization.base_quanter import BaseQuanter


class QuanterFactory(abc.ABC):
    """Its arguments go to the class that `_get_class` names, after the layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args, self.kwargs = args, kwargs

    @abc.abstractmethod
    def _get_class(self) -> Any: ...

    def _instance(self, layer: Layer) -> BaseQuanter:
        return self._get_class()(layer, *self.args, **self.kwargs)

    def __repr__(self) -> str:
        options = [*map(str, self.args), *(f"{k}={v}" for k, v in self.kwargs.items())]
        return f"{type(self).__name__}({','.join(options)})"


ObserverFactory = QuanterFactory


def quanter(class_name: str) -> Callable[[type[BaseQuanter]], type[BaseQuanter]]:
    """Decorate a quanter's class, to define a factory of that name in its module."""

    def define(kind: type[BaseQuanter]) -> type[BaseQuanter]:
        members = {"_get_class": lambda self: kind, "__module__": kind.__module__}
        module = vars(sys.modules[kind.__module__])
        module[class_name] = type(class_name, (QuanterFactory,), members)
        if isinstance(module.get("__all__"), list):
            module["__all__"].append(class_name)
        return kind

    return define
