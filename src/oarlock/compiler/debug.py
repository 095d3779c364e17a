"""What `OARLOCK_DEBUG=1` prints: graphs, their kernels, and why a function was compiled again."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

settings = {"on": os.environ.get("OARLOCK_DEBUG", "0") not in ("", "0"), "also_to_stdout": False}


def report(text: Callable[[], str]) -> None:
    if settings["on"]:
        for stream in (sys.stderr, *[sys.stdout] * settings["also_to_stdout"]):
            print(f"oarlock: {text()}", file=stream)
