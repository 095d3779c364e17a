"""Rewrites of a graph. Each returns a new graph with the same inputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from oarlock.core.dims import Dim, symbols_in
from oarlock.core.trace import Graph, Node, Value
from oarlock.ops.define.elementwise import Elementwise, Scalar, cast_op


def defined_symbols(values: Iterable[Value]) -> Iterator[tuple[str, Value, int]]:
    """Each unknown size that can be read off one of these values, and its axis."""
    for value in values:
        for axis, size in enumerate(value.shape):
            if isinstance(size, Dim) and (symbol := size.symbol):
                yield symbol, value, axis


def used_symbols(node: Node) -> set[str]:
    return set(symbols_in((*node.inputs, *node.attrs.values())))


def prune(graph: Graph) -> Graph:
    """Keep the nodes that the outputs need, and the checks on the sizes that those use."""
    sources: dict[str, Value] = {}  # the value from which each size is first known
    for symbol, value, _ in defined_symbols(
        [*graph.inputs, *(value for node in graph.nodes for value in node.outputs)]
    ):
        sources.setdefault(symbol, value)
    given = set(graph.inputs)
    live, kept = set(graph.outputs), set()
    for node in reversed(graph.nodes):
        if not live.isdisjoint(node.outputs) and not given.issuperset(node.outputs):
            kept.add(node)
            live.update(x for x in node.inputs if isinstance(x, Value))
            live.update(sources[symbol] for symbol in used_symbols(node))
    for node in graph.nodes:
        if node.op.has_effect and all(sources.get(s) in live for s in used_symbols(node)):
            kept.add(node)
    inputs = [value for value in graph.inputs if value in live]
    return Graph(inputs, [node for node in graph.nodes if node in kept], graph.outputs)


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
