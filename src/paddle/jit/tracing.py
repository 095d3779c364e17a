"""Calling a layer or a function on inputs that are only described, to get its graph."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, graph_value, is_symbolic
from oarlock.core.trees import tree_map
from oarlock.ir.graph import Value
from oarlock.ir.sizes import fixed_shape
from oarlock.ir.tracer import Tracer
from paddle.jit._traced import listed
from paddle.jit.api import StaticFunction
from paddle.jit.conversion import convert
from paddle.jit.translated_layer import TranslatedLayer
from paddle.nn import Layer
from paddle.static.specs import InputSpec, symbolic


def parts_of(layer: Any) -> list[Any]:
    owner = getattr(getattr(layer, "dygraph_function", layer), "__self__", layer)
    return owner.sublayers(include_self=True) if isinstance(owner, Layer) else []


@contextlib.contextmanager
def keeping_buffers(layer: Any) -> Iterator[None]:
    """A block after which no layer holds a tensor of the trace."""
    parts = parts_of(layer)
    before = [{**vars(part), **part._buffers} for part in parts]
    try:
        yield
    finally:
        for part, earlier in zip(parts, before):
            for name, x in list(part._buffers.items()):
                if x is None or not is_symbolic(x):
                    continue
                if name not in earlier or not isinstance(earlier[name], Tensor | None):
                    delattr(part, name)  # it was absent, or no buffer
                if name in earlier:
                    setattr(part, name, earlier[name])


def declared_inputs(function: Any, caller: str) -> tuple[Sequence[Any], dict[str, Any]]:
    """The positional and keyword arguments that a function knows of by itself."""
    if isinstance(function, TranslatedLayer):
        return function._input_spec(), {}
    function = function.forward if isinstance(function, Layer) else function
    if isinstance(function, StaticFunction):
        if function._input_spec is not None:
            return function._input_spec, {}
        if function._last_call is not None:
            return function._last_call
    try:
        inspect.signature(function).bind()
    except TypeError:
        raise ValueError(
            f"{caller}: the inputs are unknown. Pass input_spec, or call the to_static function "
            "first."
        ) from None
    return [], {}


def call_on_specs(
    function: Any, specs: Sequence[Any], named: dict[str, Any], tracer: Tracer, caller: str
) -> tuple[dict[Value, str], Any]:
    """The names of the inputs that the specs make in `tracer`, and what the function returns."""
    signature = inspect.signature(function.forward if isinstance(function, Layer) else function)
    parameters = [p.name for p in signature.parameters.values() if p.kind != p.VAR_POSITIONAL]
    inputs = dict[Value, str]()

    def declare(spec: Any, default: str) -> Any:
        if isinstance(spec, Tensor | np.ndarray | Spec):
            spec = InputSpec(fixed_shape(spec.shape), spec.dtype)
        if not isinstance(spec, InputSpec):
            return spec
        if spec.name in inputs.values():
            raise ValueError(f"{caller}: two inputs are named {spec.name!r}.")
        name = spec.name or (f"{default}_{len(inputs)}" if default in inputs.values() else default)
        x = tracer.input(symbolic(spec), name)
        inputs[graph_value(x)] = name
        return x

    def declare_all(tree: Any, default: str) -> Any:
        """An input in a dict is named after its key."""
        if not isinstance(tree, dict):
            return tree_map(
                lambda item: (declare_all if isinstance(item, dict) else declare)(item, default),
                tree,
                lambda item: isinstance(item, list | tuple),
            )
        declared = tree.copy()
        for key in sorted(tree):
            declared[key] = declare_all(tree[key], str(key))
        return declared

    args = [*map(declare_all, specs, [*parameters, *["x"] * len(specs)])]
    keys = dict.fromkeys([*parameters, *named])  # inputs come in the signature's order
    kwargs = {key: declare_all(named[key], key) for key in keys if key in named}
    try:
        return inputs, tree_map(listed, convert(function)(*args, **kwargs))
    except TypeError as error:
        error.add_note(
            f"{caller}: input_spec made {len(inputs)} inputs for the parameters {parameters}. "
            "It takes an InputSpec or an example for each, as in [InputSpec([None, 4])]."
        )
        raise
