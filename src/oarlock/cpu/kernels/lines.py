"""Kernels that make several passes over each line along one axis, while it is in the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    Span,
    Type,
    Value,
    divide_up,
    either,
    fold,
    loop,
    shuffle,
    spans,
    splat,
    var,
)
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.cpu import target
from oarlock.cpu.runtime import parallel


class Line:
    """One row, or a column for each lane."""

    def __init__(
        self, item: Value, length: Value, type: Type, inner: Any = None, columns: Any = None
    ) -> None:
        """`item` counts rows, or else blocks of [length, inner], of which it has some `columns`."""
        self.item, self.length, self.type = item, length, type
        self.inner, self.columns = inner, columns

    def __iter__(self) -> Iterator[Span]:
        lanes = self.type.lanes
        if self.inner is None:
            start = self.item * self.length
            yield from spans(start + self.length, lanes, start)
            return
        for at in loop(self.length):
            start = (self.item * self.length + at) * self.inner + self.columns.start
            yield self.columns._replace(start=start)

    def store(self, out: Value, result: Value) -> None:
        """Write one number for each line to [outer, inner]."""
        if self.inner is None:
            out[self.item] = shuffle(result, result, [0])
            return
        (out + self.item * self.inner)[self.columns] = result

    def reduce(self, combine: Any, neutral: float, element: Callable[[Span], Value]) -> Value:
        total = var(neutral, self.type)
        for span in self:
            total.set(combine(span.fill(element(span), neutral), total))
        return (
            splat(fold(total.read(), combine), self.type.lanes)
            if self.inner is None
            else total.read()
        )


def lines(
    dtype: DType, along_rows: bool, outer: Value, length: Value, inner: Value
) -> Iterator[Line]:
    type = type_of(dtypes.widened(dtype))
    type = type.vector(2 * target.host().lanes(type.size))
    if along_rows:
        for row in parallel(outer, 5 * length + 64):
            yield Line(row, length, type)
        return
    groups = divide_up(inner, lanes := type.lanes)
    for item in parallel(outer * groups, 5 * length * lanes + 64):
        left = item % groups * lanes
        for is_whole in either(left + lanes <= inner):  # some processors are slow to mask a store
            columns = Span(left, lanes) if is_whole else Span.up_to(left, inner, lanes)
            yield Line(item // groups, length, type, inner, columns)
