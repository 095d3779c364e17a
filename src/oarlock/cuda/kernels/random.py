"""Random numbers. Each element is a hash of the key and its position, as on the CPU."""

from __future__ import annotations

import functools
import math
from typing import Any

import cupy
import numpy as np

from oarlock.codegen.functions import from_c_library
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import U64, Value, builtin
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, widened
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import per_thread
from oarlock.cuda.device import tuned
from oarlock.ops.random.discrete import permutation_op
from oarlock.ops.random.generator import GOLDEN, PRECISION, mix, sample_op, uniform_op


def key_argument(key: Any) -> Any:
    """A graph counts its keys on the host, and those travel as numbers."""
    return int(key) if type(key) is np.ndarray else key


def reading_host_keys(kernel: Kernel) -> Kernel:
    """Mark a kernel that passes its key through `key_argument`."""
    vars(kernel)["reads_host_keys"] = True
    return kernel


def unit(key: Value, position: Value, dtype: DType) -> Value:
    """In a kernel: that position's number from 0 to below 1, with the bits of `dtype`."""
    key, precision = key[0] if key.type.kind == "p" else key, PRECISION[dtype.label]
    bits = mix(mix(key.view(U64)) + position.view(U64) * GOLDEN)
    return (bits >> (64 - precision)).to(type_of(widened(dtype))) * 2.0**-precision


@per_thread
def draw(thread: Value, key: Value, result: Value, *, dtype: DType, normal: bool) -> None:
    if not normal:
        result[thread] = unit(key, thread, dtype)
        return
    first, second = (unit(key, thread * 2 + n, widened(dtype)) for n in range(2))
    radius = builtin("sqrt", from_c_library("log", 1.0 - first) * -2.0)  # Box-Muller
    result[thread] = radius * from_c_library("cos", second * (2 * math.pi))


def _draw(shape: tuple[int, ...], dtype: DType, normal: bool, key: Any) -> Any:
    result = cupy.empty(shape, dtype.numpy)
    draw(result.size, key_argument(key), result, dtype=dtype, normal=normal)
    return result


@tuned(uniform_op)
def uniform(key: Spec, *, shape: tuple[int, ...], dtype: DType) -> Kernel:
    return reading_host_keys(functools.partial(_draw, shape, dtype, False))


@tuned(sample_op)
def sample(key: Spec, *parameters: Spec, method: str, shape: Any, dtype: DType) -> Kernel | None:
    is_normal = method == "standard_normal" and dtype.label in PRECISION
    return functools.partial(_draw, shape, dtype, True) if is_normal else None


@tuned(permutation_op)
def permutation(key: Spec, *, size: int, dtype: DType) -> Kernel:
    return lambda key: _draw((size,), dtypes.float64, False, key).argsort().astype(dtype.numpy)
