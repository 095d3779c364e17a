"""Max pooling of channels-last float32 images in one pass, and its gradient."""

from __future__ import annotations

import math
from typing import Any

from oarlock.codegen.fusion import largest
from oarlock.codegen.language import (
    F32,
    I32,
    Span,
    Value,
    divide_up,
    loop,
    maximum,
    minimum,
    select,
    spans,
    var,
)
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import (
    FLOATS,
    GEOMETRY,
    Geometry,
    floats,
    image_shape,
    logical,
    pixels,
    suits,
)
from oarlock.cpu.kernels import windows
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import tuned
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.nn.pooling import max_pool_grad_op, max_pool_indices_op, max_pool_op

BLOCK = 64  # channels
MAX_TAPS = 2**31 - 1  # they are numbered in 32 bits, and those in the padding are visited too


@kernel
def window_maxima(lanes: int) -> None:
    """There are at least that many channels. The last vector overlaps the one before."""
    out, x, *numbers = arguments(FLOATS, FLOATS, *GEOMETRY)
    geometry = Geometry.from_numbers(numbers)
    height, width, channels = out.size(1), out.size(2), out.size(3)

    def inside(axis: int, position: Value) -> tuple[Value, Value]:
        start = geometry.source(axis, position, 0)
        return maximum(start, 0), minimum(start + geometry.window[axis], x.size(1 + axis))

    work = width * channels * geometry.window[0] * geometry.window[1]
    for line in parallel(out.size(0) * height, work):
        image, pitch = x + line // height * x.size(1) * x.size(2) * channels, x.size(2) * channels
        top, bottom = inside(0, line % height)
        for column in loop(width):
            left, right = inside(1, column)
            for start in loop(0, channels, lanes):
                span = Span(minimum(start, channels - lanes), lanes)
                best = var(-math.inf, F32.vector(lanes))
                for row in loop(top * pitch, bottom * pitch, pitch):
                    for pixel in loop(row + left * channels, row + right * channels, channels):
                        best.set(largest((image + pixel)[span], best))
                (out + (line * width + column) * channels)[span] = best


@kernel
def route_to_maxima() -> None:
    """Windows overlap, so an item is a whole sample's block of channels."""
    out, grad, x, *numbers = arguments(FLOATS, FLOATS, FLOATS, *GEOMETRY)
    geometry, lanes = Geometry.from_numbers(numbers), 2 * target.host().lanes(4)
    height, width, channels = grad.size(1), grad.size(2), grad.size(3)
    blocks, area = divide_up(channels, BLOCK), x.size(1) * x.size(2)
    for item in parallel(x.size(0) * blocks, 8 * area * minimum(channels, BLOCK)):
        sample, left = item // blocks, item % blocks * BLOCK
        right = minimum(left + BLOCK, channels)
        for pixel in loop(sample * area, (sample + 1) * area):
            for span in spans(right, lanes, left):
                (out + pixel * channels)[span] = 0.0
        for row in loop(height):
            for column in loop(width):
                for span in spans(right, lanes, left):
                    best, winner = var(-math.inf, F32.vector(lanes)), var(-1, I32.vector(lanes))
                    for tap, pixel in geometry.taps(x, sample, row, column):
                        value = (x + pixel)[span]
                        wins = (value > best) | (value != value) | (winner < 0)
                        best.set(select(wins, value, best))
                        winner.set(select(wins, tap.to(I32), winner))
                    share = (grad + ((sample * height + row) * width + column) * channels)[span]
                    for tap, pixel in geometry.taps(x, sample, row, column):
                        (out + pixel)[span] += select(winner == tap.to(I32), share, 0.0)


@tuned(max_pool_op)
def max_pool(x: ArraySpec, **attrs: Any) -> Kernel | None:
    if not suits(x) or math.prod(attrs["window"]) > MAX_TAPS:
        return windows.sliding(x, with_places=False, **attrs)
    shape, numbers = (
        image_shape(fixed_shape(max_pool_indices_op.infer(x, **attrs).shape)),
        Geometry.of(**attrs).numbers,
    )
    lanes = next(n for n in (32, 16, 4, 1) if n <= x.shape[1])

    def run(array: Array) -> Array:
        window_maxima(lanes)(out := floats(*shape), pixels(array), *numbers)
        return logical(out, x.ndim)

    return run


@tuned(max_pool_grad_op)
def max_pool_grad(grad: ArraySpec, x: ArraySpec, **attrs: Any) -> Kernel | None:
    if not suits(grad, x) or math.prod(attrs["window"]) > MAX_TAPS:
        return None
    shape, numbers = image_shape(x.shape), Geometry.of(**attrs).numbers

    def run(share: Array, array: Array) -> Array:
        route_to_maxima()(out := floats(*shape), pixels(share), pixels(array), *numbers)
        return logical(out, x.ndim)

    return run
