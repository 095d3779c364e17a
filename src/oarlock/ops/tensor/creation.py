"""Making tensors from data, from a fill value and from ranges."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import current_module
from oarlock.core.dispatch import kernel_context
from oarlock.core.places import as_place
from oarlock.core.state import scoped, state
from oarlock.ir.expression import convert
from oarlock.ir.sizes import dim_max, number_type, quotient
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    Dim,
    DType,
    DTypeLike,
    Operand,
    PlaceLike,
    Primitive,
    Shape,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    as_dtype,
    as_int,
    as_shape,
    public,
    spread,
    violated,
)
from oarlock.ops.define.arguments import as_operand
from oarlock.ops.define.checks import require_op
from oarlock.ops.define.views import copy_op
from oarlock.ops.tensor.conversion import to_number
from oarlock.ops.tensor.devices import moved


def from_array(array: Array) -> Tensor:
    """A tensor on the current place that takes over `array`; in a graph, a constant."""
    return state.mode.constant(array)


def read_array(data: Any, dtype: DType | None = None) -> Array:
    """A new row-major array from NumPy or Python data, with Paddle's choice of dtype."""
    array = np.asarray(data)
    from_numpy = isinstance(data, np.ndarray | np.generic)
    if array.dtype.kind in "OSUMm" or array.dtype.names:
        raise ArgumentTypeError(
            f"expected numbers, an array or a tensor, got {type(data).__name__} of {array.dtype}."
        )
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype == np.uint16:
        array = array.view(dtypes.bfloat16.numpy)
    if dtype is None:
        dtype = dtypes.dtype_of(array.dtype)
        if not from_numpy and dtype in (dtypes.float64, dtypes.complex128):
            default = dtypes.default_dtype()
            dtype = dtypes.complex_of(default) if dtype.is_complex else default
    if array.dtype == dtype.numpy:
        return kernel_context.copy().run(array.copy, "C")
    return kernel_context.copy().run(convert, array, dtype)


def holds_tensors(data: Any) -> bool:
    if isinstance(data, list | tuple):
        kinds = set(map(type, data))
        return not kinds <= dtypes.OF_PYTHON.keys() and any(map(holds_tensors, data))
    return isinstance(data, Tensor | Dim)


def _assemble(data: Any, dtype: DType | None) -> Tensor:
    """A tensor from nested lists that hold tensors or unknown sizes."""
    if isinstance(data, Tensor):
        return moved(data, state.place)
    if isinstance(data, Dim):
        default = dtypes.int64 if number_type(data) is int else dtypes.default_dtype()
        return full_op(shape=(), value=data, dtype=dtype or default)
    if not holds_tensors(data):
        return from_array(read_array(data, dtype))
    return ops.stack([_assemble(item, dtype) for item in data])


@public()
def to_tensor(
    data: Any, dtype: DTypeLike | None = None, place: PlaceLike = None, stop_gradient: bool = True
) -> Tensor:
    """Copy numbers, nested lists, an array or a tensor into a new tensor.

    Python floats get the default dtype, and arrays keep theirs.

    >>> paddle.to_tensor([[1, 2], [3, 4]]).dtype
    paddle.int64
    """
    if place is not None and (chosen := as_place(place)) is not state.place:
        with scoped(place=chosen):
            return to_tensor(data, dtype, None, stop_gradient)
    if not isinstance(data, Tensor) and hasattr(data, "__cuda_array_interface__"):
        data = ops.from_dlpack(data)
    wanted = None if dtype is None else as_dtype(dtype)
    if not holds_tensors(data):
        result = from_array(read_array(data, wanted))
    elif isinstance(data, Tensor) and not state.mode.traces and type(data._data) is np.ndarray:
        result = from_array(read_array(data._data, wanted))
    else:
        with scoped(grad_enabled=False):
            result = _assemble(data, wanted)
            result = copy_op(ops.cast(result, wanted or result.dtype))
    if not stop_gradient:
        result.stop_gradient = False
    return result


