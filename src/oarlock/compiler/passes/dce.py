"""Dropping what no result needs."""

from __future__ import annotations

from oarlock.ir.graph import Graph, Value, forbid_op, symbol_sources, used_symbols


def prune(graph: Graph, effects: bool = True) -> Graph:
    """Keep the nodes that the outputs need, the checks on the sizes that those use, and effects."""
    sources, given = symbol_sources(graph), set(graph.inputs)
    live, kept = set(graph.outputs), set()
    for node in reversed(graph.nodes):
        needed = any(value in live and value not in given for value in node.outputs)
        if needed or (effects and node.op.has_effect and node.op is not forbid_op):
            kept.add(node)
            live.update(x for x in node.inputs if isinstance(x, Value))
            # A composite's body may use sizes that only the graph around it defines.
            live.update(sources[symbol] for symbol in used_symbols(node) if symbol in sources)
    for node in graph.nodes:
        if node.op is forbid_op and all(sources.get(s) in live for s in used_symbols(node)):
            kept.add(node)
    inputs = [value for value in graph.inputs if value in live]
    return Graph(inputs, [node for node in graph.nodes if node in kept], graph.outputs)
