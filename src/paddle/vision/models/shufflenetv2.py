"""ShuffleNetV2 (Ma et al., 2018)."""

from typing import Any

import paddle
from paddle import Tensor, nn
from paddle.nn import functional as F
from paddle.vision.models._parts import Classifier, conv_norm
from paddle.vision.models._weights import with_weights

# The channels of the three stages and of the last convolution, by scale.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


class InvertedResidual(nn.Layer):
    """Transforms half of the channels and interleaves them with the rest."""

    def __init__(self, channels: int, act: Any) -> None:
        super().__init__()
        half = channels // 2
        self._conv_pw = conv_norm(half, half, act=act)
        self._conv_dw = conv_norm(half, half, 3, groups=half, act=None)
        self._conv_linear = conv_norm(half, half, act=act)

    def forward(self, inputs: Tensor) -> Tensor:
        kept, x = paddle.split(inputs, 2, axis=1)
        x = self._conv_linear(self._conv_dw(self._conv_pw(x)))
        return F.channel_shuffle(paddle.concat([kept, x], axis=1), 2)


class InvertedResidualDS(nn.Layer):
    """Halves the resolution along two branches and interleaves them."""

    def __init__(self, inputs: int, outputs: int, act: Any) -> None:
        super().__init__()
        half = outputs // 2
        self._conv_dw_1 = conv_norm(inputs, inputs, 3, 2, groups=inputs, act=None)
        self._conv_linear_1 = conv_norm(inputs, half, act=act)
        self._conv_pw_2 = conv_norm(inputs, half, act=act)
        self._conv_dw_2 = conv_norm(half, half, 3, 2, groups=half, act=None)
        self._conv_linear_2 = conv_norm(half, half, act=act)

    def forward(self, inputs: Tensor) -> Tensor:
        left = self._conv_linear_1(self._conv_dw_1(inputs))
        right = self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(inputs)))
        return F.channel_shuffle(paddle.concat([left, right], axis=1), 2)


class ShuffleNetV2(Classifier):
    """Three stages of blocks that split and shuffle their channels."""

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if scale not in _WIDTHS:
            raise NotImplementedError(
                f"ShuffleNetV2: scale must be in {list(_WIDTHS)}, got {scale}."
            )
        if act not in _ACTIVATIONS:
            raise RuntimeError(f"ShuffleNetV2: act must be in {list(_ACTIVATIONS)}, got {act!r}.")
        self.scale = scale
        *widths, last = _WIDTHS[scale]
        inputs, layer = 24, _ACTIVATIONS[act]
        self._conv1 = conv_norm(3, inputs, 3, 2, act=layer)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        self._block_names = []
        for stage, width, count in zip((2, 3, 4), widths, (4, 8, 4), strict=True):
            for i in range(count):
                block = (
                    InvertedResidual(width, layer)
                    if i
                    else InvertedResidualDS(inputs, width, layer)
                )
                self._block_names.append(f"{stage}_{i + 1}")
                self.add_sublayer(self._block_names[-1], block)
            inputs = width
        self._last_conv = conv_norm(inputs, last, act=layer)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._max_pool(self._conv1(inputs))
        for name in self._block_names:
            x = getattr(self, name)(x)
        return self._finish(self._last_conv(x), "_pool2d_avg", "_fc")


def shufflenet_v2_x0_25(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at scale 0.25."""
    return with_weights(ShuffleNetV2(0.25, **kwargs), "shufflenet_v2_x0_25", pretrained)


def shufflenet_v2_x0_33(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at scale 0.33."""
    return with_weights(ShuffleNetV2(0.33, **kwargs), "shufflenet_v2_x0_33", pretrained)


def shufflenet_v2_x0_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at scale 0.5."""
    return with_weights(ShuffleNetV2(0.5, **kwargs), "shufflenet_v2_x0_5", pretrained)


def shufflenet_v2_x1_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at scale 1.0."""
    return with_weights(ShuffleNetV2(1.0, **kwargs), "shufflenet_v2_x1_0", pretrained)


def shufflenet_v2_x1_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at scale 1.5."""
    return with_weights(ShuffleNetV2(1.5, **kwargs), "shufflenet_v2_x1_5", pretrained)


def shufflenet_v2_x2_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at scale 2.0."""
    return with_weights(ShuffleNetV2(2.0, **kwargs), "shufflenet_v2_x2_0", pretrained)


def shufflenet_v2_swish(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 with the swish activation."""
    return with_weights(ShuffleNetV2(1.0, "swish", **kwargs), "shufflenet_v2_swish", pretrained)
