"""MobileNetV2 (Sandler et al., 2018)."""

from typing import Any

from paddle import Tensor, nn
from paddle.vision.models._parts import Classifier, conv_norm, divisible
from paddle.vision.models._weights import with_weights

# Expansion, output channels, number of blocks and the first block's stride.
_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


class InvertedResidual(nn.Layer):
    """Widens, filters each channel and narrows again."""

    def __init__(self, inp: int, oup: int, stride: int, expand_ratio: float) -> None:
        super().__init__()
        wide = round(inp * expand_ratio)
        self.use_res_connect = stride == 1 and inp == oup
        self.conv = nn.Sequential(
            *([conv_norm(inp, wide, act=nn.ReLU6)] if expand_ratio != 1 else []),
            conv_norm(wide, wide, 3, stride, groups=wide, act=nn.ReLU6),
            nn.Conv2D(wide, oup, 1, bias_attr=False),
            nn.BatchNorm2D(oup),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(Classifier):
    """Inverted residual blocks, with their widths multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        inputs = divisible(32 * scale)
        self.last_channel = divisible(1280 * max(1.0, scale))
        layers: list[nn.Layer] = [conv_norm(3, inputs, 3, 2, act=nn.ReLU6)]
        for expansion, width, count, stride in _STAGES:
            for i in range(count):
                outputs = divisible(width * scale)
                layers.append(InvertedResidual(inputs, outputs, 1 if i else stride, expansion))
                inputs = outputs
        self.features = nn.Sequential(*layers, conv_norm(inputs, self.last_channel, act=nn.ReLU6))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)
            )

    def forward(self, x: Tensor) -> Tensor:
        return self._finish(self.features(x), "pool2d_avg", "classifier")


def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """The second MobileNet."""
    return with_weights(MobileNetV2(scale, **kwargs), f"mobilenetv2_{float(scale)}", pretrained)
