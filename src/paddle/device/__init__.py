"""Choosing a device. The CPU is the only one, so the questions about others answer no."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from oarlock.core.places import Place, PlaceLike, as_place
from oarlock.ops.attributes import Device, get_device

device = device_guard = Device


def set_device(device: PlaceLike) -> Place:
    """Choose where new tensors live, and return that place."""
    return as_place(device)


def set_default_device(device: PlaceLike) -> None:
    """Choose where new tensors live."""
    as_place(device)


def get_default_device() -> Device:
    """Return where new tensors live."""
    return Device()


def synchronize(device: PlaceLike = None) -> None:
    """Wait for the device. On the CPU an op has finished when its call returns."""
    as_place(device)


def is_compiled_with_cuda() -> bool:
    """False: this build runs on the CPU only."""
    return False


is_compiled_with_rocm = is_compiled_with_xpu = is_compiled_with_ipu = is_compiled_with_cuda
is_compiled_with_cinn = is_available = is_compiled_with_cuda


def is_compiled_with_distribute() -> bool:
    """True: `paddle.distributed` is there. Several processes also need MPI."""
    return True


def is_compiled_with_custom_device(device_type: str) -> bool:
    """False: there are no device plug-ins."""
    return False


def get_all_device_type() -> list[str]:
    """Return the accelerators, of which there are none."""
    return []


get_all_custom_device_type = get_all_device_type
get_available_device = get_available_custom_device = get_all_device_type


def device_count() -> int:
    """Return the number of accelerators."""
    return 0


def get_cudnn_version() -> None:
    """None: cuDNN is not used."""


class _Callable(ModuleType):
    def __call__(self, *args: Any, **kwargs: Any) -> Device:
        """``paddle.device("cpu")`` names a device."""
        return Device(*args, **kwargs)


sys.modules[__name__].__class__ = _Callable
