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
    """Pads sequences.

    The input is [N, C, L], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        mode: "constant", "reflect", "replicate" or "circular".
        value: What constant padding holds.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 3])
    >>> paddle.nn.Pad1D([2, 1])(x).flatten().tolist()
    [0.0, 0.0, 1.0, 2.0, 3.0, 0.0]
    """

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
    """Pads with zeros.

    The input is [N, C, L], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 3])
    >>> paddle.nn.ZeroPad1D([2, 1])(x).flatten().tolist()
    [0.0, 0.0, 1.0, 2.0, 3.0, 0.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format)
        self._name = name


class ConstantPad1D(Pad1D):
    """Pads with `value`.

    The input is [N, C, L], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        value: What constant padding holds.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 3])
    >>> paddle.nn.ConstantPad1D([2, 1], 9.0)(x).flatten().tolist()
    [9.0, 9.0, 1.0, 2.0, 3.0, 9.0]
    """

    def __init__(
        self, padding: ShapeLike, value: float, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)
        self._name = name


class ReflectionPad1D(Pad1D):
    """Pads with the mirror image of the inside.

    The input is [N, C, L], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 3])
    >>> paddle.nn.ReflectionPad1D([2, 1])(x).flatten().tolist()
    [3.0, 2.0, 1.0, 2.0, 3.0, 2.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format)
        self._name = name


class ReplicationPad1D(Pad1D):
    """Pads by repeating the edge.

    The input is [N, C, L], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 3])
    >>> paddle.nn.ReplicationPad1D([2, 1])(x).flatten().tolist()
    [1.0, 1.0, 1.0, 2.0, 3.0, 3.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format)
        self._name = name


class CircularPad1D(Pad1D):
    """Pads by wrapping around.

    The input is [N, C, L], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NLC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 3])
    >>> paddle.nn.CircularPad1D([2, 1])(x).flatten().tolist()
    [2.0, 3.0, 1.0, 2.0, 3.0, 1.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format)
        self._name = name


class Pad2D(_PadnD):
    """Pads images.

    The input is [N, C, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        mode: "constant", "reflect", "replicate" or "circular".
        value: What constant padding holds.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 3])
    >>> paddle.nn.Pad2D([2, 1, 0, 0])(x).flatten().tolist()
    [0.0, 0.0, 1.0, 2.0, 3.0, 0.0]
    """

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
    """Pads with zeros.

    The input is [N, C, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 3])
    >>> paddle.nn.ZeroPad2D([2, 1, 0, 0])(x).flatten().tolist()
    [0.0, 0.0, 1.0, 2.0, 3.0, 0.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format)
        self._name = name


class ConstantPad2D(Pad2D):
    """Pads with `value`.

    The input is [N, C, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        value: What constant padding holds.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 3])
    >>> paddle.nn.ConstantPad2D([2, 1, 0, 0], 9.0)(x).flatten().tolist()
    [9.0, 9.0, 1.0, 2.0, 3.0, 9.0]
    """

    def __init__(
        self, padding: ShapeLike, value: float, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)
        self._name = name


class ReflectionPad2D(Pad2D):
    """Pads with the mirror image of the inside.

    The input is [N, C, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 3])
    >>> paddle.nn.ReflectionPad2D([2, 1, 0, 0])(x).flatten().tolist()
    [3.0, 2.0, 1.0, 2.0, 3.0, 2.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format)
        self._name = name


class ReplicationPad2D(Pad2D):
    """Pads by repeating the edge.

    The input is [N, C, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 3])
    >>> paddle.nn.ReplicationPad2D([2, 1, 0, 0])(x).flatten().tolist()
    [1.0, 1.0, 1.0, 2.0, 3.0, 3.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format)
        self._name = name


class CircularPad2D(Pad2D):
    """Pads by wrapping around.

    The input is [N, C, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 3])
    >>> paddle.nn.CircularPad2D([2, 1, 0, 0])(x).flatten().tolist()
    [2.0, 3.0, 1.0, 2.0, 3.0, 1.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format)
        self._name = name


class Pad3D(_PadnD):
    """Pads volumes.

    The input is [N, C, D, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        mode: "constant", "reflect", "replicate" or "circular".
        value: What constant padding holds.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 1, 3])
    >>> paddle.nn.Pad3D([2, 1, 0, 0, 0, 0])(x).flatten().tolist()
    [0.0, 0.0, 1.0, 2.0, 3.0, 0.0]
    """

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
    """Pads with zeros.

    The input is [N, C, D, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 1, 3])
    >>> paddle.nn.ZeroPad3D([2, 1, 0, 0, 0, 0])(x).flatten().tolist()
    [0.0, 0.0, 1.0, 2.0, 3.0, 0.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format)
        self._name = name


class ConstantPad3D(Pad3D):
    """Pads with `value`.

    The input is [N, C, D, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        value: What constant padding holds.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 1, 3])
    >>> paddle.nn.ConstantPad3D([2, 1, 0, 0, 0, 0], 9.0)(x).flatten().tolist()
    [9.0, 9.0, 1.0, 2.0, 3.0, 9.0]
    """

    def __init__(
        self, padding: ShapeLike, value: float, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)
        self._name = name


class ReflectionPad3D(Pad3D):
    """Pads with the mirror image of the inside.

    The input is [N, C, D, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 1, 3])
    >>> paddle.nn.ReflectionPad3D([2, 1, 0, 0, 0, 0])(x).flatten().tolist()
    [3.0, 2.0, 1.0, 2.0, 3.0, 2.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format)
        self._name = name


class ReplicationPad3D(Pad3D):
    """Pads by repeating the edge.

    The input is [N, C, D, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 1, 3])
    >>> paddle.nn.ReplicationPad3D([2, 1, 0, 0, 0, 0])(x).flatten().tolist()
    [1.0, 1.0, 1.0, 2.0, 3.0, 3.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format)
        self._name = name


class CircularPad3D(Pad3D):
    """Pads by wrapping around.

    The input is [N, C, D, H, W], and each spatial axis grows by its two amounts.

    Args:
        padding: One amount, or two for each spatial axis, starting with the last axis.
        data_format: Where the channels are: second, as by default, or last, as in "NDHWC".

    >>> x = paddle.arange(1.0, 4.0).reshape([1, 1, 1, 1, 3])
    >>> paddle.nn.CircularPad3D([2, 1, 0, 0, 0, 0])(x).flatten().tolist()
    [2.0, 3.0, 1.0, 2.0, 3.0, 1.0]
    """

    def __init__(
        self, padding: ShapeLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format)
        self._name = name
