"""The writer of PIR programs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, graph_value
from oarlock.core.trees import tree_leaves
from oarlock.formats.writing import document
from oarlock.formats.writing.document import Json, attribute
from oarlock.formats.writing.writer import Weight, Writer, exact_float, pir
from oarlock.ir.graph import Value
from oarlock.ir.sizes import Dim
from oarlock.ops.define.kinds import Kind
from oarlock.ops.define.native import Native, Parameter
from oarlock.ops.shape.concat import stack_native
from oarlock.ops.shape.queries import shape64_native
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import slice_native
from oarlock.ops.tensor.assignment import assign_native
from oarlock.ops.tensor.creation_natives import full_int_array_native, full_native

# Equal ops are written once, but for these and the calls that a graph has made itself.
DRAWS = ("uniform", "gaussian", "poisson", "standard_gamma", "binomial", "randperm", "multinomial")
UNSHARED = (*[f"1.{name}" for name in DRAWS], "1.if", "1.while", "2.yield", "0.combine")
STRING, BOOLS = Kind("string"), Kind("bool", is_list=True)


class ProgramWriter(Writer):
    def __init__(self) -> None:
        super().__init__()
        self.declarations: list[Json] = []
        self.weights: dict[str, Array] = {}
        self.flowing: set[int] = set()  # the ids that have a gradient

    def finish(self, results: Sequence[Tensor], names: Sequence[str]) -> None:
        for column, y in enumerate(self.own(results)):
            name = names[column] if names else f"fetch_name_{column}"
            attributes = [attribute("name", STRING, name), attribute("col", Kind("int32"), column)]
            self.append("1.fetch", [y], attributes, [y._data])
            self.ops[-1]["OA"].insert(0, attribute("persistable", BOOLS, [True]))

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
        return pir(slice_native, pir(shape64_native, x), decrease_axis=[0], **cut)

    def append(
        self,
        name: str,
        inputs: Sequence[Any],
        attributes: list[Json],
        results: Sequence[Any],
        shared: bool = True,
    ) -> list[Any]:
        """Write one op. An input or a result's spec may be a list, and an input None."""
        given = [self._input(x) for x in inputs]
        key = repr((name, given, attributes))
        if name in UNSHARED or not shared or key not in self.written_ops:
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
                "OA": [attribute("stop_gradient", BOOLS, stops)] if results else [],
            }
        )
        return numbers

    def _input(self, x: Any) -> int:
        if isinstance(x, list | tuple):
            return self.append("0.combine", x, [], [[item._data for item in x]])[0]
        return self.number(x) if isinstance(x, Tensor) else x or 0

    def data(self, value: Value, name: str) -> Tensor:
        attributes = [
            attribute("name", STRING, name),
            attribute(
                "shape", Kind("int64", is_list=True, is_packed=True), document.declared_shape(value)
            ),
            attribute("dtype", Kind("dtype"), value.dtype),
            attribute("place", Kind("place"), [0, 0, ""]),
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
            while self.ids[graph_value(y)] not in made:
                count, y = len(self.ops), pir(assign_native, y)
                made.update([self.ids[graph_value(y)]] * (len(self.ops) > count))
            found.append(y)
            made.discard(self.ids[graph_value(y)])
        return found

    def _as_input(self, kind: Kind, value: Any, like: Any) -> Tensor:
        """An attribute that PIR takes as a tensor."""
        if isinstance(value, Tensor):
            return value
        if kind.is_list:
            items = (
                list(value) if isinstance(value, list | tuple) else [value] * (value is not None)
            )
            if all(type(n) is int for n in items):
                return pir(full_int_array_native, value=items, dtype=dtypes.int64)
            return pir(stack_native, [*map(self._item, items)], axis=0)
        if isinstance(value, Dim):
            return self.size(value)
        single = isinstance(like, Tensor) and like.dtype is dtypes.float32
        floating = dtypes.float32 if single else dtypes.float64
        whole = dtypes.int32 if abs(value) < 2**31 else dtypes.int64
        return pir(
            full_native, shape=[1], value=value, dtype=whole if kind.is_integer else floating
        )

    def _item(self, size: Any) -> Tensor:
        if isinstance(size, Tensor):
            return with_shape(ops.cast(size, dtypes.int64), ())
        return self.size(size)

    def keeps(self, op: Native[..., Any], arguments: dict[str, Any]) -> bool:
        return op.saved and all(_can_hold(p, arguments[p.name]) for p in op.parameters)

    def pir(self, op: Native[..., Any], inputs: Sequence[Any], given: dict[str, Any]) -> Any:
        results = given.pop("results", None) or self.results_of(op, inputs, given)
        return self._write_native(op, op.bind(inputs, given), results, shared=True)

    def write_call(
        self, op: Native[..., Any], arguments: dict[str, Any], results: list[Any]
    ) -> Any:
        return self._write_native(op, arguments, results, shared=False)

    def _write_native(
        self, op: Native[..., Any], arguments: dict[str, Any], results: list[Any], shared: bool
    ) -> Any:
        values = arguments | {"is_test": True, "place": [1, 0, ""]}
        attributes = [attribute(p.stored, p.kind, values[p.name]) for p in op.pir_attributes]
        like = values[op.parameters[0].name]
        inputs = [
            values[p.name] if p.kind.is_tensor else self._as_input(p.kind, values[p.name], like)
            for p in op.pir_inputs
        ]
        unused = Spec([Dim.fresh()], getattr(results[0], "dtype", dtypes.float32))
        results = [*results, *[None] * (len(op.results) + op.spare - len(results))]
        specs = [unused if y is None else y for y in results]
        found = self.append(f"1.{op.name}", inputs, attributes, specs, shared)
        return tuple(found[: len(op.results)]) if len(op.results) > 1 else found[0]


def _can_hold(p: Parameter, value: Any) -> bool:
    """Whether PIR has a way to give the parameter this value."""
    leaves = tree_leaves(value)
    tensors = [isinstance(x, Tensor | Value) for x in leaves]
    if p.only_legacy:
        return not any(tensors) and value == p.default
    if p.kind.is_tensor:
        return value is None or all(tensors)
    if p.kind.element in ("dtype", "place") or (value is None and p.kind.is_list):
        return True
    computed = any(tensors) or any(isinstance(x, Dim) for x in leaves)
    exact = all(x is not None and (type(x) is not int or exact_float(x)) for x in leaves)
    return (p.kind.is_mutable or not computed) and (exact or p.kind.is_list)
