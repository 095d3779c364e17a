"""Changing dtype, copying, and the parts of complex numbers."""

from __future__ import annotations

import numpy as np

from oarlock.core import dtypes
from oarlock.ops.define import (
    SAME,
    DTypeAttribute,
    DTypeLike,
    Rule,
    Tensor,
    as_dtype,
    method,
    native,
    public,
    scalar,
    unary,
)
from oarlock.ops.define.elementwise import Elementwise, cast_op
from oarlock.ops.define.lazy_copies import distinct
from oarlock.ops.define.views import copy_op

PART = Rule(result=dtypes.real_of)
conj_op: Elementwise = scalar(
    "conj", SAME, np.conj, lambda grad, out, x: conj_op(grad), holomorphic=False
)
real_op = scalar("real", PART, np.real, lambda grad, out, x: grad, holomorphic=False)
imag_op = scalar("imag", PART, np.imag, lambda grad, out, x: grad * 1j, holomorphic=False)


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Convert to `dtype`. If `x` has it already, `x` itself is returned."""
    dtype = as_dtype(dtype)
    return x if x.dtype is dtype else cast_op(x, dtype=dtype)


def floating(x: Tensor) -> Tensor:
    """`x`, with integers and bool as float32."""
    return cast(x, dtypes.inexact(x.dtype))


@method
def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    """Convert to `dtype`. If this tensor has it already, it is returned itself."""
    return cast(self, dtype)


@public(method=True)
def clone(x: Tensor, name: str | None = None, *, memory_format: object = None) -> Tensor:
    """Return a copy through which gradients flow. `memory_format` is a hint."""
    return copy_op(x)


def conj(x: Tensor) -> Tensor:
    """Return the complex conjugate. A real tensor is returned itself."""
    return conj_op(x) if x.dtype.is_complex else x


@public(method=True)
def real(x: Tensor, name: str | None = None) -> Tensor:
    """Return the real part."""
    return real_op(x) if x.dtype.is_complex else x


@public(method=True)
def imag(x: Tensor, name: str | None = None) -> Tensor:
    """Return the imaginary part, which is zero for a real tensor."""
    return imag_op(x)


# Paddle's op types.


conj_native = unary("conj", lambda x: distinct(conj(x), x), stands_for=conj_op)
real_native = unary("real", real)
imag_native = unary("imag", imag)


@native(
    legacy=("cast", "transfer_dtype"), slots={"dtype": "out_dtype"}, inplace=True, hints="in_dtype"
)
def cast_native(x: Tensor, dtype: DTypeAttribute) -> Tensor:
    return distinct(cast(x, dtype), x)
