"""Streams and events of the GPU. CuPy queues every kernel on this thread's current stream."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from oarlock.core.devices import Device
from oarlock.core.modes import catch_up
from oarlock.core.places import CPU, GPU, PlaceLike, accelerators, as_place, named


def gpu(device: PlaceLike = None) -> Device:
    """The GPU that `device` names, which must be the one in use, if any is."""
    if accelerators and (other := named("gpu" if device is None else device)) not in (CPU, GPU):
        raise ValueError(f"this process uses {GPU.label}, so it has nothing on {other.label}.")
    if (place := as_place("gpu" if device is None else device)) is CPU:
        raise ValueError(f"only a GPU has streams, events and memory statistics, got {device!r}.")
    catch_up()  # ops that `to_static` has put off belong before this point
    return place.device


def driver(device: PlaceLike = None) -> Any:
    """`cupy.cuda`, once `device` has proved to be a usable GPU."""
    return gpu(device).xp.cuda


class Event:
    """A point in a stream's work."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if enable_timing and interprocess:
            raise ValueError("Event: one that other processes can see cannot be timed.")
        self.enable_timing, self.device, self._recorded = enable_timing, GPU, False
        self._event = driver().Event(blocking, not enable_timing, interprocess)

    def record(self, stream: Stream | None = None) -> None:
        """Mark what that stream, or the current one, has been given so far."""
        catch_up()
        self._event.record((stream or current_stream())._stream)
        self._recorded = True

    def query(self) -> bool:
        """Whether the marked work is done."""
        return self._event.done

    def synchronize(self) -> None:
        """Wait until the marked work is done."""
        self._event.synchronize()
        gpu().report()

    def elapsed_time(self, end_event: Event) -> float:
        """Wait for both events, and return the milliseconds from this one to the other."""
        for event in (self, end_event):
            if not (event.enable_timing and event._recorded):
                raise ValueError("elapsed_time: both events need enable_timing=True and record().")
            event.synchronize()
        return driver().get_elapsed_time(self._event, end_event._event)


class Stream:
    """A queue of work that may overlap that of others. Priority 1 is high, and 2 is normal."""

    def __init__(
        self, device: PlaceLike = None, priority: int = 2, stream_base: Any = None
    ) -> None:
        if priority not in (1, 2):
            raise ValueError(f"Stream: priority must be 1 (high) or 2 (normal), got {priority}.")
        cuda, self.device = driver(device), GPU
        if stream_base is None:
            stream_base = cuda.Stream(non_blocking=True, priority=priority - 2)
        self._stream = stream_base

    @property
    def cuda_stream(self) -> int:
        """Its handle, for other libraries."""
        return self._stream.ptr

    def wait_event(self, event: Event) -> None:
        """Hold back later work until the event has passed."""
        self._stream.wait_event(event._event)

    def wait_stream(self, stream: Stream) -> None:
        """Hold back later work until the other stream has done what it has now."""
        self.wait_event(stream.record_event())

    def record_event(self, event: Event | None = None) -> Event:
        (event := event or Event()).record(self)
        return event

    def query(self) -> bool:
        """Whether all of its work is done."""
        return self._stream.done

    def synchronize(self) -> None:
        """Wait until all of its work is done."""
        catch_up()
        self._stream.synchronize()
        gpu().report()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self.cuda_stream == other.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream


def current_stream(device: PlaceLike = None) -> Stream:
    """Return the stream on which this thread's ops run."""
    return Stream(device, stream_base=driver(device).get_current_stream())


def set_stream(stream: Stream) -> Stream:
    """Run this thread's ops on that stream, and return the one before."""
    before = current_stream()
    stream._stream.use()
    return before


@contextlib.contextmanager
def stream_guard(stream: Stream | None = None) -> Iterator[None]:
    """Run a block's ops on that stream. None changes nothing."""
    before = None if stream is None else set_stream(stream)
    try:
        yield
    finally:
        if before is not None:
            set_stream(before)


def synchronize(device: PlaceLike = None) -> None:
    """Wait for the device. On the CPU an op has finished when its call returns."""
    for place in accelerators if device is None else [named(device)]:
        if place in accelerators:
            gpu(place).synchronize()
