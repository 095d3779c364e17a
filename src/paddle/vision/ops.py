"""Operators and layers for object detection, and reading JPEG files into tensors."""

from __future__ import annotations

import os
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.ops.detection.boxes import box_coder, prior_box, yolo_box
from oarlock.ops.detection.deformable import deform_conv2d
from oarlock.ops.detection.losses import yolo_loss
from oarlock.ops.detection.nms import matrix_nms, nms
from oarlock.ops.detection.proposals import distribute_fpn_proposals, generate_proposals
from oarlock.ops.detection.roi import psroi_pool, roi_align, roi_pool
from oarlock.ops.nn.windows import Sizes, per_axis
from oarlock.ops.tensor.files import decode_jpeg_native, read_file_native
from paddle import nn

__all__ = [
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "decode_jpeg",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "read_file",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolo_loss",
]


class ConvNormActivation(nn.Sequential):
    """A convolution, a normalization and an activation, of which the last two may be None.

    By default the padding keeps the size, and there is a bias only without a normalization.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: Sizes = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Any = nn.BatchNorm2D,
        activation_layer: Any = nn.ReLU,
        dilation: int = 1,
        bias: Any = None,
    ) -> None:
        padding = (kernel_size - 1) // 2 * dilation if padding is None else padding
        bias = norm_layer is None if bias is None else bias
        window = kernel_size, stride, padding
        conv = nn.Conv2D(
            in_channels, out_channels, *window, dilation=dilation, groups=groups, bias_attr=bias
        )
        norm = [] if norm_layer is None else [norm_layer(out_channels)]
        activation = [] if activation_layer is None else [activation_layer()]
        super().__init__(conv, *norm, *activation)


class _RegionLayer(nn.Layer):
    def __init__(self, output_size: Sizes, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale


class RoIPool(_RegionLayer):
    """`roi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class PSRoIPool(_RegionLayer):
    """`psroi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class RoIAlign(_RegionLayer):
    """`roi_align` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(
            x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned
        )


class DeformConv2D(nn.Layer):
    """`deform_conv2d` with a weight and a bias of its own.

    Call it with `x`, `offset` and perhaps `mask`. `offset` is
    [N, 2 * deformable_groups * taps, H, W] at the result's size, and `mask` has half those
    channels.

    Args:
        in_channels: Of the input.
        out_channels: Of the result.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows.
        padding: Added on both sides: one number, or one for each axis.
        dilation: The distance between a window's taps.
        deformable_groups: How many groups of channels have offsets of their own.
        groups: Into how many independent groups the channels are split.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> layer = paddle.vision.ops.DeformConv2D(3, 4, 3)
    >>> layer(paddle.rand([1, 3, 8, 8]), paddle.zeros([1, 18, 6, 6])).shape
    paddle.Size([1, 4, 6, 6])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if groups < 1 or in_channels % groups:
            raise ValueError(f"DeformConv2D: {groups} groups do not divide {in_channels} channels.")
        self._geometry = stride, padding, dilation, deformable_groups, groups
        height, width = per_axis(kernel_size, 2, "kernel_size")
        start = nn.initializer.Normal(0.0, (2 / (height * width * in_channels)) ** 0.5)
        shape = [out_channels, in_channels // groups, height, width]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=start)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        return deform_conv2d(x, offset, self.weight, self.bias, *self._geometry, mask)


def read_file(filename: str | os.PathLike[str], name: str | None = None) -> Tensor:
    """Return a file's bytes as a vector of uint8."""
    return read_file_native(os.fspath(filename))


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """Decode the bytes of a JPEG file into uint8 of [channels, height, width]."""
    return decode_jpeg_native(x, mode)
