"""Kinds of random variable, which describe the domains of transforms."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ops.define import Tensor
from paddle.distribution import constraint as constraints


class Variable:
    """Values that meet `constraint`, whose last `event_rank` axes make one event."""

    def __init__(
        self,
        is_discrete: bool = False,
        event_rank: int = 0,
        constraint: constraints.Constraint | None = None,
    ) -> None:
        self._is_discrete, self._event_rank, self._constraint = is_discrete, event_rank, constraint

    @property
    def is_discrete(self) -> bool:
        return self._is_discrete

    @property
    def event_rank(self) -> int:
        return self._event_rank

    def constraint(self, value: Tensor) -> Tensor:
        """Which of the values the variable can take."""
        if self._constraint is None:
            raise ValueError("this Variable has no constraint. Pass one when making it.")
        return self._constraint(value)


class Real(Variable):
    """Any real number."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.real)


class Positive(Variable):
    """A real number that is at least 0."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.positive)


class Independent(Variable):
    """`base` with `reinterpreted_batch_rank` more axes in each event."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)

    def constraint(self, value: Tensor) -> Tensor:
        met, rank = self._base.constraint(value), self._reinterpreted_batch_rank
        return ops.all(met, list(range(-rank, 0))) if rank else met


class Stack(Variable):
    """One variable for each slice along `axis`."""

    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        self._vars, self._axis = vars, axis
        rank = max(v.event_rank for v in vars)
        super().__init__(any(v.is_discrete for v in vars), rank + (-rank <= axis < 0))

    def constraint(self, value: Tensor) -> Tensor:
        slices = zip(self._vars, ops.unbind(value, self._axis), strict=True)
        return ops.stack([v.constraint(x) for v, x in slices], self._axis)


real, positive = Real(), Positive()
