"""A loaded model as a function of arrays, which any number of threads may call at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.compiler.plan import Plan
from oarlock.core.derived import mark_weight
from oarlock.core.dtypes import int32, int64
from oarlock.core.errors import NegativeSizeError, SymbolicError
from oarlock.core.interrupts import pass_interrupt
from oarlock.core.modes import untraced
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Storage, Tensor, memory_of, wrap
from oarlock.formats import interpreter
from oarlock.formats.description import Model, Variable
from oarlock.formats.models import parse_program
from oarlock.formats.size_guards import WrongGuess
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.tensor.devices import relocate

Function = Callable[[Sequence[Array]], list[Array]]


def fits(variable: Variable, given: Spec) -> bool:
    sizes = all(declared in (-1, size) for declared, size in zip(variable.shape, given.shape))
    return sizes and given.ndim == len(variable.shape) and given.dtype is variable.dtype


def misfit(variable: Variable, given: Spec) -> ValueError:
    return ValueError(
        f"the input {variable.name!r} must be {Spec(variable.shape, variable.dtype)}, "
        f"where -1 is any size, but got {given}."
    )


def _as_declared(variable: Variable, array: Array) -> Array:
    """Ids come in either width, whichever the export declared."""
    if {array.dtype, variable.dtype.numpy} != {int32.numpy, int64.numpy}:
        return array
    ids = array.astype(variable.dtype.numpy)
    if variable.dtype is int32 and (ids != array).any():
        raise ValueError(f"the input {variable.name!r} is int32, which these int64 values exceed.")
    return ids


def _borrowed(array: Array) -> Tensor:
    x = wrap(array)
    x._storage = Storage(shared=True)
    return x


class Runner:
    """It traces the model once. One that a graph cannot hold runs op by op."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._weights = {name: _borrowed(array) for name, array in model.weights.items()}
        for weight in self._weights.values():
            mark_weight(weight)
        self._functions = {tuple(model.inputs): self._compile(model.inputs)}

    def __deepcopy__(self, memo: Any) -> Runner:
        """Nothing changes a runner, so copies share it."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.model.program, self.model.source, self.model.weights)

    def _compile(self, inputs: Sequence[Variable]) -> Function:
        try:
            graph = interpreter.trace(self.model, inputs)
        except SymbolicError:
            return self._interpret
        plan = Plan(graph)
        needed = [graph.inputs.index(value) for value in plan.inputs]

        def run(arrays: Sequence[Array]) -> list[Array]:
            try:
                return plan([arrays[position] for position in needed])
            except (NegativeSizeError, WrongGuess):  # such as the -1 in a shape that is an input
                return self._interpret(arrays)

        return run

    def _interpret(self, arrays: Sequence[Array]) -> list[Array]:
        with untraced(grad_enabled=False):
            inputs = [*map(_borrowed, arrays)]
            for weight in self._weights.values():
                relocate(weight, state.place)
            return [memory_of(y) for y in interpreter.run(self.model, self._weights, inputs)]

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, for reading only: they may share memory with inputs and weights.

        As in Paddle, a size that the file fixes may be another, if the ops allow that.
        """
        inputs, problem = list(self.model.inputs), None
        arrays = [_as_declared(*pair) for pair in zip(inputs, arrays, strict=True)]
        for at, (variable, given) in enumerate(zip(inputs, map(Spec.of, arrays), strict=True)):
            if not fits(variable, given):
                problem = misfit(variable, given)
                sizes = [m if m == n else -1 for m, n in zip(variable.shape, given.shape)]
                inputs[at] = variable._replace(shape=tuple(sizes))
                if given.ndim != len(variable.shape) or given.dtype is not variable.dtype:
                    raise problem
        try:
            if (key := tuple(inputs)) not in self._functions:
                self._functions[key] = self._compile(inputs)
            return self._functions[key](arrays)
        except (ValueError, IndexError) as error:
            pass_interrupt(error)
            if problem is None:
                error.add_note(f"While running {self.model.source}")
                raise
            raise problem from error


def _restore(program: bytes, source: str, weights: dict[str, Array]) -> Runner:
    model = parse_program(program, source)
    model.weights = weights
    return Runner(model)


class WholeModel(Primitive):
    """A model that a graph cannot hold op by op, as one node. Its weights are fixed."""

    def infer(self, *inputs: Spec, runner: Runner) -> tuple[Spec, ...]:
        return tuple(map(interpreter.symbolic, runner.model.outputs))

    def kernel(self, *arrays: Array, runner: Runner) -> tuple[Array, ...]:
        return tuple(array.copy() for array in runner(arrays))


whole_model_op = WholeModel()
