"""Diagonals and triangles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import current_module
from oarlock.ir.sizes import dim_max, dim_min, fixed_shape, shapes_differ
from oarlock.ops.define import (
    Array,
    DType,
    DTypeAttribute,
    DTypeLike,
    Int64,
    IntLike,
    IntScalar,
    Operand,
    PlaceAttribute,
    PlaceLike,
    Primitive,
    Shape,
    Size,
    Spec,
    Tensor,
    ViewOp,
    as_axis,
    as_dtype,
    as_int,
    as_shape,
    as_tensors,
    composite,
    method,
    native,
    public,
    saves,
)
from oarlock.ops.define.views import copy_op, restride
from oarlock.ops.define.writes import check_writable, write, write_part
from oarlock.ops.index.getitem import put_at_op
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import ravel, with_rank
from oarlock.ops.shape.slice import put_slice_op
from oarlock.ops.shape.transpose import moveaxis
from oarlock.ops.tensor.creation import as_value, dtype_or, from_array, zeros_of
from oarlock.ops.tensor.devices import placed

Plane = tuple[int, int]  # the axes of rows and of columns


def _length(shape: Shape, offset: Size, axes: Plane) -> Size:
    rows, columns = shape[axes[0]] - dim_max(-offset, 0), shape[axes[1]] - dim_max(offset, 0)
    return dim_max(dim_min(rows, columns), 0)


class Diagonal(ViewOp):
    def infer(self, x: Spec, *, offset: Size, axes: Plane) -> Spec:
        rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
        return Spec((*rest, _length(x.shape, offset, axes)), x.dtype)

    def kernel(self, x: Array, *, offset: int, axes: Plane) -> Array:
        limit = max(x.shape)
        found = x.diagonal(min(max(offset, -limit), limit), *axes)
        first = [slice(None)] * x.ndim  # NumPy's own view is read-only
        first[axes[offset > 0]] = slice(abs(offset), None)
        return restride(x[tuple(first)], found.shape, found.strides)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, offset: Size, axes: Plane) -> Tensor:
        return self.put(broadcast(ops.zeros([], x.dtype), x.shape), grad, offset=offset, axes=axes)

    def put(self, x: Tensor, value: Tensor, *, offset: Size, axes: Plane) -> Tensor:
        steps = ops.arange(_length(x._shape, offset, axes))
        indices = [steps + dim_max(-offset, 0), steps + dim_max(offset, 0)][
            :: 1 if axes[0] < axes[1] else -1
        ]
        low, high = sorted(axes)
        if value.ndim > 1:
            value = moveaxis(value, -1, low if high == low + 1 else 0)
        return put_at_op(x, value, *indices, axes=(low, high))


class Triangle(Primitive):
    """A matrix of ones and zeros. A small one is made once, and copied for each call."""

    def infer(self, *, shape: Shape, dtype: DType, **attrs: Any) -> Spec:
        return Spec(shape, dtype)

    def reference(self, specs: Sequence[Spec], attrs: dict[str, Any], result: Any) -> Any:
        make = super().reference(specs, attrs, result)
        return make().copy if result.size * result.dtype.itemsize <= 4096 else make

    def kernel(self, *, shape: tuple[int, ...], dtype: DType, offset: int, lower: bool) -> Array:
        rows, columns = shape
        offset = min(max(offset, -rows), columns)
        below = current_module().tri(rows, columns, offset - (not lower), bool)
        return below if lower else ~below


diagonal_op, triangle_op = Diagonal(), Triangle()


@composite()
def eye_op(*, shape: Shape, dtype: DType) -> Tensor:
    rows, columns = map(ops.arange, shape)
    return ops.cast(ops.unsqueeze(rows, 1) == columns, dtype)


def _plane(ndim: int, first: int, second: int) -> Plane:
    if ndim < 2:
        raise ValueError(f"expected at least 2 axes, got {ndim}.")
    axes = as_axis(first, ndim), as_axis(second, ndim)
    if axes[0] == axes[1]:
        raise ValueError(f"the two axes must differ, got {first} and {second}.")
    return axes


@public(method=True, aliases={"dim1": "axis1", "dim2": "axis2"})
def diagonal(
    x: Tensor,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return a view of a diagonal of two axes, as the last axis. Positive offsets are above."""
    return diagonal_op(x, offset=as_int(offset, "offset"), axes=_plane(x.ndim, axis1, axis2))


