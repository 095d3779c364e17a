"""The GPU: what it is, its streams and its memory. Sizes are in bytes."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.core import backend, places
from oarlock.core.places import PlaceLike
from paddle import _paths
from paddle.device._streams import (
    Event,
    Stream,
    current_stream,
    driver,
    gpu,
    stream_guard,
    synchronize,
)

__all__ = [
    "Event",
    "Stream",
    "current_stream",
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "stream_guard",
    "synchronize",
]


class Properties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def device_count() -> int:
    """Return the number of GPUs that this process can see."""
    return backend.gpus().count()


def get_device_properties(device: PlaceLike = None) -> Properties:
    """Return the card's name, compute capability, memory and number of multiprocessors."""
    index = places.gpu_index(device)  # asking about a card does not take it
    found = backend.gpus().properties(index)
    numbers = [found[key] for key in ("major", "minor", "totalGlobalMem", "multiProcessorCount")]
    return Properties(found["name"].decode(), *numbers)


def get_device_name(device: PlaceLike = None) -> str:
    """Return the card's name."""
    return get_device_properties(device).name


def get_device_capability(device: PlaceLike = None) -> tuple[int, int]:
    """Return the card's compute capability, such as (8, 0)."""
    return get_device_properties(device)[1:3]


def memory_allocated(device: PlaceLike = None) -> int:
    """Return what tensors, and any other arrays of CuPy's, take now."""
    return gpu(device).allocator.current("allocated")


def memory_reserved(device: PlaceLike = None) -> int:
    """Return what the pool holds now, in use or free."""
    return gpu(device).allocator.current("reserved")


def max_memory_allocated(device: PlaceLike = None) -> int:
    """Return the peak of `memory_allocated`."""
    return gpu(device).allocator.peak("allocated")


def max_memory_reserved(device: PlaceLike = None) -> int:
    """Return the peak of `memory_reserved`."""
    return gpu(device).allocator.peak("reserved")


def reset_max_memory_allocated(device: PlaceLike = None) -> None:
    """Start that peak again from the present."""
    gpu(device).allocator.reset_peak("allocated")


def reset_max_memory_reserved(device: PlaceLike = None) -> None:
    """Start that peak again from the present."""
    gpu(device).allocator.reset_peak("reserved")


def reset_peak_memory_stats(device: PlaceLike = None) -> None:
    """Start both peaks again from the present."""
    reset_max_memory_allocated(device)
    reset_max_memory_reserved(device)


def mem_get_info(device: PlaceLike = None) -> tuple[int, int]:
    """Return the card's free and total memory."""
    return driver(device).runtime.memGetInfo()


def empty_cache() -> None:
    """Give the pool's free blocks back to the driver."""
    for place in places.accelerators:
        gpu(place).allocator.release()


_paths.complete(__name__)
