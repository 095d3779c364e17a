"""Sampling images at a grid of points, and its gradients. Deformable convolution uses it too."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.codegen import fusion
from oarlock.codegen.language import (
    F32,
    I32,
    I64,
    Span,
    Value,
    builtin,
    divide_up,
    fma,
    loop,
    minimum,
    pack,
    scratch,
    select,
    spans,
    value_of,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, floats, logical, suits
from oarlock.cpu.kernels.copying import cross, row_major
from oarlock.cpu.kernels.resizing import MAX_OFFSET, gathered
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel
from oarlock.cpu.selection import tuned
from oarlock.ops.nn.grid_sample import (
    grid_sample_grad_op,
    grid_sample_op,
    pixel_position_op,
    pixel_slope_op,
)

POINTS = 256  # whose neighbours are found at once
CHANNELS = 16  # of one image that a thread adds gradients to


class Sampling(NamedTuple):
    mode: str
    padding: str
    corners: bool

    @property
    def taps(self) -> int:
        return 1 if self.mode == "nearest" else 4


class Neighbour(NamedTuple):
    """Along one axis, as in `ops/nn/grid_sample.py`."""

    offset: Value
    weight: Value
    slope: Value  # of the weight, as the grid moves


def _neighbours(how: Sampling, point: Value, size: Value, stride: Value) -> list[Neighbour]:
    def evaluate(op: Any) -> Value:
        numbers = [ArraySpec((1,), dtypes.float32)] * 2
        variant = op.variant(numbers, {"padding": how.padding, "corners": how.corners})
        return fusion.evaluate(variant.expression, [point, size.to(F32)], point.type.lanes)[0]

    at, slope = evaluate(pixel_position_op), evaluate(pixel_slope_op)
    if how.mode == "nearest":
        outside: Any = 0.0
        found: Any = [(builtin("rint", at), value_of(1.0, at.type), value_of(0.0, at.type))]
    else:
        low, outside = builtin("floor", at), select(at != at, at, 0.0)
        found = [(low, low + 1.0 - at, -slope), (low + 1.0, at - low, slope)]
    masked = []
    for pixel, weight, change in found:
        inside = (pixel >= 0.0) & (pixel < size.to(F32))
        offset = minimum(select(inside, pixel, 0.0).to(I32), size.to(I32) - 1) * stride.to(I32)
        masked.append(
            Neighbour(offset, select(inside, weight, outside), select(inside, change, 0.0))
        )
    return masked


def _tables(
    how: Sampling, x: ArrayArgument, grid: ArrayArgument, sample: Value, first: Value, count: Value
) -> list[Value]:
    """For each tap of those points: its offset, its weight, and that weight's two slopes."""
    lanes, own = target.host().lanes(4), grid + sample * grid.stride(0)
    tables = [scratch(type, how.taps * POINTS) for type in (I32, F32, F32, F32)]
    for start in loop(0, count, lanes):
        places = [(first + minimum(start + i, count - 1)) * grid.stride(1) for i in range(lanes)]
        axes = []
        for axis in (2, 3):
            point = pack([own[place + (3 - axis) * grid.stride(2)] for place in places])
            axes.append(_neighbours(how, point, x.size(axis), x.stride(axis)))
        for tap, (down, across) in enumerate(itertools.product(*axes)):
            weights = across.weight * down.weight, across.slope * down.weight
            values = down.offset + across.offset, *weights, across.weight * down.slope
            for table, value in zip(tables, values):
                table[Span(tap * POINTS + start, lanes)] = value
    return tables


