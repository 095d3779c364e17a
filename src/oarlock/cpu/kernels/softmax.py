"""Softmax, log-softmax and their gradients, along any axis."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from oarlock.codegen.functions import exp_of_nonpositive, log
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    I64,
    Span,
    Value,
    maximum,
    pointer,
)
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.cpu.kernels.copying import on_row_major
from oarlock.cpu.kernels.lines import Line, lines
from oarlock.cpu.kernels.reductions import around
from oarlock.cpu.runtime import arguments, kernel
from oarlock.cpu.selection import is_worth_generating, tuned
from oarlock.ops.nn.softmax import log_softmax_grad_op, log_softmax_op, softmax_grad_op, softmax_op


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
    for line in lines(dtype, along_rows, outer, length, inner):
        step(line, *arrays, name.startswith("log"))


def _select(name: str, *xs: ArraySpec, axis: int) -> Kernel | None:
    x = xs[0]
    if not (x.ndim and x.dtype.is_inexact and is_worth_generating(x.dtype, x.size)):
        return None
    if any(other.shape != x.shape or other.dtype is not x.dtype for other in xs):
        return None
    sizes = around(x.shape, axis)
    return on_row_major(softmax_lines(name, x.dtype, sizes[2] == 1), [x], *sizes)


tuned(softmax_op)(functools.partial(_select, "softmax"))
tuned(log_softmax_op)(functools.partial(_select, "log_softmax"))
tuned(softmax_grad_op)(functools.partial(_select, "softmax_grad"))
tuned(log_softmax_grad_op)(functools.partial(_select, "log_softmax_grad"))
