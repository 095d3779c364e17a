"""How a tuned kernel is chosen."""

from __future__ import annotations

from oarlock.codegen.fusion import has_type
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.cpu.device import Cpu
from oarlock.cpu.loops import LARGE

tuned = Cpu.tuned


def is_single_or_half(dtype: DType) -> bool:
    return dtype is dtypes.float32 or dtype.is_half


def is_worth_generating(dtype: DType, elements: int) -> bool:
    return has_type(dtype) and elements >= (1 if is_single_or_half(dtype) else LARGE)


def is_large(x: Spec) -> bool:
    """Whether it repays compiling a kernel that few programs need."""
    return has_type(x.dtype) and x.size >= LARGE
