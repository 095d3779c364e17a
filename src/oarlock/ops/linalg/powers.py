"""Powers, exponentials and chains of matrices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock import ops
from oarlock.ops.define import (
    Array,
    Primitive,
    Spec,
    Tensor,
    as_int,
    as_tensors,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.linalg.common import adjoint, block, square_size
from oarlock.ops.linalg.einsum import contract
from oarlock.ops.linalg.solving import inverse
from oarlock.ops.shape.concat import promoted
from oarlock.ops.tensor.casts import floating


class MatrixExp(Primitive):
    widens = True

    def infer(self, x: Spec) -> Spec:
        square_size(x)
        return x

    def kernel(self, x: Array) -> Array:
        from scipy.linalg import expm

        finite = np.isfinite(x).all((-2, -1), keepdims=True)
        return np.where(finite, expm(np.where(finite, x, 0)), np.nan) if x.size else x

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor) -> Tensor:
        a, n = adjoint(x), x._shape[-1]
        rows = ops.concat([a, grad], -1), ops.concat([ops.zeros_like(a), a], -1)
        return block(matrix_exp_op(ops.concat(rows, -2)), 0, n, n, n)


matrix_exp_op = MatrixExp()


@public()
def matrix_exp(x: Tensor, name: str | None = None) -> Tensor:
    """Return the exponential of each square matrix. One that is not finite gives NaN."""
    return matrix_exp_op(floating(x)) if x.ndim else ops.exp(x)


@public(method=True)
def matrix_power(x: Tensor, n: IntLike, name: str | None = None) -> Tensor:
    """Multiply `n` copies of a square matrix, or of its inverse if `n` is negative."""
    size, n = square_size(x), as_int(n, "n")
    if n == 0:  # still a function of x, whose gradient is zero
        return ops.where(ops.zeros([], "bool"), x, ops.eye(size, dtype=x.dtype))
    result = base = inverse(x) if n < 0 else x
    for bit in bin(abs(n))[3:]:
        result = result @ result @ base if bit == "1" else result @ result
    return ops.clone(x) if n == 1 else result


@public(method=True)
def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Multiply a chain of matrices in a cheap order. The first and the last may be vectors."""
    xs = as_tensors(x)
    shapes, last = [list(t._shape) for t in xs], len(xs) - 1
    if not last or any(t.ndim != 2 and (t.ndim != 1 or 0 < at < last) for at, t in enumerate(xs)):
        raise ValueError(f"expected two or more matrices, or vectors at the ends, got {shapes}.")
    if any(violated(a[-1] != b[0]) for a, b in zip(shapes, shapes[1:])):  # noqa: RUF007
        raise ValueError(f"each matrix needs as many columns as the next has rows, got {shapes}.")
    labels = [[at, at + 1] for at in range(len(xs))]
    labels[0], labels[-1] = labels[0][2 - xs[0].ndim :], labels[-1][: xs[-1].ndim]
    return contract(promoted(*xs), labels, labels[0][:-1] + labels[-1][1:])


# Paddle's op types.


@native()
def multi_dot_native(x: list[Tensor]) -> Tensor:
    return multi_dot(x)


@native()
def matrix_power_native(x: Tensor, n: int) -> Tensor:
    return matrix_power(x, n)
