"""Finding scripts, and the uses of Paddle's names in them. They are only parsed."""

from __future__ import annotations

import ast
import importlib.metadata
import importlib.util
import os
import re
import warnings
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from paddle._command import notebooks
from paddle._command.text import complain

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
SCOPES += (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)  # type: ignore[assignment]
GUARDS = {"ImportError", "ModuleNotFoundError", "AttributeError", "Exception"}
Bindings = Mapping[str, str | None]  # for each variable, the Paddle name that it holds, if any


class Use(NamedTuple):
    line: int
    name: str
    modules: int  # how many of its parts an import statement needs to be modules
    guarded: bool
    at_import: bool  # whether importing the file runs it
    is_called: bool


def is_paddle(name: str | None) -> bool:
    return f"{name}.".startswith("paddle.")


def _imported(node: ast.AST) -> Iterator[tuple[ast.alias, str, int]]:
    """Each name of an import statement, its full name, and how many parts of that are modules."""
    if isinstance(node, ast.Import):
        yield from ((item, item.name, item.name.count(".") + 1) for item in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        for item in node.names:
            yield item, f"{module}.{item.name}".removesuffix(".*"), module.count(".") + 1


def _dotted(node: ast.AST, bindings: Bindings) -> str | None:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    root = bindings.get(node.id) if isinstance(node, ast.Name) else None
    return root and ".".join([root, *reversed(parts)])


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    waiting = [*ast.iter_child_nodes(scope)][::-1]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, SCOPES):
            waiting += [*ast.iter_child_nodes(node)][::-1]


def _bindings(scope: ast.AST, outer: Bindings) -> Bindings:
    """A variable that is assigned once may stand for a Paddle name, as in ``nn = paddle.nn``."""
    own: dict[str, str | None] = {}
    imports: dict[str, str | None] = {}
    found, aliases = ChainMap(imports, own, outer), set()  # type: ignore[arg-type]
    for node in _own_nodes(scope):
        for item, name, _ in _imported(node):
            variable = item.asname or item.name.partition(".")[0]
            if is_paddle(name):
                whole = item.asname or isinstance(node, ast.ImportFrom)
                imports[variable] = name if whole else variable
            own[variable] = None
        match node:
            case ast.Assign([ast.Name(variable) as target], value) if variable not in own:
                own[variable] = _dotted(value, found)
                aliases.add(target)
            case ast.Name(variable, ast.Store()) if node not in aliases:
                own[variable] = None
            case ast.arg(variable) | ast.FunctionDef(variable) | ast.ClassDef(variable):
                own[variable] = None
    return found


def _catches(node: ast.Try) -> bool:
    if any(handler.type is None for handler in node.handlers):
        return True
    kinds = [part for handler in node.handlers if handler.type for part in ast.walk(handler.type)]
    return any(isinstance(kind, ast.Name) and kind.id in GUARDS for kind in kinds)