class Full(Primitive):
    never_fails = True

    def infer(self, *, shape: Shape, value: Any, dtype: DType) -> Spec:
        return Spec(shape, dtype)

    def kernel_for(self, arrays: Any, attrs: dict[str, Any]) -> Any:
        """As keys 0.0 is -0.0, and any number may come, so only the commonest fills are kept."""
        if type(attrs["value"]) is int and attrs["value"] == 1:
            return super().kernel_for(arrays, attrs)
        return self.select((), attrs)

    def select(self, specs: Any, attrs: dict[str, Any]) -> Any:
        value, dtype = attrs["value"], attrs["dtype"]
        number = np.asarray(value, float if type(value) is int and dtype.is_inexact else None)
        element = kernel_context.copy().run(convert, number, dtype)
        return functools.partial(state.place.device.filled, attrs["shape"], element)

    def reference(self, specs: Any, attrs: dict[str, Any], result: Any) -> Any:
        return self.select(specs, attrs)


class SharedZeros(Primitive):
    """Zeros that take no memory, for an op that only reads them."""

    never_fails = True

    def infer(self, *, shape: Shape, dtype: DType) -> Spec:
        return Spec(shape, dtype)

    def reference(self, specs: Any, attrs: dict[str, Any], result: Any) -> Any:
        zeros = np.broadcast_to(current_module().zeros((), attrs["dtype"].numpy), attrs["shape"])
        state.place.device.publish()
        return lambda: zeros


full_op, shared_zeros_op = Full(), SharedZeros()


def dtype_or(dtype: DTypeLike | None, default: DType | None = None) -> DType:
    """`dtype` if it is given, otherwise `default` or the default float."""
    return (default or dtypes.default_dtype()) if dtype is None else as_dtype(dtype)


def filled(shape: Shape, value: Any, dtype: DType) -> Tensor:
    value = as_operand(float(value) if isinstance(value, str) else value)
    if isinstance(value, Tensor):
        return ops.expand(ops.reshape(ops.cast(value, dtype), []), shape)
    return full_op(shape=shape, value=value, dtype=dtype)


