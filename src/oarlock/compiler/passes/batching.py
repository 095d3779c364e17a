"""One launch for small loops that are alike and that nothing reads, such as running statistics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from oarlock.compiler.passes.loop_fusion import expression_of
from oarlock.core.backend import Kernel
from oarlock.core.dispatch import Attrs, Op
from oarlock.core.places import common_place
from oarlock.core.state import state
from oarlock.ir.expression import Expression
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ops.define.fused import Loop

SMALL = 1 << 16  # elements. The loops move to the graph's end, and their operands live until then.
FEWEST = 3


class Batch(Op):
    """A loop on each of several sets of operands, which follow one another."""

    def __init__(self, loop: Loop) -> None:
        self.name, self.loop = f"batch({loop.name})", loop

    def _calls(self, operands: Sequence[Any]) -> list[Sequence[Any]]:
        count = len(self.loop.expression.inputs)
        return [operands[at : at + count] for at in range(0, len(operands), count)]

    def _joined(self, results: Iterable[Any]) -> tuple[Any, ...]:
        return sum(results, ()) if len(self.loop.results) > 1 else tuple(results)

    def infer(self, *operands: Any) -> Any:
        return self._joined(self.loop.infer(*call) for call in self._calls(operands))

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        calls, device = self._calls(arrays), common_place(arrays).device
        if device.batches:
            return tuple(device.together(self.loop.expression, calls, in_place=False))
        return self._joined(self.loop.run(call, {}) for call in calls)

    def kernel_for(self, arrays: Sequence[Any], attrs: Attrs) -> Kernel:
        return lambda *given: self.run(given, attrs)


def batch_loops(graph: Graph) -> Graph:
    if not state.place.device.batches:
        return graph
    read = {x for node in graph.nodes for x in node.inputs if type(x) is Value}
    groups: dict[Expression, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        is_last = read.isdisjoint(node.outputs)
        is_small = all(y.ndim and type(y.size) is int and y.size <= SMALL for y in node.outputs)
        if is_last and is_small and (expression := expression_of(node)):
            groups[expression].append(node)
    nodes = dict.fromkeys(graph.nodes)
    for expression, members in groups.items():
        if len(members) >= FEWEST:
            inputs = tuple(x for node in members for x in node.inputs)
            outputs = tuple(y for node in members for y in node.outputs)
            for node in members:
                del nodes[node]
            op = Batch(Loop(members[0].op.name, expression))
            nodes[Node(op, inputs, {}, outputs, members[0].origin)] = None
    return Graph(graph.inputs, list(nodes), graph.outputs)
