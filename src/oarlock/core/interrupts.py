"""Errors that may come at any moment: Ctrl-C, and whatever a signal handler raises.

Note [Interrupts]
Python runs a signal handler when a function starts, when a loop turns and after a call. Two rules
follow. Code that drops or rewords errors lets an interrupt through, whatever its class: time limits
raise `TimeoutError`, which is an `OSError`. And a `with` block that sets a mode is a `Block`,
because an `__exit__` that is written in Python can be interrupted before its first line.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from oarlock.core.errors import in_library


def _is_handler(frame: FrameType) -> bool:
    """A handler is known by its argument: the frame that it has interrupted."""
    if in_library(frame.f_globals.get("__name__", "")):
        return False
    values = list(frame.f_locals.values())
    values += [item for value in values if type(value) is tuple for item in value[-1:]]  # *args
    return any(type(value) is FrameType and value is frame.f_back for value in values)


def is_interrupt(error: BaseException) -> bool:
    """Whether the error comes from outside the code in which it was raised."""
    frames = traceback.walk_tb(error.__traceback__)
    return not isinstance(error, Exception) or any(_is_handler(frame) for frame, _ in frames)


def pass_interrupt(error: BaseException) -> None:
    """Call this first in an `except` clause that does not raise the same error again."""
    if is_interrupt(error):
        raise error


class ignoring(contextlib.suppress):
    """As `contextlib.suppress`, but an interrupt gets through."""

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> bool:
        return not (error is None or is_interrupt(error)) and super().__exit__(kind, error, trace)


Steps = Iterator[Any]  # lazy calls of built-in functions, as `map` makes them
_exhaust = collections.deque[Any](maxlen=0).extend


def calls(*functions: Callable[[], Any]) -> Steps:
    """The steps that call these built-in functions, or `functools.partial`s of such."""
    return map(operator.call, functions)


class _Method(property):
    """A property that gives a function. `ExitStack` calls it through the class."""

    def __call__(self, block: Block, *args: Any) -> Any:
        return self.__get__(block)(*args)


class Block:
    """A context manager that is entered and left without running Python code.

    So nothing can interrupt either. `with` asks for both lists of steps before it runs the first.
    """

    __slots__ = ()

    def entering(self) -> Steps:
        raise NotImplementedError

    def leaving(self) -> Steps:
        raise NotImplementedError

    if TYPE_CHECKING:

        def __enter__(self) -> None: ...
        def __exit__(self, *exception: object) -> None: ...

    else:

        @_Method
        def __enter__(self):
            return functools.partial(_exhaust, self.entering())

        @_Method
        def __exit__(self):
            # `format` is the built-in that ignores spare arguments. This one looks up a missing
            # key, which runs the steps, and returns "", which lets an exception go on.
            run = collections.defaultdict(functools.partial(_exhaust, self.leaving()))
            return functools.partial("{0[steps]!s:.0}".format, run)
