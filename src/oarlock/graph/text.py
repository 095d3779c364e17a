"""A graph as text, one line for each node."""

from __future__ import annotations

import re
from typing import Any

from oarlock.core.dtypes import DType
from oarlock.core.trace import Graph, Value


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

    lines = [f"graph({', '.join(map(define, graph.inputs))}):"]
    for node in graph.nodes:
        arguments = [*map(show, node.inputs), *(f"{k}={show(v)}" for k, v in node.attrs.items())]
        results = ", ".join(map(define, node.outputs))
        lines.append(f"    {results}{' = ' * bool(results)}{node.op.name}({', '.join(arguments)})")
    if graph.outputs:
        lines.append(f"    return {', '.join(map(show, graph.outputs))}")
    symbols: dict[str, str] = {}  # numbered from 0 in each graph

    def renumber(match: re.Match[str]) -> str:
        return symbols.setdefault(match[0], f"n{len(symbols)}")

    return re.sub(r"(?<![%\w'])n\d+\b", renumber, "\n".join(lines))
