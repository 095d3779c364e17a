"""Nested lists, tuples and dicts, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

IsNode = Callable[[Any], bool]  # whether to look inside an item
Path = tuple[Any, ...]  # the keys and positions that lead to an item


class Placeholder:
    """Stands in a tree for the item at a position in a flat list."""

    def __init__(self, position: int) -> None:
        self.position = position


def is_container(item: Any) -> bool:
    return isinstance(item, (list, tuple, dict))


def _keys(tree: Any) -> Any:
    return tree.keys() if isinstance(tree, dict) else range(len(tree))


def _rebuilt(tree: Any, keys: Any, items: list[Any]) -> Any:
    """A container like `tree` with other items. A dict keeps its own order."""
    if isinstance(tree, dict):
        rebuilt = tree.copy()
        for key, item in zip(keys, items):
            rebuilt[key] = item
        return rebuilt
    if hasattr(tree, "_fields"):
        return type(tree)(*items)
    return items if type(tree) is range else type(tree)(items)


def tree_map(
    function: Callable[[Any], Any], tree: Any, is_node: IsNode = is_container, by_key: bool = False
) -> Any:
    """New containers, with `function` applied to everything else in order.

    With `by_key`, a dict's items are visited in the order of its sorted keys, as Paddle does.
    """
    if not is_node(tree):
        return function(tree)
    keys, items = None, tree
    if isinstance(tree, dict):
        keys = sorted(tree) if by_key else list(tree)
        items = [tree[key] for key in keys]
    return _rebuilt(tree, keys, [tree_map(function, item, is_node, by_key) for item in items])


def tree_leaves(tree: Any, is_node: IsNode = is_container, by_key: bool = False) -> list[Any]:
    """What `tree_map` would apply its function to."""
    if not is_node(tree):
        return [tree]
    if isinstance(tree, dict):
        tree = [tree[key] for key in (sorted(tree) if by_key else tree)]
    return [leaf for item in tree for leaf in tree_leaves(item, is_node, by_key)]


def tree_merge(
    function: Callable[[Any, Any, Path], Any],
    a: Any,
    b: Any,
    is_node: IsNode = is_container,
    path: Path = (),
) -> Any:
    """Two trees as one, with `function(a, b, path)` wherever they stop having the same keys.

    A container of `a` in which that changes nothing is kept, and not copied.
    """
    if not (is_node(a) and is_node(b) and _keys(a) == _keys(b)):
        return function(a, b, path)
    keys = _keys(a)
    items = [tree_merge(function, a[key], b[key], is_node, (*path, key)) for key in keys]
    return a if all(item is a[key] for key, item in zip(keys, items)) else _rebuilt(a, keys, items)


def filler(values: Sequence[Any]) -> Callable[..., Any]:
    """A function for `tree_map` or `tree_merge` that puts the values in for their placeholders."""
    return lambda item, *_: values[item.position] if type(item) is Placeholder else item
