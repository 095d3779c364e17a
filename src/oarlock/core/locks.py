"""Locks that a forked child finds open, although another thread of its parent held them."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_locks: weakref.WeakSet[Any] = weakref.WeakSet()


def new_lock() -> threading.RLock:
    """It is reentrant, because a signal handler may need it while its own thread holds it."""
    _locks.add(lock := threading.RLock())
    return lock


def _open_all() -> None:
    for lock in _locks:
        if lock.acquire(blocking=False):  # it is open, or the thread that has forked holds it
            lock.release()
        else:
            lock._at_fork_reinit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open_all)


class cached_property(functools.cached_property[T]):
    """Without Python 3.11's lock, which all instances share. Two threads may both compute it."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        self.lock = contextlib.nullcontext()
