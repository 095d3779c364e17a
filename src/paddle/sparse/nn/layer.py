"""Layers for sparse tensors. Images and volumes have their channels last, and stored whole."""

from __future__ import annotations

import math
from typing import Any

from oarlock.ops.define import Tensor, check_choice
from oarlock.ops.nn.windows import FORMATS, PaddingLike, Sizes, per_axis
from oarlock.ops.sparse.tensor import distinct
from oarlock.ops.sparse.windows import sites
from paddle import _paths, nn
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import showing
from paddle.sparse.nn import functional as F


class ReLU(Layer):
    """`relu` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(Layer):
    """`relu6` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class LeakyReLU(Layer):
    """`leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)


class Softmax(Layer):
    """`softmax` as a layer."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


class MaxPool3D(Layer):
    """`max_pool3d` as a layer."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if return_mask:
            raise NotImplementedError("MaxPool3D: sparse pooling has no mask. Leave it out.")
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.data_format = ceil_mode, data_format

    def forward(self, x: Tensor) -> Tensor:
        geometry = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.max_pool3d(x, *geometry, self.data_format)

    extra_repr = showing("kernel_size", "stride", "padding")


class BatchNorm(nn.BatchNorm1D):
    """Batch normalisation of each channel over the stored sites."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        check_choice("data_format", data_format, ("NDHWC", "NHWC"))
        attrs = weight_attr, bias_attr
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )

    def forward(self, input: Tensor) -> Tensor:
        x = _channels(input)
        return x._with(super().forward(x._values))


class SyncBatchNorm(nn.SyncBatchNorm):
    """`BatchNorm` that trains on the sites of all processes together."""

    def forward(self, x: Tensor) -> Tensor:
        stored = _channels(x)
        return stored._with(super().forward(stored._values))

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replace the batch norms in `layer`, sparse or dense, by synchronised ones."""
        if isinstance(layer, BatchNorm):
            return super().convert_sync_batchnorm(layer)
        for name, child in list(layer._sub_layers.items()):
            if child is not None:
                layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return nn.SyncBatchNorm.convert_sync_batchnorm(layer)


def _channels(x: Tensor) -> Any:
    """`x` with a matrix of [sites, channels] for its values."""
    x = distinct(x)
    if x.dense_dim() == 1:
        return x
    return sites(x, 2, "NHWC") if x.ndim == 4 else sites(x, 3, "NDHWC")


class _Conv(Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: PaddingLike,
        dilation: Sizes,
        groups: int,
        padding_mode: str,
        data_format: str,
        weight_attr: Any,
        bias_attr: Any,
    ) -> None:
        super().__init__()
        check_choice("padding_mode", padding_mode, ("zeros",))
        check_choice("groups", groups, (1,))
        check_choice("data_format", data_format, FORMATS[self._rank][1:])
        if weight_attr is False:
            raise ValueError(f"{type(self).__name__}: weight_attr cannot be False.")
        self._in_channels, self._out_channels = in_channels, out_channels
        self._kernel_size = list(per_axis(kernel_size, self._rank, "kernel_size"))
        self._stride, self._padding, self._dilation = stride, padding, dilation
        self._data_format = data_format
        shape = [*self._kernel_size, in_channels, out_channels]
        start = nn.initializer.Normal(0, math.sqrt(2 / (math.prod(shape[:-1]) or 1)))
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=start)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        geometry = self._stride, self._padding, self._dilation, 1, self._data_format
        return self._function(x, self.weight, self.bias, *geometry)

    def extra_repr(self) -> str:
        options = showing("_kernel_size", "_stride", "_padding", "_dilation", "_data_format")
        return f"{self._in_channels}, {self._out_channels}, {options(self)}"


class Conv2D(_Conv):
    """`conv2d` with a weight and a bias of its own."""

    _rank, _function = 2, staticmethod(F.conv2d)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NHWC",
    ) -> None:
        geometry = kernel_size, stride, padding, dilation, groups, padding_mode, data_format
        super().__init__(in_channels, out_channels, *geometry, weight_attr, bias_attr)


class Conv3D(_Conv):
    """`conv3d` with a weight and a bias of its own."""

    _rank, _function = 3, staticmethod(F.conv3d)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
    ) -> None:
        geometry = kernel_size, stride, padding, dilation, groups, padding_mode, data_format
        super().__init__(in_channels, out_channels, *geometry, weight_attr, bias_attr)


class SubmConv2D(_Conv):
    """`subm_conv2d` with a weight and a bias of its own. `key` and `backend` are hints."""

    _rank, _function = 2, staticmethod(F.subm_conv2d)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NHWC",
        backend: str | None = None,
    ) -> None:
        check_choice("backend", backend, (None, "igemm"))
        geometry = kernel_size, stride, padding, dilation, groups, padding_mode, data_format
        super().__init__(in_channels, out_channels, *geometry, weight_attr, bias_attr)


class SubmConv3D(_Conv):
    """`subm_conv3d` with a weight and a bias of its own. `key` and `backend` are hints."""

    _rank, _function = 3, staticmethod(F.subm_conv3d)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
        backend: str | None = None,
    ) -> None:
        check_choice("backend", backend, (None, "igemm"))
        geometry = kernel_size, stride, padding, dilation, groups, padding_mode, data_format
        super().__init__(in_channels, out_channels, *geometry, weight_attr, bias_attr)


_paths.complete(__name__)
