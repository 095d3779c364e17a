"""Folding batch norm, biases, scales and parallel branches into a convolution's weights."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.compiler.passes.affine import affine_of, varying_operand
from oarlock.compiler.passes.branches import merge_branches
from oarlock.compiler.passes.filters import Filter
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core.dispatch import kernel_context
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import surely
from oarlock.ops.math.arithmetic import add_op
from oarlock.ops.nn.convolution import conv_op

# Folding a shift before the weights makes large products cancel. This bounds what that rounds away.
MAX_SHIFT = 8


def _fold_after(node: Node, new: Rewriter) -> Sequence[Value] | None:
    conv = Filter.making(varying_operand(node), new)
    if conv is None or (step := affine_of(node)) is None:
        return None
    weight, factor = conv.weight, step.scale.astype(np.float32)
    if (factor != 1).any():
        weight = weight * factor.reshape(-1, *[1] * (weight.ndim - 1))
    y = conv._replace(weight=weight, bias=conv.bias * step.scale + step.shift).emit(new)
    return None if y is None else [y]


def _fold_before(node: Node, new: Rewriter) -> Sequence[Value] | None:
    x = node.inputs[0]
    step = affine_of(new.makers.get(x)) if new.uses[x] == 1 else None
    if step is None or (conv := Filter.of(*node.inputs, **node.attrs)) is None:
        return None
    is_unpadded = all(surely(n == 0) for pair in conv.attrs["padding"] for n in pair)
    if step.shift.any() and not (is_unpadded and abs(step.shift).max() <= MAX_SHIFT):
        return None  # the padding would have to be shifted too
    groups, (outputs, inputs, *_) = conv.attrs["groups"], conv.weight.shape
    grouped = conv.weight.reshape(groups, outputs // groups, inputs, -1)
    scale, shift = (v.reshape(groups, 1, inputs) for v in (step.scale, step.shift))
    weight = (grouped * scale.astype(np.float32)[..., None]).reshape(conv.weight.shape)
    bias = conv.bias + np.einsum("goit,gi->go", grouped, shift[:, 0]).reshape(-1)
    y = Filter(step.source, weight, bias, conv.attrs).emit(new)
    if y is None:
        return None
    return _fold_before(new.makers[y], new) or [y]


def _fold(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if node.op is conv_op:
        return _fold_before(node, new)
    return _fold_after(node, new) or (merge_branches(node, new) if node.op is add_op else None)


def fold_scales(graph: Graph) -> Graph:
    return kernel_context.copy().run(rewrite, graph, _fold)