@public(method=True, aliases={"src": "y", "dim1": "axis1", "dim2": "axis2"})
def diagonal_scatter(
    x: Tensor,
    y: Tensor,
    offset: IntLike = 0,
    axis1: int = 0,
    axis2: int = 1,
    name: str | None = None,
) -> Tensor:
    """Return `x` with what `diagonal` would show replaced by `y`."""
    offset, axes = as_int(offset, "offset"), _plane(x.ndim, axis1, axis2)
    shape = diagonal_op.infer(Spec.of(x._data), offset=offset, axes=axes).shape
    return diagonal_op.put(x, broadcast(as_value(y, x), shape), offset=offset, axes=axes)


@method
def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy with a diagonal replaced by `y`."""
    return diagonal_scatter(x, y, offset, dim1, dim2)


@method
def fill_diagonal_tensor_(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """Replace a diagonal by `y`."""
    check_writable(x)
    target = diagonal(x, offset, dim1, dim2)
    write(target, broadcast(as_value(y, x), target._shape))
    return x


@method
def fill_diagonal_(
    x: Tensor, value: Operand, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    """Set a diagonal to `value`. With `wrap`, it starts again in a tall matrix after a free row.

    A tensor of more than two axes must have equal sizes, and only its main diagonal is set.
    """
    check_writable(x)
    shape = x._shape
    if x.ndim < 2 or (x.ndim > 2 and (offset or shapes_differ(shape[1:], shape[:-1]))):
        raise ValueError(
            f"fill_diagonal_: expected a matrix, or equal sizes and no offset, got shape "
            f"{list(shape)} and offset {offset}."
        )
    if x.ndim > 2:
        indices = [ops.arange(shape[0])] * x.ndim
    elif wrap:
        rows = ops.arange(shape[0])
        columns = rows % (shape[1] + 1)
        inside = (columns < shape[1]) & (columns + offset >= 0) & (columns + offset < shape[1])
        indices = [rows[inside], columns[inside] + offset]
    else:
        steps = ops.arange(_length(shape, offset, (0, 1)))
        indices = [steps + dim_max(-offset, 0), steps + dim_max(offset, 0)]
    write_part(put_at_op, x, as_value(value, x), *indices, axes=tuple(range(x.ndim)))
    return x


def _embedded(x: Tensor, offset: Size, axes: Plane, padding: Operand = 0) -> Tensor:
    shape = list(x._shape[:-1])
    for axis in sorted(axes):
        shape.insert(axis, x._shape[-1] + abs(offset))
    background = broadcast(ops.full([], padding, x.dtype), shape)
    return diagonal_op.put(background, x, offset=offset, axes=axes)


@public(method=True)
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return square matrices on the axes `dim1` and `dim2`, with the last axis as a diagonal."""
    x = input if isinstance(input, Tensor) else ops.to_tensor(input)
    return _embedded(x, as_int(offset, "offset"), _plane(x.ndim + 1, dim1, dim2))


@public(method=True, aliases={"diagonal": "offset"})
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """Return a matrix with the vector `x` as a diagonal, or a copy of a diagonal of a matrix."""
    if x.ndim > 2:
        raise ValueError(f"expected a vector or a matrix, got shape {list(x._shape)}.")
    if x.ndim == 2:
        return copy_op(diagonal(x, offset))
    return _embedded(with_rank(x, 1), as_int(offset, "offset"), (0, 1), padding_value)


@public(method=True)
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """Return a matrix with all the elements of `x` as a diagonal."""
    return _embedded(ravel(x), as_int(offset, "offset"), (0, 1))


@public(method=True)
def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a matrix with the given ones along its diagonal. A vector counts as a row."""
    blocks = [with_rank(x, 2) for x in promoted(*as_tensors(inputs))]
    if shapes := [list(x._shape) for x in blocks if x.ndim > 2]:
        raise ValueError(f"a block can have at most 2 axes, got shape {shapes[0]}.")
    width, start, bands = sum([x._shape[1] for x in blocks]), 0, []
    for block in blocks:
        rows, columns = block._shape
        band = zeros_of(Spec([rows, width], block.dtype))
        index = (0, rows, 1), (start, columns, 1)
        bands.append(put_slice_op(band, block, index=index))
        start += columns
    return ops.concat(bands)


@public(aliases={"n": "num_rows", "m": "num_columns"})
def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a matrix with ones on its main diagonal and zeros elsewhere."""
    shape = as_shape([num_rows, num_rows if num_columns is None else num_columns])
    return eye_op(shape=shape, dtype=dtype_or(dtype))


