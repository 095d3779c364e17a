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
    """The cross entropy of logits: it applies the softmax itself.

    The input is [N, ..., classes], with the classes on `axis`. The label has class numbers and
    lacks that axis, or has size 1 there.

    Args:
        weight: A factor for each class.
        ignore_index: A class number whose samples cost nothing.
        reduction: "mean", "sum", or "none" for each loss.
        soft_label: Whether labels are distributions, and not class numbers.
        use_softmax: False if the input already holds probabilities.
        label_smoothing: The share of each label that is spread over all classes.

    >>> x, label = paddle.to_tensor([[2.0, 0.0, 0.0]]), paddle.to_tensor([0])
    >>> round(paddle.nn.CrossEntropyLoss()(x, label).item(), 3)
    0.24
    """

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
    """The squared error.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([1.0, 4.0]), paddle.to_tensor([1.5, 1.0])
    >>> round(paddle.nn.MSELoss()(x, label).item(), 3)
    4.625
    """

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.mse_loss(input, label, reduction=self.reduction)


class L1Loss(Layer):
    """The absolute error.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([1.0, 4.0]), paddle.to_tensor([1.5, 1.0])
    >>> round(paddle.nn.L1Loss()(x, label).item(), 3)
    1.75
    """

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.l1_loss(input, label, reduction=self.reduction)


class SmoothL1Loss(Layer):
    """Half the squared error while that is small, and linear beyond.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.
        delta: The error at which the loss turns from square to linear.
        is_huber: False divides the loss by `delta`.

    >>> x, label = paddle.to_tensor([1.0, 4.0]), paddle.to_tensor([1.5, 1.0])
    >>> round(paddle.nn.SmoothL1Loss()(x, label).item(), 3)
    1.312
    """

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
    """The cross entropy of probabilities with labels from 0 to 1.

    The input and the label have one shape.

    Args:
        weight: Factors for the losses, which broadcast.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([0.9, 0.2]), paddle.to_tensor([1.0, 0.0])
    >>> round(paddle.nn.BCELoss()(x, label).item(), 3)
    0.164
    """

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.weight, self.reduction, self.name = weight, reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, label, weight=self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(Layer):
    """`BCELoss` of the input's sigmoid, in one step that cannot overflow.

    The input and the label have one shape.

    Args:
        weight: Factors for the losses, which broadcast.
        reduction: "mean", "sum", or "none" for each loss.
        pos_weight: A factor for each class's positive term.

    >>> x, label = paddle.to_tensor([2.0, -1.0]), paddle.to_tensor([1.0, 0.0])
    >>> round(paddle.nn.BCEWithLogitsLoss()(x, label).item(), 3)
    0.22
    """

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
    """The Kullback-Leibler divergence of a label's distribution from the input's.

    The input holds log-probabilities, and has the label's shape.

    Args:
        reduction: "mean", "sum", "batchmean" for the sum over the batch size, or "none".
        log_target: Whether the label holds logarithms too.

    >>> x, label = paddle.to_tensor([[0.5, 0.5]]).log(), paddle.to_tensor([[0.9, 0.1]])
    >>> round(paddle.nn.KLDivLoss()(x, label).item(), 3)
    0.184
    """

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        check_choice("reduction", reduction, (*REDUCTIONS, "batchmean"))
        self.reduction, self.log_target = reduction, log_target

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.kl_div(input, label, reduction=self.reduction, log_target=self.log_target)


