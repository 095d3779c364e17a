"""Laying an image out channels-last once, if several kernels would each do so.

Image kernels and elementwise loops keep that layout by themselves. See Note [Hidden layouts].
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core import backend, dtypes
from oarlock.core.places import CPU
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.define.views import relayout

# How many leading operands of each op are images.
IMAGES = {"conv": 1, "conv_transpose": 1, "conv_weight_grad": 2, "max_pool": 1, "max_pool_grad": 2}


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
    given = node.inputs[: IMAGES.get(node.op.name, 0)]
    return [x for x in given if x.ndim == 4 and x.dtype is dtypes.float32]


def choose_layouts(graph: Graph) -> Graph:
    if state.place is not CPU or not backend.cpu().has_kernel("conv"):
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
            if node.op.name != "conv_weight_grad" and (
                images or (type(first) is Value and first in laid_out)
            ):
                laid_out.update(zip(node.outputs, node.outputs))
            new.current = Node(
                node.op, tuple(inputs), node.attrs, node.outputs, node.origin, node.body
            )

    return rewrite(graph, choose)
