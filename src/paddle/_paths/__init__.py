"""Names and module paths that have no code of their own.

`aliases` lists second paths of things that exist, and `unavailable` the names that only import. A
module that either table extends calls `complete(__name__)` once. Paths without a file become
modules then, and each name is looked up when it is first used.
"""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from paddle._paths.aliases import ALIASES
from paddle._paths.unavailable import UNAVAILABLE


class Unavailable(type):
    """The type of a name that can be imported, subclassed and tested for, but not called."""

    _path: str
    _reason: str

    def _explain(cls) -> str:
        return f"{cls._path} is unavailable: {cls._reason}."

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(cls._explain())

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(f"{cls.__name__} has no {name!r}. {cls._explain()}", name=name)


@functools.cache
def _placeholder(name: str, reason: str) -> Unavailable:
    """One class for all the paths of a name, so that `isinstance` agrees between them."""
    members = {"__module__": "paddle", "__doc__": f"Unavailable: {reason}."}
    return Unavailable(name, (), {**members, "_path": name, "_reason": reason})


def _member(source: str, name: str) -> Any:
    return getattr(importlib.import_module(source), name)


def _full(path: str) -> str:
    return f"paddle.{path}".removesuffix(".")


@functools.cache
def _names() -> dict[str, dict[str, Callable[[], Any]]]:
    """For each module of the tables, how to get each of its names."""
    modules: dict[str, dict[str, Callable[[], Any]]] = {}
    for path, sources in ALIASES.items():
        own = modules.setdefault(_full(path), {})
        for source, names in sources.items():
            own |= {n: functools.partial(_member, _full(source), n) for n in names.split()}
    for reason, paths in UNAVAILABLE.items():
        for path, names in paths.items():
            own = modules.setdefault(_full(path), {})
            own |= {n: functools.partial(_placeholder, n, reason) for n in names.split()}
    return modules


def complete(path: str) -> None:
    """Give a module its names from the tables, and the modules below it that have no file."""
    module, names = sys.modules[path], _names().get(path, {})
    fallback = vars(module).get("__getattr__")
    listing = vars(module).get("__dir__", vars(module).keys)

    def find(name: str) -> Any:
        if name in names:
            return vars(module).setdefault(name, names[name]())
        if name == "__all__":
            return _public_names(module)
        if fallback is None:
            if name.isidentifier() and _has_file(module, name):  # Paddle imports all its modules
                return importlib.import_module(f"{path}.{name}")
            raise AttributeError(f"module {path!r} has no attribute {name!r}", name=name)
        return fallback(name)

    vars(module).update(__getattr__=find, __dir__=lambda: sorted({*listing(), *names}))
    below = [other.removeprefix(f"{path}.") for other in _names() if other.startswith(f"{path}.")]
    for child in dict.fromkeys(other.partition(".")[0] for other in below):
        if not _has_file(module, child):
            made = _make_module(f"{path}.{child}")
            if child not in names:  # a function may have its module's name, and then wins
                vars(module).setdefault(child, made)


def _public_names(module: ModuleType) -> list[str]:
    """`__all__` of a module that lists none: libraries look the names in their configs up in it."""

    def is_own(value: Any) -> bool:
        home = getattr(value, "__module__", "paddle")
        return not isinstance(value, ModuleType) and home.startswith(("paddle", "oarlock"))

    return [n for n in dir(module) if not n.startswith("_") and is_own(getattr(module, n))]


def _has_file(module: ModuleType, child: str) -> bool:
    is_package = vars(module).get("__path__") and not child.startswith("__")
    return bool(is_package and importlib.util.find_spec(f"{module.__name__}.{child}"))


def _make_module(path: str) -> ModuleType:
    spec = importlib.machinery.ModuleSpec(path, None, is_package=True)
    module = sys.modules[path] = importlib.util.module_from_spec(spec)
    vars(module)["__all__"] = [name for name in _names().get(path, {}) if not name.startswith("_")]
    complete(path)
    return module
