"""The maps of fully connected layers."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Spec, Tensor, check_choice, composite, native, public, saves
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.reductions import sum_to
from oarlock.ops.nn.activation import gelu, relu
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import corner
from oarlock.ops.shape.transpose import swap_axes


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
    """Return ``x @ weight + bias``. The weight has shape [inputs, outputs].

    [..., inputs] gives [..., outputs].

    >>> paddle.nn.functional.linear(paddle.rand([5, 4]), paddle.rand([4, 2])).shape
    paddle.Size([5, 2])
    """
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


@native(
    slots={"input": "input", "weight": "weight", "bias": "bias"},
    results="out",
    saved=False,
    amp="narrow",
    functions="linear",
)
def linear_v2_native(
    input: Tensor, weight: Tensor, bias: Tensor, transpose_weight: bool = False
) -> Tensor:
    return linear(input, swap_axes(weight, -2, -1) if transpose_weight else weight, bias)


@native(saved=False, functions=())
def fc_native(
    input: Tensor,
    w: Tensor,
    bias: Tensor | None,
    in_num_col_dims: int = 1,
    activation_type: str = "",
    padding_weights: bool = False,
) -> Tensor:
    """The axes from `in_num_col_dims` on are the features. Padding is four rows and columns."""
    check_choice("activation_type", activation_type, ("", "relu"))
    w = corner(w, [n - 4 for n in w._shape]) if padding_weights else w
    outer, features = input._shape[:in_num_col_dims], input._shape[in_num_col_dims:]
    rows = with_shape(input, (*outer, math.prod(features)))
    result = linear(rows, w, None if bias is None else ops.ravel(bias))
    return relu(result) if activation_type else result


@native(results=("Out", "ReserveSpace"), saved=False, functions=())
def fused_gemm_epilogue_native(
    x: Tensor,
    y: Tensor,
    bias: Tensor,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str = "none",
) -> tuple[Tensor, Tensor | None]:
    """Its GELU is cuBLAS's, the approximation by tanh."""
    check_choice("activation", activation, ("none", "relu", "gelu"))
    x, y = (swap_axes(m, -2, -1) if turned else m for m, turned in ((x, trans_x), (y, trans_y)))
    result = linear(x, y, bias)
    if activation != "none":
        result = relu(result) if activation == "relu" else gelu(result, approximate=True)
    return result, None
