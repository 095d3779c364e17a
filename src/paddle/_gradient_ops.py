"""The gradient ops of `_C_ops` that libraries call in a `PyLayer`'s backward."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.tensor.gradients import detach

__all__ = ["matmul_grad", "moe_combine_grad", "swiglu_grad"]


def _pulled_back(function: Callable[..., Tensor], out_grad: Tensor, *inputs: Any) -> Any:
    """The gradient of each input. One that is None stays so."""
    leaves = {at: detach(x) for at, x in enumerate(inputs) if x is not None}
    for leaf in leaves.values():
        leaf.stop_gradient = False
    with ops.set_grad_enabled(True):
        out = function(*map(leaves.get, range(len(inputs))))
        found = dict(zip(leaves, paddle.grad(out, [*leaves.values()], out_grad)))
    return tuple(map(found.get, range(len(inputs))))


def matmul_grad(
    x: Tensor, y: Tensor, out_grad: Tensor, transpose_x: bool = False, transpose_y: bool = False
) -> tuple[Tensor, Tensor]:
    """The gradients of `x` and `y`."""
    return _pulled_back(lambda x, y: ops.matmul(x, y, transpose_x, transpose_y), out_grad, x, y)


def swiglu_grad(x: Tensor, y: Tensor | None, out_grad: Tensor) -> tuple[Tensor, Tensor | None]:
    """The gradients of `x` and `y`."""
    return _pulled_back(paddle.nn.functional.swiglu, out_grad, x, y)


def moe_combine_grad(
    x: Tensor, combine_weights: Tensor, scatter_index: Tensor, y_grad: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradient of `x`, and [tokens, k, features] whose sum over features is the weights'."""
    index, y_grad = ops.ravel(scatter_index), ops.unsqueeze(y_grad, 1)
    rows = ops.reshape(ops.gather(x, index), [*combine_weights._shape, x._shape[1]])
    parts = ops.cast(y_grad * ops.unsqueeze(combine_weights, 2), x.dtype)
    x_grad = ops.index_add(ops.zeros_like(x), index, 0, ops.reshape(parts, [-1, x._shape[1]]))
    return x_grad, rows * y_grad
