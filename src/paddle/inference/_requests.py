"""What the handles of a predictor hold, kept apart for the threads that share it.

A thread that sets inputs has a request of its own, and a run puts the outputs there. Programs also
split one request among threads, so a thread that has none takes part in the latest. So does a
thread that is done with its own, if the latest is of a thread that leaves that step to others.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from typing import Any

from oarlock.core.tensor import Tensor


@dataclass
class Request:
    """The values are by position. An input is an array, or a tensor whose memory is shared."""

    inputs: dict[int, Any] = field(default_factory=dict)
    outputs: dict[int, Any] = field(default_factory=dict)
    unread: set[int] = field(default_factory=set)  # outputs
    waits: bool = False  # whether an input has been set since the last run
    runs: bool = False  # whether its own thread has ever run it
    reads: bool = False  # and has ever read its outputs


class Requests:
    def __init__(self, latest: Request | None = None) -> None:
        self.fed = self.answered = latest or Request()  # the latest of any thread
        self._thread = threading.local()

    def __reduce__(self) -> tuple[type, tuple[Request]]:
        return Requests, (Request(self.to_run().inputs, self.to_read().outputs),)

    @property
    def _own(self) -> Request | None:
        return getattr(self._thread, "request", None)

    def feed(self, position: int, value: Any) -> None:
        if (own := self._own) is None:  # inputs that never change may be set once, for all threads
            own = self._thread.request = Request(dict(self.fed.inputs))
        own.inputs[position], own.waits, self.fed = value, True, own

    def forget(self, position: int) -> None:
        """Free an input that is about to be replaced, if this thread alone runs its requests."""
        if (own := self._own) is not None and own.runs and not own.waits:
            own.inputs.pop(position, None)

    def to_run(self) -> Request:
        own, latest = self._own, self.fed
        if own is None:
            return latest
        is_done = not (own.waits or any(isinstance(x, Tensor) for x in own.inputs.values()))
        return latest if is_done and latest.waits and not latest.runs else own

    def start(self) -> Request:
        """The request that this thread is about to run."""
        request = self.to_run()
        request.outputs, request.waits = {}, False
        request.runs |= request is self._own
        return request

    def answer(self, request: Request, arrays: list[Any]) -> None:
        request.outputs, request.unread = dict(enumerate(arrays)), set(range(len(arrays)))
        self.answered = request

    def to_read(self, position: int = 0) -> Request:
        own, latest = self._own, self.answered
        if own is None:
            return latest
        is_done = own.outputs and position not in own.unread
        return latest if is_done and position in latest.unread and not latest.reads else own

    def read(self, position: int) -> Any:
        """That output, or None if there is none yet."""
        request = self.to_read(position)
        if request is self._own:
            request.reads = True
            request.unread.discard(position)
        return request.outputs.get(position)
