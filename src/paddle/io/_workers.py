"""A loader's worker processes. Each has its own pipe, so a death is seen and blocks no other."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from oarlock.core.interrupts import ignoring
from oarlock.core.places import set_current
from oarlock.ops.random.generator import generator
from paddle.io.sampler import draw_seed


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `dataset` and `seed`. Elsewhere None."""
    return _info


def _failure(error: Exception) -> bytes:
    text = "".join(traceback.format_exception(error))
    try:
        pickle.loads(message := pickle.dumps((text, error)))
    except Exception:
        message = pickle.dumps((text, RuntimeError(f"{type(error).__name__}: {error}")))
    return message


def _receive(pipe: Any, tasks: queue.SimpleQueue[Any]) -> None:
    """Take tasks at any time, so that sending one never blocks. Leave when the parent has gone."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            tasks.put(pipe.recv_bytes())
    os._exit(0)


def _serve(pipe: Any, parents_end: Any, info: WorkerInfo, fetch: Any, start: Any) -> None:
    global _info
    _info = info
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    random.seed(info.seed)
    set_current("cpu")  # CUDA does not survive a fork
    np.random.seed(info.seed)
    generator.manual_seed(info.seed)
    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(pipe, tasks), daemon=True).start()
    while True:
        task = tasks.get()
        try:
            if start is not None:
                start(info.id)
                start = None
            message = pickle.dumps((None, fetch(pickle.loads(task))), 5)
        except Exception as error:
            message = _failure(error)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # a worker is stopped without notice
        pipe.send_bytes(message)


def _stop(owner: int, processes: list[Any], pipes: list[Any]) -> None:
    if os.getpid() == owner:
        for process in processes:
            process.kill()
        for process, pipe in zip(processes, pipes):
            process.join()
            pipe.close()


class Workers:
    """Processes that each answer tasks in order with ``fetch(task)``, until `close`."""

    def __init__(self, count: int, dataset: Any, fetch: Callable[[Any], Any], start: Any) -> None:
        # Programs written for Paddle rely on fork: they have no main guard, and use closures.
        context = multiprocessing.get_context("fork")
        self.processes: list[Any] = []
        self.pipes: list[Any] = []
        self.close = weakref.finalize(self, _stop, os.getpid(), self.processes, self.pipes)
        seed = draw_seed()
        for worker in range(count):
            ours, theirs = context.Pipe()
            info = WorkerInfo(worker, count, dataset, (seed + worker) % 2**32)
            process = context.Process(
                target=_serve, args=(theirs, ours, info, fetch, start), daemon=True
            )
            process.start()
            theirs.close()
            self.processes.append(process)
            self.pipes.append(ours)

    def send(self, worker: int, task: Any) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports a death
            self.pipes[worker].send_bytes(pickle.dumps(task))

    def receive(self, worker: int, timeout: float) -> Any:
        pipe, process, message = self.pipes[worker], self.processes[worker], None
        ready = wait([pipe, process.sentinel], timeout or None)
        if not ready:
            raise RuntimeError(f"DataLoader: worker {worker} made no batch in {timeout} seconds.")
        with ignoring(EOFError, OSError):
            message = pipe.recv_bytes() if pipe in ready else None
        if message is None:
            process.join(5)
            code = process.exitcode or 0
            cause = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            raise RuntimeError(
                f"DataLoader: worker {worker} {cause}. It may have run out of memory; "
                "num_workers=0 loads in this process."
            )
        trace, result = pickle.loads(message)
        if trace is not None:
            result.add_note(f"In DataLoader worker {worker}:\n{trace}")
            raise result
        return result
