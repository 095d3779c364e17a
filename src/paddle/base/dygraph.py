"""Eager mode for a block."""

from __future__ import annotations

from contextlib import AbstractContextManager

from oarlock.core.places import PlaceLike, as_place
from oarlock.ops import grad, no_grad
from paddle.base.framework import mode_guard

__all__ = ["grad", "guard", "no_grad"]


def guard(place: PlaceLike = None) -> AbstractContextManager[None]:
    """Run ops at once in this block, then restore the mode."""
    as_place(place)
    return mode_guard(static=False)
