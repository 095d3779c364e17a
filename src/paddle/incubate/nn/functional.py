"""Functions that Paddle fuses on a GPU, written with ordinary ops."""

from __future__ import annotations

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.nn.activation import swiglu
from oarlock.ops.nn.dropout import dropout
from oarlock.ops.nn.linear import linear
from oarlock.ops.nn.normalization import rms_norm
from oarlock.ops.nn.position_encoding import fused_rotary_position_embedding

__all__ = [
    "fused_dropout_add",
    "fused_linear",
    "fused_matmul_bias",
    "fused_rms_norm_ext",
    "fused_rotary_position_embedding",
    "swiglu",
]


def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the RMS norm of the last axis in the dtype of `scale`, and each row's factor."""
    result, factor = rms_norm(x, scale._shape, scale, epsilon)
    return ops.cast(result, scale.dtype), factor


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``matmul(x, y) + bias``."""
    if y.ndim == 2 and not (transpose_x or transpose_y):
        return linear(x, y, bias)
    product = ops.matmul(x, y, transpose_x, transpose_y)
    return product if bias is None else product + bias


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``x @ weight + bias``."""
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)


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
