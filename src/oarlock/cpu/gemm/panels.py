"""Packing a whole float32 weight into the panels that a register tile reads."""

from __future__ import annotations

from oarlock.codegen.language import F32, Span, divide_up, loop, minimum, pack, pointer, select
from oarlock.core import dtypes
from oarlock.core.tensor import Array
from oarlock.cpu.gemm.tiles import Tiling
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel

# Weight decay leaves subnormal weights, which some processors multiply a hundred times slower.
SMALLEST_NORMAL = 2.0**-126


@kernel
def pack_panels() -> None:
    """From a weight of any strides to [groups, panels, taps, inputs, columns]."""
    out, weight, least = arguments(pointer(F32), pointer(F32), F32)
    panels, taps, columns, lanes = out.size(1), out.size(2), out.size(4), Tiling(F32).lanes
    outputs, inputs, width = weight.size(1), weight.size(2), weight.size(4)
    strides = [weight.stride(axis) for axis in range(5)]
    for item in parallel(out.size(0) * panels, 4 * taps * inputs * columns):
        first = item % panels * columns
        for block in loop(0, inputs, 16):  # so that each cache line is read once
            for left in loop(0, columns, lanes):
                starts = [minimum(first + left + i, outputs - 1) * strides[1] for i in range(lanes)]
                for tap in loop(taps):
                    source = weight + item // panels * strides[0]
                    source += tap // width * strides[3] + tap % width * strides[4]
                    for channel in loop(block, minimum(block + 16, inputs)):
                        place = ((item * taps + tap) * inputs + channel) * columns + left
                        vector = pack([(source + channel * strides[2])[at] for at in starts])
                        out[Span(place, lanes)] = select(abs(vector) < least, 0.0, vector)


def packed(weight: Array, columns: int = 0, least: float = SMALLEST_NORMAL) -> Array:
    """For a weight of [groups, outputs, inputs, height, width]. Below `least` it counts as 0."""
    groups, outputs, inputs, height, width = weight.shape
    columns = columns or Tiling(F32).columns
    shape = groups, divide_up(outputs, columns), height * width, inputs, columns
    pack_panels()(out := allocator(shape, dtypes.float32)(), weight, least)
    return out
