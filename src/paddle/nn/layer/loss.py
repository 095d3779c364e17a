"""Losses as layers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor, check_choice
from oarlock.ops.nn.class_losses import adaptive_log_probabilities
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, alias

REDUCTIONS = ("mean", "sum", "none")


class CrossEntropyLoss(Layer):
    """`cross_entropy` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self.weight, self.ignore_index, self.reduction = weight, ignore_index, reduction
        self.soft_label, self.axis = soft_label, axis
        self.use_softmax, self.label_smoothing = use_softmax, label_smoothing

    @accepting(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        options = self.soft_label, self.axis, self.use_softmax, self.label_smoothing
        return F.cross_entropy(
            input, label, self.weight, self.ignore_index, self.reduction, *options
        )


class MSELoss(Layer):
    """`functional.mse_loss` as a layer."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.mse_loss(input, label, reduction=self.reduction)


class L1Loss(Layer):
    """`functional.l1_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.l1_loss(input, label, reduction=self.reduction)


class SmoothL1Loss(Layer):
    """`functional.smooth_l1_loss` as a layer."""

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction, self.delta, self.is_huber = reduction, delta, is_huber
        self.name = name

    @accepting(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.smooth_l1_loss(
            input, label, reduction=self.reduction, delta=self.delta, is_huber=self.is_huber
        )


class BCELoss(Layer):
    """`functional.binary_cross_entropy` as a layer."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.weight, self.reduction, self.name = weight, reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, label, weight=self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(Layer):
    """`functional.binary_cross_entropy_with_logits` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.weight, self.reduction, self.pos_weight = weight, reduction, pos_weight
        self.name = name

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            logit, label, weight=self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class KLDivLoss(Layer):
    """`functional.kl_div` as a layer."""

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        check_choice("reduction", reduction, (*REDUCTIONS, "batchmean"))
        self.reduction, self.log_target = reduction, log_target

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.kl_div(input, label, reduction=self.reduction, log_target=self.log_target)


class NLLLoss(Layer):
    """`functional.nll_loss` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._name = name
        check_choice("reduction", reduction, REDUCTIONS)
        self._weight, self.ignore_index, self.reduction = weight, ignore_index, reduction
        self.name = name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.nll_loss(
            input,
            label,
            weight=self._weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
        )

    _ignore_index = alias("ignore_index")
    _reduction = alias("reduction")


class PoissonNLLLoss(Layer):
    """`functional.poisson_nll_loss` as a layer."""

    full: Any  # the option hides the method of that name

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._name = name
        check_choice("reduction", reduction, REDUCTIONS)
        self.log_input, self.full, self.epsilon = log_input, full, epsilon
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.poisson_nll_loss(
            input,
            label,
            log_input=self.log_input,
            full=self.full,
            epsilon=self.epsilon,
            reduction=self.reduction,
        )

    _epsilon = alias("epsilon")
    _full = alias("full")
    _log_input = alias("log_input")
    _reduction = alias("reduction")


class GaussianNLLLoss(Layer):
    """`functional.gaussian_nll_loss` as a layer."""

    full: Any  # the option hides the method of that name

    def __init__(
        self,
        full: bool = False,
        epsilon: float = 1e-06,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.full, self.epsilon, self.reduction = full, epsilon, reduction
        self.name = name

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return F.gaussian_nll_loss(
            input, label, variance, full=self.full, epsilon=self.epsilon, reduction=self.reduction
        )


class MarginRankingLoss(Layer):
    """`functional.margin_ranking_loss` as a layer."""

    def __init__(
        self, margin: float = 0.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.margin, self.reduction, self.name = margin, reduction, name

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return F.margin_ranking_loss(
            input, other, label, margin=self.margin, reduction=self.reduction
        )


class HingeEmbeddingLoss(Layer):
    """`functional.hinge_embedding_loss` as a layer."""

    def __init__(
        self, margin: float = 1.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.margin, self.reduction, self.name = margin, reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, label, margin=self.margin, reduction=self.reduction)


class SoftMarginLoss(Layer):
    """`functional.soft_margin_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.soft_margin_loss(input, label, reduction=self.reduction)


class MultiLabelSoftMarginLoss(Layer):
    """`functional.multi_label_soft_margin_loss` as a layer."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.weight, self.reduction, self.name = weight, reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_soft_margin_loss(
            input, label, weight=self.weight, reduction=self.reduction
        )


class MultiMarginLoss(Layer):
    """`functional.multi_margin_loss` as a layer."""

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.p, self.margin, self.weight = p, margin, weight
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_margin_loss(
            input, label, p=self.p, margin=self.margin, weight=self.weight, reduction=self.reduction
        )


class MultiLabelMarginLoss(Layer):
    """`functional.multi_label_margin_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_margin_loss(input, label, reduction=self.reduction)


class CosineEmbeddingLoss(Layer):
    """`functional.cosine_embedding_loss` as a layer."""

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.margin, self.reduction, self.name = margin, reduction, name

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return F.cosine_embedding_loss(
            input1, input2, label, margin=self.margin, reduction=self.reduction
        )


class TripletMarginLoss(Layer):
    """`functional.triplet_margin_loss` as a layer."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.margin, self.p, self.epsilon = margin, p, epsilon
        self.swap, self.reduction, self.name = swap, reduction, name

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_loss(
            input,
            positive,
            negative,
            margin=self.margin,
            p=self.p,
            epsilon=self.epsilon,
            swap=self.swap,
            reduction=self.reduction,
        )


class TripletMarginWithDistanceLoss(Layer):
    """`functional.triplet_margin_with_distance_loss` as a layer."""

    def __init__(
        self,
        distance_function: Any = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.distance_function, self.margin, self.swap = distance_function, margin, swap
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(
            input,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )


class CTCLoss(Layer):
    """`functional.ctc_loss` as a layer."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.blank, self.reduction, self.zero_infinity = blank, reduction, zero_infinity

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        return F.ctc_loss(
            log_probs,
            labels,
            input_lengths,
            label_lengths,
            norm_by_times=norm_by_times,
            blank=self.blank,
            reduction=self.reduction,
            zero_infinity=self.zero_infinity,
        )


class RNNTLoss(Layer):
    """`functional.rnnt_loss` as a layer."""

    def __init__(
        self,
        blank: int = 0,
        fastemit_lambda: float = 0.001,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.blank, self.fastemit_lambda, self.reduction = blank, fastemit_lambda, reduction
        self.name = name

    def forward(
        self, input: Tensor, label: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> Tensor:
        return F.rnnt_loss(
            input,
            label,
            input_lengths,
            label_lengths,
            blank=self.blank,
            fastemit_lambda=self.fastemit_lambda,
            reduction=self.reduction,
        )


class HSigmoidLoss(Layer):
    """`functional.hsigmoid_loss` with its weights. With `is_custom`, each call gives the paths."""

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._name, self._weight_attr, self._bias_attr = name, weight_attr, bias_attr
        self._feature_size, self._is_custom, self._is_sparse = feature_size, is_custom, is_sparse
        if num_classes < 2 and not is_custom:
            raise ValueError(f"num_classes must be 2 or more, got {num_classes}.")
        self._num_classes, nodes = num_classes, num_classes if is_custom else num_classes - 1
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        return F.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code
        )


class AdaptiveLogSoftmaxWithLoss(Layer):
    """A softmax for many classes, sorted by frequency. Rare ones share narrower clusters."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: Any = None,
        bias_attr: Any = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        self.cutoffs = [*cutoffs, n_classes]
        if not cutoffs or any(a >= b for a, b in itertools.pairwise([0, *self.cutoffs])):
            raise ValueError(f"cutoffs must rise from 1 to {n_classes - 1}, got {list(cutoffs)}.")
        self.in_features, self.n_classes, self.div_value = in_features, n_classes, div_value
        self.shortlist_size, self.n_clusters = cutoffs[0], len(cutoffs)
        self.head_size, self.is_head_bias = self.shortlist_size + self.n_clusters, head_bias
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        bias_attr = bias_attr if head_bias else False
        self.head_bias = self.create_parameter([self.head_size], bias_attr, is_bias=True)
        self.tail_weights = []
        for at, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            width = int(in_features // div_value ** (at + 1))
            shapes = [in_features, width], [width, high - low]
            self.tail_weights.append([self.create_parameter(s, weight_attr) for s in shapes])
            for part, weight in zip(("down", "up"), self.tail_weights[-1]):
                self.add_parameter(f"tail_{at}_{part}", weight)

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return F.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """Return the log-probabilities of all the classes."""
        return adaptive_log_probabilities(
            input, self.head_weight, self.tail_weights, self.head_bias
        )

    def predict(self, input: Tensor) -> Tensor:
        """Return each row's most likely class."""
        return ops.argmax(self.log_prob(input), 1)
