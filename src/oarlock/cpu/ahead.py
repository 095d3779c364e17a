"""Compiling the kernels that a plan is about to need, on all cores.

A kernel is compiled when it is first called, so they would be compiled one by one. Instead, at the
first that the cache lacks, the rest of the plan is rehearsed: each step goes as far as its first
missing kernel, whose text is noted. Nothing is half done then, because a step that raises is
forgotten by every cache.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

from oarlock.core.interrupts import AtomicBlock, ignoring, updating
from oarlock.cpu import cores

Steps = Callable[[], Iterable[Callable[[], Any]]]
MAX_THREADS = 8  # more would wait for the largest kernel
_SLOW_CALLS = "LLVMPY_RunNewModulePassManager", "LLVMPY_TargetMachineEmitToMemory"


class _Own(threading.local):
    steps: Steps | None = None
    wanted: dict[str, str] | None = None  # during a rehearsal: by cache key, each kernel's text
    is_worker = False


_own = _Own()


class _Noted(Exception):
    pass


def expecting(steps: Steps) -> AtomicBlock:
    """A block in which the first kernel to be compiled is joined by those that `steps` ask for."""
    return updating(vars(_own), {"steps": steps})


def wanted_with(key: str, text: str) -> dict[str, str]:
    """The texts to compile, now that this one is needed."""
    if _own.wanted is not None:
        _own.wanted[key] = text
        raise _Noted
    wanted, steps, _own.steps = {key: text}, _own.steps, None
    if steps is not None and cores.default_threads() > 1:
        with updating(vars(_own), {"wanted": wanted}):
            for step in steps():
                with ignoring(Exception):  # its real run will say what is wrong
                    step()
    return wanted


class _UnlessWorker:
    """llvmlite has one lock for all of LLVM. A worker shares no context or machine, so skips it."""

    def __init__(self, lock: Any) -> None:
        self.lock = lock

    def __enter__(self) -> None:
        if not _own.is_worker:
            self.lock.__enter__()

    def __exit__(self, *error: Any) -> None:
        if not _own.is_worker:
            self.lock.__exit__(*error)


@functools.cache
def _let_workers_overlap() -> None:
    """This needs private names of llvmlite. Without them, workers take turns."""
    from llvmlite.binding import ffi

    with contextlib.suppress(AttributeError):
        for function in [getattr(ffi.lib, name) for name in _SLOW_CALLS]:
            function._lock = _UnlessWorker(function._lock)


def on_all_cores(compile: Callable[[str], bytes], texts: dict[str, str]) -> dict[str, bytes]:
    """The code of each text, by its key. One that fails is left out."""
    waiting, found = sorted(texts, key=lambda key: len(texts[key])), dict[str, bytes]()

    def work() -> None:
        _own.is_worker = True
        with contextlib.suppress(IndexError):  # none is left
            while key := waiting.pop():
                with contextlib.suppress(RuntimeError):
                    found[key] = compile(texts[key])

    _let_workers_overlap()
    started = []
    try:
        with contextlib.suppress(RuntimeError):  # the system refuses a thread, or Python is ending
            for _ in range(min(len(texts), cores.default_threads(), MAX_THREADS)):
                (thread := threading.Thread(target=work)).start()
                started.append(thread)
        for thread in started:
            thread.join()
    finally:
        waiting.clear()
    return found
