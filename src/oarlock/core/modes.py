"""The stack of modes, which is the only way to intercept an op.

Note [Modes]
Every call of an op goes to `state.mode`, the top of its thread's stack. There are four kinds:

    eager      runs the op's kernel and puts it on the tape          `Mode`, here
    observe    does the same, and reports it                         `ops/define/observers.py`
    record     puts the op off, under `to_static`                    `compiler/recorder.py`
    trace      adds a node to a graph                                `ir/tracer.py`

One of the first two is at the bottom. What else an op needs, such as a constant or the elements of
a size, it asks of the mode too, so that one text serves all four.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from oarlock.core.places import CPU, move
from oarlock.core.state import State, scoped, state
from oarlock.core.tensor import Array, Tensor, is_symbolic, wrap

Block = AbstractContextManager[None]


class Mode:
    """Eager mode, and the base of the others."""

    traces = False  # whether results are values of a graph, without elements
    defers = False  # whether results may be pending
    watches = False  # whether it must see each kernel that a graph runs
    hides_dims = False  # whether `Tensor.shape` shows unknown sizes as -1, as in a Program
    steps: Any = None  # what takes `backward` and an optimizer's step: see `compiler/steps.py`

    def apply(self, op: Any, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
        return op.eager(inputs, attrs)

    def call_native(self, native: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Compute one of Paddle's op types. See Note [Native ops] in `ops/define/native.py`."""
        return native.body(*args, **kwargs)

    def run_kernel(
        self,
        name: str,
        kernel: Callable[..., Any],
        operands: Sequence[Any],
        work: Callable[[], int],
    ) -> Any:
        """Run one kernel of a graph. `work` counts its multiplications."""
        return kernel(*operands)

    def lift(self, x: Tensor) -> Tensor:
        """The tensor that stands for `x` in this mode."""
        return x

    def constant(self, array: Array) -> Tensor:
        """A tensor that takes over this array from the host."""
        return wrap(move(array, state.place))

    def knows(self, x: Tensor) -> bool:
        """Whether Python can read the elements of `x` now."""
        return True

    def read(self, x: Tensor) -> Array | None:
        """Those elements in main memory, or None if they differ from one run to the next."""
        return x._data.tracer.read(x) if is_symbolic(x) else move(x._data, CPU)

    def forbid(self, condition: Any) -> None:
        """Raise later if the unknown sizes turn out to meet this condition."""

    def assume(self, holds: Callable[[], bool]) -> None:
        """Note a fact from outside on which the ops that follow depend."""

    def note_eval_form(self, result: Tensor, form: Callable[..., Tensor], *inputs: Any) -> None:
        """See `ops/define/eval_mode.py`."""

    def overwrite(self, x: Tensor, value: Tensor) -> None:
        """In a mode that defers, put off storing the pending `value` in `x`."""
        raise NotImplementedError

    def flush(self) -> None:
        """Run the ops that have been put off."""

    def outermost(self) -> Mode:
        """For the tracer of a branch or loop, that of the whole graph."""
        return self


EAGER = State.mode = State.bottom = Mode()


def set_bottom(mode: Mode) -> None:
    """Choose how ops that run at once do so, in every thread."""
    if State.mode is State.bottom:
        State.mode = mode
    State.bottom = mode


def set_default(mode: Mode | None) -> None:
    """Put a mode above the bottom one in every thread, or with None take it away."""
    State.mode = mode or State.bottom


def within(mode: Mode, **fields: Any) -> Block:
    """A block with this mode on top. The keywords set other fields of the state, as in `scoped`."""
    return scoped(mode=mode, below=(*state.below, state.mode), **fields)


def eagerly(**fields: Any) -> Block:
    """A block with only the bottom mode."""
    return scoped(mode=State.bottom, below=(), **fields)


def untraced(**fields: Any) -> Block:
    """A block without the tracers on top."""
    *below, mode = [m for m in (State.bottom, *state.below, state.mode) if not m.traces]
    return scoped(mode=mode, below=tuple(below[1:]), **fields)


def at_once(**fields: Any) -> Block:
    """A block in which nothing is put off. A tracer on top stays."""
    return scoped(**fields) if state.mode.traces else eagerly(**fields)


def owning(x: Tensor, **fields: Any) -> Block:
    """A block in which ops go where `x` is: into its graph, or into none if it has elements."""
    return within(x._data.tracer, **fields) if is_symbolic(x) else untraced(**fields)


def catch_up() -> None:
    """Run the ops that have been put off, before memory that they read can change."""
    if state.mode is not EAGER:
        for mode in (*state.below, state.mode):
            mode.flush()
