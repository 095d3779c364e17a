"""Replacing composites by their bodies."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.ir.graph import Graph, Node, Value
from oarlock.ops.define.elementwise import Elementwise, Scalar, cast_op


def decompose(graph: Graph, keep: Callable[[Node], bool] = lambda node: False) -> Graph:
    """Replace composites by primitives, except those to `keep`."""
    nodes: list[Node] = []

    def expand(body: Sequence[Node], names: dict[Value, Any]) -> None:
        for node in body:
            inputs = tuple(names.get(x, x) if isinstance(x, Value) else x for x in node.inputs)
            node = dataclasses.replace(node, inputs=inputs)
            inner = None if keep(node) else node.body or _elementwise_body(node)
            if inner is None:
                nodes.append(node)
                continue
            inner_names = dict(zip(inner.inputs, [x for x in inputs if isinstance(x, Value)]))
            expand([dataclasses.replace(n, origin=node.origin) for n in inner.nodes], inner_names)
            names.update(zip(node.outputs, [inner_names.get(x, x) for x in inner.outputs]))

    names: dict[Value, Any] = {}
    expand(graph.nodes, names)
    return Graph(graph.inputs, nodes, [names.get(value, value) for value in graph.outputs])


def _elementwise_body(node: Node) -> Graph | None:
    op = node.op
    if not isinstance(op, Elementwise) or isinstance(op, Scalar) or op is cast_op:
        return None
    return op.unfused(node.inputs, node.attrs)
