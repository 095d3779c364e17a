"""Statistics of CuPy's memory pool, which keeps no peaks of its own."""

from __future__ import annotations

from typing import Any

import cupy

_pool = cupy.get_default_memory_pool()
READERS = {"allocated": _pool.used_bytes, "reserved": _pool.total_bytes}
peaks = dict.fromkeys(READERS, 0)


def watch() -> None:
    """Note the peaks at each allocation from now on."""
    allocate = cupy.cuda.get_allocator()

    def allocate_and_note(size: int) -> Any:
        block = allocate(size)
        for kind, read in READERS.items():
            peaks[kind] = max(peaks[kind], read())
        return block

    cupy.cuda.set_allocator(allocate_and_note)


def current(kind: str) -> int:
    return READERS[kind]()


def peak(kind: str) -> int:
    return max(peaks[kind], current(kind))


def reset_peak(kind: str) -> None:
    peaks[kind] = current(kind)


def release() -> None:
    _pool.free_all_blocks()
