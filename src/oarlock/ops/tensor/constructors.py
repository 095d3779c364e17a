"""More ways to make a tensor: spaced values, after another tensor, and by PyTorch's dtype names."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ops.define import (
    Array,
    Dim,
    DType,
    DTypeLike,
    IntLike,
    Operand,
    PlaceLike,
    Primitive,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    as_shape,
    method,
    public,
    truncated,
    violated,
)
from oarlock.ops.define.views import detached
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.assignment import construct
from oarlock.ops.tensor.creation import (
    as_bound,
    computed_range,
    dtype_or,
    filled,
    has_unknown_floats,
    range_op,
)

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
]


class Linspace(Primitive):
    def infer(self, start: Spec, stop: Spec, *, size: Size) -> Spec:
        return Spec([size], start.dtype)

    def kernel(self, start: Array, stop: Array, *, size: int) -> Array:
        values = module_of(start).arange(size) * ((stop - start) / max(size - 1, 1)) + start
        values[-1:], values[:1] = stop, start  # both ends are exact
        return values


linspace_op = Linspace()


def _wide(value: Operand, dtype: DType) -> Tensor:
    """One number in 64 bits, without a gradient. It is made whole if the result will be."""
    number = filled((), value, dtypes.complex128 if dtype.is_complex else dtypes.float64)
    number = detached(number) if isinstance(value, Tensor) else number
    return number if dtype.is_inexact else ops.trunc(number)


def _spaced(start: Operand, stop: Operand, num: IntLike, dtype: DType) -> Tensor:
    return linspace_op(_wide(start, dtype), _wide(stop, dtype), size=as_shape([truncated(num)])[0])


@public(aliases={"end": "stop", "steps": "num"})
def linspace(
    start: Operand,
    stop: Operand,
    num: IntLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `num` evenly spaced values from `start` to `stop`, both included.

    >>> paddle.linspace(0, 1, 5).tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    dtype = dtype_or(dtype)
    return ops.cast(_spaced(start, stop, num, dtype), dtype)


@public(aliases={"end": "stop", "steps": "num"})
def logspace(
    start: Operand,
    stop: Operand,
    num: IntLike,
    base: Operand = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `base` to the powers that `linspace` gives."""
    dtype = dtype_or(dtype)
    return ops.cast(_wide(base, dtype) ** _spaced(start, stop, num, dtype), dtype)


@public()
def range(
    start: Operand = 0,
    end: Operand | None = None,
    step: Operand = 1,
    dtype: DTypeLike | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    name: str | None = None,
) -> Tensor:
    """Like `arange`, but with `end` included and floats by default."""
    bounds = (0, start, step) if end is None else (start, end, step)
    if has_unknown_floats(*bounds):
        return computed_range(bounds, dtype_or(dtype), with_end=True)
    first, last, stride = map(as_bound, bounds)
    if violated(stride == 0) or violated((last - first) * stride < 0):
        raise ValueError(f"steps of {stride} do not lead from {first} to {last}.")
    if any(isinstance(bound, Dim) for bound in (first, last, stride)):
        size = (last - first) // stride
    elif math.isfinite((last - first) / stride):
        size = math.floor((last - first) / stride)
    else:
        raise ValueError(f"the bounds must be finite, got {first}, {last} and step {stride}.")
    return range_op(size=size + 1, start=first, step=stride, dtype=dtype_or(dtype))


@public()
def empty_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a tensor like `x` to be filled later. It starts as zeros, so that runs repeat.

    >>> paddle.empty_like(paddle.to_tensor([3, 4])).tolist()
    [0, 0]
    """
    return ops.zeros(x._shape, dtype_or(dtype, x.dtype))


@public(method=True, aliases={"N": "n"})
def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """Return the powers of a vector from ``n - 1`` down to 0, or `increasing`, as columns."""
    if x.ndim != 1:
        raise ValueError(f"expected a vector, got shape {list(x._shape)}.")
    rows, columns = as_shape([x._shape[0], x._shape[0] if n is None else n])
    first = ops.arange(columns) == 0
    wide = ops.cast(with_shape(x, [rows, 1]), dtypes.widened(x.dtype))
    powers = ops.cast(ops.cumprod(ops.where(first, 1, wide), 1), x.dtype)
    return powers if increasing else ops.flip(powers, 1)


@method
def new_full(
    self: Tensor,
    size: ShapeLike,
    fill_value: Operand,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a tensor of one value, by default in this tensor's dtype."""
    options = {"device": device, "requires_grad": requires_grad, "pin_memory": pin_memory}
    return ops.full(size, fill_value, dtype_or(dtype, self.dtype), **options)  # type: ignore[arg-type]


def _add_filler(name: str, value: int) -> None:
    def new(
        self: Tensor,
        size: Any,
        *more: IntLike,
        dtype: DTypeLike | None = None,
        device: PlaceLike = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        options = {"device": device, "requires_grad": requires_grad, "pin_memory": pin_memory}
        return new_full(self, [size, *more] if more else size, value, dtype=dtype, **options)  # type: ignore[arg-type]

    new.__name__ = new.__qualname__ = name
    new.__doc__ = f"Return a tensor filled with {value}, by default in this tensor's dtype."
    method(new)


def _add_conversion(name: str, dtype: DType) -> None:
    def convert(self: Tensor) -> Tensor:
        return ops.cast(self, dtype)

    convert.__name__ = convert.__qualname__ = name
    convert.__doc__ = f"Convert to {dtype.label}."
    method(convert)


@method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """Convert to the dtype of `other`."""
    return ops.cast(self, other.dtype)


def _typed(name: str, dtype: DType) -> type:
    def new(cls: type, *args: Any, data: Any = None, device: PlaceLike = None) -> Tensor:
        return construct(args if data is None else (data, *args), dtype, device)

    doc = f"Makes a {dtype.label} Tensor from sizes or from data."
    return type(name, (), {"__new__": new, "__doc__": doc, "__module__": "paddle"})


BFloat16Tensor = _typed("BFloat16Tensor", dtypes.bfloat16)
BoolTensor = _typed("BoolTensor", dtypes.bool)
ByteTensor = _typed("ByteTensor", dtypes.uint8)
CharTensor = _typed("CharTensor", dtypes.int8)
DoubleTensor = _typed("DoubleTensor", dtypes.float64)
FloatTensor = _typed("FloatTensor", dtypes.float32)
HalfTensor = _typed("HalfTensor", dtypes.float16)
IntTensor = _typed("IntTensor", dtypes.int32)
LongTensor = _typed("LongTensor", dtypes.int64)
ShortTensor = _typed("ShortTensor", dtypes.int16)

SHORT_NAMES = {
    "byte": dtypes.uint8,
    "char": dtypes.int8,
    "short": dtypes.int16,
    "int": dtypes.int32,
    "long": dtypes.int64,
    "half": dtypes.float16,
    "float": dtypes.float32,
    "double": dtypes.float64,
    "cfloat": dtypes.complex64,
    "cdouble": dtypes.complex128,
}
for _name, _dtype in (SHORT_NAMES | dtypes.BY_NAME).items():
    if not _name.startswith(("float8", "uint32", "uint64")):
        _add_conversion(_name, _dtype)
for _name, _value in {"new_zeros": 0, "new_ones": 1, "new_empty": 0}.items():
    _add_filler(_name, _value)
