"""DenseNet (Huang et al., 2016)."""

from typing import Any

import paddle
from paddle import Tensor, nn
from paddle.vision.models._parts import Classifier, uniform
from paddle.vision.models._weights import with_weights

# First channels, channels that each layer adds, and layers in each block, by depth.
_PLANS = {
    121: (64, 32, (6, 12, 24, 16)),
    161: (96, 48, (6, 12, 36, 24)),
    169: (64, 32, (6, 12, 32, 32)),
    201: (64, 32, (6, 12, 48, 32)),
    264: (64, 32, (6, 12, 64, 48)),
}


def _norm_conv(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    norm = nn.BatchNorm(inputs, act="relu")
    conv = nn.Conv2D(inputs, outputs, kernel, padding=kernel // 2, bias_attr=False)
    return nn.Sequential(("_batch_norm", norm), ("_conv", conv))


class DenseLayer(nn.Layer):
    """Appends `growth_rate` new channels to its input."""

    def __init__(self, num_channels: int, growth_rate: int, bn_size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.bn_ac_func1 = _norm_conv(num_channels, bn_size * growth_rate, 1)
        self.bn_ac_func2 = _norm_conv(bn_size * growth_rate, growth_rate, 3)
        if dropout:
            self.dropout_func = nn.Dropout(dropout, mode="downscale_in_infer")

    def forward(self, x: Tensor) -> Tensor:
        new = self.bn_ac_func2(self.bn_ac_func1(x))
        return paddle.concat([x, self.dropout_func(new) if self.dropout else new], axis=1)


class DenseNet(Classifier):
    """Four blocks in which each layer sees the outputs of all those before it."""

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if layers not in _PLANS:
            raise AssertionError(f"DenseNet: layers must be one of {list(_PLANS)}, got {layers}.")
        width, growth, counts = _PLANS[layers]
        self.conv1_func = nn.Sequential(
            ("_conv", nn.Conv2D(3, width, 7, 2, 3, bias_attr=False)),
            ("_batch_norm", nn.BatchNorm(width, act="relu")),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(counts, 2):
            block = nn.Sequential()
            for i in range(1, count + 1):
                block.add_sublayer(f"conv{stage}_{i}", DenseLayer(width, growth, bn_size, dropout))
                width += growth
            self.add_sublayer(f"db_conv_{stage}", block)
            if stage < 5:
                transition = nn.Sequential(
                    ("conv_ac_func", _norm_conv(width, width // 2, 1)),
                    ("pool2d_avg", nn.AvgPool2D(2, 2)),
                )
                self.add_sublayer(f"tr_conv{stage}_blk", transition)
                width //= 2
        self.batch_norm = nn.BatchNorm(width, act="relu")
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(width, num_classes, uniform(width))

    def forward(self, input: Tensor) -> Tensor:
        x = self.pool2d_max(self.conv1_func(input))
        for stage in (2, 3, 4):
            x = getattr(self, f"tr_conv{stage}_blk")(getattr(self, f"db_conv_{stage}")(x))
        return self._finish(self.batch_norm(self.db_conv_5(x)), "pool2d_avg", "out")


def densenet121(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 121 layers."""
    return with_weights(DenseNet(121, **kwargs), "densenet121", pretrained)


def densenet161(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 161 layers."""
    return with_weights(DenseNet(161, **kwargs), "densenet161", pretrained)


def densenet169(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 169 layers."""
    return with_weights(DenseNet(169, **kwargs), "densenet169", pretrained)


def densenet201(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 201 layers."""
    return with_weights(DenseNet(201, **kwargs), "densenet201", pretrained)


def densenet264(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 264 layers."""
    return with_weights(DenseNet(264, **kwargs), "densenet264", pretrained)
