"""AlexNet (Krizhevsky et al., 2012)."""

from typing import Any

import paddle
from paddle import Tensor, nn
from paddle.nn import functional as F
from paddle.vision.models._parts import uniform
from paddle.vision.models._weights import with_weights


def _conv(inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> nn.Conv2D:
    start = uniform(inputs * kernel**2)
    return nn.Conv2D(inputs, outputs, kernel, stride, padding, weight_attr=start, bias_attr=start)


def _pooled(conv: nn.Conv2D) -> nn.Sequential:
    return nn.Sequential(("_conv", conv), ("relu", nn.ReLU()), ("_pool", nn.MaxPool2D(3, 2)))


class AlexNet(nn.Layer):
    """Five convolutions and three linear layers, for images of 224 by 224 pixels."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self._conv1 = _pooled(_conv(3, 64, 11, 4, 2))
        self._conv2 = _pooled(_conv(64, 192, 5, 1, 2))
        self._conv3 = _conv(192, 384, 3, 1, 1)
        self._conv4 = _conv(384, 256, 3, 1, 1)
        self._conv5 = _pooled(_conv(256, 256, 3, 1, 1))
        if num_classes > 0:
            start = uniform(9216)
            self._drop1 = nn.Dropout(0.5, mode="downscale_in_infer")
            self._fc6 = nn.Linear(9216, 4096, start, start)
            self._drop2 = nn.Dropout(0.5, mode="downscale_in_infer")
            self._fc7 = nn.Linear(4096, 4096, start, start)
            self._fc8 = nn.Linear(4096, num_classes, start, start)

    def forward(self, inputs: Tensor) -> Tensor:
        x = F.relu(self._conv3(self._conv2(self._conv1(inputs))))
        x = self._conv5(F.relu(self._conv4(x)))
        if self.num_classes <= 0:
            return x
        x = F.relu(self._fc6(self._drop1(paddle.flatten(x, 1))))
        return self._fc8(F.relu(self._fc7(self._drop2(x))))


def alexnet(pretrained: bool = False, **kwargs: Any) -> AlexNet:
    """AlexNet."""
    return with_weights(AlexNet(**kwargs), "alexnet", pretrained)
