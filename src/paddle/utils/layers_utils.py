"""Nested lists, tuples and dicts. A dict's items count in the order of its sorted keys."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves, tree_map


def is_sequence(seq: Any) -> bool:
    """Whether `seq` is a container here: a dict, or any sequence but a string."""
    return isinstance(seq, dict | Sequence) and not isinstance(seq, str | bytes)


def to_sequence(nest: Any) -> Any:
    """Return a container itself, and anything else in a list."""
    return nest if is_sequence(nest) else [nest]


def _children(nest: Any) -> list[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else list(nest)


def flatten(nest: Any) -> list[Any]:
    """Return the leaves in order.

    >>> paddle.utils.flatten({"b": 1, "a": [2, (3,)]})
    [2, 3, 1]
    """
    return tree_leaves(nest, is_sequence, by_key=True)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """Put leaves into the containers of `structure`: the reverse of `flatten`."""
    if not is_sequence(flat_sequence):
        raise TypeError(f"pack_sequence_as: expected a list, got {type(flat_sequence).__name__}.")
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(
            f"pack_sequence_as: the structure has {count} leaves, got {len(flat_sequence)}."
        )
    leaves = iter(flat_sequence)
    return tree_map(lambda _: next(leaves), structure, is_sequence, by_key=True)


def assert_same_structure(
    nest1: Any,
    nest2: Any,
    check_types: bool = True,
    skip_if: Callable[[Any], bool] | None = None,
) -> None:
    """Raise unless the two are nested alike, apart from the parts for which `skip_if` holds."""
    if skip_if is not None and (skip_if(nest1) or skip_if(nest2)):
        return
    if not (is_sequence(nest1) or is_sequence(nest2)):
        return
    if not (is_sequence(nest1) and is_sequence(nest2)) or len(nest1) != len(nest2):
        raise ValueError(f"the structures differ: {nest1!r} against {nest2!r}.")
    if check_types and type(nest1) is not type(nest2):
        raise TypeError(f"the containers differ: {type(nest1)} against {type(nest2)}.")
    if isinstance(nest1, dict) and isinstance(nest2, dict) and nest1.keys() != nest2.keys():
        raise ValueError(f"the keys differ: {list(nest1)} against {list(nest2)}.")
    for first, second in zip(_children(nest1), _children(nest2)):
        assert_same_structure(first, second, check_types, skip_if)


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """Apply `func` to the matching leaves of the structures, and nest the results as the first."""
    leaves = zip(*map(flatten, structure), strict=True)
    return pack_sequence_as(structure[0], [func(*group) for group in leaves])


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """Return `n` values, from one or from a sequence of that many."""
    items = list(value) if isinstance(value, Iterable) else [value] * n
    if len(items) != n:
        raise ValueError(f"{name} must be one {dtype.__name__} or {n} of them, got {value!r}.")
    for item in items:
        try:
            isinstance(item, Tensor) or dtype(item)
        except (TypeError, ValueError):
            raise ValueError(f"{name} must hold {dtype.__name__}s, got {value!r}.") from None
    return items


def convert_shape_to_list(shape: Any) -> list[int]:
    """Return the sizes as Python's integers."""
    return [*map(int, shape)]


def _contain_var(list_or_tuple: Sequence[Any]) -> bool:
    return any(isinstance(item, Tensor) for item in list_or_tuple)


def _is_symmetric_padding(padding: Sequence[int], data_dim: int) -> bool:
    return len(padding) != 2 * data_dim or list(padding[::2]) == list(padding[1::2])
