"""A tracer that turns each op that it is given into PIR ops."""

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
from oarlock.core import dtypes
from oarlock.core.dims import Atom, Condition, Dim, Size
from oarlock.core.op import Attrs, Op
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, wrap
from oarlock.core.trace import Expansion, Graph, Node, Tracer, Value
from oarlock.formats.op_types import PIR_TYPES, Attribute
from oarlock.formats.writing import document
from oarlock.formats.writing.document import Json, attribute
from oarlock.graph.passes import defined_symbols, prune
from oarlock.ops.define.elementwise import Elementwise, Scalar

# A rule takes the result's spec, the op's operands and its attributes. It calls `pir` or other
# ops, and returns the result, or NotImplemented to have the op replaced by its body.
RULES: dict[str, Callable[..., Any]] = {}
PLACED = ("full", "full_int_array", "arange", "eye", "uniform", "gaussian", "linspace")
# Equal ops are written once, but for these.
UNSHARED = ("1.uniform", "1.gaussian", "1.if", "1.while", "2.yield", "0.combine")
RANDOM = ("uniform", "sample")  # their first input is the generator's state, which files lack
_ATOMS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "//": operator.floordiv,
    "/": operator.truediv,
    "**": operator.pow,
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
    return cast(Writer, state.tracer)


def pir(name: str, *inputs: Any, **attributes: Any) -> Any:
    """Write an op of the table. Attributes go by their PIR names."""
    return current().pir(name, inputs, attributes)


