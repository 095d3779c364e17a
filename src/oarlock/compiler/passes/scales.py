"""Folding batch norm, biases and scales into the constant weights of the convolution before."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.compiler.passes.constant_folding import is_constant
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core import dtypes
from oarlock.core.dispatch import kernel_context
from oarlock.ir.expression import Expression
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import same_shape
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.nn.convolution import conv_op


def is_affine(expression: Expression, position: int) -> bool:
    """Whether the result is ``a * x + b`` in the input at that position."""
    degrees: list[int] = []
    for term in expression.terms:
        own = [degrees[arg] for arg in term.args]
        if term.name == "input":
            degrees.append(int(term.detail == position))
        elif term.name in ("add", "subtract", "neg"):
            degrees.append(max(own))
        elif term.name == "multiply" or (term.name == "divide" and not own[1]):
            degrees.append(sum(own))
        else:
            degrees.append(2 * any(own))
    return [degrees[output] for output in expression.outputs] == [1]


def _fold(node: Node, new: Rewriter) -> Sequence[Value] | None:
    varying = [at for at, x in enumerate(node.inputs) if not is_constant(x)]
    if not isinstance(node.op, Elementwise) or len(varying) != 1:
        return None
    x, y = node.inputs[varying[0]], node.outputs[0]
    conv = new.maker(x, conv_op, only_use=True)
    if conv is None or not all(map(is_constant, conv.inputs[1:])):
        return None
    if not (x.dtype is y.dtype is dtypes.float32 and same_shape(x.shape, y.shape)):
        return None
    shapes = [v.shape for v in node.inputs if type(v) is Value and v is not x]
    per_channel = (1, x.shape[1], *[1] * (x.ndim - 2))
    if np.broadcast_shapes(per_channel, *shapes) != per_channel:
        return None
    if not is_affine(node.op.variant(node.inputs, node.attrs).expression, varying[0]):
        return None

    def at(level: float) -> np.ndarray:
        operands = [v.constant if type(v) is Value else v for v in node.inputs]
        operands[varying[0]] = np.full(per_channel, level, np.float64)
        return node.op.run(operands, node.attrs).astype(np.float64).reshape(-1)

    def folded() -> list[np.ndarray]:
        weight, *bias = [v.constant for v in conv.inputs[1:]]
        scale = at(1.0) - (shift := at(0.0))
        weight = weight * scale.astype(np.float32).reshape(-1, *[1] * (x.ndim - 1))
        return [weight, (shift + scale * bias[0] if bias else shift).astype(np.float32)]

    parameters = kernel_context.copy().run(folded)
    if not all(np.isfinite(array).all() for array in parameters):
        return None
    return [new.emit(conv_op, conv.inputs[0], *map(new.constant, parameters), **conv.attrs)]


def fold_scales(graph: Graph) -> Graph:
    return rewrite(graph, _fold)
