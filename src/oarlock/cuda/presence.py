"""Whether there is a GPU to use, and if not, what is missing."""

from __future__ import annotations

import functools
import os
from typing import Any

import numpy as np

from oarlock.core.errors import DeviceError

OLDEST_CUPY = "14.3.0"
INSTALL = 'pip install "oarlock[cuda]"'


@functools.cache
def _missing() -> str | None:
    try:
        import cupy
    except ImportError as error:
        if error.name == "cupy":
            return f"CuPy is not installed. Get it with: {INSTALL}"
        return f"CuPy is installed but does not load. Repair it with: {INSTALL}\n{error}"
    if np.lib.NumpyVersion(cupy.__version__) < OLDEST_CUPY:
        return f"CuPy {cupy.__version__} is older than {OLDEST_CUPY}. Upgrade it with: {INSTALL}"
    runtime = cupy.cuda.runtime
    try:
        if not runtime.driverGetVersion():
            return "no NVIDIA driver was found. Install one, until `nvidia-smi` shows the card."
        runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        if "cudaErrorNoDevice" in str(error):
            return "the driver sees no device. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."
        return f"the NVIDIA driver cannot run CuPy ({error}). Update the driver."
    return None


def count() -> int:
    """The GPUs that this process can see."""
    if _missing():
        return 0
    import cupy

    return cupy.cuda.runtime.getDeviceCount()


def default() -> int:
    """The card that "gpu" means at first. The ranks of a machine take theirs in turn."""
    if chosen := os.getenv("FLAGS_selected_gpus"):  # noqa: SIM112
        return int(chosen.partition(",")[0])
    return int(os.getenv("PADDLE_LOCAL_RANK", "0")) % max(count(), 1)


def check(index: int) -> None:
    if missing := _missing():
        raise DeviceError(f"gpu:{index} is not available: {missing}")
    if not 0 <= index < count():
        raise DeviceError(
            f"there is no gpu:{index}: the driver shows {count()}, numbered from 0. Check "
            "`nvidia-smi` and CUDA_VISIBLE_DEVICES."
        )


def properties(index: int) -> dict[str, Any]:
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(index)
