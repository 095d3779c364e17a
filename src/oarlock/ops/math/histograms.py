"""Counting elements by bin."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of, on_gpu
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    Dim,
    Int64,
    IntLike,
    IntScalar,
    Primitive,
    Size,
    Spec,
    Tensor,
    as_int,
    native,
    public,
    truncated,
    violated,
)
from oarlock.ops.define.checks import check_ordered
from oarlock.ops.shape.reshape import flat, with_shape
from oarlock.ops.shape.slice import along

Range = tuple[float, float] | None  # None takes it from the data


def _check_weights(shape: Any, weights: Sequence[Spec]) -> None:
    if weights and shapes_differ(weights[0].shape, shape):
        raise ValueError(
            f"the weights must have shape {list(shape)}, got {list(weights[0].shape)}."
        )


def _check_bins(x: Spec, bins: Size, limits: Range) -> None:
    check_ordered(x)
    if violated(bins < 1):
        raise ValueError(f"there must be at least one bin, got {bins}.")
    if limits is not None and not limits[0] <= limits[1]:
        raise ValueError(f"min cannot be above max, got {limits[0]} and {limits[1]}.")


def _extremes(x: Array) -> tuple[Any, Any]:
    """Without NaN, unless there is nothing else."""
    if on_gpu(x):
        return np.nanmin(x), np.nanmax(x)
    return np.fmin.reduce(x, None), np.fmax.reduce(x, None)


def _span(x: Array, limits: Range, margin: float) -> tuple[float, float]:
    """The ends of the bins. If they meet, each moves out by `margin`."""
    if limits is None:
        limits = _extremes(x) if x.size else (0, 0)
    low, high = map(float, limits)
    if not np.isfinite(high - low):
        raise ValueError(f"the range [{low}, {high}] is not finite. Pass finite ends.")
    return (low - margin, high + margin) if low == high else (low, high)


class Histogram(Primitive):
    widens = True

    def infer(self, x: Spec, *weights: Spec, bins: Size, limits: Range, density: bool) -> Spec:
        _check_bins(x, bins, limits)
        _check_weights(x.shape, weights)
        return Spec((bins,), dtypes.float32 if weights or density else dtypes.int64)

    def kernel(self, x: Array, *weights: Array, bins: int, limits: Range, density: bool) -> Array:
        low, high = _span(x, limits, 1)
        inside = (x >= low) & (x <= high)
        share = (x[inside] - low) * bins / (high - low)
        found = share.astype(np.int64).clip(0, bins - 1)
        counts = np.bincount(found, weights[0][inside] if weights else None, bins)
        return counts / counts.sum() * bins / (high - low) if density else counts


class BinEdges(Primitive):
    widens = True

    def infer(self, x: Spec, *, bins: Size, limits: Range) -> Spec:
        _check_bins(x, bins, limits)
        return Spec((bins + 1,), dtypes.float64)

    def kernel(self, x: Array, *, bins: int, limits: Range) -> Array:
        return module_of(x).linspace(*_span(x, limits, 0.5), bins + 1)


class GridCounts(Primitive):
    """The total weight of the rows of `x` in each cell of a grid, given each axis's edges."""

    widens = True

    def infer(self, x: Spec, weights: Spec, *edges: Spec, density: bool) -> Spec:
        _check_weights(x.shape[:1], [weights])
        if any(edge.ndim != 1 or violated(edge.shape[0] < 2) for edge in edges):
            raise ValueError(f"each axis needs a vector of at least two edges, got {list(edges)}.")
        return Spec([edge.shape[0] - 1 for edge in edges], weights.dtype)

    def kernel(self, x: Array, weights: Array, *edges: Array, density: bool) -> Array:
        return np.histogramdd(x, edges, weights=weights, density=density)[0]


