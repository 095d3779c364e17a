"""Finding ``softmax(scale * q @ k.T + biases) @ v`` written out, and running it as one kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.compiler.passes.affine import is_affine
from oarlock.compiler.passes.constant_folding import is_constant
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.core import dtypes
from oarlock.core.state import state
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import Dim, Number, same_shape
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.arithmetic import add_op, divide_op, multiply_op
from oarlock.ops.nn.attention import attention_op, plain_attention_op
from oarlock.ops.nn.softmax import softmax_op
from oarlock.ops.shape.broadcast import broadcast_op
from oarlock.ops.shape.reshape import reshape_op
from oarlock.ops.shape.transpose import transpose_op

MAX_STEPS = 6  # between the product and the softmax


class Scores(NamedTuple):
    """A product of queries and keys, perhaps scaled, and the biases that are then added."""

    product: Node
    scaling: Node | None
    biases: list[tuple[Value, Any]]  # each with the shape that the scores have when it is added
    is_regrouped: bool = False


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
    if any(isinstance(v, Dim | Number) for v in others):
        return node.op in (multiply_op, divide_op)
    return not _at(node, 0.0)


def _at(scaling: Node, level: float) -> float:
    operands = [v.constant if type(v) is Value else v for v in scaling.inputs[1:]]
    return scaling.op.run([np.array(level, np.float32), *operands], scaling.attrs).item()


def _scores(x: Any, new: Rewriter, steps: int = MAX_STEPS) -> Scores | None:
    scaling = new.makers.get(x) if _is_scaling(new.makers.get(x), new) else None
    if product := new.maker(scaling.inputs[0] if scaling else x, matmul_op, only_use=True):
        return Scores(product, scaling, [])
    if not steps or (node := new.maker(x, add_op, reshape_op, only_use=True)) is None:
        return None
    if node.op is reshape_op:  # windows are set apart from the batch, for a mask of their own
        (inner,) = node.inputs
        is_kept = min(x.ndim, inner.ndim) > 2 and same_shape(x.shape[-2:], inner.shape[-2:])
        found = _scores(inner, new, steps - 1) if is_kept else None
        return found and found._replace(is_regrouped=True)
    for inner, bias in (node.inputs, node.inputs[::-1]):
        is_plain = all(type(v) is Value and v.dtype is dtypes.float32 for v in (inner, bias))
        if is_plain and _may_be_alike(inner, x) and (found := _scores(inner, new, steps - 1)):
            return found._replace(biases=[*found.biases, (bias, inner.shape)])
    return None


def _may_be_alike(x: Value, y: Value) -> bool:
    """A free size counts as equal to another. The op itself still broadcasts if it is not."""
    is_free = (isinstance(m, Dim) or same_shape([m], [n]) for m, n in zip(x.shape, y.shape))
    return x.ndim == y.ndim and all(is_free)


def _as_bias(bias: Value, seen: Any, shape: Any | None, new: Rewriter) -> Value:
    """For scores of that `shape`, a bias that was added to them as `seen`. None is the same."""
    own = (1,) * (len(seen) - bias.ndim) + tuple(bias.shape)
    if shape is not None and not same_shape(seen, shape):
        kept = 3 if len(seen) > 3 and same_shape(seen[-3:], shape[-3:]) else 2
        bias = new.emit(broadcast_op, bias, shape=(*seen[:-kept], *own[-kept:]))
        own = (*shape[:-kept], *own[-kept:])
    return bias if same_shape(bias.shape, own) else new.emit(reshape_op, bias, shape=own)


def _fuse(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if node.op is not matmul_op or any(node.attrs.values()):
        return None
    weights, v = node.inputs
    softmax = new.maker(weights, softmax_op, only_use=True)
    if not softmax or softmax.attrs["axis"] != 3 or not weights.ndim == v.ndim == 4:
        return None
    if v.dtype is not dtypes.float32 or (found := _scores(softmax.inputs[0], new)) is None:
        return None
    product, scaling, biases, is_regrouped = found
    (q, k), shape = product.inputs, product.outputs[0].shape
    if not all(x.ndim == 4 and same_shape(x.shape[:2], v.shape[:2]) for x in (q, k)):
        return None
    is_plain = state.place.device.has_kernel(plain_attention_op)
    if product.attrs.get("transpose_x") or (biases and not is_plain):
        return None
    if is_regrouped and not same_shape(shape, weights.shape):
        return None
    scale, before = 1.0, new.makers.get(q)
    scales_queries = before and _is_scaling(before, new) and before.inputs[0].ndim == q.ndim
    for step in (scaling, before if scales_queries else None):
        if step and not any(isinstance(x, Dim | Number) for x in step.inputs):
            scale, q = scale * _at(step, 1.0), q if step is scaling else step.inputs[0]
    if scaling and any(isinstance(x, Dim | Number) for x in scaling.inputs):
        q = new.emit(scaling.op, q, *scaling.inputs[1:], **scaling.attrs)
    if not product.attrs.get("transpose_y"):
        k = new.emit(transpose_op, k, perm=(0, 1, 3, 2))
    if not is_plain:
        return [new.emit(attention_op, q, k, v, scale=scale, causal_from=None)]
    added = [_as_bias(bias, seen, shape if is_regrouped else None, new) for bias, seen in biases]
    return [new.emit(plain_attention_op, q, k, v, *added, scale=scale)]


def fuse_attention(graph: Graph) -> Graph:
    return rewrite(graph, _fuse)
