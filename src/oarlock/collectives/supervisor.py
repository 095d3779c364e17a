"""What mpiexec starts for each rank: it runs the program, keeps its log and says how it died."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, BinaryIO

from oarlock.collectives import placement

WINDING_UP = 5  # seconds that MPI has to end a job of several machines, once a rank has failed


def _copy(source: Any, targets: list[BinaryIO]) -> None:
    while data := source.read1():
        for target in targets:
            with contextlib.suppress(OSError):  # a full disk must not block the rank
                target.write(data)
                target.flush()


def _watch(child: subprocess.Popen[bytes], owner: int) -> None:
    """Kill the rank once mpiexec or the owner has gone, since nobody else would."""
    parent, alone = os.getppid(), placement.current().size == 1  # then the parent is a shell
    with contextlib.suppress(ProcessLookupError):
        while alone or os.getppid() == parent:
            os.kill(owner or os.getpid(), 0)
            time.sleep(0.5)
    child.kill()


def _end_starter_soon(starter: int) -> None:
    """mpiexec and its daemons wait for each other without end if a link is down."""
    deadline = time.monotonic() + WINDING_UP
    if os.getppid() != starter or os.fork():  # if it has gone, the parent is none of ours
        return
    os.setsid()
    os.closerange(0, 1024)
    with contextlib.suppress(OSError):  # it has ended
        while time.monotonic() < deadline:
            os.kill(starter, 0)
            time.sleep(0.1)
        lists = Path(f"/proc/{starter}/task").glob("*/children")  # on Linux; they include ssh
        for process in [starter, *(int(n) for file in lists for n in file.read_text().split())]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    os._exit(0)


def _set_variables(place: placement.Placement) -> None:
    placement.publish(place)
    if endpoints := os.getenv("PADDLE_TRAINER_ENDPOINTS"):
        os.environ["PADDLE_CURRENT_ENDPOINT"] = endpoints.split(",")[place.rank]
    if devices := os.getenv("PADDLE_DEVICES"):
        os.environ["FLAGS_selected_gpus"] = devices.split(",")[place.local_rank]  # noqa: SIM112
    os.environ.update({"PYTHONUNBUFFERED": "1", placement.SUPERVISOR: str(os.getpid())})
    if "OMP_NUM_THREADS" not in os.environ:  # BLAS reads its share of the cores on import
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        os.environ.setdefault("OPENBLAS_NUM_THREADS", str(max(cores // place.local_size, 1)))


def supervise(program: list[str], log_dir: str, owner: int) -> int:
    """Errors of all ranks are shown. With logs, other output is shown only for the first rank."""
    starter = os.getppid()
    _set_variables(place := placement.current())
    logs: list[BinaryIO] = []
    if log_dir:
        os.makedirs(log_dir, exist_ok=True)
        logs.append(open(os.path.join(log_dir, f"workerlog.{place.rank}"), "ab"))  # noqa: SIM115
    out = logs + [sys.stdout.buffer] * (place.rank == 0 or not logs)
    errors = [*logs, sys.stderr.buffer]
    pipe = subprocess.PIPE
    # MPICH talks to its ranks through a descriptor that they inherit.
    child = subprocess.Popen(program, stdout=pipe, stderr=pipe, close_fds=False)
    signalled: list[int] = []

    def stop(number: int, frame: Any) -> None:
        signalled.append(number)
        if place.size == 1 and number == signal.SIGTERM:  # mpiexec signals the whole process group
            child.terminate()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    copiers = [
        threading.Thread(target=_copy, args=pair, daemon=True)
        for pair in ((child.stdout, out), (child.stderr, errors))
    ]
    for thread in copiers:
        thread.start()
    if is_posix := os.name == "posix":  # on Windows, signal 0 is Ctrl-C
        threading.Thread(target=_watch, args=(child, owner), daemon=True).start()
    status = child.wait()
    stopped = bool(signalled)
    if status and place.size > 1 and is_posix and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGTERM)  # what the rank left, such as a DataLoader's workers
    for thread in copiers:
        thread.join(1)
    if status and not stopped:
        how = f"exited with status {status}"
        if status < 0:
            how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        for target in errors:
            with contextlib.suppress(OSError):
                target.write(f"Rank {place.rank} {how}.\n".encode())
                target.flush()
    if status and place.size > place.local_size and is_posix:
        _end_starter_soon(starter)
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    os._exit(supervise(*json.loads(bytes.fromhex(sys.argv[1]))))  # a copier may hold a stream
