"""Sampling images at given points. Coordinates run from -1 to 1 and list the last axis first."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

from oarlock import ops
from oarlock.autograd.tape import pullback
from oarlock.core import dtypes
from oarlock.ir.sizes import dim_max, shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    IntArray,
    ShapeLike,
    Spec,
    Tensor,
    as_shape,
    check_choice,
    composite,
    elementwise,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.index.gather import take_along_op
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.casts import floating
from oarlock.ops.tensor.creation import positions

IN_PIXELS = "pixels"  # as a padding: zeros, for a grid that counts pixels. NaN lies outside.


@elementwise(REAL_FLOAT)
def pixel_position_op(point: Tensor, size: Tensor, *, padding: str, corners: bool) -> Tensor:
    if padding == IN_PIXELS:
        return ops.where(point == point, point, -2)
    at = (point + 1) * (size - 1) / 2 if corners else ((point + 1) * size - 1) / 2
    if padding == "zeros":
        return at
    if padding == "reflection":
        edge, span = (0.0, ops.maximum(size - 1, 1)) if corners else (-0.5, size)
        folded = at - edge - 2 * span * ops.floor((at - edge) / (2 * span))
        at = ops.where(folded > span, 2 * span - folded, folded) + edge
    return ops.where(at <= 0, 0, ops.where(at >= size - 1, size - 1, at))


@elementwise(REAL_FLOAT)
def pixel_slope_op(point: Tensor, size: Tensor, **attrs: Any) -> Any:
    position = functools.partial(pixel_position_op.body, **attrs)
    return pullback(position, [point, size], [True, False], [ops.cast(size == size, size.dtype)])[0]


def _neighbours(at: Tensor, size: Any, mode: str) -> list[tuple[Tensor, Tensor]]:
    """Along one axis, each pixel to read and its weight. Those outside weigh nothing."""
    if mode == "nearest":
        found: Any = [(ops.round(at), ops.ones_like(at))]
        outside: Any = 0
    else:
        low = ops.floor(at)
        found = [(low, low + 1 - at), (low + 1, at - low)]
        outside = ops.where(at != at, at, 0)  # so that a grid that has diverged shows
    masked = []
    for pixel, weight in found:
        inside = (pixel >= 0) & (pixel < size)
        index = ops.cast(ops.where(inside, pixel, 0), dtypes.int64)
        masked.append((index, ops.where(inside, weight, outside)))
    return masked


@composite()
def grid_sample_op(x: Tensor, grid: Tensor, *, mode: str, padding: str, corners: bool) -> Tensor:
    batch, channels, *sizes = x._shape
    count = math.prod(grid._shape[1:-1])
    points = ops.unbind(with_shape(grid, (batch, 1, count, len(sizes))), 3)[::-1]
    axes = [
        _neighbours(pixel_position_op(point, size, padding=padding, corners=corners), size, mode)
        for point, size in zip(points, sizes)
    ]
    pixels = with_shape(x, (batch, channels, math.prod(sizes)))
    total = None
    for (index, weight), *others in itertools.product(*axes):
        for (position, share), size in zip(others, sizes[1:]):
            index, weight = index * size + position, weight * share
        values = take_along_op(pixels, broadcast(index, (batch, channels, count)), axis=2)
        total = add_sample_op(0.0 if total is None else total, values, weight)
    assert total is not None
    return with_shape(total, (batch, channels, *grid._shape[1:-1]))


@composite()
def grid_sample_grad_op(grad: Tensor, x: Tensor, grid: Tensor, *, of_grid: bool, **how: Any) -> Any:
    sample = functools.partial(grid_sample_op.decomposed, **how)
    found = pullback(sample, [x, grid], [not of_grid, of_grid], [grad])[of_grid]
    return ops.zeros_like(grid) if found is None else found


@grid_sample_op.gradient
@saves("x", "grid")
def _(grad: Tensor, out: Spec, x: Tensor, grid: Tensor, **how: Any) -> Any:
    return [
        functools.partial(grid_sample_grad_op, grad, x, grid, of_grid=of_grid, **how)
        for of_grid in (False, True)
    ]


@elementwise(REAL_FLOAT)
def add_sample_op(total: Tensor, value: Tensor, weight: Tensor) -> Tensor:
    # A point outside reads some other pixel, whose NaN or infinity must not spread.
    return total + ops.where((weight == 0) & (value - value != 0), 0, value) * weight


@public()
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Read [N, C, H, W] at a grid of [N, h, w, 2], or [N, C, D, H, W] at [N, d, h, w, 3].

    A point of the grid is (x, y), from -1 to 1. The result has the grid's spatial size.

    Args:
        mode: "bilinear" or "nearest".
        padding_mode: What lies outside: "zeros", "border" or "reflection".
        align_corners: Whether -1 and 1 are the outer pixels' centres, or their outer edges.

    >>> image = paddle.to_tensor([[[[0.0, 1.0], [2.0, 3.0]]]])
    >>> x = paddle.to_tensor([[[[0.0, 0.0], [1.0, -1.0]]]])
    >>> paddle.nn.functional.grid_sample(image, x).tolist()
    [[[[1.5, 1.0]]]]
    """
    check_choice("mode", mode, ("bilinear", "nearest"))
    check_choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    if (
        x.ndim not in (4, 5)
        or grid.ndim != x.ndim
        or shapes_differ((grid._shape[0], grid._shape[-1]), (x._shape[0], x.ndim - 2))
    ):
        raise ValueError(
            "expected [N, C, H, W] with a grid of [N, h, w, 2], or [N, C, D, H, W] with one of "
            f"[N, d, h, w, 3], got {list(x._shape)} and {list(grid._shape)}."
        )
    if any(violated(size == 0) for size in x._shape[2:]):
        raise ValueError(f"there is nothing to sample in shape {list(x._shape)}.")
    grid = with_shape(grid, (*grid._shape[:-1], x.ndim - 2))
    attrs: Any = {"mode": mode, "padding": padding_mode, "corners": bool(align_corners)}
    return grid_sample_op(*promoted(x, grid), **attrs)


