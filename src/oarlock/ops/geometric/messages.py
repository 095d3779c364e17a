"""Combining rows by the node that each is sent to. A node that gets none has zeros."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import (
    IntArray,
    Size,
    Spec,
    Tensor,
    as_int,
    as_ints,
    check_choice,
    composite,
    native,
    saves,
    violated,
)
from oarlock.ops.define.checks import checked_ids_op, require_op
from oarlock.ops.index.scatter import put_elements
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import with_shape

ENDS = {"src_index": "Src_index", "dst_index": "Dst_index"}


def _nodes(index: Tensor, count: Size) -> Tensor:
    return checked_ids_op(ops.flatten(index), count=count, what="node's index")


def _rows(x: Tensor, index: Tensor) -> Tensor:
    if not x.ndim:
        raise ValueError("expected a row for each node, got a tensor of no axes.")
    return ops.gather(x, _nodes(index, x._shape[0]))


def _check_edges(first: Tensor, second: Tensor) -> None:
    if not (first.ndim and second.ndim) or violated(first._shape[0] != second._shape[0]):
        raise ValueError(
            f"expected a row for each edge in both of {list(first._shape)} and "
            f"{list(second._shape)}."
        )


def _messages(x: Tensor, y: Tensor, how: str) -> Tensor:
    """The rows of the two broadcast against each other."""
    check_choice("message_op", how, ("ADD", "MUL"))
    _check_edges(x, y)
    rank = max(x.ndim, y.ndim)
    x, y = (with_shape(z, (z._shape[0], *[1] * (rank - z.ndim), *z._shape[1:])) for z in (x, y))
    return x + y if how == "ADD" else x * y


@composite(widens=False)
def extreme_received_op(rows: Tensor, index: Tensor, empty: Tensor, *, how: str) -> Tensor:
    places = broadcast(with_shape(index, (rows._shape[0], *[1] * (rows.ndim - 1))), rows._shape)
    return put_elements(empty, places, rows, 0, how, False)


@extreme_received_op.gradient
@saves("out", "rows", "index")
def _extreme_gradient(
    grad: Tensor, out: Tensor, rows: Tensor, index: Tensor, empty: Spec, *, how: str
) -> tuple[Tensor, None, None]:
    """Each of equal winners gets the whole gradient, as in `max`."""
    return ops.where(rows == ops.gather(out, index), ops.gather(grad, index), 0), None, None


def _received(rows: Tensor, index: Tensor, count: Size, how: str) -> Tensor:
    check_choice("the reduction", how, ("SUM", "MEAN", "MAX", "MIN"))
    _check_edges(rows, index := _nodes(index, count))
    empty, ones = ops.zeros([count, *rows._shape[1:]], rows.dtype), [1] * (rows.ndim - 1)
    if how in ("MAX", "MIN"):
        return extreme_received_op(rows, index, empty, how=f"a{how.lower()}")
    total = ops.index_add(empty, index, 0, rows)
    if how == "SUM":
        return total
    arrivals = ops.index_add(ops.zeros([count], dtypes.int64), index, 0, ops.ones_like(index))
    arrivals = with_shape(ops.maximum(arrivals, 1), (count, *ones))
    if rows.dtype.is_inexact:
        return total / arrivals
    return ops.cast(ops.sign(total) * (ops.abs(total) // arrivals), rows.dtype)


def _receivers(x: Tensor, out_size: Any) -> Size:
    """As many as `x` has rows, unless `out_size` is above 0."""
    (size,) = as_ints(out_size, "out_size")
    if type(size) is int:
        return size if size > 0 else x._shape[0]
    return as_int(ops.where((given := ops.to_tensor(size)) > 0, given, x._shape[0]))


@native(spare=1)
def segment_pool_native(x: Tensor, segment_ids: Tensor, pooltype: str = "SUM") -> Tensor:
    ids = ops.flatten(segment_ids)
    ids = require_op(ids, ids[:-1] <= ids[1:], message="segment_ids must be sorted.")
    count = ops.max(ops.concat([ids + 1, ops.zeros([1], ids.dtype)]))
    return _received(x, ids, as_int(count), pooltype)


@native(legacy="graph_send_recv", slots=ENDS, tensors={"out_size": "Out_size"}, spare=1)
def send_u_recv_native(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "SUM",
    out_size: IntArray = (0,),
) -> Tensor:
    return _received(_rows(x, src_index), dst_index, _receivers(x, out_size), reduce_op)


@native(legacy="graph_send_ue_recv", slots=ENDS, tensors={"out_size": "Out_size"}, spare=1)
def send_ue_recv_native(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "ADD",
    reduce_op: str = "SUM",
    out_size: IntArray = (0,),
) -> Tensor:
    """`y` has a row for each edge."""
    messages = _messages(_rows(x, src_index), y, message_op)
    return _received(messages, dst_index, _receivers(x, out_size), reduce_op)


@native(legacy="graph_send_uv", slots={name: name for name in ("x", "y", *ENDS)}, results="out")
def send_uv_native(
    x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor, message_op: str = "ADD"
) -> Tensor:
    return _messages(_rows(x, src_index), _rows(y, dst_index), message_op)
