"""The earlier spellings of `paddle.geometric`, and sampling over several hops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.ops.define import Tensor, public
from oarlock.ops.geometric.neighbors import graph_khop_sampler_native
from paddle import geometric
from paddle.geometric import segment_max, segment_mean, segment_min, segment_sum

__all__ = ["segment_max", "segment_mean", "segment_min", "segment_sum"]


@public()
def graph_send_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    pool_type: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """See `geometric.send_u_recv`."""
    return geometric.send_u_recv(x, src_index, dst_index, pool_type, out_size)


@public()
def graph_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    eids: Tensor | None = None,
    perm_buffer: Tensor | None = None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
    name: str | None = None,
) -> Any:
    """See `geometric.sample_neighbors`."""
    return geometric.sample_neighbors(row, colptr, input_nodes, sample_size, eids, return_eids)


@public()
def graph_reindex(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    flag_buffer_hashtable: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """See `geometric.reindex_graph`."""
    return geometric.reindex_graph(x, neighbors, count)


@public()
def graph_khop_sampler(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_sizes: Sequence[int],
    sorted_eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> Any:
    """Sample neighbours, then their neighbours, once for each of `sample_sizes`, and renumber.

    Returns the edges' sources and targets as columns, each node's old number, the new numbers of
    `input_nodes`, and with `return_eids` the edges' `sorted_eids`.
    """
    found = graph_khop_sampler_native(
        row, colptr, input_nodes, sorted_eids, sample_sizes, return_eids
    )
    return tuple(found[: 5 if return_eids else 4])