@public()
def affine_grid(
    theta: Tensor, out_shape: ShapeLike, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """Return the grid for `grid_sample` of affine maps, [N, 2, 3] or [N, 3, 4].

    Only the spatial sizes of `out_shape` count.
    """
    shape = as_shape(out_shape)
    sizes, rank = shape[2:], len(shape) - 2
    if rank not in (2, 3) or theta.ndim != 3 or shapes_differ(theta._shape[1:], (rank, rank + 1)):
        raise ValueError(
            "expected theta of [N, 2, 3] for [N, C, H, W], or [N, 3, 4] for [N, C, D, H, W], "
            f"got {list(theta._shape)} for {list(shape)}."
        )
    dtype = dtypes.widened((theta := floating(theta)).dtype)
    columns = [ops.ones(sizes, dtype)]
    for axis, size in enumerate(sizes):
        at = ops.cast(positions(sizes, axis), dtype)
        line = 2 * at / dim_max(size - 1, 1) if align_corners else (2 * at + 1) / size
        columns.insert(0, broadcast(line - 1, sizes))
    points = with_shape(ops.stack(columns, -1), (math.prod(sizes), rank + 1))
    grid = matmul_op(points, ops.cast(theta, dtype), transpose_y=True)
    return ops.cast(with_shape(grid, (theta._shape[0], *sizes, rank)), theta.dtype)


# Paddle's op types.


@native(legacy="grid_sampler", results="Output")
def grid_sample_native(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Tensor:
    return grid_sample(x, grid, mode, padding_mode, align_corners)


@native(slots={"input": "Theta"}, tensors={"output_shape": "OutputShape"}, results="Output")
def affine_grid_native(
    input: Tensor, output_shape: IntArray = [], align_corners: bool = True
) -> Tensor:
    return affine_grid(input, output_shape, align_corners)
