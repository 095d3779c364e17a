"""A sum of convolutions of one image as one convolution.

Networks such as RepVGG and PP-LCNet train on parallel branches, which many exports leave apart.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from oarlock.compiler.passes.affine import Affine, affine_of
from oarlock.compiler.passes.filters import Filter
from oarlock.compiler.passes.rewriting import Rewriter
from oarlock.core import dtypes
from oarlock.ir.graph import Node, Value
from oarlock.ir.sizes import same_shape
from oarlock.ops.math.arithmetic import add_op

MAX_DEPTH = 8  # of the sums, and of the scales, that are looked through


def _is_plain_sum(node: Node) -> bool:
    y = node.outputs[0]
    alike = (type(x) is Value and x.dtype is y.dtype for x in node.inputs)
    return all(alike) and all(same_shape(x.shape, y.shape) for x in node.inputs)


def _terms(node: Node, new: Rewriter, depth: int = MAX_DEPTH) -> Iterator[Value]:
    for x in node.inputs:
        inner = new.maker(x, add_op, only_use=True)
        if inner and depth and _is_plain_sum(inner):
            yield from _terms(inner, new, depth - 1)
        else:
            yield x


def _as_scaled(x: Value, source: Value, new: Rewriter) -> Affine | None:
    """`x` as a scale and shift of `source`, such as the identity branch's batch norm."""
    found = Affine(x, np.ones(source.shape[1]), np.zeros(source.shape[1]))
    for _ in range(MAX_DEPTH):
        if found.source is source:
            return found
        if (step := affine_of(new.makers.get(found.source))) is None:
            break
        if step.scale.shape != found.scale.shape:
            break
        found = Affine(
            step.source, step.scale * found.scale, step.shift * found.scale + found.shift
        )
    return None


def _identity(scaled: Affine, like: Filter) -> Filter:
    (outputs, inputs, *window), rank = like.weight.shape, like.weight.ndim - 2
    weight = np.zeros((outputs, inputs, *[1] * len(window)), np.float32)
    weight[range(outputs), np.arange(outputs) % inputs] = scaled.scale.reshape(-1, *[1] * rank)
    attrs = like.attrs | {"padding": ((0, 0),) * rank, "stride": (1,) * rank}
    return Filter(scaled.source, weight, scaled.shift, attrs)


def _merged(filters: Sequence[Filter]) -> Filter | None:
    """Their sum, if their windows line up and its own has no more taps than theirs together."""
    first = max(filters, key=lambda f: f.weight.size)
    for name in ("stride", "groups"):
        if not all(same_shape((f.attrs[name],), (first.attrs[name],)) for f in filters):
            return None
    window, padding, starts = [], [], []
    for axis, gap in enumerate(first.attrs["dilation"]):
        sizes = [f.weight.shape[2 + axis] for f in filters]
        pairs = [f.attrs["padding"][axis] for f in filters]
        if not all(type(n) is int for pair in pairs for n in pair):
            return None
        if any(k > 1 and f.attrs["dilation"][axis] != gap for f, k in zip(filters, sizes)):
            return None
        before, after = map(max, zip(*pairs))
        growth = {sum(pair) - (k - 1) * gap for pair, k in zip(pairs, sizes)}
        if len(growth) > 1 or any((before - pair[0]) % gap for pair in pairs):
            return None
        starts.append([(before - pair[0]) // gap for pair in pairs])
        window.append(max(start + k for start, k in zip(starts[-1], sizes)))
        padding.append((before, after))
    if math.prod(window) > sum(f.weight[0, 0].size for f in filters):
        return None
    weight = np.zeros((*first.weight.shape[:2], *window), np.float32)
    for f, corner in zip(filters, zip(*starts)):
        weight[:, :, *[slice(at, at + k) for at, k in zip(corner, f.weight.shape[2:])]] += f.weight
    bias = functools.reduce(np.add, [f.bias for f in filters])
    return Filter(first.source, weight, bias, first.attrs | {"padding": tuple(padding)})


def merge_branches(node: Node, new: Rewriter) -> Sequence[Value] | None:
    y = node.outputs[0]
    if y.ndim < 3 or y.dtype is not dtypes.float32 or not _is_plain_sum(node):
        return None
    terms = list(_terms(node, new))
    filters = [Filter.making(x, new) for x in terms]
    for first in filter(None, filters):
        own = {at: f for at, f in enumerate(filters) if f and f.source is first.source}
        if same_shape(y.shape, first.source.shape):
            scaled = [
                None if f else _as_scaled(x, first.source, new) for x, f in zip(terms, filters)
            ]
            own |= {at: _identity(found, first) for at, found in enumerate(scaled) if found}
        merged = len(own) > 1 and _merged(list(own.values()))
        if merged and (total := merged.emit(new)):
            rest = [x for at, x in enumerate(terms) if at not in own]
            return [functools.reduce(functools.partial(new.emit, add_op), rest, total)]
    return None
