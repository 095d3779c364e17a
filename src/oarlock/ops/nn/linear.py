"""The maps of fully connected layers."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Spec, Tensor, composite, native, public, saves
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.reductions import sum_to
from oarlock.ops.shape.concat import promoted


@composite()
def linear_op(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return matmul_op(x, weight) + bias


@linear_op.gradient
@saves("x", "weight")
def _(grad: Tensor, out: Spec, x: Tensor, weight: Tensor, bias: Spec) -> Any:
    return *matmul_op.vjp(grad, out, x, weight), lambda: sum_to(grad, bias.shape)


@public()
def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x @ weight + bias``. The weight has shape [inputs, outputs]."""
    if bias is None:
        return ops.matmul(x, weight)
    if x.ndim < 2 or weight.ndim != 2 or bias.ndim != 1:
        return ops.matmul(x, weight) + bias
    return linear_op(*promoted(x, weight, bias))


@public()
def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return ``x1[b] @ weight[k] @ x2[b] + bias[0, k]`` for each sample b and output k."""
    if (x1.ndim, x2.ndim, weight.ndim) != (2, 2, 3) or shapes_differ(
        (*x1._shape, x2._shape[1]), (x2._shape[0], *weight._shape[1:])
    ):
        shapes = ", ".join(str(list(x._shape)) for x in (x1, x2, weight))
        raise ValueError(f"expected shapes [batch, m], [batch, n] and [out, m, n], got {shapes}.")
    result = ops.einsum("bm,kmn,bn->bk", x1, weight, x2)
    return result if bias is None else result + bias


# Paddle's op types.


@native(legacy="bilinear_tensor_product")
def bilinear_native(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return bilinear(x, y, weight, bias)
