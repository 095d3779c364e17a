"""Copies whose source along each axis is computed: rolling, and padding with an edge's elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.codegen.language import I64, divide_up, loop, minimum, pointer
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.copying import RUN, bits, copy_contiguous, row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import is_large, tuned
from oarlock.ops.nn.padding import edge_sources, pad_edges_op
from oarlock.ops.shape.flip import roll_op

SHORT = 8  # elements of a run that are copied one by one
MAX_RUN = 4 * RUN


@kernel
def copy_runs(itemsize: int) -> None:
    """Each row of `out` starts at its entry of `rows`, in one of the blocks of `x`.

    A row is made of `runs` of (to, from, count), and then of `singles` of (to, from).
    """
    element, words = pointer(bits(itemsize)), pointer(I64)
    out, x, rows, runs, singles = arguments(element, element, words, words, words)
    height, width = out.size(1), out.size(2)
    share = divide_up(RUN, width)
    down, across = divide_up(height, share), divide_up(runs.size(0) + 1, 8)
    for item in parallel(out.size(0) * down * across, 2 * minimum(share, height) * width // across):
        block, top, part = item // across // down, item // across % down * share, item % across
        last_single = singles.size(0) * (part == 0).to(I64)
        for row in loop(top, minimum(top + share, height)):
            to, source = out + (block * height + row) * width, x + block * x.size(1) + rows[row]
            for run in loop(24 * part, minimum(24 * part + 24, 3 * runs.size(0)), 3):
                copy_contiguous(to + runs[run], source + runs[run + 1], runs[run + 2])
            for single in loop(0, 2 * last_single, 2):
                to[singles[single]] = source[singles[single + 1]]


def _runs(positions: Array, unit: int) -> tuple[Array, Array]:
    """For a last axis whose positions each stand for `unit` elements."""
    firsts = np.flatnonzero(np.diff(positions, prepend=positions[0]) != 1)
    counts, runs, singles = np.diff(firsts, append=len(positions)) * unit, [], []
    for to, start, count in zip(firsts * unit, positions[firsts] * unit, counts):
        if count < SHORT:
            singles += [(to + at, start + at) for at in range(count)]
        else:
            runs += [(to + i, start + i, min(MAX_RUN, count - i)) for i in range(0, count, MAX_RUN)]
    return np.array(runs, np.int64).reshape(-1, 3), np.array(singles, np.int64).reshape(-1, 2)


def _remapping(x: ArraySpec, sources: dict[int, Array]) -> Kernel | None:
    """`sources` has, for some axes, the position in `x` of each position in the result."""
    shape = [len(sources[axis]) if axis in sources else n for axis, n in enumerate(x.shape)]
    if not (sources and is_large(x) and math.prod(shape)):
        return None

    @functools.cache
    def plan(order: tuple[int, ...]) -> tuple[Any, ...]:
        first, *_, last = 2 * [at for at, axis in enumerate(order) if axis in sources]
        unit = math.prod(x.shape[axis] for axis in order[last + 1 :])
        rows = np.zeros(1, np.int64)
        for axis in order[first:last]:
            own = sources.get(axis, np.arange(x.shape[axis]))
            rows = (rows[:, None] * x.shape[axis] + own).ravel()
        rows *= x.shape[order[last]] * unit
        blocks = math.prod(x.shape[axis] for axis in order[:first])
        if len(rows) == 1:  # then the blocks are its rows
            rows, blocks = np.arange(blocks) * (x.size // blocks) + rows, 1
        back = np.argsort(order).tolist()
        return blocks, back, rows, *_runs(sources[order[last]], unit)

    def run(array: Array) -> Array:
        is_image = array.ndim == 4 and array.strides[1] == array.itemsize < array.strides[3]
        order = (0, 2, 3, 1) if is_image else tuple(range(array.ndim))
        blocks, back, *tables = plan(order)
        out = allocator([shape[axis] for axis in order], x.dtype)()
        source = row_major(array.transpose(order)).reshape(blocks, -1)
        copy_runs(x.dtype.itemsize)(out.reshape(blocks, len(tables[0]), -1), source, *tables)
        return out.transpose(back)

    return run


@tuned(pad_edges_op)
def pad_edges(x: ArraySpec, *, pairs: Any, mode: str) -> Kernel | None:
    sources = {
        axis: edge_sources(np, np.arange(-before, n + after), n, mode)
        for axis, (n, (before, after)) in enumerate(zip(x.shape, pairs))
        if (before or after) and is_large(x)
    }
    return _remapping(x, sources)


@tuned(roll_op)
def roll(x: ArraySpec, *, shifts: Sequence[int], axes: Sequence[int]) -> Kernel | None:
    sources: dict[int, Array] = {}
    for shift, axis in zip(shifts, axes) if is_large(x) else ():
        sources[axis] = np.roll(sources.get(axis, np.arange(x.shape[axis])), shift % x.shape[axis])
    return _remapping(x, sources)
