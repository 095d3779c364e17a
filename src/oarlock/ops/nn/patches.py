"""Moving pixels between an image's axes: patches as columns, shuffles and shifts."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core.arrays import module_of
from oarlock.ir.sizes import Size
from oarlock.ops.define import (
    Array,
    Int32s,
    Primitive,
    Shape,
    Spec,
    Tensor,
    as_int,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.nn.interpolate import scaled_size
from oarlock.ops.nn.windows import Sizes, Sliding, is_channels_last, per_axis
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along
from oarlock.ops.shape.transpose import transpose_op


class Im2col(Primitive):
    def infer(self, x: Spec, *, window: Shape, sliding: Sliding) -> Spec:
        count = math.prod(sliding.positions(x.shape[2:], window))
        return Spec((x.shape[0], x.shape[1] * math.prod(window), count), x.dtype)

    def kernel(self, x: Array, *, window: Shape, sliding: Sliding) -> Array:
        places = sliding.positions(x.shape[2:], window)
        result = module_of(x).empty((*x.shape[:2], *window, *places), x.dtype)
        for tap, part in sliding.taps(sliding.padded(x), window, places):
            result[:, :, *tap] = part
        return result.reshape(len(x), x.shape[1] * math.prod(window), math.prod(places))

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, **attrs: Any) -> Tensor:
        return col2im_op(grad, size=x.shape[2:], **attrs)


class Col2im(Primitive):
    widens = True

    def infer(self, x: Spec, *, size: Shape, window: Shape, sliding: Sliding) -> Spec:
        taps, count = math.prod(window), math.prod(sliding.positions(size, window))
        if x.ndim != 3 or violated(x.shape[1] % taps != 0) or violated(x.shape[2] != count):
            raise ValueError(
                f"an image of {list(size)} needs patches of shape [N, C * {taps}, {count}], "
                f"got {list(x.shape)}."
            )
        return Spec((x.shape[0], x.shape[1] // taps, *size), x.dtype)

    def kernel(self, x: Array, *, size: Shape, window: Shape, sliding: Sliding) -> Array:
        places, front = sliding.positions(size, window), (len(x), x.shape[1] // math.prod(window))
        patches = x.reshape(*front, *window, *places)
        padded = sliding.padded(module_of(x).zeros((*front, *size), x.dtype))
        for tap, part in sliding.taps(padded, window, places):
            part += patches[:, :, *tap]
        return sliding.inside(padded)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, size: Shape, **attrs: Any) -> Tensor:
        return with_shape(im2col_op(grad, **attrs), x.shape)


im2col_op, col2im_op = Im2col(), Col2im()


def _geometry(kernel: Sizes, strides: Sizes, paddings: Sizes, dilations: Sizes) -> dict[str, Any]:
    four = isinstance(paddings, list | tuple) and len(paddings) == 4
    amounts = per_axis(paddings, 4 if four else 2, "paddings", 0)
    padding = tuple(zip(amounts[:2], amounts[-2:]))
    sliding = Sliding(per_axis(strides, 2, "strides"), padding, per_axis(dilations, 2, "dilations"))
    return {"window": per_axis(kernel, 2, "kernel_sizes"), "sliding": sliding}


SPELLINGS = {
    "kernel_size": "kernel_sizes",
    "stride": "strides",
    "padding": "paddings",
    "dilation": "dilations",
}


@public(aliases=SPELLINGS)
def unfold(
    x: Tensor,
    kernel_sizes: Sizes,
    strides: Sizes = 1,
    paddings: Sizes = 0,
    dilations: Sizes = 1,
    name: str | None = None,
) -> Tensor:
    """Return the patches of [N, C, H, W] as columns: [N, C * kernel area, patches].

    Four paddings are top, left, bottom and right.

    Args:
        kernel_sizes: The size of a patch.
        strides: The step between patches.
        paddings: Zeros around the image.
        dilations: The distance between a patch's elements.

    >>> paddle.nn.functional.unfold(paddle.rand([1, 3, 4, 4]), 2, strides=2).shape
    paddle.Size([1, 12, 4])
    """
    is_channels_last(x, 2, "NCHW")
    return im2col_op(x, **_geometry(kernel_sizes, strides, paddings, dilations))


@public(aliases=SPELLINGS | {"output_size": "output_sizes"})
def fold(
    x: Tensor,
    output_sizes: Sizes,
    kernel_sizes: Sizes,
    strides: Sizes = 1,
    paddings: Sizes = 0,
    dilations: Sizes = 1,
    name: str | None = None,
) -> Tensor:
    """Put the columns that `unfold` makes back into an image, adding where they overlap."""
    size = per_axis(output_sizes, 2, "output_sizes")
    return col2im_op(x, size=size, **_geometry(kernel_sizes, strides, paddings, dilations))


def _regrouped(x: Tensor, split: Shape, perm: tuple[int, ...], merged: Shape) -> Tensor:
    return with_shape(ops.clone(transpose_op(with_shape(x, split), perm=perm)), merged)


def _image(x: Tensor, data_format: str) -> tuple[Any, ...]:
    """Whether channels are last, and then N, C, H and W."""
    last = is_channels_last(x, 2, data_format)
    return last, *[x._shape[axis] for axis in ((0, 3, 1, 2) if last else range(4))]


def _factor(value: Any, what: str, power: int, *sizes: Size) -> Size:
    factor = as_int(value, what)
    if factor < 1 or any(violated(size % factor**power != 0) for size in sizes):
        subject = f"{what}{' squared' * (power == 2)}"
        raise ValueError(f"{subject} must be positive and divide {list(sizes)}, got {value}.")
    return factor


@public()
def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Trade channels for resolution: [N, C * r * r, H, W] becomes [N, C, H * r, W * r]."""
    last, n, c, h, w = _image(x, data_format)
    r = _factor(upscale_factor, "upscale_factor", 2, c)
    c //= r * r
    if last:
        return _regrouped(x, (n, h, w, c, r, r), (0, 1, 4, 2, 5, 3), (n, h * r, w * r, c))
    return _regrouped(x, (n, c, r, r, h, w), (0, 1, 4, 2, 5, 3), (n, c, h * r, w * r))


