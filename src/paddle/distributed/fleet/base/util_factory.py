"""Collectives on plain numbers, and sharing out files: what `fleet.util` offers."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.tensor import Array
from paddle.distributed.communication.collectives import barrier
from paddle.distributed.communication.group import _ranks_of, get_rank, get_world_size


class UtilBase:
    """All ranks are workers, so `comm_world` changes nothing."""

    def barrier(self, comm_world: str = "worker") -> None:
        barrier()

    def all_gather(self, input: Any, comm_world: str = "worker") -> list[Any]:
        """Each rank's value."""
        return _ranks_of(None).drain().all_gather_object(input, "fleet.util")

    def all_reduce(self, input: Any, mode: str = "sum", comm_world: str = "worker") -> Array:
        """The ``"sum"``, ``"min"`` or ``"max"`` of the ranks' numbers."""
        if mode not in ("sum", "min", "max"):
            raise ValueError(f"all_reduce: mode must be 'sum', 'min' or 'max', got {mode!r}.")
        return getattr(np, mode)(self.all_gather(np.asarray(input)), axis=0)

    def get_file_shard(self, files: list[str]) -> list[str]:
        """This rank's run of the files. The first ranks get one more, if need be."""
        if not isinstance(files, list):
            raise TypeError(f"get_file_shard: expected a list of files, got {files!r}.")
        return [files[at] for at in np.array_split(range(len(files)), get_world_size())[get_rank()]]

    def print_on_rank(self, message: str, rank_id: int) -> None:
        if get_rank() == rank_id:
            print(message)
