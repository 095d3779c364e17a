"""Turning the products and convolutions of a quantised model into those of whole numbers.

A model rounds a layer's input to levels, and has levels for its weight. Paddle's formats scale both
back before the layer, or its result after it. Either way the sums can be exact integers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.compiler.passes.affine import affine_of, varying_operand
from oarlock.compiler.passes.constant_folding import fold_constant, is_constant
from oarlock.compiler.passes.dce import prune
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
from oarlock.ops.nn.convolution import conv_op
from oarlock.ops.nn.linear import linear_op
from oarlock.ops.quantization.levels import dequantize_op, levels_op, straight_through_op

MAX_DEPTH = (2**31 - 1) // (255 * 128)  # a longer sum could overflow, so it stays in floats
UNSIGNED = 128  # what is added to the input's levels where four are multiplied together
MAX_PAIR = 128  # the sizes of two neighbouring levels of such a weight, so that 255 times it fits
MIN_INPUTS = 8  # channels. Fewer fill no vector, and the kernels for floats are faster.


def _excess(levels: Array, panels: Array) -> Array:
    """In each output's sum."""
    return levels.reshape(len(levels), -1).sum(1, np.float64) * UNSIGNED * (panels.shape[4] == 4)


class IntegerProduct(Primitive):
    """``product(rounded(x * factors + offsets), levels) * scales + bias``, all by channel.

    The levels are a weight of that `shape`, as [panels, taps, runs of inputs, columns, run].
    With runs of four, the bias makes up for `UNSIGNED`.
    """

    never_fails = True

    def __init__(self, name: str, is_conv: bool) -> None:
        super().__init__(name)
        self.is_conv = is_conv

    def infer(self, x: Spec, *constants: Spec, shape: Any, limits: Any, **attrs: Any) -> Spec:
        attrs.pop("to_even")
        if self.is_conv:
            return conv_op.infer(x, Spec(shape, x.dtype), **attrs)
        return matmul_op.infer(x, Spec(shape, x.dtype), transpose_y=True)

    def kernel(
        self, x: Array, panels: Array, *vectors: Array, shape: Any, limits: Any, **attrs: Any
    ) -> Array:
        spread = (-1, *[1] * (x.ndim - 2) * self.is_conv)
        factors, offsets, scales, bias = (v.reshape(spread).astype(np.float64) for v in vectors)
        x = (x * factors + offsets).astype(np.float32).clip(*limits)
        x = x.astype(np.float64)
        x = np.rint(x) if attrs.pop("to_even") else np.trunc(x + np.copysign(0.5, x))
        _, taps, runs, _, run = panels.shape
        rows = panels.transpose(0, 3, 2, 4, 1).reshape(-1, runs * run, taps)
        weight = rows[: shape[0], : shape[1]].reshape(shape).astype(np.float64)
        sums = conv_op.kernel(x, weight, **attrs) if self.is_conv else x @ weight.T
        return (sums + _excess(weight, panels).reshape(spread)) * scales + bias


integer_conv_op = IntegerProduct("int8_conv", is_conv=True)
integer_matmul_op = IntegerProduct("int8_matmul", is_conv=False)


def pays(shape: Sequence[int], **attrs: Any) -> bool:
    """For a weight of [outputs, inputs, ...]. Winograd's method in floats needs fewer products."""
    is_dense = all(n == 1 for name in ("stride", "dilation") for n in attrs.get(name, ()))
    if attrs.get("groups", 1) != 1 or len(shape) > 4 or (is_dense and tuple(shape[2:]) == (3, 3)):
        return False
    return shape[1] >= MIN_INPUTS and math.prod(shape[1:]) <= MAX_DEPTH


class Rounding(NamedTuple):
    source: Value
    factors: Any
    offsets: Any
    limits: tuple[float, float]
    to_even: bool


def _number(x: Any) -> Any:
    array = np.asarray(x.constant if type(x) is Value else x) if is_constant(x) else None
    return None if array is None or array.size != 1 else np.float32(array.item())


