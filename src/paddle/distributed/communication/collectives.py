"""Calls that every rank of a group makes. `src` and `dst` are ranks of the job.

With ``sync_op=False`` a call runs in the background, until its task's `wait`. A group's calls
always happen in order. They record no gradients.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.collectives.tensors import elements
from oarlock.core.tensor import Tensor
from paddle.distributed.communication._calls import (
    Call,
    ReduceOp,
    Task,
    collective,
    joined,
    member,
    reduction,
    rows_like,
)
from paddle.distributed.communication.group import Group, _ranks_of

Parts = list[Tensor] | Tensor  # a tensor for each rank, or one that joins them along axis 0


@collective
def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Replace `tensor` by the reduction of all ranks' tensors."""
    call, how = Call(group, sync_op), reduction(op)
    return call.run(call.ranks.all_reduce, call.target(tensor, keep=True), how)


@collective
def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace `tensor` on rank `dst` by the reduction of all ranks' tensors."""
    call, how, root = Call(group, sync_op), reduction(op), member(dst, group)
    array = call.target(tensor, keep=True) if call.ranks.rank == root else call.source(tensor)
    return call.run(call.ranks.reduce, array, how, root)


@collective
def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Replace `tensor` by that of rank `src`."""
    call, root = Call(group, sync_op), member(src, group)
    array = call.source(tensor) if call.ranks.rank == root else call.target(tensor)
    return call.run(call.ranks.broadcast, array, root)


@collective
def all_gather(
    tensor_list: Parts, tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Fill `tensor_list`, which may start empty, with each rank's tensor.

    All ranks pass tensors of one shape and dtype.

    Args:
        group: The ranks that take part. By default all do.
        sync_op: False returns at once, with a task to `wait` for.

    >>> _ = paddle.distributed.all_gather(parts := [], paddle.to_tensor([1, 2]))
    >>> [part.tolist() for part in parts]  # one for each rank
    [[1, 2]]
    """
    call = Call(group, sync_op)
    array = call.source(tensor)
    return call.run(call.ranks.all_gather, array, call.target_rows(tensor_list, array))


@collective
def gather(
    tensor: Tensor,
    gather_list: Parts | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Fill `gather_list` on rank `dst` with each rank's tensor."""
    call, root = Call(group, sync_op), member(dst, group)
    array = call.source(tensor)
    rows = call.target_rows(gather_list, array) if call.ranks.rank == root else None
    return call.run(call.ranks.gather, array, rows, root)


@collective
def scatter(
    tensor: Tensor,
    tensor_list: Parts | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace `tensor` by this rank's item of the list that rank `src` has."""
    call, root, rows = Call(group, sync_op), member(src, group), None
    if call.ranks.rank == root:
        rows = rows_like(tensor_list, call.ranks.size, elements(tensor))
    return call.run(call.ranks.scatter, rows, call.target(tensor), root)


@collective
def reduce_scatter(
    tensor: Tensor,
    tensor_list: Parts,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace `tensor` by the reduction of this rank's item in all ranks' lists."""
    call, how = Call(group, sync_op), reduction(op)
    rows = rows_like(tensor_list, call.ranks.size, elements(tensor))
    result = call.target(tensor).reshape(-1)
    return call.run(lambda: np.copyto(result, call.ranks.reduce_scatter(rows, how)))


@collective
def alltoall(
    out_tensor_list: Parts, in_tensor_list: Parts, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Send item i of `in_tensor_list` to rank i, and put what that sends in item i of the other."""
    call = Call(group, sync_op)
    sent, counts = joined(in_tensor_list, call.ranks.size)
    shapes = [] if isinstance(in_tensor_list, Tensor) else [x._shape for x in in_tensor_list]
    got, room = call.targets(out_tensor_list, shapes, sent.dtype)
    return call.run(call.ranks.all_to_all, sent, counts, got, room)


def _counts(x: Tensor, rows: Sequence[int] | None, ranks: int) -> list[int]:
    shape = elements(x).shape or (1,)
    rows = [int(n) for n in rows] if rows is not None and len(rows) else [shape[0] // ranks] * ranks
    if len(rows) != ranks or sum(rows) != shape[0] or min(rows) < 0:
        raise ValueError(f"shape {list(shape)} does not split into {rows} rows for {ranks} ranks.")
    return [n * math.prod(shape[1:]) for n in rows]


@collective
def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """`alltoall` of runs of rows, which are equal unless their lengths are given."""
    call = Call(group, sync_op)
    counts = _counts(in_tensor, in_split_sizes, call.ranks.size)
    room = _counts(out_tensor, out_split_sizes, call.ranks.size)
    if in_tensor.dtype is not out_tensor.dtype:
        raise ValueError(f"the dtypes must match, got {in_tensor.dtype} and {out_tensor.dtype}.")
    sent = call.source(in_tensor)
    return call.run(call.ranks.all_to_all, sent, counts, call.target(out_tensor), room)


@collective
def barrier(group: Group | None = None) -> None:
    """Wait until every rank of the group is here."""
    _ranks_of(group).drain().barrier()


@collective
def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Wait for the group's collective calls in the background."""
    _ranks_of(group).drain()


@collective
def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Fill `object_list` with each rank's object, which must be picklable."""
    found = _ranks_of(group).drain().all_gather_object(obj)
    placeholders = len(object_list) == len(found) and all(item is None for item in object_list)
    object_list[0 if placeholders else len(object_list) :] = found


@collective
def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Replace the items of `object_list` by those of rank `src`."""
    object_list[:] = _ranks_of(group).drain().broadcast_object(object_list, member(src, group))


@collective
def scatter_object_list(
    out_object_list: list[Any],
    in_object_list: Sequence[Any] | None = None,
    src: int = 0,
    group: Group | None = None,
) -> None:
    """Make `out_object_list` hold just this rank's item of the list that rank `src` has."""
    ranks, root = _ranks_of(group), member(src, group)
    if ranks.rank == root and (count := len(in_object_list or ())) != ranks.size:
        raise ValueError(f"expected an object for each of {ranks.size} ranks, got {count}.")
    out_object_list[:] = [ranks.drain().scatter_object(in_object_list, root)]
