"""Cross entropy, with class numbers or distributions as labels."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    Shape,
    Tensor,
    as_axis,
    check_choice,
    elementwise,
    native,
    public,
    surely,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.define.promotion import Rule
from oarlock.ops.index.gather import gather_op, take_along_op
from oarlock.ops.math.reductions import reduced_shape
from oarlock.ops.nn.embedding import label_smooth_op
from oarlock.ops.nn.softmax import log_softmax_op
from oarlock.ops.shape.reshape import with_shape


@elementwise(REAL_FLOAT)
def log_probability_op(p: Tensor) -> Tensor:
    """Finite at 0, as in Paddle."""
    return ops.where(p == 0, -1e20, ops.log(ops.where(p == 0, 1, p)))


@elementwise(REAL_FLOAT)
def surprise_op(log_p: Tensor, label: Tensor) -> Tensor:
    """A class that is masked with -inf costs nothing if its label is 0."""
    return -label * ops.where((label == 0) & ops.isinf(log_p), 0, log_p)


@elementwise(Rule("f", conditions=1))
def kept_loss_op(kept: Tensor, log_p: Tensor) -> Tensor:
    return ops.where(kept, -log_p, 0)


def class_column(label: Tensor, scores: Shape, axis: int) -> Tensor:
    """Class numbers at the rank of their scores."""
    shape = (*scores[:axis], 1, *scores[axis + 1 :])
    wanted = shape if label.ndim == len(shape) else (*shape[:axis], *shape[axis + 1 :])
    if shapes_differ(label._shape, wanted):
        raise ValueError(
            f"an input of shape {list(scores)} needs class numbers of shape {list(wanted)}, got "
            f"{list(label._shape)}. For distributions, use cross_entropy with soft_label=True."
        )
    return label if label.ndim == len(shape) else with_shape(label, shape)


def hard_losses(log_p: Tensor, label: Tensor, axis: int, ignore_index: int) -> Any:
    """The losses, the class numbers with ignored ones as 0, and which are not ignored."""
    label = ops.cast(label, dtypes.int64) if label.dtype.kind in "fb" else label
    column = class_column(label, shape := log_p._shape, axis)
    ids = checked_ids_op(column, count=shape[axis], what="label", ignored=ignore_index)
    kept = column != ignore_index
    return kept_loss_op(kept, take_along_op(log_p, ids, axis=axis)), ids, kept


def _soft_losses(log_p: Tensor, label: Tensor, axis: int) -> Tensor:
    if shapes_differ(label._shape, log_p._shape):
        raise ValueError(
            f"soft labels must have the input's shape {list(log_p._shape)}, got "
            f"{list(label._shape)}. For class numbers, pass soft_label=False."
        )
    label = ops.cast(without_gradient(label), log_p.dtype)
    return ops.sum(surprise_op(log_p, label), axis, keepdim=True)


@public(aliases={"target": "label"})
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of logits (or, without `use_softmax`, probabilities) along `axis`.

    A sample's weight is the class `weight` that its label expects, and "mean" divides by the total
    weight. As in Paddle, ignored samples leave that total only if there is a `weight` or
    `ignore_index` is not negative.

    The label has class numbers and lacks `axis`, or has size 1 there.

    Args:
        weight: A factor for each class.
        ignore_index: A class number whose samples cost nothing.
        reduction: "mean", "sum", or "none" for each loss.
        soft_label: Whether labels are distributions, and not class numbers.
        use_softmax: False if the input already holds probabilities.
        label_smoothing: The share of each label that is spread over all classes.

    >>> loss = paddle.nn.functional.cross_entropy(paddle.zeros([1, 2]), paddle.to_tensor([0]))
    >>> round(loss.item(), 4)
    0.6931
    """
    check_choice("reduction", reduction, ("mean", "sum", "none"))
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, got {label_smoothing}.")
    if soft_label and ignore_index != -100:
        raise ValueError("soft labels have no class number to ignore. Leave ignore_index out.")
    classes = input._shape[axis := axis_of(input, axis)]
    if weight is not None and shapes_differ(weight._shape, [classes]):
        raise ValueError(f"weight must have shape [{classes}], got {list(weight._shape)}.")
    if weight is not None and weight.dtype is dtypes.float64:
        input = ops.cast(input, dtypes.float64)
    wide = ops.cast(input, dtypes.widened(dtypes.inexact(input.dtype)))
    log_p = log_softmax_op(wide, axis=axis) if use_softmax else log_probability_op(wide)
    weight = None if weight is None else ops.cast(weight, wide.dtype)
    if label_smoothing:
        spread = label.ndim == input.ndim and not surely(label._shape[axis] == 1)
        soft_label = spread and label.dtype.is_inexact

    shares: Any = None
    kept: Any = None
    if soft_label:
        label = label_smooth_op(label, 1 / classes, label_smoothing) if label_smoothing else label
        losses = _soft_losses(log_p, label, axis)
        if weight is not None:
            column = with_shape(weight, [classes, *[1] * (input.ndim - axis - 1)])
            shares = ops.sum(ops.cast(label, wide.dtype) * column, axis, keepdim=True)
    else:
        losses, ids, kept = hard_losses(log_p, label, axis, ignore_index)
        if weight is not None:
            shares = with_shape(gather_op(weight, ops.flatten(ids), axis=0), ids._shape)
        if label_smoothing:
            uniform = kept_loss_op(kept, ops.mean(log_p, axis, keepdim=True))
            losses = label_smooth_op(losses, uniform, label_smoothing)
            if weight is not None:
                shares = label_smooth_op(shares, ops.mean(weight), label_smoothing)
        shares = None if shares is None else ops.where(kept, shares, 0)
    losses = losses if shares is None else losses * shares

    if reduction == "none":
        keeps_axis = label.ndim == input.ndim or label_smoothing
        result = losses if keeps_axis else with_shape(losses, label._shape)
    elif reduction == "sum":
        result = ops.sum(losses)
    elif shares is None and (kept is None or ignore_index < 0):
        result = ops.mean(losses)
    else:
        total = ops.sum(ops.cast(kept, wide.dtype) if shares is None else shares)
        result = ops.sum(losses) / ops.where(total == 0, 1, total)
    return ops.cast(result, dtypes.inexact(input.dtype))


