"""The CPU back end: kernels compiled for this processor, in place of reference kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.spec import Spec
from oarlock.cpu import kernels, loops, runtime, target, threads
from oarlock.cpu.attention import blocks
from oarlock.cpu.conv import choice
from oarlock.cpu.gemm import matmul
from oarlock.cpu.selection import SELECTORS
from oarlock.ir.expression import Expression


def select(name: str, specs: Sequence[Spec], attrs: dict[str, Any]) -> Kernel | None:
    return SELECTORS[name](*specs, **attrs) if has_kernel(name) else None


def has_kernel(name: str) -> bool:
    return name in SELECTORS and runtime.is_available()


def elementwise(name: str, expression: Expression) -> Kernel:
    return loops.select_kernel(name, expression) if runtime.is_available() else expression.reference


def update(expression: Expression) -> Kernel:
    return (
        loops.select_update(expression) if runtime.is_available() else expression.reference_update
    )


def can_fuse(expression: Expression) -> bool:
    return runtime.is_available() and loops.can_generate(expression)


def takes_epilogue(name: str) -> bool:
    return name in ("conv", "conv_transpose", "matmul", "linear") and has_kernel(name)


def select_with_epilogue(
    name: str, specs: Sequence[Any], attrs: dict[str, Any], epilogue: Epilogue
) -> Kernel | None:
    return SELECTORS[name](*specs, epilogue=epilogue, **attrs)


def describe() -> str:
    if not runtime.is_available():
        return "NumPy's kernels"
    host, count = target.host(), threads.count()
    return f"kernels for {host.name} ({host.cpu}) with {count} thread{'s' * (count > 1)}"
