"""A model as a list of steps. Only one stage is supported, so each rank builds them all."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from paddle import _paths
from paddle.distributed.fleet.recompute import recompute
from paddle.nn import Layer, LayerDict


class LayerDesc:
    """A layer's class and arguments, to build it from later."""

    def __init__(self, layer_func: type[Layer], /, *inputs: Any, **kwargs: Any) -> None:
        if not (isinstance(layer_func, type) and issubclass(layer_func, Layer)):
            raise TypeError(f"{type(self).__name__}: expected a Layer's class, got {layer_func!r}.")
        self.layer_func, self.inputs, self.kwargs = layer_func, inputs, kwargs

    def build_layer(self, **extra: Any) -> Layer:
        return self.layer_func(*self.inputs, **self.kwargs | extra)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.layer_func.__name__})"


class SharedLayerDesc(LayerDesc):
    """Steps with one `key` share one layer, which each may call through its `forward_func`."""

    def __init__(
        self,
        key: str,
        layer_func: type[Layer],
        forward_func: Callable[..., Any] | None = None,
        shared_weight_attr: str | Sequence[str] = "weight",
        *inputs: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(layer_func, *inputs, **kwargs)
        self.layer_name, self.forward_func = key, forward_func
        one = isinstance(shared_weight_attr, str)
        self.shared_weight_attr: Any = [shared_weight_attr] if one else list(shared_weight_attr)


class LocalSharedLayerDesc(SharedLayerDesc):
    """A `SharedLayerDesc` whose steps are in one stage."""


class PipelineLayer(Layer):
    """Runs layers, descriptions of layers and functions in turn. A tuple passes as one argument.

    With a `recompute_interval`, each run of that many steps is recomputed during backward.
    """

    _num_stages, _stage_id, _num_virtual_pipeline_stages = 1, 0, 1

    def __init__(
        self,
        layers: Sequence[Any],
        num_stages: int | None = None,
        topology: Any = None,
        loss_fn: Any = None,
        seg_method: Any = "uniform",
        recompute_interval: int = 0,
        recompute_ctx: Any = None,
        num_virtual_pipeline_stages: int | None = None,
        use_cudagraph: bool = False,
        use_dualpipev: bool = False,
    ) -> None:
        super().__init__()
        stages = max(num_stages or 1, topology.get_dim("pipe") if topology else 1)
        if stages > 1 or (num_virtual_pipeline_stages or 1) > 1 or use_dualpipev:
            raise NotImplementedError(
                "PipelineLayer: only one stage is supported. Spread the model with mp_degree."
            )
        self._layers_desc, self._topo = list(layers), topology
        self._loss_fn = list(loss_fn) if isinstance(loss_fn, list | tuple) else [loss_fn]
        self._recompute_interval = recompute_interval
        self.shared_layers = LayerDict()
        self.run_function = [self.__build(at, step) for at, step in enumerate(self._layers_desc)]

    def __build(self, position: int, step: Any) -> Any:
        if not isinstance(step, SharedLayerDesc):
            step = step.build_layer() if isinstance(step, LayerDesc) else step
            return self.add_sublayer(str(position), step) if isinstance(step, Layer) else step
        if step.layer_name not in self.shared_layers:
            self.shared_layers[step.layer_name] = step.build_layer()
        layer = self.shared_layers[step.layer_name]
        if not isinstance(layer, step.layer_func) and step.forward_func is None:
            first, layer = layer, self.add_sublayer(str(position), step.build_layer())
            for name in step.shared_weight_attr:  # another class, on the same weights
                _tie(layer, getattr(layer, name), getattr(first, name))
        return layer if step.forward_func is None else functools.partial(step.forward_func, layer)

    def get_stage_from_index(self, layer_idx: int) -> int:
        return 0

    def get_num_virtual_stages(self) -> int:
        return 1

    def _synchronize_shared_weights(self) -> None:
        """Within one stage, shared weights are the same tensors."""

    allreduce_shared_weight_gradients = _synchronize_shared_weights

    def forward_function(self, start: int, end: int) -> Callable[..., Any]:
        """The steps from `start` to `end` as one function."""

        def run(*inputs: Any) -> Any:
            value = inputs[0] if len(inputs) == 1 else inputs
            for step in self.run_function[start:end]:
                value = step(value)
            return value

        return run

    def forward(self, input: Any, chunk_id: int | None = None) -> Any:
        count, interval = len(self.run_function), self._recompute_interval
        if not interval:
            return self.forward_function(0, count)(input)
        for start in range(0, count, interval):
            input = recompute(self.forward_function(start, start + interval), input)
        return input


def _tie(layer: Layer, old: Any, new: Any) -> None:
    for owner in layer.sublayers(include_self=True):
        for name in [name for name, x in owner._parameters.items() if x is old]:
            setattr(owner, name, new)


_paths.complete(__name__)
