"""`to_static(full_graph=True)`: trace once for each kind of input, and run that graph."""

from __future__ import annotations

import dataclasses
import inspect
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock.autograd.nodes import Leaf
from oarlock.compiler.debug import report
from oarlock.compiler.function import CompiledFunction
from oarlock.compiler.steps import Gradients, StepTracer, add_gradients
from oarlock.core.arrays import overlap
from oarlock.core.cache import BoundedCache
from oarlock.core.dtypes import default_dtype
from oarlock.core.locks import new_lock
from oarlock.core.modes import at_once, catch_up, within
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of
from oarlock.core.trees import Placeholder, filler, tree_leaves, tree_map, tree_merge
from oarlock.ir.graph import Node
from oarlock.ir.sizes import Dim
from oarlock.ir.tracer import snapshot
from oarlock.ops.define.views import copy_op
from oarlock.ops.define.writes import is_shared, store_result
from oarlock.ops.shape.reshape import squeeze_native
from oarlock.ops.tensor.array import TensorArray
from oarlock.ops.tensor.creation import to_tensor
from paddle.jit._guards import guarding_layers, is_layer, layer_state, named_layers
from paddle.static.specs import InputSpec, check_input, symbolic

TRACES_KEPT = 64


def listed(result: Any) -> Any:
    """A tensor array leaves a graph as a list, for which its length must be known."""
    return list(result) if isinstance(result, TensorArray) else result


class CacheEntry:
    """What one run of the Python function compiled to, and the guards under which that holds."""

    def __init__(self, call: Callable[[Any], Any], arguments: Any, specs: dict[int, Spec]) -> None:
        tracer = StepTracer()
        given = _tensors(arguments)
        proxies = [tracer.stand_in(x, specs.get(id(x))) for x in given]
        inputs = [snapshot(proxy) for proxy in proxies]
        stand_ins = tracer.arguments = {id(x): proxy for x, proxy in zip(given, proxies)}
        outputs: list[Tensor] = []

        def keep(item: Any) -> Any:
            if not isinstance(item, Tensor):
                return item
            outputs.append(output := snapshot(tracer.lift(item)))
            if output._edge in tracer.spent:
                output._edge = None
            return Placeholder(len(outputs) - 1)

        with within(tracer, saved_hooks=None):
            result = call(tree_map(lambda x: stand_ins.get(id(x), x), arguments))
            self.result = tree_map(keep, tree_map(listed, result))
            tracer.finish()
            captures = list(tracer.captures.values())
            sources = [*given, *(capture.source for capture in captures)]
            positions = {id(x): position for position, x in enumerate(sources)}
            self.actions = [
                ([positions[id(x)] for x in action.owners], [*map(keep, action.values)])
                if isinstance(action, Gradients)
                else action
                for action in tracer.actions
            ]
            proxies += [capture.proxy for capture in captures]
            inputs += [capture.start for capture in captures]
            self.written = {
                position: keep(proxy)
                for position, (proxy, start) in enumerate(zip(proxies, inputs))
                if tracer.lift(proxy)._data is not start._data
            }
        self.captured = [capture.source for capture in captures]
        self.signatures = [*map(_signature, self.captured)]
        self.function = CompiledFunction(tracer, inputs, outputs)
        self.assumptions, self.autocast = tracer.assumptions, state.autocast
        self.guesses_ranks = any(map(_guesses_a_rank, tracer.graph.nodes))
        self.pinned = {at: x for at, x in enumerate(given) if id(x) in tracer.reached}
        self.leaves = [_is_trainable(sources[position]) for position in self.written]

    def is_current(self, given: list[Tensor]) -> bool:
        """Whether tracing again would find the same outside state."""
        if self.signatures != [*map(_signature, self.captured)]:
            return False
        inputs = [*given, *self.captured]
        return (
            all(holds() for holds in self.assumptions)
            and self.autocast == state.autocast
            and all(given[position] is x for position, x in self.pinned.items())
            and (not self.written or len({*map(id, inputs)}) == len(inputs))
            and self.leaves == [_is_trainable(inputs[position]) for position in self.written]
        )

    def __call__(self, given: list[Tensor]) -> Any:
        inputs = [*given, *self.captured]
        sources = list(inputs)
        for position in self.written:
            target = inputs[position]
            if any(x is not target and overlap(x._data, target._data) for x in inputs):
                raise ValueError(
                    "to_static: the function changes a tensor in place that shares memory with "
                    "another of its inputs. Pass the whole tensor and slice it inside."
                )
            if state.grad_enabled and is_shared(target) and any(self.function.differentiable):
                sources[position] = copy_op(target)  # backward may need the old elements
        results: list[Any] = list(self.function(sources))
        for position, slot in self.written.items():
            target = inputs[position]
            # A trainable leaf can only have been written under no_grad.
            with scoped(grad_enabled=state.grad_enabled and not _is_trainable(target)):
                store_result(target, results[slot.position], ())
        for action in self.actions:  # see Note [Traced steps]
            if callable(action):
                action()
            else:
                owners, slots = action
                add_gradients([inputs[at] for at in owners], [results[s.position] for s in slots])
                for own in slots:  # or clearing would zero them for this list's sake
                    results[own.position] = None
        return tree_map(filler(results), self.result)


