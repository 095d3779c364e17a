"""Default `to_static`: the function runs as Python on every call, and only its ops are put off.

An op is put off if nothing but its shapes could make it fail. Any other runs at once, as does
anything that touches a pending tensor: see Note [Pending tensors]. So branches, side effects and
errors happen where they would eagerly. What was put off runs compiled, found by its path.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.compiler.debug import report
from oarlock.compiler.families import Family, carrier
from oarlock.compiler.passes.loop_fusion import expression_of
from oarlock.compiler.paths import (
    Call,
    CompiledCall,
    RecordedCall,
    Slot,
    compile_calls,
    cut,
    outline,
    stand_in,
)
from oarlock.compiler.pending import pending_class, revert, settle
from oarlock.core.cache import BoundedCache
from oarlock.core.dispatch import Attrs
from oarlock.core.dtypes import dtype_of
from oarlock.core.interrupts import pass_interrupt
from oarlock.core.locks import new_lock
from oarlock.core.modes import Block, Mode, at_once, eagerly, within
from oarlock.core.places import CPU, Place, place_of
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, edge_of, is_symbolic, storage_of, wrap
from oarlock.ir.graph import Node
from oarlock.ir.tracer import Tracer
from oarlock.ops.define import observers

MAX_VALUES = 6000  # in one path, so that a long loop needs little memory
MAX_CALLS = 30_000  # remembered for one function
MAX_PATHS = 128  # compiled for one function
MAX_RESULTS = 4096
MAX_MISSES = 8  # calls in a row that compile something, before compiling stops paying

_new, _Pending = object.__new__, pending_class(Tensor)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.lock = new_lock()


_thread = _Thread()


class Paths:
    """Every path that one function has taken, within a bound."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.misses = self.eager_calls = 0
        self.families: dict[Any, Family] = BoundedCache(MAX_PATHS)  # these outlive `forget`
        self.results: dict[Any, Any] = BoundedCache(MAX_RESULTS)  # of `_trace`, for calls alike
        self.forget()

    def forget(self) -> None:
        self.root, self.recorded, self.compiled = RecordedCall(), 0, 0

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if state.mode.defers or observers.are_watching() or self.eager_calls > 0:
            self.eager_calls -= self.eager_calls > 0
            return function(*args, **kwargs)
        recorder = Recorder(self)
        try:
            with within(recorder):
                return function(*args, **kwargs)
        finally:
            recorder.flush()
            self.misses = self.misses + 1 if recorder.misses else 0
            if self.misses >= MAX_MISSES:
                self.eager_calls = min(MAX_MISSES << (self.misses - MAX_MISSES), 1024)
                report(
                    lambda: (
                        f"{self.name} has taken a new path {self.misses} times in a row, so "
                        f"its next {self.eager_calls} calls run eagerly"
                    )
                )


def _never_fails(node: Node) -> bool:
    if node.op.never_fails:
        return True
    return all(map(_never_fails, node.body.nodes)) if node.body else bool(expression_of(node))


def _kind(slot: Slot) -> Any:
    spec = slot.spec
    return (spec.shape, spec.dtype, slot.tracked) if isinstance(spec, Spec) else spec


def _trace(op: Any, slots: Sequence[Any], attrs: Attrs) -> Any:
    """Each result's spec and whether it is tracked, whether there is one, and whether it is a view.

    None if the op cannot wait.
    """
    tracer = Tracer()
    try:
        with within(tracer, autocast=None):
            result = op(*[stand_in(tracer, x) if type(x) is Slot else x for x in slots], **attrs)
    except Exception as error:  # running it at once raises the eager error
        pass_interrupt(error)
        return None
    listed = result if type(result) is tuple else [result]
    if not (listed and all(map(_never_fails, tracer.graph.nodes))):
        return None
    found = [(Spec.of(y._data), y._edge is not None) for y in listed]
    return found, type(result) is not tuple, any(y._view is not None for y in listed)


def _running(place: Place) -> Block:
    return eagerly(grad_enabled=True, place=place, saved_hooks=None, autocast=None)


def _run(calls: Sequence[Call], inputs: list[Any], place: Place) -> list[Any]:
    values = inputs.copy()
    with _running(place):
        for call in calls:
            call.run(values)
    return values


