"""Pieces that several architectures share."""

from typing import Any

import paddle
from paddle import Tensor, nn


class Classifier(nn.Layer):
    """A network whose pooling (`with_pool`) and head (`num_classes > 0`) can be left off."""

    def __init__(self, num_classes: int, with_pool: bool) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.with_pool = with_pool

    def _finish(self, x: Tensor, pool: str, *head: str) -> Tensor:
        """Applies the sublayers with these names, as far as they were built."""
        if self.with_pool:
            x = getattr(self, pool)(x)
        if self.num_classes > 0:
            x = paddle.flatten(x, 1)
            for name in head:
                x = getattr(self, name)(x)
        return x


def conv_norm(
    inputs: int,
    outputs: int,
    kernel: Any = 1,
    stride: int = 1,
    *,
    padding: Any = None,
    groups: int = 1,
    norm: Any = nn.BatchNorm2D,
    act: Any = nn.ReLU,
) -> nn.Sequential:
    """Convolution, normalization and activation; the default padding keeps the size."""
    if padding is None:
        padding = kernel // 2 if isinstance(kernel, int) else [k // 2 for k in kernel]
    conv = nn.Conv2D(inputs, outputs, kernel, stride, padding, groups=groups, bias_attr=False)
    return nn.Sequential(conv, norm(outputs), *([act()] if act else []))


def divisible(channels: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth of `channels`."""
    rounded = max(8, int(channels + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * channels else rounded


def uniform(fan_in: float) -> Any:
    """Parameters drawn evenly from within 1/sqrt(fan_in) of zero."""
    return paddle.ParamAttr(initializer=nn.initializer.Uniform(-(fan_in**-0.5), fan_in**-0.5))
