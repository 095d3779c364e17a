"""VGG (Simonyan and Zisserman, 2014)."""

from typing import Any

from paddle import Tensor, nn
from paddle.vision.models._parts import Classifier
from paddle.vision.models._weights import with_weights

_CONVOLUTIONS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VGG(Classifier):
    """Three linear layers on top of `features`, which gives 512 channels."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((7, 7))
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(512 * 7 * 7, 4096),
                nn.ReLU(),
                nn.Dropout(),
                nn.Linear(4096, 4096),
                nn.ReLU(),
                nn.Dropout(),
                nn.Linear(4096, num_classes),
            )

    def forward(self, x: Tensor) -> Tensor:
        return self._finish(self.features(x), "avgpool", "classifier")


def make_layers(cfg: list[Any], batch_norm: bool = False) -> nn.Sequential:
    """A 3x3 convolution for each width in `cfg`, and a pooling for each "M"."""
    layers: list[nn.Layer] = []
    inputs = 3
    for width in cfg:
        if width == "M":
            layers.append(nn.MaxPool2D(2, 2))
            continue
        layers.append(nn.Conv2D(inputs, width, 3, padding=1))
        layers += [nn.BatchNorm2D(width), nn.ReLU()] if batch_norm else [nn.ReLU()]
        inputs = width
    return nn.Sequential(*layers)


def _features(depth: int, batch_norm: bool) -> nn.Sequential:
    stages = zip((64, 128, 256, 512, 512), _CONVOLUTIONS[depth], strict=True)
    return make_layers([v for width, n in stages for v in (*[width] * n, "M")], batch_norm)


def vgg11(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 11 layers."""
    return with_weights(
        VGG(_features(11, batch_norm), **kwargs), "vgg11_bn" if batch_norm else "vgg11", pretrained
    )


def vgg13(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 13 layers."""
    return with_weights(
        VGG(_features(13, batch_norm), **kwargs), "vgg13_bn" if batch_norm else "vgg13", pretrained
    )


def vgg16(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 16 layers."""
    return with_weights(
        VGG(_features(16, batch_norm), **kwargs), "vgg16_bn" if batch_norm else "vgg16", pretrained
    )


def vgg19(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 19 layers."""
    return with_weights(
        VGG(_features(19, batch_norm), **kwargs), "vgg19_bn" if batch_norm else "vgg19", pretrained
    )
