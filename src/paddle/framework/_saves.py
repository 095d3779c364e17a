"""Saves in the background.

Each has a thread, which waits for the one before. Python joins threads before it ends, and so does
a worker of `multiprocessing`, which runs no exit handlers.
"""

from __future__ import annotations

import atexit
import logging
import os
import threading
from collections.abc import Callable
from typing import Any


class _Save(threading.Thread):
    def __init__(self, path: Any, write: Callable[[], None]) -> None:
        super().__init__(name="async_save", daemon=False)
        self.path, self.done = _resolved(path), threading.Event()
        self.error: Exception | None = None
        self._work: list[Any] = [*(earlier.done.wait for earlier in _pending[-1:]), write]

    def run(self) -> None:
        try:
            while self._work:  # so that the copy of the state goes when it has been written
                self._work.pop(0)()
        except Exception as error:
            self.error = error  # and it is told now, because no later call may come
            logging.getLogger("paddle").error("async_save: %s was not saved: %r", self.path, error)
        finally:
            self.done.set()


_pending: list[_Save] = []
if hasattr(os, "register_at_fork"):  # a child has no thread to finish its parent's saves
    os.register_at_fork(after_in_child=_pending.clear)


def _resolved(path: Any) -> Any:
    return os.path.realpath(path) if isinstance(path, str | os.PathLike) else path


def start(path: Any, write: Callable[[], None]) -> None:
    """Call `write` after the earlier ones. A failure of one of those does not hold it up."""
    save = _Save(path, write)
    if not threading.main_thread().is_alive():  # Python is ending, and may wait for no new thread
        save.run()
        _pending.append(save)
        return finish()
    save.start()
    _pending.append(save)
    _collect(lambda earlier: earlier is not save and earlier.done.is_set())


def _collect(is_due: Callable[[_Save], bool]) -> None:
    due = [*filter(is_due, _pending)]
    for save in due:
        save.done.wait()
    for save in due:
        try:
            _pending.remove(save)
        except ValueError:  # another thread has collected it
            continue
        if save.error is not None:
            raise save.error


def wait_for(path: Any) -> None:
    """Let the saves to that file end, so that none replaces a later one."""
    for save in _pending.copy():
        if save.path == _resolved(path):
            save.done.wait()


@atexit.register
def finish() -> None:
    """Wait for all, and raise if one has failed."""
    _collect(lambda save: True)
