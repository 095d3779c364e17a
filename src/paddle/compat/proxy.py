"""Letting code that imports `torch` get `paddle`."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

_scopes: set[str] = set()  # "" stands for every module
_blocked: set[str] = set()
_plain_import = builtins.__import__


def _names(modules: str | Iterable[str] | None) -> set[str]:
    return {modules} if isinstance(modules, str) else set(modules or ())


def _within(module: str, packages: set[str]) -> bool:
    return any(not name or f"{module}.".startswith(f"{name}.") for name in packages)


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    importer = (globals or {}).get("__name__", "")
    wanted = _within(importer, _scopes) and not _within(importer, _blocked)
    if wanted and not level and name.partition(".")[0] == "torch":
        name = "paddle" + name.removeprefix("torch")
    return _plain_import(name, globals, locals, fromlist, level)


def enable_compat(
    *,
    scope: str | Iterable[str] | None = None,
    blocked_modules: str | Iterable[str] | None = None,
    backend: str = "torch",
    silent: bool = False,
) -> None:
    """Make `import torch` statements import `paddle`, everywhere or in the packages of `scope`.

    `blocked_modules` keep the real one. Nothing is printed, so `silent` changes nothing.
    """
    global _plain_import
    if backend != "torch":
        raise ValueError(f"enable_compat: the only backend is 'torch', got {backend!r}.")
    _scopes.update({""} if scope is None else _names(scope))
    _blocked.update(_names(blocked_modules))
    if builtins.__import__ is not _import:
        _plain_import, builtins.__import__ = builtins.__import__, _import


def disable_compat() -> None:
    """Undo `enable_compat` for later imports."""
    _scopes.clear()
    _blocked.clear()
    if builtins.__import__ is _import:
        builtins.__import__ = _plain_import


enable_torch_proxy, disable_torch_proxy = enable_compat, disable_compat


def extend_torch_proxy_blocked_modules(modules: Iterable[str]) -> None:
    """Let these packages keep the real `torch` too."""
    _blocked.update(_names(modules))


@contextlib.contextmanager
def use_torch_proxy_guard(
    *, enable: bool = True, scope: str | Iterable[str] | None = None, silent: bool = False
) -> Iterator[None]:
    """`enable_compat`, or its opposite, for a block."""
    scopes, blocked = set(_scopes), set(_blocked)
    disable_compat()
    if enable:
        enable_compat(scope=scope, blocked_modules=blocked)
    try:
        yield
    finally:
        disable_compat()
        if scopes:
            enable_compat(scope=scopes, blocked_modules=blocked)


use_compat_guard = use_torch_proxy_guard
