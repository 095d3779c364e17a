"""A graph as text, one line for each node."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from oarlock.core.dtypes import DType
from oarlock.ir.graph import Graph, Value


def render(graph: Graph) -> str:
    names: dict[Value, str] = {}

    def define(value: Value) -> str:
        names[value] = f"%{value.name or len(names)}"
        return f"{names[value]}: {value}"

    def show(item: Any) -> str:
        if isinstance(item, tuple):
            return f"[{', '.join(map(show, item))}]"
        if isinstance(item, Value):
            return names[item]
        return item.label if isinstance(item, DType) else repr(item)

    def lines(graph: Graph, title: str) -> Iterator[str]:
        yield f"{title}({', '.join(map(define, graph.inputs))}):"
        for node in graph.nodes:
            inner = {k: v.graph for k, v in node.attrs.items() if hasattr(v, "graph")}
            hidden = {*inner, "results"} if inner else ()
            attrs = [f"{k}={show(v)}" for k, v in node.attrs.items() if k not in hidden]
            arguments = ", ".join([*map(show, node.inputs), *attrs])
            results = ", ".join(map(define, node.outputs))
            yield f"    {results}{' = ' * bool(results)}{node.op.name}({arguments})"
            for name, subgraph in inner.items():
                yield from (f"        {line}" for line in lines(subgraph, name))
        if graph.outputs:
            yield f"    return {', '.join(map(show, graph.outputs))}"

    symbols: dict[str, str] = {}  # numbered from 0 in each graph

    def renumber(match: re.Match[str]) -> str:
        return symbols.setdefault(match[0], f"n{len(symbols)}")

    return re.sub(r"(?<![%\w'])n\d+\b", renumber, "\n".join(lines(graph, "graph")))
