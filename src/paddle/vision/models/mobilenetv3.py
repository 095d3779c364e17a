"""MobileNetV3 (Howard et al., 2019)."""

from typing import Any

from paddle import Tensor, nn
from paddle.vision.models._parts import Classifier, conv_norm, divisible
from paddle.vision.models._weights import with_weights

# Kernel, inner channels, output channels, whether channels are gated, activation and stride.
_SMALL = [
    (3, 16, 16, True, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 2),
    (3, 88, 24, False, nn.ReLU, 1),
    (5, 96, 40, True, nn.Hardswish, 2),
    (5, 240, 40, True, nn.Hardswish, 1),
    (5, 240, 40, True, nn.Hardswish, 1),
    (5, 120, 48, True, nn.Hardswish, 1),
    (5, 144, 48, True, nn.Hardswish, 1),
    (5, 288, 96, True, nn.Hardswish, 2),
    (5, 576, 96, True, nn.Hardswish, 1),
    (5, 576, 96, True, nn.Hardswish, 1),
]
_LARGE = [
    (3, 16, 16, False, nn.ReLU, 1),
    (3, 64, 24, False, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 1),
    (5, 72, 40, True, nn.ReLU, 2),
    (5, 120, 40, True, nn.ReLU, 1),
    (5, 120, 40, True, nn.ReLU, 1),
    (3, 240, 80, False, nn.Hardswish, 2),
    (3, 200, 80, False, nn.Hardswish, 1),
    (3, 184, 80, False, nn.Hardswish, 1),
    (3, 184, 80, False, nn.Hardswish, 1),
    (3, 480, 112, True, nn.Hardswish, 1),
    (3, 672, 112, True, nn.Hardswish, 1),
    (5, 672, 160, True, nn.Hardswish, 2),
    (5, 960, 160, True, nn.Hardswish, 1),
    (5, 960, 160, True, nn.Hardswish, 1),
]


def _norm(channels: int) -> nn.Layer:
    return nn.BatchNorm2D(channels, momentum=0.99, epsilon=0.001)


class SqueezeExcitation(nn.Layer):
    """Gates each channel by a function of all the channels' means."""

    def __init__(self, input_channels: int, squeeze_channels: int) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2D(1)
        self.fc1 = nn.Conv2D(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2D(squeeze_channels, input_channels, 1)
        self.activation = nn.ReLU()
        self.scale_activation = nn.Hardsigmoid()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x)))))


class InvertedResidual(nn.Layer):
    """Widens, filters each channel, gates and narrows again."""

    def __init__(
        self, inputs: int, wide: int, outputs: int, kernel: int, stride: int, gated: bool, act: Any
    ) -> None:
        super().__init__()
        self.use_res_connect = stride == 1 and inputs == outputs
        if wide != inputs:
            self.expand_conv = conv_norm(inputs, wide, norm=_norm, act=act)
        self.bottleneck_conv = conv_norm(
            wide, wide, kernel, stride, groups=wide, norm=_norm, act=act
        )
        if gated:
            self.mid_se = SqueezeExcitation(wide, divisible(wide // 4))
        self.linear_conv = conv_norm(wide, outputs, norm=_norm, act=None)

    def forward(self, x: Tensor) -> Tensor:
        out = x
        for layer in self.children():
            out = layer(out)
        return x + out if self.use_res_connect else out


class MobileNetV3(Classifier):
    """The network that a table of blocks describes."""

    def __init__(
        self,
        config: list[Any],
        last_channel: int,
        scale: float = 1.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        self.scale = scale
        inputs = divisible(16 * scale)
        self.conv = conv_norm(3, inputs, 3, 2, norm=_norm, act=nn.Hardswish)
        blocks = []
        for kernel, inner, width, gated, act, stride in config:
            wide, outputs = divisible(inner * scale), divisible(width * scale)
            blocks.append(InvertedResidual(inputs, wide, outputs, kernel, stride, gated, act))
            inputs = outputs
        self.blocks = nn.Sequential(*blocks)
        self.lastconv = conv_norm(inputs, 6 * inputs, norm=_norm, act=nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(6 * inputs, last_channel),
                nn.Hardswish(),
                nn.Dropout(0.2),
                nn.Linear(last_channel, num_classes),
            )

    def forward(self, x: Tensor) -> Tensor:
        return self._finish(self.lastconv(self.blocks(self.conv(x))), "avgpool", "classifier")


class MobileNetV3Small(MobileNetV3):
    """The small variant, with its widths multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_SMALL, divisible(1024 * scale), scale, num_classes, with_pool)


def mobilenet_v3_small(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Small:
    """The small third MobileNet."""
    return with_weights(
        MobileNetV3Small(scale, **kwargs), f"mobilenet_v3_small_x{float(scale)}", pretrained
    )


class MobileNetV3Large(MobileNetV3):
    """The large variant, with its widths multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_LARGE, divisible(1280 * scale), scale, num_classes, with_pool)


def mobilenet_v3_large(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Large:
    """The large third MobileNet."""
    return with_weights(
        MobileNetV3Large(scale, **kwargs), f"mobilenet_v3_large_x{float(scale)}", pretrained
    )
