"""Groups of ranks. A single process is a group of one, and needs no MPI."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Iterable
from typing import Any

from oarlock.collectives import job, placement
from oarlock.collectives.communicator import Communicator
from paddle import _paths

BACKENDS = (None, "auto", "gloo", "mpi", "nccl")  # hints: MPI serves them all


class Group:
    """Some of the job's ranks, in order. `rank` is this process's position there, or -1."""

    backend = "MPI"
    process_group: Communicator | None

    def __init__(
        self,
        rank_in_group: int,
        id: int,
        ranks: list[int],
        pg: Communicator | None = None,
        name: str | None = None,
    ) -> None:
        if pg is None and rank_in_group == 0 and len(ranks) == 1:  # libraries make these by hand
            pg = _Registry.alone.process_group
        self.rank, self.id, self.ranks, self.process_group = rank_in_group, id, ranks, pg
        self.nranks = self.world_size = len(ranks) if rank_in_group >= 0 else -1
        self.name = name or f"_default_pg{id or ''}"

    def is_member(self) -> bool:
        """Whether this process is in the group."""
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        """The position in the group of a rank of the job, or -1."""
        return self.ranks.index(rank) if rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        """The job's rank at a position in the group, or -1."""
        return self.ranks[rank] if 0 <= rank < len(self.ranks) else -1

    def __deepcopy__(self, memo: Any) -> Group:
        return self

    def __repr__(self) -> str:
        return f"Group(rank={self.rank}, id={self.id}, ranks={self.ranks})"


class _Registry:
    groups: dict[int, Group] = {}
    made = 0
    alone = Group(0, 0, [0], Communicator())
    data_group: Group | None = None  # the ranks whose batches differ, if `fleet` has set that


def init_parallel_env(nccl_config: Any = None) -> Group:
    """Join the job's other processes, if there are any, and return the group of all."""
    place = placement.current()
    if place.size > 1 and 0 not in _Registry.groups:
        _Registry.groups[0] = Group(place.rank, 0, list(range(place.size)), job.join())
    return _get_global_group()


def is_initialized() -> bool:
    """Whether `init_parallel_env` has joined other processes."""
    return 0 in _Registry.groups


def is_available() -> bool:
    """True. Several processes also need MPI, and say what to install if it is missing."""
    return True


def _get_global_group() -> Group:
    if is_initialized():
        return _Registry.groups[0]
    if placement.current().size > 1:
        raise RuntimeError("this rank has not joined its job. Call init_parallel_env() first.")
    return _Registry.alone


def _ranks_of(group: Group | None) -> Communicator:
    group = _get_global_group() if group is None else group
    if group.process_group is None:
        raise RuntimeError(f"rank {get_rank()} is not in {group}, or that has been destroyed.")
    return group.process_group


def _data_ranks() -> Communicator:
    return _ranks_of(_Registry.data_group if is_initialized() else _Registry.alone)


def get_rank(group: Group | None = None) -> int:
    """This process's position in the group, or -1. By default, its rank in the job.

    Args:
        group: The ranks that take part. By default all do.

    >>> paddle.distributed.get_rank()
    0
    """
    return placement.current().rank if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    """The number of processes in the group, or by default in the job.

    Args:
        group: The ranks that take part. By default all do.

    >>> paddle.distributed.get_world_size()
    1
    """
    return placement.current().size if group is None else group.nranks


def new_group(
    ranks: Iterable[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta | None = None,
    nccl_comm_init_option: int = 0,
    nccl_config: Any = None,
) -> Group:
    """Make a group of these ranks. A call on it fails after `timeout`, or else the job's."""
    world = _get_global_group()
    members = sorted(map(operator.index, world.ranks if ranks is None else ranks))
    if not members or len(set(members) & set(world.ranks)) < len(members):
        raise ValueError(
            f"new_group: expected distinct ranks from 0 to {world.nranks - 1}, got {members}."
        )
    if backend not in BACKENDS:
        raise ValueError(f"new_group: backend must be one of {BACKENDS}, got {backend!r}.")
    number = _Registry.made = _Registry.made + 1
    group = Group(-1, number, members)
    if world.rank in members:
        own = _ranks_of(world).subgroup(members, timeout.total_seconds() if timeout else None)
        group = Group(own.rank, number, members, own)
    return _Registry.groups.setdefault(number, group)


def get_group(id: int = 0) -> Group | None:
    """The group with this id, if there is one. The group of all ranks has 0."""
    return _Registry.groups.get(id)


def get_backend(group: Group | None = None) -> str:
    """Return ``"MPI"``."""
    return (group or _get_global_group()).backend


def destroy_process_group(group: Group | None = None) -> None:
    """Finish the calls of a group and forget it. By default, do that to all."""
    whole = group is None or group.id == 0
    for each in [g for g in _Registry.groups.values() if whole or g is group]:
        if each.process_group is not None:
            each.process_group.drain()
        _Registry.groups.pop(each.id).process_group = None
    if whole:
        _Registry.data_group = None


def _alone() -> Group:
    """The group of just this rank."""
    return Group(0, -1, [get_rank()], _Registry.alone.process_group, "_alone")


_paths.complete(__name__)
