"""A tracer that turns each op that it is given into PIR ops, which a subclass writes down."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from oarlock import ops
from oarlock.compiler.passes import prune
from oarlock.core import dtypes
from oarlock.core.dispatch import Attrs, Op
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, wrap
from oarlock.formats.op_types import PIR_TYPES
from oarlock.ir.graph import Expansion, Graph, Node, Origin, Value, defined_symbols
from oarlock.ir.sizes import Atom, Condition, Dim, Size
from oarlock.ir.tracer import Tracer
from oarlock.ops.define.elementwise import Elementwise, Scalar

# A rule takes the result's spec, the op's operands and its attributes. It calls `pir` or other
# ops, and returns the result, or NotImplemented to have the op replaced by its body.
RULES: dict[str, Callable[..., Any]] = {}
RANDOM = ("uniform", "sample")  # their first input is the generator's state, which files lack
_ATOMS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "//": operator.floordiv,
    "/": lambda a, b: ops.cast(a, dtypes.float64) / b,
    "**": lambda a, b: ops.cast(a, dtypes.float64) ** b,
    "max": ops.maximum,
    "min": ops.minimum,
    "broadcast": lambda a, b: ops.where(a == 1, b, a),
}


class Weight(NamedTuple):
    name: str
    array: Array
    trainable: bool


def rule(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def current() -> Writer:
    return cast(Writer, state.mode)


def pir(name: str, *inputs: Any, **attributes: Any) -> Any:
    """Write an op of the table. Attributes go by their PIR names."""
    return current().pir(name, inputs, attributes)


class NoCounterpart(Exception):
    """From `pir`, if the format lacks that op. The op whose rule asked is replaced by its body."""


class Writer(Tracer):
    """What the formats share: the walk, the formulas of sizes, and the rules."""

    rules: Mapping[str, Callable[..., Any]] = RULES

    def __init__(self) -> None:
        super().__init__()
        self.ops: list[Any] = []  # of the block that is being written
        self.origin = Origin("", "", 0)  # of the user's call that is being written
        self.ids: dict[Value, int] = {}
        self.numbers = itertools.count(1)
        self.sources: ChainMap[str, Any] = ChainMap()  # by symbol, a tensor and its axis
        self.sizes: ChainMap[Any, Tensor] = ChainMap()  # the Dims and atoms computed so far
        self.written_ops: ChainMap[str, list[int]] = ChainMap()  # their results, by their text
        self.products: dict[int, tuple[Tensor, ...]] = {}  # the operands of each `linear`
        self.transposes: dict[int, tuple[Tensor, Any]] = {}  # the operand and the order of each
        self.resizings: dict[int, Any] = {}  # the image, the method and the new axes of each

    def write(
        self,
        graph: Graph,
        inputs: Mapping[Value, str],
        weights: Mapping[Value, Weight],
        names: Sequence[str],
    ) -> None:
        graph = prune(Graph(graph.inputs, [*map(_without_generator, graph.nodes)], graph.outputs))
        with within(self, grad_enabled=False):
            given = {value: self.data(value, name) for value, name in inputs.items()}
            for value in graph.inputs:
                if value not in given and value not in weights:
                    raise ValueError(
                        f"the outputs need the input {value.name!r}, which is not among the feeds."
                    )
                given[value] = given[value] if value in given else self.weight(weights[value])
            self.finish(self.replay(graph, [given[value] for value in graph.inputs]), names)

    # What each format does in its own way.

    def data(self, value: Value, name: str) -> Tensor:
        raise NotImplementedError

    def weight(self, weight: Weight) -> Tensor:
        raise NotImplementedError

    def finish(self, results: Sequence[Tensor], names: Sequence[str]) -> None:
        raise NotImplementedError

    def axis_size(self, x: Tensor, axis: int) -> Tensor:
        raise NotImplementedError

    def pir(self, name: str, inputs: Sequence[Any], given: dict[str, Any]) -> Any:
        raise NotImplementedError

    def missing(self, op: Op, inputs: Sequence[Any], specs: Sequence[Spec]) -> list[Tensor]:
        """Raise for an op that cannot be written, or stand in for its results."""
        raise NotImplementedError

    # Values.

    def number(self, x: Tensor) -> int:
        return self.ids[self.lift(x)._data]

    def handle(self, spec: Spec, number: int) -> Tensor:
        value = Value(spec.shape, spec.dtype, self)
        self.ids[value] = number
        x = wrap(value)
        for symbol, _, axis in defined_symbols([value]):
            self.sources.setdefault(symbol, (x, axis))
        return x

    @contextlib.contextmanager
    def block(self) -> Iterator[list[Any]]:
        outer, scopes = self.ops, (self.sources, self.sizes, self.written_ops)
        self.ops = []
        for scope in scopes:
            scope.maps.insert(0, {})
        try:
            yield self.ops
        finally:  # the walk goes on after NoCounterpart
            self.ops = outer
            for scope in scopes:
                del scope.maps[0]

    # Sizes.

    def size(self, size: Size) -> Tensor:
        """A number or a Dim as a 0-d tensor, which rounds as Python's numbers do."""
        if not isinstance(size, Dim):
            return ops.full([], size, dtypes.float64 if type(size) is float else dtypes.int64)
        if (key := repr(size)) not in self.sizes:
            terms = []
            for atoms, factor in size.terms.items():
                factors = [
                    *map(self._atom, atoms),
                    *[self.size(factor)] * (factor != 1 or not atoms),
                ]
                terms.append(functools.reduce(operator.mul, factors))
            self.sizes[key] = functools.reduce(operator.add, terms)
        return self.sizes[key]

    def _atom(self, atom: Atom) -> Tensor:
        if atom.text not in self.sizes:
            found = self.formula(atom) if atom.args else self.axis_size(*self.sources[atom.name])
            self.sizes[atom.text] = found
        return self.sizes[atom.text]

    def formula(self, atom: Atom) -> Tensor:
        return _ATOMS[atom.name](*map(self.size, atom.args))

    # Ops.

    def results_of(self, name: str, inputs: Sequence[Any], given: dict[str, Any]) -> list[Any]:
        """The specs that loading this PIR op would give."""
        op = PIR_TYPES[name]
        attributes = {
            a.name: given.get(a.pir, a.default) for a in op.attributes if "^" not in a.marks
        }
        with within(scratch := Tracer()):
            operands = _mapped(lambda x: scratch.input(x._data), inputs)
            values = dict(itertools.zip_longest(op.inputs, operands))
            result = op.run(op.implementation(), values | attributes)
        return _mapped(lambda y: y._data, list(result) if len(op.outputs) > 1 else [result])

    def forbid(self, condition: Condition) -> None:
        """A file has no checks on sizes but those of its ops."""

    def emit(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        specs, body = op.infer(*inputs, **attrs), None
        if isinstance(specs, Expansion):
            specs, body = specs
        results = self.lower(op, inputs, attrs, specs if type(specs) is tuple else (specs,), body)
        values = tuple(y._data for y in results)
        return values if type(specs) is tuple else values[0]

    def lower(
        self, op: Op, inputs: Sequence[Any], attrs: Attrs, specs: Sequence[Spec], body: Graph | None
    ) -> list[Any]:
        operands = [wrap(x) if isinstance(x, Value) else x for x in inputs]
        out = specs[0] if len(specs) == 1 else specs
        result: Any = NotImplemented
        with contextlib.suppress(NoCounterpart):
            if isinstance(op, Elementwise):
                result = self.rules["elementwise"](out, op, operands, attrs)
            elif op.name in self.rules:
                result = self.rules[op.name](out, *operands, **attrs)
        if result is NotImplemented:
            if isinstance(op, Elementwise) and not isinstance(op, Scalar):
                body = op.unfused(inputs, attrs)
            if body is None:
                return self.missing(op, inputs, specs)
            result = self.replay(body, [x for x in operands if isinstance(x, Tensor)], False)
        results = list(result) if isinstance(result, list | tuple) else [result]
        try:
            return [
                None if y is None else self.handle(spec, self.number(self._cast(y, spec)))
                for y, spec in zip(results, specs, strict=True)
            ]
        except NoCounterpart:  # of the cast
            return self.missing(op, inputs, specs)

    def _cast(self, y: Tensor, spec: Spec) -> Tensor:
        return y if y.dtype is spec.dtype else pir("cast", y, dtype=spec.dtype)

    def replay(
        self, graph: Graph, inputs: Sequence[Tensor], outermost: bool = True
    ) -> list[Tensor]:
        values: dict[Value, Any] = {
            value: self.handle(value, self.number(x)) for value, x in zip(graph.inputs, inputs)
        }
        for node in graph.nodes:
            if node.outputs:
                operands = [values[x]._data if isinstance(x, Value) else x for x in node.inputs]
                self.origin = node.origin if outermost else self.origin
                results = self.lower(node.op, operands, node.attrs, node.outputs, node.body)
                values.update(zip(node.outputs, results))
        return [values[value] for value in graph.outputs]


def _mapped(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_mapped(function, item) for item in value]
    return function(value) if isinstance(value, Tensor) else value


def _without_generator(node: Node) -> Node:
    if node.op.name not in RANDOM:
        return node
    return Node(node.op, node.inputs[1:], node.attrs, node.outputs, node.origin)


def exact_float(value: Any) -> bool:
    """Whether `full`, whose value is a float64, can hold this number."""
    return not np.iscomplexobj(value) and (value != value or float(value) == value)
