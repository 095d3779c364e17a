"""Pooling as layers."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import ShapeLike, Tensor
from oarlock.ops.nn.adaptive_pooling import OutputSize
from oarlock.ops.nn.windows import PaddingLike, Sizes
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, alias, showing


class _Pool(Layer):
    """A sliding window."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None,
        padding: Any,
        ceil_mode: bool,
        data_format: str,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride, self.padding = stride, padding
        self.ceil_mode, self.data_format = ceil_mode, data_format

    @property
    def _window(self) -> tuple[Any, Any, Any]:
        return self.kernel_size, self.stride, self.padding

    extra_repr = showing("kernel_size", "stride", "padding")
    ksize = alias("kernel_size")


class MaxPool1D(_Pool):
    """Takes the maximum of each window of sequences.

    The input is [N, C, L]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        return_mask: Also return each maximum's place in its flattened plane.
        ceil_mode: Keep a last window that is only partly inside.

    >>> paddle.nn.MaxPool1D(2)(paddle.rand([2, 3, 8])).shape
    paddle.Size([2, 3, 4])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, "NCL")
        self.name = name
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        return F.max_pool1d(x, *self._window, self.return_mask, self.ceil_mode)


class MaxPool2D(_Pool):
    """Takes the maximum of each window of images.

    The input is [N, C, H, W]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        return_mask: Also return each maximum's place in its flattened plane.
        ceil_mode: Keep a last window that is only partly inside.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.MaxPool2D(2)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 4, 4])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.name = name
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        return F.max_pool2d(x, *self._window, self.return_mask, self.ceil_mode, self.data_format)


class MaxPool3D(_Pool):
    """Takes the maximum of each window of volumes.

    The input is [N, C, D, H, W]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        return_mask: Also return each maximum's place in its flattened plane.
        ceil_mode: Keep a last window that is only partly inside.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> paddle.nn.MaxPool3D(2)(paddle.rand([2, 3, 8, 8, 8])).shape
    paddle.Size([2, 3, 4, 4, 4])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.name = name
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        return F.max_pool3d(x, *self._window, self.return_mask, self.ceil_mode, self.data_format)


class AvgPool1D(_Pool):
    """Takes the mean of each window of sequences.

    The input is [N, C, L]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        exclusive: Leave padding out of a window's size.
        ceil_mode: Keep a last window that is only partly inside.

    >>> paddle.nn.AvgPool1D(2)(paddle.rand([2, 3, 8])).shape
    paddle.Size([2, 3, 4])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, "NCL")
        self.name = name
        self.exclusive = exclusive

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool1d(x, *self._window, self.exclusive, self.ceil_mode)


class AvgPool2D(_Pool):
    """Takes the mean of each window of images.

    The input is [N, C, H, W]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        ceil_mode: Keep a last window that is only partly inside.
        exclusive: Leave padding out of a window's size.
        divisor_override: Scales the mean by the window's area over this number.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.AvgPool2D(2)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 4, 4])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.name = name
        self.exclusive, self.divisor = exclusive, divisor_override

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(
            x, *self._window, self.ceil_mode, self.exclusive, self.divisor, self.data_format
        )


class AvgPool3D(_Pool):
    """Takes the mean of each window of volumes.

    The input is [N, C, D, H, W]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        ceil_mode: Keep a last window that is only partly inside.
        exclusive: Leave padding out of a window's size.
        divisor_override: Scales the mean by the window's area over this number.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> paddle.nn.AvgPool3D(2)(paddle.rand([2, 3, 8, 8, 8])).shape
    paddle.Size([2, 3, 4, 4, 4])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.name = name
        self.exclusive, self.divisor = exclusive, divisor_override

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool3d(
            x, *self._window, self.ceil_mode, self.exclusive, self.divisor, self.data_format
        )


class LPPool1D(_Pool):
    """Takes ``sum(x ** p) ** (1 / p)`` over each window of sequences.

    The input is [N, C, L]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        norm_type: The power p of the norm.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        ceil_mode: Keep a last window that is only partly inside.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> paddle.nn.LPPool1D(2, kernel_size=4)(paddle.rand([2, 3, 8])).shape
    paddle.Size([2, 3, 2])
    """

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        if isinstance(padding, bool):  # PyTorch's order
            ceil_mode = padding
            padding = 0
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.name = name
        self.norm_type = norm_type

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.lp_pool1d(x, self.norm_type, *self._window, self.ceil_mode, self.data_format)


