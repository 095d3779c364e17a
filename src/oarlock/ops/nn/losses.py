"""Losses that compare a prediction with its label element by element.

A label gets no gradient from a loss that is one op in Paddle. Detectors rely on that, because they
compute labels from their own predictions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    SAME,
    Tensor,
    check_choice,
    elementwise,
    public,
    surely,
)
from oarlock.ops.define.arguments import as_operand
from oarlock.ops.define.checks import require_op
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.nn.activation import log_sigmoid_op, relu_op
from oarlock.ops.shape.concat import promoted

TARGET = {"target": "label"}


def reduced(loss: Tensor, reduction: str, weight: Tensor | None = None) -> Tensor:
    check_choice("reduction", reduction, ("mean", "sum", "none"))
    loss = loss if weight is None else loss * weight
    return loss if reduction == "none" else ops.mean(loss) if reduction == "mean" else ops.sum(loss)


def in_float32(function: Callable[..., Tensor], *xs: Tensor) -> Tensor:
    """Apply `function` in the operands' common dtype, with 16-bit floats rounded only once."""
    common = promoted(*xs)
    dtype = common[0].dtype
    if not dtype.is_narrow:
        return function(*common)
    return ops.cast(function(*[ops.cast(x, dtypes.float32) for x in common]), dtype)


def _like(label: Tensor, input: Tensor) -> Tensor:
    """The label in the input's dtype, if it has the same shape."""
    if shapes_differ(input._shape, label._shape):
        raise ValueError(
            f"the input and the label must have one shape, got {list(input._shape)} and "
            f"{list(label._shape)}."
        )
    return ops.cast(label, input.dtype) if input.dtype.is_inexact else label


@elementwise(SAME)
def square_error_op(x: Tensor, y: Tensor) -> Tensor:
    return (x - y) * (x - y)


@public()
def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """Return ``(input - label) ** 2``."""
    return square_error_op(input, label)


@public(aliases=TARGET)
def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared error: its "mean", its "sum", or with "none" each element's.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> paddle.nn.functional.mse_loss(paddle.to_tensor([1.0, 3.0]), paddle.zeros([2])).item()
    5.0
    """
    return reduced(square_error_op(input, label), reduction)


@elementwise(SAME, holomorphic=False)
def absolute_error_op(x: Tensor, y: Tensor) -> Tensor:
    return ops.abs(x - y)


@public(aliases=TARGET)
def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the absolute error.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([1.0, 4.0]), paddle.to_tensor([1.5, 1.0])
    >>> round(paddle.nn.functional.l1_loss(x, label).item(), 3)
    1.75
    """
    return reduced(absolute_error_op(input, label), reduction)


@elementwise(REAL_FLOAT)
def huber_op(x: Tensor, y: Tensor, delta: Tensor, scale: Tensor) -> Tensor:
    gap = x - y
    size = ops.abs(gap)
    return ops.where(size <= delta, gap * gap / 2, delta * (size - delta / 2)) * scale


@public(aliases=TARGET)
def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond. Unless `is_huber`, over `delta`.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.
        delta: The error at which the loss turns from square to linear.
        is_huber: False divides the loss by `delta`.

    >>> x, label = paddle.to_tensor([1.0, 4.0]), paddle.to_tensor([1.5, 1.0])
    >>> round(paddle.nn.functional.smooth_l1_loss(x, label).item(), 3)
    1.312
    """
    if delta < 0:
        raise ValueError(f"delta cannot be negative, got {delta}.")
    if delta == 0 and not is_huber:
        return l1_loss(input, label, reduction)
    return reduced(huber_op(input, label, delta, 1.0 if is_huber else 1 / delta), reduction)


@elementwise(REAL_FLOAT)
def bce_op(x: Tensor, y: Tensor) -> Tensor:
    return (y - 1) * ops.maximum(ops.log1p(-x), -100) - y * ops.maximum(ops.log(x), -100)


@bce_op.gradient
def _(grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, None]:
    return grad * (x - y) / ops.maximum(x * (1 - x), 1e-12), None


@public(aliases=TARGET)
def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of probabilities. A logarithm counts as -100 at least.

    The input and the label have one shape.

    Args:
        weight: Factors for the losses, which broadcast.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([0.9, 0.2]), paddle.to_tensor([1.0, 0.0])
    >>> round(paddle.nn.functional.binary_cross_entropy(x, label).item(), 3)
    0.164
    """
    message = "probabilities must be from 0 to 1. For logits, use binary_cross_entropy_with_logits."
    input = require_op(input, (input >= 0) & (input <= 1), message=message)
    return reduced(bce_op(input, _like(without_gradient(label), input)), reduction, weight)


@elementwise(REAL_FLOAT)
def logistic_op(x: Tensor) -> Tensor:
    """``-log(sigmoid(x))``, which is never -0."""
    return 0 - log_sigmoid_op(x)


