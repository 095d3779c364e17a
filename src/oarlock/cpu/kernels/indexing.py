"""Gather and scatter. Every index is checked, and a bad one touches no memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.fusion import largest, smallest, type_of
from oarlock.codegen.language import (
    I64,
    U64,
    Value,
    divide_up,
    either,
    loop,
    maximum,
    minimum,
    pointer,
    select,
    spans,
    when,
)
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import target, threads
from oarlock.cpu.binding import bind
from oarlock.cpu.kernels.copying import bits, copy_run
from oarlock.cpu.kernels.reductions import around
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import ArrayArgument, arguments, fail, kernel, parallel
from oarlock.cpu.selection import is_worth_generating, tuned
from oarlock.ops.define.views import restride
from oarlock.ops.index.gather import gather_op, out_of_range, take_along_op
from oarlock.ops.index.scatter import scatter_along_op, scatter_reduce_op

BLOCK = 1024  # elements in an item of work
COLUMNS = 256  # of a scatter's item; items never share an element, so they need no locks
NARROW = 8  # fewer columns are combined one by one
COMBINE: dict[str, Any] = {
    "assign": lambda old, new: new,
    "add": lambda old, new: old + new,
    "mul": lambda old, new: old * new,
    "amax": largest,
    "amin": smallest,
}


def checked(index: Value, size: Value) -> Iterator[Value]:
    """A block that runs with the position counted from 0, or else fails the kernel."""
    index = index.to(I64)
    position = select(index < 0, index + size, index)
    for valid in either(position.view(U64) < size.view(U64)):
        if valid:
            yield position
        else:
            fail()


def _strides(*arrays: ArrayArgument) -> list[list[Value]]:
    return [[array.stride(axis) for axis in range(3)] for array in arrays]


@kernel
def take(itemsize: int, index_dtype: DType, along_rows: bool) -> None:
    """All are [outer, axis, inner]. An index axis of size 1 stands for the whole axis."""
    element = pointer(bits(itemsize))
    indices = pointer(type_of(index_dtype))
    out, x, index, *models, outer, length, inner = arguments(
        element, *[element, indices] * 2, I64, I64, I64
    )
    x, index = x.seen_as(models[0]), index.seen_as(models[1])
    xs, size = _strides(x)[0], x.size(1)
    ids = [select(index.size(axis) == 1, 0, index.stride(axis)) for axis in range(3)]
    if along_rows:
        blocks = divide_up(length, BLOCK)
        for item in parallel(outer * blocks, 4 * minimum(length, BLOCK)):
            row, start = item // blocks, item % blocks * BLOCK
            source, places, to = x + row * xs[0], index + row * ids[0], out + row * length
            for at in loop(start, minimum(start + BLOCK, length)):
                for position in checked(places[at * ids[1]], size):
                    to[at] = source[position * xs[1]]
        return
    share = divide_up(BLOCK, inner)
    blocks = divide_up(length, share)
    for item in parallel(outer * blocks, minimum(share, length) * (2 * inner + 8)):
        row, first = item // blocks, item % blocks * share
        source = x + row * xs[0]
        for line in loop(first, minimum(first + share, length)):
            places, to = index + row * ids[0] + line * ids[1], out + (row * length + line) * inner
            for whole_slices in either(ids[2] == 0):
                for at in [0] if whole_slices else loop(inner):
                    for position in checked(places[at * ids[2]], size):
                        if whole_slices:
                            copy_run(to, 1, source + position * xs[1], xs[2], inner)
                        else:
                            to[at] = source[position * xs[1] + at * xs[2]]


def _taking(x: ArraySpec, index: ArraySpec, shape: Any, index_shape: Any, axis: int) -> Kernel:
    sizes, own = around(shape, axis), around(x.shape, axis)
    function = take(x.dtype.itemsize, index.dtype, sizes[2] == 1)
    models = [ArraySpec(own, x.dtype), ArraySpec(index_shape, index.dtype)]
    return _bound(function, ArraySpec(shape, x.dtype), models, sizes, axis)


def _bound(
    function: Any,
    result: ArraySpec,
    models: Sequence[ArraySpec],
    sizes: Sequence[int],
    axis: int,
) -> Kernel:
    """The kernel takes its arrays, then the same seen with three axes, then `sizes`."""
    new = allocator(result.shape, result.dtype)

    def general(*arrays: Array) -> Array:
        merged = [array.reshape(model.shape) for array, model in zip(arrays, models)]
        if function(out := new(), *merged, *merged, *sizes):
            raise out_of_range(arrays[1], models[0].shape[1], axis)
        return out

    return bind(function, [result], [*map(_row_major_model, models), *sizes], general)


def _row_major_model(spec: ArraySpec) -> Array:
    """An array that has only a shape and strides, and is never read."""
    _, length, inner = spec.shape
    strides = [step * spec.dtype.itemsize for step in (length * inner, inner, 1)]
    return restride(np.empty(1, spec.dtype.numpy), spec.shape, strides)


def _fits(x: ArraySpec, index: ArraySpec, axis: int) -> bool:
    """Whether the axes before and after `axis` can each be merged into one."""
    differ = [at for at in range(x.ndim) if at != axis and x.shape[at] != index.shape[at]]
    return not differ and x.size > 0 and is_worth_generating(x.dtype, index.size)


@tuned(take_along_op)
def take_along(x: ArraySpec, index: ArraySpec, *, axis: int) -> Kernel | None:
    return (
        _taking(x, index, index.shape, around(index.shape, axis), axis)
        if _fits(x, index, axis)
        else None
    )


@tuned(gather_op)
def gather(x: ArraySpec, index: ArraySpec, *, axis: int) -> Kernel | None:
    shape = (*x.shape[:axis], index.size, *x.shape[axis + 1 :])
    if index.ndim != 1 or not (
        x.size and is_worth_generating(x.dtype, ArraySpec(shape, x.dtype).size)
    ):
        return None
    return _taking(x, index, shape, (1, index.size, 1), axis)


@kernel
def scatter(dtype: DType, index_dtype: DType, reduce: str, along_rows: bool) -> None:
    """All are [outer, axis, inner]. Each item copies its part of `x`, then works in order."""
    element = pointer(bits(dtype.itemsize) if reduce == "assign" else type_of(dtype))
    out, *arrays = arguments(element, *[element, pointer(type_of(index_dtype)), element] * 2)
    x, index, source = map(ArrayArgument.seen_as, arrays[:3], arrays[3:])
    (xs, ids, ss), combine = _strides(x, index, source), COMBINE[reduce]
    outer, size, inner, length = x.size(0), x.size(1), x.size(2), index.size(1)
    if along_rows:
        for row in parallel(outer, size + 4 * length):
            to, places, values = out + row * size, index + row * ids[0], source + row * ss[0]
            copy_run(to, 1, x + row * xs[0], xs[1], size)
            for at in loop(length):
                for position in checked(places[at * ids[1]], size):
                    to[position] = combine(to[position], values[at * ss[1]])
        return
    # Where blocks are few, each band of the result has its own item, which skips other indices.
    blocks, width = divide_up(inner, COLUMNS), minimum(inner, COLUMNS)
    most = select(ids[2] == 0, minimum((size + length) * width // (32 * length), size), 1)
    bands = maximum(minimum(divide_up(threads.wanted(), outer * blocks), most), 1)
    for item in parallel(outer * blocks * bands, (size + 2 * length) * maximum(width, 8) // bands):
        row, left = item // bands // blocks, item // bands % blocks * COLUMNS
        top, bottom = ((item % bands + step) * size // bands for step in (0, 1))
        to, width = out + row * size * inner + left, minimum(COLUMNS, inner - left)
        old = x + row * xs[0] + left * xs[2]
        is_one_run = (blocks == 1) & (xs[1] == inner * xs[2])
        for line in loop(top, select(is_one_run, top + 1, bottom)):
            count = select(is_one_run, (bottom - top) * inner, width)
            copy_run(to + line * inner, 1, old + line * xs[1], xs[2], count)
        for line in loop(length):
            places = index + row * ids[0] + line * ids[1] + left * ids[2]
            values = source + row * ss[0] + line * ss[1] + left * ss[2]
            for whole_slices in either((ids[2] == 0) & (ss[2] == 1) & (width >= NARROW)):
                for at in [0] if whole_slices else loop(width):
                    for position in checked(places[at * ids[2]], size):
                        into = to + position * inner
                        with when((position >= top) & (position < bottom)):
                            if not whole_slices:
                                into[at] = combine(into[at], values[at * ss[2]])
                                continue
                            for span in spans(width, target.host().lanes(max(dtype.itemsize, 4))):
                                into[span] = combine(into[span], values[span])


@tuned(scatter_along_op, scatter_reduce_op)
def scatter_along(
    x: ArraySpec, index: ArraySpec, source: ArraySpec, *, axis: int, reduce: str
) -> Kernel | None:
    if not _fits(x, index, axis) or (
        reduce != "assign" and (x.dtype.is_narrow or x.dtype.kind == "b")
    ):
        return None
    models = [ArraySpec(around(spec.shape, axis), spec.dtype) for spec in (x, index, source)]
    function = scatter(x.dtype, index.dtype, reduce, models[0].shape[2] == 1)
    return _bound(function, x, models, (), axis)
