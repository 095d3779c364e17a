"""Convolutions as layers."""

from __future__ import annotations

import math
from typing import Any

from oarlock.core.locks import cached_property
from oarlock.ops.define import DTypeLike, PlaceLike, Tensor, check_choice
from oarlock.ops.nn.windows import (
    FORMATS,
    Padding,
    PaddingLike,
    Sizes,
    is_channels_last,
    per_axis,
    read_padding,
)
from paddle.nn import functional as F
from paddle.nn.initializer import Normal
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, showing


class _ConvNd(Layer):
    """The settings and parameters of a convolution or its transpose."""

    _rank: int
    _use_cudnn = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        transposed: bool,
        dims: int,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        padding_mode: str = "zeros",
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype or self._helper.get_default_dtype())
        self._rank = dims
        check_choice("data_format", data_format, FORMATS[self._rank])
        check_choice("padding_mode", padding_mode, ("zeros", "reflect", "replicate", "circular"))
        if weight_attr is False:
            raise ValueError(f"{type(self).__name__}: weight_attr cannot be False.")
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{type(self).__name__}: groups must divide both {in_channels} and "
                f"{out_channels} channels, got {groups}."
            )
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = list(per_axis(kernel_size, self._rank, "kernel_size"))
        self._stride = list(per_axis(stride, self._rank, "stride"))
        self._dilation = list(per_axis(dilation, self._rank, "dilation"))
        self._padding, self._padding_mode = padding, padding_mode
        self.output_padding, self._data_format = output_padding, data_format
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        is_depthwise = dims == 2 and bool(1 != in_channels == groups)
        self._device, self._op_type = device, f"{'depthwise_' * is_depthwise}conv{dims}d"
        self._channel_dim = self._rank + 1 if data_format.endswith("C") else 1
        self._padding_algorithm = padding.upper() if isinstance(padding, str) else "EXPLICIT"
        if transposed:
            channels, default = [in_channels, out_channels // groups], None
        else:
            channels = [out_channels, in_channels // groups]
            default = Normal(0, math.sqrt(2 / (in_channels * math.prod(self._kernel_size) or 1)))
        self.weight = self.create_parameter(
            [*channels, *self._kernel_size], weight_attr, dtype, False, default, device
        )
        self.bias = self.create_parameter([out_channels], bias_attr, dtype, True, device=device)

    def __pairs(self) -> Padding:
        ones = (1,) * self._rank
        padding = 0 if isinstance(self._padding, str) else self._padding
        return read_padding(padding, ones, ones, ones, self._channel_dim != 1)

    @cached_property
    def _updated_padding(self) -> list[Any]:
        """The padding as Paddle's op takes it, which quantisers read from the layer."""
        if self._padding_mode != "zeros":
            return [0] * self._rank
        is_even = all(before == after for before, after in self.__pairs())
        return [amount for pair in self.__pairs() for amount in pair[is_even:]]

    @cached_property
    def _reversed_padding_repeated_twice(self) -> list[Any]:
        """The padding as `pad` takes it."""
        return [amount for pair in reversed(self.__pairs()) for amount in pair]

    def extra_repr(self) -> str:
        ones = [1] * self._rank
        usual: dict[str, Any] = {
            "_kernel_size": None,
            "_stride": ones,
            "_padding": 0,
            "_padding_mode": "zeros",
        }
        usual |= {"output_padding": 0, "_dilation": ones, "_groups": 1, "_data_format": None}
        options = showing(*[name for name, value in usual.items() if getattr(self, name) != value])
        return f"{self._in_channels}, {self._out_channels}, {options(self)}"


class _Conv(_ConvNd):
    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        padding = self._padding
        if self._padding_mode != "zeros":
            x, padding = self._padded(x), 0
        geometry = self._stride, padding, self._dilation, self._groups, self._data_format
        return getattr(F, f"conv{self._rank}d")(x, self.weight, self.bias, *geometry)

    def _padded(self, x: Tensor) -> Tensor:
        last = is_channels_last(x, self._rank, self._data_format)
        size = x._shape[1:-1] if last else x._shape[2:]
        reach = tuple(gap * (k - 1) + 1 for k, gap in zip(self._kernel_size, self._dilation))
        pairs = read_padding(self._padding, size, reach, tuple(self._stride), last)
        amounts = [amount for pair in reversed(pairs) for amount in pair]
        return F.pad(x, amounts, self._padding_mode, data_format=self._data_format)


class _ConvTranspose(_ConvNd):
    def forward(self, x: Tensor, output_size: Sizes | None = None) -> Tensor:
        return getattr(F, f"conv{self._rank}d_transpose")(
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            self.output_padding if output_size is None else 0,
            dilation=self._dilation,
            groups=self._groups,
            output_size=output_size,
            data_format=self._data_format,
        )


class Conv1D(_Conv):
    """Slides learned filters over sequences, and adds a bias.

    The input is [N, in_channels, L], and the weight
    [out_channels, in_channels / groups, *kernel_size]. A spatial size `n` becomes
    ``(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1``.

    Args:
        in_channels: Of the input.
        out_channels: Of the result.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        dilation: The distance between a window's taps.
        groups: Into how many independent groups the channels are split.
        bias: False leaves the bias out.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> layer = paddle.nn.Conv1D(3, 16, kernel_size=3, stride=2, padding=1)
    >>> layer(paddle.rand([2, 3, 8])).shape
    paddle.Size([2, 16, 4])
    """

    _rank = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        window = kernel_size, False, 1, stride, padding, padding_mode, 0, dilation, groups
        bias_attr = bias_attr if bias else False
        super().__init__(
            in_channels, out_channels, *window, weight_attr, bias_attr, data_format, device, dtype
        )


class Conv1DTranspose(_ConvTranspose):
    """Enlarges sequences with learned filters: the transpose of `Conv1D`.

    The input is [N, in_channels, L], and the weight
    [in_channels, out_channels / groups, *kernel_size]. A spatial size `n` becomes
    ``(n - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding``.

    Args:
        in_channels: Of the input.
        out_channels: Of the result.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows.
        padding: Cut from both sides of the result.
        output_padding: Added on one side of the result, to choose among the sizes that fit.
        groups: Into how many independent groups the channels are split.
        dilation: The distance between a window's taps.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> layer = paddle.nn.Conv1DTranspose(3, 16, kernel_size=2, stride=2)
    >>> layer(paddle.rand([2, 3, 8])).shape
    paddle.Size([2, 16, 16])
    """

    _rank = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        window = kernel_size, True, 1, stride, padding, "zeros", output_padding, dilation, groups
        super().__init__(in_channels, out_channels, *window, weight_attr, bias_attr, data_format)


class Conv2D(_Conv):
    """Slides learned filters over images, and adds a bias.

    The input is [N, in_channels, H, W], and the weight
    [out_channels, in_channels / groups, *kernel_size]. A spatial size `n` becomes
    ``(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1``.

    Args:
        in_channels: Of the input.
        out_channels: Of the result.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        dilation: The distance between a window's taps.
        groups: Into how many independent groups the channels are split.
        bias: False leaves the bias out.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> layer = paddle.nn.Conv2D(3, 16, kernel_size=3, stride=2, padding=1)
    >>> layer(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 16, 4, 4])
    """

    _rank = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        window = kernel_size, False, 2, stride, padding, padding_mode, 0, dilation, groups
        bias_attr = bias_attr if bias else False
        super().__init__(
            in_channels, out_channels, *window, weight_attr, bias_attr, data_format, device, dtype
        )


class Conv2DTranspose(_ConvTranspose):
    """Enlarges images with learned filters: the transpose of `Conv2D`.

    The input is [N, in_channels, H, W], and the weight
    [in_channels, out_channels / groups, *kernel_size]. A spatial size `n` becomes
    ``(n - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding``.

    Args:
        in_channels: Of the input.
        out_channels: Of the result.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows.
        padding: Cut from both sides of the result.
        output_padding: Added on one side of the result, to choose among the sizes that fit.
        dilation: The distance between a window's taps.
        groups: Into how many independent groups the channels are split.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> layer = paddle.nn.Conv2DTranspose(3, 16, kernel_size=2, stride=2)
    >>> layer(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 16, 16, 16])
    """

    _rank = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        window = kernel_size, True, 2, stride, padding, "zeros", output_padding, dilation, groups
        super().__init__(in_channels, out_channels, *window, weight_attr, bias_attr, data_format)


class Conv3D(_Conv):
    """Slides learned filters over volumes, and adds a bias.

    The input is [N, in_channels, D, H, W], and the weight
    [out_channels, in_channels / groups, *kernel_size]. A spatial size `n` becomes
    ``(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1``.

    Args:
        in_channels: Of the input.
        out_channels: Of the result.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        dilation: The distance between a window's taps.
        groups: Into how many independent groups the channels are split.
        bias: False leaves the bias out.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> layer = paddle.nn.Conv3D(3, 16, kernel_size=3, stride=2, padding=1)
    >>> layer(paddle.rand([2, 3, 8, 8, 8])).shape
    paddle.Size([2, 16, 4, 4, 4])
    """

    _rank = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
    ) -> None:
        window = kernel_size, False, 3, stride, padding, padding_mode, 0, dilation, groups
        bias_attr = bias_attr if bias else False
        super().__init__(
            in_channels, out_channels, *window, weight_attr, bias_attr, data_format, device, dtype
        )


class Conv3DTranspose(_ConvTranspose):
    """Enlarges volumes with learned filters: the transpose of `Conv3D`.

    The input is [N, in_channels, D, H, W], and the weight
    [in_channels, out_channels / groups, *kernel_size]. A spatial size `n` becomes
    ``(n - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + 1 + output_padding``.

    Args:
        in_channels: Of the input.
        out_channels: Of the result.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows.
        padding: Cut from both sides of the result.
        output_padding: Added on one side of the result, to choose among the sizes that fit.
        dilation: The distance between a window's taps.
        groups: Into how many independent groups the channels are split.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> layer = paddle.nn.Conv3DTranspose(3, 16, kernel_size=2, stride=2)
    >>> layer(paddle.rand([2, 3, 8, 8, 8])).shape
    paddle.Size([2, 16, 16, 16, 16])
    """

    _rank = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
    ) -> None:
        window = kernel_size, True, 3, stride, padding, "zeros", output_padding, dilation, groups
        super().__init__(in_channels, out_channels, *window, weight_attr, bias_attr, data_format)
