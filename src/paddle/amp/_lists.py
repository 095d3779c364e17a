"""Which public ops `auto_cast` runs in 16 bits, and which in float32, as their declarations say."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import NamedTuple

from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.ops.define.native import all_natives, by_legacy_name, by_name


@functools.cache
def _marked(*marks: str) -> frozenset[str]:
    return frozenset(name for op in all_natives() if op.amp in marks for name in op.functions)


def _functions(op_types: Collection[str]) -> frozenset[str]:
    """Custom lists name Paddle's op types, in either spelling."""
    found: list[str] = []
    for name in op_types:
        ops = [op for op in (by_name().get(name), by_legacy_name().get(name)) if op]
        found += ops[0].functions if ops else [name]
    return frozenset(found)


class Policy(NamedTuple):
    """What `state.autocast` holds. An op in neither set promotes its operands as usual."""

    level: str
    dtype: DType
    narrow: frozenset[str]
    wide: frozenset[str]

    def __call__(self, op: str, dtype: DType) -> DType:
        if dtype is not dtypes.float32 and not dtype.is_narrow:
            return dtype
        if op in self.narrow:
            return self.dtype
        return dtypes.float32 if op in self.wide else dtype


def policy(level: str, dtype: DType, white: Collection[str], black: Collection[str]) -> Policy:
    narrow, wide = _functions(white), _functions(black)
    usual = _marked("always_wide") if level == "O2" else _marked("always_wide", "wide")
    return Policy(level, dtype, (_marked("narrow") - wide) | narrow, (usual - narrow) | wide)
