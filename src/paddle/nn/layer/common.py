"""Fully connected layers, embeddings, dropout and reshaping."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.modes import untraced
from oarlock.ops.define import DTypeLike, PlaceLike, ShapeLike, Tensor
from oarlock.ops.nn.embedding import padding_row
from paddle import _paths
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, alias, showing
from paddle.nn.layer.padding import *  # noqa: F403 (Paddle keeps these in this module)
from paddle.nn.parameter import Parameter


class Identity(Layer):
    """Returns its input. It accepts any arguments, so it can stand in for another layer.

    >>> paddle.nn.Identity()(paddle.to_tensor([1, 2])).tolist()
    [1, 2]
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Layer):
    """``input @ weight + bias``, with a weight of shape [in_features, out_features].

    [..., in_features] gives [..., out_features]. The weight is the transpose of PyTorch's.

    Args:
        in_features: The size of the input's last axis.
        out_features: The size of the result's last axis.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> layer = paddle.nn.Linear(4, 2)
    >>> layer(paddle.rand([5, 4])).shape, layer.weight.shape
    (paddle.Size([5, 2]), paddle.Size([4, 2]))
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=self._helper.get_default_dtype())
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return "in_features={}, out_features={}, dtype={}".format(*self.weight.shape, self._dtype)


class Bilinear(Layer):
    """Gives ``x1 @ weight[k] @ x2 + bias[k]`` for each output k.

    [N, in1_features] and [N, in2_features] give [N, out_features].

    Args:
        in1_features: The size of the first input's last axis.
        in2_features: That of the second input's.
        out_features: The size of the result's last axis.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        bias_attr: The same for the bias, or False for none.

    >>> paddle.nn.Bilinear(3, 4, 2)(paddle.rand([5, 3]), paddle.rand([5, 4])).shape
    paddle.Size([5, 2])
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=self._helper.get_default_dtype())
        self._name, self._weight_attr, self._bias_attr = name, weight_attr, bias_attr
        self._in1_features, self._in2_features = in1_features, in2_features
        self._out_features = out_features
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.bilinear(x1, x2, self.weight, self.bias)

    extra_repr = showing("_in1_features", "_in2_features", "_out_features", "_dtype")


class Embedding(Layer):
    """A learned vector for each id.

    Ids of any shape gain a last axis of `embedding_dim`.

    Args:
        num_embeddings: How many ids there are.
        embedding_dim: The size of each vector.
        padding_idx: An id that gives zeros, and gets no gradient.
        max_norm: Rows that are looked up shrink to this norm, in place.
        norm_type: The power p of the norm.
        scale_grad_by_freq: Divide each row's gradient by how often the batch has its id.
        weight_attr: A `ParamAttr` or an initializer for the weight.

    >>> paddle.nn.Embedding(100, 8)(paddle.to_tensor([[3, 1, 4]])).shape
    paddle.Size([1, 3, 8])
    """

    _is_distributed = _remote_prefetch = False

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: PlaceLike = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or self._helper.get_default_dtype())
        self._name, self._weight_attr, self._device = name, weight_attr, device
        shape = [num_embeddings, embedding_dim]
        if min(shape) < 1 or (_weight is not None and _weight.shape != shape):
            given = "" if _weight is None else f" and a weight of shape {list(_weight.shape)}"
            raise ValueError(f"Embedding: expected positive sizes that fit, got {shape}{given}.")
        self._num_embeddings, self._embedding_dim = self._size = shape
        self._padding_idx, row = padding_idx, padding_row(padding_idx, num_embeddings)
        self._max_norm, self._norm_type = max_norm, norm_type
        self._sparse, self._scale_grad_by_freq = sparse, scale_grad_by_freq
        if _weight is not None:
            self.weight = Parameter(_weight)
        else:
            self.weight = self.create_parameter(shape, weight_attr, dtype, device=device)
            if padding_idx is not None:
                with untraced(grad_enabled=False):
                    self.weight[row] = 0
        if _freeze:
            self.weight.trainable = False

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.embedding(
            x,
            self.weight,
            self._padding_idx,
            self._max_norm,
            self._norm_type,
            self._sparse,
            self._scale_grad_by_freq,
        )

    def extra_repr(self) -> str:
        padded = ["_padding_idx"] * (self._padding_idx is not None)
        options = showing(*padded, "_sparse", "_scale_grad_by_freq")(self)
        return f"{self._num_embeddings}, {self._embedding_dim}, {options}"

    padding_idx = alias("_padding_idx")


