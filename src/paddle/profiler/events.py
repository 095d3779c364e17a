"""Collecting timed events from all threads."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.compiler.plan import Plan
from oarlock.core.tensor import Tensor
from oarlock.ops.define.observers import time_ops
from paddle.optimizer import Optimizer

OPERATOR, USER, STEP = "Operator", "UserDefined", "ProfileStep"


class Event(NamedTuple):
    name: str
    kind: str
    thread: int
    start: int  # nanoseconds
    end: int
    shapes: list[list[int]] | None = None
    is_reference: bool = False  # whether an op left its work to NumPy


class Recording:
    """The events from its making until `stop`. There is one at a time."""

    current: Recording | None = None

    def __init__(self, with_shapes: bool) -> None:
        if Recording.current is not None:
            raise RuntimeError("Profiler: another one is recording. Stop that one first.")
        Recording.current = self
        self.events: list[Event] = []
        self._with_shapes, self._undo = with_shapes, contextlib.ExitStack()
        time_ops(self._op)
        self._undo.callback(time_ops, None)
        self._time_method(Plan, "__call__", "compiled graph")
        self._time_method(Optimizer, "_step_group", "optimizer step")

    def add(self, name: str, kind: str, start: int) -> None:
        end = time.perf_counter_ns()
        self.events.append(Event(name, kind, threading.get_native_id(), start, end))

    def _op(self, name: str, inputs: Sequence[Any], start: int, ran_reference: Any) -> None:
        span = threading.get_native_id(), start, time.perf_counter_ns()
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        shapes: Any = [list(x._shape) for x in tensors] if self._with_shapes else None
        self.events.append(Event(name, OPERATOR, *span, shapes, ran_reference()))

    def _time_method(self, owner: type, attribute: str, name: str) -> None:
        """These run kernels without dispatching ops."""
        method = vars(owner)[attribute]

        @functools.wraps(method)
        def timed(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter_ns()
            try:
                return method(*args, **kwargs)
            finally:
                self.add(name, OPERATOR, start)

        setattr(owner, attribute, timed)
        self._undo.callback(setattr, owner, attribute, method)

    def stop(self) -> list[Event]:
        self._undo.close()
        Recording.current = None
        return self.events


class RecordEvent(contextlib.ContextDecorator):
    """Times a part of the program while a Profiler records: as a block, decorator or by hand."""

    def __init__(self, name: str, event_type: Any = None) -> None:
        self.name, self.event_type = name, event_type
        self._start: int | None = None

    def _recreate_cm(self) -> RecordEvent:
        """Each call of a decorated function has its own start."""
        return RecordEvent(self.name, self.event_type)

    def begin(self) -> None:
        self._start = time.perf_counter_ns()

    def end(self) -> None:
        if self._start is not None and Recording.current is not None:
            Recording.current.add(self.name, USER, self._start)
        self._start = None

    def __enter__(self) -> RecordEvent:
        self.begin()
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
