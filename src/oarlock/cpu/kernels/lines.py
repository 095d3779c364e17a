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

    def __init__(self, item: Value, length: Value, inner: Value | None, type: Type) -> None:
        self.item, self.length, self.inner = item, length, inner
        self.type = type.vector(2 * target.host().lanes(type.size))

    def __iter__(self) -> Iterator[Span]:
        lanes = self.type.lanes
        if self.inner is None:
            start = self.item * self.length
            yield from spans(start + self.length, lanes, start)
            return
        groups = divide_up(self.inner, lanes)
        columns = Span.up_to(self.item % groups * lanes, self.inner, lanes)
        for at in loop(self.length):
            start = (self.item // groups * self.length + at) * self.inner + columns.start
            yield columns._replace(start=start)

    def store(self, out: Value, result: Value) -> None:
        """Write one number for each line to [outer, inner]."""
        if self.inner is None:
            out[self.item] = shuffle(result, result, [0])
            return
        groups = divide_up(self.inner, self.type.lanes)
        columns = Span.up_to(self.item % groups * self.type.lanes, self.inner, self.type.lanes)
        (out + self.item // groups * self.inner)[columns] = result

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
    lanes = 1 if along_rows else 2 * target.host().lanes(type.size)
    for item in parallel(outer * divide_up(inner, lanes), 5 * length * lanes + 64):
        yield Line(item, length, None if along_rows else inner, type)
