"""Calls between two ranks. Messages from one rank to another arrive in order."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.collectives import communicator
from oarlock.core.tensor import Tensor, wrap
from paddle.distributed.communication._calls import Call, Task, collective, member
from paddle.distributed.communication.group import Group, _get_global_group


def _task(call: Call, test: Callable[[], bool], what: str) -> Task:
    def done() -> bool:
        if test in communicator.transfers and test():
            communicator.transfers.remove(test)
            call.finish()
        return test not in communicator.transfers

    communicator.transfers.add(test)  # MPI still uses the buffer if the program drops the task
    task = Task(lambda: communicator.poll(done, call.ranks.patience, what), done)
    if call.sync:
        task.wait()
    return task


def _peer(call: Call, rank: int, group: Group | None) -> int:
    peer = member(rank, group)
    if call.ranks.size == 1 or (call.sync and peer == call.ranks.rank):
        raise ValueError(f"rank {rank} would wait for itself. Name another rank.")
    return peer


@collective
def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Send `tensor` to rank `dst`."""
    call = Call(group, sync_op)
    test = call.ranks.send(call.source(tensor), _peer(call, dst, group))
    return _task(call, test, f"send to rank {dst}")


@collective
def recv(
    tensor: Tensor, src: int | None = 0, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Fill `tensor` with what rank `src` sends, or with None any rank."""
    call = Call(group, sync_op)
    peer = None if src is None and call.ranks.size > 1 else _peer(call, src or 0, group)
    return _task(call, call.ranks.receive(call.target(tensor), peer), f"recv from rank {src}")


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    """Start a `send`, and return its task."""
    return send(tensor, dst, group, sync_op=False)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    """Start a `recv`, and return its task."""
    return recv(tensor, src, group, sync_op=False)


@dataclass
class P2POp:
    """An `isend` or `irecv` for `batch_isend_irecv` to start."""

    op: Callable[..., Task]
    tensor: Tensor
    peer: int
    group: Group | None = None

    def __post_init__(self) -> None:
        if self.op not in (isend, irecv):
            raise RuntimeError(f"P2POp: op must be isend or irecv, got {self.op!r}.")


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    """Start all the calls, and return their tasks."""
    return [call.op(call.tensor, call.peer, call.group) for call in p2p_op_list]


def _chosen(rank: int | None, position: int | None, group: Group | None) -> int:
    if rank is not None and position is not None:
        raise ValueError("name the other rank in the job or in the group, but not both.")
    return rank or 0 if position is None else (group or _get_global_group()).ranks[position]


@collective
def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group | None = None,
    dst_in_group: int | None = None,
) -> None:
    """Send picklable objects to another rank."""
    data = np.frombuffer(pickle.dumps(list(object_list)), np.uint8)
    for array in (np.array([data.size], np.int64), data):
        send(wrap(array), _chosen(dst, dst_in_group, group), group)


@collective
def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group | None = None,
    src_in_group: int | None = None,
) -> None:
    """Replace the items of `object_list` by those that another rank sends."""
    call = Call(group, sync=True)
    peer = _peer(call, _chosen(src, src_in_group, group), group)

    def receive(count: int, dtype: Any) -> Any:
        _task(call, call.ranks.receive(array := np.empty(count, dtype), peer), "recv_object_list")
        return array

    object_list[:] = pickle.loads(receive(receive(1, np.int64)[0], np.uint8))
