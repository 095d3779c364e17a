"""Finding chains: ops on images whose rows need only nearby rows, with one result between them.

`bands.py` runs a chain on a few rows at a time, so that the images inside it never exist whole.
The rows at a band's edge are computed twice, and a chain ends before that costs much.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from typing import Any, NamedTuple

from oarlock.compiler.passes.integers import integer_conv_op
from oarlock.compiler.passes.layouts import channels_last_op
from oarlock.compiler.passes.packing import packed_conv_op
from oarlock.core import dtypes
from oarlock.core.dispatch import Attrs, Op
from oarlock.ir.graph import Graph, Node, Value, symbol_sources
from oarlock.ir.sizes import same_shape
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.fused import WithEpilogue
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op
from oarlock.ops.nn.interpolate import resize_op
from oarlock.ops.nn.pooling import max_pool_op
from oarlock.ops.shape.concat import concat_op

MAX_NODES = 24
MAX_OVERLAP = 2.0  # the work that a band repeats, in rows of the whole chain's
MOVING_COST = 16  # of an element, in multiplications


class Rows(NamedTuple):
    """How a node reads the rows of its first operand. Other images line up with its result."""

    reach: int = 1
    stride: int = 1
    spread: int = 1  # the rows that it makes of each
    weights: int = 0  # how many of the next operands are no images


class Chain(NamedTuple):
    nodes: list[Node]  # the last one's results are the chain's
    overlap: float


def main_op(node: Node) -> Op:
    op = node.op.first if isinstance(node.op, WithEpilogue) else node.op
    return conv_op if op in (packed_conv_op, integer_conv_op) else op


def _weight_shape(node: Node) -> Any:
    return node.attrs.get("shape") or node.inputs[1].shape


def rows_of(node: Node, attrs: Attrs) -> Rows | None:
    op, is_image = main_op(node), (y.ndim == 4 and y.dtype is dtypes.float32 for y in node.outputs)
    if not (node.outputs and all(is_image)):
        return None
    weights = (node.op.count if isinstance(node.op, WithEpilogue) else len(node.inputs)) - 1
    found: Any = None
    if op is conv_op:
        reach = (_weight_shape(node)[2] - 1) * attrs["dilation"][0] + 1
        found = Rows(reach, attrs["stride"][0], weights=weights)
    elif op is max_pool_op:
        found = Rows(attrs["window"][0], attrs["stride"][0])
    elif op is conv_transpose_op:
        given = node.inputs[1].shape[2], attrs["dilation"][0], *attrs["padding"][0]
        if same_shape(given, (attrs["stride"][0], 1, 0, 0)):
            found = Rows(spread=attrs["stride"][0], weights=weights)
    elif op is resize_op:
        if (attrs["first"], attrs["mode"]) == (2, "nearest") and attrs["align"] != "corners":
            old, new = node.inputs[0].shape[2], attrs["sizes"][0]
            spreads = [n for n in (1, 2, 4, 8, 16) if same_shape([new], [n * old])]
            if spreads and attrs["scales"][0] in (None, spreads[0]):
                found = Rows(spread=spreads[0])
    elif op is concat_op:
        found = Rows() if attrs["axis"] == 1 else None
    elif op is channels_last_op or (isinstance(op, Elementwise) and not op.has_effect):
        found = Rows()
    return found if found and all(type(number) is int for number in found) else None


def images_of(node: Node, rows: Rows) -> list[Value]:
    """The operands that may have rows. The first operand stays first."""
    return [x for x in (*node.inputs[:1], *node.inputs[1 + rows.weights :]) if _has_rows(x)]


def _has_rows(x: Any) -> bool:
    return type(x) is Value and x.ndim > 1 and not same_shape(x.shape[-2:-1], [1])


def _channels(x: Value) -> int:
    return max(x.shape[1], 1) if x.ndim == 4 and type(x.shape[1]) is int else 1


def _cost(node: Node) -> int:
    """For one pixel of its result."""
    window = _weight_shape(node)[1:] if main_op(node) is conv_op else ()
    taps = math.prod(n for n in window if type(n) is int)
    return _channels(node.outputs[0]) * (MOVING_COST + taps)


def intensity(chain: Chain) -> float:
    """The cost of its arithmetic and its traffic, over that of the traffic alone."""
    channels = sum(_channels(node.outputs[0]) for node in chain.nodes)
    return sum(map(_cost, chain.nodes)) / (MOVING_COST * channels)


def _grown(
    last: Node, order: dict[Node, int], makers: dict[Value, Node], readers: dict[Value, set[Any]]
) -> Chain:
    """Go up from a node, and end where the images that enter the chain are smallest."""
    # For each image: its rows for one of the result's, and how many more a band needs of it.
    needs = dict.fromkeys(last.outputs, (1.0, 0.0))
    waiting, nodes, entering = [(-order[last], last)], list[Node](), set[Value]()
    work = repeated = 0.0
    best, least = Chain([last], 0.0), math.inf
    while waiting and len(nodes) < MAX_NODES:
        node = heapq.heappop(waiting)[1]
        is_inner = all(readers[y].issubset(nodes) for y in node.outputs)
        if (rows := rows_of(node, node.attrs)) is None or not (is_inner or node is last):
            continue
        scale, extra = map(max, zip(*[needs[y] for y in node.outputs if y in needs]))
        cost = _cost(node) * scale
        if repeated + cost * extra > MAX_OVERLAP * (work + cost * scale):
            continue
        work, repeated = work + cost * scale, repeated + cost * extra
        nodes.append(node)
        entering.difference_update(node.outputs)
        for x in images_of(node, rows):
            need = scale, extra
            if x is node.inputs[0]:
                ratio = rows.stride / rows.spread
                need = scale * ratio, extra * ratio + max(rows.reach - rows.stride, 0)
            if x in makers and x not in needs and (-order[makers[x]], makers[x]) not in waiting:
                heapq.heappush(waiting, (-order[makers[x]], makers[x]))
            needs[x] = max(need, needs.get(x, need))
            entering.add(x)
        size = sum(_channels(x) * needs[x][0] ** 2 for x in entering)
        if size <= least:
            best, least = Chain(nodes[::-1], repeated / work), size
    return best


def find_chains(graph: Graph) -> tuple[list[Node], list[Chain]]:
    """The nodes, in an order that has each chain's together, and the chains."""
    order = {node: at for at, node in enumerate(graph.nodes)}
    makers = {y: node for node in graph.nodes for y in node.outputs}
    readers: dict[Value, set[Any]] = defaultdict(set)
    for node in graph.nodes:
        for x in node.inputs:
            if type(x) is Value:
                readers[x].add(node)
    for x in (*graph.outputs, *symbol_sources(graph).values()):
        readers[x].add(None)
    nodes: dict[Node, None] = {}
    chains = []
    for node in reversed(graph.nodes):
        if node not in nodes:
            chain = _grown(node, order, makers, readers)
            nodes.update(dict.fromkeys(reversed(chain.nodes)))
            chains += [chain] * (len(chain.nodes) > 1)
    return list(nodes)[::-1], chains
