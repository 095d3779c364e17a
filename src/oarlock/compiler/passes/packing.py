"""Replacing constant weights by the layout that the processor's kernels read: their only copy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.compiler.passes.constant_folding import is_constant
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core import dtypes
from oarlock.core.places import CPU
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import same_shape
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.arithmetic import add_op
from oarlock.ops.nn.convolution import conv_op
from oarlock.ops.nn.linear import linear_op

MIN_SIZE = 4096  # a smaller weight may stay beside its packed form


def unpacked(panels: Array, shape: Sequence[int]) -> Array:
    """A weight of [outputs, inputs, ...], from [groups, panels, taps, inputs, columns]."""
    groups, _, taps, inputs, _ = panels.shape
    rows = panels.transpose(0, 1, 4, 3, 2).reshape(groups, -1, inputs, taps)
    return rows[:, : shape[0] // groups].reshape(shape)


class PackedConv(Primitive):
    """`conv_op` by the weight of that `shape` whose panels these are."""

    never_fails = True

    def infer(self, x: Spec, panels: Spec, *bias: Spec, shape: Any, **attrs: Any) -> Spec:
        return conv_op.infer(x, Spec(shape, panels.dtype), *bias, **attrs)

    def kernel(self, x: Array, panels: Array, *bias: Array, shape: Any, **attrs: Any) -> Array:
        return conv_op.kernel(x, unpacked(panels, shape), *bias, **attrs)


class PackedMatmul(Primitive):
    """``x @ weight + bias``, for the weight of that many `outputs` whose panels these are."""

    never_fails = True

    def infer(self, x: Spec, panels: Spec, *bias: Spec, outputs: int) -> Spec:
        return matmul_op.infer(x, Spec((panels.shape[3], outputs), panels.dtype))

    def kernel(self, x: Array, panels: Array, *bias: Array, outputs: int) -> Array:
        return sum(bias, x @ unpacked(panels, (outputs, panels.shape[3])).T)


packed_conv_op, packed_matmul_op = PackedConv("conv"), PackedMatmul("matmul")


def _is_weight(x: Any) -> bool:
    return type(x) is Value and is_constant(x) and x.dtype is dtypes.float32


def _is_bias(x: Any, y: Value) -> bool:
    is_row = _is_weight(x) and 0 < x.ndim <= y.ndim and math.prod(x.shape[:-1]) == 1
    return is_row and x.shape[-1] == y.shape[-1]


def pack_weights(graph: Graph) -> Graph:
    if state.place is not CPU or not CPU.device.has_kernel(packed_conv_op):
        return graph
    made: dict[Any, Value | None] = {}  # layers may share a weight

    def panels(node: Node, new: Rewriter, weight: Any) -> Value | None:
        is_plain = node.outputs[0].dtype is dtypes.float32 and _is_weight(node.inputs[1])
        if not is_plain or node.inputs[1].size < MIN_SIZE:
            return None
        if (key := (node.op, node.inputs[1], repr(node.attrs))) not in made:
            found = CPU.device.packed(weight(node.inputs[1].constant), **node.attrs)
            made[key] = None if found is None else new.constant(found)
        return made[key]

    def pack(node: Node, new: Rewriter) -> Sequence[Value] | None:
        if node.op is conv_op and node.inputs[0].ndim in (3, 4):
            x, weight, *bias = node.inputs
            if own := panels(node, new, lambda array: array):
                return [new.emit(packed_conv_op, x, own, *bias, shape=weight.shape, **node.attrs)]
        elif node.op in (matmul_op, linear_op) and not node.attrs.get("transpose_x"):
            (x, weight, *bias), (y,) = node.inputs, node.outputs
            are_rows = all(same_shape(b.shape, y.shape[-1:]) for b in bias)
            if weight.ndim != 2 or x.ndim < 2 or not are_rows:
                return None
            flips = not node.attrs.get("transpose_y")
            if own := panels(node, new, lambda array: array.T if flips else array):
                return [new.emit(packed_matmul_op, x, own, *bias, outputs=y.shape[-1])]
        elif node.op is add_op:
            for y, shift in (node.inputs, node.inputs[::-1]):
                product = new.maker(y, packed_matmul_op, only_use=True)
                if product and len(product.inputs) == 2 and _is_bias(shift, y):
                    row = new.constant(shift.constant.reshape(-1))
                    return [new.emit(packed_matmul_op, *product.inputs, row, **product.attrs)]
        return None

    return rewrite(graph, pack)
