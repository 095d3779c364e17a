"""Ops that act differently in training say what a Program's clone for testing computes instead."""

from __future__ import annotations

from collections.abc import Callable

from oarlock.core.state import state
from oarlock.core.tensor import Tensor


def in_eval_mode(result: Tensor, form: Callable[..., Tensor], *inputs: Tensor | None) -> Tensor:
    """Return `result`, for which such a clone has ``form(*inputs)``."""
    state.mode.outermost().note_eval_form(result, form, *inputs)
    return result
