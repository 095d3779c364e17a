"""Blocks that choose one of Paddle's two graph formats. Here only the mode changes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from paddle.base.framework import mode_guard


@contextlib.contextmanager
def IrGuard() -> Iterator[None]:
    """Static mode for a block."""
    with mode_guard(static=True):
        yield


@contextlib.contextmanager
def DygraphPirGuard() -> Iterator[None]:
    """A hint: eager ops are the same under either format."""
    yield


OldIrGuard, DygraphOldIrGuard = IrGuard, DygraphPirGuard
