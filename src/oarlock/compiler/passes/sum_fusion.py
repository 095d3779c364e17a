"""Fusing a loop into the sum of its result, which is then never stored."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from oarlock.compiler.passes.loop_fusion import expression_of
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dispatch import Attrs
from oarlock.core.places import CPU
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import Dim, broadcast_shapes, surely
from oarlock.ops.define.fused import Loop
from oarlock.ops.define.fused_sum import FusedSum, fused_sum_op
from oarlock.ops.math.arithmetic import divide_op
from oarlock.ops.math.reductions import mean_op, sum_op, sum_to_op
from oarlock.ops.shape.reshape import reshape_op

LARGE = 1 << 17  # elements. A smaller result stays in the cache, and two plain kernels are quicker.


class FusedSumIfLarge(FusedSum):
    """For free sizes. It chooses as this pass does for fixed ones, so the bits are the same."""

    def select(self, specs: Sequence[Spec], attrs: Attrs) -> Kernel:
        shape = broadcast_shapes(*[x.shape for x in specs])
        if math.prod(shape) >= LARGE:
            return fused_sum_op.select(specs, attrs)
        loop, terms = attrs["of"].kernels[CPU.device], Spec(shape, attrs["of"].results[0])
        add_up = sum_op.select([terms], {"axes": attrs["axes"], "keepdim": True})
        return lambda *arrays: (add_up(loop(*arrays)),)


fused_sum_if_large_op = FusedSumIfLarge()


def _summed_axes(node: Node) -> tuple[int, ...] | None:
    if node.op is not sum_to_op:
        return node.attrs["axes"]
    (x,), shape = node.inputs, node.attrs["shape"]
    pairs = list(zip(x.shape, (1,) * (x.ndim - len(shape)) + shape))
    if not all(surely(n == 1) or surely(m == n) for m, n in pairs):
        return None
    return tuple(axis for axis, (_, n) in enumerate(pairs) if surely(n == 1))


def _fuse(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if node.op not in (sum_op, sum_to_op, mean_op):
        return None
    (x,), (y,) = node.inputs, node.outputs
    maker = new.makers.get(x)
    if not maker or len(maker.outputs) > 1 or new.uses[x] > 1 or surely(x.size < LARGE):
        return None
    expression, axes = expression_of(maker), _summed_axes(node)
    if not (expression and axes and x.dtype in (dtypes.float32, dtypes.float64)):
        return None
    if any(isinstance(operand, Dim) for operand in maker.inputs):
        return None
    operands = [
        operand if type(operand) is Value else new.constant(np.array(operand, dtype.numpy))
        for operand, dtype in zip(maker.inputs, expression.inputs)
    ]
    loop = Loop(maker.op.name, dataclasses.replace(expression, numbers=(False,) * len(operands)))
    op = fused_sum_if_large_op if type(x.size) is Dim and state.place is CPU else fused_sum_op
    (total,) = new.emit(op, *operands, of=loop, axes=axes)
    if node.op is mean_op:
        total = new.emit(divide_op, total, math.prod(x.shape[axis] for axis in axes))
    return [new.emit(reshape_op, total, shape=y.shape)]


def fuse_sums(graph: Graph) -> Graph:
    return rewrite(graph, _fuse)
