"""Letting any thread be the first to use a part of paddle.

Python has a lock for each module, and takes a child's before it imports the parent. So threads that
enter one package by different modules wait for each other, and Python ends that deadlock by handing
one of them a module that is half made. Nothing of ours runs before those locks are taken. Therefore
all our modules share one of Python's own, whose deadlocks with other packages it still detects.
"""

import importlib
import logging  # noqa: F401
import os
from typing import Any

# Loading `logging` first makes a fork take its lock after ours, as imports do. It also loads
# `threading`, which can tell a save that Python is ending only if it was loaded before.

PACKAGES = ("paddle", "oarlock")


def share_one_lock() -> None:
    """This needs private names of `importlib`. Without them, imports stay as Python has them."""
    machinery: Any = getattr(importlib, "_bootstrap", None)
    if not all(hasattr(machinery, n) for n in ("_get_module_lock", "_module_locks", "_ModuleLock")):
        return
    usual, shared = machinery._get_module_lock, machinery._ModuleLock("paddle")

    def lock_for(name: str) -> Any:
        # An import that began before this function was called keeps the lock that it has.
        is_ours = name.partition(".")[0] in PACKAGES and name not in machinery._module_locks
        return shared if is_ours else usual(name)

    def renew() -> None:
        nonlocal shared
        shared = machinery._ModuleLock("paddle")  # the old one counts waiters that the child lacks

    machinery._get_module_lock = lock_for
    if hasattr(os, "register_at_fork"):  # a fork waits, so that the child has no half-made module
        os.register_at_fork(
            before=lambda: shared.acquire(),
            after_in_parent=lambda: shared.release(),
            after_in_child=renew,
        )
