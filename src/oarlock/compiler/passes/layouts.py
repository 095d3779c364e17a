"""Laying an image out channels-last once, if several kernels would each do so.

Image kernels and elementwise loops keep that layout by themselves. See Note [Hidden layouts].
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from oarlock.compiler.passes.integers import integer_conv_op
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core import dtypes
from oarlock.core.dispatch import Op
from oarlock.core.places import CPU
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.define.views import relayout
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op, conv_weight_grad_op
from oarlock.ops.nn.pooling import max_pool_grad_op, max_pool_op

# How many leading operands of each op are images.
IMAGES: dict[Op, int] = {
    conv_op: 1,
    integer_conv_op: 1,
    conv_transpose_op: 1,
    conv_weight_grad_op: 2,
    max_pool_op: 1,
    max_pool_grad_op: 2,
}


class ChannelsLast(Primitive):
    def infer(self, x: Spec) -> Spec:
        return x

    def reference(self, specs: Sequence[Spec], attrs: dict[str, Any], result: Any) -> Any:
        def convert(x: Array) -> Array:
            image = x.transpose(0, 2, 3, 1)
            return x if image.flags.c_contiguous else relayout(image).transpose(0, 3, 1, 2)

        return convert


channels_last_op = ChannelsLast()


def _images(node: Node) -> list[Value]:
    given = node.inputs[: IMAGES.get(node.op, 0)]
    return [x for x in given if x.ndim == 4 and x.dtype is dtypes.float32]


def choose_layouts(graph: Graph) -> Graph:
    if state.place is not CPU or not CPU.device.has_kernel(conv_op):
        return graph
    readers = Counter(x for node in graph.nodes for x in _images(node))
    laid_out: dict[Value, Value] = {}

    def choose(node: Node, new: Rewriter) -> None:
        images = _images(node)
        for x in images:
            if readers[x] > 1 and x not in laid_out:
                laid_out[x] = new.emit(channels_last_op, x)
        if images or isinstance(node.op, Elementwise):
            inputs = [laid_out.get(x, x) if type(x) is Value else x for x in node.inputs]
            first = node.inputs[0]
            if node.op is not conv_weight_grad_op and (
                images or (type(first) is Value and first in laid_out)
            ):
                laid_out.update(zip(node.outputs, node.outputs))
            new.current = Node(
                node.op, tuple(inputs), node.attrs, node.outputs, node.origin, node.body
            )

    return rewrite(graph, choose)
