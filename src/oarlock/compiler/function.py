"""The compiled function, and its gradients of any order.

It is what `to_static` calls in either mode, what an executor runs of a Program, and what the nodes
of `cond` and `while_loop` hold.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.autograd.nodes import Node, next_order
from oarlock.autograd.saved import Saved, SavingNode
from oarlock.autograd.tape import attach, run_backward
from oarlock.compiler.passes import prune
from oarlock.compiler.plan import Plan, place_for, unshared
from oarlock.core.arrays import may_share
from oarlock.core.cache import BoundedCache
from oarlock.core.locks import cached_property, new_lock
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, edge_of, graph_value, memory_of, wrap
from oarlock.ir import graph as ir
from oarlock.ir.graph import Graph, Value, defined_symbols, forbid_op
from oarlock.ir.tracer import Tracer, snapshot
from oarlock.ops.define.views import ViewOp
from oarlock.ops.tensor.creation import zeros_of

_tracing = new_lock()  # differentiating adds to a graph that threads share
GRADIENTS_KEPT = 16  # one for each choice of outputs and inputs that backward has asked about
Planned = tuple[Plan, list[int]]  # a plan, and where its inputs are among those given


def _planned(graph: Graph, given: Sequence[Value]) -> Planned:
    plan, positions = Plan(graph), {value: at for at, value in enumerate(given)}
    return plan, [positions[value] for value in plan.inputs]


class Gradient(NamedTuple):
    """From some inputs of a function and the gradients of some outputs, to those of some inputs."""

    function: CompiledFunction
    reads: list[int]
    reaches: list[int]


def _acts(node: ir.Node) -> bool:
    return node.op.has_effect and node.op is not forbid_op


def _values(tensors: Sequence[Tensor]) -> list[Value]:
    return [*map(graph_value, tensors)]


class CompiledFunction:
    """The part of a trace that leads from some tensors to others. The trace keeps its tape.

    `run` takes arrays. Calling it takes tensors, and is one op on the tape.
    """

    def __init__(
        self,
        tracer: Tracer,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        nodes: Sequence[ir.Node] | None = None,
    ) -> None:
        self.tracer, self.inputs = tracer, list(inputs)
        self.outputs = [snapshot(tracer.lift(y)) for y in outputs]
        self._nodes = list(tracer.graph.nodes if nodes is None else nodes)
        self.differentiable = [y._edge is not None for y in self.outputs]
        self._gradients = BoundedCache[Any, Gradient](GRADIENTS_KEPT)
        self._backwards = BoundedCache[CompiledFunction, Planned](GRADIENTS_KEPT)

    def _pruned(self, extra: Sequence[Value] = ()) -> Graph:
        return prune(Graph(_values(self.inputs), self._nodes, [*_values(self.outputs), *extra]))

    @cached_property
    def graph(self) -> Graph:
        """It has every input, by position, used or not."""
        return Graph(_values(self.inputs), self._pruned().nodes, _values(self.outputs))

    @property
    def has_effect(self) -> bool:
        return any(map(_acts, self.graph.nodes))

    @cached_property
    def _inference(self) -> Planned:
        return _planned(self._pruned(), _values(self.inputs))

    @cached_property
    def _training(self) -> Planned:
        return _planned(self._pruned(self.residuals), _values(self.inputs))

    @property
    def plan(self) -> Plan:
        """That of `run`."""
        return self._inference[0]

    @property
    def needed(self) -> list[int]:
        """The positions of the inputs that `run` looks at."""
        return self._inference[1]

    def run(self, arrays: Sequence[Array] | Mapping[int, Array]) -> list[Array]:
        """The outputs. They may share memory with the inputs and with each other."""
        plan, positions = self._inference
        return plan([arrays[at] for at in positions])

    @cached_property
    def whole_gradient(self) -> Gradient:
        outputs = tuple(at for at, flows in enumerate(self.differentiable) if flows)
        return self.gradient(outputs, tuple(x._edge is not None for x in self.inputs))

    @cached_property
    def residuals(self) -> list[Value]:
        """What backward reads of forward's work. Views and constants it makes again."""
        forward = {
            node
            for node in self._nodes
            if not isinstance(node.op, ViewOp) and any(type(x) is Value for x in node.inputs)
        }
        whole = self.whole_gradient.function.graph
        made = [value for node in whole.nodes if node in forward for value in node.outputs]
        backward = prune(Graph([*whole.inputs, *made], whole.nodes, whole.outputs), effects=False)
        given = set(whole.inputs)
        return [value for value in backward.inputs if value not in given]

    def gradient(
        self, outputs: tuple[int, ...], needs: tuple[bool, ...], dense: bool = False
    ) -> Gradient:
        """It computes again what it needs of this function.

        A `dense` one reads every input and reaches each that `needs` marks, if only with zeros, so
        that the two branches of a `cond` agree.
        """
        key = outputs, needs, dense
        with _tracing:
            if key not in self._gradients:
                self._gradients[key] = self._differentiate(*key)
            return self._gradients[key]

    def _differentiate(
        self, outputs: Sequence[int], needs: Sequence[bool], dense: bool
    ) -> Gradient:
        tracer, start = self.tracer, len(self.tracer.graph.nodes)
        wanted = {at: x for at, x in enumerate(self.inputs) if needs[at]}
        with within(tracer, grad_enabled=True, saved_hooks=None):
            ends = [self.outputs[at] for at in outputs]
            seeds = [tracer.input(Spec.of(y._data)) for y in ends]
            for seed in seeds:
                seed.stop_gradient = False
            given = [*map(snapshot, seeds)]
            found: dict[Any, Tensor] = run_backward(
                [(y._edge, seed) for y, seed in zip(ends, seeds) if y._edge is not None],
                retain_graph=True,
                create_graph=True,
                targets={x._edge for x in wanted.values() if x._edge is not None},
            )
            grads = {
                at: tracer.lift(found[x._edge]) if x._edge in found else zeros_of(Spec.of(x._data))
                for at, x in wanted.items()
                if dense or x._edge in found
            }
        # The effects of backward happen. Earlier ones do again only for the sake of their results.
        nodes, inputs = tracer.graph.nodes, _values([*self.inputs, *given])
        effects = [node for node in nodes[start:] if _acts(node)]
        shown = [x for node in effects for x in node.inputs if type(x) is Value]
        live = prune(Graph(inputs, nodes, [*_values([*grads.values()]), *shown]), effects=False)
        kept, used = {*live.nodes, *effects}, set(live.inputs)
        reads = [
            at
            for at, x in enumerate(self.inputs)
            if dense or x._data in used or any(defined_symbols([graph_value(x)]))
        ]
        function = CompiledFunction(
            tracer,
            [*(self.inputs[at] for at in reads), *given],
            [*grads.values()],
            [node for node in nodes if node in kept or not _acts(node)],
        )
        return Gradient(function, reads, [*grads])

    def backward_plan(self, gradient: Gradient) -> Planned:
        """Its inputs are among those of the gradient's function, followed by the residuals."""
        if (found := self._backwards.get(gradient.function)) is None:
            whole = gradient.function.graph
            given = [*whole.inputs, *self.residuals]
            graph = prune(Graph(given, whole.nodes, whole.outputs), effects=False)
            found = self._backwards[gradient.function] = _planned(graph, given)
        return found

    def __call__(
        self, inputs: Sequence[Tensor], numbers: Mapping[int, Any] = {}
    ) -> tuple[Tensor, ...]:
        arrays = [*map(memory_of, inputs)]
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
            attach(CompiledNode(self, edges, inputs, found[count:], numbers), tracked)
        return results


