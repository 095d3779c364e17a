"""Maximum and average pooling with a sliding window."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ir.sizes import dim_max
from oarlock.ops.define import (
    Array,
    DType,
    Primitive,
    Shape,
    Spec,
    Tensor,
    composite,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.define.checks import check_floats
from oarlock.ops.index.gather import take_along_op
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.math.statistics import root_op
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op
from oarlock.ops.nn.windows import (
    Padding,
    PaddingLike,
    Sizes,
    Sliding,
    in_format,
    is_channels_last,
    per_axis,
    read_padding,
    to_channels_first,
    to_channels_last,
    with_one_window,
)
from oarlock.ops.shape.reshape import with_shape


class MaxPoolIndices(Primitive):
    """Where in its flattened plane each window's first maximum, or last NaN, lies."""

    widens = True

    def infer(self, x: Spec, *, window: Shape, stride: Shape, padding: Padding) -> Spec:
        check_floats(x)
        positions = Sliding(stride, padding, (1,) * len(window)).positions(x.shape[2:], window)
        for n, count, k, s, (before, _) in zip(x.shape[2:], positions, window, stride, padding):
            if violated(before >= k) or violated((count - 1) * s - before >= n):
                raise ValueError(
                    f"with padding {list(padding)}, a window of {list(window)} would hold no "
                    f"element of {list(x.shape[2:])}. Use less padding."
                )
        return Spec((*x.shape[:2], *positions), dtypes.int64)

    def kernel(self, x: Array, *, window: Shape, stride: Shape, padding: Padding) -> Array:
        xp = module_of(x)
        sliding = Sliding(stride, padding, (1,) * len(window))
        positions = sliding.positions(x.shape[2:], window)
        places = xp.arange(math.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:])
        best = xp.full((*x.shape[:2], *positions), -np.inf, x.dtype)
        found = xp.full(best.shape, -1)
        taps = [
            sliding.taps(sliding.padded(*pair), window, positions)
            for pair in ((x, -np.inf), (places, -1))
        ]
        for (_, values), (_, place) in zip(*taps):
            wins = (values > best) | (values != values) | (found < 0)
            np.copyto(best, values, where=wins)
            np.copyto(found, place, where=wins)
        return found


max_pool_indices_op = MaxPoolIndices()


def planes(x: Tensor) -> Tensor:
    """[batch, channels, everything else]."""
    return with_shape(x, (*x._shape[:2], math.prod(x._shape[2:])))


@composite(widens=False)
def max_pool_op(x: Tensor, **attrs: Any) -> Tensor:
    indices = max_pool_indices_op(x, **attrs)
    return with_shape(take_along_op(planes(x), planes(indices), axis=2), indices._shape)


@composite()
def max_pool_grad_op(grad: Tensor, x: Tensor, **attrs: Any) -> Tensor:
    indices = planes(max_pool_indices_op(x, **attrs))
    spread = scatter_along(planes(ops.zeros_like(x)), indices, planes(grad), 2, "add")
    return with_shape(spread, x._shape)


max_pool_op.never_fails = True  # its indices are its own


@max_pool_op.gradient
@saves("x")
def _(grad: Tensor, out: Spec, x: Tensor, **attrs: Any) -> Tensor:
    return max_pool_grad_op(grad, x, **attrs)


@composite(widens=False, inline=True)
def max_pool_with_mask_op(x: Tensor, **attrs: Any) -> tuple[Tensor, Tensor]:
    return max_pool_op(x, **attrs), ops.cast(max_pool_indices_op(x, **attrs), dtypes.int32)


def _as_convolution(like: Tensor, window: Shape, stride: Shape, padding: Padding) -> Any:
    """The weight and attributes of the convolution that sums each window."""
    channels, dilation = like._shape[1], (1,) * len(window)
    attrs = {"stride": stride, "padding": padding, "dilation": dilation, "groups": channels}
    return ops.ones([channels, 1, *window], like.dtype), attrs


