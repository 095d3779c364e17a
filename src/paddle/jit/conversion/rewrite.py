"""Turning branches, loops, logic and calls into calls of `flow`, which the code knows as `_jit`."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Sequence
from typing import Any

from paddle.jit.conversion.jumps import Block, jumps, lower, parse, walk
from paddle.jit.conversion.liveness import Liveness, reads, writes

RUNTIME = "_jit"
SEE_THEIR_CALLER = {"super", "locals", "globals", "vars", "eval", "exec", "dir"}


def is_convertible(function: ast.FunctionDef) -> bool:
    """Generators and jumps out of `finally` have no form without jumps."""
    return not any(
        isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)
        or jumps(getattr(node, "finalbody", ()))
        for node in walk(function.body)
    )


def _call(name: str, at: ast.AST, *args: ast.expr) -> ast.expr:
    call = parse(f"{RUNTIME}.{name}()", at).value
    call.args = list(args)
    return call


def _later(value: ast.expr) -> ast.expr:
    function = parse("lambda: 0", value).value
    function.body = value
    return function


def _binds(node: ast.AST) -> bool:
    return any(isinstance(part, ast.NamedExpr) for part in walk([node]))


def _path(node: ast.AST) -> str | None:
    """The text of a chain of attributes, such as ``self.cache.key``."""
    while isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


class Rewriter(ast.NodeTransformer):
    """Rewrites the body of one function."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.function, self.numbers = function, itertools.count()
        declarations = [n for n in walk(function.body) if isinstance(n, ast.Global | ast.Nonlocal)]
        self.globals = {name for n in declarations if type(n) is ast.Global for name in n.names}
        self.nonlocals = {name for n in declarations for name in n.names} - self.globals

    def run(self) -> None:
        function = self.function
        body = lower(function)
        self.kept = Liveness(body).kept
        own = writes(body) - self.globals - self.nonlocals
        head = self._declare(self.globals | self.nonlocals, function)
        head += [parse(f"{name}: object", function) for name in sorted(own)]  # makes them local
        function.body = head + self._block(body)

    def _block(self, block: Block) -> Block:
        return self.generic_visit(ast.Module(block, [])).body  # type: ignore[attr-defined]

    def _declare(self, names: set[str], at: ast.AST) -> Block:
        return [
            parse(f"{'global' if name in self.globals else 'nonlocal'} {name}", at)
            for name in sorted(names)
        ]

    def _define(self, block: Block, at: ast.AST, parameter: str = "") -> Any:
        """A block as a function that shares the variables around it."""
        function = parse(f"def _jit_block_{next(self.numbers)}({parameter}): pass", at)
        function.body = [*self._declare(writes(block), at), *self._block(block), *function.body]
        return function

    def _variables(self, node: ast.AST, parts: Sequence[ast.AST]) -> str:
        """The arguments of `Variables`. A lambda's closure holds the cells of what it names."""
        changed = writes(parts) - self.globals
        nodes = list(walk(parts))
        attributes = {
            f"(lambda: {ast.unparse(n.value)}, {n.attr!r}, {ast.unparse(n)!r}),"
            for n in nodes
            if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store
            if _path(n) not in (None, *changed)
        }
        calls = [n.func for n in nodes if type(n) is ast.Call and type(n.func) is ast.Attribute]
        stored = [
            n.value for n in nodes if type(n) is ast.Subscript and type(n.ctx) is not ast.Load
        ]
        used = [*(n.value for n in calls), *(n.target for n in nodes if type(n) is ast.AugAssign)]
        watched = {
            f"(lambda: {ast.unparse(n)}, {ast.unparse(n)!r}, {n in stored}),"
            for n in (*stored, *used)
            if _path(n)
        }
        kept, rest = (
            ", ".join(sorted(names))
            for names in (changed & self.kept[node], changed - self.kept[node])
        )
        grown = {n.value.id for n in calls if n.attr == "append" and type(n.value) is ast.Name}
        lists = ", ".join(sorted(grown - changed))
        read = ", ".join(sorted(reads(parts) - self.globals - SEE_THEIR_CALLER))
        listed = [" ".join(sorted(items)) for items in (attributes, watched)]
        named = ", ".join(f"lambda: [{names}]" for names in (kept, rest, lists, read))
        return f"lambda: ({named}, [{listed[0]}], [{listed[1]}])"

    def _test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and not _binds(node):
            name = "all_of" if isinstance(node.op, ast.And) else "any_of"
            return _call(name, node, *[_later(self._test(value)) for value in node.values])
        return self.visit(node)

    def visit_If(self, node: ast.If) -> Block:
        variables = self._variables(node, [*node.body, *node.orelse])
        then, otherwise = self._define(node.body, node), self._define(node.orelse, node)
        call = parse(f"{RUNTIME}.branch(0, {then.name}, {otherwise.name}, {variables})", node)
        call.value.args[0] = self._test(node.test)
        return [then, otherwise, call]

    def _stop(self, node: ast.AST) -> str:
        return f"lambda: {vars(node).get('stop', False)}"

    def visit_While(self, node: ast.While) -> Block:
        variables = self._variables(node, [node.test, *node.body])
        test = parse(f"def _jit_block_{next(self.numbers)}(): return 0", node)
        declared = self._declare(writes([node.test]), node)
        test.body[0].value = self._test(node.test)
        test.body[:0] = declared
        body = self._define(node.body, node)
        call = f"{RUNTIME}.loop({test.name}, {body.name}, {self._stop(node)}, {variables})"
        return [test, body, parse(call, node)]

    def visit_For(self, node: ast.For) -> Block:
        take = parse("_ = _jit_item", node)
        take.targets = [node.target]
        variables = self._variables(node, [take, *node.body])
        body = self._define([take, *node.body], node, "_jit_item")
        call = parse(f"{RUNTIME}.for_each(0, {body.name}, {self._stop(node)}, {variables})", node)
        call.value.args[0] = self.visit(node.iter)
        return [body, call]

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if _binds(node):
            return self.generic_visit(node)
        paths = [_later(self.visit(value)) for value in (node.body, node.orelse)]
        return _call("choose", node, self._test(node.test), *paths)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if _binds(node):
            return self.generic_visit(node)
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        return _call(name, node, *[_later(self.visit(value)) for value in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return _call("not_", node, self._test(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if len(node.ops) == 1 or _binds(node):
            return node
        steps = []
        for relation, right in zip(node.ops, node.comparators):
            compare = parse("lambda a, b: a < b", node).value
            compare.body.ops = [relation]
            steps += [compare, _later(right)]
        return _call("chain", node, node.left, *steps)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = node.func.id if isinstance(node.func, ast.Name) else None
        parameters = [*self.function.args.posonlyargs, *self.function.args.args]
        if name == "super" and not node.args and parameters:  # it may now be in an inner function
            node.args = parse(f"__class__, {parameters[0].arg}", node).value.elts
        if name not in SEE_THEIR_CALLER:
            node.func = _call("callee", node, node.func)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            node.value = _call("owner", node, node.value)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        message = [] if node.msg is None else [_later(self.visit(node.msg))]
        check = parse("assert 0", node)
        check.test = _call("check", node, self._test(node.test), *message)
        return check

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        if node.exc is not None:
            node.exc = _call("raised", node, node.exc)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """A shared variable cannot be annotated."""
        if node.value is None:
            return parse("pass", node)
        return self.generic_visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_Global(self, node: ast.AST) -> ast.AST:
        return parse("pass", node)

    visit_Nonlocal = visit_Global

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if is_convertible(node) and "not_to_static" not in " ".join(
            map(ast.unparse, node.decorator_list)
        ):
            Rewriter(node).run()
        return node

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef


def rewritten(source: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef | None:
    """A converted copy, without decorators, defaults or annotations. None if it cannot be made."""
    source = copy.deepcopy(source)
    function = parse("def _jit_function(): return 0", source)
    function.args = source.args
    if isinstance(source, ast.Lambda):
        function.body[0].value = source.body
    else:
        function.body = source.body
    function.args.defaults = []
    function.args.kw_defaults = [None] * len(function.args.kwonlyargs)
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    if not is_convertible(function) or reads(function.body) & {"locals", "eval", "exec"}:
        return None
    Rewriter(function).run()
    return function
