"""Matrix products of any strides, in batches that broadcast, with an optional bias."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    I64,
    Span,
    Value,
    divide_up,
    either,
    fma,
    fold,
    loop,
    minimum,
    pointer,
    scratch,
    select,
    spans,
    var,
)
from oarlock.compiler.passes.packing import packed_matmul_op
from oarlock.core import dtypes
from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.derived import derived, is_marked
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target, threads
from oarlock.cpu.binding import bind
from oarlock.cpu.gemm import packed
from oarlock.cpu.gemm.epilogues import (
    EPILOGUE,
    NO_EPILOGUE,
    epilogue_caller,
    run_epilogue,
    with_epilogue,
)
from oarlock.cpu.gemm.tiles import DEPTH, Matrix, Operands, Tiling
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.loops import LARGE
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel
from oarlock.cpu.selection import tuned
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.nn.linear import linear_op

MAX_HEIGHT = 1536  # rows of C in one item, which are revisited for each block of depth
THIN = 3  # with this few rows, B is read where it lies, because packing it would cost the most
THIN_WIDTH = 2048  # long runs of B suit the processor's prefetching
NO_BIAS = np.empty(0)


def _matrix(x: ArrayArgument, c: ArrayArgument, batch: Value) -> Matrix:
    """The matrix of `x` for one position in the leading axes of `c`."""
    start, rest = var(x + 0), var(batch)
    for back in loop(3, x.ndim() + 1):
        size = c.size(c.ndim() - back)
        start += select(x.size(x.ndim() - back) == 1, 0, rest % size * x.stride(x.ndim() - back))
        rest.set(rest // size)
    return Matrix(start.read(), x.stride(-2), x.stride(-1))


@kernel
def gemm(dtype: DType) -> None:
    """``c = a @ b + bias``, where `c` is row-major and the bias is contiguous or empty."""
    tiling = Tiling(type_of(dtype))
    c, a, b, bias, batches, *rest = arguments(*[pointer(tiling.type)] * 4, I64, *EPILOGUE)
    epilogue = epilogue_caller(c, *rest)

    def operands(batch: Value, block: Value) -> Operands:
        x, y, z = (_matrix(array, c, batch) for array in (a, b, c))

        def panels(start: Value, left: Value, depth: Value, width: Value) -> tuple[Value, Any]:
            tiling.pack_block(block, y.at(start, left), depth, width)
            return block, DEPTH

        def fill(strip: Value, row: Value, rows: Value, start: Value, depth: Value) -> None:
            tiling.pack_strip(strip, x.at(row, start), rows, depth)

        return Operands(fill, panels, z, bias, bias.size(0), epilogue, x)

    tiling.sweep(batches, c.size(-2), c.size(-1), a.size(-1), MAX_HEIGHT, True, operands)


@kernel
def thin_product(dtype: DType, rows: int, by_columns: bool) -> None:
    """As `gemm`, for a few contiguous rows of A. B is contiguous along columns or along rows."""
    type = type_of(dtype)
    c, a, b, bias, batches = arguments(*[pointer(type)] * 4, I64)
    lanes, n, k = target.host().lanes(type.size), c.size(-1), a.size(-1)
    share = divide_up(n, divide_up(threads.wanted(), batches) * 64) * 64
    width: Any = 4 if by_columns else minimum(share, THIN_WIDTH)
    across = divide_up(n, width)
    for item in parallel(batches * across, k * minimum(n, width)):
        x, y, z = (_matrix(array, c, item // across) for array in (a, b, c))
        left = item % across * width
        if by_columns:
            columns = [minimum(left + i, n - 1) for i in range(width)]
            sums = [[var(0.0, type.vector(lanes)) for _ in columns] for _ in range(rows)]
            for span in spans(k, lanes):
                vectors = [y.at(0, column).start[span] for column in columns]
                for row in range(rows):
                    for total, vector in zip(sums[row], vectors):
                        total.set(fma(x.at(row, 0).start[span], vector, total))
            for i, column in enumerate(columns):
                for biased in either(bias.size(0) > 0):
                    for row in range(rows):
                        total = fold(sums[row][i].read(), operator.add)
                        z.at(row, column).start[0] = total + bias[column] if biased else total
            continue
        count, running = minimum(width, n - left), [scratch(type, THIN_WIDTH) for _ in range(rows)]
        for at in loop(0, count, lanes):
            for totals in running:
                totals[Span(at, lanes)] = bias[Span.up_to(left + at, bias.size(0), lanes)]
        for first, last, size in ((0, k & -8, 8), (k & -8, k, 1)):
            for start in loop(first, last, size):
                factors = [
                    [x.at(row, start + i).start[0] for i in range(size)] for row in range(rows)
                ]
                for span in spans(count, lanes):
                    vectors = [y.at(start + i, left).start[span] for i in range(size)]
                    for totals, own in zip(running, factors):
                        total = totals[Span(span.start, lanes)]
                        for factor, vector in zip(own, vectors):
                            total = fma(factor, vector, total)
                        totals[Span(span.start, lanes)] = total
        for span in spans(count, lanes):
            for row, totals in enumerate(running):
                z.at(row, left).start[span] = totals[span]


def _rows(x: Array) -> Array:
    """All its rows as one matrix, each of them contiguous."""
    if x.ndim == 2 and x.strides[1] == x.itemsize:
        return x
    return row_major(x).reshape(-1, x.shape[-1])


def product(
    result: ArraySpec, b: ArraySpec, biased: bool, epilogue: Epilogue | None
) -> Kernel | None:
    """A function of A, B and perhaps a bias that gives ``a @ b + bias``. No size is zero."""
    dtype, (*batch, m, n) = result.dtype, result.shape
    new, batches = allocator(result.shape, dtype), math.prod(batch)
    merges = batches > 1 and b.ndim == 2  # then all of A is one matrix, and B is packed once
    if merges:
        m, batches = m * batches, 1

    def thin(c: Array, a: Array, b: Array, bias: Array, batches: int, *epilogue_args: Any) -> None:
        by_columns = b.strides[-1] != b.itemsize and b.strides[-2] == b.itemsize
        b = b if by_columns or b.strides[-1] == b.itemsize else row_major(b)
        thin_product(dtype, m, by_columns)(c, row_major(a), b, bias, batches)
        if epilogue:
            run_epilogue()(c, batches * m, *epilogue_args)

    def reusing(c: Array, a: Array, b: Array, bias: Array, batches: int, *rest: Any) -> None:
        if not is_marked(b):
            gemm(dtype)(c, a, b, bias, batches, *rest)
            return
        panels = derived(b, "panels", lambda: packed.prepare(b.T[None, :, :, None, None], 0.0))
        packed.multiply(c.reshape(m, n), _rows(a), panels, bias, rest)

    reuses = b.ndim == 2 and b.size >= LARGE and dtype is dtypes.float32  # a weight is packed once
    function: Any = thin if m <= THIN else reusing if reuses else gemm(dtype)

    def compute(epilogue_args: Any, a: Array, b: Array, bias: Array = NO_BIAS) -> Array:
        out = new()
        if merges:
            function(out.reshape(m, n), row_major(a).reshape(m, -1), b, bias, 1, *epilogue_args)
        else:
            function(out, a, b, bias, batches, *epilogue_args)
        return out

    if merges or reuses or m <= THIN or epilogue:
        return with_epilogue(compute, epilogue, result.shape, image=False)
    return bind(function, [result], [*[NO_BIAS] * (not biased), batches, *NO_EPILOGUE])


def _suits(*xs: ArraySpec) -> bool:
    alike = all(x.dtype is xs[0].dtype and x.size for x in xs)
    return alike and xs[0].dtype in (dtypes.float32, dtypes.float64)


@tuned(matmul_op, epilogue=True)
def matmul(
    x: ArraySpec,
    y: ArraySpec,
    *,
    transpose_x: bool = False,
    transpose_y: bool = False,
    epilogue: Epilogue | None = None,
) -> Kernel | None:
    if not _suits(x, y):
        return None
    result = matmul_op.infer(x, y, transpose_x=transpose_x, transpose_y=transpose_y)
    run = product(ArraySpec(result.shape, result.dtype), y, False, epilogue)
    if run is None or not (transpose_x or transpose_y):
        return run
    return lambda a, b, *rest: run(a.mT if transpose_x else a, b.mT if transpose_y else b, *rest)


@tuned(linear_op, epilogue=True)
def linear(
    x: ArraySpec, weight: ArraySpec, bias: ArraySpec, epilogue: Epilogue | None = None
) -> Kernel | None:
    if not (_suits(x, weight, bias) and x.ndim > 1 and bias.shape == weight.shape[1:]):
        return None
    run = product(ArraySpec((*x.shape[:-1], *bias.shape), x.dtype), weight, True, epilogue)
    return run and (lambda a, b, c, *rest: run(a, b, row_major(c), *rest))


@tuned(packed_matmul_op, epilogue=True)
def packed_matmul(
    x: ArraySpec,
    panels: ArraySpec,
    *bias: ArraySpec,
    outputs: int,
    epilogue: Epilogue | None = None,
) -> Kernel | None:
    if not _suits(x, panels, *bias):
        return None
    new = allocator(shape := (*x.shape[:-1], outputs), x.dtype)

    def compute(epilogue_args: Any, a: Array, weights: Array, shift: Array = NO_BIAS) -> Array:
        c = (out := new()).reshape(-1, outputs)
        packed.multiply(c, _rows(a), weights, row_major(shift), epilogue_args)
        return out

    return with_epilogue(compute, epilogue, shape, image=False)
