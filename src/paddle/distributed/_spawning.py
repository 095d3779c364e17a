"""Running a function on several processes of this machine."""

from __future__ import annotations

import multiprocessing.spawn
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from oarlock.collectives import mpiexec, placement

HINTS = ("backend", "start_method")


class MultiprocessContext:
    """A running job. After `join`, `return_queues` hold what each rank's call returned."""

    def __init__(self, task: bytes, nprocs: int) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="paddle-spawn-")
        Path(self._folder.name, "task").write_bytes(task)
        program = [sys.executable, "-c", f"import {__name__} as s; s.serve()", self._folder.name]
        words, env = mpiexec.supervised(program, owner=os.getpid()), dict(os.environ)
        if nprocs > 1:
            words, env = mpiexec.command(words, nprocs)
        self._job = subprocess.Popen(words, env=env, stdin=subprocess.DEVNULL)
        self.return_queues: list[queue.SimpleQueue[Any]] = [
            queue.SimpleQueue() for _ in range(nprocs)
        ]

    def join(self, timeout: float | None = None) -> bool:
        """Wait for the job, and say whether it has ended. If a rank failed, raise its cause."""
        try:
            status = self._job.wait(timeout)
        except subprocess.TimeoutExpired:
            return False
        except BaseException:
            self._job.terminate()
            self._job.wait()
            raise
        folder = Path(self._folder.name)
        errors = sorted(folder.glob("*.error"), key=lambda path: path.stat().st_mtime_ns)
        cause = (
            f" Rank {errors[0].stem} raised:\n\n{errors[0].read_text('utf-8')}" if errors else ""
        )
        for path in () if status else folder.glob("*.result"):
            self.return_queues[int(path.stem)].put(pickle.loads(path.read_bytes()))
        self._folder.cleanup()
        if status:
            raise RuntimeError(f"spawn: the job ended with status {status}.{cause}")
        return True


def spawn(
    func: Callable[..., Any],
    args: Iterable[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> MultiprocessContext:
    """Call ``func(*args)`` on `nprocs` ranks, by default one for each core.

    As with `multiprocessing`, the ranks import the main script, so call this under
    ``if __name__ == "__main__":``. They never outlive this process, whatever `daemon` says.
    """
    if unknown := sorted(options.keys() - set(HINTS)):
        raise ValueError(f"spawn: {unknown[0]} is not supported. The options are {HINTS}.")
    if nprocs == -1:
        from oarlock.cpu.resources import default_threads

        nprocs = int(os.getenv("CPU_NUM") or default_threads())
    if nprocs < 1:
        raise ValueError(f"spawn: nprocs must be positive or -1, got {nprocs}.")
    start = multiprocessing.spawn.get_preparation_data("rank")
    del start["authkey"]
    context = MultiprocessContext(pickle.dumps((start, pickle.dumps((func, args)))), nprocs)
    if join:
        context.join()
    return context


def serve() -> None:
    """A rank's side of `spawn`."""
    folder, rank = Path(sys.argv[1]), placement.current().rank
    try:
        start, call = pickle.loads((folder / "task").read_bytes())
        process: Any = multiprocessing.current_process()
        process._inheriting = True  # so that a script without a main guard raises, and ends
        multiprocessing.spawn.prepare(start)
        del process._inheriting
        func, args = pickle.loads(call)
        (folder / f"{rank}.result").write_bytes(pickle.dumps(func(*args)))
    except Exception:
        (folder / f"{rank}.error").write_text(traceback.format_exc(), "utf-8")
        raise
