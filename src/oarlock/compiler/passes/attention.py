"""Finding ``softmax(scale * q @ k.T) @ v`` written out, and running it as one kernel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.compiler.passes.constant_folding import is_constant
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.compiler.passes.scales import is_affine
from oarlock.core import dtypes
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import Dim, same_shape
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.arithmetic import divide_op, multiply_op
from oarlock.ops.nn.attention import attention_op
from oarlock.ops.nn.softmax import softmax_op
from oarlock.ops.shape.transpose import transpose_op


def _is_scaling(node: Node | None, new: Rewriter) -> bool:
    """Whether the node only multiplies its first operand by a number."""
    if node is None or not isinstance(node.op, Elementwise) or new.uses[node.outputs[0]] > 1:
        return False
    x, *others = node.inputs
    if type(x) is not Value or x.dtype is not dtypes.float32:
        return False
    if any(type(v) is Value and not (is_constant(v) and v.size == 1) for v in others):
        return False
    if not is_affine(node.op.variant(node.inputs, node.attrs).expression, 0):
        return False
    if any(isinstance(v, Dim) for v in others):
        return node.op in (multiply_op, divide_op)
    operands = [v.constant if type(v) is Value else v for v in others]
    return not node.op.run([np.zeros((), np.float32), *operands], node.attrs).any()


def _fuse(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if node.op is not matmul_op or any(node.attrs.values()):
        return None
    weights, v = node.inputs
    softmax = new.maker(weights, softmax_op, only_use=True)
    if not softmax or softmax.attrs["axis"] != 3 or not weights.ndim == v.ndim == 4:
        return None
    (scores,) = softmax.inputs
    scaling = new.makers.get(scores) if _is_scaling(new.makers.get(scores), new) else None
    product = new.maker(scaling.inputs[0] if scaling else scores, matmul_op, only_use=True)
    if not product or product.attrs.get("transpose_x") or v.dtype is not dtypes.float32:
        return None
    q, k = product.inputs
    if not all(x.ndim == 4 and same_shape(x.shape[:2], v.shape[:2]) for x in (q, k)):
        return None
    if scaling:  # the factor may be known only at run time
        q = new.emit(scaling.op, q, *scaling.inputs[1:], **scaling.attrs)
    if not product.attrs.get("transpose_y"):
        k = new.emit(transpose_op, k, perm=(0, 1, 3, 2))
    return [new.emit(attention_op, q, k, v, scale=1.0, causal_from=None)]


def fuse_attention(graph: Graph) -> Graph:
    """Masked attention is left alone: the kernel gives 0 for a wholly masked row, and this NaN."""
    return rewrite(graph, _fuse)
