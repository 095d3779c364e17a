"""Dividing by norms: of vectors, of neighbouring channels, and of a weight matrix."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import Tensor, native, public
from oarlock.ops.define.checks import check_floats
from oarlock.ops.linalg.norms import vector_norm
from oarlock.ops.nn.normalization import channel_axis
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.nn.windows import layout_of
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import along


@public(aliases={"eps": "epsilon"})
def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Divide by the `p`-norm along `axis`, or by `epsilon` where that is larger.

    The result has the shape of `x`.

    Args:
        p: The power of the norm.
        epsilon: The least divisor.

    >>> print(paddle.nn.functional.normalize(paddle.to_tensor([[3.0, 4.0]])).numpy().round(2))
    [[0.6 0.8]]
    """
    wide = ops.cast(x, dtypes.widened(x.dtype))
    result = wide / ops.clip(vector_norm(wide, p, axis, keepdim=True), epsilon)
    return ops.cast(result, dtypes.inexact(x.dtype))


def _response(x: Tensor, size: int, alpha: float, k: float, data_format: str) -> Tensor:
    """`k` plus `alpha` times the sum of the squares of `size` neighbouring channels."""
    axis = channel_axis(x, data_format, 3)
    if size < 1:
        raise ValueError(f"size must be at least 1, got {size}.")
    check_floats(x)
    wide = ops.cast(x, dtypes.widened(x.dtype))
    pairs = [(size // 2, (size - 1) // 2) if at == axis else (0, 0) for at in range(x.ndim)]
    squares = pad_constant(wide * wide, pairs)
    first, *rest = (along(squares, axis, (at, x._shape[axis], 1)) for at in range(size))
    return k + alpha * sum(rest, first)


@public()
def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 0.0001,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Divide by ``(k + alpha * m) ** beta``, where m is the mean square of `size` channels."""
    base = _response(x, size, alpha / max(size, 1), k, data_format)
    return ops.cast(x * base**-beta, x.dtype)


def divide_by_spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, dim: int, steps: int, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`weight` over its largest singular value, and the singular vectors after power iteration."""
    rows = ops.moveaxis(weight, dim, 0)
    matrix = with_shape(rows, (rows._shape[0], math.prod(rows._shape[1:])))
    with ops.no_grad():
        u, v = ops.clone(u), ops.clone(v)
        for _ in range(steps):
            v = normalize(u @ matrix, 2, 0, epsilon)
            u = normalize(matrix @ v, 2, 0, epsilon)
    return weight / (u @ (matrix @ v)), u, v


# Paddle's op types.


@native(results=("Out", "Norm"), functions=())
def norm_native(
    x: Tensor, axis: int, epsilon: float = 1e-10, is_test: bool = False
) -> tuple[Tensor, Tensor]:
    length = ops.sqrt(ops.sum(x * x, axis, keepdim=True) + epsilon)
    return x / length, length


@native(results=("Out", "MidOut"))
def lrn_native(
    x: Tensor,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 0.0001,
    beta: float = 0.75,
    data_format: str = "NCHW",
) -> tuple[Tensor, Tensor]:
    base = _response(x, n, alpha, k, layout_of(x, data_format))
    return ops.cast(x * base**-beta, x.dtype), ops.cast(base, x.dtype)


@native()
def spectral_norm_native(
    weight: Tensor, u: Tensor, v: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Tensor:
    return divide_by_spectral_norm(weight, ops.ravel(u), ops.ravel(v), dim, power_iters, eps)[0]
