"""The interface of layers that find the scales of a tensor."""

from __future__ import annotations

import abc
from typing import Any

from paddle.nn import Layer


class BaseQuanter(Layer, metaclass=abc.ABCMeta):
    """Sees each value of a tensor, and may round it. A factory makes one for each layer."""

    def __init__(self) -> None:
        super().__init__()

    @abc.abstractmethod
    def forward(self, input: Any) -> Any:
        """Return what takes the place of `input`."""

    @abc.abstractmethod
    def scales(self) -> Any:
        """The size of the number at the highest level: one, or one for each channel."""

    @abc.abstractmethod
    def zero_points(self) -> Any:
        """The level of zero, in the shape of the scales, or None for 0."""

    @abc.abstractmethod
    def quant_axis(self) -> Any:
        """The axis of the channels, or -1 for one scale."""

    @abc.abstractmethod
    def bit_length(self) -> Any:
        """The bits of a level."""