class LPPool2D(_Pool):
    """Takes ``sum(x ** p) ** (1 / p)`` over each window of images.

    The input is [N, C, H, W]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        norm_type: The power p of the norm.
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        ceil_mode: Keep a last window that is only partly inside.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.LPPool2D(2, kernel_size=4)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 2, 2])
    """

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        if isinstance(padding, bool):  # PyTorch's order
            ceil_mode = padding
            padding = 0
        stride = kernel_size if stride is None else stride
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.name = name
        self.norm_type = norm_type

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.lp_pool2d(x, self.norm_type, *self._window, self.ceil_mode, self.data_format)


class MaxUnPool1D(_Pool):
    """Puts the maxima of `MaxPool1D` back in their places.

    Call it with the maxima and their mask. Everything else becomes 0.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: That of the pooling.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".
        output_size: The result's spatial size, if pooling dropped some of it.

    >>> values, mask = paddle.nn.MaxPool1D(2, return_mask=True)(paddle.rand([2, 3, 8]))
    >>> paddle.nn.MaxUnPool1D(2)(values, mask).shape
    paddle.Size([2, 3, 8])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        data_format: str = "NCL",
        output_size: ShapeLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, False, data_format)
        self.name = name
        self.output_size = output_size

    @accepting(input="x")
    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool1d(x, indices, *self._window, self.data_format, self.output_size)


class MaxUnPool2D(_Pool):
    """Puts the maxima of `MaxPool2D` back in their places.

    Call it with the maxima and their mask. Everything else becomes 0.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: That of the pooling.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".
        output_size: The result's spatial size, if pooling dropped some of it.

    >>> values, mask = paddle.nn.MaxPool2D(2, return_mask=True)(paddle.rand([2, 3, 8, 8]))
    >>> paddle.nn.MaxUnPool2D(2)(values, mask).shape
    paddle.Size([2, 3, 8, 8])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        data_format: str = "NCHW",
        output_size: ShapeLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, False, data_format)
        self.name = name
        self.output_size = output_size

    @accepting(input="x")
    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool2d(x, indices, *self._window, self.data_format, self.output_size)


