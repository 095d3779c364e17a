"""What changes how ops run: the gradient switch, the place and the mode, per thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oarlock.core.interrupts import AtomicBlock, updating

if TYPE_CHECKING:
    from oarlock.core.modes import Mode
    from oarlock.core.places import Place


class State(threading.local):
    """A value set on the class holds for every thread that has not set its own."""

    grad_enabled = True
    place: Place  # see Note [Places] in `places.py`
    autocast: Any = None  # `(op, dtype) -> dtype` for a public op's float operands on a GPU
    updates: Any = None  # the queue of `updates_together` in `ops/define/writes.py`
    mode: Mode  # see Note [Modes] in `modes.py`
    below: tuple[Mode, ...] = ()  # the rest of the stack
    bottom: Mode  # eager or observing, for all threads
    saved_hooks: tuple[Callable[[Any], Any], Callable[[Any], Any]] | None = None  # pack, unpack


state = State()


def scoped(**values: Any) -> AtomicBlock:
    """Set fields of this thread's state for a while."""
    return updating(vars(state), values)
