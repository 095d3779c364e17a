"""A traced function as one eager op, with gradients of any order."""

from __future__ import annotations

import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.autograd.nodes import Node, next_order
from oarlock.autograd.saved import Saved, SavingNode
from oarlock.autograd.tape import attach, run_backward
from oarlock.compiler.passes import prune
from oarlock.compiler.plan import Plan, place_for, unshared
from oarlock.core.arrays import may_share
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, edge_of, wrap
from oarlock.ir.graph import Graph, Value, defined_symbols
from oarlock.ir.tracer import Tracer, snapshot
from oarlock.ops.define.views import ViewOp

_tracing = threading.RLock()  # differentiating adds to a graph that threads share
GRADIENTS_KEPT = 16  # one for each choice of outputs and inputs that backward has asked about


class Gradient(NamedTuple):
    """From some inputs of a segment and the gradients of some outputs, to those of some inputs."""

    segment: Segment
    reads: list[int]
    reaches: list[int]


class Segment:
    """The part of a trace that leads from some tensors to others. The trace keeps its tape."""

    def __init__(
        self,
        tracer: Tracer,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        effects: bool = True,
    ) -> None:
        self.tracer, self.inputs, self.outputs = tracer, list(inputs), list(outputs)
        self._nodes, self._effects = list(tracer.graph.nodes), effects
        self._places = {x._data: at for at, x in enumerate(self.inputs)}
        self.differentiable = [x._edge is not None for x in outputs]
        self._gradients: dict[Any, Gradient] = {}
        self._backwards: dict[Any, tuple[Plan, list[int]]] = {}

    def graph(self, extra: Sequence[Value] = ()) -> Graph:
        inputs, outputs = ([x._data for x in xs] for xs in (self.inputs, self.outputs))
        return prune(Graph(inputs, self._nodes, [*outputs, *extra]), self._effects)

    def _planned(self, extra: Sequence[Value] = ()) -> tuple[Plan, list[int]]:
        plan = Plan(self.graph(extra))
        return plan, [self._places[value] for value in plan.inputs]

    @functools.cached_property
    def _inference(self) -> tuple[Plan, list[int]]:
        return self._planned()

    @functools.cached_property
    def _training(self) -> tuple[Plan, list[int]]:
        return self._planned(self.residuals)

    @functools.cached_property
    def whole_gradient(self) -> Gradient:
        outputs = tuple(at for at, flows in enumerate(self.differentiable) if flows)
        return self.gradient(outputs, tuple(x._edge is not None for x in self.inputs))

    @functools.cached_property
    def residuals(self) -> list[Value]:
        """What backward reads of forward's work. Views and constants it makes again."""
        forward = {
            node
            for node in self._nodes
            if not isinstance(node.op, ViewOp) and any(type(x) is Value for x in node.inputs)
        }
        whole = self.whole_gradient.segment.graph()
        made = [value for node in whole.nodes if node in forward for value in node.outputs]
        backward = prune(Graph([*whole.inputs, *made], whole.nodes, whole.outputs), effects=False)
        given = set(whole.inputs)
        return [value for value in backward.inputs if value not in given]

    def gradient(self, outputs: tuple[int, ...], needs: tuple[bool, ...]) -> Gradient:
        with _tracing:
            if (outputs, needs) not in self._gradients:
                if len(self._gradients) >= GRADIENTS_KEPT:
                    self._gradients, self._backwards = {}, {}
                self._gradients[outputs, needs] = self._differentiate(outputs, needs)
            return self._gradients[outputs, needs]

    def _differentiate(self, outputs: Sequence[int], needs: Sequence[bool]) -> Gradient:
        tracer = self.tracer
        edges = [x._edge if need else None for x, need in zip(self.inputs, needs)]
        with within(tracer, grad_enabled=True, saved_hooks=None):
            seeds = [tracer.input(Spec.of(self.outputs[at]._data)) for at in outputs]
            for seed in seeds:
                seed.stop_gradient = False
            found = run_backward(
                [(self.outputs[at]._edge, seed) for at, seed in zip(outputs, seeds)],  # type: ignore[misc]
                retain_graph=True,
                create_graph=True,
                targets={edge for edge in edges if edge is not None},
            )
            reaches = [at for at, edge in enumerate(edges) if edge in found]
            grads = [snapshot(tracer.lift(found[edges[at]])) for at in reaches]  # type: ignore[index]
            seeds = [*map(snapshot, seeds)]
        used = set(Segment(tracer, [*self.inputs, *seeds], grads, effects=False).graph().inputs)
        reads = [
            at
            for at, x in enumerate(self.inputs)
            if x._data in used or any(defined_symbols([x._data]))
        ]
        inputs = [*(self.inputs[at] for at in reads), *seeds]
        return Gradient(Segment(tracer, inputs, grads, effects=False), reads, reaches)

    def backward_plan(self, gradient: Gradient) -> tuple[Plan, list[int]]:
        """Its inputs are among those of the gradient's segment, followed by the residuals."""
        if (found := self._backwards.get(gradient.segment)) is None:
            whole = gradient.segment.graph()
            given = [*(x._data for x in gradient.segment.inputs), *self.residuals]
            plan = Plan(prune(Graph(given, whole.nodes, whole.outputs), effects=False))
            places = {value: at for at, value in enumerate(given)}
            found = self._backwards[gradient.segment] = plan, [places[v] for v in plan.inputs]
        return found

    def __call__(
        self, inputs: Sequence[Tensor], numbers: Mapping[int, Any] = {}
    ) -> tuple[Tensor, ...]:
        arrays = [x._data for x in inputs]
        if (place := place_for(arrays)) is not state.place:
            with scoped(place=place):
                return self(inputs, numbers)
        recording = state.grad_enabled and True in self.differentiable
        edges = [p._edge and edge_of(x) for p, x in zip(self.inputs, inputs)] if recording else []
        recording = any(edges)
        plan, places = self._training if recording else self._inference
        found, count = plan([arrays[at] for at in places], numbers), len(self.outputs)
        results = tuple(map(wrap, unshared(found[:count], arrays + found[count:])))
        if recording:
            tracked = tuple(y for y, flows in zip(results, self.differentiable) if flows)
            attach(SegmentNode(self, edges, inputs, found[count:], numbers), tracked)
        return results


