"""Reading parameters, and small formulas that several distributions share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define import DType, Shape, Tensor

Parameter = Tensor | np.ndarray | Sequence[Any] | complex


def as_tensors(*values: Parameter) -> list[Tensor]:
    """Floating tensors. Numbers and lists take the precision of the tensors and arrays given."""
    given = [ops.to_tensor(v) if isinstance(v, np.ndarray) else v for v in values]
    known = [v.dtype for v in given if isinstance(v, Tensor) and v.dtype.is_inexact]
    real = dtypes.default_dtype()
    if known:
        real = max(map(dtypes.real_of, known), key=lambda dtype: dtype.numpy.itemsize)

    def convert(value: Any) -> Tensor:
        if not isinstance(value, Tensor):
            if (array := np.asarray(value)).dtype.kind not in "biufc":
                raise TypeError(f"a parameter must be a tensor or numbers, got {value!r}.")
            value = ops.to_tensor(array)
        dtype = dtypes.complex_of(real) if value.dtype.is_complex else real
        return value if value.dtype is dtype else ops.cast(value, dtype)

    return [convert(value) for value in given]


def parameters(*values: Parameter) -> list[Tensor]:
    """`as_tensors`, broadcast to one shape."""
    tensors = as_tensors(*values)
    shape = broadcast_shapes(*[x._shape for x in tensors])
    return [x if x._shape == shape else ops.expand(x, shape) for x in tensors]


def like(value: Parameter, parameter: Tensor) -> Tensor:
    """`value` in the dtype of `parameter`."""
    if not isinstance(value, Tensor):
        return ops.to_tensor(value, parameter.dtype)
    return value if value.dtype is parameter.dtype else ops.cast(value, parameter.dtype)


def check_positive(owner: str, **values: Parameter) -> None:
    """Refuse numbers that are not above 0. Tensors are not read, so that they can be traced."""
    for name, value in values.items():
        if not isinstance(value, Tensor) and not (np.asarray(value) > 0).all():
            raise ValueError(f"{owner}: {name} must be above 0, got {value}.")


def epsilon(dtype: DType) -> float:
    return {"float64": 2.0**-52, "float16": 2.0**-10, "bfloat16": 2.0**-7}.get(
        dtype.label, 2.0**-23
    )


def inside_unit(x: Tensor) -> Tensor:
    """`x` kept just clear of 0 and 1."""
    return ops.clip(x, epsilon(x.dtype), 1 - epsilon(x.dtype))


def open_unit(shape: Shape, dtype: DType) -> Tensor:
    """Even draws from (0, 1)."""
    return inside_unit(ops.rand(shape, dtype))


def wide(x: Tensor) -> Tensor:
    """For formulas whose terms nearly cancel."""
    return ops.cast(x, dtypes.float64)


def xlogy(x: Tensor, y: Tensor) -> Tensor:
    """``x * log(y)``, and 0 where both are 0."""
    return x * ops.log(ops.where((x == 0) & (y == 0), 1.0, y))


def xlog1py(x: Tensor, y: Tensor) -> Tensor:
    """``x * log(1 + y)``, and 0 where both `x` and ``1 + y`` are 0."""
    return x * ops.log1p(ops.where((x == 0) & (y == -1), 0.0, y))


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    return ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b)


def sum_last(x: Tensor, count: int) -> Tensor:
    """Sum over the last `count` axes."""
    return ops.sum(x, list(range(-count, 0))) if count > 0 else x
