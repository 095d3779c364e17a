"""Kernels that only move elements: copies between any layouts, joins and products of vectors."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    I64,
    Span,
    Type,
    Value,
    divide_up,
    either,
    loop,
    minimum,
    pointer,
    shuffle,
    transposed,
    value_of,
    var,
    when,
)
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, dtype_of
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu import objects, target
from oarlock.cpu.binding import bind
from oarlock.cpu.loops import LARGE
from oarlock.cpu.memory import allocator
from oarlock.cpu.runtime import REST, arguments, kernel, parallel
from oarlock.cpu.selection import is_worth_generating, tuned
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.define.views import copy_op
from oarlock.ops.shape.concat import concat_op, stack_op
from oarlock.ops.shape.diagonals import eye_op
from oarlock.ops.shape.meshgrid import cartesian_prod_op
from oarlock.ops.shape.slice import numpy_index, put_slice_op, slice_op

TILE = 64  # a transposed copy goes by squares of this side
RUN = 4096  # a straight copy by blocks of about this many elements
MAX_FACTORS = 8
_concatenate = inspect.unwrap(np.concatenate)  # without the search for overrides


def bits(itemsize: int) -> Type:
    return Type("u", 8 * itemsize)


@kernel
def copy_tiles(itemsize: int, crosswise: bool) -> None:
    """Each row of `axes` is a size and two strides: columns first, then rows, then the rest."""
    element = pointer(bits(itemsize))
    out, x, axes, rank, tiles, width, height = arguments(element, element, pointer(I64), *[I64] * 4)
    (columns, out_step, step), (rows, out_pitch, pitch) = (
        [axes[3 * a + f] for f in range(3)] for a in (0, 1)
    )
    across, down = divide_up(columns, width), divide_up(rows, height)
    for tile in parallel(tiles, width * height * (4 if crosswise else 2)):
        left, top, rest = (
            tile % across * width,
            tile // across % down * height,
            var(tile // across // down),
        )
        to, source = (
            var(out + left * out_step + top * out_pitch),
            var(x + left * step + top * pitch),
        )
        for axis in loop(2, rank):
            at = rest % axes[3 * axis]
            to += at * axes[3 * axis + 1]
            source += at * axes[3 * axis + 2]
            rest.set(rest // axes[3 * axis])
        size = minimum(width, columns - left), minimum(height, rows - top)
        if crosswise:
            cross(to.read(), out_pitch, source.read(), step, *size)
        else:
            for row in loop(size[1]):
                copy_run(to + row * out_pitch, out_step, source + row * pitch, step, size[0])


def copy_contiguous(out: Value, x: Value, count: Value) -> None:
    """The last vector overlaps the one before."""
    lanes = target.host().lanes(out.type.element.size)
    for is_long in either(count >= 2 * lanes):
        for start in loop(0, count, 2 * lanes) if is_long else loop(count):
            at = Span(minimum(start, count - 2 * lanes), 2 * lanes) if is_long else start
            out[at] = x[at]


def copy_run(out: Value, out_step: Any, x: Value, step: Value, count: Value) -> None:
    lanes, done = target.host().lanes(out.type.element.size), var(0)
    with when((count >= lanes) & (out_step == 1) & (abs(step) <= 1)):
        for known in (1, 0, -1):
            with when(step == known):
                bulk = count & -(4 * lanes) if known >= 0 else 0
                for start in loop(0, bulk, 4 * lanes) if known >= 0 else ():
                    out[Span(start, 4 * lanes)] = x[Span(start, 4 * lanes)] if known else x[0]
                for start in loop(bulk, count, lanes):
                    at = Span(minimum(start, count - lanes), lanes)
                    if known < 0:
                        vector = x[Span(1 - lanes - at.start, lanes)]
                        out[at] = shuffle(vector, vector, range(lanes)[::-1])
                    else:
                        out[at] = x[at] if known else x[0]
        done.set(count)
    for one in loop(done, count):
        out[one * out_step] = x[one * step]


def cross(out: Value, pitch: Value, x: Value, step: Value, columns: Value, rows: Value) -> None:
    """`out` is contiguous along its columns, and `x` along its rows."""
    lanes = min(8, target.host().lanes(out.type.element.size))
    for whole in either((columns >= lanes) & (rows >= lanes)):
        size = lanes if whole else 1
        for first in loop(0, rows, size):
            for second in loop(0, columns, size):
                row, column = minimum(first, rows - size), minimum(second, columns - size)
                square = [(x + (column + i) * step)[Span(row, size)] for i in range(size)]
                for i, vector in enumerate(transposed(square)):
                    (out + (row + i) * pitch)[Span(column, size)] = vector


@functools.lru_cache(1024)
def _tiling(shape: Any, out_strides: Any, strides: Any, itemsize: int) -> tuple[Any, ...]:
    axes: list[list[int]] = []
    for out_stride, size, stride in sorted(
        zip(out_strides, shape, strides), key=lambda a: abs(a[0])
    ):
        axis = [size, out_stride // itemsize, stride // itemsize]
        if axes and axis[1:] == [axes[-1][0] * step for step in axes[-1][1:]]:
            axes[-1][0] *= size
        elif size > 1:
            axes.append(axis)
    axes += [[1, 0, 0]] * (2 - len(axes))
    along = [at for at, axis in enumerate(axes) if axis[2] == 1]
    crosswise = axes[0][1] == 1 and bool(along) and along[0] > 0 and axes[0][2] != 0
    if crosswise:
        axes.insert(1, axes.pop(along[0]))
    elif len(axes) > 2 and axes[0][0] * axes[1][0] < RUN // 8 and axes[2][0] > axes[1][0]:
        axes.insert(1, axes.pop(2))  # a tile of two short axes would be mostly overhead
    width = min(axes[0][0], TILE if crosswise else RUN)
    height = min(axes[1][0], RUN // width)
    tiles = divide_up(axes[0][0], width) * divide_up(axes[1][0], height)
    tiles *= math.prod(axis[0] for axis in axes[2:])
    return copy_tiles(itemsize, crosswise), np.array(axes), len(axes), tiles, width, height


@functools.lru_cache(1024)
def _forwards(out_strides: Any, strides: Any, itemsize: int) -> tuple[slice, ...] | None:
    """The index, if one is needed, by which each array runs forwards where it is contiguous."""
    pairs = zip(out_strides, strides)
    steps = [to if abs(to) == itemsize or abs(step) != itemsize else step for to, step in pairs]
    if min(steps, default=0) >= 0:
        return None
    return tuple([slice(None, None, -1 if step < 0 else 1) for step in steps])


def _has_whole_strides(x: Array) -> bool:
    """A complex view of real numbers may step by half an element."""
    return x.dtype.kind != "c" or not any(stride % x.itemsize for stride in x.strides)


def copy_into(out: Array, x: Array) -> Array:
    """For arrays of one shape and dtype that do not overlap."""
    if x.size < LARGE or x.itemsize > 8 or not (_has_whole_strides(out) and _has_whole_strides(x)):
        out[...] = x
    else:
        index = _forwards(out.strides, x.strides, x.itemsize)
        to, source = (out[index], x[index]) if index else (out, x)
        function, *tiling = _tiling(x.shape, to.strides, source.strides, x.itemsize)
        function(to, source, *tiling)
    return out


def row_major(x: Array) -> Array:
    return x if x.flags.c_contiguous else copy_into(allocator(x.shape, dtype_of(x.dtype))(), x)


def contiguous_rows(x: Array) -> Array:
    """`x`, or a copy if its last axis has gaps."""
    return x if x.strides[-1] == x.itemsize else row_major(x)


def on_row_major(
    function: Callable[..., int], results: Sequence[ArraySpec], *constants: Any
) -> Kernel:
    """`bind` for a kernel that needs row-major arrays and cannot fail."""
    plain = bind(function, results, constants)
    return bind(function, results, constants, lambda *arrays: plain(*map(row_major, arrays)))


@tuned(copy_op)
def copy(x: ArraySpec) -> Kernel:
    new = allocator(x.shape, x.dtype)
    return np.ndarray.copy if x.size < LARGE else lambda array: copy_into(new(), array)


@tuned(put_slice_op)
def put_slice(x: ArraySpec, value: ArraySpec, *, index: Any) -> Kernel | None:
    if x.size < LARGE or value.dtype is not x.dtype:
        return None
    part, shape = numpy_index(index), fixed_shape(slice_op.infer(x, index=index).shape)
    is_image = x.ndim == value.ndim == len(shape) == 4

    def run(array: Array, new: Array) -> Array:
        if is_image and new.strides[1] == new.itemsize < new.strides[3]:  # it stays channels-last
            out = allocator((x.shape[0], *x.shape[2:], x.shape[1]), x.dtype)().transpose(0, 3, 1, 2)
        else:
            out = allocator(x.shape, x.dtype)()
        if math.prod(shape) < x.size:
            copy_into(out, array)
        copy_into(out[part], new if new.shape == shape else np.broadcast_to(new, shape))
        return out

    return run


@kernel
def join_rows(itemsize: int) -> None:
    """Row-major matrices side by side, in one pass, so that each line of `out` is written once."""
    element = bits(itemsize)
    out, count, parts = arguments(pointer(element), I64, REST)
    rows, pitch = out.size(0), out.size(1)
    height = divide_up(RUN, pitch)
    for item in parallel(divide_up(rows, height), 2 * height * pitch):
        to = var(out + 0)
        for number in loop(count):
            x, width = objects.data(parts[number], element), objects.shape(parts[number])[1]
            for row in loop(item * height, minimum((item + 1) * height, rows)):
                copy_run(to + row * pitch, 1, x + row * width, value_of(1, I64), width)
            to += width


def _join_channels(out: Array, images: Sequence[Array]) -> bool:
    """If all are channels-last."""
    parts = [x.transpose(0, 2, 3, 1) for x in images]
    if out.itemsize > 8 or not all(part.flags.c_contiguous and part.size for part in parts):
        return False
    rows = [part.reshape(-1, part.shape[3]) for part in (out, *parts)]
    join_rows(out.itemsize)(rows[0], len(parts), *rows[1:])
    return True


def _join(
    xs: Sequence[ArraySpec], shape: Sequence[int], axis: int, places: Sequence[Any]
) -> Kernel:
    parts = [(*[slice(None)] * axis, place, ...) for place in places]

    def join(*arrays: Array) -> Array:
        first = arrays[0]
        if first.ndim == len(shape) == 4 and first.strides[1] == first.itemsize < first.strides[3]:
            batch, channels, *size = shape  # images stay channels-last
            image = allocator((batch, *size, channels), xs[0].dtype)()
            out = image.transpose(0, 3, 1, 2)
            if axis == 1 and _join_channels(image, arrays):
                return out
        else:
            out = allocator(shape, xs[0].dtype)()
        for part, array in zip(parts, arrays):
            copy_into(out[part], array)
        return out

    return join


@tuned(concat_op)
def concat(*xs: ArraySpec, axis: int) -> Kernel:
    if max(x.size for x in xs) < LARGE:
        return lambda *arrays: _concatenate(arrays, axis)
    ends = np.cumsum([x.shape[axis] for x in xs]).tolist()
    shape = (*xs[0].shape[:axis], ends[-1], *xs[0].shape[axis + 1 :])
    return _join(xs, shape, axis, [*map(slice, [0, *ends], ends)])


@tuned(stack_op)
def stack(*xs: ArraySpec, axis: int) -> Kernel:
    return _join(xs, (*xs[0].shape[:axis], len(xs), *xs[0].shape[axis:]), axis, range(len(xs)))


@kernel
def product_rows(itemsize: int, count: int) -> None:
    out, *vectors, last = arguments(*[pointer(bits(itemsize))] * (count + 1))
    length, step = last.size(0), last.stride(0)
    for group in parallel(out.size(0) // length, length * count):
        rest = group
        leading: list[Value] = []
        for vector in reversed(vectors):
            leading.insert(0, vector[rest % vector.size(0) * vector.stride(0)])
            rest = rest // vector.size(0)
        for at in loop(length):
            for column, value in enumerate([*leading, last[at * step]]):
                out[(group * length + at) * count + column] = value


@tuned(cartesian_prod_op)
def cartesian_prod(*xs: ArraySpec) -> Kernel | None:
    rows, dtype = math.prod(x.size for x in xs), xs[0].dtype
    if not (
        1 < len(xs) <= MAX_FACTORS and all(x.ndim for x in xs) and is_worth_generating(dtype, rows)
    ):
        return None
    return bind(product_rows(dtype.itemsize, len(xs)), [ArraySpec((rows, len(xs)), dtype)])


@tuned(eye_op)
def _eye(*, shape: tuple[int, int], dtype: DType) -> Kernel:
    """A small one is made once, and copied for each call."""
    make = functools.partial(np.eye, *shape, dtype=dtype.numpy)
    return make().copy if math.prod(shape) * dtype.itemsize <= 4096 else make
