"""Running a float32 kernel on 16-bit floats: operands are widened, and results rounded once.

That suits ops which use each element many times. A product's weight is not widened whole: see
`gemm/thin.py` and `gemm/tiles.py`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, dtype_of
from oarlock.core.spec import ArraySpec, Spec
from oarlock.core.tensor import Array
from oarlock.cpu import loops
from oarlock.ops.define.elementwise import cast_op


def _same(x: Array) -> Array:
    return x


def _wide(dtype: DType) -> DType:
    return dtypes.float32 if dtype.is_half else dtype


@functools.cache
def converter(old: DType, new: DType) -> Kernel:
    if old is new:
        return _same
    return loops.compiled(cast_op.variant([Spec((1,), old)], {"dtype": new}).expression)


def as_float32(x: Array) -> Array:
    return converter(dtype_of(x.dtype), dtypes.float32)(x)


def in_float32(
    select: Callable[..., Kernel | None],
    specs: Sequence[Any],
    result: Any,
    kept: Container[int] = (),
) -> Kernel | None:
    """The kernel that `select` gives for widened specs. It takes those `kept` as they are."""
    wide = [x if at in kept else ArraySpec(x.shape, _wide(x.dtype)) for at, x in enumerate(specs)]
    if (kernel := select(*wide)) is None:
        return None
    before = [converter(x.dtype, y.dtype) for x, y in zip(specs, wide)]
    results = result if type(result) is tuple else [result]
    after = [converter(_wide(y.dtype), y.dtype) for y in results]

    def run(*arrays: Array) -> Any:
        found = kernel(*[convert(x) for convert, x in zip(before, arrays)])
        if type(result) is tuple:
            return tuple(convert(y) for convert, y in zip(after, found))
        return after[0](found)

    return run
