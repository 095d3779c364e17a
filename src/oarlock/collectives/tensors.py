"""Tensors as the contiguous arrays that a communicator reads and fills."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.collectives.communicator import Communicator
from oarlock.core.errors import ArgumentTypeError
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, array_of, wrap
from oarlock.ops.define.writes import write

BATCH_BYTES = 2**26  # of small tensors that travel together


def elements(x: Tensor) -> Array:
    if not isinstance(x, Tensor):
        raise ArgumentTypeError(f"expected a Tensor, got {type(x).__name__}. Use paddle.to_tensor.")
    return array_of(x)


def overwrite(x: Tensor, array: Array) -> None:
    """Give `x` these elements, which nothing else may keep."""
    with scoped(grad_enabled=False):
        write(x, wrap(array.reshape(x._shape)), fresh=True)


def batches(tensors: Sequence[Tensor]) -> list[list[Tensor]]:
    """The tensors in lists of one dtype and a moderate size."""
    found: list[list[Tensor]] = []
    room = 0
    for x in sorted(tensors, key=lambda x: x.dtype.value):
        size = array_of(x).nbytes
        if not found or size > room or x.dtype is not found[-1][0].dtype:
            found.append([])
            room = BATCH_BYTES
        found[-1].append(x)
        room -= size
    return found


def broadcast_all(ranks: Communicator, tensors: Sequence[Tensor], root: int) -> None:
    """Give every rank the root's elements of these tensors, in few messages."""
    for batch in batches(tensors) if ranks.size > 1 else ():
        arrays = [array_of(x) for x in batch]
        if ranks.rank == root:
            ranks.drain().broadcast(np.concatenate(arrays, axis=None), root)
            continue
        ends = np.cumsum([array.size for array in arrays])
        ranks.drain().broadcast(flat := np.empty(ends[-1], arrays[0].dtype), root)
        for x, part in zip(batch, np.split(flat, ends[:-1])):
            overwrite(x, part.copy())
