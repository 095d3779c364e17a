"""Paddle's recomputation for Programs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from paddle.optimizer.optimizer import Optimizer


class RecomputeOptimizer:
    """The optimizer that it wraps. Checkpoints are a hint, which changes no result.

    To trade time for memory, use `fleet.utils.recompute`.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer

    def _set_checkpoints(self, checkpoints: Sequence[Tensor | str]) -> None:
        self._checkpoints = checkpoints

    def __getattr__(self, name: str) -> Any:
        if name == "_optimizer":  # as while it is unpickled
            raise AttributeError(name)
        return getattr(self._optimizer, name)
