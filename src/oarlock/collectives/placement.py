"""Where this process stands in its job, as the program that started it says."""

from __future__ import annotations

import os
from typing import NamedTuple


class Placement(NamedTuple):
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1


# The variables for each field: Open MPI's, those of MPICH and Intel MPI, and those of srun.
# The first row whose size is set counts. srun may set PMI's rank too, without the local one.
STARTERS = [
    [f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_NTASKS_PER_NODE"],
]
PADDLE = ["PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_LOCAL_RANK", "PADDLE_LOCAL_SIZE"]
SUPERVISOR = "OARLOCK_SUPERVISOR"  # the id of the process that watches this rank, if one does


def _read(names: list[str]) -> Placement:
    return Placement(*(int(os.getenv(name, value)) for name, value in zip(names, Placement())))


def started() -> Placement | None:
    """The placement that mpiexec or srun gave this process, if one of them started it."""
    found = [_read(names) for names in STARTERS if names[1] in os.environ]
    same = [place for place in found if place[:2] == found[0][:2]]
    return max(same, key=lambda place: place[2:], default=None)


def current() -> Placement:
    """That placement, or else what Paddle's own variables say."""
    return started() or _read(PADDLE)


def publish(place: Placement) -> None:
    """Set Paddle's variables, for scripts that read them."""
    names = [*PADDLE, "PADDLE_GLOBAL_RANK", "PADDLE_GLOBAL_SIZE", "PADDLE_RANK_IN_NODE"]
    os.environ.update(zip(names, map(str, (*place, *place[:3]))))
