"""Convolutions and their transposes, in one to three dimensions.

The three primitives are one bilinear form solved for each of its sides, so each one's gradient is
the other two. Their attributes are `stride`, `padding`, `dilation` and `groups`.
"""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core.arrays import module_of
from oarlock.core.derived import mark_weight
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    Array,
    Primitive,
    Shape,
    Size,
    Spec,
    Tensor,
    as_int,
    public,
    saves,
    surely,
    truncated,
    violated,
)
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.define.checks import check_floats
from oarlock.ops.nn.windows import (
    PaddingLike,
    Sizes,
    Sliding,
    in_format,
    is_channels_last,
    per_axis,
    read_padding,
    with_one_window,
)
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape


def _grouped(x: Array, groups: int) -> Array:
    """[batch, groups, channels of a group, positions]."""
    return x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))


def _matrices(weight: Array, tap: Any, groups: int) -> Array:
    return weight[:, :, *tap].reshape(groups, len(weight) // groups, weight.shape[1])


def _check(x: Spec, weight: Spec, channels: Any, groups: int) -> None:
    check_floats(x)
    if violated(x.shape[1] != channels) or violated(weight.shape[0] % groups != 0):
        raise ValueError(
            f"a weight of shape {list(weight.shape)} in {groups} groups needs {channels} input "
            f"channels and a first size that the groups divide, got {x.shape[1]} channels."
        )


class Conv(Primitive):
    never_fails = True
    widens = True

    def infer(self, x: Spec, weight: Spec, *bias: Spec, groups: int, **sliding: Any) -> Spec:
        _check(x, weight, weight.shape[1] * groups, groups)
        if bias and shapes_differ(bias[0].shape, weight.shape[:1]):
            raise ValueError(
                f"the bias must have shape [{weight.shape[0]}], got {list(bias[0].shape)}."
            )
        positions = Sliding(**sliding).positions(x.shape[2:], weight.shape[2:])
        return Spec((x.shape[0], weight.shape[0], *positions), x.dtype)

    def kernel(self, x: Array, weight: Array, *bias: Array, groups: int, **attrs: Any) -> Array:
        sliding = Sliding(**attrs)
        positions = sliding.positions(x.shape[2:], weight.shape[2:])
        result = module_of(x).zeros((len(x), len(weight), *positions), x.dtype)
        for tap, part in sliding.taps(sliding.padded(x), weight.shape[2:], positions):
            _grouped(result, groups)[...] += _matrices(weight, tap, groups) @ _grouped(part, groups)
        return result + bias[0].reshape(len(weight), *[1] * len(positions)) if bias else result

    @saves("x", "weight")
    def vjp(
        self, grad: Tensor, out: Spec, x: Tensor, weight: Tensor, *bias: Spec, **attrs: Any
    ) -> Any:
        return (
            lambda: conv_transpose_op(grad, weight, size=x._shape[2:], **attrs),
            lambda: conv_weight_grad_op(x, grad, window=weight._shape[2:], **attrs),
            lambda: ops.sum(grad, [0, *range(2, grad.ndim)]),
        )


class ConvTranspose(Primitive):
    """The gradient of `Conv` for an input of that spatial `size`."""

    never_fails = True
    widens = True

    def infer(self, y: Spec, weight: Spec, *, size: Shape, groups: int, **sliding: Any) -> Spec:
        _check(y, weight, weight.shape[0], groups)
        return Spec((y.shape[0], weight.shape[1] * groups, *size), y.dtype)

    def kernel(self, y: Array, weight: Array, *, size: Shape, groups: int, **attrs: Any) -> Array:
        sliding = Sliding(**attrs)
        padded = sliding.padded(
            module_of(y).zeros((len(y), weight.shape[1] * groups, *size), y.dtype)
        )
        for tap, part in sliding.taps(padded, weight.shape[2:], y.shape[2:]):
            part += (_matrices(weight, tap, groups).mT @ _grouped(y, groups)).reshape(part.shape)
        return sliding.inside(padded)

    @saves("y", "weight")
    def vjp(
        self, grad: Tensor, out: Spec, y: Tensor, weight: Tensor, *, size: Shape, **attrs: Any
    ) -> Any:
        return (
            lambda: conv_op(grad, weight, **attrs),
            lambda: conv_weight_grad_op(grad, y, window=weight._shape[2:], **attrs),
        )


class ConvWeightGrad(Primitive):
    never_fails = True
    widens = True

    def infer(self, x: Spec, y: Spec, *, window: Shape, groups: int, **sliding: Any) -> Spec:
        return Spec((y.shape[1], x.shape[1] // groups, *window), x.dtype)

    def kernel(self, x: Array, y: Array, *, window: Shape, groups: int, **attrs: Any) -> Array:
        sliding = Sliding(**attrs)
        result = module_of(x).empty((y.shape[1], x.shape[1] // groups, *window), x.dtype)
        for tap, part in sliding.taps(sliding.padded(x), window, y.shape[2:]):
            products = _grouped(y, groups) @ _grouped(part, groups).mT
            result[:, :, *tap] = products.sum(0).reshape(result.shape[:2])
        return result

    @saves("x", "y")
    def vjp(
        self, grad: Tensor, out: Spec, x: Tensor, y: Tensor, *, window: Shape, **attrs: Any
    ) -> Any:
        return (
            lambda: conv_transpose_op(y, grad, size=x._shape[2:], **attrs),
            lambda: conv_op(x, grad, **attrs),
        )


conv_op, conv_transpose_op, conv_weight_grad_op = Conv(), ConvTranspose(), ConvWeightGrad()


def _attrs(
    x: Tensor,
    weight: Tensor,
    stride: Sizes,
    padding: PaddingLike,
    dilation: Sizes,
    groups: IntLike,
    last: bool,
    transposed: bool = False,
) -> dict[str, Any]:
    rank = x.ndim - 2
    if weight.ndim != x.ndim:
        raise ValueError(f"the weight needs {x.ndim} axes, got shape {list(weight._shape)}.")
    if (groups := as_int(groups, "groups")) < 1:
        raise ValueError(f"groups must be at least 1, got {groups}.")
    strides, gaps = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
    size = x._shape[1:-1] if last else x._shape[2:]
    if isinstance(padding, str) and padding.upper() == "SAME":
        gaps = (1,) * rank  # as in Paddle, whose trained models depend on it
    reach = tuple(gap * (k - 1) + 1 for k, gap in zip(weight._shape[2:], gaps))
    pairs = read_padding(padding, size, reach, strides, last)
    if not transposed and any(surely(k > n) for k, n in zip(reach, size)):
        pairs = with_one_window(pairs, size, reach, strides)
    mark_weight(weight)
    return {"stride": strides, "padding": pairs, "dilation": gaps, "groups": groups}


def _only_broadcasts(bias: Shape, channels: Size) -> bool:
    return len(bias) != 1 or (surely(bias[0] == 1) and not surely(channels == 1))


def _lined_up(bias: Tensor, rank: int, channels_last: bool) -> Tensor:
    """A bias with fewer axes than the result starts at its channels, as in Paddle."""
    if bias.ndim >= rank + 2 or channels_last:
        return bias
    if bias.ndim == 2 and surely(bias._shape[0] == 1):  # a row of channels
        bias = with_shape(bias, bias._shape[1:])
    return with_shape(bias, [*bias._shape, *[1] * (rank + 1 - bias.ndim)])


def convolve(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: PaddingLike,
    dilation: Sizes,
    groups: int,
    data_format: str,
) -> Tensor:
    last = is_channels_last(x, rank, data_format)
    attrs = _attrs(x, weight, stride, padding, dilation, groups, last)
    if bias is not None and _only_broadcasts(bias._shape, weight._shape[0]):
        result = convolve(rank, x, weight, None, stride, padding, dilation, groups, data_format)
        return result + _lined_up(bias, rank, last)
    x, *parameters = promoted(x, weight) if bias is None else promoted(x, weight, bias)
    return in_format(lambda x: conv_op(x, *parameters, **attrs), x, last)


def convolve_transposed(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: PaddingLike,
    output_padding: Sizes,
    dilation: Sizes,
    groups: int,
    output_size: Sizes | None,
    data_format: str,
) -> Tensor:
    last = is_channels_last(x, rank, data_format)
    attrs = _attrs(x, weight, stride, padding, dilation, groups, last, transposed=True)
    axes = zip(
        x._shape[1:-1] if last else x._shape[2:], weight._shape[2:], *list(attrs.values())[:3]
    )
    least = [(n - 1) * s + gap * (k - 1) + 1 - sum(pair) for n, k, s, pair, gap in axes]
    extra = per_axis(truncated(output_padding), rank, "output_padding", 0)
    if output_size is not None and any(extra):
        raise ValueError("pass output_size or output_padding, not both.")
    size = (
        tuple(map(sum, zip(least, extra)))
        if output_size is None
        else per_axis(output_size, rank, "output_size")
    )
    for n, low, s in zip(size, least, attrs["stride"]):
        if violated(n < 1) or violated(n < low) or violated(n >= low + s):
            raise ValueError(
                f"the output size must be positive, at least {least} and less than a stride of "
                f"{list(attrs['stride'])} above that, got {list(size)}."
            )
    x, weight = promoted(x, weight)

    def transposed(x: Tensor) -> Tensor:
        result = conv_transpose_op(x, weight, size=size, **attrs)
        if bias is None:
            return result
        count = 1 if surely(math.prod(bias._shape) == 1) else result._shape[1]
        return result + with_shape(bias, [count, *[1] * rank])

    return in_format(transposed, x, last)


@public()
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """`conv2d` along one axis."""
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format)


@public()
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Correlate images with a weight of shape [outputs, inputs / groups, height, width].

    `padding` is "SAME", "VALID", a number, one for each axis, or [top, bottom, left, right].
    As in Paddle, "SAME" turns dilation off.
    """
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format)


@public()
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """`conv2d` along three axes."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format)


@public()
def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    output_size: Sizes | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """`conv2d_transpose` along one axis."""
    geometry = stride, padding, output_padding, dilation, groups, output_size
    return convolve_transposed(1, x, weight, bias, *geometry, data_format)


@public()
def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    output_size: Sizes | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv2d`, with a weight of shape [inputs, outputs / groups, height, width].

    A stride leaves several output sizes possible; `output_padding` or `output_size` picks one.
    """
    geometry = stride, padding, output_padding, dilation, groups, output_size
    return convolve_transposed(2, x, weight, bias, *geometry, data_format)


@public()
def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: PaddingLike = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    output_size: Sizes | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """`conv2d_transpose` along three axes."""
    geometry = stride, padding, output_padding, dilation, groups, output_size
    return convolve_transposed(3, x, weight, bias, *geometry, data_format)
