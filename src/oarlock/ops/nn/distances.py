"""How far apart vectors are, and the losses that pull them together or apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.ir.sizes import broadcast_shapes, shapes_differ
from oarlock.ops.define import Tensor, public
from oarlock.ops.define.checks import require_op
from oarlock.ops.linalg.norms import vector_norm
from oarlock.ops.nn.activation import relu_op
from oarlock.ops.nn.losses import in_float32, reduced
from oarlock.ops.nn.softmax import log_softmax
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.reshape import with_shape


@public(aliases={"eps": "epsilon", "x1": "x", "x2": "y"})
def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-06,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the p-norm of ``x - y + epsilon`` over the last axis."""
    return vector_norm(x - y + epsilon, p, -1, keepdim)


@public()
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """Return the cosine of the angle along `axis`. The lengths' product counts as `eps` or more."""

    def cosine(a: Tensor, b: Tensor) -> Tensor:
        a, b = broadcast(a, shape), broadcast(b, shape)
        lengths = ops.sum(a * a, axis) * ops.sum(b * b, axis)
        return ops.sum(a * b, axis) / ops.sqrt(ops.clip(lengths, eps * eps))

    shape = broadcast_shapes(x1._shape, x2._shape)
    return in_float32(cosine, x1, x2)


@public(aliases={"target": "label"})
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """``1 - cos`` for rows labelled 1, and ``max(cos - margin, 0)`` for those labelled -1.

    The inputs are [N, D], and the label [N].

    Args:
        margin: The cosine below which an unlike pair costs nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> a = paddle.to_tensor([[1.0, 0.0]])
    >>> b = paddle.to_tensor([[1.0, 1.0]])
    >>> label = paddle.to_tensor([1])
    >>> round(paddle.nn.functional.cosine_embedding_loss(a, b, label).item(), 3)
    0.293
    """
    if label.ndim > 1 or input1.ndim > 2 or shapes_differ(input1._shape, input2._shape):
        shapes = [list(x._shape) for x in (input1, input2, label)]
        raise ValueError(f"expected two inputs of [N, D] or [D], and labels of [N], got {shapes}.")

    def loss(a: Tensor, b: Tensor) -> Tensor:
        lengths = (ops.sum(a * a, -1) + 1e-11) * (ops.sum(b * b, -1) + 1e-11)
        cos = ops.sum(a * b, -1) / ops.sqrt(lengths)
        apart = ops.where(label == -1, relu_op(cos - margin), 0)
        return reduced(ops.where(label == 1, 1 - cos, apart), reduction)

    return in_float32(loss, input1, input2)


def _triplets(
    distance: Callable[[Tensor, Tensor], Tensor], xs: Any, margin: float, swap: bool, reduction: str
) -> Tensor:
    anchor, positive, negative = xs
    if margin < 0:
        raise ValueError(f"margin cannot be negative, got {margin}.")
    if any(shapes_differ(anchor._shape, x._shape) for x in xs):
        raise ValueError(f"the inputs must have one shape, got {[list(x._shape) for x in xs]}.")
    near, far = distance(anchor, positive), distance(anchor, negative)
    far = ops.minimum(far, distance(positive, negative)) if swap else far
    return reduced(relu_op(near - far + margin), reduction)


@public(aliases={"anchor": "input", "eps": "epsilon"})
def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Ask that `positive` be nearer to `input` than `negative` is, by `margin` in the p-norm.

    All three are [N, D].

    Args:
        margin: The gap beyond which a pair costs nothing.
        p: The power of the norm.
        epsilon: Added to each difference, as in `pairwise_distance`.
        swap: Use the negative's distance to the positive where that is smaller.
        reduction: "mean", "sum", or "none" for each loss.

    >>> anchor = paddle.zeros([1, 2])
    >>> positive, negative = paddle.to_tensor([[0.0, 1.0]]), paddle.to_tensor([[1.5, 0.0]])
    >>> round(paddle.nn.functional.triplet_margin_loss(anchor, positive, negative).item(), 3)
    0.5
    """

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return pairwise_distance(x, y, p, epsilon)

    return _triplets(distance, (input, positive, negative), margin, swap, reduction)


@public(aliases={"anchor": "input"})
def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`triplet_margin_loss` with a distance of one's own.

    All three are [N, D].

    Args:
        distance_function: Maps two batches to their distances. By default it is Euclidean.
        margin: The gap beyond which a pair costs nothing.
        swap: Use the negative's distance to the positive where that is smaller.
        reduction: "mean", "sum", or "none" for each loss.

    >>> anchor = paddle.zeros([1, 2])
    >>> positive, negative = paddle.to_tensor([[0.0, 1.0]]), paddle.to_tensor([[1.5, 0.0]])
    >>> loss = paddle.nn.functional.triplet_margin_with_distance_loss(anchor, positive, negative)
    >>> round(loss.item(), 3)
    0.5
    """

    def distance(x: Tensor, y: Tensor) -> Tensor:
        found = (pairwise_distance if distance_function is None else distance_function)(x, y)
        return require_op(found, ~(found < 0), message="distance_function gave a negative value.")

    return _triplets(distance, (input, positive, negative), margin, swap, reduction)


@public()
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Cross entropy of each anchor's products with all positives, plus a penalty on lengths.

    `anchor` and `positive` are [N, D], and `labels` is [N].

    >>> x, labels = paddle.eye(2), paddle.to_tensor([0.0, 1.0])
    >>> round(paddle.nn.functional.npair_loss(x, x, labels).item(), 3)
    0.314
    """
    if anchor.ndim != 2 or shapes_differ(anchor._shape, positive._shape):
        raise ValueError(
            f"expected two matrices of one shape, got {list(anchor._shape)} and "
            f"{list(positive._shape)}."
        )
    labels = with_shape(labels, anchor._shape[:1])
    same = ops.cast(ops.unsqueeze(labels, 1) == labels, anchor.dtype)
    wanted = same / ops.sum(same, 1, keepdim=True)
    scores = log_softmax(ops.matmul(anchor, positive, transpose_y=True))
    penalty = ops.mean(ops.sum(anchor * anchor + positive * positive, 1)) * (0.25 * l2_reg)
    return penalty - ops.mean(ops.sum(wanted * scores, 1))
