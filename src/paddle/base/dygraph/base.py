"""Eager mode for a block."""

from __future__ import annotations

from oarlock.core.interrupts import AtomicBlock, guarding
from oarlock.core.places import PlaceLike, on
from oarlock.ops import grad, no_grad
from paddle.base.framework import mode_guard

__all__ = ["grad", "guard", "no_grad"]


@guarding
def guard(place: PlaceLike = None) -> list[AtomicBlock]:
    """Run ops at once in this block, on that place, then restore the mode."""
    return [mode_guard(static=False), on(place)]
