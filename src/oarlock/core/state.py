"""What changes how ops run: the gradient switch, the place and the tracer, per thread."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oarlock.core.places import Place
    from oarlock.ir.tracer import Tracer


class State(threading.local):
    """A value set on the class holds for every thread that has not set its own."""

    grad_enabled = True
    place: Place  # see Note [Places] in `places.py`
    autocast: Any = None  # `(op, dtype) -> dtype` for a public op's float operands on a GPU
    tracer: Tracer | None = None
    recorder: Any = None  # puts off eager ops, under `to_static`. A tracer comes before it.
    saved_hooks: tuple[Callable[[Any], Any], Callable[[Any], Any]] | None = None  # pack, unpack


state = State()


@contextlib.contextmanager
def scoped(**values: Any) -> Iterator[None]:
    """Set fields of this thread's state for a while."""
    own = vars(state)
    before = {name: own[name] for name in values if name in own}
    own.update(values)
    try:
        yield
    finally:
        for name in values:
            own.pop(name, None)
        own.update(before)


def catch_up() -> None:
    """Run the ops that have been put off, before memory that they read can change."""
    if state.recorder is not None:
        state.recorder.flush()
