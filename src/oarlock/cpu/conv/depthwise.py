"""Convolution with one weight plane for each channel."""

from __future__ import annotations

from typing import Any

from oarlock.codegen.language import (
    Span,
    Value,
    divide_up,
    either,
    fma,
    loop,
    maximum,
    minimum,
    spans,
    var,
    when,
)
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, floats, is_within
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.panels import SMALLEST_NORMAL
from oarlock.cpu.runtime import arguments, kernel, parallel

PARTS = 16  # partial sums of a weight's gradient
PIXELS = 8  # that are summed in registers
BLOCK = 3072  # elements of the result that an epilogue gets at once


def prepare(weight: Array) -> Array:
    taps = weight[:, 0, 0].transpose(1, 2, 0).copy()
    taps[abs(taps) < SMALLEST_NORMAL] = 0
    return taps


@kernel
def convolve_channels(taps: int, stride: int) -> None:
    """A few pixels along a row share their loads, if `taps` of a window's row lie side by side.

    For other windows, `taps` is 1 and `stride` is 0.
    """
    out, x, weight, bias, *numbers, address, rest = arguments(*[FLOATS] * 4, *GEOMETRY, *EPILOGUE)
    geometry, lanes = Geometry.from_numbers(numbers), target.host().lanes(4)
    height, width, channels = out.size(1), out.size(2), out.size(3)
    epilogue, (window_height, window_width) = epilogue_caller(out, address, rest), geometry.window
    reach = (PIXELS - 1) * stride + taps if stride else PIXELS
    block = maximum(BLOCK // (PIXELS * channels), 1) * PIXELS

    def sum_windows(line: Value, column: Value, span: Span, inside: bool) -> list[Value]:
        shift = bias[Span.up_to(span.start, bias.size(0), lanes)]
        sums = [var(shift) for _ in range(PIXELS)]
        for down in loop(window_height):
            y = geometry.source(0, line % height, down)
            row = x + (line // height * x.size(1) + y) * x.size(2) * channels
            with when(is_within(y, x.size(1))):
                for across in [0] if stride else loop(window_width):
                    own = weight + (down * window_width + across) * channels
                    weights = [(own + tap * channels)[span] for tap in range(taps)]
                    left = geometry.source(1, column, across)
                    for i in range(reach):
                        at = left + (i if stride else i * geometry.stride[1])
                        mask = None if inside else span.mask & is_within(at, x.size(2))
                        vector = (row + at * channels)[span._replace(mask=mask)]
                        for pixel, total in enumerate(sums):
                            if 0 <= (tap := i - pixel * (stride or 1)) < taps:
                                total.set(fma(vector, weights[tap], total))
        return sums

    work = width * channels * (window_height * window_width + 16) // 8
    for line in parallel(out.size(0) * height, work):
        results = out + line * width * channels
        for begin in loop(0, width, block):
            end = minimum(begin + block, width)
            for column in loop(begin, end, PIXELS):
                right = geometry.source(1, column + PIXELS - 1, window_width - 1)
                within = (geometry.source(1, column, 0) >= 0) & (right < x.size(2))
                for inside in either(within & (column + PIXELS <= width) & (channels >= lanes)):
                    for start in loop(0, channels, lanes):
                        span = Span.up_to(start, channels, lanes)
                        if inside:  # the last vector overlaps the one before
                            span = Span(minimum(start, channels - lanes), lanes)
                        for i, total in enumerate(sum_windows(line, column, span, inside)):
                            with when(column + i < width):
                                (results + (column + i) * channels)[span] = total
            epilogue(results + begin * channels, 0, end - begin, channels)


def convolve(
    out: Array, x: Array, weight: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    taps, stride = geometry.window[1], geometry.stride[1]
    shares = geometry.dilation[1] == 1 and stride < taps <= 7 and stride <= 2
    function = convolve_channels(taps, stride) if shares else convolve_channels(1, 0)
    function(out, x, weight, bias, *geometry.numbers, *epilogue_args)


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
