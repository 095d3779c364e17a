"""Layers that compare vectors."""

from __future__ import annotations

from oarlock.ops.define import Tensor
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, alias, showing


class PairwiseDistance(Layer):
    """The distance between each row of one tensor and the same row of another.

    Two inputs of [N, D] give [N].

    Args:
        p: The power of the norm.
        epsilon: Added to each difference.
        keepdim: Keep the reduced axes, with size 1.

    >>> x = paddle.to_tensor([[0.0, 0.0]])
    >>> print(paddle.nn.PairwiseDistance()(x, paddle.to_tensor([[3.0, 4.0]])).numpy().round(2))
    [5.]
    """

    @accepting(eps="epsilon")
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self.p, self.epsilon, self.keepdim = p, epsilon, keepdim
        self.name = name

    @accepting(x1="x", x2="y")
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return F.pairwise_distance(x, y, p=self.p, epsilon=self.epsilon, keepdim=self.keepdim)

    extra_repr = showing("p", "epsilon", "keepdim")

    eps = alias("epsilon")
    norm = alias("p")


class CosineSimilarity(Layer):
    """The cosine of the angle between two tensors' vectors along `axis`.

    That axis is dropped.

    Args:
        eps: Keeps a divisor away from 0.

    >>> x = paddle.to_tensor([[1.0, 0.0]])
    >>> print(paddle.nn.CosineSimilarity()(x, paddle.to_tensor([[1.0, 1.0]])).numpy().round(2))
    [0.71]
    """

    @accepting(dim="axis")
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__()
        self.axis, self.eps = axis, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, axis=self.axis, eps=self.eps)

    extra_repr = showing("axis", "eps")

    dim = alias("axis")

    _axis = alias("axis")
    _eps = alias("eps")
