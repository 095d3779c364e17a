"""Blocks that choose one of Paddle's two graph formats. Here only the mode changes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock.core.interrupts import Guard
from paddle.base.framework import mode_guard


def IrGuard() -> Guard:
    """Static mode for a block."""
    return mode_guard(static=True)


@contextlib.contextmanager
def DygraphPirGuard() -> Iterator[None]:
    """A hint: eager ops are the same under either format."""
    yield


OldIrGuard, DygraphOldIrGuard = IrGuard, DygraphPirGuard
