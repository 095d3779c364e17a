"""GoogLeNet (Szegedy et al., 2014)."""

from typing import Any

import paddle
from paddle import Tensor, nn
from paddle.nn import functional as F
from paddle.vision.models._parts import Classifier, uniform
from paddle.vision.models._weights import with_weights

# Input channels, then those of the 1x1, 3x3 (two), 5x5 (two) and pooling branches.
_BLOCKS = {
    "3a": (192, 64, 96, 128, 16, 32, 32),
    "3b": (256, 128, 128, 192, 32, 96, 64),
    "4a": (480, 192, 96, 208, 16, 48, 64),
    "4b": (512, 160, 112, 224, 24, 64, 64),
    "4c": (512, 128, 128, 256, 24, 64, 64),
    "4d": (512, 112, 144, 288, 32, 64, 64),
    "4e": (528, 256, 160, 320, 32, 128, 128),
    "5a": (832, 256, 160, 320, 32, 128, 128),
    "5b": (832, 384, 192, 384, 48, 128, 128),
}


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2D(inputs, outputs, kernel, stride, kernel // 2, bias_attr=False)
    return nn.Sequential(("_conv", conv))


class Inception(nn.Layer):
    """Four branches of different reach, side by side."""

    def __init__(
        self, inputs: int, one: int, to3: int, three: int, to5: int, five: int, pool: int
    ) -> None:
        super().__init__()
        self._conv1 = _conv(inputs, one)
        self._conv3r = _conv(inputs, to3)
        self._conv3 = _conv(to3, three, 3)
        self._conv5r = _conv(inputs, to5)
        self._conv5 = _conv(to5, five, 5)
        self._pool = nn.MaxPool2D(3, 1, 1)
        self._convprj = _conv(inputs, pool)

    def forward(self, x: Tensor) -> Tensor:
        three, five = self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return F.relu(paddle.concat([self._conv1(x), three, five, self._convprj(self._pool(x))], 1))


class GoogLeNet(Classifier):
    """Nine inception blocks. It returns the main output and two auxiliary ones."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self._conv = _conv(3, 64, 7, 2)
        self._pool = nn.MaxPool2D(3, 2)
        self._conv_1 = _conv(64, 64)
        self._conv_2 = _conv(64, 192, 3)
        for name, widths in _BLOCKS.items():
            self.add_sublayer(f"_ince{name}", Inception(*widths))
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1 = nn.AvgPool2D(5, 3)
            self._pool_o2 = nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop = nn.Dropout(0.4, mode="downscale_in_infer")
            self._fc_out = nn.Linear(1024, num_classes, uniform(1024 / 3))
            for i, inputs in ((1, 512), (2, 528)):
                self.add_sublayer(f"_conv_o{i}", _conv(inputs, 128))
                self.add_sublayer(f"_fc_o{i}", nn.Linear(1152, 1024, uniform(2048 / 3)))
                self.add_sublayer(f"_drop_o{i}", nn.Dropout(0.7, mode="downscale_in_infer"))
                self.add_sublayer(f"_out{i}", nn.Linear(1024, num_classes, uniform(1024 / 3)))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs)))))
        early = self._ince4a(self._pool(self._ince3b(self._ince3a(x))))
        late = self._ince4d(self._ince4c(self._ince4b(early)))
        x = self._ince5b(self._ince5a(self._pool(self._ince4e(late))))
        if self.with_pool:
            early, late = self._pool_o1(early), self._pool_o2(late)
        out = self._finish(x, "_pool_5", "_drop", "_fc_out")
        if self.num_classes > 0:
            early = F.relu(self._fc_o1(paddle.flatten(self._conv_o1(early), 1)))
            late = self._fc_o2(paddle.flatten(self._conv_o2(late), 1))
            early, late = self._out1(self._drop_o1(early)), self._out2(self._drop_o2(late))
        return out, early, late


def googlenet(pretrained: bool = False, **kwargs: Any) -> GoogLeNet:
    """GoogLeNet."""
    return with_weights(GoogLeNet(**kwargs), "googlenet", pretrained)
