"""ResNet (He et al., 2015), with its grouped (ResNeXt) and wide variants."""

from typing import Any

from paddle import Tensor, nn
from paddle.vision.models._parts import Classifier, conv_norm
from paddle.vision.models._weights import with_weights

_BLOCKS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


class BasicBlock(nn.Layer):
    """Two 3x3 convolutions beside a shortcut."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        super().__init__()
        if dilation > 1:
            raise NotImplementedError(
                f"BasicBlock has no dilation, got {dilation}. Use BottleneckBlock."
            )
        norm = norm_layer or nn.BatchNorm2D
        self.conv1 = nn.Conv2D(inplanes, planes, 3, stride, 1, bias_attr=False)
        self.bn1 = norm(planes)
        self.relu = nn.ReLU()
        self.conv2 = nn.Conv2D(planes, planes, 3, 1, 1, bias_attr=False)
        self.bn2 = norm(planes)
        self.downsample = downsample
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out))
        return self.relu(out + (x if self.downsample is None else self.downsample(x)))


class BottleneckBlock(nn.Layer):
    """A narrow 3x3 convolution between two 1x1 convolutions, beside a shortcut."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2D
        width = int(planes * base_width / 64) * groups
        self.conv1 = nn.Conv2D(inplanes, width, 1, bias_attr=False)
        self.bn1 = norm(width)
        self.conv2 = nn.Conv2D(width, width, 3, stride, dilation, dilation, groups, bias_attr=False)
        self.bn2 = norm(width)
        self.conv3 = nn.Conv2D(width, planes * self.expansion, 1, bias_attr=False)
        self.bn3 = norm(planes * self.expansion)
        self.relu = nn.ReLU()
        self.downsample = downsample
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.relu(self.bn2(self.conv2(out)))
        out = self.bn3(self.conv3(out))
        return self.relu(out + (x if self.downsample is None else self.downsample(x)))


class ResNet(Classifier):
    """Four stages of residual blocks of the class `block`."""

    def __init__(
        self,
        block: Any,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if depth not in _BLOCKS:
            raise KeyError(f"ResNet: depth must be one of {list(_BLOCKS)}, got {depth}.")
        self.groups, self.base_width, self.inplanes = groups, width, 64
        self.conv1 = nn.Conv2D(3, 64, 7, 2, 3, bias_attr=False)
        self.bn1 = nn.BatchNorm2D(64)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(_BLOCKS[depth]):
            layer = self._make_layer(block, 64 << stage, count, 2 if stage else 1)
            self.add_sublayer(f"layer{stage + 1}", layer)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(self, block: Any, planes: int, blocks: int, stride: int = 1) -> nn.Sequential:
        inputs, outputs = self.inplanes, planes * block.expansion
        self.inplanes = outputs
        reshapes = stride != 1 or inputs != outputs
        shortcut = conv_norm(inputs, outputs, 1, stride, act=None) if reshapes else None
        options = {"groups": self.groups, "base_width": self.base_width}
        first = block(inputs, planes, stride, shortcut, **options)
        return nn.Sequential(first, *(block(outputs, planes, **options) for _ in range(blocks - 1)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self._finish(x, "avgpool", "fc")


def resnet18(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 18 layers."""
    return with_weights(ResNet(BasicBlock, 18, **kwargs), "resnet18", pretrained)


def resnet34(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 34 layers."""
    return with_weights(ResNet(BasicBlock, 34, **kwargs), "resnet34", pretrained)


def resnet50(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 50 layers."""
    return with_weights(ResNet(BottleneckBlock, 50, **kwargs), "resnet50", pretrained)


def resnet101(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 101 layers."""
    return with_weights(ResNet(BottleneckBlock, 101, **kwargs), "resnet101", pretrained)


def resnet152(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 152 layers."""
    return with_weights(ResNet(BottleneckBlock, 152, **kwargs), "resnet152", pretrained)


def resnext50_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 50 layers and 32 groups."""
    return with_weights(
        ResNet(BottleneckBlock, 50, width=4, groups=32, **kwargs), "resnext50_32x4d", pretrained
    )


def resnext50_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 50 layers and 64 groups."""
    return with_weights(
        ResNet(BottleneckBlock, 50, width=4, groups=64, **kwargs), "resnext50_64x4d", pretrained
    )


def resnext101_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 101 layers and 32 groups."""
    return with_weights(
        ResNet(BottleneckBlock, 101, width=4, groups=32, **kwargs), "resnext101_32x4d", pretrained
    )


def resnext101_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 101 layers and 64 groups."""
    return with_weights(
        ResNet(BottleneckBlock, 101, width=4, groups=64, **kwargs), "resnext101_64x4d", pretrained
    )


def resnext152_32x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 152 layers and 32 groups."""
    return with_weights(
        ResNet(BottleneckBlock, 152, width=4, groups=32, **kwargs), "resnext152_32x4d", pretrained
    )


def resnext152_64x4d(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNeXt with 152 layers and 64 groups."""
    return with_weights(
        ResNet(BottleneckBlock, 152, width=4, groups=64, **kwargs), "resnext152_64x4d", pretrained
    )


def wide_resnet50_2(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 50 layers and bottlenecks twice as wide."""
    return with_weights(
        ResNet(BottleneckBlock, 50, width=128, **kwargs), "wide_resnet50_2", pretrained
    )


def wide_resnet101_2(pretrained: bool = False, **kwargs: Any) -> ResNet:
    """ResNet with 101 layers and bottlenecks twice as wide."""
    return with_weights(
        ResNet(BottleneckBlock, 101, width=128, **kwargs), "wide_resnet101_2", pretrained
    )
