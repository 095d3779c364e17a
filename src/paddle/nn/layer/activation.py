"""Activations as layers."""

from __future__ import annotations

from typing import Any

from oarlock.ops.define import Tensor
from paddle.nn import functional as F
from paddle.nn.initializer import Constant
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting, alias, showing


class CELU(Layer):
    """Keeps positive elements, and gives ``alpha * (exp(x / alpha) - 1)`` for the others.

    The shape stays.

    >>> print(paddle.nn.CELU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.86  0.5   3.  ]
    """

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, self._alpha)

    extra_repr = showing("_alpha")


class ELU(Layer):
    """Keeps positive elements, and gives ``alpha * (exp(x) - 1)`` for the others.

    The shape stays.

    >>> print(paddle.nn.ELU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.86  0.5   3.  ]
    """

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)

    extra_repr = showing("_alpha")


class GELU(Layer):
    """Multiplies `x` by the normal distribution function, or with `approximate` by a tanh like it.

    The shape stays.

    >>> print(paddle.nn.GELU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.05  0.35  3.  ]
    """

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)

    extra_repr = showing("_approximate")


class GLU(Layer):
    """Multiplies the first half of `axis` by the sigmoid of the second.

    That axis is halved.

    >>> paddle.nn.GLU()(paddle.rand([3, 8])).shape
    paddle.Size([3, 4])
    """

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
    """Sets the elements within `threshold` of 0 to 0.

    The shape stays.

    >>> print(paddle.nn.Hardshrink()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-2.   0.5  3. ]
    """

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
    """Applies ``clip(x / 6 + 0.5, 0, 1)`` to each element.

    The shape stays.

    >>> print(paddle.nn.Hardsigmoid()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.17 0.58 1.  ]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class Hardswish(Layer):
    """Applies ``x * relu6(x + 3) / 6`` to each element.

    The shape stays.

    >>> print(paddle.nn.Hardswish()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.33  0.29  3.  ]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class Hardtanh(Layer):
    """Applies ``clip(x, min, max)`` to each element.

    The shape stays.

    >>> print(paddle.nn.Hardtanh()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-1.   0.5  1. ]
    """

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._min, self._max = min, max

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)

    extra_repr = showing("_min", "_max")


class LeakyReLU(Layer):
    """Keeps positive elements, and multiplies the others by a slope.

    The shape stays.

    Args:
        negative_slope: The slope below 0.

    >>> print(paddle.nn.LeakyReLU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.02  0.5   3.  ]
    """

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)

    extra_repr = showing("_negative_slope")


class LogSigmoid(Layer):
    """Applies ``log(sigmoid(x))`` to each element.

    The shape stays.

    >>> print(paddle.nn.LogSigmoid()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-2.13 -0.47 -0.05]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


class LogSoftmax(Layer):
    """The logarithm of `Softmax` along `axis`, without its underflow.

    The shape stays.

    >>> print(paddle.nn.LogSoftmax()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-5.09 -2.59 -0.09]
    """

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)

    extra_repr = showing("_axis")


class Maxout(Layer):
    """Takes the maximum of each run of channels, which lie on `axis`.

    [N, C, H, W] gives [N, C / groups, H, W].

    Args:
        groups: How many neighbouring channels give one maximum.

    >>> paddle.nn.Maxout(2)(paddle.rand([1, 6, 4, 4])).shape
    paddle.Size([1, 3, 4, 4])
    """

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._groups, self._axis = groups, axis

    def forward(self, x: Tensor) -> Tensor:
        return F.maxout(x, self._groups, self._axis)

    extra_repr = showing("_groups", "_axis")


class Mish(Layer):
    """Applies ``x * tanh(softplus(x))`` to each element.

    The shape stays.

    >>> print(paddle.nn.Mish()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.25  0.38  2.99]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


