"""Putting pooled maxima back in their places."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    Int32s,
    IntArray,
    ShapeLike,
    Tensor,
    as_ints,
    as_shape,
    check_choice,
    native,
    public,
    surely,
)
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.nn.pooling import planes
from oarlock.ops.nn.windows import (
    Sizes,
    in_format,
    is_channels_last,
    layout_of,
    per_axis,
    to_channels_first,
)
from oarlock.ops.shape.reshape import with_shape


def _unpool(
    rank: int,
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    data_format: str,
    output_size: ShapeLike | None,
) -> Tensor:
    last = is_channels_last(x, rank, data_format)
    if shapes_differ(x._shape, indices._shape):
        raise ValueError(f"indices must have shape {list(x._shape)}, got {list(indices._shape)}.")
    spatial = slice(1, -1) if last else slice(2, None)
    if output_size is None:
        window = per_axis(kernel_size, rank, "kernel_size")
        strides = window if stride is None else per_axis(stride, rank, "stride")
        axes = zip(x._shape[spatial], window, strides, per_axis(padding, rank, "padding", 0))
        output_size = [(n - 1) * s + k - 2 * p for n, k, s, p in axes]
    size = as_shape(output_size)
    if len(size := size[spatial] if len(size) == x.ndim else size) != rank:
        raise ValueError(f"output_size needs {rank} or {x.ndim} sizes, got {list(size)}.")
    indices = ops.cast(indices, "int64") if indices.dtype.is_floating_point else indices
    places = checked_ids_op(
        to_channels_first(indices) if last else indices, count=math.prod(size), what="index"
    )

    def spread(x: Tensor) -> Tensor:
        empty = ops.zeros([*x._shape[:2], math.prod(size)], x.dtype)
        filled = scatter_along(empty, planes(places), planes(x), 2, "assign")
        return with_shape(filled, (*x._shape[:2], *size))

    return in_format(spread, x, last)


@public()
def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    data_format: str = "NCL",
    output_size: ShapeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`max_unpool2d` along one axis."""
    return _unpool(1, x, indices, kernel_size, stride, padding, data_format, output_size)


@public()
def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    data_format: str = "NCHW",
    output_size: ShapeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Put each element at the place that `max_pool2d` returned as its mask, among zeros."""
    return _unpool(2, x, indices, kernel_size, stride, padding, data_format, output_size)


@public()
def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    data_format: str = "NCDHW",
    output_size: ShapeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`max_unpool2d` along three axes."""
    return _unpool(3, x, indices, kernel_size, stride, padding, data_format, output_size)


# Paddle's op types.


def _given_size(output_size: ShapeLike) -> ShapeLike | None:
    """Without positive sizes, they follow from the window."""
    size = as_ints(output_size)
    return size if size and not any(surely(n <= 0) for n in size[-2:]) else None


@native(slots={"padding": "paddings"})
def unpool_native(
    x: Tensor,
    indices: Tensor,
    ksize: Int32s,
    strides: Int32s = [1, 1],
    padding: Int32s = [0, 0],
    output_size: IntArray = [0, 0],
    data_format: str = "NCHW",
    *,
    unpooling_type: str = "max",
) -> Tensor:
    check_choice("unpooling_type", unpooling_type, ("max",))
    layout, size = layout_of(x, data_format), _given_size(output_size)
    return max_unpool2d(x, indices, ksize, strides, padding, layout, size)


@native()
def unpool3d_native(
    x: Tensor,
    indices: Tensor,
    ksize: Int32s,
    strides: Int32s = [1, 1, 1],
    paddings: Int32s = [0, 0, 0],
    output_size: Int32s = [0, 0, 0],
    data_format: str = "NCDHW",
    *,
    unpooling_type: str = "max",
) -> Tensor:
    check_choice("unpooling_type", unpooling_type, ("max",))
    layout, size = layout_of(x, data_format), _given_size(output_size)
    return max_unpool3d(x, indices, ksize, strides, paddings, layout, size)
