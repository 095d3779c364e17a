"""Blocks that run in one mode, and then restore the mode from before."""

from __future__ import annotations

from contextlib import AbstractContextManager

from paddle.base.framework import mode_guard


def static_guard() -> AbstractContextManager[None]:
    """Record ops in the default main Program."""
    return mode_guard(static=True)


def dygraph_guard() -> AbstractContextManager[None]:
    """Run ops at once."""
    return mode_guard(static=False)