class Bincount(Primitive):
    widens = True

    def infer(self, x: Spec, *weights: Spec, minlength: Size) -> Spec:
        if not x.dtype.is_integer:
            raise ArgumentTypeError(f"expected integers, got {x.dtype.label}. Convert with astype.")
        if x.ndim != 1 or violated(minlength < 0):
            raise ValueError(
                f"expected a vector and a minlength of at least 0, got {x} and {minlength}."
            )
        _check_weights(x.shape, weights)
        if not weights:
            return Spec((Dim.fresh(),), dtypes.int64)
        dtype = weights[0].dtype
        return Spec((Dim.fresh(),), dtype if dtype.is_inexact else dtypes.float64)

    def kernel(self, x: Array, *weights: Array, minlength: int) -> Array:
        if x.size and x.min() < 0:
            raise ValueError(f"the integers cannot be negative, got {x.min()}.")
        return np.bincount(x, weights[0] if weights else None, minlength)


histogram_op, bin_edges_op, grid_counts_op, bincount_op = (
    Histogram(),
    BinEdges(),
    GridCounts(),
    Bincount(),
)


@public(method=True)
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """Count the elements in equal bins over [min, max], or over their range if the two are equal.

    >>> paddle.histogram(paddle.to_tensor([1, 2, 1]), bins=4, min=0, max=3).tolist()
    [0, 2, 1, 0]
    """
    limits = None if min == max else (float(min), float(max))
    weights = () if weight is None else (weight,)
    return histogram_op(
        input, *weights, bins=as_int(bins, "bins"), limits=limits, density=bool(density)
    )


@public(method=True)
def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """Return the edges of equal bins over [min, max], or over the data's range if both are 0."""
    limits = None if min == max == 0 else (float(min), float(max))
    edges = bin_edges_op(input, bins=as_int(bins, "bins"), limits=limits)
    return ops.cast(edges, dtypes.default_dtype())


@public(method=True)
def histogramdd(
    x: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """Count points, whose coordinates are the last axis, on a grid. Also return its edges.

    `bins` gives the number of bins or the edges on each axis, and `ranges` two ends for each.
    """
    if x.ndim < 2:
        raise ValueError(f"expected points as rows, got shape {list(x._shape)}.")
    dtype, width = dtypes.inexact(x.dtype), operator.index(x._shape[-1])
    points = with_shape(x, (math.prod(x._shape[:-1]), width))
    each: list[Any] = list(bins) if isinstance(bins, list | tuple) else [bins] * width
    if len(each) != width or (ranges is not None and len(ranges) != 2 * width):
        raise ValueError(
            f"points of {width} coordinates need {width} bins and {2 * width} ends of ranges, "
            f"got {bins} and {ranges}."
        )
    edges = []
    for axis, given in enumerate(each):
        if not (isinstance(given, Tensor) and given.ndim):
            limits = None if ranges is None else tuple(map(float, ranges[2 * axis : 2 * axis + 2]))
            given = bin_edges_op(along(points, 1, axis), bins=as_int(given, "bins"), limits=limits)
        edges.append(ops.cast(given, dtype))
    masses = (
        ops.ones(points._shape[:1], dtype) if weights is None else flat(ops.cast(weights, dtype))
    )
    return grid_counts_op(points, masses, *edges, density=bool(density)), edges


@public(method=True)
def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: IntLike = 0, name: str | None = None
) -> Tensor:
    """Count how often each integer from 0 up occurs in a vector, or add up their weights."""
    given = () if weights is None else (weights,)
    return bincount_op(x, *given, minlength=as_int(truncated(minlength), "minlength"))


# Paddle's op types.


@native(stands_for=bincount_op)
def bincount_native(x: Tensor, weights: Tensor | None, minlength: IntScalar = 0) -> Tensor:
    return bincount(x, weights, minlength)


@native(slots={"input": "X"})
def histogram_native(
    input: Tensor,
    weight: Tensor | None,
    bins: Int64 = 100,
    min: float = 0.0,
    max: float = 0.0,
    density: bool = False,
) -> Tensor:
    return histogram(input, bins, min, max, weight, density)
