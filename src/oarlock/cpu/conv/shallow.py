"""Convolution by weights that fit in the second-level cache, reading the image where it lies.

A strip of pixels along a row is multiplied by each panel of the weights. A table gives the offset
of each element of a window, so any strides, groups and dilation cost the same. Only a strip whose
windows reach into the padding is copied first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oarlock.codegen.language import (
    F32,
    I64,
    Span,
    Value,
    divide_up,
    either,
    loop,
    maximum,
    minimum,
    select,
    spans,
)
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv import direct, narrow_groups
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, is_within
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.packed import columns_for as columns_for
from oarlock.cpu.gemm.packed import prepare as prepare
from oarlock.cpu.gemm.strips import Strip, in_panels, multiply, tile_for
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel, workspace

MAX_DEPTH = 1024  # elements in a window, so that a strip's windows stay in the first-level cache
MAX_WEIGHTS = 64 << 10  # elements in one group
BLOCK = 3072  # elements of the result that an epilogue gets at once

weight_gradient = direct.weight_gradient


def suits(depth: int, outputs: int) -> bool:
    return depth <= MAX_DEPTH and depth * outputs <= MAX_WEIGHTS


def _copy_windows(
    patch: Value, x: ArrayArgument, image: Value, geometry: Geometry, y: Value, column: Value
) -> None:
    """One pixel's window, with zeros for the padding."""
    inputs, lanes = x.size(4), target.host().lanes(4)
    for down in loop(geometry.window[0]):
        for across in loop(geometry.window[1]):
            row, at = geometry.source(0, y, down), geometry.source(1, column, across)
            source = image + row * x.stride(1) + at * x.stride(2)
            to = patch + (down * geometry.window[1] + across) * inputs
            for exists in either(is_within(row, x.size(1)) & is_within(at, x.size(2))):
                if not exists:
                    for i in loop(0, inputs, lanes):  # the last vector spills into the next tap
                        to[Span(i, lanes)] = 0.0
                    continue
                for span in spans(select(x.stride(4) == 1, inputs, 0), lanes):
                    to[Span(span.start, lanes)] = source[span]
                for i in loop(select(x.stride(4) == 1, 0, inputs)):
                    to[i] = source[i * x.stride(4)]


def _tables(x: ArrayArgument, taps: Value, geometry: Geometry) -> Iterator[Value]:
    """A block with the offsets of a window's elements: in `x`, and then in a copy."""
    inputs = x.size(4)
    for table in workspace(I64, 2 * taps * inputs):
        for tap in loop(taps):
            start = tap // geometry.window[1] * geometry.dilation[0] * x.stride(1)
            start += tap % geometry.window[1] * geometry.dilation[1] * x.stride(2)
            for i in loop(inputs):
                table[tap * inputs + i] = start + i * x.stride(4)
                table[(taps + tap) * inputs + i] = tap * inputs + i
        yield table


@kernel
def convolve_strips(rows: int, vectors: int) -> None:
    """`out` and `x` are [batch, height, width, groups, channels of a group], with any strides.

    The result's channels are contiguous. If it has more than `channels`, they are several pixels.
    """
    out, x, packed, bias, channels, *numbers, address, rest = arguments(
        *[FLOATS] * 4, I64, *GEOMETRY, *EPILOGUE
    )
    geometry, epilogue = (
        Geometry.from_numbers(numbers),
        epilogue_caller(out, address, rest, channels),
    )
    height, width, groups, outputs = (out.size(axis) for axis in range(1, 5))
    lanes, inputs, pitch = target.host().lanes(4), x.size(4), out.stride(2)
    depth, columns = packed.size(2) * inputs, vectors * lanes
    block = maximum(BLOCK // outputs // rows, 1) * rows
    share = minimum(width, block * maximum(1, minimum(8, width // block // 8)))
    parts = divide_up(width, share)

    work = share * packed.size(1) * columns * (depth + 24) // 8
    items = (
        (table, item)
        for table in _tables(x, packed.size(2), geometry)
        for item in parallel(out.size(0) * height * groups * parts, work)
    )
    room = rows * depth + lanes
    for (inside, item), patch in ((i, memory) for i in items for memory in workspace(F32, room)):
        group, line = item // parts % groups, item // parts // groups
        sample, y, first = line // height, line % height, item % parts * share
        image = x + sample * x.stride(0) + group * x.stride(3)
        results = out + sample * out.stride(0) + y * out.stride(1) + group * out.stride(3)
        copied = inside + depth
        weights = in_panels(packed + group * packed.stride(0), depth, vectors)

        def shift(row: int, at: Value) -> Value:
            return (bias + group * outputs)[Span.up_to(at, minimum(bias.size(0), outputs), lanes)]

        top, bottom = (geometry.source(0, y, tap) for tap in (0, geometry.window[0] - 1))
        for begin in loop(first, minimum(first + share, width), block):
            end = minimum(begin + block, width)
            for column in loop(begin, end, rows):
                last = minimum(rows, end - column) - 1
                left = geometry.source(1, column, 0)
                right = geometry.source(1, column + last, geometry.window[1] - 1)
                within = (top >= 0) & (bottom < x.size(1)) & (left >= 0) & (right < x.size(2))
                for row in loop(select(within, 0, last + 1)):
                    _copy_windows(patch + row * depth, x, image, geometry, y, column + row)
                start = select(within, image + top * x.stride(1) + left * x.stride(2), patch)
                step = select(within, geometry.stride[1] * x.stride(2), depth)
                starts = [start + minimum(row, last) * step for row in range(rows)]
                table = select(within, inside, copied)
                strip = Strip(starts, table.__getitem__, results + column * pitch, pitch, last)
                multiply(strip, weights, depth, outputs, vectors, shift)
            folded = outputs > channels
            pixels = (end - begin) * select(folded, outputs // channels, 1)
            first_channel = select(pitch == outputs, 0, group * outputs)
            epilogue(results + begin * pitch, first_channel, pixels, minimum(outputs, channels))


def run(
    out: Array,
    x: Array,
    packed: Array,
    bias: Array,
    channels: int,
    geometry: Geometry,
    epilogue_args: Any,
) -> None:
    convolve_strips(*tile_for(out.shape[4]))(
        out, x, packed, bias, channels, *geometry.numbers, *epilogue_args
    )


def convolve(
    out: Array, x: Array, packed: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    results, image = (a.reshape(*a.shape[:3], len(packed), -1) for a in (out, x))
    if narrow_groups.suits(x, len(packed), geometry):
        image = narrow_groups.laid_out(x, len(packed), out.shape[1:3], geometry)
        geometry = geometry._replace(padding=(0, 0))
    run(results, image, packed, bias, out.shape[3], geometry, epilogue_args)
