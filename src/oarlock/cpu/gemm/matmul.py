"""Matrix products of any strides, in batches that broadcast, with an optional bias."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    I64,
    Value,
    divide_up,
    minimum,
    pointer,
    select,
)
from oarlock.compiler.passes.packing import packed_matmul_op
from oarlock.core import dtypes
from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.derived import derived, is_marked
from oarlock.core.dtypes import DType, widened
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import loops
from oarlock.cpu.binding import bind
from oarlock.cpu.gemm import packed, thin
from oarlock.cpu.gemm.cutting import depth_of_parts
from oarlock.cpu.gemm.epilogues import (
    EPILOGUE,
    NO_EPILOGUE,
    epilogue_caller,
    run_epilogue,
    with_epilogue,
)
from oarlock.cpu.gemm.tiles import DEPTH, Matrix, Operands, Tiling, matrix_of
from oarlock.cpu.kernels.copying import contiguous_rows, row_major
from oarlock.cpu.loops import LARGE
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel
from oarlock.cpu.selection import is_single_or_half, tuned
from oarlock.cpu.widening import converter
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.arithmetic import multiply_op
from oarlock.ops.math.reductions import sum_op
from oarlock.ops.nn.linear import linear_op

MAX_HEIGHT = 1536  # rows of C in one item, which are revisited for each block of depth
THIN = 3  # with this few rows, B is read where it lies, because packing it would cost the most
STREAMED = 1 << 18  # elements of a B for which that holds up to `thin.MAX_ROWS`
FEW_PARTS = 4  # of a depth. Fewer do not repay the loss of an epilogue and a packed weight.
NO_BIAS = np.empty(0)


def _operands(tiling: Tiling, block: Value, a: Matrix, b: Matrix, *rest: Any) -> Operands:
    def panels(start: Value, left: Value, depth: Value, width: Value) -> tuple[Value, Any]:
        tiling.pack_block(block, b.at(start, left), depth, width)
        return block, DEPTH

    def fill(strip: Value, row: Value, rows: Value, start: Value, depth: Value) -> None:
        tiling.pack_strip(strip, a.at(row, start), rows, depth)

    return Operands(fill, panels, *rest)._replace(a=a, b=b)


@kernel
def gemm(dtype: DType) -> None:
    """``c = a @ b + bias``, where `c` is row-major and has at least 32 bits.

    The bias is contiguous or empty. A negative number of `batches` instead cuts the depth of two
    matrices into parts of that size, one for each matrix of `c`.
    """
    tiling, given = Tiling(type_of(widened(dtype))), [pointer(type_of(dtype))] * 3
    c, a, b, bias, batches, *rest = arguments(pointer(tiling.type), *given, I64, *EPILOGUE)
    epilogue, is_cut = epilogue_caller(c, *rest), batches < 0
    k = select(is_cut, -batches, a.size(-1))

    def operands(batch: Value, block: Value) -> Operands:
        x, y, z = (matrix_of(array, c, batch) for array in (a, b, c))
        first = select(is_cut, batch * k, 0)
        biased = select(first == 0, bias.size(0), 0)
        found = _operands(tiling, block, x.at(0, first), y.at(first, 0), z, bias, biased, epilogue)
        return found._replace(depth=minimum(k, a.size(-1) - first))

    count = select(is_cut, c.size(0), batches)
    tiling.sweep(count, c.size(-2), c.size(-1), k, MAX_HEIGHT, True, operands)


def sum_of_parts(parts: Array) -> Array:
    return parts[0] if len(parts) == 1 else sum_op.run([parts], {"axes": (0,), "keepdim": False})


def _by_parts(result: ArraySpec, depth: int, share: int) -> Kernel:
    """For two matrices whose product is small beside their depth."""
    wide = widened(result.dtype)
    new = allocator((divide_up(depth, share), *result.shape), wide)

    def run(a: Array, b: Array, bias: Array = NO_BIAS) -> Array:
        gemm(result.dtype)(parts := new(), a, b, bias, -share, *NO_EPILOGUE)
        return converter(wide, result.dtype)(sum_of_parts(parts))

    return run


def _rows(x: Array) -> Array:
    """All its rows as one matrix, each of them contiguous."""
    if x.ndim == 2 and x.strides[1] == x.itemsize:
        return x
    return row_major(x).reshape(-1, x.shape[-1])


def product(
    result: ArraySpec,
    b: ArraySpec,
    biased: bool,
    epilogue: Epilogue | None,
    is_turned: bool = False,
) -> Kernel | None:
    """A function of A, B and perhaps a bias that gives ``a @ b + bias``. No size is zero."""
    dtype, (*batch, m, n) = result.dtype, result.shape
    batches = math.prod(batch)
    merges = batches > 1 and b.ndim == 2  # then all of A is one matrix, and B is packed once
    if merges:
        m, batches = m * batches, 1

    depth, is_tall = b.shape[-2], not batch and m > thin.MAX_ROWS and n <= 4 * m
    if is_tall and (share := depth_of_parts(m * n, depth)) * FEW_PARTS <= depth:
        return None if epilogue else _by_parts(result, depth, share)
    is_thin = m <= (thin.MAX_ROWS if b.size >= STREAMED * batches else THIN)
    stored = dtype if is_thin else widened(dtype)
    new, rounded = allocator(result.shape, stored), converter(stored, dtype)

    def streaming(c: Array, a: Array, b: Array, bias: Array, batches: int, *rest: Any) -> None:
        if b.strides[-1] != b.itemsize and b.strides[-2] == b.itemsize:
            thin.by_columns(dtype, thin.rows_at_once(m))(c, row_major(a), b, bias, batches)
        else:
            thin.by_rows(dtype, m)(c, row_major(a), contiguous_rows(b), bias, batches)
        if epilogue:
            run_epilogue()(c, batches * m, *rest)

    def reusing(c: Array, a: Array, b: Array, bias: Array, batches: int, *rest: Any) -> None:
        if not is_marked(b):
            gemm(dtype)(c, a, b, bias, batches, *rest)
            return
        panels = derived(b, "panels", lambda: packed.prepare(b.T[None, :, :, None, None], 0.0))
        packed.multiply(c.reshape(m, n), _rows(a), panels, bias, rest)

    reuses = b.ndim == 2 and b.size >= LARGE and dtype is dtypes.float32  # a weight is packed once
    function: Any = streaming if is_thin else reusing if reuses else gemm(dtype)

    def compute(epilogue_args: Any, a: Array, b: Array, bias: Array = NO_BIAS) -> Array:
        out = new()
        if merges:
            function(out.reshape(m, n), row_major(a).reshape(m, -1), b, bias, 1, *epilogue_args)
        else:
            function(out, a, b, bias, batches, *epilogue_args)
        return rounded(out)

    general = with_epilogue(compute, epilogue, result.shape, image=False)
    constants = [*[NO_BIAS] * (not biased), batches]
    if is_thin and not (merges or epilogue or is_turned):
        return bind(thin.by_rows(dtype, m), [result], constants, general)
    if merges or reuses or is_thin or epilogue or dtype.is_half:
        return general
    return bind(function, [result], [*constants, *NO_EPILOGUE])


def _suits(*xs: ArraySpec) -> bool:
    alike = all(x.dtype is xs[0].dtype and x.size for x in xs)
    return alike and (is_single_or_half(xs[0].dtype) or xs[0].dtype is dtypes.float64)


def _of_vectors(x: ArraySpec, y: ArraySpec, result: ArraySpec) -> Kernel | None:
    """Where a side of 1 would leave most of a tile empty."""
    *batch, m, n = result.shape
    if max(x.size, y.size, result.size) < LARGE or result.dtype.is_half:
        return None
    if y.shape[-2] == 1:
        return loops.compiled(multiply_op.variant([x, y], {}).expression)
    if n > 1:
        return None
    if m == 1:
        attrs = {"of": multiply_op, "axes": (result.ndim - 1,)}
        return lambda a, b: fused_sum_op.run([a, b.mT], attrs)[0]
    rows = ArraySpec((*x.shape[:-2], y.shape[-2], m), x.dtype)
    turned = product(ArraySpec((*batch, 1, m), result.dtype), rows, False, None, is_turned=True)
    return turned and (lambda a, b: turned(b.mT, a.mT).reshape(result.shape))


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
    result, shape = ArraySpec(result.shape, result.dtype), y.shape
    if transpose_y:
        y = ArraySpec((*shape[:-2], shape[-1], shape[-2]), y.dtype)
    run = (epilogue is None and _of_vectors(x, y, result)) or product(
        result, y, False, epilogue, transpose_y
    )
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
