"""Activations. Each is one elementwise op, so one kernel forward and one backward."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.ops.define import (
    REAL,
    REAL_FLOAT,
    Tensor,
    as_axis,
    check_choice,
    elementwise,
    public,
    surely,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.eval_mode import in_eval_mode
from oarlock.ops.define.writes import apply_in_place
from oarlock.ops.index.gather import take_along_op
from oarlock.ops.math.exponential import exp_op, expm1_op, log1p_op, sigmoid_op
from oarlock.ops.math.special import erf_op
from oarlock.ops.math.trigonometric import tanh_op
from oarlock.ops.nn.normalization import channel_axis
from oarlock.ops.nn.softmax import softmax
from oarlock.ops.random.generator import rand
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.split import sections
from oarlock.ops.tensor.creation import positions


def _between(x: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """`x` clipped, with slope 0 at the ends. NaN passes through."""
    return ops.where(x <= low, low, ops.where(x >= high, high, x))


def _below_zero(x: Tensor) -> Tensor:
    """Keeps the branch that `where` drops from overflowing, which would spoil the gradient."""
    return ops.where(x > 0, 0, x)


@elementwise(REAL)
def relu_op(x: Tensor) -> Tensor:
    return ops.where(x <= 0, 0, x)


relu_op.gradient(lambda grad, out, x: ops.where(out > 0, grad, 0))


@public(inplace=True)
def relu(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``max(x, 0)``.

    >>> paddle.nn.functional.relu(paddle.to_tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return relu_op(x)


@elementwise(REAL)
def hardtanh_op(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return _between(x, low, high)


hardtanh_op.gradient(lambda grad, out, x, low, high: ops.where((out > low) & (out < high), grad, 0))


@public(inplace=True, aliases={"min_val": "min", "max_val": "max"})
def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` clipped to [min, max]."""
    if min > max:
        raise ValueError(f"min must not exceed max, got {min} and {max}.")
    return hardtanh_op(x, min, max)


