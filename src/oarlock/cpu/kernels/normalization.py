"""Layer and RMS normalisation, a row at a time, and batch normalisation by given statistics."""

from __future__ import annotations

import functools
import math
import operator

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import F32, F64, I64, Span, Value, builtin, fma, pointer, value_of
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, widened
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import loops
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.kernels.group_norms import by_groups
from oarlock.cpu.kernels.lines import lines
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, workspace
from oarlock.cpu.selection import is_single_or_half, is_worth_generating, tuned
from oarlock.cpu.widening import as_float32
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.math.reductions import Axes, reduced_shape
from oarlock.ops.nn.normalization import (
    frozen_norm_op,
    norm_scale_op,
    normalize_op,
    rescale_op,
    rms_norm_op,
)

MAX_LENGTH = 16_384  # longer rows need the composite's sums by segments, for accuracy
MANY_ROWS = 32  # which repay widening the weight and the bias first


@kernel
def normalize_rows(dtype: DType, weight_dtype: DType, bias_dtype: DType, center: bool) -> None:
    types = (dtype, widened(dtype), widened(dtype), dtype, weight_dtype, bias_dtype)
    out, means, variances, x, weight, bias, rows, length, one, epsilon = arguments(
        *[pointer(type_of(each)) for each in types], I64, I64, I64, F64
    )
    room = length if dtype.is_half else 0  # for the row as float32
    every = lines(dtype, True, rows, length, one)
    for line, wide in ((each, wide) for each in every for wide in workspace(F32, room)):
        type, count, start = line.type, length.to(line.type.vector(1)), line.item * length
        row = wide - start if dtype.is_half else x

        def element(at: Span) -> Value:
            if dtype.is_half:
                row[at] = x[at]
            return row[at] if center else value_of(0.0, type)

        mean = line.reduce(operator.add, 0.0, element) / count
        variance = line.reduce(operator.add, 0.0, lambda at: (gap := row[at] - mean) * gap) / count
        scale = 1.0 / builtin("sqrt", variance + epsilon.to(type.vector(1)))
        line.store(means, mean)
        line.store(variances, variance)
        gains, shifts = weight - start, bias - start
        for at in line:
            out[at] = fma((row[at] - mean) * scale, gains[at].to(type), shifts[at].to(type))


@tuned(normalize_op)
def normalize(
    x: ArraySpec,
    weight: ArraySpec,
    bias: ArraySpec,
    *,
    axes: Axes,
    shared: Axes,
    epsilon: float,
    center: bool,
) -> Kernel | None:
    length = math.prod(x.shape[len(shared) :])
    trailing = (*shared, *axes) == tuple(range(x.ndim)) and length <= MAX_LENGTH
    if not (trailing and is_worth_generating(x.dtype, x.size)):
        return (
            by_groups(x, weight, bias, axes=axes, shared=shared, epsilon=epsilon)
            if center
            else None
        )
    if x.size >= MANY_ROWS * length and (weight.dtype.is_half or bias.dtype.is_half):
        select = functools.partial(
            normalize, axes=axes, shared=shared, epsilon=epsilon, center=center
        )
        wide = select(x, *[ArraySpec(each.shape, dtypes.float32) for each in (weight, bias)])
        return wide and (lambda array, *affine: wide(array, *map(as_float32, affine)))
    function = normalize_rows(x.dtype, weight.dtype, bias.dtype, center)
    new = allocator(x.shape, x.dtype)
    new_statistic = allocator(fixed_shape(reduced_shape(x.shape, axes, True)), widened(x.dtype))

    def run(*arrays: Array) -> tuple[Array, ...]:
        results = new(), new_statistic(), new_statistic()
        function(*results, *map(row_major, arrays), x.size // length, length, 1, epsilon)
        return results

    return run


@kernel
def scale_by_rms(dtype: DType, weight_dtype: DType) -> None:
    types = [pointer(type_of(each)) for each in (dtype, dtypes.float32, dtype, weight_dtype)]
    out, factors, x, weight, rows, length, one, epsilon = arguments(*types, I64, I64, I64, F32)
    for line in lines(dtype, True, rows, length, one):
        squares = line.reduce(operator.add, 0.0, lambda at: (own := x[at].to(F32)) * own)
        factor = 1.0 / builtin("sqrt", squares / length.to(F32) + epsilon)
        line.store(factors, factor)
        for at in line:
            out[at] = x[at].to(F32) * factor * (weight - line.item * length)[at].to(F32)


@tuned(rms_norm_op)
def rms_norm(x: ArraySpec, weight: ArraySpec, *, rank: int, epsilon: float) -> Kernel | None:
    are_plain = is_single_or_half(x.dtype) and is_single_or_half(weight.dtype)
    if not (are_plain and x.size and (length := weight.size) <= MAX_LENGTH):
        return None
    function, new = scale_by_rms(x.dtype, weight.dtype), allocator(x.shape, x.dtype)
    new_factors = allocator(x.shape[: x.ndim - rank], dtypes.float32)
    sizes = x.size // length, length, 1, epsilon

    def run(array: Array, gains: Array) -> tuple[Array, ...]:
        function(*(results := (new(), new_factors())), row_major(array), row_major(gains), *sizes)
        return results

    return run


@tuned(frozen_norm_op)
def frozen_norm(x: ArraySpec, *vectors: ArraySpec, axis: int, epsilon: float) -> Kernel | None:
    """The body's two loops, without the tensors and views in between."""
    if any(spec.dtype is not dtypes.float32 for spec in (x, *vectors)):
        return None
    shape = [x.shape[axis], *[1] * (x.ndim - axis - 1)]
    scale = loops.compiled(norm_scale_op.variant([x, x, epsilon], {}).expression)
    rescale = loops.compiled(rescale_op.variant([x] * 4, {}).expression)

    def run(array: Array, *given: Array) -> Array:
        mean, variance, weight, bias = [vector.reshape(shape) for vector in given]
        return rescale(array, mean, scale(variance, weight, epsilon), bias)

    return run
