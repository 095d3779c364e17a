"""Running a model's ops: eagerly, or under a tracer, which turns the model into a graph."""

from __future__ import annotations

import contextlib
import math
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from oarlock import ops
from oarlock.compiler.control import UNSET, ControlFlowError, cond, let_vary, while_loop
from oarlock.core.errors import SymbolicError
from oarlock.core.interrupts import pass_interrupt
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Storage, Tensor, array_of, graph_value, wrap
from oarlock.formats.description import (
    MAX_TENSOR_BYTES,
    Block,
    Model,
    ModelError,
    Operation,
    Reference,
    Variable,
)
from oarlock.formats.size_guards import guard_squeeze
from oarlock.formats.sizes import Known, fold
from oarlock.ir.graph import Graph
from oarlock.ir.sizes import Dim
from oarlock.ir.tracer import Tracer
from oarlock.ops.define import as_int
from oarlock.ops.define.kinds import Kind
from oarlock.ops.define.native import Native
from oarlock.ops.shape.reshape import squeeze_native, with_shape
from oarlock.ops.tensor.creation_natives import empty_native, full_native

LONGEST_SIZE = 400  # characters in a size's formula, past which it gets a symbol of its own
Values = MutableMapping[Hashable, Any]  # tensors, `Known` vectors, and lists of either


def borrowed(array: Array) -> Tensor:
    """A tensor on memory that others see too."""
    x = wrap(array)
    x._storage = Storage(shared=True)
    return x


def run(
    model: Model,
    weights: Mapping[str, Tensor],
    inputs: Sequence[Tensor],
    interpreter: Interpreter | None = None,
) -> list[Tensor]:
    """The model's outputs. Under a tracer, a model that a graph cannot hold is a SymbolicError."""
    values: Values = {v.reference: weights[v.name] for v in model.stored}
    values.update(zip([v.reference for v in model.inputs], inputs, strict=True))
    (interpreter or Interpreter(model)).block(model.body, values)
    outputs = [as_tensors(values.get(v.reference)) for v in model.outputs]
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
        tracer.graph.outputs = [graph_value(tracer.lift(y)) for y in run(model, weights, given)]
    if tracer.captures:
        raise SymbolicError("the model draws random numbers.")
    return tracer.graph


def as_tensors(value: Any) -> Any:
    if type(value) is list:
        return [*map(as_tensors, value)]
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


@contextlib.contextmanager
def _joining() -> Iterator[None]:
    """A file may join values of different ranks, which a graph cannot."""
    try:
        yield
    except ControlFlowError as error:
        raise SymbolicError(str(error)) from None


def _is_true(condition: Any) -> bool:
    return bool(array_of(as_tensors(condition)).all())


def _argument(kind: Kind, value: Any) -> Any:
    """A value that the model has computed, in the form that a parameter of this kind takes."""
    if kind.is_tensor:
        return _numbers(value) if kind.takes_numbers else value
    value = _numbers(value)
    if type(value) is not list:
        return value
    if kind.is_integer:  # exporters store some as floats
        value = [int(n) if type(n) is float else n for n in value]
    return value[0] if not kind.is_list and len(value) == 1 else value


def apply(op: Native[..., Any], attributes: Mapping[str, Any], inputs: Mapping[str, Any]) -> Any:
    """One op on its attributes and its inputs, which may be `Known`."""
    kinds = {p.name: p.kind for p in op.parameters}
    computed = {name: _argument(kinds[name], value) for name, value in inputs.items()}
    given = op.bind((), {**attributes, **computed})
    if (result := fold(op, given)) is not None:
        return result
    for name in inputs:
        given[name] = as_tensors(given[name]) if kinds[name].is_tensor else given[name]
    if op is squeeze_native and state.mode.traces:
        guard_squeeze(given["x"], given["axis"])
    return op(**given)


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
                pass_interrupt(error)
                raise ModelError(
                    f"{self.model.source}: its op {operation.type} failed: {error}"
                ) from error
            for reference, position in operation.overwrites.items():
                if values[reference] is results[position]:
                    continue
                if type(values) is ChainMap and reference not in values.maps[0]:
                    raise SymbolicError("a branch or loop changes a value outside it.")
                values[reference] = results[position]
        return [values[reference] for reference in block.results]

    def _compute(self, operation: Operation, op: Native[..., Any], values: Values) -> Sequence[Any]:
        inputs = {name: _lookup(values, reference) for name, reference in operation.inputs.items()}
        for name, reference in operation.inputs.items():
            if inputs[name] is None and name != "dropout_state_in":  # files store none
                raise ValueError(f"no earlier op computes its input {reference!r}.")
        if op in (full_native, empty_native) and not state.mode.traces:  # nothing has checked it
            self._check_size(_numbers({**operation.attributes, **inputs}.get("shape", ())), 1)
        results = op.listed(apply(op, operation.attributes, inputs))
        return [*map(self._checked, results)] if state.mode.traces else results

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
        return as_tensors(results)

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
        with _joining():
            return cond(
                as_tensors(condition),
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
        first, read = as_tensors(carried), body.reads()
        for at, argument in enumerate(body.arguments, 1):
            changes = operation.attributes["changing"][at]
            is_stand_in = changes or first[at].ndim != operation.attributes["ranks"][at - 1]
            if is_stand_in and argument not in read:
                first[at] = UNSET  # Paddle's stand-in for a variable that the body sets first
            else:
                let_vary(first[at], operation.attributes["free"][at - 1])
        with _joining():
            return while_loop(
                lambda going, *rest: going,
                lambda going, *rest: self._inner(body, values, rest),
                first,
            )[1:]

    def _pylayer(self, operation: Operation, values: Values) -> list[Any]:
        """A file has only its forward part, so it gets the gradient of that."""
        return self.block(operation.blocks[0], values)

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
