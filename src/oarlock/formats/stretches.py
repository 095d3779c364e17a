"""Running a model that no one graph can hold, such as one with a legacy loop or a growing list.

Each block is cut at the ops that cannot be traced. Those are interpreted, and each stretch between
them is compiled: first for the sizes that it meets, and again with those free that have changed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.compiler.plan import Plan
from oarlock.core.errors import NegativeSizeError, SymbolicError
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, graph_value, memory_of
from oarlock.core.trees import Placeholder, tree_leaves, tree_map
from oarlock.formats.description import Block, Model, ModelError, Operation
from oarlock.formats.interpreter import Interpreter, Values, as_tensors, borrowed
from oarlock.formats.size_guards import WrongGuess
from oarlock.formats.sizes import Known
from oarlock.ir.sizes import Dim
from oarlock.ir.tracer import Tracer

# What a stretch assumes of an operand: a weight, a `Known` of numbers, None for no value, or a
# `Spec` whose sizes of -1 are free.
Assumptions = dict[Hashable, Any]


class Stretch(NamedTuple):
    stop: int
    assumptions: Assumptions
    plan: Plan
    operands: list[Hashable]  # of the plan
    results: dict[Hashable, Any]  # with placeholders for the plan's


def _is_constant(value: Any) -> bool:
    return type(value) is Known and not any(isinstance(x, Tensor | Dim) for x in value.items)


def _holds(assumed: Any, value: Any) -> bool:
    if type(assumed) is not Spec:
        return value is assumed or (
            type(assumed) is Known and _is_constant(value) and value == assumed
        )
    return _is_like(assumed, value) and all(
        m in (-1, n) for m, n in zip(assumed.shape, value._shape)
    )


def _is_like(spec: Spec, value: Any) -> bool:
    is_array = isinstance(value, Tensor | Known)
    return is_array and value.dtype is spec.dtype and len(value._shape) == spec.ndim


def _widened(assumed: Any, value: Any) -> Spec | None:
    """What holds for both, if they differ only in elements and sizes."""
    if assumed is None:
        return None
    spec = assumed if type(assumed) is Spec else Spec(assumed._shape, assumed.dtype)
    if not _is_like(spec, value):
        return None
    return Spec([m if m == n else -1 for m, n in zip(spec.shape, value._shape)], spec.dtype)


def _reads(operations: Iterable[Operation]) -> Iterable[Hashable]:
    for operation in operations:
        yield from tree_leaves(operation.inputs)
        yield from operation.overwrites
        for block in operation.blocks:
            yield from (*_reads(block.operations), *block.results)


class CompilingInterpreter(Interpreter):
    def __init__(self, model: Model, weights: Mapping[str, Tensor]) -> None:
        super().__init__(model)
        self._weights = {v.reference: weights[v.name] for v in model.stored}
        self._uses = Counter(
            [*_reads(model.body.operations), *(v.reference for v in model.outputs)]
        )
        self._stretches: dict[tuple[int, int], list[Stretch]] = {}  # by their block and start

    def block(self, block: Block, values: Values) -> list[Any]:
        at = 0
        while at < len(block.operations):
            stretch = self._stretch_at(block, at, values)
            stop = max(stretch.stop, at + 1)
            if stretch.stop == at or not _run(stretch, values):
                super().block(Block(block.operations[at:stop]), values)
            at = stop
        return [values[reference] for reference in block.results]

    def _stretch_at(self, block: Block, start: int, values: Values) -> Stretch:
        others, wider = [], {v.reference: Spec(v.shape, v.dtype) for v in self.model.inputs}
        for stretch in self._stretches.get((id(block), start), ()):
            assumed = stretch.assumptions.items()
            broken = {
                r: _widened(x, values.get(r)) for r, x in assumed if not _holds(x, values.get(r))
            }
            if not broken:
                return stretch
            wider |= {r: x for r, x in [*assumed, *broken.items()] if type(x) is Spec}
            if None in broken.values():  # otherwise the new one serves for it too
                others.append(stretch)
        stop = len(block.operations)
        while isinstance(found := self._traced(block, range(start, stop), values, wider), int):
            stop = found
        self._stretches[id(block), start] = [found, *others]
        return found

    def _assumption(self, reference: Hashable, value: Any, wider: Spec | None) -> Any:
        if value is None or value is self._weights.get(reference):
            return value
        if not isinstance(value, Tensor | Known):
            raise SymbolicError("a list may change its length.")
        if widened := _widened(wider, value):
            return widened
        return value if _is_constant(value) else Spec(value._shape, value.dtype)

    def _traced(
        self, block: Block, span: range, values: Values, wider: Mapping[Hashable, Spec]
    ) -> Stretch | int:
        """Or the position of the first op that cannot be."""
        tracer, interpreter = Tracer(), Interpreter(self.model)
        assumptions, own, inputs = Assumptions(), dict[Hashable, Any](), {}
        with within(tracer, grad_enabled=False):
            for at in span:
                operations = block.operations[at : at + 1]
                try:
                    for r in _reads(operations):
                        if r not in own and r not in assumptions:
                            assumptions[r] = self._assumption(r, values.get(r), wider.get(r))
                            if assumptions[r] is not None:
                                own[r] = inputs[r] = _declared(tracer, assumptions[r])
                    interpreter.block(Block(operations), own)
                except (SymbolicError, ModelError):  # an interpreted op will say what is wrong
                    return at
                if tracer.captures:  # it draws random numbers
                    return at
            inner = Counter(_reads(block.operations[span.start : span.stop]))
            results = {
                r: tree_map(lambda x: _given_out(tracer, x), value)
                for r, value in own.items()
                if value is not inputs.get(r) and (self._uses[r] > inner[r] or r in assumptions)
            }
        names = {graph_value(x): r for r, x in inputs.items() if type(assumptions[r]) is Spec}
        plan = Plan(tracer.graph, is_served=True)
        return Stretch(span.stop, assumptions, plan, [names[x] for x in plan.inputs], results)


def _declared(tracer: Tracer, assumed: Any) -> Any:
    if type(assumed) is Spec:
        return tracer.input(
            Spec([Dim.fresh() if n < 0 else n for n in assumed.shape], assumed.dtype)
        )
    return assumed if type(assumed) is Known else tracer.constant(memory_of(assumed))


def _given_out(tracer: Tracer, value: Any) -> Any:
    if value is None or _is_constant(value):
        return value
    tracer.graph.outputs.append(graph_value(tracer.lift(as_tensors(value))))
    return Placeholder(len(tracer.graph.outputs) - 1)


def _filled(template: Any, found: Sequence[Tensor]) -> Any:
    if type(template) is list:
        return [_filled(item, found) for item in template]
    return found[template.position] if type(template) is Placeholder else template


def _run(stretch: Stretch, values: Values) -> bool:
    """False if its graph does not hold for these values."""
    try:
        arrays = stretch.plan([memory_of(as_tensors(values[r])) for r in stretch.operands])
    except (NegativeSizeError, WrongGuess):
        return False
    found = [*map(borrowed, arrays)]
    values.update({r: _filled(template, found) for r, template in stretch.results.items()})
    return True
