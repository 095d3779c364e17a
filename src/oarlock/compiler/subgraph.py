"""Graphs inside a node: the branches of `cond` and the body of `while_loop`.

A subgraph is closed. Whatever it uses from outside is one of its inputs, even an unknown size,
which arrives as an empty tensor of shape ``[size, 0]``.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.autograd.nodes import Function
from oarlock.core import dtypes
from oarlock.core.modes import Mode, within
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, edge_of, is_symbolic, wrap
from oarlock.ir.graph import Graph
from oarlock.ir.sizes import Atom, Dim, symbols_in
from oarlock.ir.tracer import Capture, Tracer, snapshot
from oarlock.ops.define.views import View, detached
from oarlock.ops.tensor.creation import full_op


class InputType(NamedTuple):
    """What a subgraph may assume about an input."""

    spec: Spec
    flows: bool  # whether it has a gradient


class InnerTracer(Tracer):
    """Traces a subgraph. Its captures are tensors of the graph around it."""

    def __init__(self, outer: Tracer, changing: Mapping[Hashable, InputType] | None = None) -> None:
        super().__init__()
        self.outer, self.hides_dims, self.assumptions = outer, outer.hides_dims, outer.assumptions
        self.changing = changing or {}  # by key, the captures that differ from turn to turn
        self.folded: set[int] = set()  # the keys of those whose elements Python has read

    def outermost(self) -> Mode:
        return self.outer.outermost()

    def declare(self, kind: InputType) -> Tensor:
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
