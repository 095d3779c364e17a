"""Running a model's ops: eagerly, or under a tracer, which turns the model into a graph."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Hashable, Mapping, MutableMapping, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.errors import SymbolicError
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, array_of
from oarlock.formats.description import (
    MAX_TENSOR_BYTES,
    Block,
    Model,
    ModelError,
    Operation,
    Reference,
    Variable,
)
from oarlock.formats.op_types import OpType
from oarlock.formats.sizes import RULES, Known
from oarlock.ir.graph import Graph
from oarlock.ir.sizes import Dim
from oarlock.ir.tracer import Tracer
from oarlock.ops.define import as_int
from oarlock.ops.shape.reshape import with_shape

LONGEST_SIZE = 400  # characters in a size's formula, past which it gets a symbol of its own
Values = MutableMapping[Hashable, Any]  # tensors, `Known` vectors, and lists of either


def run(model: Model, weights: Mapping[str, Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    """The model's outputs. Under a tracer, a model that a graph cannot hold is a SymbolicError."""
    values: Values = {v.reference: weights[v.name] for v in model.stored}
    values.update(zip([v.reference for v in model.inputs], inputs, strict=True))
    Interpreter(model).block(model.body, values)
    outputs = [_tensors(values.get(v.reference)) for v in model.outputs]
    for variable, output in zip(model.outputs, outputs):
        if not isinstance(output, Tensor):
            raise ModelError(f"{model.source}: no op computes the output {variable.name!r}.")
    return outputs


def symbolic(variable: Variable) -> Spec:
    return Spec([Dim.fresh() if n < 0 else n for n in variable.shape], variable.dtype)


def trace(model: Model, inputs: Sequence[Variable] | None = None) -> Graph:
    """The model as a graph, with its weights as constants and its free sizes as Dims."""
    tracer = Tracer()
    with within(tracer, grad_enabled=False):
        given = [tracer.input(symbolic(v), v.name) for v in inputs or model.inputs]
        weights = {name: tracer.constant(array) for name, array in model.weights.items()}
        tracer.graph.outputs = [tracer.lift(y)._data for y in run(model, weights, given)]
    if tracer.captures:
        raise SymbolicError("the model draws random numbers.")
    return tracer.graph


def _tensors(value: Any) -> Any:
    if type(value) is list:
        return [*map(_tensors, value)]
    return value.tensor() if type(value) is Known else value


def _numbers(value: Any) -> Any:
    """A list of numbers, or of the tensors that hold them; or one tensor that holds them all."""
    if type(value) is Known:
        return value.items
    if type(value) is not list:
        return value
    if len(value) == 1 and isinstance(value[0], Tensor) and value[0].ndim == 1:
        return value[0]
    return [item for x in value for item in (x.items if type(x) is Known else [x])]


def _lookup(values: Values, reference: Reference) -> Any:
    if type(reference) is list:
        return [values.get(item) for item in reference]
    return values.get(reference)


def _store(values: Values, reference: Reference, value: Any) -> None:
    if type(reference) is list:
        values.update(zip(reference, value, strict=True))
    elif reference is not None:
        values[reference] = value


def _is_true(condition: Any) -> bool:
    return bool(array_of(_tensors(condition)).all())


def apply(op: OpType, given: dict[str, Any]) -> Any:
    """One op on its inputs and attributes, which may be `Known`."""
    for attribute in op.attributes:
        value = given.get(attribute.name)
        if type(value) is Known or (type(value) is list and attribute.name in op.numbers):
            value = _numbers(value)
            if attribute.kind in "ilIL" and type(value) is list:  # exporters store some as floats
                value = [int(n) if type(n) is float else n for n in value]
            single = attribute.kind.islower() and type(value) is list and len(value) == 1
            given[attribute.name] = value[0] if single else value
    for slot in op.numbers.intersection(op.inputs):
        given[slot] = _numbers(given.get(slot))
        if op.pir == "linspace" and type(given[slot]) is list:
            (given[slot],) = given[slot]
    if op.pir in RULES and (result := op.run(RULES[op.pir], given)) is not None:
        return result
    for slot in op.inputs:
        given[slot] = _tensors(given.get(slot))
    return op.run(op.implementation(), given)


