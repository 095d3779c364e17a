"""Computing now what is the same on every run."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core.modes import eagerly
from oarlock.core.places import CPU
from oarlock.ir.graph import Graph, Node, Value, constant_op, used_symbols
from oarlock.ir.sizes import Dim
from oarlock.ops.quantization.levels import dequantize_op

SMALL = 1 << 16  # elements. A larger result is kept only if its operands are as large.


def is_constant(operand: object) -> bool:
    if isinstance(operand, Value):
        return operand.constant is not None
    return not isinstance(operand, Dim)


def fold_constant(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if node.op is constant_op:
        return [new.constant(node.attrs["value"].array)]
    if node.op.has_effect or not all(map(is_constant, node.inputs)) or used_symbols(node):
        return None
    if any(map(callable, node.attrs.values())):
        return None  # a loop may never end, and a callback may do anything
    operands = [x.constant if type(x) is Value else x for x in node.inputs]
    limit = SMALL + sum(getattr(x, "size", 0) for x in operands)
    for y in node.outputs:
        if any(isinstance(size, Dim) for size in y.shape) or y.size > limit:
            return None
    try:
        with eagerly(grad_enabled=False, place=CPU):
            result = node.op.run(operands, node.attrs)
    except (ArithmeticError, IndexError, RuntimeError, ValueError):
        return None  # it raises again if the graph runs, with the user's line
    return [*map(new.constant, result if type(result) is tuple else [result])]


def fold_constants(graph: Graph) -> Graph:
    """A quantised weight stays as its levels, for `integers.py`."""
    return rewrite(
        graph, lambda node, new: None if node.op is dequantize_op else fold_constant(node, new)
    )
