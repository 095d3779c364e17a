"""Rules for the ops that group and count elements."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.tensors import is_fixed
from oarlock.formats.writing.writer import pir, rule
from oarlock.ir.sizes import Size, surely
from oarlock.ops.math.histograms import (
    Range,
    bin_edges_op,
    grid_counts_op,
    histogram_native,
    histogram_op,
)
from oarlock.ops.math.sorting import mode_native, mode_position_op
from oarlock.ops.math.unique import distinct_op, groups_op, unique_consecutive_native, unique_native
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.tensor.constructors import linspace_op

ALL_RESULTS: dict[str, Any] = {"return_inverse": True, "return_counts": True, "dtype": dtypes.int64}


@rule(distinct_op)
def _distinct(out: Spec, x: Tensor) -> Tensor:
    return pir(unique_native, x, axis=[], return_index=True, **ALL_RESULTS)[0]


@rule(groups_op)
def _groups(out: Any, x: Tensor, *, axis: int, consecutive: bool) -> Any:
    if not consecutive:
        return pir(unique_native, x, axis=[axis], return_index=True, **ALL_RESULTS)[1:]
    _, groups, counts = pir(unique_consecutive_native, x, axis=[axis], **ALL_RESULTS)
    return ops.cumsum(counts) - counts, groups, counts


@rule(mode_position_op)
def _mode_position(out: Spec, x: Tensor, *, axis: int) -> Tensor:
    return pir(mode_native, x, axis=axis, keepdim=True)[1]


@rule(histogram_op)
def _histogram(
    out: Spec, x: Tensor, *weights: Tensor, bins: Size, limits: Range, density: bool
) -> Any:
    if not is_fixed([bins]):
        return NotImplemented
    if weights and weights[0].dtype is not x.dtype:  # Paddle reads both as one dtype
        x, weights = ops.cast(x, dtypes.float64), (ops.cast(weights[0], dtypes.float64),)
    low, high = limits or (0, 0)
    return pir(histogram_native, x, *weights, bins=bins, min=low, max=high, density=density)


@rule(bin_edges_op)
def _bin_edges(out: Spec, x: Tensor, *, bins: Size, limits: Range) -> Tensor:
    if limits is not None or surely(math.prod(x._shape) == 0):
        low, high = (ops.full([], end, out.dtype) for end in limits or (0, 0))
    else:
        x = ops.cast(x, out.dtype)
        low = ops.min(ops.where(ops.isnan(x), math.inf, x))
        high = ops.max(ops.where(ops.isnan(x), -math.inf, x))
    margin = ops.cast(low == high, out.dtype) / 2
    return linspace_op(low - margin, high + margin, size=bins + 1)


@rule(grid_counts_op)
def _grid_counts(out: Spec, x: Tensor, weights: Tensor, *edges: Tensor, density: bool) -> Tensor:
    cells, volumes = ops.zeros(weights._shape, dtypes.int64), ops.ones([], dtypes.float64)
    weights = ops.cast(weights, dtypes.float64)
    for axis, (given, count) in enumerate(zip(edges, out.shape)):
        column, edge = (ops.cast(part, dtypes.float64) for part in (along(x, 1, axis), given))
        inside = (column >= along(edge, 0, 0)) & (column <= along(edge, 0, count))
        inner = along(edge, 0, (0, count, 1))  # so that the last bin has its upper edge
        found = ops.maximum(ops.searchsorted(inner, column, right=True) - 1, 0)
        cells, weights = cells * count + found, ops.where(inside, weights, 0)
        volumes = ops.unsqueeze(volumes, -1) * ops.diff(edge)
    totals = ops.index_add(ops.zeros([math.prod(out.shape)], dtypes.float64), cells, 0, weights)
    totals = with_shape(totals, out.shape)
    return totals / volumes / ops.sum(weights) if density else totals
