"""Weights of [in, out] in 8 or 4 bits, quantised symmetrically.

The plain layout is int8 of [out, in]. With 4 bits it is [out / 2, in], and a byte holds an even
output in its low half and the next in its high half. Paddle's op types keep those shapes, but
shuffle the levels for the kernels of one kind of GPU.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.core.state import state
from oarlock.core.tensor import array_of
from oarlock.ir.sizes import Size, shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    ArgumentTypeError,
    DTypeAttribute,
    DTypeLike,
    Shape,
    Tensor,
    check_choice,
    composite,
    elementwise,
    native,
    violated,
)
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.nn.linear import linear
from oarlock.ops.quantization.levels import round_away
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import inverse_permutation
from oarlock.ops.tensor.gradients import detach

BITS = {"weight_only_int8": 8, "weight_only_int4": 4, "llm.int8": 8}
ARCHITECTURES = 70, 75, 80, 86, 89, 90, 100


def _check(x: Tensor, algo: str, group_size: int) -> None:
    check_choice("algo", algo, tuple(BITS))
    check_choice("group_size", group_size, (-1, 64, 128))
    if x.ndim != 2:
        raise ValueError(f"a weight must be a matrix, got shape {list(x._shape)}.")


def steps_of(x: Tensor, scale: Tensor) -> Tensor:
    """`x` in whole multiples of `scale`."""
    return round_away(x / ops.where(scale == 0, 1.0, scale))


@elementwise(REAL_FLOAT)
def weight_levels_op(x: Tensor, scale: Tensor, largest: Tensor) -> Tensor:
    return ops.minimum(ops.maximum(steps_of(x, scale), -largest), largest)


def _spread(scale: Tensor, rows: Size, group_size: int) -> Tensor:
    return scale if group_size == -1 else ops.repeat_interleave(scale, group_size, 0)[:rows]


def _tiling(shape: Shape, bits: int, arch: int) -> tuple[list[Any], list[int]]:
    """The axes into which Paddle cuts a weight of this shape, and their order in memory."""
    check_choice("arch", arch, ARCHITECTURES)
    (rows, columns), word = shape, 32 // bits
    multiples = (1, word) if arch == 70 else (64, word // 2)
    if violated(rows % multiples[0] + columns % multiples[1] != 0):
        raise ValueError(
            f"arch {arch} needs a weight whose sizes are multiples of {list(multiples)}, "
            f"got {list(shape)}."
        )
    if arch == 70:
        return [rows, columns // word, word // 2, 2], [0, 1, 3, 2]
    inputs = [rows // 64, 16 // word, word // 2, 4, 2]
    return [*inputs, columns // (word // 2), word // 2], [5, 0, 6, 1, 3, 4, 2]


def _packed(steps: Tensor, bits: int, arch: int | None) -> Tensor:
    rows, columns = steps._shape
    if bits == 4 and violated(columns % 2 != 0):
        raise ValueError(f"4 bits need an even number of outputs, got {columns}.")
    if arch is None:
        steps = ops.transpose(steps, [1, 0])
        return steps if bits == 8 else steps[1::2] * 16 + steps[::2] % 16
    sizes, order = _tiling(steps._shape, bits, arch)
    codes = ops.flatten(ops.transpose(with_shape(steps, sizes), order)) + 2 ** (bits - 1)
    codes = codes if bits == 8 else codes[1::2] * 16 + codes[::2]
    return with_shape((codes + 128) % 256 - 128, (columns * bits // 8, rows))


def _unpacked(codes: Tensor, bits: int, arch: int | None) -> Tensor:
    shape = codes._shape[1], codes._shape[0] * 8 // bits
    if arch is None:
        steps = ops.transpose(codes, [1, 0])
        if bits == 4:
            steps = with_shape(ops.stack([(steps + 8) % 16 - 8, ops.floor(steps / 16)], -1), shape)
        return steps
    sizes, order = _tiling(shape, bits, arch)
    codes = codes % 256
    codes = codes if bits == 8 else ops.stack([codes % 16, ops.floor(codes / 16)], -1)
    steps = with_shape(codes - 2 ** (bits - 1), [sizes[axis] for axis in order])
    return with_shape(ops.transpose(steps, inverse_permutation(order)), shape)


def quantize_weight(
    x: Tensor, algo: str, group_size: int, arch: int | None = None
) -> tuple[Tensor, Tensor]:
    """The packed levels, in the plain layout if there is no `arch`, and their scales."""
    _check(x, algo, group_size)
    (rows, columns), largest = x._shape, 2 ** (BITS[algo] - 1) - 1
    sizes = ops.abs(x := without_gradient(x))
    if group_size != -1:
        sizes = ops.concat([sizes, ops.zeros([-rows % group_size, columns], x.dtype)])
        sizes = ops.reshape(sizes, [-1, group_size, columns])
    peak = ops.cast(ops.max(sizes, -2), widened(x.dtype))
    del sizes
    if state.mode.knows(peak) and not np.isfinite(array_of(peak)).all():
        raise ValueError("the weight is not all finite, so it has no scales.")
    scale = ops.cast(peak / largest, "float32" if algo == "llm.int8" else x.dtype)
    steps = weight_levels_op(x, _spread(scale, rows, group_size), largest)
    packed = _packed(ops.cast(steps, "int8" if arch is None else "int32"), BITS[algo], arch)
    return ops.clone(ops.cast(packed, "int8")), scale


def dequantize_weight(
    x: Tensor, scale: Tensor, algo: str, dtype: DTypeLike, group_size: int, arch: int | None = None
) -> Tensor:
    _check(x, algo, group_size)
    if x.dtype.label != "int8":
        raise ArgumentTypeError(f"a quantised weight must be int8, got {x.dtype.label}.")
    scale = ops.cast(scale, widened(scale.dtype))
    steps = _unpacked(ops.cast(x, scale.dtype), BITS[algo], arch)
    rows, columns = steps._shape
    shape = [columns] if group_size == -1 else [-(-rows // group_size), columns]
    if shapes_differ(scale._shape, tuple(shape)):
        raise ValueError(f"the scales must have shape {shape}, got {list(scale._shape)}.")
    return ops.cast(steps * _spread(scale, rows, group_size), dtype)


@composite(widens=False)
def weight_only_linear_op(
    x: Tensor, levels: Tensor, scale: Tensor, *bias: Tensor, bits: int, group_size: int
) -> Tensor:
    """For the plain layout. The weight is not rounded to the dtype of `x`."""
    wide = widened(x.dtype)
    weight = dequantize_weight(levels, scale, f"weight_only_int{bits}", wide, group_size)
    shift = ops.cast(bias[0], wide) if bias else None
    return ops.cast(linear(ops.cast(x, wide), weight, shift), x.dtype)


def weight_only_algo(weight_dtype: str) -> str:
    check_choice("weight_dtype", weight_dtype, ("int8", "int4"))
    return f"weight_only_{weight_dtype}"


# Paddle's op types. Its CPU build lacks some, so a saved model has their bodies.


@native(slots={"x": "x"}, results=("out", "scale"), saved=False)
def weight_quantize_native(
    x: Tensor, algo: str = "weight_only_int8", arch: int = 80, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    return quantize_weight(x, algo, group_size, None if algo == "llm.int8" else arch)


@native(slots={"x": "x", "scale": "scale"}, results="out", saved=False)
def weight_dequantize_native(
    x: Tensor,
    scale: Tensor,
    algo: str = "weight_only_int8",
    group_size: int = -1,
    *,
    out_dtype: DTypeAttribute = None,
) -> Tensor:
    arch = None if algo == "llm.int8" else 80
    return dequantize_weight(x, scale, algo, out_dtype or scale.dtype, group_size, arch)


@native(
    slots={name: name for name in ("x", "weight", "bias", "weight_scale")},
    results="out",
    saved=False,
)
def weight_only_linear_native(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    weight_scale: Tensor,
    weight_dtype: str,
    arch: int = 80,
    group_size: int = -1,
) -> Tensor:
    algo, scale = weight_only_algo(weight_dtype), detach(weight_scale)
    return linear(x, dequantize_weight(weight, scale, algo, x.dtype, group_size, arch), bias)
