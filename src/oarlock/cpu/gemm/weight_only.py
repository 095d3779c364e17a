"""Floats times a weight of 8 or 4 bits, which is read where it lies and widened in registers.

Many rows get it as floats, a block at a time. For a few, making floats would take longer than
reading the weight. So they are rounded to 16 bits, by blocks, and multiplied as whole numbers.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

from oarlock.codegen.fusion import largest, type_of
from oarlock.codegen.language import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Span,
    Value,
    builtin,
    divide_up,
    dot_pairs,
    fma,
    fold,
    loop,
    minimum,
    narrowed,
    pointer,
    prefetch,
    scratch,
    select,
    spans,
    value_of,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.cpu import read_ahead, target
from oarlock.cpu.gemm import thin
from oarlock.cpu.gemm.columns import Columns, Scales
from oarlock.cpu.gemm.matmul import MAX_HEIGHT, NO_BIAS
from oarlock.cpu.gemm.panels import SMALLEST_NORMAL
from oarlock.cpu.gemm.tiles import DEPTH, Matrix, Operands, Tiling
from oarlock.cpu.kernels.copying import on_row_major
from oarlock.cpu.runtime import arguments, kernel, parallel, workspace
from oarlock.cpu.selection import is_single_or_half, tuned
from oarlock.cpu.widening import converter
from oarlock.ops.quantization.weights import weight_only_linear_op

BLOCK = 64  # inputs, which divides every size of group
TOP = 2**15 - 1


def _arguments(result: DType, dtype: DType, scale_dtype: DType, bits: int) -> Any:
    """C, A, B, the bias, and the sizes of the product. All arrays are row-major."""
    floats = [pointer(type_of(each)) for each in (result, dtype, scale_dtype, dtype)]
    c, a, levels, scales, bias, m, group_size = arguments(
        *floats[:2], pointer(I8), *floats[2:], I64, I64
    )
    n, k = c.size(-1), a.size(-1)
    read_ahead.note(levels, levels.size(0) * k)
    b = Columns(levels, k, n, Scales(scales, group_size), bits)
    return Matrix(c, n, 1), Matrix(a, k, value_of(1, I64)), b, bias, (1, m, n, k)


def _round_row(levels: Value, steps: Value, x: Value, k: Value) -> None:
    """To int16, with a step for each block. The last block ends in zeros."""
    lanes = target.host().lanes(4)
    for start in loop(0, k, BLOCK):
        floats = scratch(F32, BLOCK)
        for at in range(0, BLOCK, lanes):
            floats[Span(at, lanes)] = 0.0
        for span in spans(minimum(BLOCK, k - start), lanes):
            floats[span] = (x + start)[span]
        vectors = [floats[Span(at, lanes)] for at in range(0, BLOCK, lanes)]
        peak = fold(functools.reduce(largest, map(abs, vectors)), largest)
        steps[start // BLOCK] = step = largest(peak / TOP, value_of(SMALLEST_NORMAL, F32))
        whole = [builtin("rint", vector / step).to(I32) for vector in vectors]
        for i in range(0, len(whole), 2):
            levels[Span(start + i * lanes, 2 * lanes)] = narrowed(whole[i], whole[i + 1])


def _block_sums(rows: list[Value], line: Value, bits: int) -> list[list[Value]]:
    """For each of the line's columns and each row."""
    lanes = target.host().lanes(2)
    products: list[list[list[Value]]] = [[[] for _ in rows] for _ in range(8 // bits)]
    for span in [Span(at, lanes) for at in range(0, BLOCK, lanes)]:
        byte = line[span].to(I16)
        for own, weights in zip(products, [byte] if bits == 8 else [byte << 12 >> 12, byte >> 4]):
            for terms, row in zip(own, rows):
                terms.append(dot_pairs(row[span], weights))
    return [[functools.reduce(operator.add, terms).to(F32) for terms in own] for own in products]


@kernel
def few_rows(dtype: DType, scale_dtype: DType, bits: int, is_grouped: bool, rows: int) -> None:
    c, a, b, bias, (_, m, n, k) = _arguments(dtype, dtype, scale_dtype, bits)
    (scales, group_size), blocks, packed = b.scales, divide_up(k, BLOCK), 8 // bits
    vector, pitch = F32.vector(target.host().lanes(4)), blocks * BLOCK
    for steps in workspace(F32, m * (pitch // 2 + blocks + BLOCK)):
        levels = (steps + (m * blocks + BLOCK - 1 & -BLOCK)).view(pointer(I16))
        for row in loop(m):
            _round_row(levels + row * pitch, steps + row * blocks, a.at(row, 0).start, k)
        items = parallel(divide_up(n // packed, thin.SHARE), k * minimum(n, thin.SHARE))
        for numbers in (own for item in items for own in thin.streams(item, n // packed)):
            columns = [number * packed + half for number in numbers for half in range(packed)]
            for top in loop(0, m, rows):
                own = [minimum(top + i, m - 1) for i in range(rows)]
                sums = [[var(0.0, vector) for _ in own] for _ in columns]
                group, end = var(scales), var(group_size)

                def add(start: Value, lines: list[Value]) -> None:
                    starts = [levels + row * pitch + start for row in own]
                    found = (each for line in lines for each in _block_sums(starts, line, bits))
                    for column, totals, parts in zip(columns, sums, found):
                        scale = group[column].to(F32) if is_grouped else 1.0
                        for row, total, part in zip(own, totals, parts):
                            total.set(
                                fma(part, steps[row * blocks + start // BLOCK] * scale, total)
                            )

                lines = [b.start + number * k for number in numbers]
                for start in loop(0, k & -BLOCK, BLOCK):
                    for line in lines:
                        prefetch(line + start + thin.AHEAD)
                    add(start, [line + start for line in lines])
                    is_last = start + BLOCK == end
                    group += select(is_last, n, 0)
                    end += select(is_last, group_size, 0)
                with when(k < pitch):  # a copy, so that nothing is read past the weight's end
                    tails = [scratch(I8, BLOCK) for _ in lines]
                    for at in loop(BLOCK):
                        for tail, line in zip(tails, lines):
                            tail[at] = line[minimum(pitch - BLOCK + at, k - 1)]
                    add(pitch - BLOCK, tails)
                for column, totals in zip(columns, sums):
                    scale = 1.0 if is_grouped else scales[column].to(F32)
                    shift = thin.bias_at(bias, column, F32)
                    for row, total in zip(own, totals):
                        c.at(row, column).start[0] = (
                            fold(total.read(), operator.add) * scale + shift
                        )


@kernel
def many_rows(dtype: DType, scale_dtype: DType, bits: int) -> None:
    c, a, b, bias, (batches, m, n, k) = _arguments(dtypes.float32, dtype, scale_dtype, bits)
    tiling = Tiling(F32)

    def operands(batch: Value, block: Value) -> Operands:
        def panels(start: Value, left: Value, depth: Value, width: Value) -> tuple[Value, Any]:
            tiling.pack_columns(block, b, start, left, depth, width)
            return block, DEPTH

        def fill(strip: Value, row: Value, rows: Value, start: Value, depth: Value) -> None:
            tiling.pack_strip(strip, a.at(row, start), rows, depth)

        return Operands(fill, panels, c, bias, bias.size(0), lambda *block: None, a)

    tiling.sweep(batches, m, n, k, MAX_HEIGHT, True, operands)


@tuned(weight_only_linear_op)
def weight_only_linear(
    x: ArraySpec, levels: ArraySpec, scale: ArraySpec, *bias: ArraySpec, bits: int, group_size: int
) -> Kernel | None:
    outputs, depth = levels.shape[0] * 8 // bits, levels.shape[1]
    are_plain = is_single_or_half(x.dtype) and is_single_or_half(scale.dtype)
    if not (are_plain and x.size and outputs):
        return None
    if any((b.shape, b.dtype) != ((outputs,), x.dtype) for b in bias):
        return None
    if (rows := x.size // depth) <= thin.MAX_ROWS:
        together = min(rows, bits // 4)  # as many as the registers hold
        function, dtype = few_rows(x.dtype, scale.dtype, bits, group_size != -1, together), x.dtype
    else:
        function, dtype = many_rows(x.dtype, scale.dtype, bits), dtypes.float32
    constants = *[NO_BIAS] * (not bias), rows, depth if group_size == -1 else group_size
    run = on_row_major(function, [ArraySpec((*x.shape[:-1], outputs), dtype)], *constants)
    rounded = converter(dtype, x.dtype)
    return run if dtype is x.dtype else lambda *arrays: rounded(run(*arrays))
