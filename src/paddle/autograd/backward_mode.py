"""Running backward from several tensors, and choosing how values wait for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.interrupts import Guard
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.ops.tensor import gradients


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Add the gradient of the tensors, each weighted by ones or as given, to the leaves' `grad`."""
    gradients.refuse_dump(dump_backward_graph_path)
    gradients.run(tensors, grad_tensors, retain_graph)


class saved_tensors_hooks(Guard):
    """In this block, ops keep ``pack_hook(x)`` for backward, which calls `unpack_hook` on it."""

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook
        super().__init__(lambda: [scoped(saved_hooks=(self.pack_hook, self._unpack))])

    def _unpack(self, packed: Any) -> Tensor:
        x = self.unpack_hook(packed)
        if not isinstance(x, Tensor):
            raise TypeError(f"unpack_hook must return a Tensor, got {type(x).__name__}.")
        return x
