"""Running a loop inside the product or convolution before it, on blocks that are still in cache."""

from __future__ import annotations

import dataclasses

from oarlock.compiler.passes.loop_fusion import expression_of, may_be_equal
from oarlock.compiler.passes.rewriting import count_uses
from oarlock.core import dtypes
from oarlock.core.state import state
from oarlock.ir.expression import Expression
from oarlock.ir.graph import Graph, Node, Value, symbol_sources
from oarlock.ir.sizes import same_shape
from oarlock.ops.define.fused import Loop, WithEpilogue
from oarlock.ops.define.primitive import Primitive


def _also_giving(expression: Expression, position: int) -> Expression:
    """The expression with one of its inputs as a last output."""
    term = next(at for at, t in enumerate(expression.terms) if t[::3] == ("input", position))
    return dataclasses.replace(expression, outputs=(*expression.outputs, term))


def _fused(maker: Node, node: Node, at: int, read_elsewhere: bool) -> Node | None:
    """One node for `maker`, whose result is operand `at` of `node`, and that loop."""
    (x,), expression = maker.outputs, expression_of(node)
    if not expression or at not in expression.used_inputs:
        return None
    if any(y.dtype is not dtypes.float32 or not may_be_equal(x, y) for y in node.outputs):
        return None
    others = (*node.inputs[:at], *node.inputs[at + 1 :])
    if any(operand is x for operand in others):
        return None
    if read_elsewhere:
        expression = _also_giving(expression, at)
        if not (
            same_shape(x.shape, node.outputs[0].shape) and state.place.device.can_fuse(expression)
        ):
            return None
    assert isinstance(maker.op, Primitive)
    op = WithEpilogue(maker.op, len(maker.inputs), Loop(node.op.name, expression), at)
    outputs = (*node.outputs, x) if read_elsewhere else node.outputs
    return Node(op, (*maker.inputs, *others), maker.attrs, outputs, maker.origin)


def fuse_epilogues(graph: Graph) -> Graph:
    """A product moves down to the first reader of its result, if that is a loop."""
    uses, sources = count_uses(graph), set(symbol_sources(graph).values())
    takes_epilogue = state.place.device.takes_epilogue
    unread: dict[Value, Node] = {}
    nodes: dict[Node, None] = {}  # in order
    for node in graph.nodes:
        makers = [
            (at, unread.pop(x))
            for at, x in enumerate(node.inputs)
            if type(x) is Value and x in unread
        ]
        for at, maker in reversed(makers):
            if fused := _fused(maker, node, at, uses[maker.outputs[0]] > 1):
                del nodes[maker]
                node = fused
                break
        nodes[node] = None
        if takes_epilogue(node.op):
            (y,) = node.outputs
            if y.dtype is dtypes.float32 and y not in sources:
                unread[y] = node
    return Graph(graph.inputs, list(nodes), graph.outputs)
