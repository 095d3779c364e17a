"""The processor that kernels are compiled for, and how many threads they may use."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import platform
from pathlib import Path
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


def default_threads() -> int:
    """The least of the usable cores, the container's quota and OMP_NUM_THREADS."""
    limits = [
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ]
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup 2, 1
        with contextlib.suppress(OSError, ValueError):  # no such file, or no quota
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names)
            quota, period = map(int, text.split())
            limits.append(math.ceil(quota / period))
    with contextlib.suppress(ValueError):
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    return min(limit for limit in limits if limit > 0)
