"""The thread pool, in the kernel language.

A job is a function and a number of items, cut into chunks that the caller and the workers claim.
Each thread starts on its own share of them, so from op to op it meets the data that is in its own
cache, and then helps the others. Workers spin for a moment and then park on one of Python's locks,
so nothing here depends on the operating system. One job runs at a time: a second caller goes alone.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    ADDRESS,
    I32,
    I64,
    Function,
    Value,
    atomic,
    call,
    define,
    either,
    emit,
    finish,
    leave,
    loop,
    maximum,
    minimum,
    pointer,
    repeat,
    select,
    symbol,
    value_of,
    var,
    when,
)
from oarlock.cpu import cores, read_ahead
from oarlock.cpu.compiler import keep_forever

MAX_THREADS = 256
CHUNK_WORK = 24_000  # the least work worth another thread, where moving one element counts 1
CHUNKS_PER_THREAD = 4  # so that a delayed thread holds up little. A long job has more.
SPINS = 30_000  # about a millisecond, which bridges the Python between two ops

# Words of the shared state. Those that threads fight over have a cache line each.
THREADS, STARTED, NAP, BUSY, TASK, CONTEXT, ITEMS, CHUNKS, SHARES = range(9)
UNCLAIMED, DONE, WORKERS = 16, 32, 48
PARKED, LOCK, NUMBER, NEXT, WORKER_WORDS = 0, 1, 2, 8, 16

state = keep_forever(np.zeros(WORKERS + MAX_THREADS * WORKER_WORDS, np.int64))


def count() -> int:
    return int(state[THREADS])


def set_count(threads: int) -> None:
    state[THREADS] = max(1, min(threads, MAX_THREADS))


def _forget_workers() -> None:
    """A forked child has none of them, and starts its own when it needs them."""
    state[STARTED:] = 0


set_count(cores.default_threads())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def _shared() -> Value:
    return symbol("thread_state", I64)


def wanted() -> Value:
    """The number of threads, for a kernel to size its items of work by."""
    return _shared()[THREADS]


def _held_lock() -> Value:
    lock = call("PyThread_allocate_lock", I64)
    call("PyThread_acquire_lock", I32, lock, value_of(1, I32))
    return lock


def _next_of(share: Any) -> Value:
    return _shared() + WORKERS + share * WORKER_WORDS + NEXT


def _work(number: Value) -> None:
    shared, share, done = _shared(), var(number), var(0)
    for _ in repeat():
        left = atomic("load", shared + UNCLAIMED)
        with when(left <= 0):
            leave()
        # The job is read after the claim: it cannot end, nor another begin, until this chunk does.
        with when(atomic("cmpxchg", shared + UNCLAIMED, left, left - 1) == left):
            items, chunks, shares, chunk = shared[ITEMS], shared[CHUNKS], shared[SHARES], var(0)
            for _ in repeat():  # the claim is for one chunk, which some share still has
                share.set(share % shares)
                chunk.set(atomic("add", _next_of(share), 1))
                with when(chunk < (share + 1) * chunks // shares):
                    leave()
                share += 1
            begin, end = ((chunk + step) * items // chunks for step in (0, 1))
            call(shared[TASK].view(ADDRESS), None, shared[CONTEXT], begin, end)
            done += 1
    with when(done > 0):
        atomic("add", shared + DONE, done.read())


def _worker(own: Value) -> None:
    shared, idle = _shared(), var(0)
    for _ in repeat():
        wanted = own[NUMBER] < atomic("load", shared + THREADS)
        with when(wanted & (atomic("load", shared + UNCLAIMED) > 0)):
            call("work", None, own[NUMBER])
            idle.set(0)
        with when(wanted & (own[NUMBER] == 1)):
            idle -= read_ahead.advance().to(I64)
        emit("pause", None)
        idle += 1
        with when(idle > SPINS):
            # A job that was posted just now goes on without this thread, and the next one wakes it.
            atomic("xchg", own + PARKED, 1)
            call("PyThread_acquire_lock", I32, own[LOCK], value_of(1, I32))
            idle.set(0)


def _wake(workers: Value) -> None:
    shared = _shared()
    for number in loop(workers):
        own = shared + WORKERS + number * WORKER_WORDS
        for is_new in either(number >= shared[STARTED]):
            if is_new:  # if the system refuses a thread, the others do its share
                own[LOCK], own[NUMBER], shared[STARTED] = _held_lock(), number + 1, number + 1
                call("PyThread_start_new_thread", I64, symbol("worker"), own)
            else:
                with when(atomic("load", own + PARKED) != 0):
                    atomic("xchg", own + PARKED, 0)
                    call("PyThread_release_lock", None, own[LOCK])


def _run_parallel(task: Value, context: Value, items: Value, work: Value, python: Value) -> None:
    """`work` is for each item. `python` gets the thread's state if the GIL is released."""
    shared = _shared()
    threads, worthwhile = shared[THREADS], items * work // CHUNK_WORK
    with when((worthwhile > 1) & (python[0] == 0)):
        python[0] = call("PyEval_SaveThread", I64)
    most = minimum(maximum(worthwhile // (8 * threads), CHUNKS_PER_THREAD), 8 * CHUNKS_PER_THREAD)
    chunks = minimum(minimum(items, worthwhile), threads * most)
    chunks -= select(chunks > threads, chunks % threads, 0)  # an equal number for each
    alone = var((chunks < 2) | (threads < 2))
    with when(~alone):
        alone.set(atomic("xchg", shared + BUSY, 1) != 0)
    with when(alone):
        call(task, None, context, 0, items)
        finish()

    shared[TASK], shared[CONTEXT] = task.view(I64), context.view(I64)
    shared[ITEMS], shared[CHUNKS], shared[DONE] = items, chunks, 0
    shared[SHARES] = shares = minimum(threads, chunks)
    for share in loop(shares):
        _next_of(share)[0] = share * chunks // shares
    atomic("xchg", shared + UNCLAIMED, chunks)
    _wake(shares - 1)
    call("work", None, 0)
    idle = var(0)
    for _ in repeat(lambda: atomic("load", shared + DONE) < chunks):
        emit("pause", None)
        idle += 1
        with when(idle > SPINS):  # a worker may be waiting for this core, so nap for 50 us
            with when(shared[NAP] == 0):
                shared[NAP] = _held_lock()
            call("PyThread_acquire_lock_timed", I32, shared[NAP], 50, value_of(0, I32))
    atomic("xchg", shared + BUSY, 0)


def functions() -> list[Function]:
    words = pointer(I64)
    return [
        define("work", [I64], None, _work),
        define("worker", [words], None, _worker),
        define("run_parallel", [ADDRESS, ADDRESS, I64, I64, words], None, _run_parallel),
    ]