def _run_later(node: ast.AST) -> list[ast.AST]:
    """The children of a node that importing its file does not run."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return [*node.body]
        case ast.Lambda():
            return [node.body]
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])):
            return [*node.body]
    return []


def _never_run(node: ast.AST, lazy_annotations: bool) -> list[Any]:
    match node:
        case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(_, "TYPE_CHECKING")):
            return node.body
    return [getattr(node, name, None) for name in ("annotation", "returns") if lazy_annotations]


class Script:
    """The uses of Paddle's names in one file, and the names that it tests for or sets itself."""

    def __init__(self, path: str) -> None:
        self.path, self.uses = path, list[Use]()
        self.cells: dict[int, int] = {}  # a notebook's cells, by the lines before each
        self.is_whole = True
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            data, is_notebook = file.read(), path.lower().endswith(".ipynb")
            tree = self._join_cells(data) if is_notebook else ast.parse(data, path)
        self.defined, self.tested = set[str](), set[str]()
        self.members: dict[str, int] = {}  # the first line that reads each of some unknown value
        self.own_members = set[str]()  # those that it defines, sets or tests for
        self._called = set[ast.AST]()
        imports = [name for statement in tree.body for _, name, _ in _imported(statement)]
        lazy_annotations, top = "__future__.annotations" in imports, _bindings(tree, {})
        waiting: list[tuple[ast.AST, Bindings, Bindings, bool, bool]]
        waiting = [(tree, top, top, False, True)]
        while waiting:  # `around` is what an inner scope sees, which is never a class's variables
            node, bindings, around, guarded, at_import = waiting.pop()
            if self._note(node, bindings, guarded, at_import):
                continue
            if isinstance(node, SCOPES):
                bindings = _bindings(node, around)
                around = around if isinstance(node, ast.ClassDef) else bindings
            tried = node.body if isinstance(node, ast.Try) and _catches(node) else []
            later, never = set(_run_later(node)), set(_never_run(node, lazy_annotations))
            for child in ast.iter_child_nodes(node):
                if child not in never:
                    when = guarded or child in tried, at_import and child not in later
                    waiting.append((child, bindings, around, *when))

    def _join_cells(self, data: bytes) -> ast.Module:
        statements, lines = [], 0
        for number, source in notebooks.cells(data):
            self.cells[lines] = number
            try:
                statements += [ast.increment_lineno(s, lines) for s in notebooks.parse(source)]
            except SyntaxError as error:
                complain("check", f"cannot read cell {number} of {self.path}: {error.msg}.")
                self.is_whole = False
            lines += len(source.splitlines()) + 1
        return ast.Module(statements, [])

    def place(self, line: int) -> str:
        if not self.cells:
            return f"{self.path}:{line}"
        before = max(lines for lines in self.cells if lines < line)
        return f"{self.path}:cell {self.cells[before]}:{line - before}"

    def _note(self, node: ast.AST, bindings: Bindings, guarded: bool, at_import: bool) -> bool:
        """Returns whether the node is a whole dotted name."""
        for item, name, modules in _imported(node):
            self.uses += [Use(item.lineno, name, modules, guarded, at_import, False)] * is_paddle(
                name
            )
        if isinstance(node, ast.Call):
            self._called.add(node.func)
        match node:
            case ast.Call(
                ast.Name("hasattr" | "setattr" as call), [of, ast.Constant(str(attr)), *_]
            ):
                names = self.tested if call == "hasattr" else self.defined
                names.add(f"{_dotted(of, bindings)}.{attr}")
                self.own_members.add(attr)
            case ast.Attribute() if dotted := _dotted(node, bindings):
                if isinstance(node.ctx, ast.Store):
                    self.defined.add(dotted)
                    self.own_members.add(node.attr)
                is_called = node in self._called
                self.uses.append(Use(node.lineno, dotted, 0, guarded, at_import, is_called))
                return True
            case ast.Name(name, ast.Load()) if node in self._called and (
                full := bindings.get(name)
            ):
                self.uses.append(Use(node.lineno, full, 0, guarded, at_import, True))
            case ast.Attribute(_, name, ast.Load()) if not guarded:
                self.members[name] = min(node.lineno, self.members.get(name, node.lineno))
            case ast.Attribute(_, name, ast.Store()) | ast.FunctionDef(name):
                self.own_members.add(name)
            case ast.Name(name, ast.Store()):
                self.own_members.add(name)
        return False


def files_in(path: str) -> Iterator[str]:
    """The scripts and notebooks at a path, or in the installed package of that name."""
    if not os.path.exists(path) and (places := _installed(path)):
        yield from (file for place in places for file in files_in(place))
        return
    if not os.path.isdir(path):
        yield path
        return

    def fail(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(path, onerror=fail):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name != "site-packages"
            and not os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
        )
        for name in sorted(files):
            if name.lower().endswith((".py", ".ipynb")) and not name.startswith("."):
                yield from filter(os.path.isfile, [os.path.join(folder, name)])


def _installed(name: str) -> list[str]:
    """Where an installed package lies, by the name that imports it or that pip knows it by."""
    if not re.fullmatch(r"\w[\w.-]*", name) or name.lower().endswith((".py", ".ipynb")):
        return []
    top, *inner = name.split(".")
    tops = [top] if importlib.util.find_spec(top) else _modules_of(name)
    found = []
    for spec in filter(None, map(importlib.util.find_spec, tops)):  # this imports nothing
        for place in spec.submodule_search_locations or [spec.origin or ""]:
            path = os.path.join(place, *(inner if tops == [top] else ()))
            found += [p for p in (path, f"{path}.py") if os.path.exists(p)][:1]
    return found


def _modules_of(distribution: str) -> list[str]:
    def normal(name: str) -> str:
        return re.sub(r"[-_.]+", "-", name).lower()

    owners = importlib.metadata.packages_distributions().items()
    return [top for top, names in owners if normal(distribution) in map(normal, names)]