class Writer(Tracer):
    def __init__(self) -> None:
        super().__init__()
        self.ops: list[Json] = []  # of the block that is being written
        self.declarations: list[Json] = []
        self.weights: dict[str, Array] = {}
        self.ids: dict[Value, int] = {}
        self.flowing: set[int] = set()  # the ids that have a gradient
        self.numbers = itertools.count(1)
        self.sources: ChainMap[str, Any] = ChainMap()  # by symbol, a tensor and its axis
        self.sizes: ChainMap[Any, Tensor] = ChainMap()  # the Dims and atoms computed so far
        self.written_ops: ChainMap[str, list[int]] = ChainMap()  # their results, by their text
        self.products: dict[int, tuple[Tensor, ...]] = {}  # the operands of each `linear`
        self.transposes: dict[int, tuple[Tensor, Any]] = {}  # the operand and the order of each

    def write(
        self,
        graph: Graph,
        inputs: Mapping[Value, str],
        weights: Mapping[Value, Weight],
        names: Sequence[str],
    ) -> tuple[bytes, dict[str, Array]]:
        graph = prune(Graph(graph.inputs, [*map(_without_generator, graph.nodes)], graph.outputs))
        with scoped(tracer=self, grad_enabled=False):
            given = {value: self._data(value, name) for value, name in inputs.items()}
            for value in graph.inputs:
                if value not in given and value not in weights:
                    raise ValueError(
                        f"the outputs need the input {value.name!r}, which is not among the feeds."
                    )
                given[value] = given[value] if value in given else self.weight(weights[value])
            results = self.replay(graph, [given[value] for value in graph.inputs])
            for column, y in enumerate(self.own(results)):
                name = names[column] if names else f"fetch_name_{column}"
                attributes = [attribute("name", "s", name), attribute("col", "i", column)]
                self.append("1.fetch", [y], attributes, [y._data])
                self.ops[-1]["OA"].insert(0, attribute("persistable", "B", [True]))
        program, needed = document.encode([*self.declarations, *self.ops])
        return program, {name: self.weights[name] for name in needed}

    # Values.

    def handle(self, spec: Spec, number: int) -> Tensor:
        value = Value(spec.shape, spec.dtype, self)
        self.ids[value] = number
        x = wrap(value)
        for symbol, _, axis in defined_symbols([value]):
            self.sources.setdefault(symbol, (x, axis))
        return x

    def append(
        self, name: str, inputs: Sequence[Any], attributes: list[Json], results: Sequence[Any]
    ) -> list[Any]:
        """Write one op. An input or a result's spec may be a list, and an input None."""
        given = [self._input(x) for x in inputs]
        key = repr((name, given, attributes))
        if name in UNSHARED or key not in self.written_ops:
            self.written_ops[key] = self._write_op(name, given, attributes, results)
        if name == "0.combine":
            return self.written_ops[key]
        return [
            self.append("0.split", [n], [], y) if isinstance(y, list) else self.handle(y, n)
            for n, y in zip(self.written_ops[key], results)
        ]

    def _write_op(
        self, name: str, given: list[int], attributes: list[Json], results: Sequence[Any]
    ) -> list[int]:
        numbers = [next(self.numbers) for _ in results]
        flows = name in ("1.data", "1.if", "1.while") or not self.flowing.isdisjoint(given)
        stops = [not flows or not (isinstance(y, list) or y.dtype.is_inexact) for y in results]
        self.flowing.update(number for number, stop in zip(numbers, stops) if not stop)
        self.ops.append(
            {
                "#": name,
                "A": attributes,
                "I": [{"%": number} for number in given],
                "O": [{"%": n, "TT": document.type_of(y)} for n, y in zip(numbers, results)],
                "OA": [attribute("stop_gradient", "B", stops)] if results else [],
            }
        )
        return numbers

    def _input(self, x: Any) -> int:
        if isinstance(x, list):
            return self.append("0.combine", x, [], [[item._data for item in x]])[0]
        return self.ids[self.lift(x)._data] if isinstance(x, Tensor) else x or 0

    def _data(self, value: Value, name: str) -> Tensor:
        attributes = [
            attribute("name", "s", name),
            attribute("shape", "A", document.declared_shape(value)),
            attribute("dtype", "t", value.dtype),
            attribute("place", "p", [0, 0, ""]),
        ]
        return self.append("1.data", [], attributes, [value])[0]

    def weight(self, weight: Weight) -> Tensor:
        names = (f"{weight.name}_{n}" if n else weight.name for n in itertools.count())
        name = next(name for name in names if name not in self.weights)
        spec, number = Spec.of(weight.array), next(self.numbers)
        self.weights[name] = weight.array
        self.flowing.update([number] * weight.trainable)
        result = {"%": number, "TT": document.type_of(spec)}
        flags = [1, int(not weight.trainable), int(weight.trainable)]
        self.declarations.append(
            {"#": "p", "A": [0, 1, 1, name], "DA": [], "O": result, "OA": flags, "QA": []}
        )
        return self.handle(spec, number)

    def own(self, results: Sequence[Tensor]) -> list[Tensor]:
        """What a block returns must be made by its own ops, each once."""
        made = {y["%"] for op in self.ops if op["#"] != "1.data" for y in op["O"]}
        found = []
        for y in results:
            while self.ids[y._data] not in made:
                count, y = len(self.ops), pir("assign", y)
                made.update([self.ids[y._data]] * (len(self.ops) > count))
            found.append(y)
            made.discard(self.ids[y._data])
        return found

    @contextlib.contextmanager
    def block(self) -> Iterator[list[Json]]:
        outer, scopes = self.ops, (self.sources, self.sizes, self.written_ops)
        self.ops = []
        for scope in scopes:
            scope.maps.insert(0, {})
        yield self.ops
        self.ops = outer
        for scope in scopes:
            del scope.maps[0]

    # Sizes.

    def size(self, size: Size) -> Tensor:
        """A number or a Dim as a 0-d tensor."""
        if not isinstance(size, Dim):
            return ops.full([], size, dtypes.float32 if type(size) is float else dtypes.int64)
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
            if atom.args:
                found = _ATOMS[atom.name](*map(self.size, atom.args))
            else:
                x, axis = self.sources[atom.name]
                shape = pir("shape64", x)
                cut = {"axes": [0], "starts": [axis], "ends": [axis + 1], "infer_flags": [1]}
                found = pir("slice", shape, decrease_axis=[0], **cut)
            self.sizes[atom.text] = found
        return self.sizes[atom.text]

    def _as_input(self, given: Attribute, value: Any, like: Any) -> Tensor:
        """An attribute that PIR takes as a tensor."""
        if given.kind == "L" and all(type(n) is int for n in value):
            return pir("full_int_array", value=list(value), dtype=dtypes.int64)
        if given.kind == "L":
            return pir("stack", [*map(self.size, value)], axis=0)
        if isinstance(value, Dim):
            return self.size(value)
        single = isinstance(like, Tensor) and like.dtype is dtypes.float32
        floating = dtypes.float32 if single else dtypes.float64
        dtype = {"i": dtypes.int32, "l": dtypes.int64}.get(given.kind, floating)
        return pir("full", shape=[1], value=value, dtype=dtype)

    # Ops.

    def pir(self, name: str, inputs: Sequence[Any], given: dict[str, Any]) -> Any:
        """Its results' types are what loading the op would give, unless `results` has them."""
        op, results = PIR_TYPES[name], given.pop("results", None)
        inputs = [*inputs, *[None] * (len(op.inputs) - len(inputs))]
        listed = [(a, given.get(a.pir, a.default)) for a in op.attributes if "^" not in a.marks]
        if results is None:
            with scoped(tracer=(scratch := Tracer())):
                values = dict(zip(op.inputs, _mapped(lambda x: scratch.input(x._data), inputs)))
                result = op.run(op.implementation(), values | {a.name: v for a, v in listed})
            results = _mapped(lambda y: y._data, list(result) if len(op.outputs) > 1 else [result])
        attributes = [attribute(a.pir, a.kind, v) for a, v in listed if "@" not in a.marks]
        attributes += [attribute("place", "p", [1, 0, ""])] * (name in PLACED)
        like = inputs[0] if inputs else None
        inputs += [self._as_input(a, value, like) for a, value in listed if "@" in a.marks]
        dtype = dtypes.uint8 if name == "rnn" else getattr(results[0], "dtype", dtypes.float32)
        unused = Spec([Dim.fresh()], dtype)
        results = [unused if y is None else y for y in results] + [unused] * len(op.spare)
        found = self.append(f"1.{name}", inputs, attributes, results)
        return tuple(found[: len(op.outputs)]) if len(op.outputs) > 1 else found[0]

    def forbid(self, condition: Condition) -> None:
        """A file has no checks on sizes but those of its ops."""

    def emit(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        specs, body = op.infer(*inputs, **attrs), None
        if isinstance(specs, Expansion):
            specs, body = specs
        results = self._lower(op, inputs, attrs, specs if type(specs) is tuple else (specs,), body)
        values = tuple(y._data for y in results)
        return values if type(specs) is tuple else values[0]

    def _lower(
        self, op: Op, inputs: Sequence[Any], attrs: Attrs, specs: Sequence[Spec], body: Graph | None
    ) -> list[Any]:
        operands = [wrap(x) if isinstance(x, Value) else x for x in inputs]
        out = specs[0] if len(specs) == 1 else specs
        result: Any = NotImplemented
        if isinstance(op, Elementwise):
            result = RULES["elementwise"](out, op, operands, attrs)
        elif op.name in RULES:
            result = RULES[op.name](out, *operands, **attrs)
        if result is NotImplemented:
            if isinstance(op, Elementwise) and not isinstance(op, Scalar):
                body = op.unfused(inputs, attrs)
            if body is None:
                raise NotImplementedError(
                    f"a model file cannot hold the op {op.name}, or not with these options."
                )
            result = self.replay(body, [x for x in operands if isinstance(x, Tensor)])
        results = list(result) if isinstance(result, list | tuple) else [result]
        return [
            None if y is None else self.handle(spec, self._input(self._cast(y, spec)))
            for y, spec in zip(results, specs, strict=True)
        ]

    def _cast(self, y: Tensor, spec: Spec) -> Tensor:
        return y if y.dtype is spec.dtype else pir("cast", y, dtype=spec.dtype)

    def replay(self, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
        values: dict[Value, Any] = {
            value: self.handle(value, self._input(x)) for value, x in zip(graph.inputs, inputs)
        }
        for node in graph.nodes:
            if node.outputs:
                operands = [values[x]._data if isinstance(x, Value) else x for x in node.inputs]
                try:
                    results = self._lower(node.op, operands, node.attrs, node.outputs, node.body)
                except NotImplementedError as error:
                    if node.origin.file and not getattr(error, "__notes__", None):
                        error.add_note("It comes from {} at {}:{}".format(*node.origin))
                    raise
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