class CompiledNode(SavingNode):
    """It may stand for several separate computations, so it is freed only when all have run."""

    name = "a to_static function"

    def __init__(
        self,
        function: CompiledFunction,
        edges: Sequence[Node | None],
        inputs: Sequence[Tensor],
        residuals: Sequence[Array],
        numbers: Mapping[int, Any],
    ) -> None:
        self.function, self.edges, self.order = function, edges, next_order()
        self.numbers, self.reads = numbers, function.whole_gradient.reads
        self.saved = [*(Saved(inputs[at]) for at in self.reads), *residuals]
        self.outputs = [at for at, flows in enumerate(function.differentiable) if flows]
        self.waiting = set(range(len(self.outputs)))
        self.served: Sequence[int] = ()

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        given, saved = sorted(grad), self.take_saved()
        gradient = self.function.gradient(tuple([self.outputs[at] for at in given]), tuple(needs))
        inputs, residuals = dict(zip(self.reads, saved)), saved[len(self.reads) :]
        seeds = [grad[at] for at in given]
        if state.grad_enabled:  # for a higher order, compute from the inputs again
            operands = [inputs[at].restore(self.name, self.edges[at]) for at in gradient.reads]
            grads: Sequence[Tensor] = gradient.function([*operands, *seeds], self.numbers)
        else:
            for item in inputs.values():
                changed = item.unpack is None and item.version != item.storage.version
                if changed and any(may_share(item.data, r) for r in residuals):
                    item.restore(self.name, None)  # raises: a residual is a view of this input
            plan, places = self.function.backward_plan(gradient)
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
        return memory_of(item) if isinstance(item, Tensor) else item
