"""RoI align and its gradient, on channels-last maps."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    F32,
    F64,
    I64,
    Value,
    divide_up,
    fma,
    loop,
    maximum,
    minimum,
    pointer,
    spans,
    when,
)
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.conv.images import FLOATS, floats, image_shape, logical, pixels, suits
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel
from oarlock.cpu.selection import tuned
from oarlock.ops.detection.roi import owners_of, roi_align_grad_op, roi_align_op, samples_of

LANES = 16
BLOCK = 32  # channels of one map that a thread adds gradients to
TABLES = pointer(F64), pointer(I64)


def _samples(table: Value, bin: Value, length: Value) -> Iterator[list[tuple[Value, Value]]]:
    """For each sample of a bin that lies on the map: two pixels, and their weights."""
    start, step, count = table[0], table[1], table[2].to(I64)
    for sample in loop(bin * count, (bin + 1) * count):
        at = start + (sample.to(F64) + 0.5) * step
        with when((at >= -1.0) & (at <= length.to(F64))):
            at = minimum(maximum(at, 0.0), (length - 1).to(F64))
            low = at.to(I64)
            share = ((at - low.to(F64)) / table[2]).to(F32)
            yield [(low, (1.0 / table[2]).to(F32) - share), (minimum(low + 1, length - 1), share)]


def _bins(
    maps: ArrayArgument, regions: ArrayArgument, tables: Value, owner: Value, number: Value
) -> Iterator[tuple[Value, list[tuple[Value, Value]]]]:
    """For each sample of a region: the channels of its bin, and of four pixels with weights."""
    height, width, channels = maps.size(1), maps.size(2), maps.size(3)
    for row, column in ((i, j) for i in loop(regions.size(1)) for j in loop(regions.size(2))):
        bin = regions + ((number * regions.size(1) + row) * regions.size(2) + column) * channels
        for down in _samples(tables + 6 * number, row, height):
            for across in _samples(tables + 6 * number + 3, column, width):
                corners = itertools.product(down, across)
                first = maps + owner * height * width * channels
                yield (
                    bin,
                    [(first + (y * width + x) * channels, u * v) for (y, u), (x, v) in corners],
                )


@kernel
def average_samples() -> None:
    out, x, tables, owners = arguments(FLOATS, FLOATS, *TABLES)
    for number in parallel(out.size(0), 8 * out.stride(0)):
        for span in spans(out.size(1) * out.size(2) * out.size(3), LANES):
            (out + number * out.size(1) * out.size(2) * out.size(3))[span] = 0.0
        for bin, corners in _bins(x, out, tables, owners[number], number):
            for span in spans(out.size(3), LANES):
                total = bin[span]
                for pixel, weight in corners:
                    total = fma(pixel[span], weight, total)
                bin[span] = total


@kernel
def spread_samples() -> None:
    """Regions overlap, so an item is a block of one map's channels."""
    out, grad, tables, owners = arguments(FLOATS, FLOATS, *TABLES)
    area, channels = out.size(1) * out.size(2), out.size(3)
    blocks = divide_up(channels, BLOCK)
    for item in parallel(out.size(0) * blocks, BLOCK * (area + 400 * grad.size(0))):
        owner, left = item // blocks, item % blocks * BLOCK
        right = minimum(left + BLOCK, channels)
        for pixel in loop(owner * area, (owner + 1) * area):
            for span in spans(right, LANES, left):
                (out + pixel * channels)[span] = 0.0
        for number in loop(grad.size(0)):
            with when(owners[number] == owner):
                for bin, corners in _bins(out, grad, tables, owner, number):
                    for span in spans(right, LANES, left):
                        for pixel, weight in corners:
                            pixel[span] = fma(bin[span], weight, pixel[span])


def _running(function: Any, shape: Any, bins: Any, how: Any) -> Kernel:
    def run(x: Array, boxes: Array, counts: Array) -> Array:
        owners = owners_of(boxes, counts)
        sides = [samples_of(boxes[:, 1 - a], boxes[:, 3 - a], bins[a], *how) for a in (0, 1)]
        tables = np.ascontiguousarray(np.transpose(sides, (2, 0, 1)), np.float64)
        function()(out := floats(*image_shape(shape)), pixels(x), tables, owners)
        return logical(out, 4)

    return run


@tuned(roi_align_op)
def roi_align(x: ArraySpec, boxes: ArraySpec, counts: ArraySpec, *, bins: Any, how: Any) -> Any:
    if not (suits(x, boxes) and len(how) > 1):
        return None
    return _running(average_samples, (boxes.shape[0], x.shape[1], *bins), bins, how)


@tuned(roi_align_grad_op)
def roi_align_grad(
    y: ArraySpec, boxes: ArraySpec, counts: ArraySpec, *, shape: Any, how: Any
) -> Any:
    if not (suits(y, boxes) and len(how) > 1):
        return None
    return _running(spread_samples, shape, y.shape[2:], how)
