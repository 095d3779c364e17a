"""The tracer, which records ops into a graph instead of running them.

The tape works on traced tensors just as it does eagerly, so differentiating a graph is running
backward under its tracer.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from oarlock.autograd.nodes import Function, Leaf
from oarlock.core.dispatch import Attrs, Op
from oarlock.core.errors import SymbolicError, in_library, label
from oarlock.core.modes import Mode, within
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, edge_of, graph_value, is_symbolic, wrap
from oarlock.core.trees import tree_map
from oarlock.ir.graph import (
    Expansion,
    Graph,
    Literal,
    NativeCall,
    Node,
    Origin,
    Value,
    constant_op,
    forbid_op,
)
from oarlock.ir.sizes import Condition


class Capture(NamedTuple):
    """A tensor from outside, such as a parameter, that the graph reads and perhaps writes."""

    source: Tensor
    proxy: Tensor  # stands for it inside, and follows writes
    start: Tensor  # what the proxy was at first: the graph's input


class Tracer(Mode):
    traces = True

    def __init__(self) -> None:
        self.graph = Graph()
        self.captures: dict[int, Capture] = {}
        self.arguments: dict[int, Tensor] = {}  # by an eager tensor's id, the input made for it
        self.reached: set[int] = set()  # those of them that the code also found outside
        self.assumptions: list[Callable[[], bool]] = []  # the graph is stale once one is false
        self._inferring = False

    def input(self, spec: Spec, name: str | None = None) -> Tensor:
        value = Value(spec.shape, spec.dtype, self)
        value.name = name
        self.graph.inputs.append(value)
        return wrap(value)

    def stand_in(self, x: Tensor, spec: Spec | None = None) -> Tensor:
        """An input for the eager tensor `x`, which is a leaf only if that is."""
        proxy = self.input(spec or Spec.of(x._data), x._name)
        if (edge := edge_of(x)) is not None:
            proxy._edge = (
                Leaf() if isinstance(edge, Leaf) else Function("input", (), lambda grad: ())
            )
        return proxy

    def constant(self, array: Array) -> Tensor:
        x = self.apply(constant_op, (), {"value": Literal(array)})
        graph_value(x).constant = array
        return x

    def lift(self, x: Tensor) -> Tensor:
        """The tensor that stands for `x` in this graph, with every write so far applied."""
        if is_symbolic(x):
            if x._data.tracer is not self:
                raise SymbolicError(
                    f"the tensor {x._data} belongs to another Program or to a finished trace. "
                    "Pass it as an input instead."
                )
        elif id(x) in self.arguments:
            self.reached.add(id(x))
            x = self.arguments[id(x)]
        elif id(x) in self.captures:
            x = self.captures[id(x)].proxy
        elif x._view is not None and x._view.steps and x._view.tracks:
            steps, x = x._view.steps, self.lift(_whole(x))
            with scoped(grad_enabled=True):
                for op, attrs in steps:
                    x = op(x, **attrs)
        else:
            x = self._capture(x)
        edge_of(x)  # replays a view whose base has been written
        return x

    def _capture(self, x: Tensor) -> Tensor:
        key = id(x._view.root) if x._view is not None and x._view.tracks else id(x)
        if key not in self.captures:
            proxy = self.stand_in(x)
            self.captures[key] = Capture(x, proxy, snapshot(proxy))
        return self.captures[key].proxy

    def read(self, x: Tensor) -> Array | None:
        """The elements of `x` if they are the same on every run of the graph."""
        if is_symbolic(x):
            edge_of(x)
            return x._data.constant
        return None

    def knows(self, x: Tensor) -> bool:
        return self.read(x) is not None

    def assume(self, holds: Callable[[], bool]) -> None:
        self.assumptions.append(holds)

    def written(self) -> list[Capture]:
        """The outside tensors that the graph changes."""
        return [c for c in self.captures.values() if self.lift(c.proxy)._data is not c.start._data]

    def forbid(self, condition: Condition) -> None:
        if not self._inferring:  # a shape rule runs again on the real sizes
            self.apply(forbid_op, (), condition._asdict())

    def apply(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        try:
            inputs = [self.lift(x) if isinstance(x, Tensor) else x for x in op.operands(inputs)]
            result = self.emit(op, [x._data if isinstance(x, Tensor) else x for x in inputs], attrs)
        except Exception as error:
            label(error, op.name)
            raise
        result = tuple(map(wrap, result)) if type(result) is tuple else wrap(result)
        if state.grad_enabled:
            op.record(inputs, result, attrs)
        return result

    def call_native(self, native: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        arguments = tree_map(self._value_of, native.bind(args, kwargs))
        start = len(self.graph.nodes)
        result = native.body(*args, **kwargs)
        call = NativeCall(native, arguments, tree_map(self._value_of, native.listed(result)))
        for node in self.graph.nodes[start:]:
            node.calls = (call, *node.calls)
        return result

    def _value_of(self, x: Any) -> Any:
        return self.lift(x)._data if isinstance(x, Tensor) else x

    def emit(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        self._inferring = True
        try:
            specs, body = op.infer(*inputs, **attrs), None
        finally:
            self._inferring = False
        if isinstance(specs, Expansion):
            specs, body = specs
        listed = specs if type(specs) is tuple else (specs,)
        outputs = tuple(Value(spec.shape, spec.dtype, self) for spec in listed)
        self.graph.nodes.append(Node(op, tuple(inputs), attrs, outputs, _origin(op), body))
        return outputs if type(specs) is tuple else outputs[0]


def current_tracer() -> Tracer:
    """The mode, for code that runs only while a graph is traced."""
    assert isinstance(state.mode, Tracer)
    return state.mode


def snapshot(x: Tensor) -> Tensor:
    """What a traced tensor stands for now, whatever is written to it later."""
    edge, copy = edge_of(x), wrap(x._data)
    copy._edge = edge
    return copy


def _whole(x: Tensor) -> Tensor:
    """A handle to all of the tensor that the eager view `x` shows a part of."""
    assert x._view is not None
    root = x._view.root
    whole = wrap(root._data)
    whole._storage, whole._edge = root._storage, root._edge
    whole._view = type(x._view)(root, (), tracks=True)
    return whole


def _origin(op: Op) -> Origin:
    name = op.name
    frame: FrameType | None = sys._getframe()
    while frame is not None and in_library(frame.f_globals.get("__name__", "")):
        if frame.f_code.co_name == "public_call":
            name = frame.f_locals["name"]
        frame = frame.f_back
    return Origin(name, frame.f_code.co_filename, frame.f_lineno) if frame else Origin(name, "", 0)


def expand(function: Callable[..., Any], specs: Sequence[Spec]) -> Expansion:
    """Trace a function of tensors that uses nothing from outside."""
    tracer = Tracer()
    with within(tracer, grad_enabled=False):
        result = function(*[tracer.input(spec) for spec in specs])
        listed = result if type(result) is tuple else (result,)
        outputs = tracer.graph.outputs = [graph_value(tracer.lift(x)) for x in listed]
    if tracer.captures:
        raise TypeError("a composite op must take every tensor that it uses as an argument.")
    return Expansion(tuple(outputs) if type(result) is tuple else outputs[0], tracer.graph)
