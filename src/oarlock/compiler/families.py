"""One compiled function for the paths that differ only in their sizes.

The first path of a family is compiled for its own sizes. When another comes, each size that has
changed becomes a free one, and sizes that have always been equal become the same one. That function
serves every later path in which the rest stay fixed, and those stay equal.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, wrap
from oarlock.ir.sizes import Dim, Size
from oarlock.ir.tracer import Tracer

SIZED = "shape", "size", "sizes", "index", "padding"  # the attributes whose numbers are sizes


def without_sizes(value: Any, sizes: list[int]) -> Any:
    """An attribute with `int` in place of each size, which goes to `sizes`."""
    if type(value) is tuple:
        return tuple([without_sizes(item, sizes) for item in value])
    if type(value) is int and value >= 0:
        sizes.append(value)
        return int
    return value


class Family:
    """A path's sizes are a flat list: those of its inputs, attributes and results, as they come."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.first = sizes
        self.free: dict[int, int] = {}  # by position, the first position of the same free size
        self.compiled: Any = None  # for those free sizes. False if it cannot be traced so.

    def fits(self, sizes: Sequence[int]) -> bool:
        free, first = self.free, self.first
        return all(
            size == (sizes[free[at]] if at in free else first[at]) for at, size in enumerate(sizes)
        )

    def widened(self, sizes: Sequence[int]) -> Family:
        """With as few free sizes as make these fit too. Other threads may be reading this one."""
        wider, leaders = Family(self.first), dict[Any, int]()
        wider.free = {
            at: leaders.setdefault((self.free.get(at), self.first[at], size), at)
            for at, size in enumerate(sizes)
            if at in self.free or size != self.first[at]
        }
        return wider


class FreeSizes:
    """Gives a path that is being traced its sizes, in the order of its family's list."""

    def __init__(self, family: Family, tracer: Tracer) -> None:
        self._tracer, self._known, self._symbols = tracer, dict[int, Size](), dict[int, Dim]()
        self._leaders: Iterator[int | None] = map(family.free.get, range(len(family.first)))
        self.carriers: dict[int, Tensor] = {}  # by position, inputs that only tell a size

    def spec(self, spec: Spec) -> Spec:
        """For an input."""
        leaders = zip(spec.shape, self._leaders)
        return Spec([n if at is None else self._symbol(at) for n, at in leaders], spec.dtype)

    def _symbol(self, at: int) -> Dim:
        """An input's shape holds symbols, and no formulas."""
        if at not in self._symbols:
            self._symbols[at] = Dim.fresh()
            self._known.setdefault(at, self._symbols[at])
        return self._symbols[at]

    def attribute(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple([self.attribute(item) for item in value])
        if type(value) is not int or value < 0 or (at := next(self._leaders)) is None:
            return value
        if at not in self._known:  # Python has computed it
            self.carriers[at] = self._tracer.input(Spec((self._symbol(at), 0), dtypes.bool))
        return self._known[at]

    def learn(self, result: Tensor) -> None:
        for size, at in zip(result._shape, self._leaders):
            if at is not None:
                self._known.setdefault(at, size)


def carrier(size: int) -> Tensor:
    return wrap(np.empty((size, 0), bool))
