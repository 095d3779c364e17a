"""Putting off the initializers of new parameters."""

from __future__ import annotations

from oarlock.core.interrupts import Guard, setting
from paddle.nn.initializer.base import defaults


class LazyGuard(Guard):
    """Parameters made in this block hold untouched zeros until their `initialize` is called."""

    def __init__(self) -> None:
        super().__init__(lambda: [setting(defaults, "lazy", True)])


class LazyInitHelper:
    """The switch that `LazyGuard` sets. Libraries read it to skip their own initialisation."""

    @property
    def state(self) -> bool:
        return defaults.lazy

    @state.setter
    def state(self, lazy: bool) -> None:
        defaults.lazy = lazy

    _state = state

    def enable(self) -> None:
        defaults.lazy = True

    def disable(self) -> None:
        defaults.lazy = False

    def __enter__(self) -> None:
        self.enable()

    def __exit__(self, *error: object) -> None:
        self.disable()


_lazy_init_helper = LazyInitHelper()


def lazy_init_helper() -> LazyInitHelper:
    """Return the one `LazyInitHelper`."""
    return _lazy_init_helper