class _Leftover:
    """Computes one pending tensor of a path that has failed. Its own part may well succeed."""

    def __init__(self, x: Tensor, last: RecordedCall, inputs: list[Any], place: Place) -> None:
        self.tensor, self.last, self.inputs, self.place = weakref.ref(x), last, inputs, place
        self.versions = [getattr(value, "inplace_version", None) for value in inputs]

    def flush(self) -> None:
        if (x := self.tensor()) is None or not (pending := x._pending):
            return
        with _running(self.place):
            calls = cut(self.last, [pending[1]])
        for at in [at for call in calls if type(call) is CompiledCall for at in call.inputs]:
            if getattr(self.inputs[at], "inplace_version", None) != self.versions[at]:
                raise RuntimeError(
                    "this tensor comes from a to_static call that failed, and what it is computed "
                    "from has changed since. Compute it again."
                )
        settle(x, _run(calls, self.inputs, self.place)[pending[1]])


class Recorder(Mode):
    """The ops that one call has put off so far."""

    defers = True

    def __init__(self, paths: Paths) -> None:
        self.paths, self.misses = paths, 0
        self.place: Place = CPU  # of everything that is put off
        self._lock = _thread.lock  # another thread may touch a pending tensor
        self._restart()

    def _restart(self) -> None:
        if self.paths.recorded > MAX_CALLS or self.paths.compiled > MAX_PATHS:
            self.paths.forget()
        self._last = self.paths.root
        self._values: list[Any] = []  # by number: an input tensor, a Python number, or None
        self._inputs: dict[Any, int] = {}
        self._handles: list[weakref.ref[Tensor]] = []
        self._news: str | None = None  # where this path left the known ones

    def apply(self, op: Callable[..., Any], operands: Sequence[Any], attrs: Attrs) -> Any:
        with self._lock:
            if len(self._values) > MAX_VALUES:
                self.flush()
            known, last = len(self._values), self._last
            try:
                if (recorded := self._next(op, operands, attrs)) is not None:
                    blanks = [None] * len(recorded.results)
                    self._values += blanks
                    self._last = recorded
                    results = [self._pend(_new(_Pending), slot) for slot in recorded.results]
                    return results[0] if recorded.is_single else tuple(results)
            finally:
                if self._last is last:  # it has not been recorded, so its inputs go again
                    del self._values[known:]
                    while self._inputs and next(reversed(self._inputs.values())) >= known:
                        self._inputs.popitem()
        if any(isinstance(x, Tensor) and x._pending for x in operands):
            self.flush()
        with at_once():
            return op(*operands, **attrs)

    def _pend(self, x: Tensor, slot: Slot) -> Tensor:
        self._handles.append(weakref.ref(x))
        x._pending = (self, *slot)
        return x

    def _next(self, op: Any, operands: Sequence[Any], attrs: Attrs) -> Any:
        """The record of this call, or None if it must run at once. It adds the new inputs."""
        if state.saved_hooks is not None or not operands or self.misses >= MAX_PATHS:
            return None
        values, key = self._values, [op, state.grad_enabled, *attrs, *attrs.values()]
        numbers: list[Any] = []
        number: Any
        for x in operands:
            if not isinstance(x, Tensor):
                if type(x) is bool:
                    key.append(repr(x))
                    numbers.append(x)
                    continue
                if type(x) is not float and not (type(x) is int and -(2**63) <= x < 2**63):
                    return None
                key.append(type(x))
                number = len(values)
                values.append(x)
            elif (pending := x._pending) and pending[0] is self:
                key.append(number := pending[1])
            else:
                data, edge = x._data, x._edge if x._view is None else edge_of(x)
                if (number := self._inputs.get((id(data), edge))) is not None:
                    key.append(number)
                    numbers.append(number)
                    continue
                storage = storage_of(x)
                if is_symbolic(x) or storage.exported:
                    return None  # another library may change it at any time
                if (place := place_of(data)) is not self.place:
                    if self._inputs:
                        return None
                    self.place = place
                key.append((data.shape, data.dtype, edge is None))
                number = self._inputs[id(data), edge] = len(values)
                values.append(copy := wrap(data))
                copy._edge, copy._storage = edge, storage
            numbers.append(number)
        try:
            return self._last.after[found := tuple(key)]
        except KeyError:
            recorded = self._last.after[found] = self._learn(op, operands, attrs, numbers)
            return recorded
        except TypeError:  # an attribute that no op takes
            return None

    def _learn(
        self, op: Any, operands: Sequence[Any], attrs: Attrs, numbers: Sequence[Any]
    ) -> RecordedCall | None:
        """Trace the op by itself, to see what it gives and whether it can wait."""
        self.paths.recorded += 1
        slots = [n if type(n) is bool else self._slot(n, x) for n, x in zip(numbers, operands)]
        kinds = [_kind(x) if type(x) is Slot else repr(x) for x in slots]
        key = op, state.grad_enabled, self.place, *kinds, *attrs.items()
        if (found := self.paths.results.get(key, key)) is key:
            found = self.paths.results[key] = _trace(op, slots, attrs)
        if found is None:
            return None
        listed, single, is_view = found
        if is_view and self._values[numbers[0]] is not None:
            return None
        if self._news is None and (self._last.after or self._last.compiled):
            shown = ", ".join(
                str(x.spec) for x in slots if type(x) is Slot and type(x.spec) is Spec
            )
            self._news = f"{getattr(op, 'name', op)}({shown}) has not come at this point before"
        results = [Slot(len(self._values) + at, *y) for at, y in enumerate(listed)]
        return RecordedCall(
            self._last, op, slots, attrs, state.grad_enabled, results, single, is_view
        )

    def _slot(self, number: int, x: Any) -> Slot:
        if not isinstance(x, Tensor):
            return Slot(number, type(x), False)
        if (known := self._values[number]) is None:
            return Slot(*x._pending[1:])
        return Slot(
            number, Spec(known._shape, dtype_of(known._data.dtype)), known._edge is not None
        )

    def overwrite(self, x: Tensor, value: Tensor) -> None:
        """Put off storing the new, pending `value` in `x`, which has no gradient and no aliases."""
        with self._lock:
            if pending := value._pending:
                kind: Any = type(x)
                kind = pending_class(kind)
                self._handles.append(weakref.ref(x))
                x._pending, x.__class__ = pending, kind  # no interrupt can come between these
                return
        x._data, x._storage, x._past_writes = value._data, None, x.inplace_version + 1

    def flush(self) -> None:
        """Run what has been put off, and make every pending tensor an ordinary one."""
        with self._lock:
            alive = [x for ref in self._handles if (x := ref()) is not None]
            held = [(x, p[1]) for x in alive if (p := x._pending) and p[0] is self]
            numbers, recorded = tuple([number for _, number in held]), self._last
            if held:
                try:
                    values = _run(self._calls(recorded, numbers), self._values, self.place)
                except Exception as error:
                    pass_interrupt(error)  # the next touch tries again
                    self._give_up([x for x, _ in held])
                    raise
                try:
                    while held:
                        settle(held[-1][0], values[held[-1][1]])
                        held.pop()
                finally:  # an interrupt must not leave a tensor pending
                    for x, number in held:
                        if x._pending:
                            settle(x, values[number])
                    self._restart()
            elif self._values:
                self._restart()

    def _calls(self, recorded: RecordedCall, numbers: tuple[int, ...]) -> list[Call]:
        if (calls := recorded.compiled.get(numbers)) is None:
            fresh: list[CompiledCall] = []
            with _running(self.place):
                calls = cut(recorded, numbers, functools.partial(self._compile, fresh))
            if fresh:
                report(lambda: f"{self.paths.name} takes a new path: {self._why(recorded)}")
                self.paths.compiled += 1
                self.misses += 1
                if self.misses == MAX_PATHS:
                    report(lambda: f"{self.paths.name} runs the rest of this call eagerly")
            recorded.compiled[numbers] = calls
        return calls

    def _compile(
        self, fresh: list[CompiledCall], calls: Sequence[RecordedCall], wanted: set[int]
    ) -> CompiledCall:
        """Or find its family's function. What is really compiled also goes to `fresh`."""
        key, sizes = outline(calls, wanted)
        if (family := self.paths.families.get(key)) is None or self.place is not CPU:
            self.paths.families[key] = Family(sizes)
        elif family.compiled is not False and sizes != family.first:
            if family.compiled is None or not family.fits(sizes):
                family = family.widened(sizes)
                try:
                    fresh.append(compile_calls(calls, wanted, family))
                    family.compiled = fresh[-1]
                except Exception as error:  # an op needs to know that size
                    pass_interrupt(error)
                    family.compiled = False
                self.paths.families[key] = family
            if found := family.compiled:
                return found._replace(carriers=[carrier(sizes[at]) for at in found.carriers])
        fresh.append(compile_calls(calls, wanted))
        return fresh[-1]

    def _give_up(self, tensors: Sequence[Tensor]) -> None:
        """After a failure, such as a lack of memory: running statistics stay as they were."""
        for x in tensors:
            if not revert(x):
                x._pending = (_Leftover(x, self._last, self._values, self.place), *x._pending[1:])
        self._restart()

    def _why(self, recorded: RecordedCall) -> str:
        return self._news or (
            "it holds other tensors" if recorded.compiled else "its first of this kind"
        )
