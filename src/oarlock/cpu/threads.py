"""The thread pool, in the kernel language.

A job is a function and a number of items, cut into chunks that the caller and the workers claim.
Each thread starts on its own share of them, so from op to op it meets the data that is in its own
cache, and then helps the others. Workers spin for a moment and then park on one of Python's locks,
so nothing here depends on the operating system. They wake each other as a tree, and serve the jobs
of several callers at once.
"""

from __future__ import annotations

import os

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
from oarlock.cpu import read_ahead, resources
from oarlock.cpu.compiler import keep_forever

MAX_THREADS = 256
CHUNK_WORK = 24_000  # the least work worth another thread, where moving one element counts 1
CHUNKS_PER_THREAD = 4  # so that a delayed thread holds up little. A long job has more.
SPINS = 30_000  # about a millisecond, which bridges the Python between two ops
MAX_JOBS = 8  # at once. A further caller goes alone.
CHILDREN = 4  # that each thread wakes

# Words of the shared state, of a worker and of a job. Those that threads fight over have a cache
# line each. A job ends with the next chunk of each share.
THREADS, STARTED, STARTING, JOBS_SEEN, WORKERS = 0, 1, 2, 3, 16
PARKED, LOCK, NUMBER, LINE = 0, 1, 2, 16
BUSY, NAP, TASK, CONTEXT, ITEMS, CHUNKS, SHARES = range(7)
UNCLAIMED, DONE, NEXT = 16, 32, 48
JOBS, JOB_WORDS = WORKERS + MAX_THREADS * LINE, NEXT + MAX_THREADS * LINE

state = keep_forever(np.zeros(JOBS + MAX_JOBS * JOB_WORDS, np.int64))


def count() -> int:
    return int(state[THREADS])


def set_count(threads: int) -> None:
    state[THREADS] = max(1, min(threads, MAX_THREADS))


def _forget_workers() -> None:
    """A forked child has none of them, and starts its own when it needs them."""
    state[STARTED:] = 0


set_count(resources.default_threads())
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


def _worker_of(number: Value) -> Value:
    return _shared() + WORKERS + number * LINE


def _job_of(slot: Value) -> Value:
    return _shared() + JOBS + slot * JOB_WORDS


def _work(job: Value, number: Value) -> None:
    """The caller has number 0."""
    for child in loop(CHILDREN * number + 1, minimum(CHILDREN * (number + 1) + 1, job[SHARES])):
        own = _worker_of(child)
        with when(atomic("load", own + PARKED) != 0), when(atomic("xchg", own + PARKED, 0) != 0):
            call("PyThread_release_lock", None, own[LOCK])
    share, done = var(number), var(0)
    for _ in repeat(lambda: atomic("load", job + UNCLAIMED) > 0):
        # The job is read after the claim: it cannot end, nor another begin, until this chunk does.
        with when(atomic("add", job + UNCLAIMED, -1) <= 0):
            leave()
        items, chunks, shares, chunk = job[ITEMS], job[CHUNKS], job[SHARES], var(0)
        for _ in repeat():  # the claim is for one chunk, which some share still has
            share.set(share % shares)
            chunk.set(atomic("add", job + NEXT + share * LINE, 1))
            with when(chunk < (share + 1) * chunks // shares):
                leave()
            share += 1
        begin, end = ((chunk + step) * items // chunks for step in (0, 1))
        call(job[TASK].view(ADDRESS), None, job[CONTEXT], begin, end)
        done += 1
    with when(done > 0):
        atomic("add", job + DONE, done.read())


def _worker(own: Value) -> None:
    shared, idle, number = _shared(), var(0), own[NUMBER]
    for _ in repeat():
        with when(number < atomic("load", shared + THREADS)):
            seen = atomic("load", shared + JOBS_SEEN)
            for turn in loop(seen):
                job = _job_of(select(seen > 1, (turn + number) % seen, 0))
                with when(atomic("load", job + UNCLAIMED) > 0):
                    call("work", None, job, number)
                    idle.set(0)
            with when(number == 1):
                idle -= read_ahead.advance().to(I64)
        emit("pause", None)
        idle += 1
        with when(idle > SPINS):
            # A job that was posted just now goes on without this thread, and the next one wakes it.
            atomic("xchg", own + PARKED, 1)
            call("PyThread_acquire_lock", I32, own[LOCK], value_of(1, I32))
            idle.set(0)


def _start_workers(count: Value) -> None:
    """If the system refuses a thread, the others do its share."""
    shared = _shared()
    with when(shared[STARTED] < count), when(atomic("xchg", shared + STARTING, 1) == 0):
        for number in loop(shared[STARTED] + 1, count + 1):
            own = _worker_of(number)
            own[LOCK], own[NUMBER], shared[STARTED] = _held_lock(), number, number
            call("PyThread_start_new_thread", I64, symbol("worker"), own)
        atomic("xchg", shared + STARTING, 0)


def _chunks_of(items: Value, work: Value, threads: Value) -> Value:
    worthwhile = items * work // CHUNK_WORK
    most = minimum(maximum(worthwhile // (8 * threads), CHUNKS_PER_THREAD), 8 * CHUNKS_PER_THREAD)
    chunks = minimum(minimum(items, worthwhile), threads * most)
    # An equal number for each thread, unless that would make some twice as long as others.
    return chunks - select((chunks > threads) & (chunks < items), chunks % threads, 0)


def _run_parallel(task: Value, context: Value, items: Value, work: Value, python: Value) -> None:
    """`work` is for each item. `python` gets the thread's state if the GIL is released."""
    shared = _shared()
    with when((items * work >= 2 * CHUNK_WORK) & (python[0] == 0)):
        python[0] = call("PyEval_SaveThread", I64)
    threads = shared[THREADS]
    chunks = _chunks_of(items, work, threads)
    slot = var(select((chunks < 2) | (threads < 2), MAX_JOBS, 0))
    for _ in repeat(lambda: slot < MAX_JOBS):
        with when(atomic("xchg", _job_of(slot) + BUSY, 1) == 0):
            leave()
        slot += 1
    with when(slot == MAX_JOBS):
        call(task, None, context, 0, items)
        finish()

    for _ in repeat(lambda: atomic("load", shared + JOBS_SEEN) <= slot):
        atomic("cmpxchg", shared + JOBS_SEEN, seen := shared[JOBS_SEEN], maximum(seen, slot + 1))
    job = _job_of(slot)
    job[TASK], job[CONTEXT] = task.view(I64), context.view(I64)
    job[ITEMS], job[CHUNKS], job[DONE] = items, chunks, 0
    job[SHARES] = shares = minimum(threads, chunks)
    for share in loop(shares):
        job[NEXT + share * LINE] = share * chunks // shares
    atomic("xchg", job + UNCLAIMED, chunks)
    _start_workers(shares - 1)
    call("work", None, job, 0)
    idle = var(0)
    for _ in repeat(lambda: atomic("load", job + DONE) < chunks):
        emit("pause", None)
        idle += 1
        with when(idle > SPINS):  # a worker may be waiting for this core, so nap for 50 us
            with when(job[NAP] == 0):
                job[NAP] = _held_lock()
            call("PyThread_acquire_lock_timed", I32, job[NAP], 50, value_of(0, I32))
    atomic("xchg", job + BUSY, 0)


def functions() -> list[Function]:
    words = pointer(I64)
    return [
        define("work", [words, I64], None, _work),
        define("worker", [words], None, _worker),
        define("chunks_of", [I64] * 3, I64, _chunks_of),
        define("run_parallel", [ADDRESS, ADDRESS, I64, I64, words], None, _run_parallel),
    ]
