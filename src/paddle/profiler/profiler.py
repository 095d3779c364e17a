"""The Profiler, and the schedule of the steps that it records."""

from __future__ import annotations

import enum
import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from oarlock.ops.define import check_choice
from paddle.profiler.events import STEP, Event, Recording
from paddle.profiler.results import ProfilerResult, trees
from paddle.profiler.tables import NANOSECONDS, SortedKeys, SummaryView, table


class ProfilerState(enum.Enum):
    """What happens in a step. After RECORD_AND_RETURN, `on_trace_ready` is called."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


class ProfilerTarget(enum.Enum):
    """Devices. Those that the machine is not using have no events."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


Scheduler = Callable[[int], ProfilerState]


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Scheduler:
    """After `skip_first` steps, go through the three phases `repeat` times, or with 0 for ever."""
    if record <= 0 or min(closed, ready, repeat, skip_first) < 0:
        raise AssertionError(
            "make_scheduler: record must be positive and the others not negative, got "
            f"{closed=}, {ready=}, {record=}, {repeat=}, {skip_first=}."
        )

    def state_of(step: int) -> ProfilerState:
        cycle, at = divmod(step - skip_first, closed + ready + record)
        if cycle < 0 or 0 < repeat <= cycle or at < closed:
            return ProfilerState.CLOSED
        if at < closed + ready:
            return ProfilerState.READY
        is_last = at == closed + ready + record - 1
        return ProfilerState.RECORD_AND_RETURN if is_last else ProfilerState.RECORD

    return state_of


def export_chrome_tracing(
    dir_name: str, worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """An `on_trace_ready` that writes each trace to a new file in this folder."""
    return _exporter(dir_name, worker_name, "json")


def export_protobuf(dir_name: str, worker_name: str | None = None) -> Callable[[Profiler], None]:
    """`export_chrome_tracing` in Paddle's own format, which `load_profiler_result` reads."""
    return _exporter(dir_name, worker_name, "pb")


def _exporter(dir_name: str, worker_name: str | None, format: str) -> Callable[[Profiler], None]:
    def export(profiler: Profiler) -> None:
        worker = worker_name or f"host_{platform.node()}pid_{os.getpid()}"
        name = f"{worker}_time_{datetime.now():%Y_%m_%d_%H_%M_%S_%f}.paddle_trace.{format}"
        profiler.export(os.path.join(dir_name, name), format)

    return export


class Profiler:
    """Records ops and `RecordEvent`s in the steps that `scheduler` picks: by default in all.

    `scheduler` may be a range of steps, ``(start, end)``. Without `on_trace_ready`, traces go to
    the folder ``profiler_log``. With `timer_only` it only times steps, for `step_info`.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | Sequence[int] | None = None,
        on_trace_ready: Callable[[Profiler], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = (),
        with_flops: bool = False,
    ) -> None:
        if profile_memory or emit_nvtx or custom_device_types or with_flops:
            raise NotImplementedError(
                "Profiler: profile_memory, emit_nvtx, custom_device_types and with_flops are not "
                "supported. paddle.flops counts operations."
            )
        if isinstance(scheduler, Sequence):
            first, end = scheduler
            first = max(first, 0)
            ready = min(first, 1)
            scheduler = make_scheduler(
                closed=first - ready, ready=ready, record=end - first, repeat=1
            )
        self.scheduler: Scheduler = scheduler or (lambda step: ProfilerState.RECORD)
        self.on_trace_ready = on_trace_ready or export_chrome_tracing("./profiler_log")
        self.record_shapes, self.timer_only = record_shapes, timer_only
        self.step_num, self.current_state = 0, self.scheduler(0)
        self._recording: Recording | None = None
        self._events: list[Event] = []  # of the latest trace
        self._step_start: int | None = None
        self._steps = self._nanoseconds = self._samples = 0  # since the last `step_info`

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin the first step."""
        self._begin_step()

    def step(self, num_samples: int | None = None) -> None:
        """End one step, which handled that many samples, and begin the next."""
        if self._step_start is None:
            raise RuntimeError("Profiler.step: it is not running. Call start first.")
        self._steps, self._samples = self._steps + 1, self._samples + (num_samples or 0)
        self._nanoseconds += time.perf_counter_ns() - self._step_start
        self._end_step()
        self.step_num += 1
        was, self.current_state = self.current_state, self.scheduler(self.step_num)
        if was is ProfilerState.RECORD_AND_RETURN or not self._records():
            self._finish_trace()
        self._begin_step()

    def stop(self) -> None:
        """End the last step, and the trace if one is being recorded."""
        self._end_step()
        self._step_start = None
        self._finish_trace()

    def _records(self) -> bool:
        return not self.timer_only and self.current_state.value >= ProfilerState.RECORD.value

    def _begin_step(self) -> None:
        if self._recording is None and self._records():
            self._recording = Recording(self.record_shapes)
        self._step_start = time.perf_counter_ns()

    def _end_step(self) -> None:
        if self._recording is not None and self._step_start is not None:
            self._recording.add(f"ProfileStep#{self.step_num}", STEP, self._step_start)

    def _finish_trace(self) -> None:
        if self._recording is not None:
            self._events, self._recording = self._recording.stop(), None
            self.on_trace_ready(self)

    def step_info(self, unit: str | None = None) -> str:
        """The mean time of a step, and the rate of samples or steps, since this was last called."""
        steps, seconds, samples = self._steps, self._nanoseconds / 1e9, self._samples
        self._steps = self._nanoseconds = self._samples = 0
        if not seconds:
            return ""
        rate = f"{(samples or steps) / seconds:.3f} {(unit or 'samples') if samples else 'steps'}/s"
        return f" batch_cost: {seconds / steps:.5f} s ips: {rate}"

    def export(self, path: str = "", format: str = "json") -> None:
        """Write the latest trace, as "json" for Chrome's viewer or as "pb", Paddle's protobuf."""
        ProfilerResult(trees(self._events)).save(path, format)

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: Any = None,
    ) -> None:
        """Print tables of the latest trace. `op_detail` is a hint: every op has a row."""
        check_choice("Profiler.summary: time_unit", time_unit, NANOSECONDS)
        for view in [views] if isinstance(views, SummaryView) else views or SummaryView:
            if text := table(self._events, view, sorted_by, thread_sep, time_unit):
                print(text, end="\n\n")
