"""Each function makes its parameters and applies them. `use_cudnn` and `is_sparse` are hints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import paddle
from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Dim, fixed_shape
from oarlock.ops.define import DTypeLike, as_axis, check_choice
from oarlock.ops.nn.convolution_natives import row_conv_native
from oarlock.ops.nn.normalization import channel_axis
from paddle import _paths
from paddle.nn import SpectralNorm
from paddle.nn import functional as F
from paddle.nn.initializer import Constant, Normal
from paddle.nn.parameter import ParamAttr, make_parameter
from paddle.utils import unique_name

Ints = int | Sequence[int]


class _Maker:
    """Makes the parameters of one call, which are named after it."""

    def __init__(self, kind: str, name: str | None, dtype: DTypeLike) -> None:
        self.kind, self.owner, self.dtype = kind, name or unique_name.generate(kind), dtype

    def weight(
        self, shape: Sequence[Any], attr: Any, default: Any = None, bias: bool = False
    ) -> Any:
        if any(isinstance(size, Dim) for size in shape):
            raise ValueError(
                f"{self.kind}: a parameter would have the shape {list(shape)}, which depends on "
                "an unknown size. Give that axis of the input a fixed size."
            )
        return make_parameter(self.owner, shape, attr, self.dtype, bias, default)

    def bias(self, size: Any, attr: Any) -> Any:
        return self.weight([size], attr, bias=True)

    def affine(self, size: Any, weight_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
        self.dtype = dtypes.widened(dtypes.as_dtype(self.dtype))
        return self.weight([size], weight_attr, Constant(1.0)), self.bias(size, bias_attr)


def _activated(x: Tensor, act: str | None) -> Tensor:
    if act is None:
        return x
    spelled = act.replace("hard_", "hard").replace("logsigmoid", "log_sigmoid")
    if (function := getattr(F, spelled, None) or getattr(paddle, spelled, None)) is None:
        raise ValueError(f"{act!r} is not an activation. Name one from paddle.nn.functional.")
    return function(x)


def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A linear layer over all axes after the first `num_flatten_dims`. Several inputs add up."""
    inputs = [x] if isinstance(x, Tensor) else list(x)
    attrs = weight_attr if isinstance(weight_attr, list | tuple) else [weight_attr] * len(inputs)
    maker, rows, weights = _Maker("fc", name, inputs[0].dtype), [], []
    for each, attr in zip(inputs, attrs, strict=True):
        kept = each.ndim - 1 if num_flatten_dims == -1 else num_flatten_dims
        if not 0 < kept < each.ndim:
            raise ValueError(
                f"fc: num_flatten_dims must be from 1 to {each.ndim - 1} for an input of shape "
                f"{list(each.shape)}, got {num_flatten_dims}."
            )
        weights.append(maker.weight([math.prod(each._shape[kept:]), size], attr))
        rows.append(each if kept == each.ndim - 1 else ops.flatten(each, kept))
    result = F.linear(rows[0], weights[0], maker.bias(size, bias_attr))
    return _activated(sum(map(F.linear, rows[1:], weights[1:]), result), activation)


