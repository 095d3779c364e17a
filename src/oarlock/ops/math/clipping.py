"""Scaling, clipping and rounding."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import (
    REAL,
    SAME,
    Array,
    FloatScalar,
    Operand,
    Rule,
    Tensor,
    as_int,
    check_choice,
    elementwise,
    native,
    public,
    scalar,
    surely,
    unary,
    violated,
)
from oarlock.ops.define.arguments import IntLike, as_operand, number_like
from oarlock.ops.define.writes import apply_in_place
from oarlock.ops.math.complex_numbers import join_parts
from oarlock.ops.shape.reshape import with_shape


def as_number(value: Any) -> Any:
    """An operand. A tensor of one element counts as a number, so its shape and width do not."""
    value = as_operand(float(value) if type(value) is str else value)  # YAML reads 1e-5 as text
    if isinstance(value, Tensor) and value.ndim and surely(math.prod(value._shape) == 1):
        return with_shape(value, [])
    return value


@elementwise(SAME)
def scale_op(x: Tensor, factor: Tensor, bias: Tensor, *, bias_after_scale: bool) -> Tensor:
    return x * factor + bias if bias_after_scale else (x + bias) * factor


def _coefficient(value: Any, x: Tensor) -> Any:
    value = as_number(value)
    if isinstance(value, Tensor):
        return ops.cast(value, x.dtype)
    return value if x.dtype.is_inexact else ops.full([], value, x.dtype)


@public(method=True, inplace=True)
def scale(
    x: Tensor,
    scale: Operand = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``act(x * scale + bias)``, or add the bias first. Both get the dtype of `x`.

    The result has the shape of `x`.

    Args:
        act: "relu", "sigmoid", "tanh" or "softmax", to apply afterwards.

    >>> paddle.scale(paddle.to_tensor([1.0, 2.0]), 2.0, 1.0).tolist()
    [3.0, 5.0]
    """
    check_choice("act", act, (None, "relu", "sigmoid", "tanh", "softmax"))
    factor, shift = _coefficient(scale, x), _coefficient(bias, x)
    result = scale_op(x, factor, shift, bias_after_scale=bool(bias_after_scale))
    if act == "relu":
        return ops.where(result <= 0, 0, result)
    if act == "softmax":
        return ops.exp(result - ops.logsumexp(result, -1, keepdim=True))
    return result if act is None else getattr(ops, act)(result)


