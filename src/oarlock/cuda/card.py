"""The card that this process uses. CUDA keeps that choice for each thread, which starts on 0."""

from __future__ import annotations

import threading

import cupy


class _Entered(threading.local):
    index = 0


index, _entered = 0, _Entered()


def choose(number: int) -> None:
    global index
    index = number
    cupy.cuda.runtime.setDevice(number)
    _entered.index = number


def enter() -> None:
    """Before this thread allocates or launches."""
    if _entered.index != index:
        choose(index)
