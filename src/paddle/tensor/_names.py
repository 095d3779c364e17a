"""Paddle spreads its tensor functions over modules by topic. Here each of those finds them all."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import paddle


def _owners() -> Iterator[Any]:
    tensor = paddle.Tensor  # this also loads the other names
    yield paddle
    yield tensor
    yield importlib.import_module("paddle.linalg")


def functions() -> list[str]:
    names = {name for owner in _owners() for name in dir(owner) if not name.startswith("_")}
    return sorted(name for name in names if _find(name) is not None)


def _find(name: str) -> Any:
    for owner in _owners():
        # `vars` leaves alone the subpackages that `getattr` would import.
        found = vars(owner).get(name)
        if inspect.isfunction(found) or (inspect.isclass(found) and name.endswith("Tensor")):
            return found
    return None


def finder(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of one of those modules."""

    def find(name: str) -> Any:
        if name == "__all__":
            return functions()
        if name.startswith("_") or (found := _find(name)) is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}", name=name)
        return found

    return find
