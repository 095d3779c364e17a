"""A sequence of recorded ops, and the compiled pieces that run it.

A piece is one node of the tape. So a path is cut at each intermediate tensor that the program still
holds and could ask the gradient of. A view that it still holds is made eagerly, between pieces, so
that it really shares memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.autograd.nodes import Leaf
from oarlock.compiler.function import Segment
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
    """One op at the end of a path. Paths that start alike share their steps, as a trie."""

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
    pieces: dict[tuple[int, ...], list[Piece]] = field(default_factory=dict)  # by what is held

    def run(self, values: Any) -> None:
        operands = [values[x.number] if type(x) is Slot else x for x in self.operands]
        with scoped(grad_enabled=self.grad_enabled):
            result = self.op(*operands, **self.attrs)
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


class Piece:
    def __init__(
        self, steps: Sequence[RecordedCall], views: Sequence[RecordedCall], wanted: set[int]
    ) -> None:
        tracer, values, inputs = Tracer(), {}, []
        self.inputs: list[int] = []
        self.numbers: list[int] = []
        with within(tracer):
            for step in steps:
                for slot in step.reads:
                    if slot.number in values:
                        continue
                    x = values[slot.number] = stand_in(tracer, slot)
                    (self.inputs if isinstance(x, Tensor) else self.numbers).append(slot.number)
                    inputs += [snapshot(x)] if isinstance(x, Tensor) else []
                step.run(values)
            self.outputs = [y.number for s in steps for y in s.results if y.number in wanted]
            outputs = [snapshot(values[number]) for number in self.outputs]
        self.segment, self.views = Segment(tracer, inputs, outputs), views

    def run(self, values: list[Any]) -> None:
        numbers = {number: values[number] for number in self.numbers}
        results = self.segment([values[number] for number in self.inputs], numbers)
        for number, result in zip(self.outputs, results):
            values[number] = result
        for view in self.views:
            view.run(values)


def cut(last: RecordedCall, held: Sequence[int]) -> list[Piece]:
    """The pieces that compute those values of the path that ends at `last`."""
    steps, eager, live, real = [], set(), set(held), set(held)
    while last.before is not None:
        numbers = [y.number for y in last.results]
        if not live.isdisjoint(numbers):
            steps.append(last)
            live.update(x.number for x in last.reads)
            if last.is_view and not real.isdisjoint(numbers):
                eager.add(last)
                real.update(x.number for x in last.reads)
        last = last.before

    parts: list[tuple[list[RecordedCall], list[RecordedCall]]] = [([], [])]
    barriers: set[int] = set()  # what the current piece makes, but may not read
    for step in reversed(steps):
        if step in eager:
            parts[-1][1].append(step)
            barriers.update(y.number for y in step.results)
            continue
        if not barriers.isdisjoint(x.number for x in step.reads):
            parts.append(([], []))
            barriers = set()
        parts[-1][0].append(step)
        barriers.update(y.number for y in step.results if y.tracked and y.number in held)

    pieces: list[Piece] = []
    for own, views in reversed(parts):
        pieces.append(Piece(own, views, real))
        real = real | set(pieces[-1].inputs)
    return pieces[::-1]
