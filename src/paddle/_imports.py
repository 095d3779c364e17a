"""Letting any thread be the first to use a part of paddle.

Python has a lock for each module, and takes a child's before it imports the parent. So threads that
enter one package by different modules wait for each other, and Python ends that deadlock by handing
one of them a module that is half made. Nothing of ours runs before those locks are taken. Therefore
all our modules share one of Python's own, whose deadlocks with other packages it still detects.

Ctrl-C waits until that lock is released. Python would drop the package that it was importing and
keep the finished modules, which refer to it, so a notebook could not use paddle again.
"""

import contextlib
import importlib
import logging  # noqa: F401
import os
import signal
import threading
from typing import Any

# Loading `logging` first makes a fork take its lock after ours, as imports do. It also loads
# `threading`, which can tell a save that Python is ending only if it was loaded before.

PACKAGES = ("paddle", "oarlock")


class _SharedLock:
    """What `importlib` needs of a module's lock. A second Ctrl-C does not wait."""

    def __init__(self, lock: Any) -> None:
        self.lock, self.depth, self.is_interrupted = lock, 0, False  # in the main thread

    def _put_off(self, *_: object) -> None:
        self.is_interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def acquire(self) -> None:
        self.lock.acquire()
        if threading.get_ident() == threading.main_thread().ident:
            self.depth += 1
            if self.depth == 1 and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                with contextlib.suppress(ValueError):  # only the main interpreter has signals
                    signal.signal(signal.SIGINT, self._put_off)

    def release(self) -> None:
        self.lock.release()
        if threading.get_ident() == threading.main_thread().ident:
            self.depth -= 1
            if not self.depth and signal.getsignal(signal.SIGINT) == self._put_off:
                signal.signal(signal.SIGINT, signal.default_int_handler)
            if not self.depth and self.is_interrupted:
                self.is_interrupted = False
                raise KeyboardInterrupt


def share_one_lock() -> None:
    """This needs private names of `importlib`. Without them, imports stay as Python has them."""
    machinery: Any = getattr(importlib, "_bootstrap", None)
    if not all(hasattr(machinery, n) for n in ("_get_module_lock", "_module_locks", "_ModuleLock")):
        return
    usual, shared = machinery._get_module_lock, _SharedLock(machinery._ModuleLock("paddle"))

    def lock_for(name: str) -> Any:
        # An import that began before this function was called keeps the lock that it has.
        is_ours = name.partition(".")[0] in PACKAGES and name not in machinery._module_locks
        return shared if is_ours else usual(name)

    def renew() -> None:
        nonlocal shared
        shared = _SharedLock(machinery._ModuleLock("paddle"))  # the old one counts absent waiters

    machinery._get_module_lock = lock_for
    if hasattr(os, "register_at_fork"):  # a fork waits, so that the child has no half-made module
        os.register_at_fork(
            before=lambda: shared.lock.acquire(),
            after_in_parent=lambda: shared.lock.release(),
            after_in_child=renew,
        )
