"""Softmax, log-softmax and their gradients, along any axis."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.codegen.functions import exp_of_nonpositive, log
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    I64,
    Span,
    Type,
    Value,
    divide_up,
    fold,
    loop,
    maximum,
    pointer,
    spans,
    splat,
    var,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.kernels.reductions import around
from oarlock.cpu.kernels.selection import is_worth_generating, tuned
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel


class Line:
    """The elements that are normalised together: one row, or a column for each lane."""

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

    def reduce(self, combine: Any, neutral: float, element: Callable[[Span], Value]) -> Value:
        total = var(neutral, self.type)
        for span in self:
            total.set(combine(span.fill(element(span), neutral), total))
        return (
            splat(fold(total.read(), combine), self.type.lanes)
            if self.inner is None
            else total.read()
        )


def _lines(
    dtype: DType, along_rows: bool, outer: Value, length: Value, inner: Value
) -> Iterator[Line]:
    type = type_of(dtypes.widened(dtype))
    lanes = 1 if along_rows else 2 * target.host().lanes(type.size)
    for item in parallel(outer * divide_up(inner, lanes), 5 * length * lanes + 64):
        yield Line(item, length, None if along_rows else inner, type)


def _softmax(line: Line, out: Value, x: Value, logarithm: bool) -> None:
    top = line.reduce(maximum, -math.inf, lambda at: x[at].to(line.type))  # NaN comes back below
    keeps = not logarithm and out.type.element.kind == "f"  # a narrow result would round twice

    def grown(at: Span) -> Value:
        value = exp_of_nonpositive(x[at].to(line.type) - top)
        if keeps:
            out[at] = value
        return value

    total = line.reduce(operator.add, 0.0, grown)
    factor = log(total) if logarithm else 1.0 / total
    for at in line:
        if logarithm:
            out[at] = x[at].to(line.type) - top - factor
        else:
            out[at] = (out[at] if keeps else grown(at)) * factor


def _gradient(line: Line, out: Value, grad: Value, y: Value, logarithm: bool) -> None:
    def term(at: Span) -> Value:
        return grad[at].to(line.type) * (1.0 if logarithm else y[at].to(line.type))

    total = line.reduce(operator.add, 0.0, term)
    for at in line:
        g, value = grad[at].to(line.type), y[at].to(line.type)
        out[at] = g - exp_of_nonpositive(value) * total if logarithm else value * (g - total)


@kernel
def softmax_lines(name: str, dtype: DType, along_rows: bool) -> None:
    backward = name.endswith("_grad")
    *arrays, outer, length, inner = arguments(
        *[pointer(type_of(dtype))] * (2 + backward), *[I64] * 3
    )
    step: Any = _gradient if backward else _softmax
    for line in _lines(dtype, along_rows, outer, length, inner):
        step(line, *arrays, name.startswith("log"))


def _select(name: str, *xs: Spec, axis: int) -> Kernel | None:
    x = xs[0]
    if not (x.ndim and x.dtype.is_inexact and is_worth_generating(x.dtype, x.size)):
        return None
    sizes, new = around(x.shape, axis), allocator(x.shape, x.dtype)
    function = softmax_lines(name, x.dtype, sizes[2] == 1)

    def run(*arrays: Array) -> Array:
        function(out := new(), *map(row_major, arrays), *sizes)
        return out

    return run


for _name in ("softmax", "log_softmax", "softmax_grad", "log_softmax_grad"):
    tuned(_name)(functools.partial(_select, _name))
