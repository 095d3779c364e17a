"""CuPy's memory pool, with the peaks that it does not keep itself."""

from __future__ import annotations

from typing import Any

import cupy

from oarlock.cuda import card


class Pool:
    """A `kind` of memory is "allocated" or "reserved"."""

    def __init__(self) -> None:
        self._pool = cupy.get_default_memory_pool()
        self._readers = {"allocated": self._pool.used_bytes, "reserved": self._pool.total_bytes}
        self._peaks = dict.fromkeys(self._readers, 0)
        self._allocate = cupy.cuda.get_allocator()
        cupy.cuda.set_allocator(self._allocate_and_note)

    def _allocate_and_note(self, size: int) -> Any:
        card.enter()
        block = self._allocate(size)
        for kind in self._peaks:
            self._peaks[kind] = self.peak(kind)
        return block

    def current(self, kind: str) -> int:
        card.enter()
        return self._readers[kind]()

    def peak(self, kind: str) -> int:
        return max(self._peaks[kind], self.current(kind))

    def reset_peak(self, kind: str) -> None:
        self._peaks[kind] = self.current(kind)

    def release(self) -> None:
        card.enter()
        self._pool.free_all_blocks()
