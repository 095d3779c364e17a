"""The op types of activations."""

from __future__ import annotations

from oarlock import ops
from oarlock.ops.define import Float64, Tensor, check_choice, native, unary
from oarlock.ops.nn.activation import (
    celu,
    elu,
    elu_op,
    gelu,
    gelu_op,
    gumbel_softmax,
    hardshrink,
    hardsigmoid,
    hardsigmoid_op,
    hardswish,
    hardswish_op,
    hardtanh,
    hardtanh_op,
    leaky_relu,
    leaky_relu_op,
    log_sigmoid,
    log_sigmoid_op,
    maxout,
    mish,
    mish_op,
    prelu,
    relu,
    relu6,
    relu_op,
    rrelu_with_slopes,
    silu,
    silu_op,
    softplus,
    softplus_op,
    softshrink,
    softsign,
    softsign_op,
    swiglu,
    swish,
    tanhshrink,
    tanhshrink_op,
    thresholded_relu,
)
from oarlock.ops.nn.windows import names_channels_last

relu_native = unary("relu", relu, inplace=True, stands_for=relu_op)
relu6_native = unary("relu6", relu6, fixed={"threshold": 6})
silu_native = unary("silu", silu, inplace=True, stands_for=silu_op)
softsign_native = unary("softsign", softsign, stands_for=softsign_op)
logsigmoid_native = unary("logsigmoid", log_sigmoid, stands_for=log_sigmoid_op)
tanh_shrink_native = unary(
    "tanh_shrink", tanhshrink, amp="wide", functions="tanhshrink", stands_for=tanhshrink_op
)
hardswish_native = unary(
    "hardswish",
    hardswish,
    legacy="hard_swish",
    fixed={"threshold": 6, "scale": 6, "offset": 3},
    stands_for=hardswish_op,
)


@native()
def swish_native(x: Tensor, *, beta: float = 1.0) -> Tensor:
    return swish(x) if beta == 1 else x * ops.sigmoid(x * beta)


@native(slots={"x": "x", "y": "y"}, results="out")
def swiglu_native(x: Tensor, y: Tensor | None) -> Tensor:
    return swiglu(x, y)


@native(stands_for=gelu_op)
def gelu_native(x: Tensor, approximate: bool = False) -> Tensor:
    return gelu(x, approximate)


@native(slots={"lambda_": "threshold"}, stands_for=mish_op)
def mish_native(x: Tensor, lambda_: float = 20.0) -> Tensor:
    """Softplus is taken for `x` above `lambda_`. From 20 up, that is within rounding."""
    return mish(x) if lambda_ >= 20 or lambda_ <= 0 else x * ops.tanh(softplus(x, 1, lambda_))


@native(inplace=True)
def elu_native(x: Tensor, alpha: float = 1.0) -> Tensor:
    return elu(x, alpha)


@native()
def celu_native(x: Tensor, alpha: float = 1.0) -> Tensor:
    return celu(x, alpha)


@native(slots={"negative_slope": "alpha"}, inplace=True, stands_for=leaky_relu_op)
def leaky_relu_native(x: Tensor, negative_slope: Float64 = 0.02) -> Tensor:
    return leaky_relu(x, negative_slope)


@native()
def selu_native(
    x: Tensor, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772
) -> Tensor:
    return elu_op(x, alpha, scale, 1.0)  # only Paddle's function restricts the two


@native(legacy="hard_sigmoid", stands_for=hardsigmoid_op)
def hardsigmoid_native(x: Tensor, slope: float = 0.2, offset: float = 0.5) -> Tensor:
    return hardsigmoid(x, slope, offset)


@native(legacy="hard_shrink")
def hardshrink_native(x: Tensor, threshold: float = 0.5) -> Tensor:
    return hardshrink(x, threshold)


@native(inplace=True)
def thresholded_relu_native(x: Tensor, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    return thresholded_relu(x, threshold, value)


@native(slots={"threshold": "lambda"})
def softshrink_native(x: Tensor, threshold: float = 0.5) -> Tensor:
    return softshrink(x, threshold)


@native(amp="wide", stands_for=softplus_op)
def softplus_native(x: Tensor, beta: Float64 = 1.0, threshold: Float64 = 20.0) -> Tensor:
    return softplus(x, beta, threshold)


@native(legacy="brelu", inplace=True, stands_for=hardtanh_op)
def hardtanh_native(x: Tensor, t_min: float = 0.0, t_max: float = 24.0) -> Tensor:
    return hardtanh(x, t_min, t_max)


@native()
def maxout_native(x: Tensor, groups: int, axis: int = 1) -> Tensor:
    return maxout(x, groups, axis)


@native()
def prelu_native(
    x: Tensor, alpha: Tensor, data_format: str = "NCHW", mode: str = "channel"
) -> Tensor:
    check_choice("mode", mode, ("all", "channel", "element"))
    if mode == "element":
        return ops.where(x > 0, x, x * alpha)
    return prelu(x, ops.flatten(alpha), "NHWC" if names_channels_last(data_format) else "NCHW")


@native(results=("Out", "Noise"), returned=1)
def rrelu_native(
    x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False
) -> tuple[Tensor, Tensor]:
    result, slopes = rrelu_with_slopes(x, lower, upper, not is_test)
    return result, ops.where(x < 0, slopes, ops.ones_like(x))


@native()
def soft_relu_native(x: Tensor, threshold: float = 40.0) -> Tensor:
    return -log_sigmoid(-hardtanh(x, -threshold, threshold))


@native()
def gumbel_softmax_native(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1
) -> Tensor:
    return gumbel_softmax(x, temperature, hard, axis)