def _rounding(levels: Value, new: Rewriter, is_image: bool) -> Rounding | None:
    if not (node := new.maker(levels, levels_op)) or node.inputs[0].dtype is not dtypes.float32:
        return None
    x, (scale, top), to_even = node.inputs[0], map(_number, node.inputs[1:]), node.attrs["to_even"]
    if scale is None or top is None or top > 127 or not 1e-30 < scale < math.inf:
        return None
    factors, offsets = np.array(top * (1 / scale), np.float64), np.zeros(())
    while is_image and (step := affine_of(new.makers.get(x))):
        x, factors, offsets = step.source, factors * step.scale, offsets + factors * step.shift
    return Rounding(x, factors, offsets, (float(-top - to_even), float(top)), to_even)


def _scaled(x: Value, new: Rewriter) -> tuple[Value, Any]:
    """`x` as levels, and the constant step between them."""
    node = new.maker(x, dequantize_op)
    if node is None or node.inputs[1].constant is None:
        return x, np.ones(())
    return node.inputs[0], node.inputs[1].constant.astype(np.float64)


def _weight(x: Value, new: Rewriter, flips: bool) -> tuple[Array, Array] | None:
    """Levels of [outputs, inputs, ...], and a step for each output."""
    levels, step = _scaled(x, new)
    if (array := levels.constant) is None or not array.size or array.shape != tuple(x.shape):
        return None
    if not float(array.flat[0]).is_integer() or (array != np.clip(np.rint(array), -128, 127)).any():
        return None
    steps = np.broadcast_to(step, array.shape)
    array, steps = (array.T, steps.T) if flips else (array, steps)
    if any(stride and size > 1 for stride, size in zip(steps.strides[1:], steps.shape[1:])):
        return None
    return array, steps[np.s_[:,] + (0,) * (array.ndim - 1)]


def _vector(new: Rewriter, values: Any, size: int) -> Value:
    return new.constant(np.broadcast_to(values, size).astype(np.float32))


def _product(node: Node, new: Rewriter) -> Sequence[Value] | None:
    (x, weight, *bias), is_conv = node.inputs, node.op is conv_op
    if node.outputs[0].dtype is not dtypes.float32 or not all(map(is_constant, bias)):
        return None
    if not is_conv and (node.attrs.get("transpose_x") or weight.ndim != 2 or x.ndim < 2):
        return None
    (levels, step), attrs = _scaled(x, new), node.attrs if is_conv else {}
    if step.size != 1 or not (rounding := _rounding(levels, new, is_conv)):
        return None
    found = _weight(weight, new, flips=not (is_conv or node.attrs.get("transpose_y")))
    if found is None or not pays(shape := found[0].shape, **attrs):
        return None
    if not all(same_shape(b.shape, shape[:1]) for b in bias):
        return None
    source, factors, offsets, limits, to_even = rounding
    vectors = [_vector(new, each, shape[1]) for each in (factors, offsets)]
    scales, packed = found[1] * step.item(), CPU.device.integer_panels(found[0])
    shift = (bias[0].constant if bias else 0) - _excess(found[0], packed) * scales
    vectors += [_vector(new, each, shape[0]) for each in (scales, shift)]
    panels = new.constant(packed)
    op, options = integer_conv_op if is_conv else integer_matmul_op, {"to_even": to_even, **attrs}
    return [new.emit(op, source, panels, *vectors, shape=shape, limits=limits, **options)]


def _fold_after(node: Node, new: Rewriter) -> Sequence[Value] | None:
    """Batch norm, a bias, or the scales of Paddle's older format."""
    conv = new.maker(varying_operand(node), integer_conv_op, only_use=True)
    if conv is None or (step := affine_of(node)) is None:
        return None
    *kept, scales, bias = conv.inputs
    folded = scales.constant * step.scale, bias.constant * step.scale + step.shift
    vectors = [_vector(new, each, len(each)) for each in folded]
    return [new.emit(integer_conv_op, *kept, *vectors, **conv.attrs)]


def _use_integers(node: Node, new: Rewriter) -> Sequence[Value] | None:
    if node.op is straight_through_op:
        return node.inputs[:1]
    if node.op in (conv_op, matmul_op, linear_op):
        return _product(node, new)
    if node.op is not dequantize_op and (folded := fold_constant(node, new)):
        return folded
    return _fold_after(node, new)


def use_integers(graph: Graph) -> Graph:
    """`fold_constants` has left weights as levels. Those that stay floats are scaled here."""
    if not any(node.op is dequantize_op for node in graph.nodes):
        return graph
    if state.place is CPU and CPU.device.has_kernel(integer_conv_op):
        graph = prune(rewrite(graph, _use_integers))
    return rewrite(graph, fold_constant)
