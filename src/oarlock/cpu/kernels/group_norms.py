"""Group and instance normalisation, and the gradients of those and of layer normalisation.

A row is what shares a mean. It is read several times, while it is in the cache.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from oarlock.codegen.language import (
    F32,
    F64,
    Span,
    Value,
    builtin,
    divide_up,
    fma,
    fold,
    loop,
    minimum,
    spans,
    var,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, floats
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.kernels.reductions import ROW_SEGMENT
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import is_large, tuned
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.math.reductions import Axes, reduced_shape, sum_op
from oarlock.ops.nn.normalization import normalize_grad_op

MIN_ROWS = 8  # with fewer, the composite's sums give the threads more to share
PARTS, PART_ROWS = 128, 16  # partial sums of a layer norm's weight, and the least rows in one


def _totals(count: Value, terms: Callable[[Span], list[Value]], sums: int) -> list[Value]:
    """By segments, which are added up in float64."""
    lanes, totals = 4 * target.host().lanes(4) // sums, [var(0.0, F64) for _ in range(sums)]
    for start in loop(0, count, ROW_SEGMENT):
        parts = [var(0.0, F32.vector(lanes)) for _ in totals]
        for span in spans(minimum(start + ROW_SEGMENT, count), lanes, start):
            for part, term in zip(parts, terms(span)):
                part += span.fill(term, 0.0)
        for total, part in zip(totals, parts):
            total += fold(part.read(), operator.add).to(F64)
    return [total.to(F32) for total in totals]


def _spans(count: Value) -> Any:
    return spans(count, 2 * target.host().lanes(4))


@kernel
def normalize_groups() -> None:
    """`x` is [samples, groups, channels of a group, positions]."""
    out, means, variances, x, weight, bias, epsilon = arguments(*[FLOATS] * 6, F32)
    groups, channels, area = x.size(1), x.size(2), x.size(3)
    for row in parallel(x.size(0) * groups, 3 * channels * area + 64):
        own, count = x + row * channels * area, channels * area
        means[row] = mean = _totals(count, lambda at: [own[at]], 1)[0] / count.to(F32)
        (squares,) = _totals(count, lambda at: [(gap := own[at] - mean) * gap], 1)
        variances[row] = variance = squares / count.to(F32)
        scale = 1.0 / builtin("sqrt", variance + epsilon)
        for channel in loop(channels):
            number, to = row % groups * channels + channel, out + row * count + channel * area
            gain, shift = scale * weight[number], bias[number]
            for span in _spans(area):
                to[span] = fma((own + channel * area)[span] - mean, gain, shift)


@kernel
def project_groups(center: bool) -> None:
    """`sums` is [samples, 2, channels]: the gradients of the weight and of the bias."""
    out, sums, grad, x, means, variances, weight, epsilon = arguments(*[FLOATS] * 7, F32)
    groups, channels, area = x.size(1), x.size(2), x.size(3)
    for row in parallel(x.size(0) * groups, 5 * channels * area + 64):
        mean, scale = means[row], 1.0 / builtin("sqrt", variances[row] + epsilon)
        first, level, slope = row % groups * channels, var(0.0, F32), var(0.0, F32)
        for channel in loop(channels):
            shares, own = (a + (row * channels + channel) * area for a in (grad, x))
            moment, total = _totals(area, lambda at: [shares[at] * (own[at] - mean), shares[at]], 2)
            to = sums + row // groups * 2 * groups * channels + first + channel
            to[0], to[groups * channels] = moment * scale, total
            slope += moment * scale * weight[first + channel]
            level += total * weight[first + channel] * float(center)
        count = (channels * area).to(F32)
        tilt, shift = slope * scale / count, level / count
        for channel in loop(channels):
            shares, own, to = (a + (row * channels + channel) * area for a in (grad, x, out))
            gain = weight[first + channel]
            for span in _spans(area):
                to[span] = (shares[span] * gain - shift - (own[span] - mean) * tilt) * scale


@kernel
def project_rows(center: bool) -> None:
    """Each element of a row has its own weight. `sums` is [parts, 2, length]."""
    out, sums, grad, x, means, variances, weight, epsilon = arguments(*[FLOATS] * 7, F32)
    rows, length = x.size(0), x.size(2)
    for part in parallel(sums.size(0), 6 * length * divide_up(rows, sums.size(0))):
        moments = sums + part * 2 * length
        for span in _spans(2 * length):
            moments[span] = 0.0
        for row in loop(part * rows // sums.size(0), (part + 1) * rows // sums.size(0)):
            mean, scale = means[row], 1.0 / builtin("sqrt", variances[row] + epsilon)
            shares, own, to = (a + row * length for a in (grad, x, out))

            def terms(at: Span) -> list[Value]:
                share, gain = shares[at], weight[at]
                moment = share * ((own[at] - mean) * scale)
                moments[at] += moment
                (moments + length)[at] += share
                return [moment * gain, share * gain]

            slope, level = _totals(length, terms, 2)
            tilt, shift = slope * scale / length.to(F32), level * float(center) / length.to(F32)
            for span in _spans(length):
                to[span] = (shares[span] * weight[span] - shift - (own[span] - mean) * tilt) * scale


def _layout(x: ArraySpec, others: Any, axes: Axes, shared: Axes) -> tuple[int, ...] | None:
    """The shape as [samples, groups, channels of a group, positions], if the axes are so."""
    roles = [(axis in axes) * 2 + ((axis in shared) == (axis in axes)) for axis in range(x.ndim)]
    sizes = [math.prod(n for n, own in zip(x.shape, roles) if own == role) for role in range(4)]
    is_plain = is_large(x) and all(each.dtype is dtypes.float32 for each in (x, *others))
    return (
        tuple(sizes)
        if is_plain and roles == sorted(roles) and sizes[0] * sizes[1] >= MIN_ROWS
        else None
    )


def by_groups(x: ArraySpec, *affine: ArraySpec, axes: Axes, shared: Axes, epsilon: float) -> Any:
    if not (shape := _layout(x, affine, axes, shared)):
        return None
    statistics = fixed_shape(reduced_shape(x.shape, axes, keepdim=True))

    def run(array: Array, *given: Array) -> tuple[Array, ...]:
        results = floats(*x.shape), floats(*statistics), floats(*statistics)
        operands = row_major(array).reshape(shape), *map(row_major, given)
        normalize_groups()(*results, *operands, epsilon)
        return results

    return run


@tuned(normalize_grad_op)
def normalize_grad(
    grad: ArraySpec, x: ArraySpec, *rest: ArraySpec, axes: Axes, shared: Axes, **attrs: Any
) -> Kernel | None:
    if not (shape := _layout(x, (grad, *rest), axes, shared)):
        return None
    by_rows, channels = shape[1] == shape[3] == 1, shape[1] * shape[2]
    parts = min(divide_up(shape[0], PART_ROWS), PARTS) if by_rows else shape[0]
    add_up = sum_op.select(
        [ArraySpec((parts, channels), x.dtype)], {"axes": (0,), "keepdim": False}
    )

    def run(*arrays: Array) -> tuple[Array, ...]:
        shares, array, *given = map(row_major, arrays)
        out, sums = floats(*x.shape), floats(parts, 2, channels)
        function = (project_rows if by_rows else project_groups)(attrs["center"])
        function(out, sums, shares, array.reshape(shape), *given, attrs["epsilon"])
        return out, *(add_up(row_major(sums[:, at])).reshape(rest[-1].shape) for at in (0, 1))

    return run
