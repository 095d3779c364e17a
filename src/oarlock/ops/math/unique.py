"""Dropping repeated elements or slices. Each NaN differs from every other."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.core.state import scoped
from oarlock.ops.define import (
    Array,
    Dim,
    DTypeAttribute,
    DTypeLike,
    Int32s,
    Primitive,
    Spec,
    Tensor,
    as_axis,
    native,
    public,
)
from oarlock.ops.index.gather import gather_op
from oarlock.ops.math.searching import index_dtype
from oarlock.ops.math.sorting import stable_order
from oarlock.ops.shape.reshape import flat


def _starts(rows: Array) -> Array:
    """Whether each row differs from the one before."""
    starts = module_of(rows).ones(len(rows), bool)
    starts[1:] = (rows[1:] != rows[:-1]).any(1)
    return starts


class Distinct(Primitive):
    """The distinct elements of a vector in order, which needs no positions."""

    widens = True

    def infer(self, x: Spec) -> Spec:
        return Spec((Dim.fresh(),), x.dtype)

    def kernel(self, x: Array) -> Array:
        ordered = np.sort(x)
        return ordered[_starts(ordered[:, None])]


class Groups(Primitive):
    """Groups equal slices: each group's first position, each slice's group, and their sizes."""

    widens = True

    def infer(self, x: Spec, *, axis: int, consecutive: bool) -> tuple[Spec, ...]:
        count = Dim.fresh()
        return tuple([Spec((size,), dtypes.int64) for size in (count, x.shape[axis], count)])

    def kernel(self, x: Array, *, axis: int, consecutive: bool) -> tuple[Array, ...]:
        x = np.moveaxis(x, axis, 0)
        rows = x.reshape(len(x), math.prod(x.shape[1:]))
        if consecutive or not rows.size:
            firsts = np.flatnonzero(starts := _starts(rows))
            return firsts, starts.cumsum() - 1, np.diff(firsts, append=len(rows))
        order = stable_order(rows[:, 0]) if rows.shape[1] == 1 else np.lexsort(rows.T[::-1])
        starts = _starts(rows.take(order, 0))
        groups, firsts = np.empty_like(order), np.flatnonzero(starts)
        groups[order] = starts.cumsum() - 1
        return order[firsts], groups, np.diff(firsts, append=len(rows))


distinct_op, groups_op = Distinct(), Groups()


def _grouped(x: Tensor, axis: Any, consecutive: bool, wanted: list[bool], dtype: DTypeLike) -> Any:
    dtype, at = index_dtype(dtype), 0 if axis is None else as_axis(axis, x.ndim)
    with scoped(grad_enabled=False):
        x = flat(x) if axis is None or not x.ndim else x
        if x.ndim == 1 and not (consecutive or any(wanted)):
            return distinct_op(x)
        parts = groups_op(x, axis=at, consecutive=consecutive)
        values = gather_op(x, parts[0], axis=at)
    extras = [ops.cast(part, dtype) for part, asked in zip(parts, wanted) if asked]
    return (values, *extras) if extras else values


@public(method=True)
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """Return the distinct elements, or slices of `axis`, always in order.

    On request also each one's first position, the positions that rebuild `x`, and the counts.

    >>> [part.tolist() for part in paddle.to_tensor([7, 2, 7]).unique(return_counts=True)]
    [[2, 7], [1, 2]]
    """
    return _grouped(x, axis, False, [return_index, return_inverse, return_counts], dtype)


@public(method=True)
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """Like `unique`, but merge only equal neighbours, and do not sort."""
    return _grouped(x, axis, True, [False, return_inverse, return_counts], dtype)


# Paddle's op types.


def _padded(found: Any, wanted: list[bool], dtype: DTypeLike) -> Any:
    """The results of `_grouped`, with an empty tensor for each that was not asked for."""
    values, *extras = found if any(wanted) else [found]
    return values, *[extras.pop(0) if asked else ops.zeros([0], dtype) for asked in wanted]


def _as_they_come(x: Tensor, dtype: DTypeLike) -> Any:
    """All results of `unique`, in the order of first appearance."""
    values, firsts, groups, counts = unique(x, True, True, True, dtype=dtype)
    order = ops.argsort(firsts)
    values, firsts, counts = (ops.gather(part, order) for part in (values, firsts, counts))
    return values, firsts, ops.cast(ops.gather(ops.argsort(order), groups), dtype), counts


@native(legacy=None, results=("Out", "Indices", "Index", "Counts"))
def unique_native(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Int32s = [],
    dtype: DTypeAttribute = None,
    is_sorted: bool = True,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Without `is_sorted`, Paddle works on the flattened tensor and reads no other option."""
    wanted, dtype = [return_index, return_inverse, return_counts], dtype or dtypes.int64
    if not is_sorted:
        return _as_they_come(x, dtype)
    return _padded(_grouped(x, axis[0] if axis else None, False, wanted, dtype), wanted, dtype)


@native(pir=False, legacy="unique", results=unique_native.results)
def legacy_unique_native(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Int32s = [],
    dtype: DTypeAttribute = None,
    is_sorted: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """It sorts only if it is told to."""
    return unique_native.body(
        x, return_index, return_inverse, return_counts, axis, dtype, is_sorted
    )


@native(pir=False, results=("Out", "Index", "Count"))
def unique_with_counts_native(
    x: Tensor, dtype: DTypeAttribute = None
) -> tuple[Tensor, Tensor, Tensor]:
    values, _, groups, counts = _as_they_come(x, dtype or dtypes.int64)
    return values, groups, counts


@native(results=("Out", "Index", "Counts"))
def unique_consecutive_native(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Int32s = [],
    dtype: DTypeAttribute = None,
) -> tuple[Tensor, Tensor, Tensor]:
    dtype = dtype or dtypes.int64
    found = unique_consecutive(x, return_inverse, return_counts, axis[0] if axis else None, dtype)
    return _padded(found, [return_inverse, return_counts], dtype)
