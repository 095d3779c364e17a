"""MobileNet (Howard et al., 2017)."""

from typing import Any

from paddle import Tensor, nn
from paddle.vision.models._parts import Classifier, conv_norm
from paddle.vision.models._weights import with_weights

# Name, output channels and stride.
_BLOCKS = [
    ("conv2_1", 64, 1),
    ("conv2_2", 128, 2),
    ("conv3_1", 128, 1),
    ("conv3_2", 256, 2),
    ("conv4_1", 256, 1),
    ("conv4_2", 512, 2),
    *((f"conv5_{i}", 512, 1) for i in range(1, 6)),
    ("conv5_6", 1024, 2),
    ("conv6", 1024, 1),
]


class MobileNetV1(Classifier):
    """Depthwise separable convolutions, with their widths multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale = scale
        inputs = int(32 * scale)
        self.conv1 = conv_norm(3, inputs, 3, 2)
        for name, width, stride in _BLOCKS:
            block = nn.Sequential(
                ("_depthwise_conv", conv_norm(inputs, inputs, 3, stride, groups=inputs)),
                ("_pointwise_conv", conv_norm(inputs, int(width * scale))),
            )
            self.add_sublayer(name, block)
            inputs = int(width * scale)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(inputs, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        for name, _, _ in _BLOCKS:
            x = getattr(self, name)(x)
        return self._finish(x, "pool2d_avg", "fc")


def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """The first MobileNet."""
    return with_weights(MobileNetV1(scale, **kwargs), f"mobilenetv1_{float(scale)}", pretrained)
