"""The optimizers' rules. Each maps a parameter and its state to their next values, in one pass.

Factors that are the same for every element, such as bias corrections, arrive ready-made.
`decay` is the coefficient of an L2 penalty.
"""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.ops.define import FLOAT, REAL_FLOAT, Tensor, composite, elementwise

T = Tensor
NADAM_BASE = 0.96  # of the power by which NAdam's momentum grows


def _average(old: T, new: T, keep: T) -> T:
    return keep * old + (1 - keep) * new


def _moments(m: T, v: T, g: T, beta1: T, beta2: T) -> tuple[T, T]:
    return _average(m, g, beta1), _average(v, g * g, beta2)


@elementwise(FLOAT)
def times_op(x: T, factor: T) -> T:
    return x * factor


@elementwise(FLOAT)
def replaced_op(old: T, new: T) -> T:
    return new * 1


@composite(widens=False, inline=True)
def sum_of_squares_op(*xs: T) -> T:
    """Of all their elements, in 32 bits at least."""
    sizes = (ops.abs(x) if x.dtype.is_complex else ops.cast(x, widened(x.dtype)) for x in xs)
    first, *rest = (ops.sum(x * x) for x in sizes)
    return sum(rest, first)


@elementwise(FLOAT)
def sgd_op(p: T, g: T, decay: T, rate: T) -> T:
    return p - rate * (g + decay * p)


@elementwise(REAL_FLOAT)
def momentum_op(p: T, v: T, g: T, decay: T, rate: T, mu: T, scale: T, *, nesterov: bool) -> Any:
    g = g * scale + decay * p
    v = mu * v + g
    return p - rate * (g + mu * v if nesterov else v), v


@elementwise(REAL_FLOAT)
def adam_op(p: T, m: T, v: T, g: T, decay: T, shrink: T, rate: T, b1: T, b2: T, eps: T) -> Any:
    m, v = _moments(m, v, g + decay * p, b1, b2)
    return p * shrink - rate * (m / (ops.sqrt(v) + eps)), m, v


@elementwise(REAL_FLOAT)
def amsgrad_op(
    p: T, m: T, v: T, peak: T, g: T, decay: T, shrink: T, rate: T, b1: T, b2: T, eps: T
) -> Any:
    m, v = _moments(m, v, g + decay * p, b1, b2)
    peak = ops.maximum(peak, v)
    return p * shrink - rate * (m / (ops.sqrt(peak) + eps)), m, v, peak


@elementwise(REAL_FLOAT)
def adamax_op(p: T, m: T, norm: T, g: T, decay: T, rate: T, b1: T, b2: T, eps: T) -> Any:
    g = g + decay * p
    m, norm = _average(m, g, b1), ops.maximum(ops.abs(g), b2 * norm + eps)
    return p - rate * (m / norm), m, norm


@elementwise(REAL_FLOAT)
def nadam_op(
    p: T, m: T, v: T, g: T, decay: T, of_moment: T, of_grad: T, b1: T, b2: T, eps: T
) -> Any:
    g = g + decay * p
    m, v = _moments(m, v, g, b1, b2)
    return p - (of_moment * m + of_grad * g) / (ops.sqrt(v) + eps), m, v


@elementwise(REAL_FLOAT)
def radam_warmup_op(p: T, m: T, v: T, g: T, decay: T, rate: T, b1: T, b2: T) -> Any:
    m, v = _moments(m, v, g + decay * p, b1, b2)
    return p - rate * m, m, v


@elementwise(REAL_FLOAT)
def lamb_moments_op(m: T, v: T, g: T, b1: T, b2: T) -> Any:
    return _moments(m, v, g, b1, b2)


@elementwise(REAL_FLOAT)
def lamb_direction_op(p: T, m: T, v: T, decay: T, scale: T, eps: T) -> T:
    return scale * m / (ops.sqrt(v) + eps) + decay * p


@elementwise(REAL_FLOAT)
def adagrad_op(p: T, total: T, g: T, decay: T, rate: T, eps: T) -> Any:
    g = g + decay * p
    total = total + g * g
    return p - rate * g / (ops.sqrt(total) + eps), total


@elementwise(REAL_FLOAT)
def adadelta_op(p: T, grads: T, steps: T, g: T, decay: T, rate: T, rho: T, eps: T) -> Any:
    g = g + decay * p
    grads = _average(grads, g * g, rho)
    step = ops.sqrt((steps + eps) / (grads + eps)) * g
    return p - rate * step, grads, _average(steps, step * step, rho)


@elementwise(REAL_FLOAT)
def rmsprop_op(
    p: T, v: T, square: T, mean: T, g: T, decay: T, rate: T, rho: T, mu: T, eps: T, *, center: bool
) -> Any:
    g = g + decay * p
    square = _average(square, g * g, rho)
    mean = _average(mean, g, rho) if center else mean
    v = mu * v + rate * g / ops.sqrt((square - mean * mean if center else square) + eps)
    return p - v, v, square, mean


@elementwise(REAL_FLOAT)
def asgd_op(p: T, total: T, oldest: T, g: T, decay: T, rate: T) -> Any:
    g = g + decay * p
    total = total - oldest + g
    return p - rate * total, total, g


@elementwise(REAL_FLOAT)
def rprop_op(p: T, last: T, rate: T, g: T, decay: T, low: T, high: T, down: T, up: T) -> Any:
    g = g + decay * p
    turned = g * last < 0
    rate = ops.where(g * last > 0, rate * up, ops.where(turned, rate * down, rate))
    rate, g = ops.minimum(ops.maximum(rate, low), high), ops.where(turned, 0.0, g)
    return p - ops.sign(g) * rate, g, rate


@elementwise(REAL_FLOAT)
def decayed_adagrad_op(p: T, square: T, g: T, rate: T, rho: T, eps: T) -> Any:
    square = _average(square, g * g, rho)
    return p - rate * g / (ops.sqrt(square) + eps), square


@elementwise(REAL_FLOAT)
def ftrl_op(p: T, squares: T, linear: T, g: T, rate: T, l1: T, l2: T, power: T) -> Any:
    total = squares + g * g
    linear = linear + g - (total**power - squares**power) / rate * p
    shrunk = (l1 * ops.sign(linear) - linear) / (total**power / rate + 2 * l2)
    return ops.where(ops.abs(linear) > l1, shrunk, 0.0), total, linear


# The factors that arrive ready-made, from numbers or from tensors.


def nadam_momenta(power: Any, beta1: Any, pace: Any) -> list[Any]:
    """At this step and at the next."""
    return [beta1 * (1 - 0.5 * (power * k) ** pace) for k in (1, NADAM_BASE)]


def nadam_rates(rate: Any, mu: Any, next_mu: Any, product: Any) -> tuple[Any, Any]:
    """Of the mean gradient, and of the latest one."""
    return rate * next_mu / (1 - product * next_mu), rate * (1 - mu) / (1 - product)


def radam_lag(last: Any, beta2: Any, power: Any) -> Any:
    """``t * beta2**t / (1 - beta2**t)``, from its last value and ``beta2**t``."""
    return (last * (beta2 - power) + power) / (1 - power)


def radam_damping(length: Any, limit: Any, power: Any) -> Any:
    variance = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
    return (variance * (1 - power)) ** 0.5


def trust_ratio(size: Any, length: Any) -> Any:
    """Lamb's, from the norms of a parameter and of its step."""
    if isinstance(size, Tensor):
        return ops.where((size > 0) & (length > 0), size / length, 1.0)
    return size / length if size > 0 and length > 0 else 1.0
