"""Common subexpressions: of several equal nodes, only the first runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.ir.graph import Graph, Node, Value, forbid_op
from oarlock.ir.sizes import Dim, same_shape


def _identity(item: Any) -> Any:
    """A key in which 1, 1.0 and True differ, as do 0.0 and -0.0."""
    if type(item) is tuple:
        return tuple(map(_identity, item))
    if isinstance(item, Dim):
        return Dim, repr(item)
    return type(item), repr(item) if isinstance(item, float | complex) else item


def eliminate_common_subexpressions(graph: Graph) -> Graph:
    seen: dict[Any, Node] = {}

    def share(node: Node, new: Rewriter) -> Sequence[Value] | None:
        if node.op.has_effect and node.op is not forbid_op:
            return None
        first = seen.setdefault(_identity((node.op, node.inputs, *node.attrs.items())), node)
        # A size that depends on data has another name in each of the two.
        alike = all(same_shape(a.shape, b.shape) for a, b in zip(first.outputs, node.outputs))
        return first.outputs if first is not node and alike else None

    return rewrite(graph, share)
