"""Which quanters each layer of a model gets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from paddle import nn
from paddle.nn import Layer
from paddle.nn.quant import qat, stub
from paddle.quantization.factory import QuanterFactory

Factory = QuanterFactory | None
DEFAULT_QAT_LAYER_MAPPINGS: dict[type, Any] = {
    stub.Stub: stub.QuanterStub,
    nn.Linear: qat.QuantedLinear,
    nn.Conv2D: qat.QuantedConv2D,
}
DEFAULT_LEAVES: list[type] = [nn.ReLU, nn.AvgPool2D]


class SingleLayerConfig(NamedTuple):
    """The factories for a layer's input and for its weight. None leaves that in floats."""

    activation: Factory
    weight: Factory

    def __str__(self) -> str:
        return f"activation: {self.activation}\nweight: {self.weight}"


def _listed(items: Any, kind: type, what: str) -> Sequence[Any]:
    listed = items if isinstance(items, list | tuple) else [items]
    if not all(isinstance(item, kind) for item in listed):
        raise TypeError(f"QuantConfig: expected {what} or a list of those, got {items!r}.")
    return listed


def _config(activation: Factory, weight: Factory) -> SingleLayerConfig:
    for factory in (activation, weight):
        if factory is not None and not hasattr(factory, "_instance"):
            raise TypeError(
                f"QuantConfig: expected a factory such as AbsmaxObserver(), got {factory!r}."
            )
    return SingleLayerConfig(activation, weight)


def _check_class(kind: Any) -> None:
    if not (isinstance(kind, type) and issubclass(kind, Layer)):
        raise AssertionError(f"QuantConfig: expected a subclass of Layer, got {kind!r}.")


class QuantConfig:
    """The factories for all layers, and exceptions. A layer's own name wins over its type, and
    that over what its parent has.

    >>> from paddle.quantization import PTQ, QuantConfig, observers
    >>> config = QuantConfig(None, None)
    >>> config.add_type_config(paddle.nn.Linear, weight=observers.AbsmaxObserver())
    >>> net = paddle.nn.Sequential(paddle.nn.Linear(4, 2), paddle.nn.ReLU()).eval()
    >>> [type(layer).__name__ for layer in PTQ(config).quantize(net)]
    ['QuantedLinear', 'ReLU']
    """

    def __init__(self, activation: Factory, weight: Factory) -> None:
        is_empty = activation is None and weight is None
        self.global_config = None if is_empty else _config(activation, weight)
        self.default_qat_layer_mapping = DEFAULT_QAT_LAYER_MAPPINGS
        self.qat_layer_mappings = dict(DEFAULT_QAT_LAYER_MAPPINGS)
        self.customized_leaves: list[type] = []
        self._by_name: dict[str, SingleLayerConfig] = {}
        self._by_type: dict[type, SingleLayerConfig] = {}

    def add_layer_config(
        self, layer: Layer | list[Layer], activation: Factory = None, weight: Factory = None
    ) -> None:
        """For these layers, their copies, and what they hold."""
        names = [own.full_name() for own in _listed(layer, Layer, "a layer")]
        self.add_name_config(names, activation, weight)

    def add_name_config(
        self, layer_name: str | list[str], activation: Factory = None, weight: Factory = None
    ) -> None:
        """For the layers whose `full_name` this is, and what they hold."""
        names = _listed(layer_name, str, "a name")
        self._by_name.update(dict.fromkeys(names, _config(activation, weight)))

    def add_type_config(
        self, layer_type: type | list[type], activation: Factory = None, weight: Factory = None
    ) -> None:
        """For the layers of exactly these classes, and what they hold."""
        kinds = _listed(layer_type, type, "a class")
        self._by_type.update(dict.fromkeys(kinds, _config(activation, weight)))

    def add_qat_layer_mapping(self, source: type, target: type) -> None:
        """Replace each `source` by ``target(layer, its SingleLayerConfig)``."""
        _check_class(source)
        _check_class(target)
        self.qat_layer_mappings[source] = target

    def add_customized_leaf(self, layer_type: type) -> None:
        """Quantise the input of such layers, though they have sublayers."""
        _check_class(layer_type)
        self.customized_leaves.append(layer_type)

    def _config_of(
        self, layer: Layer, inherited: SingleLayerConfig | None
    ) -> SingleLayerConfig | None:
        return self._by_name.get(layer.full_name(), self._by_type.get(type(layer), inherited))

    def _is_leaf(self, layer: Layer) -> bool:
        return type(layer) in (*DEFAULT_LEAVES, *self.customized_leaves) or not layer._sub_layers

    def details(self) -> str:
        """All of the settings, as text."""
        own: dict[str, Any] = {"Global": self.global_config} if self.global_config else {}
        own |= {kind.__name__: config for kind, config in self._by_type.items()} | self._by_name
        return "".join(f"{name} config:\n{config}\n" for name, config in own.items())

    __str__ = details
