"""Uniform random numbers, bit for bit those of the reference kernel."""

from __future__ import annotations

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import (
    F32,
    F64,
    I32,
    I64,
    U64,
    divide_up,
    lane_numbers,
    minimum,
    pointer,
    spans,
)
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.cpu import target
from oarlock.cpu.binding import bind
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import is_worth_generating, tuned
from oarlock.ops.random.generator import GOLDEN, PRECISION, mix, uniform_op

BLOCK = 1024


@kernel
def fill_uniform(dtype: DType) -> None:
    out, key, size = arguments(pointer(type_of(dtype)), pointer(U64), I64)
    lanes, precision, start = target.host().lanes(4), PRECISION[dtype.label], mix(key[0])
    whole, real = (I64, F64) if precision > 24 else (I32, F32)
    for block in parallel(divide_up(size, BLOCK), 6 * BLOCK):
        for at in spans(minimum(size, (block + 1) * BLOCK), lanes, block * BLOCK):
            bits = mix(start + at.start.view(U64) * GOLDEN + lane_numbers(lanes, U64) * GOLDEN)
            out[at] = (bits >> 64 - precision).to(whole).to(real) * 2.0**-precision


@tuned(uniform_op)
def uniform(key: ArraySpec, *, shape: tuple[int, ...], dtype: DType) -> Kernel | None:
    if not is_worth_generating(dtype, size := ArraySpec(shape, dtype).size):
        return None
    return bind(fill_uniform(dtype), [ArraySpec(shape, dtype)], [size])
