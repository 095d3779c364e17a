"""What the passes share: building a graph from another, node by node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.dispatch import Op
from oarlock.core.locks import cached_property
from oarlock.core.modes import untraced, within
from oarlock.core.tensor import Array, Tensor, graph_value, is_symbolic, wrap
from oarlock.ir.graph import Graph, Literal, Node, Value, constant_op
from oarlock.ir.tracer import Tracer


def count_uses(graph: Graph) -> Counter[Value]:
    operands = [x for node in graph.nodes for x in node.inputs if type(x) is Value]
    return Counter([*operands, *graph.outputs])


class _Continuing(Tracer):
    def lift(self, x: Tensor) -> Tensor:
        """It takes the old graph's values as its own."""
        return x if is_symbolic(x) else super().lift(x)


class Rewriter:
    """The new graph so far, for a rule to look at and add to."""

    def __init__(self, graph: Graph) -> None:
        self._old = graph
        self._tracer = _Continuing()
        self.nodes = self._tracer.graph.nodes
        self.makers: dict[Value, Node] = {}
        self.current: Node

    @cached_property
    def uses(self) -> Counter[Value]:
        return count_uses(self._old)

    def maker(self, x: Any, *ops: Op, only_use: bool = False) -> Node | None:
        """The node that makes `x`, if it has one of these ops."""
        node = self.makers.get(x) if type(x) is Value else None
        if node is None or node.op not in ops or (only_use and self.uses[x] > 1):
            return None
        return node

    def keep(self, node: Node) -> None:
        self.nodes.append(node)
        self.makers.update(dict.fromkeys(node.outputs, node))

    def emit(self, op: Op, *inputs: Any, **attrs: Any) -> Any:
        """Add a node, which errors will blame on the node that is being replaced."""
        with untraced():  # the old nodes' checks on sizes stand
            result = self._tracer.emit(op, inputs, attrs)
        node = self.nodes.pop()
        node.origin = self.current.origin
        self.keep(node)
        return result

    def call(self, function: Callable[..., Sequence[Tensor]], *inputs: Value) -> list[Value]:
        """Add the nodes of a function of tensors, which writes to none of them."""
        start = len(self.nodes)
        with within(self._tracer, grad_enabled=False):
            results = [graph_value(self._tracer.lift(y)) for y in function(*map(wrap, inputs))]
        self.makers.update((y, node) for node in self.nodes[start:] for y in node.outputs)
        return results

    def constant(self, array: Array) -> Value:
        array = array.view()
        array.flags.writeable = False  # so that whoever gets it as a result copies it
        value = self.emit(constant_op, value=Literal(array))
        value.constant = array
        return value


Rule = Callable[[Node, Rewriter], Sequence[Value] | None]


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """Ask `rule` about each node in turn.

    It returns values in place of the outputs, or None to keep `current`, which it may change.
    """
    new = Rewriter(graph)
    names: dict[Value, Value] = {}
    for node in graph.nodes:
        if names and any(type(x) is Value and x in names for x in node.inputs):
            inputs = tuple([names.get(x, x) if type(x) is Value else x for x in node.inputs])
            node = Node(node.op, inputs, node.attrs, node.outputs, node.origin, node.body)
        new.current = node
        if (found := rule(node, new)) is None:
            new.keep(new.current)
            continue
        names.update(zip(node.outputs, found))
        if "uses" in vars(new):
            for old, value in zip(node.outputs, found):
                new.uses[value] += new.uses[old]
    return Graph(graph.inputs, new.nodes, [names.get(value, value) for value in graph.outputs])
