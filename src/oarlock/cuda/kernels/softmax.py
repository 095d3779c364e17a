"""Softmax, its logarithm and their gradients: one launch, with a team of threads for each row."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import cupy

from oarlock.codegen.functions import from_c_library
from oarlock.codegen.fusion import largest
from oarlock.codegen.language import Value, var
from oarlock.core.backend import Kernel
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import per_block, wide_type
from oarlock.cuda.device import tuned
from oarlock.cuda.teams import Member, Rows, Team, divided
from oarlock.ops.nn.softmax import log_softmax_grad_op, log_softmax_op, softmax_grad_op, softmax_op


@per_block
def softmax(
    block: Value, thread: Value, rows: Rows, xs: Sequence[Value], *, team: Team, log: bool
) -> None:
    member, wide = Member(block, thread, rows, team), wide_type(xs[0].type.element)
    peak, total = var(-math.inf, wide), var(0.0, wide)
    for x, _ in member.elements(xs):
        peak.set(largest(peak.read(), x[0].to(wide)))
    peak = member.combined(peak, largest)
    for x, _ in member.elements(xs):
        total += from_c_library("exp", x[0].to(wide) - peak)
    total = member.combined(total)
    total = from_c_library("log", total) if log else total
    for x, y in member.elements(xs):
        shifted = x[0].to(wide) - peak
        y[0] = shifted - total if log else from_c_library("exp", shifted) / total


@per_block
def softmax_grad(
    block: Value, thread: Value, rows: Rows, xs: Sequence[Value], *, team: Team, log: bool
) -> None:
    member, wide = Member(block, thread, rows, team), wide_type(xs[0].type.element)
    total = var(0.0, wide)
    for grad, y, _ in member.elements(xs):
        total += grad[0].to(wide) if log else grad[0].to(wide) * y[0].to(wide)
    total = member.combined(total)
    for *given, result in member.elements(xs):
        grad, y = (x[0].to(wide) for x in given)
        result[0] = grad - from_c_library("exp", y) * total if log else y * (grad - total)


def _select(kernel: Callable[..., None], log: bool, *xs: Spec, axis: int) -> Kernel | None:
    if any(x.dtype is not xs[0].dtype or x.shape != xs[0].shape for x in xs):
        return None

    def run(*arrays: Any) -> Any:
        arrays = *arrays, cupy.empty(arrays[0].shape, arrays[0].dtype)
        divided(arrays, (axis,), whole=True).launch(kernel, arrays, log=log)
        return arrays[-1]

    return run if xs[0].dtype.kind == "f" and xs[0].ndim else None


tuned(softmax_op)(functools.partial(_select, softmax, False))
tuned(log_softmax_op)(functools.partial(_select, softmax, True))
tuned(softmax_grad_op)(functools.partial(_select, softmax_grad, False))
tuned(log_softmax_grad_op)(functools.partial(_select, softmax_grad, True))