@public()
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """Return each sample's `cross_entropy`, with `axis` kept, and the softmax if asked for.

    The label has size 1 on `axis`.

    Args:
        soft_label: Whether labels are distributions, and not class numbers.
        ignore_index: A class number whose samples cost nothing.

    >>> x, label = paddle.to_tensor([[2.0, 0.0, 0.0]]), paddle.to_tensor([[0]])
    >>> round(paddle.nn.functional.softmax_with_cross_entropy(x, label).item(), 3)
    0.24
    """
    log_p = log_softmax_op(logits, axis=(axis := axis_of(logits, axis)))
    if soft_label:
        losses = _soft_losses(log_p, label, axis)
    else:
        losses = hard_losses(log_p, label, axis, ignore_index)[0]
    return (losses, ops.exp(log_p)) if return_softmax else losses


# Paddle's op types.


@native(
    legacy="softmax_with_cross_entropy",
    slots={"input": "Logits"},
    results=("Softmax", "Loss"),
    inplace=True,
    amp="wide",
    functions=("softmax_with_cross_entropy", "cross_entropy"),
)
def cross_entropy_with_softmax_native(
    input: Tensor,
    label: Tensor,
    soft_label: bool = False,
    use_softmax: bool = True,
    numeric_stable_mode: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Tensor, Tensor]:
    if use_softmax:
        loss, softmax = softmax_with_cross_entropy(
            input, label, soft_label, ignore_index, True, True, axis
        )
        return softmax, loss
    ignored = -100 if soft_label else ignore_index
    loss = cross_entropy(input, label, None, ignored, "none", soft_label, axis, use_softmax=False)
    return input, with_shape(loss, reduced_shape(input._shape, (as_axis(axis, input.ndim),), True))


@native(pir=False, results="Y")
def cross_entropy_native(
    x: Tensor, label: Tensor, soft_label: bool = False, ignore_index: int = -100
) -> Tensor:
    """Of probabilities."""
    ignored = -100 if soft_label else ignore_index
    return cross_entropy(x, label, None, ignored, "none", soft_label, use_softmax=False)


@native(pir=False, results=("Y", "MatchX"), functions="cross_entropy")
def cross_entropy2_native(
    x: Tensor, label: Tensor, ignore_index: int = -100
) -> tuple[Tensor, Tensor]:
    """Also returns each label's probability, or 0 where it is ignored."""
    loss = cross_entropy_native(x, label, False, ignore_index)
    return loss, ops.where(label == ignore_index, 0, ops.exp(-loss))
