"""The GPU's streams and memory, under the path and the names that PyTorch has for them."""

from oarlock.core.places import PlaceLike, accelerators, as_place, set_current
from paddle import _paths
from paddle.device import (
    Event,
    Stream,
    StreamContext,
    current_stream,
    device_count,
    empty_cache,
    get_device_capability,
    get_device_name,
    get_device_properties,
    is_available,
    max_memory_allocated,
    memory_allocated,
    memory_reserved,
    reset_peak_memory_stats,
    set_stream,
    synchronize,
)
from paddle.device import stream_guard as stream
from paddle.device.cuda import mem_get_info

__all__ = [
    "Event",
    "Stream",
    "StreamContext",
    "current_stream",
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "is_available",
    "max_memory_allocated",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "reset_peak_memory_stats",
    "set_stream",
    "stream",
    "synchronize",
]


def is_initialized() -> bool:
    """Whether the program has used a GPU yet."""
    return bool(accelerators)


def set_device(device: PlaceLike) -> None:
    """Put new tensors on that GPU."""
    set_current(as_place(device))


_paths.complete(__name__)
