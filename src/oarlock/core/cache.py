"""A dict of bounded size, for results that `functools.lru_cache` cannot key."""

from __future__ import annotations

from typing import TypeVar

from oarlock.core.interrupts import ignoring

K = TypeVar("K")
V = TypeVar("V")


class BoundedCache(dict[K, V]):
    """A dict that drops its oldest item when it is full. Reading it costs no more than a dict."""

    __slots__ = ("limit",)

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit

    def __setitem__(self, key: K, value: V) -> None:
        while len(self) >= self.limit and key not in self:
            with ignoring(KeyError, RuntimeError, StopIteration):  # threads share it
                del self[next(iter(self))]
        super().__setitem__(key, value)

    def __reduce__(self) -> tuple[type, tuple[int]]:
        """A copy starts empty."""
        return type(self), (self.limit,)
