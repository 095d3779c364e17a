"""Dropping what no result needs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from oarlock.core.dims import Dim, Number, symbols_in
from oarlock.core.trace import Graph, Node, Value, forbid_op


def defined_symbols(values: Iterable[Value]) -> Iterator[tuple[str, Value, int]]:
    """Each unknown size that can be read off one of these values, and its axis."""
    for value in values:
        for axis, size in enumerate(value.shape):
            if isinstance(size, Dim) and (symbol := size.symbol):
                yield symbol, value, axis


def used_symbols(node: Node) -> set[str]:
    sizes = [x for x in node.inputs if type(x) is not Number]
    return set(symbols_in((*sizes, *node.attrs.values())))


def symbol_sources(graph: Graph) -> dict[str, Value]:
    """The value from which each unknown size is first known."""
    sources: dict[str, Value] = {}
    made = [value for node in graph.nodes for value in node.outputs]
    for symbol, value, _ in defined_symbols([*graph.inputs, *made]):
        sources.setdefault(symbol, value)
    return sources


def prune(graph: Graph, effects: bool = True) -> Graph:
    """Keep the nodes that the outputs need, the checks on the sizes that those use, and effects."""
    sources, given = symbol_sources(graph), set(graph.inputs)
    live, kept = set(graph.outputs), set()
    for node in reversed(graph.nodes):
        needed = any(value in live and value not in given for value in node.outputs)
        if needed or (effects and node.op.has_effect and node.op is not forbid_op):
            kept.add(node)
            live.update(x for x in node.inputs if isinstance(x, Value))
            live.update(sources[symbol] for symbol in used_symbols(node))
    for node in graph.nodes:
        if node.op is forbid_op and all(sources.get(s) in live for s in used_symbols(node)):
            kept.add(node)
    inputs = [value for value in graph.inputs if value in live]
    return Graph(inputs, [node for node in graph.nodes if node in kept], graph.outputs)
