"""Making complex numbers and taking them apart."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ops.define import (
    FLOAT,
    ArgumentTypeError,
    Array,
    Rule,
    Spec,
    Tensor,
    ViewOp,
    elementwise,
    native,
    public,
    saves,
    scalar,
    unary,
    violated,
)
from oarlock.ops.tensor.casts import imag_op, real_op


def join_parts(real: Array, imag: Array) -> Array:
    """Not ``real + 1j * imag``, which makes NaN of an infinite imaginary part."""
    shape = np.broadcast_shapes(real.shape, imag.shape)
    result = module_of(real).empty(shape, np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


PARTS = Rule("f", to_float=True, result=dtypes.complex_of)
complex_op = scalar(
    "complex",
    PARTS,
    join_parts,
    lambda grad, out, real, imag: (real_op(grad), imag_op(grad)),
    holomorphic=False,
)


@public()
def complex(
    real: Tensor, imag: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Make complex numbers from their parts, which broadcast."""
    return complex_op(real, imag)


@elementwise(PARTS, holomorphic=False)
def polar_op(length: Tensor, angle: Tensor) -> Tensor:
    return complex_op(length * ops.cos(angle), length * ops.sin(angle))


@public(method=True)
def polar(
    abs: Tensor, angle: Tensor, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Make complex numbers from their magnitudes and angles."""
    return polar_op(abs, angle)


@elementwise(FLOAT, holomorphic=False)
def angle_op(x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return ops.atan2(ops.imag(x), ops.real(x))
    return ops.where(x != x, x, ops.cast(x < 0, x.dtype) * math.pi)


@public(method=True)
def angle(x: Tensor, name: str | None = None) -> Tensor:
    """Return the angle in the complex plane: pi for a negative real number."""
    return angle_op(x)


class AsComplex(ViewOp):
    may_copy = True

    def infer(self, x: Spec) -> Spec:
        if x.dtype not in (dtypes.float32, dtypes.float64):
            raise ArgumentTypeError(
                f"expected float32 or float64, got {x.dtype.label}. Convert it with astype."
            )
        if not x.ndim or violated(x.shape[-1] != 2):
            raise ValueError(f"the last axis must hold the two parts, got shape {list(x.shape)}.")
        return Spec(x.shape[:-1], dtypes.complex_of(x.dtype))

    def kernel(self, x: Array, *, copy: bool | None = None) -> Array:
        if x.strides[-1] != x.itemsize:
            if copy is False:
                raise ValueError("the two parts are not next to each other in memory.")
            x = x.copy()
        return x.view(np.result_type(x.dtype, np.complex64))[..., 0]

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec) -> Tensor:
        return as_real_op(grad)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return as_real_op(value)


class AsReal(ViewOp):
    def infer(self, x: Spec) -> Spec:
        if not x.dtype.is_complex:
            raise ArgumentTypeError(f"expected complex numbers, got {x.dtype.label}.")
        return Spec((*x.shape, 2), dtypes.real_of(x.dtype))

    def kernel(self, x: Array) -> Array:
        return x[..., None].view(x.real.dtype)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec) -> Tensor:
        return as_complex_op(grad)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return as_complex_op(value)


as_complex_op, as_real_op = AsComplex(), AsReal()


@public(method=True)
def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """View a last axis of size 2 as the real and imaginary parts of complex numbers."""
    return as_complex_op(x)


@public(method=True)
def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """View complex numbers as real ones, with the two parts along a new last axis."""
    return as_real_op(x)


@public(method=True)
def view_as_complex(input: Tensor) -> Tensor:
    """`as_complex` with PyTorch's signature."""
    return as_complex_op(input)


@public(method=True)
def view_as_real(input: Tensor) -> Tensor:
    """`as_real` with PyTorch's signature."""
    return as_real_op(input)


# Paddle's op types.


angle_native = unary("angle", angle)
as_real_native = unary("as_real", as_real, stands_for=as_real_op)
as_complex_native = unary("as_complex", as_complex, stands_for=as_complex_op)


@native(slots={"real": "X", "imag": "Y"}, stands_for=complex_op)
def complex_native(real: Tensor, imag: Tensor) -> Tensor:
    return complex(real, imag)
