"""The writer of ONNX graphs. ONNX's own schemas say what each opset takes, and in which form."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from onnx import TensorProto, defs

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import Attrs, Op
from oarlock.core.dtypes import DType
from oarlock.core.modes import untraced
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, graph_value
from oarlock.formats.writing import writer as shared
from oarlock.formats.writing.writer import NoCounterpart, Weight, Writer
from oarlock.ir.graph import Graph, Origin, Value
from oarlock.ir.sizes import Atom, Dim, number_type, surely, symbols_in
from oarlock.ops.define.native import Native
from oarlock.ops.shape.concat import concat_op, stack_op
from oarlock.ops.shape.reshape import reshape_op
from oarlock.ops.shape.slice import slice_op
from oarlock.ops.shape.split import split_op
from oarlock.ops.shape.transpose import transpose_op

OLDEST, NEWEST = 7, defs.onnx_opset_version()
# By native op. A form takes what the rule gave `pir`, after the result's spec.
FORMS: dict[Native[..., Any], Callable[..., Any]] = {}
CALLS: dict[Native[..., Any], Callable[..., Any]] = {}  # forms that take any call, by name
RULES: dict[Op, Callable[..., Any]] = {}  # those that replace a rule of `formats.writing`
REARRANGING = (reshape_op, transpose_op, slice_op, concat_op, stack_op, split_op)  # done on weights
UNSHARED = ("RandomUniformLike", "RandomNormalLike", "Identity", "If", "Loop")


@dataclass
class OnnxNode:
    """An ONNX node. Values go by number, and 0 is an input that is left out."""

    type: str
    inputs: list[int]
    outputs: list[int]
    attributes: dict[str, Any] = field(default_factory=dict)
    opset: int = OLDEST
    lacks: tuple[str, Origin] | None = None  # the op that it stands in for, if ONNX has none

    def blocks(self) -> list[Block]:
        return [value for value in self.attributes.values() if isinstance(value, Block)]


class Block(NamedTuple):
    steps: list[OnnxNode]
    inputs: dict[int, Spec]
    outputs: dict[int, Spec]

    def walk(self) -> Iterator[OnnxNode]:
        for step in self.steps:
            yield step
            for block in step.blocks():
                yield from block.walk()

    def prune(self, live: set[int]) -> None:
        """Rules write freely, so much is never used."""
        live.update(self.outputs)
        kept = []
        for step in reversed(self.steps):
            if not live.isdisjoint(step.outputs):
                live.update(step.inputs)
                kept.append(step)
                for block in step.blocks():
                    block.prune(live)
        self.steps[:] = kept[::-1]


form = functools.partial(shared.rule, table=FORMS)
rule = functools.partial(shared.rule, table=RULES)


def current() -> OnnxWriter:
    return cast(OnnxWriter, shared.current())


def node(kind: str, out: Any, *inputs: Tensor | None, since: int = OLDEST, **options: Any) -> Any:
    """Write an ONNX op. Each option becomes an attribute or an input, as the opset has it."""
    return current().node(kind, out, inputs, since, options)


def _type_name(dtype: DType) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.label, dtype.label.replace("_", ""))


def element_type(dtype: DType) -> int:
    return getattr(TensorProto, _type_name(dtype).upper())


def _varies(value: Any) -> bool:
    items = value if type(value) in (list, tuple) else [value]
    return any(isinstance(item, Tensor | Dim) for item in items)


@functools.cache
def _first_fit(
    kind: str, opset: int, given: tuple[DType | None, ...], options: tuple[tuple[str, bool], ...]
) -> tuple[int, Any]:
    """The first opset from this one whose op takes these dtypes and options, and its schema."""
    for version in range(opset, NEWEST + 1):
        if not defs.has(kind) or not defs.has(kind, version):
            continue
        schema = defs.get_schema(kind, version)
        names = [formal.name for formal in schema.inputs]
        formals = [*schema.inputs, *[*schema.inputs][-1:] * len(given)]
        if all(
            dtype is None or f"tensor({_type_name(dtype)})" in formal.types
            for dtype, formal in zip(given, formals)
        ) and all(
            name in names or (name in schema.attributes and not varies) for name, varies in options
        ):
            return version, schema
    return 0, None


class OnnxWriter(Writer):
    rules = ChainMap(RULES, shared.RULES)

    def __init__(self, opset: int) -> None:
        super().__init__()
        self.opset = opset
        self.main = Block(self.ops, {}, {})
        self.names: dict[int, str] = {}  # of the model's inputs and outputs
        self.constants: dict[int, Array] = {}
        self.weight_names: dict[int, str] = {}
        self.literals: dict[Any, int] = {}  # the small constants, by their contents
        self.fills: dict[int, Tensor] = {}  # the one value of each tensor that has only one

    def fresh(self, spec: Spec) -> Tensor:
        return self.handle(spec, next(self.numbers))

    def data(self, value: Value, name: str) -> Tensor:
        x = self.fresh(value)
        self.names[self.number(x)], self.main.inputs[self.number(x)] = name, value
        return x

    def weight(self, weight: Weight) -> Tensor:
        x = self.literal(weight.array)
        self.weight_names.setdefault(self.number(x), weight.name)
        return x

    def literal(self, array: Array) -> Tensor:
        number = next(self.numbers)
        if array.size <= 8:
            number = self.literals.setdefault((array.shape, array.dtype, array.tobytes()), number)
        self.constants[number] = array
        return self.handle(Spec.of(array), number)

    def returned(self, results: Sequence[Tensor]) -> dict[int, Spec]:
        """What a block returns must be made by its own nodes, each once."""
        return {self.number(node("Identity", y._data, y)): graph_value(y) for y in results}

    def finish(self, results: Sequence[Tensor], names: Sequence[str]) -> None:
        self.main.outputs.update(self.returned(results))
        for column, number in enumerate(self.main.outputs):
            name = names[column] if names else f"fetch_name_{column}"
            while name in self.names.values():
                name += "_"
            self.names[number] = name
        self.main.prune(set())

    def missing(self, op: Op, inputs: Sequence[Any], specs: Sequence[Spec]) -> list[Tensor]:
        """A stand-in, so that the walk goes on and one error can name every such op."""
        results = [*map(self.fresh, specs)]
        given = [self.ids[x] for x in inputs if isinstance(x, Value)]
        self.ops.append(
            OnnxNode("", given, [*map(self.number, results)], lacks=(op.name, self.origin))
        )
        return results

    def lower(
        self, op: Op, inputs: Sequence[Any], attrs: Attrs, specs: Sequence[Spec], body: Graph | None
    ) -> list[Any]:
        numbers = [self.ids[x] for x in inputs if isinstance(x, Value)]
        known = all(n in self.constants for n in numbers)
        if op in REARRANGING and known and not any(symbols_in(tuple(attrs.values()))):
            with untraced():
                found = op.run([self.constants[n] for n in numbers], attrs)
            return [*map(self.literal, found if type(found) is tuple else [found])]
        return super().lower(op, inputs, attrs, specs, body)

    def keeps(self, op: Native[..., Any], arguments: dict[str, Any]) -> bool:
        return op in CALLS

    def write_call(
        self, op: Native[..., Any], arguments: dict[str, Any], results: list[Any]
    ) -> Any:
        return CALLS[op](**arguments)

    def pir(self, op: Native[..., Any], inputs: Sequence[Any], given: dict[str, Any]) -> Any:
        if op not in FORMS:
            raise NoCounterpart
        results = given.pop("results", None) or self.results_of(op, inputs, given)
        found = FORMS[op](results[0] if len(results) == 1 else results, *inputs, **given)
        if found is NotImplemented:
            raise NoCounterpart
        return found

    def node(
        self, kind: str, out: Any, inputs: Sequence[Any], since: int, options: dict[str, Any]
    ) -> Any:
        specs = [out] if isinstance(out, Spec) else out
        given = tuple(None if x is None else x.dtype for x in inputs)
        listed = tuple((name, _varies(value)) for name, value in options.items())
        opset, schema = _first_fit(kind, max(since, self.opset), given, listed)
        if schema is None:
            raise NoCounterpart
        operands = dict(enumerate(inputs))
        for position, formal in enumerate(schema.inputs):
            if formal.name in options:
                value = options.pop(formal.name)
                operands[position] = value if isinstance(value, Tensor) else self.vector(value)
        ordered = map(operands.get, range(max(operands, default=-1) + 1))
        numbers = [0 if x is None else self.number(x) for x in ordered]
        key = repr((kind, numbers, None if kind in UNSHARED else options, len(specs)))
        if kind in UNSHARED or key not in self.written_ops:
            self.written_ops[key] = [next(self.numbers) for _ in specs]
            self.ops.append(OnnxNode(kind, numbers, self.written_ops[key], options, opset))
        results = [*map(self.handle, specs, self.written_ops[key])]
        return results[0] if isinstance(out, Spec) else results

    # Sizes.

    def vector(self, sizes: Sequence[Any]) -> Tensor:
        if not _varies(list(sizes)):
            return self.literal(np.array(sizes, np.int64))
        one = Spec([1], dtypes.int64)
        parts = [
            node("Unsqueeze", one, ops.cast(self.size(n), dtypes.int64), axes=[0])
            if isinstance(n, Dim)
            else self.vector([n])
            for n in sizes
        ]
        if len(parts) == 1:
            return parts[0]
        return node("Concat", Spec([len(sizes)], dtypes.int64), *parts, axis=0)

    def axis_size(self, x: Tensor, axis: int) -> Tensor:
        shape = node("Shape", Spec([x.ndim], dtypes.int64), x)
        return node("Gather", Spec([], dtypes.int64), shape, self.size(axis))

    def formula(self, atom: Atom) -> Tensor:
        """ONNX Runtime rewrites ``1 / a * b`` as ``b / a``, even for integers."""
        whole = atom.name == "//" and float not in map(number_type, atom.args)
        if whole and atom.nonnegative and not surely(atom.args[0] == 1):
            return node("Div", Spec([], dtypes.int64), *map(self.size, atom.args))
        return super().formula(atom)
