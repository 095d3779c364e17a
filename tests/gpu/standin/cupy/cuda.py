"""Everything runs at once here, so streams only keep track of which is current."""

import os as _os
import threading as _threading
import time as _time
import types as _types

from cupy import _array

_local = _threading.local()


class _CUDARuntimeError(RuntimeError):
    pass


def _device_count():
    if _os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        raise _CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return 1


def _properties(device):
    fields = {"name": b"Stand-in", "major": 8, "minor": 0, "multiProcessorCount": 1}
    return fields | {"totalGlobalMem": 1 << 33}


runtime = _types.SimpleNamespace(
    CUDARuntimeError=_CUDARuntimeError,
    deviceSynchronize=lambda: None,
    driverGetVersion=lambda: 12090,
    getDevice=lambda: 0,
    getDeviceCount=_device_count,
    getDeviceProperties=_properties,
    setDevice=lambda device: None,
    memGetInfo=lambda: ((1 << 33) - _array.pool.total_bytes(), 1 << 33),
)


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._timed, self._time = not disable_timing, None

    def record(self, stream=None):
        self._time = _time.perf_counter()

    def synchronize(self):
        pass


class Stream:
    done = True

    def __init__(self, *, non_blocking=False, priority=None):
        self.ptr = id(self)

    def use(self):
        _local.stream = self
        return self

    def synchronize(self):
        pass

    def wait_event(self, event):
        assert type(event) is Event


Stream.null = Stream()
Stream.null.ptr = 0


def get_current_stream():
    return getattr(_local, "stream", Stream.null)


def get_elapsed_time(start_event, end_event):
    if not all(event._timed and event._time for event in (start_event, end_event)):
        raise _CUDARuntimeError("cudaErrorInvalidResourceHandle: invalid resource handle")
    return 1e3 * (end_event._time - start_event._time)


def get_allocator():
    return _array.allocator[0]


def set_allocator(allocator=None):
    _array.allocator[0] = allocator or (lambda size: None)
