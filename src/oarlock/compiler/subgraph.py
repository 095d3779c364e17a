"""Graphs inside a node: the branches of `cond` and the body of `while_loop`.

A subgraph is closed. Whatever it uses from outside is one of its inputs, even an unknown size,
which arrives as an empty tensor of shape ``[size, 0]``.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.autograd.nodes import Function
from oarlock.autograd.tape import run_backward
from oarlock.compiler.passes import prune
from oarlock.compiler.plan import Plan
from oarlock.core import dtypes
from oarlock.core.modes import Mode, within
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, edge_of, is_symbolic, wrap
from oarlock.ir.graph import Graph, Node, forbid_op
from oarlock.ir.sizes import Atom, Dim, symbols_in
from oarlock.ir.tracer import Capture, Tracer, snapshot
from oarlock.ops.define.views import View, detached
from oarlock.ops.tensor.creation import full_op, zeros_of

_differentiating = threading.RLock()  # it adds to a trace that threads share


class Kind(NamedTuple):
    """What a subgraph may assume about an input."""

    spec: Spec
    flows: bool  # whether it has a gradient


class InnerTracer(Tracer):
    """Traces a subgraph. Its captures are tensors of the graph around it."""

    def __init__(self, outer: Tracer, changing: Mapping[Hashable, Kind] | None = None) -> None:
        super().__init__()
        self.outer, self.hides_dims, self.assumptions = outer, outer.hides_dims, outer.assumptions
        self.changing = changing or {}  # by key, the captures that differ from turn to turn
        self.folded: set[int] = set()  # the keys of those whose elements Python has read

    def outermost(self) -> Mode:
        return self.outer.outermost()

    def declare(self, kind: Kind) -> Tensor:
        x = self.input(kind.spec)
        if kind.flows:
            x._edge = Function("input", (), lambda grad: ())
        return x

    def lift(self, x: Tensor) -> Tensor:
        if not (is_symbolic(x) and x._data.tracer is self):
            x = self.outer.lift(x)
            view = x._view
            if view is None or not _follows_root(x):
                x = self.capture(id(x), x).proxy
            else:  # see Note [Views]: all aliases share one input, so that they see writes
                whole = wrap(view.root._data)
                whole._storage, whole._edge = view.root._storage, view.root._edge
                whole._view = View(view.root, (), tracks=True)
                x = self.capture(id(view.root), whole).proxy
                with within(self, grad_enabled=True):
                    x = x if view.tracks else detached(x)
                    for op, attrs in view.steps:
                        x = op(x, **attrs)
        edge_of(x)
        return x

    def capture(self, key: int, source: Tensor) -> Capture:
        if key not in self.captures:
            kind = self.changing.get(key)
            proxy = self.stand_in(source) if kind is None else self.declare(kind)
            self.captures[key] = Capture(source, proxy, snapshot(proxy))
        return self.captures[key]

    def changed(self) -> list[int]:
        """The keys of the captures that have been written."""
        return [
            k for k, c in self.captures.items() if self.lift(c.proxy)._data is not c.start._data
        ]

    def read(self, x: Tensor) -> Array | None:
        if is_symbolic(x) and x._data.tracer is self:
            return super().read(x)
        source = self.outer.lift(x)
        key = id(source._view.root if source._view and _follows_root(source) else source)
        if key in self.changing or key in self.changed():
            return super().read(self.lift(x))
        if (array := self.outer.read(x)) is not None:
            self.folded.add(key)
        return array


def _follows_root(x: Tensor) -> bool:
    return x._view is not None and (x._view.tracks or x._edge is None)


def pass_sizes(tracers: Sequence[InnerTracer]) -> None:
    """Give the subgraphs an input for each outer size that they cannot read off the others."""
    for symbol in sorted({s for tracer in tracers for s in _free_symbols(tracer.graph)}):
        carrier = full_op(shape=(Dim({(Atom(symbol),): 1}), 0), value=0, dtype=dtypes.int64)
        for tracer in tracers:
            tracer.lift(carrier)


def _bare(values: Iterable[Spec]) -> set[Any]:
    return {size.symbol for value in values for size in value.shape if isinstance(size, Dim)}


def _free_symbols(graph: Graph) -> set[str]:
    known = _bare(graph.inputs)
    free = set(symbols_in(tuple(value.shape for value in graph.inputs))) - known
    for node in graph.nodes:
        free |= set(symbols_in((*node.inputs, *node.attrs.values()))) - known
        known |= _bare(node.outputs)
    return free


def _acts(node: Node) -> bool:
    return node.op.has_effect and node.op is not forbid_op


class Subgraph:
    """A node's attribute. `graph` takes the node's operands by position, used or not."""

    def __init__(
        self,
        tracer: Tracer,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        nodes: Sequence[Node] | None = None,
    ) -> None:
        self._tracer, self._inputs = tracer, list(inputs)
        self._outputs = [snapshot(tracer.lift(y)) for y in outputs]
        self._nodes = list(tracer.graph.nodes if nodes is None else nodes)
        given, results = ([x._data for x in xs] for xs in (self._inputs, self._outputs))
        self.graph = Graph(given, prune(Graph(given, self._nodes, results)).nodes, results)
        self.flows = [y._edge is not None for y in self._outputs]
        self.has_effect = any(map(_acts, self.graph.nodes))

    @functools.cached_property
    def _plan(self) -> tuple[Plan, list[int]]:
        plan = Plan(self.graph)
        return plan, [self.graph.inputs.index(value) for value in plan.inputs]

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        plan, positions = self._plan
        return list(plan([arrays[at] for at in positions]))

    def gradient(self, seeded: Sequence[int], wanted: Sequence[int]) -> Subgraph:
        """From the inputs and the gradients of the `seeded` outputs to those of `wanted` inputs.

        It computes again what it needs of this subgraph.
        """
        tracer = self._tracer
        with _differentiating, within(tracer, grad_enabled=True, saved_hooks=None):
            start = len(tracer.graph.nodes)
            outputs, inputs = [self._outputs[at] for at in seeded], self._inputs
            seeds = [tracer.input(Spec.of(y._data)) for y in outputs]
            for seed in seeds:
                seed.stop_gradient = False
            given = [*inputs, *map(snapshot, seeds)]
            found: dict[Any, Tensor] = run_backward(
                [(y._edge, seed) for y, seed in zip(outputs, seeds) if y._edge is not None],
                retain_graph=True,
                create_graph=True,
                targets={edge for at in wanted if (edge := inputs[at]._edge) is not None},
            )
            grads = [
                tracer.lift(found[x._edge]) if x._edge in found else zeros_of(Spec.of(x._data))
                for x in (inputs[at] for at in wanted)
            ]
            quiet = [node for node in self._nodes if node.outputs or not _acts(node)]
            return Subgraph(tracer, given, grads, [*quiet, *tracer.graph.nodes[start:]])
