"""`jit.save`: trace a layer or a function, and write it as a model that runs without its code."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.interrupts import AtomicBlock, guarding, updating
from oarlock.core.modes import within
from oarlock.core.tensor import Tensor, graph_value
from oarlock.core.trees import tree_leaves
from oarlock.formats import models, writing
from oarlock.ir.graph import Graph, Value
from oarlock.ir.sizes import surely
from oarlock.ir.tracer import Tracer
from oarlock.ops.tensor.creation import to_tensor
from paddle.jit.api import StaticFunction
from paddle.jit.tracing import call_on_specs, declared_inputs, keeping_buffers, parts_of
from paddle.jit.translated_layer import TranslatedLayer
from paddle.nn import Layer
from paddle.static.models import weights_of
from paddle.static.specs import InputSpec

HINTS = {"clip_extra", "combine_params", "skip_prune_program", "with_hook"}
PRUNING = {"output_spec", "input_names_after_prune"}
OPTIONS = {*PRUNING, "skip_forward"}


def save(
    layer: Layer | Callable[..., Any],
    path: models.Path,
    input_spec: Sequence[Any] | None = None,
    **configs: Any,
) -> None:
    """Write `path`.json and `path`.pdiparams. A layer is traced as in evaluation mode.

    `input_spec` has an InputSpec or an example for each argument. Without it, those given to
    `to_static` serve, or else the last call's. Each other `to_static` method of a layer goes to
    `path`.method.json. `output_spec` lists the results to keep, by position or as tensors that
    only one result has the shape and dtype of. A dict's items go in and out by sorted key.
    """
    if unknown := configs.keys() - HINTS - OPTIONS:
        raise ValueError(f"save: the options {sorted(unknown)} are not supported.")
    layer, files = _unwrapped(layer), {}
    if not (isinstance(layer, Layer) and configs.get("skip_forward")):
        files[""] = writing.write(*trace(layer, input_spec, configs))
    for name, specs in _other_methods(layer).items():
        files[f".{name}"] = writing.write(*trace(getattr(layer, name), specs, {}))
    if not files:
        raise ValueError("save: skip_forward leaves nothing, as no other method has to_static.")
    for suffix, (program, weights) in files.items():
        models.save(os.fspath(path) + suffix, program, weights)


def _other_methods(layer: Any) -> dict[str, Any]:
    """The methods to save besides `forward`, with their inputs if they do not know those."""
    if isinstance(layer, TranslatedLayer):
        return {name: layer._input_spec(name) for name in layer._models if name != "forward"}
    return {
        name: None
        for name, member in (inspect.getmembers_static(layer) if isinstance(layer, Layer) else ())
        if isinstance(member, StaticFunction) and name != "forward" and name[:8] != "_static_"
    }


def _unwrapped(layer: Any) -> Any:
    return layer._layers if type(layer).__name__ == "DataParallel" else layer


@guarding
def _evaluating(layer: Any) -> list[AtomicBlock]:
    return [updating(vars(part), {"training": False}) for part in parts_of(layer)]


def _before_pruning(
    function: Any, given: Sequence[Any], configs: dict[str, Any]
) -> tuple[Sequence[Any], set[str | None]]:
    """The arguments to trace with, and the names of those inputs that the model must not have.

    `given` may list only some of the arguments that `to_static` was told of. It then says which
    inputs to keep, and its items are not the first arguments.
    """
    function = function.forward if isinstance(function, Layer) else function
    whole = function._input_spec if isinstance(function, StaticFunction) else None
    if whole is None or len(given) > len(whole):
        return given, set()
    if len(given) == len(whole):
        return _whole_dicts(given, whole)

    def is_same(a: Any, b: Any) -> bool:
        if isinstance(a, InputSpec) and isinstance(b, InputSpec):
            return a.name == b.name
        return a is b or (isinstance(a, int | float | str) and type(a) is type(b) and a == b)

    left, specs, left_out = list(given), [], set[str | None]()
    for spec in whole:
        at = next((at for at, item in enumerate(left) if is_same(item, spec)), None)
        specs.append(spec if at is None else left.pop(at))
        if at is None:
            left_out |= {x.name for x in tree_leaves(spec) if isinstance(x, InputSpec)}
    prunes = any(configs.get(name) is not None for name in PRUNING)
    return (given, set()) if left or (left_out and not prunes) else (specs, left_out)


def _whole_dicts(given: Sequence[Any], whole: Sequence[Any]) -> tuple[list[Any], set[str | None]]:
    """A dict that has only some of the keys which `to_static` was told of gets the rest back."""
    specs, left_out = [], set[str | None]()
    for own, known in zip(given, whole):
        if isinstance(own, dict) and isinstance(known, dict) and own.keys() < known.keys():
            rest = {key: spec for key, spec in known.items() if key not in own}
            left_out |= {x.name or key for key, x in rest.items() if isinstance(x, InputSpec)}
            own = known | own
        specs.append(own)
    return specs, left_out


def trace(
    function: Any, input_spec: Any, configs: dict[str, Any], caller: str = "save"
) -> tuple[Graph, dict[Value, str], dict[Value, writing.Weight]]:
    """The graph to export, the names of its inputs, and its weights."""
    if not callable(function):
        raise TypeError(f"{caller}: expected a Layer or a function, got {type(function).__name__}.")
    if not isinstance(input_spec, list | tuple | None):
        raise TypeError(f"{caller}: input_spec must be a list, got {type(input_spec).__name__}.")
    function = _unwrapped(function)
    specs, named = declared_inputs(function, caller) if input_spec is None else (input_spec, {})
    specs, left_out = _before_pruning(function, specs, configs)
    tracer = Tracer()
    with _evaluating(function), keeping_buffers(function), within(tracer, grad_enabled=False):
        inputs, returned = call_on_specs(function, specs, named, tracer, caller)
        results = [y for y in tree_leaves(returned, by_key=True) if y is not None]
        outputs = [
            graph_value(tracer.lift(y if isinstance(y, Tensor) else to_tensor(y))) for y in results
        ]
    if not outputs:
        raise ValueError(f"{caller}: the function returns no tensor, so there is nothing to save.")
    _warn_of_writes(function, tracer, caller)
    if configs.get("output_spec") is not None:
        outputs = [outputs[_position(item, outputs)] for item in configs["output_spec"]]
    inputs = {value: name for value, name in inputs.items() if name not in left_out}
    if (kept := configs.get("input_names_after_prune")) is not None:
        inputs = {value: name for value, name in inputs.items() if name in kept}
    graph = Graph(tracer.graph.inputs, tracer.graph.nodes, outputs)
    return graph, inputs, weights_of(tracer)


def _warn_of_writes(function: Any, tracer: Tracer, caller: str) -> None:
    written = {id(capture.source) for capture in tracer.written()}
    names = [
        f"{type(part).__name__}.{name}"
        for part in parts_of(function)
        for name, x in (*part._buffers.items(), *part._parameters.items())
        if id(x) in written
    ]
    if names:
        warnings.warn(
            f"{caller}: the layer changes {', '.join(dict.fromkeys(names))}, but each run of the "
            "saved model starts from the values of now. Make such state an input and a result.",
            stacklevel=4,
        )


def _position(item: Any, outputs: Sequence[Value]) -> int:
    if isinstance(item, int):
        if not -len(outputs) <= item < len(outputs):
            raise ValueError(f"output_spec lists {item}, but there are {len(outputs)} results.")
        return item
    matches = [
        position
        for position, y in enumerate(outputs)
        if (y.dtype, y.ndim) == (item.dtype, item.ndim)
        and not any(surely(m != n) for m, n in zip(y.shape, item._shape))
    ]
    if len(matches) != 1:
        raise ValueError(
            f"{len(matches)} results are like the {list(item.shape)} tensor in output_spec. "
            "List the positions of the results to keep, such as [0]."
        )
    return matches[0]
