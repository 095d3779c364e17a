"""The CPU back end: kernels compiled for this processor, in place of reference kernels."""

from __future__ import annotations

from oarlock.cpu import kernels, runtime, target, threads
from oarlock.cpu.attention import blocks
from oarlock.cpu.conv import choice
from oarlock.cpu.device import Cpu
from oarlock.cpu.gemm import integer, matmul, weight_only

new_device = Cpu


def describe() -> str:
    if not runtime.is_available():
        return "NumPy's kernels"
    host, count = target.host(), threads.count()
    return f"kernels for {host.name} ({host.cpu}) with {count} thread{'s' * (count > 1)}"
