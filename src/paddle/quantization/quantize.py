"""Adding quanters to a model, and then fixing their scales."""

from __future__ import annotations

import copy
from collections.abc import Callable

from paddle.nn import Identity, Layer, RNNCellBase
from paddle.nn.quant.format import ConvertibleQuantedLayer, LinearQuanterDequanter
from paddle.quantization.base_quanter import BaseQuanter
from paddle.quantization.config import QuantConfig, SingleLayerConfig
from paddle.quantization.wrapper import ObserveWrapper

Config = SingleLayerConfig | None
Change = Callable[[Layer, SingleLayerConfig], Layer | None]


class Quantization:
    def __init__(self, config: QuantConfig) -> None:
        self._config = copy.deepcopy(config)

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """Return the model, or a copy, with quanters in its sublayers."""
        model = model if inplace else copy.deepcopy(model)
        self._replace(model, self._config.global_config, self._quanted, {})
        self._replace(model, self._config.global_config, self._observed, {})
        return model

    def _replace(
        self, parent: Layer, inherited: Config, change: Change, made: dict[Layer, Layer]
    ) -> None:
        """`made` keeps a layer that is used twice one layer."""
        inherited = self._config._config_of(parent, inherited)
        for name, layer in list(parent._sub_layers.items()):
            if layer is None:
                continue
            if layer not in made:
                own = self._config._config_of(layer, inherited)
                new = change(layer, own) if own and any(own) else None
                made[layer] = layer if new is None else new
                if new is None:
                    self._replace(layer, inherited, change, made)
            parent._sub_layers[name] = made[layer]

    def _quanted(self, layer: Layer, own: SingleLayerConfig) -> Layer | None:
        target = self._config.qat_layer_mappings.get(type(layer))
        return target and target(layer, own)

    def _observed(self, layer: Layer, own: SingleLayerConfig) -> Layer | None:
        if isinstance(layer, (BaseQuanter, RNNCellBase, *self._config.qat_layer_mappings.values())):
            return layer
        is_called = type(layer).forward is not Layer.forward  # unlike an empty LayerList
        if own.activation and is_called and self._config._is_leaf(layer):
            return ObserveWrapper(own.activation._instance(layer), layer)
        return None

    def convert(self, model: Layer, inplace: bool = False, remain_weight: bool = False) -> Layer:
        """Return the model, or a copy, with fixed scales. Saving it writes `quantize_linear` ops.

        Weights become their levels, unless they are to `remain`.
        """
        model = model if inplace else copy.deepcopy(model)
        for layer in model.sublayers(include_self=True):
            if isinstance(layer, ConvertibleQuantedLayer) and not layer.converted:
                layer._convert(remain_weight)
        for layer in model.sublayers(include_self=True):
            for name, part in list(layer._sub_layers.items()):
                if isinstance(part, BaseQuanter):
                    is_idle = isinstance(layer, ObserveWrapper) and part.scales() is None
                    fixed = Identity() if is_idle else LinearQuanterDequanter.from_quanter(part)
                    layer._sub_layers[name] = fixed
        return model

    def __repr__(self) -> str:
        return self._config.details()


class PTQ(Quantization):
    """Post-training quantisation: `quantize`, run samples through the result, and `convert`.

    >>> from paddle.quantization import PTQ, QuantConfig, observers
    >>> ptq = PTQ(QuantConfig(observers.AbsmaxObserver(), observers.AbsmaxObserver()))
    >>> net = ptq.quantize(paddle.nn.Sequential(paddle.nn.Linear(4, 2)).eval())
    >>> _ = net(paddle.randn([8, 4]))
    >>> float(ptq.convert(net)[0].weight.abs().max())
    127.0
    """

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """Return the model, or a copy, with observers. It must be in eval mode."""
        if model.training:
            raise AssertionError("PTQ.quantize: the model is in training mode. Call its eval().")
        return super().quantize(model, inplace).eval()


class QAT(Quantization):
    """Quantisation-aware training: `quantize`, train the result, and `convert`."""

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """Return the model, or a copy, with quanters. It must be in training mode."""
        if not model.training:
            raise AssertionError("QAT.quantize: the model is in eval mode. Call its train().")
        return super().quantize(model, inplace)
