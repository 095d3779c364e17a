"""Watching eager ops. This mode is on the stack only while something watches."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.core.backend import Kernel, is_reference
from oarlock.core.modes import EAGER, Mode, set_bottom
from oarlock.core.tensor import Tensor, memory_of, wrap

Observer = Callable[[str, tuple[Tensor, ...]], None]  # gets an op's name and its results
# As an op ends: its name, inputs and start, and a way to ask if it ran its reference kernel.
Timer = Callable[[str, Sequence[Any], int, Callable[[], bool]], None]


class Cost(NamedTuple):
    """Of one kernel of a graph."""

    name: str
    shape: tuple[int, ...]  # of its first result
    seconds: float
    multiplications: int
    bytes: int  # of its operands and results
    is_reference: bool


class Observing(Mode):
    watches = True

    def __init__(self) -> None:
        self.observers: dict[str, Observer] = {}
        self.timer: Timer | None = None
        self.costs: Callable[[Cost], None] | None = None

    def apply(self, op: Any, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
        start = time.perf_counter_ns()
        result = op.eager(inputs, attrs)

        def ran_reference() -> bool:
            arrays = [x._data if isinstance(x, Tensor) else x for x in op.operands(inputs)]
            return is_reference(op.kernel_for(arrays, attrs), arrays)

        self._report(op.name, inputs, start, ran_reference, result)
        return result

    def run_kernel(
        self, name: str, kernel: Kernel, operands: Sequence[Any], work: Callable[[], int]
    ) -> Any:
        start = time.perf_counter_ns()
        result = kernel(*operands)
        seconds = (time.perf_counter_ns() - start) / 1e9
        inputs = [wrap(x) for x in operands if hasattr(x, "shape")]
        results = tuple(map(wrap, result if type(result) is tuple else [result]))
        if (costs := self.costs) and results:
            size = sum(memory_of(x).nbytes for x in (*inputs, *results))
            shape = memory_of(results[0]).shape
            costs(Cost(name, shape, seconds, work(), size, is_reference(kernel, operands)))
        self._report(name, inputs, start, lambda: is_reference(kernel, operands), results)
        return result

    def _report(self, name: str, inputs: Any, start: int, ran_reference: Any, result: Any) -> None:
        if timer := self.timer:
            timer(name, inputs, start, ran_reference)
        for observer in list(self.observers.values()):
            observer(name, result if type(result) is tuple else (result,))


_observing = Observing()


def are_watching() -> bool:
    """Whether something wants the results of every op, so that none may be fused away."""
    return bool(_observing.observers)


def observe(purpose: str, observer: Observer | None) -> None:
    """Set or remove the observer for this purpose, in all threads. It must not run ops."""
    if observer is None:
        _observing.observers.pop(purpose, None)
    else:
        _observing.observers[purpose] = observer
    _switch()


def time_ops(timer: Timer | None) -> None:
    """Set or remove the timer of ops in all threads."""
    _observing.timer = timer
    _switch()


def cost_kernels(receiver: Callable[[Cost], None] | None) -> None:
    """Set or remove what gets the cost of each kernel that a graph runs."""
    _observing.costs = receiver
    _switch()


def _switch() -> None:
    is_wanted = _observing.observers or _observing.timer or _observing.costs
    set_bottom(_observing if is_wanted else EAGER)
