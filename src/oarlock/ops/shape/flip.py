"""Reversing, rotating and rolling elements."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from oarlock.ir import sizes
from oarlock.ops.define import (
    Int32s,
    Int64s,
    IntArray,
    Shape,
    ShapeLike,
    Spec,
    Tensor,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    composite,
    native,
    public,
    saves,
    spread,
    truncated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.views import copy_op
from oarlock.ops.index.subscripts import signed_ints
from oarlock.ops.shape.concat import concat_op
from oarlock.ops.shape.reshape import ravel, with_shape
from oarlock.ops.shape.slice import along, slice_op
from oarlock.ops.shape.transpose import swap_axes


def _reversed(x: Tensor, axes: Sequence[int]) -> Tensor:
    index = [(n - 1, n, -1) if axis in axes else (0, n, 1) for axis, n in enumerate(x._shape)]
    return slice_op(x, index=tuple(index))


def _axes_one_by_one(name: str, args: Any, kwargs: Any) -> Any:
    """Paddle runs ``x.flip(0, 1)``, and takes the second number for `name`."""
    if len(args) == 3 and all(isinstance(axis, int) for axis in args[1:]):
        warnings.warn(
            f"{name}: as in Paddle, only axis {args[1]} is flipped, and {args[2]} is read as the "
            f"name. To flip both, pass {list(args[1:])}.",
            stacklevel=4,
        )
        return None
    return spread(1)(name, args, kwargs)


_axes_one_by_one.plain_until = 2  # type: ignore[attr-defined]


@public(method=True, also=["reverse"], route=_axes_one_by_one)
def flip(x: Tensor, axis: int | Sequence[int], name: str | None = None) -> Tensor:
    """Return a copy with the given axes reversed."""
    given = as_ints(axis, "each axis")
    return copy_op(_reversed(x, as_axes(given, x.ndim) if given else ()))


@public(method=True, aliases={"dims": "axes"})
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = [0, 1], name: str | None = None) -> Tensor:
    """Turn `x` by `k` quarter turns, from the first of the two axes towards the second."""
    plane = [axis_of(x, axis) for axis in as_ints(axes, "each axis")]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise ValueError(f"expected two different axes of shape {list(x._shape)}, got {axes}.")
    if not (turns := as_int(truncated(k), "k") % 4):
        return x
    flipped = _reversed(x, [[], plane[1:], plane, plane[:1]][turns])
    return copy_op(swap_axes(flipped, *plane) if turns % 2 else flipped)


@composite(widens=False)
def roll_op(x: Tensor, *, shifts: Shape, axes: Sequence[int]) -> Tensor:
    for shift, axis in zip(shifts, axes):
        length = x._shape[axis]
        moved = shift % sizes.dim_max(length, 1)
        parts = (length - moved, moved, 1), (0, length - moved, 1)
        x = concat_op(*[along(x, axis, part) for part in parts], axis=axis)
    return x


@roll_op.gradient
@saves()
def _(grad: Tensor, out: Spec, x: Spec, *, shifts: Shape, axes: Sequence[int]) -> Tensor:
    return roll_op(grad, shifts=tuple(-shift for shift in shifts), axes=axes)


@public(method=True)
def roll(
    x: Tensor,
    shifts: ShapeLike,
    axis: int | Sequence[int] | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Shift elements along each axis, or in row-major order. Those that leave come in again.

    >>> paddle.roll(paddle.arange(4), 1).tolist()
    [3, 0, 1, 2]
    """
    amounts, axes = signed_ints(shifts, "each shift"), () if axis is None else as_ints(axis)
    if len(amounts) != (len(axes) or 1):
        raise ValueError(f"each axis needs one shift, got shifts {amounts} for axes {axis}.")
    along_axes = tuple(as_axis(a, x.ndim) for a in axes) or (0,)
    if axes and x.ndim:
        return roll_op(x, shifts=tuple(amounts), axes=along_axes)
    return with_shape(roll_op(ravel(x), shifts=tuple(amounts), axes=along_axes), x._shape)


# Paddle's op types.


@native()
def flip_native(x: Tensor, axis: Int32s) -> Tensor:
    return flip(x, axis)


@native(tensors={"shifts": "ShiftsTensor"})
def roll_native(x: Tensor, shifts: IntArray = [], axis: Int64s = []) -> Tensor:
    return roll(x, shifts, axis or None)


@native()
def reverse_native(x: Tensor, axis: IntArray) -> Tensor:
    return flip(x, axis)
