"""Resizing in one launch, by each axis's table of positions and weights."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import cupy

from oarlock.codegen.language import Value, var
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import widened
from oarlock.core.spec import Spec
from oarlock.cuda import card
from oarlock.cuda.arguments import Strided, nested_loops, per_thread
from oarlock.cuda.device import tuned
from oarlock.cuda.launch import coordinates
from oarlock.ops.nn.interpolate import resample_op, resize_op, resized_axes, taps_of


@per_thread
def resize(
    thread: Value, x: Strided, shape: Any, tables: Any, result: Value, *, axes: Any, copies: bool
) -> None:
    at = coordinates(thread, shape[1:])

    def source(taps: Sequence[Any]) -> Value:
        moved = {a: index.address(t, at[a])[0] for a, (index, _), t in zip(axes, tables, taps)}
        return x.address(*[moved.get(axis, n) for axis, n in enumerate(at)])[0]

    if copies:
        result[thread] = source([0] * len(axes))
        return
    total = var(0.0, x.wide)
    for taps in nested_loops([(0, index.shape[0]) for index, _ in tables]):
        weights = [weight.read(t, at[a]) for a, (_, weight), t in zip(axes, tables, taps)]
        total += source(taps).to(x.wide) * math.prod(weights)
    result[thread] = total


@functools.lru_cache(256)
def _table(old: int, new: int, how: Any, back: bool, dtype: Any) -> tuple[Strided, Strided]:
    index, weight = taps_of(old, new, how, back)
    tables = Strided.of(cupy.asarray(index)), Strided.of(cupy.asarray(weight.astype(dtype)))
    card.share_with_all_streams()
    return tables


def _kernel(x: Spec, changes: dict[int, tuple[int, Any]], back: bool) -> Kernel | None:
    """`changes` has the new size of each axis, and how it is resampled."""
    copies = not back and all(how[0] == "nearest" for _, how in changes.values())
    if x.dtype.kind != "f":
        return None
    shape = tuple(changes[axis][0] if axis in changes else n for axis, n in enumerate(x.shape))
    wide = widened(x.dtype).numpy

    def run(array: Any) -> Any:
        tables = [_table(x.shape[axis], *change, back, wide) for axis, change in changes.items()]
        result = cupy.empty(shape, array.dtype)
        given = Strided.of(array), shape, tables, result
        resize(result.size, *given, axes=tuple(changes), copies=copies)
        return result

    return run


@tuned(resample_op)
def one_axis(x: Spec, *, axis: int, size: int, how: Any, back: bool) -> Kernel | None:
    return _kernel(x, {axis: (size, how)}, back)


@tuned(resize_op)
def all_axes(x: Spec, *, mode: str, align: str, smooth: bool, **to: Any) -> Kernel | None:
    steps = sorted(resized_axes(x.shape, **to))
    return _kernel(x, {axis: (n, (mode, align, scale, smooth)) for axis, n, scale in steps}, False)
