"""The kernel that an op gets on the GPU: a tuned one, its reference on CuPy, or the host's."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import cupy as xp
import cupyx
import numpy as np

from oarlock.codegen import scalars
from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.dispatch import Attrs
from oarlock.core.dtypes import bfloat16, dtype_of
from oarlock.core.errors import DeviceError
from oarlock.core.places import CPU, move
from oarlock.core.spec import Spec
from oarlock.core.state import scoped
from oarlock.cuda import memory
from oarlock.cuda.kernels import SELECTORS, loops
from oarlock.ir.expression import Expression, update_with
from oarlock.ops.define.composite import Composite
from oarlock.ops.define.primitive import Primitive

# These copy their operands to the host, and their results back. `docs/cuda.md` says why.
THROUGH_HOST = frozenset(
    "nms matrix_nms multiclass_nms generate_proposals roi_align roi_align_grad roi_pool_indices "
    "sample multinomial py_func all_reduce all_gather".split()
)
CHECKED_BY_CUSOLVER = ("cholesky", "inverse", "solve")
MAX_OPERANDS = 32  # with their strides, well within the 4 KB of a kernel's parameters

memory.watch()


def _check_dtype(dtype: Any) -> None:
    if dtype_of(dtype).is_narrow and dtype.itemsize == 1:
        raise DeviceError(f"CuPy has no {dtype.name}. Keep such tensors on the CPU.")


def upload(array: Any) -> Any:
    if not array.ndim:
        return filled((), array)
    _check_dtype(array.dtype)
    return xp.asarray(np.ascontiguousarray(array))


def filled(shape: Any, element: Any) -> Any:
    """The number travels as a kernel's argument: as its bits, if it is not one of NumPy's own."""
    _check_dtype(element.dtype)
    plain = element.view(np.uint16) if dtype_of(element.dtype) is bfloat16 else element
    result = xp.empty(shape, plain.dtype)
    result.fill(plain[()])
    return result if plain is element else result.view(element.dtype)


def select(name: str, specs: Sequence[Spec], attrs: Attrs) -> Kernel | None:
    return SELECTORS[name](*specs, **attrs) if name in SELECTORS else None


def has_kernel(name: str) -> bool:
    return name in SELECTORS


def primitive(op: Primitive, specs: Sequence[Spec], attrs: Attrs) -> Kernel:
    result = (
        None if isinstance(op, Composite) and not has_kernel(op.name) else op.infer(*specs, **attrs)
    )
    if kernel := select(op.name, specs, attrs):
        return kernel
    is_complex_product = op.name == "scatter_reduce" and specs[0].dtype.is_complex
    if op.name in THROUGH_HOST or is_complex_product:
        return _through_host(op.reference(specs, attrs, result))
    reference = op.reference(specs, attrs, result)
    return _raising(reference) if op.name in CHECKED_BY_CUSOLVER else reference


def _raising(kernel: Kernel) -> Kernel:
    def run(*arrays: Any) -> Any:
        with cupyx.errstate(linalg="raise"):  # by default CuPy ignores a singular matrix
            return kernel(*arrays)

    return run


def _through_host(kernel: Kernel) -> Kernel:
    def run(*arrays: Any) -> Any:
        with scoped(place=CPU):
            result = kernel(*[move(array, CPU) for array in arrays])
        return tuple(map(upload, result)) if type(result) is tuple else upload(result)

    return run


def _as_array(value: Any, dtype: Any) -> Any:
    if type(value) is not xp.ndarray:
        return upload(np.asarray(value, dtype))
    return value if dtype is None else value.astype(dtype, copy=False)


def can_fuse(expression: Expression) -> bool:
    operands = len(expression.inputs) + len(expression.outputs)
    return operands <= MAX_OPERANDS and scalars.can_generate(expression)


def elementwise(name: str, expression: Expression) -> Kernel:
    for dtype in expression.output_dtypes:
        _check_dtype(dtype.numpy)
    return loops.loop_of(expression) if can_fuse(expression) else expression.stepwise(_as_array)


def update(expression: Expression) -> Kernel:
    if can_fuse(expression):
        return loops.update_of(expression)
    return functools.partial(update_with, expression.stepwise(_as_array))


def takes_epilogue(name: str) -> bool:
    """cuBLAS computes the products, so no loop can join them."""
    return False


def select_with_epilogue(name: str, specs: Any, attrs: Attrs, epilogue: Epilogue) -> Kernel | None:
    return None
