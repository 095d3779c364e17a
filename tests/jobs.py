"""Starting jobs of several ranks. They talk over shared memory and the loopback address."""

import contextlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

RANKS = Path(__file__).parent / "ranks"
HAS_MPI = bool(shutil.which("mpiexec") and importlib.util.find_spec("mpi4py"))
needs_mpi = pytest.mark.skipif(
    not HAS_MPI and "OARLOCK_TEST_MPI" not in os.environ,  # CI sets it, so that they cannot skip
    reason="needs mpiexec and mpi4py: see docs/distributed.md",
)


def launcher(ranks, *words):
    module = [sys.executable, "-m", "paddle.distributed.launch"]
    return [*module, f"--nproc_per_node={ranks}", "--master=127.0.0.1:6070", *map(str, words)]


def survivors(folder):
    """The processes that still run in this folder, where the system lists them."""
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if link.readlink() == folder.resolve():
                yield int(link.parent.name)


def wait_until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.05)


def run(folder, command, meanwhile=None, **env):
    """The status and output of a command, of which no process may be left."""
    env = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"} | env
    with open(folder / "output", "w+") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        job = subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams)
        try:
            if meanwhile:
                meanwhile(job)
            status = job.wait(240)
            wait_until(lambda: not list(survivors(folder)), 15, "a process outlived the job")
        finally:
            job.kill()
            for process in survivors(folder):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
        log.seek(0)
        return status, log.read()


def passes(folder, command, ranks, **env):
    """Run a script of `tests/ranks`, each of whose ranks must get to its end."""
    for mark in folder.glob("*.done"):
        mark.unlink()
    status, output = run(folder, command, **env)
    assert status == 0, output[-6000:]
    assert len(list(folder.glob("*.done"))) == ranks, output[-6000:]
    return output
