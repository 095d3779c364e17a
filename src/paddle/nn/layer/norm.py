"""Normalisation as layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.core import dtypes
from oarlock.ir.sizes import Size
from oarlock.ops.define import DTypeLike, PlaceLike, Tensor, as_dtype, as_shape, check_choice
from oarlock.ops.nn.normalization import CHANNELS_FIRST, CHANNELS_LAST
from oarlock.ops.nn.rescaling import spectral_norm_native
from paddle.nn import functional as F
from paddle.nn.initializer import Constant, Normal
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, showing
from paddle.nn.parameter import ParamAttr

_ACTS = {"hard_swish": "hardswish", "hard_sigmoid": "hardsigmoid"}  # older spellings


def _affine(
    layer: Layer, size: Size, weight_attr: Any, bias_attr: Any, dtype: Any, device: PlaceLike = None
) -> tuple[Any, Any]:
    """A weight of ones and a bias of zeros."""
    weight = layer.create_parameter([size], weight_attr, dtype, False, Constant(1.0), device)
    return weight, layer.create_parameter([size], bias_attr, dtype, True, device=device)


def _statistic(layer: Layer, size: int, value: float, name: str | None = None) -> Any:
    attr = ParamAttr(name, Constant(value), trainable=False)
    return layer.create_parameter([size], attr, layer._dtype)


def _wide(dtype: DTypeLike) -> str:
    return dtypes.widened(as_dtype(dtype)).label


class _OfRanks(Layer):
    _ranks: tuple[int, ...] = ()

    def _check_input_dim(self, input: Tensor) -> None:
        if self._ranks and input.ndim not in self._ranks:
            raise ValueError(
                f"{type(self).__name__}: expected {' or '.join(map(str, self._ranks))} axes, got "
                f"shape {list(input._shape)}."
            )


class _BatchNormBase(_OfRanks):
    """`batch_norm` with a learned weight and bias. The running statistics are frozen parameters."""

    _fuse_with_relu = _in_place = False

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=_wide(self._helper.get_default_dtype()))
        check_choice("data_format", data_format, CHANNELS_FIRST + CHANNELS_LAST)
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._weight_attr, self._bias_attr, self._name = weight_attr, bias_attr, name
        self._data_format, self._use_global_stats = data_format, use_global_stats
        self.weight, self.bias = _affine(self, num_features, weight_attr, bias_attr, self._dtype)
        self._mean = _statistic(self, num_features, 0.0, name and f"{name}_mean")
        self._variance = _statistic(self, num_features, 1.0, name and f"{name}_variance")

    def _check_data_format(self, input: str) -> None:
        check_choice("data_format", input, CHANNELS_FIRST + CHANNELS_LAST)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        state = self._mean, self._variance, self.weight, self.bias, self.training
        options = self._momentum, self._epsilon, self._data_format, self._use_global_stats
        return F.batch_norm(input, *state, *options)

    extra_repr = showing("_num_features", "_momentum", "_epsilon")


class BatchNorm1D(_BatchNormBase):
    """Batch normalisation of vectors or sequences.

    Each channel of [N, C] or [N, C, L] gets mean 0 and variance 1, then a learned scale and shift.
    Training uses the batch's statistics, and moves the running ones toward them. Eval mode uses
    those.

    Args:
        num_features: The number of channels.
        momentum: How much of the running statistics a training step keeps.
        epsilon: Added to the variance.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".
        use_global_stats: True uses the running statistics in training too, and freezes them.

    >>> y = paddle.nn.BatchNorm1D(3)(10 * paddle.rand([2, 3, 8]))
    >>> y.shape, round(y.std().item(), 1)
    (paddle.Size([2, 3, 8]), 1.0)
    """

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )


class BatchNorm2D(_BatchNormBase):
    """Batch normalisation of images.

    Each channel of [N, C, H, W] gets mean 0 and variance 1, then a learned scale and shift.
    Training uses the batch's statistics, and moves the running ones toward them. Eval mode uses
    those.

    Args:
        num_features: The number of channels.
        momentum: How much of the running statistics a training step keeps.
        epsilon: Added to the variance.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".
        use_global_stats: True uses the running statistics in training too, and freezes them.

    >>> y = paddle.nn.BatchNorm2D(3)(10 * paddle.rand([2, 3, 8, 8]))
    >>> y.shape, round(y.std().item(), 1)
    (paddle.Size([2, 3, 8, 8]), 1.0)
    """

    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    """Batch normalisation of volumes.

    Each channel of [N, C, D, H, W] gets mean 0 and variance 1, then a learned scale and shift.
    Training uses the batch's statistics, and moves the running ones toward them. Eval mode uses
    those.

    Args:
        num_features: The number of channels.
        momentum: How much of the running statistics a training step keeps.
        epsilon: Added to the variance.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".
        use_global_stats: True uses the running statistics in training too, and freezes them.

    >>> y = paddle.nn.BatchNorm3D(3)(10 * paddle.rand([2, 3, 8, 8, 8]))
    >>> y.shape, round(y.std().item(), 1)
    (paddle.Size([2, 3, 8, 8, 8]), 1.0)
    """

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )


class SyncBatchNorm(_BatchNormBase):
    """Batch normalisation that trains on the statistics of all processes' batches together.

    The input is [N, C, ...]. `convert_sync_batchnorm` puts it in the place of a model's batch
    norms.

    Args:
        num_features: The number of channels.
        momentum: How much of the running statistics a training step keeps.
        epsilon: Added to the variance.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> model = paddle.nn.Sequential(paddle.nn.BatchNorm2D(3))
    >>> type(paddle.nn.SyncBatchNorm.convert_sync_batchnorm(model)[0]).__name__
    'SyncBatchNorm'
    """

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(num_features, momentum, epsilon, *attrs, data_format, None, name)
        if weight_attr is False:  # Paddle's checkpoints hold constants in their place
            self.weight = _statistic(self, num_features, 1.0)
        if bias_attr is False:
            self.bias = self.create_parameter(
                [num_features], ParamAttr(trainable=False), self._dtype, is_bias=True
            )

    def forward(self, input: Tensor) -> Tensor:
        from paddle.distributed.communication.group import _data_ranks

        frozen = not self.training if self._use_global_stats is None else self._use_global_stats
        if frozen or (ranks := _data_ranks()).size == 1:
            return super().forward(input)
        from oarlock.collectives.normalization import sync_batch_norm

        state = self._mean, self._variance, self.weight, self.bias
        options = self._momentum, self._epsilon, self._data_format
        return sync_batch_norm(input, *state, *options, ranks)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replace the batch norms in `layer` by ones of this class with the same parameters."""
        if isinstance(layer, _BatchNormBase) and not isinstance(layer, cls):
            settings = layer._num_features, layer._momentum, layer._epsilon
            attrs = [None if x is not None else False for x in (layer.weight, layer.bias)]
            twin = cls(*settings, attrs[0], attrs[1], layer._data_format)
            twin._parameters.update(layer._parameters)
            twin.training, twin._use_global_stats = layer.training, layer._use_global_stats
            return twin
        for name, child in list(layer._sub_layers.items()):
            if child is not None:
                layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer


