"""Joining the job, and leaving it so that no other rank is left waiting."""

from __future__ import annotations

import atexit
import functools
import math
import os
import sys
import time
import traceback
from typing import Any

from oarlock.collectives import communicator, placement, watchdog
from oarlock.collectives.communicator import LEAVING, Communicator, mpi, poll


@functools.cache
def join() -> Communicator:
    """Start MPI, and return all ranks. From now on, a failure here ends the whole job."""
    place = placement.current()
    if placement.started() is None:
        raise RuntimeError(
            f"PADDLE_TRAINERS_NUM is {place.size}, but MPI did not start this process. Start it "
            "with `python -m paddle.distributed.launch`, mpiexec or srun."
        )
    patience = communicator.default_patience()
    # Gradients are reduced while backward runs, and a rank that waits must not take its core.
    os.environ.setdefault("OMPI_MCA_mpi_yield_when_idle", "1")
    world = mpi().COMM_WORLD
    if world.size != place.size:
        raise RuntimeError(
            f"the job has {place.size} processes, but {mpi().get_vendor()[0]} sees {world.size}. "
            "Use the mpiexec of that library, or set MPI4PY_LIBMPI to the library of your mpiexec."
        )
    sys.excepthook = functools.partial(_fail, sys.excepthook)
    atexit.register(_leave, os.getpid())
    machine = world.Split_type(mpi().COMM_TYPE_SHARED)
    placement.publish(place._replace(local_rank=machine.rank, local_size=machine.size))
    _share_cores(machine)
    machine.Free()
    watchdog.start(place.rank, _abort)
    return Communicator(world.Dup(), patience)


def _share_cores(machine: Any) -> None:
    """Take an equal share of the cores that this rank has in common with others."""
    from oarlock.cpu import threads
    from oarlock.cpu.resources import default_threads

    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
    rivals = sum(bool(cores & theirs) for theirs in machine.allgather(cores))
    if "OMP_NUM_THREADS" not in os.environ:
        threads.set_count(default_threads() // rivals)
        os.environ["OMP_NUM_THREADS"] = str(threads.count())


def _abort(status: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    if os.getenv(placement.SUPERVISOR) == str(os.getppid()):
        os._exit(status)  # an abort would kill the supervisor before it has shown the cause
    time.sleep(0.5)  # for mpiexec to pass the output on
    mpi().COMM_WORLD.Abort(status)


def _fail(show: Any, kind: type[BaseException], *details: Any) -> None:
    try:
        sys.stderr.write(f"Rank {placement.current().rank} failed, so the job ends.\n")
        show(kind, *details)
    finally:
        _abort(130 if kind is KeyboardInterrupt else 1)


def _leave(process: int) -> None:
    """Wait for all ranks to end. If one waits for this rank instead, end the job."""
    if os.getpid() != process or mpi().Is_finalized():
        return
    try:
        waiting = [group.drain().announce(LEAVING) for group in communicator.live]

        def all_left() -> bool:
            for group in communicator.live:
                group.messages.answer()
            waiting[:] = [agreed for agreed in waiting if not agreed()]
            return not waiting

        poll(all_left, math.inf, LEAVING)
    except BaseException as error:
        traceback.print_exception(error, limit=0)
        _abort(1)
