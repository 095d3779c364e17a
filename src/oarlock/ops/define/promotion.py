"""Which dtype an elementwise op computes in."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oarlock.core import dtypes
from oarlock.core.dtypes import DType, category, promote
from oarlock.core.errors import ArgumentTypeError

PYTHON_NUMBER, ZERO_DIM, TENSOR = range(3)
KIND_NAMES = {"b": "bool", "i": "integer", "f": "floating-point", "c": "complex"}


class OperandType(NamedTuple):
    """All that promotion knows of an operand."""

    dtype: DType
    strength: int


def common_dtype(kinds: Sequence[OperandType]) -> DType:
    """Tensors decide. A 0-d tensor, and after it a number, counts only if of a higher category."""
    result: DType | None = None
    for strength in (TENSOR, ZERO_DIM, PYTHON_NUMBER):
        group = [kind.dtype for kind in kinds if kind.strength == strength]
        if not group:
            continue
        dtype = functools.reduce(promote, group)
        if strength == PYTHON_NUMBER:
            dtype = {"f": dtypes.float32, "c": dtypes.complex64}.get(dtype.kind, dtype)
        if result is None:
            result = dtype
        elif category(dtype) > category(result):
            result = dtypes.complex_of(result) if result.is_inexact else dtype
    assert result is not None
    return result


@dataclass(frozen=True)
class Rule:
    """How an elementwise op types its operands and its result."""

    kinds: str = "bifc"  # the categories that it accepts
    to_float: bool = False  # whether integers and bool become float32
    result: Callable[[DType], DType] = lambda dtype: dtype  # from the common dtype
    conditions: int = 0  # this many leading operands are read as bool
    compares: bool = False

    def common(self, kinds: Sequence[OperandType]) -> DType:
        kinds = kinds[self.conditions :]
        dtype = common_dtype(kinds) if kinds else dtypes.bool
        if self.compares and any(not kind.dtype.is_inexact for kind in kinds):
            dtype = _exact_for_integers(dtype, kinds)
        if self.to_float:
            dtype = dtypes.inexact(dtype)
        if "bifc"[category(dtype)] not in self.kinds:
            accepted = " or ".join(KIND_NAMES[kind] for kind in self.kinds)
            raise ArgumentTypeError(
                f"expected {accepted} operands, got {dtype.label}. Convert them with astype."
            )
        return dtype


def _exact_for_integers(dtype: DType, kinds: Sequence[OperandType]) -> DType:
    """So that a uint8 is below 300, and a large integer differs from the float beside it."""
    if dtype.is_integer:
        return functools.reduce(promote, [kind.dtype for kind in kinds])
    integer_tensor = any(k.dtype.is_integer and k.strength != PYTHON_NUMBER for k in kinds)
    return dtypes.float64 if integer_tensor and dtype.is_floating_point else dtype


def _bool(dtype: DType) -> DType:
    return dtypes.bool


SAME = Rule()
NUMBER = Rule("ifc")
REAL = Rule("bif")
BITS = Rule("bi")
FLOAT = Rule("fc", to_float=True)
REAL_FLOAT = Rule("f", to_float=True)
COMPARE = Rule(result=_bool, compares=True)
LOGICAL = Rule(conditions=2)
