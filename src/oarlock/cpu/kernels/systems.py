"""Many small linear systems at once, each in a lane of the vectors."""

from __future__ import annotations

import math

import numpy as np

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import I32, I64, Span, fma, fold, loop, pointer, select, var, when
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.along import LANES, Walk, blocks
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, fail, kernel
from oarlock.cpu.selection import is_large, tuned
from oarlock.ops.linalg.solving import SINGULAR, inverse_op, solve_op

MAX_SIDE = 24  # so that the systems of one vector stay near the first-level cache


@kernel
def eliminate(dtype: DType) -> None:
    """Gaussian elimination with partial pivoting. It changes only the transposed copies."""
    out, a, b, n = arguments(*[pointer(type_of(dtype))] * 3, I64)
    columns = b.size(1) // n
    for (x, left, right), vectors in blocks(
        Walk(True, LANES), [out], [a, b], n * n * (n + columns)
    ):
        for span in vectors():
            own = Span(span.start, LANES)
            for k in loop(n):
                for row in loop(k + 1, n):  # the largest so far moves up
                    swaps = abs(left.step(row * n + k)[own]) > abs(left.step(k * n + k)[own])
                    for side, width, first in ((left, n, k), (right, columns, 0)):
                        for column in loop(first, width):
                            upper, lower = (side.step(at * width + column) for at in (k, row))
                            high, low = upper[own], lower[own]
                            upper[own], lower[own] = (
                                select(swaps, low, high),
                                select(swaps, high, low),
                            )
                pivot = left.step(k * n + k)[own]
                with when(fold((span.fill(pivot, 1.0) == 0.0).to(I32), lambda a, b: a | b) != 0):
                    fail()
                for row in loop(k + 1, n):
                    factor = -left.step(row * n + k)[own] / pivot
                    for side, width, first in ((left, n, k + 1), (right, columns, 0)):
                        for column in loop(first, width):
                            upper, lower = (side.step(at * width + column) for at in (k, row))
                            lower[own] = fma(factor, upper[own], lower[own])
            for step in loop(n):
                row = n - 1 - step
                for column in loop(columns):
                    rest = var(right.step(row * columns + column)[own])
                    for k in loop(row + 1, n):
                        rest -= left.step(row * n + k)[own] * x.step(k * columns + column)[own]
                    x.step(row * columns + column)[own] = rest / left.step(row * n + row)[own]


@tuned(solve_op)
def solve(a: ArraySpec, b: ArraySpec) -> Kernel | None:
    is_small = b.size and max(b.shape[-2:]) <= MAX_SIDE and a.shape[:-2] == b.shape[:-2]
    if not (is_small and is_large(a) and a.dtype in (dtypes.float32, dtypes.float64)):
        return None

    def run(*arrays: Array) -> Array:
        out = allocator(b.shape, b.dtype)()
        flat = [x.reshape(math.prod(a.shape[:-2]), -1, 1) for x in (out, *map(row_major, arrays))]
        if eliminate(a.dtype)(*flat, a.shape[-1]):
            raise ValueError(SINGULAR)
        return out

    return run


@tuned(inverse_op)
def inverse(x: ArraySpec) -> Kernel | None:
    if (run := solve(x, x)) is None:
        return None
    identities = np.broadcast_to(np.eye(x.shape[-1], dtype=x.dtype.numpy), x.shape)
    return lambda array: run(array, identities)
