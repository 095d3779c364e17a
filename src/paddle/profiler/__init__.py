"""Where the time goes: a table by op, and a trace for Chrome's viewer or Perfetto."""

from paddle import _paths
from paddle.profiler.events import RecordEvent
from paddle.profiler.profiler import (
    Profiler,
    ProfilerState,
    ProfilerTarget,
    export_chrome_tracing,
    export_protobuf,
    make_scheduler,
)
from paddle.profiler.results import TracerEventType, load_profiler_result
from paddle.profiler.tables import SortedKeys, SummaryView

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "SummaryView",
    "export_chrome_tracing",
    "export_protobuf",
    "load_profiler_result",
    "make_scheduler",
]


_paths.complete(__name__)
