"""Quantising a weight of [in, out] symmetrically, and multiplying by the result.

The result is int8 of [out, in]. With 4 bits it is [out / 2, in], and a byte holds an even output in
its low half and the next in its high half. Paddle shuffles its weight-only results for one GPU's
kernels, so those do not carry over: quantise the floats again.
"""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.core.derived import derived, mark_weight
from oarlock.core.dtypes import widened
from oarlock.ops.define import DTypeLike, Tensor
from oarlock.ops.nn.linear import linear
from oarlock.ops.quantization.levels import check_scale
from oarlock.ops.quantization.weights import (
    BITS,
    dequantize_weight,
    quantize_weight,
    steps_of,
    weight_only_algo,
    weight_only_linear_op,
)
from oarlock.ops.tensor.gradients import detach


def _get_arch_info() -> int:
    """Always 0: the layout of quantised weights does not depend on the GPU."""
    return 0


def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """Return the integers, and a scale for each output or each group of inputs to one.

    >>> w = paddle.to_tensor([[1.0, -254.0], [127.0, 6.0]])
    >>> [x.tolist() for x in paddle.nn.quant.weight_quantize(w)]
    [[[1, 127], [-127, 3]], [1.0, 2.0]]
    """
    return quantize_weight(x, algo, group_size)


def weight_dequantize(
    x: Tensor,
    scale: Tensor,
    algo: str = "weight_only_int8",
    out_dtype: DTypeLike = "float16",
    group_size: int = -1,
) -> Tensor:
    """Return the weight of [in, out] that `weight_quantize` has approximated."""
    return dequantize_weight(x, scale, algo, out_dtype, group_size)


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
    algo, scale = weight_only_algo(weight_dtype), _given(weight_scale)
    if not x.dtype.is_floating_point:
        raise TypeError(f"weight_only_linear: x must hold floats, got {x.dtype.label}.")
    operands = x, weight, scale, *([] if bias is None else [bias])
    return weight_only_linear_op(*operands, bits=BITS[algo], group_size=group_size)


def _given(scale: Tensor | None) -> Tensor:
    if scale is None:
        raise ValueError("weight_scale is missing. Pass the scales from weight_quantize.")
    if not scale._pending and type(array := scale._data) is np.ndarray:
        mark_weight(scale)  # so that this looks once
        derived(array, _given, lambda: check_scale(scale, may_be_zero=True))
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
    rounded = wide + (steps_of(rest, scale) * scale - rest)  # the gradient passes the rounding
    floats = weight_dequantize(weight, _given(weight_scale), "llm.int8", wide.dtype)
    return ops.cast(
        linear(rounded, floats, None if bias is None else ops.cast(bias, wide.dtype)), x.dtype
    )
