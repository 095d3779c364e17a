"""Eager mode for a block."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock.core.places import PlaceLike, on
from oarlock.ops import grad, no_grad
from paddle.base.framework import mode_guard

__all__ = ["grad", "guard", "no_grad"]


@contextlib.contextmanager
def guard(place: PlaceLike = None) -> Iterator[None]:
    """Run ops at once in this block, on that place, then restore the mode."""
    with mode_guard(static=False), on(place):
        yield
