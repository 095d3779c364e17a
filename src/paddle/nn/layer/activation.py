"""Activations as layers."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import Tensor
from paddle.nn import functional as F
from paddle.nn.initializer import Constant
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, alias, showing


class CELU(Layer):
    """`celu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, self._alpha)

    extra_repr = showing("_alpha")


class ELU(Layer):
    """`elu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)

    extra_repr = showing("_alpha")


class GELU(Layer):
    """`gelu` as a layer."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)

    extra_repr = showing("_approximate")


class GLU(Layer):
    """`glu` as a layer."""

    @accepting(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._axis = axis

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.glu(x, self._axis)

    extra_repr = showing("_axis")

    dim = alias("_axis")


class Hardshrink(Layer):
    """`hardshrink` as a layer."""

    @accepting(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._threshold = threshold

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.hardshrink(x, self._threshold)

    extra_repr = showing("_threshold")

    lambd = alias("_threshold")


class Hardsigmoid(Layer):
    """`hardsigmoid` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class Hardswish(Layer):
    """`hardswish` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class Hardtanh(Layer):
    """`hardtanh` as a layer."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._min, self._max = min, max

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)

    extra_repr = showing("_min", "_max")


class LeakyReLU(Layer):
    """`leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)

    extra_repr = showing("_negative_slope")


class LogSigmoid(Layer):
    """`log_sigmoid` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


class LogSoftmax(Layer):
    """`log_softmax` as a layer."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)

    extra_repr = showing("_axis")


class Maxout(Layer):
    """`maxout` as a layer."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._groups, self._axis = groups, axis

    def forward(self, x: Tensor) -> Tensor:
        return F.maxout(x, self._groups, self._axis)

    extra_repr = showing("_groups", "_axis")


class Mish(Layer):
    """`mish` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


class ReLU(Layer):
    """`relu` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(Layer):
    """`relu6` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class SELU(Layer):
    """`selu` as a layer."""

    def __init__(
        self,
        scale: float = 1.0507009873554805,
        alpha: float = 1.6732632423543772,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._name = name
        self._scale, self._alpha = scale, alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x, self._scale, self._alpha)

    extra_repr = showing("_scale", "_alpha")


class Sigmoid(Layer):
    """`sigmoid` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Silu(Layer):
    """`silu` as a layer."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)

    extra_repr = showing("_inplace")


class Softmax(Layer):
    """`softmax` as a layer."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)

    extra_repr = showing("_axis")


class Softplus(Layer):
    """`softplus` as a layer."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._beta, self._threshold = beta, threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)

    extra_repr = showing("_beta", "_threshold")


class Softshrink(Layer):
    """`softshrink` as a layer."""

    @accepting(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._threshold = threshold

    @accepting(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.softshrink(x, self._threshold)

    extra_repr = showing("_threshold")

    lambd = alias("_threshold")


class Softsign(Layer):
    """`softsign` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


class Swish(Layer):
    """`swish` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Tanh(Layer):
    """`tanh` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class Tanhshrink(Layer):
    """`tanhshrink` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)


class ThresholdedReLU(Layer):
    """`thresholded_relu` as a layer."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._threshold, self._value = threshold, value

    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, self._threshold, self._value)

    extra_repr = showing("_threshold", "_value")


class RReLU(Layer):
    """`rrelu` as a layer."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._lower, self._upper = lower, upper

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)

    extra_repr = showing("_lower", "_upper")


class Softmax2D(Layer):
    """Softmax over the channels of [batch, channels, height, width], with or without the batch."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise ValueError(f"Softmax2D: expected 3 or 4 axes, got shape {list(x._shape)}.")
        return F.softmax(x, -3)


class PReLU(Layer):
    """`prelu` with one learned slope, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=self._helper.get_default_dtype())
        self._name, self._weight_attr = name, weight_attr
        self._num_parameters, self._init, self._data_format = num_parameters, init, data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)

    extra_repr = showing("_num_parameters", "_data_format", "_init", "_dtype")