class ReLU(Layer):
    """Applies ``max(x, 0)`` to each element.

    The shape stays.

    >>> print(paddle.nn.ReLU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.  0.5 3. ]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(Layer):
    """Applies ``min(max(x, 0), 6)`` to each element.

    The shape stays.

    >>> print(paddle.nn.ReLU6()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.  0.5 3. ]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class SELU(Layer):
    """`scale` times the `ELU` of that `alpha`. The defaults keep a mean of 0 and a variance of 1.

    The shape stays.

    >>> print(paddle.nn.SELU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-1.52  0.53  3.15]
    """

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
    """Applies ``1 / (1 + exp(-x))`` to each element.

    The shape stays.

    >>> print(paddle.nn.Sigmoid()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.12 0.62 0.95]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Silu(Layer):
    """Applies ``x * sigmoid(x)`` to each element.

    The shape stays.

    >>> print(paddle.nn.SiLU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.24  0.31  2.86]
    """

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)

    extra_repr = showing("_inplace")


class Softmax(Layer):
    """Applies `exp`, and scales the results to add up to 1 along `axis`.

    The shape stays.

    >>> print(paddle.nn.Softmax()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.01 0.08 0.92]
    """

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)

    extra_repr = showing("_axis")


class Softplus(Layer):
    """Applies ``log(1 + exp(beta * x)) / beta``, or `x` once ``beta * x`` exceeds `threshold`.

    The shape stays.

    >>> print(paddle.nn.Softplus()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.13 0.97 3.05]
    """

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._beta, self._threshold = beta, threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)

    extra_repr = showing("_beta", "_threshold")


class Softshrink(Layer):
    """Moves each element toward 0 by `threshold`, but not past it.

    The shape stays.

    >>> print(paddle.nn.Softshrink()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-1.5  0.   2.5]
    """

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
    """Applies ``x / (1 + abs(x))`` to each element.

    The shape stays.

    >>> print(paddle.nn.Softsign()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.67  0.33  0.75]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


class Swish(Layer):
    """Applies ``x * sigmoid(x)`` to each element.

    The shape stays.

    >>> print(paddle.nn.Swish()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.24  0.31  2.86]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Tanh(Layer):
    """Applies ``tanh(x)`` to each element.

    The shape stays.

    >>> print(paddle.nn.Tanh()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.96  0.46  1.  ]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class Tanhshrink(Layer):
    """Applies ``x - tanh(x)`` to each element.

    The shape stays.

    >>> print(paddle.nn.Tanhshrink()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-1.04  0.04  2.  ]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)


class ThresholdedReLU(Layer):
    """Keeps the elements above `threshold`, and sets the others to `value`.

    The shape stays.

    >>> print(paddle.nn.ThresholdedReLU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0. 0. 3.]
    """

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._threshold, self._value = threshold, value

    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, self._threshold, self._value)

    extra_repr = showing("_threshold", "_value")


class RReLU(Layer):
    """Multiplies each negative element by a slope that is drawn between `lower` and `upper`.

    In eval mode the slope is their mean. The shape stays.

    >>> layer = paddle.nn.RReLU(0.1, 0.3)
    >>> _ = layer.eval()
    >>> print(layer(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.4  0.5  3. ]
    """

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._lower, self._upper = lower, upper

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)

    extra_repr = showing("_lower", "_upper")


class Softmax2D(Layer):
    """Softmax over the channels of [batch, channels, height, width], with or without the batch.

    >>> print(paddle.nn.Softmax2D()(paddle.ones([1, 4, 1, 1])).flatten().numpy().round(2))
    [0.25 0.25 0.25 0.25]
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise ValueError(f"Softmax2D: expected 3 or 4 axes, got shape {list(x._shape)}.")
        return F.softmax(x, -3)


class PReLU(Layer):
    """Keeps positive elements, and multiplies the others by a learned slope.

    The shape stays.

    Args:
        num_parameters: 1, or the number of channels.
        init: The slopes' first value.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> print(paddle.nn.PReLU()(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.5  0.5  3. ]
    """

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
