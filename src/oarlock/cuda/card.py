"""The card that this process uses. CUDA keeps that choice for each thread, which starts on 0."""

from __future__ import annotations

import cupy

index = 0


def choose(number: int) -> None:
    global index
    index = number
    cupy.cuda.runtime.setDevice(number)


def enter() -> None:
    """Before this thread allocates, copies or launches."""
    if index and cupy.cuda.runtime.getDevice() != index:
        cupy.cuda.runtime.setDevice(index)


def share_with_all_streams() -> None:
    """After filling an array that is kept, so that no other stream reads it too early."""
    cupy.cuda.get_current_stream().synchronize()
