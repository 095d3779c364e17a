"""The writer of PIR programs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock.core import dtypes
from oarlock.core.dispatch import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.formats.op_types import PIR_TYPES, Attribute
from oarlock.formats.writing import document
from oarlock.formats.writing.document import Json, attribute
from oarlock.formats.writing.writer import Weight, Writer, pir
from oarlock.ir.graph import Value
from oarlock.ir.sizes import Dim

PLACED = ("full", "full_int_array", "arange", "eye", "uniform", "gaussian", "linspace")
# Equal ops are written once, but for these.
UNSHARED = ("1.uniform", "1.gaussian", "1.if", "1.while", "2.yield", "0.combine")


class ProgramWriter(Writer):
    def __init__(self) -> None:
        super().__init__()
        self.declarations: list[Json] = []
        self.weights: dict[str, Array] = {}
        self.flowing: set[int] = set()  # the ids that have a gradient

    def finish(self, results: Sequence[Tensor], names: Sequence[str]) -> None:
        for column, y in enumerate(self.own(results)):
            name = names[column] if names else f"fetch_name_{column}"
            attributes = [attribute("name", "s", name), attribute("col", "i", column)]
            self.append("1.fetch", [y], attributes, [y._data])
            self.ops[-1]["OA"].insert(0, attribute("persistable", "B", [True]))

    def encode(self) -> tuple[bytes, dict[str, Array]]:
        program, needed = document.encode([*self.declarations, *self.ops])
        return program, {name: self.weights[name] for name in needed}

    def missing(self, op: Op, inputs: Sequence[Any], specs: Sequence[Spec]) -> list[Tensor]:
        error = NotImplementedError(
            f"a model file cannot hold the op {op.name}, or not with these options."
        )
        if self.origin.file:
            error.add_note("It comes from {} at {}:{}".format(*self.origin))
        raise error

    def axis_size(self, x: Tensor, axis: int) -> Tensor:
        cut = {"axes": [0], "starts": [axis], "ends": [axis + 1], "infer_flags": [1]}
        return pir("slice", pir("shape64", x), decrease_axis=[0], **cut)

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
        return self.number(x) if isinstance(x, Tensor) else x or 0

    def data(self, value: Value, name: str) -> Tensor:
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

    def pir(self, name: str, inputs: Sequence[Any], given: dict[str, Any]) -> Any:
        """Its results' types are what loading the op would give, unless `results` has them."""
        op, results = PIR_TYPES[name], given.pop("results", None)
        inputs = [*inputs, *[None] * (len(op.inputs) - len(inputs))]
        listed = [(a, given.get(a.pir, a.default)) for a in op.attributes if "^" not in a.marks]
        results = self.results_of(name, inputs, given) if results is None else results
        attributes = [attribute(a.pir, a.kind, v) for a, v in listed if "@" not in a.marks]
        attributes += [attribute("place", "p", [1, 0, ""])] * (name in PLACED)
        like = inputs[0] if inputs else None
        inputs += [self._as_input(a, value, like) for a, value in listed if "@" in a.marks]
        dtype = dtypes.uint8 if name == "rnn" else getattr(results[0], "dtype", dtypes.float32)
        unused = Spec([Dim.fresh()], dtype)
        results = [unused if y is None else y for y in results] + [unused] * len(op.spare)
        found = self.append(f"1.{name}", inputs, attributes, results)
        return tuple(found[: len(op.outputs)]) if len(op.outputs) > 1 else found[0]
