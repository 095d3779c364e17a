"""Putting off the gradients of weights. Layers read `enabled` even when nothing is pipelined."""

from __future__ import annotations

import queue
from collections.abc import Callable
from typing import Any

from paddle import _paths


class WeightGradStore:
    """Functions that compute gradients, in batches that run in the order of their making."""

    enabled = False
    cache: list[Callable[[], Any]] = []
    funcs_queue: queue.Queue[list[Callable[[], Any]]] = queue.Queue()

    @classmethod
    def put(cls, func: Callable[[], Any]) -> None:
        """Add a function to the open batch."""
        cls.cache.append(func)

    @classmethod
    def flush(cls) -> None:
        """Close the batch."""
        cls.funcs_queue.put(cls.cache)
        cls.cache = []

    @classmethod
    def pop(cls) -> None:
        """Run the oldest batch."""
        if cls.funcs_queue.empty():
            raise AssertionError("WeightGradStore.pop: there is no batch. Call flush() first.")
        for function in cls.funcs_queue.get():
            function()

    @classmethod
    def clear(cls) -> None:
        cls.cache, cls.funcs_queue = [], queue.Queue()


_paths.complete(__name__)
