"""Operators and layers of object detection, and reading JPEG files."""

import io
from typing import Any

import numpy as np
from PIL import Image

import paddle
from oarlock.ops.define import check_choice
from oarlock.ops.nn.windows import Sizes, per_axis
from oarlock.ops.vision.boxes import box_coder, distribute_fpn_proposals, prior_box
from oarlock.ops.vision.deformable import deform_conv2d
from oarlock.ops.vision.regions import psroi_pool, roi_align, roi_pool
from oarlock.ops.vision.suppression import generate_proposals, matrix_nms, nms
from oarlock.ops.vision.yolo import yolo_box, yolo_loss
from paddle import Tensor, nn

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


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """The file's bytes as a vector of uint8."""
    return paddle.to_tensor(np.fromfile(filename, np.uint8))


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """The pixels, as uint8 of [C, H, W], of a JPEG file's bytes. `mode` may be "gray" or "rgb"."""
    check_choice("mode", mode, ("unchanged", "gray", "rgb"))
    try:
        image = Image.open(io.BytesIO(x.numpy().tobytes()), formats=["JPEG"])
        grey = mode == "gray" or (mode == "unchanged" and image.mode == "L")
        pixels = np.atleast_3d(np.asarray(image.convert("L" if grey else "RGB")))
    except OSError as error:
        raise ValueError("decode_jpeg: x must hold the bytes of a whole JPEG file.") from error
    return paddle.to_tensor(pixels.transpose(2, 0, 1))


class DeformConv2D(nn.Layer):
    """`deform_conv2d` with a weight and a bias of its own."""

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
        if in_channels % groups:
            raise ValueError(f"DeformConv2D: groups={groups} must divide {in_channels} channels.")
        self._stride, self._padding, self._dilation = stride, padding, dilation
        self._deformable_groups, self._groups = deformable_groups, groups
        height, width = per_axis(kernel_size, 2, "kernel_size")
        start = nn.initializer.Normal(0.0, (2 / (height * width * in_channels)) ** 0.5)
        shape = [out_channels, in_channels // groups, height, width]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=start)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        return deform_conv2d(
            x,
            offset,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            self._dilation,
            self._deformable_groups,
            self._groups,
            mask,
        )


class _RegionPool(nn.Layer):
    def __init__(self, output_size: Sizes, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


class RoIPool(_RegionPool):
    """`roi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class PSRoIPool(_RegionPool):
    """`psroi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class RoIAlign(_RegionPool):
    """`roi_align` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(
            x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned
        )
