"""Packing a whole float32 weight into the panels that a register tile reads."""

from __future__ import annotations

from oarlock.codegen.language import F32, Span, divide_up, loop, minimum, pack, pointer
from oarlock.core import dtypes
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.tiles import Tiling
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel


@kernel
def pack_panels() -> None:
    """From a weight of any strides to [groups, panels, taps, inputs, columns]."""
    out, weight = arguments(pointer(F32), pointer(F32))
    columns, panels, taps = Tiling(F32).columns, out.size(1), out.size(2)
    outputs, inputs, width = weight.size(1), weight.size(2), weight.size(4)
    strides = [weight.stride(axis) for axis in range(5)]
    for item in parallel(out.size(0) * panels, 4 * taps * inputs * columns):
        first = item % panels * columns
        starts = [minimum(first + i, outputs - 1) * strides[1] for i in range(columns)]
        for block in loop(0, inputs, 16):  # so that each cache line is read once
            for tap in loop(taps):
                source = (
                    weight
                    + item // panels * strides[0]
                    + tap // width * strides[3]
                    + tap % width * strides[4]
                )
                for channel in loop(block, minimum(block + 16, inputs)):
                    vector = pack([(source + channel * strides[2])[start] for start in starts])
                    out[Span(((item * taps + tap) * inputs + channel) * columns, columns)] = vector


def packed(weight: Array) -> Array:
    """For a weight of [groups, outputs, inputs, height, width]."""
    groups, outputs, inputs, height, width = weight.shape
    columns = Tiling(F32).columns
    shape = groups, divide_up(outputs, columns), height * width, inputs, columns
    pack_panels()(out := allocator(shape, dtypes.float32)(), weight)
    return out
