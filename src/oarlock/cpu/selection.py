"""How a tuned kernel is chosen."""

from __future__ import annotations

from oarlock.codegen.fusion import has_type
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.cpu.device import Cpu
from oarlock.cpu.loops import LARGE

tuned = Cpu.tuned


def is_worth_generating(dtype: DType, elements: int) -> bool:
    return has_type(dtype) and elements >= (1 if dtype is dtypes.float32 else LARGE)
