"""The communication calls under their other signatures. `use_calc_stream` is a hint for GPUs."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.distributed.communication import batch_isend_irecv as _pairs
from paddle.distributed.communication import collectives as _all
from paddle.distributed.communication._calls import ReduceOp, Task
from paddle.distributed.communication.collectives import Parts
from paddle.distributed.communication.group import Group

__all__ = [
    "all_gather",
    "all_reduce",
    "alltoall",
    "alltoall_single",
    "broadcast",
    "gather",
    "recv",
    "reduce",
    "reduce_scatter",
    "scatter",
    "send",
]


def all_reduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.all_reduce`."""
    return _all.all_reduce(tensor, op, group, sync_op)


def reduce(
    tensor: Tensor,
    dst: int = 0,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.reduce`."""
    return _all.reduce(tensor, dst, op, group, sync_op)


def broadcast(
    tensor: Tensor,
    src: int,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.broadcast`."""
    return _all.broadcast(tensor, src, group, sync_op)


def all_gather(
    tensor_or_tensor_list: Parts,
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.all_gather`.

    All ranks pass tensors of one shape and dtype.

    Args:
        group: The ranks that take part. By default all do.
        sync_op: False returns at once, with a task to `wait` for.

    >>> _ = paddle.distributed.stream.all_gather(parts := [], paddle.to_tensor([1, 2]))
    >>> [part.tolist() for part in parts]  # one for each rank
    [[1, 2]]
    """
    return _all.all_gather(tensor_or_tensor_list, tensor, group, sync_op)


def gather(
    tensor: Tensor,
    gather_list: Parts | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.gather`."""
    return _all.gather(tensor, gather_list, dst, group, sync_op)


def scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Parts | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.scatter`."""
    return _all.scatter(tensor, tensor_or_tensor_list, src, group, sync_op)


def reduce_scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Parts,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.reduce_scatter`."""
    return _all.reduce_scatter(tensor, tensor_or_tensor_list, op, group, sync_op)


def alltoall(
    out_tensor_or_tensor_list: Parts,
    in_tensor_or_tensor_list: Parts,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.alltoall`."""
    return _all.alltoall(out_tensor_or_tensor_list, in_tensor_or_tensor_list, group, sync_op)


def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    out_split_sizes: list[int] | None = None,
    in_split_sizes: list[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.alltoall_single`.

    Rank i gets the i-th part of axis 0 from every rank.

    Args:
        group: The ranks that take part. By default all do.
        sync_op: False returns at once, with a task to `wait` for.

    >>> got = paddle.zeros([2])
    >>> _ = paddle.distributed.stream.alltoall_single(got, paddle.ones([2]))
    >>> got.tolist()
    [1.0, 1.0]
    """
    return _all.alltoall_single(
        out_tensor, in_tensor, in_split_sizes, out_split_sizes, group, sync_op
    )


def send(
    tensor: Tensor,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.send`."""
    return _pairs.send(tensor, dst, group, sync_op)


def recv(
    tensor: Tensor,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """See `paddle.distributed.recv`."""
    return _pairs.recv(tensor, src, group, sync_op)


_paths.complete(__name__)