def _blocks(x: ArrayArgument, grid: ArrayArgument, how: Sampling) -> Iterator[list[Value]]:
    """On all threads: a sample, its first point and a count of points."""
    blocks = divide_up(grid.size(1), POINTS)
    for item in parallel(x.size(0) * blocks, POINTS * (4 * how.taps * x.size(1) + 16)):
        first = item % blocks * POINTS
        yield [item // blocks, first, minimum(POINTS, grid.size(1) - first)]


def _weighted(value: Value, weight: Value, total: Value) -> Value:
    """A point outside reads some other pixel, whose NaN or infinity must not spread."""
    return fma(select(weight == 0.0, 0.0, value), weight, total)


@kernel
def sample_points(how: Sampling) -> None:
    """`out` is row-major, and the grid is [batch, points, 2]."""
    out, x, grid = arguments(FLOATS, FLOATS, FLOATS)
    lanes, channels, points = target.host().lanes(4), x.size(1), grid.size(1)
    for sample, first, count in _blocks(x, grid, how):
        offsets, weights, *_ = _tables(how, x, grid, sample, first, count)
        for channel in loop(channels):
            plane = x + sample * x.stride(0) + channel * x.stride(1)
            for span in spans(count, lanes):
                total = value_of(0.0, F32.vector(lanes))
                for at in (tap * POINTS + span.start for tap in range(how.taps)):
                    value = gathered(plane, offsets, at, lanes)
                    total = _weighted(value, weights[Span(at, lanes)], total)
                (out + (sample * channels + channel) * points + first)[span] = total


@kernel
def move_points(how: Sampling) -> None:
    """The gradient of the grid. That of the samples is row-major."""
    out, grad, x, grid = arguments(*[FLOATS] * 4)
    lanes, channels, points = target.host().lanes(4), x.size(1), grid.size(1)
    for sample, first, count in _blocks(x, grid, how):
        offsets, _, *slopes = _tables(how, x, grid, sample, first, count)
        sums = scratch(F32, how.taps * POINTS)  # of the gradient times each tap's pixel
        for at in loop(0, how.taps * POINTS, lanes):
            sums[Span(at, lanes)] = 0.0
        for channel in loop(channels):
            plane = x + sample * x.stride(0) + channel * x.stride(1)
            for span in spans(count, lanes):
                share = (grad + (sample * channels + channel) * points + first)[span]
                for at in (Span(tap * POINTS + span.start, lanes) for tap in range(how.taps)):
                    sums[at] = fma(gathered(plane, offsets, at.start, lanes), share, sums[at])
        for point in loop(count):
            for side, table in enumerate(slopes):
                total = value_of(0.0, F32)
                for at in (tap * POINTS + point for tap in range(how.taps)):
                    total = _weighted(sums[at], table[at], total)
                out[(sample * points + first + point) * 2 + side] = total


@kernel
def spread_points(how: Sampling) -> None:
    """The gradient of a channels-last image. Points collide, so an item is a block of channels."""
    out, grad, grid = arguments(FLOATS, FLOATS, FLOATS)
    channels, area, points = out.size(1), out.size(2) * out.size(3), grid.size(1)
    blocks = divide_up(channels, CHANNELS)
    for item in parallel(out.size(0) * blocks, CHANNELS * (area + how.taps * points)):
        sample, left = item // blocks, item % blocks * CHANNELS
        image, width = out + sample * area * channels + left, minimum(CHANNELS, channels - left)
        for pixel in loop(area):
            for span in spans(width, CHANNELS):
                (image + pixel * channels)[span] = 0.0
        for first in loop(0, points, POINTS):
            count, shares = minimum(POINTS, points - first), scratch(F32, POINTS * CHANNELS)
            offsets, weights, *_ = _tables(how, out, grid, sample, first, count)
            source = grad + (sample * channels + left) * points + first
            cross(shares, value_of(CHANNELS, I64), source, points, width, count)
            for point in loop(count):
                for at in (tap * POINTS + point for tap in range(how.taps)):
                    pixel = image + offsets[at].to(I64)
                    for span in spans(width, CHANNELS):
                        pixel[span] = fma(
                            (shares + point * CHANNELS)[span], weights[at], pixel[span]
                        )


def _suits(x: ArraySpec, grid: ArraySpec) -> bool:
    return suits(x, grid) and x.ndim == 4 and x.size <= MAX_OFFSET


def _operands(image: Array, places: Array) -> tuple[Array, Array]:
    is_near = sum(abs(s) * n for s, n in zip(image.strides[2:], image.shape[2:])) <= MAX_OFFSET
    return image if is_near else row_major(image), places.reshape(len(places), -1, 2)


@tuned(grid_sample_op)
def grid_sample(x: ArraySpec, grid: ArraySpec, **how: Any) -> Kernel | None:
    def run(*arrays: Array) -> Array:
        out = floats(*x.shape[:2], *grid.shape[1:3])
        sample_points(Sampling(**how))(out, *_operands(*arrays))
        return out

    return run if _suits(x, grid) else None


@tuned(grid_sample_grad_op)
def grid_sample_grad(
    grad: ArraySpec, x: ArraySpec, grid: ArraySpec, *, of_grid: bool, **how: Any
) -> Kernel | None:
    def run(shares: Array, *arrays: Array) -> Array:
        image, points = _operands(*arrays)
        if of_grid:
            move_points(Sampling(**how))(
                out := floats(*grid.shape), row_major(shares), image, points
            )
            return out
        out = logical(floats(x.shape[0], *x.shape[2:], x.shape[1]), 4)
        spread_points(Sampling(**how))(out, row_major(shares), points)
        return out

    return run if _suits(x, grid) and grad.dtype is x.dtype else None
