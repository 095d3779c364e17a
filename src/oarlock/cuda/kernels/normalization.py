"""Every norm and its gradient: one launch, or two if the rows are few and long, as a batch's are.

Then the first leaves each part's sums, and the second combines those and writes the result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import cupy

from oarlock import ops
from oarlock.codegen.language import Value, builtin, var, when
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import widened
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import per_block, wide_type
from oarlock.cuda.device import tuned
from oarlock.cuda.kernels.reductions import reduce
from oarlock.cuda.teams import Member, Rows, Team, divided
from oarlock.ops.define import REAL_FLOAT, Tensor, elementwise
from oarlock.ops.math.reductions import Axes, reduced_shape
from oarlock.ops.nn.normalization import batch_norm_grad_op, normalize_grad_op, normalize_op

Pair = Sequence[Value]


def _store(condition: Value, arrays: Pair, at: Value, *values: Value) -> None:
    with when(condition):
        for array, value in zip(arrays, values):
            array[at] = value


@per_block
def normalize(
    block: Value,
    thread: Value,
    rows: Rows,
    xs: Sequence[Value],
    epsilon: Value,
    of_parts: Pair | None,
    of_rows: Pair | None,
    *,
    team: Team,
    center: bool,
) -> None:
    """A part has a mean and a sum of squared gaps from it, and a row a mean and a variance."""
    member, wide = Member(block, thread, rows, team), wide_type(xs[0].type.element)
    total, squares, count = var(0.0, wide), var(0.0, wide), rows.inner.size.to(wide)
    if of_parts and of_rows:
        for part, slot in member.parts():
            total += of_parts[0][slot] * member.length_of(part).to(wide)
        mean = member.combined(total) / count
        for part, slot in member.parts():
            gap = of_parts[0][slot] - mean
            squares += of_parts[1][slot] + gap * gap * member.length_of(part).to(wide)
    else:
        mean = total.read()
        if center:
            for x, *_ in member.elements(xs):
                total += x[0].to(wide)
            mean = member.combined(total) / member.length_of(member.part).to(wide)
        for x, *_ in member.elements(xs):
            gap = x[0].to(wide) - mean
            squares += gap * gap
    squares = member.combined(squares)
    if not of_rows:
        assert of_parts
        return _store(member.leads, of_parts, member.slot, mean, squares)
    _store(member.leads & (member.part == 0), of_rows, member.row, mean, squares / count)
    scale = 1.0 / builtin("sqrt", squares / count + epsilon.to(wide))
    for *given, y in member.elements(xs):
        x, weight, bias = (each[0].to(wide) for each in given)
        y[0] = (x - mean) * scale * weight + bias


@per_block
def normalize_grad(
    block: Value,
    thread: Value,
    rows: Rows,
    xs: Sequence[Value],
    epsilon: Value,
    of_parts: Pair | None,
    of_rows: Pair | None,
    *,
    team: Team,
    center: bool,
    one_weight: bool,
) -> None:
    """With `one_weight` for a whole row, its two sums are the bias's and the weight's gradients."""
    member, wide = Member(block, thread, rows, team), wide_type(xs[0].type.element)
    level, slope, count = var(0.0, wide), var(0.0, wide), rows.inner.size.to(wide)

    def terms(grad: Value, x: Value, mean: Value, variance: Value, weight: Value) -> Pair:
        scale = 1.0 / builtin("sqrt", variance[0] + epsilon.to(wide))
        early, late = (1.0, weight[0]) if one_weight else (weight[0], 1.0)
        return grad[0] * early, (x[0] - mean[0]) * scale, scale * late

    if of_parts and of_rows:
        for _, slot in member.parts():
            level += of_parts[0][slot]
            slope += of_parts[1][slot]
    else:
        for *given, _ in member.elements(xs):
            grad, standard, _ = terms(*given)
            level += grad
            slope += grad * standard
    level, slope = member.combined(level), member.combined(slope)
    if not of_rows:
        assert of_parts
        return _store(member.leads, of_parts, member.slot, level, slope)
    _store(member.leads & (member.part == 0), of_rows, member.row, level, slope)
    level, slope = level / count if center else 0.0, slope / count
    for *given, result in member.elements(xs):
        grad, standard, factor = terms(*given)
        result[0] = (grad - level - standard * slope) * factor


def _in_stages(
    kernel: Callable[..., None], x: Spec, arrays: Any, axes: Axes, epsilon: float, **constants: Any
) -> tuple[Any, ...]:
    """The result, and the two values of each row."""
    wide, arrays = widened(x.dtype).numpy, (*arrays, cupy.empty(x.shape, x.dtype.numpy))
    division, of_parts = divided(arrays, axes), None
    if (parts := division.rows.parts) > 1:
        of_parts = [cupy.empty(division.rows.outer.size * parts, wide) for _ in range(2)]
        division.launch(kernel, arrays, epsilon, of_parts, None, **constants)
    of_rows = [cupy.empty(reduced_shape(x.shape, axes, keepdim=True), wide) for _ in range(2)]
    division.launch(kernel, arrays, epsilon, of_parts, of_rows, **constants)
    return arrays[-1], *of_rows


@tuned(normalize_op)
def forward(
    x: Spec, *affine: Spec, axes: Axes, shared: Axes, epsilon: float, center: bool
) -> Kernel | None:
    if not x.size or any(widened(each.dtype) is not widened(x.dtype) for each in affine):
        return None
    return lambda *arrays: _in_stages(normalize, x, arrays, axes, epsilon, center=center)


@elementwise(REAL_FLOAT)
def affine_terms_op(
    grad: Tensor, x: Tensor, mean: Tensor, variance: Tensor, *, epsilon: Any
) -> Any:
    return grad * ((x - mean) * ops.rsqrt(variance + epsilon)), grad * 1


@tuned(normalize_grad_op, batch_norm_grad_op)
def backward(*xs: Spec, axes: Axes, shared: Axes, epsilon: float, center: bool) -> Kernel | None:
    x, one_weight = xs[1], shared == axes
    if not x.size or x.dtype.is_narrow or any(each.dtype is not x.dtype for each in xs):
        return None
    terms = affine_terms_op.variant(xs[:4], {"epsilon": epsilon}).expression
    shape = reduced_shape(x.shape, shared, keepdim=True)

    def run(*arrays: Any) -> Any:
        to_x, to_bias, to_weight = _in_stages(
            normalize_grad, x, arrays, axes, epsilon, center=center, one_weight=one_weight
        )
        if not one_weight:
            to_weight, to_bias = reduce(terms, arrays[:4], shared, "sum", x.dtype, x.dtype)
        return to_x, to_weight.reshape(shape), to_bias.reshape(shape)

    return run
