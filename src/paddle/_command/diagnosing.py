"""`oarlock doctor`: what a bug report needs, and what is slowing this installation."""

from __future__ import annotations

import importlib.metadata
import os
import platform
import shutil
import warnings
from collections.abc import Iterator

import oarlock
from oarlock import cpu
from oarlock.core import backend
from oarlock.cpu import cache, runtime, target, threads
from oarlock.cpu.resources import usable_cores
from paddle._command.text import counted, plain, table

PACKAGES = ("numpy", "llvmlite", "scipy", "ml_dtypes", "safetensors", "onnx", "mpi4py")
VARIABLES = ("OARLOCK_", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "CUDA_VISIBLE_DEVICES")


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "absent"


def _facts() -> Iterator[tuple[str, str]]:
    yield "oarlock", f"{oarlock.__version__}, in {os.path.dirname(oarlock.__file__)}"
    yield "python", f"{platform.python_implementation()} {platform.python_version()}"
    yield "system", platform.platform()
    yield "packages", ", ".join(f"{name} {_version(name)}" for name in PACKAGES)
    yield "runs on", cpu.describe()
    yield "gpus", str(backend.gpus().count())
    yield "mpiexec", shutil.which("mpiexec") or "absent"
    yield "cache", str(cache.folder())
    chosen = [f"{name}={text}" for name, text in os.environ.items() if name.startswith(VARIABLES)]
    yield "variables", " ".join(sorted(chosen)) or "none"


def _slowdowns() -> Iterator[str]:
    level = target.wanted_level()
    if level == "numpy":
        yield "OARLOCK_CPU=numpy turns the generated kernels off. Unset it."
    elif runtime.is_available():
        if level and level != (best := next(iter(target.levels()))):
            yield f"OARLOCK_CPU={level} is below this processor's {best}. Unset it."
        if not cache.is_writable():
            yield (
                "The cache is read-only, so each process compiles what it lacks. Set "
                "OARLOCK_CACHE_DIR, or fill it with `oarlock compile`."
            )
        if (count := threads.count()) < (cores := usable_cores()):
            yield (
                f"Kernels use {counted(count, 'thread')} of {cores} cores, because of "
                "OMP_NUM_THREADS or a container's quota."
            )
    if os.environ.get("OARLOCK_DEBUG") == "1":
        yield "OARLOCK_DEBUG=1 prints every graph. Unset it."


def doctor() -> int:
    with warnings.catch_warnings(record=True) as caught:  # why kernels cannot be generated
        warnings.simplefilter("always")
        table(_facts())
        slowdowns = [*_slowdowns(), *(str(warning.message) for warning in caught)]
    print("\nWhat is slowing it:" if slowdowns else "\nNothing known is slowing it.")
    for line in slowdowns:
        print(plain(f"- {line}"))
    return 0
