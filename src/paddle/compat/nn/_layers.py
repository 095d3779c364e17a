"""The layers that only call a function."""

from __future__ import annotations

from oarlock.ops.define import DTypeLike, PlaceLike, Tensor
from oarlock.ops.nn import pooling
from oarlock.ops.nn.windows import Sizes
from paddle import nn
from paddle.compat.nn import functional


class Linear(nn.Layer):
    """A fully connected layer whose weight is [out, in]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        first = self._first_values()
        self.weight = self.create_parameter(
            [out_features, in_features], None, dtype, False, first, device
        )
        self.bias = self.create_parameter([out_features], bool(bias), dtype, True, first, device)

    def _first_values(self) -> nn.initializer.Uniform:
        bound = self.in_features**-0.5 if self.in_features else 0.0
        return nn.initializer.Uniform(-bound, bound)

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            self._first_values()(parameter)

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Softmax(nn.Layer):
    """The softmax along `dim`: by default 0 for a rank of 0, 1 or 3, and otherwise 1."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


class Unfold(nn.Layer):
    """Each patch of the images as a column."""

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return functional.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class AvgPool1D(nn.Layer):
    """Each window's mean, in which padding counts unless told otherwise."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return pooling.avg_pool1d(input, *window, not self.count_include_pad, self.ceil_mode)


class AvgPool2D(AvgPool1D):
    """`AvgPool1D` along two axes.

    As in Paddle, `divisor_override` scales each mean by the window's area over that number.
    """

    _pool = staticmethod(pooling.avg_pool2d)

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return self._pool(input, *window, not self.count_include_pad, self.divisor_override)


class AvgPool3D(AvgPool2D):
    """`AvgPool2D` along three axes."""

    _pool = staticmethod(pooling.avg_pool3d)