class Dropout(Layer):
    """Zeroes random elements in training, and scales the rest up to keep the mean.

    The shape stays. By default it does nothing in eval mode.

    Args:
        p: The chance that something is dropped.
        axis: The axes that get their own draws. By default all do.
        mode: "upscale_in_train", or "downscale_in_infer" to scale in eval mode instead.

    >>> sorted(set(paddle.nn.Dropout(0.5)(paddle.ones([100])).tolist()))
    [0.0, 2.0]
    """

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Any = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self.p, self.inplace = p, inplace
        self.axis, self.mode = axis, mode

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)

    extra_repr = showing("p", "axis", "mode", "inplace")


class Dropout2D(Layer):
    """Zeroes random channels of images in training, and scales the rest up.

    The input is [N, C, H, W]. In eval mode it does nothing.

    Args:
        p: The chance that something is dropped.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> y = paddle.nn.Dropout2D(0.5)(paddle.ones([1, 100, 2, 2]))
    >>> sorted(set(y.flatten(2).mean(2)[0].tolist()))
    [0.0, 2.0]
    """

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self.name = name
        self.p, self.data_format = p, data_format

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.data_format)

    extra_repr = showing("p", "data_format")


class Dropout3D(Layer):
    """Zeroes random channels of volumes in training, and scales the rest up.

    The input is [N, C, D, H, W]. In eval mode it does nothing.

    Args:
        p: The chance that something is dropped.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> y = paddle.nn.Dropout3D(0.5)(paddle.ones([1, 100, 2, 2, 2]))
    >>> sorted(set(y.flatten(2).mean(2)[0].tolist()))
    [0.0, 2.0]
    """

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__()
        self.name = name
        self.p, self.data_format = p, data_format

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.data_format)

    extra_repr = showing("p", "data_format")


class AlphaDropout(Layer):
    """Dropout for `SELU` networks, which keeps a mean of 0 and a variance of 1.

    The shape stays. In eval mode it does nothing.

    Args:
        p: The chance that something is dropped.

    >>> round(paddle.nn.AlphaDropout(0.2)(paddle.randn([100_000])).std().item(), 1)
    1.0
    """

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.name = name
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return F.alpha_dropout(input, self.p, self.training)

    extra_repr = showing("p")


class FeatureAlphaDropout(Layer):
    """`AlphaDropout` of whole channels.

    The input is [N, C, ...]. In eval mode it does nothing.

    Args:
        p: The chance that something is dropped.

    >>> paddle.nn.FeatureAlphaDropout(0.2)(paddle.rand([2, 3, 8, 8])).shape
    paddle.Size([2, 3, 8, 8])
    """

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.name = name
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return F.feature_alpha_dropout(input, self.p, self.training)

    extra_repr = showing("p")


class Flatten(Layer):
    """Merges a run of axes: by default, all but the first.

    >>> paddle.nn.Flatten()(paddle.rand([2, 3, 4])).shape
    paddle.Size([2, 12])
    """

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return ops.flatten(input, self.start_axis, self.stop_axis)


class Unflatten(Layer):
    """Splits one axis into `shape`.

    One size may be -1.

    >>> paddle.nn.Unflatten(1, [3, -1])(paddle.rand([2, 12])).shape
    paddle.Size([2, 3, 4])
    """

    @accepting(dim="axis", unflattened_size="shape")
    def __init__(self, axis: int, shape: ShapeLike, name: str | None = None) -> None:
        super().__init__()
        self.name = name
        self.axis, self.shape = axis, shape

    def forward(self, input: Tensor) -> Tensor:
        return ops.unflatten(input, self.axis, self.shape)

    extra_repr = showing("axis", "shape")


_paths.complete(__name__)
