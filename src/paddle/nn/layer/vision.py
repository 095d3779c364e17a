"""Layers that resize images and rearrange their pixels."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import Tensor, check_choice
from oarlock.ops.nn.windows import FORMATS, Sizes
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, alias, showing


class Upsample(Layer):
    """Resizes the spatial axes, up or down.

    The input is [N, C] and one to three spatial axes.

    Args:
        size: The result's spatial size.
        scale_factor: Or the factor by which each spatial axis grows.
        mode: "nearest", "linear", "bilinear", "bicubic", "trilinear" or "area".
        align_corners: Line the grids up by their outer points, and not their outer edges.

    >>> paddle.nn.Upsample(scale_factor=2, mode="bilinear")(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 16, 16])
    """

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners = align_corners
        self.align_mode = align_mode
        self.data_format = data_format
        self.recompute_scale_factor, self.name = recompute_scale_factor, name

    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(
            x,
            size=self.size,
            scale_factor=self.scale_factor,
            mode=self.mode,
            align_corners=self.align_corners,
            align_mode=self.align_mode,
            data_format=self.data_format,
            recompute_scale_factor=self.recompute_scale_factor,
        )

    extra_repr = showing(
        "size",
        "scale_factor",
        "mode",
        "align_corners",
        "align_mode",
        "data_format",
        "recompute_scale_factor",
        hide_none=True,
    )


class UpsamplingNearest2D(Layer):
    """Resizes images by repeating pixels.

    The input is [N, C, H, W].

    Args:
        size: The result's spatial size.
        scale_factor: Or the factor by which each spatial axis grows.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.to_tensor([[[[0.0, 3.0]]]])
    >>> print(paddle.nn.UpsamplingNearest2D([1, 4])(x).flatten().numpy().round(2))
    [0. 0. 3. 3.]
    """

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.data_format = size, scale_factor, data_format
        self.name = name

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(
            x, size=self.size, scale_factor=self.scale_factor, data_format=self.data_format
        )

    extra_repr = showing("size", "scale_factor", "data_format", hide_none=True)


class UpsamplingBilinear2D(Layer):
    """Resizes images bilinearly, with their corners aligned.

    The input is [N, C, H, W].

    Args:
        size: The result's spatial size.
        scale_factor: Or the factor by which each spatial axis grows.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.to_tensor([[[[0.0, 3.0]]]])
    >>> print(paddle.nn.UpsamplingBilinear2D([1, 4])(x).flatten().numpy().round(2))
    [0. 1. 2. 3.]
    """

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.data_format = size, scale_factor, data_format
        self.name = name

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(
            x,
            size=self.size,
            scale_factor=self.scale_factor,
            data_format=self.data_format,
            mode="bilinear",
            align_corners=True,
        )

    extra_repr = showing("size", "scale_factor", "data_format", hide_none=True)


class PixelShuffle(Layer):
    """Trades channels for resolution.

    With a factor r, [N, C * r * r, H, W] gives [N, C, H * r, W * r].

    Args:
        upscale_factor: By which the height and the width grow.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.PixelShuffle(2)(paddle.rand([1, 12, 4, 4])).shape
    paddle.Size([1, 3, 8, 8])
    """

    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("data_format", data_format, FORMATS[2])
        self._name = name
        self.upscale_factor, self.data_format, self.name = upscale_factor, data_format, name

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(x, upscale_factor=self.upscale_factor, data_format=self.data_format)

    extra_repr = showing("upscale_factor", "data_format")

    _upscale_factor = alias("upscale_factor")
    _data_format = alias("data_format")


class PixelUnshuffle(Layer):
    """Trades resolution for channels.

    With a factor r, [N, C, H * r, W * r] gives [N, C * r * r, H, W].

    Args:
        downscale_factor: By which the height and the width shrink.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.PixelUnshuffle(2)(paddle.rand([1, 3, 8, 8])).shape
    paddle.Size([1, 12, 4, 4])
    """

    def __init__(
        self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        check_choice("data_format", data_format, FORMATS[2])
        self._name = name
        self.downscale_factor, self.data_format, self.name = downscale_factor, data_format, name

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_unshuffle(
            x, downscale_factor=self.downscale_factor, data_format=self.data_format
        )

    extra_repr = showing("downscale_factor", "data_format")

    _downscale_factor = alias("downscale_factor")
    _data_format = alias("data_format")


class ChannelShuffle(Layer):
    """Interleaves groups of channels, as ShuffleNet does.

    The input is [N, C, H, W], and its shape stays.

    Args:
        groups: How many runs of channels are interleaved.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.ChannelShuffle(2)(paddle.arange(4.0).reshape([1, 4, 1, 1])).flatten().tolist()
    [0.0, 2.0, 1.0, 3.0]
    """

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        check_choice("data_format", data_format, FORMATS[2])
        self._name = name
        self.groups, self.data_format, self.name = groups, data_format, name

    def forward(self, x: Tensor) -> Tensor:
        return F.channel_shuffle(x, groups=self.groups, data_format=self.data_format)

    extra_repr = showing("groups", "data_format")

    _groups = alias("groups")
    _data_format = alias("data_format")


class Unfold(Layer):
    """Lays the patches of images out as columns.

    [N, C, H, W] gives [N, C * patch area, patches].

    Args:
        kernel_sizes: The size of a patch.
        dilations: The distance between a patch's elements.
        paddings: Zeros around the image.
        strides: The step between patches.

    >>> paddle.nn.Unfold(2, strides=2)(paddle.rand([1, 3, 4, 4])).shape
    paddle.Size([1, 12, 4])
    """

    def __init__(
        self,
        kernel_sizes: Sizes,
        dilations: Sizes = 1,
        paddings: Sizes = 0,
        strides: Sizes = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.kernel_sizes, self.dilations, self.paddings = kernel_sizes, dilations, paddings
        self.strides, self.name = strides, name

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(
            input,
            kernel_sizes=self.kernel_sizes,
            dilations=self.dilations,
            paddings=self.paddings,
            strides=self.strides,
        )

    extra_repr = showing("kernel_sizes", "dilations", "paddings", "strides")


class Fold(Layer):
    """Puts the columns of `Unfold` back as images. Where patches overlap, they add up.

    [N, C * patch area, patches] gives [N, C, H, W].

    Args:
        output_sizes: The image's height and width.
        kernel_sizes: The size of a patch.
        dilations: The distance between a patch's elements.
        paddings: Zeros around the image.
        strides: The step between patches.

    >>> paddle.nn.Fold([4, 4], 2, strides=2)(paddle.rand([1, 12, 4])).shape
    paddle.Size([1, 3, 4, 4])
    """

    @accepting(
        output_size="output_sizes",
        kernel_size="kernel_sizes",
        stride="strides",
        padding="paddings",
        dilation="dilations",
    )
    def __init__(
        self,
        output_sizes: Sizes,
        kernel_sizes: Sizes,
        dilations: Sizes = 1,
        paddings: Sizes = 0,
        strides: Sizes = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.output_sizes, self.kernel_sizes, self.dilations = output_sizes, kernel_sizes, dilations
        self.paddings, self.strides, self.name = paddings, strides, name

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(
            input,
            output_sizes=self.output_sizes,
            kernel_sizes=self.kernel_sizes,
            dilations=self.dilations,
            paddings=self.paddings,
            strides=self.strides,
        )

    extra_repr = showing("output_sizes", "kernel_sizes", "dilations", "paddings", "strides")

    output_size = alias("output_sizes")
    kernel_size = alias("kernel_sizes")
    stride = alias("strides")
    padding = alias("paddings")
    dilation = alias("dilations")
