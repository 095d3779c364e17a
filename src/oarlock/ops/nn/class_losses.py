"""Losses whose labels are class numbers, apart from `cross_entropy`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Shape, Tensor, as_int, check_index_dtype, public
from oarlock.ops.define.checks import checked_ids_op, require_op
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.index.gather import gather_op, take_along_op
from oarlock.ops.index.getitem import take_slices
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.nn.activation import relu_op
from oarlock.ops.nn.cross_entropy import class_column, hard_losses, softmax_with_cross_entropy
from oarlock.ops.nn.dropout import key_for
from oarlock.ops.nn.linear import linear
from oarlock.ops.nn.losses import TARGET, in_float32, logistic_op, reduced
from oarlock.ops.nn.softmax import log_softmax, softmax
from oarlock.ops.random.generator import uniform_op
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.tensor.creation import positions


def _classes(label: Tensor, shape: Shape, axis: int) -> Tensor:
    """Checked labels for scores of `shape`, with a size of 1 on `axis`."""
    return checked_ids_op(class_column(label, shape, axis), count=shape[axis], what="label")


def _check_matrix(input: Tensor) -> None:
    if input.ndim != 2:
        raise ValueError(f"expected an input of 2 axes, got shape {list(input._shape)}.")


def check_one_process(ranks: int) -> None:
    if ranks != 1:
        raise NotImplementedError("classes cannot be split over processes. Pass group=False.")


def _class_weights(weight: Tensor, index: Tensor, input: Tensor) -> Tensor:
    if shapes_differ(weight._shape, input._shape[1:2]):
        raise ValueError(
            f"{input._shape[1]} classes need as many weights, got shape {list(weight._shape)}."
        )
    return ops.cast(take_slices(weight, index, 0), input.dtype)


def nll_with_total(
    input: Tensor, label: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> tuple[Tensor, Tensor]:
    """`nll_loss`, and the total weight of the labels that count, which is 0 without a reduction."""
    if input.ndim < 2:
        raise ValueError(f"expected [N, classes, ...], got shape {list(input._shape)}.")
    check_index_dtype(label)
    scores = ops.cast(input, dtypes.widened(input.dtype))
    loss, index, counts = hard_losses(scores, label, 1, ignore_index)
    shares = ops.cast(counts, scores.dtype)
    if weight is not None:
        shares = shares * _class_weights(without_gradient(weight), index, scores)
        loss = loss * shares
    total = ops.zeros([], scores.dtype) if reduction == "none" else ops.sum(shares)
    if reduction == "mean":
        loss = ops.sum(loss) / ops.where(total == 0, 1, total)
    else:
        loss = reduced(ops.squeeze(loss, 1), reduction)
    return ops.cast(loss, input.dtype) if input.dtype.is_narrow else loss, total


@public(aliases=TARGET)
def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return minus each label's log-probability in [N, classes, ...].

    The mean divides by the total weight of the labels that are not ignored, and is 0 without any.

    The input is [N, classes, ...], and the label [N, ...].

    Args:
        weight: A factor for each class.
        ignore_index: A class number whose samples cost nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[0.5, 0.25, 0.25]]).log(), paddle.to_tensor([0])
    >>> round(paddle.nn.functional.nll_loss(x, label).item(), 3)
    0.693
    """
    return nll_with_total(input, label, weight, ignore_index, reduction)[0]


@public()
def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """ArcFace and its kin: the label's cosine becomes ``cos(margin1 * angle + margin2) - margin3``.

    `logits` holds all the classes: they cannot be split over a `group` of processes.

    `logits` has cosines, [N, classes], and `label` is [N].

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> cosines, label = paddle.to_tensor([[0.8, 0.5]]), paddle.to_tensor([0])
    >>> round(paddle.nn.functional.margin_cross_entropy(cosines, label).item(), 3)
    5.482
    """
    check_one_process(getattr(group, "nranks", 1))
    _check_matrix(logits)
    label = _classes(label, logits._shape, 1)
    cosine = take_along_op(logits, label, axis=1)
    if (margin1, margin2) != (1, 0):
        cosine = ops.cos(margin1 * ops.acos(cosine) + margin2)
    shifted = ops.where(positions(logits._shape, 1) == label, cosine - margin3, logits) * scale
    loss = reduced(softmax_with_cross_entropy(shifted, label), reduction or "none")
    return (loss, softmax(shifted)) if return_softmax else loss