@public()
def full(
    shape: ShapeLike,
    fill_value: Operand | str,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a tensor of one value, in the default float dtype unless that is bool or complex.

    >>> paddle.full([2], 1.5).tolist()
    [1.5, 1.5]
    """
    natural = {bool: dtypes.bool, complex: dtypes.complex128}.get(type(fill_value))
    return filled(as_shape(shape), fill_value, dtype_or(dtype, natural))


@public(route=spread(0))
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a tensor of zeros.

    >>> paddle.zeros([2], "int64").tolist()
    [0, 0]
    """
    return full_op(shape=as_shape(shape), value=0, dtype=dtype_or(dtype))


@public(route=spread(0))
def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a tensor of ones.

    >>> paddle.ones([1, 2]).tolist()
    [[1.0, 1.0]]
    """
    return full_op(shape=as_shape(shape), value=1, dtype=dtype_or(dtype))


@public(route=spread(0))
def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a tensor to be filled later. It starts as zeros, so that runs repeat.

    >>> paddle.empty([2, 3]).shape
    paddle.Size([2, 3])
    """
    return full_op(shape=as_shape(shape), value=0, dtype=dtype_or(dtype))


@public()
def full_like(
    x: Tensor,
    fill_value: Operand,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return a tensor of one value, with the shape and by default the dtype of `x`.

    >>> paddle.full_like(paddle.to_tensor([3, 4]), 7).tolist()
    [7, 7]
    """
    return filled(x._shape, fill_value, dtype_or(dtype, x.dtype))


@public()
def zeros_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return zeros with the shape and by default the dtype of `x`.

    >>> paddle.zeros_like(paddle.to_tensor([3, 4])).tolist()
    [0, 0]
    """
    return full_op(shape=x._shape, value=0, dtype=dtype_or(dtype, x.dtype))


@public()
def ones_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return ones with the shape and by default the dtype of `x`.

    >>> paddle.ones_like(paddle.to_tensor([3, 4])).tolist()
    [1, 1]
    """
    return full_op(shape=x._shape, value=1, dtype=dtype_or(dtype, x.dtype))


def zeros_of(spec: Spec) -> Tensor:
    return full_op(shape=spec.shape, value=0, dtype=spec.dtype)


class Range(Primitive):
    """``start + step * i`` for i below `size`, computed in 64 bits."""

    never_fails = True

    def infer(self, *, size: Size, start: Any, step: Any, dtype: DType) -> Spec:
        return Spec((size,), dtype)

    def kernel(self, *, size: int, start: Any, step: Any, dtype: DType) -> Array:
        positions = current_module().arange(size)
        return positions if (start, step) == (0, 1) else start + step * positions


range_op = Range()


def positions(shape: Shape, axis: int) -> Tensor:
    """0, 1, 2... along `axis`, as int64 that broadcasts against `shape`."""
    counted = range_op(size=shape[axis], start=0, step=1, dtype=dtypes.int64)
    return ops.reshape(counted, [size if at == axis else 1 for at, size in enumerate(shape)])


def as_bound(value: Any) -> Any:
    value = as_operand(value)
    if not isinstance(value, Tensor):
        return value
    return to_number(value, "a bound") if value.dtype.is_inexact else as_int(value)


def has_unknown_floats(*bounds: Any) -> bool:
    """Whether a bound is a float that a graph computes, which no Dim can stand for."""
    return any(
        isinstance(x, Tensor) and x.dtype.is_inexact and not state.mode.knows(x) for x in bounds
    )


def computed_range(bounds: Sequence[Any], dtype: DType, with_end: bool) -> Tensor:
    """A range from its start, end and step, with tensor ops."""
    with scoped(grad_enabled=False):
        first, last, stride = (filled((), bound, dtypes.float64) for bound in bounds)
        steps = (last - first) / stride
        message = "the bounds of a range must be finite, and its step cannot be 0."
        steps = require_op(steps, ops.isfinite(steps), message=message)
        count = ops.maximum(ops.floor(steps) + 1 if with_end else ops.ceil(steps), 0)
        counted = range_op(
            size=as_int(ops.cast(count, dtypes.int64)), start=0, step=1, dtype=dtypes.float64
        )
        return ops.cast(first + stride * counted, dtype)


def _bounds_in(dtype: DType, *bounds: Any) -> tuple[Any, ...]:
    """Paddle cuts the bounds of a range of integers to whole numbers before it counts the steps."""
    is_cut = dtype.is_integer and not any(isinstance(bound, Dim) for bound in bounds)
    if is_cut and all(map(math.isfinite, bounds)) and abs(bounds[2]) >= 1:
        return tuple(map(int, bounds))
    return bounds


@public()
def arange(
    start: Operand = 0,
    end: Operand | None = None,
    step: Operand = 1,
    dtype: DTypeLike | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``start, start + step, ...`` up to but without `end`. One argument is the end.

    >>> paddle.arange(1, 8, 3).tolist()
    [1, 4, 7]
    """
    bounds = (0, start, step) if end is None else (start, end, step)
    if state.mode.traces and has_unknown_floats(*bounds):
        return computed_range(bounds, dtype_or(dtype), with_end=False)
    first, last, stride = map(as_bound, bounds)
    if violated(stride == 0):
        raise ValueError("step cannot be 0.")
    if dtype is not None and float in map(type, (first, last, stride)):
        first, last, stride = _bounds_in(as_dtype(dtype), first, last, stride)
    whole = float not in map(number_type, (first, last, stride))
    if whole or any(isinstance(bound, Dim) for bound in (first, last, stride)):
        size = -quotient(first - last, stride)
    elif math.isfinite((last - first) / stride):
        size = math.ceil((last - first) / stride)
    else:
        raise ValueError(f"the bounds must be finite, got {first}, {last} and step {stride}.")
    dtype = dtype_or(dtype, dtypes.int64 if whole else None)
    return range_op(size=dim_max(size, 0), start=first, step=stride, dtype=dtype)


def as_value(value: Any, x: Tensor) -> Tensor:
    """A number, an array, a list or a tensor in the dtype of `x`, to be written to it."""
    dtype = x.dtype
    if type(value) in (float, int, bool):
        return full_op(shape=(), value=value, dtype=dtype)
    if not isinstance(value, Tensor):
        exact = np.complex128 if isinstance(value, complex) else None
        listed = isinstance(value, list | tuple) and dtype.is_inexact
        value = ops.to_tensor(value, exact or (dtype if listed or np.isscalar(value) else None))
    if value.dtype.is_complex and not dtype.is_complex:
        raise ArgumentTypeError(
            f"complex values do not fit in a tensor of {dtype.label}. Take their real part."
        )
    return ops.cast(value, dtype)
