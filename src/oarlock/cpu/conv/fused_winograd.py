"""Winograd's convolution for small weights: a thread takes a few tiles through all three steps.

The transformed tiles then never leave its own cache, but each few tiles read all of the weights.
"""

from __future__ import annotations

import itertools
from typing import Any

from oarlock.codegen.language import (
    F32,
    I64,
    Span,
    divide_up,
    loop,
    minimum,
    pointer,
    prefetch,
    scratch,
    spans,
    when,
)
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv import images, shallow, winograd
from oarlock.cpu.conv.images import FLOATS, Geometry
from oarlock.cpu.conv.winograd import A, B, apply, locate
from oarlock.cpu.gemm.cutting import Side, finer
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.strips import Strip, in_panels, multiply, tile_for
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace

MAX_WEIGHTS = 128 * 128  # for each of the 36 products
TILES = 24  # in an item of work

weight_gradient = winograd.weight_gradient


def suits(inputs: int, outputs: int) -> bool:
    return inputs * outputs <= MAX_WEIGHTS


def prepare(weight: Array) -> Array:
    return shallow.prepare(winograd.prepare(weight).mT[..., None, None])


@kernel
def convolve_tiles(rows: int, vectors: int) -> None:
    """Pixels outside the image are read from `zeros`."""
    out, x, packed, bias, zeros, top, left, *rest = arguments(*[FLOATS] * 5, I64, I64, *EPILOGUE)
    epilogue, lanes = epilogue_caller(out, *rest), target.host().lanes(4)
    inputs, outputs = x.size(3), out.size(3)
    down, across = divide_up(out.size(1), 4), divide_up(out.size(2), 4)
    tiles = out.size(0) * down * across
    # The gap keeps the 36 planes from sharing cache sets.
    before, after = (TILES * channels + winograd.LANES for channels in (inputs, outputs))
    share, width = finer(Side(tiles, rows, TILES, 12), Side(outputs, vectors * lanes, outputs, 1))
    blocks = divide_up(outputs, width)
    items = parallel(divide_up(tiles, share) * blocks, 4 * share * inputs * width)
    room = 36 * (before + after) + outputs
    for item, planes in ((i, memory) for i in items for memory in workspace(F32, room)):
        first, begin = item // blocks * share, item % blocks * width
        count, end = minimum(share, tiles - first), minimum(begin + width, outputs)
        products, spare = planes + 36 * before, planes + 36 * (before + after)
        places = scratch(pointer(F32), 36)
        for tile in loop(count):
            locate(places, x, zeros, 6, first + tile, down, across, top, left)
            for start in loop(0, inputs, lanes):
                at = Span(minimum(start, inputs - lanes), lanes)
                for i, line in itertools.product(range(6), range(0, 4 * lanes, winograd.LANES)):
                    prefetch(places[i * 6 + 5] + inputs + 4 * start + line)  # the next tile
                square = [[places[i * 6 + j][at] for i in range(6)] for j in range(6)]
                for number, vector in enumerate(v for row in apply(B, square) for v in row):
                    (planes + number * before + tile * inputs)[at] = vector

        for number in loop(36):
            for tile in loop(0, count, rows):
                last, own = minimum(rows, count - tile) - 1, planes + number * before
                starts = [own + (tile + minimum(row, last)) * inputs for row in range(rows)]
                results = products + number * after + tile * outputs + begin
                strip = Strip(starts, lambda at: at, results, outputs, last)
                panels = packed + number * packed.stride(0) + begin * inputs
                multiply(strip, in_panels(panels, inputs, vectors), inputs, end - begin, vectors)

        for tile in loop(count):
            locate(places, out, spare, 4, first + tile, down, across, 0, 0)
            own = products + tile * outputs
            for at in spans(end, lanes, begin):
                square = [[(own + (6 * i + j) * after)[at] for i in range(6)] for j in range(6)]
                shift = bias[Span.up_to(at.start, bias.size(0), lanes)]
                for number, vector in enumerate(v for row in apply(A, square) for v in row):
                    places[number][at] = vector + shift
            pixels = minimum(4, out.size(2) - (first + tile) % across * 4)
            for row in loop(4):
                with when(places[4 * row] != spare):
                    epilogue(places[4 * row] + begin, begin, pixels, end - begin)


def convolve(
    out: Array, x: Array, packed: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    function = convolve_tiles(*tile_for(out.shape[3]))
    function(out, x, packed, bias, images.zeros(x.shape[3]), *geometry.padding, *epilogue_args)
