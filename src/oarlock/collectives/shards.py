"""A parameter of which each rank owns a piece: that piece's elements, gradient and optimizer state.

Note [Shards]
The optimizer steps the piece. The parameter keeps its handle and its shape, and may be without
elements: whatever reads them then gathers them, so a weight that is used outside its own layer
needs no care. That read is a collective call. Each gradient is reduced onto the pieces as soon as
backward has it, and dropped. The program sees the piece's gradient as the parameter's.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.autograd.nodes import Leaf
from oarlock.collectives.communicator import Communicator
from oarlock.collectives.tensors import overwrite
from oarlock.core.places import CPU, move
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Size, Tensor, array_of, edge_of, memory_of, wrap
from oarlock.ops.tensor.assignment import clear_gradient

HOOK = -2  # its key among a leaf's hooks
COPIED = ("optimize_attr", "regularizer", "need_clip", "is_distributed", "is_firstly_shared")


def _axis_to_cut(shape: tuple[Any, ...], count: int) -> int | None:
    """One that leaves no rank empty, and if possible none short."""
    fitting = [a for a, n in enumerate(shape) if math.ceil(n / count) * (count - 1) < n]
    return max(fitting, key=lambda a: shape[a] if shape[a] % count else math.inf, default=None)


class Shard:
    """`replicas` are the ranks that own the same piece. A tensor too small to cut stays whole."""

    def __init__(
        self, param: Tensor, ranks: Communicator, replicas: Communicator, held: dict[Shard, None]
    ) -> None:
        self.param, self.ranks, self.replicas, self._held = param, ranks, replicas, held
        self.shape: Any = param._shape
        self.axis = _axis_to_cut(self.shape, ranks.size)
        self._rows = 0 if self.axis is None else math.ceil(self.shape[self.axis] / ranks.size)
        self.offset = [self._rows * ranks.rank * (a == self.axis) for a in range(param.ndim)]
        self.piece: Any = type(param)(wrap(move(self.cut(array_of(param)), param._place)))
        self.piece.name, self.piece.stop_gradient = param.name, param.stop_gradient
        vars(self.piece).update({name: vars(param)[name] for name in COPIED if name in vars(param)})
        self._version: int | None = param.inplace_version  # when it was last gathered
        self._piece_version = self.piece.inplace_version
        held[self] = None
        param.__class__ = self._class_for(type(param))

    def _class_for(self, base: Any) -> Any:
        piece, shape = self.piece, self.shape

        def main_grad(param: Tensor) -> Tensor | None:
            if "main_grad" not in vars(param):
                raise AttributeError("main_grad")
            return piece.grad

        def set_grad(param: Tensor, grad: Tensor | None) -> None:
            piece.grad = grad

        members = {
            "_data": property(lambda x: self._elements(), lambda x, data: self._replace(data)),
            "_shape": shape,
            "shape": property(lambda x: Size(shape)),
            "ndim": len(shape),
            "dtype": property(lambda x: piece.dtype),
            "_place": property(lambda x: piece._place),
            "grad": property(lambda x: None if "main_grad" in vars(x) else piece.grad, set_grad),
            "main_grad": property(main_grad, set_grad),
            "clear_gradient": lambda x, set_to_zero=True: clear_gradient(piece, set_to_zero),
            "__new__": lambda _, *args, **kwargs: base(*args, **kwargs),  # a copy is ordinary
        }
        return type(base.__name__, (base,), {**members, "__module__": base.__module__})

    # Arrays whose last axes are the parameter's or the piece's.

    def cut(self, whole: Array) -> Array:
        own: list[Any] = [slice(None)] * len(self.shape)
        if self.axis is not None:
            own[self.axis] = slice(self.offset[self.axis], self.offset[self.axis] + self._rows)
        return np.array(whole[..., *own], order="C")

    def _padded(self, array: Array, rows: int) -> Array:
        """A copy with the cut axis first, and that long."""
        assert self.axis is not None
        array = np.moveaxis(array, self.axis - len(self.shape), 0)
        padded = np.zeros((rows, *array.shape[1:]), array.dtype)
        padded[: len(array)] = array
        return padded

    def _unpadded(self, array: Array, rows: int) -> Array:
        assert self.axis is not None
        return np.ascontiguousarray(np.moveaxis(array[:rows], 0, self.axis - len(self.shape)))

    def joined(self, own: Array) -> Array:
        if self.axis is None:
            return own.copy()
        own = self._padded(own, self._rows)
        rows = np.empty((self._rows * self.ranks.size, *own.shape[1:]), own.dtype)
        self.ranks.drain().all_gather(own, rows, self.param.name)
        return self._unpadded(rows, self.shape[self.axis])

    def _averaged(self, whole: Array) -> Array:
        if self.axis is None:
            self.ranks.drain().all_reduce(own := np.array(whole, order="C"), "avg")
        else:
            rows = self._padded(whole, self._rows * self.ranks.size)
            rows = rows.reshape(self.ranks.size, self._rows, *rows.shape[1:])
            own = self.ranks.drain().reduce_scatter(rows, "avg", self.param.name)
            own = self._unpadded(own, self.piece._shape[self.axis]).copy()
        self.replicas.drain().all_reduce(own, "avg")
        return own

    # The parameter's elements.

    def gathered(self) -> Array:
        return move(self.joined(np.asarray(move(memory_of(self.piece), CPU))), self.piece._place)

    def _elements(self) -> Array:
        if (data := vars(self.param).get("_data")) is None:
            self._replace(data := self.gathered())
            self._piece_version = self.piece.inplace_version
            self._version = self.param.inplace_version
        return data

    def _replace(self, data: Array) -> None:
        vars(self.param)["_data"], self._version, self._held[self] = data, None, None

    def holds(self, data: Any) -> bool:
        """Whether these are the elements that the pieces have."""
        is_unchanged = self._version == self.param.inplace_version
        return is_unchanged and vars(self.param).get("_data") is data

    def keep_changes(self) -> None:
        """If the program has written to the parameter, the piece takes its part."""
        if self in self._held and self._version != self.param.inplace_version:
            overwrite(self.piece, self.cut(array_of(self.param)))
            self._version = self.param.inplace_version

    def forget(self) -> None:
        """Drop the elements, which the piece may have outdated."""
        if self in self._held:
            self.param._past_writes, self.param._storage = self.param.inplace_version, None
            del vars(self.param)["_data"], self._held[self]

    # Its gradient.

    def watch(self) -> None:
        """Follow the parameter if it is trainable now, and the piece if it has been stepped."""
        if self._piece_version != self.piece.inplace_version:
            self.keep_changes()
            self.forget()
        self.piece.stop_gradient = self.param.stop_gradient
        if isinstance(leaf := edge_of(self.param), Leaf):
            hooks = leaf.after_accumulation = leaf.after_accumulation or {}
            hooks[HOOK] = self._take_gradient

    def _take_gradient(self) -> None:
        leaf, own, total = self.param._edge, vars(self.param), self.piece._edge
        assert leaf is not None
        grad, leaf.grad = own.get("main_grad") if leaf.grad is None else leaf.grad, None
        if grad is None:
            return
        whole = array_of(grad)
        if "main_grad" in own:
            own["main_grad"], whole = None, whole.astype(np.float32, copy=False)
        part = wrap(move(self._averaged(whole), self.piece._place))
        with scoped(grad_enabled=False, autocast=None):
            total.grad = part if total.grad is None else total.grad + part