class NLLLoss(Layer):
    """Minus the log-probability of each label.

    The input is [N, classes, ...], and the label [N, ...].

    Args:
        weight: A factor for each class.
        ignore_index: A class number whose samples cost nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[0.5, 0.25, 0.25]]).log(), paddle.to_tensor([0])
    >>> round(paddle.nn.NLLLoss()(x, label).item(), 3)
    0.693
    """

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
    """The negative log-likelihood of counts, at the rates that the input gives.

    The input and the label have one shape.

    Args:
        log_input: Whether the input is the rate's logarithm.
        full: Add the term that does not depend on the input.
        epsilon: Keeps a logarithm away from 0, if not `log_input`.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, counts = paddle.to_tensor([0.0, 1.0]), paddle.to_tensor([1.0, 3.0])
    >>> round(paddle.nn.PoissonNLLLoss()(x, counts).item(), 3)
    0.359
    """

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
    """The negative log-likelihood of labels, under normal distributions.

    It takes the means, labels of that shape, and the variances.

    Args:
        full: Add the term that does not depend on the input.
        epsilon: The least variance that is used.
        reduction: "mean", "sum", or "none" for each loss.

    >>> mean = paddle.to_tensor([[0.0]])
    >>> label = paddle.to_tensor([[1.0]])
    >>> variance = paddle.to_tensor([[2.0]])
    >>> round(paddle.nn.GaussianNLLLoss()(mean, label, variance).item(), 3)
    0.597
    """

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
    """Asks that the first input exceed the second where the label is 1, and the reverse for -1.

    All three broadcast.

    Args:
        margin: The gap beyond which a pair costs nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> a = paddle.to_tensor([1.0, 1.0])
    >>> b = paddle.to_tensor([2.0, 0.0])
    >>> label = paddle.to_tensor([1.0, 1.0])
    >>> round(paddle.nn.MarginRankingLoss()(a, b, label).item(), 3)
    0.5
    """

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
    """Asks that a distance be small where the label is 1, and reach `margin` where it is -1.

    The input and the label have one shape.

    Args:
        margin: The gap beyond which a pair costs nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([0.5, 0.25]), paddle.to_tensor([1.0, -1.0])
    >>> round(paddle.nn.HingeEmbeddingLoss()(x, label).item(), 3)
    0.625
    """

    def __init__(
        self, margin: float = 1.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.margin, self.reduction, self.name = margin, reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, label, margin=self.margin, reduction=self.reduction)


class SoftMarginLoss(Layer):
    """``log(1 + exp(-label * input))``, for labels of 1 and -1.

    The input and the label have one shape.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([0.5, 0.25]), paddle.to_tensor([1.0, -1.0])
    >>> round(paddle.nn.SoftMarginLoss()(x, label).item(), 3)
    0.65
    """

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.soft_margin_loss(input, label, reduction=self.reduction)


class MultiLabelSoftMarginLoss(Layer):
    """The binary cross entropy of logits, for samples with several classes.

    Both are [N, classes], and the label holds 0 and 1.

    Args:
        weight: Factors for the losses, which broadcast.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[2.0, -1.0]]), paddle.to_tensor([[1.0, 0.0]])
    >>> round(paddle.nn.MultiLabelSoftMarginLoss()(x, label).item(), 3)
    0.22
    """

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
    """Asks that the label's score exceed each other score by `margin`.

    The input is [N, classes], and the label [N].

    Args:
        p: The power, 1 or 2, of each shortfall.
        margin: The gap beyond which a pair costs nothing.
        weight: A factor for each class.
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[0.5, 0.2, 0.0]]), paddle.to_tensor([0])
    >>> round(paddle.nn.MultiMarginLoss()(x, label).item(), 3)
    0.4
    """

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
    """Asks that each listed class outscore each other class by 1.

    Both are [N, classes]. A label's row lists class numbers, up to a -1.

    Args:
        reduction: "mean", "sum", or "none" for each loss.

    >>> x, label = paddle.to_tensor([[0.5, 0.2, 0.0]]), paddle.to_tensor([[0, -1, -1]])
    >>> round(paddle.nn.MultiLabelMarginLoss()(x, label).item(), 3)
    0.4
    """

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.reduction, self.name = reduction, name

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_margin_loss(input, label, reduction=self.reduction)


class CosineEmbeddingLoss(Layer):
    """Asks that two rows point alike where the label is 1, and apart where it is -1.

    The inputs are [N, D], and the label [N].

    Args:
        margin: The cosine below which an unlike pair costs nothing.
        reduction: "mean", "sum", or "none" for each loss.

    >>> a = paddle.to_tensor([[1.0, 0.0]])
    >>> b = paddle.to_tensor([[1.0, 1.0]])
    >>> label = paddle.to_tensor([1])
    >>> round(paddle.nn.CosineEmbeddingLoss()(a, b, label).item(), 3)
    0.293
    """

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        check_choice("reduction", reduction, REDUCTIONS)
        self.margin, self.reduction, self.name = margin, reduction, name

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return F.cosine_embedding_loss(
            input1, input2, label, margin=self.margin, reduction=self.reduction
        )


