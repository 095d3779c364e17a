"""Quantising a saved model to 8 bits, from samples of its inputs.

Each channel of a layer's input is shifted and scaled to fill the levels, and the weight takes the
reverse (as in SmoothQuant, Xiao et al., 2023). Then one scale serves the whole input, as Paddle's
ops need. The bias makes up for the mean of what rounding the weight changes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.compiler.passes import decompose, fold_constants, fold_padding, fold_scales, prune
from oarlock.compiler.passes.integers import pays
from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.compiler.plan import Plan
from oarlock.core import dtypes
from oarlock.core.tensor import Array, Tensor
from oarlock.formats import interpreter
from oarlock.formats.description import Model
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import surely
from oarlock.ir.tracer import current_tracer
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.nn.convolution import conv_op
from oarlock.ops.nn.linear import linear_op
from oarlock.ops.nn.normalization import frozen_norm_op
from oarlock.ops.quantization.fake import dequantize_linear_native, quantize_linear_native
from oarlock.ops.quantization.levels import levels_op

TOP = 127
MASKED = 1e4  # an output as large as this, and unchanged, is a mask that would hide the error
RANKING = 4  # samples on which each layer is tried alone
MIN_ROWS = 8  # a layer with fewer in each sample, as in squeeze-and-excite, gains nothing
MARGIN = 1.5  # on the range that the samples have shown
QUIET = 1 / 64  # the least range of a channel, beside the widest
BALANCE = 0.25  # how much of the spread between channels moves into the weight

Sample = Sequence[Array]
Progress = Callable[[str, Sequence[Any]], Iterable[Any]]


class Layer(NamedTuple):
    """A product or convolution, and what the samples have shown of each channel of its input."""

    node: Node
    low: Array
    high: Array
    mean: Array
    work: float  # its multiplications


def _weight(node: Node) -> Array | None:
    """As [outputs, inputs, ...], if this is a layer that would run on integers."""
    if node.op not in (conv_op, matmul_op, linear_op) or node.attrs.get("transpose_x"):
        return None
    x, weight, *bias = node.inputs
    if x.dtype is not dtypes.float32 or any(v.constant is None for v in (weight, *bias)):
        return None
    if node.op is conv_op:
        return weight.constant if pays(weight.shape, **node.attrs) else None
    array = weight.constant if node.attrs.get("transpose_y") else weight.constant.T
    return array if weight.ndim == 2 <= x.ndim and pays(array.shape) else None


def _channel_axis(node: Node) -> int:
    return 1 if node.op is conv_op else node.inputs[0].ndim - 1


def run(graph: Graph, samples: Iterable[Sample]) -> list[list[Array]]:
    plan = Plan(graph)
    needed = [graph.inputs.index(value) for value in plan.inputs]
    return [[y.copy() for y in plan([sample[at] for at in needed])] for sample in samples]


def folded(model: Model) -> Graph:
    """The model with batch norm, scales and parallel branches in its weights."""
    graph = prune(interpreter.trace(model))
    if any(node.op is levels_op for node in graph.nodes):
        raise ValueError(f"{model.source} is quantised already.")
    graph = fold_constants(decompose(graph, keep=lambda node: node.op is not frozen_norm_op))
    return prune(fold_scales(fold_padding(prune(graph))))


def observe(graph: Graph, samples: Iterable[Sample]) -> list[Layer]:
    nodes: list[Node] = []
    outputs: list[Value] = []
    weights = {n.outputs[0]: w for n in graph.nodes if (w := _weight(n)) is not None}
    candidates = {n.outputs[0]: n for n in graph.nodes if n.outputs and n.outputs[0] in weights}

    def watch(node: Node, new: Rewriter) -> None:
        if not (node.outputs and node.outputs[0] in candidates):
            return
        axes = [at for at in range(node.inputs[0].ndim) if at != _channel_axis(node)]

        channels = weights[node.outputs[0]].shape[1]

        def statistics(x: Tensor) -> list[Tensor]:
            rest = ops.reshape(ops.moveaxis(x, _channel_axis(node), 0), [channels, -1])
            ends = [ops.full([channels, 1], end, x.dtype) for end in (math.inf, -math.inf)]
            low, high = (ops.concat([rest, end], 1) for end in ends)  # a sample may give no rows
            found = [ops.min(low, 1), ops.max(high, 1), ops.nan_to_num(ops.mean(rest, 1))]
            y = node.outputs[0]
            rows = ops.to_tensor(math.prod([y.shape[at] for at in axes]))
            return [*found, rows, ops.to_tensor(x._shape[0])]

        nodes.append(candidates[node.outputs[0]])
        outputs.extend(new.call(statistics, node.inputs[0]))

    watched = rewrite(graph, watch)
    results = run(Graph(graph.inputs, watched.nodes, outputs), samples)
    layers = []
    for at, node in enumerate(nodes):
        low, high, mean, rows, batch = (
            np.array([own[5 * at + field] for own in results], np.float64) for field in range(5)
        )
        if not np.isfinite([low[rows > 0], high[rows > 0]]).all():
            raise ValueError("the samples lead to values that are not finite. Check their range.")
        if rows.sum() >= MIN_ROWS * max(batch.sum() if node.op is conv_op else len(rows), 1):
            work = rows.sum() * node.inputs[1].size
            layers.append(Layer(node, low.min(0), high.max(0), np.average(mean, 0, rows), work))
    return layers


def _rounded(layer: Layer, x: Tensor) -> Tensor:
    """The layer's ops in Paddle's format."""
    node, constant = layer.node, current_tracer().constant
    weight = np.asarray(_weight(node), np.float64)
    taps = weight.reshape(*weight.shape[:2], -1)
    is_padded = not all(surely(n == 0) for pair in node.attrs.get("padding", ()) for n in pair)
    centre = (layer.low + layer.high) / 2 * (not is_padded)
    reach = MARGIN * np.maximum(layer.high - centre, centre - layer.low)
    reach = np.maximum(reach, QUIET * reach.max() or 1)  # a quiet channel may wake up
    sizes = np.sqrt(np.square(taps / _peaks(taps)).mean((0, 2)))
    spread = reach ** (1 - BALANCE) / np.maximum(sizes, sizes.max() / 64 or 1) ** BALANCE
    spread *= (reach / spread).max()
    scaled = taps * spread[:, None]
    peaks = _peaks(scaled).astype(np.float32)
    levels = np.rint(scaled / peaks * TOP)
    kept = levels * peaks / TOP / spread[:, None]
    bias = taps.sum(2) @ layer.mean - kept.sum(2) @ (layer.mean - centre)
    bias += node.inputs[2].constant if len(node.inputs) > 2 else 0

    def by_channel(values: Array) -> Tensor:
        shape = -1, *[1] * (x.ndim - 1 - _channel_axis(node))
        return constant(values.astype(np.float32).reshape(shape))

    def linear(op: Any, operand: Tensor, scale: Array, axis: int) -> Tensor:
        return op(
            operand, constant(scale), constant(np.zeros_like(scale)), None, None, axis, qmax=TOP
        )[0]

    one, is_conv = np.ones(1, np.float32), node.op is conv_op
    x = x * by_channel(1 / spread)
    x = x + by_channel(-centre / spread) if centre.any() else x
    x = linear(dequantize_linear_native, linear(quantize_linear_native, x, one, -1), one, -1)
    stored = levels.reshape(weight.shape).astype(np.int8)
    stored = constant(stored if is_conv else stored.T.copy())
    own = linear(dequantize_linear_native, stored, peaks.ravel(), 0 if is_conv else 1)
    shift = constant(bias.astype(np.float32))
    return conv_op(x, own, shift, **node.attrs) if is_conv else linear_op(x, own, shift)


def _peaks(taps: Array) -> Array:
    """Of each two neighbours together, so that their levels stay within `integers.MAX_PAIR`."""
    pairs = np.add.reduceat(abs(taps), range(0, taps.shape[1], 2), 1)
    peaks = pairs.max((1, 2), keepdims=True)
    return np.where(peaks > 1e-30, peaks, 1)


def quantized(graph: Graph, layers: Iterable[Layer]) -> Graph:
    chosen = {layer.node.outputs[0]: layer for layer in layers}

    def replace(node: Node, new: Rewriter) -> Sequence[Value] | None:
        if not (layer := chosen.get(node.outputs[0]) if node.outputs else None):
            return None
        return new.call(lambda x: [_rounded(layer, x)], node.inputs[0])

    return rewrite(graph, replace)  # unpruned, because the ops' zero points are read by no node


def errors(got: Sequence[Sample], want: Sequence[Sample]) -> list[float]:
    """For each output: the difference's norm over its own, or the share of changed integers."""
    found = []
    for ours, theirs in zip(zip(*got), zip(*want)):
        if any(a.shape != b.shape for a, b in zip(ours, theirs)):
            found.append(math.inf)
            continue
        a, b = (np.concatenate([y.ravel() for y in own]) for own in (ours, theirs))
        if b.dtype.kind in "biu":
            found.append(float((a != b).sum() / max(b.size, 1)))
            continue
        a, b = (y.astype(np.complex128 if y.dtype.kind == "c" else np.float64) for y in (a, b))
        counts = ~((a == b) & (np.abs(b) >= MASKED) | np.isnan(a) & np.isnan(b))
        with np.errstate(all="ignore"):
            gap = np.linalg.norm(a[counts] - b[counts]) / (np.linalg.norm(b[counts]) or 1)
        found.append(float(gap) if np.isfinite(gap) else math.inf)
    return found


def choose(
    graph: Graph,
    layers: Sequence[Layer],
    samples: Sequence[Sample],
    limit: float,
    progress: Progress,
) -> tuple[Collection[Layer], list[float]]:
    """As many layers as keep each output's error within the limit, and those errors.

    The first to stay in floats are those that do the most harm for the work that they save.
    """
    want = run(graph, samples)

    def tried(chosen: Sequence[Layer], count: int | None = None) -> list[float]:
        return errors(run(quantized(graph, chosen), samples[:count]), want[:count])

    if max(found := tried(layers)) <= limit:
        return layers, found
    harms = [
        max(tried([layer], RANKING)) ** 2 / layer.work for layer in progress("ranking", layers)
    ]
    ranked = [layers[at] for at in np.argsort(harms, kind="stable")]
    least, most, best = 0, len(ranked) - 1, [0.0] * len(graph.outputs)
    for _ in progress("choosing", range(most.bit_length())):
        if least < most:
            middle = (least + most + 1) // 2
            if max(found := tried(ranked[:middle])) <= limit:
                least, best = middle, found
            else:
                most = middle - 1
    return ranked[:least], best