def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Look up rows of a table of shape `size`. The row `padding_idx` reads as zeros."""
    if is_distributed:
        raise NotImplementedError("embedding: is_distributed needs a parameter server. Drop it.")
    return F.embedding(
        input, _Maker("embedding", None, dtype).weight(size, param_attr), padding_idx
    )


def _each(value: Any, count: int) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] * count


def _filters(
    maker: _Maker, x: Tensor, axis: int, count: int, window: Any, groups: int, attr: Any
) -> Any:
    channels = x._shape[axis]
    if not isinstance(channels, Dim) and (groups <= 0 or channels % groups):
        raise ValueError(f"{maker.kind}: {groups} groups do not divide {channels} channels.")
    window = _each(window, x.ndim - 2)
    fan_in = 1 if isinstance(channels, Dim) else channels * math.prod(window)
    return maker.weight([count, channels // groups, *window], attr, Normal(0, (2 / fan_in) ** 0.5))


def _convolution(rank: int, layout: str) -> Any:
    def convolve(
        input: Tensor,
        num_filters: int,
        filter_size: Ints,
        stride: Ints = 1,
        padding: Any = 0,
        dilation: Ints = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = layout,
    ) -> Tensor:
        """A convolution with `num_filters` learned filters."""
        maker, axis = _Maker(kind, name, input.dtype), channel_axis(input, data_format, rank + 2)
        groups = 1 if groups is None else groups
        weight = _filters(maker, input, axis, num_filters, filter_size, groups, param_attr)
        options = stride, padding, dilation, groups, data_format
        result = getattr(F, kind)(input, weight, maker.bias(num_filters, bias_attr), *options)
        return _activated(result, act)

    kind = convolve.__name__ = convolve.__qualname__ = f"conv{rank}d"
    return convolve


def _transposed(rank: int, layout: str) -> Any:
    def convolve(
        input: Tensor,
        num_filters: int,
        output_size: Ints | None = None,
        filter_size: Ints | None = None,
        padding: Any = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = layout,
    ) -> Tensor:
        """A transposed convolution. Without `filter_size`, that follows from `output_size`."""
        maker, axis = _Maker(kind, name, input.dtype), channel_axis(input, data_format, rank + 2)
        groups = 1 if groups is None else groups
        if filter_size is None:
            pads = _each(0 if padding in ("VALID", "valid") else padding, rank)
            if output_size is None or not all(isinstance(pad, int) for pad in pads):
                raise ValueError(f"{kind}: pass filter_size, or output_size and padding as ints.")
            both = (
                [2 * p for p in pads] if len(pads) == rank else map(sum, zip(pads[::2], pads[1::2]))
            )
            sizes = input._shape[2:] if axis == 1 else input._shape[1:-1]
            parts = (_each(value, rank) for value in (output_size, stride, dilation))
            filter_size = [
                (wanted - (size - 1) * step + pad - 1) // gap + 1
                for size, pad, wanted, step, gap in zip(sizes, both, *parts)
            ]
        shape = [input._shape[axis], num_filters // groups, *_each(filter_size, rank)]
        result = getattr(F, kind)(
            input,
            maker.weight(shape, param_attr),
            maker.bias(num_filters, bias_attr),
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
            output_size=output_size,
            data_format=data_format,
        )
        return _activated(result, act)

    kind = convolve.__name__ = convolve.__qualname__ = f"conv{rank}d_transpose"
    return convolve


conv2d, conv3d = _convolution(2, "NCHW"), _convolution(3, "NCDHW")
conv2d_transpose, conv3d_transpose = _transposed(2, "NCHW"), _transposed(3, "NCDHW")


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: Ints,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """A convolution whose taps are moved by `offset` and weighted by `mask`."""
    maker = _Maker("deformable_conv", name, x.dtype)
    weight = _filters(maker, x, 1, num_filters, filter_size, groups, weight_attr)
    options = stride, padding, dilation, deformable_groups, groups, mask
    bias = maker.bias(num_filters, bias_attr)
    return paddle.vision.ops.deform_conv2d(x, offset, weight, bias, *options)


def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """Batch normalisation with running statistics. `in_place` is a hint."""
    maker = _Maker("batch_norm", name, input.dtype)
    size = input._shape[channel_axis(input, data_layout)]
    affine = maker.affine(size, param_attr, bias_attr)
    options: Any = {"trainable": False, "do_model_average": do_model_average_for_mean_and_var}
    mean, variance = (
        maker.weight([size], ParamAttr(key, Constant(value), **options))
        for key, value in ((moving_mean_name, 0.0), (moving_variance_name, 1.0))
    )
    training = not (is_test or use_global_stats)
    result = F.batch_norm(input, mean, variance, *affine, training, momentum, epsilon, data_layout)
    return _activated(result, act)


def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each sample's groups of channels."""
    size = input._shape[channel_axis(input, data_layout)]
    affine = _Maker("group_norm", name, input.dtype).affine(size, param_attr, bias_attr)
    return _activated(F.group_norm(input, groups, epsilon, *affine, data_layout), act)


def instance_norm(
    input: Tensor,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample."""
    size = input._shape[channel_axis(input, "NCHW")]
    weight, bias = _Maker("instance_norm", name, input.dtype).affine(size, param_attr, bias_attr)
    x = input[..., None] if input.ndim == 2 else input
    result = F.instance_norm(x, weight=weight, bias=bias, eps=epsilon)
    return result[..., 0] if input.ndim == 2 else result


def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise over the axes from `begin_norm_axis` on."""
    shape = input._shape[as_axis(begin_norm_axis, input.ndim) :]
    attrs = param_attr if scale else False, bias_attr if shift else False
    affine = _Maker("layer_norm", name, input.dtype).affine(math.prod(shape), *attrs)
    return _activated(F.layer_norm(input, shape, *affine, epsilon), act)


def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """Divide a weight by an estimate of its largest singular value."""
    return SpectralNorm(fixed_shape(weight._shape), dim, power_iters, eps, weight.dtype)(weight)


def prelu(
    x: Tensor, mode: str, param_attr: Any = None, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """A leaky ReLU with one learned slope for "all", or one for each "channel" or "element"."""
    check_choice("prelu: mode", mode, ("all", "channel", "element"))
    maker = _Maker("prelu", name, x.dtype)
    if mode == "element":
        return ops.where(x > 0, x, x * maker.weight([1, *x._shape[1:]], param_attr, Constant(0.25)))
    size = 1 if mode == "all" else x._shape[channel_axis(x, data_format)]
    return F.prelu(x, maker.weight([size], param_attr, Constant(0.25)), data_format)


def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Tensor:
    """``x @ W[i] @ y + b[i]`` for each row, and each i below `size`."""
    maker = _Maker("bilinear_tensor_product", name, x.dtype)
    weight = maker.weight([size, x._shape[1], y._shape[1]], param_attr)
    return _activated(F.bilinear(x, y, weight, maker.weight([1, size], bias_attr, bias=True)), act)


def row_conv(
    input: Tensor, future_context_size: int, param_attr: Any = None, act: str | None = None
) -> Tensor:
    """Mix each step of [batch, time, features] with the next ones, feature by feature."""
    shape = [future_context_size + 1, input._shape[-1]]
    weight = _Maker("row_conv", None, input.dtype).weight(shape, param_attr)
    return _activated(row_conv_native(input, weight), act)


_paths.complete(__name__)
