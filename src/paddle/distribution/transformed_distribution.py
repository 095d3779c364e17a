"""The distribution of a transformed random variable."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import Tensor
from paddle.distribution._common import sum_last
from paddle.distribution.distribution import Distribution
from paddle.distribution.transform import ChainTransform, Transform


class TransformedDistribution(Distribution):
    """The distribution of draws from `base` after `transforms`, applied in order."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        if not isinstance(base, Distribution):
            raise TypeError(
                f"TransformedDistribution: base must be a Distribution, got {type(base).__name__}."
            )
        self._base, self._transforms, self._chain = base, transforms, ChainTransform(transforms)
        drawn, needed = base.batch_shape + base.event_shape, self._chain._domain.event_rank
        self._chain._check_rank(drawn, needed)
        self._extra_rank = len(base.event_shape) - needed
        shape = tuple(self._chain.forward_shape(drawn))
        cut = len(shape) - self._chain._codomain.event_rank - max(self._extra_rank, 0)
        super().__init__(shape[:cut], shape[cut:])

    def _draws(self, shape: Sequence[int], method: str) -> Tensor:
        """Where a transform's parameters add batch axes, each entry gets a draw of its own."""
        own = self._base.batch_shape + self._base.event_shape
        wanted = self._chain.inverse_shape(self.batch_shape + self.event_shape)
        added = wanted[: len(wanted) - len(own)]
        return self._chain.forward(
            getattr(self._base, method)([*shape, *added] if added else shape)
        )

    def sample(self, shape: Sequence[int] = []) -> Tensor:
        with scoped(grad_enabled=False):
            return self._draws(shape, "sample")

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        return self._draws(shape, "rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._chain.inverse(value if isinstance(value, Tensor) else ops.to_tensor(value))
        stretch = sum_last(self._chain.forward_log_det_jacobian(x), self._extra_rank)
        return sum_last(self._base.log_prob(x), -self._extra_rank) - stretch
