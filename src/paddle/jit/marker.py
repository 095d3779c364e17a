"""Marks on functions, for the conversion of Python code to graphs."""

from __future__ import annotations

from typing import Any

from paddle.jit.api import not_to_static

__all__ = ["not_to_static", "unified"]


def unified(fn: Any = None, *, for_sot: bool = True, for_ast: bool = True) -> Any:
    """Say that a function or class works eagerly and in a graph as it is written.

    It is a hint: converting such code anyway does not change what it does.
    """
    return (lambda marked: marked) if fn is None else fn