class BatchNorm(Layer):
    """Batch normalisation at any rank, followed by the activation that `act` names.

    It is the older form of `BatchNorm2D`, for [N, C, ...].

    Args:
        num_channels: The number of channels.
        act: The name of an activation to apply afterwards, such as "relu".
        momentum: How much of the running statistics a training step keeps.
        epsilon: Added to the variance.
        param_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_layout: "NCHW", or "NHWC" for channels that come last.
        use_global_stats: True uses the running statistics in training too, and freezes them.

    >>> paddle.nn.BatchNorm(3, act="relu")(paddle.rand([2, 3, 8, 8])).min().item()
    0.0
    """

    _keeps_float32 = True
    _fuse_with_relu = _in_place = False

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__(dtype=_wide(dtype))
        if act is not None and not hasattr(F.activation, _ACTS.get(act, act)):
            raise ValueError(
                f'BatchNorm: act must name an activation, such as "relu", got {act!r}.'
            )
        self._act, self._is_test, self._momentum, self._epsilon = act, is_test, momentum, epsilon
        self._param_attr, self._bias_attr, self._data_layout = (
            param_attr,
            bias_attr,
            data_layout.upper(),
        )
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        self.weight, self.bias = _affine(self, num_channels, param_attr, bias_attr, self._dtype)
        self._mean = _statistic(self, num_channels, 0.0, moving_mean_name)
        self._variance = _statistic(self, num_channels, 1.0, moving_variance_name)

    def forward(self, input: Tensor) -> Tensor:
        learns = (self.training and not self._is_test) or self._trainable_statistics
        state = self._mean, self._variance, self.weight, self.bias
        options = self._momentum, self._epsilon, self._data_layout
        result = F.batch_norm(input, *state, learns and not self._use_global_stats, *options)
        return getattr(F, _ACTS.get(self._act, self._act))(result) if self._act else result


class _InstanceNormBase(_OfRanks):
    """`instance_norm` with a learned `scale` and `bias`."""

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.scale, self.bias = _affine(self, num_features, weight_attr, bias_attr, None)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        options = self._momentum, self._epsilon, self._data_format
        return F.instance_norm(input, None, None, self.scale, self.bias, True, *options)

    extra_repr = showing("_num_features", "_epsilon")


