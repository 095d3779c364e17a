"""Whether there is a GPU to use, and if not, what is missing."""

from __future__ import annotations

import functools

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
    """The GPUs that this process can use, which is the first visible one at most."""
    return 0 if _missing() else 1


def check(index: int) -> None:
    if missing := _missing():
        raise DeviceError(f"gpu:{index} is not available: {missing}")
    if index != 0:
        raise DeviceError(
            f"there is no gpu:{index}: a process uses one GPU, which is gpu:0. Choose the card "
            f"with CUDA_VISIBLE_DEVICES={max(index, 0)}."
        )
