"""Rewrites of a graph, one a file. Each returns a new graph with the same results."""

from __future__ import annotations

from oarlock.core import backend
from oarlock.core.trace import Graph, Node
from oarlock.graph.passes.attention import fuse_attention
from oarlock.graph.passes.constants import fold_constants
from oarlock.graph.passes.dead_code import defined_symbols, prune, used_symbols
from oarlock.graph.passes.decomposition import decompose
from oarlock.graph.passes.epilogues import fuse_epilogues
from oarlock.graph.passes.layouts import choose_layouts
from oarlock.graph.passes.loops import fuse_loops
from oarlock.graph.passes.scales import fold_scales
from oarlock.graph.passes.sharing import share_equal_nodes
from oarlock.graph.passes.sums import fuse_sums
from oarlock.graph.passes.views import simplify_views


def _has_own_kernel(node: Node) -> bool:
    # Batch norm by given statistics is elementwise, and does better fused with its neighbours.
    name = node.op.name
    return node.body is None or (name != "frozen_norm" and backend.current().has_kernel(name))


def expand_composites(graph: Graph) -> Graph:
    return decompose(graph, keep=_has_own_kernel)


PASSES = [
    prune,
    expand_composites,
    fold_constants,
    simplify_views,
    share_equal_nodes,
    prune,
    fold_scales,
    fuse_attention,
    prune,
    choose_layouts,
    fuse_loops,
    fuse_sums,
    fuse_epilogues,
    prune,
]


def lower(graph: Graph) -> Graph:
    """The graph as it runs. It keeps only the inputs that it needs."""
    for rewrite in PASSES:
        graph = rewrite(graph)
    return graph
