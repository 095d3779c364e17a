"""Fusing elementwise ops of one shape into one loop, which stores only what others read.

A group grows until a node outside it reads one of its results. It then runs in the place of its
last member, which comes after all of its operands and before all of its readers.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from oarlock.compiler.passes.rewriting import count_uses
from oarlock.core.state import state
from oarlock.ir.expression import Expression, ExpressionBuilder, Term
from oarlock.ir.graph import Graph, Node, Value, symbol_sources
from oarlock.ir.sizes import Dim, same_shape, surely
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.fused import Loop

MAX_OPERANDS = 16  # inputs and results: each is a stream through the cache
MAX_TERMS = 120  # a longer loop spills its registers, and is slow to compile


def expression_of(node: Node) -> Expression | None:
    """What an elementwise node computes, if the back end can generate that."""
    if not isinstance(node.op, Elementwise):
        return None
    expression = node.op.variant(node.inputs, node.attrs).expression
    return expression if state.place.device.can_fuse(expression) else None


class Group:
    def __init__(self, members: list[tuple[int, Node, Expression]], uses: Counter[Value]) -> None:
        self.members, self.is_open = sorted(members, key=lambda member: member[0]), True
        made = [y for _, node, _ in self.members for y in node.outputs]
        read = Counter(x for _, node, _ in self.members for x in node.inputs if type(x) is Value)
        self.results = [y for y in made if uses[y] > read[y]]
        self.terms = sum(bool(t.args) for _, _, own in members for t in own.terms)
        self.operands = len(read.keys() - made) + sum(
            own.numbers[at] for _, _, own in members for at in own.used_inputs
        )

    @property
    def fits(self) -> bool:
        return self.terms <= MAX_TERMS and self.operands + len(self.results) <= MAX_OPERANDS

    def node(self) -> Node:
        builder, operands, dtypes = ExpressionBuilder(), [], []
        terms: dict[Value, int] = {}

        def term(x: Any, own: Expression, at: int) -> int:
            if type(x) is Value and x in terms:
                return terms[x]
            if type(x) is not Value and at not in own.used_inputs:
                return -1
            operands.append(x)
            dtypes.append(own.inputs[at])
            added = builder.add(Term("input", (), own.inputs[at], len(operands) - 1))
            return terms.setdefault(x, added) if type(x) is Value else added

        for _, node, own in self.members:
            inputs = [term(x, own, at) for at, x in enumerate(node.inputs)]
            terms.update(zip(node.outputs, builder.inline(own, inputs)))
        numbers = [type(x) is not Value for x in operands]
        expression = builder.finish(dtypes, numbers, [terms[y] for y in self.results])
        name = "+".join(node.op.name for _, node, _ in self.members)
        last = self.members[-1][1]
        return Node(Loop(name, expression), tuple(operands), {}, tuple(self.results), last.origin)


def may_be_equal(a: Value, b: Value) -> bool:
    sizes = zip(a.shape, b.shape)
    return a.ndim == b.ndim and all(
        surely(m == n) or (isinstance(m, Dim) and isinstance(n, Dim)) for m, n in sizes
    )


def fuse_loops(graph: Graph) -> Graph:
    uses = count_uses(graph)
    uses.update(set(symbol_sources(graph).values()))
    groups: dict[Value, Group] = {}
    for position, node in enumerate(graph.nodes):
        makers = {groups[x]: None for x in node.inputs if type(x) is Value and x in groups}
        if expression := expression_of(node):
            own, y = Group([(position, node, expression)], uses), node.outputs[0]
            for other in makers:
                if not other.is_open:
                    continue
                joined, x = Group([*other.members, *own.members], uses), other.results[0]
                if joined.fits and (
                    same_shape(x.shape, y.shape)
                    or (may_be_equal(x, y) and set(other.results).isdisjoint(joined.results))
                ):
                    own = joined
            groups.update({y: own for _, member, _ in own.members for y in member.outputs})
        for other in makers:
            other.is_open = False

    nodes = []
    for node in graph.nodes:
        group = groups.get(node.outputs[0]) if node.outputs else None
        if group is None or len(group.members) == 1:
            nodes.append(node)
        elif node is group.members[-1][1]:
            nodes.append(group.node())
    return Graph(graph.inputs, nodes, graph.outputs)
