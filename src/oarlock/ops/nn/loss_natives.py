"""The op types of losses."""

from __future__ import annotations

from oarlock import ops
from oarlock.ops.define import Int64, Tensor, check_choice, native
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.nn.activation import relu_op
from oarlock.ops.nn.class_losses import (
    check_one_process,
    margin_cross_entropy,
    nll_with_total,
    sample_classes,
    tree_losses,
    tree_scores,
)
from oarlock.ops.nn.embedding import SERVER_HINTS
from oarlock.ops.nn.losses import (
    bce_with_logits_op,
    binary_cross_entropy,
    kl_div,
    log_loss,
    logistic_op,
    reduced,
    smooth_l1_loss,
)

REDUCTIONS = ("sum", "mean", "none")  # by their numbers


@native(slots={"input": "X"}, inplace=True, functions="binary_cross_entropy")
def bce_loss_native(input: Tensor, label: Tensor) -> Tensor:
    return binary_cross_entropy(input, label, reduction="none")


@native(
    slots={"pos_weight": "pos_weight"},
    inplace=True,
    amp="wide",
    functions="binary_cross_entropy_with_logits",
)
def sigmoid_cross_entropy_with_logits_native(
    x: Tensor,
    label: Tensor,
    pos_weight: Tensor | None,
    normalize: bool = False,
    ignore_index: int = -100,
) -> Tensor:
    """``(1 - label) * x - pos_weight * log(sigmoid(x))``, whose weight is not the public one."""
    label = without_gradient(label)
    kept, label = ops.trunc(label) != ignore_index, ops.cast(label, x.dtype)
    loss = bce_with_logits_op(x, label, 1.0)
    if pos_weight is not None:
        loss = loss + (without_gradient(pos_weight) - 1) * logistic_op(x)
    loss = ops.where(kept, loss, 0)
    return loss / ops.cast(ops.clip(ops.count_nonzero(kept), 1), x.dtype) if normalize else loss


@native(pir=False)
def rank_loss_native(label: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return bce_with_logits_op(left - right, without_gradient(label), 1.0)


@native(results="Loss", amp="wide", functions="triplet_margin_loss")
def hinge_loss_native(logits: Tensor, labels: Tensor) -> Tensor:
    """Its labels are 0 and 1."""
    return relu_op(1 - logits * (2 * without_gradient(labels) - 1))


@native(
    slots={"input": "X", "label": "Y"},
    results=("Out", "Residual"),
    returned=1,
    amp="wide",
    functions="smooth_l1_loss",
)
def huber_loss_native(input: Tensor, label: Tensor, delta: float) -> tuple[Tensor, Tensor]:
    return smooth_l1_loss(input, label, "none", delta), label - input


@native(inplace=True)
def identity_loss_native(x: Tensor, reduction: int = 1) -> Tensor:
    check_choice("reduction", reduction, (0, 1, 2))
    return reduced(ops.clone(x), REDUCTIONS[reduction])


@native(slots={"label": "Target"}, results="Loss", functions="kl_div")
def kldiv_loss_native(
    x: Tensor, label: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    return kl_div(x, label, reduction, log_target)


@native(slots={"input": "Predicted", "label": "Labels"}, results="Loss", amp="wide")
def log_loss_native(input: Tensor, label: Tensor, epsilon: float) -> Tensor:
    return log_loss(input, label, epsilon)


@native(slots={"input": "X"}, results=("Out", "Total_weight"), amp="wide")
def nll_loss_native(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None,
    ignore_index: Int64 = -100,
    reduction: str = "mean",
) -> tuple[Tensor, Tensor]:
    loss, total = nll_with_total(input, label, weight, ignore_index, reduction)
    return loss, ops.cast(total, loss.dtype)


@native(results=("Softmax", "Loss"), saved=False, amp="wide")
def margin_cross_entropy_native(
    logits: Tensor,
    label: Tensor,
    return_softmax: bool = False,
    ring_id: int = 0,
    rank: int = 0,
    nranks: int = 1,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
) -> tuple[Tensor, Tensor]:
    check_one_process(nranks)
    margins = margin1, margin2, margin3
    loss, softmax = margin_cross_entropy(logits, label, *margins, scale, None, True, None)
    return softmax, loss


@native(results=("RemappedLabel", "SampledLocalClassCenter"))
def class_center_sample_native(
    label: Tensor,
    num_classes: int,
    num_samples: int,
    ring_id: int = 0,
    rank: int = 0,
    nranks: int = 1,
    fix_seed: bool = False,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    check_one_process(nranks)
    return sample_classes(label, num_classes, num_samples, seed if fix_seed else None)


@native(
    legacy="hierarchical_sigmoid",
    slots={"path": "PathTable", "code": "PathCode"},
    results=("Out", "PreOut", "W_Out"),
    hints=SERVER_HINTS,
    amp="wide",
)
def hsigmoid_loss_native(
    x: Tensor,
    label: Tensor,
    w: Tensor,
    bias: Tensor | None,
    path: Tensor | None,
    code: Tensor | None,
    num_classes: int = 2,
    is_sparse: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The last result is a parameter server's cache of `w`."""
    scores, choices = tree_scores(x, label, num_classes, w, bias, path, code)
    return tree_losses(scores, choices), logistic_op(-scores), None
