"""From a function's code to its source, and from the rewritten source to code again."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import linecache
import warnings
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any
from zipimport import zipimporter

from oarlock.core.cache import BoundedCache
from paddle.jit.conversion.jumps import parse
from paddle.jit.conversion.rewrite import RUNTIME, rewritten

Definition = tuple[ast.FunctionDef | ast.Lambda, str | None]  # with the class around it
_conversions = BoundedCache[tuple[CodeType, str], CodeType | None](4096)


@functools.lru_cache(32)
def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    """A file's functions by name and first line, outer ones first."""
    found: dict[tuple[str, int], list[Definition]] = {}
    pending: list[tuple[ast.AST, str | None]] = [(ast.parse(text), None)]
    for node, owner in pending:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), first), []).append((node, owner))
        owner = node.name if isinstance(node, ast.ClassDef) else owner
        pending += [(child, owner) for child in ast.iter_child_nodes(node)]
    return found


def _holds(node: Any, code: CodeType) -> bool:
    """Whether the code came from this lambda's body, or from one around it."""
    body = node.body
    return all(
        (body.lineno, body.col_offset) <= (line, start)
        and (last, end) <= (body.end_lineno, body.end_col_offset)
        for line, last, start, end in code.co_positions()
        if end
    )


@functools.lru_cache(32)
def _compiled(text: str) -> frozenset[CodeType]:
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError):
        return frozenset(_inner(compile(text, "", "exec", dont_inherit=True)))
    return frozenset()


def _source(code: CodeType, module: dict[str, Any]) -> str:
    """The text that the code came from, or none. Its file may have been edited since it was read.

    Only Python's own loaders are known to compile a file unchanged, so only theirs are compared.
    """
    filename, loader = code.co_filename, module.get("__loader__")
    if type(loader) not in (SourceFileLoader, zipimporter) or module.get("__file__") != filename:
        linecache.checkcache(filename)
        return "".join(linecache.getlines(filename, module))
    for _ in range(2):
        if code in _compiled(text := "".join(linecache.getlines(filename, module))):
            return text
        linecache.cache.pop(filename, None)
    if text:
        warnings.warn(
            f"{filename} has changed since {code.co_qualname} was imported, so that runs as it "
            "was, and cannot branch on tensors in a graph. Reload its module.",
            stacklevel=1,
        )
    return ""


def _find(code: CodeType, text: str) -> Definition | None:
    try:
        definitions = _definitions(text)
    except SyntaxError:  # it is not the file that the code came from
        return None
    found = definitions.get((code.co_name, code.co_firstlineno), [])
    if len(found) > 1:
        found = [each for each in found if _holds(each[0], code)]
    return found[-1] if found else None


def _inner(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _inner(constant)


def _renamed(code: CodeType, like: CodeType) -> CodeType:
    """Tracebacks name the user's function, whichever of its blocks they pass through."""
    if not code.co_name.startswith(RUNTIME):
        return code
    constants = [_renamed(c, like) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.replace(
        co_consts=tuple(constants), co_name=like.co_name, co_qualname=like.co_qualname
    )


def converted_code(code: CodeType, module: dict[str, Any]) -> CodeType | None:
    """Code with the same free variables and `RUNTIME`. None if there is no source to rewrite."""
    key = code, code.co_filename  # code from two files may be equal
    if (converted := _conversions.get(key, code)) is code:
        converted = _conversions[key] = _converted(code, _source(code, module))
    return converted


def _converted(code: CodeType, text: str) -> CodeType | None:
    if (found := _find(code, text)) is None or (function := rewritten(found[0])) is None:
        return None
    outer = parse(f"def _jit_outer({', '.join([RUNTIME, *code.co_freevars])}): pass", function)
    outer.body = [function]
    if found[1] is not None:  # private names are spelled after their class
        owner = parse(f"class {found[1]}: pass", function)
        owner.body, outer = [outer], owner
    module = ast.fix_missing_locations(ast.Module([outer], []))
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    return _renamed(next(c for c in _inner(compiled) if c.co_name == function.name), code)
