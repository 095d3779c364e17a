"""Binary search, with a thread for each value."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from oarlock.codegen.language import Value, repeat, select, var
from oarlock.core.backend import Kernel
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import Strided, per_thread
from oarlock.cuda.device import tuned
from oarlock.ops.math.searching import search_sorted_op


@per_thread
def search(thread: Value, sequence: Strided, values: Strided, found: Value, *, right: bool) -> None:
    def read(x: Strided, *at: Value) -> Value:
        return x.read(*at) if x.data.type.element.kind in "hg" else x.address(*at)[0]

    def precedes(a: Value, b: Value) -> Value:
        return (a < b) | ((b != b) & (a == a))  # NaN comes last

    *row, column = values.coordinates(thread)
    value, low, high = read(values, *row, column), var(0), var(sequence.shape[-1])
    for _ in repeat(lambda: low < high):
        middle = (low + high) // 2
        known = read(sequence, *row, middle)
        is_later = ~precedes(value, known) if right else precedes(known, value)
        low.set(select(is_later, middle + 1, low))
        high.set(select(is_later, high, middle))
    found[thread] = low


@tuned(search_sorted_op)
def search_sorted(sequence: Spec, values: Spec, *, side: str) -> Kernel:
    rank = max(values.ndim, 1)
    common = sequence.dtype.numpy
    if sequence.dtype is not values.dtype:
        common = np.result_type(
            *["f" if x.dtype.is_narrow else x.dtype.numpy for x in (sequence, values)]
        )

    def run(*arrays: Any) -> Any:
        found = cupy.empty(values.shape, np.int64)
        given = [Strided.of(x.astype(common, copy=False), rank) for x in arrays]
        search(found.size, *given, found, right=side == "right")
        return found

    return run
