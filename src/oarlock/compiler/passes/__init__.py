"""Rewrites of a graph, one a file. Each returns a new graph with the same results."""

from __future__ import annotations

from typing import Any

from oarlock.compiler.passes.attention import fuse_attention
from oarlock.compiler.passes.batching import batch_loops
from oarlock.compiler.passes.constant_folding import fold_constants
from oarlock.compiler.passes.cse import eliminate_common_subexpressions
from oarlock.compiler.passes.dce import prune
from oarlock.compiler.passes.decomposition import decompose
from oarlock.compiler.passes.epilogues import fuse_epilogues
from oarlock.compiler.passes.integers import use_integers
from oarlock.compiler.passes.layouts import choose_layouts
from oarlock.compiler.passes.loop_fusion import fuse_loops
from oarlock.compiler.passes.packing import pack_weights
from oarlock.compiler.passes.padding import fold_padding
from oarlock.compiler.passes.scales import fold_scales
from oarlock.compiler.passes.sum_fusion import fuse_sums
from oarlock.compiler.passes.views import simplify_views
from oarlock.core.state import state
from oarlock.ir.graph import Graph, Node, constant_op, defined_symbols, used_symbols
from oarlock.ops.nn.normalization import frozen_norm_op

RELEASED_SIZE = 1024  # elements of the least constant that is worth freeing early


def _has_own_kernel(node: Node) -> bool:
    # Batch norm by given statistics is elementwise, and does better fused with its neighbours.
    op = node.op
    return node.body is None or (op is not frozen_norm_op and state.place.device.has_kernel(op))


def expand_composites(graph: Graph) -> Graph:
    return decompose(graph, keep=_has_own_kernel)


PASSES = [
    prune,
    expand_composites,
    fold_constants,
    use_integers,
    simplify_views,
    eliminate_common_subexpressions,
    prune,
    fold_padding,
    fold_scales,
    fuse_attention,
    prune,
    choose_layouts,
    pack_weights,
    prune,
    fuse_loops,
    fuse_sums,
    prune,
    fuse_epilogues,
    prune,
    batch_loops,
]


def _release(old: Graph, new: Graph) -> None:
    """Free the constants that a pass has dropped. Values refer to their tracers, which keep all."""
    kept = {node.attrs["value"] for node in new.nodes if node.op is constant_op}
    for node in old.nodes:
        is_dropped = node.op is constant_op and node.attrs["value"] not in kept
        if is_dropped and node.outputs[0].size >= RELEASED_SIZE:
            node.outputs[0].constant = node.attrs["value"].array = None


def lower(graph: Graph, releases: bool = False) -> Graph:
    """The graph as it runs. It keeps only the inputs that it needs."""
    for rewrite in PASSES:
        old, graph = graph, rewrite(graph)
        if releases:
            _release(old, graph)
    return graph