class MaxUnPool3D(_Pool):
    """Puts the maxima of `MaxPool3D` back in their places.

    Call it with the maxima and their mask. Everything else becomes 0.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: That of the pooling.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".
        output_size: The result's spatial size, if pooling dropped some of it.

    >>> values, mask = paddle.nn.MaxPool3D(2, return_mask=True)(paddle.rand([2, 3, 8, 8, 8]))
    >>> paddle.nn.MaxUnPool3D(2)(values, mask).shape
    paddle.Size([2, 3, 8, 8, 8])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        data_format: str = "NCDHW",
        output_size: ShapeLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, False, data_format)
        self.name = name
        self.output_size = output_size

    @accepting(input="x")
    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool3d(x, indices, *self._window, self.data_format, self.output_size)


class AdaptiveAvgPool1D(Layer):
    """Takes the mean of evenly spread windows, as many as `output_size` says.

    [N, C, L] gives [N, C, *output_size], whatever its size.

    Args:
        output_size: The result's spatial size: one number, or one for each axis.

    >>> paddle.nn.AdaptiveAvgPool1D(3)(paddle.rand([2, 3, 8])).shape
    paddle.Size([2, 3, 3])
    """

    def __init__(self, output_size: OutputSize, name: str | None = None) -> None:
        super().__init__()
        self.name = name
        self._output_size = output_size

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(x, self._output_size)

    extra_repr = showing("_output_size")

    output_size = alias("_output_size")


class AdaptiveAvgPool2D(Layer):
    """Takes the mean of evenly spread windows, as many as `output_size` says.

    [N, C, H, W] gives [N, C, *output_size], whatever its size.

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.AdaptiveAvgPool2D(3)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 3, 3])
    """

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        self._name = name
        self._output_size, self._data_format = output_size, data_format

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self._output_size, self._data_format)

    extra_repr = showing("_output_size")

    output_size = alias("_output_size")


class AdaptiveAvgPool3D(Layer):
    """Takes the mean of evenly spread windows, as many as `output_size` says.

    [N, C, D, H, W] gives [N, C, *output_size], whatever its size.

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> paddle.nn.AdaptiveAvgPool3D(3)(paddle.rand([2, 3, 8, 8, 8])).shape
    paddle.Size([2, 3, 3, 3, 3])
    """

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__()
        self._name = name
        self._output_size, self._data_format = output_size, data_format

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(x, self._output_size, self._data_format)

    extra_repr = showing("_output_size")

    output_size = alias("_output_size")


class AdaptiveMaxPool1D(Layer):
    """Takes the maximum of evenly spread windows, as many as `output_size` says.

    [N, C, L] gives [N, C, *output_size], whatever its size.

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        return_mask: Also return each maximum's place in its flattened plane.

    >>> paddle.nn.AdaptiveMaxPool1D(3)(paddle.rand([2, 3, 8])).shape
    paddle.Size([2, 3, 3])
    """

    @accepting(return_indices="return_mask")
    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self.name = name
        self._output_size, self._return_mask = output_size, return_mask

    @accepting(input="x")
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool1d(x, self._output_size, self._return_mask)

    extra_repr = showing("_output_size", "_return_mask")

    output_size = alias("_output_size")
    return_indices = alias("_return_mask")
    return_mask = alias("_return_mask")


class AdaptiveMaxPool2D(Layer):
    """Takes the maximum of evenly spread windows, as many as `output_size` says.

    [N, C, H, W] gives [N, C, *output_size], whatever its size.

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        return_mask: Also return each maximum's place in its flattened plane.

    >>> paddle.nn.AdaptiveMaxPool2D(3)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 3, 3])
    """

    @accepting(return_indices="return_mask")
    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self._name = name
        self._output_size, self._return_mask = output_size, return_mask

    @accepting(input="x")
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool2d(x, self._output_size, self._return_mask)

    extra_repr = showing("_output_size", "_return_mask")

    output_size = alias("_output_size")
    return_indices = alias("_return_mask")


class AdaptiveMaxPool3D(Layer):
    """Takes the maximum of evenly spread windows, as many as `output_size` says.

    [N, C, D, H, W] gives [N, C, *output_size], whatever its size.

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        return_mask: Also return each maximum's place in its flattened plane.

    >>> paddle.nn.AdaptiveMaxPool3D(3)(paddle.rand([2, 3, 8, 8, 8])).shape
    paddle.Size([2, 3, 3, 3, 3])
    """

    @accepting(return_indices="return_mask")
    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self._name = name
        self._output_size, self._return_mask = output_size, return_mask

    @accepting(input="x")
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool3d(x, self._output_size, self._return_mask)

    extra_repr = showing("_output_size", "_return_mask")

    output_size = alias("_output_size")
    return_indices = alias("_return_mask")


class FractionalMaxPool2D(Layer):
    """Takes the maximum of windows whose lengths vary pseudo-randomly (Graham, 2014).

    [N, C, H, W] gives [N, C, *output_size].

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        kernel_size: The windows' size. Without it they just touch.
        random_u: Between 0 and 1, it chooses the windows. By default each call draws it.
        return_mask: Also return each maximum's place in its flattened plane.

    >>> paddle.nn.FractionalMaxPool2D(5)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 5, 5])
    """

    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: Sizes | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._name = name
        self._output_size, self._kernel_size = output_size, kernel_size
        self._random_u, self._return_mask = random_u, return_mask

    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool2d(
            x, self._output_size, self._kernel_size, self._random_u, self._return_mask
        )

    extra_repr = showing("_output_size", "_return_mask")


class FractionalMaxPool3D(Layer):
    """Takes the maximum of windows whose lengths vary pseudo-randomly (Graham, 2014).

    [N, C, D, H, W] gives [N, C, *output_size].

    Args:
        output_size: The result's spatial size: one number, or one for each axis.
        kernel_size: The windows' size. Without it they just touch.
        random_u: Between 0 and 1, it chooses the windows. By default each call draws it.
        return_mask: Also return each maximum's place in its flattened plane.

    >>> paddle.nn.FractionalMaxPool3D(5)(paddle.rand([2, 3, 8, 8, 8])).shape
    paddle.Size([2, 3, 5, 5, 5])
    """

    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: Sizes | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._name = name
        self._output_size, self._kernel_size = output_size, kernel_size
        self._random_u, self._return_mask = random_u, return_mask

    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool3d(
            x, self._output_size, self._kernel_size, self._random_u, self._return_mask
        )

    extra_repr = showing("_output_size", "_return_mask")