@public()
def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Undo `pixel_shuffle`."""
    last, n, c, h, w = _image(x, data_format)
    r = _factor(downscale_factor, "downscale_factor", 1, h, w)
    h, w = h // r, w // r
    if last:
        return _regrouped(x, (n, h, r, w, r, c), (0, 1, 3, 5, 2, 4), (n, h, w, c * r * r))
    return _regrouped(x, (n, c, h, r, w, r), (0, 1, 3, 5, 2, 4), (n, c * r * r, h, w))


@public()
def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleave groups of channels, taking one from each in turn."""
    last, n, c, h, w = _image(x, data_format)
    g = _factor(groups, "groups", 1, c)
    if last:
        return _regrouped(x, (n, h, w, g, c // g), (0, 1, 2, 4, 3), x._shape)
    return _regrouped(x, (n, g, c // g, h, w), (0, 2, 1, 3, 4), x._shape)


@public()
def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """In clips of `seg_num` frames, take a share of the channels from the frame before, and as
    many from the frame after. The ends get zeros."""
    last, n, c, _, _ = _image(x, data_format)
    frames, axis = _factor(seg_num, "seg_num", 1, n), 4 if last else 2
    if not 0 <= shift_ratio <= 0.5:
        raise ValueError(f"shift_ratio must be from 0 to 0.5, got {shift_ratio}.")
    clips = with_shape(x, (n // frames, frames, *x._shape[1:]))
    blank = ops.zeros((n // frames, 1, *x._shape[1:]), x.dtype)
    padded = ops.concat([blank, clips, blank], 1)
    cuts = [0, scaled_size(c, shift_ratio), scaled_size(c, 2 * shift_ratio), c]
    parts = [
        along(along(padded, 1, (time, frames, 1)), axis, (start, stop - start, 1))
        for time, start, stop in zip((0, 2, 1), cuts, cuts[1:])
    ]
    return with_shape(ops.concat(parts, axis), x._shape)


# Paddle's op types.


@native()
def pixel_shuffle_native(x: Tensor, upscale_factor: int = 1, data_format: str = "NCHW") -> Tensor:
    return pixel_shuffle(x, upscale_factor, data_format)


@native()
def pixel_unshuffle_native(
    x: Tensor, downscale_factor: int = 1, data_format: str = "NCHW"
) -> Tensor:
    return pixel_unshuffle(x, downscale_factor, data_format)


@native()
def channel_shuffle_native(x: Tensor, groups: int, data_format: str = "NCHW") -> Tensor:
    return channel_shuffle(x, groups, data_format)


@native()
def shuffle_channel_native(x: Tensor, group: int = 1) -> Tensor:
    return channel_shuffle(x, group)


@native()
def temporal_shift_native(
    x: Tensor, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW"
) -> Tensor:
    return temporal_shift(x, seg_num, shift_ratio, data_format=data_format)


@native(results="Y")
def unfold_native(
    x: Tensor, kernel_sizes: Int32s, strides: Int32s, paddings: Int32s, dilations: Int32s
) -> Tensor:
    return unfold(x, kernel_sizes, strides, paddings, dilations)


@native(results="Y")
def fold_native(
    x: Tensor,
    output_sizes: Int32s,
    kernel_sizes: Int32s,
    strides: Int32s,
    paddings: Int32s,
    dilations: Int32s,
) -> Tensor:
    return fold(x, output_sizes, kernel_sizes, strides, paddings, dilations)
