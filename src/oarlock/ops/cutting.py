"""Functions that cut out parts of a tensor, or put them back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.dims import dim_max, dim_min
from oarlock.core.errors import AxisError
from oarlock.core.views import copy_op
from oarlock.ops.define import (
    IntLike,
    ShapeLike,
    Size,
    Tensor,
    as_int,
    as_ints,
    method,
    public,
    surely,
    violated,
)
from oarlock.ops.indexing import as_value
from oarlock.ops.slicing import (
    Index,
    along,
    axis_of,
    put_slice_op,
    sections,
    slice_op,
    split,
    split_op,
    unbind,
)
from oarlock.ops.subscripts import from_start, position_entry, range_entry, signed_int, signed_ints


def _ranges(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> Index:
    chosen = [axis_of(x, axis) for axis in as_ints(axes, "each axis")]
    steps = [1] * len(chosen) if strides is None else as_ints(strides, "each stride")
    bounds = signed_ints(starts, "each start"), signed_ints(ends, "each end"), steps
    if any(len(listed) != len(chosen) for listed in bounds):
        raise ValueError(
            f"each of the {len(chosen)} axes needs one start, end and stride, got "
            f"{', '.join(str(len(listed)) for listed in bounds)}."
        )
    index = [(0, size, 1) for size in x._shape]
    for axis, start, end, step in zip(chosen, *bounds):
        index[axis] = range_entry(start, end, step, x._shape[axis])
    return tuple(index)


@public(method=True)
def slice(input: Tensor, axes: Sequence[int], starts: ShapeLike, ends: ShapeLike) -> Tensor:
    """Return the view ``start:end`` of each listed axis. Bounds work as in Python."""
    return slice_op(input, index=_ranges(input, axes, starts, ends, None))


@public(method=True)
def strided_slice(
    x: Tensor,
    axes: Sequence[int],
    starts: ShapeLike,
    ends: ShapeLike,
    strides: ShapeLike,
    name: str | None = None,
) -> Tensor:
    """Return the view ``start:end:stride`` of each listed axis."""
    return slice_op(x, index=_ranges(x, axes, starts, ends, strides))


@public(method=True)
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Sequence[int],
    starts: ShapeLike,
    ends: ShapeLike,
    strides: ShapeLike,
    name: str | None = None,
) -> Tensor:
    """Return `x` with what `strided_slice` would show replaced by `value`, which broadcasts."""
    return put_slice_op(x, as_value(value, x), index=_ranges(x, axes, starts, ends, strides))


@public(method=True, aliases={"src": "values"})
def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """Return `x` with position `index` of `axis` replaced by `values`."""
    axis = axis_of(x, axis)
    entries = *[(0, n, 1) for n in x._shape[:axis]], position_entry(index, x._shape[axis], axis)
    return put_slice_op(x, as_value(values, x), index=entries)


@public()
def crop(
    x: Tensor,
    shape: ShapeLike | None = None,
    offsets: ShapeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Copy the block of `shape` that starts at `offsets`. A size of -1 reaches to the end."""
    starts = [0] * x.ndim if offsets is None else as_ints(offsets, "each offset")
    sizes = [-1] * x.ndim if shape is None else as_ints(shape, "each size")
    index = [
        (start, length - start if surely(size == -1) else size, 1)
        for start, size, length in zip(starts, sizes, x._shape)
    ]
    if not len(starts) == len(sizes) == x.ndim or any(
        violated(start < 0) or violated(size < 0) or violated(start + size > length)
        for (start, size, _), length in zip(index, x._shape)
    ):
        raise ValueError(
            f"a block of shape {list(sizes)} at {list(starts)} does not fit in {list(x._shape)}."
        )
    return copy_op(slice_op(x, index=tuple(index)))


@public(method=True)
def narrow(input: Tensor, dim: int, start: IntLike, length: int) -> Tensor:
    """Return the view of `length` positions of `dim` from `start`, which may be negative."""
    axis = axis_of(input, dim)
    size, count = input._shape[axis], as_int(length, "the length")
    first = from_start(signed_int(start, "the start"), size)
    if violated(first < 0) or violated(count < 0) or violated(first + count > size):
        raise AxisError(f"{count} positions from {start} do not fit in an axis of size {size}.")
    return along(input, axis, (first, count, 1))


@public(method=True)
def chunk(x: Tensor, chunks: int, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Cut `x` into `chunks` equal copies. For sizes that do not divide, use `tensor_split`."""
    return split(x, as_int(chunks, "chunks"), axis)


@method
def split_with_sizes(self: Tensor, split_sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    """Cut this tensor into views of the given sizes."""
    axis, sizes = axis_of(self, dim), as_ints(split_sizes, "each size")
    if any(violated(size < 0) for size in sizes) or violated(sum(sizes) != self._shape[axis]):
        raise ValueError(
            f"split_with_sizes: sizes {list(sizes)} do not add up to axis {axis} of shape "
            f"{list(self._shape)}."
        )
    return sections(self, axis, sizes)


@public(method=True)
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Return a copy of each position of `axis`. `num` states their number if that is unknown."""
    axis = axis_of(x, axis)
    if num is not None:
        if violated(x._shape[axis] != num):
            raise ValueError(f"num is {num}, but axis {axis} has size {x._shape[axis]}.")
        x = along(x, axis, (0, num, 1))
    return [copy_op(part) for part in unbind(x, axis)]


_CUTS = dict.fromkeys(("indices_or_sections", "sections", "indices"), "num_or_indices")


@public(method=True, aliases=_CUTS)
def tensor_split(
    x: Tensor, num_or_indices: int | Sequence[int], axis: IntLike = 0, name: str | None = None
) -> list[Tensor]:
    """Cut `x` into a number of nearly equal copies, the larger first, or at the given positions.

    >>> [part.tolist() for part in paddle.tensor_split(paddle.arange(5), 3)]
    [[0, 1], [2, 3], [4]]
    """
    axis = axis_of(x, axis)
    length = x._shape[axis]
    if isinstance(num_or_indices, list | tuple) or getattr(num_or_indices, "ndim", None):
        cuts: list[Size] = [None, *signed_ints(num_or_indices, "each position"), None]
        entries = [range_entry(start, end, 1, length) for start, end in zip(cuts, cuts[1:])]  # noqa: RUF007
        return [copy_op(along(x, axis, entry)) for entry in entries]
    count = as_int(num_or_indices, "the number of parts")
    if count <= 0:
        raise ValueError(f"the number of parts must be positive, got {count}.")
    extra = [dim_min(dim_max(length % count - at, 0), 1) for at in range(count)]
    return list(split_op(x, axis=axis, sizes=tuple([length // count + one for one in extra])))


def _split_axis(x: Tensor, cuts: Any, axis: int) -> list[Tensor]:
    if x.ndim <= axis:
        raise ValueError(f"expected at least {axis + 1} axes, got shape {list(x._shape)}.")
    return tensor_split(x, cuts, axis)


@public(method=True, aliases=_CUTS)
def hsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 1, or along the only axis of a vector."""
    return _split_axis(x, num_or_indices, int(x.ndim > 1))


@public(method=True, aliases=_CUTS)
def vsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 0 of at least two."""
    if x.ndim < 2:
        raise ValueError(f"expected at least 2 axes, got shape {list(x._shape)}.")
    return tensor_split(x, num_or_indices, 0)


@public(method=True, aliases=_CUTS)
def dsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 2."""
    return _split_axis(x, num_or_indices, 2)
