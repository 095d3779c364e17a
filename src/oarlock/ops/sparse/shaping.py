"""Moving, choosing and adding up the positions of a sparse tensor."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.define import (
    AxesLike,
    DTypeLike,
    IntLike,
    ShapeLike,
    Tensor,
    as_axes,
    as_axis,
    as_ints,
    public,
)
from oarlock.ops.sparse.kernels import take_rows
from oarlock.ops.sparse.tensor import by_element, distinct, positions_of, sparse_operand


@public()
def coalesce(x: Tensor, name: str | None = None) -> Tensor:
    """Sort the positions, and add up the values of equal ones."""
    return sparse_operand(x).coalesce()


@public()
def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Permute the axes."""
    x = sparse_operand(x)
    order = [as_axis(axis, x.ndim) for axis in as_ints(perm, "each axis")]
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"perm must list each of {x.ndim} axes once, got {list(perm)}.")
    rank = next(n for n in range(len(x._positions), x.ndim + 1) if max(order[:n]) == n - 1)
    x = by_element(x, rank)
    values = ops.clone(ops.transpose(x._values, [0, *(axis - rank + 1 for axis in order[rank:])]))
    moved = x._with(values, x._positions[order[:rank]], [x._shape[axis] for axis in order])
    return moved.coalesce() if x._csr else moved


@public()
def reshape(x: Tensor, shape: ShapeLike, name: str | None = None) -> Tensor:
    """Give the elements another shape, in which 0 keeps a size and one -1 takes the rest."""
    x, given = sparse_operand(x), fixed_shape(as_ints(shape, "each size"))
    sizes = [x._shape[at] if n == 0 and at < x.ndim else n for at, n in enumerate(given)]
    if sizes.count(-1) == 1 and (known := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = math.prod(x._shape) // known
    if min(sizes, default=-1) < 0 or math.prod(sizes) != math.prod(x._shape):
        raise ValueError(f"the shape {list(x._shape)} cannot become {list(given)}.")
    inner = x._values._shape[1:]
    rank = len(sizes) - len(inner)
    if rank < 1 or tuple(sizes[rank:]) != inner:
        x, rank = by_element(x), len(sizes)
    x = x.coalesce() if x._csr else x
    return x._with(ops.clone(x._values), positions_of(x._keys, sizes[:rank]), sizes)


@public()
def slice(
    x: Tensor,
    axes: Sequence[IntLike] | Tensor,
    starts: Sequence[IntLike] | Tensor,
    ends: Sequence[IntLike] | Tensor,
    name: str | None = None,
) -> Tensor:
    """Keep the range from each start to each end along `axes`, counted as in Python."""
    x, bounds = sparse_operand(x), [as_ints(part) for part in (axes, starts, ends)]
    if len(set(map(len, bounds))) > 1:
        raise ValueError(f"axes, starts and ends must be equally long, got {bounds}.")
    as_axes(bounds[0], x.ndim)
    spans = [range(size) for size in x._shape]
    for axis, start, end in zip(*bounds):
        spans[axis] = spans[axis][start:end]
    rank = len(x._positions)
    low, high = np.array([(span.start, span.stop) for span in spans[:rank]]).T[:, :, None]
    kept = np.flatnonzero(((x._positions >= low) & (x._positions < high)).all(0))
    inner = [builtins.slice(span.start, span.stop) for span in spans[rank:]]
    values = take_rows(x._values[:, *inner], kept)
    return x._with(values, x._positions[:, kept] - low, [len(span) for span in spans])


@public()
def sum(
    x: Tensor,
    axis: AxesLike = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Add up along `axis`, or all. COO keeps at least one axis with indices, and CSR two axes."""
    x = distinct(x)
    axes, rank = as_axes(axis, x.ndim), len(x._positions)
    values = ops.cast(x._values, dtype or (x.dtype if x.dtype.is_inexact else dtypes.int64))
    inner = [at - rank + 1 for at in axes if at >= rank]
    values = ops.sum(values, inner, values.dtype, keepdim) if inner else ops.clone(values)
    summed = np.isin(np.arange(rank), axes)
    positions, outer = x._positions * ~summed[:, None], np.where(summed, 1, x._shape[:rank])
    kept = np.flatnonzero(~summed | keepdim).tolist()
    while len(kept) < 1 + x._csr:
        kept = sorted([*kept, max(set(range(rank)) - set(kept))])
    return x._with(values, positions[kept], [*outer[kept].tolist(), *values._shape[1:]]).coalesce()
