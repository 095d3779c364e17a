"""A tracer that turns each op that it is given into PIR ops, which a subclass writes down."""

from __future__ import annotations

import contextlib
import dataclasses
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
from oarlock.core.tensor import Array, Tensor, graph_value, wrap
from oarlock.core.trees import tree_leaves, tree_map
from oarlock.formats.writing.outlining import called_op, outline
from oarlock.ir.graph import Expansion, Graph, NativeCall, Node, Origin, Value, defined_symbols
from oarlock.ir.sizes import Atom, Condition, Dim, Size
from oarlock.ir.tracer import Tracer
from oarlock.ops.define.elementwise import Elementwise, Scalar
from oarlock.ops.define.native import SAVED_AS, Native
from oarlock.ops.random.categorical import multinomial_op
from oarlock.ops.random.discrete import permutation_op
from oarlock.ops.random.generator import sample_op, uniform_op
from oarlock.ops.tensor.casts import cast_native

# A rule takes the result's spec, the op's operands and its attributes. It calls `pir` or other
# ops, and returns the result, or NotImplemented to have the op replaced by its body.
RULES: dict[Op, Callable[..., Any]] = {}
# The first input of these is the generator's state, which files lack.
RANDOM = (uniform_op, sample_op, permutation_op, multinomial_op)
WIDE_FLOATS = (dtypes.float32, dtypes.float64)
_ATOMS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "+": operator.add,
    "//": operator.floordiv,
    "quotient": lambda a, b: ops.cast(a // b, dtypes.int64),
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


def rule(*keys: Any, table: dict[Any, Any] = RULES) -> Callable[[Any], Any]:
    """Attach a rule to these ops."""

    def register(function: Any) -> Any:
        table.update(dict.fromkeys(keys, function))
        return function

    return register


def current() -> Writer:
    return cast(Writer, state.mode)


def pir(op: Native[..., Any], *inputs: Any, **attributes: Any) -> Any:
    """Write a native op. Its results' types are what it would give, unless `results` has them."""
    return current().pir(op, inputs, attributes)


class NoCounterpart(Exception):
    """From `pir`, if the format lacks that op. The op whose rule asked is replaced by its body."""


class Writer(Tracer):
    """What the formats share: the walk, the formulas of sizes, and the rules."""

    rules: Mapping[Op, Callable[..., Any]] = RULES

    def __init__(self) -> None:
        super().__init__()
        self.ops: list[Any] = []  # of the block that is being written
        self.origin = Origin("", "", 0)  # of the user's call that is being written
        self.ids: dict[Value, int] = {}
        self.numbers = itertools.count(1)
        self.sources: ChainMap[str, Any] = ChainMap()  # by symbol, a tensor and its axis
        self.sizes: ChainMap[Any, Tensor] = ChainMap()  # the Dims and atoms computed so far
        self.written_ops: ChainMap[str, list[int]] = ChainMap()  # their results, by their text

    def write(
        self,
        graph: Graph,
        inputs: Mapping[Value, str],
        weights: Mapping[Value, Weight],
        names: Sequence[str],
    ) -> None:
        needed = self.prepared(graph).inputs
        with within(self, grad_enabled=False):
            given = {value: self.data(value, name) for value, name in inputs.items()}
            for value in needed:
                if value not in given and value not in weights:
                    raise ValueError(
                        f"the outputs need the input {value.name!r}, which is not among the feeds."
                    )
                given[value] = given[value] if value in given else self.weight(weights[value])
            self.finish(self.replay(graph, [*map(given.get, graph.inputs)]), names)

    def prepared(self, graph: Graph) -> Graph:
        """The nodes to write. A file has no checks but those of its ops."""
        graph = outline(graph, self.keeps)
        nodes = [_without_generator(node) for node in graph.nodes if node.outputs]
        return prune(Graph(graph.inputs, nodes, graph.outputs))

    # What each format does in its own way.

    def keeps(self, op: Native[..., Any], arguments: dict[str, Any]) -> bool:
        """Whether to write such a call whole, and not its body."""
        raise NotImplementedError

    def write_call(
        self, op: Native[..., Any], arguments: dict[str, Any], results: list[Any]
    ) -> Any:
        raise NotImplementedError

    def data(self, value: Value, name: str) -> Tensor:
        raise NotImplementedError

    def weight(self, weight: Weight) -> Tensor:
        raise NotImplementedError

    def finish(self, results: Sequence[Tensor], names: Sequence[str]) -> None:
        raise NotImplementedError

    def axis_size(self, x: Tensor, axis: int) -> Tensor:
        raise NotImplementedError

    def pir(self, op: Native[..., Any], inputs: Sequence[Any], given: dict[str, Any]) -> Any:
        raise NotImplementedError

    def missing(self, op: Op, inputs: Sequence[Any], specs: Sequence[Spec]) -> list[Tensor]:
        """Raise for an op that cannot be written, or stand in for its results."""
        raise NotImplementedError

    # Values.

    def number(self, x: Tensor) -> int:
        return self.ids[graph_value(self.lift(x))]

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
            for part in atom.needed(self.sizes):
                if part.args:
                    self.sizes[part.text] = self.formula(part)
                else:
                    self.sizes[part.text] = self.axis_size(*self.sources[part.name])
        return self.sizes[atom.text]

    def formula(self, atom: Atom) -> Tensor:
        return _ATOMS[atom.name](*map(self.size, atom.args))

    # Ops.

    def results_of(self, op: Native[..., Any], inputs: Sequence[Any], given: Attrs) -> list[Any]:
        """The specs that loading this op would give."""
        with within(scratch := Tracer()):
            arguments = _mapped(lambda x: scratch.input(graph_value(x)), op.bind(inputs, given))
            return _mapped(lambda y: y._data, op.listed(op.body(**arguments)))

    def call_native(self, native: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """For the public functions that rules are written with."""
        if not self.keeps(native, arguments := native.bind(args, kwargs)):
            return native.body(*args, **kwargs)
        return self.write_call(native, arguments, self.results_of(native, (), arguments))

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
            if op is called_op:
                result = self._called(attrs["call"], operands)
            elif op in self.rules:
                result = self.rules[op](out, *operands, **attrs)
            if result is NotImplemented and op in SAVED_AS:
                result = _as_declared(op, specs, operands, attrs)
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

    def _called(self, call: NativeCall, operands: Sequence[Tensor]) -> list[Any]:
        given = iter(operands)
        arguments = tree_map(lambda x: next(given) if isinstance(x, Value) else x, call.arguments)
        found = call.op.listed(self.write_call(call.op, arguments, call.results))
        pairs = [(y, spec) for y, spec in zip(found, call.results) if spec is not None]
        return tree_leaves([y for y, _ in pairs])

    def _cast(self, y: Tensor, spec: Spec) -> Tensor:
        return y if y.dtype is spec.dtype else pir(cast_native, y, dtype=spec.dtype)

    def replay(
        self, graph: Graph, inputs: Sequence[Tensor | None], outermost: bool = True
    ) -> list[Tensor]:
        values: dict[Value, Any] = {
            value: self.handle(value, self.number(x))
            for value, x in zip(graph.inputs, inputs)
            if x is not None
        }
        for node in self.prepared(graph).nodes:
            operands = [values[x]._data if isinstance(x, Value) else x for x in node.inputs]
            self.origin = node.origin if outermost else self.origin
            results = self.lower(node.op, operands, node.attrs, node.outputs, node.body)
            values.update(zip(node.outputs, results))
        return [values[value] for value in graph.outputs]


def _mapped(function: Callable[[Tensor], Any], tree: Any) -> Any:
    return tree_map(lambda x: function(x) if isinstance(x, Tensor) else x, tree)


def _without_generator(node: Node) -> Node:
    return dataclasses.replace(node, inputs=node.inputs[1:]) if node.op in RANDOM else node


def computed(op: Elementwise, operands: Sequence[Any], attrs: Attrs = {}) -> list[Tensor]:
    """The operands of an elementwise op as tensors of the dtypes that it computes in."""
    variant = op.variant([x._data if isinstance(x, Tensor) else x for x in operands], attrs)
    return [
        ops.cast(x, dtype) if isinstance(x, Tensor) else ops.full([], x, dtype)
        for x, dtype in zip(operands, variant.compute)
    ]


def _as_declared(op: Op, specs: Sequence[Spec], operands: Sequence[Any], attrs: Attrs) -> Any:
    """Write the native op whose declaration `saves` this one."""
    native = SAVED_AS[op]
    count = sum(p.kind.is_tensor and not p.only_legacy for p in native.parameters)
    tensors, numbers = list(operands[:count]), operands[count:]
    results: list[Any] | None = list(specs)
    if isinstance(op, Elementwise):
        is_wide = isinstance(tensors[0], Tensor) and tensors[0].dtype in WIDE_FLOATS
        if numbers and not (is_wide and all(type(n) in (int, float) for n in numbers)):
            return NotImplemented
        tensors, results = computed(op, operands, attrs)[:count], None
    named = dict(zip([p.name for p in native.parameters[count:]], numbers))
    return pir(native, *tensors, results=results, **named, **attrs)


def exact_float(value: Any) -> bool:
    """Whether `full`, whose value is a float64, can hold this number."""
    return not np.iscomplexobj(value) and (value != value or float(value) == value)
