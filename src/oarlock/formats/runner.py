"""A loaded model as a function of arrays, which any number of threads may call at once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.compiler import debug
from oarlock.compiler.plan import Plan
from oarlock.core.derived import mark_weight
from oarlock.core.dtypes import int32, int64
from oarlock.core.errors import NegativeSizeError, SymbolicError
from oarlock.core.interrupts import pass_interrupt
from oarlock.core.locks import cached_property
from oarlock.core.modes import untraced
from oarlock.core.places import CPU
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, memory_of
from oarlock.formats import interpreter, stored_plans
from oarlock.formats.description import Model, Variable
from oarlock.formats.models import parse_program
from oarlock.formats.size_guards import WrongGuess
from oarlock.formats.sources import InMemory, Source
from oarlock.formats.stretches import CompilingInterpreter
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


def as_declared(variable: Variable, array: Array) -> Array:
    """Ids come in either width, whichever the export declared."""
    if {array.dtype, variable.dtype.numpy} != {int32.numpy, int64.numpy}:
        return array
    ids = array.astype(variable.dtype.numpy)
    if variable.dtype is int32 and (ids != array).any():
        raise ValueError(f"the input {variable.name!r} is int32, which these int64 values exceed.")
    return ids


def _with_tensors(model: Model) -> tuple[Model, dict[str, Tensor]]:
    weights = {name: interpreter.borrowed(array) for name, array in model.weights.items()}
    for weight in weights.values():
        mark_weight(weight)
    return model, weights


class Runner:
    """It traces the model once. One that a graph cannot hold runs in stretches."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.inputs: list[Variable]
        self.outputs: list[Variable]
        key = self._key(None)
        if found := key and stored_plans.load(key):
            graph, needed, *variables = found
            self.inputs, self.outputs = ([Variable(*v) for v in own] for own in variables)
            function = self._guarded(Plan(graph, is_lowered=True, is_served=True), needed)
        else:
            model = source.read()
            self.inputs, self.outputs = model.inputs, model.outputs
            function = self._compile(model, self.inputs, key)
        self._functions = {tuple(self.inputs): function}

    def __deepcopy__(self, memo: Any) -> Runner:
        """Nothing changes a runner, so copies share it."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        model = self.source.read()
        return _restore, (model.program, model.source, model.weights)

    def _key(self, inputs: Sequence[Variable] | None) -> str | None:
        """Under which its plan is kept on disk: for those inputs, or for the declared ones."""
        is_kept = self.source.digests and state.place is CPU and not debug.settings["on"]
        shapes = [variable.shape for variable in inputs or ()]
        return stored_plans.key_for(*self.source.digests, repr(shapes)) if is_kept else None

    def _function_for(self, inputs: Sequence[Variable]) -> Function:
        if found := (key := self._key(inputs)) and stored_plans.load(key):
            return self._guarded(Plan(found[0], is_lowered=True, is_served=True), found[1])
        return self._compile(self.source.read(), inputs, key)

    def _compile(self, model: Model, inputs: Sequence[Variable], key: str | None) -> Function:
        try:
            graph = interpreter.trace(model, inputs)
        except SymbolicError:
            model, weights = vars(self).setdefault("_interpreted", _with_tensors(model))
            return functools.partial(
                self._interpret, compiling=CompilingInterpreter(model, weights)
            )
        given, plan = graph.inputs, Plan(graph, is_served=True)
        needed = [given.index(value) for value in plan.inputs]
        if key:
            variables = [[tuple(v) for v in own] for own in (self.inputs, self.outputs)]
            stored_plans.store(key, (plan.graph, needed, *variables))
        return self._guarded(plan, needed)

    def _guarded(self, plan: Plan, needed: Sequence[int]) -> Function:
        def run(arrays: Sequence[Array]) -> list[Array]:
            try:
                return plan([arrays[position] for position in needed])
            except (NegativeSizeError, WrongGuess):  # such as the -1 in a shape that is an input
                return self._interpret(arrays)

        return run

    @cached_property
    def _interpreted(self) -> tuple[Model, dict[str, Tensor]]:
        return _with_tensors(self.source.read())

    def _interpret(
        self, arrays: Sequence[Array], compiling: CompilingInterpreter | None = None
    ) -> list[Array]:
        with untraced(grad_enabled=False):
            (model, weights), inputs = self._interpreted, [*map(interpreter.borrowed, arrays)]
            for weight in weights.values():
                relocate(weight, state.place)
            compiling = compiling if state.place is CPU else None
            return [memory_of(y) for y in interpreter.run(model, weights, inputs, compiling)]

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, for reading only: they may share memory with inputs and weights.

        As in Paddle, a size that the file fixes may be another, if the ops allow that.
        """
        inputs, problem = list(self.inputs), None
        arrays = [as_declared(*pair) for pair in zip(inputs, arrays, strict=True)]
        for at, (variable, given) in enumerate(zip(inputs, map(Spec.of, arrays), strict=True)):
            if not fits(variable, given):
                problem = misfit(variable, given)
                sizes = [m if m == n else -1 for m, n in zip(variable.shape, given.shape)]
                inputs[at] = variable._replace(shape=tuple(sizes))
                if given.ndim != len(variable.shape) or given.dtype is not variable.dtype:
                    raise problem
        try:
            if (key := tuple(inputs)) not in self._functions:
                self._functions[key] = self._function_for(inputs)
            return self._functions[key](arrays)
        except (ValueError, IndexError) as error:
            pass_interrupt(error)
            if problem is None:
                error.add_note(f"While running {self.source.name}")
                raise
            raise problem from error


def _restore(program: bytes, source: str, weights: dict[str, Array]) -> Runner:
    model = parse_program(program, source)
    model.weights = weights
    return Runner(InMemory(model))


class WholeModel(Primitive):
    """A model that a graph cannot hold op by op, as one node. Its weights are fixed."""

    def infer(self, *inputs: Spec, runner: Runner) -> tuple[Spec, ...]:
        return tuple(map(interpreter.symbolic, runner.outputs))

    def kernel(self, *arrays: Array, runner: Runner) -> tuple[Array, ...]:
        return tuple(array.copy() for array in runner(arrays))


whole_model_op = WholeModel()