@elementwise(REAL_FLOAT)
def bce_with_logits_op(x: Tensor, y: Tensor, positive: Tensor) -> Tensor:
    return positive * y * logistic_op(x) + (1 - y) * logistic_op(-x)


@public(aliases=TARGET | {"input": "logit"})
def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of ``sigmoid(logit)``. `pos_weight` scales the positive term.

    The input and the label have one shape.

    Args:
        weight: Factors for the losses, which broadcast.
        reduction: "mean", "sum", or "none" for each loss.
        pos_weight: A factor for each class's positive term.

    >>> x, label = paddle.to_tensor([2.0, -1.0]), paddle.to_tensor([1.0, 0.0])
    >>> round(paddle.nn.functional.binary_cross_entropy_with_logits(x, label).item(), 3)
    0.22
    """
    positive = 1.0 if pos_weight is None else without_gradient(pos_weight)
    loss = bce_with_logits_op(logit, _like(without_gradient(label), logit), positive)
    return reduced(loss, reduction, weight)


@elementwise(REAL_FLOAT)
def focal_op(x: Tensor, y: Tensor, fixed: Tensor, alpha: Tensor, gamma: Tensor) -> Tensor:
    """`fixed` is `y` without its gradient."""
    missed = ops.sigmoid(-x) * y + ops.sigmoid(x) * (1 - y)
    focus = ops.maximum(missed, 1e-30) ** gamma  # the slope of a root is infinite at 0
    return (alpha * y + (1 - alpha) * (1 - y)) * focus * bce_with_logits_op(x, fixed, 1.0)


@public()
def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Binary cross entropy that plays down easy cases by the power `gamma` of their error.

    The logits and the label have one shape. `alpha` weighs positives, and ``1 - alpha`` negatives.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([2.0, -1.0]), paddle.to_tensor([1.0, 0.0])
    >>> round(paddle.nn.functional.sigmoid_focal_loss(x, label).item(), 3)
    0.017
    """
    if normalizer is not None and normalizer.ndim > 1:
        raise ValueError(f"normalizer must have 0 or 1 axes, got {list(normalizer._shape)}.")
    label = _like(label, logit)
    loss = focal_op(logit, label, without_gradient(label), alpha, gamma)
    return reduced(loss if normalizer is None else loss / normalizer, reduction)


@elementwise(REAL_FLOAT)
def log_loss_op(x: Tensor, y: Tensor, epsilon: Tensor) -> Tensor:
    return (y - 1) * ops.log(1 - x + epsilon) - y * ops.log(x + epsilon)


@public()
def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 0.0001, name: str | None = None
) -> Tensor:
    """Return each probability's binary cross entropy, with `epsilon` added inside the logs.

    Both are [N, 1].

    >>> x, label = paddle.to_tensor([[0.9]]), paddle.to_tensor([[1.0]])
    >>> round(paddle.nn.functional.log_loss(x, label).item(), 3)
    0.105
    """
    return log_loss_op(input, _like(without_gradient(label), input), epsilon)


@elementwise(REAL_FLOAT)
def kl_div_op(x: Tensor, y: Tensor, *, log_target: bool) -> Tensor:
    if log_target:
        return ops.exp(y) * (y - x)
    absent = y <= 0
    return ops.where(absent, 0, y) * ops.where(absent, 0, ops.log(ops.where(absent, 1, y)) - x)


@public(aliases=TARGET)
def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``label * (log(label) - input)``. "batchmean" divides the sum by the first size.

    The input holds log-probabilities, and has the label's shape.

    Args:
        reduction: "mean", "batchmean", "sum", or "none" for each loss.
        log_target: Whether the label holds logarithms too.

    >>> x, label = paddle.to_tensor([[0.5, 0.5]]).log(), paddle.to_tensor([[0.9, 0.1]])
    >>> round(paddle.nn.functional.kl_div(x, label).item(), 3)
    0.184
    """
    check_choice("reduction", reduction, ("mean", "batchmean", "sum", "none"))
    loss = kl_div_op(input, without_gradient(label), log_target=bool(log_target))
    if reduction == "batchmean":
        return ops.sum(loss) / (input._shape[0] if input.ndim else 1)
    return reduced(loss, reduction)


@public(aliases=TARGET | {"input1": "input", "input2": "other"})
def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Ask that `input` exceed `other` by `margin` where the label is 1, and the reverse for -1.

    All three broadcast.

    Args:
        margin: The gap beyond which a pair costs nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> a = paddle.to_tensor([1.0, 1.0])
    >>> b = paddle.to_tensor([2.0, 0.0])
    >>> label = paddle.to_tensor([1.0, 1.0])
    >>> round(paddle.nn.functional.margin_ranking_loss(a, b, label).item(), 3)
    0.5
    """
    return reduced(relu_op((other - input) * label + margin), reduction)