def _divisors(
    size: Shape,
    dtype: DType,
    *,
    window: Shape,
    stride: Shape,
    padding: Padding,
    counted: Padding,
    divisor: float | None,
) -> Any:
    """`counted` is the part of the padding that counts toward the size of a window."""
    rest = tuple((a - c, b - d) for (a, b), (c, d) in zip(padding, counted))
    if divisor is not None or all(surely(amount == 0) for pair in rest for amount in pair):
        return divisor or math.prod(window)
    region = ops.ones([1, 1, *[n + sum(pair) for n, pair in zip(size, counted)]], dtype)
    ones, attrs = _as_convolution(region, window, stride, rest)
    return conv_op(region, ones, **attrs)


@composite()
def avg_pool_op(x: Tensor, **attrs: Any) -> Tensor:
    ones, sliding = _as_convolution(x, attrs["window"], attrs["stride"], attrs["padding"])
    return conv_op(x, ones, **sliding) / _divisors(x._shape[2:], x.dtype, **attrs)


@composite()
def avg_pool_grad_op(grad: Tensor, *, size: Shape, **attrs: Any) -> Tensor:
    ones, sliding = _as_convolution(grad, attrs["window"], attrs["stride"], attrs["padding"])
    shares = grad / _divisors(size, grad.dtype, **attrs)
    return conv_transpose_op(shares, ones, size=size, **sliding)


@avg_pool_op.gradient
@saves()
def _(grad: Tensor, out: Spec, x: Spec, **attrs: Any) -> Tensor:
    return avg_pool_grad_op(grad, size=x.shape[2:], **attrs)


@composite(inline=True)
def lp_pool_op(x: Tensor, *, p: float, **attrs: Any) -> Tensor:
    total = avg_pool_op(x**p, **attrs, counted=attrs["padding"], divisor=1)
    return total if p == 1 else root_op(total, 1 / p)


