"""Collectives as ops with gradients, for layers whose work is spread over ranks.

A tensor is either the same on all ranks, and then so is its gradient, or each rank's own. These ops
convert between the two, so they come in pairs in which each is the other's gradient.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.collectives.communicator import Communicator
from oarlock.ops.define import Array, Primitive, Spec, Tensor, saves, violated


class AllReduce(Primitive):
    """The ranks' own tensors, reduced. The gradient is that of a sum."""

    has_effect = True  # the other ranks wait for it, so no pass may fold or drop it

    def infer(self, x: Spec, *, ranks: Communicator, how: str = "sum") -> Spec:
        return Spec(x.shape, x.dtype)

    def kernel(self, x: Array, *, ranks: Communicator, how: str = "sum") -> Array:
        ranks.drain().all_reduce(result := np.array(x, order="C"), how)
        return result

    @saves()
    def vjp(
        self, grad: Tensor, out: Spec, x: Spec, *, ranks: Communicator, how: str = "sum"
    ) -> Any:
        return fan_out_op(grad, ranks=ranks)


class FanOut(Primitive):
    """A common tensor, for each rank to use in its own way."""

    def infer(self, x: Spec, *, ranks: Communicator) -> Spec:
        return Spec(x.shape, x.dtype)

    def kernel(self, x: Array, *, ranks: Communicator) -> Array:
        return x

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, ranks: Communicator) -> Any:
        return all_reduce_op(grad, ranks=ranks)


def _resized(x: Spec, axis: int, size: Any) -> Spec:
    return Spec((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)


class AllGather(Primitive):
    """The ranks' own tensors, joined along an axis. If `summed`, each uses that in its own way."""

    has_effect = True

    def infer(self, x: Spec, *, ranks: Communicator, axis: int, summed: bool = False) -> Spec:
        return _resized(x, axis, x.shape[axis] * ranks.size)

    def kernel(self, x: Array, *, ranks: Communicator, axis: int, summed: bool = False) -> Array:
        rows = np.empty((ranks.size, *x.shape), x.dtype)
        ranks.drain().all_gather(np.asarray(x, order="C"), rows)
        return np.concatenate(rows, axis)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, summed: bool = False, **attrs: Any) -> Any:
        return (reduce_scatter_op if summed else own_part_op)(grad, **attrs)


class OwnPart(Primitive):
    """This rank's part of a common tensor."""

    def infer(self, x: Spec, *, ranks: Communicator, axis: int) -> Spec:
        if violated(x.shape[axis] % ranks.size != 0):
            raise ValueError(
                f"axis {axis} of shape {list(x.shape)} does not divide among {ranks.size} ranks."
            )
        return _resized(x, axis, x.shape[axis] // ranks.size)

    def kernel(self, x: Array, *, ranks: Communicator, axis: int) -> Array:
        return np.split(x, ranks.size, axis)[ranks.rank]

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, ranks: Communicator, axis: int) -> Any:
        return all_gather_op(grad, ranks=ranks, axis=axis)


class ReduceScatter(OwnPart):
    """This rank's part of the sum of the ranks' own tensors."""

    has_effect = True

    def kernel(self, x: Array, *, ranks: Communicator, axis: int) -> Array:
        return ranks.drain().reduce_scatter(np.array(np.split(x, ranks.size, axis)), "sum").copy()


all_reduce_op, fan_out_op = AllReduce(), FanOut()
all_gather_op, own_part_op, reduce_scatter_op = AllGather(), OwnPart(), ReduceScatter()
