"""Data that kernels derive from a weight, such as a packed copy, kept until the weight changes."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from oarlock.core.state import state
from oarlock.core.tensor import Array, Storage, Tensor, is_symbolic, memory_of, storage_of


class Derived:
    """What has been derived from one version of an array. Its storage owns this."""

    def __init__(self, array: Array, version: int) -> None:
        self.array, self.version = array, version
        self.items: dict[Hashable, Any] = {}


# Not a WeakValueDictionary, whose Python callback would drop an interrupt that came during it.
_by_array: dict[int, weakref.ref[Storage]] = {}


def mark_weight(x: Tensor) -> None:
    """Let kernels keep what they derive from `x`, unless it is being trained."""
    if x._pending or is_symbolic(x) or (x._view is not None and x._view.steps):
        return
    storage = storage_of(x).oldest_twin()
    if x._edge is not None and state.grad_enabled:
        storage.derived = None
    elif storage.derived is None or storage.derived.array is not x._data:
        storage.derived = Derived(memory_of(x), storage.version)
        key = id(x._data)
        _by_array[key] = weakref.ref(storage, functools.partial(_by_array.pop, key))


def forget_derived(x: Tensor) -> None:
    """Call this when a write has ended: another thread may have packed `x` in the middle of it."""
    if (storage := x._storage) is not None and (kept := storage.derived) is not None:
        kept.items = {}  # a new dict, because that thread may not have finished


def is_marked(array: Array) -> bool:
    return id(array) in _by_array


def derived(array: Array, key: Hashable, make: Callable[[], Any]) -> Any:
    """`make()`, or its earlier result if `array` is a marked weight that has not changed since."""
    storage = reference() if (reference := _by_array.get(id(array))) else None
    kept = None if storage is None or storage.exported else storage.derived
    if storage is None or kept is None or kept.array is not array:
        return make()
    if kept.version != storage.version:
        kept.items, kept.version = {}, storage.version
    items = kept.items
    if key not in items:
        items[key] = make()
    return items[key]
