"""Rules for the ops that draw random numbers."""

from __future__ import annotations

from typing import Any

from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.writer import pir, rule
from oarlock.ir.sizes import Shape
from oarlock.ops.random.generator import sample_op, uniform_op
from oarlock.ops.random.sampling import gaussian_native, uniform_native


@rule(uniform_op)
def _uniform(out: Spec, *key: Tensor, shape: Shape, dtype: DType) -> Tensor:
    return pir(uniform_native, shape=shape, dtype=dtype, min=0.0, max=1.0, results=[out])


@rule(sample_op)
def _sample(out: Spec, *parameters: Tensor, method: str, shape: Shape, dtype: DType) -> Any:
    if method != "standard_normal":
        return NotImplemented
    return pir(gaussian_native, shape=shape, mean=0.0, std=1.0, dtype=dtype, results=[out])
