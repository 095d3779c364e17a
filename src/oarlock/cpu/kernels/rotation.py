"""Rotary position embedding, in one pass."""

from __future__ import annotations

import numpy as np

from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import F32, Span, Value, pointer, shuffle, spans
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target
from oarlock.cpu.kernels.copying import contiguous_rows
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import is_single_or_half, tuned
from oarlock.ops.nn.position_encoding import rotate_op


@kernel
def rotate_rows(dtype: DType, table_dtype: DType, neighbours: bool) -> None:
    """All have the same four sizes, and a contiguous last axis."""
    arrays = arguments(*[pointer(type_of(d)) for d in (dtype, dtype, table_dtype, table_dtype)])
    lanes, (second, third, size) = target.host().lanes(4), map(arrays[0].size, (1, 2, 3))
    for row in parallel(arrays[0].size(0) * second * third, 4 * size):
        place = row // third // second, row // third % second, row % third
        out, x, sines, cosines = (
            array + sum(at * array.stride(axis) for axis, at in enumerate(place))
            for array in arrays
        )

        def store(span: Span, own: Value, partner: Value) -> None:
            out[span] = own * cosines[span].to(F32) + partner * sines[span].to(F32)

        for span in spans(size if neighbours else size // 2, lanes):
            own = x[span].to(F32)
            if neighbours:
                turned = [lane - 1 if lane % 2 else lanes + lane + 1 for lane in range(lanes)]
                store(span, own, shuffle(own, -own, turned))
                continue
            other = x[later := span._replace(start=span.start + size // 2)].to(F32)
            store(span, own, -other)
            store(later, other, own)


@tuned(rotate_op)
def rotate(x: ArraySpec, sines: ArraySpec, cosines: ArraySpec, neighbours: bool) -> Kernel | None:
    are_plain = is_single_or_half(x.dtype) and is_single_or_half(sines.dtype) and x.size
    if not are_plain or sines.dtype is not cosines.dtype:
        return None
    if np.broadcast_shapes(x.shape, sines.shape, cosines.shape) != x.shape:
        return None
    if not x.shape[3] == sines.shape[3] == cosines.shape[3]:
        return None
    function, new = rotate_rows(x.dtype, sines.dtype, neighbours), allocator(x.shape, x.dtype)

    def run(array: Array, *tables: Array) -> Array:
        spread = [np.broadcast_to(contiguous_rows(table), x.shape) for table in tables]
        function(out := new(), contiguous_rows(array), *spread)
        return out

    return run
