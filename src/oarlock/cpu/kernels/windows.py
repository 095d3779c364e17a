"""Windows of any size and in any number of dimensions, taken one axis at a time.

Weighted sums serve resizing, its gradient and adaptive means. Maxima serve all max pooling.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.codegen.fusion import largest, type_of
from oarlock.codegen.language import I32, I64, fma, loop, maximum, minimum, pointer, select, var
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, dtype_of
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.along import Walk, along_axis, blocks
from oarlock.cpu.runtime import arguments, kernel
from oarlock.cpu.selection import is_large, tuned
from oarlock.cpu.widening import converter
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.nn.adaptive_pooling import window_winners_op
from oarlock.ops.nn.interpolate import resample_op, taps_of
from oarlock.ops.nn.pooling import max_pool_indices_op

WORDS = pointer(I64)
Bounds = Sequence[tuple[Array, Array]]  # for each spatial axis, where its windows start and end


def suits(x: ArraySpec) -> bool:
    is_float = x.dtype in (dtypes.float32, dtypes.float64)
    return is_float and is_large(x) and math.prod(x.shape[2:]) < 2**31


@kernel
def weigh_windows(dtype: DType, walk: Walk) -> None:
    """The map is a sparse matrix, by rows."""
    type = type_of(dtype)
    floats = pointer(type)
    out, x, firsts, positions, weights = arguments(floats, floats, WORDS, WORDS, floats)
    for (to, source), vectors in blocks(walk, [out], [x], positions.size(0) // 2 + out.size(1)):
        for at in loop(out.size(1)):
            for span in vectors():
                total = var(0.0, type.vector(span.lanes))
                for tap in loop(firsts[at], firsts[at + 1]):
                    total.set(fma(source.step(positions[tap])[span], weights[tap], total))
                to.step(at)[span] = total


@tuned(resample_op)
def resample(x: ArraySpec, *, axis: int, size: int, how: Any, back: bool) -> Kernel | None:
    larger = ArraySpec((x.size // x.shape[axis], max(size, x.shape[axis])), x.dtype)
    if not suits(larger) or (how[0] == "nearest" and not back):
        return None
    positions, weights = (table.T for table in taps_of(x.shape[axis], size, how, back))
    used = weights != 0
    matrix = (
        np.append(0, used.sum(1).cumsum()),
        positions[used],
        weights[used].astype(x.dtype.numpy),
    )

    def run(walk: Walk, *arrays: Array) -> None:
        weigh_windows(x.dtype, walk)(*arrays, *matrix)

    return lambda array: along_axis(run, [array], axis, size, [x.dtype])[0]


@kernel
def best_of_windows(dtype: DType, results: int, operands: int, last_nan: bool, walk: Walk) -> None:
    """Each side is values and perhaps their places, to which this axis adds steps of `unit`.

    Of equal values the earliest place wins, and of several NaNs the last or the first.
    """
    type = type_of(dtype)
    sides = [pointer(type), pointer(I32)]
    *arrays, starts, ends, unit = arguments(*sides[:results], *sides[:operands], WORDS, WORDS, I32)
    outs, xs = arrays[:results], arrays[results:]
    work = 2 * results * maximum(xs[0].size(1), outs[0].size(1) * (ends[0] - starts[0]))
    for found, vectors in blocks(walk, outs, xs, work):
        sources = found[results:]
        for at in loop(outs[0].size(1)):
            start = minimum(maximum(starts[at], 0), xs[0].size(1) - 1)
            for span in vectors():

                def candidate(tap: Any) -> list[Any]:
                    value, *earlier = [source.step(tap)[span] for source in sources]
                    return [value, sum(earlier, tap.to(I32) * unit)]

                best = var(candidate(start)[0])
                winner = var(candidate(start)[1], I32.vector(span.lanes))
                for tap in loop(start + 1, minimum(ends[at], xs[0].size(1))):
                    value, place = candidate(tap)
                    if results == 1:
                        best.set(largest(value, best))
                        continue
                    among_nans = place > winner if last_nan else place < winner
                    wins = (value > best) | ((value == best) & (place < winner))
                    wins = wins | ((value != value) & ((best == best) | among_nans))
                    best.set(select(wins, value, best))
                    winner.set(select(wins, place, winner))
                for to, result in zip(found[:results], (best, winner)):
                    to.step(at)[span] = result


def maxima(x: Array, bounds: Bounds, with_places: bool, last_nan: bool = True) -> Array:
    """Of [batch, channels, ...]: each window's maximum, or else its place in the plane."""
    found, types = [x], [dtype_of(x.dtype), *[dtypes.int32] * with_places]
    for axis in sorted(range(2, x.ndim), key=lambda axis: -abs(x.strides[axis])):
        starts, ends = bounds[axis - 2]

        def run(walk: Walk, *arrays: Array) -> None:
            function = best_of_windows(types[0], len(types), len(found), last_nan, walk)
            function(*arrays, starts, ends, math.prod(x.shape[axis + 1 :]))

        found = along_axis(run, found, axis, len(starts), types)
    return converter(dtypes.int32, dtypes.int64)(found[1]) if with_places else found[0]


def sliding(x: ArraySpec, with_places: bool, **attrs: Any) -> Kernel | None:
    """For max pooling's attributes."""
    if not suits(x) or max(*attrs["window"], *attrs["stride"]) >= 2**31:
        return None
    counts, bounds = fixed_shape(max_pool_indices_op.infer(x, **attrs).shape[2:]), []
    for count, window, stride, (before, _) in zip(
        counts, attrs["window"], attrs["stride"], attrs["padding"]
    ):
        starts = np.arange(count) * stride - before
        bounds.append((starts, starts + window))
    return functools.partial(maxima, bounds=bounds, with_places=with_places)


tuned(max_pool_indices_op)(functools.partial(sliding, with_places=True))


@tuned(window_winners_op)
def window_winners(x: ArraySpec, *edges: ArraySpec, reaches: Any) -> Kernel | None:
    def run(array: Array, *columns: Array) -> Array:
        flat = [np.ascontiguousarray(column[:, 0]) for column in columns]
        return maxima(array, [*zip(flat[::2], flat[1::2])], True, last_nan=False)

    return run if suits(x) else None