def _guesses_a_rank(node: Node) -> bool:
    """`squeeze` drops an axis only if its size is 1."""
    inputs = [call.arguments["x"] for call in node.calls if call.op is squeeze_native]
    return any(isinstance(size, Dim) for x in inputs for size in x.shape)


def _tensors(arguments: Any) -> list[Tensor]:
    """Each tensor once, so that one passed twice is still one inside."""
    return list({id(x): x for x in tree_leaves(arguments) if isinstance(x, Tensor)}.values())


def _matched(specs: Any, argument: Any) -> list[tuple[Any, Any]]:
    """Each leaf with its spec. The items of two dicts with the same keys meet by key."""
    if isinstance(argument, Tensor) and isinstance(specs, InputSpec):
        return [(specs, argument)]
    pairs: list[tuple[Any, Any]] = []

    def match(spec: Any, item: Any, path: Any) -> Any:
        pairs.extend(zip(tree_leaves(spec), tree_leaves(item)))
        return spec

    tree_merge(match, specs, argument)
    return pairs


def _signature(x: Tensor) -> tuple[Any, ...]:
    return x._data.shape, x._data.dtype, edge_of(x) is None


def _is_trainable(x: Tensor) -> bool:
    return isinstance(edge_of(x), Leaf)


class WholeGraphs:
    """The traces of one function. Its Python code runs only while it is traced."""

    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any] | None) -> None:
        self._function, self._input_spec = function, input_spec
        self._signature = inspect.signature(function)
        self.traces = BoundedCache[Any, CacheEntry](TRACES_KEPT)
        self._lock = new_lock()
        self._frees_sizes = True  # until the number of a result's axes depends on one

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        catch_up()
        bound = self._signature.bind(*args, **kwargs)
        arguments = tree_map(
            lambda x: to_tensor(x) if isinstance(x, np.ndarray) else x, (bound.args, bound.kwargs)
        )
        declared = self._declared(arguments[0])
        declared = declared if self._frees_sizes else {}
        given = _tensors(arguments)
        key = self._key(arguments, given, declared)
        with self._lock:
            trace = self.traces.pop(key, None)
            if trace is None or not trace.is_current(given):
                report(lambda: f"tracing {name_of(self._function)}: {self._why(trace, key)}")
                specs = {tensor: symbolic(spec) for tensor, spec in declared.items()}
                function = convert_whole(self._function)
                with guarding_layers(key) as guards:
                    trace = CacheEntry(lambda a: function(*a[0], **a[1]), arguments, specs)
                trace.assumptions += guards
                if declared and trace.guesses_ranks:
                    self._frees_sizes = False
                    return self(*args, **kwargs)
            self.traces[key] = trace
        with at_once():
            return trace(given)

    def _why(self, stale: CacheEntry | None, key: Any) -> str:
        if stale is not None:
            return "a layer from outside changed, or such a tensor's shape, dtype or gradient"
        if not self.traces:
            return "its first call"
        causes = "its arguments", "its layers", "the gradient mode", "the default dtype"
        pairs = zip(causes, key, next(reversed(self.traces)))
        return " and ".join(cause for cause, new, old in pairs if new != old) + " changed"

    def _declared(self, args: Sequence[Any]) -> dict[int, InputSpec]:
        """The InputSpec of each tensor that has one, by the tensor's id."""
        found = {}
        for position, (specs, arg) in enumerate(zip(self._input_spec or (), args)):
            for spec, x in _matched(specs, arg):
                spec = InputSpec.from_tensor(spec) if isinstance(spec, Tensor) else spec
                if isinstance(spec, InputSpec) and isinstance(x, Tensor):
                    check_input(spec, Spec.of(x._data), spec.name or f"argument {position}")
                    found[id(x)] = spec
        return found

    def _key(self, arguments: Any, given: list[Tensor], declared: dict[int, InputSpec]) -> Any:
        """Everything that the Python code may have depended on, apart from outside state."""
        positions = {id(x): position for position, x in enumerate(given)}

        def describe(item: Any) -> Any:
            if isinstance(item, Tensor):
                shape, *rest = _signature(item)
                return positions.get(id(item), id(item)), declared.get(id(item), shape), *rest
            if isinstance(item, list | tuple | dict):
                return type(item), *map(describe, item.items() if isinstance(item, dict) else item)
            if is_layer(item):
                return layer_state(item)
            if (
                not isinstance(item, Hashable)
                and hasattr(item, "__dict__")
                and (dataclasses.is_dataclass(item) or isinstance(item, types.SimpleNamespace))
            ):
                return type(item), describe(vars(item))
            is_key = isinstance(item, Hashable) and type(item) is not float
            return type(item), item if is_key else repr(item)

        owner = getattr(self._function, "__self__", None)
        outside = [None if is_layer(owner) else owner, *named_layers(self._function)]
        return describe(arguments), describe(outside), state.grad_enabled, default_dtype()


def name_of(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__name__)


def convert_whole(function: Callable[..., Any]) -> Callable[..., Any]:
    from paddle.jit.conversion import convert  # it loads `ast`, which default mode never needs

    return convert(function)
