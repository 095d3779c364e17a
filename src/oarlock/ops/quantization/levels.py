"""Rounding to evenly spaced levels. A scale is the size of the number at the highest level."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import on_gpu
from oarlock.core.state import state
from oarlock.core.tensor import array_of
from oarlock.ops.define import REAL_FLOAT, Tensor, as_axis, check_choice, elementwise, violated
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.gradients import detach


def round_away(x: Tensor) -> Tensor:
    """Halves go away from zero."""
    whole = ops.trunc(x)
    return ops.where(x - whole >= 0.5, whole + 1, ops.where(x - whole <= -0.5, whole - 1, whole))


def top_level(bit_length: int) -> int:
    if not 2 <= bit_length <= 32:
        raise ValueError(f"bit_length must be from 2 to 32, got {bit_length}.")
    return 2 ** (bit_length - 1) - 1


@elementwise(REAL_FLOAT)
def levels_op(x: Tensor, scale: Tensor, top: Tensor, *, to_even: bool) -> Tensor:
    factor = top * (1 / ops.where(scale <= 1e-30, scale + 1e-6, scale))
    if to_even:
        return ops.minimum(ops.maximum(ops.round(factor * x), -top - 1), top)
    return round_away(factor * ops.minimum(ops.maximum(x, -scale), scale))


@elementwise(REAL_FLOAT)
def dequantize_op(levels: Tensor, step: Tensor) -> Tensor:
    return levels * step


@elementwise(REAL_FLOAT)
def straight_through_op(rounded: Tensor, x: Tensor) -> Tensor:
    return rounded


@straight_through_op.gradient
def _(grad: Tensor, out: Tensor, rounded: Tensor, x: Tensor) -> Any:
    return None, grad


def abs_max(x: Tensor, axis: int | None = None) -> Tensor:
    """A vector of one scale, or of one for each position along `axis`."""
    sizes = ops.abs(detach(x))
    if axis is None:
        return with_shape(ops.max(sizes), [1])
    others = [at for at in range(x.ndim) if at != as_axis(axis, x.ndim)]
    return ops.max(sizes, others) if others else sizes


def check_scale(scale: Tensor, may_be_zero: bool = False) -> None:
    """For a given scale, where its numbers are at hand. Among channels, a dead one has zero."""
    if on_gpu(scale._data) or not state.mode.knows(scale):
        return
    numbers = array_of(scale).astype(np.float64).ravel()
    is_dead = not (may_be_zero or numbers.any())
    wrong = numbers[~np.isfinite(numbers) | (numbers < 0) | is_dead]
    if wrong.size:
        raise ValueError(
            f"a scale must be finite and above zero, got {wrong[0]}. Calibrate the model again."
        )


def aligned(scale: Tensor, x: Tensor, axis: int | None = None) -> Tensor:
    """Such scales in the shape that broadcasts against `x`."""
    shape = [] if axis is None else [x._shape[axis], *[1] * (x.ndim - 1 - as_axis(axis, x.ndim))]
    count = shape[0] if shape else 1
    if violated((scale := ops.flatten(detach(scale)))._shape[0] != count):
        raise ValueError(f"x of {list(x._shape)} needs {count} scales, got {scale._shape[0]}.")
    return with_shape(scale, shape)


def quantized(
    x: Tensor, scale: Tensor, top: int, round_type: int, axis: int | None = None
) -> Tensor:
    """Round type 0 takes halves to even, and has a level below ``-top``. Type 1 is symmetric."""
    check_choice("round_type", round_type, (0, 1))
    levels = levels_op(detach(x), aligned(scale, x, axis), top, to_even=round_type == 0)
    return ops.cast(levels, x.dtype)


def dequantized(x: Tensor, scale: Tensor, top: float, axis: int | None = None) -> Tensor:
    dtype = x.dtype if x.dtype.is_inexact else scale.dtype
    return ops.cast(dequantize_op(detach(x), aligned(scale, x, axis) / top), dtype)


def rounded(x: Tensor, scale: Tensor, top: int, round_type: int, axis: int | None = None) -> Tensor:
    """`x` at its nearest level. The gradient passes as if nothing had changed."""
    levels = quantized(x, scale, top, round_type, axis)
    return straight_through_op(dequantized(levels, scale, top, axis), x)


def moving_scale(
    x: Tensor, accum: Tensor | None, state: Tensor | None, rate: float
) -> tuple[Tensor, Tensor, Tensor]:
    """A fading mean of the largest sizes, then its next count and its next sum."""
    if accum is None or state is None:
        raise ValueError("learning a scale needs in_accum and in_state. Pass them, or is_test.")
    state, accum = rate * detach(state) + 1, rate * detach(accum) + abs_max(x)
    return accum / state, state, accum
