"""What a tensor and its dtype are like: sizes, limits, device and memory layout."""

from __future__ import annotations

import enum
import math
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.arrays import address_of
from oarlock.core.dispatch import not_a_tensor
from oarlock.core.errors import SymbolicError
from oarlock.core.tensor import is_symbolic, memory_of, storage_of
from oarlock.ops.define import (
    Array,
    DTypeLike,
    Tensor,
    as_axis,
    as_dtype,
    method,
    public,
    views,
)
from oarlock.ops.define.views import copy_op, export
from oarlock.ops.define.writes import is_shared

__all__ = ["finfo", "iinfo"]


def _dtype(x: Tensor) -> dtypes.DType:
    if not isinstance(x, Tensor):
        raise not_a_tensor(x)
    return x.dtype


@public(method=True, aliases={"obj": "x"})
def is_tensor(x: Any) -> bool:
    """Whether `x` is a Tensor.

    >>> paddle.is_tensor(paddle.ones([1])), paddle.is_tensor([1.0])
    (True, False)
    """
    return isinstance(x, Tensor)


@public(method=True)
def is_floating_point(x: Tensor) -> bool:
    """Whether the elements are real floats."""
    return _dtype(x).is_floating_point


@public(method=True)
def is_complex(x: Tensor) -> bool:
    """Whether the elements are complex."""
    return _dtype(x).is_complex


@public(method=True)
def is_integer(x: Tensor) -> bool:
    """Whether the elements are integers. Bools are not."""
    return _dtype(x).is_integer


@method
def dim(self: Tensor) -> int:
    """Return the number of axes."""
    return self.ndim


@method
def element_size(self: Tensor) -> int:
    """Return the bytes that one element takes."""
    return self.dtype.itemsize


@public()
def get_default_dtype() -> str:
    """Return the name of the dtype that new floating-point tensors get.

    >>> paddle.get_default_dtype()
    'float32'
    """
    return dtypes.default_dtype().label


class finfo:
    """The limits of a floating-point dtype, or of the parts of a complex one.

    It has `min`, `max`, `eps`, `tiny` and `bits`.

    >>> paddle.finfo(paddle.float16).max
    65504.0
    """

    def __init__(self, dtype: Any = None, *, type: DTypeLike | None = None) -> None:
        real = dtypes.real_of(as_dtype(dtype if type is None else type))
        if not real.is_floating_point:
            raise ValueError(f"finfo: expected a floating-point dtype, got {real}. Use iinfo.")
        if real.numpy.kind == "f" and real.itemsize > 1:
            limits: Any = np.finfo(real.numpy)
        else:
            import ml_dtypes

            limits = ml_dtypes.finfo(real.numpy)
        self.min, self.max, self.eps = float(limits.min), float(limits.max), float(limits.eps)
        self.resolution = 10.0 ** -int(limits.precision)
        self.smallest_normal = self.tiny = float(limits.smallest_normal)
        self.bits, self.dtype = 8 * real.itemsize, real.label

    def __repr__(self) -> str:
        fields = [f"{k}={v:{'g' * isinstance(v, float)}}" for k, v in vars(self).items()]
        return f"paddle.{type(self).__name__}({', '.join(fields)})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, dtype: DTypeLike) -> None:
        dtype = as_dtype(dtype)
        if not dtype.is_integer:
            raise ValueError(f"iinfo: expected an integer dtype, got {dtype}. Use finfo.")
        limits = np.iinfo(dtype.numpy)
        self.min, self.max, self.bits, self.dtype = limits.min, limits.max, limits.bits, dtype.label

    __repr__ = finfo.__repr__


@method
def contiguous(self: Tensor, memory_format: Any = None) -> Tensor:
    """Return this tensor if it is row-major without gaps, and otherwise a copy that is.

    `memory_format` is a hint.
    """
    return self if views.is_contiguous(self) else copy_op(self)


@method
def is_contiguous(self: Tensor, memory_format: Any = None) -> bool:
    """Whether the elements lie in row-major order without gaps. `memory_format` is a hint."""
    return views.is_contiguous(self)


def _memory(x: Tensor) -> Array:
    if is_symbolic(x):
        raise SymbolicError("a tensor of a graph has no memory until that runs.")
    return memory_of(x)


@method
def stride(self: Tensor, dim: int | None = None) -> Any:
    """Return the step in elements along each axis, or along one."""
    if views.is_contiguous(self) and not (
        is_shared(self) and not is_symbolic(self) and self._data.size
    ):
        steps = [math.prod(self._shape[axis + 1 :]) for axis in range(self.ndim)]
    else:
        array = _memory(self)
        steps = [
            step // array.itemsize or (size == 1) * math.prod(array.shape[axis + 1 :])
            for axis, (size, step) in enumerate(zip(array.shape, array.strides))
        ]
    return steps if dim is None else steps[as_axis(dim, self.ndim)]


@method
def get_strides(self: Tensor) -> list[int]:
    """Return the step in elements along each axis."""
    return stride(self)


@method
def data_ptr(self: Tensor) -> int:
    """Return the address of the first element. Later in-place writes keep it."""
    _memory(self)
    export(self)
    return address_of(self._data)


def _offset(self: Tensor) -> int:
    array, whole = _memory(self), storage_of(self).whole
    return 0 if whole is None else address_of(array) - address_of(whole)


def _constant(name: str, value: bool, doc: str) -> None:
    def answer(self: Tensor) -> bool:
        return value

    answer.__name__, answer.__doc__ = name, doc
    method(answer)


@method
def is_same_shape(self: Tensor, y: Tensor) -> bool:
    """Whether `y` has this tensor's shape."""
    return self._shape == y._shape


_constant("is_dense", True, "Whether it holds all of its elements.")
for _kind in ("sparse", "sparse_coo", "sparse_csr", "selected_rows", "dist"):
    _constant(f"is_{_kind}", False, "False for a dense tensor.")
for _name, _value in {
    "ndimension": dim,
    "itemsize": property(element_size, doc="The bytes that one element takes."),
    "strides": property(stride, doc="The step in elements along each axis."),
    "offset": property(_offset, doc="The bytes from the start of the viewed tensor to this one."),
    "layout": "NCHW",
}.items():
    setattr(Tensor, _name, _value)


class TensorKind(enum.IntEnum):
    """Numbered as in model files."""

    DENSE_TENSOR = 7


Tensor.type = property(lambda self: TensorKind.DENSE_TENSOR, doc="How the elements are stored.")
