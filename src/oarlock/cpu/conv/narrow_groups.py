"""Groups of a few channels, which are first laid out a group at a time.

Among all the channels, a group's pixels would lie so far apart that they share a few cache sets.
"""

from __future__ import annotations

import math
from typing import Any

from oarlock.codegen.language import F32, Span, divide_up, fma, loop, minimum, var
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, floats, padded
from oarlock.cpu.gemm.matmul import sum_of_parts
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.runtime import arguments, kernel, parallel

MAX_CHANNELS = 16  # in a group
OUTPUTS, VECTORS = 4, 3  # that are summed in registers
PART = 1024  # pixels that one partial sum of a weight's gradient covers, at least
MAX_PARTS = 32


def suits(image: Array, groups: int, geometry: Geometry) -> bool:
    is_narrow = groups > 1 and 1 < image.shape[3] // groups <= MAX_CHANNELS
    return is_narrow and max(*geometry.padding, *geometry.dilation) <= max(image.shape[1:3])


def _by_groups(image: Array, groups: int) -> Array:
    """[batch, groups, height, width, channels of a group], as a view."""
    return image.reshape(*image.shape[:3], groups, -1).transpose(0, 3, 1, 2, 4)


def laid_out(image: Array, groups: int, positions: Any, geometry: Geometry) -> Array:
    """Padded, as [batch, height, width, groups, channels of a group]."""
    return padded(_by_groups(image, groups), positions, geometry).transpose(0, 2, 3, 1, 4)


@kernel
def correlate_groups() -> None:
    """`out` is [parts, groups, outputs, window's rows, runs in a row, run], in whole vectors.

    `x` is padded, and has spare columns for the last vector of a row. Both are by groups.
    """
    out, x, y, *numbers = arguments(FLOATS, FLOATS, FLOATS, *GEOMETRY)
    geometry, lanes = Geometry.from_numbers(numbers), target.host().lanes(4)
    parts, groups, outputs, runs, room = map(out.size, (0, 1, 2, 4, 5))
    vectors, lines, inputs = out.size(3) * runs * room // lanes, y.size(0) * y.size(2), x.size(4)
    pitch = x.size(3) * inputs
    for item in parallel(parts * groups, lines * y.size(3) * outputs * vectors // parts):
        part, group = item // groups, item % groups
        for top, left in (
            (i, j) for i in loop(0, outputs, OUTPUTS) for j in loop(0, vectors, VECTORS)
        ):
            rows = [minimum(top + i, outputs - 1) for i in range(OUTPUTS)]
            columns = [minimum(left + i, vectors - 1) * lanes for i in range(VECTORS)]
            offsets = [
                at // room // runs * geometry.dilation[0] * pitch
                + at // room % runs * geometry.dilation[1] * inputs
                + at % room
                for at in columns
            ]
            sums = [[var(0.0, F32.vector(lanes)) for _ in columns] for _ in rows]
            for line in loop(part * lines // parts, (part + 1) * lines // parts):
                plane, row = line // y.size(2) * groups + group, line % y.size(2)
                source = x + (plane * x.size(2) + row * geometry.stride[0]) * pitch
                grads = y + (plane * y.size(2) + row) * y.size(3) * outputs
                for column in loop(y.size(3)):
                    window = source + column * geometry.stride[1] * inputs
                    values = [window[Span(offset, lanes)] for offset in offsets]
                    for output, totals in zip(rows, sums):
                        share = grads[column * outputs + output]
                        for total, value in zip(totals, values):
                            total.set(fma(share, value, total))
            for output, totals in zip(rows, sums):
                for at, total in zip(columns, totals):
                    (out + (item * outputs + output) * vectors * lanes)[Span(at, lanes)] = total


def weight_gradient(x: Array, y: Array, groups: int, geometry: Geometry) -> Array:
    inputs, lanes, (down, across) = x.shape[3] // groups, target.host().lanes(4), geometry.window
    runs = 1 if geometry.dilation[1] == 1 else across
    run, spare = across // runs * inputs, divide_up(lanes, inputs)
    count = min(max(math.prod(y.shape[:3]) // PART, 1), y.shape[0] * y.shape[1], MAX_PARTS)
    parts = floats(count, groups, y.shape[3] // groups, down, runs, divide_up(run, lanes) * lanes)
    image = padded(_by_groups(x, groups), (y.shape[1], y.shape[2] + spare), geometry)
    correlate_groups()(parts, image, row_major(_by_groups(y, groups)), *geometry.numbers)
    return sum_of_parts(parts)[..., :run].reshape(-1, down, across, inputs).transpose(0, 3, 1, 2)
