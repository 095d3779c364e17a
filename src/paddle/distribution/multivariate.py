"""Distributions that are described by a Cholesky factor."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.core.locks import cached_property
from oarlock.core.state import scoped
from oarlock.ir.sizes import broadcast_shapes, violated
from oarlock.ops.define import Tensor, check_choice
from oarlock.ops.linalg.factors import cholesky
from oarlock.ops.linalg.solving import triangular_solve
from paddle.distribution._common import Parameter, as_tensors, check_positive, like, log_beta
from paddle.distribution.distribution import Distribution
from paddle.distribution.gamma import Beta


def _diagonal(x: Tensor) -> Tensor:
    return ops.diagonal(x, 0, -2, -1)


def _inverse_of_lower(x: Tensor) -> Tensor:
    return triangular_solve(x, ops.eye(x._shape[-1], dtype=x.dtype), upper=False)


class MultivariateNormal(Distribution):
    """The normal distribution of vectors, given one of three forms of its covariance."""

    def __init__(
        self,
        loc: Parameter,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        if len(given) != 1:
            raise ValueError(
                "MultivariateNormal: pass exactly one of covariance_matrix, precision_matrix and "
                f"scale_tril, got {len(given)}."
            )
        center, matrix = as_tensors(loc, given[0])
        center = ops.atleast_1d(center)
        size = center._shape[-1]
        if matrix.ndim < 2 or any(violated(n != size) for n in matrix._shape[-2:]):
            raise ValueError(
                f"MultivariateNormal: loc of shape {list(center._shape)} needs matrices of "
                f"{size} by {size}, got shape {list(matrix._shape)}."
            )
        if covariance_matrix is not None:
            self._factor = cholesky(matrix)
        elif precision_matrix is not None:
            # Reversing both axes turns the factorization L @ L.T into U @ U.T.
            upper = ops.flip(cholesky(ops.flip(matrix, [-2, -1])), [-2, -1])
            self._factor = _inverse_of_lower(ops.matrix_transpose(upper))
        else:
            self._factor = ops.tril(matrix)
        super().__init__(broadcast_shapes(center._shape[:-1], matrix._shape[:-2]), (size,))
        self.loc, self.dtype = ops.expand(center, self._extend_shape(())), center.dtype

    @cached_property
    def scale_tril(self) -> Tensor:
        return ops.expand(self._factor, (*self.loc._shape, *self.event_shape))

    @cached_property
    def covariance_matrix(self) -> Tensor:
        return ops.matmul(self.scale_tril, self.scale_tril, transpose_y=True)

    @cached_property
    def precision_matrix(self) -> Tensor:
        inverse = _inverse_of_lower(self.scale_tril)
        return ops.matmul(inverse, inverse, transpose_x=True)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return ops.expand(ops.sum(ops.square(self._factor), -1), self.loc._shape)

    def rsample(self, shape: Sequence[int] = []) -> Tensor:
        noise = ops.randn((*self._extend_shape(shape), 1), self.dtype)
        return self.loc + ops.matmul(self._factor, noise)[..., 0]

    def _half_log_det(self) -> Tensor:
        return ops.sum(ops.log(_diagonal(self._factor)), -1)

    def _whitened_square(self, columns: Tensor) -> Tensor:
        """The sum of the squared Mahalanobis lengths of `columns`."""
        return ops.sum(ops.square(ops.matmul(_inverse_of_lower(self._factor), columns)), [-2, -1])

    def log_prob(self, value: Tensor) -> Tensor:
        distance = self._whitened_square((like(value, self.loc) - self.loc)[..., None])
        return -(distance + self.event_shape[0] * math.log(2 * math.pi)) / 2 - self._half_log_det()

    def entropy(self) -> Tensor:
        standard = self.event_shape[0] * math.log(2 * math.pi * math.e) / 2
        return ops.expand(self._half_log_det() + standard, self.batch_shape)


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices, with density as ``det ** (concentration - 1)``.

    `sample_method` is "onion" or "cvine". Both draw from the same distribution.
    """

    def __init__(
        self, dim: int = 2, concentration: Parameter = 1.0, sample_method: str = "onion"
    ) -> None:
        if not isinstance(dim, int):
            raise TypeError(f"LKJCholesky: dim must be an int, got {dim!r}.")
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be at least 2, got {dim}.")
        check_choice("sample_method", sample_method, ("onion", "cvine"))
        check_positive("LKJCholesky", concentration=concentration)
        (self.concentration,) = as_tensors(concentration)
        self.dim, self.sample_method = dim, sample_method
        super().__init__(self.concentration._shape, (dim, dim))

    def _levels(self) -> tuple[Tensor, Tensor]:
        """The positions along a side, and the beta parameter of each column's correlations."""
        index = ops.arange(self.dim, dtype=self.concentration.dtype)
        return index, self.concentration[..., None] + ops.clip(self.dim - 2 - index, 0.0) / 2

    def _onion(self, shape: Sequence[int]) -> Tensor:
        """Below the diagonal, each row has an even direction and a squared length from a beta."""
        index, level = self._levels()
        squared = Beta(ops.clip(index, 1.0) / 2, ops.roll(level, 1, -1)).sample(shape)
        squared = ops.where(index > 0, squared, 0.0)
        noise = ops.tril(ops.randn(self._extend_shape(shape), index.dtype), -1)
        length = ops.where(index > 0, ops.sum(ops.square(noise), -1), 1.0)
        return noise * ops.sqrt(squared / length)[..., None] + ops.diag_embed(ops.sqrt(1 - squared))

    def _cvine(self, shape: Sequence[int]) -> Tensor:
        """Each partial correlation takes its share of the length that is left in its row."""
        level = ops.expand(self._levels()[1][..., None, :], self._extend_shape(()))
        share = Beta(level, level).sample(shape)
        below = ops.tril(ops.ones(self.event_shape, dtype="bool"), -1)
        left = ops.cumprod(ops.where(below, 2 * ops.sqrt(share * (1 - share)), 1.0), -1)
        before = ops.concat([ops.ones_like(left[..., :1]), left[..., :-1]], -1)
        return ops.where(below, 2 * share - 1, ops.eye(self.dim, dtype=level.dtype)) * before

    def sample(self, sample_shape: Sequence[int] = []) -> Tensor:
        with scoped(grad_enabled=False):
            return (self._onion if self.sample_method == "onion" else self._cvine)(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        index, level = (x[..., :-1] for x in self._levels())
        logs = ops.log(_diagonal(like(value, index))[..., 1:])
        volume = (self.dim - 1 - index) * (log_beta(level, level) + (2 * level - 1) * math.log(2))
        return ops.sum(2 * (level - 1) * logs - volume, -1)
