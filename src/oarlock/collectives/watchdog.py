"""A time limit for MPI's blocking calls, which a cut link would leave waiting for ever."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

INTERVAL = 1.0  # seconds between looks
_running: dict[int, tuple[float, float, str]] = {}  # by thread: the start, the limit and the call


class Watched:
    """Stands for an MPI communicator, and notes each call while it runs."""

    def __init__(self, handle: Any, patience: float) -> None:
        self._handle, self._patience = handle, patience

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            _running[thread := threading.get_ident()] = time.monotonic(), self._patience, name
            try:
                return getattr(self._handle, name)(*args)
            finally:
                del _running[thread]

        return call


def start(rank: int, abort: Callable[[int], None]) -> None:
    """Such a call cannot be interrupted, so one that is overdue ends the job."""

    def watch() -> None:
        while True:
            time.sleep(INTERVAL)
            for begun, patience, name in list(_running.values()):
                if time.monotonic() - begun > patience:
                    sys.stderr.write(
                        f"Rank {rank} failed, so the job ends.\nTimeoutError: MPI's {name}: the "
                        f"other ranks did not answer within {patience:g} s.\n"
                    )
                    abort(1)

    threading.Thread(target=watch, name="watchdog", daemon=True).start()
