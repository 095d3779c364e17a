"""The IR, and the tracer that records ops into it instead of running them.

The IR is pure: a write gives a tensor a new `Value`. The tape works on traced tensors just as it
does eagerly, so differentiating a graph is running backward under its tracer.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from oarlock.core.dims import Condition, Dim, Size
from oarlock.core.dtypes import DType
from oarlock.core.errors import NegativeSizeError, SymbolicError, in_library, label
from oarlock.core.node import Function, Leaf
from oarlock.core.op import Attrs, Op, Primitive, not_a_tensor
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, edge_of, is_symbolic, wrap


class Value(Spec):
    """The result of a node, or an input of a graph. It stands in for a tensor's array."""

    __slots__ = ("constant", "name", "tracer")

    def __init__(self, shape: Iterable[Size], dtype: DType, tracer: Tracer) -> None:
        super().__init__(shape, dtype)
        self.tracer = tracer
        self.name: str | None = None
        self.constant: Array | None = None  # its elements, if the graph always has the same

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise SymbolicError(f"the elements of {self} are not known until its graph runs.")


class Origin(NamedTuple):
    """The public function, and the user's line, that recorded a node."""

    op: str
    file: str
    line: int


@dataclass(eq=False)
class Node:
    op: Op
    inputs: tuple[Any, ...]  # Values; an elementwise op also takes numbers and Dims
    attrs: Attrs
    outputs: tuple[Value, ...]
    origin: Origin
    body: Graph | None = None  # what a composite expands to


@dataclass(eq=False)
class Graph:
    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)


class Expansion(NamedTuple):
    """What a composite's `infer` returns in place of specs."""

    result: Any
    body: Graph


class Literal:
    """An array as an attribute: hashable, and equal only to itself."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __repr__(self) -> str:
        return str(self.array.tolist()) if self.array.size <= 8 else "..."


class Constant(Primitive):
    never_fails = True

    def infer(self, *, value: Literal) -> Spec:
        return Spec.of(value.array)

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Array:
        return attrs["value"].array


class Forbid(Primitive):
    """Raises at run time if the sizes meet a condition that could not be decided while tracing."""

    has_effect = True

    def infer(self, **attrs: Any) -> tuple[()]:
        return ()

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> tuple[()]:
        condition = Condition(**attrs)
        if condition.holds({}):
            raise ValueError(f"the sizes that were fed do not fit this op, because {condition}.")
        return ()


class ReadSize(Primitive):
    """Turns a one-element tensor into an unknown size: the first of an empty result."""

    def infer(self, x: Spec) -> Spec:
        return Spec((Dim.fresh(), 0), x.dtype)

    def kernel(self, x: Array) -> Array:
        if x.item() < 0:
            raise NegativeSizeError(
                f"a size computed in a graph cannot be negative, got {x.item()}."
            )
        return x.reshape(1)[:0].reshape(x.item(), 0)


constant_op, forbid_op, read_size_op = Constant(), Forbid(), ReadSize()


class Capture(NamedTuple):
    """A tensor from outside, such as a parameter, that the graph reads and perhaps writes."""

    source: Tensor
    proxy: Tensor  # stands for it inside, and follows writes
    start: Tensor  # what the proxy was at first: the graph's input


class Tracer:
    hides_dims = False  # whether `Tensor.shape` shows unknown sizes as -1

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
        x._data.constant = array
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

    def written(self) -> list[Capture]:
        """The outside tensors that the graph changes."""
        return [c for c in self.captures.values() if self.lift(c.proxy)._data is not c.start._data]

    def forbid(self, condition: Condition) -> None:
        if not self._inferring:  # a shape rule runs again on the real sizes
            self.apply(forbid_op, (), condition._asdict())

    def apply(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        try:
            inputs = [self.lift(x) if isinstance(x, Tensor) else x for x in inputs]
            if isinstance(op, Primitive) and not all(isinstance(x, Tensor) for x in inputs):
                raise not_a_tensor(next(x for x in inputs if not isinstance(x, Tensor)))
            result = self.emit(op, [x._data if isinstance(x, Tensor) else x for x in inputs], attrs)
        except Exception as error:
            label(error, op.name)
            raise
        result = tuple(map(wrap, result)) if type(result) is tuple else wrap(result)
        if state.grad_enabled:
            op.record(inputs, result, attrs)
        return result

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
    with scoped(tracer=tracer, grad_enabled=False):
        result = function(*[tracer.input(spec) for spec in specs])
        listed = result if type(result) is tuple else (result,)
        outputs = tracer.graph.outputs = [tracer.lift(x)._data for x in listed]
    if tracer.captures:
        raise TypeError("a composite op must take every tensor that it uses as an argument.")
    return Expansion(tuple(outputs) if type(result) is tuple else outputs[0], tracer.graph)
