"""Quantising a weight of [in, out] symmetrically, and multiplying by the result.

The result is int8 of [out, in]. With 4 bits it is [out / 2, in], and a byte holds an even output in
its low half and the next in its high half. Paddle shuffles its weight-only results for one GPU's
kernels, so those do not carry over: quantise the floats again.
"""

from __future__ import annotations

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.ops.define import ArgumentTypeError, DTypeLike, Tensor, check_choice, violated
from oarlock.ops.nn.linear import linear
from oarlock.ops.tensor.gradients import detach

LARGEST = {"weight_only_int8": 127, "weight_only_int4": 7, "llm.int8": 127}


def _get_arch_info() -> int:
    """The GPU's compute capability, which is 0 without one."""
    return 0


def _check(x: Tensor, algo: str, group_size: int) -> None:
    check_choice("algo", algo, tuple(LARGEST))
    check_choice("group_size", group_size, (-1, 64, 128))
    if x.ndim != 2:
        raise ValueError(f"a weight must be a matrix, got shape {list(x._shape)}.")


def _steps(x: Tensor, scale: Tensor) -> Tensor:
    """`x` in whole multiples of `scale`, with halves rounded away from zero."""
    ratio = x / ops.where(scale == 0, 1.0, scale)
    return ops.trunc(ratio + 0.5 * ops.sign(ratio))


def _spread(scale: Tensor, rows: int, group_size: int) -> Tensor:
    return scale if group_size == -1 else ops.repeat_interleave(scale, group_size, 0)[:rows]


def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """Return the integers, and a scale for each output or each group of inputs to one.

    >>> w = paddle.to_tensor([[1.0, -254.0], [127.0, 6.0]])
    >>> [x.tolist() for x in paddle.nn.quant.weight_quantize(w)]
    [[[1, 127], [-127, 3]], [1.0, 2.0]]
    """
    _check(x, algo, group_size)
    (rows, columns), largest = x._shape, LARGEST[algo]
    wide = ops.cast(detach(x), widened(x.dtype))
    if group_size == -1:
        peak = ops.max(ops.abs(wide), 0)
    else:
        padded = ops.concat([ops.abs(wide), ops.zeros([-rows % group_size, columns], wide.dtype)])
        peak = ops.max(ops.reshape(padded, [-1, group_size, columns]), 1)
    scale = ops.cast(peak / largest, "float32" if algo == "llm.int8" else x.dtype)
    steps = _steps(wide, _spread(ops.cast(scale, wide.dtype), rows, group_size))
    steps = ops.transpose(ops.clip(steps, -largest, largest), [1, 0])
    if largest == 7:
        if columns % 2:
            raise ValueError(f"4 bits need an even number of outputs, got {columns}.")
        steps = steps[1::2] * 16 + steps[::2] % 16
    return ops.clone(ops.cast(steps, "int8")), scale


def weight_dequantize(
    x: Tensor,
    scale: Tensor,
    algo: str = "weight_only_int8",
    out_dtype: DTypeLike = "float16",
    group_size: int = -1,
) -> Tensor:
    """Return the weight of [in, out] that `weight_quantize` has approximated."""
    _check(x, algo, group_size)
    if x.dtype.label != "int8":
        raise ArgumentTypeError(f"a quantised weight must be int8, got {x.dtype.label}.")
    scale = ops.cast(scale, widened(scale.dtype))
    steps = ops.transpose(ops.cast(x, scale.dtype), [1, 0])
    if LARGEST[algo] == 7:
        steps = ops.flatten(ops.stack([(steps + 8) % 16 - 8, ops.floor(steps / 16)], -1), 1)
    rows, columns = steps._shape
    shape = [columns] if group_size == -1 else [-(-rows // group_size), columns]
    if violated(list(scale._shape) != shape):
        raise ValueError(f"the scales must have shape {shape}, got {list(scale._shape)}.")
    return ops.cast(steps * _spread(scale, rows, group_size), out_dtype)


def weight_only_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    weight_dtype: str = "int8",
    arch: int | None = None,
    group_size: int = -1,
) -> Tensor:
    """Return ``x @ weight_dequantize(weight) + bias``. `arch` is a hint."""
    check_choice("weight_dtype", weight_dtype, ("int8", "int4"))
    algo, scale = f"weight_only_{weight_dtype}", _given(weight_scale)
    return linear(x, weight_dequantize(weight, scale, algo, x.dtype, group_size), bias)


def _given(scale: Tensor | None) -> Tensor:
    if scale is None:
        raise ValueError("weight_scale is missing. Pass the scales from weight_quantize.")
    return scale


def llm_int8_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    threshold: float = 6.0,
) -> Tensor:
    """A linear layer that also rounds each row of `x` to 8 bits (Dettmers et al., 2022).

    Features that pass `threshold` in any row keep their precision.
    """
    wide = ops.cast(x, widened(x.dtype))
    exact = ops.any(ops.reshape(ops.abs(wide) > threshold, [-1, x._shape[-1]]), 0)
    rest = ops.where(exact, 0.0, detach(wide))
    scale = ops.max(ops.abs(rest), -1, keepdim=True) / 127
    rounded = wide + (_steps(rest, scale) * scale - rest)  # the gradient passes the rounding
    floats = weight_dequantize(weight, _given(weight_scale), "llm.int8", wide.dtype)
    return ops.cast(
        linear(rounded, floats, None if bias is None else ops.cast(bias, wide.dtype)), x.dtype
    )
