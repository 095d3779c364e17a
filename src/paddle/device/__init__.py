"""Choosing a device. There are two kinds: the CPU, and an NVIDIA GPU through CuPy."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from oarlock.core.places import Place, PlaceLike, as_place, set_current
from oarlock.ops.random.generator import Generator, GeneratorState
from oarlock.ops.tensor.devices import Device, get_device
from paddle import _paths
from paddle.device import cuda
from paddle.device._streams import set_stream
from paddle.device.cuda import (
    Event,
    Stream,
    current_stream,
    device_count,
    empty_cache,
    get_device_capability,
    get_device_name,
    get_device_properties,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
    reset_peak_memory_stats,
    stream_guard,
    synchronize,
)

StreamContext = stream = stream_guard
_convert_to_place = device_to_place = as_place


def device_guard(device: PlaceLike = None) -> Device:
    """A block in which this thread's new tensors live on that device."""
    return Device(device)


def current_device() -> int:
    """The number of the device in use. A process uses the first of its kind."""
    return as_place(None).index


def get_rng_state(device: PlaceLike = None) -> GeneratorState:
    """Return the state of the one generator, for `set_rng_state`."""
    return Generator(device).get_state()


def set_rng_state(new_state: GeneratorState, device: PlaceLike = None) -> None:
    """Go back to the point that `get_rng_state` saved."""
    Generator(device).set_state(new_state)


def manual_seed(seed: int) -> None:
    """`paddle.seed`: all devices share one generator."""
    Generator().manual_seed(seed)


manual_seed_all = manual_seed


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current device computes in bfloat16. A processor computes in float32."""
    return as_place(None).is_gpu_place()


def is_current_stream_capturing() -> bool:
    """False: no CUDA graph is ever captured."""
    return False


def get_device_module(device: PlaceLike = None) -> ModuleType:
    """The module with that device's functions. This one serves both kinds."""
    as_place(device)
    return sys.modules[__name__]


def set_device(device: PlaceLike) -> Place:
    """Choose where new tensors live, and return that place."""
    return set_current(device)


def set_default_device(device: PlaceLike) -> None:
    """Choose where new tensors live."""
    set_current(device)


def get_default_device() -> Device:
    """Return where new tensors live."""
    return Device()


def is_compiled_with_cuda() -> bool:
    """Whether a GPU can be used: that takes CuPy, a driver and a device.

    >>> device = "gpu" if paddle.is_compiled_with_cuda() else "cpu"
    >>> paddle.ones([1], device=device).tolist()
    [1.0]
    """
    return device_count() > 0


def is_compiled_with_rocm() -> bool:
    """False: the only accelerators are NVIDIA's.

    >>> paddle.is_compiled_with_xpu()
    False
    """
    return False


is_compiled_with_xpu = is_compiled_with_ipu = is_compiled_with_cinn = is_compiled_with_rocm
is_available = is_compiled_with_cuda


def is_compiled_with_distribute() -> bool:
    """True: `paddle.distributed` is there. Several processes also need MPI."""
    return True


def is_compiled_with_custom_device(device_type: str) -> bool:
    """False: there are no device plug-ins.

    >>> paddle.device.is_compiled_with_custom_device("npu")
    False
    """
    return False


def get_all_device_type() -> list[str]:
    """Return the kinds of accelerator that can be used."""
    return ["gpu"] if device_count() else []


def get_available_device() -> list[str]:
    """Return the names of the accelerators that can be used."""
    return [f"gpu:{index}" for index in range(device_count())]


def get_all_custom_device_type() -> list[str]:
    """Return the device plug-ins, of which there are none.

    >>> paddle.device.get_all_custom_device_type()
    []
    """
    return []


get_available_custom_device = get_all_custom_device_type


def get_cudnn_version() -> None:
    """None: cuDNN is not used."""


class _Callable(ModuleType):
    def __call__(self, *args: Any, **kwargs: Any) -> Device:
        """``paddle.device("cpu")`` names a device."""
        return Device(*args, **kwargs)


sys.modules[__name__].__class__ = _Callable
device = Device


_paths.complete(__name__)