def sample_classes(
    label: Tensor, num_classes: int, num_samples: int, seed: int | None
) -> tuple[Tensor, Tensor]:
    if label.ndim != 1 or not 0 < num_samples <= num_classes:
        raise ValueError(
            "expected labels of one axis and 0 < num_samples <= num_classes, got shape "
            f"{list(label._shape)}, {num_samples} and {num_classes}."
        )
    ids = checked_ids_op(label, count=num_classes, what="label")
    none = ops.zeros([num_classes], dtypes.int64)
    present = scatter_along(none, ids, ops.ones_like(ids), 0, "assign")
    draws = uniform_op(key_for(seed), shape=(num_classes,), dtype=dtypes.float64)
    ranks = ops.where(present == 1, ops.arange(-num_classes, 0, dtype=dtypes.float64), draws)
    count = as_int(ops.clip(ops.sum(present), num_samples))
    sampled = along(ops.argsort(ranks), 0, (0, count, 1))
    places = gather_op(ops.cumsum(present) - 1, ids, axis=0)
    return ops.cast(places, label.dtype), ops.cast(sampled, label.dtype)


@public()
def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: Any = None
) -> tuple[Tensor, Tensor]:
    """Return each label's place in a sample of the classes, and that sample, as PartialFC needs.

    It holds every label's class, in order, and then random others up to `num_samples` in all.
    """
    check_one_process(getattr(group, "nranks", 1))
    return sample_classes(label, num_classes, num_samples, None)


@public()
def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> Tensor:
    """Return 1 minus the mean Dice overlap of probabilities [N, ..., classes] with the labels.

    The label has class numbers, and a last axis of size 1.

    Args:
        epsilon: Added to the divisor, which may be 0.

    >>> x, label = paddle.to_tensor([[0.8, 0.2]]), paddle.to_tensor([[0]])
    >>> round(paddle.nn.functional.dice_loss(x, label).item(), 3)
    0.2
    """
    if input.ndim < 2:
        raise ValueError(f"expected [N, ..., classes], got shape {list(input._shape)}.")
    last, axes = input.ndim - 1, list(range(1, input.ndim))
    label = _classes(label, input._shape, last)

    def loss(x: Tensor) -> Tensor:
        overlap = ops.sum(take_along_op(x, label, axis=last), axes)
        sizes = ops.sum(x, axes) + math.prod(x._shape[1:-1])
        return ops.mean(1 - 2 * overlap / (sizes + epsilon))

    return in_float32(loss, input)


@public(aliases=TARGET)
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Ask that the label's score in [N, classes] exceed each other score by `margin`.

    The input is [N, classes], and the label [N].

    Args:
        p: The power, 1 or 2, of each shortfall.
        margin: The gap beyond which a pair costs nothing.
        weight: A factor for each class.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[0.5, 0.2, 0.0]]), paddle.to_tensor([0])
    >>> round(paddle.nn.functional.multi_margin_loss(x, label).item(), 3)
    0.4
    """
    _check_matrix(input)
    label = _classes(label, input._shape, 1)
    short = relu_op(margin - take_along_op(input, label, axis=1) + input) ** p
    if weight is not None:
        short = short * _class_weights(ops.ravel(weight), label, input)
    others = ops.where(positions(input._shape, 1) == label, 0, short)
    return reduced(ops.mean(others, 1), reduction)


@public(aliases=TARGET)
def multi_label_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Ask that each listed class outscore each other class by 1. A row's list ends at a -1.

    Both are [N, classes]. A label's row lists class numbers, up to a -1.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[0.5, 0.2, 0.0]]), paddle.to_tensor([[0, -1, -1]])
    >>> round(paddle.nn.functional.multi_label_margin_loss(x, label).item(), 3)
    0.4
    """
    _check_matrix(input)
    check_index_dtype(label)
    if shapes_differ(input._shape, label._shape):
        raise ValueError(f"labels need the shape {list(input._shape)}, got {list(label._shape)}.")
    message = f"labels must be -1, or from 0 to below the number of classes, {input._shape[1]}."
    label = require_op(label, (label >= -1) & (label < input._shape[1]), message=message)
    listed = ops.cumsum(ops.cast(label < 0, dtypes.int64), 1) == 0
    label = ops.where(listed, label, 0)
    marks = ops.cast(listed, dtypes.int64)
    other = scatter_along(ops.zeros_like(marks), label, marks, 1, "add") == 0
    own = ops.unsqueeze(take_along_op(input, label, axis=1), 2)
    pairs = ops.unsqueeze(listed, 2) & ops.unsqueeze(other, 1)
    short = ops.where(pairs, relu_op(1 - own + ops.unsqueeze(input, 1)), 0)
    return reduced(ops.sum(short, [1, 2]) / input._shape[1], reduction)