@elementwise(REAL_FLOAT)
def hinge_embedding_op(x: Tensor, y: Tensor, margin: Tensor) -> Tensor:
    return ops.where(y == 1, x, ops.where(y == -1, relu_op(margin - x), 0))


@public(aliases=TARGET)
def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The input where the label is 1, and ``max(margin - input, 0)`` where it is -1.

    The input and the label have one shape.

    Args:
        margin: The gap beyond which a pair costs nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([0.5, 0.25]), paddle.to_tensor([1.0, -1.0])
    >>> round(paddle.nn.functional.hinge_embedding_loss(x, label).item(), 3)
    0.625
    """
    return reduced(hinge_embedding_op(input, label, margin), reduction)


@public(aliases=TARGET)
def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return ``log(1 + exp(-label * input))``, for labels of 1 and -1.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([0.5, 0.25]), paddle.to_tensor([1.0, -1.0])
    >>> round(paddle.nn.functional.soft_margin_loss(x, label).item(), 3)
    0.65
    """
    return reduced(logistic_op(input * _like(label, input)), reduction)


@public(aliases=TARGET)
def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the binary cross entropy of logits, averaged over the last axis first.

    Both are [N, classes], and the label holds 0 and 1.

    Args:
        weight: Factors for the losses, which broadcast.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[2.0, -1.0]]), paddle.to_tensor([[1.0, 0.0]])
    >>> round(paddle.nn.functional.multi_label_soft_margin_loss(x, label).item(), 3)
    0.22
    """
    input, label = promoted(input, as_operand(label))
    each = reduced(bce_with_logits_op(input, _like(label, input), 1.0), "none", weight)
    return reduced(ops.mean(each, -1), reduction)


@elementwise(REAL_FLOAT)
def poisson_nll_op(x: Tensor, y: Tensor, epsilon: Tensor, *, log_input: bool, full: bool) -> Tensor:
    loss = ops.exp(x) - y * x if log_input else x - y * ops.log(x + epsilon)
    if not full:
        return loss
    count = ops.where(y > 1, y, 1)
    stirling = count * ops.log(count) - count + ops.log(2 * math.pi * count) / 2
    return loss + ops.where(y > 1, stirling, 0)


def _check_epsilon(epsilon: float) -> None:
    if not epsilon > 0:
        raise ValueError(f"epsilon must be positive, got {epsilon}.")


@public(aliases=TARGET | {"eps": "epsilon"})
def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The negative log-likelihood of counts at a rate. `full` adds Stirling's ``log(label!)``.

    The input and the label have one shape.

    Args:
        log_input: Whether the input is the rate's logarithm.
        full: Add the term that does not depend on the input.
        epsilon: Added to the rate inside the logarithm, unless `log_input`.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, counts = paddle.to_tensor([0.0, 1.0]), paddle.to_tensor([1.0, 3.0])
    >>> round(paddle.nn.functional.poisson_nll_loss(x, counts).item(), 3)
    0.359
    """
    _check_epsilon(epsilon)
    attrs: Any = {"log_input": bool(log_input), "full": bool(full)}
    input, label = promoted(input, as_operand(label))
    return reduced(poisson_nll_op(input, _like(label, input), epsilon, **attrs), reduction)


@elementwise(REAL_FLOAT)
def gaussian_nll_op(x: Tensor, y: Tensor, variance: Tensor, least: Tensor, more: Tensor) -> Tensor:
    variance = ops.where(variance < least, least, variance)
    return (ops.log(variance) + square_error_op(x, y) / variance) / 2 + more


@public(aliases=TARGET | {"var": "variance", "eps": "epsilon"})
def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The negative log-likelihood under normal distributions. `full` adds the constant term.

    The input holds the means, and the label has its shape. So has `variance`, unless it lacks the
    last axis or has a size of 1 there.

    Args:
        full: Add the term that does not depend on the input.
        epsilon: The least variance.
        reduction: "mean", "sum", or "none" for each loss.

    >>> mean = paddle.to_tensor([[0.0]])
    >>> label = paddle.to_tensor([[1.0]])
    >>> variance = paddle.to_tensor([[2.0]])
    >>> round(paddle.nn.functional.gaussian_nll_loss(mean, label, variance).item(), 3)
    0.597
    """
    given = list(variance._shape)
    variance = ops.unsqueeze(variance, -1) if variance.ndim == input.ndim - 1 else variance
    shared = variance.ndim and surely(variance._shape[-1] == 1)
    if shapes_differ(variance._shape, (*input._shape[:-1], 1) if shared else input._shape):
        raise ValueError(f"a variance of shape {given} does not fit {list(input._shape)}.")
    variance = require_op(variance, ~(variance < 0), message="a variance cannot be negative.")
    constant = math.log(2 * math.pi) / 2 if full else 0.0
    return reduced(gaussian_nll_op(input, label, variance, epsilon, constant), reduction)