class Interpreter:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.symbols: dict[str, Any] = {}  # for long sizes, by their formulas

    def block(self, block: Block, values: Values) -> list[Any]:
        for operation in block.operations:
            try:
                if operation.op is None:
                    results = getattr(self, f"_{operation.type}")(operation, values)
                else:
                    results = self._compute(operation, operation.op, values)
                for reference, result in zip(operation.outputs, results):
                    _store(values, reference, result)
            except (ModelError, SymbolicError, MemoryError):
                raise
            except Exception as error:
                raise ModelError(
                    f"{self.model.source}: its op {operation.type} failed: {error}"
                ) from error
            if operation.overwrites is not None:
                if type(values) is ChainMap and operation.overwrites not in values.maps[0]:
                    raise SymbolicError("a branch or loop changes a value outside it.")
                values[operation.overwrites] = results[0]
        return [values[reference] for reference in block.results]

    def _compute(self, operation: Operation, op: OpType, values: Values) -> Sequence[Any]:
        given = dict(operation.attributes)
        for slot, reference in operation.inputs.items():
            given[slot] = _lookup(values, reference)
            if given[slot] is None and slot not in ("Array", "DropoutStateIn"):
                raise ValueError(f"no earlier op computes its input {reference!r}.")
        if op.pir in ("full", "empty") and not state.mode.traces:  # nothing has checked it yet
            self._check_size(_numbers(given.get("shape", ())), 1)
        result = apply(op, given)
        results = result if len(op.outputs) > 1 else [result]
        return results if not state.mode.traces else [*map(self._checked, results)]

    def _check_size(self, shape: Sequence[Any], itemsize: int) -> None:
        if math.prod([n for n in shape if type(n) is int]) * itemsize > MAX_TENSOR_BYTES:
            raise ValueError(
                f"a result of shape {list(shape)} exceeds {MAX_TENSOR_BYTES >> 30} GiB, the limit."
            )

    def _checked(self, x: Any) -> Any:
        """A file can make a size's formula double in length with each op."""
        if not isinstance(x, Tensor):
            return x
        self._check_size(x._shape, x.dtype.itemsize)
        shape = list(x._shape)
        for axis, size in enumerate(shape):
            if type(size) is Dim and len(text := repr(size)) > LONGEST_SIZE:
                if text not in self.symbols:
                    self.symbols[text] = as_int(ops.to_tensor(size))
                shape[axis] = self.symbols[text]
                x = with_shape(x, shape)
        return x

    def _inner(self, block: Block, values: Values, arguments: Sequence[Any]) -> list[Any]:
        own = dict(zip(block.arguments, arguments, strict=True))
        if not state.mode.traces:
            values.update(own)
            return self.block(block, values)
        results = Interpreter(self.model).block(block, ChainMap(own, values))
        if not all(isinstance(x, Tensor | Known) for x in results):
            raise SymbolicError("a branch or loop builds a list of tensors.")
        return _tensors(results)

    # The structural types.

    def _nothing(self, operation: Operation, values: Values) -> list[Any]:
        return []

    def _combine(self, operation: Operation, values: Values) -> list[Any]:
        return [[values[reference] for reference in operation.inputs["X"]]]

    def _unpack(self, operation: Operation, values: Values) -> list[Any]:
        return list(values[operation.inputs["X"][0]] or ())

    def _pick(self, operation: Operation, values: Values) -> list[Any]:
        return [self._unpack(operation, values)[operation.attributes["index"]]]

    def _assert(self, operation: Operation, values: Values) -> list[Any]:
        if not _is_true(values[operation.inputs["X"][0]]):
            raise ValueError("an assertion of the model does not hold for these inputs.")
        return []

    def _if(self, operation: Operation, values: Values) -> list[Any]:
        condition, (then, otherwise) = values[operation.inputs["X"][0]], operation.blocks
        if not state.mode.traces:
            return self._inner(then if _is_true(condition) else otherwise, values, ())
        from oarlock.compiler.control import cond

        return cond(
            _tensors(condition),
            lambda: self._inner(then, values, ()),
            lambda: self._inner(otherwise, values, ()),
        )

    def _while(self, operation: Operation, values: Values) -> list[Any]:
        carried, (body,) = [values[item] for item in operation.inputs["X"]], operation.blocks
        if not state.mode.traces:
            while _is_true(carried[0]):
                carried = self._inner(body, values, carried[1:])
            return carried[1:]
        if not all(isinstance(x, Tensor | Known) for x in carried):
            raise SymbolicError("a loop builds a list of tensors.")
        from oarlock.compiler.control import while_loop

        return while_loop(
            lambda going, *rest: going,
            lambda going, *rest: self._inner(body, values, rest),
            _tensors(carried),
        )[1:]

    def _when(self, operation: Operation, values: Values) -> list[Any]:
        """Legacy blocks assign to the variables around them, so only a known condition traces."""
        if _is_true(values[operation.inputs["X"][0]]):
            self.block(operation.blocks[0], values)
        return []

    def _repeat(self, operation: Operation, values: Values) -> list[Any]:
        if state.mode.traces:
            raise SymbolicError("a legacy loop assigns to the variables around it.")
        while _is_true(values[operation.inputs["X"][0]]):
            self.block(operation.blocks[0], values)
        return []