def pool_geometry(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: PaddingLike,
    ceil_mode: bool,
    last: bool,
) -> dict[str, Any]:
    """The op's attributes, where `ceil_mode` is extra padding."""
    size = x._shape[1:-1] if last else x._shape[2:]
    window = per_axis(kernel_size, len(size), "kernel_size")
    strides = window if stride is None else per_axis(stride, len(size), "stride")
    if ceil_mode and str(padding).upper() == "VALID":
        raise ValueError('ceil_mode cannot be combined with "VALID" padding.')
    given = read_padding(padding, size, window, strides, last)
    pairs = list(with_one_window(given, size, window, strides))
    for axis, (n, k, s, (before, after)) in enumerate(zip(size, window, strides, given)):
        if ceil_mode:  # a last, partial window counts if it starts before the far padding
            rounded_up = (n + before + after - k + s - 1) // s
            start = -dim_max(-rounded_up, -((n + before - 1) // s)) * s
            pairs[axis] = before, dim_max(after, start + k - n - before)
    return {"window": window, "stride": strides, "padding": tuple(pairs)}


def _max_pool(
    rank: int,
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: PaddingLike,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str,
) -> Any:
    last = is_channels_last(x, rank, data_format)
    attrs = pool_geometry(x, kernel_size, stride, padding, ceil_mode, last)
    if not return_mask:
        return in_format(lambda x: max_pool_op(x, **attrs), x, last)
    results = max_pool_with_mask_op(to_channels_first(x) if last else x, **attrs)
    return tuple(map(to_channels_last, results)) if last else results


def _avg_pool(
    rank: int,
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: PaddingLike,
    ceil_mode: bool,
    exclusive: bool,
    divisor: float | None,
    data_format: str,
) -> Tensor:
    last = is_channels_last(x, rank, data_format)
    attrs = pool_geometry(x, kernel_size, stride, padding, ceil_mode, last)
    if divisor is not None and not divisor > 0:
        raise ValueError(f"divisor_override must be positive, got {divisor}.")
    counted: Padding = ((0, 0),) * rank
    if not exclusive:  # Paddle counts as much padding after an axis as there is before it
        counted = tuple((a, -dim_max(-a, -b)) for a, b in attrs["padding"])
    result = in_format(lambda x: avg_pool_op(x, **attrs, counted=counted, divisor=None), x, last)
    return result if divisor is None else result * (math.prod(attrs["window"]) / divisor)


@public(aliases={"return_indices": "return_mask"})
def max_pool1d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """`max_pool2d` along one axis."""
    return _max_pool(1, x, kernel_size, stride, padding, return_mask, ceil_mode, "NCL")


@public(aliases={"return_indices": "return_mask"})
def max_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Return each window's maximum, and with `return_mask` its place in the flattened image.

    The input is [N, C, H, W]. A spatial size `n` becomes
    ``(n + 2 * padding - kernel_size) // stride + 1``.

    Args:
        kernel_size: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. By default it is their size.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        return_mask: Also return each maximum's place in its flattened plane.
        ceil_mode: Keep a last window that is only partly inside.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> paddle.nn.functional.max_pool2d(paddle.rand([2, 3, 8, 8]), 3, stride=2, padding=1).shape
    paddle.Size([2, 3, 4, 4])
    """
    return _max_pool(2, x, kernel_size, stride, padding, return_mask, ceil_mode, data_format)


@public(aliases={"return_indices": "return_mask"})
def max_pool3d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """`max_pool2d` along three axes."""
    return _max_pool(3, x, kernel_size, stride, padding, return_mask, ceil_mode, data_format)


@public()
def avg_pool1d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """`avg_pool2d` along one axis."""
    return _avg_pool(1, x, kernel_size, stride, padding, ceil_mode, exclusive, None, "NCL")


@public()
def avg_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Return each window's mean. If `exclusive`, padding does not count toward its size.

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

    >>> paddle.nn.functional.avg_pool2d(paddle.rand([2, 3, 8, 8]), 2).shape
    paddle.Size([2, 3, 4, 4])
    """
    return _avg_pool(
        2, x, kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
    )


@public()
def avg_pool3d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """`avg_pool2d` along three axes.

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

    >>> paddle.nn.functional.avg_pool3d(paddle.rand([2, 3, 8, 8, 8]), 2).shape
    paddle.Size([2, 3, 4, 4, 4])
    """
    return _avg_pool(
        3, x, kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
    )


def _lp_pool(rank: int, x: Tensor, p: float, *window: Any, ceil_mode: bool, layout: str) -> Tensor:
    if p == 0:
        raise ValueError("norm_type cannot be 0.")
    kernel_size, stride, padding = window
    if p == math.inf:
        return _max_pool(rank, x, kernel_size, stride, padding, False, ceil_mode, layout)
    check_floats(x)
    last = is_channels_last(x, rank, layout)
    attrs = pool_geometry(x, kernel_size, stride, padding, ceil_mode, last)
    return in_format(lambda x: lp_pool_op(x, p=p, **attrs), x, last)


def _ceil_mode_fifth(name: str, args: Any, kwargs: Any) -> Any:
    """PyTorch has no padding there."""
    if len(args) == 5 and isinstance(args[4], bool):
        return None, args[:4], kwargs | {"ceil_mode": args[4]}
    return None


@public(route=_ceil_mode_fifth)
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """`lp_pool2d` along one axis."""
    window = kernel_size, stride, padding
    return _lp_pool(1, x, norm_type, *window, ceil_mode=ceil_mode, layout=data_format)


@public(route=_ceil_mode_fifth)
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Return ``sum(x ** norm_type) ** (1 / norm_type)`` over each window."""
    window = kernel_size, stride, padding
    return _lp_pool(2, x, norm_type, *window, ceil_mode=ceil_mode, layout=data_format)
