"""Determinants."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import module_of
from oarlock.core.dtypes import real_of
from oarlock.ops.define import Array, Spec, Tensor, native, public, saves, unary
from oarlock.ops.linalg.common import PerMatrix, adjoint, per_matrix, square_size, transposed
from oarlock.ops.linalg.solving import inverse_op
from oarlock.ops.tensor.casts import floating


class Determinant(PerMatrix):
    widens = True

    def infer(self, x: Spec) -> Spec:
        square_size(x)
        return Spec(x.shape[:-2], x.dtype)

    def kernel(self, x: Array) -> Array:
        return np.linalg.det(x)

    @saves("x")
    def vjp(self, grad: Tensor, out: Spec, x: Tensor) -> Tensor:
        return per_matrix(grad) * ops.conj(cofactors_op(x))


class Cofactors(PerMatrix):
    """The derivative of the determinant, which a singular matrix has too."""

    widens = True

    def infer(self, x: Spec) -> Spec:
        return x

    def kernel(self, x: Array) -> Array:
        xp = module_of(x)
        det = np.linalg.det(x)
        singular = det == 0
        regular = np.where(singular[..., None, None], xp.eye(x.shape[-1]), x)
        result = det[..., None, None] * np.linalg.inv(regular).mT
        if (singular := singular & np.isfinite(x).all((-2, -1))).any():
            u, s, vh = np.linalg.svd(x[singular])
            others = np.where(xp.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
            others = others * (np.linalg.det(u) * np.linalg.det(vh))[..., None]
            result[singular] = (u.conj() * others[..., None, :]) @ vh.conj()
        return result

    def vjp(self, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
        cofactors, inverse = ops.conj(out), adjoint(inverse_op(x))
        scale = ops.sum(grad * cofactors, (-2, -1), keepdim=True)
        return scale * inverse - cofactors @ transposed(grad) @ inverse


class LogDeterminant(PerMatrix):
    widens = True

    def infer(self, x: Spec) -> tuple[Spec, Spec]:
        square_size(x)
        return Spec(x.shape[:-2], x.dtype), Spec(x.shape[:-2], real_of(x.dtype))

    def kernel(self, x: Array) -> Any:
        return tuple(np.linalg.slogdet(x))

    def vjp(self, grad: Any, out: Any, x: Tensor) -> Tensor:
        to_sign, scale = grad
        scale = ops.zeros_like(out[1]) if scale is None else scale
        if x.dtype.is_complex and to_sign is not None:
            scale = scale + 1j * ops.imag(to_sign * ops.conj(out[0]))
        return per_matrix(scale) * adjoint(inverse_op(x))


determinant_op, cofactors_op, log_determinant_op = Determinant(), Cofactors(), LogDeterminant()


@public()
def det(x: Tensor, name: str | None = None) -> Tensor:
    """Return the determinant of each square matrix."""
    return determinant_op(floating(x))


@public(method=True)
def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """Return each determinant's sign and the logarithm of its size, stacked on a first axis."""
    sign, size = log_determinant_op(floating(x))
    return ops.stack([sign, ops.cast(size, sign.dtype)])


# Paddle's op types.


det_native = unary(
    "det", det, legacy="determinant", slots={"x": "Input"}, stands_for=determinant_op
)
slogdet_native = unary("slogdet", slogdet, legacy="slogdeterminant", slots={"x": "Input"})


@native(slots={"x": "x"}, results=("sign", "logdet"), stands_for=log_determinant_op)
def slogdet_v2_native(x: Tensor) -> tuple[Tensor, Tensor]:
    return log_determinant_op(floating(x))
