"""Sampling and renumbering. The neighbours of node i are ``row[colptr[i] : colptr[i + 1]]``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor, public
from oarlock.ops.geometric import neighbors as natives


@public()
def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: str | None = None,
) -> Any:
    """Draw up to `sample_size` neighbours of each node without replacement, or all for -1.

    The neighbours of node i are ``row[colptr[i] : colptr[i + 1]]``. Returns those drawn, their
    number for each node, and with `return_eids` their edges' `eids`. `perm_buffer` is a hint.

    >>> row, colptr = paddle.to_tensor([1, 2, 0]), paddle.to_tensor([0, 2, 3, 3])
    >>> [x.tolist() for x in sample_neighbors(row, colptr, paddle.to_tensor([1, 0]))]
    [[0, 1, 2], [1, 2]]
    """
    found = natives.graph_sample_neighbors_native(
        row, colptr, input_nodes, eids, None, sample_size, return_eids, False
    )
    return tuple(found[: 3 if return_eids else 2])


@public()
def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> Any:
    """`sample_neighbors`, with each draw in proportion to the weights of the remaining edges."""
    found = natives.weighted_sample_neighbors_native(
        row, colptr, edge_weight, input_nodes, eids, sample_size, return_eids
    )
    return tuple(found[: 3 if return_eids else 2])


@public()
def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Number the nodes of a sample from 0, those of `x` first. The buffers are hints.

    Returns the sources and the targets of the edges in new numbers, and each node's old number.

    >>> sample = [paddle.to_tensor(x) for x in ([7, 3], [9, 3, 9], [2, 1])]
    >>> [x.tolist() for x in reindex_graph(*sample)]
    [[2, 1, 2], [0, 0, 1], [7, 3, 9]]
    """
    return natives.reindex_graph_native(x, neighbors, count, None, None)


@public()
def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`reindex_graph` for the samples of several graphs on the same nodes, one after another."""
    return natives.reindex_graph_native(x, ops.concat(neighbors), ops.concat(count), None, None)
