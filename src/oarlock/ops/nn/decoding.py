"""Tracing back the sequences of a beam search."""

from __future__ import annotations

import numpy as np

from oarlock.core.arrays import module_of
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Array, Primitive, Spec, Tensor, check_index_dtype, native, public


class GatherTree(Primitive):
    def infer(self, ids: Spec, parents: Spec) -> Spec:
        check_index_dtype(parents)
        if ids.ndim != 3 or shapes_differ(ids.shape, parents.shape):
            raise ValueError(
                f"ids and parents must both be [time, batch, beams], got {list(ids.shape)} and "
                f"{list(parents.shape)}."
            )
        return ids

    def kernel(self, ids: Array, parents: Array) -> Array:
        xp = module_of(ids)
        beams = ids.shape[2]
        if (bad := parents[(parents < 0) | (parents >= beams)]).size:
            raise ValueError(f"parents must be from 0 to {beams - 1}, got {bad[0]}.")
        result, beam = xp.empty(ids.shape, ids.dtype), xp.arange(beams)[None]
        for t in reversed(range(len(ids))):
            result[t] = np.take_along_axis(ids[t], beam, 1)
            beam = np.take_along_axis(parents[t], beam, 1)
        return result


gather_tree_op = GatherTree()


@public()
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """Return each final beam's tokens, by following `parents` back through [time, batch, beams]."""
    return gather_tree_op(ids, parents)


# Paddle's op types.


@native()
def gather_tree_native(ids: Tensor, parents: Tensor) -> Tensor:
    return gather_tree(ids, parents)
