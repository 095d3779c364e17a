"""The sum of an elementwise op's results, in one loop that never stores them."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.tape import pullback
from oarlock.core.dtypes import widened
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.primitive import Primitive, saves
from oarlock.ops.math.reductions import reduced_shape, sum_op


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return result if type(result) is tuple else (result,)


class FusedSum(Primitive):
    """``fused_sum_op(*tensors, of=op, axes=axes)`` gives a tuple of sums, with the axes kept."""

    never_fails = True

    def infer(self, *xs: Spec, of: Elementwise, axes: tuple[int, ...]) -> tuple[Spec, ...]:
        return tuple(
            Spec(reduced_shape(term.shape, axes, keepdim=True), widened(term.dtype))
            for term in _as_tuple(of.infer(*xs))
        )

    def kernel(self, *xs: Array, of: Elementwise, axes: tuple[int, ...]) -> tuple[Any, ...]:
        return tuple(
            np.sum(term, axes, np.float64, keepdims=True) for term in _as_tuple(of.run(xs, {}))
        )

    @saves("xs")
    def vjp(
        self, grads: Any, out: Spec, *xs: Tensor, of: Elementwise, axes: tuple[int, ...]
    ) -> Any:
        def unfused(*tensors: Tensor) -> tuple[Tensor, ...]:
            terms = [ops.cast(term, widened(term.dtype)) for term in _as_tuple(of(*tensors))]
            return tuple(sum_op(term, axes=axes, keepdim=True) for term in terms)

        return pullback(unfused, xs, [x._edge is not None for x in xs], grads)


fused_sum_op = FusedSum()