class InstanceNorm1D(_InstanceNormBase):
    """Instance normalisation of sequences.

    Each channel of each sample of [N, C, L] gets mean 0 and variance 1, then a learned scale and
    shift.

    Args:
        num_features: The number of channels.
        epsilon: Added to the variance.
        momentum: Unused: there are no running statistics.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> y = paddle.nn.InstanceNorm1D(3)(10 * paddle.rand([2, 3, 16]))
    >>> y.shape, round(y.std().item(), 1)
    (paddle.Size([2, 3, 16]), 1.0)
    """

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class InstanceNorm2D(_InstanceNormBase):
    """Instance normalisation of images.

    Each channel of each sample of [N, C, H, W] gets mean 0 and variance 1, then a learned scale and
    shift.

    Args:
        num_features: The number of channels.
        epsilon: Added to the variance.
        momentum: Unused: there are no running statistics.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> y = paddle.nn.InstanceNorm2D(3)(10 * paddle.rand([2, 3, 16, 16]))
    >>> y.shape, round(y.std().item(), 1)
    (paddle.Size([2, 3, 16, 16]), 1.0)
    """

    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """Instance normalisation of volumes.

    Each channel of each sample of [N, C, D, H, W] gets mean 0 and variance 1, then a learned scale
    and shift.

    Args:
        num_features: The number of channels.
        epsilon: Added to the variance.
        momentum: Unused: there are no running statistics.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> y = paddle.nn.InstanceNorm3D(3)(10 * paddle.rand([2, 3, 16, 16, 16]))
    >>> y.shape, round(y.std().item(), 1)
    (paddle.Size([2, 3, 16, 16, 16]), 1.0)
    """

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class LayerNorm(Layer):
    """Gives each sample's last axes mean 0 and variance 1, then a learned scale and shift.

    The shape stays. The weight and bias are stored flat.

    Args:
        normalized_shape: The sizes of the last axes, over which it normalises.
        epsilon: Added to the variance.
        elementwise_affine: False leaves the weight and bias out.
        bias: False leaves the bias out.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> print(paddle.nn.LayerNorm(3)(paddle.to_tensor([[1.0, 2.0, 3.0]])).numpy().round(2))
    [[-1.22  0.    1.22]]
    """

    @accepting(eps="epsilon")
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or self._helper.get_default_dtype())
        self._device = device
        self._normalized_shape, self._epsilon = list(as_shape(normalized_shape)), epsilon
        self._weight_attr = weight_attr if elementwise_affine else False
        self._bias_attr = bias_attr if elementwise_affine and bias else False
        size, attrs = math.prod(self._normalized_shape), (self._weight_attr, self._bias_attr)
        self.weight, self.bias = _affine(self, size, *attrs, dtype, device)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    extra_repr = showing("_normalized_shape", "_epsilon")


class GroupNorm(Layer):
    """Gives each sample's groups of channels mean 0 and variance 1, then scales and shifts each.

    The input is [N, C, ...], and its shape stays.

    Args:
        num_groups: Into how many groups the channels are split.
        num_channels: The number of channels.
        epsilon: Added to the variance.
        affine: False leaves the weight and bias out.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.to_tensor([[[1.0], [3.0], [10.0], [30.0]]])
    >>> print(paddle.nn.GroupNorm(2, 4)(x).flatten().numpy().round(2))
    [-1.  1. -1.  1.]
    """

    @accepting(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or self._helper.get_default_dtype())
        self._device = device
        check_choice("data_format", data_format, CHANNELS_FIRST + CHANNELS_LAST)
        self._num_groups, self._num_channels = num_groups, num_channels
        self._epsilon, self._data_format = epsilon, data_format
        attrs: tuple[Any, Any] = (weight_attr, bias_attr) if affine else (False, False)
        self._weight_attr, self._bias_attr = attrs
        self.weight, self.bias = _affine(self, num_channels, *attrs, dtype, device)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    extra_repr = showing("_num_groups", "_num_channels", "_epsilon")


class SpectralNorm(Layer):
    """Divides a weight by its largest singular value, estimated from fixed random vectors.

    Call it with a weight of `weight_shape`, whose axis `dim` holds the outputs.

    Args:
        power_iters: The steps of the estimate.
        eps: Keeps a divisor away from 0.

    >>> layer = paddle.nn.SpectralNorm([2, 2], power_iters=30)
    >>> print(layer(paddle.to_tensor([[4.0, 0.0], [0.0, 1.0]])).diagonal().numpy().round(2))
    [1.   0.25]
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._weight_shape = shape = list(as_shape(weight_shape))
        if not (math.prod(shape) and -len(shape) <= dim < len(shape)):
            raise ValueError(f"SpectralNorm: dim {dim} is no axis of a non-empty shape {shape}.")
        self._dim, self._power_iters, self._eps = dim, power_iters, eps
        self.weight_u, self.weight_v = (
            self.create_parameter([size], ParamAttr(None, Normal(), trainable=False), dtype)
            for size in (shape[dim], math.prod(shape) // shape[dim])
        )

    def forward(self, x: Tensor) -> Tensor:
        vectors = self.weight_u, self.weight_v
        return spectral_norm_native(x, *vectors, self._dim, self._power_iters, self._eps)


class LocalResponseNorm(Layer):
    """Divides each element by a power of the mean square of `size` neighbouring channels.

    The divisor is ``(k + alpha * mean) ** beta``. The input is [N, C, ...], and its shape stays.

    Args:
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.LocalResponseNorm(3)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 8, 8])
    """

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self.size, self.alpha = size, alpha
        self.beta, self.k = beta, k
        self.data_format = data_format

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(
            input, self.size, self.alpha, self.beta, self.k, self.data_format
        )

    extra_repr = showing("size", "alpha", "beta", "k")
