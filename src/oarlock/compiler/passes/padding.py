"""Folding zeros around an image, and a crop after a convolution, into the op's own padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import same_shape, surely
from oarlock.ops.nn.activation import relu_op
from oarlock.ops.nn.convolution import conv_op
from oarlock.ops.nn.pooling import max_pool_op
from oarlock.ops.shape.broadcast import broadcast_op
from oarlock.ops.shape.reshape import reshape_op
from oarlock.ops.shape.slice import put_slice_op, slice_op

Margins = list[tuple[Any, Any]]


def _margins(index: Any, shape: Sequence[Any]) -> Margins | None:
    """What lies before and after a slice on each axis, if that is known and it has no steps."""
    if not all(type(item) is tuple and type(item[2]) is int and item[2] == 1 for item in index):
        return None
    margins = [(start, n - start - size) for (start, size, _), n in zip(index, shape)]
    if not all(type(amount) is int and amount >= 0 for pair in margins for amount in pair):
        return None
    return margins + [(0, 0)] * (len(shape) - len(index))


def _unpadded(x: Value, new: Rewriter) -> tuple[Value, Margins] | None:
    """The image of which `x` is a copy with zeros around it, and how many."""
    outer = new.maker(x, reshape_op)  # Paddle pads an image as a volume with a depth of 1
    put = new.maker(outer.inputs[0] if outer else x, put_slice_op)
    if put is None:
        return None
    spread = new.maker(put.inputs[0], broadcast_op)  # a small one has become a constant
    if (filling := (spread or put).inputs[0].constant) is None or filling.any():
        return None
    image, margins = put.inputs[1], _margins(put.attrs["index"], put.outputs[0].shape)
    if outer and margins:
        inner, volume = new.maker(image, reshape_op), put.outputs[0].shape
        if not (inner and same_shape(volume, (*x.shape[:2], 1, *x.shape[2:]))):
            return None
        image = inner.inputs[0]
        del margins[2]
    if not margins or margins[:2] != [(0, 0)] * 2 or image.ndim != x.ndim:
        return None
    padded = [n + sum(pair) for n, pair in zip(image.shape, margins)]
    return (image, margins[2:]) if same_shape(padded, x.shape) else None


def _fold_zeros(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if (found := _unpadded(node.inputs[0], new)) is None:
        return None
    image, margins = found
    padding = tuple((a + c, b + d) for (a, b), (c, d) in zip(node.attrs["padding"], margins))
    if node.op is max_pool_op:  # it ignores its own padding, so the zeros must never have won
        fits = all(surely(n < k) for pair, k in zip(padding, node.attrs["window"]) for n in pair)
        if not (fits and new.maker(image, relu_op)):
            return None
    return [new.emit(node.op, image, *node.inputs[1:], **node.attrs | {"padding": padding})]


def _fold_crop(node: Node, new: Rewriter) -> Sequence[Value] | None:
    conv = new.maker(node.inputs[0], conv_op, only_use=True)
    margins = conv and _margins(node.attrs["index"], conv.outputs[0].shape)
    if not (conv and margins) or margins[:2] != [(0, 0)] * 2 or surely(node.outputs[0].size == 0):
        return None
    axes = zip(conv.attrs["padding"], conv.attrs["stride"], margins[2:])
    padding = tuple((a - c * stride, b - d * stride) for (a, b), stride, (c, d) in axes)
    if not all(surely(n >= 0) for pair in padding for n in pair):
        return None
    return [new.emit(conv_op, *conv.inputs, **conv.attrs | {"padding": padding})]


def _fold(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if node.op in (conv_op, max_pool_op):
        return _fold_zeros(node, new)
    return _fold_crop(node, new) if node.op is slice_op else None


def fold_padding(graph: Graph) -> Graph:
    return rewrite(graph, _fold)