class SegmentNode(SavingNode):
    """It may stand for several separate computations, so it is freed only when all have run."""

    name = "a to_static function"

    def __init__(
        self,
        segment: Segment,
        edges: Sequence[Node | None],
        inputs: Sequence[Tensor],
        residuals: Sequence[Array],
        numbers: Mapping[int, Any],
    ) -> None:
        self.segment, self.edges, self.order = segment, edges, next_order()
        self.numbers, self.reads = numbers, segment.whole_gradient.reads
        self.saved = [*(Saved(inputs[at]) for at in self.reads), *residuals]
        self.outputs = [at for at, flows in enumerate(segment.differentiable) if flows]
        self.waiting = set(range(len(self.outputs)))
        self.served: Sequence[int] = ()

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        given, saved = sorted(grad), self.take_saved()
        gradient = self.segment.gradient(tuple([self.outputs[at] for at in given]), tuple(needs))
        inputs, residuals = dict(zip(self.reads, saved)), saved[len(self.reads) :]
        seeds = [grad[at] for at in given]
        if state.grad_enabled:  # for a higher order, compute from the inputs again
            operands = [inputs[at].restore(self.name, self.edges[at]) for at in gradient.reads]
            grads: Sequence[Tensor] = gradient.segment([*operands, *seeds], self.numbers)
        else:
            for item in inputs.values():
                changed = item.unpack is None and item.version != item.storage.version
                if changed and any(may_share(item.data, r) for r in residuals):
                    item.restore(self.name, None)  # raises: a residual is a view of this input
            plan, places = self.segment.backward_plan(gradient)
            items = [*(inputs[at] for at in gradient.reads), *seeds, *residuals]
            arrays = [self._array(items[at]) for at in places]
            grads = [*map(wrap, unshared(plan(arrays, self.numbers), arrays))]
        complete = all(need or edge is None for need, edge in zip(needs, self.edges))
        self.served = given if complete else ()
        parts = dict(zip(gradient.reaches, grads))
        return [parts.get(at) for at in range(len(needs))]

    def release(self) -> None:
        self.waiting.difference_update(self.served)
        if self.saved and not self.waiting:
            super().release()
            self.saved = None

    def _array(self, item: Any) -> Array:
        if isinstance(item, Saved):
            item = item.restore(self.name, None)
        return item._data if isinstance(item, Tensor) else item
