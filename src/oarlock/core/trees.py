"""Nested lists, tuples and dicts, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def tree_map(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same containers, with `function` applied to everything else in order."""
    if isinstance(tree, dict):
        mapped = tree.copy()
        for key, item in tree.items():
            mapped[key] = tree_map(function, item)
        return mapped
    if isinstance(tree, list | tuple):
        items = [tree_map(function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return function(tree)


def tree_leaves(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    tree_map(leaves.append, tree)
    return leaves
