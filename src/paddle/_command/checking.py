"""`oarlock check`: the Paddle names that scripts use and we lack. Scripts are only parsed."""

from __future__ import annotations

import ast
import functools
import importlib
import os
import types
import warnings
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from paddle._command import notebooks
from paddle._command.text import complain, counted, plain

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
SCOPES += (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)  # type: ignore[assignment]
GUARDS = {"ImportError", "ModuleNotFoundError", "AttributeError"}
Bindings = Mapping[str, str | None]  # for each variable, the Paddle name that it holds, if any


class Use(NamedTuple):
    line: int
    name: str
    modules: int  # how many of its parts an import statement needs to be modules
    guarded: bool


def _is_paddle(name: str | None) -> bool:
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
            if _is_paddle(name):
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
    kinds = [part for handler in node.handlers if handler.type for part in ast.walk(handler.type)]
    return any(isinstance(kind, ast.Name) and kind.id in GUARDS for kind in kinds)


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
        top = _bindings(tree, {})
        waiting: list[tuple[ast.AST, Bindings, Bindings, bool]] = [(tree, top, top, False)]
        while waiting:  # `around` is what an inner scope sees, which is never a class's variables
            node, bindings, around, guarded = waiting.pop()
            if self._note(node, bindings, guarded):
                continue
            if isinstance(node, SCOPES):
                bindings = _bindings(node, around)
                around = around if isinstance(node, ast.ClassDef) else bindings
            tried = node.body if isinstance(node, ast.Try) and _catches(node) else []
            for child in ast.iter_child_nodes(node):
                waiting.append((child, bindings, around, guarded or child in tried))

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

    def _note(self, node: ast.AST, bindings: Bindings, guarded: bool) -> bool:
        """Returns whether the node is a whole dotted name."""
        for item, name, modules in _imported(node):
            self.uses += [Use(item.lineno, name, modules, guarded)] * _is_paddle(name)
        match node:
            case ast.Call(
                ast.Name("hasattr" | "setattr" as call), [of, ast.Constant(str(attr)), *_]
            ):
                names = self.tested if call == "hasattr" else self.defined
                names.add(f"{_dotted(of, bindings)}.{attr}")
            case ast.Attribute() if dotted := _dotted(node, bindings):
                if isinstance(node.ctx, ast.Store):
                    self.defined.add(dotted)
                self.uses.append(Use(node.lineno, dotted, 0, guarded))
                return True
        return False


@functools.cache
def _lacking(name: str, modules: int) -> str | None:
    """The shortest start of a dotted name that does not exist."""
    parts = name.split(".")
    found: Any = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], 2):
        start = ".".join(parts[:count])
        if part == "__main__":  # importing one would run it
            return None
        try:
            if count > modules and hasattr(found, part):
                found = getattr(found, part)
            elif count <= modules:
                found = importlib.import_module(start)
            elif isinstance(found, types.ModuleType) and _is_paddle(found.__name__):
                found = importlib.import_module(f"{found.__name__}.{part}")
            else:
                return start
        except ImportError as error:  # of another package, if the name needs an extra
            return start if _is_paddle(error.name) else None
        if not isinstance(found, types.ModuleType | type):
            return None
    return None


def _scripts(path: str) -> Iterator[str]:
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


def check(paths: Sequence[str]) -> int:
    files, scripts = [*dict.fromkeys(file for path in paths for file in _scripts(path))], []
    if not files:
        raise ValueError(f"there is no .py file or notebook in {', '.join(paths)}.")
    for file in files:
        try:
            scripts.append(Script(file))
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = getattr(error, "strerror", None) or str(error) or "it nests too deeply"
            complain("check", f"cannot read {file}: {reason}.")
    defined, needed = {name for script in scripts for name in script.defined}, set()
    for script in scripts:
        shown: dict[str, tuple[int, bool]] = {}  # the first use that needs it, or else the first
        tried = {_lacking(u.name, u.modules) for u in script.uses if u.guarded and u.modules}
        for line, name, modules, guarded in sorted(script.uses):
            if (lacking := _lacking(name, modules)) and lacking not in defined:
                optional = guarded or lacking in script.tested or lacking in tried
                if lacking not in shown or (not optional and shown[lacking][1]):
                    shown[lacking] = line, optional
        for lacking, (line, optional) in shown.items():
            print(plain(f"{script.place(line)}: {lacking}{' (optional)' * optional}"))
            needed.update([lacking] * (not optional))
    if scripts:
        print(f"{counted(len(needed), 'missing name')} in {counted(len(scripts), 'file')}")
    return 2 if sum(script.is_whole for script in scripts) < len(files) else int(bool(needed))
