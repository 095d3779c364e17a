"""The affine map of a fully connected layer."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ops.define import Spec, Tensor, composite, public
from oarlock.ops.joining import promoted
from oarlock.ops.products import matmul_op
from oarlock.ops.reductions import sum_to


@composite()
def linear_op(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return matmul_op(x, weight) + bias


@linear_op.gradient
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
