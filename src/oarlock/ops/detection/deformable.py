"""Convolution whose taps move by learnt offsets."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Int32s, Tensor, composite, native, public, violated
from oarlock.ops.nn.grid_sample import IN_PIXELS, grid_sample_op
from oarlock.ops.nn.windows import Sizes, Sliding, per_axis
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import positions


@composite()
def deformed_patches_op(
    x: Tensor, offset: Tensor, *, window: tuple[int, ...], sliding: Sliding, groups: int
) -> Tensor:
    """[batch, groups, channels of a group, taps * positions], interpolated and 0 outside."""
    batch, channels, *size = x._shape
    grid = (*window, *offset._shape[2:])
    shifts = ops.unbind(with_shape(offset, (batch, groups, *window, 2, *grid[2:])), 4)
    sides = [
        with_shape(
            shift
            + (
                positions(grid, 2 + axis) * sliding.stride[axis]
                + positions(grid, axis) * sliding.dilation[axis]
                - sliding.padding[axis][0]
            ),
            (batch * groups, math.prod(window), math.prod(grid[2:])),
        )
        for axis, shift in enumerate(shifts)
    ]
    images = with_shape(x, (batch * groups, channels // groups, *size))
    operands = promoted(images, ops.stack(sides[::-1], -1))
    patches = grid_sample_op(*operands, mode="bilinear", padding=IN_PIXELS, corners=True)
    return with_shape(patches, (batch, groups, channels // groups, math.prod(grid)))


@public()
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`conv2d`, where `offset` moves each tap by (y, x) at each position, and `mask` scales it.

    `offset` is [N, 2 * deformable_groups * taps, H, W] at the result's size, and `mask` has half
    those channels.

    Args:
        stride: The step between windows.
        padding: Added on both sides: one number, or one for each axis.
        dilation: The distance between a window's taps.
        deformable_groups: How many groups of channels have offsets of their own.
        groups: Into how many independent groups the channels are split.

    >>> x, offset = paddle.rand([1, 3, 8, 8]), paddle.zeros([1, 18, 6, 6])
    >>> paddle.vision.ops.deform_conv2d(x, offset, paddle.rand([4, 3, 3, 3])).shape
    paddle.Size([1, 4, 6, 6])
    """
    if not x.ndim == weight.ndim == 4 or min(groups, deformable_groups) < 1:
        raise ValueError(
            f"expected 4 axes and positive groups, got {list(x._shape)} and {list(weight._shape)}."
        )
    (batch, channels, *size), (outputs, inputs, *window) = x._shape, weight._shape
    if violated(inputs * groups != channels) or violated(
        channels % deformable_groups + outputs % groups != 0
    ):
        raise ValueError(
            f"{channels} channels do not fit a weight of {list(weight._shape)} in these groups."
        )
    pairs = tuple((amount, amount) for amount in per_axis(padding, 2, "padding", 0))
    sliding = Sliding(per_axis(stride, 2, "stride"), pairs, per_axis(dilation, 2, "dilation"))
    rows, columns = sliding.positions(tuple(size), tuple(window))
    taps = window[0] * window[1]
    for what, given, count in (("offset", offset, 2 * taps), ("mask", mask, taps)):
        wanted = [batch, deformable_groups * count, rows, columns]
        if given is not None and shapes_differ(given._shape, wanted):
            raise ValueError(f"{what} must have shape {wanted}, got {list(given._shape)}.")
    patches = deformed_patches_op(
        x, offset, window=tuple(window), sliding=sliding, groups=deformable_groups
    )
    if mask is not None:
        patches = patches * with_shape(mask, (batch, deformable_groups, 1, taps * rows * columns))
    matrices = with_shape(weight, (groups, outputs // groups, inputs * taps))
    result = ops.matmul(
        matrices, with_shape(patches, (batch, groups, inputs * taps, rows * columns))
    )
    result = with_shape(result, (batch, outputs, rows, columns))
    return result if bias is None else result + with_shape(bias, (outputs, 1, 1))


# Paddle's op types.


@native(legacy=("deformable_conv", "deformable_conv_v1"), slots={"x": "Input"}, results="Output")
def deformable_conv_native(
    x: Tensor,
    offset: Tensor,
    filter: Tensor,
    mask: Tensor | None,
    strides: Int32s = (1, 1),
    paddings: Int32s = (0, 0),
    dilations: Int32s = (1, 1),
    deformable_groups: int = 1,
    groups: int = 1,
    im2col_step: int = 1,
) -> Tensor:
    return deform_conv2d(
        x, offset, filter, None, strides, paddings, dilations, deformable_groups, groups, mask
    )