def _triangle(x: Tensor, offset: IntLike, lower: bool) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"expected at least 2 axes, got shape {list(x._shape)}.")
    offset = as_int(offset, "diagonal")
    keep = triangle_op(shape=x._shape[-2:], dtype=dtypes.bool, offset=offset, lower=lower)
    return ops.where(keep, x, False)  # a zero that suits every dtype


@public(method=True, inplace=True)
def tril(
    x: Tensor, diagonal: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Set what is above a diagonal of the last two axes to zero.

    Args:
        diagonal: 0 is the main one, and positive numbers lie above it.

    >>> paddle.tril(paddle.to_tensor([[1, 2], [3, 4]])).tolist()
    [[1, 0], [3, 4]]
    """
    return _triangle(x, diagonal, lower=True)


@public(method=True, inplace=True)
def triu(
    x: Tensor, diagonal: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Set what is below a diagonal of the last two axes to zero.

    Args:
        diagonal: 0 is the main one, and positive numbers lie above it.

    >>> paddle.triu(paddle.to_tensor([[1, 2], [3, 4]])).tolist()
    [[1, 2], [0, 4]]
    """
    return _triangle(x, diagonal, lower=False)


def _triangle_indices(
    row: int, col: int | None, offset: int, lower: bool, dtype: DTypeLike
) -> Tensor:
    rows, columns = fixed_shape(as_shape([row, row if col is None else col]))
    edge = np.arange(rows) + int(as_int(offset, "offset"))
    counts = np.clip(edge + 1 if lower else columns - edge, 0, columns)
    starts = np.cumsum(counts) - counts - (0 if lower else columns - counts)
    found = np.repeat(np.arange(rows), counts), np.arange(counts.sum()) - np.repeat(starts, counts)
    return from_array(np.array(found, as_dtype(dtype).numpy))


@public()
def tril_indices(row: int, col: int, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """Return the rows and the columns that `tril` keeps, as a tensor of shape [2, n]."""
    return _triangle_indices(row, col, offset, True, dtype)


@public()
def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the rows and the columns that `triu` keeps, as a tensor of shape [2, n]."""
    return _triangle_indices(row, col, offset, False, dtype)


# Paddle's op types.


@native(inplace=True)
def tril_native(x: Tensor, diagonal: int = 0) -> Tensor:
    return tril(x, diagonal)


@native(inplace=True)
def triu_native(x: Tensor, diagonal: int = 0) -> Tensor:
    return triu(x, diagonal)


@native(legacy="diag_v2")
def diag_native(x: Tensor, offset: int = 0, padding_value: float = 0.0) -> Tensor:
    return diag(x, offset, padding_value)


@native()
def diag_embed_native(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return diag_embed(input, offset, dim1, dim2)


@native(slots={"x": "Input"})
def diagonal_native(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return diagonal(x, offset, axis1, axis2)


@native()
def eye_native(
    num_rows: IntScalar,
    num_columns: IntScalar = -1,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    is_square = type(num_columns) is int and num_columns < 0
    return eye(num_rows, None if is_square else num_columns, dtype, device=place)


@native(pir=False)
def tril_triu_native(x: Tensor, diagonal: int = 0, lower: bool = True) -> Tensor:
    return (tril_native if lower else triu_native)(x, diagonal)


@native(inplace=True)
def fill_diagonal_native(
    x: Tensor, value: float = 0.0, offset: int = 0, wrap: bool = False
) -> Tensor:
    return fill_diagonal_(copy_op(x), value, offset, wrap)


@native(inplace=True)
def fill_diagonal_tensor_native(
    x: Tensor, y: Tensor, offset: Int64 = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    return diagonal_scatter(x, y, offset, dim1, dim2)


@native(results="out")
def tril_indices_native(
    rows: int = 0,
    cols: int = 0,
    offset: int = 0,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return placed(tril_indices(rows, cols, offset, dtype or dtypes.int64), place)


@native(results="out")
def triu_indices_native(
    row: int = 0,
    col: int = 0,
    offset: int = 0,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return placed(triu_indices(row, col, offset, dtype or dtypes.int64), place)
