"""Watching eager ops. Dispatch is wrapped only while something watches, so it is otherwise free."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, wrap
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.primitive import Primitive

Observer = Callable[[str, tuple[Tensor, ...]], None]  # gets an op's name and its results
Timer = Callable[[str, Sequence[Any], int], None]  # gets its name, inputs and start, as it ends

_observers: dict[str, Observer] = {}
_timers: list[Timer] = []
_unwatched: dict[Any, Any] = {}  # each class's own `__call__`, while it is wrapped


def _watched(call: Any) -> Any:
    def watched(op: Any, *inputs: Any, **attrs: Any) -> Any:
        start = time.perf_counter_ns()
        result = call(op, *inputs, **attrs)
        if state.tracer is None:
            for timer in _timers if state.recorder is None else ():  # it may only be put off
                timer(op.name, inputs, start)
            for observer in list(_observers.values()):
                observer(op.name, result if type(result) is tuple else (result,))
        return result

    return watched


def _wrap_dispatch() -> None:
    with scoped(tracer=None):  # the back end installs its own dispatch with its first kernel
        wrap(np.zeros(1, np.float32)) + 1.0
    kinds: list[Any] = [Primitive, Elementwise]
    for kind in kinds:
        _unwatched[kind] = vars(kind)["__call__"]
        kind.__call__ = _watched(kind.__call__)


def are_watching() -> bool:
    return bool(_observers)


def are_timing() -> bool:
    return bool(_timers)


def call(name: str, kernel: Any, operands: Any) -> Any:
    """Run one kernel of a graph, for the observers to see."""
    start = time.perf_counter_ns()
    result = kernel(*operands)
    for timer in _timers:
        timer(name, [wrap(x) for x in operands if hasattr(x, "shape")], start)
    for observer in list(_observers.values()):
        observer(name, tuple(map(wrap, result if type(result) is tuple else [result])))
    return result


def observe(purpose: str, observer: Observer | None) -> None:
    """Set or remove the observer for this purpose, in all threads. It must not run ops."""
    if observer is None:
        _observers.pop(purpose, None)
    else:
        _observers[purpose] = observer
    _update_dispatch()


def time_ops(timer: Timer | None) -> None:
    """Set or remove the timer of ops in all threads."""
    _timers[:] = [] if timer is None else [timer]
    _update_dispatch()


def _update_dispatch() -> None:
    if (_observers or _timers) and not _unwatched:
        _wrap_dispatch()
    if not (_observers or _timers):
        while _unwatched:
            kind, call = _unwatched.popitem()
            kind.__call__ = call