@public()
def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x` clipped to [0, 6].

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.relu6(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.  0.5 3. ]
    """
    return hardtanh_op(x, 0, 6)


@elementwise(REAL_FLOAT)
def leaky_relu_op(x: Tensor, slope: Tensor) -> Tensor:
    return ops.where(x >= 0, x, x * slope)


@public(inplace=True)
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and ``negative_slope * x`` elsewhere.

    The result has the shape of `x`.

    Args:
        negative_slope: The slope below 0.

    >>> print(paddle.nn.functional.leaky_relu(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.02  0.5   3.  ]
    """
    return leaky_relu_op(x, negative_slope)


@elementwise(REAL_FLOAT)
def prelu_op(x: Tensor, slope: Tensor) -> Tensor:
    """As in Paddle, its gradient at 0 is the slope, where that of `leaky_relu` is 1."""
    return ops.where(x > 0, x, x * slope)


@public()
def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`leaky_relu` with one learned slope, or one for each channel."""
    if weight.ndim > 1:
        raise ValueError(f"the weight must have at most one axis, got {list(weight._shape)}.")
    if surely(math.prod(weight._shape) == 1):
        return prelu_op(x, with_shape(weight, []))
    axis, count = channel_axis(x, data_format), weight._shape[0]
    if violated((count - 1) * (count - x._shape[axis]) != 0):
        raise ValueError(f"{x._shape[axis]} channels need 1 slope or that many, got {count}.")
    return prelu_op(x, with_shape(weight, [count, *[1] * (x.ndim - axis - 1)]))


def rrelu_with_slopes(x: Tensor, lower: float, upper: float, training: bool) -> tuple[Tensor, Any]:
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"expected 0 <= lower <= upper <= 1, got {lower} and {upper}.")
    middle = (lower + upper) / 2
    if not training:
        return leaky_relu_op(x, middle), middle
    slopes = ops.rand_like(x) * (upper - lower) + lower
    return in_eval_mode(leaky_relu_op(x, slopes), lambda x: leaky_relu_op(x, middle), x), slopes


@public()
def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`leaky_relu` with random slopes from [lower, upper] in training, otherwise their mean."""
    return rrelu_with_slopes(x, lower, upper, training)[0]


@elementwise(REAL_FLOAT)
def elu_op(x: Tensor, alpha: Tensor, scale: Tensor, rate: Tensor) -> Tensor:
    return scale * ops.where(x > 0, x, alpha * expm1_op(_below_zero(x) * rate))


@public(inplace=True)
def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and ``alpha * (exp(x) - 1)`` elsewhere.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.elu(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.86  0.5   3.  ]
    """
    return elu_op(x, alpha, 1.0, 1.0)


@public()
def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and ``alpha * (exp(x / alpha) - 1)`` elsewhere."""
    if alpha == 0:
        raise ZeroDivisionError("alpha cannot be 0. Use relu.")
    return elu_op(x, alpha, 1.0, 1 / alpha)


@public()
def selu(
    x: Tensor,
    scale: float = 1.0507009873554805,
    alpha: float = 1.6732632423543772,
    name: str | None = None,
) -> Tensor:
    """Return ``scale * elu(x, alpha)``. The defaults keep a mean of 0 and a variance of 1."""
    if scale <= 1 or alpha < 0:
        raise ValueError(f"expected scale > 1 and alpha >= 0, got {scale} and {alpha}.")
    return elu_op(x, alpha, scale, 1.0)


@elementwise(REAL_FLOAT)
def gelu_op(x: Tensor, *, approximate: bool) -> Tensor:
    if approximate:  # (1 + tanh(u)) / 2 is sigmoid(2 * u)
        return x * sigmoid_op(x * (1 + 0.044715 * x * x) * math.sqrt(8 / math.pi))
    return 0.5 * x * (1 + erf_op(x * math.sqrt(0.5)))


@public()
def gelu(
    x: Tensor,
    approximate: bool | str = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return `x` times the normal distribution function, which True or "tanh" approximates.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.gelu(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.05  0.35  3.  ]
    """
    check_choice("approximate", approximate, (False, True, "none", "tanh", None))
    return gelu_op(x, approximate=approximate in (True, "tanh"))


@elementwise(REAL_FLOAT)
def silu_op(x: Tensor) -> Tensor:
    return x * sigmoid_op(x)


@public()
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """Return ``x * sigmoid(x)``.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.silu(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.24  0.31  2.86]
    """
    return apply_in_place(silu_op, x) if inplace else silu_op(x)


@public()
def swish(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x * sigmoid(x)``.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.swish(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.24  0.31  2.86]
    """
    return silu_op(x)


@elementwise(REAL_FLOAT)
def hardsigmoid_op(x: Tensor, slope: Tensor, offset: Tensor) -> Tensor:
    return _between(x * slope + offset, 0, 1)


hardsigmoid_op.gradient(
    lambda grad, out, x, slope, offset: ops.where((out > 0) & (out < 1), grad * slope, 0)
)


@public()
def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """Return ``slope * x + offset``, clipped to [0, 1].

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.hardsigmoid(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.17 0.58 1.  ]
    """
    return hardsigmoid_op(x, slope, offset)


@elementwise(REAL_FLOAT)
def hardswish_op(x: Tensor) -> Tensor:
    return x * (_between(x + 3, 0, 6) * (1 / 6))


@public()
def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x * relu6(x + 3) / 6``.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.hardswish(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.33  0.29  3.  ]
    """
    return hardswish_op(x)


@elementwise(REAL_FLOAT)
def log_sigmoid_op(x: Tensor) -> Tensor:
    return _below_zero(x) - log1p_op(exp_op(-ops.abs(x)))


log_sigmoid_op.gradient(lambda grad, out, x: grad * sigmoid_op(-x))


@public(also=["logsigmoid"])
def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``log(sigmoid(x))`` without its underflow."""
    return log_sigmoid_op(x)


@elementwise(REAL_FLOAT)
def softplus_op(x: Tensor, beta: Tensor, threshold: Tensor) -> Tensor:
    return ops.where(x * beta > threshold, x, -log_sigmoid_op(-x * beta) / beta)


@public()
def softplus(
    x: Tensor,
    beta: float = 1,
    threshold: float = 20,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return ``log(1 + exp(beta * x)) / beta``, or `x` where ``beta * x`` exceeds `threshold`.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.softplus(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [0.13 0.97 3.05]
    """
    return softplus_op(x, beta, threshold)


@elementwise(REAL_FLOAT)
def mish_op(x: Tensor) -> Tensor:
    return x * tanh_op(-log_sigmoid_op(-x))


@public()
def mish(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x * tanh(softplus(x))``.

    The result has the shape of `x`.

    >>> print(paddle.nn.functional.mish(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-0.25  0.38  2.99]
    """
    return mish_op(x)


@elementwise(REAL_FLOAT)
def softsign_op(x: Tensor) -> Tensor:
    return x / (1 + ops.abs(x))


@public()
def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x / (1 + abs(x))``."""
    return softsign_op(x)


@elementwise(REAL_FLOAT)
def hardshrink_op(x: Tensor, threshold: Tensor) -> Tensor:
    return ops.where(ops.abs(x) < threshold, 0, x)


@public(aliases={"lambd": "threshold"})
def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Return 0 where `x` is nearer to 0 than `threshold`, and `x` elsewhere."""
    return hardshrink_op(x, threshold)


@elementwise(REAL_FLOAT)
def softshrink_op(x: Tensor, threshold: Tensor) -> Tensor:
    return ops.where(ops.abs(x) <= threshold, 0, x - ops.where(x > 0, threshold, -threshold))


@public(aliases={"lambd": "threshold"})
def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Move `x` toward 0 by `threshold`, and no further than 0."""
    if threshold < 0:
        raise ValueError(f"the threshold cannot be negative, got {threshold}.")
    return softshrink_op(x, threshold)


@elementwise(REAL_FLOAT)
def tanhshrink_op(x: Tensor) -> Tensor:
    return x - tanh_op(x)


@public()
def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x - tanh(x)``."""
    return tanhshrink_op(x)


@elementwise(REAL_FLOAT)
def thresholded_relu_op(x: Tensor, threshold: Tensor, value: Tensor) -> Tensor:
    return ops.where(x <= threshold, value, x)


@public(inplace=True)
def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """Return `x` where it exceeds `threshold`, and `value` elsewhere."""
    return thresholded_relu_op(x, threshold, value)


def halves(x: Tensor, axis: int) -> list[Tensor]:
    size = x._shape[axis := axis_of(x, axis)]
    if violated(size % 2 != 0):
        raise ValueError(f"axis {axis} of shape {list(x._shape)} must be even, to be halved.")
    return sections(x, axis, [size // 2, size // 2])


@elementwise(REAL_FLOAT)
def glu_op(x: Tensor, gate: Tensor) -> Tensor:
    return x * sigmoid_op(gate)


@public()
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the first half of `axis` times the sigmoid of the second."""
    return glu_op(*halves(x, axis))


@elementwise(REAL_FLOAT)
def swiglu_op(x: Tensor, y: Tensor) -> Tensor:
    return silu_op(x) * y


@public()
def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return ``silu(x) * y``. Without `y`, they are the halves of the last axis.

    >>> from paddle.incubate.nn.functional import swiglu
    >>> swiglu(paddle.rand([2, 8])).shape
    paddle.Size([2, 4])
    """
    return swiglu_op(*halves(x, -1)) if y is None else swiglu_op(x, y)


@public()
def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """Return the largest of each `groups` neighbouring channels."""
    axis, shape = axis_of(x, axis), x._shape
    if groups < 1 or violated(shape[axis] % groups != 0):
        raise ValueError(f"cannot split {shape[axis]} channels into runs of {groups}.")
    before, after = (*shape[:axis], shape[axis] // groups), shape[axis + 1 :]
    runs = with_shape(x, (*before, groups, *after))
    best = take_along_op(runs, ops.argmax(runs, axis + 1, keepdim=True), axis=axis + 1)
    return with_shape(best, (*before, *after))


@public(aliases={"logits": "x", "tau": "temperature"})
def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """Draw from the categories with logits `x`, softly. `hard` is one-hot, with that gradient."""
    if not temperature > 0:
        raise ValueError(f"the temperature must be positive, got {temperature}.")
    noise = -ops.log(-ops.log(ops.clip(rand(x._shape, "float32"), 2.0**-25)))
    soft = ops.cast(softmax((x + noise) / temperature, axis), x.dtype)
    if not (hard and x.ndim):
        return soft
    chosen = positions(x._shape, as_axis(axis, x.ndim)) == ops.argmax(soft, axis, keepdim=True)
    with ops.no_grad():
        fixed = ops.clone(soft)
    return ops.cast(chosen, x.dtype) + (soft - fixed)
