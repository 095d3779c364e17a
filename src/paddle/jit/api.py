"""`to_static`: trace a function once for each kind of input, and run its graph."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import inspect
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock.core.dtypes import default_dtype
from oarlock.core.node import Leaf
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of
from oarlock.core.trace import Tracer, snapshot
from oarlock.core.trees import tree_leaves, tree_map
from oarlock.core.views import copy_op
from oarlock.graph.function import Segment
from oarlock.graph.text import render
from oarlock.ops.creation import to_tensor
from oarlock.ops.define.writes import is_shared, store_result
from paddle.static.specs import InputSpec, check_input, symbolic

TRACES_KEPT = 64


class _Slot:
    """Stands in the traced result for a tensor that each call makes anew."""

    def __init__(self, position: int) -> None:
        self.position = position


class Trace:
    """One run of the Python function on symbolic tensors."""

    def __init__(self, call: Callable[[Any], Any], arguments: Any, specs: dict[int, Spec]) -> None:
        tracer = Tracer()
        given = _tensors(arguments)
        proxies = [tracer.stand_in(x, specs.get(id(x))) for x in given]
        inputs = [snapshot(proxy) for proxy in proxies]
        stand_ins = tracer.arguments = {id(x): proxy for x, proxy in zip(given, proxies)}
        outputs: list[Tensor] = []

        def keep(item: Any) -> Any:
            if not isinstance(item, Tensor):
                return item
            outputs.append(snapshot(tracer.lift(item)))
            return _Slot(len(outputs) - 1)

        with scoped(tracer=tracer, saved_hooks=None):
            self.result = tree_map(
                keep, call(tree_map(lambda x: stand_ins.get(id(x), x), arguments))
            )
            captures = list(tracer.captures.values())
            proxies += [capture.proxy for capture in captures]
            inputs += [capture.start for capture in captures]
            self.written = {
                position: keep(proxy)
                for position, (proxy, start) in enumerate(zip(proxies, inputs))
                if tracer.lift(proxy)._data is not start._data
            }
        self.captured = [capture.source for capture in captures]
        self.signatures = [*map(_signature, self.captured)]
        self.segment = Segment(tracer, inputs, outputs)
        self.assumptions = tracer.assumptions
        self.pinned = {at: x for at, x in enumerate(given) if id(x) in tracer.reached}
        sources = [*given, *self.captured]
        self.leaves = [_is_trainable(sources[position]) for position in self.written]

    def is_current(self, arguments: Any) -> bool:
        """Whether tracing again would find the same outside state."""
        if self.signatures != [*map(_signature, self.captured)]:
            return False
        given = _tensors(arguments)
        inputs = [*given, *self.captured]
        return (
            all(holds() for holds in self.assumptions)
            and all(given[position] is x for position, x in self.pinned.items())
            and (not self.written or len({*map(id, inputs)}) == len(inputs))
            and self.leaves == [_is_trainable(inputs[position]) for position in self.written]
        )

    def __call__(self, arguments: Any) -> Any:
        inputs = [*_tensors(arguments), *self.captured]
        sources = list(inputs)
        for position in self.written:
            target = inputs[position]
            if any(x is not target and np.shares_memory(x._data, target._data) for x in inputs):
                raise ValueError(
                    "to_static: the function changes a tensor in place that shares memory with "
                    "another of its inputs. Pass the whole tensor and slice it inside."
                )
            if state.grad_enabled and is_shared(target) and any(self.segment.differentiable):
                sources[position] = copy_op(target)  # backward may need the old elements
        results = self.segment(sources)
        for position, slot in self.written.items():
            target = inputs[position]
            # A trainable leaf can only have been written under no_grad.
            with scoped(grad_enabled=state.grad_enabled and not _is_trainable(target)):
                store_result(target, results[slot.position], ())
        return tree_map(lambda x: results[x.position] if type(x) is _Slot else x, self.result)


def _tensors(arguments: Any) -> list[Tensor]:
    """Each tensor once, so that one passed twice is still one inside."""
    return list({id(x): x for x in tree_leaves(arguments) if isinstance(x, Tensor)}.values())


def _signature(x: Tensor) -> tuple[Any, ...]:
    return x._data.shape, x._data.dtype, edge_of(x) is None


def _is_trainable(x: Tensor) -> bool:
    return isinstance(edge_of(x), Leaf)


def _is_layer(item: Any) -> bool:
    return hasattr(type(item), "sublayers")


def _named_layers(function: Any) -> list[Any]:
    """The layers that a function has as its `self`, in its closure or as globals."""
    found = [getattr(function, "__self__", None)]
    if code := getattr(function, "__code__", None):
        found += map(function.__globals__.get, code.co_names)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is not set yet
                found.append(cell.cell_contents)
    return [*filter(_is_layer, found)]


def _layer_state(layer: Any) -> tuple[Any, ...]:
    """Ids will do, because a trace keeps the tensors that it uses alive."""
    return layer, layer.training, *map(id, (*layer._parameters.values(), *layer._buffers.values()))


class StaticFunction:
    """A function that runs as a graph. Python code in it runs only while it is traced."""

    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any] | None) -> None:
        functools.update_wrapper(self, function)
        self.dygraph_function, self._input_spec = function, input_spec
        self._signature = inspect.signature(function)
        self._traces: dict[Any, Trace] = {}
        self._lock = threading.RLock()

    def __get__(self, instance: Any, owner: type) -> StaticFunction:
        """As a method, it keeps its traces on the instance."""
        if instance is None:
            return self
        name = f"_static_{id(self)}"
        if name not in vars(instance):
            method = self.dygraph_function.__get__(instance, owner)
            vars(instance)[name] = StaticFunction(method, self._input_spec)
        return vars(instance)[name]

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        """A copied layer is traced anew, on its own parameters."""
        return StaticFunction(copy.deepcopy(self.dygraph_function, memo), self._input_spec)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.tracer is not None:
            return self.dygraph_function(*args, **kwargs)
        bound = self._signature.bind(*args, **kwargs)
        arguments = tree_map(
            lambda x: to_tensor(x) if isinstance(x, np.ndarray) else x, (bound.args, bound.kwargs)
        )
        declared = self._declared(arguments[0])
        key = self._key(arguments, declared)
        with self._lock:
            trace = self._traces.pop(key, None)
            if trace is None or not trace.is_current(arguments):
                specs = {tensor: symbolic(spec) for tensor, spec in declared.items()}
                trace = Trace(lambda a: self.dygraph_function(*a[0], **a[1]), arguments, specs)
            self._traces[key] = trace
            if len(self._traces) > TRACES_KEPT:
                del self._traces[next(iter(self._traces))]
        return trace(arguments)

    def _declared(self, args: Sequence[Any]) -> dict[int, InputSpec]:
        """The InputSpec of each tensor that has one, by the tensor's id."""
        found = {}
        for position, (specs, arg) in enumerate(zip(self._input_spec or (), args)):
            for spec, x in zip(tree_leaves(specs), tree_leaves(arg)):
                spec = InputSpec.from_tensor(spec) if isinstance(spec, Tensor) else spec
                if isinstance(spec, InputSpec) and isinstance(x, Tensor):
                    check_input(spec, Spec.of(x._data), spec.name or f"argument {position}")
                    found[id(x)] = spec
        return found

    def _key(self, arguments: Any, declared: dict[int, InputSpec]) -> Any:
        """Everything that the Python code may have depended on, apart from outside state."""
        positions = {id(x): position for position, x in enumerate(_tensors(arguments))}

        def describe(item: Any) -> Any:
            if isinstance(item, Tensor):
                shape, *rest = _signature(item)
                return positions.get(id(item), id(item)), declared.get(id(item), shape), *rest
            if isinstance(item, list | tuple | dict):
                return type(item), *map(describe, item.items() if isinstance(item, dict) else item)
            if _is_layer(item):
                return (*map(_layer_state, item.sublayers(include_self=True)),)
            if (
                not isinstance(item, Hashable)
                and hasattr(item, "__dict__")
                and (dataclasses.is_dataclass(item) or isinstance(item, types.SimpleNamespace))
            ):
                return type(item), describe(vars(item))
            return type(item), item if isinstance(item, Hashable) and type(
                item
            ) is not float else repr(item)

        owner = getattr(self.dygraph_function, "__self__", None)
        outside = [None if _is_layer(owner) else owner, *_named_layers(self.dygraph_function)]
        return describe(arguments), describe(outside), state.grad_enabled, default_dtype()

    def __str__(self) -> str:
        """The graph of each trace so far."""
        graphs = [render(trace.segment.graph()) for trace in self._traces.values()]
        return "\n".join(graphs) or repr(self)


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: None = None,
    backend: str | None = "CINN",
    **kwargs: Any,
) -> Any:
    """Run a function, or a layer's `forward`, as a graph. Use it as a call or as a decorator.

    It needs ``full_graph=True``, and code that does not branch on tensors. `backend` is a hint:
    there is one compiler.

    >>> double = paddle.jit.to_static(lambda x: x + x, full_graph=True)
    >>> double(paddle.to_tensor([1, 2])).tolist()
    [2, 4]
    """
    if kwargs != {"full_graph": True} or build_strategy is not None:
        raise NotImplementedError(
            "to_static: only tracing the whole function is supported. "
            "Pass full_graph=True, and no build_strategy."
        )
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, **kwargs)
    if hasattr(function, "sublayers"):
        function.forward = to_static(function.forward, input_spec, **kwargs)
        return function
    return StaticFunction(getattr(function, "dygraph_function", function), input_spec)
