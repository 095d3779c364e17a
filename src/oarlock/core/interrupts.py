"""Errors that may come at any moment: Ctrl-C, and whatever a signal handler raises.

Note [Interrupts]
Python runs a signal handler when a function starts, when a loop turns and after a call. Two rules
follow. Code that drops or rewords errors lets an interrupt through, whatever its class: time limits
raise `TimeoutError`, which is an `OSError`. And a `with` block that sets a mode is an
`AtomicBlock`, because an `__exit__` in Python can be interrupted before its first line.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import traceback
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, ParamSpec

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


P = ParamSpec("P")
Steps = Iterator[Any]  # lazy calls of built-in functions, as `map` makes them
_exhaust = collections.deque[Any](maxlen=0).extend


class _Method(property):
    """A property that gives a function. `ExitStack` calls it through the class."""

    def __call__(self, block: AtomicBlock, *args: Any) -> Any:
        return self.__get__(block)(*args)


class AtomicBlock:
    """A context manager that is entered and left without running Python code.

    So nothing can interrupt either. `with` asks for the steps of both before it runs any.
    """

    __slots__ = ()
    entered: Any = None  # what `as` binds

    def entering(self) -> Steps:
        raise NotImplementedError

    def leaving(self) -> Steps:
        raise NotImplementedError

    if TYPE_CHECKING:

        def __enter__(self) -> Any: ...
        def __exit__(self, *exception: object) -> None: ...

    else:

        @_Method
        def __enter__(self):
            # Each step gives None, so `next` runs them all and returns its default.
            return functools.partial(next, filter(None, self.entering()), self.entered)

        @_Method
        def __exit__(self):
            # `format` is the built-in that ignores spare arguments. This one looks up a missing
            # key, which runs the steps, and returns "", which lets an exception go on.
            run = collections.defaultdict(functools.partial(_exhaust, self.leaving()))
            return functools.partial("{0[steps]!s:.0}".format, run)


class updating(AtomicBlock):
    """A block in which a dict has these items. It is for one use, right after it is made."""

    __slots__ = ("before", "target", "values")

    def __init__(self, target: dict[str, Any], values: dict[str, Any]) -> None:
        self.target, self.values = target, values
        self.before = {name: target[name] for name in values if name in target}

    def entering(self) -> Steps:
        return map(self.target.update, [self.values])

    def leaving(self) -> Steps:
        if len(self.before) == len(self.values):
            return map(self.target.update, [self.before])
        removed = map(self.target.pop, self.values.keys() - self.before, itertools.repeat(None))
        return itertools.chain(map(self.target.update, [self.before]), removed)


class setting(AtomicBlock):
    """As `updating`, for an attribute of an object that has no `__setattr__` in Python.

    `after` may give the value to leave behind, and if it gives none, the attribute stays.
    """

    def __init__(self, target: Any, name: str, value: Any, after: Steps | None = None) -> None:
        self.target, self.name, self.value = target, name, value
        self.after = iter([getattr(target, name)]) if after is None else after

    def entering(self) -> Steps:
        return map(setattr, [self.target], [self.name], [self.value])

    def leaving(self) -> Steps:
        return map(setattr, [self.target], [self.name], self.after)


class Guard(AtomicBlock):
    """The blocks that a function makes on each entry, as one. It is also a decorator."""

    def __init__(self, make: Callable[[], Sequence[AtomicBlock]]) -> None:
        self._make = make
        self._exits: list[Steps] = []

    def entering(self) -> Steps:
        blocks = self._make()
        leaving = itertools.chain(*[block.leaving() for block in reversed(blocks)])
        entering = [block.entering() for block in blocks]
        return itertools.chain(map(self._exits.append, [leaving]), *entering)

    def leaving(self) -> Steps:
        return itertools.chain.from_iterable(map(list.pop, [self._exits]))

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with Guard(self._make):
                return function(*args, **kwargs)

        return call


def guarding(make: Callable[P, Sequence[AtomicBlock]]) -> Callable[P, Guard]:
    """As `contextlib.contextmanager`, for a function that returns its blocks."""

    @functools.wraps(make)
    def guard(*args: P.args, **kwargs: P.kwargs) -> Guard:
        return Guard(functools.partial(make, *args, **kwargs))

    return guard