def tree_scores(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None,
    path_table: Tensor | None,
    path_code: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """The score of each node on each label's path, or 0 past its end, and the choice there."""
    _check_matrix(input)
    if (path_table is None) != (path_code is None):
        raise ValueError("pass both path_table and path_code, or neither.")
    if path_table is None or path_code is None:
        if num_classes < 2:
            raise ValueError(f"num_classes must be 2 or more, got {num_classes}.")
        leaf = _classes(label, (input._shape[0], num_classes), 1) + num_classes
        above = leaf // 2 ** ops.arange((int(num_classes) - 1).bit_length())
        path_table, path_code = above // 2 - 1, above % 2
    on_path = ops.cumsum(ops.cast(path_table < 0, dtypes.int64), 1) == 0
    nodes = ops.where(on_path, path_table, 0)
    scores = ops.squeeze(ops.matmul(take_slices(weight, nodes, 0), ops.unsqueeze(input, 2)), 2)
    scores = scores if bias is None else scores + take_slices(ops.ravel(bias), nodes, 0)
    return ops.where(on_path, scores, 0), path_code != 0


def tree_losses(scores: Tensor, choices: Tensor) -> Tensor:
    return ops.sum(logistic_op(ops.where(choices, scores, -scores)), 1, keepdim=True)


@public()
def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return [N, 1]: the cost of the binary choices on each label's path through a tree.

    The tree is complete, or `path_table` lists each path's nodes, padded with -1, and `path_code`
    its choices. Each padded step costs log 2. `is_sparse` is a hint: gradients are dense.

    The input is [N, features], and the label [N].

    Args:
        weight: A row for each inner node of the tree.
        bias: A number for each inner node.

    >>> x = paddle.to_tensor([3, 9])
    >>> paddle.nn.functional.hsigmoid_loss(paddle.rand([2, 8]), x, 10, paddle.rand([9, 8])).shape
    paddle.Size([2, 1])
    """
    scores, choices = tree_scores(input, label, num_classes, weight, bias, path_table, path_code)
    return tree_losses(scores, choices)


def adaptive_log_probabilities(
    input: Tensor, head_weight: Tensor, tail_weights: Sequence[Any], head_bias: Tensor | None
) -> Tensor:
    """Of all the classes, as [N, classes]."""
    head = log_softmax(linear(input, head_weight, head_bias))
    common = head._shape[1] - len(tail_weights)
    parts = [along(head, 1, (0, common, 1))]
    for at, (down, up) in enumerate(tail_weights):
        parts.append(log_softmax(input @ down @ up) + along(head, 1, (common + at, 1, 1)))
    return ops.concat(parts, 1)


@public()
def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each label's log-probability, and minus their mean.

    The head scores the classes below ``cutoffs[0]`` and one cluster for each later cutoff. A
    cluster's two matrices are applied only to the rows whose label is in it.

    The input is [N, features], and the label [N].

    >>> head, tails = paddle.rand([8, 3]), [[paddle.rand([8, 2]), paddle.rand([2, 4])]]
    >>> given = paddle.rand([2, 8]), paddle.to_tensor([1, 5]), head, tails, [2, 6]
    >>> paddle.nn.functional.adaptive_log_softmax_with_loss(*given)[0].shape
    paddle.Size([2])
    """
    if input.ndim != label.ndim + 1 or label.ndim > 1:
        raise ValueError(
            f"expected [N, features] with labels of [N], or [features] with one label, got "
            f"{list(input._shape)} and {list(label._shape)}."
        )
    rows = input if label.ndim else ops.unsqueeze(input, 0)
    classes = ops.ravel(_classes(ops.ravel(label), (rows._shape[0], cutoffs[-1]), 1))
    in_head, found = classes, ops.zeros(classes._shape, rows.dtype)
    for at, (low, high) in enumerate(itertools.pairwise(cutoffs)):
        inside = (classes >= low) & (classes < high)
        chosen = ops.ravel(ops.nonzero(inside))
        down, up = tail_weights[at]
        scores = log_softmax(gather_op(rows, chosen, axis=0) @ down @ up)
        within = ops.unsqueeze(gather_op(classes, chosen, axis=0) - low, 1)
        picked = ops.squeeze(take_along_op(scores, within, axis=1), 1)
        found = scatter_along(found, chosen, picked, 0, "add")
        in_head = ops.where(inside, cutoffs[0] + at, in_head)
    head = log_softmax(linear(rows, head_weight, head_bias))
    found = found + ops.squeeze(take_along_op(head, ops.unsqueeze(in_head, 1), axis=1), 1)
    return with_shape(found, label._shape), -ops.mean(found)
