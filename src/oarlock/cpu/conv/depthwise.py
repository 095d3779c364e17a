"""Convolution in which each channel of the result reads one channel."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    Span,
    Value,
    divide_up,
    fma,
    loop,
    maximum,
    minimum,
    select,
    spans,
    var,
)
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, floats, is_within
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.matmul import sum_of_parts
from oarlock.cpu.gemm.panels import SMALLEST_NORMAL
from oarlock.cpu.kernels.copying import copy_into
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace

MAX_MULTIPLIER = 7  # results for each channel. More fill the vectors of a grouped product.
PARTS, PART_PIXELS = 128, 48  # partial sums of a weight's gradient, and the least pixels in one
PIXELS = 8  # that are summed in registers
LINE = 16  # channels
BLOCK = 3072  # elements of the result that an epilogue gets at once


def prepare(weight: Array) -> Array:
    """[lines of channels, taps, channels of a line]. The last line overlaps the one before."""
    taps = weight.reshape(weight.shape[0] * weight.shape[1], -1)
    width = _line_for(len(taps))
    starts = np.minimum(np.arange(0, len(taps), width), max(len(taps) - width, 0))
    lines = taps[np.minimum(starts[:, None] + np.arange(width), len(taps) - 1)].mT
    return np.where(abs(lines) < SMALLEST_NORMAL, np.float32(0), lines).copy()


def _line_for(channels: int) -> int:
    """How many channels are summed at once: a cache line if there are as many, or else a vector."""
    lanes = target.host().lanes(4)
    return max(LINE, lanes) if channels >= LINE else lanes


@kernel
def convolve_channels(taps: int, stride: int, line: int, is_narrow: bool) -> None:
    """A few pixels along a row share their loads, if `taps` of a window's row lie side by side.

    For other windows, `taps` is 1 and `stride` is 0. `spare` has a pixel of zeros, which stands for
    the padding, and one that takes the results beyond a row's end.
    """
    out, x, weight, bias, spare, *numbers, address, rest = arguments(
        *[FLOATS] * 5, *GEOMETRY, *EPILOGUE
    )
    geometry, host = Geometry.from_numbers(numbers), target.host()
    height, width, channels, lanes = out.size(1), out.size(2), out.size(3), host.lanes(4)
    epilogue, (window_height, window_width) = epilogue_caller(out, address, rest), geometry.window
    vectors = line // lanes
    pixels = min(PIXELS, host.registers // 2 // vectors)
    reach = (pixels - 1) * stride + taps if stride else pixels
    block = maximum(BLOCK // (pixels * channels), 1) * pixels
    runs = 1 if stride else window_width  # in a row of the window

    def sum_windows(
        sources: Value, moved: Value, weights: Value, count: Value, first: Any
    ) -> list[list[Any]]:
        places = [Span(first + i * lanes, lanes) for i in range(vectors)]
        if is_narrow:
            places = [Span.up_to(first, channels, lanes)]
        shifts = [bias[Span.up_to(span.start, bias.size(0), lanes)] for span in places]
        sums = [[var(shift) for _ in range(pixels)] for shift in shifts]
        offset = moved + first  # as one index, or the loop runs out of registers
        for run in loop(count):
            for number, (span, totals) in enumerate(zip(places, sums)):
                own = weights + run * taps * line + number * lanes
                factors = [own[Span(tap * line, lanes)] for tap in range(taps)]
                for i in range(reach):
                    source = sources[run * reach + i] + offset
                    vector = source[span._replace(start=number * lanes)]
                    for pixel, total in enumerate(totals):
                        if 0 <= (tap := i - pixel * (stride or 1)) < taps:
                            total.set(fma(vector, factors[tap], total))
        return [[(span, total) for span, total in zip(places, own)] for own in zip(*sums)]

    work = width * channels * (window_height * window_width + 16) // 8
    items, room = parallel(out.size(0) * height, work), window_height * runs * reach
    for row, table in ((i, memory) for i in items for memory in workspace(FLOATS, room)):
        results, image = (
            out + row * width * channels,
            x + row // height * x.size(1) * x.size(2) * channels,
        )
        top, gap = geometry.source(0, row % height, 0), geometry.dilation[0]
        begin = minimum(divide_up(maximum(-top, 0), gap), window_height)  # the rows that exist
        end = maximum(minimum(divide_up(maximum(x.size(1) - top, 0), gap), window_height), begin)
        listed = var(-1)  # the column that the table is for, if no padding is in it
        for left in loop(0, width, block):
            right = minimum(left + block, width)
            for column in loop(left, right, pixels):
                last = geometry.source(1, column + pixels - 1, window_width - 1)
                is_inside = (geometry.source(1, column, 0) >= 0) & (last < x.size(2))
                reuses = is_inside & (listed >= 0)
                listed.set(select(reuses, listed, select(is_inside, column, -1)))
                shift = select(reuses, (column - listed) * geometry.stride[1] * channels, 0)
                for down in loop(begin, select(reuses, begin, end)):
                    source = image + (top + down * gap) * x.size(2) * channels
                    for across in loop(runs):
                        start, own = geometry.source(1, column, across), down * runs + across
                        for i in range(reach):
                            at = start + (i if stride else i * geometry.stride[1])
                            exists = is_within(at, x.size(2))
                            table[own * reach + i] = select(exists, source + at * channels, spare)
                places = [
                    select(column + i < width, results + (column + i) * channels, spare + channels)
                    for i in range(pixels)
                ]
                for number in loop(weight.size(0)):
                    first = 0 if is_narrow else minimum(number * line, channels - line)
                    weights = weight + number * weight.stride(0) + begin * window_width * line
                    sources, count = table + begin * runs * reach, (end - begin) * runs
                    for place, totals in zip(
                        places, sum_windows(sources, shift, weights, count, first)
                    ):
                        for span, total in totals:
                            place[span] = total
            epilogue(results + left * channels, 0, right - left, channels)


@functools.lru_cache(64)
def _spare(channels: int) -> Array:
    return np.zeros(2 * channels, np.float32)


def _repeated(x: Array, channels: int) -> Array:
    """With a channel for each of the result's."""
    if (times := channels // x.shape[3]) == 1:
        return x
    out = floats(*x.shape, times)
    for copy in range(times):
        copy_into(out[..., copy], x)
    return out.reshape(*x.shape[:3], channels)


def convolve(
    out: Array, x: Array, weight: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    taps, stride, channels = geometry.window[1], geometry.stride[1], out.shape[3]
    shares = geometry.dilation[1] == 1 and stride < taps <= 7 and stride <= 2
    line, spare = weight.shape[2], _spare(channels)
    function = convolve_channels(*((taps, stride) if shares else (1, 0)), line, channels < line)
    function(out, _repeated(x, channels), weight, bias, spare, *geometry.numbers, *epilogue_args)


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
        for line in loop(part * lines // out.size(0), (part + 1) * lines // out.size(0)):
            for column in loop(width):
                for span in spans(channels, lanes):
                    grad = (y + (line * width + column) * channels)[span]
                    for tap, pixel in geometry.taps(x, line // height, line % height, column):
                        own = sums + tap * channels
                        own[span] = fma((x + pixel)[span], grad, own[span])


def weight_gradient(x: Array, y: Array, groups: int, geometry: Geometry) -> Array:
    count = max(min(PARTS, y.shape[0] * y.shape[1], y.size // y.shape[3] // PART_PIXELS), 1)
    parts = floats(count, geometry.window[0] * geometry.window[1], y.shape[3])
    correlate_channels()(parts, _repeated(x, y.shape[3]), y, *geometry.numbers)
    return sum_of_parts(parts).T.reshape(y.shape[3], 1, *geometry.window)
