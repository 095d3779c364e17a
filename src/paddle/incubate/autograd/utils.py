"""Paddle's switch to primitive ops. It is a hint: every gradient here has a gradient itself."""

from __future__ import annotations

from typing import Any

_enabled = False


def prim_enabled() -> bool:
    """Whether `enable_prim` was called last."""
    return _enabled


def enable_prim() -> None:
    """A hint, which only `prim_enabled` reports."""
    global _enabled
    _enabled = True


def disable_prim() -> None:
    """Undo `enable_prim`."""
    global _enabled
    _enabled = False


def prim2orig(block: Any = None, blacklist: Any = None) -> None:
    """A hint. A Program runs as it is, whichever way its gradients were made."""
