"""float16 and bfloat16 conversions, in integer arithmetic unless the target has instructions.

Without those, LLVM's own conversions call helper functions that a Python process may not have.
"""

from __future__ import annotations

import contextvars

from oarlock.codegen.language import F32, U16, U32, Type, Value, emit, select

has_instructions = contextvars.ContextVar("has_instructions", default=False)  # for float16


def convert(x: Value, type: Type) -> Value:
    if x.type.kind == "h" and has_instructions.get():
        return emit("half", F32.vector(type.lanes), x).to(type)
    if type.kind == "h" and has_instructions.get():
        return emit("half", type, x.to(F32))
    if x.type.kind in "hg":
        bits = x.view(U16).to(U32)
        return (_from_float16(bits) if x.type.kind == "h" else bits << 16).view(F32).to(type)
    x = x.to(F32)
    return (_to_float16(x) if type.kind == "h" else _to_bfloat16(x)).to(U16).view(type)


def _from_float16(bits: Value) -> Value:
    size = bits & 0x7FFF
    normal = (size << 13) + (112 << 23)
    subnormal = ((size | 0x3F000000).view(F32) - 0.5).view(U32)
    wide = select(size >= 0x7C00, normal + (112 << 23), select(size < 0x400, subnormal, normal))
    return wide | ((bits & 0x8000) << 16)


def _to_float16(x: Value) -> Value:
    size = abs(x).view(U32)
    normal = (size - (112 << 23) + 0xFFF + ((size >> 13) & 1)) >> 13  # to nearest, ties to even
    subnormal = (abs(x) + 0.5).view(U32) - 0x3F000000  # the addition rounds at the right bit
    half = select(size >= 143 << 23, 0x7C00, select(size < 113 << 23, subnormal, normal))
    return select(x != x, 0x7E00, half) | ((x.view(U32) >> 16) & 0x8000)


def _to_bfloat16(x: Value) -> Value:
    bits = x.view(U32)
    return select(x != x, 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)
