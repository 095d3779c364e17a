"""A traced function as one eager op, with gradients of any order."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core.node import Node, next_order
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tape import Saved, SavingNode, attach, run_backward
from oarlock.core.tensor import Array, Storage, Tensor, edge_of, wrap
from oarlock.core.trace import Graph, Tracer, Value, snapshot
from oarlock.graph.passes import prune
from oarlock.graph.plan import Plan, unshared
from oarlock.ops.creation import zeros_of

_tracing = threading.RLock()  # differentiating adds to a graph that threads share


class Segment:
    """The part of a trace that leads from some tensors to others. The trace keeps its tape."""

    def __init__(self, tracer: Tracer, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.tracer, self.inputs, self.outputs = tracer, list(inputs), list(outputs)
        self._nodes = list(tracer.graph.nodes)
        self._constants = [
            v.constant for n in self._nodes for v in n.outputs if v.constant is not None
        ]
        self.differentiable = [x._edge is not None for x in outputs]

    def graph(self, extra: Sequence[Value] = ()) -> Graph:
        inputs, outputs = ([x._data for x in xs] for xs in (self.inputs, self.outputs))
        return prune(Graph(inputs, self._nodes, [*outputs, *extra]))

    @functools.cached_property
    def _plan(self) -> Plan:
        return Plan(self.graph())

    @functools.cached_property
    def gradient(self) -> Segment:
        """From the inputs and the outputs' gradients to the inputs' gradients."""
        tracer = self.tracer
        with _tracing, scoped(tracer=tracer, grad_enabled=True, saved_hooks=None):
            outputs = [y for y in self.outputs if y._edge is not None]
            seeds = [tracer.input(Spec.of(y._data)) for y in outputs]
            for seed in seeds:
                seed.stop_gradient = False
            targets = {x._edge for x in self.inputs if x._edge is not None}
            found = run_backward(
                [(y._edge, seed) for y, seed in zip(outputs, seeds) if y._edge],
                retain_graph=True,
                create_graph=True,
                targets=targets,
            )
            reached = [at for at, x in enumerate(self.inputs) if x._edge in found]
            grads = [snapshot(tracer.lift(found[self.inputs[at]._edge])) for at in reached]  # type: ignore[index]
            segment = Segment(tracer, [*self.inputs, *map(snapshot, seeds)], grads)
        self.reached = reached
        return segment

    @functools.cached_property
    def _training(self) -> tuple[Plan, Plan, list[Value]]:
        """A forward plan that also returns what the backward plan reads, and those values."""
        whole, forward = self.gradient.graph(), set(self._nodes)
        made = [value for node in whole.nodes if node in forward for value in node.outputs]
        given = [x._data for x in self.gradient.inputs]
        later = [node for node in whole.nodes if node not in forward]
        backward = Plan(Graph([*given, *made], later, whole.outputs))
        residuals = [value for value in made if value in set(backward.inputs)]
        return Plan(self.graph(residuals)), backward, residuals

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        arrays = {proxy._data: x._data for proxy, x in zip(self.inputs, inputs)}
        edges = [proxy._edge and edge_of(x) for proxy, x in zip(self.inputs, inputs)]
        recording = state.grad_enabled and any(edges) and any(self.differentiable)
        plan = self._training[0] if recording else self._plan
        found = plan([arrays[value] for value in plan.inputs])
        count = len(self.outputs)
        others = [*arrays.values(), *self._constants, *found[count:]]
        results = tuple(map(wrap, unshared(found[:count], others)))
        if recording:
            tracked = tuple(y for y, flows in zip(results, self.differentiable) if flows)
            attach(SegmentNode(self, edges, inputs, found[count:], tracked), tracked)
        return results


class SegmentNode(SavingNode):
    name = "a to_static function"

    def __init__(
        self,
        segment: Segment,
        edges: Sequence[Node | None],
        inputs: Sequence[Tensor],
        residuals: Sequence[Array],
        results: Sequence[Tensor],
    ) -> None:
        self.segment, self.edges, self.order = segment, edges, next_order()
        self.specs = [Spec.of(y._data) for y in results]
        self.saved = [*map(Saved, inputs), *residuals]

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        segment, saved, count = self.segment, self.take_saved(), len(self.edges)
        seeds = [grad[at] if at in grad else zeros_of(spec) for at, spec in enumerate(self.specs)]
        if state.grad_enabled:  # for a higher order, compute from the inputs again
            inputs = [item.restore(self.name, edge) for item, edge in zip(saved, self.edges)]
            grads: Sequence[Tensor] = segment.gradient([*inputs, *seeds])
        else:
            _, plan, residuals = segment._training
            items = dict(zip([x._data for x in segment.gradient.inputs], [*saved[:count], *seeds]))
            items.update(zip(residuals, saved[count:]))
            for item in saved[:count]:
                changed = item.unpack is None and item.version != item.storage.version
                if changed and any(np.may_share_memory(item.data, r) for r in saved[count:]):
                    item.restore(self.name, None)  # raises: a residual is a view of this input
            arrays = [self._array(items[value]) for value in plan.inputs]
            grads = [*map(wrap, plan(arrays))]
            for part in grads:
                part._storage = Storage(shared=True)  # it may be a view, so whoever keeps it copies
        parts = dict(zip(segment.reached, grads))
        return [parts.get(at) for at in range(count)]

    def _array(self, item: Any) -> Array:
        if isinstance(item, Saved):
            item = item.restore(self.name, None)
        return item._data if isinstance(item, Tensor) else item
