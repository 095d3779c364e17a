"""Subscripts of several index tensors, as gathers and scatters of rows; and finding nonzeros."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.codegen.language import I64, divide_up, loop, minimum, pointer, var, when
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.kernels.copying import RUN, row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import arguments, kernel, parallel
from oarlock.cpu.selection import is_large, tuned
from oarlock.cpu.widening import converter
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.index.gather import check_range, gather_op
from oarlock.ops.index.getitem import (
    add_at_op,
    mask_indices_op,
    put_at_op,
    row_number_op,
    take_at_op,
)
from oarlock.ops.index.scatter import scatter_along_op
from oarlock.ops.math.reductions import Axes
from oarlock.ops.math.searching import nonzero_op


def _as_rows(x: ArraySpec, indices: Sequence[ArraySpec], axes: Axes) -> Any:
    """The shape of `x` with those axes as one, and a function from indices to its positions."""
    if axes[-1] - axes[0] >= len(axes) or not x.size:
        return None
    groups = slice(axes[0]), slice(axes[0], axes[-1] + 1), slice(axes[-1] + 1, None)

    def positions(*arrays: Array) -> Array:
        found: Any = 0
        for axis, index in zip(axes, arrays):
            check_range(index, x.shape[axis], axis)
            wide = converter(dtypes.dtype_of(index.dtype), dtypes.int64)(index)
            found = row_number_op.run([found, wide, x.shape[axis]], {})
        return row_major(found).reshape(-1)

    return [math.prod(x.shape[group]) for group in groups], positions


@tuned(take_at_op)
def take_at(x: ArraySpec, *indices: ArraySpec, axes: Axes) -> Kernel | None:
    result = take_at_op.infer(x, *indices, axes=axes)
    if not (is_large(result) and (found := _as_rows(x, indices, axes))):
        return None
    shape, positions = found

    def run(array: Array, *arrays: Array) -> Array:
        if x.size > 4 * result.size and not array.flags.c_contiguous:  # not worth a copy
            return take_at_op.kernel(array, *arrays, axes=axes).copy()
        rows = gather_op.run([row_major(array).reshape(shape), positions(*arrays)], {"axis": 1})
        return rows.reshape(result.shape)

    return run


def _change_at(
    reduce: str, x: ArraySpec, value: ArraySpec, *indices: ArraySpec, axes: Axes
) -> Kernel | None:
    picked = take_at_op.infer(x, *indices, axes=axes)
    if not (
        picked.size and (is_large(picked) or is_large(x)) and (found := _as_rows(x, indices, axes))
    ):
        return None
    (outer, length, inner), positions = found

    def run(array: Array, values: Array, *arrays: Array) -> Array:
        source = np.broadcast_to(values, fixed_shape(picked.shape)).reshape(outer, -1, inner)
        index = np.broadcast_to(positions(*arrays)[:, None], source.shape)
        operands = [array.reshape(outer, length, inner), index, source]
        return scatter_along_op.run(operands, {"axis": 1, "reduce": reduce}).reshape(x.shape)

    return run if value.dtype is x.dtype else None


tuned(put_at_op)(functools.partial(_change_at, "assign"))
tuned(add_at_op)(functools.partial(_change_at, "add"))


@kernel
def unravel(rank: int) -> None:
    """The coordinates of ascending positions, with any strides. Only a new row takes divisions."""
    out, positions, *shape = arguments(pointer(I64), pointer(I64), *[I64] * rank)
    for item in parallel(divide_up(positions.size(0), RUN), 2 * rank * RUN):
        start, leading = var(-shape[-1]), [var(0) for _ in shape[1:]]
        for at in loop(item * RUN, minimum((item + 1) * RUN, positions.size(0))):
            position = positions[at]
            with when(position - start >= shape[-1]):
                rest = position // shape[-1]
                start.set(rest * shape[-1])
                for coordinate, size in reversed([*zip(leading, shape)]):
                    coordinate.set(rest % size)
                    rest = rest // size
            for axis, coordinate in enumerate([*leading, position - start]):
                out[at * out.stride(0) + axis * out.stride(1)] = coordinate


@tuned(nonzero_op)
def nonzero(x: ArraySpec) -> Kernel | None:
    if not is_large(x):
        return None
    as_mask = converter(x.dtype, dtypes.bool)

    def run(array: Array) -> Array:
        positions = np.flatnonzero(row_major(as_mask(array)))
        unravel(x.ndim)(
            out := allocator((len(positions), x.ndim), dtypes.int64)(), positions, *x.shape
        )
        return out

    return run


@tuned(mask_indices_op)
def mask_indices(mask: ArraySpec, *, flat: bool) -> Kernel | None:
    def run(array: Array) -> tuple[Array, ...]:
        positions = np.flatnonzero(array)
        out = allocator((mask.ndim, len(positions)), dtypes.int64)()
        unravel(mask.ndim)(out.T, positions, *mask.shape)
        return tuple(out)

    return run if is_large(mask) and mask.ndim > 1 and not flat else None
