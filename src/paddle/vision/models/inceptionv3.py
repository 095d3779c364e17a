"""Inception v3 (Szegedy et al., 2015)."""

from typing import Any

import paddle
from paddle import Tensor, nn
from paddle.vision.models._parts import Classifier, conv_norm, uniform
from paddle.vision.models._weights import with_weights

_ROW, _COLUMN = (1, 7), (7, 1)
Chain = dict[str, nn.Layer]


class _Branches(nn.Layer):
    """Chains of named layers side by side. Names that end in "a" and "b" fork from one input."""

    def __init__(self, *chains: Chain) -> None:
        super().__init__()
        self._chains = [list(chain) for chain in chains]
        for chain in chains:
            for name, layer in chain.items():
                self.add_sublayer(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        ends = []
        for chain in self._chains:
            out, forks = x, []
            for name in chain:
                if name.endswith(("a", "b")):
                    forks.append(getattr(self, name)(out))
                else:
                    out = getattr(self, name)(out)
            ends += forks or [out]
        return paddle.concat(ends, axis=1)


def _chain(name: str, inputs: int, *steps: tuple[int, Any], halve: bool = False) -> Chain:
    """Convolutions given as (channels, kernel), of which the last may halve the resolution."""
    chain: Chain = {}
    for i, (outputs, kernel) in enumerate(steps, 1):
        stride, padding = (2, 0) if halve and i == len(steps) else (1, None)
        key = f"{name}_{i}" if len(steps) > 1 else name
        chain[key] = conv_norm(inputs, outputs, kernel, stride, padding=padding)
        inputs = outputs
    return chain


def _averaged(inputs: int, outputs: int) -> Chain:
    pool = nn.AvgPool2D(3, 1, 1, exclusive=False)
    return {"branch_pool": pool, "branch_pool_conv": conv_norm(inputs, outputs)}


def _fork(name: str) -> Chain:
    return {f"{name}a": conv_norm(384, 384, (1, 3)), f"{name}b": conv_norm(384, 384, (3, 1))}


def _block_a(inputs: int, pooled: int) -> _Branches:
    return _Branches(
        _chain("branch1x1", inputs, (64, 1)),
        _chain("branch5x5", inputs, (48, 1), (64, 5)),
        _chain("branch3x3dbl", inputs, (64, 1), (96, 3), (96, 3)),
        _averaged(inputs, pooled),
    )


def _block_b() -> _Branches:
    return _Branches(
        _chain("branch3x3", 288, (384, 3), halve=True),
        _chain("branch3x3dbl", 288, (64, 1), (96, 3), (96, 3), halve=True),
        {"branch_pool": nn.MaxPool2D(3, 2)},
    )


def _block_c(n: int) -> _Branches:
    return _Branches(
        _chain("branch1x1", 768, (192, 1)),
        _chain("branch7x7", 768, (n, 1), (n, _ROW), (192, _COLUMN)),
        _chain("branch7x7dbl", 768, (n, 1), (n, _COLUMN), (n, _ROW), (n, _COLUMN), (192, _ROW)),
        _averaged(768, 192),
    )


def _block_d() -> _Branches:
    return _Branches(
        _chain("branch3x3", 768, (192, 1), (320, 3), halve=True),
        _chain("branch7x7x3", 768, (192, 1), (192, _ROW), (192, _COLUMN), (192, 3), halve=True),
        {"branch_pool": nn.MaxPool2D(3, 2)},
    )


def _block_e(inputs: int) -> _Branches:
    return _Branches(
        _chain("branch1x1", inputs, (320, 1)),
        _chain("branch3x3_1", inputs, (384, 1)) | _fork("branch3x3_2"),
        _chain("branch3x3dbl", inputs, (448, 1), (384, 3)) | _fork("branch3x3dbl_3"),
        _averaged(inputs, 192),
    )


class InceptionV3(Classifier):
    """Eleven inception blocks with factored convolutions, for images of 299 by 299 pixels."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.inception_stem = nn.Sequential(
            ("conv_1a_3x3", conv_norm(3, 32, 3, 2, padding=0)),
            ("conv_2a_3x3", conv_norm(32, 32, 3, padding=0)),
            ("conv_2b_3x3", conv_norm(32, 64, 3)),
            ("max_pool", nn.MaxPool2D(3, 2)),
            ("conv_3b_1x1", conv_norm(64, 80)),
            ("conv_4a_3x3", conv_norm(80, 192, 3, padding=0)),
            ("max_pool_2", nn.MaxPool2D(3, 2)),
        )
        blocks = [_block_a(192, 32), _block_a(256, 64), _block_a(288, 64), _block_b()]
        blocks += [*map(_block_c, (128, 160, 160, 192)), _block_d(), _block_e(1280), _block_e(2048)]
        self.inception_block_list = nn.LayerList(blocks)
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = nn.Dropout(0.2, mode="downscale_in_infer")
            self.fc = nn.Linear(2048, num_classes, uniform(2048))

    def forward(self, x: Tensor) -> Tensor:
        x = self.inception_stem(x)
        for block in self.inception_block_list:
            x = block(x)
        return self._finish(x, "avg_pool", "dropout", "fc")


def inception_v3(pretrained: bool = False, **kwargs: Any) -> InceptionV3:
    """Inception v3."""
    return with_weights(InceptionV3(**kwargs), "inception_v3", pretrained)
