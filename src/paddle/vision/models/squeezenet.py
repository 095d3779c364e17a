"""SqueezeNet (Iandola et al., 2016)."""

from typing import Any

import paddle
from paddle import Tensor, nn
from paddle.nn import functional as F
from paddle.vision.models._parts import Classifier
from paddle.vision.models._weights import with_weights


def _conv(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    conv = nn.Conv2D(inputs, outputs, kernel, padding=kernel // 2)
    return nn.Sequential(("_conv", conv), ("_relu", nn.ReLU()))


class MakeFire(nn.Layer):
    """Narrows, then widens through a 1x1 and a 3x3 convolution side by side."""

    def __init__(self, inputs: int, narrow: int) -> None:
        super().__init__()
        self._conv = _conv(inputs, narrow, 1)
        self._conv_path1 = _conv(narrow, 4 * narrow, 1)
        self._conv_path2 = _conv(narrow, 4 * narrow, 3)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._conv(inputs)
        return paddle.concat([self._conv_path1(x), self._conv_path2(x)], axis=1)


class SqueezeNet(Classifier):
    """Eight fire blocks; `version` is "1.0" or the cheaper "1.1"."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        if version not in ("1.0", "1.1"):
            raise AssertionError(f"SqueezeNet: version must be '1.0' or '1.1', got {version!r}.")
        self.version = version
        inputs, kernel, padding = (96, 7, 0) if version == "1.0" else (64, 3, 1)
        self._conv = nn.Conv2D(3, inputs, kernel, 2, padding)
        self._pool = nn.MaxPool2D(3, 2)
        for i, narrow in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 1):
            self.add_sublayer(f"_conv{i}", MakeFire(inputs, narrow))
            inputs = 8 * narrow
        if num_classes > 0:
            self._drop = nn.Dropout(0.5, mode="downscale_in_infer")
            self._conv9 = nn.Conv2D(512, num_classes, 1)
        if with_pool:
            self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._pool(F.relu(self._conv(inputs)))
        for i in range(1, 9):
            x = getattr(self, f"_conv{i}")(x)
            if i in ((3, 7) if self.version == "1.0" else (2, 4)):
                x = self._pool(x)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        return paddle.flatten(self._avg_pool(F.relu(x)), 1) if self.with_pool else x


def squeezenet1_0(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.0."""
    return with_weights(SqueezeNet("1.0", **kwargs), "squeezenet1_0", pretrained)


def squeezenet1_1(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.1."""
    return with_weights(SqueezeNet("1.1", **kwargs), "squeezenet1_1", pretrained)
