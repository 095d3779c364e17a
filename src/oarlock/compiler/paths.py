"""A sequence of recorded ops, and the compiled functions that run it.

A compiled function is one node of the tape. So a path is cut at each intermediate tensor that the
program still holds and could ask the gradient of. A view that it still holds is made eagerly,
between those functions, so that it really shares memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.autograd.nodes import Leaf
from oarlock.compiler.families import SIZED, Family, FreeSizes, without_sizes
from oarlock.compiler.function import CompiledFunction
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Number
from oarlock.ir.tracer import Tracer, snapshot


class Slot(NamedTuple):
    """What a path knows of one of its values, which are numbered in the order that they appear."""

    number: int
    spec: Spec | type  # a type for a Python number
    tracked: bool


@dataclass(eq=False)
class RecordedCall:
    """One op at the end of a path. Paths that start alike share their calls, as a trie."""

    before: RecordedCall | None = None
    op: Callable[..., Any] = print
    operands: Sequence[Slot | bool] = ()
    attrs: dict[str, Any] = field(default_factory=dict)
    grad_enabled: bool = False
    results: Sequence[Slot] = ()
    is_single: bool = True  # whether the op gives one tensor, and not a tuple
    is_view: bool = False
    after: dict[Any, RecordedCall | None] = field(
        default_factory=dict
    )  # None where an op runs at once
    compiled: dict[tuple[int, ...], list[Call]] = field(default_factory=dict)  # by what is held

    def run(self, values: Any, attrs: dict[str, Any] | None = None) -> None:
        operands = [values[x.number] if type(x) is Slot else x for x in self.operands]
        with scoped(grad_enabled=self.grad_enabled):
            result = self.op(*operands, **(attrs or self.attrs))
        for slot, y in zip(self.results, [result] if self.is_single else result):
            values[slot.number] = y

    @property
    def reads(self) -> list[Slot]:
        return [x for x in self.operands if type(x) is Slot]


def stand_in(tracer: Tracer, slot: Slot) -> Any:
    if not isinstance(slot.spec, Spec):
        return Number(slot.number, slot.spec)
    x = tracer.input(slot.spec)
    x._edge = Leaf() if slot.tracked else None
    return x


class CompiledCall(NamedTuple):
    """Several recorded calls as one. The lists have the numbers of values in the path."""

    function: CompiledFunction
    inputs: list[int]
    numbers: list[int]
    outputs: list[int]
    carriers: Sequence[Tensor] = ()  # further inputs, which only tell free sizes

    def run(self, values: list[Any]) -> None:
        function, inputs, numbers, outputs, carriers = self
        given = [*[values[n] for n in inputs], *carriers]
        results = function(given, {n: values[n] for n in numbers})
        for number, result in zip(outputs, results):
            values[number] = result


Call = RecordedCall | CompiledCall
Compile = Callable[[Sequence[RecordedCall], set[int]], CompiledCall]


def compile_calls(
    calls: Sequence[RecordedCall], wanted: set[int], family: Family | None = None
) -> CompiledCall:
    """For the free sizes of a `family`, its `carriers` are positions among the sizes."""
    tracer, values, inputs, numbers = Tracer(), dict[int, Any](), {}, []
    free = family and FreeSizes(family, tracer)
    with within(tracer):
        for call in calls:
            for slot in call.reads:
                if slot.number not in values:
                    if free and isinstance(slot.spec, Spec):
                        slot = slot._replace(spec=free.spec(slot.spec))
                    x = values[slot.number] = stand_in(tracer, slot)
                    if isinstance(x, Tensor):
                        inputs[slot.number] = snapshot(x)
                    else:
                        numbers.append(slot.number)
            if not free:
                call.run(values)
                continue
            sized = {name: free.attribute(x) for name, x in call.attrs.items() if name in SIZED}
            call.run(values, call.attrs | sized)
            for y in call.results:
                free.learn(values[y.number])
        outputs = [y.number for call in calls for y in call.results if y.number in wanted]
        carriers: Any = free.carriers if free else {}
        given = [*inputs.values(), *carriers.values()]
        function = CompiledFunction(tracer, given, [values[n] for n in outputs])
    return CompiledCall(function, [*inputs], numbers, outputs, [*carriers])


def outline(calls: Sequence[RecordedCall], wanted: set[int]) -> tuple[Any, list[int]]:
    """All that `compile_calls` depends on but the sizes, and those in the order that it reads."""
    parts: list[Any] = []
    sizes: list[Any] = []
    seen: set[int] = set()
    for call in calls:
        parts += call.op, call.grad_enabled
        for x in call.operands:
            parts.append(x.number if type(x) is Slot else repr(x))
            if type(x) is Slot and x.number not in seen:
                seen.add(x.number)
                spec = x.spec
                parts += (spec.dtype, spec.ndim, x.tracked) if isinstance(spec, Spec) else [spec]
                sizes += getattr(spec, "shape", ())
        for name, value in call.attrs.items():
            parts += name, without_sizes(value, sizes) if name in SIZED else value
        for y in call.results:
            seen.add(y.number)
            parts += y.number, y.number in wanted, len(shape := y.spec.shape)  # type: ignore[union-attr]
            sizes += shape
    return tuple(parts), sizes


def cut(last: RecordedCall, held: Sequence[int], compile: Compile = compile_calls) -> list[Call]:
    """The calls that compute those values of the path that ends at `last`."""
    recorded, eager, live, real = [], set(), set(held), set(held)
    while last.before is not None:
        numbers = [y.number for y in last.results]
        if not live.isdisjoint(numbers):
            recorded.append(last)
            live.update(x.number for x in last.reads)
            if last.is_view and not real.isdisjoint(numbers):
                eager.add(last)
                real.update(x.number for x in last.reads)
        last = last.before

    parts: list[tuple[list[RecordedCall], list[RecordedCall]]] = [([], [])]
    barriers: set[int] = set()  # what the current part makes, but may not read
    for call in reversed(recorded):
        if call in eager:
            parts[-1][1].append(call)
            barriers.update(y.number for y in call.results)
            continue
        if not barriers.isdisjoint(x.number for x in call.reads):
            parts.append(([], []))
            barriers = set()
        parts[-1][0].append(call)
        barriers.update(y.number for y in call.results if y.tracked and y.number in held)

    calls: list[Call] = []
    for own, views in reversed(parts):
        compiled = compile(own, real)
        calls[:0] = [compiled, *views]
        real.update(compiled.inputs)
    return calls
