"""Layer and RMS normalisation, a row at a time, and batch normalisation by given statistics."""

from __future__ import annotations

import math
import operator

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import F64, I64, Span, Value, builtin, fma, pointer, value_of
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, widened
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import loops
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.kernels.lines import lines
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel
from oarlock.cpu.selection import is_worth_generating, tuned
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.math.reductions import Axes, reduced_shape
from oarlock.ops.nn.normalization import frozen_norm_op, norm_scale_op, normalize_op, rescale_op

MAX_LENGTH = 16_384  # longer rows need the composite's sums by segments, for accuracy


@kernel
def normalize_rows(dtype: DType, weight_dtype: DType, bias_dtype: DType, center: bool) -> None:
    types = (dtype, widened(dtype), widened(dtype), dtype, weight_dtype, bias_dtype)
    out, means, variances, x, weight, bias, rows, length, one, epsilon = arguments(
        *[pointer(type_of(each)) for each in types], I64, I64, I64, F64
    )
    for line in lines(dtype, True, rows, length, one):
        type, count = line.type, length.to(line.type.vector(1))
        mean = (
            line.reduce(
                operator.add, 0.0, lambda at: x[at].to(type) if center else value_of(0.0, type)
            )
            / count
        )

        def square(at: Span) -> Value:
            return (gap := x[at].to(type) - mean) * gap

        variance = line.reduce(operator.add, 0.0, square) / count
        scale = 1.0 / builtin("sqrt", variance + epsilon.to(type.vector(1)))
        line.store(means, mean)
        line.store(variances, variance)
        gains, shifts = weight - line.item * length, bias - line.item * length
        for at in line:
            out[at] = fma((x[at].to(type) - mean) * scale, gains[at].to(type), shifts[at].to(type))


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
    if not (trailing and x.dtype is not dtypes.float64 and is_worth_generating(x.dtype, x.size)):
        return None
    function = normalize_rows(x.dtype, weight.dtype, bias.dtype, center)
    new = allocator(x.shape, x.dtype)
    new_statistic = allocator(fixed_shape(reduced_shape(x.shape, axes, True)), widened(x.dtype))

    def run(*arrays: Array) -> tuple[Array, ...]:
        results = new(), new_statistic(), new_statistic()
        function(*results, *map(row_major, arrays), x.size // length, length, 1, epsilon)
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