class TripletMarginLoss(Layer):
    """Asks that an anchor be nearer to a positive than to a negative.

    All three are [N, D].

    Args:
        margin: The gap beyond which a pair costs nothing.
        p: The power of the norm.
        epsilon: Added to each difference.
        swap: Use the negative's distance to the positive where that is smaller.
        reduction: "mean", "sum", or "none" for each loss.

    >>> anchor = paddle.zeros([1, 2])
    >>> positive, negative = paddle.to_tensor([[0.0, 1.0]]), paddle.to_tensor([[1.5, 0.0]])
    >>> round(paddle.nn.TripletMarginLoss()(anchor, positive, negative).item(), 3)
    0.5
    """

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
    """`TripletMarginLoss` with a distance of your own.

    All three are [N, D].

    Args:
        distance_function: Maps two batches to their distances. By default it is Euclidean.
        margin: The gap beyond which a pair costs nothing.
        swap: Use the negative's distance to the positive where that is smaller.
        reduction: "mean", "sum", or "none" for each loss.

    >>> anchor = paddle.zeros([1, 2])
    >>> positive, negative = paddle.to_tensor([[0.0, 1.0]]), paddle.to_tensor([[1.5, 0.0]])
    >>> round(paddle.nn.TripletMarginWithDistanceLoss()(anchor, positive, negative).item(), 3)
    0.5
    """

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
    """Connectionist temporal classification, for labels that are not aligned with their frames.

    It takes logits of [time, batch, classes], labels of [batch, longest], and then the lengths of
    each.

    Args:
        blank: The class number of the blank.
        reduction: "mean" of each loss over its label's length, "sum", or "none" for each loss.
        zero_infinity: Count an infinite loss as 0.

    >>> logits, labels = paddle.zeros([4, 1, 3]), paddle.to_tensor([[1, 2]], "int32")
    >>> frames, lengths = paddle.to_tensor([4]), paddle.to_tensor([2])
    >>> round(paddle.nn.CTCLoss()(logits, labels, frames, lengths).item(), 3)
    0.843
    """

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
    """The loss of a recurrent transducer.

    It takes log-probabilities of [batch, time, longest + 1, classes], labels of [batch, longest],
    and then the lengths of each.

    Args:
        blank: The class number of the blank.
        fastemit_lambda: How much more gradient emitting a label gets.
        reduction: "mean", "sum", or "none" for each loss.

    >>> scores = paddle.nn.functional.log_softmax(paddle.zeros([1, 3, 2, 4]))
    >>> labels, frames, lengths = (paddle.to_tensor(x, "int32") for x in ([[1]], [3], [1]))
    >>> round(paddle.nn.RNNTLoss()(scores, labels, frames, lengths).item(), 3)
    4.447
    """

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
    """A loss for many classes: the binary choices on each label's path through a tree.

    Features of [N, feature_size] and labels of [N] give [N, 1]. With `is_custom`, each call also
    gives the paths.

    Args:
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> layer = paddle.nn.HSigmoidLoss(8, num_classes=100)
    >>> layer(paddle.rand([2, 8]), paddle.to_tensor([3, 97])).shape
    paddle.Size([2, 1])
    """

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
    """A softmax for many classes, sorted by frequency. Rare ones share narrower clusters.

    It takes [N, in_features] and labels of [N]. It returns each label's log-probability, and the
    loss.

    Args:
        in_features: The size of the input's last axis.
        n_classes: How many classes there are.
        cutoffs: The class numbers at which the clusters start.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        div_value: By which each cluster is narrower than the last.

    >>> layer = paddle.nn.AdaptiveLogSoftmaxWithLoss(16, 100, cutoffs=[10])
    >>> scores, loss = layer(paddle.rand([2, 16]), paddle.to_tensor([3, 97]))
    >>> scores.shape, loss.shape
    (paddle.Size([2]), paddle.Size([]))
    """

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
