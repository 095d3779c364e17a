"""A model as a list of steps. Each rank builds those of its own stage."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from oarlock.collectives.communicator import Communicator
from oarlock.collectives.reducer import average_gradients
from oarlock.collectives.tensors import broadcast_all
from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.distributed.communication.group import _alone, _ranks_of
from paddle.distributed.fleet.base.topology import pipe_group
from paddle.distributed.fleet.recompute import recompute
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import as_sharded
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


def _segments(steps: Sequence[Any], stages: int, method: Any) -> list[int]:
    """The position at which each stage starts, and then the end."""
    count = len(steps)
    if stages == 1:
        return [0, count]
    if isinstance(method, list | tuple):
        parts = [*method, count][: stages + 1]
    elif method == "uniform":  # the last stages take what is left over
        parts = [
            at * (count // stages) + max(at - stages + count % stages, 0) for at in range(stages)
        ]
        parts.append(count)
    elif str(method).startswith("layer:"):
        names = [getattr(x, "layer_func", type(x) if isinstance(x, Layer) else x) for x in steps]
        pattern = re.compile(method.removeprefix("layer:"), re.IGNORECASE)
        found = [at for at, x in enumerate(names) if pattern.search(getattr(x, "__name__", ""))]
        if not found or len(found) % stages:
            raise AssertionError(
                f"PipelineLayer: {len(found)} layers match {method!r}, which do not divide among "
                f"{stages} stages."
            )
        each = len(found) // stages
        parts = [0, *(at + 1 for at in found[each - 1 : -1 : each]), count]
    else:
        raise ValueError(
            f"PipelineLayer: seg_method must be 'uniform', 'layer:NAME' or a list, got {method!r}."
        )
    if len(parts) <= stages or [parts[0], parts[-1]] != [0, count] or parts != sorted(set(parts)):
        raise ValueError(
            f"PipelineLayer: {method!r} does not cut {count} steps in {stages} stages."
        )
    return parts


class _Tied(NamedTuple):
    """Weights that several stages have."""

    params: Sequence[Tensor]
    ranks: Communicator
    keys: list[list[str]]  # each one's keys in the state of all stages


class PipelineLayer(Layer):
    """Runs layers, descriptions of layers and functions in turn. A tuple passes as one argument.

    `seg_method` cuts them into stages: evenly, evenly by the layers that ``"layer:NAME"`` matches,
    or at a list of positions. The state's keys do not depend on that. With a `recompute_interval`,
    each run of that many steps is recomputed during backward.
    """

    _num_virtual_pipeline_stages = 1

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
        if (num_virtual_pipeline_stages or 1) > 1 or use_dualpipev:
            raise NotImplementedError(
                "PipelineLayer: each rank has one stage. Leave num_virtual_pipeline_stages and "
                "use_dualpipev out."
            )
        stages = max(num_stages or 1, topology.get_dim("pipe") if topology else 1)
        group = pipe_group() if stages > 1 else _alone()
        if group.nranks != stages:
            raise ValueError(
                f"PipelineLayer: {stages} stages need that pp_degree in fleet.init, got "
                f"{group.nranks}."
            )
        self._num_stages, self._stage_id = stages, group.rank
        self._layers_desc, self._topo = list(layers), topology
        self._loss_fn = list(loss_fn) if isinstance(loss_fn, list | tuple) else [loss_fn]
        self._recompute_interval = recompute_interval
        self.segment_parts = _segments(self._layers_desc, stages, seg_method)
        self._start_pos, self._end_pos = self.segment_parts[group.rank : group.rank + 2]
        self.shared_layers = LayerDict()
        self._sharing: dict[str, tuple[Layer, SharedLayerDesc]] = {}  # this stage's first, by key
        self.run_function = [*map(self.__build, range(self._start_pos, self._end_pos))]
        self._tied = [*self.__tie_stages(_ranks_of(group))]
        self._synchronize_shared_weights()

    def __uses(self, key: str) -> dict[int, SharedLayerDesc]:
        steps = enumerate(self._layers_desc)
        return {at: x for at, x in steps if isinstance(x, SharedLayerDesc) and x.layer_name == key}

    def __is_apart(self, step: SharedLayerDesc) -> bool:
        """Whether it is another class on the same weights, and not the first step's layer."""
        first = next(iter(self.__uses(step.layer_name).values()))
        return step.forward_func is None and not issubclass(first.layer_func, step.layer_func)

    def __build(self, position: int) -> Any:
        if not isinstance(step := self._layers_desc[position], SharedLayerDesc):
            step = step.build_layer() if isinstance(step, LayerDesc) else step
            return self.add_sublayer(str(position), step) if isinstance(step, Layer) else step
        if self.__is_apart(step):
            layer = self.add_sublayer(str(position), step.build_layer())
        else:
            if (key := step.layer_name) not in self.shared_layers:
                self.shared_layers[key] = next(iter(self.__uses(key).values())).build_layer()
            layer = self.shared_layers[key]
        first, _ = self._sharing.setdefault(step.layer_name, (layer, step))
        for name in step.shared_weight_attr if layer is not first else ():
            _tie(layer, getattr(layer, name), getattr(first, name))
        return layer if step.forward_func is None else functools.partial(step.forward_func, layer)

    def __tie_stages(self, ranks: Communicator) -> Iterator[_Tied]:
        for key, (layer, step) in sorted(self._sharing.items()):
            uses = self.__uses(key)
            if len(stages := sorted(set(map(self.get_stage_from_index, uses)))) == 1:
                continue
            params = layer.parameters()
            if any(map(self.__is_apart, uses.values())):
                params = [getattr(layer, name) for name in step.shared_weight_attr]
            group, state = ranks.subgroup(stages), self.state_dict()
            own = [[name for name, x in state.items() if x is param] for param in params]
            keys = [sorted(set().union(*names)) for names in zip(*group.all_gather_object(own))]
            for param in params:
                vars(param)["is_firstly_shared"] = group.rank == 0
            yield _Tied(params, group, keys)

    def get_stage_from_index(self, layer_idx: int) -> int:
        return bisect.bisect_right(self.segment_parts, layer_idx) - 1

    def get_num_virtual_stages(self) -> int:
        return 1

    def _synchronize_shared_weights(self) -> None:
        """Give each stage the first one's values. Within a stage they are the same tensors."""
        for params, ranks, _ in self._tied:
            broadcast_all(ranks, params, 0)

    def _keep_shared_gradients_once(self) -> None:
        """Before more is added to summed gradients, all stages but one clear theirs."""
        for params, ranks, _ in self._tied:
            for param in params if ranks.rank else ():
                param.clear_gradient(False)
                if "main_grad" in vars(param):
                    vars(param)["main_grad"] = None

    def allreduce_shared_weight_gradients(self) -> None:
        """Sum the gradients that the stages have for the same weights."""
        for params, ranks, _ in self._tied:
            average_gradients(params, ranks, ranks.size)

    def sharded_state_dict(self, structured_name_prefix: str = "") -> Any:
        """A weight of several stages has the keys of them all, as it does in one process."""
        found = super().sharded_state_dict(structured_name_prefix)
        for params, _, keys in self._tied:
            for param, names in zip(params, keys):
                for name in (structured_name_prefix + name for name in names):
                    found.setdefault(name, as_sharded(name, param))
        return found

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
