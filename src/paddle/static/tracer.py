"""The tracer behind a Program, and its copies for testing."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.core.dispatch import Attrs, Op
from oarlock.core.modes import within
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, edge_of, graph_value, is_symbolic, memory_of
from oarlock.core.trees import tree_leaves
from oarlock.ir.graph import Graph, Value
from oarlock.ir.tracer import Capture, Tracer, snapshot
from oarlock.ops.define.views import copy_op
from paddle.static.scope import named


class Point(NamedTuple):
    """A moment in the building of a Program."""

    nodes: int
    captures: dict[int, Capture]


class Applied(NamedTuple):
    """A call while gradients were on: each tensor, and what it stood for then."""

    op: Op
    operands: list[tuple[Any, Any]]
    attrs: Attrs
    results: list[tuple[Tensor, Value]]


class ProgramTracer(Tracer):
    hides_dims = True

    def __init__(self, program: Any) -> None:
        super().__init__()
        self.program = program
        self.results: list[Tensor] = []  # so that they can be found by name
        self.applied: list[Applied] = []
        self.effects = 0  # how many nodes every run must include
        self.ancestors: list[Tracer] = []  # what it was cloned from; their tensors are its own too
        self.forward_end: Point | None = None  # where the first backward pass starts
        self.refreshers: list[Callable[[], None]] = []  # set inputs such as the learning rate
        self.eval_forms: dict[Value, tuple[Callable[..., Tensor], list[Any]]] = {}

    def read(self, x: Tensor) -> Array | None:
        """A Program is built once, so its author may read tensors from outside at any time."""
        return super().read(x) if is_symbolic(x) else memory_of(x)

    def lift(self, x: Tensor) -> Tensor:
        if is_symbolic(x):
            if x._data.tracer in self.ancestors:
                edge_of(x)
                return x
        elif x.persistable and x._name is not None:
            named.setdefault(x._name, x)
        return super().lift(x)

    def apply(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        result = super().apply(op, inputs, attrs)
        self.effects += op.has_effect
        results = list(result) if type(result) is tuple else [result]
        self.results += results
        if state.grad_enabled:
            given = [self.lift(x) if isinstance(x, Tensor) else x for x in inputs]
            operands = [(x, snapshot(x) if isinstance(x, Tensor) else x) for x in given]
            self.applied.append(Applied(op, operands, attrs, [(y, y._data) for y in results]))
        return result

    def retaped(self, targets: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
        """The targets, computed again from inputs that got a gradient only after their use."""
        wanted = {(id(x), id(x._data)): x for x in inputs if edge_of(x) is not None}
        late: dict[Any, Tensor] = {}
        for op, operands, attrs, results in list(self.applied):
            keys = [
                (id(x), id(then._data)) if isinstance(x, Tensor) else None for x, then in operands
            ]
            for key, (_, then) in zip(keys, operands):
                if key in wanted and then._edge is None:
                    late[key] = wanted[key]
            if results and not late.keys().isdisjoint(keys):
                given = [late.get(key, then) for key, (_, then) in zip(keys, operands)]
                again = tree_leaves(Tracer.apply(self, op, given, attrs))
                late.update({(id(y), id(value)): new for (y, value), new in zip(results, again)})
        return [late.get((id(y), id(y._data)), y) for y in targets]

    def note_eval_form(self, result: Tensor, form: Callable[..., Tensor], *inputs: Any) -> None:
        """See `ops/define/eval_mode.py`. The result may belong to a subgraph."""

        def kept(x: Tensor) -> Tensor:
            """State, such as a running mean, is taken as it was before a layer trained it."""
            lifted = self.lift(x)
            is_state = x.persistable and id(x) in self.captures
            return snapshot(self.captures[id(x)].start if is_state else lifted)

        given = inputs if graph_value(result).tracer is self else ()
        self.eval_forms[graph_value(result)] = form, [x if x is None else kept(x) for x in given]

    def now(self) -> Point:
        captures = self.captures.items()
        return Point(
            len(self.graph.nodes), {k: c._replace(proxy=snapshot(c.proxy)) for k, c in captures}
        )

    def clone(self, program: Any, for_test: bool) -> ProgramTracer:
        point = (for_test and self.forward_end) or self.now()
        copy = ProgramTracer(program)
        copy.ancestors, copy.results = [*self.ancestors, self], list(self.results)
        copy.graph = Graph(list(self.graph.inputs), self.graph.nodes[: point.nodes])
        copy.captures = {k: c._replace(proxy=snapshot(c.proxy)) for k, c in point.captures.items()}
        if not for_test:
            copy.forward_end, copy.eval_forms = self.forward_end, dict(self.eval_forms)
            copy.refreshers = list(self.refreshers)
        elif all(isinstance(value.tracer, ProgramTracer) for value in self.eval_forms):
            copy._stop_training(self.eval_forms)
        else:
            raise NotImplementedError(
                "clone: dropout or batch norm inside cond or while_loop cannot be switched to "
                "testing. Build the model again in a second Program, under "
                "paddle.utils.unique_name.guard() and in eval mode; it shares parameters by name."
            )
        return copy

    def _stop_training(self, forms: dict[Value, Any]) -> None:
        """Swap in each op's form for testing, and drop what needed its form for training."""
        nodes, known = self.graph.nodes, set(self.graph.inputs)
        self.graph.nodes = []
        for node in nodes:
            if (result := next((y for y in node.outputs if y in forms), None)) is not None:
                self._define(result, *forms[result])
                known.add(result)
            elif known.issuperset(x for x in node.inputs if isinstance(x, Value)):
                self.graph.nodes.append(node)
                known.update(node.outputs)
        for key, capture in self.captures.items():
            if capture.proxy._data not in known:
                self.captures[key] = capture._replace(proxy=snapshot(capture.start))

    def _define(self, result: Value, form: Callable[..., Tensor], inputs: list[Tensor]) -> None:
        with within(self, grad_enabled=False):
            value = form(*inputs)
            if any(value is x for x in inputs):
                copy_op(value)
        self.graph.nodes[-1] = dataclasses.replace(self.graph.nodes[-1], outputs=(result,))
