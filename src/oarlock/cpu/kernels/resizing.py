"""Resizing planar float32 images by a few taps, along both axes in one pass."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    F32,
    I32,
    I64,
    Span,
    Value,
    divide_up,
    fma,
    loop,
    minimum,
    pack,
    pointer,
    spans,
)
from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.conv.images import FLOATS, floats, image_shape, pixels, suits
from oarlock.cpu.gemm.epilogues import EPILOGUE, epilogue_caller, with_epilogue
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace
from oarlock.cpu.selection import tuned
from oarlock.ops.nn.interpolate import resize_op, taps_of

INDICES = pointer(I32)
MAX_OFFSET = 2**31 - 1  # within one image
MAX_TAPS = 4  # along an axis
MANY_CHANNELS = 8  # from which a vector runs across them
BLOCK = 2048  # elements of the result that an epilogue gets at once


def gathered(x: Value, offsets: Value, start: Any, lanes: int) -> Value:
    return pack([x[offsets[start + lane].to(I64)] for lane in range(lanes)])


def _weighted(pairs: Iterable[tuple[Value, Value]]) -> Value:
    """One tap is a copy."""
    (total, weight), *rest = pairs
    total = total * weight if rest else total
    for value, weight in rest:
        total = fma(value, weight, total)
    return total


@kernel
def resize_pixels(taps: int) -> None:
    """For channels-last images. Each axis has a table of positions and one of their weights."""
    out, x, rows, down, columns, across, *rest = arguments(
        FLOATS, FLOATS, *[INDICES, FLOATS] * 2, *EPILOGUE
    )
    epilogue, lanes = epilogue_caller(out, *rest), target.host().lanes(4)
    height, width, channels = out.size(1), out.size(2), out.size(3)
    block, pitch = divide_up(BLOCK, channels), columns.size(1)
    for line in parallel(out.size(0) * height, width * channels * (1 + taps)):
        image, results = x + line // height * x.stride(0), out + line * width * channels
        own = [tap * rows.size(1) + line % height for tap in range(taps)]
        sources = [(image + rows[at].to(I64) * x.size(2) * channels, down[at]) for at in own]
        for begin in loop(0, width, block):
            for column in loop(begin, minimum(begin + block, width)):
                own = [tap * pitch + column for tap in range(taps)]
                reads = [(columns[at].to(I64) * channels, across[at]) for at in own]
                for span in spans(channels, lanes):
                    (results + column * channels)[span] = _weighted(
                        (_weighted(((row + at)[span], share) for at, share in reads), weight)
                        for row, weight in sources
                    )
            epilogue(results + begin * channels, 0, minimum(block, width - begin), channels)


@kernel
def resize_planes(taps: int) -> None:
    """For row-major images. The source's rows are blended first, and then read across."""
    out, x, rows, down, columns, across = arguments(FLOATS, FLOATS, *[INDICES, FLOATS] * 2)
    lanes, height, width, length = target.host().lanes(4), out.size(2), out.size(3), x.size(3)
    lines = parallel(out.size(0) * out.size(1) * height, (4 * width + length) * taps)
    for line, room in ((i, room) for i in lines for room in workspace(F32, length * (taps > 1))):
        plane = x + line // height * x.size(2) * length
        own = [tap * rows.size(1) + line % height for tap in range(taps)]
        sources = [(plane + rows[at].to(I64) * length, down[at]) for at in own]
        blended = room if taps > 1 else sources[0][0]
        for span in spans(length, lanes) if taps > 1 else ():
            blended[span] = _weighted((row[span], weight) for row, weight in sources)
        for span in spans(width, lanes):
            starts = [tap * columns.size(1) + span.start for tap in range(taps)]
            (out + line * width)[span] = _weighted(
                (gathered(blended, columns, at, lanes), across[Span(at, lanes)]) for at in starts
            )


@functools.lru_cache(512)
def _tables(old: int, new: int, how: tuple[Any, ...], taps: int) -> list[Array]:
    """With that many taps, and whole vectors of positions."""
    index, weight = taps_of(old, new, how, False)
    margins = (0, taps - len(index)), (0, -index.shape[1] % 16)
    return [np.pad(index, margins, "edge").astype("i4"), np.pad(weight, margins).astype("f4")]


@tuned(resize_op, epilogue=True)
def resize(
    x: ArraySpec,
    *,
    first: int,
    sizes: Any,
    scales: Any,
    mode: str,
    align: str,
    smooth: bool,
    epilogue: Epilogue | None = None,
) -> Kernel | None:
    if not (suits(x) and (x.ndim, first) == (4, 2) and x.size <= MAX_OFFSET and min(sizes) > 0):
        return None
    axes = [
        (old, new, (mode, align, scale, smooth))
        for old, new, scale in zip(x.shape[2:], sizes, scales)
    ]
    is_unchanged = [
        new == old and s in (None, 1) for old, new, s in zip(x.shape[2:], sizes, scales)
    ]
    taps, shape = max(len(taps_of(*axis, False)[0]) for axis in axes), (*x.shape[:2], *sizes)
    is_wide = x.shape[1] >= MANY_CHANNELS
    if taps > MAX_TAPS or (any(is_unchanged) and taps > 1) or (epilogue and not is_wide):
        return None
    tables = [table for axis in axes for table in _tables(*axis, taps)]

    def compute(epilogue_args: Any, array: Array) -> Array:
        out = floats(*image_shape(shape))
        resize_pixels(taps)(out, pixels(array), *tables, *epilogue_args)
        return out

    by_pixels = with_epilogue(compute, epilogue, shape, image=True)
    if epilogue or by_pixels is None:
        return by_pixels

    def run(array: Array) -> Array:
        if is_wide and array.strides[1] == array.itemsize:
            return by_pixels(array)
        resize_planes(taps)(out := floats(*shape), row_major(array), *tables)
        return out

    return run
