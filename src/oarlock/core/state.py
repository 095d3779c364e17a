"""What changes how ops run: the gradient switch, the place and the mode, per thread."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oarlock.core.modes import Mode
    from oarlock.core.places import Place


class State(threading.local):
    """A value set on the class holds for every thread that has not set its own."""

    grad_enabled = True
    place: Place  # see Note [Places] in `places.py`
    autocast: Any = None  # `(op, dtype) -> dtype` for a public op's float operands on a GPU
    mode: Mode  # see Note [Modes] in `modes.py`
    below: tuple[Mode, ...] = ()  # the rest of the stack
    bottom: Mode  # eager or observing, for all threads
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
