"""Combining the rows of nodes, along edges or by segment. A group without members gives zeros."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor, as_ints, check_choice, public
from oarlock.ops.geometric import messages


def _reduction(reduce_op: str) -> str:
    check_choice("reduce_op", reduce_op, ("sum", "mean", "max", "min"))
    return reduce_op.upper()


def _operation(message_op: str, y: Tensor) -> tuple[str, Tensor]:
    """The native ops only add and multiply."""
    check_choice("message_op", message_op, ("add", "sub", "mul", "div"))
    if message_op in ("sub", "div"):
        y = -y if message_op == "sub" else 1.0 / (y + 1e-12)  # Paddle's guard against 0
    return "ADD" if message_op in ("add", "sub") else "MUL", y


def _columns(x: Tensor) -> Tensor:
    return ops.unsqueeze(x, 1) if x.ndim == 1 else x


def _size(out_size: Any) -> Any:
    return [0] if out_size is None else as_ints(out_size, "out_size")


@public()
def send_u_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Send the row ``x[src_index[i]]`` to node ``dst_index[i]``, and reduce what each receives.

    `reduce_op` is "sum", "mean", "max" or "min". The result has `out_size` rows if that is above 0,
    and otherwise as many as `x`.

    >>> x = paddle.to_tensor([[1.0], [2.0], [4.0]])
    >>> send_u_recv(x, paddle.to_tensor([0, 2, 1]), paddle.to_tensor([1, 1, 0])).tolist()
    [[2.0], [5.0], [0.0]]
    """
    how = _reduction(reduce_op)
    return messages.send_u_recv_native(x, src_index, dst_index, how, _size(out_size))


@public()
def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`send_u_recv`, with each message first combined with its edge's row of `y`.

    `message_op` is "add", "sub", "mul" or "div". The rows broadcast, and have at least one axis.
    """
    (operation, y), how = _operation(message_op, _columns(y)), _reduction(reduce_op)
    return messages.send_ue_recv_native(
        _columns(x), y, src_index, dst_index, operation, how, _size(out_size)
    )


@public()
def send_uv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    name: str | None = None,
) -> Tensor:
    """Return a row for each edge: ``x[src_index]`` and ``y[dst_index]`` under `message_op`."""
    operation, y = _operation(message_op, _columns(y))
    return messages.send_uv_native(_columns(x), y, src_index, dst_index, operation)


@public()
def segment_sum(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return in row i the sum of the rows of `data` whose id is i. The ids must be sorted.

    >>> segment_sum(paddle.to_tensor([1.0, 2.0, 4.0]), paddle.to_tensor([0, 0, 2])).tolist()
    [3.0, 0.0, 4.0]
    """
    return messages.segment_pool_native(data, segment_ids, "SUM")


@public()
def segment_mean(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return in row i the mean of the rows of `data` whose id is i. The ids must be sorted."""
    return messages.segment_pool_native(data, segment_ids, "MEAN")


@public()
def segment_min(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return in row i the minimum of the rows of `data` whose id is i. The ids must be sorted."""
    return messages.segment_pool_native(data, segment_ids, "MIN")


@public()
def segment_max(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return in row i the maximum of the rows of `data` whose id is i. The ids must be sorted."""
    return messages.segment_pool_native(data, segment_ids, "MAX")
