"""Replacing return, break and continue by flags, which a graph can carry as tensors."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

RESULT, RETURNED = "_jit_result", "_jit_returned"
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
Block = list[ast.stmt]


def walk(nodes: Sequence[ast.AST], skip: tuple[type, ...] = SCOPES) -> Iterator[ast.AST]:
    """The nodes and what they hold, without the insides of those to `skip`."""
    for node in nodes:
        yield node
        if not isinstance(node, skip):
            yield from walk(list(ast.iter_child_nodes(node)), skip)


def parse(text: str, at: ast.AST) -> Any:
    """A statement that is blamed on the first line of `at`."""
    (statement,) = ast.parse(text).body
    for node in ast.walk(statement):
        if hasattr(node, "lineno"):
            line = getattr(at, "lineno", 1)
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return statement


def _has(block: Sequence[ast.AST], *kinds: type) -> bool:
    """Whether a block holds such a jump, other than one that stays in a loop inside it."""
    for node in block:
        if isinstance(node, kinds):
            return True
        if isinstance(node, ast.For | ast.While):
            if _has(node.orelse, *kinds) or (ast.Return in kinds and _has(node.body, ast.Return)):
                return True
        elif not isinstance(node, (*SCOPES, ast.expr)) and _has(
            list(ast.iter_child_nodes(node)), *kinds
        ):
            return True
    return False


def jumps(block: Sequence[ast.AST]) -> bool:
    return _has(block, ast.Return, ast.Break, ast.Continue)


def _leaves(block: Block) -> bool:
    """Whether the end of a block is never reached."""
    for node in block:
        if isinstance(node, ast.Return | ast.Break | ast.Continue | ast.Raise):
            return True
        if isinstance(node, ast.If) and _leaves(node.body) and _leaves(node.orelse):
            return True
        endless = isinstance(node, ast.While) and getattr(node.test, "value", None) in (True,)
        if endless and not _has(vars(node)["body"], ast.Break):
            return True
    return False


class Flags(NamedTuple):
    stop: str  # no further turn starts
    skip: str  # the rest of this turn is left out


class _Lowering:
    def __init__(self) -> None:
        self.loops: list[Flags] = []
        self.numbers = itertools.count()

    def block(self, block: Block) -> Block:
        done: Block = []
        for at, node in enumerate(block):
            rest = block[at + 1 :]
            if not jumps([node]):
                done += self.statement(node)
                continue
            if isinstance(node, ast.If) and _leaves(node.body) != _leaves(node.orelse):
                (node.orelse if _leaves(node.body) else node.body).extend(rest)
                rest = []
            rest = [] if _leaves([node]) else rest
            return [*done, *self.statement(node), *self.unless_jumped(rest)]
        return done

    def unless_jumped(self, block: Block, flag: str | None = None) -> Block:
        if not block:
            return []
        flag = flag or (self.loops[-1].skip if self.loops else RETURNED)
        guard = parse(f"if not {flag}: pass", block[0])
        guard.body = self.block(block)
        return [guard]

    def statement(self, node: Any) -> Block:
        if isinstance(node, ast.Return):
            store = parse(f"{RESULT} = None", node)
            store.value = node.value or store.value
            flags = [RETURNED, *itertools.chain(*self.loops)]
            return [store, parse(f"{' = '.join(flags)} = True", node)]
        if isinstance(node, ast.Break):
            return [parse(f"{' = '.join(self.loops[-1])} = True", node)]
        if isinstance(node, ast.Continue):
            return [parse(f"{self.loops[-1].skip} = True", node)]
        if isinstance(node, ast.For | ast.While):
            return self.loop(node)
        if isinstance(node, SCOPES):
            return [node]  # type: ignore[list-item]
        if isinstance(node, ast.Try) and jumps(node.body):
            orelse, node.orelse = self.unless_jumped(node.orelse), []
            self.statement_parts(node)
            node.orelse = orelse
        else:
            self.statement_parts(node)
        return [node]

    def statement_parts(self, node: Any) -> None:
        for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field in ("body", "orelse", "finalbody"):
                if hasattr(part, field):
                    setattr(part, field, self.block(getattr(part, field)))

    def loop(self, node: ast.For | ast.While) -> Block:
        number, orelse, node.orelse = next(self.numbers), node.orelse, []
        flags = Flags(f"_jit_stop_{number}", f"_jit_skip_{number}")
        skips, stops = jumps(node.body), _has(node.body, ast.Break, ast.Return)
        self.loops.append(flags)
        node.body = [parse(f"{flags.skip} = False", node)] * skips + self.block(node.body)
        self.loops.pop()
        if not stops:
            return [node, *self.block(orelse)]
        vars(node)["stop"] = flags.stop
        return [parse(f"{flags.stop} = False", node), node, *self.unless_jumped(orelse, flags.stop)]


def lower(function: ast.FunctionDef) -> Block:
    """The body with one return, at its end. A loop that can be left has its flag in `stop`."""
    body = function.body + [parse("return", function.body[-1])] * (not _leaves(function.body))
    first, last = parse(f"{RETURNED} = False", function), parse(f"return {RESULT}", body[-1])
    return [first, *_Lowering().block(body), last]
