"""Padding as layers."""

from __future__ import annotations

import numpy as np

from oarlock.ops.define import ShapeLike, Tensor, check_choice
from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import showing

__all__ = [
    "CircularPad1D",
    "CircularPad2D",
    "CircularPad3D",
    "ConstantPad1D",
    "ConstantPad2D",
    "ConstantPad3D",
    "Pad1D",
    "Pad2D",
    "Pad3D",
    "ReflectionPad1D",
    "ReflectionPad2D",
    "ReflectionPad3D",
    "ReplicationPad1D",
    "ReplicationPad2D",
    "ReplicationPad3D",
    "ZeroPad1D",
    "ZeroPad2D",
    "ZeroPad3D",
]


class _PadnD(Layer):
    def __init__(
        self, rank: int, padding: ShapeLike, mode: str, value: float, data_format: str
    ) -> None:
        super().__init__()
        check_choice("mode", mode, ("constant", "reflect", "replicate", "circular"))
        self._n_dim = rank
        self.padding = [padding] * 2 * rank if isinstance(padding, int | np.integer) else padding
        self._mode, self.value, self._data_format = mode, value, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, self.padding, self._mode, self.value, self._data_format)

    extra_repr = showing("padding", "_mode", "value", "_data_format")


class Pad1D(_PadnD):
    """`pad` by one amount, or by [left, right]."""

    def __init__(
        self,
        padding: ShapeLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(1, padding, mode, value, data_format)
        self._name = name


class ZeroPad1D(Pad1D):
    """Pads with zeros."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format)
        self._name = name


class ConstantPad1D(Pad1D):
    """Pads with `value`."""

    def __init__(
        self, padding: ShapeLike, value: float, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)
        self._name = name


class ReflectionPad1D(Pad1D):
    """Pads with the mirror image of the inside."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format)
        self._name = name


class ReplicationPad1D(Pad1D):
    """Pads by repeating the edge."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format)
        self._name = name


class CircularPad1D(Pad1D):
    """Pads by wrapping around."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format)
        self._name = name


class Pad2D(_PadnD):
    """`pad` by one amount, or by [left, right, top, bottom]."""

    def __init__(
        self,
        padding: ShapeLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(2, padding, mode, value, data_format)
        self._name = name


class ZeroPad2D(Pad2D):
    """Pads with zeros."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format)
        self._name = name


class ConstantPad2D(Pad2D):
    """Pads with `value`."""

    def __init__(
        self, padding: ShapeLike, value: float, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)
        self._name = name


class ReflectionPad2D(Pad2D):
    """Pads with the mirror image of the inside."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format)
        self._name = name


class ReplicationPad2D(Pad2D):
    """Pads by repeating the edge."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format)
        self._name = name


class CircularPad2D(Pad2D):
    """Pads by wrapping around."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format)
        self._name = name


class Pad3D(_PadnD):
    """`pad` by one amount, or by [left, right, top, bottom, front, back]."""

    def __init__(
        self,
        padding: ShapeLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(3, padding, mode, value, data_format)
        self._name = name


class ZeroPad3D(Pad3D):
    """Pads with zeros."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format)
        self._name = name


class ConstantPad3D(Pad3D):
    """Pads with `value`."""

    def __init__(
        self, padding: ShapeLike, value: float, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)
        self._name = name


class ReflectionPad3D(Pad3D):
    """Pads with the mirror image of the inside."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format)
        self._name = name


class ReplicationPad3D(Pad3D):
    """Pads by repeating the edge."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format)
        self._name = name


class CircularPad3D(Pad3D):
    """Pads by wrapping around."""

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format)
        self._name = name
