"""The processor that kernels are compiled for."""

from __future__ import annotations

import functools
import importlib
import itertools
import json
import os
import platform
from typing import NamedTuple

from oarlock.core.interrupts import ignoring
from oarlock.cpu import cache, elf


class Target(NamedTuple):
    name: str
    cpu: str  # as LLVM calls it
    features: str
    vector_bytes: int
    registers: int

    def lanes(self, itemsize: int) -> int:
        return self.vector_bytes // itemsize

    @property
    def converts_float16(self) -> bool:
        return self.name != "sse" and "-f16c" not in self.features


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
    """The host's own target, or the level that OARLOCK_CPU names, which suits any such host."""
    if not (elf.IS_USABLE and (engine := cache.fingerprint()) and (processor := _description())):
        return _chosen()
    source = f"{engine} {processor} {wanted_level()}"  # so that LLVM need not be loaded to ask
    return Target(*json.loads(cache.cached(source, lambda: json.dumps(_chosen()).encode())))


def _description() -> str:
    """As Linux sees the processor, and as NumPy does, which differs under an emulator."""
    kept, lines = ("vendor_id", "cpu family", "model", "flags"), []
    with ignoring(OSError), open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
        lines = [line for line in itertools.takewhile(str.strip, file) if line.startswith(kept)]
    return f"{lines} {_numpy_features()}" if lines else ""


def _numpy_features() -> dict[str, bool]:
    return importlib.import_module("numpy._core._multiarray_umath").__cpu_features__


def _chosen() -> Target:
    from llvmlite import binding

    known, wanted = levels(), wanted_level()
    if wanted and wanted not in known:
        raise ValueError(
            f"OARLOCK_CPU is {wanted!r}, but this processor runs only {[*known, 'numpy']}."
        )
    level = known[wanted] if wanted else next(iter(known.values()))
    # Without the hint, LLVM splits 512-bit vectors in two on Intel processors.
    hints = ["-prefer-256-bit"] * (level.name == "avx512")
    if wanted:
        return level._replace(features=",".join(hints))
    features = ",".join([binding.get_host_cpu_features().flatten(), *hints])
    return level._replace(cpu=binding.get_host_cpu_name(), features=features)
