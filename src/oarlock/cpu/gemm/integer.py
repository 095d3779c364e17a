"""Convolutions and products of 8-bit levels, summed exactly in 32 bits.

A strip of pixels is rounded to levels in the first-level cache, and swept across the weight's
panels. The sums leave their registers as scaled floats, for the epilogue.

AVX2 multiplies bytes, but saturates the sum of each two products at 16 bits. So that instruction
serves only weights with which it cannot, and others are multiplied as pairs of int16.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    F32,
    I8,
    I16,
    I32,
    U8,
    Span,
    Value,
    builtin,
    divide_up,
    dot_pairs,
    dot_quads,
    either,
    fma,
    fold,
    loop,
    maximum,
    minimum,
    narrowed,
    pointer,
    prefetch,
    reinterpreted,
    scratch,
    splat,
    value_of,
    var,
    when,
)
from oarlock.compiler.passes.integers import MAX_PAIR, UNSIGNED, integer_conv_op, integer_matmul_op
from oarlock.core import dtypes
from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, GEOMETRY, Geometry, image_shape, is_modest, pixels
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller, with_epilogue
from oarlock.cpu.gemm.packed import columns_for
from oarlock.cpu.gemm.strips import tile_for
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace
from oarlock.cpu.selection import tuned
from oarlock.ir.sizes import fixed_shape

BLOCK = 192 << 10  # levels of the weight that stay in the second-level cache
HEIGHT = 48  # rows of an item of work, unless they are short
ITEM_WORK = 1 << 20  # multiplications
EPILOGUE_SIZE = 2048  # elements that it gets at once, if the rows are short
BELOW_HALF = 0.49999997  # adding 0.5 itself would round the float before it up


def panels_of(levels: Array) -> Array:
    """See `Device.integer_panels`."""
    (outputs, inputs), columns = levels.shape[:2], columns_for(len(levels))
    margins = (0, -outputs % columns), (0, -inputs % 4), (0, 0)
    padded = np.pad(levels.reshape(outputs, inputs, -1).astype(np.int16), margins)
    is_safe = (abs(padded[:, ::2]) + abs(padded[:, 1::2])).max() <= MAX_PAIR
    host = target.host()
    together = 4 if is_safe and (host.name, host.vector_bytes) == ("avx2", 32) else 2
    runs = padded.reshape(len(padded) // columns, columns, -1, together, padded.shape[2])
    return runs.transpose(0, 4, 2, 1, 3).astype(np.int8, order="C")


def _store_levels(to: Value, at: Any, levels: Value) -> None:
    is_byte = to.type.element == U8
    to[Span(at, levels.type.lanes)] = levels + UNSIGNED if is_byte else levels


def _round_pixel(
    to: Value, source: Value, count: Value, rounding: tuple[Any, ...], to_even: bool
) -> None:
    """Up to two vectors past the end get zeros."""
    (factors, offsets, lowest, highest, nans), lanes = rounding, target.host().lanes(4)

    def level(span: Span) -> Value:
        x = fma(source[span], factors[span], offsets[span])
        nans.set(nans | -(x != x).to(I32))
        x = minimum(maximum(x, lowest), highest)
        x = builtin("rint", x) if to_even else x + builtin("copysign", BELOW_HALF, x)
        return x.to(I32)

    whole = count & -2 * lanes
    for at in loop(0, whole, 2 * lanes):
        _store_levels(to, at, narrowed(*[level(Span(at + i, lanes)) for i in (0, lanes)]))
    with when(whole < count):
        tail = [level(Span.up_to(whole + i, count, lanes)) for i in (0, lanes)]
        _store_levels(to, whole, narrowed(*tail))


def _sums(lines: list[Value], panel: Value, depth: Value, vectors: int) -> list[list[Any]]:
    lanes = target.host().lanes(4)
    sums = [[var(0, I32.vector(lanes)) for _ in range(vectors)] for _ in lines]
    type = lines[0].type.element
    together, dot = (4, dot_quads) if type == U8 else (2, dot_pairs)
    for at in loop(0, depth, together):
        run = together * lanes
        weights = [panel[Span(at * vectors * lanes + i * run, run)] for i in range(vectors)]
        weights = [weight if type == U8 else weight.to(I16) for weight in weights]
        for line, totals in zip(lines, sums):
            levels = reinterpreted(splat((line + at).view(pointer(I32))[0], lanes), type)
            for total, weight in zip(totals, weights):
                total += dot(levels, weight)
    return sums


@kernel
def convolve_levels(
    rows: int, vectors: int, together: int, is_pointwise: bool, to_even: bool
) -> None:
    """Both images are row-major. The weight is as `IntegerProduct` has it."""
    types = FLOATS, FLOATS, pointer(I8), *[FLOATS] * 4, F32, F32, *GEOMETRY, *EPILOGUE
    out, x, panels, factors, offsets, scales, bias, lowest, highest, *rest = arguments(*types)
    geometry, epilogue = Geometry.from_numbers(rest[:-2]), epilogue_caller(out, *rest[-2:])
    lanes = target.host().lanes(4)
    m, n, inputs = out.size(0) * out.size(1) * out.size(2), out.size(3), x.size(3)
    tile, run = vectors * lanes, together * panels.size(2)
    depth = panels.size(1) * run
    pitch = (depth + 4 * lanes) & -2 * lanes
    width = maximum(BLOCK // depth // tile, 1) * tile
    width = divide_up(divide_up(n, divide_up(n, width)), tile) * tile  # evenly cut
    height = maximum(HEIGHT, ITEM_WORK // (width * depth))
    down = maximum((m + height // 2) // height, 1)
    height, across = divide_up(divide_up(m, down), rows) * rows, divide_up(n, width)
    batch = maximum(EPILOGUE_SIZE // (width * rows), 1) * rows

    def fill(line: Value, pixel: Value, nans: Value) -> None:
        rounding = factors, offsets, lowest, highest, nans
        if is_pointwise:
            _round_pixel(line, x + pixel * inputs, inputs, rounding, to_even)
            return
        column, above = pixel % out.size(2), pixel // out.size(2)
        row, sample = above % out.size(1), above // out.size(1)
        for at in loop(0, depth, 2 * lanes):
            _store_levels(line, at, value_of(0, I16.vector(2 * lanes)))
        for tap, offset in geometry.taps(x, sample, row, column):
            _round_pixel(line + tap * run, x + offset, inputs, rounding, to_even)

    type = U8 if together == 4 else I16
    items = parallel(divide_up(m, height) * across, (height + 8) * width * (depth + 32) // 16)
    for item, strip in ((i, room) for i in items for room in workspace(type, rows * pitch)):
        top, left = item // across * height, item % across * width
        bottom, right, done = minimum(top + height, m), minimum(left + width, n), var(top)
        lines = [strip + i * pitch for i in range(rows)]
        for row in loop(top, bottom, rows):
            marks, any_nans = scratch(I32, rows * lanes), var(0, I32.vector(lanes))
            for line in loop(rows):
                fill(
                    strip + line * pitch, minimum(row + line, m - 1), nans := var(0, any_nans.type)
                )
                marks[Span(line * lanes, lanes)] = nans.read()
                any_nans.set(any_nans | nans)
            ahead = var(x + (row + rows) * inputs)
            results = [out + minimum(row + i, m - 1) * n for i in range(rows)]
            for column in loop(left, right, tile):
                for result in results:
                    prefetch(result + column)
                    if is_pointwise:
                        prefetch(ahead.read())
                        ahead += 16
                sums = _sums(lines, panels + column * depth, depth, vectors)
                for is_whole in either(column + tile <= n):
                    for i in range(vectors):
                        at = column + i * lanes
                        span = Span(at, lanes) if is_whole else Span.up_to(at, n, lanes)
                        scale, shift = scales[span], bias[span]
                        for result, totals in zip(results, sums):
                            result[span] = fma(totals[i].to(F32), scale, shift)
            end = minimum(row + rows, bottom)
            with when(fold(any_nans.read(), operator.or_) != 0):  # no level stands for NaN
                for line in loop(end - row):
                    with when(fold(marks[Span(line * lanes, lanes)], operator.or_) != 0):
                        for column in loop(left, right):
                            out[(row + line) * n + column] = math.nan
            with when((end - done >= batch) | (end == bottom)):
                epilogue(out + done * n + left, left, end - done, right - left)
                done.set(end)


def _kernel(
    result: tuple[int, ...],
    image: tuple[int, ...],
    panels: ArraySpec,
    geometry: Geometry,
    limits: tuple[float, float],
    to_even: bool,
) -> Any:
    """For `with_epilogue`, on an input that is a row-major `image`."""
    if panels.shape[3] != columns_for(result[3]) or not (math.prod(result) and math.prod(image)):
        return None
    is_pointwise = result[:3] == image[:3] and geometry[:3] == ((1, 1), (1, 1), (0, 0))
    function = convolve_levels(*tile_for(result[3]), panels.shape[4], is_pointwise, to_even)
    new, numbers = allocator(result, dtypes.float32), (*map(float, limits), *geometry.numbers)

    def compute(epilogue_args: Any, x: Array, *constants: Array) -> Array:
        function(out := new(), x, *map(row_major, constants), *numbers, *epilogue_args)
        return out

    return compute


@tuned(integer_conv_op, epilogue=True)
def integer_conv(
    *specs: ArraySpec, epilogue: Epilogue | None = None, **attrs: Any
) -> Kernel | None:
    result = fixed_shape(integer_conv_op.infer(*specs, **attrs).shape)
    sliding = attrs["stride"], attrs["padding"], attrs["dilation"]
    if not is_modest(*sliding):
        return None
    problem = specs[1], Geometry.of(attrs["shape"][2:], *sliding), attrs["limits"], attrs["to_even"]
    if not (run := _kernel(image_shape(result), image_shape(specs[0].shape), *problem)):
        return None
    return with_epilogue(lambda args, x, *rest: run(args, pixels(x), *rest), epilogue, result, True)


@tuned(integer_matmul_op, epilogue=True)
def integer_matmul(
    x: ArraySpec, *specs: ArraySpec, epilogue: Epilogue | None = None, **attrs: Any
) -> Kernel | None:
    result = *x.shape[:-1], attrs["shape"][0]
    rows, one_tap = math.prod(x.shape[:-1]), Geometry((1, 1), (1, 1), (0, 0), (1, 1))
    image, problem = (1, 1, rows, x.shape[-1]), (one_tap, attrs["limits"], attrs["to_even"])
    if not (run := _kernel((1, 1, rows, result[-1]), image, specs[0], *problem)):
        return None

    def compute(epilogue_args: Any, a: Array, *constants: Array) -> Array:
        return run(epilogue_args, row_major(a).reshape(image), *constants).reshape(result)

    return with_epilogue(compute, epilogue, result, image=False)
