"""Tests of whether values lie in a set."""

from __future__ import annotations

from oarlock import ops
from oarlock.ops.define import Tensor


class Constraint:
    """Called with values, says which of them lie in the set."""

    def __call__(self, value: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__.")

    def check(self, value: Tensor) -> Tensor:
        """The same as calling the constraint."""
        return self(value)


class Real(Constraint):
    """Anything but NaN."""

    def __call__(self, value: Tensor) -> Tensor:
        return ~ops.isnan(value)


class Range(Constraint):
    """From `lower` to `upper`, both included."""

    def __init__(self, lower: Tensor | float, upper: Tensor | float) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= self._lower) & (value <= self._upper)


class Positive(Constraint):
    """At least 0."""

    def __call__(self, value: Tensor) -> Tensor:
        return value >= 0


class Simplex(Constraint):
    """Vectors of chances that sum to 1, along the last axis."""

    def __call__(self, value: Tensor) -> Tensor:
        return ops.all(value >= 0, -1) & (ops.abs(ops.sum(value, -1) - 1) < 1e-6)


real, positive, simplex = Real(), Positive(), Simplex()
