"""Indices out of range. A kernel touches no memory for one, and notes the first on the device.

An eager op reads that note at once. In a graph it is read at the next wait, so that a step can be
queued whole, and the error then names the op itself.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import cupy
import numpy as np

from oarlock.codegen.language import U64, Value, atomic, pointer, when
from oarlock.core.backend import Kernel
from oarlock.core.locks import new_lock
from oarlock.cuda import card
from oarlock.ops.define.checks import OutOfRangeError

OUT_OF_RANGE = "index {index} is out of range for axis {axis} of size {size}."
FIELDS = 4  # the site, the index, the size and the axis


class _Running(threading.local):
    op: str | None = None  # of a graph


_running, _lock, _unread = _Running(), new_lock(), threading.Event()
_sites: dict[tuple[str | None, str], int] = {}  # by op and message, from 1


class Fault(NamedTuple):
    """A kernel's argument."""

    fields: Any
    site: Any

    def note(self, index: Value, size: Any, axis: Any) -> None:
        with when(atomic("cmpxchg", self.fields.view(pointer(U64)), 0, self.site.view(U64)) == 0):
            self.fields[1], self.fields[2], self.fields[3] = index, size, axis


@functools.cache
def _shared_fields() -> Any:
    fields = cupy.zeros(FIELDS, np.int64)
    card.share_with_all_streams()
    return fields


def _raise_noted(fields: Any) -> None:
    site, index, size, axis = fields.get().tolist()
    if site:
        fields.fill(0)
        op, message = list(_sites)[site - 1]
        message = message.format(index=index, size=size, last=size - 1, axis=axis)
        late = " A graph on a GPU reports this at the next wait, and its results are wrong."
        raise OutOfRangeError(message if op is None else f"{op}: {message}{late}")


@contextlib.contextmanager
def watching(message: str = OUT_OF_RANGE) -> Iterator[Fault]:
    """A block that launches kernels which may note a fault."""
    with _lock:
        site = _sites.setdefault((_running.op, message), len(_sites) + 1)
    if _running.op is None:
        yield (fault := Fault(cupy.zeros(FIELDS, np.int64), site))
        _raise_noted(fault.fields)
    else:
        yield Fault(_shared_fields(), site)
        _unread.set()


def deferred(op: str, kernel: Kernel, *operands: Any) -> Any:
    outer, _running.op = _running.op, op
    try:
        return kernel(*operands)
    finally:
        _running.op = outer


def report() -> None:
    if _unread.is_set():
        _unread.clear()
        cupy.cuda.runtime.deviceSynchronize()  # the graph may be on another stream
        _raise_noted(_shared_fields())
