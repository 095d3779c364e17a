"""Named stopwatches. Trainers call `get_timers`, and take its error to mean that timing is off."""

from __future__ import annotations

import time
from collections.abc import Iterable

from paddle import device


def _now() -> float:
    if device.get_device() != "cpu":
        device.synchronize()
    return time.perf_counter()


class _Timer:
    """Adds up the seconds between each `start` and `stop`."""

    def __init__(self, name: str) -> None:
        self.name, self.start_time = name, 0.0
        self.reset()

    def reset(self) -> None:
        self.elapsed_, self.started_ = 0.0, False

    def start(self) -> None:
        if self.started_:
            raise AssertionError(f"the timer {self.name!r} is running already. Stop it first.")
        self.start_time, self.started_ = _now(), True

    def stop(self) -> None:
        if not self.started_:
            raise AssertionError(f"the timer {self.name!r} is not running. Start it first.")
        self.elapsed_, self.started_ = self.elapsed_ + _now() - self.start_time, False

    def elapsed(self, reset: bool = True) -> float:
        """The seconds so far. A timer that is running goes on."""
        if was_running := self.started_:
            self.stop()
        seconds = self.elapsed_
        if reset:
            self.reset()
        if was_running:
            self.start()
        return seconds


_GPUEventTimer = _Timer  # which waits for the device


class Timers:
    """Gives the timer of a name when called, making it at first."""

    def __init__(self) -> None:
        self.timers: dict[str, _Timer] = {}

    def __call__(self, name: str, use_event: bool = False) -> _Timer:
        return self.timers.setdefault(name, _Timer(name))

    def log(self, names: Iterable[str], normalizer: float = 1.0, reset: bool = True) -> None:
        """Print these timers' milliseconds, divided by `normalizer`."""
        times = {name: self.timers[name].elapsed(reset) * 1000 / normalizer for name in names}
        print(" | ".join(["time (ms)", *(f"{name}: {ms:.2f}" for name, ms in times.items())]))


_GLOBAL_TIMERS: Timers | None = None


def is_timer_initialized() -> bool:
    """Whether `set_timers` has been called."""
    return _GLOBAL_TIMERS is not None


def set_timers() -> None:
    """Make the process's timers."""
    global _GLOBAL_TIMERS
    if _GLOBAL_TIMERS is not None:
        raise AssertionError("the timers exist already. Call get_timers().")
    _GLOBAL_TIMERS = Timers()


def get_timers() -> Timers:
    """The process's timers."""
    if _GLOBAL_TIMERS is None:
        raise AssertionError("there are no timers yet. Call set_timers() first.")
    return _GLOBAL_TIMERS