@public(method=True)
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` in place to a tensor of one element."""
    if violated(math.prod(x._shape) > 1):
        raise ValueError(f"expected one element, got shape {list(x._shape)}. Use add_ instead.")
    return apply_in_place(ops.add, x, _coefficient(value, x))


@elementwise(REAL)
def clip_op(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return ops.minimum(ops.maximum(x, low), high)


@clip_op.gradient
def _(grad: Tensor, out: Tensor, x: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, ...]:
    above = ops.maximum(x, low) > high
    below = (x < low) & ~above
    return ops.where(below | above, 0, grad), ops.where(below, grad, 0), ops.where(above, grad, 0)


@elementwise(REAL)
def clip_one_side_op(x: Tensor, bound: Tensor, *, upper: bool) -> Tensor:
    return ops.minimum(x, bound) if upper else ops.maximum(x, bound)


@clip_one_side_op.gradient
def _(grad: Tensor, out: Tensor, x: Tensor, bound: Tensor, *, upper: bool) -> tuple[Tensor, ...]:
    beyond = x > bound if upper else x < bound
    return ops.where(beyond, 0, grad), ops.where(beyond, grad, 0)


def _bound(value: Any, x: Tensor) -> Any:
    if type(value) is float or value is None or (type(value) is int and not x.dtype.is_integer):
        return value
    value = as_number(value)
    if type(value) is int and x.dtype.is_integer:  # so that 300 does not wrap round in a uint8
        limits = np.iinfo(x.dtype.numpy)
        return min(max(value, limits.min), limits.max)
    return value


@public(method=True, also=["clamp"])
def clip(
    x: Tensor,
    min: Operand | None = None,
    max: Operand | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Limit each element to [min, max]. An element on a bound keeps its gradient.

    >>> paddle.to_tensor([-2, 3, 9]).clip(0, 5).tolist()
    [0, 3, 5]
    """
    low, high = _bound(min, x), _bound(max, x)
    if low is None:
        return ops.clone(x) if high is None else clip_one_side_op(x, high, upper=True)
    if high is None:
        return clip_one_side_op(x, low, upper=False)
    if type(low) in (int, float) and type(high) in (int, float) and low > high:
        raise ValueError(f"min cannot be above max, got {min} and {max}.")
    return clip_op(x, low, high)


@public(method=True, also=["clamp_"])
def clip_(
    x: Tensor, min: Operand | None = None, max: Operand | None = None, name: str | None = None
) -> Tensor:
    """`clip` in place. For integers, the bounds are truncated to integers."""
    low, high = (_whole(bound) if x.dtype.is_integer else bound for bound in (min, max))
    return apply_in_place(clip, x, low, high)


def _whole(bound: Any) -> Any:
    if isinstance(bound, float):
        return int(min(max(bound, -(2**64)), 2**64))
    return (
        ops.cast(bound, dtypes.int64)
        if isinstance(bound, Tensor) and bound.dtype.is_inexact
        else bound
    )


def _round_decimals(x: Array, *, decimals: int) -> Array:
    if x.dtype.kind == "c":
        parts = [_round_decimals(part, decimals=decimals) for part in (x.real, x.imag)]
        return join_parts(*parts)
    if x.dtype.kind != "f":
        return np.round(x, decimals) if x.dtype.kind != "b" and decimals < 0 else x
    rounded = np.round(x.astype(np.float64), max(decimals, -308))
    return np.where(np.isfinite(rounded), rounded, x).astype(x.dtype)  # scaling may overflow


round_op = scalar("round", SAME, lambda x: np.rint(x) if x.dtype.kind in "fc" else x)
round_decimals_op = scalar("round_decimals", SAME, _round_decimals)


@public(method=True, inplace=True)
def round(
    x: Tensor, decimals: IntLike = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Round to that many decimal places. A half goes to the even neighbour.

    >>> paddle.round(paddle.to_tensor([0.5, 1.5, 2.5])).tolist()
    [0.0, 2.0, 2.0]
    """
    decimals = as_int(decimals, "decimals")
    return round_decimals_op(x, decimals=decimals) if decimals else round_op(x)


@elementwise(Rule("if"))
def frac_op(x: Tensor) -> Tensor:
    return x - ops.trunc(x)


@public(method=True, inplace=True)
def frac(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the part after the point, with the sign of `x`."""
    return frac_op(x)


@elementwise(REAL)
def nan_to_num_op(x: Tensor, nan: Tensor, high: Tensor, low: Tensor) -> Tensor:
    finite = ops.where(x == math.inf, high, ops.where(x == -math.inf, low, x))
    return ops.where(x != x, nan, finite)


@public(method=True, inplace=True)
def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """Replace NaN and the infinities, those by default with the dtype's most extreme numbers."""
    if x.dtype.is_complex:
        real, imag = [nan_to_num(part(x), nan, posinf, neginf) for part in (ops.real, ops.imag)]
        return ops.complex(real, imag)
    if not x.dtype.is_floating_point:
        return ops.clone(x)
    most = ops.finfo(x.dtype).max
    return nan_to_num_op(
        x, nan, most if posinf is None else posinf, -most if neginf is None else neginf
    )


# Paddle's op types.


@native(tensors={"scale": "ScaleTensor"}, inplace=True, stands_for=scale_op)
def scale_native(
    x: Tensor,
    scale: FloatScalar = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    *,
    bias_tensor: Tensor | None = None,
) -> Tensor:
    if bias_tensor is not None:
        shift = number_like(bias_tensor, x)
        return ops.scale(x, scale) + shift if bias_after_scale else ops.scale(x + shift, scale)
    return ops.scale(x, scale, bias, bias_after_scale)


@native(slots={"value": "step"}, inplace=True)
def increment_native(x: Tensor, value: float = 1.0) -> Tensor:
    return x + number_like(value, x)


@native(tensors={"min": "Min", "max": "Max"}, inplace=True, stands_for=clip_op)
def clip_native(x: Tensor, min: FloatScalar = None, max: FloatScalar = None) -> Tensor:
    return ops.clip(x, *[None if bound is None else number_like(bound, x) for bound in (min, max)])


@native(inplace=True)
def round_native(x: Tensor, decimals: int = 0) -> Tensor:
    return round(x, decimals)


rint_native = unary("rint", round, slots={"x": "x"}, results="out", inplace=True)


@native(legacy=None, saved=False)
def div_scale_native(x: Tensor, scale: FloatScalar = 1.0) -> Tensor:
    rounding = None if x.dtype.is_inexact else "trunc"
    return ops.divide(x, number_like(scale, x), rounding_mode=rounding)
