"""Random numbers. Each element is a hash of the key and its position, as on the CPU."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import cupy

from oarlock.codegen.functions import from_c_library
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import I64, U64, Value, builtin, pointer
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, widened
from oarlock.core.spec import Spec
from oarlock.cuda.device import tuned
from oarlock.cuda.launch import kernel
from oarlock.ops.random.discrete import permutation_op
from oarlock.ops.random.generator import GOLDEN, PRECISION, mix, sample_op, uniform_op


@functools.cache
def _compiled(dtype: DType, normal: bool) -> Callable[..., None]:
    wide = widened(dtype)
    precision = PRECISION[(wide if normal else dtype).label]

    def body(thread: Value, key: Value, result: Value) -> None:
        def unit(position: Value) -> Value:
            bits = mix(mix(key[0].view(U64)) + position.view(U64) * GOLDEN)
            return (bits >> (64 - precision)).to(type_of(wide)) * 2.0**-precision

        if not normal:
            result[thread] = unit(thread)
            return
        radius = builtin("sqrt", from_c_library("log", 1.0 - unit(thread * 2)) * -2.0)  # Box-Muller
        result[thread] = radius * from_c_library("cos", unit(thread * 2 + 1) * (2 * math.pi))

    return kernel("draw", [pointer(I64), pointer(type_of(dtype))], body)


def _draw(shape: tuple[int, ...], dtype: DType, normal: bool, key: Any) -> Any:
    result = cupy.empty(shape, dtype.numpy)
    _compiled(dtype, normal)(result.size, key, result)
    return result


@tuned(uniform_op)
def uniform(key: Spec, *, shape: tuple[int, ...], dtype: DType) -> Kernel:
    return functools.partial(_draw, shape, dtype, False)


@tuned(sample_op)
def sample(key: Spec, *parameters: Spec, method: str, shape: Any, dtype: DType) -> Kernel | None:
    is_normal = method == "standard_normal" and dtype.label in PRECISION
    return functools.partial(_draw, shape, dtype, True) if is_normal else None


@tuned(permutation_op)
def permutation(key: Spec, *, size: int, dtype: DType) -> Kernel:
    return lambda key: _draw((size,), dtypes.float64, False, key).argsort().astype(dtype.numpy)
