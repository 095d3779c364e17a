"""Sampling subgraphs. The neighbours of node i are ``row[colptr[i] : colptr[i + 1]]``."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import int32, int64
from oarlock.ops.define import (
    Array,
    Dim,
    Int32s,
    Primitive,
    Spec,
    Tensor,
    check_index_dtype,
    native,
    surely,
    violated,
)
from oarlock.ops.define.checks import require_op
from oarlock.ops.random.generator import generator, numpy_generator


def _check_ids(*given: Spec) -> None:
    for x in given:
        check_index_dtype(x)


def _sampled(
    rng: np.random.Generator, row: Array, colptr: Array, nodes: Array, size: int, *weights: Array
) -> tuple[Array, Array]:
    """Up to `size` edges of each node, or all if that is negative, and how many those are."""
    if (wrong := nodes[(nodes < 0) | (nodes >= len(colptr) - 1)]).size:
        raise ValueError(f"each node must be from 0 to {len(colptr) - 2}, got {wrong[0]}.")
    starts, ends = colptr[nodes], colptr[nodes + 1]
    if ((starts < 0) | (ends < starts) | (ends > len(row))).any():
        raise ValueError(f"colptr must rise from 0 to at most {len(row)}, the number of edges.")
    degrees = (ends - starts).astype(np.int64)
    owners = np.arange(len(nodes)).repeat(degrees)
    ranks = np.arange(len(owners)) - (degrees.cumsum() - degrees)[owners]
    edges = starts[owners] + ranks
    if size < 0:
        return edges, degrees
    waits = rng.exponential(size=len(edges))  # the shortest are a sample without replacement
    if weights:
        if not (weights[0][edges] >= 0).all():
            raise ValueError("each edge's weight must be at least 0.")
        waits = waits / weights[0][edges]
    kept = np.sort(np.lexsort((waits, owners))[ranks < size])
    return edges[kept], np.minimum(degrees, size)


def _renumbered(nodes: Array) -> tuple[Array, Array]:
    """The distinct nodes in the order of their first appearance, and each one's place there."""
    _, firsts, inverse = np.unique(nodes, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return nodes[firsts[order]], order.argsort()[inverse]


class SampleEdges(Primitive):
    runs_on_host = True
    widens = True

    def infer(
        self, key: Spec, row: Spec, colptr: Spec, nodes: Spec, *weights: Spec, size: int
    ) -> tuple[Spec, Spec]:
        _check_ids(row, colptr, nodes)
        if weights and violated(weights[0].size < row.size):
            raise ValueError(f"{row.size} edges need a weight each, got {weights[0].size}.")
        return Spec((Dim.fresh(),), int64), Spec(nodes.shape, int32)

    def kernel(
        self, key: Array, row: Array, colptr: Array, nodes: Array, *weights: Array, size: int
    ) -> tuple[Array, Array]:
        return _sampled(numpy_generator(key), row, colptr, nodes, size, *weights)


class SampleHops(Primitive):
    """Edges, and the node that each leads to. Each hop starts from the last one's new nodes."""

    runs_on_host = True

    def infer(self, key: Spec, row: Spec, colptr: Spec, nodes: Spec, *, sizes: Any) -> Any:
        _check_ids(row, colptr, nodes)
        return Spec((count := Dim.fresh(),), int64), Spec((count,), row.dtype)

    def kernel(self, key: Array, row: Array, colptr: Array, nodes: Array, *, sizes: Any) -> Any:
        rng, nodes = numpy_generator(key), _renumbered(nodes)[0]
        found, targets = [np.zeros(0, np.int64)], [nodes[:0]]
        for size in sizes:
            edges, counts = _sampled(rng, row, colptr, nodes, size)
            found.append(edges)
            targets.append(nodes.repeat(counts))
            nodes = np.setdiff1d(row[edges], nodes)
        return np.concatenate(found), np.concatenate(targets)


class Renumber(Primitive):
    runs_on_host = True

    def infer(self, nodes: Spec) -> tuple[Spec, Spec]:
        _check_ids(nodes)
        return Spec((Dim.fresh(),), nodes.dtype), nodes

    def kernel(self, nodes: Array) -> tuple[Array, Array]:
        return _renumbered(nodes)


sample_edges_op, sample_hops_op, renumber_op = SampleEdges(), SampleHops(), Renumber()


def _renumber(*parts: Tensor) -> list[Tensor]:
    """All distinct nodes, and then each part by their places."""
    nodes, places = renumber_op(ops.concat(list(parts)))
    return [nodes, *ops.split(places, [x._shape[0] for x in parts])]


def _edge_ids(eids: Tensor | None, edges: Tensor, wanted: bool) -> Tensor | None:
    if not wanted:
        return None
    if eids is None:
        raise ValueError("return_eids needs eids, the id of each edge.")
    return ops.gather(ops.flatten(eids), edges)


@native(
    legacy="graph_reindex",
    slots={"hashtable_value": "HashTable_Value", "hashtable_index": "HashTable_Index"},
    results=("Reindex_Src", "Reindex_Dst", "Out_Nodes"),
)
def reindex_graph_native(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    hashtable_value: Tensor | None,
    hashtable_index: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Number the nodes from 0, with `x` first. The hash table is only room for a GPU to work in.

    `count` has the number of neighbours of each of `x`, once for each kind of edge.
    """
    x, neighbors, count = map(ops.flatten, (x, neighbors, count))
    nodes, own, sources = _renumber(x, neighbors)
    kinds = 0 if surely(x._shape[0] == 0) else count._shape[0] // x._shape[0]
    if violated(kinds * x._shape[0] != count._shape[0]):
        raise ValueError(f"{count._shape[0]} counts are no multiple of {x._shape[0]} nodes.")
    fits = ops.sum(count) == neighbors._shape[0]
    count = require_op(count, fits, message="count does not add up to the neighbors.")
    return sources, ops.repeat_interleave(ops.tile(own, [kinds]), count), nodes


@native(
    slots={"colptr": "Col_Ptr", "perm_buffer": "Perm_Buffer"},
    results=("Out", "Out_Count", "Out_Eids"),
)
def graph_sample_neighbors_native(
    row: Tensor,
    colptr: Tensor,
    x: Tensor,
    eids: Tensor | None,
    perm_buffer: Tensor | None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`perm_buffer` is only room for a GPU to work in."""
    row, colptr, x = map(ops.flatten, (row, colptr, x))
    edges, counts = sample_edges_op(generator.next_key(), row, colptr, x, size=sample_size)
    return ops.gather(row, edges), counts, _edge_ids(eids, edges, return_eids)


@native(
    slots={name: name for name in ("row", "colptr", "edge_weight", "input_nodes", "eids")},
    results=("out_neighbors", "out_count", "out_eids"),
)
def weighted_sample_neighbors_native(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor,
    input_nodes: Tensor,
    eids: Tensor | None,
    sample_size: int = -1,
    return_eids: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None]:
    row, *rest = map(ops.flatten, (row, colptr, input_nodes, edge_weight))
    edges, counts = sample_edges_op(generator.next_key(), row, *rest, size=sample_size)
    return ops.gather(row, edges), counts, _edge_ids(eids, edges, return_eids)


@native(
    slots={"colptr": "Col_Ptr"},
    results=("Out_Src", "Out_Dst", "Sample_Index", "Reindex_X", "Out_Eids"),
)
def graph_khop_sampler_native(
    row: Tensor,
    colptr: Tensor,
    x: Tensor,
    eids: Tensor | None,
    sample_sizes: Int32s,
    return_eids: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor | None]:
    """The edges' two ends as columns of new numbers, the nodes, and the new numbers of `x`."""
    row, colptr, x = map(ops.flatten, (row, colptr, x))
    edges, targets = sample_hops_op(generator.next_key(), row, colptr, x, sizes=tuple(sample_sizes))
    nodes, own, targets, sources = _renumber(x, targets, ops.gather(row, edges))
    return sources[:, None], targets[:, None], nodes, own, _edge_ids(eids, edges, return_eids)
