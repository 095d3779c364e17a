"""Reading a matrix whose columns are contiguous, and widening its elements in registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.codegen.language import I32, Span, Type, Value, minimum

Reader = Callable[[Span], list[Value]]


class Scales(NamedTuple):
    """A row-major matrix of [groups, columns]."""

    start: Value
    group_size: Value  # rows. No vector crosses from one group into the next.


class Columns(NamedTuple):
    """Floats of any width, or levels with scales. With 4 `bits`, a byte holds two columns."""

    start: Value
    step: Value  # from one stored line to the next
    total: Value  # columns
    scales: Scales | None = None
    bits: int = 0

    def reader(self, type: Type, first: Any, count: int, row: Any = 0) -> Reader:
        """For an even number of columns, and spans that lie in the group of that row."""
        shift = int(self.bits == 4)
        last = (self.total >> shift) - 1  # any after it repeat it
        numbers = [minimum((first >> shift) + i, last) for i in range(count >> shift)]
        lines = [self.start + number * self.step for number in numbers]
        if self.scales is None:
            return lambda span: [line[span].to(type) for line in lines]
        own = self.scales.start + row // self.scales.group_size * self.total
        scales = [own[minimum(first + i, self.total - 1)].to(type) for i in range(count)]

        def read(span: Span) -> list[Value]:
            levels = [line[span].to(I32) for line in lines]
            if self.bits == 4:
                levels = [half for byte in levels for half in (byte << 28 >> 28, byte >> 4)]
            return [level.to(type) * scale for level, scale in zip(levels, scales)]

        return read
