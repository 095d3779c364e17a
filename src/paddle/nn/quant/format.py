"""The layers of a converted model, which are saved as `quantize_linear` and `dequantize_linear`."""

from __future__ import annotations

import abc
from typing import Any, Self

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.ops.define import Tensor
from oarlock.ops.quantization.fake import dequantize_linear_native, quantize_linear_native
from oarlock.ops.quantization.levels import aligned, check_scale, top_level
from paddle.nn import Layer
from paddle.nn.parameter import Parameter

FLOAT8 = {(4, 3): ("float8_e4m3fn", 448), (5, 2): ("float8_e5m2", 57344)}  # by their bits


class _Linear(Layer):
    """Scales of two axes are for groups of a matrix's rows. `bit_length` may be one of `FLOAT8`."""

    def __init__(
        self,
        scales: Any,
        zero_point: Any = None,
        quant_axis: int | None = None,
        bit_length: Any = 8,
        group_size: int = 128,
    ) -> None:
        super().__init__()
        scales = ops.to_tensor(scales, "float32")
        check_scale(scales)
        zero_point = ops.zeros_like(scales) if zero_point is None else zero_point
        self._scales: Tensor = Parameter(scales, False)
        self._zero_point = Parameter(ops.to_tensor(zero_point, "float32"), False)
        self._quant_axis = -1 if quant_axis is None else quant_axis
        self._bit_length, self._group_size = bit_length, group_size
        limits: Any = FLOAT8.get(bit_length) or (None, top_level(bit_length))
        self._float8, self._qmax = limits
        self._qmin = -self._qmax - (not self._float8)

    @classmethod
    def from_quanter(cls, quanter: Any) -> Self:
        if hasattr(quanter, "cal_thresholds"):
            quanter.cal_thresholds()
        found = quanter.scales(), quanter.zero_points(), quanter.quant_axis(), quanter.bit_length()
        return cls(*found, getattr(quanter, "group_size", 128))

    def _apply_op(self, op: Any, x: Tensor) -> Tensor:
        wide, scales, axis = ops.cast(x, "float32"), self._scales, self._quant_axis
        if is_grouped := scales.ndim == 2:  # each group of each column becomes a channel
            groups = ops.reshape(wide, [scales._shape[0], -1, x._shape[-1]])
            wide, axis = ops.flatten(ops.transpose(groups, [1, 0, 2]), 1), 1
            scales = ops.flatten(scales)
        if self._float8 and op is quantize_linear_native:
            step = aligned(scales, wide, axis if axis >= 0 else None) / self._qmax
            levels = ops.clip(wide / step, self._qmin, self._qmax)
            y = ops.cast(ops.cast(levels, self._float8), "float32")
        else:
            form = 8 if self._float8 else self._bit_length, self._qmin, self._qmax
            y, *_ = op(wide, scales, self._zero_point, None, None, axis, *form)
        if is_grouped:
            groups = ops.reshape(y, [y._shape[0], -1, x._shape[-1]])
            y = ops.reshape(ops.transpose(groups, [1, 0, 2]), x._shape)
        return ops.cast(y, x.dtype)


class LinearQuanter(_Linear):
    """Returns the levels of its input, as floats. Halves go to even."""

    def forward(self, input: Tensor) -> Tensor:
        return self._apply_op(quantize_linear_native, input)


class LinearDequanter(_Linear):
    """Returns the numbers that levels stand for."""

    def forward(self, input: Tensor) -> Tensor:
        return self._apply_op(dequantize_linear_native, input)


class LinearQuanterDequanter(Layer):
    """One after the other. Either may be None."""

    def __init__(self, quanter: Layer | None, dequanter: Layer | None) -> None:
        super().__init__()
        self._quanter, self._dequanter = quanter, dequanter

    @staticmethod
    def from_quanter(quanter: Any) -> LinearQuanterDequanter:
        return LinearQuanterDequanter(
            LinearQuanter.from_quanter(quanter), LinearDequanter.from_quanter(quanter)
        )

    def forward(self, input: Tensor) -> Tensor:
        for layer in (self._quanter, self._dequanter):
            input = input if layer is None else layer(input)
        return input


class ConvertibleQuantedLayer(Layer, metaclass=abc.ABCMeta):
    """A layer with quanters, which `convert` replaces by their fixed form."""

    def __init__(self) -> None:
        super().__init__()
        self.converted = False

    @abc.abstractmethod
    def weights_to_quanters(self) -> list[tuple[str, str]]:
        """The names of each weight and of its quanter."""

    @abc.abstractmethod
    def activation_quanters(self) -> list[str]:
        """The names of its other quanters."""

    def _convert_quanter_to_qdq(self, name: str) -> LinearQuanterDequanter | None:
        if (quanter := getattr(self, name, None)) is None:
            return None
        setattr(self, name, fixed := LinearQuanterDequanter.from_quanter(quanter))
        return fixed

    def _convert(self, remain_weight: bool = False) -> None:
        for weight_name, name in self.weights_to_quanters():
            weight, quanter = getattr(self, weight_name), getattr(self, name, None)
            if quanter is not None and quanter.scales() is None:
                quanter(weight)  # the samples have not reached this layer
            fixed = self._convert_quanter_to_qdq(name)
            if fixed and fixed._quanter is not None and not remain_weight:
                with scoped(grad_enabled=False):  # a new parameter, because layers may share one
                    levels = Parameter(fixed._quanter(weight), not weight.stop_gradient)
                setattr(self, weight_name, levels)
                del fixed._quanter
                fixed._quanter = None
        for name in self.activation_quanters():
            self._convert_quanter_to_qdq(name)
        self.converted = True
