"""Eager mode for a block."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.core.interrupts import AtomicBlock, guarding
from oarlock.core.places import PlaceLike, on
from oarlock.core.state import State, state
from oarlock.ops import grad, no_grad
from paddle import _paths
from paddle.base.framework import mode_guard

__all__ = ["grad", "guard", "no_grad"]


@guarding
def guard(place: PlaceLike = None) -> list[AtomicBlock]:
    """Run ops at once in this block, on that place, then restore the mode."""
    return [mode_guard(static=False), on(place)]


def in_to_static_mode() -> bool:
    """Whether a function is being traced by `to_static` or for saving."""
    return state.mode.traces and not State.mode.traces


in_declarative_mode = in_to_static_mode


def switch_to_static_graph(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run the function in static mode."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with mode_guard(static=True):
            return function(*args, **kwargs)

    return call


@contextlib.contextmanager
def param_guard(parameters: Any) -> Iterator[None]:
    """A hint: a graph takes a layer's parameters as they are, wherever it meets them."""
    yield


_paths.complete(__name__)
