"""Convolution with one weight plane for each channel."""

from __future__ import annotations

from typing import Any

from oarlock.codegen.language import F32, divide_up, fma, loop, minimum, spans, var, when
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.kernels.epilogues import FINISH, finisher
from oarlock.cpu.kernels.images import FLOATS, GEOMETRY, Geometry, floats
from oarlock.cpu.runtime import arguments, kernel, parallel

PARTS = 16  # partial sums of a weight's gradient


def prepare(weight: Array) -> Array:
    return row_major(weight[:, 0, 0].transpose(1, 2, 0))


@kernel
def convolve_channels() -> None:
    out, x, weight, bias, *numbers, address, rest = arguments(*[FLOATS] * 4, *GEOMETRY, *FINISH)
    finish = finisher(out, address, rest)
    geometry, lanes = Geometry.from_numbers(numbers), 4 * target.host().lanes(4)
    height, width, channels, biased = out.size(1), out.size(2), out.size(3), bias.size(0)
    work = width * channels * (geometry.window[0] * geometry.window[1] + 4) // 2
    for line in parallel(out.size(0) * height, work):
        for column in loop(width):
            for span in spans(channels, lanes):
                total = var(0.0, F32.vector(lanes))
                for tap, pixel in geometry.taps(x, line // height, line % height, column):
                    total.set(fma((x + pixel)[span], (weight + tap * channels)[span], total))
                with when(biased > 0):
                    total += bias[span]
                (out + (line * width + column) * channels)[span] = total
        finish(out + line * width * channels, 0, width, channels)


def convolve(
    out: Array, x: Array, weight: Array, bias: Array, geometry: Geometry, finish: Any
) -> None:
    convolve_channels()(out, x, weight, bias, *geometry.numbers, *finish)


@kernel
def correlate_channels() -> None:
    """Each part of `out`, [parts, taps, channels], sums over its share of the rows."""
    out, x, y, *numbers = arguments(FLOATS, FLOATS, FLOATS, *GEOMETRY)
    geometry, lanes = Geometry.from_numbers(numbers), 4 * target.host().lanes(4)
    height, width, channels = y.size(1), y.size(2), y.size(3)
    lines, size = y.size(0) * height, out.size(1) * channels
    share = divide_up(lines, out.size(0))
    for part in parallel(out.size(0), share * width * size):
        sums = out + part * size
        for span in spans(size, lanes):
            sums[span] = 0.0
        for line in loop(part * share, minimum(lines, (part + 1) * share)):
            for column in loop(width):
                for span in spans(channels, lanes):
                    grad = (y + (line * width + column) * channels)[span]
                    for tap, pixel in geometry.taps(x, line // height, line % height, column):
                        own = sums + tap * channels
                        own[span] = fma((x + pixel)[span], grad, own[span])


def weight_gradient(x: Array, y: Array, groups: int, geometry: Geometry) -> Array:
    parts = floats(PARTS, geometry.window[0] * geometry.window[1], groups)
    correlate_channels()(parts, x, y, *geometry.numbers)
    return parts.sum(0).T.reshape(groups, 1, *geometry.window)
