"""Convolutions."""

from oarlock.ops.define import Tensor as _Tensor
from oarlock.ops.nn import convolution as _convolution
from oarlock.ops.nn import windows as _windows
from oarlock.ops.nn.convolution import *


def _conv_nd(
    x: _Tensor,
    weight: _Tensor,
    bias: _Tensor | None = None,
    stride: _windows.Sizes = 1,
    padding: _windows.PaddingLike = 0,
    padding_algorithm: str | None = None,
    dilation: _windows.Sizes = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    channel_dim: int = 1,
    op_type: str = "conv2d",
    use_cudnn: bool = True,
    name: str | None = None,
) -> _Tensor:
    """The private function that captured model code calls. The last four arguments are hints.

    Args:
        stride: The step between windows.
        padding: Added on both sides: one number, one or two for each axis, "SAME" or "VALID".
        dilation: The distance between a window's taps.
        groups: Into how many independent groups the channels are split.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> from paddle.nn.functional.conv import _conv_nd
    >>> _conv_nd(paddle.rand([1, 3, 8, 8]), paddle.rand([4, 3, 3, 3])).shape
    paddle.Size([1, 4, 6, 6])
    """
    if padding_algorithm is not None and padding_algorithm != "EXPLICIT":
        padding = padding_algorithm
    rank = 3 if "D" in data_format else 2
    geometry = stride, padding, dilation, groups
    return _convolution.convolve(rank, x, weight, bias, *geometry, data_format)
