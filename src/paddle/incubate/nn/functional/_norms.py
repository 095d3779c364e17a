"""Norms, with the biases, residuals and dropout around them."""

from __future__ import annotations

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.nn.dropout import dropout
from oarlock.ops.nn.fused_natives import (
    fused_bias_residual_layernorm_native,
    fused_rms_norm_quant_native,
)
from oarlock.ops.nn.normalization import rms_norm
from oarlock.ops.nn.normalization_natives import normalize_from


def normalized(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float, center: bool = True
) -> Tensor:
    """The layer norm of the last axis, or if not to `center` it, the RMS norm."""
    return ops.cast(normalize_from(x, scale, bias, epsilon, -1, center)[0], x.dtype)


def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the RMS norm of the last axis in the dtype of `scale`, and each row's factor."""
    result, factor = rms_norm(x, scale._shape, scale, epsilon)
    return ops.cast(result, scale.dtype), factor


def fast_rms_norm(x: Tensor, scale: Tensor, epsilon: float = 1e-05) -> tuple[Tensor, Tensor]:
    """Return the RMS norm of the last axis, and each row's factor."""
    return fused_rms_norm_ext(x, scale, epsilon)


def fast_ln(
    x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-05
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the layer norm of the last axis, and each row's mean and inverse deviation."""
    result, mean, variance = normalize_from(x, scale, bias, epsilon, -1, True)
    return ops.cast(result, scale.dtype), mean, ops.rsqrt(variance + epsilon)


def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, ...]:
    """Return the RMS norm of ``x + bias + residual`` from `begin_norm_axis` on, and that sum.

    A positive `quant_scale` gives int8.

    >>> x, weight = paddle.to_tensor([[3.0, -3.0]]), paddle.to_tensor([1.0, 2.0])
    >>> paddle.incubate.nn.functional.fused_rms_norm(x, weight, None, 0.0)[0].tolist()
    [[1.0, -2.0]]
    """
    rounding = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    axis = _first_axis(x, norm_weight, begin_norm_axis)
    return fused_rms_norm_quant_native(
        x, bias, residual, norm_weight, norm_bias, epsilon, axis, *rounding
    )[:2]


def _first_axis(x: Tensor, weight: Tensor | None, axis: int) -> int:
    """Libraries leave the axis at 1 for [batch, length, size], with a weight of [size]."""
    fits_last = weight is not None and x.ndim > 2 and weight._shape == x._shape[-1:]
    return x.ndim - 1 if fits_last else axis


def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, ...]:
    """Return the layer norm of ``x + bias + residual_alpha * residual``, that sum, and each row's
    mean and inverse deviation. Without `norm_weight` and `norm_bias`, the first is the sum too.
    """
    rounding = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    axis = _first_axis(x, norm_weight, begin_norm_axis)
    return fused_bias_residual_layernorm_native(
        x, bias, residual, norm_weight, norm_bias, epsilon, residual_alpha, axis, *rounding
    )


def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Return ``dropout(x) + y``."""
    return dropout(x, p, training=training, mode=mode) + y


def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Return ``layer_norm(residual + dropout(x + bias))``."""
    biased = x if bias is None else x + bias
    total = fused_dropout_add(biased, residual, dropout_rate, training, mode)
    return normalized(total, ln_scale, ln_bias, ln_epsilon)
