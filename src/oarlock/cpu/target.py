"""The processor that kernels are compiled for."""

from __future__ import annotations

import functools
import os
import platform
from typing import NamedTuple


class Target(NamedTuple):
    name: str
    cpu: str  # as LLVM calls it
    features: str
    vector_bytes: int
    registers: int

    def lanes(self, itemsize: int) -> int:
        return self.vector_bytes // itemsize


# From the highest down: what each level needs of the host, and LLVM's name for just that much.
X86_LEVELS = {
    "avx512": (("avx512f", "avx512bw", "avx512dq", "avx512vl"), "x86-64-v4", 64, 32),
    "avx2": (("avx2", "fma", "bmi2"), "x86-64-v3", 32, 16),
    "sse": ((), "x86-64", 16, 16),
}


def wanted_level() -> str:
    return os.environ.get("OARLOCK_CPU", "").strip().lower()


def levels() -> dict[str, Target]:
    """Those that this processor runs, from the highest down."""
    from llvmlite import binding

    if platform.machine().lower() not in ("x86_64", "amd64"):
        return {"neon": Target("neon", "generic", "", 16, 32)}
    features = binding.get_host_cpu_features()
    return {
        name: Target(name, generic, "", width, registers)
        for name, (needs, generic, width, registers) in X86_LEVELS.items()
        if all(features.get(need) for need in needs)
    }


@functools.cache
def host() -> Target:
    """The host's own target, or the lower level that OARLOCK_CPU names."""
    from llvmlite import binding

    known, wanted = levels(), wanted_level()
    best = next(iter(known.values()))
    if wanted in ("", best.name):
        # Without the hint, LLVM splits 512-bit vectors in two on Intel processors.
        hint = ",-prefer-256-bit" * (best.name == "avx512")
        features = binding.get_host_cpu_features().flatten() + hint
        return best._replace(cpu=binding.get_host_cpu_name(), features=features)
    if wanted not in known:
        raise ValueError(
            f"OARLOCK_CPU is {wanted!r}, but this processor runs only {[*known, 'numpy']}."
        )
    return known[wanted]
