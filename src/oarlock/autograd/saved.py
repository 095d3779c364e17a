"""The values that a node keeps for backward."""

from __future__ import annotations

from typing import Any

from oarlock.autograd.nodes import Node
from oarlock.core.errors import GradientError
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Storage, Tensor, is_symbolic, wrap


class Saved:
    """The value that a tensor had when an op used it. It never holds the tensor itself."""

    __slots__ = ("data", "storage", "unpack", "version")

    def __init__(self, x: Tensor) -> None:
        storage = x._storage
        if storage is None:
            storage = x._storage = Storage()
        storage.saves += 1
        self.data, self.storage, self.version = x._data, storage, storage.version
        self.unpack = None
        if (hooks := state.saved_hooks) and not is_symbolic(x):
            pack, self.unpack = hooks
            with scoped(saved_hooks=None, grad_enabled=False):
                self.data = pack(self._tensor())

    def _tensor(self) -> Tensor:
        x = wrap(self.data)
        x._storage = self.storage
        return x

    def _is_excused(self) -> bool:
        """Paddle lets a gradient read what `set_value` wrote, and libraries rely on that."""
        first, last = self.storage.excused
        return first <= self.version and last == self.storage.version

    def restore(self, op: str, edge: Node | None) -> Tensor:
        if self.unpack is not None:
            x = wrap(self.unpack(self.data)._data)
        elif isinstance(self.data, Spec):  # a graph's values never change
            x = wrap(self.data)
        elif self.version == self.storage.version or self._is_excused():
            x = self._tensor()
        else:
            raise GradientError(
                f"the gradient of {op} needs a tensor of shape {list(self.data.shape)} that was "
                f"changed in place afterwards (version {self.storage.version}, expected "
                f"{self.version}). Change a clone() of it instead."
            )
        x._edge = edge
        return x


class SavingNode(Node):
    """A node that keeps values until backward has used them."""

    saved: list[Any] | None  # Saved items among others

    def take_saved(self) -> list[Any]:
        if self.saved is None:
            raise GradientError(
                f"backward has already run through {self.name} and freed its saved tensors. "
                "Pass retain_graph=True to the earlier call."
            )
        return self.saved

    def release(self) -> None:
        freed = False
        for item in self.saved or ():
            if type(item) is Saved:
                item.storage.saves -= 1
                freed = True
        if freed:
            self.saved = None
