"""Compiling the kernels that a plan is about to need, on all cores.

A kernel is compiled when it is first called, so they would be compiled one by one. Instead, at the
first that the cache lacks, the rest of the plan is rehearsed: each step goes as far as its first
missing kernel, whose text goes to a worker. Nothing is half done then, because a step that raises
is forgotten by every cache.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

from oarlock.core.interrupts import AtomicBlock, ignoring, updating
from oarlock.cpu import resources

Steps = Callable[[], Iterable[Callable[[], Any]]]
MAX_THREADS = 8  # more would wait for the largest kernel
_SLOW_CALLS = "LLVMPY_RunNewModulePassManager", "LLVMPY_TargetMachineEmitToMemory"


class _Own(threading.local):
    steps: Steps | None = None
    submit: Callable[[str, str], None] | None = None  # during a rehearsal
    is_worker = False


_own = _Own()


class _Submitted(Exception):
    pass


def expecting(steps: Steps) -> AtomicBlock:
    """A block in which the first kernel to be compiled is joined by those that `steps` ask for."""
    return updating(vars(_own), {"steps": steps})


def compiled_with(key: str, text: str, compile: Callable[[str], bytes]) -> dict[str, bytes]:
    """The code of this text and of those expected, by their keys. Any of it may be missing."""
    if _own.submit is not None:
        _own.submit(key, text)
        raise _Submitted
    steps, _own.steps, threads = _own.steps, None, min(resources.default_threads(), MAX_THREADS)
    if steps is None or threads < 2:
        return {}
    try:
        from concurrent.futures import Future, ThreadPoolExecutor
    except RuntimeError:  # Python is ending
        return {}
    _let_workers_overlap()
    jobs: dict[str, Future[bytes]] = {}
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_own, "is_worker", True))

    def submit(key: str, text: str) -> None:
        with contextlib.suppress(RuntimeError):  # the system refuses a thread, or Python is ending
            jobs[key] = jobs.get(key) or pool.submit(compile, text)

    try:
        submit(key, text)
        with updating(vars(_own), {"submit": submit}):
            for step in steps():
                with ignoring(Exception):  # its real run will say what is wrong
                    step()
        return {key: job.result() for key, job in jobs.items() if job.exception() is None}
    finally:
        pool.shutdown(cancel_futures=True)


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
