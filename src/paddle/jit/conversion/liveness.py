"""Which variables a block sets, and which of those are read afterwards."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

from paddle.jit.conversion.jumps import SCOPES, Block, walk


def reads(nodes: Sequence[ast.AST]) -> set[str]:
    found = set()
    for node in walk(nodes, skip=()):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
    return found


def writes(nodes: Sequence[ast.AST]) -> set[str]:
    found = set()
    for node in walk(nodes, skip=(*SCOPES, ast.comprehension)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.comprehension):  # only `:=` reaches out of one
            found |= writes(node.ifs)
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            found.add(name)  # a definition, a caught exception or a pattern
    return found


def _catches(node: ast.AST) -> bool:
    """Any context manager could, but then each `no_grad` block would carry its dead variables."""
    if isinstance(node, ast.With):
        return any("suppress" in ast.unparse(item) for item in node.items)
    return isinstance(node, ast.Try) and bool(node.handlers)


class Liveness:
    """`kept[node]` holds the variables that may be read after a branch, or after a loop's turn."""

    def __init__(self, body: Block) -> None:
        self.kept: dict[ast.AST, set[str]] = {}
        late = [n for n in walk(body) if isinstance(n, (*SCOPES, ast.GeneratorExp))]
        self.always = {name for n in walk(body) if isinstance(n, ast.Nonlocal) for name in n.names}
        for scope in late:  # it may run at any time
            own = {n.arg for n in ast.walk(scope) if isinstance(n, ast.arg)}
            self.always |= reads([scope]) - own
        self.block(body, set())

    def block(self, block: Block, live: set[str]) -> set[str]:
        for node in reversed(block):
            live = self.statement(node, live)
        return live

    def statement(self, node: Any, live: set[str]) -> set[str]:
        if isinstance(node, ast.If):
            self.kept[node] = live | self.always
            return reads([node.test]) | self.block(node.body, live) | self.block(node.orelse, live)
        if isinstance(node, ast.For | ast.While):
            head = node.iter if isinstance(node, ast.For) else node.test
            targets = writes([node.target]) if isinstance(node, ast.For) else set()
            live = live | {vars(node).get("stop", "")}
            live |= set() if isinstance(node, ast.For) else reads([head])
            live |= self.block(node.body, live) - targets
            self.block(node.body, live)
            self.kept[node] = live | self.always
            return live | reads([head])
        catches = _catches(node)
        if isinstance(node, ast.With) and not catches:
            return reads(node.items) | self.block(node.body, live)
        if isinstance(node, ast.Assign):
            return (live - writes(node.targets)) | reads([node])
        always = self.always
        if catches:  # an error may skip any assignment
            later = [*getattr(node, "handlers", ()), *getattr(node, "finalbody", ())]
            self.always = always | live | reads(later)
        live = live | reads([node])
        if not isinstance(node, SCOPES):  # try and match: any part may follow any other
            for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                for field in ("body", "orelse", "finalbody"):
                    self.block(getattr(part, field, []), live)
        self.always = always
        return live
